/* Converts recording, counters, series, remark and track records to the recording model. */
#include "formats/base/cleanup.h"
#include "reader.h"

#include <stdlib.h>
#include <string.h>

static enum pm4k_status read_recording_record(struct pack_reader *reader,
                                              const struct pack_record *record,
                                              struct pack_samples *samples)
{
    struct pm4k_recording *recording = samples->recording;
    if (samples->is_present)
        return pm4k_pack_fail_malformed(reader, "duplicate recording record");
    samples->is_present = true;
    struct recording_record stored = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_recording_record_fields, &stored);
    free(stored.name);
    PM4K_TRY(status);
    const char *format = pm4k_recording_find_format(stored.format);
    if (format)
        recording->format = format;
    recording->chip = stored.chip;
    recording->candidate_chips = stored.candidate_chips;
    recording->chip_inferred = stored.chip_inferred;
    recording->interval = stored.interval;
    recording->interval_in_refclk = stored.interval_in_refclk;
    recording->timestamp_hz = stored.timestamp_hz;
    recording->xcc_count = stored.xcc_count;
    recording->sample_size = stored.sample_size;
    recording->is_raw = stored.is_raw;
    recording->has_irregular_steps = stored.has_irregular_steps;
    return PM4K_OK;
}

static enum pm4k_status read_counters_record(struct pack_reader *reader,
                                             const struct pack_record *record,
                                             struct pack_samples *samples)
{
    if (samples->counters)
        return pm4k_pack_fail_malformed(reader, "duplicate counters record");
    void *items = nullptr;
    enum pm4k_status status =
        pm4k_pack_decode_columns(reader, record, pm4k_counter_item_fields,
                                 sizeof *samples->counters, &items, &samples->counter_count);
    samples->counters = items;
    return status;
}

void pm4k_pack_free_counters(struct pack_samples *samples)
{
    for (size_t i = 0; i < samples->counter_count; i++)
        pm4k_pack_free_text(pm4k_counter_item_fields, &samples->counters[i]);
    free(samples->counters);
}

static enum pm4k_status add_counters(struct pack_reader *reader, struct pack_samples *samples,
                                     const struct series_item *series, size_t series_count)
{
    size_t next = 0;
    uint32_t offset = 0;
    for (size_t i = 0; i < samples->counter_count; i++) {
        const struct counter_item *stored = &samples->counters[i];
        const struct pm4k_recorded_counter counter = {.name = stored->name,
                                                      .block = stored->block,
                                                      .event = stored->event,
                                                      .instance = stored->instance,
                                                      .chip_unit_count = stored->chip_unit_count,
                                                      .unit = stored->unit,
                                                      .description = stored->description,
                                                      .is_ratio = stored->is_ratio,
                                                      .formula = stored->formula};
        if (!pm4k_recording_add_counter(samples->recording, &counter))
            return pm4k_fail_memory(&reader->failure);
        if (stored->series_count > series_count - next)
            return pm4k_pack_fail_malformed(reader, "a counter's series are missing");
        for (size_t end = next + stored->series_count; next < end; next++) {
            const struct series_item *item = &series[next];
            offset += (uint32_t)item->offset_step;
            if (offset == 0 && !samples->recording->is_raw)
                return pm4k_pack_fail_malformed(reader, "a series overlaps the timestamp");
            const struct pm4k_series added = {.offset = offset,
                                              .se = item->se,
                                              .sa = item->sa,
                                              .wgp = item->wgp,
                                              .storage = (uint8_t)item->storage};
            if (!pm4k_recording_add_series(samples->recording, added))
                return pm4k_fail_memory(&reader->failure);
        }
    }
    return next == series_count ? PM4K_OK
                                : pm4k_pack_fail_malformed(reader, "a series has no counter");
}

static enum pm4k_status read_series_record(struct pack_reader *reader,
                                           const struct pack_record *record,
                                           struct pack_samples *samples)
{
    if (samples->has_series)
        return pm4k_pack_fail_malformed(reader, "duplicate series record");
    PM4K_AUTO_FREE void *series = nullptr;
    size_t count = 0;
    PM4K_TRY(pm4k_pack_decode_columns(reader, record, pm4k_series_item_fields,
                                      sizeof(struct series_item), &series, &count));
    PM4K_TRY(add_counters(reader, samples, series, count));
    samples->has_series = true;
    return PM4K_OK;
}

static enum pm4k_hint find_hint(const char *name)
{
    for (enum pm4k_hint hint = 0; hint < PM4K_HINT_COUNT; hint++)
        if (pm4k_pack_hint_names[hint] && strcmp(name, pm4k_pack_hint_names[hint]) == 0)
            return hint;
    return PM4K_HINT_NONE;
}

static enum pm4k_status read_diagnostic_record(struct pack_reader *reader,
                                               const struct pack_record *record,
                                               struct pm4k_recording *recording)
{
    struct diagnostic_record diagnostic = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_diagnostic_record_fields, &diagnostic);
    if (status == PM4K_OK && diagnostic.message)
        status = pm4k_recording_add_hinted_diagnostic(recording, diagnostic.rule,
                                                      find_hint(diagnostic.hint), &reader->failure,
                                                      "%s", diagnostic.message);
    free(diagnostic.message);
    return status;
}

static enum pm4k_status read_agent_record(struct pack_reader *reader,
                                          const struct pack_record *record,
                                          struct pm4k_recording *recording)
{
    struct agent_record stored = {};
    size_t previous_count = recording->agent_count;
    PM4K_TRY(pm4k_pack_decode_fields(reader, record, pm4k_agent_record_fields, &stored));
    struct pm4k_agent *agent =
        pm4k_recording_add_agent(recording, stored.has_handle, stored.handle);
    if (!agent)
        return pm4k_fail_memory(&reader->failure);
    agent->chip = stored.chip;
    memcpy(agent->product, stored.product, sizeof agent->product);
    if (recording->agent_count == previous_count || recording->agent_count > PM4K_MAX_AGENTS)
        return pm4k_pack_fail_malformed(reader, "duplicate or too many agent records");
    return PM4K_OK;
}

static enum pm4k_status read_property_record(struct pack_reader *reader,
                                             const struct pack_record *record,
                                             struct pm4k_recording *recording)
{
    constexpr size_t MAX_PROPERTY_COUNT = 256;
    struct property_record stored = {};
    PM4K_TRY(pm4k_pack_decode_fields(reader, record, pm4k_property_record_fields, &stored));
    struct pm4k_agent *agent =
        recording->agent_count ? &recording->agents[recording->agent_count - 1] : nullptr;
    if (!agent || agent->property_count == MAX_PROPERTY_COUNT)
        return pm4k_pack_fail_malformed(reader,
                                        "a property has no agent, or its agent has too many");
    return pm4k_agent_set_property(agent, stored.name, (double)stored.value)
               ? PM4K_OK
               : pm4k_fail_memory(&reader->failure);
}

static enum pm4k_status read_track_record(struct pack_reader *reader,
                                          const struct pack_record *record,
                                          const struct pack_samples *samples)
{
    struct track_record stored = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_track_record_fields, &stored);
    PM4K_AUTO_FREE char *file = stored.file;
    PM4K_AUTO_FREE char *kernel = stored.kernel;
    PM4K_TRY(status);
    const struct pm4k_track attributes = {.xcc = stored.xcc,
                                          .has_dispatch = stored.has_dispatch,
                                          .dispatch = stored.dispatch,
                                          .has_agent = stored.has_agent,
                                          .agent = stored.agent,
                                          .has_process = stored.has_process,
                                          .process = stored.process,
                                          .lost_data = stored.lost_data,
                                          .size = UINT64_MAX};
    if (samples->options && !pm4k_track_is_selected(&attributes, samples->options))
        return PM4K_OK;
    if (!stored.has_section)
        return pm4k_pack_fail_malformed(reader, "a track has no streamed section");
    struct pm4k_track *track = pm4k_recording_add_track(samples->recording, stored.xcc);
    if (!track)
        return pm4k_fail_memory(&reader->failure);
    *track = attributes;
    track->name = pm4k_steal_pointer(&file);
    track->kernel = pm4k_steal_pointer(&kernel);
    return pm4k_pack_open_section(reader, &track->source, nullptr);
}

enum pm4k_status pm4k_pack_apply_recording_record(struct pack_reader *reader,
                                                  const struct pack_record *record,
                                                  struct pack_samples *samples)
{
    const struct cbor_view *type = &record->type;
    if (pm4k_cbor_equals_text(type, "recording"))
        return read_recording_record(reader, record, samples);
    if (!samples->is_present)
        return PM4K_OK;
    if (pm4k_cbor_equals_text(type, "counters"))
        return read_counters_record(reader, record, samples);
    if (pm4k_cbor_equals_text(type, "series"))
        return read_series_record(reader, record, samples);
    if (pm4k_cbor_equals_text(type, "agent"))
        return read_agent_record(reader, record, samples->recording);
    if (pm4k_cbor_equals_text(type, "property"))
        return read_property_record(reader, record, samples->recording);
    if (pm4k_cbor_equals_text(type, "remark"))
        return read_diagnostic_record(reader, record, samples->recording);
    return pm4k_cbor_equals_text(type, "track") ? read_track_record(reader, record, samples)
                                                : PM4K_OK;
}
