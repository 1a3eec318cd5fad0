/* Encodes protocol buffer fields. */
#ifndef PM4KIT_DECODE_REPORT_PROTOBUF_H
#define PM4KIT_DECODE_REPORT_PROTOBUF_H

#include "formats/base/io/put.h"

#include <errno.h>

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED_64 = 1, WIRE_DELIMITED = 2 };

/* The space to reserve for a few numeric fields. */
constexpr size_t MAX_NUMERIC_SIZE = 64;
constexpr unsigned LENGTH_BYTES = 4;

static inline char *put_varint(char *cursor, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *cursor++ = (char)(number | 0x80);
    *cursor = (char)number;
    return cursor + 1;
}

static inline char *put_key(char *cursor, unsigned field, enum wire_type type)
{
    return put_varint(cursor, field << 3 | type);
}

static inline char *put_number(char *cursor, unsigned field, uint64_t number)
{
    return put_varint(put_key(cursor, field, WIRE_VARINT), number);
}

static inline void write_number(struct pm4k_output *output, unsigned field, uint64_t number)
{
    output_commit(output, put_number(output_reserve(output, MAX_NUMERIC_SIZE), field, number));
}

/* Begins a string or a message in a memory output. Returns the offset to pass to close_field(). */
static inline size_t open_field(struct pm4k_output *memory, unsigned field)
{
    char *cursor = put_key(output_reserve(memory, MAX_NUMERIC_SIZE), field, WIRE_DELIMITED);
    output_commit(memory, cursor + LENGTH_BYTES);
    return (size_t)(memory->cursor - memory->begin);
}

/* The length is a varint padded to LENGTH_BYTES, as in Perfetto's own writer. */
static inline void close_field(struct pm4k_output *memory, size_t start)
{
    size_t length = (size_t)(memory->cursor - memory->begin) - start;
    if (length >> 7 * LENGTH_BYTES)
        pm4k_output_fail(memory, EOVERFLOW);
    for (unsigned i = 0; i < LENGTH_BYTES && !pm4k_output_has_failed(memory); i++, length >>= 7)
        memory->begin[start - LENGTH_BYTES + i] = (char)(length | (i + 1 < LENGTH_BYTES) << 7);
}

#endif
