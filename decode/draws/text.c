/* Renders the table of draws, and one draw in full, as text. */
#include "decode/shader/instruction.h"
#include "formats/base/bits.h"
#include "formats/base/io/put.h"
#include "pipeline.h"
#include "writer.h"

#include <inttypes.h>

constexpr size_t MAX_ROW_SIZE = 2048;

static char *put_number(char *cursor, int64_t value)
{
    return value == UNKNOWN_VALUE ? PUT(cursor, "?") : put_decimal(cursor, (uint64_t)value);
}

static char *put_address(char *cursor, int64_t address)
{
    return address == UNKNOWN_VALUE ? PUT(cursor, "unknown address")
                                    : put_hex(PUT(cursor, "0x"), get_canonical_address(address), 1);
}

static char *put_string(char *cursor, const char *text)
{
    return put_bytes(cursor, text, strlen(text));
}

static char *put_size(char *cursor, const struct draw_cursor *draws)
{
    const struct draw_arguments *arguments = &draws->draw->arguments;
    if (arguments->command_dword_count && arguments->command_count != 1)
        return PUT(put_number(cursor, arguments->command_count), " commands");
    if (!(draws->step.packet->op->flags & (PM4K_OP_DISPATCH | PM4K_OP_MESH))) {
        cursor = put_number(cursor, arguments->count);
        cursor = arguments->is_indexed ? PUT(cursor, " indices x ") : PUT(cursor, " vertices x ");
        return put_number(cursor, arguments->instance_count);
    }
    for (size_t i = 0; i < 3; i++)
        cursor = put_number(i ? PUT(cursor, " x ") : cursor, arguments->groups[i]);
    return PUT(cursor, " groups");
}

static char *put_target(char *cursor, const struct pm4k_chip *chip,
                        const struct draw_target *target)
{
    char text[FORMAT_NAME_SIZE];
    const char *format = pm4k_target_format_name(chip, target, text);
    cursor = target->slot == UNKNOWN_VALUE ? PUT(cursor, "depth ")
                                           : put_number(PUT(cursor, "color"), target->slot);
    cursor = put_number(put_spaces(cursor, 8), target->width);
    cursor = put_number(PUT(cursor, "x"), target->height);
    if (chip->generation < PM4K_GFX9)
        cursor = PUT(cursor, " (padded)");
    cursor = put_string(PUT(cursor, " "), format ? format : "unknown format");
    if (target->sample_count > 1)
        cursor = PUT(put_number(PUT(cursor, ", "), target->sample_count), " samples");
    return put_address(PUT(cursor, " at "), target->address);
}

static void write_targets(struct pm4k_output *output, const struct draw_cursor *draws)
{
    char *cursor = output_reserve(output, MAX_ROW_SIZE);
    for (size_t i = 0; i < draws->target_count; i++)
        cursor =
            PUT(put_target(PUT(cursor, "  "), draws->capture->gpu.chip, &draws->targets[i]), "\n");
    if (draws->has_unknown_targets)
        cursor = put_string(cursor, draws->target_count ? "  targets       others unknown\n"
                                                        : "  targets       unknown\n");
    output_commit(output, cursor);
}

static void write_barriers(struct pm4k_output *output, const struct draw_cursor *draws,
                           const char *prefix)
{
    if (!draws->barrier_count)
        return;
    char *cursor = put_style(output_reserve(output, MAX_ROW_SIZE), output->color, PM4K_STYLE_DIM);
    for (size_t i = 0; i < draws->barrier_count; i++)
        cursor = put_string(i ? PUT(cursor, ", ") : put_string(cursor, prefix), draws->barriers[i]);
    output_commit(output, PUT(put_style(cursor, output->color, PM4K_STYLE_DEFAULT), "\n"));
}

void pm4k_write_draw_heading(struct pm4k_output *output, const struct pm4k_capture *capture)
{
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, capture->name);
    pm4k_output_printf(output, "  %s%s\n  %-7s%-15s%-27s%-24s%s\n", capture->gpu.chip->name,
                       capture->gpu.chip_inferred ? " (inferred)" : "", "draw", "buffer:offset",
                       "packet", "size", "shaders (hash or address)");
}

static bool has_hash(const struct draw_shader *shader)
{
    return shader->code && shader->code->status == CODE_COMPLETE;
}

static char *put_shader_address(char *cursor, const struct draw_shader *shader)
{
    if (shader->address != UNKNOWN_VALUE)
        return put_address(cursor, shader->address);
    return shader->address_low == UNKNOWN_VALUE
               ? PUT(cursor, "?")
               : PUT(put_hex_digits(PUT(cursor, "0x??"), (uint32_t)shader->address_low, 8), "00");
}

void pm4k_write_draw_row(struct pm4k_output *output, const struct draw_cursor *draws)
{
    const struct pm4k_packet *packet = draws->step.packet;
    write_barriers(output, draws, "         barrier: ");
    if (draws->begins_pass) {
        char *cursor = output_reserve(output, MAX_ROW_SIZE);
        cursor = put_style(PUT(cursor, "\n"), output->color, PM4K_STYLE_BOLD);
        cursor = put_decimal(PUT(cursor, "pass "), draws->pass_count - 1);
        cursor = draws->is_compute_pass ? PUT(cursor, ": compute") : PUT(cursor, ": graphics");
        output_commit(output, PUT(put_style(cursor, output->color, PM4K_STYLE_DEFAULT), "\n"));
        write_targets(output, draws);
    }
    char *start = PUT(output_reserve(output, MAX_ROW_SIZE), "  ");
    char *cursor = put_decimal(start, packet->draw_index);
    start = put_padding(cursor, (size_t)(cursor - start), 7);
    cursor = put_decimal(PUT(put_decimal(start, packet->buffer->index), ":"), packet->offset);
    cursor = put_style(put_padding(cursor, (size_t)(cursor - start), 15), output->color,
                       PM4K_STYLE_DRAW);
    cursor = put_name(cursor, pm4k_name(packet->op->name), packet->op->name_length);
    start = put_padding(put_style(cursor, output->color, PM4K_STYLE_DEFAULT),
                        packet->op->name_length, 27);
    cursor = put_size(start, draws);
    cursor = put_padding(cursor, (size_t)(cursor - start), 24);
    for (size_t i = 0; i < draws->draw->shader_count; i++) {
        const struct draw_shader *shader = &draws->draw->shaders[i];
        cursor = PUT(put_string(i ? PUT(cursor, "  ") : cursor, get_shader_label(shader)), " ");
        cursor = has_hash(shader) ? put_hex_digits(cursor, (uint32_t)(shader->code->hash >> 32), 8)
                                  : put_shader_address(cursor, shader);
    }
    if (packet->is_conditional)
        cursor = PUT(cursor, "  (conditional)");
    if (draws->call) {
        output_commit(output, PUT(cursor, "  "));
        pm4k_output_text(output, draws->call);
        cursor = output_reserve(output, 1);
    }
    output_commit(output, PUT(cursor, "\n"));
}

static void write_value(struct pm4k_output *output, const char *prefix, int64_t value)
{
    if (value == UNKNOWN_VALUE)
        pm4k_output_printf(output, "%sunknown", prefix);
    else
        pm4k_output_printf(output, "%s%" PRId64, prefix, value);
}

static void write_address(struct pm4k_output *output, const char *prefix, int64_t address)
{
    output_commit(output, put_address(put_string(output_reserve(output, 128), prefix), address));
}

static void write_arguments(struct pm4k_output *output, const struct draw_cursor *draws)
{
    const struct draw_arguments *arguments = &draws->draw->arguments;
    output_commit(output, put_size(PUT(output_reserve(output, 256), "  size          "), draws));
    if (arguments->is_indexed) {
        write_address(output, "\n  index buffer  ", arguments->index_address);
        write_value(output, ", bytes per index ", arguments->index_size);
        write_value(output, ", capacity ", arguments->index_capacity);
        write_value(output, ", first index ", arguments->first);
    }
    if (arguments->command_dword_count)
        write_address(output, "\n  indirect      ", arguments->command_address);
    for (int64_t i = 0; i < pm4k_min(arguments->command_count, MAX_LISTED_COMMANDS); i++) {
        int64_t values[MAX_INDIRECT_DWORDS];
        pm4k_draw_read_command(arguments, &draws->site.memory, (uint64_t)i, values);
        pm4k_output_printf(output, "\n    command %-3" PRId64, i);
        for (size_t j = 0; j < arguments->command_dword_count; j++) {
            pm4k_output_printf(output, "%s %s", j ? "," : "",
                               pm4k_draw_get_command_field(arguments, j));
            write_value(output, " ", values[j]);
        }
    }
    pm4k_output_string(output,
                       arguments->command_count > MAX_LISTED_COMMANDS ? "\n    ...\n" : "\n");
}

static void write_descriptor(struct pm4k_output *output, const struct descriptor_layouts *layouts,
                             const struct draw_resource *resource)
{
    const struct descriptor *descriptor = &resource->descriptor;
    char text[FORMAT_NAME_SIZE];
    if (resource->kind == DESCRIPTOR_SAMPLER) {
        struct property property;
        pm4k_describe_sampler(layouts, resource->words, &property);
        pm4k_output_string(output, property.text);
        return;
    }
    const char *format =
        pm4k_descriptor_format_name(layouts, resource->kind, resource->words, text);
    if (resource->kind == DESCRIPTOR_BUFFER) {
        pm4k_output_printf(output, "%" PRIu64 " bytes", descriptor->size);
        if (descriptor->stride)
            pm4k_output_printf(output, ", stride %u%s%s", descriptor->stride, format ? ", " : "",
                               format ? format : "");
    } else {
        pm4k_output_printf(output, "%s %ux%u", descriptor->type, descriptor->width,
                           descriptor->height);
        if (descriptor->depth != 1)
            write_value(output, "x", descriptor->depth);
        pm4k_output_printf(output, " %s, levels %u", format ? format : "unknown format",
                           descriptor->level_count);
        if (descriptor->first_level)
            write_value(output, " from level ", descriptor->first_level);
        if (descriptor->sample_count > 1)
            write_value(output, ", samples ", descriptor->sample_count);
    }
    write_address(output, " at ", descriptor->address);
}

static void write_resource(struct pm4k_output *output, const struct descriptor_layouts *layouts,
                           const struct draw_resource *resource)
{
    pm4k_output_printf(output, "  %-14s", get_descriptor_kind_name(resource->kind));
    if (resource->resolution == RUN_TIME)
        pm4k_output_string(output, "unresolved: the shader computes it at run time");
    else if (resource->resolution == NOT_CAPTURED)
        pm4k_output_string(output, "unknown: it depends on data that is not in the capture");
    else if (resource->descriptor.is_null)
        pm4k_output_string(output, "null descriptor");
    else
        write_descriptor(output, layouts, resource);
    pm4k_output_set_style(output, PM4K_STYLE_DIM);
    pm4k_output_printf(output, "\n%16s%sused at %04x", "",
                       resource->is_conditional ? "conditionally " : "",
                       resource->instruction_offset);
    if (resource->descriptor_address != UNKNOWN_VALUE)
        write_address(output, ", descriptor at ", resource->descriptor_address);
    else if (resource->user_data_index != UNKNOWN_VALUE)
        write_value(output, ", descriptor in user data ", resource->user_data_index);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
}

static void write_shader_heading(struct pm4k_output *output, const struct draw_shader *shader)
{
    pm4k_output_string(output, "\n");
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, get_shader_label(shader));
    if (shader->part)
        write_value(output, " part ", shader->part);
}

static void write_shader(struct pm4k_output *output, const struct draw_cursor *draws,
                         const struct draw_shader *shader)
{
    static const char causes[][56] = {[CODE_TRUNCATED] =
                                          "the capture has only the start of its code",
                                      [CODE_UNTERMINATED] = "its code has no end",
                                      [CODE_ZEROS] = "the memory there is zeros"};
    const struct shader_usage usage =
        pm4k_read_shader_usage(draws->capture->gpu.chip, draws->site.state, shader);
    write_shader_heading(output, shader);
    output_commit(output, put_shader_address(PUT(output_reserve(output, 64), " at "), shader));
    if (has_hash(shader))
        pm4k_output_printf(output, ", %u bytes, hash %016" PRIx64, shader->code->size,
                           shader->code->hash);
    else
        pm4k_output_printf(output, "; %s",
                           shader->code ? causes[shader->code->status] : "its code is unknown");
    pm4k_output_printf(output, "\n  registers     hardware stage %s",
                       get_hardware_stage_name(shader->hardware_stage));
    write_value(output, ", wave size ", shader->wave_size);
    write_value(output, ", VGPRs ", usage.vgpr_count);
    if (usage.sgpr_count != UNKNOWN_VALUE)
        write_value(output, ", SGPRs ", usage.sgpr_count);
    write_value(output, ", user SGPRs ", usage.user_sgpr_count);
    if (usage.lds_size > 0)
        write_value(output, ", LDS bytes ", usage.lds_size);
    pm4k_output_string(output, usage.uses_scratch > 0 ? ", scratch\n" : "\n");
    for (size_t i = 0; i < draws->draw->resources.count; i++)
        if (draws->draw->resources.items[i].shader == shader)
            write_resource(output, pm4k_inspector_get_layouts(draws->inspector),
                           &draws->draw->resources.items[i]);
}

static void write_instructions(struct pm4k_output *output, const struct draw_shader *shader,
                               const struct disassembly_item *items)
{
    write_shader_heading(output, shader);
    pm4k_output_string(output, " code\n");
    for (size_t i = 0; i < shader->code->instructions.count; i++) {
        const struct code_instruction *instruction = &shader->code->instructions.items[i];
        pm4k_output_printf(output, "  %04x  %s", instruction->offset,
                           pm4k_instruction_get_text(&items[i], (char[80]){}));
        if (instruction->kind == INSTRUCTION_BRANCH)
            pm4k_output_printf(output, "  ; to %04x",
                               instruction->offset + (uint32_t)instruction->branch_offset);
        pm4k_output_string(output, "\n");
    }
}

void pm4k_write_draw_text(struct pm4k_output *output, const struct draw_cursor *draws,
                          const struct listing *listing)
{
    const struct pm4k_packet *packet = draws->step.packet;
    const struct pm4k_gpu *gpu = &draws->capture->gpu;
    const struct draw *draw = draws->draw;
    struct properties properties;
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, draws->capture->name);
    pm4k_output_printf(output, "  %s%s\ndraw %" PRIu64 ": ", gpu->chip->name,
                       gpu->chip_inferred ? " (inferred)" : "", packet->draw_index);
    pm4k_output_styled_text(output, PM4K_STYLE_DRAW, pm4k_name(packet->op->name));
    pm4k_output_printf(output, " at dword %" PRIu64 " of buffer %u, in pass %" PRIu64 "%s\n",
                       packet->offset, packet->buffer->index, draws->pass_count - 1,
                       packet->is_conditional ? ", under an unknown condition" : "");
    if (draws->call) {
        pm4k_output_string(output, "  call          ");
        pm4k_output_text(output, draws->call);
        pm4k_output_string(output, "\n");
    }
    write_barriers(output, draws, "  follows       ");
    write_arguments(output, draws);
    write_targets(output, draws);
    pm4k_describe_pipeline(gpu->chip, draws->site.state, draw, draws->is_compute_pass, &properties);
    for (size_t i = 0; i < properties.count; i++)
        pm4k_output_printf(output, "  %-14s%s\n", properties.items[i].name,
                           properties.items[i].text);
    for (size_t i = 0; i < draw->shader_count; i++)
        write_shader(output, draws, &draw->shaders[i]);
    if (draw->has_unknown_resources)
        pm4k_output_string(output,
                           "\nSome shader code was not analyzed, so its resources are unknown.\n");
    for (size_t i = 0; i < draw->shader_count; i++) {
        const struct disassembly_item *items = pm4k_listing_find(listing, &draw->shaders[i]);
        if (items)
            write_instructions(output, &draw->shaders[i], items);
    }
}
