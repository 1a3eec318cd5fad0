/* Creates, finishes and frees a scan and its table. */
#include "checks.h"
#include "metrics.h"
#include "phases.h"
#include "summary.h"
#include "table.h"

static constexpr size_t MAX_STATISTICS_COUNT = 1 << 20;
static_assert(PM4K_MAX_XCC <= 64, "a set of XCCs is a uint64_t");

/* The XCCs of one agent that have tracks. */
struct agent_xccs {
    uint64_t mask;
    size_t first_index;
};

static void add_agent_xccs(struct pm4k_scan *scan, uint32_t agent_index, uint64_t mask)
{
    const struct pm4k_recording *recording = scan->recording;
    const struct pm4k_agent *agent = &recording->agents[agent_index];
    pm4k_chip_set chips = !recording->chip && agent->chip ? agent->chip->members
                                                          : pm4k_recording_get_chips(recording);
    pm4k_device_init(&scan->devices[agent_index], agent, chips, recording->xcc_count);
    if (mask && pm4k_count_ones(mask) < recording->xcc_count)
        scan->device_flags |= PM4K_PARTIAL;
    for (; mask; mask &= mask - 1)
        scan->xccs[scan->xcc_count++] = (struct pm4k_scope_xcc){
            &scan->devices[agent_index], agent_index, pm4k_count_trailing_zeros(mask)};
}

static enum pm4k_status list_xccs(struct pm4k_scan *scan, struct pm4k_error *error)
{
    const struct pm4k_recording *recording = scan->recording;
    PM4K_AUTO_FREE struct agent_xccs *agents =
        allocate_array(recording->agent_count, sizeof *agents);
    scan->devices = allocate_array(recording->agent_count, sizeof *scan->devices);
    scan->xccs = allocate_array(recording->track_count, sizeof *scan->xccs);
    scan->track_xcc_indices = allocate_array(recording->track_count, sizeof(size_t));
    if (!agents || !scan->devices || !scan->xccs || !scan->track_xcc_indices)
        return pm4k_fail_memory(error);
    const struct pm4k_track *tracks = recording->tracks;
    for (size_t i = 0; i < recording->track_count; i++)
        agents[tracks[i].agent_index].mask |= UINT64_C(1) << tracks[i].xcc;
    for (uint32_t i = 0; i < recording->agent_count; i++) {
        agents[i].first_index = scan->xcc_count;
        add_agent_xccs(scan, i, agents[i].mask);
    }
    for (size_t i = 0; i < recording->track_count; i++) {
        struct agent_xccs agent = agents[tracks[i].agent_index];
        scan->track_xcc_indices[i] =
            agent.first_index + pm4k_count_ones(agent.mask & ((UINT64_C(1) << tracks[i].xcc) - 1));
    }
    if (scan->xcc_count * recording->series_count > MAX_STATISTICS_COUNT)
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "%zu series on %zu XCCs exceed the limit of %zu series in total",
                         recording->series_count, scan->xcc_count, MAX_STATISTICS_COUNT);
    return PM4K_OK;
}

static enum pm4k_status validate_view(const struct pm4k_view *view, struct pm4k_error *error)
{
    if (view->bin.unit && view->bin.value == 0)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "the bin width must be at least one tick or sample");
    if (view->to.unit && view->from.unit == view->to.unit && view->to.value <= view->from.value)
        return pm4k_fail(error, PM4K_ERR_INVALID, "the time window ends before it begins");
    if (view->detects_phases && (view->bin.unit || view->is_overview) && view->by != PM4K_BY_DEVICE)
        return pm4k_fail(error, PM4K_ERR_INVALID, "with phases, bins must be grouped by device");
    return PM4K_OK;
}

static enum pm4k_status init_scan(struct pm4k_scan *scan, struct pm4k_error *error)
{
    const struct pm4k_recording *recording = scan->recording;
    PM4K_TRY(validate_view(&scan->view, error));
    PM4K_TRY(list_xccs(scan, error));
    if (scan->view.is_overview && !scan->view.by)
        scan->view.by = scan->xcc_count > 1 ? PM4K_BY_XCC : PM4K_BY_SE;
    PM4K_TRY(pm4k_scan_build_sets(scan, error));
    PM4K_TRY(pm4k_scan_build_metrics(scan, error));
    PM4K_TRY(pm4k_scan_select_series(scan, error));
    PM4K_TRY(pm4k_scan_assign_operands(scan, error));
    PM4K_TRY(pm4k_reader_new(scan, error));
    scan->needs_durations |= scan->view.detects_phases;
    if (scan->view.detects_phases)
        PM4K_TRY(pm4k_phase_detector_new(scan, error));
    if (!scan->findings)
        PM4K_TRY(pm4k_findings_new(pm4k_sample_rule_get, recording->name, &scan->findings, error));
    scan->accumulator = pm4k_accumulator_new(scan, true);
    scan->summary = (struct pm4k_summary){
        .recording = recording,
        .by = scan->view.by,
        .tracks = allocate_array(recording->track_count, sizeof *scan->summary.tracks),
        .has_phases = scan->view.detects_phases,
        .findings = scan->findings};
    if (!scan->accumulator || !scan->summary.tracks)
        return pm4k_fail_memory(error);
    pm4k_check_layout(scan);
    return PM4K_OK;
}

PM4K_DEFINE_CLEANUP(struct pm4k_scan, pm4k_scan_free)

enum pm4k_status pm4k_scan_new(const struct pm4k_recording *recording, const struct pm4k_view *view,
                               struct pm4k_scan **scan, struct pm4k_error *error)
{
    *scan = nullptr;
    PM4K_CLEANUP(pm4k_scan_free) struct pm4k_scan *result = calloc(1, sizeof *result);
    if (!result)
        return pm4k_fail_memory(error);
    result->recording = recording;
    result->view = view ? *view : (struct pm4k_view){};
    result->findings = result->view.findings;
    PM4K_TRY(init_scan(result, error));
    *scan = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

static enum pm4k_status read_remaining(struct pm4k_scan *scan)
{
    struct sample_chunk chunk = {};
    size_t row_count = scan->reader->chunk_row_count;
    PM4K_AUTO_FREE uint8_t *storage =
        calloc(1, pm4k_chunk_lay_out(&chunk, scan, row_count, nullptr));
    if (!storage)
        return pm4k_fail_memory(&scan->failure);
    pm4k_chunk_lay_out(&chunk, scan, row_count, storage);
    while (pm4k_scan_advance(scan, &chunk))
        continue;
    PM4K_TRY(scan->failure.status);
    if (scan->phase_detector)
        PM4K_TRY(pm4k_phase_detector_finish(scan, &scan->failure));
    PM4K_TRY(pm4k_scan_summarize(scan, &scan->failure));
    pm4k_check_values(scan);
    return pm4k_findings_get_status(scan->findings, &scan->failure);
}

enum pm4k_status pm4k_scan_finish(struct pm4k_scan *scan, const struct pm4k_summary **summary,
                                  struct pm4k_error *error)
{
    if (!scan->is_finished)
        scan->failure.status = read_remaining(scan);
    scan->is_finished = true;
    *summary = scan->failure.status == PM4K_OK ? &scan->summary : nullptr;
    if (!*summary && error)
        *error = scan->failure;
    return scan->failure.status;
}

static void free_table(struct table *table)
{
    if (!table)
        return;
    pm4k_table_release_columns(table);
    pm4k_bins_release(&table->bins);
    free(table);
}

PM4K_DEFINE_CLEANUP(struct table, free_table)

static enum pm4k_status finish_table(void *context, const struct pm4k_summary **summary,
                                     struct pm4k_error *error)
{
    return pm4k_scan_finish(((struct table *)context)->scan, summary, error);
}

static enum pm4k_status create_table(struct pm4k_scan *scan, struct pm4k_error *error)
{
    PM4K_CLEANUP(free_table) struct table *table = calloc(1, sizeof *table);
    if (!table)
        return pm4k_fail_memory(error);
    table->scan = scan;
    table->public =
        (struct pm4k_table){.recording = scan->recording,
                            .by = scan->view.by,
                            .is_binned = has_bins(scan),
                            .is_unabridged = scan->view.all_metrics || scan->view.counter_count,
                            .context = table,
                            .acquire_block = pm4k_table_acquire_samples,
                            .fill_block = pm4k_table_fill_samples,
                            .finish = finish_table};
    PM4K_TRY(pm4k_table_plan_columns(table, error));
    if (table->public.is_binned)
        PM4K_TRY(pm4k_bins_init(table, error));
    scan->table = pm4k_steal_pointer(&table);
    return PM4K_OK;
}

enum pm4k_status pm4k_scan_table(struct pm4k_scan *scan, const struct pm4k_table **table,
                                 struct pm4k_error *error)
{
    *table = nullptr;
    if (!scan->table)
        PM4K_TRY(create_table(scan, error));
    *table = &scan->table->public;
    return PM4K_OK;
}

void pm4k_scan_free(struct pm4k_scan *scan)
{
    if (!scan)
        return;
    if (!scan->view.findings)
        pm4k_findings_free(scan->findings);
    free_table(scan->table);
    pm4k_phase_detector_free(scan->phase_detector);
    pm4k_accumulator_free(scan->accumulator);
    pm4k_reader_free(scan->reader);
    pm4k_summary_release(&scan->summary);
    pm4k_scan_free_metrics(scan);
    free(scan->sets);
    free(scan->sets_by_name);
    free(scan->set_members);
    free(scan->series_info);
    free(scan->xccs);
    free(scan->track_xcc_indices);
    free(scan->devices);
    free(scan);
}
