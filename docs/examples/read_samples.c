/* Reads raw SPM samples with the stream that set them up. It walks the columns to find when L2
 * misses peaked on each XCC, and then prints the hit rate of the whole run. */
#include <pm4kit/decode.h>
#include <pm4kit/read.h>

#include <inttypes.h>
#include <stdio.h>

struct run {
    struct pm4k_capture *capture;
    struct pm4k_plan *plan;
    struct pm4k_recording *recording;
    struct pm4k_scan *scan;
};

static enum pm4k_status open_run(const char *stream, const char *samples, struct run *run,
                                 struct pm4k_error *error)
{
    struct pm4k_input *input;
    PM4K_TRY(pm4k_input_open(stream, &input, error));
    PM4K_TRY(pm4k_capture_read(input, &(struct pm4k_read_options){0}, &run->capture, error));
    PM4K_TRY(pm4k_capture_infer(run->capture, error));
    PM4K_TRY(pm4k_recover_spm_plan(run->capture, NULL, &run->plan, error));
    const struct pm4k_recording_options options = {.stream_plan = run->plan};
    return pm4k_recording_open(&samples, 1, &options, &run->recording, error);
}

static enum pm4k_status report(struct run *run, struct pm4k_error *error)
{
    static const char *const names[] = {"TCC_MISS", "L2CacheHit"};
    const struct pm4k_view view = {.counters = names, .counter_count = 2, .by = PM4K_BY_XCC};
    const struct pm4k_table *table;
    PM4K_TRY(pm4k_scan_new(run->recording, &view, &run->scan, error));
    PM4K_TRY(pm4k_scan_table(run->scan, &table, error));

    uint64_t most[PM4K_MAX_XCC] = {0};
    uint64_t when[PM4K_MAX_XCC] = {0};
    struct pm4k_table_block block = {0};
    while (pm4k_table_next(table, &block)) {
        uint32_t xcc = run->recording->tracks[block.track].xcc;
        const union pm4k_value *misses = block.values; /* column 1 is `block.stride` further on */
        for (size_t row = 0; row < block.rows; row++) {
            if (misses[row].count > most[xcc]) {
                most[xcc] = misses[row].count;
                when[xcc] = block.timestamps[row];
            }
        }
    }
    pm4k_table_block_release(&block);

    const struct pm4k_summary *summary;
    PM4K_TRY(pm4k_scan_finish(run->scan, &summary, error));
    for (unsigned xcc = 0; xcc < PM4K_MAX_XCC; xcc++)
        if (most[xcc])
            printf("XCC %u: %" PRIu64 " misses at %" PRIu64 "\n", xcc, most[xcc], when[xcc]);
    for (size_t i = 0; i < summary->metric_count; i++)
        if (!summary->metrics[i].is_plain && !summary->metrics[i].reason)
            printf("%s: %.2f\n", summary->metrics[i].name, summary->metrics[i].value);
    return PM4K_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        printf("usage: %s begin.bin FILE-OR-FOLDER\n", argv[0]);
        return 2;
    }
    struct run run = {0};
    struct pm4k_error error;
    bool is_done =
        open_run(argv[1], argv[2], &run, &error) == PM4K_OK && report(&run, &error) == PM4K_OK;
    if (!is_done)
        fprintf(stderr, "%s\n", error.message);
    pm4k_scan_free(run.scan);
    pm4k_recording_free(run.recording);
    pm4k_plan_free(run.plan);
    pm4k_capture_free(run.capture);
    return !is_done;
}
