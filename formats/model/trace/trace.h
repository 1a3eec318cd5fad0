/* Builds traces, and reads their streams and code files. */
#ifndef PM4KIT_FORMATS_MODEL_TRACE_TRACE_H
#define PM4KIT_FORMATS_MODEL_TRACE_TRACE_H

#include "formats/base/io/input.h"

#include <pm4kit/trace.h>

PM4K_DEFINE_CLEANUP(struct pm4k_trace, pm4k_trace_free)

constexpr size_t TRACE_HEADER_SIZE = 8;

/* Exactly one of `path`, `input`, `source` and `container` is set. */
struct pm4k_trace_data {
    char *path;                /* a regular file, which is opened for each read */
    struct pm4k_input *input;  /* can be read only once, unless its size is known */
    void *bytes;               /* owned memory that `input` reads from; may be null */
    struct pm4k_source source; /* can be read only once */
    bool is_consumed;

    const struct pm4k_trace_data *container; /* its `input` has a known size */
    uint64_t offset;
    uint64_t size;
    bool is_compressed;

    uint64_t implied_header; /* precedes the data, unless it is 0 */
};

/* Moves `data` to the heap. Releases what `data` owns and returns null if allocation fails. */
struct pm4k_trace_data *pm4k_trace_data_new(struct pm4k_trace_data data);
void pm4k_trace_data_free(struct pm4k_trace_data *data);

bool pm4k_trace_data_is_rereadable(const struct pm4k_trace_data *data);

/* Loads data that could otherwise be read only once into memory. */
enum pm4k_status pm4k_trace_data_make_rereadable(struct pm4k_trace_data *data, uint64_t max_size,
                                                 struct pm4k_error *error);

/* The caller closes `source`. Errors do not name the file. */
enum pm4k_status pm4k_trace_data_open(struct pm4k_trace_data *data, struct pm4k_source *source,
                                      struct pm4k_error *error);

/* The caller frees `*bytes`, also after a failure. */
enum pm4k_status pm4k_trace_data_load(struct pm4k_trace_data *data, uint64_t max_size, void **bytes,
                                      size_t *size, struct pm4k_error *error);

/* Returns null if allocation fails. */
struct pm4k_trace *pm4k_trace_new(const char *name, uint64_t max_size);

/* These copy `name` and take ownership of what `data` owns, also on failure. */
enum pm4k_status pm4k_trace_append_stream(struct pm4k_trace *trace, const char *name,
                                          struct pm4k_trace_stream stream,
                                          struct pm4k_trace_data data, struct pm4k_error *error);
enum pm4k_status pm4k_trace_append_code(struct pm4k_trace *trace, const char *name,
                                        struct pm4k_trace_code code, struct pm4k_trace_data data,
                                        struct pm4k_error *error);

/* Records that the container is truncated or corrupt. */
enum pm4k_status pm4k_trace_add_error(struct pm4k_trace *trace, const char *message,
                                      struct pm4k_error *error);

void pm4k_trace_stream_release(struct pm4k_trace_stream *stream);

/* Returns PM4K_ERR_FORMAT if `bits` is not a header, and PM4K_ERR_UNSUPPORTED for a newer GPU. */
enum pm4k_status pm4k_trace_parse_header(uint64_t bits, struct pm4k_trace_header *header,
                                         struct pm4k_error *error);

/* Returns the header of a gfx9 stream that traced all SIMDs of `cu`. */
uint64_t pm4k_trace_make_gfx9_header(unsigned cu);

#endif
