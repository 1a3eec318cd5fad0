/* Renders encoded and decoded events, and the passes that count them. */
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"
#include "formats/base/io/put.h"
#include "formats/model/counters/event_code.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/cpu_events.h"
#include "internal.h"

#include <inttypes.h>
#include <stdio.h>

static void write_value_and_name(struct pm4k_output *output, uint64_t value, const char *name)
{
    char *cursor = output_reserve(output, PM4K_EVENT_NAME_SIZE + 32);
    cursor = PUT(put_hex(PUT(cursor, "0x"), value, 1), "\t");
    output_commit(output, put_bytes(cursor, name, strlen(name)));
}

static void write_cpu_code_members(struct pm4k_json *json, const struct pm4k_event_code *code)
{
    const struct pm4k_cpu_pmu *pmu = code->pmu.cpu;
    const struct pm4k_cpu_event *event = code->cpu_event;
    pm4k_json_write_string(json, "name", pm4k_cpu_get_text(event->name));
    pm4k_json_write_uint(json, "number", event->code);
    pm4k_json_begin_array(json, "masks");
    for (size_t i = 0; i < event->mask_count; i++)
        if (code->masks >> i & 1)
            pm4k_json_write_string(
                json, nullptr,
                pm4k_cpu_get_text(pm4k_cpu_tables.masks[event->first_mask + i].name));
    if (code->numeric_mask)
        pm4k_json_write_address(
            json, nullptr,
            pm4k_cpu_field_get(pm4k_cpu_field_find_by_role(pmu, PM4K_CPU_MASK), code->value));
    pm4k_json_end_array(json);
    pm4k_json_begin_object(json, "modifiers");
    for (size_t i = 0; i < pmu->value_field_count; i++) {
        const struct pm4k_cpu_field *field = &pm4k_cpu_tables.fields[pmu->first_field + i];
        if (field->modifier)
            pm4k_json_write_uint(json, (char[2]){field->modifier},
                                 pm4k_cpu_field_get(field, code->value));
    }
    pm4k_json_end_object(json);
}

/* Begins the object of `code`, which the caller ends. */
static void begin_code_object(struct pm4k_json *json, const struct pm4k_event_code *code,
                              uint64_t value)
{
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "type", "event");
    pm4k_json_write_address(json, "value", value);
    pm4k_json_write_string(json, "canonical", code->name);
    pm4k_json_write_string(json, "pmu", pm4k_pmu_get_name(code->pmu));
    if (code->cpu_event) {
        write_cpu_code_members(json, code);
        return;
    }
    pm4k_json_write_string(json, "name", pm4k_event_get_text(code->gpu_event->name));
    pm4k_json_write_string(json, "block", pm4k_event_get_text(code->gpu_event->block));
    pm4k_json_write_uint(json, "number", code->gpu_event->number);
}

void pm4k_write_event_code(struct pm4k_output *output, const struct pm4k_event_code *code,
                           const char *perf_string, enum pm4k_format format)
{
    if (format == PM4K_FORMAT_JSON) {
        struct pm4k_json json = {.output = output};
        begin_code_object(&json, code, code->value);
        if (perf_string)
            pm4k_json_write_string(&json, "perf", perf_string);
        pm4k_json_end_record(&json);
        return;
    }
    if (perf_string)
        pm4k_output_string(output, perf_string);
    else
        write_value_and_name(output, code->value, code->name);
    pm4k_output_string(output, "\n");
}

void pm4k_write_decoded_event(struct pm4k_output *output, const struct pm4k_decoded_event *decoded,
                              enum pm4k_format format)
{
    if (format == PM4K_FORMAT_JSON) {
        struct pm4k_json json = {.output = output};
        begin_code_object(&json, &decoded->code, decoded->value);
        pm4k_json_write_address(&json, "left_over", decoded->unmatched_bits);
        write_nonempty_string(&json, "fields", decoded->fields);
        pm4k_json_end_record(&json);
        return;
    }
    write_value_and_name(output, decoded->value, decoded->code.name);
    if (decoded->unmatched_bits || *decoded->fields)
        pm4k_output_printf(output, "\tleft over 0x%" PRIx64 "%s%s", decoded->unmatched_bits,
                           *decoded->fields ? ": " : "", decoded->fields);
    pm4k_output_string(output, "\n");
}

void pm4k_write_event_error(struct pm4k_output *output, const char *input,
                            const struct pm4k_error *error, enum pm4k_format format)
{
    if (format == PM4K_FORMAT_JSON) {
        struct pm4k_json json = {.output = output};
        pm4k_json_begin_record(&json, "error");
        pm4k_json_write_string(&json, "input", input);
        pm4k_json_write_message(&json, "message", error->message, error->hint);
        pm4k_json_end_record(&json);
        return;
    }
    /* The message may quote the input, which must not add a line or a column. */
    char line[sizeof error->message];
    memcpy(line, error->message, strlen(error->message) + 1);
    for (char *cursor = line; (cursor = strpbrk(cursor, "\t\n"));)
        *cursor = ' ';
    pm4k_output_string(output, "error\t");
    pm4k_output_text(output, line);
    pm4k_output_string(output, "\n");
}

static void write_pass_heading(struct pm4k_output *output, size_t index, size_t count)
{
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_printf(output, "pass %zu of %zu", index + 1, count);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
}

static void begin_passes_object(struct pm4k_json *json, const char *pmu_name)
{
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "pmu", pmu_name);
    pm4k_json_begin_array(json, "passes");
}

static void write_cpu_pass_json(struct pm4k_json *json, const struct pm4k_cpu_pass *pass)
{
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_begin_array(json, "events");
    for (unsigned i = 0; i < PM4K_MAX_CPU_COUNTERS; i++) {
        if (!pass->counters[i])
            continue;
        begin_code_object(json, pass->counters[i], pass->counters[i]->value);
        pm4k_json_write_uint(json, "counter", i);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
    pm4k_json_begin_object(json, "registers");
    for (size_t i = 0; i < pass->register_count; i++)
        pm4k_json_write_address(json, pass->registers[i].name, pass->registers[i].value);
    pm4k_json_end_object(json);
    pm4k_json_end_object(json);
}

static void write_cpu_pass_text(struct pm4k_output *output, const struct pm4k_cpu_pass *pass)
{
    for (unsigned i = 0; i < PM4K_MAX_CPU_COUNTERS; i++)
        if (pass->counters[i])
            pm4k_output_printf(output, "  counter %u  %s\n", i, pass->counters[i]->name);
    for (size_t i = 0; i < pass->register_count; i++)
        pm4k_output_printf(output, "  %s = 0x%08" PRIx64 "\n", pass->registers[i].name,
                           pass->registers[i].value);
}

void pm4k_write_cpu_passes(struct pm4k_output *output, const struct pm4k_cpu_pass *passes,
                           size_t count, enum pm4k_format format)
{
    if (format == PM4K_FORMAT_JSON) {
        struct pm4k_json json = {.output = output};
        begin_passes_object(&json, pm4k_pmu_get_name(passes[0].counters[0]->pmu));
        for (size_t i = 0; i < count; i++)
            write_cpu_pass_json(&json, &passes[i]);
        pm4k_json_end_array(&json);
        pm4k_json_end_record(&json);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        write_pass_heading(output, i, count);
        write_cpu_pass_text(output, &passes[i]);
    }
}

static bool is_same_counter_set(const struct pm4k_request *a, const struct pm4k_request *b)
{
    return a->block == b->block && a->event == b->event && a->unit.instance == b->unit.instance &&
           a->last_instance == b->last_instance;
}

/* Returns the request whose counter `request` accumulates, or `request` if there is none. */
static const struct pm4k_request *find_source(const struct pm4k_config *pass,
                                              const struct pm4k_request *request)
{
    for (const struct pm4k_request *previous = request;
         request->is_accumulator && previous > pass->requests;)
        if ((--previous)->block == request->block)
            return previous;
    return request;
}

/* Accumulators of different events are different counters. */
static bool is_same_counter(const struct pm4k_config *pass, const struct pm4k_request *a,
                            const struct pm4k_request *b)
{
    return is_same_counter_set(a, b) &&
           is_same_counter_set(find_source(pass, a), find_source(pass, b));
}

static bool is_duplicate(const struct pm4k_config *pass, const struct pm4k_request *request,
                         bool within_metric)
{
    /* An accumulator without a source measures nothing, so any other mention supersedes it. */
    if (request->is_accumulator && find_source(pass, request) == request)
        for (size_t i = 0; i < pass->request_count; i++)
            if (&pass->requests[i] != request && is_same_counter_set(&pass->requests[i], request))
                return true;
    for (const struct pm4k_request *previous = pass->requests; previous < request; previous++)
        if (is_same_counter(pass, previous, request) &&
            (!within_metric || previous->metric == request->metric))
            return true;
    return false;
}

/* Iterates over the distinct metrics that use the counters of `request`. `*index` starts at 0. */
static const char *find_next_metric(const struct pm4k_config *pass,
                                    const struct pm4k_request *request, size_t *index)
{
    while (*index < pass->request_count) {
        const struct pm4k_request *other = &pass->requests[(*index)++];
        if (other->metric && is_same_counter(pass, other, request) &&
            !is_duplicate(pass, other, true))
            return other->metric;
    }
    return nullptr;
}

/* Writes JSON if `json` is not null, else text. */
static void write_request(struct pm4k_output *output, struct pm4k_json *json,
                          const struct pm4k_config *pass, const struct pm4k_request *request)
{
    char scratch[PM4K_LABEL_SIZE];
    char instances[32] = "";
    const char *name =
        pm4k_event_format_label(pass->setup.chip, request->block, request->event, scratch);
    if (request->unit.instance != PM4K_ALL && request->last_instance > request->unit.instance)
        snprintf(instances, sizeof instances, "[%d-%d]", request->unit.instance,
                 request->last_instance);
    else if (request->unit.instance != PM4K_ALL)
        snprintf(instances, sizeof instances, "[%d]", request->unit.instance);
    size_t index = 0;
    const char *metric;
    if (!json) {
        pm4k_output_printf(output, "  %-8s %4" PRIu32 "  %s%s", request->block->name,
                           request->event, name, instances);
        for (const char *prefix = ", for"; (metric = find_next_metric(pass, request, &index));
             prefix = "")
            pm4k_output_printf(output, "%s %s", prefix, metric);
        pm4k_output_string(output, "\n");
        return;
    }
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "name", name);
    pm4k_json_write_string(json, "block", request->block->name);
    pm4k_json_write_uint(json, "number", request->event);
    write_nonempty_string(json, "instances", instances);
    pm4k_json_begin_array(json, "metrics");
    while ((metric = find_next_metric(pass, request, &index)))
        pm4k_json_write_string(json, nullptr, metric);
    pm4k_json_end_array(json);
    pm4k_json_end_object(json);
}

static void write_requests(struct pm4k_output *output, struct pm4k_json *json,
                           const struct pm4k_config *pass)
{
    for (size_t i = 0; i < pass->request_count; i++)
        if (!is_duplicate(pass, &pass->requests[i], false))
            write_request(output, json, pass, &pass->requests[i]);
}

void pm4k_write_gpu_passes(struct pm4k_output *output, const struct pm4k_config *passes,
                           enum pm4k_format format)
{
    if (format == PM4K_FORMAT_JSON) {
        struct pm4k_json json = {.output = output};
        begin_passes_object(&json, passes->setup.chip->name);
        for (const struct pm4k_config *pass = passes; pass; pass = pass->next) {
            pm4k_json_begin_object(&json, nullptr);
            pm4k_json_begin_array(&json, "events");
            write_requests(output, &json, pass);
            pm4k_json_end_array(&json);
            pm4k_json_end_object(&json);
        }
        pm4k_json_end_array(&json);
        pm4k_json_end_record(&json);
        return;
    }
    size_t count = 0;
    for (const struct pm4k_config *pass = passes; pass; pass = pass->next)
        count++;
    size_t index = 0;
    for (const struct pm4k_config *pass = passes; pass; pass = pass->next) {
        write_pass_heading(output, index++, count);
        write_requests(output, nullptr, pass);
    }
}
