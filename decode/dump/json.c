/* Renders a dump as JSON Lines. Packet records bypass the JSON writer for speed; the names in them
 * come from the tables and need no escaping. */
#include "dump.h"
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"

#include <inttypes.h>

static char *put_key(char *out, const struct pm4k_field *field)
{
    return PUT(put_name(PUT(out, "\""), pm4k_name(field->name), field->name_length), "\":");
}

static char *put_address(char *out, uint64_t address)
{
    return PUT(put_hex(PUT(out, "\"0x"), address, 1), "\"");
}

/* Closes a list in which every item was followed by a comma. */
static char *put_closing_bracket(char *out, char bracket)
{
    out -= out[-1] == ',';
    *out = bracket;
    return out + 1;
}

static char *put_register_string(char *out, const struct pm4k_register *reg)
{
    return reg ? PUT(put_register_name(PUT(out, "\""), reg, 0), "\"") : PUT(out, "null");
}

static char *put_register(char *out, const struct pm4k_register *reg, uint32_t address)
{
    out = put_register_string(PUT(out, "{\"register\":"), reg);
    return put_decimal(PUT(out, ",\"address\":"), address);
}

/* Appends "FIELD":"NAME", at `*names` if the value has a name. */
static void add_value_name(const struct pm4k_chip *chip, char **names,
                           const struct pm4k_field *field, uint32_t value)
{
    size_t length;
    const char *name =
        field->value_list ? pm4k_field_get_value_name(field, value, &length) : nullptr;
    const struct pm4k_register *reg =
        field->kind == PM4K_FIELD_REGISTER ? pm4k_register_find_by_address(chip, value) : nullptr;
    if (reg)
        *names = PUT(put_register_string(put_key(*names, field), reg), ",");
    else if (name)
        *names = PUT(put_name(PUT(put_key(*names, field), "\""), name, length), "\",");
}

static char *put_names(char *out, const char *names, const char *end)
{
    out = put_closing_bracket(out, '}');
    if (end == names)
        return out;
    return put_closing_bracket(put_bytes(PUT(out, ",\"names\":{"), names, (size_t)(end - names)),
                               '}');
}

char *pm4k_put_register_fields_json(char *out, const struct pm4k_gpu *gpu,
                                    const struct pm4k_register *reg, uint32_t value)
{
    if (reg->flags & PM4K_REGISTER_COUNTER)
        out = pm4k_put_counter_select_json(out, gpu, reg->address, value);
    const struct pm4k_field *fields = pm4k_register_get_fields(reg);
    if (!has_subfields(reg, fields))
        return out;
    char names[MAX_FIELDS_SIZE];
    char *names_end = names;
    out = PUT(out, ",\"fields\":{");
    for (const struct pm4k_field *field = fields; field < fields + reg->field_count; field++) {
        uint32_t bits = pm4k_bits(value, field->lsb, field->width);
        out = put_key(out, field);
        if (bits < 10)
            *out++ = (char)('0' + bits);
        else
            out = put_decimal(out, bits);
        *out++ = ',';
        if (field->value_list)
            add_value_name(gpu->chip, &names_end, field, bits);
    }
    return put_names(out, names, names_end);
}

static void write_packet_fields(const struct renderer *renderer, const struct pm4k_packet *packet)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    char names[2 * MAX_FIELDS_SIZE];
    char *names_end = names;
    uint64_t byte_count = UINT64_MAX;
    char *out = PUT(output_reserve(renderer->output, 4 * MAX_FIELDS_SIZE), ",\"fields\":{");
    for (const struct pm4k_packet_field *packet_field = fields;
         packet_field < fields + packet->op->field_count; packet_field++) {
        if (!pm4k_packet_field_is_active(packet_field, packet->words, packet->dword_count))
            continue;
        uint64_t value = pm4k_packet_field_get_value(packet_field, packet->words);
        out = put_key(out, &packet_field->field);
        if (!pm4k_packet_is_field_captured(packet, packet_field)) {
            out = PUT(out, "null,");
            continue;
        }
        if (packet_field->role == PM4K_ROLE_SIZE && has_quantity(packet_field))
            byte_count = pm4k_packet_field_get_quantity(packet_field, value);
        bool is_wide = packet_field->field.kind == PM4K_FIELD_ADDRESS || packet_field->high_word;
        out = PUT(is_wide ? put_address(out, value) : put_decimal(out, value), ",");
        add_value_name(renderer->capture->gpu.chip, &names_end, &packet_field->field,
                       (uint32_t)value);
    }
    out = put_names(out, names, names_end);
    output_commit(renderer->output, byte_count == UINT64_MAX
                                        ? out
                                        : put_decimal(PUT(out, ",\"bytes\":"), byte_count));
}

static void write_value(const struct renderer *renderer, const struct pm4k_packet *packet,
                        const struct pm4k_writes *writes, uint32_t index)
{
    uint32_t address = writes->address + index * writes->step;
    const struct pm4k_register *reg = find_register(renderer, address);
    if (!is_register_selected(renderer, reg, address))
        return;
    char *out = put_register(output_reserve(renderer->output, 2 * MAX_FIELDS_SIZE), reg, address);
    if (writes->origin == PM4K_FROM_PACKET &&
        pm4k_packet_is_dword_captured(packet, writes->word + index)) {
        uint32_t value = packet->words[writes->word + index];
        out = put_decimal(PUT(out, ",\"value\":"), value);
        if (reg && !(reg->flags & PM4K_REGISTER_USER_DATA))
            out = pm4k_put_register_fields_json(out, &renderer->capture->gpu, reg, value);
    } else {
        out = PUT(out, ",\"value\":null");
    }
    if (writes->mask != UINT32_MAX)
        out = put_decimal(PUT(out, ",\"mask\":"), writes->mask);
    output_commit(renderer->output, PUT(out, "},"));
}

static void write_load(const struct renderer *renderer, const struct pm4k_writes *writes)
{
    char *out = output_reserve(renderer->output, 2 * MAX_VALUE_SIZE);
    out = put_register(out, find_register(renderer, writes->address), writes->address);
    out = PUT(put_decimal(PUT(out, ",\"count\":"), writes->count), ",\"memory\":");
    out = writes->origin == PM4K_FROM_MEMORY ? put_address(out, writes->memory) : PUT(out, "null");
    output_commit(renderer->output, PUT(out, "},"));
}

/* A load can cover thousands of registers, so it is one item of "loads" instead of "writes". */
static void write_writes(const struct renderer *renderer, const struct pm4k_packet *packet)
{
    struct pm4k_output *output = renderer->output;
    bool is_load = packet->op->write_encoding == PM4K_WRITES_LOAD ||
                   packet->op->write_encoding == PM4K_WRITES_LOAD_INDEX;
    char *out = PUT(output_reserve(output, MAX_VALUE_SIZE), ",\"writes\":[");
    output_commit(output, is_load ? PUT(out, "],\"loads\":[") : out);
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        if (is_load)
            write_load(renderer, &writes);
        for (uint32_t i = 0; !is_load && i < writes.count; i++)
            write_value(renderer, packet, &writes, i);
    }
    /* The last committed byte is still in the buffer, which has padding for the bracket. */
    output_commit(output, put_closing_bracket(output->cursor, ']'));
}

static void write_words(struct pm4k_output *output, const struct pm4k_packet *packet)
{
    output_commit(output, PUT(output_reserve(output, MAX_VALUE_SIZE), ",\"words\":["));
    for (uint32_t i = 0; i < packet->dword_count; i++) {
        char *out = output_reserve(output, MAX_VALUE_SIZE);
        out = pm4k_packet_is_dword_captured(packet, i) ? put_decimal(out, packet->words[i])
                                                       : PUT(out, "null");
        output_commit(output, PUT(out, ","));
    }
    output_commit(output, put_closing_bracket(output->cursor, ']'));
}

static char *put_location(char *out, const struct pm4k_packet *packet)
{
    out = put_decimal(PUT(out, "\",\"buffer\":"), packet->buffer->index);
    return put_decimal(PUT(out, ",\"offset\":"), packet->offset);
}

static char *put_context(char *out, const struct pm4k_packet *packet)
{
    static const char calls[][12] = {[PM4K_CALL_FOLLOWED] = "followed",
                                     [PM4K_CALL_MISSING] = "missing",
                                     [PM4K_CALL_VISITED] = "seen",
                                     [PM4K_CALL_LOOP] = "loop",
                                     [PM4K_CALL_TOO_DEEP] = "too deep"};
    if (packet->grbm_index != PM4K_INDEX_ALL)
        out = put_decimal(PUT(out, ",\"grbm_index\":"), packet->grbm_index);
    if (packet->xcc_mask != PM4K_ALL_XCC)
        out = put_decimal(PUT(out, ",\"xcc_mask\":"), packet->xcc_mask);
    if (packet->call)
        out = PUT(stpcpy(PUT(out, ",\"call\":\""), calls[packet->call]), "\"");
    return out;
}

/* Writes the members that do not depend on the packet's location. */
static void write_contents(const void *context, const struct pm4k_packet *packet)
{
    const struct renderer *renderer = context;
    struct pm4k_output *output = renderer->output;
    char scratch[8];
    char *out = output_reserve(output, 2 * MAX_VALUE_SIZE);
    out = PUT(out, ",\"op\":\"");
    out = packet->op->name_length
              ? put_name(out, pm4k_name(packet->op->name), packet->op->name_length)
              : stpcpy(out, pm4k_packet_get_name(packet, scratch));
    out = put_decimal(PUT(out, "\",\"dwords\":"), packet->dword_count);
    out = put_decimal(PUT(out, ",\"header\":"), packet->words[0]);
    output_commit(output, put_context(out, packet));
    write_writes(renderer, packet);
    if (packet->op->field_count)
        write_packet_fields(renderer, packet);
    else
        output_commit(output, PUT(output_reserve(output, MAX_VALUE_SIZE), ",\"fields\":{}"));
    if (packet->dword_count > 1 && !pm4k_is_simple_write(packet))
        write_words(output, packet);
}

static void write_packet(const struct renderer *renderer, const struct pm4k_packet *packet)
{
    struct pm4k_output *output = renderer->output;
    output_commit(
        output,
        put_location(PUT(output_reserve(output, MAX_VALUE_SIZE), "{\"type\":\"packet"), packet));
    pm4k_text_cache_write(renderer->cache, output, packet, write_contents, renderer);
    char *out = output_reserve(output, MAX_VALUE_SIZE);
    if (pm4k_packet_has_draw_index(packet))
        out = put_decimal(PUT(out, ",\"number\":"), packet->draw_index);
    if (packet->is_skipped | packet->is_conditional)
        out = packet->is_skipped ? PUT(out, ",\"execution\":\"skipped\"")
                                 : PUT(out, ",\"execution\":\"conditional\"");
    if (packet->is_pending)
        out = PUT(out, ",\"pending\":true");
    output_commit(output, PUT(out, "}\n"));
}

static void write_decode_error(struct pm4k_output *output, const struct pm4k_packet *packet)
{
    char *out = output_reserve(output, 2 * MAX_VALUE_SIZE);
    out =
        pm4k_packet_is_error(packet) ? PUT(out, "{\"type\":\"fault") : PUT(out, "{\"type\":\"gap");
    out = PUT(put_location(out, packet), ",\"message\":\"");
    pm4k_packet_format_diagnostic(packet, out, MAX_VALUE_SIZE);
    out = PUT(out + strlen(out), "\",\"dwords\":");
    output_commit(output, put_decimal(out, packet->call ? 0 : packet->dword_count));
    if (!packet->call)
        write_words(output, packet);
    const uint8_t *trailing_bytes = (const uint8_t *)(packet->words + packet->dword_count);
    out = PUT(output_reserve(output, MAX_VALUE_SIZE), ",\"stray_bytes\":[");
    for (size_t i = 0; i < packet->trailing_byte_count; i++)
        out = PUT(put_decimal(out, trailing_bytes[i]), ",");
    output_commit(output, PUT(put_closing_bracket(out, ']'), "}\n"));
}

static void write_data(struct pm4k_output *output, const struct pm4k_packet *packet)
{
    char *out =
        put_location(PUT(output_reserve(output, MAX_VALUE_SIZE), "{\"type\":\"data"), packet);
    output_commit(output, put_decimal(PUT(out, ",\"dwords\":"), packet->dword_count));
    write_words(output, packet);
    output_commit(output, PUT(output_reserve(output, MAX_VALUE_SIZE), "}\n"));
}

static void write_buffer(const struct renderer *renderer, const struct entry *entry)
{
    static const char kinds[][8] = {[PM4K_BUFFER_STREAM] = "stream",
                                    [PM4K_BUFFER_IB] = "ib",
                                    [PM4K_BUFFER_RING] = "ring",
                                    [PM4K_BUFFER_RUNLIST] = "runlist",
                                    [PM4K_BUFFER_MEMORY] = "memory"};
    struct pm4k_json json = {.output = renderer->output};
    const struct pm4k_gpu gpu = get_buffer_gpu(renderer, entry);
    const struct pm4k_buffer *buffer = entry->packet.buffer;
    const uint64_t dword_count = get_buffer_length(buffer);
    pm4k_json_begin_record(&json, "buffer");
    pm4k_json_write_uint(&json, "buffer", buffer->index);
    pm4k_json_write_string(&json, "chip", gpu.chip->name);
    pm4k_json_write_string(&json, "engine", pm4k_engine_get_name(entry->engine));
    pm4k_json_write_optional_uint(
        &json, "dwords", !buffer->is_from_pipe && dword_count != PM4K_UNKNOWN_LENGTH, dword_count);
    pm4k_json_write_string(&json, "kind",
                           pm4k_engine_is_decoded(entry->engine) ? kinds[buffer->kind] : "foreign");
    pm4k_json_write_bool(&json, "chip_inferred", gpu.chip_inferred);
    pm4k_json_write_bool(&json, "engine_inferred", entry->engine_inferred);
    char version[8];
    if (pm4k_gpu_format_ip_version(&gpu, version)) {
        pm4k_json_write_string(&json, "ip_version", version);
        pm4k_json_write_bool(&json, "ip_version_inferred", gpu.ip_version_inferred);
    }
    if (renderer->options->prints_file_name)
        pm4k_json_write_string(&json, "file", renderer->capture->name);
    if (buffer->name)
        pm4k_json_write_string(&json, "name", buffer->name);
    if (buffer->has_address)
        pm4k_json_write_address(&json, "address", buffer->address);
    if (buffer->has_vmid)
        pm4k_json_write_uint(&json, "vmid", buffer->vmid);
    if (renderer->capture->submission_count && buffer->submission != PM4K_ALL_SUBMISSIONS)
        pm4k_json_write_uint(&json, "submission", buffer->submission);
    if (buffer->ring.has_pointers) {
        pm4k_json_write_uint(&json, "rptr", buffer->ring.rptr);
        pm4k_json_write_uint(&json, "wptr", buffer->ring.wptr);
    }
    pm4k_json_end_record(&json);
}

void pm4k_render_json(const struct renderer *renderer, const struct entry *entries, size_t count)
{
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        const struct pm4k_packet *packet = &entry->packet;
        if (entry->kind == ENTRY_TITLE)
            write_buffer(renderer, entry);
        if (entry->kind == ENTRY_DATA)
            write_data(renderer->output, packet);
        if (entry->kind != ENTRY_PACKET)
            continue;
        if (packet->kind < PM4K_PACKET_GAP)
            write_packet(renderer, packet);
        if (packet->kind >= PM4K_PACKET_GAP || pm4k_packet_is_error(packet))
            write_decode_error(renderer->output, packet);
    }
}
