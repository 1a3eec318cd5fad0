/* Counter blocks: the hardware units that have performance counters. All rows are constant.
 * Register addresses are in dwords, and 0 means that the register does not exist. */
#ifndef PM4KIT_BLOCKS_H
#define PM4KIT_BLOCKS_H

#include <pm4kit/chips.h>

PM4K_BEGIN_API

enum { PM4K_MAX_BLOCKS = 64, PM4K_MAX_SLOTS = 32, PM4K_MAX_SE = 8 };

enum pm4k_block_flag {
    PM4K_BLOCK_PER_SE = 1 << 0,      /* PMC results are read from each SE */
    PM4K_BLOCK_PER_SA = 1 << 1,      /* PMC results are read from each shader array */
    PM4K_BLOCK_PER_WGP = 1 << 2,     /* PMC results are read from each WGP */
    PM4K_BLOCK_SHADER = 1 << 3,      /* a control register selects the shader stages */
    PM4K_BLOCK_WINDOWED = 1 << 4,    /* counting is gated by SQ_PERFCOUNTER_CTRL */
    PM4K_BLOCK_CLEARED = 1 << 5,     /* the result registers must be zeroed explicitly */
    PM4K_BLOCK_PERFMON = 1 << 6,     /* aqlprofile controls it through CP_PERFMON_CNTL */
    PM4K_BLOCK_NO_PMC = 1 << 7,      /* PMC needs a block-specific sequence (unsupported) */
    PM4K_BLOCK_AQLPROFILE = 1 << 8,  /* aqlprofile supports the block on this chip */
    PM4K_BLOCK_NO_EVENT = 1 << 9,    /* aqlprofile omits the event from the PMC select */
    PM4K_BLOCK_PER_CU = 1 << 10,     /* one instance per CU (gfx10 and later) */
    PM4K_BLOCK_INTERLEAVED = 1 << 11 /* mux instances alternate between two halves */
};

/* The parent unit within which the instances of a block are numbered in SPM. */
enum pm4k_scope {
    PM4K_SCOPE_GLOBAL,
    PM4K_SCOPE_SE,
    PM4K_SCOPE_SA,
    PM4K_SCOPE_WGP /* one instance per WGP of a shader array */
};

/* The mapping of SPM slots to the select registers of a counter row. */
enum pm4k_lanes {
    PM4K_LANES_NONE,   /* the block does not support SPM */
    PM4K_LANES_PACKED, /* four 16-bit slots per row, two per select; mux counter = slot */
    PM4K_LANES_SINGLE, /* two 16-bit slots per row, one per select; mux counter = slot */
    PM4K_LANES_WIDE    /* one 32-bit slot per row; mux counters 2 * slot and 2 * slot + 1 */
};

struct pm4k_block {
    char name[12];
    uint32_t select_base;    /* PMC select value without the event number */
    uint32_t spm_select;     /* SPM select value without the event number */
    uint32_t delay_register; /* SPM sample delay register (gfx9) */
    uint16_t flags;          /* enum pm4k_block_flag */
    uint16_t first_row;
    uint16_t first_delay;
    uint16_t delay_count; /* 0 if the delays are not known */
    uint8_t index;        /* index in the chip's block array */
    uint8_t row_count;
    uint8_t event_bits;
    uint8_t instance_count; /* aqlprofile's PMC instance count, per unit of `flags` */
    uint8_t pmc_slot_count;
    uint8_t lanes;              /* enum pm4k_lanes */
    uint8_t scope;              /* enum pm4k_scope */
    uint8_t mux_block;          /* block number in a mux word */
    uint8_t spm_slot_count;     /* usable SPM slots per instance */
    uint8_t spm_instance_count; /* SPM instances per `scope` unit */
    uint8_t legacy_mux_block;   /* `mux_block` under legacy addressing */
    uint8_t present_levels;     /* PM4K_BLOCK_PER_SE, _SA and _WGP, as the hardware has them */
    uint8_t present_count;      /* instances on the die, per unit of `present_levels` */
};

/* Finds a block by its name or by Mesa's name, ignoring case. Returns NULL if `chip` has none. */
const struct pm4k_block *pm4k_block_find(const struct pm4k_chip *chip, const char *name);

PM4K_END_API

#endif
