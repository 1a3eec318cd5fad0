/* Renders one record as assembler source, losslessly: bits outside any field are written as
 * numbers. docs/reference/assembler.md describes how the assembler derives a packet's length. */
#include "asm_packet.h"
#include "dump.h"
#include "formats/base/bits.h"
#include "formats/tables/fields.h"

constexpr unsigned LINE_CAPACITY = 16 << 10; /* enough for all fields of a packet or a register */
constexpr unsigned MAX_FIELD_DWORDS = 64;    /* the limit of gen_opcodes.py */

static inline char *put_number(char *out, uint64_t value, bool in_hex)
{
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    return in_hex || value > 0xFFFF ? put_hex(PUT(out, "0x"), value, 1) : put_decimal(out, value);
}

static inline char *put_dword(char *out, uint32_t value)
{
    return put_hex_digits(PUT(out, "0x"), value, 8);
}

/* Writes a decimal if the value is a small multiple of 1/256, and the bits in hex otherwise. */
static char *put_exact_float(char *out, uint32_t bits)
{
    constexpr unsigned STEPS = 256;
    constexpr unsigned LIMIT = 1 << 24;
    uint32_t magnitude = bits & INT32_MAX;
    float scaled = 0;
    memcpy(&scaled, &magnitude, sizeof scaled);
    scaled *= STEPS;
    if (!(scaled < LIMIT) || (float)(uint32_t)scaled != scaled || (magnitude && scaled < 1))
        return put_dword(out, bits);
    if (bits != magnitude)
        *out++ = '-';
    uint32_t fraction = (uint32_t)scaled % STEPS;
    out = PUT(put_decimal(out, (uint32_t)scaled / STEPS), ".");
    do {
        *out++ = (char)('0' + fraction * 10 / STEPS);
        fraction = fraction * 10 % STEPS;
    } while (fraction);
    return out;
}

static inline char *put_key(char *out, uint32_t name, size_t length)
{
    return PUT(put_name(out, pm4k_name(name), length), "=");
}

static inline char *put_value(char *out, const struct pm4k_field *field, uint64_t value)
{
    size_t length = 0;
    const char *name =
        field->value_list ? pm4k_field_get_value_name(field, (uint32_t)value, &length) : nullptr;
    if (name && *name > '9')
        return put_name(out, name, length);
    if (field->kind == PM4K_FIELD_FLOAT)
        return put_exact_float(out, (uint32_t)value);
    return put_number(out, value, field->kind != PM4K_FIELD_NUMBER);
}

static char *put_register_value(char *out, const struct pm4k_register *reg, uint32_t value)
{
    const struct pm4k_field *field = pm4k_register_get_fields(reg);
    if (reg->flags & PM4K_REGISTER_FLOAT)
        return put_exact_float(out, value);
    if (!value || !reg->field_count)
        return put_number(out, value, true);
    if (reg->field_count == 1 && !field->lsb && !field->value_list)
        return put_number(out, value, field->kind != PM4K_FIELD_NUMBER);

    char *open_parenthesis = out;
    uint32_t remaining_bits = value;
    for (const struct pm4k_field *end = field + reg->field_count; remaining_bits && field < end;
         field++) {
        uint32_t field_value = pm4k_bits(value, field->lsb, field->width);
        if (field_value)
            out = put_value(put_key(PUT(out, " "), field->name, field->name_length), field,
                            field_value);
        remaining_bits ^= field_value << field->lsb;
    }
    if (remaining_bits)
        out = put_number(PUT(out, " "), remaining_bits, true);
    *open_parenthesis = '(';
    return PUT(out, ")");
}

static char *put_patch(char *out, uint32_t word, uint32_t bits)
{
    return put_number(PUT(put_decimal(PUT(out, " ["), word), "]="), bits, true);
}

static char *put_dwords_option(char *out, uint32_t dword_count)
{
    return put_decimal(PUT(out, " +dwords="), dword_count);
}

/* The bits and dwords that the written fields cover. */
struct field_coverage {
    uint32_t bits[MAX_FIELD_DWORDS];
    uint32_t field_count;
    uint32_t dword_count; /* minimum length implied by the written fields */
};

static inline char *put_field(char *out, const struct pm4k_register_index *registers,
                              const struct pm4k_packet_field *field, uint64_t value)
{
    const struct pm4k_register *reg = field->field.kind == PM4K_FIELD_REGISTER
                                          ? pm4k_register_index_lookup(registers, (uint32_t)value)
                                          : nullptr;
    out = put_key(PUT(out, " "), field->field.name, field->field.name_length);
    return reg ? put_name(out, pm4k_name(reg->name), reg->name_length)
               : put_value(out, &field->field, value);
}

/* Omits fields that are 0. */
static char *put_fields(char *out, const struct pm4k_register_index *registers,
                        const struct pm4k_packet *packet, struct field_coverage *coverage)
{
    const struct pm4k_packet_field *field = pm4k_opcode_get_fields(packet->op);
    const struct pm4k_packet_field *end = field + packet->op->field_count;
    for (; field < end && field->word < packet->dword_count; field++) {
        uint32_t low = pm4k_bits(packet->words[field->word], field->field.lsb, field->field.width);
        if ((!low && !field->high_word) ||
            !pm4k_packet_field_is_active(field, packet->words, packet->dword_count))
            continue;
        uint32_t high = packet->words[field->high_word] & pm4k_packet_field_get_high_mask(field);
        if (!low && !high)
            continue;
        out = put_field(out, registers, field, pm4k_packet_field_get_value(field, packet->words));
        coverage->bits[field->word] |= low << field->field.lsb;
        coverage->bits[field->high_word] |= high;
        coverage->field_count++;
        uint32_t dword_count = field->word + (field->high_word ? 2U : 1U);
        if (!field->min_dwords && dword_count > coverage->dword_count)
            coverage->dword_count = dword_count;
    }
    return out;
}

/* Appends a short list to the current line, and writes a long list on separate lines. */
static char *put_data(struct pm4k_output *output, char *out, const pm4k_dword *words,
                      uint32_t count)
{
    bool use_separate_lines = count > DWORDS_PER_LINE / 2;
    for (uint32_t i = 0; i < count; i++) {
        if (use_separate_lines && i % DWORDS_PER_LINE == 0) {
            output_commit(output, out);
            out = PUT(output_reserve(output, LINE_CAPACITY), "\n   ");
        }
        out = put_dword(PUT(out, " "), words[i]);
    }
    return out;
}

static char *put_raw_body(struct pm4k_output *output, char *out, const struct pm4k_packet *packet)
{
    uint32_t dword_count = packet->dword_count;
    while (dword_count > 1 && !packet->words[dword_count - 1])
        dword_count--;
    bool is_valid = pm4k_opcode_accepts_length(packet->op, packet->dword_count);
    if (is_valid && packet->dword_count == 2)
        dword_count = 2;
    if (!is_valid || dword_count < packet->dword_count)
        out = put_dwords_option(out, packet->dword_count);
    return put_data(output, out, packet->words + 1, dword_count - 1);
}

/* Returns true if the packet has the shortest valid length of at least `min_dwords`. */
static bool is_shortest_length(const struct pm4k_packet *packet, uint32_t min_dwords)
{
    uint32_t lengths = packet->op->length_mask >> min_dwords;
    return packet->dword_count < 31 && lengths &&
           min_dwords + pm4k_count_trailing_zeros(lengths) == packet->dword_count;
}

static char *put_body(struct pm4k_output *output, char *out,
                      const struct pm4k_register_index *registers, const struct pm4k_packet *packet)
{
    struct field_coverage coverage = {.dword_count = 2};
    uint32_t field_dword_count = pm4k_opcode_count_field_dwords(packet->op);
    bool has_data = packet->dword_count > field_dword_count;
    out = put_fields(out, registers, packet, &coverage);
    if (has_data && !coverage.field_count)
        return put_raw_body(output, out, packet);
    for (uint32_t word = 1; word < packet->dword_count && word < field_dword_count; word++)
        if (packet->words[word] != coverage.bits[word])
            out = put_patch(out, word, packet->words[word] ^ coverage.bits[word]);
    if (has_data ? !pm4k_opcode_accepts_length(packet->op, packet->dword_count)
                 : !is_shortest_length(packet, coverage.dword_count))
        out = put_dwords_option(out, packet->dword_count);
    return has_data ? put_data(output, out, packet->words + field_dword_count,
                               packet->dword_count - field_dword_count)
                    : out;
}

static bool has_complete_writes(const struct pm4k_packet *packet)
{
    if (packet->op->write_encoding == PM4K_WRITES_PACKED)
        return packet->dword_count >= 5 && packet->dword_count % 3 == 2;
    return packet->dword_count >= 3 &&
           (packet->op->write_encoding == PM4K_WRITES_RUN || packet->dword_count % 2);
}

/* Writes the bits of dword 1 that are not a register offset. */
static char *put_write_controls(char *out, const struct pm4k_register_index *registers,
                                const struct pm4k_packet *packet)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    uint32_t remaining_bits = packet->words[1] & ~(uint32_t)UINT16_MAX;
    if (packet->op->write_encoding == PM4K_WRITES_PACKED) {
        uint32_t count = packet->words[1] & UINT16_MAX;
        if (count != packet->dword_count / 3 * 2)
            out = put_field(out, registers, fields, count);
    } else if (remaining_bits) {
        struct field_coverage coverage = {};
        out = put_fields(out, registers, packet, &coverage);
        remaining_bits ^= coverage.bits[1];
    }
    return remaining_bits ? put_patch(out, 1, remaining_bits) : out;
}

static inline char *put_write(char *out, const struct pm4k_register_index *registers,
                              uint32_t last_named, uint32_t address, uint32_t value)
{
    const struct pm4k_register *reg =
        address <= last_named ? pm4k_register_index_lookup(registers, address) : nullptr;
    if (!reg)
        return put_dword(PUT(put_hex(PUT(out, "0x"), address, 4), "="), value);
    return put_register_value(put_key(out, reg->name, reg->name_length), reg, value);
}

static char *put_writes(struct pm4k_output *output, char *out,
                        const struct pm4k_register_index *registers,
                        const struct pm4k_packet *packet)
{
    /* The source must reproduce every dword, so treat all of them as captured. */
    struct pm4k_packet captured_packet = *packet;
    struct pm4k_writes writes;
    bool is_type0 = pm4k_packet_has_opcode(packet, PM4K_TYPE0);
    bool has_pairs = packet->op->write_encoding == PM4K_WRITES_PAIRS;
    bool use_separate_lines = packet->dword_count > (is_type0 ? 2U : 3U);
    uint32_t last_named = is_type0 ? UINT16_MAX : packet->op->register_last;
    captured_packet.has_missing_dwords = false;
    for (uint32_t cursor = 0; pm4k_next_writes(&captured_packet, &cursor, &writes);) {
        for (uint32_t i = 0; i < writes.count; i++) {
            output_commit(output, out);
            out = output_reserve(output, LINE_CAPACITY);
            out = use_separate_lines ? PUT(out, "\n    ") : PUT(out, " ");
            out = put_write(out, registers, last_named, writes.address + i,
                            packet->words[writes.word + i]);
        }
        if (has_pairs && writes.word > 2 && packet->words[writes.word - 1] > UINT16_MAX)
            out = put_patch(out, writes.word - 1,
                            packet->words[writes.word - 1] & ~(uint32_t)UINT16_MAX);
    }
    return out;
}

/* The assembler rejects such an address as a likely mistake, unless it is written as a raw dword.
 */
static bool has_byte_address(const struct pm4k_packet *packet)
{
    struct pm4k_packet captured_packet = *packet;
    struct pm4k_writes writes;
    captured_packet.has_missing_dwords = false;
    for (uint32_t cursor = 0; pm4k_next_writes(&captured_packet, &cursor, &writes);)
        if (pm4k_opcode_is_byte_address(packet->op, writes.address))
            return true;
    return false;
}

static char *put_type3(struct pm4k_output *output, char *out,
                       const struct pm4k_register_index *registers,
                       const struct pm4k_packet *packet)
{
    const struct pm4k_opcode *op = packet->op;
    const uint32_t flags = packet->header_flags;
    if (op->name_length)
        out = put_name(out, pm4k_name(op->name), op->name_length);
    else
        out = put_hex_digits(PUT(out, ".packet 0x"), op->code, 2);
    if (flags & PM4K_HEADER_PREDICATE)
        out = PUT(out, " +predicate");
    if (flags & PM4K_HEADER_COMPUTE)
        out = PUT(out, " +compute");
    if (flags & PM4K_HEADER_RESET_FILTER_CAM)
        out = PUT(out, " +reset_cam");
    if (flags & PM4K_HEADER_RESERVED)
        out = put_number(PUT(out, " +header="), flags & PM4K_HEADER_RESERVED, true);

    if (pm4k_opcode_has_register_list(op))
        return has_complete_writes(packet) && !has_byte_address(packet)
                   ? put_writes(output, put_write_controls(out, registers, packet), registers,
                                packet)
                   : put_raw_body(output, out, packet);
    return op->field_count ? put_body(output, out, registers, packet)
                           : put_raw_body(output, out, packet);
}

/* The length follows from the fields, and the assembler fills what is omitted with zeros. */
static char *put_table_packet(struct pm4k_output *output, char *out,
                              const struct pm4k_register_index *registers,
                              const struct pm4k_packet *packet)
{
    const struct pm4k_opcode *op = packet->op;
    struct field_coverage coverage = {.bits = {op->header_value}};
    out = put_fields(put_name(out, pm4k_name(op->name), op->name_length), registers, packet,
                     &coverage);
    const uint32_t data_start =
        coverage.field_count ? pm4k_min(pm4k_opcode_count_field_dwords(op), packet->dword_count)
                             : 1;
    for (uint32_t word = 0; word < data_start; word++)
        if (packet->words[word] != coverage.bits[word])
            out = put_patch(out, word, packet->words[word] ^ coverage.bits[word]);
    if (pm4k_opcode_compute_length(op, packet->words) != packet->dword_count)
        out = put_dwords_option(out, packet->dword_count);
    uint32_t zero_end = data_start;
    while (zero_end < packet->dword_count && !packet->words[zero_end])
        zero_end++;
    return zero_end == packet->dword_count ? out
                                           : put_data(output, out, packet->words + data_start,
                                                      packet->dword_count - data_start);
}

static uint64_t count_repeats(const pm4k_dword *words, uint64_t dword_count)
{
    uint64_t count = 1;
    while (count < dword_count && count < UINT32_MAX && words[count] == words[0])
        count++;
    return count;
}

void pm4k_write_asm_raw(struct pm4k_output *output, const pm4k_dword *words, uint64_t dword_count,
                        unsigned trailing_byte_count)
{
    while (dword_count) {
        char *out = output_reserve(output, LINE_CAPACITY);
        uint64_t count = count_repeats(words, dword_count);
        if (count >= DWORDS_PER_LINE) {
            out = put_dword(PUT(put_decimal(PUT(out, ".fill "), count), " "), words[0]);
        } else {
            count = dword_count < DWORDS_PER_LINE ? dword_count : DWORDS_PER_LINE;
            out = PUT(out, ".dword");
            for (uint64_t i = 0; i < count; i++)
                out = put_dword(PUT(out, " "), words[i]);
        }
        output_commit(output, PUT(out, "\n"));
        words += count;
        dword_count -= count;
    }
    if (!trailing_byte_count)
        return;
    char *out = PUT(output_reserve(output, LINE_CAPACITY), ".byte");
    for (unsigned i = 0; i < trailing_byte_count; i++)
        out = put_hex_digits(PUT(out, " 0x"), ((const uint8_t *)words)[i], 2);
    output_commit(output, PUT(out, "\n"));
}

static void write_decode_error(struct pm4k_output *output, const struct pm4k_packet *packet)
{
    char text[256];
    pm4k_packet_format_diagnostic(packet, text, sizeof text);
    char *out =
        put_decimal(PUT(output_reserve(output, LINE_CAPACITY), "# at dword "), packet->offset);
    output_commit(output, PUT(put_bytes(PUT(out, ": "), text, strlen(text)), "\n"));
    pm4k_write_asm_raw(output, packet->words, packet->dword_count, packet->trailing_byte_count);
}

void pm4k_write_asm_packet(struct pm4k_output *output, const struct pm4k_register_index *registers,
                           const struct pm4k_packet *packet, uint32_t repeat)
{
    if (packet->kind == PM4K_PACKET_GAP || packet->kind == PM4K_PACKET_ERROR) {
        write_decode_error(output, packet);
        return;
    }
    char *out = output_reserve(output, LINE_CAPACITY);
    if (packet->has_missing_dwords)
        out = PUT(
            out,
            "# some dwords of the next packet were not captured; their values are placeholders\n");
    if (packet->op->framer == PM4K_FRAMER_TABLE)
        out = put_table_packet(output, out, registers, packet);
    else if (packet->op->code < PM4K_TYPE2)
        out = put_type3(output, out, registers, packet);
    else if (pm4k_packet_has_opcode(packet, PM4K_TYPE0))
        out = put_writes(output, PUT(out, "TYPE0"), registers, packet);
    else if (packet->words[0] == PM4K_TYPE2_NOP)
        out = PUT(out, "TYPE2");
    else
        out = put_dword(PUT(out, ".dword "), packet->words[0]);
    if (repeat > 1)
        out = put_decimal(PUT(out, " +repeat="), repeat);
    if (pm4k_packet_has_draw_index(packet))
        out = put_decimal(packet->op->flags & PM4K_OP_DRAW ? PUT(out, "  # draw ")
                                                           : PUT(out, "  # dispatch "),
                          packet->draw_index);
    output_commit(output, PUT(out, "\n"));
}
