/* Pairs the phases of two runs by a global alignment (Needleman-Wunsch) of their counter levels. */
#include "diff.h"
#include "formats/base/cleanup.h"

#include <math.h>

/* Leaving one phase of each side unpaired costs as much as the largest possible distance. */
constexpr double GAP_COST = 0.5;

static double get_level(const struct pm4k_sample_diff *diff, const struct phase_copy *phase,
                        size_t index)
{
    const struct pm4k_measurement *total = &phase->values.items[index];
    double sum = total->is_float ? total->value.float64 : (double)total->value.count;
    return fabs(diff->options.per_sample ? sum : sum / (double)phase->range.sample_count);
}

/* Adds to `distances[a * b_count + b]` the difference of the levels of one total, relative to its
 * highest level. `indices` locate the total in the phases of each side. */
static void add_distances(const struct pm4k_sample_diff *diff, const size_t indices[2],
                          double *distances)
{
    const phase_vector *phases = diff->phases;
    double max_level = 0;
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < phases[side].count; i++)
            max_level = fmax(max_level, get_level(diff, &phases[side].items[i], indices[side]));
    for (size_t a = 0; a < phases[0].count && max_level > 0; a++)
        for (size_t b = 0; b < phases[1].count; b++)
            *distances++ += fabs(get_level(diff, &phases[0].items[a], indices[0]) -
                                 get_level(diff, &phases[1].items[b], indices[1])) /
                            max_level;
}

/* Computes the mean distance, from 0 to 1, over the totals that both sides have. All phases of a
 * side list the same totals. */
static void measure_distances(const struct pm4k_sample_diff *diff, double *distances)
{
    const struct phase_copy *a = diff->phases[0].items;
    const struct phase_copy *b = diff->phases[1].items;
    size_t shared_count = 0;
    for (size_t i = 0; i < a->values.count && !a->values.items[i].is_metric; i++) {
        for (size_t k = 0; k < b->values.count && !b->values.items[k].is_metric; k++) {
            if (strcmp(a->values.items[i].name, b->values.items[k].name) == 0) {
                add_distances(diff, (const size_t[]){i, k}, distances);
                shared_count++;
            }
        }
    }
    for (size_t i = 0; i < diff->phases[0].count * diff->phases[1].count && shared_count; i++)
        distances[i] /= (double)shared_count;
}

/* `phases[side]` is null for the side that lacks the phase. */
static enum pm4k_status add_pair(struct pm4k_sample_diff *diff,
                                 const struct phase_copy *const phases[2], struct pm4k_error *error)
{
    struct pm4k_phase_pair *pair = &diff->result.phases[diff->result.phase_count++];
    *pair = (struct pm4k_phase_pair){.percent_change = NAN, .length_differs = true};
    if (phases[0])
        pair->a = phases[0]->range;
    if (phases[1])
        pair->b = phases[1]->range;
    if (!phases[0] || !phases[1])
        return PM4K_OK;
    const struct pm4k_comparison_options options = {.tolerance =
                                                        diff->options.comparison.tolerance};
    double length = (double)pair->a.sample_count;
    pair->percent_change = 100 * ((double)pair->b.sample_count - length) / length;
    pair->length_differs = fabs(pair->percent_change) > options.tolerance;
    [[gnu::cleanup(pm4k_comparator_release)]] struct pm4k_comparator comparator = {
        .run_counts = {1, 1}};
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < phases[side]->values.count; i++)
            PM4K_TRY(pm4k_comparator_add(&comparator, side, &phases[side]->values.items[i], error));
    return pm4k_comparator_finish(&comparator, &options, &pair->values, error);
}

enum pm4k_status pm4k_sample_diff_pair_phases(struct pm4k_sample_diff *diff,
                                              struct pm4k_error *error)
{
    size_t a_count = diff->phases[0].count;
    size_t b_count = diff->phases[1].count;
    if (a_count == 0 || b_count == 0)
        return PM4K_OK;
    PM4K_AUTO_FREE double *distances = calloc(a_count * b_count, sizeof *distances);
    /* costs[a * stride + b] is the minimum cost of aligning the phases from a and from b on. */
    size_t stride = b_count + 1;
    PM4K_AUTO_FREE double *costs = calloc((a_count + 1) * stride, sizeof *costs);
    diff->result.phases = calloc(a_count + b_count, sizeof *diff->result.phases);
    if (!distances || !costs || !diff->result.phases)
        return pm4k_fail_memory(error);
    measure_distances(diff, distances);
    for (size_t a = a_count + 1; a--;) {
        for (size_t b = b_count + 1; b--;) {
            double *cost = &costs[a * stride + b];
            *cost = a == a_count || b == b_count
                        ? GAP_COST * (double)(a_count - a + b_count - b)
                        : fmin(distances[a * b_count + b] + cost[stride + 1],
                               GAP_COST + fmin(cost[1], cost[stride]));
        }
    }
    for (size_t a = 0, b = 0; a < a_count || b < b_count;) {
        const double *cost = &costs[a * stride + b];
        bool has_a = a < a_count;
        bool has_b = b < b_count;
        if (has_a && has_b && distances[a * b_count + b] + cost[stride + 1] > *cost) {
            has_a = cost[stride] <= cost[1];
            has_b = !has_a;
        }
        const struct phase_copy *const phases[] = {has_a ? &diff->phases[0].items[a++] : nullptr,
                                                   has_b ? &diff->phases[1].items[b++] : nullptr};
        PM4K_TRY(add_pair(diff, phases, error));
    }
    return PM4K_OK;
}
