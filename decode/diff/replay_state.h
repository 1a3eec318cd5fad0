/* Steps the replay of one side to each draw and command, and tracks the uncaptured data in
 * between. A command is a packet with an effect that the state does not model, such as a barrier.
 */
#ifndef PM4KIT_DECODE_DIFF_REPLAY_STATE_H
#define PM4KIT_DECODE_DIFF_REPLAY_STATE_H

#include "comparison.h"
#include "decode/state/store.h"

constexpr int MAX_UNASSIGNED_VALUES = 64;

/* The pipeline that uses a register. */
enum register_class : uint8_t { CLASS_GRAPHICS, CLASS_COMPUTE, CLASS_SHARED, CLASS_COUNT };

constexpr unsigned ALL_CLASSES = (1U << CLASS_COUNT) - 1;

/* The state that a packet uses. */
struct state_mask {
    unsigned classes; /* one bit per register class */
    uint32_t slots;   /* one bit per draw state slot */
};

/* SET_PREDICATION is compared as a command, because several of them form one predicate. */
constexpr uint32_t ALL_SLOTS = ((1U << PM4K_SLOT_COUNT) - 1) & ~(1U << PM4K_SLOT_SET_PREDICATION);

struct state_mask pm4k_get_used_state(const struct pm4k_packet *packet);

enum register_class pm4k_classify_register_by_name(const struct side *side, uint32_t address);

static inline enum register_class classify_register(const struct side *side, uint32_t address)
{
    constexpr uint32_t COMPUTE_SH_FIRST = 0x2E00;
    if (address - CONTEXT_FIRST < 0x2000 || address - SH_FIRST < 0x200)
        return CLASS_GRAPHICS;
    return address - COMPUTE_SH_FIRST < 0x200 ? CLASS_COMPUTE
                                              : pm4k_classify_register_by_name(side, address);
}

struct side_replay {
    struct side *side;
    const struct pm4k_packet *applied_packet; /* of the current batch */
    uint32_t mux_ports[4];                    /* global address, global data, SE address, SE data */
    bool updates_totals;                      /* counts ignored packets in the side's totals */

    /* Uncaptured data since the last pair of draws, which may have set state. */
    uint64_t missing_dwords;
    uint32_t unassigned[MAX_UNASSIGNED_VALUES]; /* values whose register offset is missing */
    size_t unassigned_count;
};

/* The prescan's hashes of one draw. */
struct draw_hashes {
    uint32_t arguments;
    uint32_t command_count; /* before the draw */
    uint32_t
        state; /* a sum over all used state, so that a difference of two is a hash of the delta */
};

/* The side's walk must be at its start. A failure is stored in `side->error`. */
void pm4k_side_replay_start(struct side_replay *replay, struct side *side, bool updates_totals);

/* Replays up to and including the next draw, dispatch or command, and returns it without
 * consuming it; null at the end. Sets `is_at_command` of the cursor. */
const struct pm4k_packet *pm4k_side_replay_run(struct side_replay *replay);

/* Assumes that equal amounts of uncaptured data on both sides had equal contents. */
void pm4k_side_replay_cancel_common_gaps(struct side_replay replays[2]);

/* These return true, and consume the data, if the uncaptured data can contain one more write of
 * `value`, or one more packet of `dword_count` dwords. */
bool pm4k_side_replay_consume_missing_write(struct side_replay *replay, uint32_t value);
bool pm4k_side_replay_consume_missing_dwords(struct side_replay *replay, uint32_t dword_count);

/* A mux port's value depends on the write order, so the mux RAM is compared instead. */
static inline bool is_compared(const struct side_replay *replay, uint32_t address)
{
    const uint32_t *ports = replay->mux_ports;
    if (address >= PM4K_GLOBAL_MUX_RAM)
        return !is_register_ignored(replay->side, ports[address < PM4K_SE_MUX_RAM ? 1 : 3]);
    return address != ports[0] && address != ports[1] && address != ports[2] &&
           address != ports[3] && !is_register_ignored(replay->side, address);
}

void pm4k_prescan_draws(struct side *side);
void pm4k_refine_draws(struct aligner *aligner, struct pm4k_diff *diff);

#endif
