/* Recorded SPM data, independent of its file format. A recording has tracks. A track is a sequence
 * of equally sized samples. A sample is a 64-bit timestamp and one value of every series. */
#ifndef PM4KIT_RECORDING_H
#define PM4KIT_RECORDING_H

#include <pm4kit/chips.h>
#include <pm4kit/diagnostic.h>
#include <pm4kit/source.h>

PM4K_BEGIN_API

/* An index that does not apply or is unknown. */
#define PM4K_NO_INDEX (-1)

#define PM4K_MAX_SAMPLE_SIZE (1U << 20)
#define PM4K_MAX_SERIES (1U << 16)
#define PM4K_MAX_XCC 64

/* One entry of a config or a descriptor: an event on one block instance. Counters with the same
 * name form one total, and are either all integers or all floats. The recording owns the strings;
 * all but `name` may be NULL. */
struct pm4k_recorded_counter {
    char *name; /* the event name, "BLOCK_EVENT" or "counter_INDEX" */
    char *block;
    char *unit;
    char *description;
    int32_t event;
    int32_t instance;
    bool is_ratio; /* not additive: its value over a range is `formula`, or else the mean */
    char *formula; /* refers to other counters by name */
    uint32_t chip_unit_count; /* units per XCC that can count the event; 0 if unknown */
    bool has_event_name;      /* false if `name` was generated from numbers */
    bool may_wrap;            /* as for PM4K_STORED_LOW_16, in any storage */
    uint32_t pass;            /* index of the pass that recorded it; 0 unless passes were merged */
    uint32_t first_series;
    uint32_t series_count;
};

/* In the integer types, a value with all bits set means that the counter saturated. */
enum pm4k_storage {
    PM4K_STORED_16,
    PM4K_STORED_LOW_16,   /* the low half of a wider counter: it wraps and never saturates */
    PM4K_STORED_SPLIT_32, /* two halves, the upper one 32 bytes after the lower */
    PM4K_STORED_32,
    PM4K_STORED_64,     /* PM4K_STORED_ABSENT if the source has no value */
    PM4K_STORED_FLOAT64 /* not finite if the source has no value */
};

#define PM4K_STORED_ABSENT (UINT64_MAX - 1)

/* The values of one counter on one hardware unit. */
struct pm4k_series {
    uint32_t counter; /* index into the recording's counters */
    uint32_t offset;  /* in bytes from the start of a sample; even */
    int16_t se;       /* these three are PM4K_NO_INDEX where they do not apply */
    int16_t sa;
    int16_t wgp;
    uint8_t storage; /* enum pm4k_storage */
};

/* A numeric device property, under rocprofiler's name, such as "simd_count". */
struct pm4k_agent_property {
    char name[40];
    double value; /* for the whole device */
};

/* A GPU. Processes that run on the same GPU share one agent. */
struct pm4k_agent {
    bool has_handle;
    uint64_t handle;                        /* the profiler's identifier */
    const struct pm4k_chip *chip;           /* NULL if the file does not name one for this agent */
    char product[64];                       /* such as "AMD Instinct MI325X"; empty if unknown */
    struct pm4k_agent_property *properties; /* only those that the source states */
    size_t property_count;
    size_t property_capacity;
};

/* The samples of one XCC, limited to one agent, process and dispatch if the source has those. */
struct pm4k_track {
    char *name; /* the source file, if the recording has several; otherwise NULL */
    uint32_t xcc;
    uint32_t agent_index; /* index into the recording's agents */
    bool has_agent;
    bool has_process;
    bool has_dispatch;
    bool lost_data;   /* the driver set its data loss flag */
    uint64_t agent;   /* the agent's handle */
    uint64_t process; /* the process ID, or the index of the process in the file */
    uint64_t dispatch;
    char *kernel; /* the name of the dispatched kernel, or NULL */

    /* The samples are either in `bytes` (malloc'd), or can be read once from `source`. */
    uint8_t *bytes;
    struct pm4k_source source;
    bool is_consumed; /* reading from `source` has begun */
    uint64_t size;    /* in bytes, including a truncated last sample; UINT64_MAX if unknown */

    /* Set if `size` is known and the source supports thread-safe random access. */
    enum pm4k_status (*read_at)(const void *context, uint64_t offset, void *buffer, size_t size,
                                struct pm4k_error *error);
};

/* Allocated by the library. It owns its arrays and `name`. */
struct pm4k_recording {
    char *name;                    /* the path of the file or directory */
    const char *format;            /* a static string, such as "raw" or "rocprofv3" */
    const struct pm4k_chip *chip;  /* NULL if unknown */
    pm4k_chip_set candidate_chips; /* the chips that match the source; 0 for `chip->members` */
    uint32_t interval;             /* clock cycles between samples; 0 if unknown */
    bool interval_in_refclk;       /* false if `interval` counts shader clock cycles */
    uint64_t timestamp_hz;         /* 0 if unknown */
    uint32_t xcc_count;            /* of the layout or the device; 0 if unknown */
    uint32_t sample_size;          /* in bytes; even, and at least 8 */
    bool chip_inferred;            /* from the packets of the setup stream */
    bool is_raw;                   /* the samples have the hardware's layout */
    bool has_irregular_steps;      /* irregular timestamps are normal, and do not indicate loss */

    struct pm4k_recorded_counter *counters;
    size_t counter_count;
    size_t counter_capacity;
    struct pm4k_series *series; /* ordered by counter */
    size_t series_count;
    size_t series_capacity;
    struct pm4k_track *tracks; /* those of one dispatch are adjacent, ordered by XCC */
    size_t track_count;
    size_t track_capacity;
    struct pm4k_agent *agents; /* at least one */
    size_t agent_count;
    size_t agent_capacity;

    /* From the reader. A scan reports each as a finding of its rule. They are stored in .pm4k
     * files, so the messages contain no paths. */
    struct pm4k_diagnostics diagnostics;
};

/* Also closes the sources of the tracks. `recording` may be NULL. */
void pm4k_recording_free(struct pm4k_recording *recording);

PM4K_END_API

#endif
