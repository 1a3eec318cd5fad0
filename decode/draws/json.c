/* Renders a draw as one line of JSON. */
#include "formats/base/bits.h"
#include "formats/base/io/json_writer.h"
#include "formats/base/io/put.h"
#include "pipeline.h"
#include "writer.h"

static void write_number(struct pm4k_json *json, const char *key, int64_t value)
{
    if (value == UNKNOWN_VALUE)
        pm4k_json_write_null(json, key);
    else
        pm4k_json_write_int(json, key, value);
}

static void write_address(struct pm4k_json *json, const char *key, int64_t address)
{
    if (address == UNKNOWN_VALUE)
        pm4k_json_write_null(json, key);
    else
        pm4k_json_write_address(json, key, get_canonical_address(address));
}

/* Begins an array, or writes null and returns false. */
static bool begin_optional_array(struct pm4k_json *json, const char *key, bool is_known)
{
    (is_known ? pm4k_json_begin_array : pm4k_json_write_null)(json, key);
    return is_known;
}

static void write_shader_details(struct pm4k_json *json, const struct draw_cursor *cursor,
                                 const struct draw_shader *shader, const struct listing *listing)
{
    const struct shader_usage usage =
        pm4k_read_shader_usage(cursor->capture->gpu.chip, cursor->site.state, shader);
    const struct disassembly_item *items = pm4k_listing_find(listing, shader);
    write_number(json, "wave_size", shader->wave_size);
    write_number(json, "vgprs", usage.vgpr_count);
    write_number(json, "sgprs", usage.sgpr_count);
    write_number(json, "user_sgprs", usage.user_sgpr_count);
    write_number(json, "lds_bytes", usage.lds_size);
    if (!begin_optional_array(json, "instructions", items) || !items || !shader->code)
        return;
    for (size_t i = 0; i < shader->code->instructions.count; i++) {
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_uint(json, "offset", shader->code->instructions.items[i].offset);
        pm4k_json_write_string(json, "text", pm4k_instruction_get_text(&items[i], (char[80]){}));
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_shader(struct pm4k_json *json, const struct draw_cursor *cursor,
                         const struct draw_shader *shader, const struct listing *listing)
{
    const bool is_complete = shader->code && shader->code->status == CODE_COMPLETE;
    char hash[24] = {};
    if (is_complete)
        put_hex_digits(put_hex_digits(hash, (uint32_t)(shader->code->hash >> 32), 8),
                       (uint32_t)shader->code->hash, 8);
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "stage", shader->stage);
    pm4k_json_write_string(json, "hardware_stage", get_hardware_stage_name(shader->hardware_stage));
    if (shader->part)
        pm4k_json_write_uint(json, "part", shader->part);
    write_address(json, "address", shader->address);
    write_number(json, "bytes", is_complete ? shader->code->size : UNKNOWN_VALUE);
    pm4k_json_write_string(json, "hash", is_complete ? hash : nullptr);
    if (listing)
        write_shader_details(json, cursor, shader, listing);
    pm4k_json_end_object(json);
}

static void write_target(struct pm4k_json *json, const struct pm4k_chip *chip,
                         const struct draw_target *target)
{
    char text[FORMAT_NAME_SIZE];
    const bool is_padded = chip->generation < PM4K_GFX9;
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "kind", target->slot == UNKNOWN_VALUE ? "depth" : "color");
    write_number(json, "slot", target->slot);
    write_address(json, "address", target->address);
    write_number(json, "width", is_padded ? UNKNOWN_VALUE : target->width);
    write_number(json, "height", is_padded ? UNKNOWN_VALUE : target->height);
    if (is_padded) {
        write_number(json, "padded_width", target->width);
        write_number(json, "padded_height", target->height);
    }
    pm4k_json_write_string(json, "format", pm4k_target_format_name(chip, target, text));
    write_number(json, "samples", target->sample_count);
    pm4k_json_end_object(json);
}

static void write_resource(struct pm4k_json *json, const struct descriptor_layouts *layouts,
                           const struct draw_resource *resource)
{
    static const char resolutions[][12] = {"resolved", "unknown", "unresolved"};
    const struct descriptor *descriptor = &resource->descriptor;
    const bool is_resolved = resource->resolution == RESOLVED;
    const bool is_bound = is_resolved && !descriptor->is_null;
    char text[FORMAT_NAME_SIZE];
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "kind", get_descriptor_kind_name(resource->kind));
    pm4k_json_write_string(json, "stage", resource->shader->stage);
    pm4k_json_write_string(json, "status",
                           descriptor->is_null ? "null" : resolutions[resource->resolution]);
    write_address(json, "address",
                  is_bound && resource->kind != DESCRIPTOR_SAMPLER ? descriptor->address
                                                                   : UNKNOWN_VALUE);
    if (resource->kind == DESCRIPTOR_BUFFER) {
        pm4k_json_write_optional_uint(json, "bytes", is_resolved, descriptor->size);
        pm4k_json_write_optional_uint(json, "stride", is_bound, descriptor->stride);
    } else if (resource->kind == DESCRIPTOR_IMAGE) {
        pm4k_json_write_string(json, "image_type", descriptor->type);
        pm4k_json_write_optional_uint(json, "width", is_bound, descriptor->width);
        pm4k_json_write_optional_uint(json, "height", is_bound, descriptor->height);
        pm4k_json_write_optional_uint(json, "depth", is_bound, descriptor->depth);
        pm4k_json_write_optional_uint(json, "first_level", is_bound, descriptor->first_level);
        pm4k_json_write_optional_uint(json, "levels", is_bound, descriptor->level_count);
        pm4k_json_write_optional_uint(json, "samples", is_bound, descriptor->sample_count);
    }
    if (resource->kind == DESCRIPTOR_SAMPLER) {
        struct property property;
        pm4k_describe_sampler(layouts, resource->words, &property);
        pm4k_json_write_string(json, "text", is_resolved ? property.text : nullptr);
    } else {
        pm4k_json_write_string(
            json, "format",
            is_bound ? pm4k_descriptor_format_name(layouts, resource->kind, resource->words, text)
                     : nullptr);
    }
    write_address(json, "descriptor_address", resource->descriptor_address);
    write_number(json, "user_data", resource->user_data_index);
    pm4k_json_write_uint(json, "instruction", resource->instruction_offset);
    pm4k_json_write_bool(json, "conditional", resource->is_conditional);
    if (is_resolved) {
        const struct descriptor_layout *layout = &layouts->kinds[resource->kind];
        pm4k_json_begin_object(json, "fields");
        for (size_t i = 0; i < layout->field_count; i++)
            pm4k_json_write_uint(json, layout->fields[i].name,
                                 get_descriptor_field(&layout->fields[i], resource->words));
        pm4k_json_end_object(json);
    }
    pm4k_json_end_object(json);
}

static void write_commands(struct pm4k_json *json, const struct draw_cursor *cursor)
{
    const struct draw_arguments *arguments = &cursor->draw->arguments;
    if (!begin_optional_array(json, "commands", arguments->command_count != UNKNOWN_VALUE))
        return;
    for (int64_t i = 0; i < pm4k_min(arguments->command_count, MAX_LISTED_COMMANDS); i++) {
        int64_t values[MAX_INDIRECT_DWORDS];
        pm4k_draw_read_command(arguments, &cursor->site.memory, (uint64_t)i, values);
        pm4k_json_begin_object(json, nullptr);
        for (size_t j = 0; j < arguments->command_dword_count; j++)
            write_number(json, pm4k_draw_get_command_field(arguments, j), values[j]);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_details(struct pm4k_json *json, const struct draw_cursor *cursor)
{
    const struct draw *draw = cursor->draw;
    struct properties properties;
    if (draw->arguments.is_indexed) {
        pm4k_json_begin_object(json, "index_buffer");
        write_address(json, "address", draw->arguments.index_address);
        write_number(json, "index_bytes", draw->arguments.index_size);
        write_number(json, "capacity", draw->arguments.index_capacity);
        write_number(json, "first_index", draw->arguments.first);
        pm4k_json_end_object(json);
    } else {
        pm4k_json_write_null(json, "index_buffer");
    }
    write_address(json, "indirect_address", draw->arguments.command_address);
    write_commands(json, cursor);
    pm4k_describe_pipeline(cursor->capture->gpu.chip, cursor->site.state, draw,
                           cursor->is_compute_pass, &properties);
    pm4k_json_begin_object(json, "state");
    for (const struct property *item = properties.items; item < properties.items + properties.count;
         item++)
        pm4k_json_write_string(json, item->name,
                               strcmp(item->text, "unknown") ? item->text : nullptr);
    pm4k_json_end_object(json);
    pm4k_json_begin_array(json, "resources");
    for (size_t i = 0; i < draw->resources.count; i++)
        write_resource(json, pm4k_inspector_get_layouts(cursor->inspector),
                       &draw->resources.items[i]);
    pm4k_json_end_array(json);
    pm4k_json_write_bool(json, "resources_complete", !draw->has_unknown_resources);
}

void pm4k_write_draw_json(struct pm4k_output *output, const struct draw_cursor *cursor,
                          const struct listing *listing, const char *file)
{
    const struct pm4k_packet *packet = cursor->step.packet;
    const struct draw *draw = cursor->draw;
    const int64_t *groups = draw->arguments.groups;
    struct pm4k_json json = {.output = output};
    pm4k_json_begin_record(&json, "draw");
    if (file)
        pm4k_json_write_string(&json, "file", file);
    pm4k_json_write_uint(&json, "number", packet->draw_index);
    pm4k_json_write_string(&json, "op", pm4k_name(packet->op->name));
    pm4k_json_write_uint(&json, "buffer", packet->buffer->index);
    pm4k_json_write_uint(&json, "offset", packet->offset);
    pm4k_json_write_uint(&json, "pass", cursor->pass_count - 1);
    pm4k_json_write_bool(&json, "conditional", packet->is_conditional);
    write_number(&json, "count", draw->arguments.count);
    write_number(&json, "instances", draw->arguments.instance_count);
    if (begin_optional_array(&json, "groups", (groups[0] & groups[1] & groups[2]) >= 0)) {
        for (size_t i = 0; i < 3; i++)
            write_number(&json, nullptr, groups[i]);
        pm4k_json_end_array(&json);
    }
    write_number(&json, "command_count", draw->arguments.command_count);
    pm4k_json_write_string(&json, "call", cursor->call);
    pm4k_json_begin_array(&json, "barriers");
    for (size_t i = 0; i < cursor->barrier_count; i++)
        pm4k_json_write_string(&json, nullptr, cursor->barriers[i]);
    pm4k_json_end_array(&json);
    pm4k_json_begin_array(&json, "shaders");
    for (size_t i = 0; i < draw->shader_count; i++)
        write_shader(&json, cursor, &draw->shaders[i], listing);
    pm4k_json_end_array(&json);
    if (begin_optional_array(&json, "targets",
                             draw->target_count ||
                                 !(cursor->is_compute_pass || draw->has_unknown_targets))) {
        for (size_t i = 0; i < draw->target_count; i++)
            write_target(&json, cursor->capture->gpu.chip, &draw->targets[i]);
        pm4k_json_end_array(&json);
    }
    if (listing)
        write_details(&json, cursor);
    pm4k_json_end_record(&json);
}
