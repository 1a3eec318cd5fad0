/* A plan: one fully resolved counter setup. The encoder builds it from a config, and the decoder
 * recovers it from a stream. */
#ifndef PM4KIT_PLAN_H
#define PM4KIT_PLAN_H

#include <pm4kit/blocks.h>
#include <pm4kit/diagnostic.h>

PM4K_BEGIN_API

enum pm4k_kind { PM4K_KIND_UNSET, PM4K_KIND_SPM, PM4K_KIND_PMC };

enum pm4k_builder {
    PM4K_BUILDER_UNSET,
    PM4K_BUILDER_DEFAULT,
    PM4K_BUILDER_AQLPROFILE,
    PM4K_BUILDER_RADV
};

/* The keys of a config's `topology` and `options`. */
enum pm4k_setup_key {
    PM4K_SET_XCC,
    PM4K_SET_SE_PER_XCC,
    PM4K_SET_SA_PER_SE,
    PM4K_SET_CU,
    PM4K_SET_SAMPLE_INTERVAL, /* in clocks */
    PM4K_SET_SQ_32BIT,
    PM4K_SET_CORE1,
    PM4K_SET_SAMPLE_DELAY_MAX,
    PM4K_SET_RING_ADDRESS,
    PM4K_SET_RING_SIZE,
    PM4K_SET_ENGINE,              /* enum pm4k_engine of the SPM streams (gfx10 and later) */
    PM4K_SET_REPEAT_MUX_COUNTERS, /* a packed slot's mux counter is slot % 4 (Mesa 26.1) */
    PM4K_SET_OUTPUT_ADDRESS,
    PM4K_SET_LEGACY_ADDRESSING, /* units are numbered as in aqlprofile and Mesa 26.1 */
    PM4K_SETUP_KEY_COUNT
};

/* The members that a config and a plan share. */
struct pm4k_setup {
    const struct pm4k_chip *chip;
    enum pm4k_kind kind;
    enum pm4k_builder builder;
    uint32_t present_keys; /* bit i is set if values[i] is specified; other values are 0 */
    uint64_t values[PM4K_SETUP_KEY_COUNT];
};

static inline bool pm4k_setup_has_option(const struct pm4k_setup *setup, enum pm4k_setup_key key)
{
    return setup->present_keys >> key & 1;
}

static inline void pm4k_setup_set(struct pm4k_setup *setup, enum pm4k_setup_key key, uint64_t value)
{
    setup->present_keys |= 1U << key;
    setup->values[key] = value;
}

/* As an SE, array, WGP or instance index: all units, or the block has no such level. */
#define PM4K_ALL (-1)

struct pm4k_unit {
    int16_t se;
    int16_t sa;
    int16_t wgp;
    int16_t instance; /* index within the parent unit */
};

enum pm4k_fixed_member {
    PM4K_FIXED_SLOT = 1 << 0,
    PM4K_FIXED_POSITION = 1 << 1,
    PM4K_FIXED_DEPTH = 1 << 2
};

/* In PMC, and in SPM on gfx9, one counter applies to every SE. From gfx10 on, an SPM counter
 * specifies the SE, array and WGP levels that its block has. */
struct pm4k_counter {
    const struct pm4k_block *block;
    struct pm4k_unit unit;
    uint16_t event;
    uint8_t slot; /* a 32-bit counter in 16-bit SPM slots also occupies the next slot */
    uint8_t
        fixed_members; /* in an expected plan, the pm4k_fixed_member bits that the config states */
    uint16_t request_index; /* index of the config's request; 0 in a recovered plan */

    /* SPM only. A position is a 16-bit word index within the counter's segment. */
    uint8_t depth;      /* bits per sample: 16 or 32 */
    bool low_half_only; /* 16 bits of a 32-bit counter are sampled, so values may wrap */
    uint16_t position;
    uint16_t high_position; /* position reserved for the upper half, or 0 */
};

/* One PMC value, which the read stream copies to `address`. It occupies 8 bytes, but the SQ
 * counters of gfx11 and later have 32 bits, and the stream does not write their upper 4 bytes. */
struct pm4k_result {
    uint64_t address;
    uint32_t counter; /* index into the plan's counters */
    int16_t xcc;      /* PM4K_ALL if the stream does not select an XCC */
    struct pm4k_unit unit;
    uint8_t depth; /* valid bits: 32 or 64 */
};

/* A sample consists of the global segment, then one segment per SE. A line has 16 words. */
enum { PM4K_LINE_WORDS = 16, PM4K_LINE_BYTES = 32, PM4K_TIMESTAMP_WORDS = 4 };

struct pm4k_lines {
    uint16_t global;
    uint16_t se[PM4K_MAX_SE];
    uint16_t se_count;
};

static inline uint32_t pm4k_lines_count_before_se(const struct pm4k_lines *lines, unsigned se)
{
    uint32_t line_count = lines->global;
    for (unsigned index = 0; index < se; index++)
        line_count += lines->se[index];
    return line_count;
}

static inline uint32_t pm4k_sample_bytes(const struct pm4k_lines *lines)
{
    return PM4K_LINE_BYTES * pm4k_lines_count_before_se(lines, lines->se_count);
}

struct pm4k_execution;

/* A plan owns its arrays. */
struct pm4k_plan {
    struct pm4k_setup setup;       /* options that a stream does not determine are absent */
    pm4k_chip_set candidate_chips; /* the chips that match a recovered stream; otherwise 0 */
    bool has_errors;               /* the recovered stream has an error that corrupts the counts */
    struct pm4k_counter *counters;
    size_t counter_count;
    size_t counter_capacity;
    struct pm4k_lines lines;     /* SPM */
    struct pm4k_result *results; /* PMC */
    size_t result_count;
    size_t result_capacity;
    struct pm4k_diagnostics diagnostics; /* notes and warnings about the config or the stream */
    struct pm4k_execution *execution; /* opaque: how a stream executes a recovered plan, or NULL */
    uint16_t config_index;            /* see pm4k_config_plan_expected */
    uint16_t variant_index;
    struct pm4k_plan *next; /* the next setup, pass or alternative; owned */
};

/* Returns the chips on which an event name must be valid. */
static inline pm4k_chip_set pm4k_plan_get_chips(const struct pm4k_plan *plan)
{
    return plan->candidate_chips ? plan->candidate_chips : plan->setup.chip->members;
}

/* Returns the constant name of the counter's event, or NULL unless all those chips share one. */
const char *pm4k_plan_event_name(const struct pm4k_plan *plan, const struct pm4k_counter *counter);

/* Returns the bytes that the read stream of a PMC plan writes. On gfx10 this includes 8 bytes for
 * an extra GRBM result, unless the plan has a GRBM counter. */
uint64_t pm4k_plan_get_output_size(const struct pm4k_plan *plan);

/* Frees `plan` and the plans linked to it. */
void pm4k_plan_free(struct pm4k_plan *plan);

PM4K_END_API

#endif
