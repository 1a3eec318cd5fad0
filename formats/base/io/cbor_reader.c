/* Scans and decodes CBOR items in place. */
#include "cbor_reader.h"

#include <cbor.h>
#include <string.h>

/* libcbor 0.9 widened lengths to 64 bits. */
#if CBOR_MAJOR_VERSION == 0 && CBOR_MINOR_VERSION < 9
typedef size_t item_length;
#else
typedef uint64_t item_length;
#endif

#define ON_VALUE(name, value_type, item_type)         \
    static void name(void *context, value_type value) \
    {                                                 \
        struct cbor_view *item = context;             \
        item->type = item_type;                       \
        item->number = value;                         \
    }

ON_VALUE(on_uint8, uint8_t, ITEM_UNSIGNED)
ON_VALUE(on_uint16, uint16_t, ITEM_UNSIGNED)
ON_VALUE(on_uint32, uint32_t, ITEM_UNSIGNED)
ON_VALUE(on_uint64, uint64_t, ITEM_UNSIGNED)
ON_VALUE(on_negative8, uint8_t, ITEM_NEGATIVE)
ON_VALUE(on_negative16, uint16_t, ITEM_NEGATIVE)
ON_VALUE(on_negative32, uint32_t, ITEM_NEGATIVE)
ON_VALUE(on_negative64, uint64_t, ITEM_NEGATIVE)
ON_VALUE(on_bool, bool, ITEM_BOOL)
ON_VALUE(on_array, item_length, ITEM_ARRAY)
ON_VALUE(on_map, item_length, ITEM_MAP)
ON_VALUE(on_tag, uint64_t, ITEM_TAG)

static void on_string(void *context, cbor_data bytes, item_length size)
{
    *(struct cbor_view *)context =
        (struct cbor_view){.type = ITEM_STRING, .number = size, .at = bytes};
}

static void on_indefinite(void *context)
{
    ((struct cbor_view *)context)->type = ITEM_INDEFINITE;
}

static const struct cbor_callbacks callbacks = {
    .uint8 = on_uint8,
    .uint16 = on_uint16,
    .uint32 = on_uint32,
    .uint64 = on_uint64,
    .negint8 = on_negative8,
    .negint16 = on_negative16,
    .negint32 = on_negative32,
    .negint64 = on_negative64,
    .float2 = cbor_null_float2_callback,
    .float4 = cbor_null_float4_callback,
    .float8 = cbor_null_float8_callback,
    .boolean = on_bool,
    .string = on_string,
    .byte_string = on_string,
    .array_start = on_array,
    .map_start = on_map,
    .tag = on_tag,
    .null = cbor_null_null_callback,
    .undefined = cbor_null_undefined_callback,
    .string_start = on_indefinite,
    .byte_string_start = on_indefinite,
    .indef_array_start = on_indefinite,
    .indef_map_start = on_indefinite,
    .indef_break = on_indefinite,
};

/* Decodes one item head, including the bytes of a string. */
static enum cbor_scan_result decode_item(const uint8_t *bytes, size_t size, struct cbor_view *item,
                                         size_t *consumed_size)
{
    constexpr unsigned FIRST_SHORT_TAG = 0xC0;
    constexpr unsigned LAST_SHORT_TAG = 0xD7;
    *item = (struct cbor_view){};
    if (size == 0)
        return SCAN_NEEDS_MORE;
    struct cbor_decoder_result result = {.read = 1, .status = CBOR_DECODER_FINISHED};
    if (*bytes >= FIRST_SHORT_TAG && *bytes <= LAST_SHORT_TAG)
        item->type = ITEM_TAG; /* libcbor 0.8 rejects some of these valid tags */
    else
        result = cbor_stream_decode(bytes, size, &callbacks, item);
    if (result.status == CBOR_DECODER_NEDATA || (item->type == ITEM_STRING && item->number > size))
        return SCAN_NEEDS_MORE;
    if (result.status != CBOR_DECODER_FINISHED || item->type == ITEM_INDEFINITE)
        return SCAN_MALFORMED;
    *consumed_size = result.read;
    item->end = bytes + size;
    if (item->type != ITEM_STRING)
        item->at = bytes + result.read;
    return SCAN_COMPLETE;
}

enum cbor_scan_result pm4k_cbor_scan_item(struct cbor_scan *scan, const uint8_t *bytes, size_t size)
{
    while (scan->pending_item_count > 0) {
        struct cbor_view item;
        size_t consumed_size;
        enum cbor_scan_result result =
            decode_item(bytes + scan->size, size - scan->size, &item, &consumed_size);
        if (result != SCAN_COMPLETE)
            return result;
        if (item.type == ITEM_ARRAY || item.type == ITEM_MAP) {
            if (item.number > UINT32_MAX)
                return SCAN_MALFORMED;
            scan->pending_item_count += item.type == ITEM_MAP ? 2 * item.number : item.number;
        }
        scan->pending_item_count -= item.type != ITEM_TAG;
        scan->item_count++;
        scan->size += consumed_size;
    }
    return SCAN_COMPLETE;
}

struct cbor_view pm4k_cbor_parse_item(const uint8_t *bytes, size_t size)
{
    struct cbor_view item;
    size_t consumed_size;
    decode_item(bytes, size, &item, &consumed_size);
    return item;
}

struct cbor_view pm4k_cbor_next_item(struct cbor_view *container)
{
    const uint8_t *start = container->at;
    struct cbor_scan scan = {.pending_item_count = 1};
    pm4k_cbor_scan_item(&scan, start, (size_t)(container->end - start));
    container->at += scan.size;
    return pm4k_cbor_parse_item(start, scan.size);
}

bool pm4k_cbor_equals_text(const struct cbor_view *cbor_view, const char *text)
{
    return cbor_view->type == ITEM_STRING && cbor_view->number == strlen(text) &&
           memcmp(cbor_view->at, text, cbor_view->number) == 0;
}

struct cbor_view pm4k_cbor_find_value(struct cbor_view map, const char *key)
{
    for (uint64_t i = 0; map.type == ITEM_MAP && i < map.number; i++) {
        struct cbor_view name = pm4k_cbor_next_item(&map);
        struct cbor_view value = pm4k_cbor_next_item(&map);
        if (pm4k_cbor_equals_text(&name, key))
            return value;
    }
    return (struct cbor_view){};
}
