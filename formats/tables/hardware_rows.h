/* The chip, register and opcode tables that scripts/gen_hardware.py generates. */
#ifndef PM4KIT_FORMATS_TABLES_HARDWARE_ROWS_H
#define PM4KIT_FORMATS_TABLES_HARDWARE_ROWS_H

#include "engines.h"

struct pm4k_chip_alias {
    uint32_t name;
    uint16_t row;
    struct pm4k_topology topology; /* zero unless it names a product with a topology of its own */
};

enum pm4k_identity_kind : uint8_t { PM4K_BY_GC_VERSION = 1, PM4K_BY_FAMILY, PM4K_BY_PCI_ID };

/* A range of kernel identifiers that map to one chip. */
struct pm4k_chip_identity {
    uint32_t first;
    uint32_t last;
    enum pm4k_identity_kind kind;
    uint8_t chip;
};

struct pm4k_named_value {
    uint32_t value;
    uint32_t name;
    uint32_t name_length;
};

struct pm4k_row_span {
    uint32_t first;
    uint32_t count;
};

typedef uint16_t pm4k_page_list[PM4K_REGISTER_LIMIT >> 8];
typedef uint32_t pm4k_engine_starts[3];

/* Marks the name of an opcode in a packet set other than PM4. */
constexpr unsigned PM4K_TABLE_SETS_BIT = 31;

struct pm4k_name_entry {
    uint32_t name;
    uint32_t number; /* a register address or an opcode */
    uint32_t sets;   /* bit i: valid in register set i; or PM4K_TABLE_SETS_BIT */
};

/* A hash table of names and aliases. A slot contains an entry index plus 1, or 0. */
struct pm4k_name_index {
    const uint16_t *slots;
    const struct pm4k_name_entry *entries;
    uint32_t mask;
};

struct pm4k_hardware_tables {
    const struct pm4k_chip *chips; /* single chips, then generations, then other groups */
    size_t single_chip_count;
    size_t chip_count;
    /* These two end with a zero row. */
    const struct pm4k_chip_alias *chip_aliases;
    const struct pm4k_chip_identity *chip_identities;

    const struct pm4k_row_span *value_lists;
    const struct pm4k_named_value *values; /* sorted within each list */

    /* These three are indexed by register set. */
    const struct pm4k_row_span *register_spans;
    const pm4k_page_list *register_pages;
    const pm4k_engine_starts *opcode_starts;

    const uint16_t *register_slots;
    const struct pm4k_register *registers;
    const struct pm4k_field *fields;
    const struct pm4k_opcode *opcodes;
    const struct pm4k_packet_field *packet_fields;
    const struct pm4k_packet_set *packet_sets;
    size_t packet_set_count;
    uint32_t opaque_start; /* the opcode table of the engines that are not decoded */
    struct pm4k_name_index register_names;
    struct pm4k_name_index opcode_names;
};

/* Exported, because rows are compared by pointer and so must exist in only one library. */
PM4K_BEGIN_API
extern const struct pm4k_hardware_tables pm4k_hardware_tables;
PM4K_END_API

/* Finds `name`, ignoring case. Returns null unless bit `set` of its entry's `sets` is 1. */
const struct pm4k_name_entry *pm4k_name_index_find(struct pm4k_name_index index, unsigned set,
                                                   const char *name);

#endif
