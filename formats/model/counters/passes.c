/* Merges the passes of one workload into a recording that has the counters of all of them. Samples
 * are paired by index. The merged tracks stream from the passes, and widen all values to 64 bits.
 */
#include "passes.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/hash_map.h"
#include "formats/base/vector.h"

constexpr size_t BATCH_BYTES = 64 << 10;

struct track_input {
    const struct pm4k_track *track; /* null if the pass has no more samples on this track */
    uint64_t offset;
    uint64_t previous_timestamp;
};

struct merged_track {
    struct merger *merger;
    uint64_t row_count; /* produced so far */
    uint64_t previous_timestamp;
    bool is_finished;
    struct pm4k_error *error; /* the first failure of a pass, returned at the end; or null */
    struct track_input inputs[];
};

static void release_merger(struct merger *merger)
{
    if (--merger->reference_count)
        return;
    for (size_t i = 0; i < merger->pass_count; i++)
        pm4k_recording_free(merger->passes[i].recording);
    free(merger->series_sums);
    free(merger);
}
PM4K_DEFINE_CLEANUP(struct merger, release_merger)

static void close_track(void *context)
{
    struct merged_track *track = context;
    release_merger(track->merger);
    free(track->error);
    free(track);
}

/* Returns a value in the encoding of PM4K_STORED_64, or the bits of a double. */
static uint64_t load_wide_value(const uint8_t *bytes, enum pm4k_storage storage)
{
    constexpr size_t HIGH_HALF_OFFSET = 32;
    uint64_t value = pm4k_load_le(bytes, 2);
    switch (storage) {
    case PM4K_STORED_16:
        return value == UINT16_MAX ? UINT64_MAX : value;
    case PM4K_STORED_LOW_16:
        return value;
    case PM4K_STORED_SPLIT_32:
    case PM4K_STORED_32:
        value |= pm4k_load_le(bytes + (storage == PM4K_STORED_32 ? 2 : HIGH_HALF_OFFSET), 2) << 16;
        return value == UINT32_MAX ? UINT64_MAX : value;
    default:
        return pm4k_load_le64(bytes);
    }
}

/* Copies one sample of a pass to a merged row, or marks its values absent if `sample` is null. */
static void copy_values(const struct merger *merger, const struct pass *pass, const uint8_t *sample,
                        uint8_t *row)
{
    for (size_t i = 0; i < pass->recording->series_count; i++) {
        const struct pm4k_series *source = &pass->recording->series[i];
        const struct pm4k_series *destination = &merger->merged->series[pass->first_series + i];
        uint64_t value =
            sample ? load_wide_value(sample + source->offset, source->storage) : PM4K_STORED_ABSENT;
        if (value < PM4K_STORED_ABSENT && source->storage != PM4K_STORED_FLOAT64) {
            double float_value = (double)value;
            merger->series_sums[pass->first_series + i] += float_value;
            if (destination->storage == PM4K_STORED_FLOAT64)
                memcpy(&value, &float_value, sizeof value);
        }
        memcpy(row + destination->offset, &value, sizeof value);
    }
}

/* Keeps the first corruption for the end of the track, so that the other passes are still read. */
static enum pm4k_status defer_error(struct merged_track *track, const struct pass *pass,
                                    struct pm4k_error *cause, struct pm4k_error *error)
{
    pm4k_error_prefix(cause, "%s", pass->recording->name);
    if (cause->status != PM4K_ERR_CORRUPT)
        return pm4k_fail_with_hint(error, cause->status, cause->hint, "%s", cause->message);
    if (track->error)
        return PM4K_OK;
    track->error = malloc(sizeof *cause);
    if (!track->error)
        return pm4k_fail_memory(error);
    *track->error = *cause;
    return PM4K_OK;
}

/* Reads up to `capacity` samples of one pass into `samples`. */
static enum pm4k_status read_pass(struct merged_track *track, size_t pass_index, uint8_t *samples,
                                  size_t capacity, size_t *count, struct pm4k_error *error)
{
    struct pass *pass = &track->merger->passes[pass_index];
    struct track_input *input = &track->inputs[pass_index];
    size_t sample_size = pass->recording->sample_size;
    size_t size = 0;
    struct pm4k_error cause;
    *count = 0;
    if (!input->track)
        return PM4K_OK;
    enum pm4k_status status = pm4k_track_read(input->track, input->offset, samples,
                                              capacity * sample_size, &size, &cause);
    input->offset += size;
    *count = size / sample_size;
    pass->sample_count += *count;
    if (status == PM4K_OK && size % sample_size)
        status =
            pm4k_fail(&cause, PM4K_ERR_CORRUPT, "the last sample is truncated to %zu of %zu bytes",
                      size % sample_size, sample_size);
    if (status != PM4K_OK || *count < capacity)
        input->track = nullptr;
    return status == PM4K_OK ? PM4K_OK : defer_error(track, pass, &cause, error);
}

/* Produces up to `capacity` rows. A row has the timestamp of the first pass that has its sample. If
 * that changes, the timestamps continue with the steps of the longer pass. */
static enum pm4k_status merge_rows(struct merged_track *track, uint8_t *rows, size_t capacity,
                                   size_t *row_count, struct pm4k_error *error)
{
    const struct merger *merger = track->merger;
    size_t row_size = merger->merged->sample_size;
    *row_count = 0;
    for (size_t i = 0; i < merger->pass_count; i++) {
        const struct pass *pass = &merger->passes[i];
        size_t sample_size = pass->recording->sample_size;
        PM4K_AUTO_FREE uint8_t *samples = malloc(capacity * sample_size);
        size_t count;
        if (!samples)
            return pm4k_fail_memory(error);
        PM4K_TRY(read_pass(track, i, samples, capacity, &count, error));
        for (size_t row = 0; row < capacity; row++)
            copy_values(merger, pass, row < count ? samples + row * sample_size : nullptr,
                        rows + row * row_size);
        for (size_t row = 0; row < count; row++) {
            uint64_t timestamp = pm4k_load_le64(samples + row * sample_size);
            if (row == *row_count) {
                track->previous_timestamp += timestamp - track->inputs[i].previous_timestamp;
                memcpy(rows + (*row_count)++ * row_size, &track->previous_timestamp,
                       sizeof timestamp);
            }
            track->inputs[i].previous_timestamp = timestamp;
        }
    }
    return PM4K_OK;
}

/* `capacity` must be a multiple of the sample size, as it is for a scan. */
static enum pm4k_status read_track(void *context, void *buffer, size_t capacity, size_t *bytes_read,
                                   struct pm4k_error *error)
{
    struct merged_track *track = context;
    struct merger *merger = track->merger;
    size_t row_size = merger->merged->sample_size;
    size_t batch_size = pm4k_max(BATCH_BYTES / row_size, 1);
    *bytes_read = 0;
    if (capacity % row_size)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED, "merged passes can only be scanned");
    while (*bytes_read < capacity && !track->is_finished) {
        size_t requested_count = pm4k_min((capacity - *bytes_read) / row_size, batch_size);
        size_t row_count;
        PM4K_TRY(
            merge_rows(track, (uint8_t *)buffer + *bytes_read, requested_count, &row_count, error));
        *bytes_read += row_count * row_size;
        track->is_finished = row_count < requested_count;
        if (track->is_finished && --merger->unfinished_track_count == 0)
            PM4K_TRY(pm4k_report_pass_disagreements(merger, error));
    }
    if (!track->is_finished || !track->error)
        return PM4K_OK;
    return pm4k_fail_with_hint(error, PM4K_ERR_CORRUPT, track->error->hint, "%s",
                               track->error->message);
}

static enum pm4k_status merge_parameters(struct pm4k_recording *merged,
                                         const struct pm4k_recording *pass,
                                         struct pm4k_error *error)
{
    pm4k_chip_set chips = pm4k_recording_get_chips(merged);
    pm4k_chip_set pass_chips = pm4k_recording_get_chips(pass);
    if (chips && pass_chips && !(chips & pass_chips))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "%s: the pass is from %s, and an earlier pass from %s", pass->name,
                         pass->chip->name, merged->chip->name);
    if (merged->interval && pass->interval &&
        (merged->interval != pass->interval ||
         merged->interval_in_refclk != pass->interval_in_refclk))
        return pm4k_fail(
            error, PM4K_ERR_INVALID,
            "%s: the sample interval of %u clocks differs from that of an earlier pass "
            "(%u), so the samples cannot be paired",
            pass->name, pass->interval, merged->interval);
    if (pass_chips && (!chips || (chips & ~pass_chips && !(pass_chips & ~chips)))) {
        merged->chip = pass->chip;
        merged->candidate_chips = pass->candidate_chips;
        merged->chip_inferred = pass->chip_inferred;
    }
    if (!merged->interval) {
        merged->interval = pass->interval;
        merged->interval_in_refclk = pass->interval_in_refclk;
    }
    merged->timestamp_hz = merged->timestamp_hz ? merged->timestamp_hz : pass->timestamp_hz;
    merged->xcc_count = pm4k_max(merged->xcc_count, pass->xcc_count);
    merged->has_irregular_steps |= pass->has_irregular_steps;
    return PM4K_OK;
}

static enum pm4k_status add_counters(struct pm4k_recording *merged,
                                     const struct pm4k_recording *pass, uint32_t pass_index,
                                     struct pm4k_error *error)
{
    for (size_t i = 0; i < pass->counter_count; i++) {
        struct pm4k_recorded_counter counter = pass->counters[i];
        const struct pm4k_series *series = &pass->series[counter.first_series];
        /* A generated name such as "counter_0" denotes another event in each pass. */
        counter.name = counter.has_event_name ? counter.name : nullptr;
        counter.pass = pass_index;
        counter.may_wrap |= counter.series_count && series->storage == PM4K_STORED_LOW_16;
        if (!pm4k_recording_add_counter(merged, &counter))
            return pm4k_fail_memory(error);
        for (size_t k = 0; k < counter.series_count; k++) {
            struct pm4k_series wide = series[k];
            wide.offset = 0;
            wide.storage = wide.storage == PM4K_STORED_FLOAT64 || counter.formula
                               ? PM4K_STORED_FLOAT64
                               : PM4K_STORED_64;
            if (!pm4k_recording_add_series(merged, wide))
                return pm4k_fail_memory(error);
        }
    }
    for (size_t i = 0; i < pass->diagnostics.count; i++) {
        const struct pm4k_diagnostic *diagnostic = &pass->diagnostics.items[i];
        PM4K_TRY(pm4k_recording_add_hinted_diagnostic(merged, diagnostic->rule, diagnostic->hint,
                                                      error, "pass %u: %s", pass_index + 1,
                                                      diagnostic->message));
    }
    return PM4K_OK;
}

/* Agent handles and PIDs differ between runs, so both are paired by their order in the pass. */
struct track_matcher {
    struct pm4k_hash_map tracks;     /* (process index, agent index and XCC; dispatch) to track */
    PM4K_VECTOR(uint64_t) processes; /* the ID of each process index in the merged recording */
};

static void release_matcher(struct track_matcher *matcher)
{
    free(matcher->tracks.entries);
    free(matcher->processes.items);
}

static bool add_track(struct merger *merger, const struct pm4k_track *source, uint64_t process)
{
    struct pm4k_recording *merged = merger->merged;
    struct pm4k_track *track = pm4k_recording_add_track(merged, source->xcc);
    struct merged_track *state =
        track ? calloc(1, sizeof *state + merger->pass_count * sizeof *state->inputs) : nullptr;
    if (!state)
        return false;
    state->merger = merger;
    merger->reference_count++;
    merger->unfinished_track_count++;
    *track = (struct pm4k_track){.xcc = source->xcc,
                                 .has_agent = merged->agents[source->agent_index].has_handle,
                                 .agent = merged->agents[source->agent_index].handle,
                                 .has_process = source->has_process,
                                 .process = process,
                                 .has_dispatch = source->has_dispatch,
                                 .dispatch = source->dispatch,
                                 .kernel = source->kernel ? strdup(source->kernel) : nullptr,
                                 .source = {read_track, close_track, state},
                                 .size = UINT64_MAX};
    return track->kernel || !source->kernel;
}

static enum pm4k_status add_tracks(struct merger *merger, size_t pass_index,
                                   struct track_matcher *matcher, struct pm4k_error *error)
{
    const struct pm4k_recording *pass = merger->passes[pass_index].recording;
    struct pm4k_recording *merged = merger->merged;
    if (pass->agent_count != merged->agent_count ||
        (pass->track_count && merged->track_count &&
         pass->tracks[0].has_dispatch != merged->tracks[0].has_dispatch))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "%s: the pass is not split into the same agents and dispatches as pass 1",
                         pass->name);
    for (size_t i = 0, process_index = 0; i < pass->track_count; i++) {
        const struct pm4k_track *source = &pass->tracks[i];
        process_index += i && source->process != source[-1].process;
        uint32_t *index = pm4k_hash_map_insert(
            &matcher->tracks, process_index << 32 | source->agent_index << 8 | source->xcc,
            source->dispatch);
        if (!index || (process_index == matcher->processes.count &&
                       !pm4k_vector_push(&matcher->processes, source->process)))
            return pm4k_fail_memory(error);
        if (*index == PM4K_HASH_MAP_UNSET) {
            *index = (uint32_t)merged->track_count;
            if (!add_track(merger, source, matcher->processes.items[process_index]))
                return pm4k_fail_memory(error);
        }
        struct merged_track *state = merged->tracks[*index].source.context;
        state->inputs[pass_index].track = source;
        merged->tracks[*index].lost_data |= source->lost_data;
    }
    return PM4K_OK;
}

static enum pm4k_status copy_agents(struct pm4k_recording *merged,
                                    const struct pm4k_recording *pass, struct pm4k_error *error)
{
    for (size_t i = 0; i < pass->agent_count; i++) {
        const struct pm4k_agent *source = &pass->agents[i];
        struct pm4k_agent *agent =
            pm4k_recording_add_agent(merged, source->has_handle, source->handle);
        if (!agent)
            return pm4k_fail_memory(error);
        agent->chip = source->chip;
        memcpy(agent->product, source->product, sizeof agent->product);
        for (size_t k = 0; k < source->property_count; k++)
            if (!pm4k_agent_set_property(agent, source->properties[k].name,
                                         source->properties[k].value))
                return pm4k_fail_memory(error);
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_recording_merge_passes(struct pm4k_recording *const *passes, size_t count,
                                             struct pm4k_recording **recording,
                                             struct pm4k_error *error)
{
    *recording = nullptr;
    bool is_count_valid = count && count <= MAX_PASS_COUNT;
    struct merger *allocation = is_count_valid ? calloc(1, sizeof *allocation) : nullptr;
    if (!allocation) {
        for (size_t i = 0; i < count; i++)
            pm4k_recording_free(passes[i]);
        return is_count_valid
                   ? pm4k_fail_memory(error)
                   : pm4k_fail(error, PM4K_ERR_LIMIT, "expected 1 to %zu passes, not %zu",
                               MAX_PASS_COUNT, count);
    }
    PM4K_CLEANUP(release_merger) struct merger *merger = allocation;
    merger->reference_count = 1;
    for (; merger->pass_count < count; merger->pass_count++)
        merger->passes[merger->pass_count].recording = passes[merger->pass_count];

    PM4K_CLEANUP(pm4k_recording_free)
    struct pm4k_recording *merged = merger->merged =
        pm4k_recording_new(passes[0]->name, passes[0]->format);
    [[gnu::cleanup(release_matcher)]] struct track_matcher matcher = {};
    if (!merged)
        return pm4k_fail_memory(error);
    PM4K_TRY(copy_agents(merged, passes[0], error));
    for (uint32_t i = 0; i < count; i++) {
        merger->passes[i].first_series = merged->series_count;
        PM4K_TRY(merge_parameters(merged, passes[i], error));
        PM4K_TRY(add_counters(merged, passes[i], i, error));
        PM4K_TRY(add_tracks(merger, i, &matcher, error));
    }
    merger->series_sums = calloc(merged->series_count + 1, sizeof *merger->series_sums);
    if (!merger->series_sums)
        return pm4k_fail_memory(error);
    pm4k_recording_sort_tracks(merged);
    PM4K_TRY(pm4k_recording_finish(merged, error));
    *recording = pm4k_steal_pointer(&merged);
    return PM4K_OK;
}
