/* Creates a draw inspector, runs its parts, and bounds their time and memory. */
#include "inspector.h"

#include "formats/base/bits.h"

constexpr size_t MAX_CACHE_SIZE = 128 << 20;
constexpr uint64_t INITIAL_STEP_COUNT = 1 << 26;
constexpr uint64_t STEPS_PER_DRAW = 4096;

static int compare_markers(const void *a, const void *b)
{
    const struct pm4k_metadata *const *x = a;
    const struct pm4k_metadata *const *y = b;
    return pm4k_compare((*x)->value, (*y)->value);
}

enum pm4k_status pm4k_inspector_new(const struct pm4k_capture *capture,
                                    struct draw_inspector **inspector, struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_inspector_free) struct draw_inspector *result = calloc(1, sizeof *result);
    *inspector = nullptr;
    if (!result)
        return pm4k_fail_memory(error);
    result->chip = capture->gpu.chip;
    result->cache.generation = result->chip->generation;
    pm4k_budget_add(&result->cache.budget, INITIAL_STEP_COUNT);
    pm4k_inspector_init_arguments(result);
    pm4k_inspector_init_targets(result);
    pm4k_inspector_init_shaders(result);
    pm4k_descriptor_layouts_init(&result->layouts, result->chip);
    for (size_t i = 0; i < capture->metadata_count; i++)
        if (capture->metadata[i].kind == PM4K_METADATA_CALL_MARKER &&
            !pm4k_vector_push(&result->call_markers, &capture->metadata[i]))
            return pm4k_fail_memory(error);
    if (result->call_markers.count)
        qsort((void *)result->call_markers.items, result->call_markers.count,
              sizeof *result->call_markers.items, compare_markers);
    *inspector = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

void pm4k_inspector_free(struct draw_inspector *inspector)
{
    if (!inspector)
        return;
    pm4k_code_cache_clear(&inspector->cache);
    free(inspector->draw.resources.items);
    free(inspector->values.items);
    free((void *)inspector->call_markers.items);
    free(inspector);
}

enum pm4k_status pm4k_inspect_draw(struct draw_inspector *inspector, const struct draw_site *site,
                                   bool finds_resources, const struct draw **draw,
                                   struct pm4k_error *error)
{
    struct pm4k_budget *budget = &inspector->cache.budget;
    if (!inspector->has_memory_budget)
        pm4k_budget_add(budget, site->memory.memory->map.byte_count * INSTRUCTION_STEP_COUNT);
    inspector->has_memory_budget = true;
    pm4k_budget_add(budget, STEPS_PER_DRAW);
    if (inspector->cache.byte_count > MAX_CACHE_SIZE)
        pm4k_code_cache_clear(&inspector->cache);
    *draw = &inspector->draw;
    pm4k_inspector_read_arguments(inspector, site);
    pm4k_inspector_read_targets(inspector, site);
    if (!pm4k_inspector_read_shaders(inspector, site, finds_resources))
        return pm4k_fail_memory(error);
    if (!pm4k_budget_allows(budget, 1))
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "the analysis of the shaders exceeds its limit; the shader addresses "
                         "probably point to data");
    return PM4K_OK;
}

const struct descriptor_layouts *pm4k_inspector_get_layouts(const struct draw_inspector *inspector)
{
    return &inspector->layouts;
}

const char *pm4k_inspector_find_call(const struct draw_inspector *inspector,
                                     const struct pm4k_packet *packet)
{
    const struct pm4k_metadata *const *markers = inspector->call_markers.items;
    const uint64_t position = (uint64_t)packet->buffer->index << 32 | (uint32_t)packet->offset;
    size_t count = 0; /* of markers at or before `position` */
    for (size_t end = inspector->call_markers.count; count < end;) {
        const size_t middle = count + (end - count) / 2;
        if (markers[middle]->value <= position)
            count = middle + 1;
        else
            end = middle;
    }
    return count && markers[count - 1]->value >> 32 == position >> 32 ? markers[count - 1]->text
                                                                      : nullptr;
}
