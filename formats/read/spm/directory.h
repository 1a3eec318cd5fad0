/* Finds the sample files of a directory, and the files beside them that define their layout. */
#ifndef PM4KIT_FORMATS_READ_SPM_DIRECTORY_H
#define PM4KIT_FORMATS_READ_SPM_DIRECTORY_H

#include <pm4kit/recording.h>

/* Each path is null if the directory has no such file. Any file may end in .zst or .gz. */
struct sample_directory {
    char *paths[PM4K_MAX_XCC]; /* the sample files, by XCC */
    char *descriptor_path;     /* spm_header.bin, or else descriptor.bin */
    char *stream_path;         /* begin.bin */
    char *config_path;         /* plan.yaml, or else config.yaml or config.json */
    char *layout_path;         /* the .pm4k file that describes extracted samples */
};

/* The caller releases `directory`, also after a failure. Errors name the path. */
enum pm4k_status pm4k_sample_directory_list(const char *path, struct sample_directory *directory,
                                            struct pm4k_error *error);
void pm4k_sample_directory_release(struct sample_directory *directory);

/* Returns N for a path that ends in spm_buffer_N.bin or spm_dump_N.txt, and otherwise -1. */
long pm4k_parse_xcc_from_path(const char *path);

#endif
