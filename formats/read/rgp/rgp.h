/* Internal interfaces of the .rgp reader: a container has chunks, and chunks have columns. */
#ifndef PM4KIT_FORMATS_READ_RGP_RGP_H
#define PM4KIT_FORMATS_READ_RGP_RGP_H

#include "chunks.h"
#include "formats/base/vector.h"
#include "formats/model/counters/recording.h"

#include <string.h>

struct rgp_file {
    struct pm4k_input *input; /* supports random access */
    void *buffered_bytes;     /* the copy of a pipe or a compressed file; `input` is then owned */
    uint64_t size;
    uint64_t max_size;
    bool is_rdf;
    PM4K_VECTOR(struct pm4k_chunk) chunks;
    struct pm4k_error *error;
};

/* container.c. The caller closes `file`, also after a failure. After PM4K_ERR_CORRUPT, `file` has
 * the chunks that precede the corruption. */
enum pm4k_status pm4k_rgp_open(struct rgp_file *file, struct pm4k_input *input, uint64_t max_size,
                               struct pm4k_error *error);
void pm4k_rgp_close(struct rgp_file *file);

/* Read from the header of a chunk, or from its decompressed data. */
enum pm4k_status pm4k_rgp_read_header(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                      void *buffer, size_t size);
enum pm4k_status pm4k_rgp_read_data(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                    uint64_t offset, void *buffer, size_t size);

/* Fails unless the byte range is within the data of the chunk. */
enum pm4k_status pm4k_rgp_check_span(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                     uint64_t offset, uint64_t size);
enum pm4k_status pm4k_rgp_fail_malformed(const struct rgp_file *file,
                                         const struct pm4k_chunk *chunk, const char *description);
enum pm4k_status pm4k_rgp_fail_version(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                       const char *supported_versions);

static inline bool rgp_chunk_has_name(const struct pm4k_chunk *chunk, const char *name)
{
    return strcmp(chunk->name, name) == 0;
}

/* A contiguous array in a chunk, with one value per sample. */
struct rgp_column {
    const struct pm4k_chunk *chunk;
    uint64_t offset;
    uint32_t width; /* in bytes */
};

struct rgp_counter {
    struct rgp_column values;
    uint32_t block; /* PAL's GpuBlock */
    uint32_t instance;
    uint32_t event;
};

constexpr int RGP_MAX_DERIVED = 1024;
constexpr uint32_t RGP_MAX_COMPONENTS = 8;
constexpr size_t RGP_MAX_NAME = 128;
constexpr size_t RGP_MAX_DESCRIPTION = 1024;

/* A counter that the file's writer computed, or a component of one. */
struct rgp_derived {
    struct rgp_column values;
    uint32_t id;
    uint32_t unit;
    uint32_t components[RGP_MAX_COMPONENTS]; /* ids */
    uint32_t component_count;
    char name[RGP_MAX_NAME];
    char description[RGP_MAX_DESCRIPTION];
};

struct rgp_gpu {
    uint32_t device_id;
    const struct pm4k_chip *target; /* from the graphics IP version; may be null */
    uint64_t timestamp_hz;
    uint32_t se_count;
    uint32_t cu_per_se;
    uint32_t cu_count; /* enabled CUs; 0 if unknown */
};

/* One measurement on one GPU. */
struct rgp_session {
    const struct rgp_file *file;
    struct pm4k_recording *recording;
    struct rgp_gpu gpu;
    uint32_t sample_count;
    struct rgp_column timestamps;
    PM4K_VECTOR(struct rgp_counter) counters;
    PM4K_VECTOR(struct rgp_derived) derived;
};

/* rdf.c and sqtt.c. `start` is a chunk for which the first function returns true. */
bool pm4k_rdf_starts_session(const struct rgp_file *file, const struct pm4k_chunk *chunk);
enum pm4k_status pm4k_rdf_read_session(struct rgp_session *session, const struct pm4k_chunk *start);
bool pm4k_sqtt_starts_session(const struct rgp_file *file, const struct pm4k_chunk *chunk);
enum pm4k_status pm4k_sqtt_read_session(struct rgp_session *session,
                                        const struct pm4k_chunk *start);

/* Fails with the driver's message if the file has a TraceError chunk for its SPM data. */
enum pm4k_status pm4k_rdf_check_trace_errors(const struct rgp_file *file);

/* counters.c. Counts the enabled SEs and CUs, using the CU masks at `offset` in AsicInfo. */
enum pm4k_status pm4k_rgp_count_active_ses(const struct rgp_file *file,
                                           const struct pm4k_chunk *chunk, uint64_t offset,
                                           struct rgp_gpu *gpu);
enum pm4k_status pm4k_rgp_add_counter(struct rgp_session *session, struct rgp_counter counter);
enum pm4k_status pm4k_rgp_skip_asic_info(struct rgp_session *session,
                                         const struct pm4k_chunk *chunk);
enum pm4k_status pm4k_rgp_declare_counters(struct rgp_session *session,
                                           const struct pm4k_chip *chip);

/* derived.c. The offsets of the strings and the component IDs in the chunk that has the values. */
struct rgp_derived_spans {
    uint64_t name_offset;
    uint32_t name_size;
    uint32_t description_size; /* the description follows the name */
    uint64_t components_offset;
    uint32_t component_count;
    uint32_t first_component_id; /* added to each stored ID */
};

enum pm4k_status pm4k_rgp_add_derived(struct rgp_session *session, uint32_t id, uint32_t unit,
                                      struct rgp_column values,
                                      const struct rgp_derived_spans *spans);
enum pm4k_status pm4k_rgp_declare_derived(struct rgp_session *session);

/* Infers the formula of each percentage from its components, and repairs wrapped counts. Requires
 * the samples. */
enum pm4k_status pm4k_rgp_analyze_derived(struct rgp_session *session);

#endif
