/* Reports how far the lengths and the shared counters of merged passes disagree. */
#include "formats/base/bits.h"
#include "passes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A larger disagreement between passes is a warning instead of a note. */
constexpr double MAX_EXPECTED_PERCENT = 5;

static bool is_same_unit(const struct pm4k_recording *merged, size_t index_a, size_t index_b)
{
    const struct pm4k_series *a = &merged->series[index_a];
    const struct pm4k_series *b = &merged->series[index_b];
    return a->se == b->se && a->sa == b->sa && a->wgp == b->wgp &&
           merged->counters[a->counter].instance == merged->counters[b->counter].instance;
}

static const char *get_series_name(const struct pm4k_recording *recording, size_t index)
{
    return recording->counters[recording->series[index].counter].name;
}

/* Orders the indices of merged series by name, unit and pass. */
static int compare_series(const void *left, const void *right, void *context)
{
    const struct pm4k_recording *merged = context;
    uint32_t index_a = *(const uint32_t *)left;
    uint32_t index_b = *(const uint32_t *)right;
    const struct pm4k_series *a = &merged->series[index_a];
    const struct pm4k_series *b = &merged->series[index_b];
    const int64_t keys[][2] = {
        {merged->counters[a->counter].instance, merged->counters[b->counter].instance},
        {a->se, b->se},
        {a->sa, b->sa},
        {a->wgp, b->wgp},
        {index_a, index_b}};
    int order = strcmp(get_series_name(merged, index_a), get_series_name(merged, index_b));
    for (size_t i = 0; i < PM4K_COUNT(keys) && order == 0; i++)
        order = pm4k_compare(keys[i][0], keys[i][1]);
    return order;
}

static double get_percent_change(double reference, double value)
{
    return value == reference ? 0 : 100 * (value - reference) / reference;
}

/* The shared counter of one pass whose total differs most from that in the earlier passes. */
struct disagreement {
    size_t shared_count;
    const char *name;
    double percent;
};

static struct disagreement find_disagreement(const struct merger *merger, const uint32_t *order,
                                             size_t series_count, uint32_t pass_index)
{
    const struct pm4k_recording *merged = merger->merged;
    struct disagreement worst = {};
    for (size_t end = 0; end < series_count;) {
        const char *name = get_series_name(merged, order[end]);
        double sums[2] = {};
        bool is_shared = false;
        for (size_t first = end;
             end < series_count && strcmp(get_series_name(merged, order[end]), name) == 0; end++) {
            first = is_same_unit(merged, order[first], order[end]) ? first : end;
            if (merged->counters[merged->series[order[end]].counter].pass != pass_index ||
                merged->counters[merged->series[order[first]].counter].pass == pass_index ||
                merged->series[order[end]].storage == PM4K_STORED_FLOAT64)
                continue;
            is_shared = true;
            sums[0] += merger->series_sums[order[first]];
            sums[1] += merger->series_sums[order[end]];
        }
        double percent = get_percent_change(sums[0], sums[1]);
        if (is_shared && (!worst.shared_count++ || fabs(percent) > fabs(worst.percent))) {
            worst.name = name;
            worst.percent = percent;
        }
    }
    return worst;
}

static enum pm4k_status report_disagreement(const struct merger *merger, const uint32_t *order,
                                            size_t series_count, uint32_t pass_index,
                                            struct pm4k_error *error)
{
    struct pm4k_recording *merged = merger->merged;
    uint64_t counts[] = {merger->passes[0].sample_count, merger->passes[pass_index].sample_count};
    double length_percent = get_percent_change((double)counts[0], (double)counts[1]);
    struct disagreement worst = find_disagreement(merger, order, series_count, pass_index);
    char shared[256] = "it shares no counter with an earlier pass";
    if (worst.shared_count)
        snprintf(shared, sizeof shared,
                 "the largest difference in the total of a shared counter (of %zu) is %+.2f%%, in "
                 "%.100s",
                 worst.shared_count, worst.percent, worst.name);
    bool is_expected = fmax(fabs(length_percent), fabs(worst.percent)) <= MAX_EXPECTED_PERCENT;
    PM4K_TRY(pm4k_recording_add_diagnostic(
        merged, "pass-mismatch", error,
        "pass %u has %" PRIu64 " samples and pass 1 has %" PRIu64 " (%+.2f%%); %s%s",
        pass_index + 1, counts[1], counts[0], length_percent, shared,
        is_expected
            ? ""
            : "\nthe workload is not repeatable, so metrics that span passes are unreliable"));
    if (is_expected)
        merged->diagnostics.items[merged->diagnostics.count - 1].severity = PM4K_NOTE;
    return PM4K_OK;
}

enum pm4k_status pm4k_report_pass_disagreements(const struct merger *merger,
                                                struct pm4k_error *error)
{
    size_t count = merger->merged->series_count;
    PM4K_AUTO_FREE uint32_t *order = calloc(count + 1, sizeof *order);
    if (!order)
        return pm4k_fail_memory(error);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_series, merger->merged);
    for (uint32_t i = 1; i < merger->pass_count; i++)
        PM4K_TRY(report_disagreement(merger, order, count, i, error));
    return PM4K_OK;
}
