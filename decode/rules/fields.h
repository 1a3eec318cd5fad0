/* The packet fields that rules read, looked up by name once for each opcode. */
#ifndef PM4KIT_DECODE_RULES_FIELDS_H
#define PM4KIT_DECODE_RULES_FIELDS_H

#include <pm4kit/packet.h>

/* Names as in formats/tables/data/packets.txt. */
/* clang-format off */
#define RULE_FIELDS(X) \
    X(ADDR) X(ADDRESS) X(ATOMIC) X(BASE_INDEX) X(BYTE_COUNT) X(COMPUTE_SHADER_EN) X(COUNT_SEL) \
    X(DATA_OFFSET) X(DATA_SEL) X(DISABLE_WR_CONFIRM) X(DST_ADDR) X(DST_SEL) X(ENGINE_SEL) \
    X(HDP_FLUSH) X(INDEX_BASE) X(INDEX_COUNT) X(MAX_SIZE) X(OPERATION) \
    X(PRED_OP) X(SOURCE_SELECT) X(SRC_ADDR) X(SRC_REG) X(START_ADDR)
/* clang-format on */

#define FIELD_ID(name) FIELD_##name,
enum field_id { RULE_FIELDS(FIELD_ID) FIELD_ID_COUNT };

constexpr unsigned INDEXED_WORD_COUNT = 16;
constexpr unsigned MAX_OPCODE_FIELDS = 256;
constexpr unsigned MAX_ENUMERATIONS = 32;

/* A subset of an opcode's fields, as indices. */
struct field_list {
    uint8_t count;
    uint8_t items[MAX_OPCODE_FIELDS - 1];
};

struct field_index {
    const struct pm4k_packet_field *fields;
    uint8_t first[FIELD_ID_COUNT]; /* a field index plus 1; 0 if the opcode has no such field */
    uint8_t next_variant[MAX_OPCODE_FIELDS];        /* the same for the next variant of that name */
    uint8_t first_with_role[PM4K_FIELD_ROLE_COUNT]; /* the same two lists by role */
    uint8_t next_with_role[MAX_OPCODE_FIELDS];
    struct field_list addresses;
    struct field_list registers;
    struct field_list enumerations;
    uint64_t defined_values[MAX_ENUMERATIONS]; /* bit n is set if value n is defined */
    /* For each dword, the bits that any variant uses; all ones if the layout is unknown. */
    uint32_t used_bits[INDEXED_WORD_COUNT];
};

void pm4k_field_index_build(struct field_index *index, const struct pm4k_opcode *op);

/* Returns a bit for each value that `field` defines. All bits are set unless it is an enumeration.
 */
uint64_t pm4k_field_get_defined_values(const struct pm4k_field *field);

/* Adds the bits and values that the same opcode defines on another chip or engine. */
void pm4k_field_index_widen(struct field_index *index, const struct pm4k_opcode *other_op);

static inline const struct pm4k_packet_field *find_indexed_field(const struct field_index *index,
                                                                 enum field_id id,
                                                                 const struct pm4k_packet *packet)
{
    for (unsigned number = index->first[id]; number; number = index->next_variant[number - 1])
        if (pm4k_packet_field_is_active(&index->fields[number - 1], packet->words,
                                        packet->dword_count))
            return &index->fields[number - 1];
    return nullptr;
}

/* Returns an active field with `role`, or null. */
static inline const struct pm4k_packet_field *find_indexed_role(const struct field_index *index,
                                                                enum pm4k_field_role role,
                                                                const struct pm4k_packet *packet)
{
    for (unsigned number = index->first_with_role[role]; number;
         number = index->next_with_role[number - 1])
        if (pm4k_packet_field_is_active(&index->fields[number - 1], packet->words,
                                        packet->dword_count))
            return &index->fields[number - 1];
    return nullptr;
}

/* Returns an address including the bits below its field, for alignment checks. */
static inline uint64_t get_field_address(const struct pm4k_packet_field *field,
                                         const struct pm4k_packet *packet)
{
    return pm4k_packet_field_get_value(field, packet->words) |
           pm4k_bits(packet->words[field->word], 0, field->field.lsb);
}

/* Returns the next field of `list` that is active in the packet's variant, or null at the end. */
static inline const struct pm4k_packet_field *get_next_field(const struct field_index *index,
                                                             const struct field_list *list,
                                                             const struct pm4k_packet *packet,
                                                             unsigned *cursor)
{
    while (*cursor < list->count) {
        const struct pm4k_packet_field *field = &index->fields[list->items[(*cursor)++]];
        if (pm4k_packet_field_is_active(field, packet->words, packet->dword_count))
            return field;
    }
    return nullptr;
}

#endif
