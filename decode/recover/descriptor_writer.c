/* Writes the layout of a sample: the word offsets and the depth of each counter. */
#include "descriptor.h"
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"

#include <inttypes.h>

static unsigned get_depth(const struct pm4k_series *series)
{
    return series->storage == PM4K_STORED_SPLIT_32 ? 32 : 16;
}

static void write_index_json(struct pm4k_json *json, const char *key, int32_t index)
{
    pm4k_json_write_optional_uint(json, key, index >= 0, (uint64_t)index);
}

static void write_counter_json(struct pm4k_json *json, const struct pm4k_recording *recording,
                               size_t index)
{
    const struct pm4k_recorded_counter *counter = &recording->counters[index];
    const struct pm4k_series *series = recording->series + counter->first_series;
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_uint(json, "index", index);
    pm4k_json_write_string(json, "counter", counter->name);
    pm4k_json_write_string(json, "block", counter->block);
    write_index_json(json, "instance", counter->instance);
    write_index_json(json, "event", counter->event);
    pm4k_json_write_uint(json, "depth", get_depth(series));
    pm4k_json_begin_array(json, "columns");
    for (uint32_t i = 0; i < counter->series_count; i++) {
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_uint(json, "word", series[i].offset / 2);
        write_index_json(json, "se", series[i].se);
        write_index_json(json, "sa", series[i].sa);
        write_index_json(json, "wgp", series[i].wgp);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
    pm4k_json_end_object(json);
}

static void write_json(struct pm4k_output *output, const struct pm4k_recording *recording)
{
    struct pm4k_json json = {.output = output};
    pm4k_json_begin_record(&json, "descriptor");
    pm4k_json_write_string(&json, "file", recording->name);
    pm4k_json_write_uint(&json, "sample_bytes", recording->sample_size);
    pm4k_json_write_uint(&json, "xccs", recording->xcc_count);
    pm4k_json_begin_array(&json, "counters");
    for (size_t i = 0; i < recording->counter_count; i++)
        write_counter_json(&json, recording, i);
    pm4k_json_end_array(&json);
    pm4k_json_end_record(&json);
}

static void write_counter_text(struct pm4k_output *output, const struct pm4k_recording *recording,
                               size_t index)
{
    const struct pm4k_recorded_counter *counter = &recording->counters[index];
    const struct pm4k_series *series = recording->series + counter->first_series;
    pm4k_output_printf(output, "%5zu  %5u  ", index, get_depth(series));
    for (uint32_t i = 0; i < counter->series_count; i++)
        pm4k_output_printf(output, "%s%" PRIu32, i ? "," : "", series[i].offset / 2);
    if (counter->block) {
        pm4k_output_string(output, "  ");
        pm4k_output_text(output, counter->name);
    }
    if (counter->block && counter->instance >= 0)
        pm4k_output_printf(output, "[%" PRId32 "]", counter->instance);
    pm4k_output_string(output, "\n");
}

void pm4k_write_sample_layout(struct pm4k_output *output, const struct pm4k_recording *recording,
                              enum pm4k_format format)
{
    if (format == PM4K_FORMAT_JSON) {
        write_json(output, recording);
        return;
    }
    pm4k_output_text(output, recording->name);
    pm4k_output_printf(output,
                       ": descriptor, entries %zu, sample_bytes %" PRIu32 ", xccs %" PRIu32
                       "\nentry  depth  word offsets in a sample\n",
                       recording->counter_count, recording->sample_size, recording->xcc_count);
    for (size_t i = 0; i < recording->counter_count; i++)
        write_counter_text(output, recording, i);
}
