/* Reads JSON of any structure. Each array of dwords that contains packets becomes a buffer. */
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/text.h"
#include "formats/read/json_parser.h"
#include "prefix.h"
#include "readers.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>

constexpr size_t CHUNK_SIZE = 64 << 10;
constexpr size_t PROBE_SIZE = 4096;

struct json {
    struct pm4k_buffer_builder builder; /* its buffer is reused if an array contains no packets */
    struct pm4k_json_parser parser;
    yajl_status result;
    uint64_t position; /* of the next byte, or of the syntax error; prefixes do not count */
    enum pm4k_status status;
    unsigned depth;
    bool is_collecting; /* inside an array that contains only dwords so far */
    bool strings_are_hex;
    uint64_t skipped_array_count;
    uint64_t bytes_since_value;
    char key[PM4K_MAX_NAME];
};

static struct pm4k_text get_sample(const struct pm4k_input_head *head)
{
    const char *bytes = (const char *)head->bytes;
    return (struct pm4k_text){bytes + pm4k_get_bom_size(bytes, head->size),
                              bytes + pm4k_min(head->size, PROBE_SIZE)};
}

static bool has_line_prefix(const struct pm4k_capture_parser *parser)
{
    struct pm4k_text sample = get_sample(&parser->head);
    struct pm4k_text line;
    if (!pm4k_split_line(&sample, &line))
        return false;
    const char *start = line.at;
    pm4k_strip_line_prefix(&parser->prefix, &line);
    return line.at != start;
}

enum pm4k_status pm4k_probe_json(const struct pm4k_capture_parser *parser, bool *is_json)
{
    struct pm4k_text sample = get_sample(&parser->head);
    char text[PROBE_SIZE + 1];
    size_t size = 0;
    for (struct pm4k_text line; pm4k_split_line(&sample, &line);) {
        pm4k_strip_line_prefix(&parser->prefix, &line);
        skip_blanks(&line);
        /* The end of the sample may lie inside a prefix. */
        if (size && sample.at == sample.end && parser->head.size > PROBE_SIZE)
            break;
        if (size)
            text[size++] = '\n';
        memcpy(text + size, line.at, get_text_size(line));
        size += get_text_size(line);
    }
    *is_json = false;
    if (size == 0 || (*text != '{' && *text != '['))
        return PM4K_OK;
    struct pm4k_json_parser json_parser;
    yajl_status result = yajl_status_error;
    enum pm4k_status status = pm4k_json_parser_open(&json_parser, nullptr, nullptr, parser->error);
    if (status == PM4K_OK)
        status = pm4k_json_parser_feed(&json_parser, text, size, &result, parser->error);
    pm4k_json_parser_release(&json_parser);
    *is_json = result == yajl_status_ok;
    return status;
}

static int set_status(struct json *json, enum pm4k_status status)
{
    json->status = status;
    json->bytes_since_value = 0;
    return status == PM4K_OK;
}

static enum pm4k_status end_dword_array(struct json *json)
{
    struct pm4k_buffer *buffer = json->builder.buffer;
    bool has_dwords = json->is_collecting && buffer && buffer->dwords;
    json->is_collecting = false;
    if (!has_dwords)
        return PM4K_OK;
    bool is_ring =
        pm4k_probe_ring_bytes((const uint8_t *)buffer->words, buffer->dwords * 4, true, nullptr);
    if (!is_ring && !pm4k_buffer_probe_packets(buffer)) {
        json->skipped_array_count++;
        buffer->dwords = 0;
        free(buffer->unknown);
        buffer->unknown = nullptr;
        return PM4K_OK;
    }
    pm4k_builder_end_buffer(&json->builder);
    if (*json->key && !(buffer->name = strdup(json->key)))
        return pm4k_fail_memory(json->builder.parser->error);
    return is_ring ? pm4k_parse_debugfs_ring(json->builder.parser, buffer) : PM4K_OK;
}

static enum pm4k_status add_item(struct json *json, bool is_dword, uint32_t word,
                                 struct pm4k_text text)
{
    struct pm4k_buffer_builder *builder = &json->builder;
    if (!json->is_collecting)
        return PM4K_OK;
    if (is_dword) {
        if (!builder->buffer)
            PM4K_TRY(pm4k_builder_begin_buffer(builder, PM4K_BUFFER_STREAM, nullptr));
        return pm4k_builder_append_dword(builder, word);
    }
    if (!builder->buffer || !builder->buffer->dwords ||
        !pm4k_is_plausible_header(builder->buffer->words[0]))
        return end_dword_array(json);
    PM4K_TRY(pm4k_parser_add_diagnostic(builder->parser, true,
                                        "item %" PRIu64 " of the array, '%.*s', is not a dword",
                                        builder->buffer->dwords, PM4K_QUOTE(text)));
    return pm4k_builder_append_unknown(builder, 1);
}

/* Accepts negative numbers, which programs with signed 32-bit integers write. */
static bool parse_decimal(struct pm4k_text text, uint32_t *word)
{
    bool is_negative = text.at < text.end && *text.at == '-';
    uint64_t value = 0;
    text.at += is_negative;
    if (get_text_size(text) - 1 >= 10)
        return false;
    for (; text.at < text.end; text.at++) {
        if (!is_digit(*text.at))
            return false;
        value = value * 10 + get_digit_value(*text.at);
    }
    *word = (uint32_t)(is_negative ? -value : value);
    return value <= (is_negative ? UINT32_C(1) << 31 : UINT32_MAX);
}

static int on_number(void *json, const char *bytes, size_t size)
{
    struct pm4k_text text = {bytes, bytes + size};
    uint32_t word = 0;
    bool is_dword = parse_decimal(text, &word);
    return set_status(json, add_item(json, is_dword, word, text));
}

static int on_string(void *context, const unsigned char *bytes, size_t size)
{
    struct json *json = context;
    const struct pm4k_text text = {(const char *)bytes, (const char *)bytes + size};
    struct pm4k_text digits = text;
    if (!json->is_collecting) {
        if (strcmp(json->key, "chip") == 0 || strcmp(json->key, "asic") == 0)
            pm4k_set_chip_from_name(json->builder.parser->capture, text);
        return set_status(json, PM4K_OK);
    }
    /* The first item is a packet header, which has 8 hex digits or 10 decimal digits. */
    if (!json->builder.buffer || !json->builder.buffer->dwords)
        json->strings_are_hex = size <= 8;
    uint64_t value = 0;
    uint32_t word = 0;
    bool is_dword;
    if (consume_hex_prefix(&digits) || json->strings_are_hex) {
        is_dword =
            consume_hex_digits(&digits, &value) && digits.at == digits.end && value <= UINT32_MAX;
        word = (uint32_t)value;
    } else {
        is_dword = parse_decimal(text, &word);
    }
    return set_status(json, add_item(json, is_dword, word, text));
}

static int add_literal(struct json *json, const char *literal)
{
    return set_status(
        json, add_item(json, false, 0, (struct pm4k_text){literal, literal + strlen(literal)}));
}

static int on_null(void *json)
{
    return add_literal(json, "null");
}

static int on_boolean(void *json, int value)
{
    return add_literal(json, value ? "true" : "false");
}

static int on_key(void *context, const unsigned char *bytes, size_t size)
{
    struct json *json = context;
    pm4k_copy_lower_case(json->key,
                         (struct pm4k_text){(const char *)bytes, (const char *)bytes + size});
    return 1;
}

static int on_map_start(void *context)
{
    struct json *json = context;
    if (++json->depth > JSON_MAX_DEPTH)
        return set_status(json, pm4k_fail(json->builder.parser->error, PM4K_ERR_LIMIT,
                                          "the JSON nesting depth exceeds the limit of %d",
                                          JSON_MAX_DEPTH));
    return set_status(json, end_dword_array(json));
}

static int on_array_start(void *context)
{
    struct json *json = context;
    json->is_collecting = on_map_start(json);
    return json->is_collecting;
}

static int on_container_end(void *context)
{
    struct json *json = context;
    json->depth--;
    return set_status(json, end_dword_array(json));
}

static enum pm4k_status feed_text(void *context, struct pm4k_text text)
{
    struct json *json = context;
    struct pm4k_capture_parser *parser = json->builder.parser;
    json->bytes_since_value += get_text_size(text);
    PM4K_TRY(pm4k_json_parser_feed(&json->parser, text.at, get_text_size(text), &json->result,
                                   parser->error));
    parser->is_paused = json->result != yajl_status_ok;
    json->position +=
        parser->is_paused ? yajl_get_bytes_consumed(json->parser.handle) : get_text_size(text);
    if (json->bytes_since_value > JSON_MAX_TOKEN)
        return pm4k_fail(parser->error, PM4K_ERR_LIMIT,
                         "a JSON value exceeds the size limit of %d MiB", JSON_MAX_TOKEN >> 20);
    return PM4K_OK;
}

/* Without prefixes, the text is not split into lines, whose length is limited. */
static enum pm4k_status feed_chunks(struct json *json)
{
    struct pm4k_capture_parser *parser = json->builder.parser;
    PM4K_AUTO_FREE char *chunk = malloc(CHUNK_SIZE);
    if (!chunk)
        return pm4k_fail_memory(parser->error);
    for (size_t bytes_read = CHUNK_SIZE; bytes_read == CHUNK_SIZE && !parser->is_paused;) {
        PM4K_TRY(pm4k_parser_read_bytes(parser, chunk, CHUNK_SIZE, &bytes_read));
        size_t bom_size = json->position ? 0 : pm4k_get_bom_size(chunk, bytes_read);
        json->position += bom_size;
        PM4K_TRY(feed_text(json, (struct pm4k_text){chunk + bom_size, chunk + bytes_read}));
    }
    return PM4K_OK;
}

static enum pm4k_status parse_document(struct json *json)
{
    struct pm4k_capture_parser *parser = json->builder.parser;
    PM4K_TRY(has_line_prefix(parser) ? pm4k_parser_read_lines(parser, feed_text, json)
                                     : feed_chunks(json));
    PM4K_TRY(json->status);
    /* Do not finalize the parser: it would accept a truncated number at the end of the input. */
    if (json->result == yajl_status_ok && json->depth == 0)
        return PM4K_OK;
    PM4K_TRY(end_dword_array(json));
    return pm4k_parser_add_diagnostic(parser, true,
                                      json->result == yajl_status_ok
                                          ? "the JSON is truncated at byte %" PRIu64
                                          : "invalid JSON at byte %" PRIu64
                                            "; the remaining input is not read",
                                      json->position);
}

enum pm4k_status pm4k_read_json(struct pm4k_capture_parser *parser)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_map_start,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_container_end,
                                             .yajl_start_array = on_array_start,
                                             .yajl_end_array = on_container_end};
    struct json json = {.builder.parser = parser};
    enum pm4k_status status = pm4k_json_parser_open(&json.parser, &callbacks, &json, parser->error);
    if (status == PM4K_OK)
        status = parse_document(&json);
    pm4k_json_parser_release(&json.parser);
    PM4K_TRY(status);
    if (json.builder.buffer)
        pm4k_builder_discard_buffer(&json.builder);
    if (!json.skipped_array_count || !parser->capture->buffer_count)
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(
        parser, false, "skipped %" PRIu64 " numeric %s without packets", json.skipped_array_count,
        json.skipped_array_count == 1 ? "array" : "arrays");
}
