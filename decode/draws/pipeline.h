/* Describes fixed-function state, samplers and register use in the terms of graphics APIs. */
#ifndef PM4KIT_DECODE_DRAWS_PIPELINE_H
#define PM4KIT_DECODE_DRAWS_PIPELINE_H

#include "draws.h"

struct property {
    char name[32];
    char text[240];
};

struct properties {
    size_t count;
    struct property items[8 + MAX_COLOR_TARGETS];
};

/* Each member is UNKNOWN_VALUE if it is unknown or does not apply. */
struct shader_usage {
    int64_t vgpr_count;
    int64_t sgpr_count;
    int64_t user_sgpr_count;
    int64_t lds_size; /* in bytes */
    int64_t uses_scratch;
};

void pm4k_describe_pipeline(const struct pm4k_chip *chip, const struct pm4k_state *state,
                            const struct draw *draw, bool is_dispatch,
                            struct properties *properties);

void pm4k_describe_sampler(const struct descriptor_layouts *layouts, const uint32_t *words,
                           struct property *property);

struct shader_usage pm4k_read_shader_usage(const struct pm4k_chip *chip,
                                           const struct pm4k_state *state,
                                           const struct draw_shader *shader);

#endif
