/* Internal interfaces of the rocprofv3 reader. JSON keys can come in any order, so the parser only
 * collects records, and IDs are resolved afterwards. IDs are scoped by process. */
#ifndef PM4KIT_FORMATS_READ_ROCPROF_ROCPROF_H
#define PM4KIT_FORMATS_READ_ROCPROF_ROCPROF_H

#include "agents.h"
#include "formats/base/hash_map.h"
#include "formats/base/vector.h"
#include "formats/model/counters/recording.h"

#define ROCPROF_TOP_KEY "rocprofiler-sdk-tool"

enum rocprof_dimension {
    ROCPROF_XCC,
    ROCPROF_INSTANCE,
    ROCPROF_SE,
    ROCPROF_SA,
    ROCPROF_WGP,
    ROCPROF_DIMENSION_COUNT
};

constexpr unsigned ROCPROF_INDEX_BITS = 12;
constexpr int ROCPROF_MAX_ITEMS = 1 << 22;

/* An index or a size for each dimension; 0 for the dimensions that are not in `dimension_mask`. */
struct rocprof_coordinates {
    uint16_t indices[ROCPROF_DIMENSION_COUNT];
    uint8_t dimension_mask; /* bit i is set if dimension i is present */
};

/* Packs the indices from dimension `first` on into a sort key. */
static inline uint64_t
pm4k_rocprof_get_coordinate_key(const struct rocprof_coordinates *coordinates,
                                enum rocprof_dimension first)
{
    uint64_t key = 0;
    for (unsigned i = first; i < ROCPROF_DIMENSION_COUNT; i++)
        key = key << ROCPROF_INDEX_BITS | coordinates->indices[i];
    return key;
}

/* An agent or a kernel. */
struct rocprof_symbol {
    uint32_t process;
    uint64_t id;
    char *name;
};

struct rocprof_agent {
    struct rocprof_symbol symbol;
    char product[sizeof(struct pm4k_agent){}.product];
    uint64_t property_mask; /* bit i is set if the file states properties[i] */
    uint64_t properties[ROCPROF_PROPERTY_COUNT];
};

struct rocprof_counter {
    uint32_t process;
    uint64_t agent; /* 0 if absent */
    uint64_t handle;
    char *name;
    char *block;
    char *description;
    char *expression;
    struct rocprof_coordinates sizes;
};

struct rocprof_instance {
    uint32_t counter;
    struct rocprof_coordinates coordinates;
    uint64_t id;
};

struct rocprof_batch {
    uint32_t process; /* index in the file */
    bool has_process_id;
    bool has_agent;
    bool has_dispatch;
    bool has_kernel;
    uint64_t agent;
    uint64_t process_id; /* the identifier that users see */
    uint64_t dispatch;
    uint64_t kernel;
    uint64_t start; /* of the dispatch, in ns */
    uint64_t end;
    size_t first_record;
    size_t end_record;
    uint32_t process_agent_index; /* identifies the pair of `process` and `agent` */
};

/* The IDs by which records refer to one instance of one counter. */
struct rocprof_source {
    uint64_t handle;
    uint64_t id;
};

union rocprof_value {
    uint64_t count; /* encoded as PM4K_STORED_64 */
    double float64;
};

/* At most a third of the size of the record's JSON text. */
struct rocprof_record {
    uint64_t timestamp;
    union rocprof_value value;
    uint32_t source; /* index of its source; after pm4k_rocprof_declare_counters(), of its unit */
    bool is_float;
};

struct rocprof_file {
    PM4K_VECTOR(uint64_t) pids; /* by process index; 0 if absent */
    PM4K_VECTOR(struct rocprof_agent) agents;
    PM4K_VECTOR(struct rocprof_symbol) kernels;
    PM4K_VECTOR(struct rocprof_counter) counters;
    PM4K_VECTOR(struct rocprof_instance) instances;
    PM4K_VECTOR(struct rocprof_source) sources;
    PM4K_VECTOR(struct rocprof_record) records;
    PM4K_VECTOR(struct rocprof_batch) batches; /* only the selected, nonempty ones */
    uint64_t unselected_record_count;
    uint64_t incomplete_record_count; /* records in which a key is missing or invalid */
    uint64_t interval;
    bool interval_in_refclk;
    bool has_other_kind; /* it has totals although samples were read, or the reverse */
};

/* parse.c. After PM4K_ERR_CORRUPT, `file` has the records that precede the error. The caller
 * releases `file`, also after a failure. */
enum pm4k_status pm4k_rocprof_parse(struct pm4k_input *input,
                                    const struct pm4k_recording_options *options, bool reads_totals,
                                    struct rocprof_file *file, struct pm4k_error *error);
void pm4k_rocprof_release(struct rocprof_file *file);

/* Stores `number` as a count if it is one, and otherwise as a float. */
void pm4k_rocprof_set_record_value(struct rocprof_record *record, long double number);

/* agents.c. Assigns the process IDs, and removes the batches of the processes not selected. */
enum pm4k_status pm4k_rocprof_select_process(struct rocprof_file *file,
                                             const struct pm4k_recording_options *options,
                                             struct pm4k_error *error);

/* Ignores a `name` that is not in ROCPROF_AGENT_PROPERTIES. */
void pm4k_rocprof_set_property(struct rocprof_agent *agent, const char *name, uint64_t value);

/* Sets the chip, the product and the properties of `agent`. Returns false if allocation fails. */
bool pm4k_rocprof_describe_agent(struct pm4k_agent *agent, const struct rocprof_agent *source);

/* Adds the agents that have samples. Sets the recording's chip if they all have the same one. */
enum pm4k_status pm4k_rocprof_add_agents(const struct rocprof_file *file,
                                         struct pm4k_recording *recording,
                                         struct pm4k_error *error);

/* A source resolved for one process and agent: a series on one XCC. */
struct rocprof_unit {
    uint32_t counter;
    uint32_t group;           /* index of the first counter with the same name */
    uint32_t duplicate_index; /* the number of earlier units with equal counter and coordinates */
    uint32_t series;
    struct rocprof_coordinates coordinates;
    bool is_float;
    bool exceeds_16_bits;      /* at least one value does */
    uint64_t saturation_value; /* a count that marks saturation, or UINT64_MAX */
};

/* ids.c. Adds the counters and series. The caller frees `*units`, also after a failure. */
enum pm4k_status pm4k_rocprof_declare_counters(struct rocprof_file *file,
                                               struct pm4k_recording *recording,
                                               struct rocprof_unit **units,
                                               struct pm4k_error *error);

/* rows.c. Adds a track for each dispatch and XCC. */
enum pm4k_status pm4k_rocprof_add_tracks(const struct rocprof_file *file,
                                         const struct rocprof_unit *units, uint64_t max_size,
                                         struct pm4k_recording *recording,
                                         struct pm4k_error *error);

#endif
