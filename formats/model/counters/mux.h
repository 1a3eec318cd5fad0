/* SPM mux words and GRBM_GFX_INDEX values. A mux word routes one 16-bit counter to one position in
 * a sample. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_MUX_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_MUX_H

#include "formats/tables/perfmon.h"

#include <pm4kit/plan.h>

/* Values of the mode field of an SPM select. */
enum {
    PM4K_SPM_MODE_16_CLAMPED = 1,
    PM4K_SPM_MODE_16_UNCLAMPED,
    PM4K_SPM_MODE_32_CLAMPED,
    PM4K_SPM_MODE_32_UNCLAMPED
};
constexpr unsigned PM4K_SPM_MODE_SHIFT = 20;
constexpr uint32_t PM4K_SPM_MODE_MASK = 0xF << PM4K_SPM_MODE_SHIFT;

struct pm4k_mux_source {
    uint8_t block; /* see pm4k_block_find_by_mux_number */
    uint8_t counter;
    uint8_t sa;
    uint8_t instance;
};

uint16_t pm4k_mux_pack(enum pm4k_mux_format format, struct pm4k_mux_source source);
struct pm4k_mux_source pm4k_mux_unpack(enum pm4k_mux_format format, uint16_t word);

/* Return the mux word for 16-bit `quarter` (0 to 3) of the timestamp, and the word for unused
 * positions. From gfx10 on the filler is 0, which also selects counter 0 of block 0. */
uint16_t pm4k_mux_get_timestamp_word(enum pm4k_mux_format format, unsigned quarter);
uint16_t pm4k_mux_get_filler_word(enum pm4k_mux_format format);

static inline bool pm4k_mux_is_timestamp(enum pm4k_mux_format format, uint16_t word)
{
    return word >= pm4k_mux_get_timestamp_word(format, 0) &&
           word <= pm4k_mux_get_timestamp_word(format, PM4K_TIMESTAMP_WORDS - 1);
}

/* Returns the SPM slot that mux `counter` reads. With wide lanes, an odd counter is the upper half
 * of the slot. */
static inline unsigned pm4k_mux_get_slot(const struct pm4k_block *block, unsigned counter)
{
    return block->lanes == PM4K_LANES_WIDE ? counter / 2 : counter;
}

/* Returns true if `row` shares a result register, which its control register multiplexes. */
static inline bool pm4k_row_shares_result(const struct pm4k_block *block, unsigned row)
{
    return pm4k_block_get_rows(block)[row].control && !(block->flags & PM4K_BLOCK_SHADER);
}

/* Returns true if `value`, written to the first select of `row`, enables an SPM mode. Bits 23:20
 * are the mode only in rows that support SPM. */
static inline bool pm4k_select_is_spm_mode(const struct pm4k_block *block, unsigned row,
                                           uint32_t value)
{
    return value & PM4K_SPM_MODE_MASK &&
           (block->lanes != PM4K_LANES_NONE || pm4k_block_get_rows(block)[row].select1);
}

/* The numbering of units in GRBM_GFX_INDEX values and mux words. The legacy numbering is that of
 * aqlprofile and of Mesa up to 26.1; the current one is that of Mesa 26.3 and PAL. */
struct pm4k_addressing {
    const struct pm4k_chip *chip;
    enum pm4k_kind kind;
    bool is_legacy;
    uint8_t l2_channel_count; /* 0 for the count in the tables */
};

static inline bool pm4k_setup_has_legacy_addressing(const struct pm4k_setup *setup)
{
    if (pm4k_setup_has_option(setup, PM4K_SET_LEGACY_ADDRESSING))
        return setup->values[PM4K_SET_LEGACY_ADDRESSING];
    return setup->builder == PM4K_BUILDER_AQLPROFILE || setup->builder == PM4K_BUILDER_RADV;
}

static inline struct pm4k_addressing pm4k_setup_get_addressing(const struct pm4k_setup *setup)
{
    return (struct pm4k_addressing){setup->chip, setup->kind,
                                    pm4k_setup_has_legacy_addressing(setup), 0};
}

/* Returns the GRBM_GFX_INDEX value that selects `unit`. A PM4K_ALL level is broadcast. */
uint32_t pm4k_unit_encode_grbm_index(struct pm4k_addressing addressing,
                                     const struct pm4k_block *block, struct pm4k_unit unit);

/* Returns false if `index` selects no unit. For the SQ of a WGP, `instance` is the SIMD. */
bool pm4k_unit_decode_grbm_index(struct pm4k_addressing addressing, const struct pm4k_block *block,
                                 uint32_t index, struct pm4k_unit *unit);

/* Returns the mux source of `unit`, with `counter` 0. */
struct pm4k_mux_source pm4k_unit_encode_mux_source(struct pm4k_addressing addressing,
                                                   const struct pm4k_block *block,
                                                   struct pm4k_unit unit);

/* `se` is the SE of the mux RAM, or PM4K_ALL. Returns false if `source` selects no unit. */
bool pm4k_unit_decode_mux_source(struct pm4k_addressing addressing, const struct pm4k_block *block,
                                 int se, struct pm4k_mux_source source, struct pm4k_unit *unit);

/* Returns the number of consecutive GRBM_GFX_INDEX values that each select of a unit is written to.
 * The SQ of a WGP has a copy of each select in each SIMD. */
unsigned pm4k_block_count_select_writes(struct pm4k_addressing addressing,
                                        const struct pm4k_block *block);

/* The units that a PMC program reads. For a per-CU block without PM4K_BLOCK_PER_WGP,
 * `instance_count` is an upper bound, and the topology determines the count. */
struct pm4k_pmc_geometry {
    uint16_t flags; /* enum pm4k_block_flag */
    uint8_t instance_count;
};

struct pm4k_pmc_geometry pm4k_block_get_pmc_geometry(const struct pm4k_block *block,
                                                     bool is_legacy);

/* Returns the width of a PMC result: 32 if the counter has no upper result register, else 64. */
static inline unsigned pm4k_counter_get_result_bits(const struct pm4k_counter *counter)
{
    return pm4k_block_get_rows(counter->block)[counter->slot].high ? 64 : 32;
}

/* Returns true for the level events of SQ and SQG, which PAL requires to be sampled unclamped. */
bool pm4k_event_needs_unclamped_mode(struct pm4k_addressing addressing,
                                     const struct pm4k_block *block, unsigned event);

unsigned pm4k_counter_get_spm_mode(struct pm4k_addressing addressing,
                                   const struct pm4k_counter *counter);

#endif
