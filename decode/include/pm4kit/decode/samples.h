/* Opens SPM samples together with the stream that programmed their counters. */
#ifndef PM4KIT_DECODE_SAMPLES_H
#define PM4KIT_DECODE_SAMPLES_H

#include <pm4kit/read/recording.h>

PM4K_BEGIN_API

/* Like pm4k_recording_open(), but recovers `stream_plan` from the setup stream at `stream_path`. If
 * that is NULL, the begin.bin of a sample directory is used; otherwise the two are compared. A
 * chip in `options` that contradicts the stream is a diagnostic. `options` may be NULL. */
enum pm4k_status pm4k_open_samples(const char *const *paths, size_t count, const char *stream_path,
                                   const struct pm4k_recording_options *options,
                                   struct pm4k_recording **recording, struct pm4k_error *error);

PM4K_END_API

#endif
