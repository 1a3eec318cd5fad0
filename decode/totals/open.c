/* Reads the passes of a run, and matches their groups by kernel and dispatch order. */
#include "totals.h"

#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/read/recording_formats.h"

#include <inttypes.h>
#include <math.h>

constexpr size_t MAX_MISMATCH_MESSAGES = 10;
constexpr double MAX_PASS_DEVIATION = 0.1;

#define REPORT(level, ...)         \
    PM4K_TRY(pm4k_diagnostics_add( \
        &totals->diagnostics, (struct pm4k_diagnostic){.severity = (level)}, error, __VA_ARGS__))

enum pm4k_status pm4k_totals_detect_reader(struct pm4k_input *input, pm4k_profile_reader **reader,
                                           struct pm4k_error *error)
{
    const uint8_t *head;
    size_t size;
    PM4K_TRY(pm4k_input_peek(input, RECORDING_HEAD_SIZE, &head, &size, error));
    *reader = pm4k_is_rocprof_json(head, size)       ? pm4k_profile_read_json
              : pm4k_is_profile_database(head, size) ? pm4k_profile_read_database
              : pm4k_is_profile_csv(head, size)      ? pm4k_profile_read_csv
                                                     : nullptr;
    if (!*reader && pm4k_detect_container_format(head, size))
        return pm4k_fail(
            error, PM4K_ERR_FORMAT,
            "an .rgp or .pm4k file has no counter totals; use spm-dump for SPM samples");
    if (size > 6 && memcmp(head, "\xFF\xFE", 2) == 0 && head[2] && !head[3] && head[4] &&
        !head[5] && head[6])
        return pm4k_fail(error, PM4K_ERR_FORMAT, "the text is UTF-16; save it as UTF-8");
    return PM4K_OK;
}

static int compare_by_dispatch(const void *left, const void *right)
{
    const struct totals_group *a = left;
    const struct totals_group *b = right;
    return pm4k_compare(a->process, b->process) ?: pm4k_compare(a->id, b->id);
}

static int compare_by_kernel(const void *left, const void *right)
{
    const struct totals_group *a = left;
    const struct totals_group *b = right;
    return pm4k_compare(a->kernel, b->kernel) ?: compare_by_dispatch(a, b);
}

static int compare_by_duration(const void *left, const void *right)
{
    const struct totals_group *a = left;
    const struct totals_group *b = right;
    return pm4k_compare(fmax(b->duration_ns, 0), fmax(a->duration_ns, 0))
               ?: compare_by_dispatch(a, b);
}

static enum pm4k_status report_mismatch(struct pm4k_totals *totals, const char *name,
                                        struct totals_group *group, uint64_t earlier_count,
                                        uint64_t count, struct pm4k_error *error)
{
    const char *kernel = pm4k_totals_get_kernel(totals, group) ?: "an unnamed kernel";
    bool is_reported = group->has_pass_mismatch;
    group->has_pass_mismatch = totals->whole.has_pass_mismatch = true;
    if (is_reported || totals->diagnostics.count >= MAX_MISMATCH_MESSAGES)
        return PM4K_OK;
    if (totals->options.groups_by_dispatch)
        REPORT(PM4K_ERROR, "%s: the passes do not match: %s has no call %u of %.200s", name,
               count ? "an earlier pass" : "this pass", group->ordinal + 1, kernel);
    else
        REPORT(PM4K_ERROR,
               "%s: the passes do not match: %.200s has %" PRIu64
               " dispatches in this pass, but %" PRIu64 " in an earlier one",
               name, kernel, count, earlier_count);
    return PM4K_OK;
}

/* Moves the cells of `source` to `target`. Each counter has cells in one pass only. */
static bool move_cells(struct totals_group *target, struct totals_group *source)
{
    if (!GROW_ZEROED(&target->cells, source->cells.count))
        return false;
    for (size_t i = 0; i < source->cells.count; i++) {
        if (source->cells.items[i].dispatch_count) {
            target->cells.items[i] = source->cells.items[i];
            source->cells.items[i] = (struct totals_cell){};
        }
    }
    target->pass = source->pass;
    pm4k_totals_release_group(source);
    return true;
}

static enum pm4k_status merge_groups(struct pm4k_totals *totals, const char *name,
                                     struct pm4k_error *error)
{
    struct totals_group *groups = totals->groups.items;
    size_t first = totals->pass.first_group;
    size_t kept_count = first;
    if (totals->groups.count > first)
        qsort(groups + first, totals->groups.count - first, sizeof *groups, compare_by_kernel);
    for (size_t i = first + 1; i < totals->groups.count; i++)
        groups[i].ordinal =
            groups[i].kernel == groups[i - 1].kernel ? groups[i - 1].ordinal + 1 : 0;
    for (size_t i = first; i < totals->groups.count; i++) {
        uint64_t count = groups[i].dispatch_count;
        uint32_t *slot =
            pm4k_hash_map_insert(&totals->groups_by_ordinal, groups[i].kernel, groups[i].ordinal);
        if (!slot)
            return pm4k_fail_memory(error);
        uint64_t earlier_count = *slot == PM4K_HASH_MAP_UNSET ? 0 : groups[*slot].dispatch_count;
        if (*slot == PM4K_HASH_MAP_UNSET) {
            struct totals_group group = groups[i];
            groups[i] = (struct totals_group){};
            *slot = (uint32_t)kept_count++;
            groups[*slot] = group;
        } else if (!move_cells(&groups[*slot], &groups[i])) {
            return pm4k_fail_memory(error);
        }
        if (totals->pass_count && count != earlier_count)
            PM4K_TRY(report_mismatch(totals, name, &groups[*slot], earlier_count, count, error));
    }
    totals->groups.count = kept_count;
    for (size_t i = 0; i < first; i++)
        if (groups[i].pass != totals->pass_count)
            PM4K_TRY(report_mismatch(totals, name, &groups[i], groups[i].dispatch_count, 0, error));
    return PM4K_OK;
}

/* A counter that several passes have shows whether they ran the same workload. */
static enum pm4k_status check_repeated_counters(struct pm4k_totals *totals, const char *name,
                                                struct pm4k_error *error)
{
    bool has_new_counter = false;
    for (size_t i = 0; i < totals->counters.count; i++) {
        struct totals_counter *counter = &totals->counters.items[i];
        long double sum = 0;
        has_new_counter |= counter->is_recorded && counter->pass == totals->pass_count;
        for (size_t n = 0; n < totals->groups.count && counter->repeated_sum != 0; n++)
            sum += i < totals->groups.items[n].cells.count
                       ? totals->groups.items[n].cells.items[i].sum
                       : 0;
        if (fabsl(counter->repeated_sum - sum) > MAX_PASS_DEVIATION * fabsl(sum))
            REPORT(PM4K_WARNING, "%s: %s sums to %.0Lf, but to %.0Lf in pass %u, which is used",
                   name, totals->profile.counters.items[i], counter->repeated_sum, sum,
                   counter->pass + 1);
        counter->repeated_sum = 0;
    }
    if (!has_new_counter && totals->pass_count)
        REPORT(PM4K_WARNING,
               "%s: its values are not used, because earlier passes have all of its counters",
               name);
    return PM4K_OK;
}

static enum pm4k_status end_pass(struct pm4k_totals *totals, const char *name,
                                 struct pm4k_error *error)
{
    struct totals_pass *pass = &totals->pass;
    PM4K_TRY(merge_groups(totals, name, error));
    PM4K_TRY(check_repeated_counters(totals, name, error));
    if (totals->pass_count == 0)
        totals->first_order_hash = pass->is_unordered ? 0 : pass->order_hash;
    if (totals->first_order_hash && !pass->is_unordered && !totals->whole.has_pass_mismatch &&
        pass->order_hash != totals->first_order_hash)
        REPORT(PM4K_WARNING, "%s: the kernels ran in a different order than in the first pass",
               name);
    if (pass->repeated_row_count)
        REPORT(PM4K_WARNING,
               "%s: %" PRIu64
               " rows repeat a counter of their dispatch, and are added as further instances",
               name, pass->repeated_row_count);
    if (totals->profile.has_rounded_times)
        REPORT(PM4K_WARNING,
               "%s: the timestamps were rounded to scientific notation, so durations are unknown",
               name);
    totals->profile.has_rounded_times = false;
    free(pass->groups.entries);
    free(pass->unseen_dispatches.entries);
    *pass = (struct totals_pass){.first_group = totals->groups.count};
    totals->pass_count++;
    return PM4K_OK;
}

static enum pm4k_status read_pass(struct pm4k_totals *totals, struct pm4k_input *input,
                                  const struct pm4k_plan *plan, struct pm4k_error *error)
{
    pm4k_profile_reader *read;
    struct pm4k_error cause;
    const char *name = pm4k_input_get_name(input);
    if (!totals->name && !(totals->name = strdup(name)))
        return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_totals_detect_reader(input, &read, error));
    if (!read && !plan)
        return pm4k_fail_with_hint(
            error, PM4K_ERR_FORMAT, PM4K_HINT_CONFIG,
            "is not a profiler's database, JSON or CSV (with the columns Dispatch_Id and "
            "Kernel_Name), and a result buffer requires its config or its streams");
    enum pm4k_status status = read ? read(input, &totals->profile, &cause)
                                   : pm4k_totals_read_results(totals, input, plan, &cause);
    if (status == PM4K_ERR_CORRUPT && totals->pass.value_count)
        REPORT(PM4K_ERROR, "%s: %s; the other values are used", name, cause.message);
    else if (status != PM4K_OK)
        return pm4k_fail_with_hint(error, status, cause.hint, "%s", cause.message);
    if (totals->pass.value_count == 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "has no counter values; record with rocprofv3 --pmc COUNTER...");
    return end_pass(totals, name, error);
}

enum pm4k_status pm4k_totals_add_pass(struct pm4k_totals *totals, struct pm4k_input *input,
                                      const struct pm4k_plan *plan, struct pm4k_error *error)
{
    enum pm4k_status status = read_pass(totals, input, plan, error);
    if (status != PM4K_OK)
        pm4k_error_prefix(error, "%s", pm4k_input_get_name(input));
    return status;
}

static enum pm4k_status add_to_whole(struct pm4k_totals *totals, const struct totals_group *group,
                                     struct pm4k_error *error)
{
    struct totals_group *whole = &totals->whole;
    whole->dispatch_count += group->dispatch_count;
    whole->duration_ns += group->duration_ns;
    if (!GROW_ZEROED(&whole->cells, group->cells.count))
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < group->cells.count; i++) {
        const struct totals_cell *cell = &group->cells.items[i];
        struct totals_cell *sum = &whole->cells.items[i];
        if (cell->dispatch_count > group->dispatch_count && !group->has_pass_mismatch)
            return pm4k_fail(error, PM4K_ERR_FORMAT,
                             "%s: %s occurs in separate places for one dispatch ID; pass each run "
                             "as its own file",
                             totals->name, totals->profile.counters.items[i]);
        sum->sum += cell->sum;
        sum->duration_ns += cell->duration_ns;
        sum->dispatch_count += cell->dispatch_count;
        sum->dispatch_hash += cell->dispatch_hash;
        for (size_t unit = 0; unit < cell->unit_sums.count; unit++)
            if (!isnan(cell->unit_sums.items[unit]) &&
                !pm4k_cell_add_to_unit(sum, unit, cell->unit_sums.items[unit]))
                return pm4k_fail_memory(error);
    }
    return PM4K_OK;
}

static enum pm4k_status check_selectors(const struct pm4k_totals *totals, struct pm4k_error *error)
{
    const struct pm4k_totals_options *options = &totals->options;
    for (size_t i = 0; i < options->kernel_count; i++)
        if (!totals->matched_selectors[i])
            return pm4k_fail(error, PM4K_ERR_INVALID, "%s: no kernel matches '%s'", totals->name,
                             options->kernels[i]);
    for (size_t i = 0; i < options->dispatch_count; i++)
        if (!totals->matched_selectors[options->kernel_count + i])
            return pm4k_fail(error, PM4K_ERR_INVALID, "%s: has no dispatch %" PRIu64 "%s",
                             totals->name, options->dispatches[i],
                             options->kernel_count ? " of the selected kernels" : "");
    if (totals->counters.count == 0)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "%s: the selected dispatches have no counter values", totals->name);
    return PM4K_OK;
}

static enum pm4k_status select_chip(struct pm4k_totals *totals, struct pm4k_error *error)
{
    const struct pm4k_chip *stated = totals->agent.chip;
    if (totals->has_mixed_agents)
        REPORT(PM4K_WARNING,
               "%s: the GPUs differ, so metrics that need a device property have no value",
               totals->name);
    if (stated && totals->chip && !(stated->members & totals->chip->members))
        REPORT(PM4K_WARNING, "%s: the file specifies %s, but is read as %s", totals->name,
               stated->name, totals->chip->name);
    else if (stated && (!totals->chip || !(stated->members & ~totals->chip->members)))
        totals->chip = stated;
    if (totals->chip && !totals->chips)
        totals->chips = totals->chip->members;
    return PM4K_OK;
}

enum pm4k_status pm4k_totals_finish(struct pm4k_totals *totals, struct pm4k_error *error)
{
    PM4K_TRY(check_selectors(totals, error));
    PM4K_TRY(select_chip(totals, error));
    totals->whole.kernel = PM4K_NO_KERNEL;
    for (size_t i = 0; i < totals->groups.count; i++)
        PM4K_TRY(add_to_whole(totals, &totals->groups.items[i], error));
    qsort(totals->groups.items, totals->groups.count, sizeof *totals->groups.items,
          totals->options.groups_by_dispatch ? compare_by_dispatch : compare_by_duration);
    return PM4K_OK;
}
