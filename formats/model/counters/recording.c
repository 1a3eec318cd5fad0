/* Builds and queries recordings. */
#include "recording.h"
#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"
#include "formats/tables/chip_properties.h"

#include <pm4kit/events.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The distance in bytes from the start of a value to its end. */
static const uint8_t storage_spans[] = {[PM4K_STORED_16] = 2,        [PM4K_STORED_LOW_16] = 2,
                                        [PM4K_STORED_SPLIT_32] = 34, [PM4K_STORED_32] = 4,
                                        [PM4K_STORED_64] = 8,        [PM4K_STORED_FLOAT64] = 8};

static const char format_names[PM4K_RECORDING_FORMAT_COUNT][16] = {
    [PM4K_RECORDING_RAW] = "raw",
    [PM4K_RECORDING_TEXT_DUMP] = "text-dump",
    [PM4K_RECORDING_RADV_RING] = "radv-ring",
    [PM4K_RECORDING_DRIVER_BUFFER] = "driver-buffer",
    [PM4K_RECORDING_ALLOCATION] = "allocation",
    [PM4K_RECORDING_PACK] = "pm4k",
    [PM4K_RECORDING_RGP] = "rgp",
    [PM4K_RECORDING_ROCPROF] = "rocprofv3"};

const char *pm4k_recording_get_format_name(enum pm4k_recording_format format)
{
    return format_names[format];
}

const char *pm4k_recording_find_format(const char *name)
{
    for (size_t i = 0; i < PM4K_COUNT(format_names); i++)
        if (strcmp(name, format_names[i]) == 0)
            return format_names[i];
    return nullptr;
}

struct pm4k_recording *pm4k_recording_new(const char *name, const char *format)
{
    struct pm4k_recording *recording = calloc(1, sizeof *recording);
    char *copy = strdup(name);
    if (!recording || !copy) {
        free(recording);
        free(copy);
        return nullptr;
    }
    recording->name = copy;
    recording->format = format;
    recording->sample_size = sizeof(uint64_t);
    return recording;
}

static void release_counter(struct pm4k_recorded_counter *counter)
{
    free(counter->name);
    free(counter->block);
    free(counter->unit);
    free(counter->description);
    free(counter->formula);
}

void pm4k_recording_free(struct pm4k_recording *recording)
{
    if (!recording)
        return;
    for (size_t i = 0; i < recording->counter_count; i++)
        release_counter(&recording->counters[i]);
    for (size_t i = 0; i < recording->track_count; i++) {
        struct pm4k_track *track = &recording->tracks[i];
        if (track->source.close)
            track->source.close(track->source.context);
        free(track->bytes);
        free(track->name);
        free(track->kernel);
    }
    for (size_t i = 0; i < recording->agent_count; i++)
        free(recording->agents[i].properties);
    pm4k_diagnostics_release(&recording->diagnostics);
    free(recording->counters);
    free(recording->series);
    free(recording->tracks);
    free(recording->agents);
    free(recording->name);
    free(recording);
}

static char *copy_text(const char *text, bool *failed)
{
    char *copy = text ? strdup(text) : nullptr;
    *failed |= text && !copy;
    return copy;
}

struct pm4k_recorded_counter *
pm4k_recording_add_counter(struct pm4k_recording *recording,
                           const struct pm4k_recorded_counter *counter)
{
    struct pm4k_recorded_counter copy = *counter;
    bool failed = false;
    copy.name = copy_text(counter->name, &failed);
    copy.block = copy_text(counter->block, &failed);
    copy.unit = copy_text(counter->unit, &failed);
    copy.description = copy_text(counter->description, &failed);
    copy.formula = copy_text(counter->formula, &failed);
    copy.has_event_name = counter->name != nullptr;
    copy.first_series = (uint32_t)recording->series_count;
    copy.series_count = 0;
    if (failed || !PM4K_RESERVE_ONE(recording->counters, recording->counter_count,
                                    recording->counter_capacity)) {
        release_counter(&copy);
        return nullptr;
    }
    recording->counters[recording->counter_count] = copy;
    return &recording->counters[recording->counter_count++];
}

struct pm4k_series *pm4k_recording_add_series(struct pm4k_recording *recording,
                                              struct pm4k_series series)
{
    if (!PM4K_RESERVE_ONE(recording->series, recording->series_count, recording->series_capacity))
        return nullptr;
    if (series.offset == 0 && !recording->is_raw && series.storage < PM4K_COUNT(storage_spans)) {
        series.offset = recording->sample_size;
        recording->sample_size += storage_spans[series.storage];
    }
    series.counter = (uint32_t)recording->counter_count - 1;
    recording->counters[series.counter].series_count++;
    recording->series[recording->series_count] = series;
    return &recording->series[recording->series_count++];
}

struct pm4k_track *pm4k_recording_add_track(struct pm4k_recording *recording, uint32_t xcc)
{
    if (!PM4K_RESERVE_ONE(recording->tracks, recording->track_count, recording->track_capacity))
        return nullptr;
    recording->tracks[recording->track_count] = (struct pm4k_track){.xcc = xcc};
    return &recording->tracks[recording->track_count++];
}

static int compare_tracks(const void *left, const void *right)
{
    const struct pm4k_track *a = left;
    const struct pm4k_track *b = right;
    const uint64_t keys[][2] = {{a->process, b->process},           {a->dispatch, b->dispatch},
                                {a->has_dispatch, b->has_dispatch}, {a->agent, b->agent},
                                {a->has_agent, b->has_agent},       {a->xcc, b->xcc}};
    int order = 0;
    for (size_t i = 0; i < PM4K_COUNT(keys) && order == 0; i++)
        order = pm4k_compare(keys[i][0], keys[i][1]);
    return order;
}

void pm4k_recording_sort_tracks(struct pm4k_recording *recording)
{
    if (recording->track_count)
        qsort(recording->tracks, recording->track_count, sizeof *recording->tracks, compare_tracks);
}

static struct pm4k_agent *append_agent(struct pm4k_recording *recording, bool has_handle,
                                       uint64_t handle)
{
    if (!PM4K_RESERVE_ONE(recording->agents, recording->agent_count, recording->agent_capacity))
        return nullptr;
    struct pm4k_agent *agent = &recording->agents[recording->agent_count++];
    *agent = (struct pm4k_agent){.has_handle = has_handle, .handle = handle};
    return agent;
}

struct pm4k_agent *pm4k_recording_add_agent(struct pm4k_recording *recording, bool has_handle,
                                            uint64_t handle)
{
    for (size_t i = 0; i < recording->agent_count; i++)
        if (recording->agents[i].has_handle == has_handle && recording->agents[i].handle == handle)
            return &recording->agents[i];
    return append_agent(recording, has_handle, handle);
}

static struct pm4k_agent_property *find_property(const struct pm4k_agent *agent, const char *name)
{
    for (size_t i = 0; i < agent->property_count; i++)
        if (strcmp(agent->properties[i].name, name) == 0)
            return &agent->properties[i];
    return nullptr;
}

bool pm4k_agent_set_property(struct pm4k_agent *agent, const char *name, double value)
{
    struct pm4k_agent_property *property = find_property(agent, name);
    if (!property) {
        if (!PM4K_RESERVE_ONE(agent->properties, agent->property_count, agent->property_capacity))
            return false;
        property = &agent->properties[agent->property_count++];
        snprintf(property->name, sizeof property->name, "%s", name);
    }
    property->value = value;
    return true;
}

bool pm4k_agent_set_topology(struct pm4k_agent *agent, struct pm4k_topology topology)
{
    unsigned se_count = (unsigned)topology.xcc_count * topology.se_per_xcc;
    const struct pm4k_agent_property properties[] = {
        {"num_xcc", topology.xcc_count},
        {"num_shader_banks", se_count},
        {"simd_arrays_per_engine", topology.sa_per_se},
        {"array_count", (double)se_count * topology.sa_per_se},
        {"cu_count", topology.cu_count}};
    for (size_t i = 0; i < PM4K_COUNT(properties); i++)
        if (properties[i].value > 0 &&
            !pm4k_agent_set_property(agent, properties[i].name, properties[i].value))
            return false;
    return true;
}

bool pm4k_agent_get_property(const struct pm4k_agent *agent, const char *name, double *value)
{
    const struct pm4k_agent_property *property = find_property(agent, name);
    if (property)
        *value = property->value;
    return property != nullptr;
}

/* A .pm4k file stores only the rule of a diagnostic, so the rule determines the severity. */
static enum pm4k_severity get_rule_severity(const char *rule)
{
    static const struct {
        char rule[20];
        enum pm4k_severity severity;
    } severities[] = {
        {"bad-descriptor", PM4K_ERROR},       {"cut-sample", PM4K_ERROR},
        {"damaged-file", PM4K_ERROR},         {"layout-mismatch", PM4K_ERROR},
        {"ring-overflow", PM4K_ERROR},        {"sample-size", PM4K_ERROR},
        {"timestamp-order", PM4K_ERROR},      {"builder-quirk", PM4K_WARNING},
        {"chip-mismatch", PM4K_WARNING},      {"pass-mismatch", PM4K_WARNING},
        {"duplicate-mux-word", PM4K_WARNING}, {"missed-window", PM4K_WARNING},
        {"wrapped-count", PM4K_WARNING},      {"xcc-count", PM4K_WARNING},
    };
    for (size_t i = 0; i < PM4K_COUNT(severities); i++)
        if (strcmp(rule, severities[i].rule) == 0)
            return severities[i].severity;
    return PM4K_NOTE;
}

enum pm4k_status pm4k_recording_add_hinted_diagnostic(struct pm4k_recording *recording,
                                                      const char *rule, enum pm4k_hint hint,
                                                      struct pm4k_error *error, const char *format,
                                                      ...)
{
    struct pm4k_diagnostic attributes = {.severity = get_rule_severity(rule), .hint = hint};
    snprintf(attributes.rule, sizeof attributes.rule, "%s", rule);
    va_list arguments;
    va_start(arguments, format);
    enum pm4k_status status =
        pm4k_diagnostics_vadd(&recording->diagnostics, attributes, error, format, arguments);
    va_end(arguments);
    return status;
}

pm4k_chip_set pm4k_recording_get_chips(const struct pm4k_recording *recording)
{
    if (!recording->chip)
        return 0;
    return recording->candidate_chips ? recording->candidate_chips : recording->chip->members;
}

size_t pm4k_recording_count_xccs(const struct pm4k_recording *recording)
{
    static_assert(PM4K_MAX_XCC <= 64, "xcc_mask has one bit per XCC");
    uint64_t xcc_mask = 0;
    for (size_t i = 0; i < recording->track_count; i++)
        xcc_mask |= UINT64_C(1) << recording->tracks[i].xcc;
    return pm4k_count_ones(xcc_mask);
}

static bool assign_counter_name(struct pm4k_recorded_counter *counter, size_t index,
                                pm4k_chip_set chips)
{
    char name[128];
    bool has_event = counter->block && counter->event != PM4K_NO_INDEX;
    const struct pm4k_event *event =
        has_event && chips
            ? pm4k_event_find_by_number(chips, counter->block, (uint32_t)counter->event)
            : nullptr;
    counter->has_event_name = event != nullptr;
    if (event)
        snprintf(name, sizeof name, "%s", pm4k_event_get_text(event->name));
    else if (has_event)
        snprintf(name, sizeof name, "%s_%d", counter->block, counter->event);
    else
        snprintf(name, sizeof name, "counter_%zu", index);
    counter->name = strdup(name);
    return counter->name != nullptr;
}

/* Rebuilds the agents in the order of their first tracks, which drops those that have none. */
static enum pm4k_status link_agents(struct pm4k_recording *recording, struct pm4k_error *error)
{
    size_t used_count = 0;
    for (size_t i = 0; i < recording->track_count; i++) {
        struct pm4k_track *track = &recording->tracks[i];
        struct pm4k_agent *agent =
            pm4k_recording_add_agent(recording, track->has_agent, track->agent);
        if (!agent)
            return pm4k_fail_memory(error);
        if (recording->agent_count > PM4K_MAX_AGENTS)
            return pm4k_fail(error, PM4K_ERR_LIMIT, "the number of agents exceeds the limit of %zu",
                             PM4K_MAX_AGENTS);
        track->agent_index = (uint32_t)(agent - recording->agents);
        if (track->agent_index >= used_count) {
            struct pm4k_agent displaced = recording->agents[used_count];
            recording->agents[used_count] = *agent;
            *agent = displaced;
            track->agent_index = (uint32_t)used_count++;
        }
    }
    while (recording->agent_count > pm4k_max(used_count, 1))
        free(recording->agents[--recording->agent_count].properties);
    return recording->agent_count || append_agent(recording, false, 0) ? PM4K_OK
                                                                       : pm4k_fail_memory(error);
}

enum pm4k_status pm4k_recording_finish(struct pm4k_recording *recording, struct pm4k_error *error)
{
    uint32_t size = recording->sample_size;
    if (recording->series_count > PM4K_MAX_SERIES || recording->counter_count > PM4K_MAX_SERIES ||
        size > PM4K_MAX_SAMPLE_SIZE)
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "%zu series in samples of %u bytes exceed the limits of %u series and %u "
                         "bytes",
                         recording->series_count, size, PM4K_MAX_SERIES, PM4K_MAX_SAMPLE_SIZE);
    if (size < sizeof(uint64_t) || size % 2)
        return pm4k_fail(error, PM4K_ERR_FORMAT, "invalid sample size of %u bytes", size);
    for (size_t i = 0; i < recording->series_count; i++) {
        const struct pm4k_series *series = &recording->series[i];
        if (series->storage >= PM4K_COUNT(storage_spans) || series->offset % 2 ||
            (uint64_t)series->offset + storage_spans[series->storage] > size)
            return pm4k_fail(error, PM4K_ERR_FORMAT,
                             "counter %u has an invalid offset or type for a sample of %u bytes",
                             series->counter, size);
    }
    for (size_t i = 0; i < recording->track_count; i++)
        if (recording->tracks[i].xcc >= PM4K_MAX_XCC)
            return pm4k_fail(error, PM4K_ERR_LIMIT, "XCC %u exceeds the limit of %d XCCs",
                             recording->tracks[i].xcc, PM4K_MAX_XCC);
    pm4k_chip_set chips = pm4k_recording_get_chips(recording);
    for (size_t i = 0; i < recording->counter_count; i++)
        if (!recording->counters[i].name && !assign_counter_name(&recording->counters[i], i, chips))
            return pm4k_fail_memory(error);
    if (!recording->timestamp_hz)
        recording->timestamp_hz = pm4k_get_timestamp_hz(chips);
    return link_agents(recording, error);
}

enum pm4k_status pm4k_track_read(const struct pm4k_track *track, uint64_t offset, void *buffer,
                                 size_t capacity, size_t *bytes_read, struct pm4k_error *error)
{
    if (track->source.read && !track->read_at) {
        *bytes_read = 0;
        if (offset == 0 && track->is_consumed)
            return pm4k_fail(
                error, PM4K_ERR_INVALID,
                "the samples are streamed and were already read; open the recording again");
        /* The flag is state of the source, which a const track does not protect. */
        ((struct pm4k_track *)track)->is_consumed = true;
        return track->source.read(track->source.context, buffer, capacity, bytes_read, error);
    }
    size_t size = (size_t)pm4k_min(track->size - offset, capacity);
    *bytes_read = 0;
    if (track->read_at)
        PM4K_TRY(track->read_at(track->source.context, offset, buffer, size, error));
    else if (size)
        memcpy(buffer, track->bytes + offset, size);
    *bytes_read = size;
    return PM4K_OK;
}

bool pm4k_track_is_selected(const struct pm4k_track *track,
                            const struct pm4k_recording_options *options)
{
    bool matches_dispatch = options->dispatch_count == 0;
    for (size_t i = 0; i < options->dispatch_count; i++)
        matches_dispatch |= track->has_dispatch && track->dispatch == options->dispatches[i];
    return matches_dispatch &&
           (!options->has_agent || (track->has_agent && track->agent == options->agent)) &&
           (!options->has_process || (track->has_process && track->process == options->process));
}

enum pm4k_status pm4k_fail_empty_selection(const struct pm4k_recording_options *options,
                                           struct pm4k_error *error)
{
    pm4k_error_set(error, PM4K_ERR_INVALID, "has no samples");
    for (size_t i = 0; i < options->dispatch_count; i++)
        pm4k_error_append(error, " %s %" PRIu64, i ? "or" : "of dispatch", options->dispatches[i]);
    if (options->has_process)
        pm4k_error_append(error, " in process %" PRIu64, options->process);
    if (options->has_agent)
        pm4k_error_append(error, " on agent %" PRIu64, options->agent);
    pm4k_error_set_hint(error, PM4K_HINT_LIST_CONTENTS);
    return PM4K_ERR_INVALID;
}
