/* Renders a dump as text. A packet's first line has the dwords that no register line shows. */
#include "dump.h"
#include "formats/base/io/output.h"

constexpr unsigned NAME_COLUMN = 8; /* after six digits of offset */
constexpr unsigned ITEM_COLUMN = NAME_COLUMN + 2;
constexpr unsigned VALUE_COLUMN = 44;
constexpr unsigned MEANING_COLUMN = VALUE_COLUMN + 10;
constexpr unsigned MAX_SEARCHED_WRITES = 256; /* when searching for the high half of an address */

static char *apply_style(const struct renderer *renderer, char *out, enum pm4k_style style)
{
    return put_style(out, renderer->style.color, style);
}

/* Writes the start of a record's line, up to the name column. */
static inline char *put_offset(const struct renderer *renderer, char *out,
                               const struct pm4k_packet *packet)
{
    out = apply_style(renderer, out, PM4K_STYLE_DIM);
    out = put_spaces(out, 0);
    for (uint64_t limit = 100000; limit > 1 && packet->offset < limit; limit /= 10)
        out++;
    out = put_decimal(out, packet->offset);
    return packet->is_pending ? PUT(out, "> ") : PUT(out, "  ");
}

/* Writes the start of a register line, up to the value column. */
static inline char *put_label(const struct renderer *renderer, char *out,
                              const struct pm4k_register *reg, uint32_t address)
{
    char *name = apply_style(renderer, put_spaces(out, ITEM_COLUMN), PM4K_STYLE_REGISTER);
    out = put_register_name(name, reg, address);
    size_t used = ITEM_COLUMN + (size_t)(out - name);
    return put_padding(apply_style(renderer, out, PM4K_STYLE_DEFAULT), used, VALUE_COLUMN);
}

static char *put_header_flags(char *out, const struct pm4k_packet *packet)
{
    if (packet->header_flags & PM4K_HEADER_PREDICATE)
        out = PUT(out, "  predicated");
    if (packet->header_flags & PM4K_HEADER_COMPUTE)
        out = PUT(out, "  compute");
    if (packet->header_flags & PM4K_HEADER_RESET_FILTER_CAM)
        out = PUT(out, "  reset filter CAM");
    return packet->xcc_mask == PM4K_ALL_XCC
               ? out
               : pm4k_put_grbm_target(out, PM4K_INDEX_ALL, packet->xcc_mask);
}

static inline char *put_dwords(char *out, const struct pm4k_packet *packet, uint32_t begin_index,
                               uint32_t end_index)
{
    for (uint32_t i = begin_index; i < end_index; i++) {
        out = pm4k_packet_is_dword_captured(packet, i) ? put_hex_digits(out, packet->words[i], 8)
                                                       : PUT(out, "????????");
        *out++ = ' ';
    }
    return out - (end_index > begin_index);
}

static bool is_repeated_line(const struct pm4k_packet *packet, uint32_t begin_index,
                             uint32_t end_index)
{
    for (uint32_t i = begin_index; i < begin_index + DWORDS_PER_LINE; i++)
        if (i >= end_index || begin_index < DWORDS_PER_LINE ||
            packet->words[i] != packet->words[i - DWORDS_PER_LINE] ||
            pm4k_packet_is_dword_captured(packet, i) !=
                pm4k_packet_is_dword_captured(packet, i - DWORDS_PER_LINE))
            return false;
    return true;
}

/* Writes lines of raw dwords in the value column, and folds repeated lines. */
static void write_dword_lines(const struct renderer *renderer, const struct pm4k_packet *packet,
                              uint32_t begin_index, uint32_t end_index)
{
    while (begin_index < end_index) {
        char *out = put_spaces(output_reserve(renderer->output, MAX_VALUE_SIZE), VALUE_COLUMN);
        uint32_t end = begin_index;
        while (is_repeated_line(packet, end, end_index))
            end += DWORDS_PER_LINE;
        out = apply_style(renderer, out, PM4K_STYLE_DIM);
        if (end > begin_index) {
            out = PUT(put_decimal(PUT(out, "previous line repeated for "), end - begin_index),
                      " dwords");
        } else {
            end = end_index - begin_index < DWORDS_PER_LINE ? end_index
                                                            : begin_index + DWORDS_PER_LINE;
            out = put_dwords(out, packet, begin_index, end);
        }
        output_commit(renderer->output, PUT(apply_style(renderer, out, PM4K_STYLE_DEFAULT), "\n"));
        begin_index = end;
    }
}

/* Writes the offset, the name and the draw index, up to the value column. */
static char *put_packet_name(const struct renderer *renderer, char *out,
                             const struct pm4k_packet *packet)
{
    const struct pm4k_opcode *op = packet->op;
    bool is_draw_or_dispatch = op->flags & (PM4K_OP_DRAW | PM4K_OP_DISPATCH);
    char *name = apply_style(renderer, put_offset(renderer, out, packet),
                             is_draw_or_dispatch ? PM4K_STYLE_DRAW : PM4K_STYLE_PACKET);
    if (op->name_length) {
        out = put_name(name, pm4k_name(op->name), op->name_length);
    } else {
        char scratch[8];
        out = stpcpy(PUT(name, "unknown opcode "), pm4k_packet_get_name(packet, scratch));
    }
    if (pm4k_packet_has_draw_index(packet))
        out = put_decimal(op->flags & PM4K_OP_DRAW ? PUT(out, "  draw ") : PUT(out, "  dispatch "),
                          packet->draw_index);
    if (packet->is_skipped | packet->is_conditional)
        out = packet->is_skipped ? PUT(out, "  skipped") : PUT(out, "  conditional");
    return put_padding(out, NAME_COLUMN + (size_t)(out - name), VALUE_COLUMN);
}

static void write_packet_line(const struct renderer *renderer, const struct pm4k_packet *packet)
{
    uint32_t printed_dword_count = packet->dword_count;
    if (pm4k_is_simple_write(packet))
        printed_dword_count = packet->op->write_encoding == PM4K_WRITES_PAIRS ? 1 : 2;
    else if (packet->op->write_encoding == PM4K_WRITES_RUN && printed_dword_count > 2 &&
             pm4k_packet_is_dword_captured(packet, 1))
        printed_dword_count = 2;
    char *out = output_reserve(renderer->output, MAX_VALUE_SIZE);
    out = put_dwords(apply_style(renderer, out, PM4K_STYLE_DIM), packet, 0,
                     printed_dword_count < DWORDS_PER_LINE ? printed_dword_count : DWORDS_PER_LINE);
    out = put_header_flags(apply_style(renderer, out, PM4K_STYLE_DEFAULT), packet);
    output_commit(renderer->output, PUT(out, "\n"));
    if (printed_dword_count > DWORDS_PER_LINE)
        write_dword_lines(renderer, packet, DWORDS_PER_LINE, printed_dword_count);
}

static char *put_quantity(char *out, const struct pm4k_packet_field *field, uint64_t value)
{
    const uint64_t quantity = pm4k_packet_field_get_quantity(field, value);
    out = put_decimal(PUT(out, "  ("), quantity);
    return field->role != PM4K_ROLE_SIZE ? PUT(out, ")")
           : quantity == 1               ? PUT(out, " byte)")
                                         : PUT(out, " bytes)");
}

static void write_packet_fields(const struct renderer *renderer, const struct pm4k_packet *packet)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    for (const struct pm4k_packet_field *packet_field = fields;
         packet_field < fields + packet->op->field_count; packet_field++) {
        const struct pm4k_field *field = &packet_field->field;
        if (!pm4k_packet_field_is_active(packet_field, packet->words, packet->dword_count))
            continue;
        bool is_known = pm4k_packet_is_field_captured(packet, packet_field);
        uint64_t value = pm4k_packet_field_get_value(packet_field, packet->words);
        if (is_known && !renderer->style.all_fields &&
            !is_packet_field_printed(packet_field, value))
            continue;
        char *out = put_spaces(output_reserve(renderer->output, 2 * MAX_VALUE_SIZE), ITEM_COLUMN);
        out = put_name(out, pm4k_name(field->name), field->name_length);
        out = put_padding(out, ITEM_COLUMN + field->name_length, VALUE_COLUMN);
        out = is_known ? pm4k_put_field_value(out, &renderer->style, field, value)
                       : PUT(out, "unknown");
        if (is_known && has_quantity(packet_field))
            out = put_quantity(out, packet_field, value);
        if (field->kind == PM4K_FIELD_REGISTER && packet->grbm_index != PM4K_INDEX_ALL)
            out = pm4k_put_grbm_target(out, packet->grbm_index, PM4K_ALL_XCC);
        output_commit(renderer->output, PUT(out, "\n"));
    }
}

static bool find_value(const struct pm4k_packet *packet, uint32_t address, uint32_t *value)
{
    struct pm4k_writes writes;
    for (uint32_t cursor = 0;
         cursor < MAX_SEARCHED_WRITES && pm4k_next_writes(packet, &cursor, &writes);) {
        uint32_t index = address - writes.address;
        if (writes.origin == PM4K_FROM_PACKET && writes.step && index < writes.count) {
            *value = packet->words[writes.word + index];
            return pm4k_packet_is_dword_captured(packet, writes.word + index);
        }
    }
    return false;
}

/* Includes the high half of the address if the same packet writes it. */
static char *put_address(const struct renderer *renderer, char *out,
                         const struct pm4k_packet *packet, const struct pm4k_register *low,
                         uint32_t value)
{
    uint64_t address = (uint64_t)value << low->address_shift;
    const struct pm4k_register *high =
        low->partner ? find_register(renderer, low->partner) : nullptr;
    uint32_t high_value;
    if (high && !find_value(packet, high->address, &high_value))
        return put_hex(PUT(out, "  low part of address: 0x"), address, 1);
    if (high)
        address |= get_address_high_bits(high, high_value);
    return put_hex(PUT(out, "  address 0x"), address, 1);
}

static void write_value(const struct renderer *renderer, const struct pm4k_packet *packet,
                        uint32_t address, uint32_t word, uint32_t mask)
{
    const struct pm4k_register *reg = find_register(renderer, address);
    if (!is_register_selected(renderer, reg, address))
        return;
    uint32_t value = packet->words[word];
    char *out =
        put_label(renderer, output_reserve(renderer->output, MAX_FIELDS_SIZE), reg, address);
    if (pm4k_packet_is_dword_captured(packet, word)) {
        out = put_hex_digits(PUT(out, "0x"), value, 8);
        /* User data has no fields, and makes up most of a stream. */
        if (reg && !(reg->flags & PM4K_REGISTER_USER_DATA))
            out = pm4k_put_register_fields(out, &renderer->style, reg, value, MEANING_COLUMN);
        if (reg && reg->flags & PM4K_REGISTER_ADDRESS_LOW && value)
            out = put_address(renderer, out, packet, reg, value);
    } else {
        out = PUT(out, "unknown");
    }
    if (mask != UINT32_MAX)
        out = put_hex_digits(PUT(out, "  mask 0x"), mask, 8);
    if (packet->grbm_index != PM4K_INDEX_ALL &&
        address != renderer->capture->gpu.chip->grbm_gfx_index)
        out = pm4k_put_grbm_target(out, packet->grbm_index, PM4K_ALL_XCC);
    output_commit(renderer->output, PUT(out, "\n"));
}

static void write_load(const struct renderer *renderer, const struct pm4k_writes *writes)
{
    char *out = output_reserve(renderer->output, 3 * MAX_VALUE_SIZE);
    out = put_label(renderer, out, find_register(renderer, writes->address), writes->address);
    if (writes->count > 1) {
        uint32_t last = writes->address + writes->count - 1;
        out = put_register_name(PUT(out, "to "), find_register(renderer, last), last);
        out = PUT(put_decimal(PUT(out, " ("), writes->count), " registers): ");
    }
    if (writes->origin == PM4K_FROM_MEMORY)
        out = put_hex(PUT(out, "loaded from 0x"), writes->memory, 1);
    else if (writes->origin == PM4K_FROM_MEMORY_PAIRS)
        out = PUT(out, "memory selects the loaded registers");
    else
        out = PUT(out, "set to a value that is not in the stream");
    output_commit(renderer->output, PUT(out, "\n"));
}

static void write_diagnostic(const struct renderer *renderer, char *out,
                             const struct pm4k_packet *packet)
{
    out = apply_style(renderer, out,
                      pm4k_packet_is_error(packet) ? PM4K_STYLE_ERROR : PM4K_STYLE_WARNING);
    if (pm4k_packet_is_error(packet))
        out = PUT(out, "decode error: ");
    pm4k_packet_format_diagnostic(packet, out, MAX_VALUE_SIZE);
    out += strlen(out);
    const char *hint = pm4k_output_get_hint_text(renderer->output, PM4K_HINT_MEMORY);
    if (hint && packet->call == PM4K_CALL_MISSING)
        out = stpcpy(PUT(out, "; "), hint);
    const uint8_t *trailing_bytes = (const uint8_t *)(packet->words + packet->dword_count);
    for (size_t i = 0; i < packet->trailing_byte_count; i++)
        out = put_hex_digits(i ? PUT(out, " ") : PUT(out, ": "), trailing_bytes[i], 2);
    output_commit(renderer->output, PUT(apply_style(renderer, out, PM4K_STYLE_DEFAULT), "\n"));
}

/* Writes everything after the packet's name. */
static void write_packet(const void *context, const struct pm4k_packet *packet)
{
    const struct renderer *renderer = context;
    write_packet_line(renderer, packet);
    if (packet->op->field_count && !pm4k_is_simple_write(packet))
        write_packet_fields(renderer, packet);
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        if (writes.origin != PM4K_FROM_PACKET)
            write_load(renderer, &writes);
        for (uint32_t i = 0; writes.origin == PM4K_FROM_PACKET && i < writes.count; i++)
            write_value(renderer, packet, writes.address + i * writes.step, writes.word + i,
                        writes.mask);
    }
    if (packet->call > PM4K_CALL_FOLLOWED)
        write_diagnostic(
            renderer, put_spaces(output_reserve(renderer->output, 2 * MAX_VALUE_SIZE), ITEM_COLUMN),
            packet);
}

static void write_brief(const void *context, const struct pm4k_packet *packet)
{
    const struct renderer *renderer = context;
    char *out = output_reserve(renderer->output, MAX_FIELDS_SIZE);
    char *summary = apply_style(renderer, out, PM4K_STYLE_DEFAULT);
    out = pm4k_put_packet_summary(summary, &renderer->style, packet);
    if (out == summary)
        out = packet->dword_count == 1
                  ? PUT(out, " 1 dword")
                  : PUT(put_decimal(PUT(out, " "), packet->dword_count), " dwords");
    if (pm4k_packet_is_error(packet))
        write_diagnostic(renderer, PUT(out, "  "), packet);
    else
        output_commit(renderer->output, PUT(out, "\n"));
}

static void write_fold(const struct renderer *renderer, const struct entry *entry)
{
    char *out =
        put_offset(renderer, output_reserve(renderer->output, MAX_VALUE_SIZE), &entry->packet);
    out = put_padding(PUT(out, "padding"), NAME_COLUMN + strlen("padding"), VALUE_COLUMN);
    out = PUT(put_decimal(out, entry->fold_dword_count), " dwords in ");
    if (entry->fold_dword_count == 1)
        out = PUT(out - strlen("s in "), " in ");
    out =
        PUT(put_decimal(out, entry->fold_packet_count), " NOPs") - (entry->fold_packet_count == 1);
    output_commit(renderer->output, PUT(apply_style(renderer, out, PM4K_STYLE_DEFAULT), "\n"));
}

static bool repeats_data(const struct entry *entry, const struct entry *previous)
{
    return entry->kind == ENTRY_DATA && entry->packet.dword_count == previous->packet.dword_count &&
           entry->packet.offset == previous->packet.offset + DWORDS_PER_LINE &&
           !entry->packet.has_missing_dwords && !previous->packet.has_missing_dwords &&
           memcmp(entry->packet.words, previous->packet.words,
                  4 * (size_t)entry->packet.dword_count) == 0;
}

/* Writes a line of data, and folds its repetitions before `end`. Returns the last entry used. */
static const struct entry *write_data(const struct renderer *renderer, const struct entry *first,
                                      const struct entry *end)
{
    const struct entry *last = first;
    while (last + 1 < end && repeats_data(last + 1, last))
        last++;
    char *out =
        put_offset(renderer, output_reserve(renderer->output, 2 * MAX_VALUE_SIZE), &first->packet);
    out = put_padding(PUT(out, "data"), NAME_COLUMN + strlen("data"), VALUE_COLUMN);
    out = put_dwords(out, &first->packet, 0, first->packet.dword_count);
    if (last > first) {
        out = PUT(put_spaces(PUT(out, "\n"), VALUE_COLUMN), "previous line repeated for ");
        out = PUT(put_decimal(out, (uint64_t)(last - first) * DWORDS_PER_LINE), " dwords");
    }
    output_commit(renderer->output, PUT(apply_style(renderer, out, PM4K_STYLE_DEFAULT), "\n"));
    return last;
}

void pm4k_render_text(const struct renderer *renderer, const struct entry *entries, size_t count)
{
    bool is_brief = renderer->options->format == PM4K_DUMP_BRIEF;
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        const struct pm4k_packet *packet = &entry->packet;
        if (entry->kind == ENTRY_FOLD) {
            write_fold(renderer, entry);
        } else if (entry->kind == ENTRY_DATA) {
            entry = is_brief ? entry : write_data(renderer, entry, entries + count);
        } else if (entry->kind != ENTRY_PACKET) {
            pm4k_render_title(renderer, entry);
        } else if (packet->kind >= PM4K_PACKET_GAP) {
            char *out = output_reserve(renderer->output, 2 * MAX_VALUE_SIZE);
            write_diagnostic(renderer, put_offset(renderer, out, packet), packet);
            write_dword_lines(renderer, packet, 0, is_brief ? 0 : packet->dword_count);
        } else {
            /* A summary starts with a space. */
            char *out =
                put_packet_name(renderer, output_reserve(renderer->output, MAX_VALUE_SIZE), packet);
            output_commit(renderer->output, out - is_brief);
            pm4k_text_cache_write(renderer->cache, renderer->output, packet,
                                  is_brief ? write_brief : write_packet, renderer);
        }
    }
}
