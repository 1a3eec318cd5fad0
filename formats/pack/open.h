/* Entry points of the .pm4k reader for the format registries. */
#ifndef PM4KIT_FORMATS_PACK_OPEN_H
#define PM4KIT_FORMATS_PACK_OPEN_H

#include <pm4kit/capture.h>
#include <pm4kit/read/recording.h>
#include <pm4kit/trace.h>

/* Returns true if `head` begins with the magic, or with a magic in which one byte is changed,
 * deleted or inserted, so that such a file is reported as corrupt. */
bool pm4k_is_pack(const uint8_t *head, size_t size);

/* These take ownership of `input`, and fill an empty capture, recording or trace. They fail if the
 * file contains none. */
enum pm4k_status pm4k_pack_read_captures(struct pm4k_input *input, uint64_t max_size,
                                         struct pm4k_capture *capture, struct pm4k_error *error);
enum pm4k_status pm4k_pack_read_recording(struct pm4k_input *input,
                                          const struct pm4k_recording_options *options,

                                          struct pm4k_recording *recording,
                                          struct pm4k_error *error);
enum pm4k_status pm4k_pack_read_trace(struct pm4k_input *input, struct pm4k_trace *trace,
                                      bool *has_samples, struct pm4k_error *error);

/* As pm4k_pack_read, and also fills the empty `trace`, which may be null. */
enum pm4k_status pm4k_pack_read_all(struct pm4k_input *input, uint64_t max_size,
                                    struct pm4k_capture **captures,
                                    struct pm4k_recording **recording, struct pm4k_trace *trace,
                                    struct pm4k_error *error);

#endif
