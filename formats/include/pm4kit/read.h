/* All readers of pm4kit-formats. */
#ifndef PM4KIT_READ_H
#define PM4KIT_READ_H

#include <pm4kit/read/capture.h>
#include <pm4kit/read/config.h>
#include <pm4kit/read/input.h>
#include <pm4kit/read/recording.h>
#include <pm4kit/read/trace.h>

PM4K_BEGIN_API

/* Reads a .pm4k file of unknown contents. Sets `*captures` and `*recording`, each to NULL if the
 * file has none; the caller frees them. Takes ownership of `input`, also on failure. Long buffers
 * and all tracks are streamed: read them in order, or the skipped ones are loaded into memory, up
 * to `max_size` bytes (0 for PM4K_DEFAULT_MAX_SIZE). Error messages do not name the file. */
enum pm4k_status pm4k_pack_read(struct pm4k_input *input, uint64_t max_size,
                                struct pm4k_capture **captures, struct pm4k_recording **recording,
                                struct pm4k_error *error);

PM4K_END_API

#endif
