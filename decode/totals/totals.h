/* Counter totals (PMC) of one run, summed for each kernel or dispatch over one or more passes. */
#ifndef PM4KIT_DECODE_TOTALS_TOTALS_H
#define PM4KIT_DECODE_TOTALS_TOTALS_H

#include "formats/read/rocprof/profile.h"

#include <pm4kit/decode/values.h>

/* A zeroed struct selects every dispatch and value. All pointers are borrowed. */
struct pm4k_totals_options {
    const char *chip;  /* a chip or product name; null for that of the input */
    uint64_t max_size; /* 0 for PM4K_DEFAULT_MAX_SIZE */
    bool groups_by_dispatch;
    const char *const *kernels; /* see pm4k_kernel_matches() */
    size_t kernel_count;
    const uint64_t *dispatches;
    size_t dispatch_count;
    const char *const *counters; /* these four as in struct pm4k_view */
    size_t counter_count;
    const char *const *metrics;
    size_t metric_count;
};

/* One counter in one group. */
struct totals_cell {
    long double sum;
    double duration_ns;      /* of the dispatches that recorded it; NaN if one has no duration */
    uint64_t dispatch_count; /* those dispatches */
    uint64_t dispatch_hash;  /* the sum of the hashes of their IDs */
    PM4K_VECTOR(long double) unit_sums; /* by the counter's units; NaN if absent */
};

struct totals_group {
    uint32_t kernel;  /* or PM4K_NO_KERNEL */
    uint32_t ordinal; /* among the groups of the kernel, in dispatch order */
    uint32_t pass;    /* the last that has the group */
    bool has_id;
    bool has_pass_mismatch;
    uint64_t id; /* of the dispatch, in the first pass that has it */
    uint64_t process;
    uint64_t dispatch_count;
    double duration_ns;                    /* NaN if unknown */
    PM4K_VECTOR(struct totals_cell) cells; /* by counter; may be shorter than the counter list */
};

struct totals_counter {
    bool is_recorded;
    bool is_fractional;
    enum pm4k_resolution resolution;
    uint8_t block_instance_count;
    uint32_t pass; /* the first that has it, whose values are used */
    uint32_t next_instance;
    uint64_t last_visit;
    long double repeated_sum; /* in the current pass, if that is a later one */
    PM4K_VECTOR(struct rocprof_coordinates) units;
};

/* The state of the pass that is being read. */
struct totals_pass {
    size_t first_group;
    struct pm4k_hash_map groups;            /* (process, kernel or ID) to a group */
    struct pm4k_hash_map unseen_dispatches; /* (process, ID / 32) to a bit for each ID */
    uint64_t order_hash;                    /* of the sequence of kernels */
    uint64_t last_id;
    bool is_unordered;
    uint64_t value_count; /* including the unselected ones */
    uint64_t repeated_row_count;
    uint32_t group; /* of the current dispatch; PM4K_HASH_MAP_UNSET if it is not selected */
    uint64_t dispatch_hash;
    double duration_ns;
};

struct pm4k_totals {
    struct pm4k_totals_options options;
    struct pm4k_profile profile;
    char *name; /* of the first pass */
    uint32_t pass_count;
    const struct pm4k_chip *chip;
    pm4k_chip_set chips;
    struct pm4k_agent agent; /* the first that the input describes */
    bool has_agent;
    bool has_mixed_agents;
    PM4K_VECTOR(struct totals_counter) counters; /* by the profile's counters */
    PM4K_VECTOR(struct totals_group) groups;
    struct totals_group whole; /* the sum of the groups */
    struct pm4k_diagnostics diagnostics;

    struct totals_pass pass;
    uint64_t first_order_hash; /* 0 if the first pass is unordered */
    uint64_t visit_count;
    uint64_t used_size;
    struct pm4k_hash_map unit_indices;      /* (counter, coordinates) to an index */
    struct pm4k_hash_map groups_by_ordinal; /* (kernel, ordinal) to a group */
    PM4K_VECTOR(bool) selected_kernels;
    bool *matched_selectors; /* for each kernel glob, then for each dispatch ID */
};

/* collect.c */
enum pm4k_status pm4k_totals_new(const struct pm4k_totals_options *options,
                                 struct pm4k_totals **totals, struct pm4k_error *error);
void pm4k_totals_free(struct pm4k_totals *totals);
void pm4k_totals_release_group(struct totals_group *group);
PM4K_DEFINE_CLEANUP(struct pm4k_totals, pm4k_totals_free)

/* open.c. Adds a file as the next pass. `plan` describes a result buffer, and is null for a
 * self-describing file. Errors name the file. */
enum pm4k_status pm4k_totals_add_pass(struct pm4k_totals *totals, struct pm4k_input *input,
                                      const struct pm4k_plan *plan, struct pm4k_error *error);

/* Call once, after the last pass. Fills `whole`, and sorts kernels by descending duration and
 * dispatches by ID. Fails if a selector matches nothing. */
enum pm4k_status pm4k_totals_finish(struct pm4k_totals *totals, struct pm4k_error *error);

/* Returns the reader of a self-describing file, or null. Consumes no input. */
enum pm4k_status pm4k_totals_detect_reader(struct pm4k_input *input, pm4k_profile_reader **reader,
                                           struct pm4k_error *error);

/* results.c */
enum pm4k_status pm4k_totals_read_results(struct pm4k_totals *totals, struct pm4k_input *input,
                                          const struct pm4k_plan *plan, struct pm4k_error *error);

/* Recovers the plan from raw streams in execution order. `chip` may be null. */
enum pm4k_status pm4k_recover_result_plan(const char *const *paths, size_t count,
                                          const struct pm4k_chip *chip, struct pm4k_plan **plan,
                                          struct pm4k_error *error);

/* Returns null if the group has no value of the counter. */
static inline const struct totals_cell *pm4k_group_get_cell(const struct totals_group *group,
                                                            size_t counter)
{
    return counter < group->cells.count && group->cells.items[counter].dispatch_count
               ? &group->cells.items[counter]
               : nullptr;
}

static inline const char *pm4k_totals_get_kernel(const struct pm4k_totals *totals,
                                                 const struct totals_group *group)
{
    return group->kernel == PM4K_NO_KERNEL ? nullptr : totals->profile.kernels.items[group->kernel];
}

/* Appends zeroed items until the vector has `size`. Evaluates to false if allocation fails. */
#define GROW_ZEROED(vector, size)                                             \
    ((vector)->count >= (size) ||                                             \
     (pm4k_vector_reserve(vector, (size) - (vector)->count) &&                \
      (memset((vector)->items + (vector)->count, 0,                           \
              ((size) - (vector)->count) * sizeof(typeof(*(vector)->items))), \
       (vector)->count = (size))))

/* collect.c. Adds `number` to a unit of `cell`. Returns false if allocation fails. */
[[nodiscard]] bool pm4k_cell_add_to_unit(struct totals_cell *cell, size_t unit, long double number);

#endif
