/* Builds a capture. The functions that return a pointer return null if allocation fails. */
#ifndef PM4KIT_FORMATS_MODEL_CAPTURE_H
#define PM4KIT_FORMATS_MODEL_CAPTURE_H

#include <pm4kit/capture.h>

#include <string.h>

struct pm4k_capture *pm4k_capture_new(const char *name);

/* Appends an empty buffer to the last submission. PM4K_BUFFER_MEMORY gets PM4K_ALL_SUBMISSIONS. */
struct pm4k_buffer *pm4k_capture_add_buffer(struct pm4k_capture *capture,
                                            enum pm4k_buffer_kind kind);

/* Copies `name`, which may be null. */
enum pm4k_status pm4k_capture_add_queue(struct pm4k_capture *capture, const char *name,
                                        enum pm4k_engine engine, struct pm4k_error *error);
enum pm4k_status pm4k_capture_add_submission(struct pm4k_capture *capture,
                                             struct pm4k_submission submission,
                                             struct pm4k_error *error);

/* Returns the implicit submission if the capture has none at `index`. */
static inline struct pm4k_submission pm4k_capture_get_submission(const struct pm4k_capture *capture,
                                                                 uint32_t index)
{
    return index < capture->submission_count ? capture->submissions[index]
                                             : (struct pm4k_submission){.queue = PM4K_NO_QUEUE};
}

/* Allocates `size` uninitialized bytes of storage for mappings, which the capture owns. */
uint8_t *pm4k_capture_add_block(struct pm4k_capture *capture, size_t size);

/* Of two mappings of one submission that overlap, the one added later applies. */
enum pm4k_status pm4k_capture_add_mapping(struct pm4k_capture *capture, struct pm4k_mapping mapping,
                                          struct pm4k_error *error);

/* PM4K_ERROR means that the input is corrupt. */
enum pm4k_status pm4k_capture_add_diagnostic(struct pm4k_capture *capture,
                                             enum pm4k_severity severity, enum pm4k_hint hint,
                                             struct pm4k_error *error, const char *format, ...)
    PM4K_PRINTF(5, 6);

/* Copies `text` and `scope`, which may be null. */
enum pm4k_status pm4k_capture_add_metadata(struct pm4k_capture *capture,
                                           enum pm4k_metadata_kind kind, uint64_t value,
                                           const char *text, const char *scope,
                                           struct pm4k_error *error);

static inline bool pm4k_metadata_has_scope(const struct pm4k_metadata *metadata, const char *scope)
{
    return strcmp(metadata->scope ? metadata->scope : "", scope) == 0;
}

/* Returns the first item of that kind that has no scope, or null. */
const struct pm4k_metadata *pm4k_capture_find_metadata(const struct pm4k_capture *capture,
                                                       enum pm4k_metadata_kind kind);

/* Fails if an earlier pass has read a part of the buffer that is not in memory. */
enum pm4k_status pm4k_buffer_check_unconsumed(const struct pm4k_buffer *buffer,
                                              struct pm4k_error *error);

#endif
