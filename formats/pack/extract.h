/* Reads buffers and tracks to their end, and saves them if `output_directory` is set. */
#ifndef PM4KIT_FORMATS_PACK_EXTRACT_H
#define PM4KIT_FORMATS_PACK_EXTRACT_H

#include "list.h"

struct extracted {
    char file_name[96];
    uint64_t size; /* in bytes */
};

/* On PM4K_ERR_CORRUPT, the data before the error is saved. */
enum pm4k_status pm4k_extract_buffer(const struct pm4k_contents_options *options,
                                     const struct pm4k_buffer *buffer, size_t capture_index,
                                     struct extracted *extracted, struct pm4k_error *error);

/* Saves a mapping of kind PM4K_MAPPING_DATA. */
enum pm4k_status pm4k_extract_mapping(const struct pm4k_contents_options *options,
                                      const struct pm4k_mapping *mapping, size_t capture_index,
                                      size_t index, struct extracted *extracted,
                                      struct pm4k_error *error);

/* A track that is the only one of its XCC is named spm_buffer_N.bin, as the sample readers expect.
 */
enum pm4k_status pm4k_extract_track(const struct pm4k_contents_options *options,
                                    const struct pm4k_track *track, size_t index,
                                    bool has_unique_xcc, struct extracted *extracted,
                                    struct pm4k_error *error);
enum pm4k_status pm4k_extract_layout(const struct pm4k_contents_options *options,
                                     const struct pm4k_recording *recording,
                                     struct pm4k_error *error);

/* The file names are those that the trace reader parses. */
enum pm4k_status pm4k_extract_trace_stream(const struct pm4k_contents_options *options,
                                           const struct pm4k_trace_stream *stream,
                                           struct extracted *extracted, struct pm4k_error *error);
enum pm4k_status pm4k_extract_trace_code(const struct pm4k_contents_options *options,
                                         const struct pm4k_trace_code *code, size_t index,
                                         struct extracted *extracted, struct pm4k_error *error);

#endif
