/* Finds the files of a counter program in a directory that is laid out as the encoder writes it. */
#ifndef PM4KIT_DECODE_RECOVER_PROGRAM_H
#define PM4KIT_DECODE_RECOVER_PROGRAM_H

#include "formats/base/vector.h"

#include <pm4kit/decode/validate.h>

typedef PM4K_VECTOR(char *) pm4k_path_list;

/* Zero it before the first use. */
struct pm4k_counter_program {
    pm4k_path_list stream_paths; /* of all passes, in execution order */
    pm4k_path_list plan_paths;
    PM4K_VECTOR(struct pm4k_descriptor) descriptors; /* one for each SPM pass */
};

/* Adds the files of `directory`. If it has no stream that starts counters and `includes_passes` is
 * set, adds those of pass1/, pass2/ and so on. Finding no stream is not a failure. */
enum pm4k_status pm4k_counter_program_add_directory(struct pm4k_counter_program *program,
                                                    const char *directory, bool includes_passes,
                                                    struct pm4k_error *error);
enum pm4k_status pm4k_counter_program_add_descriptor(struct pm4k_counter_program *program,
                                                     const char *path, struct pm4k_error *error);
void pm4k_counter_program_release(struct pm4k_counter_program *program);

enum pm4k_counter_program_role : uint8_t {
    PM4K_PROGRAM_NONE,
    PM4K_PROGRAM_FIRST,
    PM4K_PROGRAM_OTHER
};

/* Returns whether `path` is the first stream of the program in its directory, or another file. */
enum pm4k_counter_program_role pm4k_counter_program_get_role(const char *path);

/* Returns whether the regular file at `path` is one descriptor page. */
bool pm4k_is_descriptor_file(const char *path);

#endif
