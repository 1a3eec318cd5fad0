/* Writes totals as JSON and CSV, and enumerates their per-unit parts. */
#include "writers.h"

#include "decode/samples/export/format.h"
#include "formats/base/io/output.h"

#include <math.h>

const char pm4k_dimension_keys[ROCPROF_DIMENSION_COUNT][12] = {"xcc", "instance", "se", "sa",
                                                               "wgp"};

static bool has_parts(const struct pm4k_columns *columns, const struct totals_column *column,
                      enum pm4k_totals_detail detail)
{
    return column->is_total &&
           columns->totals->counters.items[column->counter].resolution >=
               (detail == PM4K_DETAIL_XCCS ? PM4K_RESOLUTION_LOCATED : PM4K_RESOLUTION_NUMBERED);
}

enum pm4k_status pm4k_totals_check_detail(const struct pm4k_columns *columns,
                                          enum pm4k_totals_detail detail, struct pm4k_error *error)
{
    for (size_t i = 0; i < columns->count; i++)
        if (detail < PM4K_DETAIL_XCCS || has_parts(columns, &columns->items[i], detail))
            return PM4K_OK;
    return pm4k_fail(error, PM4K_ERR_INVALID,
                     "the input has no selected total with a value for each %s",
                     detail == PM4K_DETAIL_XCCS ? "XCC" : "unit");
}

void pm4k_totals_visit_parts(const struct pm4k_columns *columns, enum pm4k_totals_detail detail,
                             void (*visit)(void *context, const struct totals_part *part),
                             void *context)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct totals_column *column = &columns->items[i];
        if (!has_parts(columns, column, detail))
            continue;
        const struct totals_counter *counter = &columns->totals->counters.items[column->counter];
        const struct totals_cell *cell = &columns->totals->whole.cells.items[column->counter];
        long double xcc_sums[PM4K_MAX_XCC] = {};
        struct totals_part part = {.name = column->name};
        for (size_t n = 0; n < cell->unit_sums.count; n++) {
            if (isnan(cell->unit_sums.items[n]))
                continue;
            part.unit = counter->units.items[n];
            xcc_sums[part.unit.indices[ROCPROF_XCC]] += cell->unit_sums.items[n];
            part.is_float =
                pm4k_convert_sum(cell->unit_sums.items[n], counter->is_fractional, &part.value);
            if (detail == PM4K_DETAIL_UNITS)
                visit(context, &part);
        }
        for (size_t xcc = 0; xcc < columns->scope.xcc_count && detail == PM4K_DETAIL_XCCS; xcc++) {
            part.unit = (struct rocprof_coordinates){{(uint16_t)xcc}, 1U << ROCPROF_XCC};
            part.is_float = pm4k_convert_sum(xcc_sums[xcc], counter->is_fractional, &part.value);
            visit(context, &part);
        }
    }
}

static void write_json_values(struct pm4k_json *json, const struct pm4k_columns *columns,
                              bool is_metric)
{
    pm4k_json_begin_object(json, is_metric ? "metrics" : "totals");
    for (const struct totals_column *column = columns->items;
         column < columns->items + columns->count; column++)
        if (is_metric ? column->is_metric : column->is_total)
            pm4k_json_write_value(json, column->name, column->value, column->is_float,
                                  column->flags);
    pm4k_json_end_object(json);
}

static void write_json_group(struct pm4k_json *json, struct pm4k_columns *columns,
                             const struct totals_group *group)
{
    pm4k_columns_evaluate(columns, group);
    pm4k_json_write_uint(json, "dispatches", group->dispatch_count);
    pm4k_json_write_double(json, "duration_ns", group->duration_ns,
                           isfinite(group->duration_ns) ? 0 : PM4K_NO_VALUE);
    write_json_values(json, columns, false);
    write_json_values(json, columns, true);
    pm4k_json_begin_object(json, "marks");
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i].flags & ~PM4K_NO_VALUE)
            pm4k_json_write_flags(json, columns->items[i].name, columns->items[i].flags);
    pm4k_json_end_object(json);
    pm4k_json_begin_object(json, "reasons");
    for (const struct totals_column *column = columns->items;
         column < columns->items + columns->count; column++)
        if (column->reason)
            pm4k_json_write_message(json, column->name, column->reason, get_reason_hint(column));
    pm4k_json_end_object(json);
}

static void write_json_part(void *context, const struct totals_part *part)
{
    struct pm4k_json *json = context;
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "counter", part->name);
    for (unsigned i = 0; i < ROCPROF_DIMENSION_COUNT; i++)
        pm4k_json_write_optional_uint(json, pm4k_dimension_keys[i],
                                      part->unit.dimension_mask >> i & 1, part->unit.indices[i]);
    pm4k_json_write_value(json, "value", part->value, part->is_float, 0);
    pm4k_json_end_object(json);
}

void pm4k_write_totals_json(struct pm4k_output *output, struct pm4k_columns *columns,
                            struct pm4k_totals_view view)
{
    const struct pm4k_totals *totals = columns->totals;
    struct pm4k_json *json = &(struct pm4k_json){.output = output};
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "file", totals->name);
    pm4k_json_write_string(json, "chip", totals->chip ? totals->chip->name : nullptr);
    pm4k_json_write_uint(json, "passes", totals->pass_count);
    write_json_group(json, columns, &totals->whole);
    pm4k_json_begin_object(json, "units");
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i].unit)
            pm4k_json_write_string(json, columns->items[i].name, columns->items[i].unit);
    pm4k_json_end_object(json);
    pm4k_json_begin_array(json, "always_zero");
    for (size_t i = 0; i < columns->count; i++)
        if (is_always_zero(columns, &columns->items[i]))
            pm4k_json_write_string(json, nullptr, columns->items[i].name);
    pm4k_json_end_array(json);
    if (view.detail != PM4K_DETAIL_NONE)
        pm4k_json_begin_array(json, view.detail == PM4K_DETAIL_GROUPS ? "groups" : "parts");
    for (size_t i = 0; i < totals->groups.count && view.detail == PM4K_DETAIL_GROUPS; i++) {
        const struct totals_group *group = &totals->groups.items[i];
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_string(json, "kernel", pm4k_totals_get_kernel(totals, group));
        pm4k_json_write_optional_uint(json, "dispatch", group->has_id, group->id);
        write_json_group(json, columns, group);
        pm4k_json_end_object(json);
    }
    if (view.detail >= PM4K_DETAIL_XCCS)
        pm4k_totals_visit_parts(columns, view.detail, write_json_part, json);
    if (view.detail != PM4K_DETAIL_NONE)
        pm4k_json_end_array(json);
    pm4k_json_end_record(json);
}

static void write_csv_value(struct pm4k_output *output, union pm4k_value value, bool is_float,
                            bool is_known)
{
    char text[NUMBER_SIZE] = ",";
    char *end = is_known ? put_value(text + 1, value, is_float) : text + 1;
    pm4k_output_bytes(output, text, (size_t)(end - text));
}

static void write_csv_part(void *output, const struct totals_part *part)
{
    pm4k_output_csv_cell(output, part->name);
    for (unsigned i = 0; i < ROCPROF_DIMENSION_COUNT; i++)
        write_csv_value(output, (union pm4k_value){.count = part->unit.indices[i]}, false,
                        part->unit.dimension_mask >> i & 1);
    write_csv_value(output, part->value, part->is_float, true);
    pm4k_output_string(output, "\n");
}

static void write_csv_group(struct pm4k_output *output, struct pm4k_columns *columns,
                            const struct totals_group *group)
{
    pm4k_columns_evaluate(columns, group);
    pm4k_output_csv_cell(output, pm4k_totals_get_kernel(columns->totals, group) ?: "");
    write_csv_value(output, (union pm4k_value){.count = group->id}, false, group->has_id);
    write_csv_value(output, (union pm4k_value){.count = group->dispatch_count}, false, true);
    write_csv_value(output, (union pm4k_value){.float64 = group->duration_ns}, true,
                    isfinite(group->duration_ns));
    for (size_t i = 0; i < columns->count; i++)
        write_csv_value(output, columns->items[i].value, columns->items[i].is_float,
                        !columns->items[i].reason);
    pm4k_output_string(output, "\n");
}

void pm4k_write_totals_csv(struct pm4k_output *output, struct pm4k_columns *columns,
                           struct pm4k_totals_view view)
{
    if (view.detail >= PM4K_DETAIL_XCCS) {
        pm4k_output_string(output, "counter,xcc,instance,se,sa,wgp,value\n");
        pm4k_totals_visit_parts(columns, view.detail, write_csv_part, output);
        return;
    }
    pm4k_output_string(output, "kernel,dispatch,dispatches,duration_ns");
    for (size_t i = 0; i < columns->count; i++) {
        pm4k_output_string(output, ",");
        pm4k_output_csv_cell(output, columns->items[i].name);
    }
    pm4k_output_string(output, "\n");
    for (size_t i = 0; i < columns->totals->groups.count; i++)
        write_csv_group(output, columns, &columns->totals->groups.items[i]);
}
