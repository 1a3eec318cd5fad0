/* Writes .pm4k files: captures and samples with their metadata. */
#ifndef PM4KIT_WRITE_PACK_H
#define PM4KIT_WRITE_PACK_H

#include <pm4kit/capture.h>
#include <pm4kit/recording.h>
#include <pm4kit/trace.h>
#include <pm4kit/write/output.h>

PM4K_BEGIN_API

/* A null pointer or a zeroed struct selects the defaults. */
struct pm4k_pack_options {
    bool keep_names; /* store the paths of the input files, and process names and ids */
    void (*progress)(void *context,
                     uint64_t bytes); /* receives the size of each streamed chunk; may be NULL */
    void *context;
};

struct pm4k_packer;

/* `output` is borrowed until the packer is freed. */
enum pm4k_status pm4k_packer_new(struct pm4k_output *output,
                                 const struct pm4k_pack_options *options,
                                 struct pm4k_packer **packer, struct pm4k_error *error);
void pm4k_packer_free(struct pm4k_packer *packer);

/* Adds a list of captures. A capture with a streamed buffer is borrowed until pm4k_packer_finish.
 */
enum pm4k_status pm4k_packer_add_capture(struct pm4k_packer *packer,
                                         const struct pm4k_capture *capture,
                                         struct pm4k_error *error);

/* A file contains at most one recording. It is borrowed until pm4k_packer_finish. */
enum pm4k_status pm4k_packer_add_recording(struct pm4k_packer *packer,
                                           const struct pm4k_recording *recording,
                                           struct pm4k_error *error);

/* A file contains at most one thread trace. It is borrowed until pm4k_packer_finish. */
enum pm4k_status pm4k_packer_add_trace(struct pm4k_packer *packer, const struct pm4k_trace *trace,
                                       struct pm4k_error *error);

/* Reads all streams and ends the file. After PM4K_ERR_CORRUPT the file is still valid: it contains
 * the data before the error, and the error message. */
enum pm4k_status pm4k_packer_finish(struct pm4k_packer *packer, struct pm4k_error *error);

PM4K_END_API

#endif
