/* Counts the packets of a walk by opcode, and renders the totals. */
#include "decode/draws/overhead.h"
#include "decode/report/coverage.h"
#include "decode/stream/filter.h"
#include "formats/base/bits.h"
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"
#include "formats/tables/engines.h"

#include <pm4kit/decode/dump.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct row {
    const struct pm4k_opcode *op;
    uint64_t packet_count;
    uint64_t dword_count;
    char name[48];
};

struct stats {
    bool has_pm4;
    uint64_t buffer_count;
    uint64_t dword_count;
    uint64_t packet_count;
    uint64_t draw_count;
    uint64_t dispatch_count;
    uint64_t error_count;
    uint64_t undecoded_dword_count;       /* in decode errors, gaps and data records */
    uint64_t missing_buffer_count;        /* calls whose target is not in the capture */
    const struct pm4k_coverage *coverage; /* may be null */
    size_t row_count;                     /* set by sort_rows */
    struct row rows[PM4K_OPCODE_COUNT];
    bool has_overhead; /* it depends on every packet, so a filter disables it */
    struct overhead overhead;
};

static void count_batch(struct stats *stats, const struct pm4k_batch *batch)
{
    stats->buffer_count += batch->is_first && pm4k_engine_is_decoded(batch->gpu.engine);
    if (batch->count && batch->packets->is_skipped)
        return;
    for (const struct pm4k_packet *packet = batch->packets; packet < batch->packets + batch->count;
         packet++) {
        if (packet->kind != PM4K_PACKET_COMMAND) {
            stats->error_count += packet->kind == PM4K_PACKET_ERROR;
            stats->undecoded_dword_count += packet->dword_count;
            continue;
        }
        struct row *row = &stats->rows[packet->op->code];
        if (row->op != packet->op) {
            char scratch[8];
            row->op = packet->op;
            /* Packet sets share names such as NOP, so qualify them in a capture that has PM4. */
            const bool is_qualified = stats->has_pm4 && !pm4k_engine_uses_pm4(batch->gpu.engine);
            snprintf(row->name, sizeof row->name, "%s%s%s",
                     is_qualified ? pm4k_engine_get_name(batch->gpu.engine) : "",
                     is_qualified ? ":" : "", pm4k_packet_get_name(packet, scratch));
        }
        row->packet_count++;
        row->dword_count += packet->dword_count;
    }
    /* A call is always the last record of its batch. */
    enum pm4k_call call = batch->count ? batch->packets[batch->count - 1].call : PM4K_CALL_NONE;
    stats->missing_buffer_count += call == PM4K_CALL_MISSING;
    stats->error_count += call >= PM4K_CALL_LOOP;
}

static int compare_rows(const void *a, const void *b)
{
    const struct row *x = a;
    const struct row *y = b;
    return x->packet_count == y->packet_count ? strcmp(x->name, y->name)
                                              : pm4k_compare(y->packet_count, x->packet_count);
}

/* Moves the used rows to the front, most frequent first. */
static void sort_rows(struct stats *stats)
{
    for (size_t i = 0; i < PM4K_COUNT(stats->rows); i++)
        if (stats->rows[i].packet_count)
            stats->rows[stats->row_count++] = stats->rows[i];
    qsort(stats->rows, stats->row_count, sizeof *stats->rows, compare_rows);
}

static void sum_rows(struct stats *stats)
{
    stats->dword_count = stats->undecoded_dword_count;
    for (const struct row *row = stats->rows; row < stats->rows + stats->row_count; row++) {
        stats->packet_count += row->packet_count;
        stats->dword_count += row->dword_count;
        stats->draw_count += row->op->flags & PM4K_OP_DRAW ? row->packet_count : 0;
        stats->dispatch_count += row->op->flags & PM4K_OP_DISPATCH ? row->packet_count : 0;
    }
}

static void write_total(struct pm4k_output *output, const char *name, uint64_t total)
{
    pm4k_output_printf(output, "  %-34s%12" PRIu64 "\n", name, total);
}

static void write_text(struct pm4k_output *output, const struct pm4k_capture *capture,
                       const struct stats *stats)
{
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, capture->name);
    pm4k_output_printf(output, "  %s%s\n", capture->gpu.chip->name,
                       capture->gpu.chip_inferred ? " (inferred)" : "");
    write_total(output, "buffers", stats->buffer_count);
    write_total(output, "dwords", stats->dword_count);
    write_total(output, "packets", stats->packet_count);
    write_total(output, "draws", stats->draw_count);
    write_total(output, "dispatches", stats->dispatch_count);
    if (stats->missing_buffer_count)
        write_total(output, "calls to missing buffers", stats->missing_buffer_count);
    if (stats->error_count)
        write_total(output, "decode errors", stats->error_count);
    if (stats->undecoded_dword_count)
        write_total(output, "dwords outside packets", stats->undecoded_dword_count);
    if (stats->coverage && stats->coverage->unexecuted_packet_count)
        write_total(output, "packets that do not execute",
                    stats->coverage->unexecuted_packet_count);
    if (stats->coverage && stats->coverage->unknown_condition_count)
        write_total(output, "conditions on unknown memory",
                    stats->coverage->unknown_condition_count);
    if (stats->has_overhead)
        pm4k_write_overhead_text(output, capture->gpu.chip, &stats->overhead);

    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_printf(output, "\n  %-34s%12s%12s", "opcode", "packets", "dwords");
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
    for (const struct row *row = stats->rows; row < stats->rows + stats->row_count; row++)
        pm4k_output_printf(output, "  %-34s%12" PRIu64 "%12" PRIu64 "\n", row->name,
                           row->packet_count, row->dword_count);
}

static void write_json(struct pm4k_output *output, const struct pm4k_capture *capture,
                       const struct stats *stats)
{
    struct pm4k_json json = {.output = output};
    pm4k_json_begin_object(&json, nullptr);
    pm4k_json_write_string(&json, "chip", capture->gpu.chip->name);
    pm4k_json_write_bool(&json, "chip_inferred", capture->gpu.chip_inferred);
    pm4k_json_write_uint(&json, "buffers", stats->buffer_count);
    pm4k_json_write_uint(&json, "dwords", stats->dword_count);
    pm4k_json_write_uint(&json, "packets", stats->packet_count);
    pm4k_json_write_uint(&json, "draws", stats->draw_count);
    pm4k_json_write_uint(&json, "dispatches", stats->dispatch_count);
    pm4k_json_write_uint(&json, "faults", stats->error_count);
    pm4k_json_write_uint(&json, "missing_buffers", stats->missing_buffer_count);
    pm4k_json_begin_object(&json, "opcodes");
    for (const struct row *row = stats->rows; row < stats->rows + stats->row_count; row++)
        pm4k_json_write_uint(&json, row->name, row->packet_count);
    pm4k_json_end_object(&json);
    if (stats->has_overhead)
        pm4k_write_overhead_json(&json, capture->gpu.chip, &stats->overhead);
    if (stats->coverage)
        pm4k_json_write_coverage(&json, "coverage", stats->coverage);
    pm4k_json_end_record(&json);
}

void pm4k_write_stats(struct pm4k_output *output, const struct pm4k_capture *capture,
                      struct pm4k_batch_source source, const struct pm4k_filter *filter,
                      enum pm4k_format format)
{
    struct pm4k_filtered_source storage;
    struct stats stats = {.has_pm4 = pm4k_engine_uses_pm4(capture->gpu.engine),
                          .has_overhead = !pm4k_filter_omits_packets(filter) &&
                                          !(filter && filter->options.has_buffer)};
    source = pm4k_filter_apply(filter, source, &storage);
    for (struct pm4k_batch batch; source.next(source.context, &batch);) {
        count_batch(&stats, &batch);
        if (stats.has_overhead)
            pm4k_overhead_add_batch(&stats.overhead, &batch);
    }
    stats.coverage = source.coverage;
    sort_rows(&stats);
    sum_rows(&stats);
    (format == PM4K_FORMAT_JSON ? write_json : write_text)(output, capture, &stats);
}
