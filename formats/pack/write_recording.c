/* Converts a recording and its sample layout to .pm4k records. */
#include "formats/base/cleanup.h"
#include "writer.h"

#include <stdio.h>
#include <stdlib.h>

static void add_recording_record(struct pm4k_packer *packer, const struct pm4k_recording *recording)
{
    struct recording_record stored = {.name =
                                          packer->options.keep_names ? recording->name : nullptr,
                                      .chip = recording->chip,
                                      .candidate_chips = recording->candidate_chips,
                                      .chip_inferred = recording->chip_inferred,
                                      .interval = recording->interval,
                                      .interval_in_refclk = recording->interval_in_refclk,
                                      .timestamp_hz = recording->timestamp_hz,
                                      .xcc_count = recording->xcc_count,
                                      .sample_size = recording->sample_size,
                                      .is_raw = recording->is_raw,
                                      .has_irregular_steps = recording->has_irregular_steps};
    snprintf(stored.format, sizeof stored.format, "%s", recording->format ? recording->format : "");
    pm4k_pack_begin_record(packer, "recording");
    pm4k_pack_put_fields(packer, pm4k_recording_record_fields, &stored);
    pm4k_pack_end_record(packer);
}

/* Omits generated names, so that a reader that knows the chip can use the event names instead. */
static enum pm4k_status add_counters(struct pm4k_packer *packer,
                                     const struct pm4k_recording *recording)
{
    PM4K_AUTO_FREE struct counter_item *items = calloc(recording->counter_count + 1, sizeof *items);
    if (!items)
        return pm4k_fail_memory(&packer->failure);
    for (size_t i = 0; i < recording->counter_count; i++) {
        const struct pm4k_recorded_counter *counter = &recording->counters[i];
        items[i] = (struct counter_item){.name = counter->has_event_name ? counter->name : nullptr,
                                         .block = counter->block,
                                         .event = counter->event,
                                         .instance = counter->instance,
                                         .chip_unit_count = counter->chip_unit_count,
                                         .unit = counter->unit,
                                         .description = counter->description,
                                         .is_ratio = counter->is_ratio,
                                         .formula = counter->formula,
                                         .series_count = counter->series_count};
    }
    pm4k_pack_begin_record(packer, "counters");
    pm4k_pack_put_columns(packer, pm4k_counter_item_fields, items, recording->counter_count,
                          sizeof *items);
    pm4k_pack_end_record(packer);
    return PM4K_OK;
}

static enum pm4k_status add_series(struct pm4k_packer *packer,
                                   const struct pm4k_recording *recording)
{
    PM4K_AUTO_FREE struct series_item *items = calloc(recording->series_count + 1, sizeof *items);
    if (!items)
        return pm4k_fail_memory(&packer->failure);
    for (size_t i = 0; i < recording->series_count; i++) {
        const struct pm4k_series *series = &recording->series[i];
        uint32_t previous_offset = i ? series[-1].offset : 0;
        items[i] = (struct series_item){.offset_step = (int32_t)(series->offset - previous_offset),
                                        .storage = series->storage,
                                        .se = series->se,
                                        .sa = series->sa,
                                        .wgp = series->wgp};
    }
    pm4k_pack_begin_record(packer, "series");
    pm4k_pack_put_columns(packer, pm4k_series_item_fields, items, recording->series_count,
                          sizeof *items);
    pm4k_pack_end_record(packer);
    return PM4K_OK;
}

static void add_diagnostic(struct pm4k_packer *packer, const struct pm4k_diagnostic *diagnostic)
{
    struct diagnostic_record stored = {.message = diagnostic->message};
    snprintf(stored.rule, sizeof stored.rule, "%s", diagnostic->rule);
    if (pm4k_pack_hint_names[diagnostic->hint])
        snprintf(stored.hint, sizeof stored.hint, "%s", pm4k_pack_hint_names[diagnostic->hint]);
    pm4k_pack_begin_record(packer, "remark");
    pm4k_pack_put_fields(packer, pm4k_diagnostic_record_fields, &stored);
    pm4k_pack_end_record(packer);
}

static void add_agent(struct pm4k_packer *packer, const struct pm4k_agent *agent)
{
    struct agent_record stored = {
        .has_handle = agent->has_handle, .handle = agent->handle, .chip = agent->chip};
    if (!agent->chip && !agent->product[0] && agent->property_count == 0)
        return;
    memcpy(stored.product, agent->product, sizeof stored.product);
    pm4k_pack_begin_record(packer, "agent");
    pm4k_pack_put_fields(packer, pm4k_agent_record_fields, &stored);
    pm4k_pack_end_record(packer);
    for (size_t i = 0; i < agent->property_count; i++) {
        const struct pm4k_agent_property *source = &agent->properties[i];
        /* The hive ID identifies the machine. */
        if (source->value >= 0x1p64 ||
            (!packer->options.keep_names && strcmp(source->name, "hive_id") == 0))
            continue;
        struct property_record property = {.value = (uint64_t)source->value};
        snprintf(property.name, sizeof property.name, "%s", source->name);
        pm4k_pack_begin_record(packer, "property");
        pm4k_pack_put_fields(packer, pm4k_property_record_fields, &property);
        pm4k_pack_end_record(packer);
    }
}

/* `process_index` replaces the PID unless names are kept. */
static void add_track(struct pm4k_packer *packer, const struct pm4k_track *track,
                      uint64_t process_index, size_t row_size)
{
    const struct track_record stored = {.file = packer->options.keep_names ? track->name : nullptr,
                                        .xcc = track->xcc,
                                        .has_dispatch = track->has_dispatch,
                                        .dispatch = track->dispatch,
                                        .has_agent = track->has_agent,
                                        .agent = track->agent,
                                        .has_process = track->has_process,
                                        .process = packer->options.keep_names ? track->process
                                                                              : process_index,
                                        .lost_data = track->lost_data,
                                        .kernel = track->kernel,
                                        .has_section = true};
    pm4k_pack_begin_record(packer, "track");
    pm4k_pack_put_fields(packer, pm4k_track_record_fields, &stored);
    pm4k_pack_defer_section(packer,
                            (struct deferred_section){.track = track, .row_size = row_size});
    pm4k_pack_end_record(packer);
}

enum pm4k_status pm4k_packer_add_recording(struct pm4k_packer *packer,
                                           const struct pm4k_recording *recording,
                                           struct pm4k_error *error)
{
    if (packer->has_recording)
        return pm4k_fail(error, PM4K_ERR_INVALID, "a .pm4k file contains at most one recording");
    packer->has_recording = true;
    add_recording_record(packer, recording);
    if (add_counters(packer, recording) != PM4K_OK || add_series(packer, recording) != PM4K_OK)
        return pm4k_pack_get_status(packer, error);
    for (size_t i = 0; i < recording->diagnostics.count; i++)
        add_diagnostic(packer, &recording->diagnostics.items[i]);
    for (size_t i = 0; i < recording->agent_count; i++)
        add_agent(packer, &recording->agents[i]);
    for (size_t i = 0, process_index = 0; i < recording->track_count; i++) {
        process_index += i && recording->tracks[i].process != recording->tracks[i - 1].process;
        add_track(packer, &recording->tracks[i], process_index, recording->sample_size);
    }
    return pm4k_pack_get_status(packer, error);
}
