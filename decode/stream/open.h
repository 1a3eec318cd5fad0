/* The steps of pm4k_open_capture, for tools that already have a capture. */
#ifndef PM4KIT_DECODE_STREAM_OPEN_H
#define PM4KIT_DECODE_STREAM_OPEN_H

#include <pm4kit/decode/capture.h>

/* Applies `chip`, `engine` and `memory_files` to a list of captures. */
enum pm4k_status pm4k_capture_apply_options(struct pm4k_capture *captures,
                                            const struct pm4k_open_options *options,
                                            struct pm4k_error *error);

/* Applies `loads_streams` and `skips_inference` to one capture. Errors name the capture. */
enum pm4k_status pm4k_capture_finalize(struct pm4k_capture *capture,
                                       const struct pm4k_open_options *options,
                                       struct pm4k_error *error);

#endif
