/* The rule for shaders, descriptors and buffers outside the mappings of a capture. It needs the
 * register state and the memory, so it runs its own replay after the other rules. */
#include "decode/draws/cursor.h"
#include "formats/base/bits.h"
#include "rule.h"

#include <inttypes.h>

static bool has_mappings(struct rule_context *context)
{
    const struct pm4k_capture *capture = context->capture;
    for (size_t i = 0; capture->mapping_count && i < capture->buffer_count; i++)
        if (capture->buffers[i]->stream.read)
            return pm4k_rule_skip(context, "a streamed buffer can be read only once",
                                  PM4K_HINT_NONE);
    return capture->mapping_count > 0;
}

/* Returns the first address of the range that is not mapped, or UNKNOWN_VALUE. */
static int64_t find_unmapped(const struct pm4k_memory_view *view, int64_t address, int64_t size)
{
    constexpr unsigned MAX_RANGE_COUNT = 64;
    uint64_t end = (uint64_t)address;
    for (unsigned i = 0; address != UNKNOWN_VALUE && i < MAX_RANGE_COUNT &&
                         end < pm4k_min((uint64_t)(address + size), PM4K_ADDRESS_LIMIT);
         i++) {
        const uint64_t begin = end;
        const struct pm4k_memory_range *range =
            pm4k_memory_map_find(&view->memory->map, &view->context, begin, &end);
        if (!range || (range->mapping && range->mapping->kind == PM4K_MAPPING_UNMAPPED))
            return (int64_t)begin;
    }
    return UNKNOWN_VALUE;
}

/* `owner` is a shader's label, or empty. Returns true if it reported the range. */
static bool check_range(struct rule_context *context, const struct draw_cursor *cursor,
                        const char *owner, const char *subject, int64_t address, int64_t size,
                        bool is_conditional)
{
    const int64_t unmapped = find_unmapped(&cursor->site.memory, address, size);
    if (unmapped == UNKNOWN_VALUE)
        return false;
    const struct pm4k_packet *packet = cursor->site.packet;
    const bool is_certain = !is_conditional && !packet->is_conditional;
    REPORT_AT(context, get_packet_location(packet), is_certain ? PM4K_ERROR : PM4K_WARNING,
              (uint64_t)unmapped << 1 | is_certain,
              "draw %" PRIu64 " %s %s%s%s at 0x%" PRIx64 ", expected an address in a mapping\n"
              "the buffer was freed before the submission, or the address or its offset is wrong",
              packet->draw_index, is_certain ? "accesses" : "may access", owner, *owner ? " " : "",
              subject, get_canonical_address(unmapped));
    return true;
}

static void check_arguments(struct rule_context *context, const struct draw_cursor *cursor)
{
    const struct draw_arguments *arguments = &cursor->draw->arguments;
    check_range(context, cursor, "", "the indirect count", arguments->command_count_address, 4,
                false);
    if (arguments->command_count > 0)
        check_range(context, cursor, "", "indirect arguments", arguments->command_address,
                    4 * (int64_t)arguments->command_dword_count, false);
    if ((arguments->index_address | arguments->index_capacity | arguments->index_size) < 0)
        return;
    /* The hardware reads no index past the capacity. An unknown range is checked at index 0. */
    const bool is_known = (arguments->first | arguments->count) >= 0;
    const int64_t first = is_known ? arguments->first : 0;
    const int64_t end =
        pm4k_min(is_known ? first + arguments->count : 1, arguments->index_capacity);
    if (first < end)
        check_range(context, cursor, "", "the index buffer",
                    arguments->index_address + first * arguments->index_size,
                    (end - first) * arguments->index_size, !is_known);
}

static void check_draw(struct rule_context *context, const struct draw_cursor *cursor)
{
    static const char descriptor_names[][20] = {"buffer descriptor", "image descriptor",
                                                "sampler descriptor"};
    const struct draw *draw = cursor->draw;
    check_arguments(context, cursor);
    for (const struct draw_shader *shader = draw->shaders;
         shader < draw->shaders + draw->shader_count; shader++)
        check_range(context, cursor, get_shader_label(shader), "code", shader->address, 4,
                    !shader->stage);
    for (size_t i = 0; i < draw->resources.count; i++) {
        const struct draw_resource *resource = &draw->resources.items[i];
        const char *owner = get_shader_label(resource->shader);
        const bool is_conditional = resource->is_conditional || !resource->shader->stage;
        /* Drivers give rings a size beyond their mapping, so only the first byte is checked. */
        if (!check_range(context, cursor, owner, descriptor_names[resource->kind],
                         resource->descriptor_address,
                         4 * (int64_t)get_descriptor_dword_count(resource->kind), is_conditional) &&
            resource->resolution == RESOLVED && resource->kind != DESCRIPTOR_SAMPLER &&
            !resource->descriptor.is_null)
            check_range(context, cursor, owner, get_descriptor_kind_name(resource->kind),
                        resource->descriptor.address, 1, is_conditional);
    }
}

static enum pm4k_status check_draws(struct rule_context *context, struct pm4k_walker *walker)
{
    [[gnu::cleanup(pm4k_draw_cursor_release)]] struct draw_cursor cursor = {};
    PM4K_TRY(pm4k_draw_cursor_init(&cursor, walker, nullptr));
    for (;;) {
        PM4K_TRY(pm4k_draw_cursor_next(&cursor, nullptr));
        if (!cursor.draw)
            return PM4K_OK;
        PM4K_TRY(pm4k_inspect_draw(cursor.inspector, &cursor.site, true, &cursor.draw, nullptr));
        check_draw(context, &cursor);
    }
}

static void check_capture(struct rule_context *context)
{
    struct pm4k_walker *walker = nullptr;
    enum pm4k_status status =
        pm4k_walker_new(context->capture, PM4K_WALK_EXECUTION, &walker, nullptr);
    if (status == PM4K_OK) {
        status = check_draws(context, walker);
        pm4k_walker_free(walker);
    }
    if (status == PM4K_ERR_MEMORY)
        context->out_of_memory = true;
    else if (status != PM4K_OK)
        pm4k_rule_skip(context, "the analysis of the draws exceeds its limit", PM4K_HINT_NONE);
}

static const struct rule unmapped_address = {
    .info =
        {"unmapped-address", "a draw uses a shader, a descriptor or a buffer that is not mapped",
         "Shader code, descriptors, the first byte of each buffer and image that a shader "
         "uses, the indices of a draw and indirect arguments must lie in a mapping, or the GPU "
         "raises a page fault. An access under a condition whose value is unknown is a warning. "
         "The rule applies only to captures that list their mappings, as recorded ones do.",
         "The kernel's amdgpu_vm.c and gmc_v*.c.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .begin = has_mappings,
    .on_end = check_capture};

const struct rule *const pm4k_mapping_rules[] = {&unmapped_address, nullptr};
