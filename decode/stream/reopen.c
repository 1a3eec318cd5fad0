/* A stream that opens its file at the first read, and closes it at the end. */
#include "reopen.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"

#include <sys/stat.h>

constexpr size_t PREFIX_SIZE = 16 << 10;

struct deferred_file {
    struct pm4k_read_options options;
    struct pm4k_capture *capture; /* null before the first read and after the last */
    size_t offset;                /* in the loaded part of `capture` */
    bool is_finished;
    char path[];
};

static enum pm4k_status open_deferred(struct deferred_file *file, struct pm4k_error *error)
{
    struct pm4k_input *input;
    PM4K_TRY(pm4k_input_open(file->path, &input, error));
    return pm4k_capture_read(input, &file->options, &file->capture, error);
}

static enum pm4k_status read_deferred(void *context, void *bytes, size_t capacity,
                                      size_t *bytes_read, struct pm4k_error *error)
{
    struct deferred_file *file = context;
    *bytes_read = 0;
    if (file->is_finished)
        return PM4K_OK;
    enum pm4k_status status = file->capture ? PM4K_OK : open_deferred(file, error);
    if (status == PM4K_OK && file->capture) {
        const struct pm4k_buffer *buffer = file->capture->buffers[0];
        const size_t loaded_size = 4 * buffer->dwords + buffer->trailing_bytes;
        file->offset = pm4k_min(file->offset, loaded_size);
        const size_t copied_size = pm4k_min(capacity, loaded_size - file->offset);
        memcpy(bytes, (const uint8_t *)buffer->words + file->offset, copied_size);
        file->offset += copied_size;
        if (copied_size < capacity && buffer->stream.read)
            status = buffer->stream.read(buffer->stream.context, (uint8_t *)bytes + copied_size,
                                         capacity - copied_size, bytes_read, error);
        *bytes_read += copied_size;
    }
    if (status != PM4K_OK)
        pm4k_error_prefix(error, "%s", file->path);
    file->is_finished = status != PM4K_OK || *bytes_read < capacity;
    if (file->is_finished)
        pm4k_capture_free(pm4k_steal_pointer(&file->capture));
    return status;
}

static void close_deferred(void *context)
{
    struct deferred_file *file = context;
    pm4k_capture_free(file->capture);
    free(file);
}

enum pm4k_status pm4k_capture_defer_file(struct pm4k_capture *capture, const char *path,
                                         const struct pm4k_read_options *options,
                                         struct pm4k_error *error)
{
    struct stat file_status;
    if (strcmp(capture->format, "raw") != 0 || capture->buffers[0]->dwords <= PREFIX_SIZE / 4 ||
        strcmp(path, "-") == 0 || stat(path, &file_status) != 0 || !S_ISREG(file_status.st_mode))
        return PM4K_OK;
    struct pm4k_buffer *buffer = capture->buffers[0];
    PM4K_AUTO_FREE struct deferred_file *file = malloc(sizeof *file + strlen(path) + 1);
    PM4K_AUTO_FREE uint32_t *prefix = calloc(PREFIX_SIZE / 4 + 1, sizeof *prefix);
    if (!file || !prefix)
        return pm4k_fail_memory(error);
    *file = (struct deferred_file){.options = *options, .offset = PREFIX_SIZE};
    file->options.format = capture->format;
    memcpy(file->path, path, strlen(path) + 1);
    memcpy(prefix, buffer->words, PREFIX_SIZE);
    if (buffer->stream.read)
        buffer->stream.close(buffer->stream.context);
    else
        buffer->stream_dword_count = buffer->dwords;
    free(buffer->words);
    buffer->words = pm4k_steal_pointer(&prefix);
    buffer->dwords = PREFIX_SIZE / 4;
    buffer->trailing_bytes = 0;
    buffer->stream = (struct pm4k_source){read_deferred, close_deferred, pm4k_steal_pointer(&file)};
    return PM4K_OK;
}
