/* Reads directories, and joins the captures that describe one hang. */
#include "incidents.h"
#include "analysis.h"
#include "decode/stream/reopen.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"
#include "formats/base/text.h"
#include "formats/base/vector.h"
#include "formats/model/capture.h"
#include "formats/model/capture_format.h"

#include <linux/magic.h>
#include <sys/vfs.h>

enum file_role { OTHER_FILE, RING_FILE, REQUIRED_FILE, OPTIONAL_FILE, UNUSED_FILE };

/* The files that RADV writes after a hang (radv_debug.c), and the rings in debugfs. */
static const struct {
    char glob[28];
    enum file_role role;
} known_files[] = {
    {"trace.log", REQUIRED_FILE},
    {"addr_binding_report.log", OPTIONAL_FILE},
    {"bo_history.log", OPTIONAL_FILE},
    {"dmesg.log", OPTIONAL_FILE},
    {"gpu_info.log", OPTIONAL_FILE},
    {"umr_ring.log", OPTIONAL_FILE},
    {"umr_waves.log", OPTIONAL_FILE},
    {"vm_fault.log", OPTIONAL_FILE},
    {"app_info.log", UNUSED_FILE},
    {"bo_ranges.log", UNUSED_FILE},
    {"pipeline.log", UNUSED_FILE},
    {"registers.log", UNUSED_FILE},
    {"*.spv", UNUSED_FILE},
    {"amdgpu_ring_*", RING_FILE},
    {"radeon_ring_*", RING_FILE},
};

static const char *get_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static enum file_role get_file_role(const char *path)
{
    for (size_t i = 0; i < PM4K_COUNT(known_files); i++)
        if (pm4k_glob_matches(known_files[i].glob, get_base_name(path)))
            return known_files[i].role;
    return OTHER_FILE;
}

bool pm4k_is_incident_path(const char *path)
{
    return pm4k_is_directory(path) || get_file_role(path) != OTHER_FILE;
}

static char *copy_parent_path(const char *path)
{
    size_t length = (size_t)(get_base_name(path) - path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length ? strndup(path, length) : strdup(".");
}

static enum pm4k_status add_captures(struct pm4k_incidents *incidents,
                                     struct pm4k_capture *captures, const char *path,
                                     const struct pm4k_read_options *options, bool has_directory,
                                     struct pm4k_error *error)
{
    enum pm4k_status status = PM4K_OK;
    /* Every file is read before the first report, so later raw streams must not stay open. */
    if (captures && incidents->count && captures->buffer_count && captures->buffers[0]->stream.read)
        status = pm4k_capture_defer_file(captures, path, options, error);
    while (captures && status == PM4K_OK) {
        char *directory = has_directory ? copy_parent_path(path) : nullptr;
        if ((directory || !has_directory) &&
            pm4k_vector_push(incidents,
                             (struct pm4k_incident_file){captures, directory, nullptr})) {
            captures = pm4k_steal_pointer(&captures->next);
        } else {
            free(directory);
            status = pm4k_fail_memory(error);
        }
    }
    pm4k_capture_free(captures);
    return status;
}

enum pm4k_status pm4k_incidents_add(struct pm4k_incidents *incidents, struct pm4k_capture *captures,
                                    const char *path, const struct pm4k_read_options *options,
                                    struct pm4k_error *error)
{
    return add_captures(incidents, captures, path, options, false, error);
}

static enum pm4k_status read_file(struct pm4k_incidents *incidents, const char *path,
                                  const struct pm4k_read_options *options, struct pm4k_error *error)
{
    const enum file_role role = get_file_role(path);
    struct pm4k_input *input;
    struct pm4k_capture *captures = nullptr;
    enum pm4k_status status = pm4k_input_open(path, &input, error);
    if (status == PM4K_OK && role == UNUSED_FILE)
        pm4k_input_free(input);
    else if (status == PM4K_OK)
        status = pm4k_capture_read(input, options, &captures, error);
    if (status == PM4K_OK)
        return add_captures(incidents, captures, path, options, true, error);
    pm4k_error_prefix(error, "%s", path);
    if (status != PM4K_ERR_FORMAT || role == REQUIRED_FILE || role == RING_FILE)
        return status;
    /* RADV leaves a file empty if it has nothing to report. */
    if (role == OPTIONAL_FILE)
        return PM4K_OK;
    const struct pm4k_error cause = *error;
    return pm4k_diagnostics_add(&incidents->skipped_files,
                                (struct pm4k_diagnostic){.severity = PM4K_NOTE}, error,
                                "skipped %s", cause.message);
}

enum pm4k_status pm4k_incidents_read_path(struct pm4k_incidents *incidents, const char *path,
                                          const struct pm4k_read_options *options,
                                          struct pm4k_error *error)
{
    if (!pm4k_is_directory(path))
        return read_file(incidents, path, options, error);
    /* Reading other files of debugfs has effects: amdgpu_gpu_recover resets the GPU. */
    struct statfs file_system;
    const bool is_debugfs = statfs(path, &file_system) == 0 && file_system.f_type == DEBUGFS_MAGIC;
    const size_t initial_count = incidents->count;
    struct pm4k_directory_listing listing = {};
    enum pm4k_status status = pm4k_directory_list(path, false, &listing, error);
    for (size_t i = 0; status == PM4K_OK && i < listing.count; i++)
        if (!is_debugfs || get_file_role(listing.items[i].path) == RING_FILE)
            status = read_file(incidents, listing.items[i].path, options, error);
    pm4k_directory_listing_release(&listing);
    if (status == PM4K_OK && incidents->count == initial_count)
        return pm4k_fail(error, PM4K_ERR_FORMAT, "%s: the directory has no file in a known format",
                         path);
    return status;
}

static bool is_incident(const struct pm4k_incident_file *file)
{
    return file->capture && !pm4k_capture_is_only_log(file->capture);
}

static bool is_dump(const struct pm4k_capture *capture)
{
    return pm4k_find_capture_format(capture->format) == PM4K_CAPTURE_DEVCOREDUMP;
}

/* Waves, queue registers and RADV's other files add to a capture, but have no packets. */
static bool is_supplement(const struct pm4k_capture *capture)
{
    return !capture->buffer_count && !is_dump(capture);
}

/* Returns true if two captures cannot be of one incident. */
static bool are_exclusive(const struct pm4k_capture *a, const struct pm4k_capture *b,
                          bool share_directory)
{
    static const enum pm4k_metadata_kind unique_kinds[] = {
        PM4K_METADATA_HUNG_RING, PM4K_METADATA_TRACE_REACHED, PM4K_METADATA_WAVE};
    if (a->gpu.chip && b->gpu.chip && !(a->gpu.candidate_chips & b->gpu.candidate_chips))
        return true;
    if (!share_directory && !is_supplement(a) && !is_supplement(b))
        return true;
    for (size_t i = 0; i < PM4K_COUNT(unique_kinds); i++)
        if (pm4k_capture_find_metadata(a, unique_kinds[i]) &&
            pm4k_capture_find_metadata(b, unique_kinds[i]))
            return true;
    if (strcmp(a->format, b->format) != 0)
        return false;
    if (pm4k_find_capture_format(a->format) == PM4K_CAPTURE_RADV_INFO)
        return pm4k_capture_find_metadata(a, PM4K_METADATA_FAULT_ADDRESS) &&
               pm4k_capture_find_metadata(b, PM4K_METADATA_FAULT_ADDRESS);
    /* Two files of one format are of one incident only if they are different rings. */
    return is_dump(a) || !a->buffer_count || !b->buffer_count ||
           a->buffers[0]->kind != PM4K_BUFFER_RING || !a->buffers[0]->name ||
           !b->buffers[0]->name || strcmp(a->buffers[0]->name, b->buffers[0]->name) == 0;
}

/* A null `directory` selects all files. */
static bool is_in_directory(const struct pm4k_incident_file *file, const char *directory)
{
    return !directory || (file->directory && strcmp(file->directory, directory) == 0);
}

/* The first capture of a join keeps its buffer indices, so it is the one that locates the hang. */
static unsigned rank_capture(const struct pm4k_capture *capture)
{
    return pm4k_hang_has_trace(capture) ? 4 : is_dump(capture) ? 3 : capture->buffer_count ? 2 : 1;
}

/* Returns the file to which the others of `directory` can be joined, or null. */
static struct pm4k_incident_file *find_join_target(struct pm4k_incidents *incidents,
                                                   const char *directory)
{
    struct pm4k_incident_file *end = incidents->items + incidents->count;
    struct pm4k_incident_file *target = nullptr;
    for (struct pm4k_incident_file *file = incidents->items; file < end; file++) {
        if (!is_in_directory(file, directory) || !is_incident(file))
            continue;
        for (const struct pm4k_incident_file *other = incidents->items; other < file; other++)
            if (is_in_directory(other, directory) && is_incident(other) &&
                are_exclusive(file->capture, other->capture, directory != nullptr))
                return nullptr;
        if (!target || rank_capture(file->capture) > rank_capture(target->capture))
            target = file;
    }
    return target;
}

/* RADV names its directory after the process id. */
static enum pm4k_status name_incident(struct pm4k_capture *capture, const char *directory,
                                      struct pm4k_error *error)
{
    static const char prefix[] = "radv_dumps_";
    const char *base_name = get_base_name(directory);
    char *name = strdup(directory);
    if (!name)
        return pm4k_fail_memory(error);
    free(capture->name);
    capture->name = name;
    if (strncmp(base_name, prefix, strlen(prefix)) != 0)
        return PM4K_OK;
    return pm4k_capture_add_metadata(capture, PM4K_METADATA_PROCESS,
                                     strtoull(base_name + strlen(prefix), nullptr, 10), nullptr,
                                     nullptr, error);
}

static enum pm4k_status join_files(struct pm4k_incidents *incidents, const char *directory,
                                   struct pm4k_error *error)
{
    struct pm4k_incident_file *target = find_join_target(incidents, directory);
    size_t joined_count = 0;
    for (size_t i = 0; target && i < incidents->count; i++) {
        struct pm4k_incident_file *file = &incidents->items[i];
        if (file == target || !file->capture || !is_in_directory(file, directory))
            continue;
        joined_count++;
        if (!is_incident(file)) {
            file->owner = directory ? target->capture : file->owner;
            continue;
        }
        for (size_t log = 0; log < incidents->count; log++)
            if (incidents->items[log].owner == file->capture)
                incidents->items[log].owner = target->capture;
        PM4K_TRY(pm4k_capture_join(target->capture, pm4k_steal_pointer(&file->capture), error));
    }
    return joined_count && directory ? name_incident(target->capture, directory, error) : PM4K_OK;
}

enum pm4k_status pm4k_incidents_group(struct pm4k_incidents *incidents, struct pm4k_error *error)
{
    for (size_t i = 0; i < incidents->count; i++) {
        const char *directory = incidents->items[i].directory;
        size_t first = 0;
        while (directory && !is_in_directory(&incidents->items[first], directory))
            first++;
        if (directory && first == i)
            PM4K_TRY(join_files(incidents, directory, error));
    }
    PM4K_TRY(join_files(incidents, nullptr, error));
    size_t incident_count = 0;
    for (size_t i = 0; i < incidents->count; i++) {
        const struct pm4k_incident_file *file = &incidents->items[i];
        if (is_incident(file))
            incidents->logs.only_capture = incident_count++ ? nullptr : file->capture;
        if (file->capture)
            PM4K_TRY(pm4k_logs_add(&incidents->logs, file->capture,
                                   is_incident(file) ? file->capture : file->owner, error));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_log_create_capture(const struct log_incident *log,
                                         struct pm4k_capture **capture, struct pm4k_error *error)
{
    const struct pm4k_metadata *device = pm4k_log_find_item(log, PM4K_METADATA_DEVICE);
    const struct pm4k_chip *chip =
        device && device->value ? pm4k_chip_find_by_pci_id((uint16_t)device->value) : nullptr;
    if (!(*capture = pm4k_capture_new(log->summary.file)))
        return pm4k_fail_memory(error);
    (*capture)->format = log->source->format;
    if (chip)
        pm4k_capture_set_chip(*capture, chip);
    return PM4K_OK;
}

void pm4k_incidents_release(struct pm4k_incidents *incidents)
{
    for (size_t i = 0; i < incidents->count; i++) {
        pm4k_capture_free(incidents->items[i].capture);
        free(incidents->items[i].directory);
    }
    free(incidents->items);
    free(incidents->logs.items);
    pm4k_diagnostics_release(&incidents->skipped_files);
    *incidents = (struct pm4k_incidents){};
}
