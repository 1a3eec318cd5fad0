/* A profile: the dispatches of a run, each with counter values that are either totals (PMC) or
 * samples (SPM). The readers pass them to callbacks, so a consumer keeps only what it needs. */
#ifndef PM4KIT_FORMATS_READ_ROCPROF_PROFILE_H
#define PM4KIT_FORMATS_READ_ROCPROF_PROFILE_H

#include "formats/base/name_table.h"
#include "rocprof.h"

constexpr uint32_t PM4K_NO_KERNEL = UINT32_MAX;

/* What the source states about the hardware unit of a value. */
enum pm4k_resolution : uint8_t {
    PM4K_RESOLUTION_SUMMED,     /* the value is the sum over all units */
    PM4K_RESOLUTION_NUMBERED,   /* the instance index runs through all units of the device */
    PM4K_RESOLUTION_SEQUENTIAL, /* the same, but the index is the value's position */
    PM4K_RESOLUTION_LOCATED     /* the coordinates are those of the hardware */
};

struct pm4k_profile_dispatch {
    uint32_t kernel; /* an index into the profile's `kernels`, or PM4K_NO_KERNEL */
    bool has_id;
    bool has_agent;
    uint64_t id;
    uint64_t agent;
    uint64_t process;
    double duration_ns;                 /* 0 if unknown */
    const struct rocprof_agent *device; /* null if the source does not describe it */
};

struct pm4k_profile_value {
    long double number; /* which represents every 64-bit count exactly */
    uint64_t timestamp; /* of a sample */
    uint32_t counter;   /* an index into the profile's `counters` */
    struct rocprof_coordinates unit;
    enum pm4k_resolution resolution;
    uint8_t block_instance_count; /* of a located value: those that exist; 0 if unknown */
};

/* The consumer sets the members up to `on_value`, and zeroes the others. */
struct pm4k_profile {
    bool reads_samples;
    uint64_t max_size;
    void *context;

    /* Precedes the values of a dispatch. It may be called again for the same dispatch. */
    enum pm4k_status (*on_dispatch)(void *context, const struct pm4k_profile_dispatch *dispatch,
                                    struct pm4k_error *error);
    enum pm4k_status (*on_value)(void *context, const struct pm4k_profile_value *value,
                                 struct pm4k_error *error);

    struct pm4k_name_table kernels;
    struct pm4k_name_table counters;
    PM4K_VECTOR(char *) expressions; /* by counter; null if the source states none */
    bool has_rounded_times;          /* a spreadsheet has saved timestamps with an exponent */
};

/* profile.c. `expression` may be null. */
enum pm4k_status pm4k_profile_add_counter(struct pm4k_profile *profile, const char *name,
                                          size_t length, const char *expression, uint32_t *index,
                                          struct pm4k_error *error);
enum pm4k_status pm4k_profile_add_kernel(struct pm4k_profile *profile, const char *name,
                                         size_t length, uint32_t *index, struct pm4k_error *error);
void pm4k_profile_release(struct pm4k_profile *profile);

/* The failure for a source that has samples where totals are expected, or the reverse. */
enum pm4k_status pm4k_fail_profile_kind(bool reads_samples, struct pm4k_error *error);

/* The readers. After PM4K_ERR_CORRUPT, the values that precede the error have been passed on. */
typedef enum pm4k_status pm4k_profile_reader(struct pm4k_input *input, struct pm4k_profile *profile,
                                             struct pm4k_error *error);
bool pm4k_is_rocprof_json(const uint8_t *head, size_t size);
bool pm4k_is_profile_csv(const uint8_t *head, size_t size);
bool pm4k_is_profile_database(const uint8_t *head, size_t size);
pm4k_profile_reader pm4k_profile_read_csv;
pm4k_profile_reader pm4k_profile_read_database;
pm4k_profile_reader pm4k_profile_read_json; /* only totals */

/* samples.c. Collects the samples of a CSV file or a database, as pm4k_rocprof_parse() does. */
enum pm4k_status pm4k_rocprof_collect_samples(struct pm4k_input *input, pm4k_profile_reader *read,
                                              const struct pm4k_recording_options *options,
                                              struct rocprof_file *file, struct pm4k_error *error);

#endif
