/* Reads GPU memory from a binary file, a text listing, or a directory of such files. */
#include "memory_file.h"

#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/input.h"
#include "formats/base/io/put.h"
#include "formats/base/text.h"
#include "formats/model/capture.h"

#include <pm4kit/read/capture.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

PM4K_DEFINE_CLEANUP(struct pm4k_capture, pm4k_capture_free)

/* `data` is NUL-terminated. UTF-16 counts as text, so that the capture reader reports it. */
static bool is_text(const uint8_t *data, size_t size)
{
    if (size >= 6 && memcmp(data, "\xFF\xFE", 2) == 0)
        return data[2] && !data[3] && data[4] && !data[5];
    for (size_t i = 0; i < size; i++)
        if (data[i] < ' ' && (data[i] == '\0' || !strchr("\t\n\r\f\033", data[i])))
            return false;
    return size > 0 && pm4k_is_utf8((const char *)data);
}

static enum pm4k_status parse_text(const void *data, size_t size, const char *format,
                                   uint64_t max_size, struct pm4k_capture **listing,
                                   struct pm4k_error *error)
{
    struct pm4k_input *input;
    PM4K_TRY(pm4k_input_open_memory(data, size, "", &input, error));
    const struct pm4k_read_options options = {.format = format, .max_size = max_size};
    PM4K_TRY(pm4k_capture_read(input, &options, listing, error));
    return pm4k_capture_load_all(*listing, max_size, error);
}

/* The caller frees `*listing`, also on failure. */
static enum pm4k_status parse_listing(const void *data, size_t size, uint64_t max_size,
                                      struct pm4k_capture **listing, struct pm4k_error *error)
{
    struct pm4k_error cause = {};
    enum pm4k_status status = parse_text(data, size, nullptr, max_size, listing, &cause);
    /* Detection accepts only listings of packets, but memory can contain any dwords. */
    if (status == PM4K_ERR_FORMAT && cause.hint == PM4K_HINT_HEX_FORMAT)
        status = parse_text(data, size, "hex", max_size, listing, &cause);
    if (status == PM4K_ERR_FORMAT)
        return pm4k_fail(error, status, "the file is text, but not a listing of dwords (%s)",
                         cause.message);
    if (status != PM4K_OK)
        return pm4k_fail_with_hint(error, status, cause.hint, "%s", cause.message);
    if ((*listing)->next || (*listing)->buffer_count != 1)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "a memory listing must contain exactly one buffer; save each buffer in "
                         "its own file");
    return PM4K_OK;
}

static enum pm4k_status move_listing(struct pm4k_capture *capture, struct pm4k_buffer *buffer,
                                     struct pm4k_capture *listing, struct pm4k_error *error)
{
    struct pm4k_buffer *source = listing->buffers[0];
    buffer->words = pm4k_steal_pointer(&source->words);
    buffer->unknown = pm4k_steal_pointer(&source->unknown);
    buffer->dwords = source->dwords;
    buffer->trailing_bytes = source->trailing_bytes;
    for (size_t i = 0; i < listing->diagnostics.count; i++) {
        const struct pm4k_diagnostic *diagnostic = &listing->diagnostics.items[i];
        PM4K_TRY(pm4k_capture_add_diagnostic(capture, diagnostic->severity, PM4K_HINT_NONE, error,
                                             "the memory listing at 0x%llx: %s",
                                             (unsigned long long)buffer->address,
                                             diagnostic->message));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_capture_read_memory(struct pm4k_capture *capture, uint64_t address,
                                          struct pm4k_input *input, uint64_t max_size,
                                          struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *owned_input = input;
    PM4K_AUTO_FREE void *data = nullptr;
    PM4K_AUTO_FREE char *name = strdup(pm4k_input_get_name(owned_input));
    PM4K_CLEANUP(pm4k_capture_free) struct pm4k_capture *listing = nullptr;
    size_t size;
    max_size = max_size ? max_size : PM4K_DEFAULT_MAX_SIZE;
    if (!name)
        return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_input_read_all(input, max_size, &data, &size, error));

    /* Binary data can consist of printable bytes, so a .bin file is a listing only if it has
     * lines and they parse. */
    bool has_binary_name = pm4k_glob_matches("*.bin", name) || pm4k_glob_matches("*.bin.*", name);
    if (is_text(data, size) && (!has_binary_name || memchr(data, '\n', size))) {
        enum pm4k_status status = parse_listing(data, size, max_size, &listing, error);
        if (status == PM4K_ERR_FORMAT && has_binary_name)
            pm4k_capture_free(pm4k_steal_pointer(&listing));
        else
            PM4K_TRY(status);
    }

    struct pm4k_buffer *buffer = pm4k_capture_add_buffer(capture, PM4K_BUFFER_MEMORY);
    if (!buffer)
        return pm4k_fail_memory(error);
    buffer->name = pm4k_steal_pointer(&name);
    buffer->name_is_path = true;
    buffer->has_address = true;
    buffer->address = address;
    if (listing)
        return move_listing(capture, buffer, listing, error);
    buffer->words = pm4k_steal_pointer(&data);
    buffer->dwords = size / 4;
    buffer->trailing_bytes = (uint8_t)(size % 4);
    return PM4K_OK;
}

static enum pm4k_status add_file(struct pm4k_capture *capture, uint64_t address, const char *path,
                                 uint64_t max_size, struct pm4k_error *error)
{
    struct pm4k_input *input;
    enum pm4k_status status = pm4k_input_open(path, &input, error);
    if (status == PM4K_OK)
        status = pm4k_capture_read_memory(capture, address, input, max_size, error);
    if (status != PM4K_OK)
        pm4k_error_prefix(error, "%s", strcmp(path, "-") == 0 ? "stdin" : path);
    return status;
}

/* Accepts "0x1000" with any file extensions. */
static bool parse_address_name(const char *name, uint64_t *address)
{
    char stem[32];
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "."), name);
    return pm4k_glob_matches("0x*", stem) && pm4k_parse_uint64(stem, address);
}

static enum pm4k_status add_directory(struct pm4k_capture *capture, const char *path,
                                      uint64_t max_size, struct pm4k_error *error)
{
    [[gnu::cleanup(pm4k_directory_listing_release)]] struct pm4k_directory_listing files = {};
    PM4K_TRY(pm4k_directory_list(path, false, &files, error));
    size_t added_count = 0;
    uint64_t total_size = 0;
    const char *skipped_name = nullptr;
    for (size_t i = 0; i < files.count; i++) {
        uint64_t address;
        if (!parse_address_name(files.items[i].name, &address)) {
            skipped_name = skipped_name ? skipped_name : files.items[i].name;
            continue;
        }
        PM4K_TRY(add_file(capture, address, files.items[i].path, max_size, error));
        added_count++;
        total_size += 4 * capture->buffers[capture->buffer_count - 1]->dwords;
        if (total_size > max_size)
            return pm4k_fail_max_size(error, max_size);
    }
    if (added_count == 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "%s: no file in the directory is named after its address, as in "
                         "0x1000.bin",
                         path);
    if (skipped_name)
        return pm4k_capture_add_diagnostic(capture, PM4K_NOTE, PM4K_HINT_NONE, error,
                                           "skipped %zu of the memory directory's files, such as "
                                           "%s, because they are not named after an address",
                                           files.count - added_count, skipped_name);
    return PM4K_OK;
}

static uint64_t get_begin(const struct pm4k_buffer *buffer)
{
    return pm4k_address_truncate(buffer->address);
}

static uint64_t get_end(const struct pm4k_buffer *buffer)
{
    return get_begin(buffer) + 4 * buffer->dwords + buffer->trailing_bytes;
}

static int compare_by_address(const void *left, const void *right)
{
    const struct pm4k_buffer *a = *(const struct pm4k_buffer *const *)left;
    const struct pm4k_buffer *b = *(const struct pm4k_buffer *const *)right;
    return get_begin(a) != get_begin(b) ? pm4k_compare(get_begin(a), get_begin(b))
                                        : pm4k_compare(a->index, b->index);
}

/* `high` starts inside `low`. A file that lies within a larger one is a patch, not a conflict. */
static bool is_conflict(const struct pm4k_buffer *low, const struct pm4k_buffer *high)
{
    const uint64_t offset = get_begin(high) - get_begin(low);
    const uint64_t size = pm4k_min(get_end(low), get_end(high)) - get_begin(high);
    const bool is_patch = offset && get_end(high) <= get_end(low);
    return size && !is_patch &&
           memcmp((const uint8_t *)low->words + offset, high->words, size) != 0;
}

enum pm4k_status pm4k_capture_check_memory_files(const struct pm4k_capture *capture,
                                                 size_t first_index, struct pm4k_error *error)
{
    const size_t count = capture->buffer_count - first_index;
    if (count < 2)
        return PM4K_OK;
    PM4K_AUTO_FREE const struct pm4k_buffer **files =
        (const struct pm4k_buffer **)calloc(count, sizeof *files);
    if (!files)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        files[i] = capture->buffers[first_index + i];
    qsort((void *)files, count, sizeof *files, compare_by_address);
    for (size_t i = 0; i < count; i++)
        for (size_t j = i + 1; j < count && get_begin(files[j]) < get_end(files[i]); j++)
            if (is_conflict(files[i], files[j]))
                return pm4k_fail(error, PM4K_ERR_INVALID,
                                 "the memory files %s and %s conflict: they overlap from 0x%llx "
                                 "with different contents; supply only one",
                                 files[i]->name, files[j]->name,
                                 (unsigned long long)files[j]->address);
    return PM4K_OK;
}

enum pm4k_status pm4k_capture_add_memory_path(struct pm4k_capture *capture, uint64_t address,
                                              const char *path, uint64_t max_size,
                                              struct pm4k_error *error)
{
    max_size = max_size ? max_size : PM4K_DEFAULT_MAX_SIZE;
    return pm4k_is_directory(path) ? add_directory(capture, path, max_size, error)
                                   : add_file(capture, address, path, max_size, error);
}
