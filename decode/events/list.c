/* Lists PMUs, events and metrics. */
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"
#include "formats/base/text.h"
#include "formats/model/counters/event_code.h"
#include "formats/tables/cpu_events.h"
#include "internal.h"

#include <string.h>
#include <strings.h>

constexpr int NAME_COLUMN = 44;

static size_t count_events(const struct pm4k_chip *chip)
{
    size_t count = 0;
    for (const struct pm4k_event *row = nullptr; (row = pm4k_event_next(chip->members, row));)
        count++;
    return count;
}

static size_t count_metrics(const struct pm4k_chip *chip)
{
    size_t count = 0;
    for (const struct pm4k_metric *row = nullptr; (row = pm4k_metric_next(chip->members, row));)
        count++;
    return count;
}

static void write_pmu(struct pm4k_output *output, struct pm4k_pmu pmu, enum pm4k_format format)
{
    size_t event_count = pmu.cpu ? pmu.cpu->event_count : count_events(pmu.gpu);
    size_t metric_count = pmu.cpu ? 0 : count_metrics(pmu.gpu);
    const char *description =
        pmu.cpu ? pm4k_cpu_get_text(pmu.cpu->description) : pmu.gpu->code_name;
    if (!event_count)
        return;
    if (format == PM4K_FORMAT_TEXT) {
        pm4k_output_printf(output, "%-18s %6zu %8zu  %s%s\n", pm4k_pmu_get_name(pmu), event_count,
                           metric_count, pmu.cpu ? "" : "GPU, ", description);
        return;
    }
    struct pm4k_json json = {.output = output};
    pm4k_json_begin_record(&json, "pmu");
    pm4k_json_write_string(&json, "name", pm4k_pmu_get_name(pmu));
    pm4k_json_write_string(&json, "kind", pmu.cpu ? "cpu" : "gpu");
    write_nonempty_string(&json, "description", description);
    pm4k_json_write_uint(&json, "events", event_count);
    pm4k_json_write_uint(&json, "metrics", metric_count);
    pm4k_json_end_record(&json);
}

/* Enumerates the CPU PMUs, then the chips. Returns false after the last. */
static bool get_pmu(size_t index, struct pm4k_pmu *pmu)
{
    *pmu = index < pm4k_cpu_tables.pmu_count
               ? (struct pm4k_pmu){.cpu = &pm4k_cpu_tables.pmus[index]}
               : (struct pm4k_pmu){.gpu = pm4k_chip_get(index - pm4k_cpu_tables.pmu_count)};
    return pmu->cpu || pmu->gpu;
}

void pm4k_write_pmus(struct pm4k_output *output, enum pm4k_format format)
{
    if (format == PM4K_FORMAT_TEXT)
        pm4k_output_printf(output, "%-18s %6s %8s\n", "PMU", "events", "metrics");
    struct pm4k_pmu pmu;
    for (size_t i = 0; get_pmu(i, &pmu); i++)
        write_pmu(output, pmu, format);
}

static void begin_record(struct pm4k_json *json, const char *type, const char *pmu,
                         const char *name, const char *description)
{
    pm4k_json_begin_record(json, type);
    pm4k_json_write_string(json, "pmu", pmu);
    pm4k_json_write_string(json, "name", name);
    write_nonempty_string(json, "description", description);
}

void pm4k_begin_cpu_event_record(struct pm4k_json *json, const struct pm4k_cpu_pmu *pmu,
                                 const struct pm4k_cpu_event *event)
{
    begin_record(json, "event", pm4k_cpu_get_text(pmu->name), pm4k_cpu_get_text(event->name),
                 pm4k_cpu_get_text(event->description));
    write_nonempty_string(json, "alias", pm4k_cpu_get_text(event->alias));
    pm4k_json_write_uint(json, "number", event->code);
    pm4k_json_write_uint(json, "counters", event->counter_count);
    pm4k_json_begin_array(json, "masks");
    for (size_t i = 0; i < event->mask_count; i++) {
        const struct pm4k_cpu_mask *mask = &pm4k_cpu_tables.masks[event->first_mask + i];
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_string(json, "name", pm4k_cpu_get_text(mask->name));
        pm4k_json_write_uint(json, "number", mask->code);
        pm4k_json_write_uint(json, "perf_number", mask->perf_code);
        pm4k_json_write_bool(json, "default", mask->is_default);
        pm4k_json_write_bool(json, "alone", mask->is_exclusive);
        write_nonempty_string(json, "description", pm4k_cpu_get_text(mask->description));
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

const char *pm4k_event_get_alias_target(const struct pm4k_chip *chip,
                                        const struct pm4k_event *event)
{
    const struct pm4k_event *preferred =
        pm4k_event_find_by_number(chip->members, pm4k_event_get_text(event->block), event->number);
    return preferred == event ? "" : pm4k_event_get_text(preferred->name);
}

void pm4k_begin_gpu_event_record(struct pm4k_json *json, const struct pm4k_chip *chip,
                                 const struct pm4k_event *event)
{
    begin_record(json, "event", chip->name, pm4k_event_get_text(event->name),
                 pm4k_event_get_text(event->description));
    write_nonempty_string(json, "alias_of", pm4k_event_get_alias_target(chip, event));
    pm4k_json_write_string(json, "block", pm4k_event_get_text(event->block));
    pm4k_json_write_uint(json, "number", event->number);
}

void pm4k_begin_metric_record(struct pm4k_json *json, const struct pm4k_chip *chip,
                              const struct pm4k_metric *metric)
{
    begin_record(json, "metric", chip->name, pm4k_event_get_text(metric->name),
                 pm4k_event_get_text(metric->description));
    pm4k_json_write_string(json, "formula", pm4k_event_get_text(metric->formula));
    write_nonempty_string(json, "unit", pm4k_event_get_text(metric->unit));
}

void pm4k_write_cpu_masks(struct pm4k_output *output, const struct pm4k_cpu_event *event)
{
    for (size_t i = 0; i < event->mask_count; i++) {
        const struct pm4k_cpu_mask *mask = &pm4k_cpu_tables.masks[event->first_mask + i];
        pm4k_output_printf(
            output, "    :%-*s  0x%02x  %s%s%s\n", NAME_COLUMN - 5, pm4k_cpu_get_text(mask->name),
            mask->code, pm4k_cpu_get_text(mask->description), mask->is_default ? " (default)" : "",
            mask->is_exclusive ? " (only by itself)" : "");
        if (mask->perf_code != mask->code)
            pm4k_output_printf(output,
                               "%*sdisputed: libpfm4 has 0x%x, and perf's event list 0x%x\n",
                               NAME_COLUMN + 8, "", mask->code, mask->perf_code);
    }
}

struct listing {
    struct pm4k_output *output;
    struct pm4k_event_filter filter;
    enum pm4k_format format;
    bool with_pmu;
    size_t count;
};

static bool matches_filter(const struct listing *listing, const char *name)
{
    return !listing->filter.glob || pm4k_glob_matches(listing->filter.glob, name);
}

static void write_name_column(const struct listing *listing, struct pm4k_pmu pmu, const char *name)
{
    const char *prefix = listing->with_pmu ? pm4k_pmu_get_name(pmu) : "";
    int width = NAME_COLUMN - (listing->with_pmu ? (int)strlen(prefix) + 2 : 0);
    pm4k_output_set_style(listing->output, PM4K_STYLE_VALUE_NAME);
    pm4k_output_printf(listing->output, "%s%s%-*s", prefix, listing->with_pmu ? "::" : "", width,
                       name);
    pm4k_output_set_style(listing->output, PM4K_STYLE_DEFAULT);
}

static void list_cpu_events(struct listing *listing, struct pm4k_pmu pmu)
{
    struct pm4k_output *output = listing->output;
    for (size_t i = 0; i < pmu.cpu->event_count; i++) {
        const struct pm4k_cpu_event *event = &pm4k_cpu_tables.events[pmu.cpu->first_event + i];
        if (!matches_filter(listing, pm4k_cpu_get_text(event->name)) &&
            !(event->alias && matches_filter(listing, pm4k_cpu_get_text(event->alias))))
            continue;
        listing->count++;
        if (listing->format == PM4K_FORMAT_JSON) {
            struct pm4k_json json = {.output = listing->output};
            pm4k_begin_cpu_event_record(&json, pmu.cpu, event);
            pm4k_json_end_record(&json);
            continue;
        }
        write_name_column(listing, pmu, pm4k_cpu_get_text(event->name));
        pm4k_output_printf(output, " %s0x%02x  %s", event->code > 0xFF ? "" : " ", event->code,
                           pm4k_cpu_get_text(event->description));
        if (event->alias)
            pm4k_output_printf(output, " (%s)", pm4k_cpu_get_text(event->alias));
        pm4k_output_string(output, "\n");
        pm4k_write_cpu_masks(output, event);
    }
}

static void list_gpu_events(struct listing *listing, struct pm4k_pmu pmu)
{
    struct pm4k_output *output = listing->output;
    for (const struct pm4k_event *row = nullptr; (row = pm4k_event_next(pmu.gpu->members, row));) {
        const char *block = pm4k_event_get_text(row->block);
        if ((listing->filter.block && strcasecmp(listing->filter.block, block) != 0) ||
            !matches_filter(listing, pm4k_event_get_text(row->name)))
            continue;
        listing->count++;
        if (listing->format == PM4K_FORMAT_JSON) {
            struct pm4k_json json = {.output = listing->output};
            pm4k_begin_gpu_event_record(&json, pmu.gpu, row);
            pm4k_json_end_record(&json);
            continue;
        }
        const char *alias_of = pm4k_event_get_alias_target(pmu.gpu, row);
        const char *description = *alias_of ? alias_of : pm4k_event_get_text(row->description);
        write_name_column(listing, pmu, pm4k_event_get_text(row->name));
        pm4k_output_printf(output, " %-8s %4u%s%s%s\n", block, row->number,
                           *description ? "  " : "", *alias_of ? "Alias of " : "", description);
    }
}

static void list_metrics(struct listing *listing, struct pm4k_pmu pmu)
{
    for (const struct pm4k_metric *row = nullptr;
         (row = pm4k_metric_next(pmu.gpu->members, row));) {
        if (!matches_filter(listing, pm4k_event_get_text(row->name)))
            continue;
        listing->count++;
        if (listing->format == PM4K_FORMAT_JSON) {
            struct pm4k_json json = {.output = listing->output};
            pm4k_begin_metric_record(&json, pmu.gpu, row);
            pm4k_json_end_record(&json);
            continue;
        }
        write_name_column(listing, pmu, pm4k_event_get_text(row->name));
        pm4k_output_printf(listing->output, " %-13s  %s\n", "metric",
                           pm4k_event_get_text(row->description ? row->description : row->formula));
    }
}

static void list_pmu(struct listing *listing, struct pm4k_pmu pmu)
{
    if (pmu.gpu)
        list_gpu_events(listing, pmu);
    if (listing->filter.block)
        return;
    if (pmu.gpu)
        list_metrics(listing, pmu);
    else
        list_cpu_events(listing, pmu);
}

size_t pm4k_write_event_list(struct pm4k_output *output, const struct pm4k_pmu *pmu,
                             struct pm4k_event_filter filter, enum pm4k_format format)
{
    struct listing listing = {
        .output = output, .filter = filter, .format = format, .with_pmu = !pmu};
    struct pm4k_pmu current_pmu;
    if (pmu)
        list_pmu(&listing, *pmu);
    for (size_t i = 0; !pmu && get_pmu(i, &current_pmu); i++)
        list_pmu(&listing, current_pmu);
    return listing.count;
}
