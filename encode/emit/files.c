/* Writes the streams and the description of each plan into a directory. */
#include "formats/base/diagnostic.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/input.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/plan.h"
#include "sample_files.h"

#include <pm4kit/encode/planner.h>
#include <pm4kit/write/plan.h>

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* File indices below PM4K_PART_COUNT are values of enum pm4k_part. */
enum { LAYOUT_FILE = PM4K_PART_COUNT, PLAN_FILE, FILE_COUNT };

static const char file_names[FILE_COUNT][16] = {
    [PM4K_PART_BEGIN] = "begin.bin",
    [PM4K_PART_END] = "end.bin",
    [PM4K_PART_DESCRIPTOR] = "descriptor.bin",
    [PM4K_PART_START] = "start.bin",
    [PM4K_PART_READ] = "read.bin",
    [PM4K_PART_STOP] = "stop.bin",
    [LAYOUT_FILE] = "layout.csv",
    [PLAN_FILE] = "plan.yaml",
};

/* Longer than any valid path, so a truncated one is rejected by the kernel. */
constexpr size_t PATH_SIZE = PATH_MAX + 64;

static bool has_file(const struct pm4k_plan *plan, unsigned file)
{
    if (file == LAYOUT_FILE)
        return plan->setup.kind == PM4K_KIND_PMC;
    return file == PLAN_FILE || pm4k_plan_has_part(plan, file);
}

static enum pm4k_status write_contents(struct pm4k_output *output, const struct pm4k_plan *plan,
                                       unsigned file, struct pm4k_error *error)
{
    enum pm4k_status status = PM4K_OK;
    if (file == PLAN_FILE) {
        pm4k_write_plan(output, plan, PM4K_FORMAT_TEXT);
    } else if (file == LAYOUT_FILE) {
        pm4k_write_plan_results_csv(output, plan);
    } else {
        struct pm4k_stream stream = {};
        status = pm4k_plan_emit(plan, file, &stream, error);
        if (status == PM4K_OK)
            pm4k_output_bytes(output, stream.words, stream.dwords * sizeof *stream.words);
        free(stream.words);
    }
    return status;
}

static bool is_config_file(const char *path, const char *config_path)
{
    struct stat output;
    struct stat input;
    if (!config_path || stat(path, &output) != 0)
        return false;
    int result =
        strcmp(config_path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(config_path, &input);
    return result == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

static bool is_generated_name(const char *name)
{
    for (unsigned file = 0; file < FILE_COUNT; file++)
        if (strcmp(name, file_names[file]) == 0)
            return true;
    return false;
}

/* Sets `*is_equal` if the file at `path` has the contents that `plan` would give it. */
static enum pm4k_status compare_file(const char *path, const struct pm4k_plan *plan, unsigned file,
                                     bool *is_equal, struct pm4k_error *error)
{
    *is_equal = false;
    struct stat file_status;
    if (!has_file(plan, file) || stat(path, &file_status) != 0 || !S_ISREG(file_status.st_mode))
        return PM4K_OK;
    PM4K_CLEANUP(pm4k_output_free) struct pm4k_output *output = nullptr;
    PM4K_TRY(pm4k_output_open_memory(&output, error));
    PM4K_TRY(write_contents(output, plan, file, error));
    PM4K_TRY(pm4k_output_finish(output, error));
    size_t expected_size = 0;
    const char *expected = pm4k_output_get_memory(output, &expected_size);

    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = nullptr;
    PM4K_AUTO_FREE void *actual = nullptr;
    size_t actual_size = 0;
    enum pm4k_status status = pm4k_input_open(path, &input, error);
    if (status == PM4K_OK)
        status = pm4k_input_read_all(input, expected_size, &actual, &actual_size, error);
    *is_equal = status == PM4K_OK && actual_size == expected_size &&
                memcmp(actual, expected, actual_size) == 0;
    return status == PM4K_ERR_MEMORY ? status : PM4K_OK;
}

/* Sets `*changed_name` to an existing file of `directory` that describes another setup than `plan`,
 * or to null. If the streams are equal, the text files may differ, as they do between releases. */
static enum pm4k_status find_changed_file(const char *directory, const struct pm4k_plan *plan,
                                          const char **changed_name, struct pm4k_error *error)
{
    *changed_name = nullptr;
    bool has_equal_selects = false;
    for (unsigned file = 0; file < FILE_COUNT && !*changed_name; file++) {
        char path[2 * PATH_SIZE];
        snprintf(path, sizeof path, "%s/%s", directory, file_names[file]);
        if (access(path, F_OK) != 0 || (file >= PM4K_PART_COUNT && has_equal_selects))
            continue;
        bool is_equal;
        PM4K_TRY(compare_file(path, plan, file, &is_equal, error));
        has_equal_selects |= file == PM4K_PART_BEGIN || file == PM4K_PART_START;
        if (!is_equal)
            *changed_name = file_names[file];
    }
    return PM4K_OK;
}

/* Samples cannot be decoded without their layout, so the layout beside them is never replaced. */
static enum pm4k_status check_samples_keep_layout(const char *directory,
                                                  const struct pm4k_plan *plan,
                                                  struct pm4k_error *error)
{
    if (!pm4k_is_directory(directory))
        return PM4K_OK;
    [[gnu::cleanup(pm4k_directory_listing_release)]] struct pm4k_directory_listing listing = {};
    PM4K_TRY(pm4k_directory_list(directory, false, &listing, error));
    const char *samples_name = nullptr;
    for (size_t i = 0; i < listing.count && !samples_name; i++) {
        bool is_samples = false;
        if (!is_generated_name(listing.items[i].name))
            PM4K_TRY(pm4k_file_contains_samples(listing.items[i].path, listing.items[i].name,
                                                &is_samples, error));
        samples_name = is_samples ? listing.items[i].name : nullptr;
    }
    const char *changed_name = nullptr;
    if (samples_name)
        PM4K_TRY(find_changed_file(directory, plan, &changed_name, error));
    if (!changed_name)
        return PM4K_OK;
    return pm4k_fail(
        error, PM4K_ERR_INVALID,
        "%s contains samples (%s), and its %s describes a different setup; replacing it would make "
        "them undecodable, so write to another directory or move the samples",
        directory, samples_name, changed_name);
}

static enum pm4k_status check_directory(const char *directory, const struct pm4k_plan *plan,
                                        const char *config_path, struct pm4k_error *error)
{
    for (unsigned file = 0; file < FILE_COUNT; file++) {
        char path[2 * PATH_SIZE];
        snprintf(path, sizeof path, "%s/%s", directory, file_names[file]);
        if (has_file(plan, file) && is_config_file(path, config_path))
            return pm4k_fail(error, PM4K_ERR_INVALID,
                             "%s is both an input and the output; write to another directory",
                             path);
    }
    return check_samples_keep_layout(directory, plan, error);
}

static enum pm4k_status warn_if_stale(struct pm4k_plan *plan, const char *path,
                                      struct pm4k_error *error)
{
    if (access(path, F_OK) != 0)
        return PM4K_OK;
    return pm4k_diagnostics_add(&plan->diagnostics,
                                (struct pm4k_diagnostic){.severity = PM4K_WARNING}, error,
                                "%s is stale: it is not part of this setup", path);
}

/* Writes the files of `plan` under temporary names. */
static enum pm4k_status write_temporary_files(const char *directory, const struct pm4k_plan *plan,
                                              struct pm4k_output *outputs[FILE_COUNT],
                                              struct pm4k_error *error)
{
    for (unsigned file = 0; file < FILE_COUNT; file++) {
        if (!has_file(plan, file))
            continue;
        char path[2 * PATH_SIZE];
        snprintf(path, sizeof path, "%s/%s", directory, file_names[file]);

        PM4K_TRY(pm4k_output_open_file(path, &outputs[file], error));
        PM4K_TRY(write_contents(outputs[file], plan, file, error));
        pm4k_output_flush(outputs[file]);
        if (pm4k_output_has_failed(outputs[file]))
            return pm4k_output_finish(outputs[file], error);
    }
    return PM4K_OK;
}

static enum pm4k_status write_directory(const char *directory, struct pm4k_plan *plan,
                                        struct pm4k_error *error)
{
    PM4K_TRY(pm4k_directory_create(directory, error));
    struct pm4k_output *outputs[FILE_COUNT] = {};
    enum pm4k_status status = write_temporary_files(directory, plan, outputs, error);
    for (unsigned file = 0; file < FILE_COUNT; file++) {
        char path[2 * PATH_SIZE];
        snprintf(path, sizeof path, "%s/%s", directory, file_names[file]);
        if (status == PM4K_OK)
            status = outputs[file] ? pm4k_output_finish(outputs[file], error)
                                   : warn_if_stale(plan, path, error);
        pm4k_output_free(outputs[file]);
    }
    return status;
}

enum pm4k_status pm4k_write_plan_files(const char *directory, struct pm4k_plan *plans,
                                       const struct pm4k_plan_files_options *options,
                                       struct pm4k_error *error)
{
    const struct pm4k_plan_files_options defaults = {};
    options = options ? options : &defaults;
    bool has_pass_directories = options->has_pass_directories || plans->next;
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s", directory);
    size_t pass = 0;
    /* All directories are checked before any is written. */
    for (int is_writing = 0; is_writing <= 1; is_writing++) {
        pass = 1;
        for (struct pm4k_plan *plan = plans; plan; plan = plan->next) {
            if (has_pass_directories)
                snprintf(path, sizeof path, "%s/pass%zu", directory, pass++);
            PM4K_TRY(is_writing ? write_directory(path, plan, error)
                                : check_directory(path, plan, options->config_path, error));
        }
    }
    snprintf(path, sizeof path, "%s/pass%zu", directory, pass);
    return warn_if_stale(plans, path, error);
}
