/* Adds files to a capture as GPU memory. */
#ifndef PM4KIT_FORMATS_READ_MEMORY_FILE_H
#define PM4KIT_FORMATS_READ_MEMORY_FILE_H

#include <pm4kit/capture.h>

/* Adds the file at `path`. If `path` is a directory, ignores `address` and adds each file that is
 * named after its address. `max_size` limits the total. Errors name the file. */
enum pm4k_status pm4k_capture_add_memory_path(struct pm4k_capture *capture, uint64_t address,
                                              const char *path, uint64_t max_size,
                                              struct pm4k_error *error);

/* Fails if two memory files, the buffers from `first_index` on, contradict each other. */
enum pm4k_status pm4k_capture_check_memory_files(const struct pm4k_capture *capture,
                                                 size_t first_index, struct pm4k_error *error);

#endif
