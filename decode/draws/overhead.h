/* Measures the overhead of a stream: redundant register writes, context rolls and dwords per draw.
 */
#ifndef PM4KIT_DECODE_DRAWS_OVERHEAD_H
#define PM4KIT_DECODE_DRAWS_OVERHEAD_H

#include "formats/base/io/json_writer.h"

#include <pm4kit/packet.h>

constexpr size_t OFFENDER_COUNT = 5;
constexpr uint32_t SPACE_REGISTER_COUNT = 0x400;

struct offender {
    uint64_t count;
    uint64_t id; /* a register address or a draw index */
};

struct shadow_register {
    uint64_t tagged_value; /* the value is known if the high half is the current epoch */
    uint64_t write_count;
    uint64_t redundant_count;
};

/* Zero it before the first batch. */
struct overhead {
    struct shadow_register registers[2][SPACE_REGISTER_COUNT]; /* SH, then context */
    uint32_t epoch;
    struct pm4k_position position;
    uint64_t draw_count; /* of draws and dispatches */
    uint64_t roll_count;
    uint64_t redundant_roll_count;
    uint64_t draw_dword_count; /* up to the end of the last draw or dispatch */
    uint64_t pending_dword_count;
    bool has_drawn;
    bool has_context_write; /* these two since the last draw */
    bool has_context_change;
    struct offender largest_draws[OFFENDER_COUNT];
};

void pm4k_overhead_add_batch(struct overhead *overhead, const struct pm4k_batch *batch);

void pm4k_write_overhead_text(struct pm4k_output *output, const struct pm4k_chip *chip,
                              const struct overhead *overhead);

/* Writes members of the current object. */
void pm4k_write_overhead_json(struct pm4k_json *json, const struct pm4k_chip *chip,
                              const struct overhead *overhead);

#endif
