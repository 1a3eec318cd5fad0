/* Register state: the value of each register after the packets applied so far.
 *
 * A write applies to the units that GRBM_GFX_INDEX and PRED_EXEC select, and replaces earlier
 * writes to those units only. SH registers and GRBM_GFX_INDEX itself depend only on PRED_EXEC. A
 * write to a mux data port also updates the mux RAM. CLEAR_STATE unsets the context registers.
 * The registers of a state use less than 20 MB for any input. */
#ifndef PM4KIT_DECODE_STATE_H
#define PM4KIT_DECODE_STATE_H

#include <pm4kit/decode/walker.h>
#include <pm4kit/write/output.h>

PM4K_BEGIN_API

/* The dwords of the two SPM mux RAMs are tracked as registers at addresses that no chip uses. */
#define PM4K_MUX_RAM_DWORDS 0x1000U
#define PM4K_GLOBAL_MUX_RAM 0xFFFF0000U
#define PM4K_SE_MUX_RAM (PM4K_GLOBAL_MUX_RAM + PM4K_MUX_RAM_DWORDS)

enum pm4k_register_origin {
    PM4K_ORIGIN_PACKET,         /* an immediate value */
    PM4K_ORIGIN_LOAD,           /* captured memory */
    PM4K_ORIGIN_UNKNOWN_SOURCE, /* uncaptured memory or another register */
    PM4K_ORIGIN_MISSING_DWORD,  /* a dword that the input omits */
    PM4K_ORIGIN_UNIT_OVERFLOW,  /* the register has more per-unit values than can be tracked */
    /* Written under an unknown condition. `value` is the one for a true condition, in all bits. */
    PM4K_ORIGIN_CONDITIONAL
};

/* The value of a register in a set of units, and the packet that wrote it. */
struct pm4k_register_entry {
    uint32_t value; /* unknown bits are 0, except with PM4K_ORIGIN_CONDITIONAL */
    uint32_t known_mask;
    uint64_t offset;     /* of the packet, in dwords */
    uint64_t serial;     /* the number of packets applied, up to and including that one */
    uint32_t buffer;     /* the index of the packet's buffer */
    uint32_t address;    /* of the register, in dwords */
    uint32_t grbm_index; /* selects the units; broadcast index fields are 0 */
    uint8_t xcc_mask;
    uint8_t origin;      /* enum pm4k_register_origin */
    uint8_t opcode;      /* of the packet; 0 for type 0 */
    uint8_t write_index; /* the INDEX field of a SET packet, which makes the CP process the value */
};

static inline bool pm4k_register_entry_is_known(const struct pm4k_register_entry *entry)
{
    return entry->known_mask == UINT32_MAX;
}

static inline bool pm4k_register_entry_is_broadcast(const struct pm4k_register_entry *entry)
{
    /* With &&, GCC merges the two loads into one that stalls after a store to either member. */
    return !((entry->grbm_index ^ PM4K_INDEX_ALL) | (entry->xcc_mask ^ PM4K_ALL_XCC));
}

struct pm4k_state;

/* Creates one state for the records that the caller applies; it assumes that unknown conditions
 * are true. A replay instead has one state per queue, and tracks conditions. `capture`
 * provides the chip and the memory for loads, and must outlive the state. */
enum pm4k_status pm4k_state_new(const struct pm4k_capture *capture, struct pm4k_state **state,
                                struct pm4k_error *error);
void pm4k_state_free(struct pm4k_state *state);

/* Accepts any record of a walk. Invalidates the entry pointers that earlier queries returned. */
void pm4k_state_apply(struct pm4k_state *state, const struct pm4k_packet *packet);

/* Fails if an allocation failed or loads exceeded their limit. The state is then incomplete. */
enum pm4k_status pm4k_state_get_status(const struct pm4k_state *state, struct pm4k_error *error);

/* Returns the last write to a register in any unit, or NULL if the register is unset. */
const struct pm4k_register_entry *pm4k_state_get_last_write(const struct pm4k_state *state,
                                                            uint32_t address);

/* Gets all effective writes to a register; if two select a unit, the later in the list applies.
 * Returns their count, which is 1 for most registers and 0 for an unset one. */
size_t pm4k_state_get_entries(const struct pm4k_state *state, uint32_t address,
                              const struct pm4k_register_entry **entries);

/* Advances `*address` to the first set register at or above it. Returns false if there is none:
 *
 *     for (uint32_t address = 0; pm4k_state_find_next(state, &address); address++)
 */
bool pm4k_state_find_next(const struct pm4k_state *state, uint32_t *address);

struct pm4k_snapshot_options {
    enum pm4k_format format;
    const struct pm4k_filter *filter; /* selects the registers to write; NULL for all */
    const char *file;                 /* a name for the heading; may be NULL */
    bool all_fields;                  /* also write fields that are 0 */
};

/* Writes the register state at draw or dispatch `draw_index`. `walker` must be at its start, and
 * must follow calls. `options` may be NULL. */
enum pm4k_status pm4k_write_state(struct pm4k_output *output, struct pm4k_walker *walker,
                                  uint64_t draw_index, const struct pm4k_snapshot_options *options,
                                  struct pm4k_error *error);

PM4K_END_API

#endif
