#include "directory.h"

#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool pm4k_is_directory(const char *path)
{
    struct stat file_status;
    return strcmp(path, "-") != 0 && stat(path, &file_status) == 0 && S_ISDIR(file_status.st_mode);
}

static int compare_by_name(const void *left, const void *right)
{
    const struct pm4k_directory_entry *a = left;
    const struct pm4k_directory_entry *b = right;
    return strcmp(a->name, b->name);
}

/* The chain of directories being listed, which detects a cycle of symbolic links. */
struct ancestor {
    const struct ancestor *parent;
    dev_t device;
    ino_t inode;
};

struct traversal {
    size_t root_length;
    bool is_recursive;
    struct pm4k_directory_listing *listing;
    struct pm4k_error *error;
};

static void close_directory(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

static enum pm4k_status list_entries(const struct traversal *traversal, const char *path,
                                     const struct ancestor *parent);

/* Takes ownership of `*path` if it lists it. A broken link is listed, so that opening it fails. */
static enum pm4k_status add_entry(const struct traversal *traversal, char **path,
                                  const struct ancestor *parent)
{
    struct stat file_status;
    if (stat(*path, &file_status) != 0 && (errno != ENOENT || lstat(*path, &file_status) != 0))
        return pm4k_fail_with_errno(traversal->error, errno, "%s", *path);
    if (S_ISDIR(file_status.st_mode))
        return traversal->is_recursive ? list_entries(traversal, *path, parent) : PM4K_OK;
    if (!S_ISREG(file_status.st_mode) && !S_ISLNK(file_status.st_mode))
        return PM4K_OK;
    const char *name = *path + traversal->root_length;
    name += strspn(name, "/");
    return pm4k_vector_push(traversal->listing,
                            (struct pm4k_directory_entry){pm4k_steal_pointer(path), name})
               ? PM4K_OK
               : pm4k_fail_memory(traversal->error);
}

/* fts(3) would do this, but glibc's fts_open() crashes if an allocation fails. */
static enum pm4k_status list_entries(const struct traversal *traversal, const char *path,
                                     const struct ancestor *parent)
{
    [[gnu::cleanup(close_directory)]] DIR *directory = opendir(path);
    struct stat file_status;
    if (!directory || stat(path, &file_status) != 0)
        return pm4k_fail_with_errno(traversal->error, errno, "%s", path);
    const struct ancestor current = {parent, file_status.st_dev, file_status.st_ino};
    for (; parent; parent = parent->parent)
        if (parent->device == current.device && parent->inode == current.inode)
            return PM4K_OK;
    const char *separator = path[strlen(path) - 1] == '/' ? "" : "/";
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            return errno ? pm4k_fail_with_errno(traversal->error, errno, "%s", path) : PM4K_OK;
        if (entry->d_name[0] == '.')
            continue;
        char *formatted;
        if (asprintf(&formatted, "%s%s%s", path, separator, entry->d_name) < 0)
            return pm4k_fail_memory(traversal->error);
        PM4K_AUTO_FREE char *entry_path = formatted;
        PM4K_TRY(add_entry(traversal, &entry_path, &current));
    }
}

enum pm4k_status pm4k_directory_list(const char *path, bool is_recursive,
                                     struct pm4k_directory_listing *listing,
                                     struct pm4k_error *error)
{
    *listing = (struct pm4k_directory_listing){};
    PM4K_TRY(list_entries(&(struct traversal){strlen(path), is_recursive, listing, error}, path,
                          nullptr));
    if (listing->count)
        qsort(listing->items, listing->count, sizeof *listing->items, compare_by_name);
    return PM4K_OK;
}

void pm4k_directory_listing_release(struct pm4k_directory_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->items[i].path);
    free(listing->items);
    *listing = (struct pm4k_directory_listing){};
}

enum pm4k_status pm4k_directory_create(const char *path, struct pm4k_error *error)
{
    PM4K_AUTO_FREE char *parent = strdup(path);
    if (!parent)
        return pm4k_fail_memory(error);
    for (char *slash = strchr(parent, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0777); /* a failure is reported by the final mkdir() */
        *slash = '/';
    }
    int error_number = mkdir(path, 0777) == 0 ? 0 : errno;
    if (error_number == 0 || (error_number == EEXIST && pm4k_is_directory(path)))
        return PM4K_OK;
    return pm4k_fail_with_errno(error, error_number == EEXIST ? ENOTDIR : error_number,
                                "cannot write to the directory %s", path);
}
