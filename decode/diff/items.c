/* Splits a packet into items, so that each of its bits belongs to exactly one item. */
#include "comparison.h"
#include "formats/base/vector.h"
#include "formats/model/roles.h"
#include "formats/tables/fields.h"
#include "relocation.h"

#include <string.h>

constexpr int KEY_KIND_SHIFT = 40;

static struct item *add_item(struct side *side, enum pm4k_change_kind kind, uint64_t key,
                             uint64_t value)
{
    struct item_list *list = &side->items;
    struct item *item = &list->items[list->count];
    *item = (struct item){.key = (uint64_t)kind << KEY_KIND_SHIFT | key,
                          .normalized = value,
                          .operand = {.value = value, .known_mask = UINT32_MAX, .is_present = true},
                          .position = (uint32_t)list->count++,
                          .kind = (uint8_t)kind};
    return item;
}

static void mark_unknown(struct item *item)
{
    item->normalized = item->operand.value = item->operand.known_mask = 0;
}

/* Drivers pad a packed packet to an even count by repeating a register write. */
static bool is_filler(const struct item_list *list)
{
    const struct item *last = &list->items[list->count - 1];
    for (size_t i = list->count - 1; i-- > 0;)
        if (list->items[i].key == last->key)
            return list->items[i].normalized == last->normalized;
    return false;
}

/* Clears the register offset bits of write number `write_index`. */
static void consume_offset(uint32_t *unparsed_bits, const struct pm4k_packet *packet,
                           const struct pm4k_writes *writes, uint32_t write_index)
{
    if (packet->op->write_encoding == PM4K_WRITES_PACKED)
        unparsed_bits[writes->word - 1 - write_index % 2] &=
            write_index % 2 ? 0xFFFFU : 0xFFFF0000U;
    else if (pm4k_opcode_has_register_list(packet->op))
        unparsed_bits[writes->word - 1] &= 0xFFFF0000U;
}

/* Returns the index of the dword after the last value, or 0 if there is no value. */
static uint32_t list_writes(struct side *side, const struct pm4k_packet *packet)
{
    uint64_t order = 0;
    uint32_t end = 0;
    uint32_t cursor = 0;
    uint32_t count = 0;
    for (struct pm4k_writes writes; pm4k_next_writes(packet, &cursor, &writes); count++) {
        if (writes.origin != PM4K_FROM_PACKET)
            break;
        consume_offset(side->unparsed_bits, packet, &writes, cursor - 1);
        end = writes.word + writes.count;
        for (uint32_t i = 0; i < writes.count; i++) {
            uint32_t address = writes.address + i * writes.step;
            side->unparsed_bits[writes.word + i] = 0;
            if (is_register_ignored(side, address))
                continue;
            struct item *item =
                add_item(side, PM4K_CHANGE_REGISTER, get_register_key(side, address),
                         packet->words[writes.word + i]);
            item->operand.reg = find_side_register(side, address);
            item->operand.number = address;
            if (!pm4k_packet_is_dword_captured(packet, writes.word + i))
                mark_unknown(item);
            order = hash_combine(order, item->key);
        }
    }
    if (packet->op->write_encoding == PM4K_WRITES_PACKED && end) {
        side->unparsed_bits[1] ^= count; /* the count is redundant unless it is wrong */
        side->items.count -= side->items.count > 1 && is_filler(&side->items);
    }
    /* Ignoring a register also ignores the order and packing of the other writes. */
    if (end && !side->ignored_registers)
        add_item(side, PM4K_CHANGE_ORDER, 0, hash_combine(order, packet->dword_count));
    return end;
}

/* Skips fields in the dwords [values, values_end), which are register values. */
static void list_fields(struct side *side, const struct pm4k_packet *packet, uint32_t values,
                        uint32_t values_end)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    for (const struct pm4k_packet_field *packet_field = fields;
         packet_field < fields + packet->op->field_count; packet_field++) {
        const struct pm4k_field *field = &packet_field->field;
        if (!pm4k_packet_field_is_active(packet_field, packet->words, packet->dword_count) ||
            (packet_field->word >= values && packet_field->word < values_end))
            continue;
        side->unparsed_bits[packet_field->word] &=
            ~(pm4k_bits(UINT32_MAX, 0, field->width) << field->lsb);
        if (packet_field->high_word)
            side->unparsed_bits[packet_field->high_word] &=
                ~pm4k_packet_field_get_high_mask(packet_field);
        uint64_t value = pm4k_packet_field_get_value(packet_field, packet->words);
        struct item *item = add_item(side, PM4K_CHANGE_FIELD, field->name, value);
        item->operand.field = field;
        item->is_fence = pm4k_packet_is_fence_value(packet, packet_field);
        /* Drivers set an unused register offset to 0. */
        if (field->kind == PM4K_FIELD_REGISTER)
            item->normalized =
                value == packet_field->register_base ? 0 : get_register_key(side, (uint32_t)value);
        if (!pm4k_packet_is_dword_captured(packet, packet_field->word) ||
            !pm4k_packet_is_dword_captured(packet, packet_field->high_word))
            mark_unknown(item);
    }
}

static void list_unparsed_bits(struct side *side, const struct pm4k_packet *packet)
{
    for (uint32_t word = 0; word < packet->dword_count; word++) {
        if (!side->unparsed_bits[word] || !pm4k_packet_is_dword_captured(packet, word))
            continue;
        struct item *item = add_item(side, PM4K_CHANGE_DWORD, word, packet->words[word]);
        item->normalized = side->unparsed_bits[word];
        item->operand.number = word;
    }
    if (packet->trailing_byte_count) {
        uint32_t trailing_bytes = 0;
        memcpy(&trailing_bytes, packet->words + packet->dword_count, packet->trailing_byte_count);
        struct item *item = add_item(side, PM4K_CHANGE_DWORD, packet->dword_count, trailing_bytes);
        item->normalized |= (uint64_t)packet->trailing_byte_count << 32;
        item->operand.number = packet->dword_count;
    }
}

void pm4k_list_items(struct side *side, const struct pm4k_packet *packet)
{
    struct item_list *list = &side->items;
    list->count = 0;
    if (!pm4k_reserve(&list->items, &list->capacity,
                      packet->dword_count + packet->op->field_count + 3, sizeof *list->items)) {
        (void)pm4k_fail_memory(&side->error);
        return;
    }
    memcpy(side->unparsed_bits, packet->words, 4 * (size_t)packet->dword_count);
    /* The type, opcode and length in the header are compared separately. */
    side->unparsed_bits[0] &= ~packet->op->header_mask;
    uint32_t values_end = may_write_registers(packet) ? list_writes(side, packet) : 0;
    if (!values_end || (packet->op->write_encoding > PM4K_WRITES_PACKED &&
                        packet->op->write_encoding != PM4K_WRITES_TYPE0))
        add_item(side, PM4K_CHANGE_LENGTH, 0, packet->dword_count);
    struct pm4k_writes first = {};
    if (values_end)
        pm4k_next_writes(packet, &(uint32_t){}, &first);
    if (!values_end || packet->op->write_encoding != PM4K_WRITES_PACKED)
        list_fields(side, packet, first.word, values_end);
    list_unparsed_bits(side, packet);
}

/* Register lists dominate most streams, so they are hashed without building items. */
static uint64_t hash_writes(const struct side *side, const struct pm4k_packet *packet)
{
    uint64_t hash = packet->header_flags;
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        for (uint32_t i = 0; i < writes.count; i++) {
            uint32_t address = writes.address + i;
            if (!is_register_ignored(side, address))
                hash = hash_combine(
                    hash, get_register_key(side, address) << 32 |
                              get_masked_value(side, address, packet->words[writes.word + i]));
        }
    }
    return hash;
}

uint64_t pm4k_hash_content(struct side *side, const struct pm4k_packet *packet)
{
    const struct pm4k_diff_options *options = &side->diff->options;
    if (pm4k_opcode_has_register_list(packet->op))
        return hash_writes(side, packet);
    pm4k_list_items(side, packet);
    uint64_t hash = 0;
    for (size_t i = 0; i < side->items.count; i++) {
        const struct item *item = &side->items.items[i];
        uint64_t value = item->is_fence && options->ignore_fences ? 0 : item->normalized;
        if (item->kind == PM4K_CHANGE_REGISTER)
            value = get_masked_value(side, item->operand.number, (uint32_t)value);
        else if (options->ignore_addresses && item->operand.field &&
                 item->operand.field->kind == PM4K_FIELD_ADDRESS)
            value = mask_address(value);
        else if (options->ignore_addresses && is_payload(packet, item))
            value = pm4k_relocations_mask_dword(side->diff->relocations, nullptr, (uint32_t)value);
        if (value)
            hash = hash_combine(hash + item->key, value);
    }
    return hash;
}
