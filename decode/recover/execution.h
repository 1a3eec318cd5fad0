/* How a stream executes a recovered plan: the packets behind each value, and every deviation from
 * the program that the plan and the hardware tables imply. A plan from the encoder has no
 * execution, and so no deviations. */
#ifndef PM4KIT_DECODE_RECOVER_EXECUTION_H
#define PM4KIT_DECODE_RECOVER_EXECUTION_H

#include <pm4kit/decode/plan_diff.h>

/* The properties of a program that a plan does not list. properties.c describes each. */
enum property : uint8_t {
    PROPERTY_START,
    PROPERTY_RESET,
    PROPERTY_STOP,
    PROPERTY_EARLY_STOP,
    PROPERTY_START_EVENT,
    PROPERTY_BROADCAST,
    PROPERTY_OPTION,
    PROPERTY_CONTROL,
    PROPERTY_CLOCK,
    PROPERTY_RING_MODE,
    PROPERTY_XCC_MASK,
    PROPERTY_NESTED_PREDICATE,
    PROPERTY_FILTERED_WRITE,
    PROPERTY_UNKNOWN_REGISTER,
    PROPERTY_SELECT,
    PROPERTY_MODE,
    PROPERTY_CLEAR,
    PROPERTY_TIMESTAMP,
    PROPERTY_DELAY_RANGE,
    PROPERTY_DELAY_VALUE,
    PROPERTY_WAIT_BEFORE_START,
    PROPERTY_WAIT_BEFORE_SAMPLE,
    PROPERTY_SAMPLE,
    PROPERTY_RESET_BEFORE_READ,
    PROPERTY_RESULT_HALVES,
    PROPERTY_RESULT_OVERLAP,
    PROPERTY_WRITE_BACK,
    PROPERTY_SETUP_ERROR,
    PROPERTY_COUNT
};

constexpr int NO_EVENT = -1;

/* The XCC of a recovered result that several XCCs write, or that none does. */
constexpr int16_t UNKNOWN_XCC = -2;

struct deviation {
    enum property property;
    bool is_unwritten;  /* the register is never written, so `actual` is 0 */
    bool is_unverified; /* the value may come from outside the capture */
    bool has_xcc;
    bool has_se; /* a shared register is unwritten in `unit.se` only */
    int16_t xcc;
    int16_t event;                  /* or NO_EVENT; valid if `block` is set */
    struct pm4k_unit unit;          /* valid if `block` is set */
    const struct pm4k_block *block; /* null unless it concerns one unit */
    uint32_t subject;               /* a register address, a setup key or a word position */
    uint64_t expected;
    uint64_t actual;
    uint64_t address; /* of a PMC result */
    const char *text; /* of PROPERTY_SETUP_ERROR; owned by the plan's diagnostics */
    struct pm4k_packet_ref writer;
};

struct counter_origin {
    struct pm4k_packet_ref select;
    struct pm4k_packet_ref mux; /* SPM only */
};

struct result_origin {
    struct pm4k_packet_ref read;
    bool is_superseded; /* the same unit is read again after a later sample */
};

/* One allocation, which the plan owns. */
struct pm4k_execution {
    struct pm4k_packet_ref start; /* the start, or else the last write of the setup */
    struct pm4k_packet_ref option_writers[PM4K_SETUP_KEY_COUNT];
    bool is_stopped;
    bool depends_on_addressing; /* the other addressing would select different units */
    const struct counter_origin *counter_origins; /* one for each counter of the plan */
    const struct result_origin *result_origins;   /* one for each result */
    const struct deviation *deviations;
    size_t deviation_count;
};

#endif
