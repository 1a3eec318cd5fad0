/* Streams JSON through yajl, and maps key paths to nodes. */
#include "json.h"
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/base/text.h"
#include "formats/read/json_parser.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t CHUNK_SIZE = 128 << 10;

struct stream {
    const struct json_reader *reader;
    struct pm4k_json_parser parser;
    struct pm4k_error *error;
    enum pm4k_status status;
    uint64_t offset;
    size_t bytes_since_token;
    unsigned next_node; /* the node of the next value */
    unsigned depth;
    uint8_t open_nodes[JSON_MAX_DEPTH];
};

static int store_status(struct stream *stream, enum pm4k_status status)
{
    stream->status = status;
    stream->bytes_since_token = 0;
    return status == PM4K_OK;
}

static int on_number(void *context, const char *text, size_t size)
{
    struct stream *stream = context;
    const struct json_reader *reader = stream->reader;
    return store_status(stream,
                        stream->next_node == JSON_IGNORED
                            ? PM4K_OK
                            : reader->on_value(reader->context, stream->next_node, text, size));
}

static int on_string(void *stream, const unsigned char *text, size_t size)
{
    return on_number(stream, (const char *)text, size);
}

static int on_null(void *stream)
{
    return on_number(stream, "", 0);
}

static int on_bool(void *stream, int)
{
    return on_null(stream);
}

static unsigned find_child_node(const struct json_reader *reader, unsigned parent,
                                const unsigned char *name, size_t length)
{
    const struct json_key *end = reader->keys + (parent == JSON_IGNORED ? 0 : reader->key_count);
    for (const struct json_key *key = reader->keys; key < end; key++)
        if (key->parent == parent && key->length == length && memcmp(key->name, name, length) == 0)
            return key->node;
    return JSON_IGNORED;
}

static int on_key(void *context, const unsigned char *name, size_t length)
{
    struct stream *stream = context;
    stream->next_node =
        find_child_node(stream->reader, stream->open_nodes[stream->depth - 1], name, length);
    return store_status(stream, PM4K_OK);
}

static int on_array(void *context)
{
    struct stream *stream = context;
    if (stream->depth == JSON_MAX_DEPTH)
        return store_status(stream, pm4k_fail(stream->error, PM4K_ERR_LIMIT,
                                              "the JSON nesting depth exceeds the limit of %d",
                                              JSON_MAX_DEPTH));
    stream->open_nodes[stream->depth++] = (uint8_t)stream->next_node;
    return store_status(stream, PM4K_OK);
}

static int on_array_end(void *context)
{
    struct stream *stream = context;
    stream->next_node = stream->open_nodes[--stream->depth];
    return store_status(stream, PM4K_OK);
}

static int on_object(void *context)
{
    struct stream *stream = context;
    const struct json_reader *reader = stream->reader;
    return on_array(stream) &&
           store_status(stream, reader->on_object_begin(reader->context, stream->next_node));
}

static int on_object_end(void *context)
{
    struct stream *stream = context;
    const struct json_reader *reader = stream->reader;
    on_array_end(stream);
    return store_status(stream, reader->on_object_end(reader->context, stream->next_node));
}

static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                         .yajl_boolean = on_bool,
                                         .yajl_number = on_number,
                                         .yajl_string = on_string,
                                         .yajl_start_map = on_object,
                                         .yajl_map_key = on_key,
                                         .yajl_end_map = on_object_end,
                                         .yajl_start_array = on_array,
                                         .yajl_end_array = on_array_end};

size_t pm4k_json_count_leading_bytes(const uint8_t *bytes, size_t size)
{
    size_t offset = pm4k_get_bom_size(bytes, size);
    while (offset < size && bytes[offset] && strchr(" \t\r\n", bytes[offset]))
        offset++;
    return offset;
}

/* C++ and Python writers print NaN and Infinity, which are not valid JSON. After the key "value",
 * they are replaced by an empty string. The matched text has a quote, so it is not in a string. */
static void erase_non_finite_literal(char *text, size_t size, const char *literal)
{
    static const char key[] = "value\":";
    size_t length = strlen(literal);
    char *end = text + size;
    for (char *match = text; (match = memchr(match, *literal, (size_t)(end - match))); match++) {
        if ((size_t)(end - match) < length || memcmp(match, literal, length) != 0)
            continue;
        char *first = match;
        while (first > text && (first[-1] == '-' || (uint8_t)first[-1] <= ' '))
            first--;
        if ((size_t)(first - text) >= strlen(key) &&
            memcmp(first - strlen(key), key, strlen(key)) == 0) {
            memset(first, ' ', (size_t)(match - first) + length);
            match[0] = match[1] = '"';
        }
    }
}

static enum pm4k_status parse_chunk(struct stream *stream, char *chunk, size_t size)
{
    size_t leading_size =
        stream->offset ? 0 : pm4k_json_count_leading_bytes((const uint8_t *)chunk, size);
    stream->offset += leading_size;
    erase_non_finite_literal(chunk, size, "NaN");
    erase_non_finite_literal(chunk, size, "Infinity");
    yajl_status result;
    PM4K_TRY(pm4k_json_parser_feed(&stream->parser, chunk + leading_size, size - leading_size,
                                   &result, stream->error));
    PM4K_TRY(stream->status);
    if (result != yajl_status_ok)
        return pm4k_fail(stream->error, PM4K_ERR_CORRUPT, "not valid JSON at byte %" PRIu64,
                         stream->offset + yajl_get_bytes_consumed(stream->parser.handle));
    stream->offset += size - leading_size;
    stream->bytes_since_token += size;
    if (stream->bytes_since_token > JSON_MAX_TOKEN)
        return pm4k_fail(stream->error, PM4K_ERR_LIMIT,
                         "a string, number or white space before byte %" PRIu64
                         " exceeds the limit of %d bytes",
                         stream->offset, JSON_MAX_TOKEN);
    return PM4K_OK;
}

static enum pm4k_status parse_input(struct stream *stream, struct pm4k_input *input, char *chunk)
{
    for (size_t carry_size = 0;;) {
        size_t size;
        struct pm4k_error cause;
        enum pm4k_status status =
            pm4k_input_read(input, chunk + carry_size, CHUNK_SIZE - carry_size, &size, &cause);
        size += carry_size;
        /* End the chunk at a comma if possible, so that a key and its value are in one chunk. */
        const char *comma = size == CHUNK_SIZE ? memrchr(chunk, ',', size) : nullptr;
        carry_size = comma ? (size_t)(chunk + size - comma) - 1 : 0;
        PM4K_TRY(parse_chunk(stream, chunk, size - carry_size));
        if (status != PM4K_OK)
            return pm4k_fail_with_hint(stream->error, status, cause.hint, "%s", cause.message);
        if (size < CHUNK_SIZE)
            break;
        memmove(chunk, chunk + size - carry_size, carry_size);
    }
    if (stream->depth)
        return pm4k_fail(stream->error, PM4K_ERR_CORRUPT, "the JSON is truncated at byte %" PRIu64,
                         stream->offset);
    return PM4K_OK;
}

enum pm4k_status pm4k_json_read(struct pm4k_input *input, const struct json_reader *reader,
                                struct pm4k_error *error)
{
    struct stream stream = {.reader = reader, .error = error, .next_node = JSON_ROOT};
    char *chunk = malloc(CHUNK_SIZE);
    enum pm4k_status status = pm4k_json_parser_open(&stream.parser, &callbacks, &stream, error);
    if (status == PM4K_OK)
        status = chunk ? parse_input(&stream, input, chunk) : pm4k_fail_memory(error);
    pm4k_json_parser_release(&stream.parser);
    free(chunk);
    return status;
}
