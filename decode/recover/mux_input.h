/* Finds the select behind an SPM mux word. */
#ifndef PM4KIT_DECODE_RECOVER_MUX_INPUT_H
#define PM4KIT_DECODE_RECOVER_MUX_INPUT_H

#include "internal.h"

constexpr size_t MAX_MUX_WORDS = 2 * PM4K_MUX_RAM_DWORDS;

/* One mux RAM, and how to interpret its words. */
struct mux_segment {
    struct recovery *recovery;
    struct pm4k_addressing addressing;
    enum pm4k_mux_format format;
    int se;              /* PM4K_ALL for the global RAM */
    int shared_se_count; /* the SEs that share this RAM, or 0 */
    bool is_16bit_sq;    /* aqlprofile's 16-bit mode, in which an SQ word's counter is its slot */
    uint32_t word_count;
    uint16_t *words;
    const struct pm4k_register_entry **dwords; /* null where unwritten */
};

/* One SPM slot of one unit. */
struct mux_input {
    const struct pm4k_block *block;
    struct pm4k_unit unit;
    uint32_t grbm_index;
    unsigned slot; /* the even slot of a 32-bit counter */
    unsigned event;
    unsigned mode;
    bool is_upper_half;
    const struct pm4k_register_entry *select; /* contains the event */
    const struct pm4k_register_entry *mode_select;
};

static inline bool is_32bit_mode(unsigned mode)
{
    return mode == PM4K_SPM_MODE_32_CLAMPED || mode == PM4K_SPM_MODE_32_UNCLAMPED;
}

/* Loads `line_count` lines of the RAM of `se`. Unwritten words become filler. */
void pm4k_mux_segment_load(struct mux_segment *segment, int se, uint32_t line_count);

/* Returns the first block with the number in `source`, or null. */
const struct pm4k_block *pm4k_mux_segment_find_block(struct mux_segment *segment,
                                                     struct pm4k_mux_source source);

/* Returns whether a select drives `source`, which `repeat_count` earlier words have too. Sets the
 * block, the unit and the slot in either case, unless `block` is null. */
bool pm4k_mux_segment_find_input(const struct mux_segment *segment, const struct pm4k_block *block,
                                 struct pm4k_mux_source source, unsigned repeat_count,
                                 struct mux_input *input);

/* Returns the known value of a select in one unit, or null. */
const struct pm4k_register_entry *pm4k_recovery_get_select(const struct recovery *recovery,
                                                           uint32_t address, uint32_t grbm_index);

/* Sets `segment->addressing` to the one under which most words have a select. */
void pm4k_mux_segment_detect_addressing(struct mux_segment *segment, struct pending_plan *pending);

#endif
