/* The tables of tokens: their counts, and a list of all with their fields. */
#include "formats/base/error.h"
#include "formats/base/io/put.h"
#include "tokens.h"
#include "writers.h"

static void write_token_row(struct table_writer *writer, const struct pm4k_trace_stream *stream,
                            const struct token_layout *layout, const struct pm4k_token *token,
                            uint64_t byte_offset)
{
    char fields[TOKEN_FIELD_COUNT * 40], *cursor = fields;
    for (unsigned id = 0; id < TOKEN_FIELD_COUNT; id++) {
        if (!layout->fields[id].width)
            continue;
        const uint64_t value = extract_token_field(layout, token->bits, id);
        cursor = PUT(
            stpcpy(cursor == fields ? cursor : PUT(cursor, " "), pm4k_token_field_names[id]), "=");
        cursor = layout->fields[id].width > 8 ? put_hex(PUT(cursor, "0x"), value, 1)
                                              : put_decimal(cursor, value);
    }
    *cursor = '\0';
    table_write_number(writer, stream->se);
    table_write_number(writer, 8 * byte_offset + token->bit_offset);
    table_write_number(writer, token->time);
    pm4k_table_write_text(writer, pm4k_token_names[token->kind]);
    pm4k_table_write_address(writer, true,
                             layout->bit_count < 64
                                 ? token->bits & ((UINT64_C(1) << layout->bit_count) - 1)
                                 : token->bits);
    write_run_cells(writer, stream);
    pm4k_table_write_text(writer, fields);
}

/* Writes each token, or with `counts` only counts them. */
static enum pm4k_status decode_stream(struct table_writer *writer, const struct pm4k_trace *trace,
                                      size_t index, uint64_t *counts, struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_token_decoder_free) struct pm4k_token_decoder *decoder = nullptr;
    struct pm4k_trace_header header;
    struct pm4k_token_batch batch;
    PM4K_TRY(pm4k_token_decoder_open(trace, index, &header, &decoder, error));
    const struct token_layout *layouts = token_layouts[header.family];
    do {
        PM4K_TRY(pm4k_token_decoder_next(decoder, &batch, error));
        for (const struct pm4k_token *token = batch.tokens; token < batch.tokens + batch.count;
             token++) {
            if (counts)
                counts[token->kind]++;
            else
                write_token_row(writer, &trace->streams[index], &layouts[token->kind], token,
                                batch.byte_offset);
        }
    } while (batch.count && !pm4k_output_has_failed(writer->output));
    return PM4K_OK;
}

static enum pm4k_status write_tokens(struct table_writer *writer, const struct pm4k_trace *trace,
                                     bool writes_counts, struct pm4k_error *error)
{
    for (size_t i = 0; i < trace->stream_count; i++) {
        uint64_t counts[PM4K_TOKEN_KIND_COUNT] = {};
        const enum pm4k_status status =
            decode_stream(writer, trace, i, writes_counts ? counts : nullptr, error);

        /* The summary has these two as defects. */
        if (status != PM4K_OK && status != PM4K_ERR_FORMAT && status != PM4K_ERR_CORRUPT) {
            pm4k_error_prefix(error, "%s", trace->streams[i].name);
            return status;
        }
        for (unsigned kind = 0; kind < PM4K_TOKEN_KIND_COUNT; kind++) {
            if (counts[kind] == 0)
                continue;
            table_write_number(writer, trace->streams[i].se);
            pm4k_table_write_text(writer, pm4k_token_names[kind]);
            table_write_number(writer, counts[kind]);
            write_run_cells(writer, &trace->streams[i]);
        }
    }
    pm4k_table_end(writer);
    return PM4K_OK;
}

enum pm4k_status pm4k_write_token_count_table(struct table_writer *writer, const char *key,
                                              const struct pm4k_trace_summary *summary,
                                              const struct pm4k_trace_view *,
                                              struct pm4k_error *error)
{
    static const struct column columns[] = {
        {"se", 3}, {"token", -17}, {"count", 12}, RUN_COLUMNS, {}};
    pm4k_table_begin(writer, key, columns);
    return write_tokens(writer, summary->trace, true, error);
}

enum pm4k_status pm4k_write_token_list(struct table_writer *writer, const char *key,
                                       const struct pm4k_trace_summary *summary,
                                       const struct pm4k_trace_view *, struct pm4k_error *error)
{
    static const struct column columns[] = {
        {"se", 3},    {"bit_offset", 10}, {"time", 11},   {"token", -17},
        {"bits", 18}, RUN_COLUMNS,        {"fields", -1}, {}};
    pm4k_table_begin(writer, key, columns);
    return write_tokens(writer, summary->trace, false, error);
}
