/* Writes CBOR items with libcbor's streaming encoders. */
#include "cbor_writer.h"
#include "output.h"
#include "put.h"

#include <cbor.h>

constexpr size_t MAX_HEAD_SIZE = 9;

/* Calls a libcbor encoder, whose last two arguments must be `at` and MAX_HEAD_SIZE. */
#define ENCODE(output, call)                                                        \
    do {                                                                            \
        unsigned char *at = (unsigned char *)output_reserve(output, MAX_HEAD_SIZE); \
        output_commit(output, (char *)at + (call));                                 \
    } while (0)

void pm4k_cbor_put_unsigned(struct pm4k_output *output, uint64_t value)
{
    ENCODE(output, cbor_encode_uint(value, at, MAX_HEAD_SIZE));
}

void pm4k_cbor_put_signed(struct pm4k_output *output, int64_t value)
{
    if (value >= 0)
        pm4k_cbor_put_unsigned(output, (uint64_t)value);
    else
        ENCODE(output, cbor_encode_negint(~(uint64_t)value, at, MAX_HEAD_SIZE));
}

void pm4k_cbor_put_double(struct pm4k_output *output, double value)
{
    ENCODE(output, cbor_encode_double(value, at, MAX_HEAD_SIZE));
}

void pm4k_cbor_put_bool(struct pm4k_output *output, bool value)
{
    ENCODE(output, cbor_encode_bool(value, at, MAX_HEAD_SIZE));
}

void pm4k_cbor_put_null(struct pm4k_output *output)
{
    ENCODE(output, cbor_encode_null(at, MAX_HEAD_SIZE));
}

void pm4k_cbor_put_tag(struct pm4k_output *output, uint64_t tag)
{
    ENCODE(output, cbor_encode_tag(tag, at, MAX_HEAD_SIZE));
}

void pm4k_cbor_begin_bytes(struct pm4k_output *output, size_t size)
{
    ENCODE(output, cbor_encode_bytestring_start(size, at, MAX_HEAD_SIZE));
}

void pm4k_cbor_put_bytes(struct pm4k_output *output, const void *bytes, size_t size)
{
    pm4k_cbor_begin_bytes(output, size);
    pm4k_output_bytes(output, bytes, size);
}

void pm4k_cbor_put_text(struct pm4k_output *output, const char *text)
{
    if (!text) {
        pm4k_cbor_put_null(output);
    } else if (!pm4k_is_utf8(text)) {
        pm4k_cbor_put_bytes(output, text, strlen(text));
    } else {
        ENCODE(output, cbor_encode_string_start(strlen(text), at, MAX_HEAD_SIZE));
        pm4k_output_string(output, text);
    }
}

void pm4k_cbor_begin_array(struct pm4k_output *output, size_t count)
{
    ENCODE(output, cbor_encode_array_start(count, at, MAX_HEAD_SIZE));
}

void pm4k_cbor_begin_map(struct pm4k_output *output, size_t count)
{
    ENCODE(output, cbor_encode_map_start(count, at, MAX_HEAD_SIZE));
}

void pm4k_cbor_begin_indefinite_array(struct pm4k_output *output)
{
    ENCODE(output, cbor_encode_indef_array_start(at, MAX_HEAD_SIZE));
}

void pm4k_cbor_begin_indefinite_map(struct pm4k_output *output)
{
    ENCODE(output, cbor_encode_indef_map_start(at, MAX_HEAD_SIZE));
}

void pm4k_cbor_end_indefinite(struct pm4k_output *output)
{
    ENCODE(output, cbor_encode_break(at, MAX_HEAD_SIZE));
}
