/* Internal interface of the text and JSON renderers of differences. */
#ifndef PM4KIT_DECODE_DIFF_WRITER_H
#define PM4KIT_DECODE_DIFF_WRITER_H

#include "decode/dump/values.h"
#include "groups.h"
#include "report.h"

/* The state of the renderer for one pair of captures. */
struct pm4k_diff_report {
    struct pm4k_output *output;
    const struct pm4k_capture *captures[2];
    const char *file; /* the path of both files relative to their directories, or null */
    bool by_state;
    bool is_grouped;
    bool has_title;
    bool is_after_draw; /* the draw in the last heading has been written */
    size_t printed_end_count;
};

void pm4k_write_difference_text(struct pm4k_diff_report *report,
                                const struct pm4k_difference *difference);
void pm4k_write_difference_json(struct pm4k_diff_report *report,
                                const struct pm4k_difference *difference);

/* `groups` must be sorted. */
void pm4k_write_groups_text(struct pm4k_diff_report *report, const struct change_groups *groups);
void pm4k_write_groups_json(struct pm4k_diff_report *report, const struct change_groups *groups);

/* Writes all state that differs at the end, unless the last difference already listed it. */
void pm4k_write_end_state_text(struct pm4k_diff_report *report, const struct pm4k_change *changes,
                               size_t count);

void pm4k_write_unmatched_file_text(struct pm4k_output *output, const char *file, int side);
void pm4k_write_unmatched_file_json(struct pm4k_output *output, const char *file, int side);
void pm4k_write_diff_summary_text(struct pm4k_output *output,
                                  const struct pm4k_diff_summary *summary);
void pm4k_write_diff_summary_json(struct pm4k_output *output,
                                  const struct pm4k_diff_summary *summary);

/* Returns the side that provides the name of a change: B if possible, else A. */
static inline const struct pm4k_operand *get_label_side(const struct pm4k_change *change)
{
    const struct pm4k_operand *sides = change->sides;
    return &sides[sides[1].is_present && (sides[1].reg || !sides[0].reg)];
}

/* Writes a register's name, or GLOBAL_MUX_RAM[3] for a dword of a mux RAM. */
static inline char *put_state_register_name(char *at, const struct pm4k_register *reg,
                                            uint32_t address)
{
    if (address < PM4K_GLOBAL_MUX_RAM)
        return put_register_name(at, reg, address);
    at = address < PM4K_SE_MUX_RAM ? PUT(at, "GLOBAL_MUX_RAM[") : PUT(at, "SE_MUX_RAM[");
    return PUT(put_decimal(at, address % PM4K_MUX_RAM_DWORDS), "]");
}

/* Describes 16-bit `half` of one side of a change in `text`, of MAX_VALUE_SIZE bytes. Returns null
 * unless that side is a known mux dword. */
static inline const char *describe_mux_word(const struct pm4k_diff_report *report,
                                            const struct pm4k_change *change, int side,
                                            unsigned half, char *text)
{
    const struct pm4k_operand *operand = &change->sides[side];
    const struct pm4k_chip *chip = report->captures[side]->gpu.chip;
    bool is_global;
    if (change->kind != PM4K_CHANGE_REGISTER || !operand->is_present ||
        operand->known_mask != UINT32_MAX ||
        !pm4k_is_mux_address(chip, operand->reg ? operand->reg->address : operand->number,
                             &is_global))
        return nullptr;
    *pm4k_put_mux_word(text, chip, is_global, (uint16_t)(operand->value >> 16 * half)) = '\0';
    return text;
}

static inline bool has_different_half(const struct pm4k_change *change, unsigned half)
{
    return change->sides[0].is_present != change->sides[1].is_present ||
           (uint16_t)((change->sides[0].value ^ change->sides[1].value) >> 16 * half);
}

/* A register field whose value differs between the sides. */
struct field_change {
    const struct pm4k_field *fields[2]; /* null if that chip has no such field */
    uint32_t values[2];
};

/* Matches fields by name, because the layouts of two chips can differ. `*cursor` starts at 0. */
static inline bool find_next_field_change(const struct pm4k_change *change, size_t *cursor,
                                          struct field_change *result)
{
    const struct pm4k_operand *sides = change->sides;
    if (!sides[0].reg || !sides[1].reg ||
        (sides[0].known_mask & sides[1].known_mask) != UINT32_MAX ||
        !has_subfields(sides[1].reg, pm4k_register_get_fields(sides[1].reg)))
        return false;
    const bool is_one_layout = sides[0].reg == sides[1].reg;
    const size_t b_count = sides[1].reg->field_count;
    while (*cursor < b_count + (is_one_layout ? 0 : sides[0].reg->field_count)) {
        const int side_index = *cursor < b_count;
        const struct pm4k_field *field = &pm4k_register_get_fields(
            sides[side_index].reg)[(*cursor)++ - (side_index ? 0 : b_count)];
        result->fields[side_index] = field;
        result->fields[!side_index] =
            is_one_layout
                ? field
                : pm4k_register_find_field(sides[!side_index].reg, pm4k_name(field->name));
        for (int side = 0; side < 2; side++) {
            const struct pm4k_field *side_field = result->fields[side];
            result->values[side] = side_field ? pm4k_bits((uint32_t)sides[side].value,
                                                          side_field->lsb, side_field->width)
                                              : 0;
        }
        if (result->values[0] != result->values[1] && (side_index || !result->fields[1]))
            return true;
    }
    return false;
}

#endif
