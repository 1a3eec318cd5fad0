/* Gives the segmenter one feature for each selected counter: its mean over all units. Samples stay
 * in a window until the segmenter has decided on their phase, and are then added to that. */
#include "phases.h"

#include "formats/base/error.h"
#include "segmenter.h"
#include "summary.h"

static constexpr size_t MIN_WINDOW_ROW_COUNT = 128;
static constexpr size_t MAX_WINDOW_ROW_COUNT = 1024;
static constexpr size_t PREFERRED_WINDOW_SIZE = 2 << 20;
static constexpr size_t MAX_WINDOW_SIZE = 32 << 20;
static constexpr size_t MAX_RESULT_SIZE = 24 << 20;

/* A 16-bit word of a sample, and its position in the value that it belongs to. */
struct word {
    uint32_t offset;
    uint32_t shift;
};

struct feature {
    const struct series_set *set;
    size_t word_end; /* its words follow those of the previous feature */
};

struct phase_detector {
    struct segmenter segmenter;
    struct sample_chunk window; /* its sample indices continue across dispatches */
    uint8_t *window_storage;
    PM4K_VECTOR(struct feature) features;
    PM4K_VECTOR(struct word) words; /* unused if values can be absent */
    double *feature_values;
    bool uses_all_series;

    struct accumulator *accumulator; /* of the open phase */
    struct pm4k_phase open_phase;
    size_t phase_capacity;
    size_t max_phase_count;
};

/* A saturated value counts as all ones, which is the best estimate of its level. */
static void sum_words(const struct phase_detector *detector, const uint8_t *sample, double *values)
{
    const struct word *word = detector->words.items;
    for (size_t i = 0; i < detector->features.count; i++) {
        int64_t sum = 0;
        for (; word < detector->words.items + detector->features.items[i].word_end; word++)
            sum += (int64_t)(pm4k_load_le(sample + word->offset, 2) << word->shift);
        values[i] += (double)sum;
    }
}

static void measure_word_features(const struct pm4k_scan *scan, struct phase_detector *detector,
                                  const struct sample_chunk *chunk, size_t row)
{
    double *values = detector->feature_values;
    double xcc_count = 0;
    memset(values, 0, detector->features.count * sizeof *values);
    for (size_t i = 0; i < chunk->slice_count; i++) {
        if (!chunk->slices[i].is_present[row])
            continue;
        sum_words(detector, advance_slice(scan, chunk->slices[i], row).samples, values);
        xcc_count++;
    }
    for (size_t i = 0; i < detector->features.count && xcc_count > 1; i++)
        values[i] /= xcc_count;
}

/* If the view selects only metrics, all counters decide the phases. */
static bool is_counted(const struct pm4k_scan *scan, uint32_t series)
{
    return scan->series_info[series].is_selected || scan->phase_detector->uses_all_series;
}

/* A counter without any value in this row keeps its previous level. */
static void measure_sparse_feature(const struct pm4k_scan *scan, const struct series_set *set,
                                   const struct sample_chunk *chunk, size_t row, double *result)
{
    double sum = 0;
    double count = 0;
    for (size_t i = 0; i < chunk->slice_count; i++) {
        const uint8_t *sample = advance_slice(scan, chunk->slices[i], row).samples;
        for (size_t n = 0; n < set->series_count && chunk->slices[i].is_present[row]; n++) {
            const struct pm4k_series *series = &scan->recording->series[set->series[n]];
            union pm4k_value value;
            if (!is_counted(scan, set->series[n]) ||
                load_value(sample + series->offset, series->storage, &value))
                continue;
            sum += convert_to_double(value, set->is_float);
            count++;
        }
    }
    if (count > 0)
        *result = sum / count;
}

static void add_row(const struct pm4k_scan *scan, struct phase_detector *detector,
                    const struct sample_chunk *chunk, size_t row)
{
    if (scan->has_absent_values)
        for (size_t i = 0; i < detector->features.count; i++)
            measure_sparse_feature(scan, detector->features.items[i].set, chunk, row,
                                   &detector->feature_values[i]);
    else
        measure_word_features(scan, detector, chunk, row);
    pm4k_segmenter_add_row(&detector->segmenter, detector->feature_values);
}

static void extend_phase(const struct pm4k_scan *scan, struct phase_detector *detector,
                         size_t first_row, size_t end_row)
{
    if (detector->open_phase.sample_count == 0 && first_row < end_row)
        detector->open_phase.first_sample = detector->window.sample_indices[first_row];
    detector->open_phase.sample_count += end_row - first_row;
    pm4k_accumulator_add(scan, detector->accumulator, &detector->window, first_row,
                         end_row - first_row);
}

static enum pm4k_status close_phase(struct pm4k_scan *scan, struct pm4k_error *error)
{
    struct phase_detector *detector = scan->phase_detector;
    struct pm4k_summary *summary = &scan->summary;
    if (detector->open_phase.sample_count == 0)
        return PM4K_OK;
    if (summary->phase_count == detector->max_phase_count)
        return pm4k_fail_with_hint(error, PM4K_ERR_LIMIT, PM4K_HINT_TIME_WINDOW,
                                   "%s: the run exceeds the limit of %zu phases at sample %llu",
                                   scan->recording->name, detector->max_phase_count,
                                   (unsigned long long)detector->open_phase.first_sample);
    if (!PM4K_RESERVE_ONE(summary->phases, summary->phase_count, detector->phase_capacity))
        return pm4k_fail_memory(error);
    struct pm4k_phase *phase = &summary->phases[summary->phase_count++];
    *phase = detector->open_phase;
    detector->open_phase = (struct pm4k_phase){};
    PM4K_TRY(pm4k_scan_summarize_phase(scan, detector->accumulator, phase, error));
    pm4k_accumulator_reset(scan, detector->accumulator);
    return PM4K_OK;
}

static enum pm4k_status commit_window(struct pm4k_scan *scan, bool is_last,
                                      struct pm4k_error *error)
{
    struct phase_detector *detector = scan->phase_detector;
    struct sample_chunk *window = &detector->window;
    struct change_points points = pm4k_segmenter_commit(&detector->segmenter, is_last);
    size_t row = 0;
    for (size_t i = 0; i < points.count; row = points.rows[i++]) {
        extend_phase(scan, detector, row, points.rows[i]);
        PM4K_TRY(close_phase(scan, error));
    }
    size_t end = points.committed_row_count;
    extend_phase(scan, detector, row, end);
    window->row_count -= end;
    memmove(window->sample_indices, window->sample_indices + end,
            window->row_count * sizeof *window->sample_indices);
    for (size_t i = 0; i < window->slice_count; i++)
        move_slice_rows(scan, window->slices[i], advance_slice(scan, window->slices[i], end),
                        window->row_count);
    return PM4K_OK;
}

enum pm4k_status pm4k_phase_detector_add(struct pm4k_scan *scan, const struct sample_chunk *chunk,
                                         struct pm4k_error *error)
{
    struct phase_detector *detector = scan->phase_detector;
    struct sample_chunk *window = &detector->window;
    for (size_t first = 0, count; first < chunk->row_count; first += count) {
        if (window->row_count == detector->segmenter.capacity)
            PM4K_TRY(commit_window(scan, false, error));
        count =
            pm4k_min(chunk->row_count - first, detector->segmenter.capacity - window->row_count);
        for (size_t i = 0; i < chunk->slice_count; i++)
            move_slice_rows(scan, advance_slice(scan, window->slices[i], window->row_count),
                            advance_slice(scan, chunk->slices[i], first), count);
        for (size_t row = first; row < first + count; row++) {
            window->sample_indices[window->row_count++] =
                chunk->run_offset + chunk->sample_indices[row];
            add_row(scan, detector, chunk, row);
        }
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_phase_detector_finish(struct pm4k_scan *scan, struct pm4k_error *error)
{
    PM4K_TRY(commit_window(scan, true, error));
    return close_phase(scan, error);
}

static bool list_features(const struct pm4k_scan *scan, struct phase_detector *detector)
{
    detector->uses_all_series = true;
    for (size_t i = 0; i < scan->set_count; i++)
        detector->uses_all_series &= scan->sets[i].selected_count == 0;
    for (const struct series_set *set = scan->sets; set < scan->sets + scan->set_count; set++) {
        for (size_t i = 0; i < set->series_count; i++) {
            const struct pm4k_series *series = &scan->recording->series[set->series[i]];
            uint32_t high_offset =
                series->offset + (series->storage == PM4K_STORED_SPLIT_32 ? LINE_BYTES : 2);
            if (!is_counted(scan, set->series[i]))
                continue;
            if (!pm4k_vector_push(&detector->words, (struct word){series->offset, 0}) ||
                (series->storage > PM4K_STORED_LOW_16 &&
                 !pm4k_vector_push(&detector->words, (struct word){high_offset, 16})))
                return false;
        }
        if ((set->selected_count || detector->uses_all_series) &&
            !pm4k_vector_push(&detector->features, (struct feature){set, detector->words.count}))
            return false;
    }
    return true;
}

enum pm4k_status pm4k_phase_detector_new(struct pm4k_scan *scan, struct pm4k_error *error)
{
    if (count_agent_xccs(scan, 0) < scan->xcc_count)
        return pm4k_fail_with_hint(error, PM4K_ERR_AMBIGUOUS, PM4K_HINT_AGENT,
                                   "phases are detected on one agent, but the input has %zu",
                                   scan->recording->agent_count);
    struct phase_detector *detector = scan->phase_detector = calloc(1, sizeof *detector);
    if (!detector || !list_features(scan, detector))
        return pm4k_fail_memory(error);
    size_t feature_count = detector->features.count;
    size_t row_size =
        scan->xcc_count * scan->recording->sample_size + 3 * feature_count * sizeof(double) + 1;
    size_t row_count = pm4k_min(pm4k_max(PREFERRED_WINDOW_SIZE / row_size, MIN_WINDOW_ROW_COUNT),
                                MAX_WINDOW_ROW_COUNT);
    if (row_count * row_size > MAX_WINDOW_SIZE)
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "detecting phases needs %zu bytes for each sample index, which exceeds "
                         "the limit of %zu",
                         row_size, MAX_WINDOW_SIZE / row_count);
    detector->max_phase_count =
        MAX_RESULT_SIZE / (sizeof(struct pm4k_phase) + scan->set_count * sizeof(struct pm4k_total) +
                           scan->metrics.count * sizeof(struct pm4k_metric_value));
    detector->window_storage =
        calloc(1, pm4k_chunk_lay_out(&detector->window, scan, row_count, nullptr));
    detector->feature_values = allocate_array(feature_count, sizeof *detector->feature_values);
    detector->accumulator = pm4k_accumulator_new(scan, false);
    if (!pm4k_segmenter_init(&detector->segmenter, feature_count, row_count) ||
        !detector->window_storage || !detector->feature_values || !detector->accumulator)
        return pm4k_fail_memory(error);
    pm4k_chunk_lay_out(&detector->window, scan, row_count, detector->window_storage);
    detector->window.slice_count = scan->xcc_count;
    return PM4K_OK;
}

void pm4k_phase_detector_free(struct phase_detector *detector)
{
    if (!detector)
        return;
    pm4k_segmenter_release(&detector->segmenter);
    pm4k_accumulator_free(detector->accumulator);
    free(detector->window_storage);
    free(detector->features.items);
    free(detector->words.items);
    free(detector->feature_values);
    free(detector);
}
