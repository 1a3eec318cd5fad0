/* Reads SPM samples from an open input, with the layout from a setup stream. */
#ifndef PM4KIT_DECODE_SAMPLES_OPEN_H
#define PM4KIT_DECODE_SAMPLES_OPEN_H

#include <pm4kit/decode/samples.h>

/* pm4k_open_samples() for one input, of which it takes ownership, also on failure. */
enum pm4k_status pm4k_read_samples(struct pm4k_input *input, const char *stream_path,
                                   const struct pm4k_recording_options *options,
                                   struct pm4k_recording **recording, struct pm4k_error *error);

#endif
