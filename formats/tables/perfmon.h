/* The performance monitoring hardware of each chip: shared registers, blocks and counter rows.
 * Register addresses are in dwords, and 0 means that the register does not exist. */
#ifndef PM4KIT_FORMATS_TABLES_PERFMON_H
#define PM4KIT_FORMATS_TABLES_PERFMON_H

#include <pm4kit/blocks.h>

/* The registers of one hardware counter. A PMC slot is the index of its row. */
struct pm4k_counter_row {
    uint32_t select;
    uint32_t select1; /* additional SPM lanes */
    uint32_t control;
    uint32_t low;  /* result, bits 31:0 */
    uint32_t high; /* result, bits 63:32 */
};

enum pm4k_mux_format : uint8_t {
    PM4K_MUX_NONE, /* SPM is not supported for the chip */
    PM4K_MUX_GFX9, /* all SEs share one SE mux RAM */
    PM4K_MUX_GFX10,
    PM4K_MUX_GFX11
};

enum pm4k_perfmon_flag {
    PM4K_PERFMON_CORE1 = 1 << 0,         /* SEs 4 to 7 have a separate segment size register */
    PM4K_PERFMON_NEVER_STOP_SQ = 1 << 1, /* stopping SQ counters can hang the chip */
    PM4K_PERFMON_NO_STOP_EVENT = 1 << 2, /* a PERFCOUNTER_STOP event can hang the chip */
    PM4K_PERFMON_GRBM_FIRST = 1 << 3,    /* aqlprofile reads a GRBM counter before the others */
    PM4K_PERFMON_PMC_CLOCK = 1 << 4      /* PMC streams enable and disable the perfmon clock */
};

/* The registers that all blocks share. */
struct pm4k_perfmon_registers {
    uint32_t perfmon_cntl; /* CP_PERFMON_CNTL */
    uint32_t compute_enable;
    uint32_t clock;
    uint32_t sq_control;
    uint32_t sq_control2;
    uint32_t sq_mask;
    uint32_t sqg_control;
    uint32_t spm_cntl;
    uint32_t ring_low;
    uint32_t ring_high;
    uint32_t ring_size;
    uint32_t ring_wptr;
    uint32_t accum_mode;
    uint32_t delay_max;
    uint32_t segment_size;
    uint32_t segment_size_core1;
    uint32_t se_segment_size;     /* gfx10: one byte per SE */
    uint32_t global_segment_size; /* gfx10 */
    uint32_t global_mux_address;
    uint32_t global_mux_data;
    uint32_t se_mux_address;
    uint32_t se_mux_data;
    uint32_t sqg_events; /* enables the SPI wave events that many counters depend on */
};

struct pm4k_perfmon {
    struct pm4k_perfmon_registers registers;
    uint32_t sq_stages;     /* control register value of a PM4K_BLOCK_SHADER block */
    uint32_t window_stages; /* `sq_control` value for PM4K_BLOCK_WINDOWED blocks */
    uint32_t copy_control;  /* control dword of the COPY_DATA of a result; 0 without PMC support */
    uint32_t stop_state;    /* `perfmon_cntl` value that stops PMC */
    uint32_t sqg_events_on;
    uint32_t sqg_events_off;
    uint16_t first_block;
    uint16_t first_register;
    uint16_t register_count;
    uint8_t block_count;
    uint8_t flags; /* enum pm4k_perfmon_flag */
    enum pm4k_mux_format mux_format;
    uint8_t sample_delay_max; /* aqlprofile's value; 0 if it does not write the register */
    uint8_t ring_unit;        /* unit, in bytes, of the size word in RADV's ring header */
    uint8_t acquire_dwords;   /* length of an ACQUIRE_MEM packet */
    uint8_t wgps_above_spi;   /* per array; 0 if no WGP lies below the SPI */
};

/* Never returns null. `chip` may be a group. */
const struct pm4k_perfmon *pm4k_chip_get_perfmon(const struct pm4k_chip *chip);

/* Returns `block_count` blocks sorted by name, which is also the mux RAM order on gfx9. */
const struct pm4k_block *pm4k_perfmon_get_blocks(const struct pm4k_perfmon *perfmon);

/* Finds the block with number `mux_block`, current or legacy, in the global or an SE mux RAM.
 * Returns null if there is none. On gfx12, GCEA and GCEA_SE share a legacy number: pass the
 * previous match as `after`, or null for the first. */
const struct pm4k_block *pm4k_block_find_by_mux_number(const struct pm4k_chip *chip, bool is_global,
                                                       unsigned mux_block,
                                                       const struct pm4k_block *after);

/* Returns `row_count` rows. */
const struct pm4k_counter_row *pm4k_block_get_rows(const struct pm4k_block *block);

/* Returns `delay_count` SPM sample delays, indexed by SE (unless global) and then by instance. */
const uint8_t *pm4k_block_get_delays(const struct pm4k_block *block);

/* The register field that holds the event number of an SPM slot. */
struct pm4k_lane {
    uint32_t address; /* 0 if the slot does not exist */
    uint8_t lsb;
    uint8_t width;
};

/* The registers may have more slots than `spm_slot_count`. */
struct pm4k_lane pm4k_block_get_lane(const struct pm4k_block *block, unsigned slot);

enum pm4k_counter_role : uint8_t {
    PM4K_ROLE_SELECT,
    PM4K_ROLE_SELECT1,
    PM4K_ROLE_LOW,
    PM4K_ROLE_HIGH
};

struct pm4k_counter_register {
    const struct pm4k_block *block;
    uint8_t row; /* equal to the PMC slot */
    enum pm4k_counter_role role;
    uint8_t first_slot; /* the first of the `slot_count` SPM slots in a select register */
    uint8_t slot_count;
};

/* Returns false unless `address` (without an XCC base) is a select or result register. */
bool pm4k_counter_register_find(const struct pm4k_chip *chip, uint32_t address,
                                struct pm4k_counter_register *result);

#endif
