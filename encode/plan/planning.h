/* The internal interface of the planner's steps: options, slot allocation and placement. */
#ifndef PM4KIT_ENCODE_PLAN_PLANNING_H
#define PM4KIT_ENCODE_PLAN_PLANNING_H

#include "formats/model/counters/mux.h"
#include "formats/model/counters/sample_layout.h"
#include "formats/tables/perfmon.h"
#include <pm4kit/encode/planner.h>

/* The address of the ring or the output buffer if the config specifies none. */
constexpr uint64_t PLACEHOLDER_ADDRESS = 0x100000000000;

/* The properties in which the builders differ. */
struct builder {
    bool emulates_aqlprofile;   /* reproduces aqlprofile's bytes, including its bugs */
    bool routes_both_halves;    /* supports 32-bit counters, with both halves in one column */
    bool uses_config_order;     /* orders the mux RAM by request, not by hardware index */
    bool omits_empty_last_line; /* omits the last odd line of a segment if it is empty */
    bool has_flat_descriptor;   /* the descriptor declares every line as global */
    uint8_t descriptor_layout;  /* enum pm4k_descriptor_layout */
};

const struct builder *pm4k_get_builder_traits(const struct pm4k_setup *setup);

/* Selects the builder, and fills in and validates every option that applies. */
enum pm4k_status pm4k_resolve_setup(const struct pm4k_config *config, enum pm4k_builder builder,
                                    struct pm4k_setup *setup, struct pm4k_error *error);

static inline bool shares_se_ram(const struct pm4k_setup *setup)
{
    return pm4k_chip_get_perfmon(setup->chip)->mux_format == PM4K_MUX_GFX9;
}

static inline unsigned count_wgps_per_array(const struct pm4k_setup *setup)
{
    uint64_t array_count = setup->values[PM4K_SET_SE_PER_XCC] * setup->values[PM4K_SET_SA_PER_SE];
    return (unsigned)((setup->values[PM4K_SET_CU] / 2 + array_count - 1) / array_count);
}

/* Returns the mux counter of the low half. Its parity selects the even or the odd lines. */
static inline unsigned get_mux_counter(const struct pm4k_setup *setup,
                                       const struct pm4k_counter *counter)
{
    if (counter->block->lanes == PM4K_LANES_WIDE)
        return shares_se_ram(setup) && !setup->values[PM4K_SET_SQ_32BIT] ? counter->slot
                                                                         : 2U * counter->slot;
    bool repeats =
        counter->block->lanes == PM4K_LANES_PACKED && setup->values[PM4K_SET_REPEAT_MUX_COUNTERS];
    return repeats ? counter->slot % 4U : counter->slot;
}

/* aqlprofile reserves a word for the upper half of an SQ counter, but does not sample it. */
static inline bool needs_two_words(const struct pm4k_setup *setup,
                                   const struct pm4k_counter *counter)
{
    return counter->depth == 32 ||
           (counter->low_half_only && setup->builder == PM4K_BUILDER_AQLPROFILE &&
            setup->values[PM4K_SET_SQ_32BIT]);
}

static inline bool differs_in_depth(const struct pm4k_counter *counter,
                                    const struct pm4k_request *request)
{
    return request->depth && request->depth != counter->depth;
}

static inline bool differs_in_position(const struct pm4k_counter *counter,
                                       const struct pm4k_request *request)
{
    return request->position >= 0 && request->position != counter->position;
}

/* Returns true if the caller replaced the builder that `config` names. The depths and positions of
 * a stored plan then describe the other builder's layout. */
static inline bool overrides_builder(const struct pm4k_setup *setup,
                                     const struct pm4k_config *config)
{
    return config->setup.builder != PM4K_BUILDER_UNSET && config->setup.builder != setup->builder;
}

enum level { SE, SA, WGP, INSTANCE, LEVEL_COUNT };

/* The unit count of a block at each level; 0 if one counter applies to the whole level. */
struct extent {
    int sizes[LEVEL_COUNT];
    int slot_count;
};

/* Returns the units that PM4K_ALL expands to or, with `is_addressable_extent`, the units that a
 * request may specify. The latter can be larger, because harvesting reduces only some arrays. */
struct extent pm4k_get_block_extent(const struct pm4k_setup *setup, const struct pm4k_block *block,
                                    bool is_addressable_extent);

/* `extent` is the addressable extent of the request's block. */
enum pm4k_status pm4k_check_request(const struct pm4k_setup *setup,
                                    const struct pm4k_request *request, const struct extent *extent,
                                    struct pm4k_error *error);

/* Returns the bits per sample of the counters of `request`: 16 or 32, or 0 in PMC. */
unsigned pm4k_resolve_depth(const struct pm4k_setup *setup, const struct pm4k_config *config,
                            const struct pm4k_request *request);

/* An accumulator sums the counter in the previous slot, so it forms a pair with the previous
 * request of its block. These return the other request of the pair, or null if `request` is not in
 * one. */
const struct pm4k_request *pm4k_find_accumulator(const struct pm4k_config *config,
                                                 const struct pm4k_request *request);
const struct pm4k_request *pm4k_find_accumulated(const struct pm4k_config *config,
                                                 const struct pm4k_request *request);

/* Segment 0 is the global segment. A mux RAM that all SEs share is segment 1. */
constexpr unsigned MAX_SEGMENT_COUNT = 1 + PM4K_MAX_SE;

static inline unsigned get_segment_index(const struct pm4k_counter *counter)
{
    if (counter->block->scope == PM4K_SCOPE_GLOBAL)
        return 0;
    return counter->unit.se < 0 ? 1 : 1U + (unsigned)counter->unit.se;
}

/* The slot allocator of one pass. It appends a counter to `plan` for each allocated slot. */
struct slots {
    struct pm4k_plan *plan;
    const struct pm4k_config *config;
    bool has_accumulators;
    uint64_t blocks_with_absent_units;     /* a request named an instance that the chip lacks */
    const struct pm4k_block *cached_block; /* the block that the next two members describe */
    struct extent addressable_extent;
    struct extent full_extent; /* what PM4K_ALL expands to */
    uint16_t *cells;           /* the state of each slot, by block and unit */
    size_t cell_count;
    size_t cell_capacity;
    uint64_t blocks_in_use;
    int global_32_bit_count; /* if not 0, the words below the timestamp stay unused */
    uint32_t first_cell[PM4K_MAX_BLOCKS];
    uint16_t word_counts[MAX_SEGMENT_COUNT][2]; /* mux words on the even and on the odd lines */
};

void pm4k_slots_init(struct slots *slots, struct pm4k_plan *plan, const struct pm4k_config *config);
void pm4k_slots_release(struct slots *slots);

/* Reserves the explicit slot of `request`, so that automatic allocation skips it. */
enum pm4k_status pm4k_slots_reserve(struct slots *slots, const struct pm4k_request *request,
                                    struct pm4k_error *error);

/* Allocates the counters of `request`, which points into the config, and those of its accumulator.
 * Does nothing for the accumulator itself. Returns PM4K_ERR_LIMIT if a unit is full; the counters
 * of earlier units then remain in the plan. */
enum pm4k_status pm4k_slots_allocate(struct slots *slots, const struct pm4k_request *request,
                                     struct pm4k_error *error);

/* Removes all counters after the first `count`, and frees their slots. */
void pm4k_slots_roll_back(struct slots *slots, size_t count);

/* Returns true if the slots just before those of `counter` are not all free. */
bool pm4k_slots_is_previous_used(struct slots *slots, const struct pm4k_counter *counter);

/* Computes the line counts for the allocated counters. Fails if they exceed the mux RAM. */
enum pm4k_status pm4k_count_lines(const struct slots *slots, struct pm4k_lines *lines,
                                  struct pm4k_error *error);

/* A sorted order of a plan's counters. The low bits of each key are a counter index. */
struct order {
    uint64_t *keys;
    uint64_t inline_keys[32];
};

constexpr unsigned ORDER_INDEX_BITS = 24;

/* Sorts by position, or by block, unit and slot. Returns false if allocation fails. */
bool pm4k_sort_counters(struct order *order, const struct pm4k_plan *plan, bool by_position);
void pm4k_counter_order_release(struct order *order);

static inline size_t get_sorted_index(const struct order *order, size_t rank)
{
    return order->keys[rank] & ((1U << ORDER_INDEX_BITS) - 1);
}

/* These assign the sample position of each SPM counter, and the address of each PMC result. */
enum pm4k_status pm4k_assign_sample_positions(struct pm4k_plan *plan, struct pm4k_error *error);
enum pm4k_status pm4k_assign_result_addresses(struct pm4k_plan *plan, struct pm4k_error *error);

/* Returns true if the two CUs of a WGP select different events in one PMC slot of `block`. */
bool pm4k_has_conflicting_cu_selects(const struct pm4k_plan *plan, const struct pm4k_block *block);

#endif
