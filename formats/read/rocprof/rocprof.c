/* Converts rocprofv3's JSON, CSV or database to a recording. */
#include "rocprof.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"

#include "formats/base/io/input.h"
#include "formats/read/recording_formats.h"
#include "json.h"
#include "profile.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool pm4k_is_rocprof_json(const uint8_t *head, size_t size)
{
    static const char key[] = "\"" ROCPROF_TOP_KEY "\"";
    size_t leading_size = pm4k_json_count_leading_bytes(head, size);
    return leading_size < size && head[leading_size] && strchr("{[/", head[leading_size]) &&
           memmem(head, size, key, sizeof key - 1);
}

bool pm4k_is_rocprof(const uint8_t *head, size_t size)
{
    return pm4k_is_rocprof_json(head, size) || pm4k_is_profile_database(head, size) ||
           pm4k_is_profile_csv(head, size);
}

/* Returns the mean of the nonzero SQ_CYCLES values in a sample, or 0 if there are none. */
static double get_mean_cycles(const struct pm4k_series *series, size_t count, const uint8_t *sample)
{
    double sum = 0;
    size_t nonzero_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = pm4k_load_le64(sample + series[i].offset);
        if (series[i].storage == PM4K_STORED_64 && value && value < PM4K_STORED_ABSENT) {
            sum += (double)value;
            nonzero_count++;
        }
    }
    return nonzero_count ? sum / (double)nonzero_count : 0;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return pm4k_compare(a, b);
}

struct missed_windows {
    const struct pm4k_series *series; /* of SQ_CYCLES */
    size_t series_count;
    uint64_t sample_count;
    uint64_t window_count;
    char first_description[128];
};

/* As in AMD's viewer, a sample that includes missed windows has close to an integer multiple of the
 * median cycle count. The first sample of a track is exempt, because it may have any duration. */
static void find_missed_windows(const struct pm4k_track *track, size_t sample_size,
                                struct missed_windows *missed)
{
    constexpr size_t MAX_MEDIAN_SAMPLES = 1024;
    double cycle_counts[MAX_MEDIAN_SAMPLES];
    size_t row_count = track->size / sample_size;
    size_t count = 0;
    for (size_t row = 0; row < row_count; row += row_count / MAX_MEDIAN_SAMPLES + 1) {
        cycle_counts[count] =
            get_mean_cycles(missed->series, missed->series_count, track->bytes + row * sample_size);
        count += cycle_counts[count] > 0;
    }
    qsort(cycle_counts, count, sizeof *cycle_counts, compare_doubles);
    for (size_t row = 1; row < row_count && count; row++) {
        const uint8_t *sample = track->bytes + row * sample_size;
        double ratio = get_mean_cycles(missed->series, missed->series_count, sample) /
                       cycle_counts[(count - 1) / 2];
        double window_count = round(ratio);
        if (window_count < 2 || window_count > UINT32_MAX || fabs(ratio - window_count) >= 0.2)
            continue;
        missed->window_count += (uint64_t)window_count - 1;
        if (missed->sample_count++)
            continue;
        uint64_t timestamp = pm4k_load_le64(sample);
        char dispatch[40] = "";
        if (track->has_dispatch)
            snprintf(dispatch, sizeof dispatch, " of dispatch %" PRIu64, track->dispatch);
        snprintf(missed->first_description, sizeof missed->first_description,
                 "the sample at timestamp %" PRIu64 " on XCC %u%s covers %.0f windows", timestamp,
                 track->xcc, dispatch, window_count);
    }
}

/* Requires SQ_CYCLES to count the clock of the interval without gating, which excludes gfx12. */
static enum pm4k_status diagnose_missed_windows(struct pm4k_recording *recording,
                                                struct pm4k_error *error)
{
    struct missed_windows missed = {};
    for (size_t i = 0; i < recording->series_count; i++)
        if (strcmp(recording->counters[recording->series[i].counter].name, "SQ_CYCLES") == 0 &&
            missed.series_count++ == 0)
            missed.series = &recording->series[i];
    if (!missed.series || missed.series->wgp != PM4K_NO_INDEX || recording->interval_in_refclk ||
        (recording->chip && recording->chip->generation >= PM4K_GFX12))
        return PM4K_OK;
    for (size_t i = 0; i < recording->track_count; i++)
        find_missed_windows(&recording->tracks[i], recording->sample_size, &missed);
    if (missed.sample_count == 0)
        return PM4K_OK;
    return pm4k_recording_add_diagnostic(
        recording, "missed-window", error,
        "%s, according to SQ_CYCLES (affected samples: %" PRIu64 "; missed windows: %" PRIu64
        ")\ntotals are correct, but peaks are too high; use a longer interval",
        missed.first_description, missed.sample_count, missed.window_count);
}

static enum pm4k_status fail_empty(const struct rocprof_file *file,
                                   const struct pm4k_recording_options *options,
                                   struct pm4k_error *error)
{
    if (file->unselected_record_count)
        return pm4k_fail_empty_selection(options, error);
    if (file->has_other_kind)
        return pm4k_fail_profile_kind(true, error);
    if (file->incomplete_record_count)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "no SPM record has all of counter_id, instance_id, timestamp and value, "
                         "with the first three as integers");
    return pm4k_fail(
        error, PM4K_ERR_FORMAT,
        "has no SPM records; record with rocprofv3 --spm-beta-enabled --spm COUNTER...");
}

static enum pm4k_status build_recording(struct rocprof_file *file,
                                        const struct pm4k_recording_options *options,
                                        struct pm4k_recording *recording, struct pm4k_error *error)
{
    PM4K_TRY(pm4k_rocprof_select_process(file, options, error));
    if (file->batches.count == 0)
        return fail_empty(file, options, error);
    recording->interval = file->interval <= UINT32_MAX ? (uint32_t)file->interval : 0;
    recording->interval_in_refclk = file->interval_in_refclk;
    PM4K_TRY(pm4k_rocprof_add_agents(file, recording, error));
    PM4K_AUTO_FREE struct rocprof_unit *units = nullptr;
    PM4K_TRY(pm4k_rocprof_declare_counters(file, recording, &units, error));
    PM4K_TRY(pm4k_rocprof_add_tracks(file, units, options->max_size, recording, error));
    if (file->incomplete_record_count)
        PM4K_TRY(pm4k_recording_add_diagnostic(recording, "damaged-file", error,
                                               "records skipped because counter_id, instance_id, "
                                               "timestamp or value is missing or invalid: %" PRIu64,
                                               file->incomplete_record_count));
    return diagnose_missed_windows(recording, error);
}

enum pm4k_status pm4k_read_rocprof(struct pm4k_input **input,
                                   const struct pm4k_recording_options *options,
                                   struct pm4k_recording *recording, struct pm4k_error *error)
{
    const uint8_t *head;
    size_t size;
    PM4K_TRY(pm4k_input_peek(*input, RECORDING_HEAD_SIZE, &head, &size, error));
    pm4k_profile_reader *read = pm4k_is_rocprof_json(head, size)       ? nullptr
                                : pm4k_is_profile_database(head, size) ? pm4k_profile_read_database
                                : pm4k_is_profile_csv(head, size)      ? pm4k_profile_read_csv
                                                                       : nullptr;
    [[gnu::cleanup(pm4k_rocprof_release)]] struct rocprof_file file;
    struct pm4k_error cause;
    enum pm4k_status status =
        read ? pm4k_rocprof_collect_samples(*input, read, options, &file, &cause)
             : pm4k_rocprof_parse(*input, options, false, &file, &cause);
    if (status == PM4K_ERR_CORRUPT && file.records.count == 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "%s, before any SPM record was read; copy the file again", cause.message);
    if (status == PM4K_ERR_CORRUPT)
        PM4K_TRY(pm4k_recording_add_diagnostic(recording, "damaged-file", error,
                                               "%s; the %zu preceding records are used",
                                               cause.message, file.records.count));
    else if (status != PM4K_OK)
        return pm4k_fail_with_hint(error, status, cause.hint, "%s", cause.message);
    return build_recording(&file, options, recording, error);
}
