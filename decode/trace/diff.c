/* Compares two trace summaries by kernel, category and instruction, as means per wave. */
#include "decode/diff/align.h"
#include "summary.h"

#include <math.h>

struct diff_storage {
    struct pm4k_trace_diff diff;
    size_t comparison_capacity;
};

struct kernel_pair {
    const struct pm4k_trace_kernel *kernels[2];
    struct pm4k_trace_side reference; /* A's totals, which the tolerance is relative to */
};

PM4K_DEFINE_CLEANUP(struct pm4k_trace_diff, pm4k_trace_diff_free)

static struct pm4k_trace_side normalize_totals(const struct pm4k_trace_kernel *kernel,
                                               struct pm4k_trace_totals totals)
{
    const double wave_count = kernel->traced_wave_count ? (double)kernel->traced_wave_count : 1;
    return (struct pm4k_trace_side){.kernel = kernel,
                                    .hits = (double)totals.hits / wave_count,
                                    .cycles = (double)totals.latency / wave_count,
                                    .stall = (double)totals.stall / wave_count};
}

static bool exceeds_tolerance(const struct pm4k_trace_diff *diff, double a, double b,
                              double reference)
{
    return fabs(b - a) > reference * diff->tolerance / 100;
}

static bool has_different_totals(const struct pm4k_trace_diff *diff,
                                 const struct pm4k_trace_side sides[2],
                                 const struct pm4k_trace_side *reference)
{
    return exceeds_tolerance(diff, sides[A].hits, sides[B].hits, reference->hits) ||
           exceeds_tolerance(diff, sides[A].cycles, sides[B].cycles, reference->cycles) ||
           exceeds_tolerance(diff, sides[A].stall, sides[B].stall, reference->cycles);
}

static enum pm4k_status add_comparison(struct pm4k_trace_diff *diff,
                                       struct pm4k_trace_comparison comparison,
                                       struct pm4k_error *error)
{
    if (!PM4K_RESERVE_ONE(diff->comparisons, diff->comparison_count,
                          ((struct diff_storage *)diff)->comparison_capacity))
        return pm4k_fail_memory(error);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it loses the capacity in the cast */
    diff->comparisons[diff->comparison_count++] = comparison;
    diff->difference_count += comparison.is_difference;
    return PM4K_OK;
}

/* A branch offset changes whenever code is inserted, so it is not part of the content. */
static uint64_t hash_content(const struct pm4k_trace_instruction *instruction)
{
    uint64_t hash = instruction->operation;
    for (size_t i = 0; !instruction->is_branch && i < instruction->location.size; i += 4)
        hash = hash_combine(hash, pm4k_load_le32(instruction->location.bytes + i));
    return hash;
}

static void release_sequence(struct sequence *sequence)
{
    free(sequence->ids);
    free(sequence->unmatched);
}

static bool build_sequence(const struct pm4k_trace_instruction *instructions, size_t count,
                           struct sequence *sequence)
{
    constexpr uint32_t CLASS_COUNT = 16381; /* the largest prime that fits beside the content */
    *sequence = (struct sequence){
        .ids = calloc(count, sizeof(uint32_t)), .count = count, .capacity = count};
    for (size_t i = 0; sequence->ids && i < count; i++)
        sequence->ids[i] =
            make_id(instructions[i].operation % CLASS_COUNT, hash_content(&instructions[i]));
    return sequence->ids != nullptr;
}

static enum pm4k_status compare_instruction(struct pm4k_trace_diff *diff,
                                            const struct kernel_pair *pair,
                                            const struct pm4k_trace_instruction *instructions[2],
                                            struct pm4k_error *error)
{
    struct pm4k_trace_comparison comparison = {
        .scope = PM4K_SCOPE_INSTRUCTION,
        .has_code_change = !instructions[A] || !instructions[B] ||
                           hash_content(instructions[A]) != hash_content(instructions[B])};
    for (int side = A; side <= B; side++) {
        comparison.sides[side] = normalize_totals(
            pair->kernels[side],
            instructions[side] ? instructions[side]->totals : (struct pm4k_trace_totals){});
        comparison.sides[side].instruction = instructions[side];
    }
    comparison.is_difference = has_different_totals(diff, comparison.sides, &pair->reference) ||
                               (comparison.has_code_change && diff->tolerance == 0);
    return add_comparison(diff, comparison, error);
}

static enum pm4k_status compare_instructions(struct pm4k_trace_diff *diff,
                                             const struct kernel_pair *pair,
                                             struct pm4k_error *error)
{
    [[gnu::cleanup(release_sequence)]] struct sequence a = {}, b = {};
    struct sequence *sequences[2] = {&a, &b};
    const struct pm4k_trace_instruction *lists[2];
    for (int side = A; side <= B; side++) {
        lists[side] = diff->summaries[side]->instructions + pair->kernels[side]->first_instruction;
        if (!build_sequence(lists[side], pair->kernels[side]->instruction_count, sequences[side]))
            return pm4k_fail_memory(error);
    }
    const struct aligner aligner = pm4k_align_sequences(&a, &b);
    free(aligner.trace);
    if (aligner.out_of_memory)
        return pm4k_fail_memory(error);
    for (size_t index_a = 0, index_b = 0; index_a < a.count || index_b < b.count;) {
        const bool is_removed =
            index_b == b.count || (index_a < a.count && is_unmatched(&a, index_a));
        const bool is_added = !is_removed && (index_a == a.count || is_unmatched(&b, index_b));
        const struct pm4k_trace_instruction *instructions[2] = {
            is_added ? nullptr : &lists[A][index_a++], is_removed ? nullptr : &lists[B][index_b++]};
        PM4K_TRY(compare_instruction(diff, pair, instructions, error));
    }
    return PM4K_OK;
}

static enum pm4k_status compare_categories(struct pm4k_trace_diff *diff,
                                           const struct kernel_pair *pair, struct pm4k_error *error)
{
    for (unsigned category = 0; category < PM4K_CATEGORY_COUNT; category++) {
        struct pm4k_trace_comparison comparison = {.scope = PM4K_SCOPE_CATEGORY,
                                                   .category = category};
        for (int side = A; side <= B; side++)
            comparison.sides[side] =
                normalize_totals(pair->kernels[side], pair->kernels[side]->categories[category]);
        comparison.is_difference = has_different_totals(diff, comparison.sides, &pair->reference);
        if (comparison.sides[A].hits > 0 || comparison.sides[B].hits > 0)
            PM4K_TRY(add_comparison(diff, comparison, error));
    }
    return PM4K_OK;
}

/* One kernel may be null. */
static enum pm4k_status compare_kernels(struct pm4k_trace_diff *diff,
                                        const struct pm4k_trace_kernel *a,
                                        const struct pm4k_trace_kernel *b, struct pm4k_error *error)
{
    struct kernel_pair pair = {.kernels = {a, b}};
    struct pm4k_trace_comparison comparison = {.scope = PM4K_SCOPE_KERNEL};
    struct pm4k_trace_side *sides = comparison.sides;
    for (int side = B; side >= A; side--) {
        const struct pm4k_trace_kernel *kernel = pair.kernels[side];
        if (!kernel)
            continue;
        pair.reference = sides[side] = normalize_totals(kernel, sum_categories(kernel));
        sides[side].cycles = (double)kernel->wave_cycles / (double)kernel->wave_count;
    }
    const bool has_records = a && b && a->traced_wave_count && b->traced_wave_count;
    comparison.is_difference =
        !a || !b || exceeds_tolerance(diff, sides[A].cycles, sides[B].cycles, sides[A].cycles) ||
        (has_records && exceeds_tolerance(diff, sides[A].hits, sides[B].hits, sides[A].hits));
    PM4K_TRY(add_comparison(diff, comparison, error));
    if (!has_records)
        return PM4K_OK;
    PM4K_TRY(compare_categories(diff, &pair, error));
    return a->instruction_count && b->instruction_count ? compare_instructions(diff, &pair, error)
                                                        : PM4K_OK;
}

/* Addresses differ between runs, so kernels without a symbol pair up in dispatch order. */
static int compare_names(const struct pm4k_trace_kernel *a, const struct pm4k_trace_kernel *b)
{
    return strcmp(a->has_symbol ? a->name : "", b->has_symbol ? b->name : "");
}

static int compare_kernel_order(const void *left, const void *right)
{
    const struct pm4k_trace_kernel *a = *(const struct pm4k_trace_kernel *const *)left;
    const struct pm4k_trace_kernel *b = *(const struct pm4k_trace_kernel *const *)right;
    const int order = compare_names(a, b);
    return order ? order : pm4k_compare(a, b);
}

/* Returns a null-terminated list of the selected kernels that have waves, sorted by name. */
static const struct pm4k_trace_kernel **list_kernels(const struct pm4k_trace_summary *summary,
                                                     const char *glob)
{
    const struct pm4k_trace_kernel **list =
        (const struct pm4k_trace_kernel **)calloc(summary->kernel_count + 2, sizeof *list);
    size_t count = 0;
    for (size_t i = 0; list && i < summary->kernel_count; i++)
        if (summary->kernels[i].wave_count && is_kernel_selected(glob, &summary->kernels[i]))
            list[count++] = &summary->kernels[i];
    if (list)
        qsort((void *)list, count, sizeof *list, compare_kernel_order);
    return list;
}

enum pm4k_status pm4k_trace_diff_new(const struct pm4k_trace_summary *a,
                                     const struct pm4k_trace_summary *b, double tolerance,
                                     const char *kernel, struct pm4k_trace_diff **result,
                                     struct pm4k_error *error)
{
    *result = nullptr;
    struct diff_storage *storage = calloc(1, sizeof *storage);
    PM4K_CLEANUP(pm4k_trace_diff_free)
    struct pm4k_trace_diff *diff = (struct pm4k_trace_diff *)storage;
    PM4K_AUTO_FREE const struct pm4k_trace_kernel **list_a = list_kernels(a, kernel);
    PM4K_AUTO_FREE const struct pm4k_trace_kernel **list_b = list_kernels(b, kernel);
    if (!diff || !list_a || !list_b)
        return pm4k_fail_memory(error);
    if (!list_a[0] && !list_b[0])
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "nothing to compare: neither trace has a complete wave%s",
                         kernel ? " of the selected kernels" : "");
    *diff = (struct pm4k_trace_diff){.summaries = {a, b}, .tolerance = tolerance};

    /* The only kernel of each side is the same one, even if it was renamed. */
    const bool has_one_each = list_a[0] && list_b[0] && !list_a[1] && !list_b[1];
    for (const struct pm4k_trace_kernel **next_a = list_a, **next_b = list_b; *next_a || *next_b;) {
        const int order = has_one_each ? 0
                          : !*next_a   ? 1
                          : !*next_b   ? -1
                                       : compare_names(*next_a, *next_b);
        PM4K_TRY(compare_kernels(diff, order <= 0 ? *next_a : nullptr,
                                 order >= 0 ? *next_b : nullptr, error));
        next_a += order <= 0;
        next_b += order >= 0;
    }
    *result = pm4k_steal_pointer(&diff);
    return PM4K_OK;
}

void pm4k_trace_diff_free(struct pm4k_trace_diff *diff)
{
    if (diff)
        free(diff->comparisons);
    free(diff);
}
