/* Writes the differences between counter programs as text or JSON Lines. */
#include "decode/recover/unit_text.h"
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/plan.h"

#include <pm4kit/decode/plan_diff.h>

#include <inttypes.h>

static const char signs[] = "-+";
static const char *const side_keys[] = {"a", "b"};

static enum pm4k_style get_side_style(int side)
{
    return side ? PM4K_STYLE_ADDED : PM4K_STYLE_REMOVED;
}

static bool has_two_values(const struct pm4k_plan_difference *difference)
{
    return difference->change == PM4K_PLAN_KIND || difference->change == PM4K_PLAN_OPTION;
}

static const char *get_option_name(const struct pm4k_plan_difference *difference)
{
    return difference->change == PM4K_PLAN_KIND ? "kind"
                                                : pm4k_option_get_info(difference->key)->key;
}

static void write_value(struct pm4k_output *output, const struct pm4k_plan_difference *difference,
                        int side, const char *quote)
{
    const struct pm4k_setup *setup = &difference->plans[side]->setup;
    if (difference->change == PM4K_PLAN_KIND)
        pm4k_output_printf(output, "%s%s%s", quote, pm4k_kind_get_name(setup->kind), quote);
    else
        pm4k_output_printf(output, "%" PRIu64, setup->values[difference->key]);
}

static void write_headings(struct pm4k_plan_report *report,
                           const struct pm4k_plan_difference *difference)
{
    struct pm4k_output *output = report->output;
    const size_t *indices = difference->indices;
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    for (int side = 0; !report->has_title && side < 2; side++) {
        pm4k_output_string(output, side ? "+++ " : "--- ");
        pm4k_output_text(output, report->names[side]);
        pm4k_output_string(output, "\n");
    }
    report->has_title = true;
    if (difference->plans[0] && difference->plans[1] &&
        (report->heading_indices[0] != indices[0] + 1 ||
         report->heading_indices[1] != indices[1] + 1)) {
        pm4k_output_printf(output, "setup %zu", indices[0]);
        if (indices[0] != indices[1])
            pm4k_output_printf(output, " and setup %zu", indices[1]);
        pm4k_output_string(output, "\n");
        report->heading_indices[0] = indices[0] + 1;
        report->heading_indices[1] = indices[1] + 1;
    }
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
}

static void write_label(struct pm4k_output *output, const struct pm4k_plan *plan,
                        const struct pm4k_counter *counter)
{
    const char *name = pm4k_plan_event_name(plan, counter);
    if (name)
        pm4k_output_printf(output, "%s (%s:%u)", name, counter->block->name, counter->event);
    else
        pm4k_output_printf(output, "%s:%u", counter->block->name, counter->event);
}

static void write_unmatched_setup(struct pm4k_output *output,
                                  const struct pm4k_plan_difference *difference)
{
    const struct pm4k_plan *plan = difference->plans[difference->side];
    pm4k_output_printf(output, "setup %zu, %s: ", difference->indices[difference->side],
                       pm4k_kind_get_name(plan->setup.kind));
    if (plan->counter_count)
        write_label(output, plan, plan->counters);
    if (plan->counter_count > 1)
        pm4k_output_printf(output, " and %zu more", plan->counter_count - 1);
}

static void write_text(struct pm4k_plan_report *report,
                       const struct pm4k_plan_difference *difference)
{
    struct pm4k_output *output = report->output;
    write_headings(report, difference);
    if (has_two_values(difference)) {
        pm4k_output_printf(output, "~ %s: ", get_option_name(difference));
        write_value(output, difference, 0, "");
        pm4k_output_string(output, " -> ");
        write_value(output, difference, 1, "");
        pm4k_output_string(output, "\n");
        return;
    }
    const bool is_descriptor = !difference->plans[difference->side];
    pm4k_output_set_style(output,
                          is_descriptor ? PM4K_STYLE_DEFAULT : get_side_style(difference->side));
    pm4k_output_printf(output, "%c ", is_descriptor ? '~' : signs[difference->side]);
    if (difference->change == PM4K_PLAN_UNMATCHED_SETUP) {
        write_unmatched_setup(output, difference);
    } else if (difference->change == PM4K_PLAN_PROPERTY) {
        pm4k_output_printf(output, "%s: %s", difference->property, difference->message);
        if (difference->packet)
            pm4k_output_printf(output, ", at %" PRIu32 ":%" PRIu64, difference->packet->buffer,
                               difference->packet->offset);
    } else {
        char units[UNIT_TEXT_SIZE];
        write_label(output, difference->plans[difference->side], difference->counters[0]);
        pm4k_output_printf(
            output, " on %s",
            pm4k_counters_format_units(difference->counters, difference->counter_count, units));
    }
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
}

static void write_level_json(struct pm4k_json *json, const char *key, int number)
{
    if (number >= 0)
        pm4k_json_write_int(json, key, number);
}

static void write_event_json(struct pm4k_json *json, const struct pm4k_plan_difference *difference)
{
    const struct pm4k_counter *first = difference->counters[0];
    pm4k_json_write_string(json, "name",
                           pm4k_plan_event_name(difference->plans[difference->side], first));
    pm4k_json_write_string(json, "block", first->block->name);
    pm4k_json_write_uint(json, "event", first->event);
    pm4k_json_begin_array(json, "units");
    for (size_t i = 0; i < difference->counter_count; i++) {
        const struct pm4k_counter *counter = difference->counters[i];
        pm4k_json_begin_object(json, nullptr);
        write_level_json(json, "se", counter->unit.se);
        write_level_json(json, "sa", counter->unit.sa);
        write_level_json(json, "wgp", counter->unit.wgp);
        write_level_json(json, "instance", counter->unit.instance);
        pm4k_json_write_uint(json, "slot", counter->slot);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_side_json(struct pm4k_json *json, const struct pm4k_plan_difference *difference,
                            int side)
{
    pm4k_json_begin_object(json, side_keys[side]);
    pm4k_json_write_uint(json, "set_up", difference->indices[side]);
    if (has_two_values(difference)) {
        pm4k_json_begin_value(json, "value");
        write_value(json->output, difference, side, "\"");
    } else if (difference->change == PM4K_PLAN_PROPERTY && side == difference->side) {
        pm4k_json_write_string(json, "message", difference->message);
        if (difference->packet) {
            pm4k_json_write_uint(json, "buffer", difference->packet->buffer);
            pm4k_json_write_uint(json, "offset", difference->packet->offset);
        }
    }
    pm4k_json_end_object(json);
}

static void write_json(struct pm4k_plan_report *report,
                       const struct pm4k_plan_difference *difference)
{
    struct pm4k_json json = {.output = report->output};
    const bool is_changed = has_two_values(difference) || difference->change == PM4K_PLAN_PROPERTY;
    pm4k_json_begin_record(&json, "difference");
    pm4k_json_write_string(&json, "change",
                           is_changed         ? "changed"
                           : difference->side ? "added"
                                              : "removed");
    if (report->file)
        pm4k_json_write_string(&json, "file", report->file);
    for (int side = 0; side < 2; side++) {
        if (is_changed || side == difference->side)
            write_side_json(&json, difference, side);
        else
            pm4k_json_write_null(&json, side_keys[side]);
    }
    if (has_two_values(difference))
        pm4k_json_write_string(&json, "setting", get_option_name(difference));
    else if (difference->change == PM4K_PLAN_PROPERTY)
        pm4k_json_write_string(&json, "property", difference->property);
    else if (difference->change == PM4K_PLAN_UNMATCHED_SETUP)
        pm4k_json_write_uint(&json, "counters", difference->plans[difference->side]->counter_count);
    else
        write_event_json(&json, difference);
    pm4k_json_write_null(&json, "op");
    pm4k_json_begin_array(&json, "registers");
    pm4k_json_end_array(&json);
    pm4k_json_end_record(&json);
}

void pm4k_write_plan_difference(struct pm4k_plan_report *report,
                                const struct pm4k_plan_difference *difference,
                                enum pm4k_format format)
{
    (format == PM4K_FORMAT_JSON ? write_json : write_text)(report, difference);
}
