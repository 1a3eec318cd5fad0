/* Sequential and positioned reads from a file, a pipe or memory, with decompression. */
#include "input.h"
#include "input_observer.h"

#include "decompress.h"
#include "formats/base/cleanup.h"
#include "formats/base/vector.h"
#include "source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct pm4k_input {
    char *name;
    int descriptor; /* -1 for bytes in memory */
    const uint8_t *memory;
    bool is_pipe;
    uint64_t stored_size;     /* before decompression, or PM4K_UNKNOWN_SIZE */
    uint64_t stored_position; /* of the next stored byte */
    uint64_t start_offset;    /* the initial file offset, which is nonzero for a redirected stdin */

    struct pm4k_decompressor *decompressor; /* null if the input is not compressed */
    struct pm4k_stream_buffer compressed;

    /* Bytes that were peeked at and not yet read. */
    uint8_t *lookahead;
    size_t lookahead_start;
    size_t lookahead_end;
    size_t lookahead_capacity;

    bool has_ended;
    struct pm4k_error deferred_error; /* reported once the lookahead is consumed */
};

constexpr size_t COMPRESSED_BUFFER_SIZE = 128 << 10;

static enum pm4k_status fail_with_errno(struct pm4k_error *error)
{
    char text[128];
    return pm4k_fail(error, PM4K_ERR_IO, "%s", strerror_r(errno, text, sizeof text));
}

static enum pm4k_status fail_file_shrunk(const struct pm4k_input *input, struct pm4k_error *error)
{
    return pm4k_fail(error, PM4K_ERR_IO,
                     "the file shrank from %" PRIu64 " bytes while it was read; copy it first",
                     input->stored_size);
}

/* sysfs reports one page for any content, so a short read is an error only if st_size fell. */
static bool has_shrunk(const struct pm4k_input *input)
{
    struct stat file_status;
    return input->stored_size != PM4K_UNKNOWN_SIZE && input->stored_position < input->stored_size &&
           fstat(input->descriptor, &file_status) == 0 &&
           (uint64_t)file_status.st_size < input->start_offset + input->stored_size;
}

static enum pm4k_status read_stored_bytes(struct pm4k_input *input, uint8_t *destination,
                                          size_t capacity, size_t *bytes_read,
                                          struct pm4k_error *error)
{
    *bytes_read = 0;
    if (input->descriptor < 0) {
        uint64_t remaining = input->stored_size - input->stored_position;
        *bytes_read = remaining < capacity ? (size_t)remaining : capacity;
        if (*bytes_read)
            memcpy(destination, input->memory + input->stored_position, *bytes_read);
        input->stored_position += *bytes_read;
        return PM4K_OK;
    }
    while (*bytes_read < capacity) {
        ssize_t count = read(input->descriptor, destination + *bytes_read, capacity - *bytes_read);
        if (count == 0)
            return has_shrunk(input) ? fail_file_shrunk(input, error) : PM4K_OK;
        if (count < 0 && errno != EINTR)
            return fail_with_errno(error);
        if (count > 0) {
            *bytes_read += (size_t)count;
            input->stored_position += (uint64_t)count;
        }
    }
    return PM4K_OK;
}

static enum pm4k_status read_compressed_bytes(struct pm4k_input *input,
                                              struct pm4k_stream_buffer *output,
                                              struct pm4k_error *error)
{
    struct pm4k_stream_buffer *compressed = &input->compressed;
    for (;;) {
        PM4K_TRY(pm4k_decompressor_run(input->decompressor, compressed, output, error));
        if (output->position == output->size)
            return PM4K_OK;
        compressed->position = 0;
        PM4K_TRY(read_stored_bytes(input, compressed->bytes, COMPRESSED_BUFFER_SIZE,
                                   &compressed->size, error));
        if (compressed->size == 0)
            return pm4k_decompressor_finish(input->decompressor, error);
    }
}

/* Returns the byte count. Fewer than `capacity` bytes end the input; see `deferred_error`. */
static size_t read_decoded_bytes(struct pm4k_input *input, uint8_t *destination, size_t capacity)
{
    struct pm4k_stream_buffer output = {destination, capacity, 0};
    if (input->has_ended)
        return 0;
    enum pm4k_status status = input->decompressor
                                  ? read_compressed_bytes(input, &output, &input->deferred_error)
                                  : read_stored_bytes(input, destination, capacity,
                                                      &output.position, &input->deferred_error);
    input->has_ended = status != PM4K_OK || output.position < capacity;
    return output.position;
}

static enum pm4k_status get_deferred_error(const struct pm4k_input *input, struct pm4k_error *error)
{
    if (error && input->deferred_error.status != PM4K_OK)
        *error = input->deferred_error;
    return input->deferred_error.status;
}

/* Limits the lookahead to the file size. Freeing a block of megabytes raises glibc's mmap
 * threshold, after which calloc() must clear large tables instead of mapping zero pages. */
static size_t get_peek_capacity(const struct pm4k_input *input, size_t buffered_size,
                                size_t requested_size)
{
    uint64_t size = pm4k_input_get_size(input);
    if (size == PM4K_UNKNOWN_SIZE || size < input->stored_position)
        return requested_size;
    uint64_t remaining = size - input->stored_position;
    return remaining < requested_size - buffered_size ? buffered_size + (size_t)remaining + 1
                                                      : requested_size;
}

enum pm4k_status pm4k_input_peek(struct pm4k_input *input, size_t requested_size,
                                 const uint8_t **bytes, size_t *size, struct pm4k_error *error)
{
    size_t buffered_size = input->lookahead_end - input->lookahead_start;
    while (buffered_size < requested_size && !input->has_ended) {
        size_t capacity = get_peek_capacity(input, buffered_size, requested_size);
        if (buffered_size)
            memmove(input->lookahead, input->lookahead + input->lookahead_start, buffered_size);
        input->lookahead_start = 0;
        input->lookahead_end = buffered_size;
        if (!pm4k_reserve(&input->lookahead, &input->lookahead_capacity, capacity, 1))
            return pm4k_fail_memory(error);
        buffered_size +=
            read_decoded_bytes(input, input->lookahead + buffered_size, capacity - buffered_size);
        input->lookahead_end = buffered_size;
    }
    *bytes = input->lookahead + input->lookahead_start;
    *size = buffered_size < requested_size ? buffered_size : requested_size;
    if (buffered_size >= requested_size ||
        (buffered_size && input->deferred_error.status == PM4K_ERR_CORRUPT))
        return PM4K_OK;
    return get_deferred_error(input, error);
}

static size_t consume_lookahead(struct pm4k_input *input, uint64_t requested_size)
{
    size_t buffered_size = input->lookahead_end - input->lookahead_start;
    size_t consumed_size = buffered_size < requested_size ? buffered_size : (size_t)requested_size;
    input->lookahead_start += consumed_size;
    return consumed_size;
}

enum pm4k_status pm4k_input_read(struct pm4k_input *input, void *destination, size_t capacity,
                                 size_t *bytes_read, struct pm4k_error *error)
{
    *bytes_read = consume_lookahead(input, capacity);
    if (*bytes_read)
        memcpy(destination, input->lookahead + input->lookahead_start - *bytes_read, *bytes_read);
    if (*bytes_read < capacity)
        *bytes_read +=
            read_decoded_bytes(input, (uint8_t *)destination + *bytes_read, capacity - *bytes_read);
    return *bytes_read < capacity ? get_deferred_error(input, error) : PM4K_OK;
}

enum pm4k_status pm4k_input_skip(struct pm4k_input *input, uint64_t count, uint64_t *skipped,
                                 struct pm4k_error *error)
{
    *skipped = consume_lookahead(input, count);
    while (*skipped < count) {
        const uint8_t *bytes;
        size_t size;
        uint64_t remaining = count - *skipped;
        PM4K_TRY(pm4k_input_peek(
            input, remaining < COMPRESSED_BUFFER_SIZE ? (size_t)remaining : COMPRESSED_BUFFER_SIZE,
            &bytes, &size, error));
        if (size == 0)
            break;
        *skipped += consume_lookahead(input, size);
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_input_read_at(const struct pm4k_input *input, uint64_t position,
                                    void *destination, size_t size, struct pm4k_error *error)
{
    uint64_t total_size = pm4k_input_get_size(input);
    if (total_size == PM4K_UNKNOWN_SIZE || position > total_size || size > total_size - position)
        return pm4k_fail(error, PM4K_ERR_CORRUPT,
                         "%zu bytes at offset %" PRIu64 " extend past the end of the file", size,
                         position);
    if (input->descriptor < 0) {
        if (size)
            memcpy(destination, input->memory + position, size);
        return PM4K_OK;
    }
    for (size_t bytes_read = 0; bytes_read < size;) {
        ssize_t count =
            pread(input->descriptor, (uint8_t *)destination + bytes_read, size - bytes_read,
                  (off_t)(input->start_offset + position + bytes_read));
        if (count == 0)
            return fail_file_shrunk(input, error);
        if (count < 0 && errno != EINTR)
            return fail_with_errno(error);
        bytes_read += count > 0 ? (size_t)count : 0;
    }
    return PM4K_OK;
}

static enum pm4k_status read_source(void *input, void *destination, size_t capacity,
                                    size_t *bytes_read, struct pm4k_error *error)
{
    return pm4k_input_read(input, destination, capacity, bytes_read, error);
}

static void close_source(void *input)
{
    pm4k_input_free(input);
}

struct pm4k_source pm4k_input_get_source(struct pm4k_input *input)
{
    return (struct pm4k_source){read_source, close_source, input};
}

enum pm4k_status pm4k_input_read_all(struct pm4k_input *input, uint64_t limit, void **data,
                                     size_t *size, struct pm4k_error *error)
{
    struct pm4k_source source = pm4k_input_get_source(input);
    *data = nullptr;
    *size = 0;
    return pm4k_source_read_all(&source, limit, data, size, error);
}

static enum pm4k_status detect_compression(struct pm4k_input *input, struct pm4k_error *error)
{
    const uint8_t *bytes;
    size_t size;
    struct pm4k_decompressor *decompressor;
    PM4K_TRY(pm4k_input_peek(input, PM4K_COMPRESSION_MAGIC_SIZE, &bytes, &size, error));
    PM4K_TRY(pm4k_decompressor_new(bytes, size, &decompressor, error));
    if (!decompressor)
        return PM4K_OK;
    struct pm4k_stream_buffer *compressed = &input->compressed;
    compressed->bytes = malloc(COMPRESSED_BUFFER_SIZE);
    enum pm4k_status status =
        compressed->bytes ? pm4k_input_read(input, compressed->bytes, COMPRESSED_BUFFER_SIZE,
                                            &compressed->size, error)
                          : pm4k_fail_memory(error);
    input->decompressor = decompressor;
    input->has_ended = false;
    return status;
}

void pm4k_input_reject_compression_if(struct pm4k_input *input,
                                      bool (*is_uncompressed)(const uint8_t *head, size_t size))
{
    struct pm4k_stream_buffer *compressed = &input->compressed;
    bool is_unread = input->stored_position == compressed->size && compressed->position == 0;
    if (!input->decompressor || input->has_ended || !is_unread ||
        !is_uncompressed(compressed->bytes, compressed->size))
        return;
    pm4k_decompressor_free(pm4k_steal_pointer(&input->decompressor));
    free(input->lookahead);
    input->lookahead = pm4k_steal_pointer(&compressed->bytes);
    input->lookahead_capacity = COMPRESSED_BUFFER_SIZE;
    input->lookahead_start = 0;
    input->lookahead_end = compressed->size;
}

static enum pm4k_status open_file(struct pm4k_input *input, const char *path,
                                  struct pm4k_error *error)
{
    input->descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                               : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file_status;
    if (input->descriptor < 0 || fstat(input->descriptor, &file_status) != 0)
        return fail_with_errno(error);
    if (S_ISDIR(file_status.st_mode))
        return pm4k_fail(error, PM4K_ERR_IO, "is a directory; specify the files in it");
    if (pm4k_observe_input)
        pm4k_observe_input(input->descriptor);
    input->is_pipe = !S_ISREG(file_status.st_mode);
    off_t start = input->is_pipe ? 0 : lseek(input->descriptor, 0, SEEK_CUR);
    input->start_offset = start > 0 ? (uint64_t)start : 0;
    /* debugfs, sysfs and procfs report arbitrary sizes and 0 blocks. */
    bool is_size_reliable =
        !input->is_pipe && (file_status.st_blocks > 0 || file_status.st_size > 0x10000);
    input->stored_size = is_size_reliable && file_status.st_size >= start
                             ? (uint64_t)file_status.st_size - input->start_offset
                             : PM4K_UNKNOWN_SIZE;
    return PM4K_OK;
}

/* Opens `path`, or wraps `bytes` if `path` is null. */
static enum pm4k_status create_input(const char *path, const char *name, const void *bytes,
                                     size_t size, struct pm4k_input **result,
                                     struct pm4k_error *error)
{
    *result = nullptr;
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = calloc(1, sizeof *input);
    if (!input)
        return pm4k_fail_memory(error);
    input->descriptor = -1;
    input->memory = bytes;
    input->stored_size = size;
    input->name = strdup(name);
    if (!input->name)
        return pm4k_fail_memory(error);
    if (path)
        PM4K_TRY(open_file(input, path, error));
    PM4K_TRY(detect_compression(input, error));
    *result = pm4k_steal_pointer(&input);
    return PM4K_OK;
}

enum pm4k_status pm4k_input_open(const char *path, struct pm4k_input **input,
                                 struct pm4k_error *error)
{
    return create_input(path, strcmp(path, "-") == 0 ? "stdin" : path, nullptr, 0, input, error);
}

enum pm4k_status pm4k_input_open_memory(const void *bytes, size_t size, const char *name,
                                        struct pm4k_input **input, struct pm4k_error *error)
{
    return create_input(nullptr, name, bytes, size, input, error);
}

void pm4k_input_free(struct pm4k_input *input)
{
    if (!input)
        return;
    if (input->descriptor >= 0)
        close(input->descriptor);
    pm4k_decompressor_free(input->decompressor);
    free(input->compressed.bytes);
    free(input->lookahead);
    free(input->name);
    free(input);
}

const char *pm4k_input_get_name(const struct pm4k_input *input)
{
    return input->name;
}

bool pm4k_input_is_pipe(const struct pm4k_input *input)
{
    return input->is_pipe;
}

uint64_t pm4k_input_get_size(const struct pm4k_input *input)
{
    return input->decompressor ? PM4K_UNKNOWN_SIZE : input->stored_size;
}
