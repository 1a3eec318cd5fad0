/* Bounds the memory of a long sequence by reading each raw file again when the walk reaches it. */
#ifndef PM4KIT_DECODE_STREAM_REOPEN_H
#define PM4KIT_DECODE_STREAM_REOPEN_H

#include <pm4kit/read/capture.h>

/* If `capture` is the raw regular file `path`, read with `options`, closes the file and frees all
 * but a prefix for engine inference. The rest becomes a stream. Otherwise does nothing. */
enum pm4k_status pm4k_capture_defer_file(struct pm4k_capture *capture, const char *path,
                                         const struct pm4k_read_options *options,
                                         struct pm4k_error *error);

#endif
