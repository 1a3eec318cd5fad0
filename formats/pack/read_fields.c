/* Decodes record keys into struct members, as described by a field table. */
#include "reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static enum pm4k_status fail_value(struct pack_reader *reader, const struct pack_field *field)
{
    char reason[64];
    snprintf(reason, sizeof reason, "\"%s\" has an invalid value", field->key);
    return pm4k_pack_fail_malformed(reader, reason);
}

static enum pm4k_status fail_unknown_enum(struct pack_reader *reader,
                                          const struct pack_field *field,
                                          const struct cbor_view *value)
{
    if (value->type != ITEM_STRING)
        return fail_value(reader, field);
    return pm4k_fail(&reader->failure, PM4K_ERR_UNSUPPORTED,
                     "unknown %s '%.*s'; the file needs a newer release", field->key,
                     value->number < 40 ? (int)value->number : 40, value->at);
}

static bool copy_chars(const struct cbor_view *value, char *destination, size_t capacity)
{
    if (value->type != ITEM_STRING || value->number >= capacity)
        return false;
    memcpy(destination, value->at, value->number);
    destination[value->number] = '\0';
    return true;
}

static const struct pm4k_chip *decode_chip(const struct cbor_view *value)
{
    char name[32];
    return copy_chars(value, name, sizeof name) ? pm4k_chip_find(name) : nullptr;
}

/* Chips that this release does not know are skipped; the others remain candidates. */
static pm4k_chip_set decode_chip_set(struct cbor_view list)
{
    pm4k_chip_set chips = 0;
    for (uint64_t i = 0; list.type == ITEM_ARRAY && i < list.number; i++) {
        struct cbor_view name = pm4k_cbor_next_item(&list);
        const struct pm4k_chip *chip = decode_chip(&name);
        chips |= chip ? chip->members : 0;
    }
    return chips;
}

static bool is_valid_number(const struct pack_field *field, const struct cbor_view *value)
{
    if (field->type == PACK_BOOL)
        return value->type == ITEM_BOOL;
    bool is_signed = field->type == PACK_SIGNED;
    return (value->type == ITEM_UNSIGNED || (is_signed && value->type == ITEM_NEGATIVE)) &&
           value->number <= UINT64_MAX >> (64 - 8 * field->size + is_signed);
}

static enum pm4k_status decode_text(struct pack_reader *reader, const struct cbor_view *value,
                                    char **text)
{
    PM4K_TRY(pm4k_pack_charge_bytes(reader, value->number));
    free(*text);
    *text = strndup((const char *)value->at, value->number);
    return *text ? PM4K_OK : pm4k_fail_memory(&reader->failure);
}

static enum pm4k_status decode_value(struct pack_reader *reader, const struct pack_field *field,
                                     const struct cbor_view *value, void *values)
{
    void *member = (char *)values + field->offset;
    uint64_t bits = 0;
    switch (field->type) {
    case PACK_TEXT:
        return value->type == ITEM_STRING ? decode_text(reader, value, member)
                                          : fail_value(reader, field);
    case PACK_CHARS:
        return copy_chars(value, member, field->size) ? PM4K_OK : fail_value(reader, field);
    case PACK_CHIP:
        *(const struct pm4k_chip **)member = decode_chip(value);
        return decode_chip(value) ? PM4K_OK : fail_unknown_enum(reader, field, value);
    case PACK_CHIP_SET:
        bits = decode_chip_set(*value);
        break;
    case PACK_ENUM:
        while (bits < field->enum_name_count &&
               !pm4k_cbor_equals_text(value, field->enum_names[bits]))
            bits++;
        if (bits == field->enum_name_count)
            return fail_unknown_enum(reader, field, value);
        break;
    default:
        if (!is_valid_number(field, value))
            return fail_value(reader, field);
        bits = value->type == ITEM_NEGATIVE ? ~value->number : value->number;
    }
    memcpy(member, &bits, field->size);
    if (field->presence_offset)
        ((bool *)values)[field->presence_offset - 1] = true;
    return PM4K_OK;
}

enum pm4k_status pm4k_pack_decode_fields(struct pack_reader *reader,
                                         const struct pack_record *record,
                                         const struct pack_field *fields, void *values)
{
    struct cbor_view map = record->map;
    for (uint64_t i = 0; i < map.number; i++) {
        struct cbor_view key = pm4k_cbor_next_item(&map);
        struct cbor_view value = pm4k_cbor_next_item(&map);
        for (const struct pack_field *field = fields; field->key; field++)
            if (value.type != ITEM_OTHER && pm4k_cbor_equals_text(&key, field->key))
                PM4K_TRY(decode_value(reader, field, &value, values));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_pack_decode_columns(struct pack_reader *reader,
                                          const struct pack_record *record,
                                          const struct pack_field *fields, size_t item_size,
                                          void **items, size_t *count)
{
    uint64_t declared_count = pm4k_pack_get_number(record, "count", 0);
    if (declared_count > PM4K_MAX_SERIES)
        return pm4k_pack_fail_malformed(
            reader, "the item count of a counters, series or facts record exceeds the limit");
    *items = calloc(declared_count + 1, item_size);
    if (!*items)
        return pm4k_fail_memory(&reader->failure);
    *count = declared_count;
    for (const struct pack_field *field = fields; field->key; field++) {
        struct cbor_view column = pm4k_cbor_find_value(record->map, field->key);
        if (column.type == ITEM_OTHER)
            continue;
        if (column.type != ITEM_ARRAY || column.number != declared_count)
            return fail_value(reader, field);
        for (size_t i = 0; i < declared_count; i++) {
            struct cbor_view value = pm4k_cbor_next_item(&column);
            if (value.type != ITEM_OTHER)
                PM4K_TRY(decode_value(reader, field, &value, (char *)*items + i * item_size));
        }
    }
    return PM4K_OK;
}

void pm4k_pack_free_text(const struct pack_field *fields, void *values)
{
    for (const struct pack_field *field = fields; field->key; field++)
        if (field->type == PACK_TEXT)
            free(*(char **)((char *)values + field->offset));
}
