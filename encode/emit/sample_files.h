/* Recognizes the files of a directory that contain recorded counter data. */
#ifndef PM4KIT_ENCODE_EMIT_SAMPLE_FILES_H
#define PM4KIT_ENCODE_EMIT_SAMPLE_FILES_H

#include <pm4kit/error.h>

/* Sets `*is_samples` if the file `name` at `path` has one of aqlprofile's names for sample buffers,
 * or is a raw binary file that does not contain PM4 packets. */
enum pm4k_status pm4k_file_contains_samples(const char *path, const char *name, bool *is_samples,
                                            struct pm4k_error *error);

#endif
