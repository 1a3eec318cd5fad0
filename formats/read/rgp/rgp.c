/* Converts an .rgp file to a recording, which transposes its columns into rows. */
#include "rgp.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/read/recording_formats.h"

#include <stdlib.h>

static enum pm4k_status fail_without_spm(const struct rgp_file *file)
{
    constexpr size_t MAX_LISTED_NAMES = 16;
    const char *names[MAX_LISTED_NAMES];
    size_t counts[MAX_LISTED_NAMES] = {};
    size_t name_count = 0;
    size_t other_count = 0;
    for (size_t i = 0; i < file->chunks.count; i++) {
        size_t k = 0;
        while (k < name_count && !rgp_chunk_has_name(&file->chunks.items[i], names[k]))
            k++;
        if (k == name_count && k < MAX_LISTED_NAMES)
            names[name_count++] = file->chunks.items[i].name;
        ++*(k < MAX_LISTED_NAMES ? &counts[k] : &other_count);
    }
    pm4k_error_set(file->error, PM4K_ERR_FORMAT, "has no SPM data; it contains %s",
                   name_count ? "the chunks" : "no chunks");
    for (size_t k = 0; k < name_count; k++) {
        pm4k_error_append(file->error, "%s %s", k ? "," : "", names[k]);
        if (counts[k] > 1)
            pm4k_error_append(file->error, " (%zu)", counts[k]);
    }
    if (other_count)
        pm4k_error_append(file->error, " and %zu more", other_count);
    pm4k_error_append(file->error, ". Capture with counters on (RADV_THREAD_TRACE_CACHE_COUNTERS=1,"
                                   " or \"Collect counters\" in Radeon Developer Panel)");
    return PM4K_ERR_FORMAT;
}

static enum pm4k_status select_session(const struct rgp_file *file,
                                       const struct pm4k_recording_options *options,
                                       const struct pm4k_chunk **start)
{
    uint64_t requested_index = options->has_agent ? options->agent : 0;
    size_t count = 0;
    *start = nullptr;
    for (size_t i = 0; i < file->chunks.count; i++)
        if ((file->is_rdf ? pm4k_rdf_starts_session
                          : pm4k_sqtt_starts_session)(file, &file->chunks.items[i]) &&
            count++ == requested_index)
            *start = &file->chunks.items[i];
    if (count == 0) {
        PM4K_TRY(pm4k_rdf_check_trace_errors(file));
        return fail_without_spm(file);
    }
    if (!*start || (count > 1 && !options->has_agent))
        return pm4k_fail_with_hint(file->error,
                                   options->has_agent ? PM4K_ERR_INVALID : PM4K_ERR_AMBIGUOUS,
                                   PM4K_HINT_AGENT, "has %zu SPM session%s, numbered from 0 to %zu",
                                   count, count > 1 ? "s" : "", count - 1);
    return PM4K_OK;
}

/* The PCI device ID takes precedence, unless the graphics IP version contradicts or narrows it. */
static const struct pm4k_chip *identify_chip(const struct rgp_gpu *gpu)
{
    const struct pm4k_chip *product = pm4k_chip_find_by_pci_id(gpu->device_id);
    return product && (!gpu->target || !(product->members & ~gpu->target->members)) ? product
                                                                                    : gpu->target;
}

static const struct rgp_column *get_column(const struct rgp_session *session, size_t index)
{
    if (index == 0)
        return &session->timestamps;
    return --index < session->counters.count
               ? &session->counters.items[index].values
               : &session->derived.items[index - session->counters.count].values;
}

/* Inlined with a constant `width`, so that each value is copied by one instruction. */
static inline void scatter_column(const uint8_t *values, size_t count, size_t width, uint8_t *rows,
                                  size_t row_size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(rows + i * row_size, values + i * width, width);
}

/* The transposition is tiled: a group of columns fills GROUP_BYTES of each row, and TILE_ROWS rows
 * stay in the cache until the group is complete. */
constexpr size_t GROUP_BYTES = 128;
constexpr size_t TILE_ROWS = 128;

static void scatter_column_group(const struct rgp_session *session, size_t first, size_t end,
                                 const uint8_t *values, uint8_t *rows)
{
    size_t sample_count = session->sample_count;
    size_t row_size = session->recording->sample_size;
    for (size_t row = 0; row < sample_count; row += TILE_ROWS) {
        size_t count = pm4k_min(sample_count - row, TILE_ROWS);
        size_t group_offset = 0;
        for (size_t i = first; i < end; i++) {
            size_t width = get_column(session, i)->width;
            const uint8_t *source = values + group_offset * sample_count + row * width;
            uint8_t *destination = rows + row * row_size + group_offset;
            if (width == 2)
                scatter_column(source, count, 2, destination, row_size);
            else if (width == 4)
                scatter_column(source, count, 4, destination, row_size);
            else
                scatter_column(source, count, 8, destination, row_size);
            group_offset += width;
        }
    }
}

/* Relies on the series being contiguous, in the order of the columns. */
static enum pm4k_status fill_rows(const struct rgp_session *session, uint8_t *values, uint8_t *rows)
{
    size_t column_count = 1 + session->counters.count + session->derived.count;
    size_t sample_count = session->sample_count;
    for (size_t first = 0, end = 0; first < column_count; first = end) {
        size_t group_size = 0;
        for (; end < column_count && group_size + get_column(session, end)->width <= GROUP_BYTES;
             end++) {
            const struct rgp_column *column = get_column(session, end);
            PM4K_TRY(pm4k_rgp_read_data(session->file, column->chunk, column->offset,
                                        values + group_size * sample_count,
                                        column->width * sample_count));
            group_size += column->width;
        }
        scatter_column_group(session, first, end, values, rows);
        rows += group_size;
    }
    return PM4K_OK;
}

/* Overlapping columns would let a small file allocate gigabytes. */
static enum pm4k_status check_overlap(const struct rgp_session *session)
{
    uint64_t stored_size = 0;
    for (size_t i = 0; i <= session->counters.count + session->derived.count; i++) {
        const struct rgp_column *column = get_column(session, i);
        stored_size += column->chunk->compression ? column->chunk->stored_size
                                                  : (uint64_t)column->width * session->sample_count;
        if (stored_size > session->file->size)
            return pm4k_rgp_fail_malformed(session->file, column->chunk, "its counters overlap");
    }
    return PM4K_OK;
}

static enum pm4k_status read_samples(const struct rgp_session *session)
{
    const struct rgp_file *file = session->file;
    size_t row_size = session->recording->sample_size;
    uint64_t size = (uint64_t)session->sample_count * row_size;
    if (size > file->max_size)
        return pm4k_fail_max_size(file->error, file->max_size);
    PM4K_TRY(check_overlap(session));
    struct pm4k_track *track = pm4k_recording_add_track(session->recording, 0);
    if (!track)
        return pm4k_fail_memory(file->error);
    track->bytes = malloc(size + 1);
    track->size = size;
    PM4K_AUTO_FREE uint8_t *values =
        malloc(pm4k_min(row_size, GROUP_BYTES) * session->sample_count + 1);
    return track->bytes && values ? fill_rows(session, values, track->bytes)
                                  : pm4k_fail_memory(file->error);
}

static enum pm4k_status add_agent(const struct rgp_session *session)
{
    const struct rgp_gpu *gpu = &session->gpu;
    const struct pm4k_chip *chip = session->recording->chip;
    struct pm4k_topology topology = {.xcc_count = 1, .cu_count = (uint16_t)gpu->cu_count};
    if (chip && gpu->se_count <= PM4K_MAX_SE) {
        topology.se_per_xcc = (uint16_t)gpu->se_count;
        topology.sa_per_se = chip->topology.sa_per_se;
    }
    struct pm4k_agent *agent = pm4k_recording_add_agent(session->recording, false, 0);
    return agent && pm4k_agent_set_topology(agent, topology)
               ? PM4K_OK
               : pm4k_fail_memory(session->file->error);
}

/* The session has been read, so an error of the driver means that only a part is missing. */
static enum pm4k_status report_trace_errors(const struct rgp_session *session)
{
    struct pm4k_error cause;
    struct rgp_file file = *session->file;
    file.error = &cause;
    enum pm4k_status status = pm4k_rdf_check_trace_errors(&file);
    if (status == PM4K_ERR_FORMAT)
        return pm4k_recording_add_diagnostic(session->recording, "damaged-file",
                                             session->file->error, "%s", cause.message);
    return status == PM4K_OK ? PM4K_OK
                             : pm4k_fail(session->file->error, status, "%s", cause.message);
}

static enum pm4k_status read_session(struct rgp_session *session,
                                     const struct pm4k_recording_options *options)
{
    const struct rgp_file *file = session->file;
    struct pm4k_recording *recording = session->recording;
    const struct pm4k_chunk *start;
    if (options->dispatch_count || options->has_process)
        return pm4k_fail_with_hint(
            file->error, PM4K_ERR_INVALID, PM4K_HINT_TIME_WINDOW,
            "the samples of an .rgp file are not split by dispatch or process");
    PM4K_TRY(select_session(file, options, &start));
    PM4K_TRY((file->is_rdf ? pm4k_rdf_read_session : pm4k_sqtt_read_session)(session, start));
    recording->chip = identify_chip(&session->gpu);
    recording->timestamp_hz = session->gpu.timestamp_hz;
    recording->xcc_count = 1;
    /* The interval and the timestamps use different clocks. */
    recording->has_irregular_steps = true;
    PM4K_TRY(pm4k_rgp_declare_counters(session, recording->chip ? recording->chip : options->chip));
    PM4K_TRY(add_agent(session));
    PM4K_TRY(report_trace_errors(session));
    PM4K_TRY(pm4k_rgp_declare_derived(session));
    PM4K_TRY(read_samples(session));
    return pm4k_rgp_analyze_derived(session);
}

enum pm4k_status pm4k_read_rgp(struct pm4k_input **input,
                               const struct pm4k_recording_options *options,
                               struct pm4k_recording *recording, struct pm4k_error *error)
{
    struct rgp_file file;
    struct pm4k_error cause;
    enum pm4k_status status = pm4k_rgp_open(&file, *input, options->max_size, &cause);
    struct rgp_session session = {.file = &file, .recording = recording};
    file.error = error;
    /* A corrupt file is usable if the SPM chunks precede the corruption. */
    if (status == PM4K_OK)
        status = read_session(&session, options);
    else if (status == PM4K_ERR_CORRUPT && read_session(&session, options) == PM4K_OK)
        status =
            pm4k_recording_add_diagnostic(recording, "damaged-file", error, "%s", cause.message);
    else
        status = pm4k_fail_with_hint(error, status == PM4K_ERR_CORRUPT ? PM4K_ERR_FORMAT : status,
                                     cause.hint, "%s", cause.message);
    free(session.counters.items);
    free(session.derived.items);
    pm4k_rgp_close(&file);
    return status;
}
