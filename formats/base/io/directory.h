/* Lists and creates directories. Errors name the path. */
#ifndef PM4KIT_FORMATS_BASE_IO_DIRECTORY_H
#define PM4KIT_FORMATS_BASE_IO_DIRECTORY_H

#include <pm4kit/error.h>

struct pm4k_directory_entry {
    char *path;
    const char *name; /* relative to the listed directory; points into `path` */
};

struct pm4k_directory_listing {
    struct pm4k_directory_entry *items;
    size_t count;
    size_t capacity;
};

/* Returns false for "-", which means stdin. */
bool pm4k_is_directory(const char *path);

/* Lists the files of a directory, sorted by name, without hidden entries. Follows symbolic links.
 * The caller releases `listing`, also after a failure. */
enum pm4k_status pm4k_directory_list(const char *path, bool is_recursive,
                                     struct pm4k_directory_listing *listing,
                                     struct pm4k_error *error);
void pm4k_directory_listing_release(struct pm4k_directory_listing *listing);

/* Creates a directory and its parents, unless they exist. */
enum pm4k_status pm4k_directory_create(const char *path, struct pm4k_error *error);

#endif
