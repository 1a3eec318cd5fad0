/* Renders differences as text: a marker, the offsets in A and B, the packet, and its changes. */
#include "decode/report/coverage.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "formats/tables/engines.h"
#include "writer.h"

#include <inttypes.h>

constexpr int OFFSET_WIDTH = 7;
constexpr int NAME_COLUMN = 1 + 2 * OFFSET_WIDTH + 2;
constexpr int ITEM_COLUMN = NAME_COLUMN + 2;
constexpr int VALUE_COLUMN = 52;
constexpr int LINE_WIDTH = 120;
constexpr int MAX_PRINTED_DWORDS = 8;
constexpr size_t MAX_PRINTED_RANGES = 8;

static char *put_report_style(const struct pm4k_diff_report *report, char *at,
                              enum pm4k_style style)
{
    return put_style(at, report->output->color, style);
}

static struct text_style get_text_style(const struct pm4k_diff_report *report, int side)
{
    return (struct text_style){.gpu = &report->captures[side]->gpu,
                               .chip_hint =
                                   pm4k_output_get_hint_text(report->output, PM4K_HINT_CHIP)};
}

static enum pm4k_style get_side_color(int side)
{
    return side ? PM4K_STYLE_ADDED : PM4K_STYLE_REMOVED;
}

static void write_title(struct pm4k_diff_report *report)
{
    struct pm4k_output *output = report->output;
    for (int side = 0; side < 2 && !report->has_title; side++) {
        const struct pm4k_capture *capture = report->captures[side];
        pm4k_output_set_style(output, PM4K_STYLE_BOLD);
        pm4k_output_string(output, side ? "+++ " : "--- ");
        pm4k_output_text(output, capture->name);
        char scratch[24];
        pm4k_output_printf(output, " (%s%s)", pm4k_gpu_get_packet_set_name(&capture->gpu, scratch),
                           pm4k_gpu_is_packet_set_inferred(&capture->gpu) ? ", inferred" : "");
        pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
        pm4k_output_string(output, "\n");
    }
    report->has_title = true;
}

static char *put_draw(char *at, const struct pm4k_opcode *op, uint64_t number)
{
    return put_decimal(op->flags & PM4K_OP_DRAW ? PUT(at, "draw ") : PUT(at, "dispatch "), number);
}

/* Writes both indices if they differ. */
static char *put_draw_indices(char *at, const struct pm4k_difference *difference)
{
    const struct pm4k_packet *const *packets = difference->packets;
    const int side = packets[1] && difference->draw_ops[1];
    if (!packets[side])
        return at;
    at = put_draw(at, difference->draw_ops[side], packets[side]->draw_index);
    if (!side)
        return PUT(at, " of A");
    if (!packets[0] || !difference->draw_ops[0] || packets[0]->draw_index == packets[1]->draw_index)
        return at;
    return PUT(put_decimal(PUT(at, " ("), packets[0]->draw_index), " of A)");
}

static void write_heading(struct pm4k_diff_report *report, const struct pm4k_difference *difference)
{
    const int side = difference->packets[1] != nullptr;
    const struct pm4k_packet *packet = difference->packets[side];
    const bool is_draw = pm4k_packet_has_draw_index(packet);
    const bool needs_heading =
        difference->starts_hunk ||
        (report->is_after_draw && !is_draw && difference->kind != PM4K_DIFFERENCE_CONTEXT);
    report->is_after_draw = is_draw || (report->is_after_draw && !needs_heading);
    if (!needs_heading)
        return;
    char *at =
        put_report_style(report, output_reserve(report->output, MAX_VALUE_SIZE), PM4K_STYLE_DRAW);
    if (difference->draw_ops[side])
        at = put_draw_indices(PUT(at, "@@ up to "), difference);
    else
        at = packet->is_skipped   ? PUT(at, "@@ not executed")
             : packet->draw_index ? PUT(at, "@@ after the last draw or dispatch")
                                  : PUT(at, "@@");
    output_commit(report->output, PUT(put_report_style(report, at, PM4K_STYLE_DEFAULT), "\n"));
}

/* Includes the buffer index if the capture has several buffers. */
static char *put_location(char *at, const struct pm4k_capture *capture, uint32_t buffer,
                          uint64_t offset)
{
    return put_decimal(capture->buffer_count > 1 ? PUT(put_decimal(at, buffer), ":") : at, offset);
}

static char *put_offsets(const struct pm4k_diff_report *report, char *at,
                         const struct pm4k_difference *difference)
{
    for (int side = 0; side < 2; side++) {
        const struct pm4k_packet *packet = difference->packets[side];
        char text[64];
        char *end = text;
        if (packet)
            end = put_location(text, report->captures[side], packet->buffer->index, packet->offset);
        size_t length = (size_t)(end - text);
        at = put_bytes(put_padding(at, length, OFFSET_WIDTH), text, length);
    }
    return PUT(at, "  ");
}

static char *put_operand(const struct pm4k_diff_report *report, char *at,
                         const struct pm4k_change *change, int side)
{
    const struct pm4k_operand *operand = &change->sides[side];
    const struct text_style style = get_text_style(report, side);
    at = put_report_style(report, at, get_side_color(side));
    if (!operand->is_present)
        at =
            change->kind == PM4K_CHANGE_REGISTER || change->op ? PUT(at, "unset") : PUT(at, "none");
    else if (!operand->known_mask)
        at = PUT(at, "unknown");
    else if (operand->text)
        at = put_bytes(at, operand->text, strnlen(operand->text, 256));
    else if (operand->field)
        at = pm4k_put_field_value(at, &style, operand->field, operand->value);
    else if (change->kind == PM4K_CHANGE_LENGTH)
        at = put_decimal(at, operand->value);
    else
        at = put_hex(PUT(at, "0x"), operand->value, change->kind == PM4K_CHANGE_PROPERTY ? 1 : 8);
    if (operand->known_mask && operand->known_mask != UINT32_MAX)
        at = PUT(put_hex(PUT(at, " (bits 0x"), operand->known_mask, 8), ")");
    else if (operand->known_mask && operand->reg && operand->reg->flags & PM4K_REGISTER_FLOAT)
        at = PUT(pm4k_put_float(PUT(at, " ("), (uint32_t)operand->value), ")");
    return put_report_style(report, at, PM4K_STYLE_DEFAULT);
}

static char *put_label(char *at, const struct pm4k_change *change)
{
    const struct pm4k_operand *label_side = get_label_side(change);
    if (change->op)
        at = PUT(put_name(at, pm4k_name(change->op->name), change->op->name_length), ".");
    switch (change->kind) {
    case PM4K_CHANGE_REGISTER:
        return put_state_register_name(at, label_side->reg, label_side->number);
    case PM4K_CHANGE_FIELD:
        return put_name(at, pm4k_name(label_side->field->name), label_side->field->name_length);
    case PM4K_CHANGE_PROPERTY:
        return stpcpy(at, change->label);
    case PM4K_CHANGE_LENGTH:
        return PUT(at, "length in dwords");
    case PM4K_CHANGE_DWORD:
        return label_side->number ? PUT(put_decimal(PUT(at, "dword["), label_side->number), "]")
                                  : PUT(at, "header");
    default:
        return PUT(at, "same writes in a different order or packing");
    }
}

static char *put_writers(const struct pm4k_diff_report *report, char *at,
                         const struct pm4k_change *change)
{
    if (!change->sides[0].has_writer && !change->sides[1].has_writer)
        return at;
    at = PUT(put_report_style(report, at, PM4K_STYLE_DIM), "  set at ");
    for (int side = 0; side < 2; side++) {
        const struct pm4k_operand *operand = &change->sides[side];
        if (!operand->has_writer)
            continue;
        at = side && change->sides[0].has_writer ? PUT(at, " and ") : at;
        at = put_location(at, report->captures[side], operand->buffer, operand->offset);
    }
    return put_report_style(report, at, PM4K_STYLE_DEFAULT);
}

static void write_field_changes(const struct pm4k_diff_report *report,
                                const struct pm4k_change *change)
{
    size_t cursor = 0;
    for (struct field_change field_change;
         find_next_field_change(change, &cursor, &field_change);) {
        const struct pm4k_field *field = field_change.fields[field_change.fields[1] != nullptr];
        char *at = put_spaces(output_reserve(report->output, 4 * MAX_VALUE_SIZE), ITEM_COLUMN + 2);
        at = put_name(at, pm4k_name(field->name), field->name_length);
        at = put_padding(at, ITEM_COLUMN + 2U + field->name_length, VALUE_COLUMN);
        struct pm4k_change field_operands = {.kind = PM4K_CHANGE_FIELD};
        for (int side = 0; side < 2; side++) {
            field_operands.sides[side] =
                (struct pm4k_operand){.value = field_change.values[side],
                                      .field = field_change.fields[side],
                                      .known_mask = field_change.fields[side] ? UINT32_MAX : 0,
                                      .is_present = field_change.fields[side] != nullptr};
            at = put_operand(report, side ? PUT(at, " -> ") : at, &field_operands, side);
        }
        output_commit(report->output, PUT(at, "\n"));
    }
}

static void write_mux_changes(const struct pm4k_diff_report *report,
                              const struct pm4k_change *change)
{
    for (unsigned half = 0; half < 2; half++) {
        char texts[2][MAX_VALUE_SIZE];
        const char *a = describe_mux_word(report, change, 0, half, texts[0]);
        const char *b = describe_mux_word(report, change, 1, half, texts[1]);
        if ((a || b) && has_different_half(change, half))
            pm4k_output_printf(report->output, "%*s%-*s%s -> %s\n", ITEM_COLUMN + 2, "",
                               VALUE_COLUMN - ITEM_COLUMN - 2, half ? "high word" : "low word",
                               a ?: "unset", b ?: "unset");
    }
}

static void write_change(const struct pm4k_diff_report *report, const struct pm4k_change *change,
                         bool with_fields)
{
    const bool is_register = change->kind == PM4K_CHANGE_REGISTER;
    char *at = put_spaces(output_reserve(report->output, 2 * MAX_FIELDS_SIZE), ITEM_COLUMN);
    char *label = is_register ? put_report_style(report, at, PM4K_STYLE_REGISTER) : at;
    at = put_label(label, change);
    if (change->kind == PM4K_CHANGE_ORDER) {
        output_commit(report->output, PUT(at, "\n"));
        return;
    }
    const size_t used = ITEM_COLUMN + (size_t)(at - label);
    at = put_padding(put_report_style(report, at, PM4K_STYLE_DEFAULT), used, VALUE_COLUMN);
    at = put_operand(report, PUT(put_operand(report, at, change, 0), " -> "), change, 1);
    const int side = change->sides[1].is_present;
    const struct pm4k_operand *present = &change->sides[side];
    if (with_fields && !change->sides[!side].is_present && present->known_mask && present->reg &&
        !(present->reg->flags & PM4K_REGISTER_FLOAT)) {
        const struct text_style style = get_text_style(report, side);
        at = pm4k_put_register_fields(at, &style, present->reg, (uint32_t)present->value,
                                      VALUE_COLUMN + 10);
    }
    if (change->is_inconsistent)
        at = PUT(at, "  (inconsistent relocation)");
    if (is_register)
        at = pm4k_put_grbm_target(at, change->grbm_index, change->xcc_mask);
    output_commit(report->output, PUT(put_writers(report, at, change), "\n"));
    if (with_fields) {
        write_field_changes(report, change);
        write_mux_changes(report, change);
    }
}

/* Returns false for payload dwords after the first MAX_PRINTED_DWORDS. */
static bool is_printed(const struct pm4k_change *change, size_t *dword_count)
{
    return change->kind != PM4K_CHANGE_DWORD || ++*dword_count <= MAX_PRINTED_DWORDS;
}

static void write_omitted_count(const struct pm4k_diff_report *report, size_t dword_count)
{
    if (dword_count <= MAX_PRINTED_DWORDS)
        return;
    pm4k_output_printf(report->output, "%*sand %zu more dwords", ITEM_COLUMN, "",
                       dword_count - MAX_PRINTED_DWORDS);
    pm4k_output_hint(report->output, PM4K_HINT_JSON);
    pm4k_output_string(report->output, "\n");
}

static void write_changes(const struct pm4k_diff_report *report,
                          const struct pm4k_difference *difference)
{
    size_t dword_count = 0;
    for (size_t i = 0; i < difference->change_count; i++)
        if (is_printed(&difference->changes[i], &dword_count))
            write_change(report, &difference->changes[i], true);
    write_omitted_count(report, dword_count);
}

static char *put_length(char *at, const struct pm4k_packet *packet)
{
    return PUT(put_decimal(PUT(at, " "), packet->dword_count), " dwords") -
           (packet->dword_count == 1);
}

static char *put_item(const struct pm4k_diff_report *report, char *at,
                      const struct pm4k_change *change, int side)
{
    const struct pm4k_operand *operand = &change->sides[side];
    const struct text_style style = get_text_style(report, side);
    at = PUT(put_label(PUT(at, " "), change), "=");
    if (!operand->known_mask)
        return PUT(at, "unknown");
    return operand->field ? pm4k_put_field_value(at, &style, operand->field, operand->value)
                          : put_hex(PUT(at, "0x"), operand->value, 1);
}

/* Writes the items of an added or removed packet, wrapped at LINE_WIDTH. */
static void write_contents(const struct pm4k_diff_report *report,
                           const struct pm4k_difference *difference, size_t column)
{
    const int side = difference->packets[1] != nullptr;
    size_t dword_count = 0;
    bool has_any = false;
    for (size_t i = 0; i < difference->change_count; i++) {
        const struct pm4k_change *change = &difference->changes[i];
        if (change->kind == PM4K_CHANGE_LENGTH || !is_printed(change, &dword_count))
            continue;
        char item[4 * MAX_VALUE_SIZE];
        const size_t length = (size_t)(put_item(report, item, change, side) - item);
        char *at = output_reserve(report->output, sizeof item);
        if (has_any && column + length > LINE_WIDTH) {
            column = ITEM_COLUMN - 1;
            at = put_spaces(PUT(at, "\n"), column);
        }
        output_commit(report->output, put_bytes(at, item, length));
        column += length;
        has_any = true;
    }
    char *at = output_reserve(report->output, MAX_VALUE_SIZE);
    at = has_any ? at : put_length(at, difference->packets[side]);
    output_commit(report->output, PUT(put_report_style(report, at, PM4K_STYLE_DEFAULT), "\n"));
    write_omitted_count(report, dword_count);
}

static void write_packet(const struct pm4k_diff_report *report,
                         const struct pm4k_difference *difference)
{
    static const uint8_t styles[] = {[PM4K_DIFFERENCE_REMOVED] = PM4K_STYLE_REMOVED,
                                     [PM4K_DIFFERENCE_ADDED] = PM4K_STYLE_ADDED,
                                     [PM4K_DIFFERENCE_CHANGED] = PM4K_STYLE_BOLD,
                                     [PM4K_DIFFERENCE_CONTEXT] = PM4K_STYLE_DIM};
    const int side = difference->packets[1] != nullptr;
    const struct pm4k_packet *packet = difference->packets[side];
    char scratch[8];
    char *line = put_report_style(report, output_reserve(report->output, 2 * MAX_FIELDS_SIZE),
                                  styles[difference->kind]);
    *line = "-+~  "[difference->kind];
    char *at =
        stpcpy(put_offsets(report, line + 1, difference), pm4k_packet_get_name(packet, scratch));
    if (pm4k_packet_has_draw_index(packet) && !report->is_grouped)
        at = put_draw_indices(PUT(at, "  "), difference);
    else if (report->by_state && difference->draw_ops[side] && !report->is_grouped)
        at = put_draw_indices(PUT(at, "  before "), difference);
    if (difference->kind < PM4K_DIFFERENCE_CHANGED) {
        output_commit(report->output, PUT(at, " "));
        write_contents(report, difference, (size_t)(at + 1 - line));
        return;
    }
    if (difference->kind == PM4K_DIFFERENCE_CONTEXT) {
        const struct text_style style = get_text_style(report, side);
        char *summary = PUT(at, " ");
        at = pm4k_put_packet_summary(summary, &style, packet);
        at = at == summary ? put_length(at, packet) : at;
    }
    output_commit(report->output, PUT(put_report_style(report, at, PM4K_STYLE_DEFAULT), "\n"));
    write_changes(report, difference);
}

static void write_bold_line(const struct pm4k_diff_report *report, const char *text)
{
    char *at =
        put_report_style(report, output_reserve(report->output, MAX_VALUE_SIZE), PM4K_STYLE_BOLD);
    output_commit(report->output,
                  PUT(put_report_style(report, stpcpy(at, text), PM4K_STYLE_DEFAULT), "\n"));
}

void pm4k_write_difference_text(struct pm4k_diff_report *report,
                                const struct pm4k_difference *difference)
{
    write_title(report);
    if (difference->kind == PM4K_DIFFERENCE_AT_END) {
        write_bold_line(report, "~ at the end");
        write_changes(report, difference);
        report->printed_end_count = difference->change_count;
        return;
    }
    if (!report->by_state)
        write_heading(report, difference);
    write_packet(report, difference);
}

static void write_draw_list(const struct pm4k_diff_report *report, const struct change_group *group)
{
    struct pm4k_output *output = report->output;
    uint64_t draw_count = 0;
    for (size_t i = 0; i < group->draws.count; i++)
        draw_count += group->draws.items[i].last - group->draws.items[i].first + 1;
    pm4k_output_set_style(output, PM4K_STYLE_DRAW);
    if (draw_count)
        pm4k_output_printf(output, "@@ %" PRIu64 " %s%s:", draw_count,
                           draw_count == 1 ? "draw or dispatch" : "draws or dispatches",
                           group->first.kind == PM4K_DIFFERENCE_REMOVED ? " of A" : "");
    else
        pm4k_output_string(output, "@@ no draw or dispatch");
    for (size_t i = 0; i < pm4k_min(group->draws.count, MAX_PRINTED_RANGES); i++) {
        const struct draw_range *range = &group->draws.items[i];
        pm4k_output_printf(output, "%s %" PRIu64, i ? "," : "", range->first);
        if (range->last > range->first)
            pm4k_output_printf(output, "-%" PRIu64, range->last);
    }
    if (group->draws.count > MAX_PRINTED_RANGES)
        pm4k_output_printf(output, ", ... %" PRIu64,
                           group->draws.items[group->draws.count - 1].last);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
}

void pm4k_write_groups_text(struct pm4k_diff_report *report, const struct change_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        const struct change_group *group = groups->items[i];
        write_title(report);
        if (group->list_index == group->index)
            write_draw_list(report, group);
        if (group->first.kind >= PM4K_DIFFERENCE_CHANGED) {
            write_changes(report, &group->first);
            continue;
        }
        write_packet(report, &group->first);
        if (group->occurrence_count > 1)
            pm4k_output_printf(report->output, "%*s%" PRIu64 " times\n", ITEM_COLUMN, "",
                               group->occurrence_count);
    }
}

void pm4k_write_end_state_text(struct pm4k_diff_report *report, const struct pm4k_change *changes,
                               size_t count)
{
    if (!count || count == report->printed_end_count)
        return;
    write_title(report);
    write_bold_line(report, "= all state that differs at the end");
    for (size_t i = 0; i < count; i++)
        write_change(report, &changes[i], false);
}

void pm4k_write_unmatched_file_text(struct pm4k_output *output, const char *file, int side)
{
    pm4k_output_set_style(output, get_side_color(side));
    pm4k_output_string(output, side ? "+ only in B: " : "- only in A: ");
    pm4k_output_text(output, file);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
}

struct labeled_count {
    uint64_t count;
    const char *singular;
    const char *plural; /* null if equal to `singular` */
};

/* Writes `prefix` and the nonzero counts, as in "2 changed, 1 added". Returns false if all are 0.
 */
static bool write_counts(struct pm4k_output *output, const char *prefix,
                         const struct labeled_count *counts, size_t count)
{
    bool has_any = false;
    for (const struct labeled_count *entry = counts; entry < counts + count; entry++) {
        if (!entry->count)
            continue;
        pm4k_output_printf(output, "%s%" PRIu64 " %s", has_any ? ", " : prefix, entry->count,
                           entry->count > 1 && entry->plural ? entry->plural : entry->singular);
        has_any = true;
    }
    return has_any;
}

void pm4k_write_diff_summary_text(struct pm4k_output *output,
                                  const struct pm4k_diff_summary *summary)
{
    const struct pm4k_diff_totals *totals = &summary->totals;
    const struct labeled_count files[] = {
        {summary->same_file_count, "the same", nullptr},
        {summary->differing_file_count, "differs", "differ"},
        {summary->unmatched_file_counts[0], "only in A", nullptr},
        {summary->unmatched_file_counts[1], "only in B", nullptr},
        {summary->failed_file_count, "not compared", nullptr},
        {summary->skipped_file_count, "not a capture", "not captures"},
        {summary->updated_file_count, "updated", nullptr}};
    const struct labeled_count differences[] = {{totals->changed_count, "changed", nullptr},
                                                {totals->added_count, "added", nullptr},
                                                {totals->removed_count, "removed", nullptr}};
    const struct labeled_count ignored[] = {
        {totals->ignored_counts[PM4K_IGNORED_ADDRESSES], "moved address", "moved addresses"},
        {totals->ignored_counts[PM4K_IGNORED_FENCES], "fence value", "fence values"},
        {totals->ignored_counts[PM4K_IGNORED_PADDING], "padding packet", "padding packets"},
        {totals->ignored_counts[PM4K_IGNORED_BARRIERS], "barrier", "barriers"},
        {totals->ignored_counts[PM4K_IGNORED_COPIES], "copy", "copies"},
        {totals->ignored_counts[PM4K_IGNORED_SHADERS], "shader", "shaders"},
        {totals->ignored_counts[PM4K_IGNORED_CALLS], "packet of a followed call",
         "packets of followed calls"},
        {totals->ignored_counts[PM4K_IGNORED_LOADS], "packet of a replayed load",
         "packets of replayed loads"},
        {totals->ignored_counts[PM4K_IGNORED_OPS], "packet by name", "packets by name"},
        {totals->ignored_counts[PM4K_IGNORED_REGISTERS], "register write", "register writes"},
        {totals->ignored_counts[PM4K_IGNORED_LAYOUT], "counter's slot, position or depth",
         "counters' slots, positions or depths"}};
    const struct labeled_count unknown = {totals->unknown_count, "unknown value", "unknown values"};
    if (write_counts(output, "Files: ", files, PM4K_COUNT(files)))
        pm4k_output_string(output, "\n");
    if (!write_counts(output, "", differences, PM4K_COUNT(differences)))
        pm4k_output_string(output, summary->failed_file_count ||
                                           summary->unmatched_file_counts[0] ||
                                           summary->unmatched_file_counts[1]
                                       ? "0 changed"
                                       : "No difference");
    pm4k_output_printf(output, " in %" PRIu64 " and %" PRIu64 " %s", totals->compared_counts[0],
                       totals->compared_counts[1],
                       summary->by_counters ? "counters"
                       : summary->by_state  ? "draws and dispatches"
                                            : "packets");
    if (totals->command_counts[0] || totals->command_counts[1])
        pm4k_output_printf(output, ", and %" PRIu64 " and %" PRIu64 " commands",
                           totals->command_counts[0], totals->command_counts[1]);
    if (summary->group_count)
        pm4k_output_printf(output, "; %" PRIu64 " distinct", summary->group_count);
    pm4k_output_string(output, "\n");
    if (write_counts(output, "Ignored: ", ignored, PM4K_COUNT(ignored)))
        pm4k_output_string(output, "\n");
    if (write_counts(output, "Not compared: ", &unknown, 1))
        pm4k_output_string(output, "\n");
    pm4k_write_coverage_line(output, "Not replayed in A: ", &totals->coverages[0]);
    pm4k_write_coverage_line(output, "Not replayed in B: ", &totals->coverages[1]);
}
