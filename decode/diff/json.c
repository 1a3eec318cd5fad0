/* Renders differences as JSON Lines. */
#include "decode/report/coverage.h"
#include "decode/report/json_location.h"
#include "writer.h"

static const struct {
    char value[2];
    char known_mask[8];
    char writer[9];
    char draw[7];
} side_keys[] = {{"a", "a_known", "a_writer", "a_draw"}, {"b", "b_known", "b_writer", "b_draw"}};

/* `is_wide` writes the values as strings, because JSON parsers keep only 53 bits of a number. */
static void write_operands(struct pm4k_json *json, const struct pm4k_change *change, bool is_wide)
{
    for (int side = 0; side < 2; side++) {
        const struct pm4k_operand *operand = &change->sides[side];
        if (operand->text)
            pm4k_json_write_string(json, side_keys[side].value, operand->text);
        else if (is_wide && operand->known_mask)
            pm4k_json_write_address(json, side_keys[side].value, operand->value);
        else
            pm4k_json_write_optional_uint(json, side_keys[side].value, operand->known_mask,
                                          operand->value);
        if (operand->is_present && operand->known_mask != UINT32_MAX)
            pm4k_json_write_uint(json, side_keys[side].known_mask, operand->known_mask);
        if (operand->has_writer)
            pm4k_json_write_location(json, side_keys[side].writer, true, operand->buffer,
                                     operand->offset);
    }
    if (change->is_inconsistent)
        pm4k_json_write_bool(json, "inconsistent_relocation", true);
}

static void write_units(struct pm4k_json *json, const struct pm4k_change *change)
{
    const struct pm4k_grbm_target target = pm4k_grbm_index_decode(change->grbm_index);
    if (change->xcc_mask != PM4K_ALL_XCC)
        pm4k_json_write_uint(json, "xcc_mask", change->xcc_mask);
    if (target.se >= 0)
        pm4k_json_write_int(json, "se", target.se);
    if (target.sa >= 0)
        pm4k_json_write_int(json, "sa", target.sa);
    if (target.instance >= 0)
        pm4k_json_write_int(json, "instance", target.instance);
}

static void write_register_fields(struct pm4k_json *json, const struct pm4k_change *change)
{
    size_t cursor = 0;
    struct field_change field_change;
    if (!find_next_field_change(change, &cursor, &field_change))
        return;
    pm4k_json_begin_array(json, "fields");
    do {
        const struct pm4k_field *field = field_change.fields[field_change.fields[1] != nullptr];
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_string(json, "field", pm4k_name(field->name));
        for (int side = 0; side < 2; side++)
            pm4k_json_write_optional_uint(json, side_keys[side].value, field_change.fields[side],
                                          field_change.values[side]);
        pm4k_json_end_object(json);
    } while (find_next_field_change(change, &cursor, &field_change));
    pm4k_json_end_array(json);
}

static void write_mux_words(struct pm4k_json *json, const struct pm4k_diff_report *report,
                            const struct pm4k_change *change)
{
    char text[MAX_VALUE_SIZE];
    if (!report || (!describe_mux_word(report, change, 0, 0, text) &&
                    !describe_mux_word(report, change, 1, 0, text)))
        return;
    pm4k_json_begin_array(json, "mux");
    for (unsigned half = 0; half < 2; half++) {
        if (!has_different_half(change, half))
            continue;
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_uint(json, "word", half);
        for (int side = 0; side < 2; side++)
            pm4k_json_write_string(json, side_keys[side].value,
                                   describe_mux_word(report, change, side, half, text));
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_register(struct pm4k_json *json, const struct pm4k_diff_report *report,
                           const struct pm4k_change *change)
{
    const struct pm4k_operand *label = get_label_side(change);
    char name[MAX_VALUE_SIZE];
    *put_state_register_name(name, label->reg, label->number) = '\0';
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "register",
                           label->reg || label->number >= PM4K_GLOBAL_MUX_RAM ? name : nullptr);
    pm4k_json_write_uint(json, "address", label->number);
    write_operands(json, change, false);
    write_units(json, change);
    write_register_fields(json, change);
    write_mux_words(json, report, change);
    pm4k_json_end_object(json);
}

static void write_field(struct pm4k_json *json, const struct pm4k_change *change)
{
    static const char kind_names[][8] = {[PM4K_CHANGE_LENGTH] = "length",
                                         [PM4K_CHANGE_DWORD] = "dword",
                                         [PM4K_CHANGE_ORDER] = "order"};
    const struct pm4k_operand *label = get_label_side(change);
    const struct pm4k_field *field = label->field;
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "field",
                           field                                  ? pm4k_name(field->name)
                           : change->kind == PM4K_CHANGE_PROPERTY ? change->label
                                                                  : kind_names[change->kind]);
    if (change->kind == PM4K_CHANGE_DWORD)
        pm4k_json_write_uint(json, "index", label->number);
    if (change->op)
        pm4k_json_write_string(json, "op", pm4k_name(change->op->name));
    write_operands(json, change,
                   (field && field->kind == PM4K_FIELD_ADDRESS) ||
                       (change->sides[0].value | change->sides[1].value) > UINT32_MAX);
    pm4k_json_end_object(json);
}

/* Mux words are decoded unless `report` is null. */
static void write_changes(struct pm4k_json *json, const struct pm4k_diff_report *report,
                          const struct pm4k_change *changes, size_t count)
{
    pm4k_json_begin_array(json, "registers");
    for (size_t i = 0; i < count; i++)
        if (changes[i].kind == PM4K_CHANGE_REGISTER)
            write_register(json, report, &changes[i]);
    pm4k_json_end_array(json);
    pm4k_json_begin_array(json, "fields");
    for (size_t i = 0; i < count; i++)
        if (changes[i].kind != PM4K_CHANGE_REGISTER)
            write_field(json, &changes[i]);
    pm4k_json_end_array(json);
}

static void write_group_members(struct pm4k_json *json, const struct change_group *group)
{
    pm4k_json_write_uint(json, "count", group->occurrence_count);
    pm4k_json_begin_array(json, "draws");
    for (size_t i = 0; i < group->draws.count; i++) {
        pm4k_json_begin_array(json, nullptr);
        pm4k_json_write_uint(json, nullptr, group->draws.items[i].first);
        pm4k_json_write_uint(json, nullptr, group->draws.items[i].last);
        pm4k_json_end_array(json);
    }
    pm4k_json_end_array(json);
}

/* `file` and `group` may be null. */
static void write_record(const struct pm4k_diff_report *report,
                         const struct pm4k_difference *difference, const char *op_name,
                         const char *file, const struct change_group *group)
{
    struct pm4k_json json = {.output = report->output};
    pm4k_json_begin_record(&json, "difference");
    pm4k_json_write_string(&json, "change",
                           difference->kind == PM4K_DIFFERENCE_REMOVED ? "removed"
                           : difference->kind == PM4K_DIFFERENCE_ADDED ? "added"
                                                                       : "changed");
    pm4k_json_write_string(&json, "op", op_name);
    for (int side = 0; side < 2; side++) {
        const struct pm4k_packet *packet = difference->packets[side];
        pm4k_json_write_location(&json, side_keys[side].value, packet,
                                 packet ? packet->buffer->index : 0, packet ? packet->offset : 0);
        pm4k_json_write_optional_uint(&json, side_keys[side].draw, difference->draw_ops[side],
                                      packet ? packet->draw_index : 0);
    }
    write_changes(&json, report, difference->changes, difference->change_count);
    if (group)
        write_group_members(&json, group);
    if (file)
        pm4k_json_write_string(&json, "file", file);
    pm4k_json_end_record(&json);
}

static void write_difference(const struct pm4k_diff_report *report,
                             const struct pm4k_difference *difference,
                             const struct change_group *group)
{
    char scratch[8];
    const struct pm4k_packet *packet = difference->packets[difference->packets[1] != nullptr];
    write_record(report, difference, packet ? pm4k_packet_get_name(packet, scratch) : "END",
                 report->file, group);
}

void pm4k_write_difference_json(struct pm4k_diff_report *report,
                                const struct pm4k_difference *difference)
{
    if (difference->kind != PM4K_DIFFERENCE_CONTEXT)
        write_difference(report, difference, nullptr);
}

void pm4k_write_groups_json(struct pm4k_diff_report *report, const struct change_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        write_difference(report, &groups->items[i]->first, groups->items[i]);
}

void pm4k_write_unmatched_file_json(struct pm4k_output *output, const char *file, int side)
{
    const struct pm4k_difference difference = {.kind = side ? PM4K_DIFFERENCE_ADDED
                                                            : PM4K_DIFFERENCE_REMOVED};
    write_record(&(struct pm4k_diff_report){.output = output}, &difference, "FILE", file, nullptr);
}

static void write_ignored_counts(struct pm4k_json *json, const uint64_t *counts)
{
    pm4k_json_begin_object(json, "ignored");
    pm4k_json_write_uint(json, "addresses", counts[PM4K_IGNORED_ADDRESSES]);
    pm4k_json_write_uint(json, "fences", counts[PM4K_IGNORED_FENCES]);
    pm4k_json_write_uint(json, "padding", counts[PM4K_IGNORED_PADDING]);
    pm4k_json_write_uint(json, "ops", counts[PM4K_IGNORED_OPS]);
    pm4k_json_write_uint(json, "registers", counts[PM4K_IGNORED_REGISTERS]);
    pm4k_json_write_uint(json, "barriers", counts[PM4K_IGNORED_BARRIERS]);
    pm4k_json_write_uint(json, "copies", counts[PM4K_IGNORED_COPIES]);
    pm4k_json_write_uint(json, "shaders", counts[PM4K_IGNORED_SHADERS]);
    pm4k_json_write_uint(json, "calls", counts[PM4K_IGNORED_CALLS]);
    pm4k_json_write_uint(json, "loads", counts[PM4K_IGNORED_LOADS]);
    pm4k_json_end_object(json);
}

static void write_file_counts(struct pm4k_json *json, const struct pm4k_diff_summary *summary)
{
    pm4k_json_begin_object(json, "files");
    pm4k_json_write_uint(json, "same", summary->same_file_count);
    pm4k_json_write_uint(json, "differing", summary->differing_file_count);
    pm4k_json_write_uint(json, "only_a", summary->unmatched_file_counts[0]);
    pm4k_json_write_uint(json, "only_b", summary->unmatched_file_counts[1]);
    pm4k_json_write_uint(json, "failed", summary->failed_file_count);
    pm4k_json_write_uint(json, "skipped", summary->skipped_file_count);
    pm4k_json_write_uint(json, "updated", summary->updated_file_count);
    pm4k_json_end_object(json);
}

static void write_side_counts(struct pm4k_json *json, const char *key, const uint64_t counts[2])
{
    pm4k_json_begin_object(json, key);
    for (int side = 0; side < 2; side++)
        pm4k_json_write_uint(json, side_keys[side].value, counts[side]);
    pm4k_json_end_object(json);
}

void pm4k_write_diff_summary_json(struct pm4k_output *output,
                                  const struct pm4k_diff_summary *summary)
{
    const struct pm4k_diff_totals *totals = &summary->totals;
    const uint64_t *unmatched = summary->unmatched_file_counts;
    struct pm4k_json json = {.output = output};
    pm4k_json_begin_record(&json, "summary");
    pm4k_json_write_uint(&json, "differences",
                         pm4k_diff_count(totals) + unmatched[0] + unmatched[1]);
    pm4k_json_write_uint(&json, "changed", totals->changed_count);
    pm4k_json_write_uint(&json, "added", totals->added_count + unmatched[1]);
    pm4k_json_write_uint(&json, "removed", totals->removed_count + unmatched[0]);
    if (summary->is_grouped)
        pm4k_json_write_uint(&json, "groups", summary->group_count);
    write_side_counts(&json,
                      summary->by_counters ? "counters"
                      : summary->by_state  ? "draws"
                                           : "packets",
                      totals->compared_counts);
    if (summary->by_state)
        write_side_counts(&json, "commands", totals->command_counts);
    pm4k_json_write_uint(&json, "faults",
                         totals->decode_error_counts[0] + totals->decode_error_counts[1]);
    pm4k_json_write_uint(&json, "unknown", totals->unknown_count);
    pm4k_json_begin_object(&json, "coverage");
    for (int side = 0; side < 2; side++)
        pm4k_json_write_coverage(&json, side_keys[side].value, &totals->coverages[side]);
    pm4k_json_end_object(&json);
    write_ignored_counts(&json, totals->ignored_counts);
    if (summary->by_counters)
        pm4k_json_write_uint(&json, "laid_out_otherwise",
                             totals->ignored_counts[PM4K_IGNORED_LAYOUT]);
    if (summary->has_files) {
        write_file_counts(&json, summary);
    } else if (summary->by_state) {
        pm4k_json_begin_object(&json, "end_state");
        write_changes(&json, nullptr, summary->end_state, summary->end_state_count);
        pm4k_json_end_object(&json);
    }
    pm4k_json_end_record(&json);
}
