/* The registry of capture formats, and format detection. */
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/model/detect_engine.h"
#include "formats/read/capture/readers.h"
#include "formats/read/capture/text.h"
#include "formats/read/incident/readers.h"

#include <inttypes.h>
#include <stdlib.h>

struct format {
    bool (*probe)(const struct pm4k_input_head *head); /* null for a fallback or a text format */
    pm4k_capture_reader *read;
};

/* The first format whose probe succeeds reads the input. */
static const struct format capture_formats[PM4K_CAPTURE_FORMAT_COUNT] = {
    [PM4K_CAPTURE_PACK] = {pm4k_probe_pack, pm4k_read_packed_captures},
    [PM4K_CAPTURE_PAL] = {pm4k_probe_pal, pm4k_read_pal},
    [PM4K_CAPTURE_RING] = {pm4k_probe_ring, pm4k_read_ring},
    [PM4K_CAPTURE_RAW] = {nullptr, pm4k_read_raw},
    [PM4K_CAPTURE_HEX] = {nullptr, pm4k_read_hexdump},
    [PM4K_CAPTURE_JSON] = {nullptr, pm4k_read_json},
    [PM4K_CAPTURE_DEVCOREDUMP] = {nullptr, pm4k_read_devcoredump},
    [PM4K_CAPTURE_MESA] = {nullptr, pm4k_read_mesa},
    [PM4K_CAPTURE_UMR] = {nullptr, pm4k_read_umr},
    [PM4K_CAPTURE_UMR_OLD] = {nullptr, pm4k_read_umr_old},
    [PM4K_CAPTURE_UMR_TEST_LOG] = {nullptr, pm4k_read_umr_test_log},
    [PM4K_CAPTURE_PAL_TEXT] = {nullptr, pm4k_read_pal_text},
    [PM4K_CAPTURE_AQLPROFILE] = {nullptr, pm4k_read_aqlprofile},
    [PM4K_CAPTURE_KFD] = {nullptr, pm4k_read_kfd},
    [PM4K_CAPTURE_KERNEL_LOG] = {nullptr, pm4k_read_kernel_log},
    [PM4K_CAPTURE_RADEON_RING] = {nullptr, pm4k_read_radeon_ring},
    [PM4K_CAPTURE_RADV_INFO] = {nullptr, pm4k_read_radv_info},
    [PM4K_CAPTURE_UMR_WAVES] = {nullptr, pm4k_read_umr_waves},
    [PM4K_CAPTURE_ASSEMBLER] = {nullptr, pm4k_read_assembler_source},
};

static enum pm4k_status parse_format_name(const char *name, enum pm4k_capture_format *format,
                                          struct pm4k_error *error)
{
    *format = pm4k_find_capture_format(name);
    if (*format < PM4K_CAPTURE_FORMAT_COUNT)
        return PM4K_OK;
    pm4k_error_set(error, PM4K_ERR_INVALID, "'%s' is not a valid input format; the formats are",
                   name);
    for (size_t i = 0; i < PM4K_CAPTURE_FORMAT_COUNT; i++)
        pm4k_error_append(error, "%s %s", i ? "," : "", pm4k_capture_format_names[i]);
    return PM4K_ERR_INVALID;
}

static enum pm4k_status fail_unsupported_type(struct pm4k_file_type type, struct pm4k_error *error)
{
    return pm4k_fail_with_hint(error, PM4K_ERR_FORMAT, type.hint, "not PM4: it looks like %s",
                               type.description);
}

static enum pm4k_status detect_text_format(struct pm4k_capture_parser *parser)
{
    const struct pm4k_file_type encoding = pm4k_identify_text_encoding(&parser->head);
    if (encoding.description)
        return pm4k_fail(parser->error, PM4K_ERR_FORMAT, "the file is %s", encoding.description);
    parser->format = PM4K_CAPTURE_ASSEMBLER;
    if (pm4k_probe_assembler_source(&parser->head))
        return PM4K_OK;
    parser->format = PM4K_CAPTURE_FORMAT_COUNT;
    PM4K_TRY(pm4k_find_text_signature(parser, &parser->format));
    if (parser->format == PM4K_CAPTURE_FORMAT_COUNT)
        parser->format = pm4k_detect_incident_format(parser);
    if (parser->format == PM4K_CAPTURE_FORMAT_COUNT) {
        bool is_json;
        PM4K_TRY(pm4k_probe_json(parser, &is_json));
        parser->format = is_json ? PM4K_CAPTURE_JSON : PM4K_CAPTURE_HEX;
    }
    return PM4K_OK;
}

/* Sets `parser->format`. */
static enum pm4k_status detect_format(struct pm4k_capture_parser *parser)
{
    const struct pm4k_input_head *head = &parser->head;
    for (parser->format = 0; parser->format < PM4K_CAPTURE_FORMAT_COUNT; parser->format++) {
        const struct format *format = &capture_formats[parser->format];
        if (format->probe && format->probe(head))
            return PM4K_OK;
    }
    struct pm4k_file_type unsupported_type = pm4k_identify_unsupported_binary(head);
    if (unsupported_type.description)
        return fail_unsupported_type(unsupported_type, parser->error);
    if (pm4k_probe_text(head))
        return detect_text_format(parser);
    if (pm4k_engine_uses_pm4(parser->options->engine) && !pm4k_probe_pm4(head->bytes, head->size) &&
        !pm4k_detect_engine(head->bytes, head->size).engine)
        return pm4k_fail_with_hint(parser->error, PM4K_ERR_FORMAT, PM4K_HINT_RAW_FORMAT,
                                   "not PM4: no packets in %s %zu bytes",
                                   head->is_complete ? "its" : "the first", head->size);
    parser->format = PM4K_CAPTURE_RAW;
    return PM4K_OK;
}

static enum pm4k_status peek_head(struct pm4k_capture_parser *parser, struct pm4k_input_head *head)
{
    const struct pm4k_read_options *options = parser->options;
    uint64_t skipped_bytes;
    PM4K_TRY(pm4k_input_skip(parser->input, options->skip, &skipped_bytes, parser->error));
    PM4K_TRY(pm4k_input_peek(parser->input, PM4K_DETECTION_SIZE + 1, &head->bytes, &head->size,
                             parser->error));
    if (head->size == 0 && options->skip)
        return pm4k_fail(parser->error, PM4K_ERR_INVALID,
                         "skipping %" PRIu64 " bytes leaves nothing of its %" PRIu64 " bytes",
                         options->skip, skipped_bytes);
    if (head->size == 0)
        return pm4k_fail(parser->error, PM4K_ERR_FORMAT, "the file is empty");
    if (options->length && options->length < head->size)
        head->size = (size_t)options->length;
    head->file_name = parser->capture->name;
    head->is_complete = head->size <= PM4K_DETECTION_SIZE;
    head->size -= !head->is_complete;
    return PM4K_OK;
}

/* Fails if the reader produced nothing. `unsupported_type` is the probable file type, if any. */
static enum pm4k_status check_capture_not_empty(struct pm4k_capture_parser *parser,
                                                const struct pm4k_capture *first,
                                                struct pm4k_file_type unsupported_type)
{
    if (first->buffer_count || first->metadata_count || first->diagnostics.count)
        return pm4k_parser_report_skipped_lines(parser);
    if (unsupported_type.description)
        return fail_unsupported_type(unsupported_type, parser->error);
    if (parser->options->format || parser->format != PM4K_CAPTURE_HEX)
        return pm4k_fail(parser->error, PM4K_ERR_FORMAT, "not PM4: no packets found in format %s",
                         first->format);
    return pm4k_fail_with_hint(
        parser->error, PM4K_ERR_FORMAT, PM4K_HINT_HEX_FORMAT,
        "not PM4: the text matches no known dump format, and its numbers are not packets");
}

static enum pm4k_status read_detected_format(struct pm4k_capture_parser *parser)
{
    struct pm4k_capture *first = parser->capture;
    if (parser->options->format)
        PM4K_TRY(parse_format_name(parser->options->format, &parser->format, parser->error));
    PM4K_TRY(peek_head(parser, &parser->head));
    bool is_text = pm4k_probe_text(&parser->head);
    struct pm4k_file_type unsupported_type =
        is_text ? pm4k_identify_unsupported_text(&parser->head) : (struct pm4k_file_type){};
    if (!parser->options->format)
        PM4K_TRY(detect_format(parser));
    else if (is_text) /* Only the line prefix is needed. */
        PM4K_TRY(pm4k_find_text_signature(parser, &(enum pm4k_capture_format){parser->format}));
    first->format = pm4k_capture_format_names[parser->format];
    bool is_ring_hexdump = is_text && parser->format == PM4K_CAPTURE_RING;
    pm4k_capture_reader *read =
        capture_formats[is_ring_hexdump ? PM4K_CAPTURE_HEX : parser->format].read;
    PM4K_TRY(is_text || parser->format == PM4K_CAPTURE_KERNEL_LOG
                 ? pm4k_read_with_kernel_log(parser, read)
                 : read(parser));
    return check_capture_not_empty(parser, first, unsupported_type);
}

enum pm4k_status pm4k_capture_read(struct pm4k_input *input,
                                   const struct pm4k_read_options *options,
                                   struct pm4k_capture **capture, struct pm4k_error *error)
{
    static const struct pm4k_read_options defaults;
    *capture = pm4k_capture_new(pm4k_input_get_name(input));
    struct pm4k_capture_parser parser = {.input = input,
                                         .capture = *capture,
                                         .options = options ? options : &defaults,
                                         .error = error};
    parser.max_size = parser.options->max_size ? parser.options->max_size : PM4K_DEFAULT_MAX_SIZE;
    parser.remaining_bytes = parser.options->length ? parser.options->length : UINT64_MAX;
    enum pm4k_status status = *capture ? read_detected_format(&parser) : pm4k_fail_memory(error);
    pm4k_input_free(parser.input);
    free(parser.lines.bytes);
    if (status != PM4K_OK) {
        pm4k_capture_free(*capture);
        *capture = nullptr;
    }
    return status;
}
