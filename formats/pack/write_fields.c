/* Encodes struct members as record keys, as described by a field table. */
#include "formats/base/bits.h"
#include "formats/base/io/cbor_writer.h"
#include "writer.h"

#include <pm4kit/chips.h>

#include <string.h>

static void put_chips(struct pm4k_output *output, pm4k_chip_set chips)
{
    pm4k_cbor_begin_array(output, pm4k_count_ones(chips));
    for (; chips; chips &= chips - 1)
        pm4k_cbor_put_text(output, pm4k_chip_get(pm4k_count_trailing_zeros(chips))->name);
}

/* Returns the member's bits; for a char array, its first byte. */
static uint64_t load_member(const struct pack_field *field, const void *values)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)values + field->offset,
           field->type == PACK_CHARS ? 1 : field->size);
    return bits;
}

static void put_value(struct pm4k_output *output, const struct pack_field *field,
                      const void *values)
{
    const void *member = (const char *)values + field->offset;
    uint64_t bits = load_member(field, values);
    unsigned unused_bits = field->size < sizeof bits ? 64 - 8 * (unsigned)field->size : 0;
    switch (field->type) {
    case PACK_UNSIGNED:
        pm4k_cbor_put_unsigned(output, bits);
        break;
    case PACK_SIGNED:
        pm4k_cbor_put_signed(output, (int64_t)(bits << unused_bits) >> unused_bits);
        break;
    case PACK_BOOL:
        pm4k_cbor_put_bool(output, bits);
        break;
    case PACK_TEXT:
        pm4k_cbor_put_text(output, *(char *const *)member);
        break;
    case PACK_CHARS:
        pm4k_cbor_put_text(output, member);
        break;
    case PACK_ENUM:
        pm4k_cbor_put_text(output,
                           bits < field->enum_name_count ? field->enum_names[bits] : nullptr);
        break;
    case PACK_CHIP:
        pm4k_cbor_put_text(output, (*(const struct pm4k_chip *const *)member)->name);
        break;
    case PACK_CHIP_SET:
        put_chips(output, bits);
        break;
    }
}

void pm4k_pack_put_fields(struct pm4k_packer *packer, const struct pack_field *fields,
                          const void *values)
{
    for (const struct pack_field *field = fields; field->key; field++)
        if (field->presence_offset ? ((const bool *)values)[field->presence_offset - 1]
                                   : load_member(field, values) != 0)
            put_value(pm4k_pack_put_key(packer, field->key), field, values);
}

void pm4k_pack_put_columns(struct pm4k_packer *packer, const struct pack_field *fields,
                           const void *items, size_t count, size_t item_size)
{
    pm4k_cbor_put_unsigned(pm4k_pack_put_key(packer, "count"), count);
    for (const struct pack_field *field = fields; field->key; field++) {
        bool is_used = false;
        for (size_t i = 0; i < count && !is_used; i++)
            is_used = load_member(field, (const char *)items + i * item_size) != 0;
        if (!is_used)
            continue;
        struct pm4k_output *output = pm4k_pack_put_key(packer, field->key);
        pm4k_cbor_begin_array(output, count);
        for (size_t i = 0; i < count; i++)
            put_value(output, field, (const char *)items + i * item_size);
    }
}
