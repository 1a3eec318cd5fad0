/* Compares counter programs by what they measure: the events on each unit, the sample interval, the
 * topology, the masks and enables, the start and the stop, and the results that are read. Between
 * different chips, events are matched by name. */
#ifndef PM4KIT_DECODE_PLAN_DIFF_H
#define PM4KIT_DECODE_PLAN_DIFF_H

#include <pm4kit/plan.h>
#include <pm4kit/write/output.h>

PM4K_BEGIN_API

/* The position of a packet in a capture. */
struct pm4k_packet_ref {
    uint64_t offset; /* in dwords */
    uint32_t buffer; /* the index of its buffer */
    uint32_t opcode;
};

enum pm4k_plan_change {
    PM4K_PLAN_UNMATCHED_SETUP, /* the other side has no corresponding setup */
    PM4K_PLAN_KIND,
    PM4K_PLAN_OPTION, /* both sides have option `key`, with different values */
    PM4K_PLAN_UNMATCHED_EVENT,
    PM4K_PLAN_PROPERTY /* any other difference, which `property` names */
};

/* All pointers are valid only during the callback. */
struct pm4k_plan_difference {
    enum pm4k_plan_change change;
    const struct pm4k_plan *plans[2]; /* NULL on a side that has no setup */
    size_t indices[2];                /* of the plans in their lists */
    int side; /* the side that has the setup, the counters or the property */
    enum pm4k_setup_key key;
    const struct pm4k_counter *const *counters; /* of one event, sorted by unit */
    size_t counter_count;

    const char *property; /* such as "start" or "result-halves" */
    const char *message;  /* set for a property, and for every change if `is_strict` */
    const char *cause;    /* the likely cause; set with `message` */
    enum pm4k_severity severity;
    uint64_t identity;                    /* equal for repeats of one difference */
    const struct pm4k_packet_ref *packet; /* the packet that caused it, or NULL */
};

struct pm4k_plan_comparison {
    void (*report)(void *context, const struct pm4k_plan_difference *difference);
    void *context;
    /* The first side is an expected plan, so its options and its fixed slots, positions and depths
     * are compared too. If it has a builder, all of them are fixed. */
    bool is_strict;
    bool is_complete; /* with `is_strict`: the second side must stop and read its counters */

    /* Each comparison adds to these. */
    uint64_t counter_counts[2];
    uint64_t layout_change_count; /* common counters with another slot, position or depth */
};

/* Compares two lists, either of which may be empty. Setups are paired in order. While one list is
 * longer, a setup of it that differs from the next of the other list is unmatched. */
enum pm4k_status pm4k_plans_compare(const struct pm4k_plan *a, const struct pm4k_plan *b,
                                    struct pm4k_plan_comparison *comparison,
                                    struct pm4k_error *error);

/* The state of a report. Zero the last two members before the first difference. */
struct pm4k_plan_report {
    struct pm4k_output *output;
    const char *names[2]; /* of the captures */
    const char *file;     /* the path of both relative to their directories, or NULL */
    bool has_title;
    size_t heading_indices[2]; /* of the setups in the last heading, each plus 1 */
};

void pm4k_write_plan_difference(struct pm4k_plan_report *report,
                                const struct pm4k_plan_difference *difference,
                                enum pm4k_format format);

PM4K_END_API

#endif
