/* A CPU or GPU event and the value that selects it: the result of event encoding and decoding. */
#ifndef PM4KIT_EVENT_CODE_H
#define PM4KIT_EVENT_CODE_H

#include <pm4kit/error.h>
#include <pm4kit/events.h>

PM4K_BEGIN_API

struct pm4k_cpu_pmu;
struct pm4k_cpu_event;

/* A performance monitoring unit. Exactly one member is set; it points to a constant row. */
struct pm4k_pmu {
    const struct pm4k_cpu_pmu *cpu;
    const struct pm4k_chip *gpu;
};

/* Finds a CPU PMU or a chip by `length` bytes of `name`. The error suggests a similar name. */
enum pm4k_status pm4k_pmu_resolve_name(const char *name, size_t length, struct pm4k_pmu *pmu,
                                       struct pm4k_error *error);

enum { PM4K_EVENT_NAME_SIZE = 512 };

struct pm4k_event_code {
    struct pm4k_pmu pmu;
    const struct pm4k_cpu_event *cpu_event; /* set for a CPU */
    const struct pm4k_event *gpu_event;     /* set for a GPU */
    uint64_t value;    /* CPU: select register value or event code; GPU: event number */
    uint32_t masks;    /* bit i is set if the event's mask i is selected */
    bool numeric_mask; /* the mask is a number, not a set of names */
    char name[PM4K_EVENT_NAME_SIZE]; /* canonical event string */
};

struct pm4k_decoded_event {
    struct pm4k_event_code code;
    uint64_t value;          /* the input value */
    uint64_t unmatched_bits; /* bits of `value` that `code` does not represent */
    char fields[512];        /* `unmatched_bits` by field, such as "en=1 PERF_SEL1=TCC_MISS" */
};

PM4K_END_API

#endif
