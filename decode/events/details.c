/* Renders the details of one event or metric. A `json` parameter is null for text output. */
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/event_code.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/cpu_events.h"
#include "formats/tables/event_tables.h"
#include "formats/tables/perfmon.h"
#include "internal.h"

#include "formats/model/counters/formula.h"

#include <stdio.h>
#include <string.h>

constexpr int LABEL_WIDTH = 14;
constexpr size_t LINE_WIDTH = 100;

static void write_title(struct pm4k_output *output, const char *pmu, const char *name,
                        const char *description)
{
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_printf(output, "%s::%s", pmu, name);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_printf(output, "%s%s\n", *description ? "\n  " : "", description);
}

static void write_label(struct pm4k_output *output, const char *label)
{
    pm4k_output_printf(output, "  %-*s", LABEL_WIDTH - 2, label);
}

static void write_row(struct pm4k_output *output, const char *label, const char *text)
{
    if (!*text)
        return;
    write_label(output, label);
    pm4k_output_printf(output, "%s\n", text);
}

/* A list of names, written as a JSON array or as wrapped text after a label. */
struct name_list {
    struct pm4k_output *output;
    struct pm4k_json *json;
    size_t count;
    size_t column;
};

static struct name_list begin_name_list(struct pm4k_output *output, struct pm4k_json *json,
                                        const char *label)
{
    if (json)
        pm4k_json_begin_array(json, label);
    else
        write_label(output, label);
    return (struct name_list){output, json, 0, LABEL_WIDTH};
}

static void add_name(struct name_list *name_list, const char *word)
{
    if (name_list->json) {
        pm4k_json_write_string(name_list->json, nullptr, word);
        return;
    }
    bool wraps = name_list->count && name_list->column + 1 + strlen(word) > LINE_WIDTH;
    if (wraps) {
        pm4k_output_printf(name_list->output, "\n%*s", LABEL_WIDTH, "");
        name_list->column = LABEL_WIDTH;
    }
    pm4k_output_printf(name_list->output, "%s%s", name_list->count++ && !wraps ? " " : "", word);
    name_list->column += 1 + strlen(word);
}

static void end_name_list(const struct name_list *name_list)
{
    if (name_list->json)
        pm4k_json_end_array(name_list->json);
    else
        pm4k_output_string(name_list->output, name_list->count ? "\n" : "none\n");
}

void pm4k_write_cpu_event(struct pm4k_output *output, const struct pm4k_cpu_pmu *pmu,
                          const struct pm4k_cpu_event *event, enum pm4k_format format)
{
    const struct pm4k_cpu_field *fields = &pm4k_cpu_tables.fields[pmu->first_field];
    if (format == PM4K_FORMAT_JSON) {
        struct pm4k_json json = {.output = output};
        pm4k_begin_cpu_event_record(&json, pmu, event);
        pm4k_json_begin_array(&json, "modifiers");
        for (size_t i = 0; i < pmu->value_field_count; i++)
            if (fields[i].modifier)
                pm4k_json_write_string(&json, nullptr, (char[2]){fields[i].modifier});
        pm4k_json_end_array(&json);
        pm4k_json_end_record(&json);
        return;
    }
    write_title(output, pm4k_cpu_get_text(pmu->name), pm4k_cpu_get_text(event->name),
                pm4k_cpu_get_text(event->description));
    write_row(output, "alias", pm4k_cpu_get_text(event->alias));
    write_label(output, "number");
    pm4k_output_printf(output, "0x%02x\n", event->code);
    write_label(output, "counters");
    pm4k_output_printf(output, "0 to %u\n%s", event->counter_count - 1U,
                       event->mask_count ? "  masks\n" : "");
    pm4k_write_cpu_masks(output, event);
    for (size_t i = 0, count = 0; i < pmu->value_field_count; i++)
        if (fields[i].modifier)
            pm4k_output_printf(output, "%s    :%c%s  %s\n", count++ ? "" : "  modifiers\n",
                               fields[i].modifier, fields[i].width > 1 ? "=N" : "  ",
                               pm4k_cpu_get_text(fields[i].description));
}

static bool has_input(const struct pm4k_chip *chip, const struct pm4k_formula *formula,
                      const struct pm4k_event *event)
{
    for (size_t i = 0; i < formula->input_count; i++) {
        const struct pm4k_event *input = pm4k_event_find(chip->members, formula->inputs[i]);
        if (input && input->block == event->block && input->number == event->number)
            return true;
    }
    return false;
}

static enum pm4k_status write_dependent_metrics(struct pm4k_output *output,
                                                const struct pm4k_chip *chip,
                                                const struct pm4k_event *event,
                                                struct pm4k_json *json, struct pm4k_error *error)
{
    struct name_list name_list = begin_name_list(output, json, "metrics");
    for (const struct pm4k_metric *row = nullptr; (row = pm4k_metric_next(chip->members, row));) {
        struct pm4k_formula *formula = nullptr;
        PM4K_TRY(pm4k_metric_parse(chip, row, &formula, error));
        if (has_input(chip, formula, event))
            add_name(&name_list, pm4k_event_get_text(row->name));
        pm4k_formula_free(formula);
    }
    end_name_list(&name_list);
    return PM4K_OK;
}

static const char *get_unit_name(const struct pm4k_block *block)
{
    if (block->flags & PM4K_BLOCK_PER_WGP)
        return "WGP";
    if (block->flags & PM4K_BLOCK_PER_SA)
        return "SA";
    return block->flags & PM4K_BLOCK_PER_SE ? "SE" : "XCC";
}

static void write_hardware(struct pm4k_output *output, const struct pm4k_chip *chip,
                           const struct pm4k_event *event, struct pm4k_json *json)
{
    const struct pm4k_block *block = pm4k_block_find(chip, pm4k_event_get_text(event->block));
    bool is_streamable = pm4k_event_is_streamable(chip, event);
    if (json) {
        pm4k_json_write_optional_uint(json, "instances", block, block ? block->instance_count : 0);
        pm4k_json_write_string(json, "per", block ? get_unit_name(block) : nullptr);
        pm4k_json_write_optional_uint(json, "counters", block, block ? block->pmc_slot_count : 0);
        pm4k_json_write_bool(json, "streamable", is_streamable);
        return;
    }
    write_label(output, "instances");
    if (block)
        pm4k_output_printf(output, "%u per %s, with %u counters each\n", block->instance_count,
                           get_unit_name(block), block->pmc_slot_count);
    else
        pm4k_output_string(output, "not known\n");
    write_label(output, "streamable");
    if (block && is_streamable)
        pm4k_output_printf(output, "yes, %u at a time\n", block->spm_slot_count);
    else
        pm4k_output_string(output, "no\n");
}

/* Adds complete generations by their names, and the remaining chips individually. */
static void add_chips(struct name_list *name_list, pm4k_chip_set chips)
{
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        const struct pm4k_chip *chip = pm4k_chip_get(i);
        const struct pm4k_chip *generation = pm4k_chip_get_generation(chip->generation);
        if ((chips & generation->members) == generation->members)
            chip = generation;
        if (chips & chip->members)
            add_name(name_list, chip->name);
        chips &= ~chip->members;
    }
}

static void write_numbers_json(struct pm4k_json *json, const char *name)
{
    pm4k_json_begin_object(json, "numbers");
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        const struct pm4k_event *variant = pm4k_event_find(pm4k_chip_get(i)->members, name);
        if (variant)
            pm4k_json_write_uint(json, pm4k_chip_get(i)->name, variant->number);
    }
    pm4k_json_end_object(json);
}

static void write_numbers_text(struct pm4k_output *output, const char *name)
{
    pm4k_output_string(output, "  its number on each chip\n");
    const struct pm4k_event *variant;
    for (size_t i = 0; (variant = pm4k_event_get_variant(name, i)); i++) {
        char label[PM4K_LABEL_SIZE];
        snprintf(label, sizeof label, "  %u", variant->number);
        struct name_list name_list = begin_name_list(output, nullptr, label);
        add_chips(&name_list, variant->chips);
        end_name_list(&name_list);
    }
}

enum pm4k_status pm4k_write_gpu_event(struct pm4k_output *output, const struct pm4k_chip *chip,
                                      const struct pm4k_event *event, enum pm4k_format format,
                                      struct pm4k_error *error)
{
    struct pm4k_json writer = {.output = output};
    struct pm4k_json *json = format == PM4K_FORMAT_JSON ? &writer : nullptr;
    if (json) {
        pm4k_begin_gpu_event_record(json, chip, event);
    } else {
        write_title(output, chip->name, pm4k_event_get_text(event->name),
                    pm4k_event_get_text(event->description));
        write_row(output, "alias of", pm4k_event_get_alias_target(chip, event));
        write_row(output, "block", pm4k_event_get_text(event->block));
        write_label(output, "number");
        pm4k_output_printf(output, "%u (0x%x)\n", event->number, event->number);
    }
    write_hardware(output, chip, event, json);
    PM4K_TRY(write_dependent_metrics(output, chip, event, json, error));
    if (json) {
        write_numbers_json(json, pm4k_event_get_text(event->name));
        pm4k_json_end_record(json);
    } else {
        write_numbers_text(output, pm4k_event_get_text(event->name));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_write_metric(struct pm4k_output *output, const struct pm4k_chip *chip,
                                   const struct pm4k_metric *metric, enum pm4k_format format,
                                   struct pm4k_error *error)
{
    struct pm4k_json writer = {.output = output};
    struct pm4k_json *json = format == PM4K_FORMAT_JSON ? &writer : nullptr;
    struct pm4k_formula *formula = nullptr;
    const struct pm4k_metric *streamable = nullptr;
    PM4K_TRY(pm4k_metric_select_for_spm(chip, metric, &streamable, error));
    const char *spm_formula = streamable ? pm4k_event_get_text(streamable->formula) : nullptr;
    PM4K_TRY(pm4k_metric_parse(chip, metric, &formula, error));
    if (json) {
        pm4k_begin_metric_record(json, chip, metric);
    } else {
        write_title(output, chip->name, pm4k_event_get_text(metric->name),
                    pm4k_event_get_text(metric->description));
        write_row(output, "formula", pm4k_event_get_text(metric->formula));
        write_row(output, "unit", pm4k_event_get_text(metric->unit));
    }

    struct name_list name_list = begin_name_list(output, json, "events");
    for (size_t i = 0; i < formula->input_count; i++)
        add_name(&name_list, formula->inputs[i]);
    end_name_list(&name_list);
    if (json) {
        pm4k_json_write_bool(json, "streamable", streamable);
        pm4k_json_write_string(json, "spm_formula", spm_formula);
        pm4k_json_end_record(json);
    } else {
        write_row(output, "streamable", streamable ? "yes" : "no");
        if (streamable && streamable != metric)
            write_row(output, "SPM formula", spm_formula);
    }
    pm4k_formula_free(formula);
    return PM4K_OK;
}
