/* Allocates a hardware slot for each request on each of its units. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"
#include "formats/model/counters/config.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/perfmon.h"
#include "planning.h"

#include <stdlib.h>
#include <string.h>

/* Special cell values. An allocated cell contains its event number plus 1. UPPER_HALF is the second
 * slot of a 32-bit counter in 16-bit slots. */
enum : uint16_t { FREE = 0, UPPER_HALF = UINT16_MAX - 1, RESERVED = UINT16_MAX };

constexpr int SLOTS_PER_PACKED_ROW = 4;

/* A request, and the adjacent slots that it needs on each unit. */
struct allocation {
    const struct pm4k_request *request;
    const struct pm4k_request *accumulator; /* may be null */
    const struct extent *extent;
    uint8_t depth;
    int stride;         /* slots per counter: 2 for 32 bits in 16-bit slots, else 1 */
    int slot_count;     /* of the counter and its accumulator */
    bool has_row_modes; /* one mode applies to all slots of a packed row */
};
void pm4k_slots_init(struct slots *slots, struct pm4k_plan *plan, const struct pm4k_config *config)
{
    slots->plan = plan;
    slots->config = config;
    slots->has_accumulators = false;
    for (size_t i = 0; i < config->request_count; i++)
        slots->has_accumulators |= config->requests[i].is_accumulator;
    slots->blocks_with_absent_units = 0;
    slots->cached_block = nullptr;
    slots->cells = nullptr;
    slots->cell_count = slots->cell_capacity = 0;
    slots->blocks_in_use = 0;
    slots->global_32_bit_count = 0;
    memset(slots->word_counts, 0, sizeof slots->word_counts);
    slots->word_counts[0][0] = PM4K_TIMESTAMP_WORDS;
}

void pm4k_slots_release(struct slots *slots)
{
    free(slots->cells);
}

static bool add_cells(struct slots *slots, const struct pm4k_block *block,
                      const struct extent *extent)
{
    if (slots->blocks_in_use >> block->index & 1)
        return true;
    size_t count = (size_t)extent->slot_count;
    for (int level = 0; level < LEVEL_COUNT; level++)
        count *= (size_t)pm4k_max(extent->sizes[level], 1);
    if (!pm4k_reserve(&slots->cells, &slots->cell_capacity, slots->cell_count + count,
                      sizeof *slots->cells))
        return false;
    memset(slots->cells + slots->cell_count, 0, count * sizeof *slots->cells);
    slots->first_cell[block->index] = (uint32_t)slots->cell_count;
    slots->cell_count += count;
    slots->blocks_in_use |= UINT64_C(1) << block->index;
    return true;
}

static uint16_t *get_unit_cells(struct slots *slots, const struct pm4k_block *block,
                                const struct extent *extent, struct pm4k_unit unit)
{
    const int indices[LEVEL_COUNT] = {unit.se, unit.sa, unit.wgp, unit.instance};
    int index = 0;
    for (int level = 0; level < LEVEL_COUNT; level++)
        index = index * pm4k_max(extent->sizes[level], 1) + pm4k_max(indices[level], 0);
    return slots->cells + slots->first_cell[block->index] + (ptrdiff_t)index * extent->slot_count;
}

static inline void count_words(struct slots *slots, const struct pm4k_counter *counter, int step)
{
    const struct pm4k_setup *setup = &slots->plan->setup;
    if (setup->kind != PM4K_KIND_SPM)
        return;
    uint16_t *words = slots->word_counts[get_segment_index(counter)];
    words[get_mux_counter(setup, counter) % 2] += step;
    if (needs_two_words(setup, counter))
        words[1] += step;
    if (counter->depth == 32 && counter->block->scope == PM4K_SCOPE_GLOBAL)
        slots->global_32_bit_count += step;
}

static enum pm4k_status fail_no_free_slot(const struct pm4k_setup *setup,
                                          const struct allocation *allocation,
                                          const uint16_t *cells, struct pm4k_unit unit,
                                          struct pm4k_error *error)
{
    if (!error)
        return PM4K_ERR_LIMIT;
    const struct pm4k_request *request = allocation->request;
    int slot_count = allocation->extent->slot_count;
    char scratch[PM4K_LABEL_SIZE];
    const char *label =
        pm4k_event_format_label(setup->chip, request->block, request->event, scratch);
    if (request->slot >= 0)
        pm4k_error_set(error, PM4K_ERR_LIMIT,
                       "%s requests slot %d of %s instance %d, which is already in use", label,
                       request->slot, request->block->name, unit.instance);
    else
        pm4k_error_set(error, PM4K_ERR_LIMIT,
                       "%s is full: instance %d has %d %s slot%s, and none is left for %s",
                       request->block->name, unit.instance, slot_count,
                       pm4k_kind_get_name(setup->kind), slot_count == 1 ? "" : "s", label);
    if (allocation->slot_count > 1)
        pm4k_error_append(error, "; %s needs %d adjacent slots",
                          allocation->accumulator ? "with its accumulator, it" : "a 32-bit counter",
                          allocation->slot_count);
    bool has_32_bit_counter = allocation->stride == 2;
    for (int slot = 0; slot < slot_count; slot++)
        has_32_bit_counter |= cells[slot] == UPPER_HALF;
    if (allocation->has_row_modes && has_32_bit_counter)
        pm4k_error_append(error, "; each group of %d slots has one depth", SLOTS_PER_PACKED_ROW);
    return PM4K_ERR_LIMIT;
}

/* Returns the stride of the counters in the packed row of `slot`, or 0 if the row is empty. */
static int get_row_stride(const uint16_t *cells, int slot, int slot_count)
{
    int first = slot - slot % SLOTS_PER_PACKED_ROW;
    int stride = 0;
    for (int other = first; other < pm4k_min(first + SLOTS_PER_PACKED_ROW, slot_count); other++)
        if (cells[other] != FREE && cells[other] != RESERVED)
            stride = cells[other] == UPPER_HALF ? 2 : pm4k_max(stride, 1);
    return stride;
}

static inline bool is_available(const struct allocation *allocation, const uint16_t *cells,
                                int slot)
{
    if (slot + allocation->slot_count > allocation->extent->slot_count)
        return false;
    for (int other = slot; other < slot + allocation->slot_count; other++)
        if (cells[other] != FREE && (cells[other] != RESERVED || allocation->request->slot < 0))
            return false;
    int row_stride =
        allocation->has_row_modes ? get_row_stride(cells, slot, allocation->extent->slot_count) : 0;
    return row_stride == 0 || row_stride == allocation->stride;
}

/* Returns true if the unit already counts the event, at the requested depth or more, and with the
 * requested accumulator. */
static bool is_counted(const struct allocation *allocation, const uint16_t *cells)
{
    for (int slot = 0; slot + allocation->slot_count <= allocation->extent->slot_count; slot++)
        if (cells[slot] == allocation->request->event + 1 &&
            (allocation->stride == 1 || cells[slot + 1] == UPPER_HALF) &&
            (!allocation->accumulator ||
             cells[slot + allocation->stride] == allocation->accumulator->event + 1))
            return true;
    return false;
}

static inline enum pm4k_status add_counter(struct slots *slots, const struct allocation *allocation,
                                           const struct pm4k_request *request,
                                           struct pm4k_unit unit, uint16_t *cells, int slot,
                                           struct pm4k_error *error)
{
    struct pm4k_plan *plan = slots->plan;
    if (!PM4K_RESERVE_ONE(plan->counters, plan->counter_count, plan->counter_capacity))
        return pm4k_fail_memory(error);
    struct pm4k_counter *counter = &plan->counters[plan->counter_count++];
    *counter = (struct pm4k_counter){
        .block = request->block,
        .unit = unit,
        .event = (uint16_t)request->event,
        .slot = (uint8_t)slot,
        .request_index = (uint16_t)(request - slots->config->requests),
        .depth = allocation->depth,
        .low_half_only = allocation->depth == 16 && request->block->lanes == PM4K_LANES_WIDE,
        .position = request->position < 0 ? UINT16_MAX : (uint16_t)request->position};
    cells[slot] = (uint16_t)(request->event + 1);
    if (allocation->stride == 2)
        cells[slot + 1] = UPPER_HALF;
    count_words(slots, counter, 1);
    return PM4K_OK;
}

static enum pm4k_status allocate_on_unit(struct slots *slots, const struct allocation *allocation,
                                         struct pm4k_unit unit, bool only_reserve,
                                         struct pm4k_error *error)
{
    const struct pm4k_request *request = allocation->request;
    uint16_t *cells = get_unit_cells(slots, request->block, allocation->extent, unit);
    int slot_count = allocation->extent->slot_count;
    int slot = request->slot;
    if (only_reserve) {
        for (int end = pm4k_min(slot + allocation->slot_count, slot_count); slot < end; slot++)
            cells[slot] = RESERVED;
        return PM4K_OK;
    }
    if (slot < 0) {
        if (request->allows_merge && !request->is_accumulator && is_counted(allocation, cells))
            return PM4K_OK;
        for (slot = 0;
             slot < slot_count && (cells[slot] != FREE || !is_available(allocation, cells, slot));)
            slot += allocation->stride;
    } else if (!is_available(allocation, cells, slot)) {
        slot = slot_count;
    }
    if (slot >= slot_count)
        return fail_no_free_slot(&slots->plan->setup, allocation, cells, unit, error);
    PM4K_TRY(add_counter(slots, allocation, request, unit, cells, slot, error));
    if (!allocation->accumulator)
        return PM4K_OK;
    return add_counter(slots, allocation, allocation->accumulator, unit, cells,
                       slot + allocation->stride, error);
}

static int get_stride(const struct pm4k_block *block, unsigned depth)
{
    return depth == 32 && block->lanes != PM4K_LANES_WIDE ? 2 : 1;
}

struct index_range {
    int16_t first;
    int16_t last;
};

/* Expands PM4K_ALL to the indices of `level`, unless the cached block lacks that level. */
static struct index_range get_index_range(const struct slots *slots, enum level level,
                                          int16_t first, int16_t last)
{
    int size = slots->full_extent.sizes[level];
    return first < 0 && size > 0 ? (struct index_range){0, (int16_t)(size - 1)}
                                 : (struct index_range){first, (int16_t)pm4k_max(first, last)};
}

static enum pm4k_status allocate_on_all_units(struct slots *slots,
                                              const struct pm4k_request *request, bool only_reserve,
                                              struct pm4k_error *error)
{
    const struct pm4k_setup *setup = &slots->plan->setup;
    const struct pm4k_block *block = request->block;
    if (block != slots->cached_block) {
        slots->cached_block = block;
        slots->addressable_extent = pm4k_get_block_extent(setup, block, true);
        slots->full_extent = pm4k_get_block_extent(setup, block, false);
    }
    struct allocation allocation = {.request = request, .extent = &slots->addressable_extent};
    PM4K_TRY(pm4k_check_request(setup, request, allocation.extent, error));
    if (slots->has_accumulators) {
        if (pm4k_find_accumulated(slots->config, request))
            return PM4K_OK;
        allocation.accumulator = pm4k_find_accumulator(slots->config, request);
    }
    allocation.depth = (uint8_t)pm4k_resolve_depth(setup, slots->config, request);
    allocation.stride = get_stride(block, allocation.depth);
    allocation.slot_count = allocation.stride * (allocation.accumulator ? 2 : 1);
    allocation.has_row_modes =
        allocation.depth && block->lanes == PM4K_LANES_PACKED && !shares_se_ram(setup);
    if (!add_cells(slots, block, allocation.extent))
        return pm4k_fail_memory(error);

    struct index_range se = get_index_range(slots, SE, request->unit.se, request->unit.se);
    struct index_range sa = get_index_range(slots, SA, request->unit.sa, request->unit.sa);
    struct index_range wgp = get_index_range(slots, WGP, request->unit.wgp, request->unit.wgp);
    struct index_range instance =
        get_index_range(slots, INSTANCE, request->unit.instance, request->last_instance);
    if (instance.last >= allocation.extent->sizes[INSTANCE]) {
        slots->blocks_with_absent_units |= UINT64_C(1) << block->index;
        instance.last = (int16_t)(allocation.extent->sizes[INSTANCE] - 1);
    }
    struct pm4k_unit unit;
    for (unit.se = se.first; unit.se <= se.last; unit.se++)
        for (unit.sa = sa.first; unit.sa <= sa.last; unit.sa++)
            for (unit.wgp = wgp.first; unit.wgp <= wgp.last; unit.wgp++)
                for (unit.instance = instance.first; unit.instance <= instance.last;
                     unit.instance++)
                    PM4K_TRY(allocate_on_unit(slots, &allocation, unit, only_reserve, error));
    return PM4K_OK;
}

static enum pm4k_status annotate_error(enum pm4k_status status, const struct pm4k_request *request,
                                       struct pm4k_error *error)
{
    if (status != PM4K_OK && request->metric)
        pm4k_error_prefix(error, "an input of %s", request->metric);
    if (status != PM4K_OK)
        pm4k_error_prefix_location(error, request->location);
    return status;
}

enum pm4k_status pm4k_slots_reserve(struct slots *slots, const struct pm4k_request *request,
                                    struct pm4k_error *error)
{
    return annotate_error(allocate_on_all_units(slots, request, true, error), request, error);
}

enum pm4k_status pm4k_slots_allocate(struct slots *slots, const struct pm4k_request *request,
                                     struct pm4k_error *error)
{
    return annotate_error(allocate_on_all_units(slots, request, false, error), request, error);
}

static uint16_t *get_counter_cell(struct slots *slots, const struct pm4k_counter *counter)
{
    struct extent extent = pm4k_get_block_extent(&slots->plan->setup, counter->block, true);
    return get_unit_cells(slots, counter->block, &extent, counter->unit) + counter->slot;
}

void pm4k_slots_roll_back(struct slots *slots, size_t count)
{
    struct pm4k_plan *plan = slots->plan;
    while (plan->counter_count > count) {
        const struct pm4k_counter *counter = &plan->counters[--plan->counter_count];
        uint16_t *cell = get_counter_cell(slots, counter);
        cell[0] = cell[get_stride(counter->block, counter->depth) - 1] = FREE;
        count_words(slots, counter, -1);
    }
}

bool pm4k_slots_is_previous_used(struct slots *slots, const struct pm4k_counter *counter)
{
    int stride = get_stride(counter->block, counter->depth);
    return counter->slot >= stride && get_counter_cell(slots, counter)[-stride] != FREE;
}
