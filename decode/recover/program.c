/* Finds the streams, plans and descriptors of a counter program. */
#include "program.h"

#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"
#include "formats/read/spm/descriptor.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The streams come first, in execution order. */
enum program_file { BEGIN, END, START, READ, STOP, DESCRIPTOR, PLAN, LAYOUT, FILE_COUNT };
static const char *const file_names[FILE_COUNT] = {"begin.bin", "end.bin",   "start.bin",
                                                   "read.bin",  "stop.bin",  "descriptor.bin",
                                                   "plan.yaml", "layout.csv"};

static bool find_file(const char *directory, enum program_file file, char path[PATH_MAX])
{
    const size_t length = strlen(directory);
    return snprintf(path, PATH_MAX, "%s%s%s", directory,
                    !length || directory[length - 1] == '/' ? "" : "/",
                    file_names[file]) < PATH_MAX &&
           access(path, F_OK) == 0;
}

static enum pm4k_status add_path(pm4k_path_list *list, const char *path, struct pm4k_error *error)
{
    char *copy = strdup(path);
    if (copy && pm4k_vector_push(list, copy))
        return PM4K_OK;
    free(copy);
    return pm4k_fail_memory(error);
}

static enum pm4k_status read_page(const char *path, void *page, size_t *size,
                                  struct pm4k_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return pm4k_fail_with_errno(error, errno, "%s", path);
    *size = fread(page, 1, PM4K_DESCRIPTOR_BYTES, file);
    const int error_number = ferror(file) ? errno : 0;
    fclose(file);
    return error_number ? pm4k_fail_with_errno(error, error_number, "%s", path) : PM4K_OK;
}

/* The page and the name share one allocation. */
enum pm4k_status pm4k_counter_program_add_descriptor(struct pm4k_counter_program *program,
                                                     const char *path, struct pm4k_error *error)
{
    const size_t name_size = strlen(path) + 1;
    char *page = malloc(PM4K_DESCRIPTOR_BYTES + name_size);
    if (!page ||
        !pm4k_vector_push(&program->descriptors,
                          (struct pm4k_descriptor){
                              memcpy(page + PM4K_DESCRIPTOR_BYTES, path, name_size), page, 0})) {
        free(page);
        return pm4k_fail_memory(error);
    }
    return read_page(path, page, &program->descriptors.items[program->descriptors.count - 1].size,
                     error);
}

static enum pm4k_status add_pass(struct pm4k_counter_program *program, const char *directory,
                                 struct pm4k_error *error)
{
    char path[PATH_MAX];
    const bool is_spm = find_file(directory, BEGIN, path);
    if (!is_spm && !find_file(directory, START, path))
        return PM4K_OK;
    for (enum program_file file = BEGIN; file <= STOP; file++)
        if (find_file(directory, file, path))
            PM4K_TRY(add_path(&program->stream_paths, path, error));
    if (find_file(directory, PLAN, path))
        PM4K_TRY(add_path(&program->plan_paths, path, error));
    if (is_spm && find_file(directory, DESCRIPTOR, path))
        return pm4k_counter_program_add_descriptor(program, path, error);
    return !is_spm || pm4k_vector_push(&program->descriptors, (struct pm4k_descriptor){})
               ? PM4K_OK
               : pm4k_fail_memory(error);
}

enum pm4k_status pm4k_counter_program_add_directory(struct pm4k_counter_program *program,
                                                    const char *directory, bool includes_passes,
                                                    struct pm4k_error *error)
{
    constexpr unsigned MAX_PASSES = 256;
    const size_t initial_count = program->stream_paths.count;
    PM4K_TRY(add_pass(program, directory, error));
    if (!includes_passes || program->stream_paths.count > initial_count)
        return PM4K_OK;
    const int length =
        (int)strlen(directory) - (*directory && directory[strlen(directory) - 1] == '/');
    for (unsigned number = 1; number <= MAX_PASSES; number++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%.*s/pass%u", length, directory, number) < PATH_MAX &&
            pm4k_is_directory(path))
            PM4K_TRY(add_pass(program, path, error));
    }
    return PM4K_OK;
}

static void free_paths(pm4k_path_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free((void *)list->items);
}

void pm4k_counter_program_release(struct pm4k_counter_program *program)
{
    free_paths(&program->stream_paths);
    free_paths(&program->plan_paths);
    for (size_t i = 0; i < program->descriptors.count; i++)
        free((void *)program->descriptors.items[i].bytes);
    free(program->descriptors.items);
}

enum pm4k_counter_program_role pm4k_counter_program_get_role(const char *path)
{
    const char *name = basename(path);
    char directory[PATH_MAX];
    char first_path[PATH_MAX];
    snprintf(directory, sizeof directory, "%.*s", (int)(name - path), path);
    if (!find_file(directory, BEGIN, first_path) && !find_file(directory, START, first_path))
        return PM4K_PROGRAM_NONE;
    for (size_t i = 0; i < FILE_COUNT; i++)
        if (strcmp(name, file_names[i]) == 0)
            return strcmp(name, basename(first_path)) == 0 ? PM4K_PROGRAM_FIRST
                                                           : PM4K_PROGRAM_OTHER;
    return PM4K_PROGRAM_NONE;
}

bool pm4k_is_descriptor_file(const char *path)
{
    struct stat status;
    uint8_t page[PM4K_DESCRIPTOR_BYTES];
    size_t size;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == sizeof page &&
           read_page(path, page, &size, nullptr) == PM4K_OK && pm4k_is_descriptor(page, size);
}
