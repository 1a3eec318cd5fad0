/* Registers, their fields, and the names of field values. Addresses are in dwords. All rows are
 * constant. */
#ifndef PM4KIT_REGISTERS_H
#define PM4KIT_REGISTERS_H

#include <pm4kit/chips.h>

PM4K_BEGIN_API

/* All names, NUL-terminated. Rows store offsets into the pool, which avoids load-time relocations.
 * At least PM4K_NAME_PADDING bytes are readable from the start of any name. */
extern const char pm4k_name_pool[];

static inline const char *pm4k_name(uint32_t offset)
{
    return pm4k_name_pool + offset;
}

static inline unsigned pm4k_to_upper(char letter)
{
    unsigned code = (unsigned char)letter;
    return code - 'a' < 26 ? code - ('a' - 'A') : code;
}

/* Compares `text`, ignoring case, with the upper-case name at `offset`. */
static inline bool pm4k_name_equals(uint32_t offset, const char *text)
{
    for (const char *name = pm4k_name(offset); (unsigned char)*name == pm4k_to_upper(*text);
         name++, text++)
        if (!*name)
            return true;
    return false;
}

enum pm4k_field_kind {
    PM4K_FIELD_NUMBER,
    PM4K_FIELD_SIGNED,
    PM4K_FIELD_BITS,    /* a mask or raw data, printed in hex */
    PM4K_FIELD_FLOAT,   /* IEEE 754 single precision */
    PM4K_FIELD_ADDRESS, /* a GPU address; in packets only */
    PM4K_FIELD_REGISTER /* a register address; in packets only */
};

struct pm4k_field {
    uint32_t name;
    uint16_t value_list; /* index of the list of value names; 0 if there is none */
    uint8_t name_length;
    uint8_t lsb;
    uint8_t width;
    uint8_t kind; /* enum pm4k_field_kind */
};

/* Returns the name of `value`, or NULL if it has none. `length` may be NULL. */
const char *pm4k_field_get_value_name(const struct pm4k_field *field, uint32_t value,
                                      size_t *length);

/* Finds a value by name, ignoring case. */
bool pm4k_field_find_value(const struct pm4k_field *field, const char *name, uint32_t *value);

enum pm4k_register_flag {
    PM4K_REGISTER_FLOAT = 1 << 0,
    PM4K_REGISTER_ADDRESS_LOW = 1 << 1,  /* a GPU address, shifted right by `address_shift` */
    PM4K_REGISTER_ADDRESS_HIGH = 1 << 2, /* the address bits from `address_shift` up */
    PM4K_REGISTER_USER_DATA = 1 << 3,    /* shader arguments: pointers or constants */
    PM4K_REGISTER_COUNTER = 1 << 4       /* a performance counter or SPM register */
};

struct pm4k_register {
    uint32_t address;
    uint32_t name;
    uint32_t first_field; /* equal field lists are shared */
    uint32_t partner;     /* the register with the other half of the address, or 0 */
    uint8_t field_count;
    uint8_t name_length;
    uint8_t flags; /* enum pm4k_register_flag bits */
    uint8_t address_shift;
};

/* A two-level table of one chip's registers, for lookups in a hot loop. */
#define PM4K_REGISTER_LIMIT 0x40000U
struct pm4k_register_index {
    const struct pm4k_register *rows; /* sorted by address, one per address */
    size_t count;
    const uint16_t *pages; /* indexed by address >> 8; selects a page of `slots` */
    const uint16_t *slots; /* 256 per page; a row index plus 1, or 0 */
};

struct pm4k_register_index pm4k_chip_get_registers(const struct pm4k_chip *chip);

static inline const struct pm4k_register *
pm4k_register_index_lookup(const struct pm4k_register_index *index, uint32_t address)
{
    if (address >= PM4K_REGISTER_LIMIT)
        return NULL;
    size_t slot = index->slots[(size_t)index->pages[address >> 8] << 8 | (address & 0xFF)];
    return slot ? index->rows + slot - 1 : NULL;
}

/* Returns NULL if the chip has no register at `address`, which may include an XCC base. */
const struct pm4k_register *pm4k_register_find_by_address(const struct pm4k_chip *chip,
                                                          uint32_t address);

/* Finds a register by name or alias, ignoring case. Returns NULL if the chip lacks it. */
const struct pm4k_register *pm4k_register_find(const struct pm4k_chip *chip, const char *name);

/* Returns `field_count` fields, sorted by bit. */
const struct pm4k_field *pm4k_register_get_fields(const struct pm4k_register *reg);

/* Finds a field by name, ignoring case. Returns NULL if the register lacks it. */
const struct pm4k_field *pm4k_register_find_field(const struct pm4k_register *reg,
                                                  const char *name);

PM4K_END_API

#endif
