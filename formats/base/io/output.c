/* Buffered output to a descriptor, to memory, or to a file that is replaced atomically. */
#include "output.h"
#include "formats/base/vector.h"
#include "put.h"

#include <pm4kit/source.h>

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INITIAL_CAPACITY = 2 * OUTPUT_MAX_RESERVE };

static enum pm4k_status create_output(int descriptor, struct pm4k_output **result,
                                      struct pm4k_error *error)
{
    struct pm4k_output *output = calloc(1, sizeof *output);
    char *buffer = malloc(INITIAL_CAPACITY + PUT_SLACK);
    *result = nullptr;
    if (!output || !buffer) {
        free(output);
        free(buffer);
        return pm4k_fail_memory(error);
    }
    output->begin = output->cursor = buffer;
    output->end = buffer + INITIAL_CAPACITY;
    output->descriptor = descriptor;
    output->thread_count = 1;
    *result = output;
    return PM4K_OK;
}

enum pm4k_status pm4k_output_open_descriptor(int descriptor, struct pm4k_output **output,
                                             struct pm4k_error *error)
{
    return create_output(descriptor, output, error);
}

enum pm4k_status pm4k_output_open_memory(struct pm4k_output **output, struct pm4k_error *error)
{
    return create_output(-1, output, error);
}

void pm4k_output_fail(struct pm4k_output *output, int error_number)
{
    if (!output->error_number)
        output->error_number = error_number;
}

static enum pm4k_status report_write_error(int error_number, const char *path,
                                           struct pm4k_error *error)
{
    char text[128];
    if (error_number == 0)
        return PM4K_OK;
    if (error_number == ENOMEM)
        return pm4k_fail_memory(error);
    return pm4k_fail(error, error_number == EPIPE ? PM4K_ERR_CLOSED : PM4K_ERR_IO,
                     "cannot write %s: %s", path ? path : "the output",
                     strerror_r(error_number, text, sizeof text));
}

/* Creates a temporary file beside the final path, or links the open O_TMPFILE there. */
static bool assign_temporary_path(struct pm4k_output *output)
{
    for (unsigned attempt = 0; attempt < 100; attempt++) {
        char *temporary_path;
        if (asprintf(&temporary_path, "%s.%d-%u.part", output->path, (int)getpid(), attempt) < 0)
            return false;
        int result;
        if (output->descriptor < 0) {
            result = output->descriptor =
                open(temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        } else {
            char link[32];
            snprintf(link, sizeof link, "/proc/self/fd/%d", output->descriptor);
            result = linkat(AT_FDCWD, link, AT_FDCWD, temporary_path, AT_SYMLINK_FOLLOW);
        }
        if (result >= 0) {
            output->temporary_path = temporary_path;
            return true;
        }
        free(temporary_path);
        if (errno != EEXIST)
            break;
    }
    return false;
}

static bool open_temporary_file(struct pm4k_output *output, const char *path)
{
    struct stat old_status;
    bool exists = stat(path, &old_status) == 0;
    if (exists && !S_ISREG(old_status.st_mode)) { /* a device or a pipe cannot be replaced */
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return output->descriptor >= 0;
    }
    if (exists && access(path, W_OK) != 0)
        return false;
    output->path = exists ? realpath(path, nullptr) : strdup(path);
    if (!output->path)
        return false;
    /* An O_TMPFILE leaves no partial file if the process is killed. */
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s", output->path);
    if (access("/proc/self/fd", X_OK) == 0)
        output->descriptor = open(dirname(directory), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (output->descriptor < 0 && !assign_temporary_path(output))
        return false;
    return !exists || fchmod(output->descriptor, old_status.st_mode & 0777) == 0 || errno == EPERM;
}

enum pm4k_status pm4k_output_open_file(const char *path, struct pm4k_output **output,
                                       struct pm4k_error *error)
{
    PM4K_TRY(create_output(-1, output, error));
    (*output)->owns_descriptor = true;
    if (open_temporary_file(*output, path))
        return PM4K_OK;
    int error_number = errno ? errno : EIO;
    pm4k_output_free(*output);
    *output = nullptr;
    return report_write_error(error_number, path, error);
}

static void write_bytes(struct pm4k_output *output, const char *bytes, size_t size)
{
    if (output->observer)
        output->observer(output->observer_context, bytes, size);
    while (size > 0 && !output->error_number) {
        ssize_t count = write(output->descriptor, bytes, size);
        if (count >= 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (errno != EINTR) {
            pm4k_output_fail(output, errno);
        }
    }
}

void pm4k_output_flush(struct pm4k_output *output)
{
    if (output->descriptor < 0)
        return;
    output->buffer_epoch++;
    write_bytes(output, output->begin, (size_t)(output->cursor - output->begin));
    output->cursor = output->begin;
}

void pm4k_output_ensure_capacity(struct pm4k_output *output)
{
    if (output->descriptor >= 0) {
        pm4k_output_flush(output);
        return;
    }
    size_t used = (size_t)(output->cursor - output->begin);
    size_t size = (size_t)(output->end - output->begin) + PUT_SLACK;
    if (output->error_number ||
        !pm4k_reserve(&output->begin, &size, size + OUTPUT_MAX_RESERVE, 1)) {
        pm4k_output_fail(output, ENOMEM);
        used = 0;
    }
    output->buffer_epoch++;
    output->cursor = output->begin + used;
    output->end = output->begin + size - PUT_SLACK;
}

enum pm4k_status pm4k_output_finish(struct pm4k_output *output, struct pm4k_error *error)
{
    pm4k_output_flush(output);
    if (!output->path || output->error_number)
        return report_write_error(output->error_number, output->path, error);
    if ((!output->temporary_path && !assign_temporary_path(output)) ||
        rename(output->temporary_path, output->path) != 0)
        return report_write_error(errno, output->path, error);
    free(output->temporary_path);
    free(output->path);
    output->temporary_path = output->path = nullptr;
    return PM4K_OK;
}

void pm4k_output_free(struct pm4k_output *output)
{
    if (!output)
        return;
    if (output->owns_descriptor && output->descriptor >= 0)
        close(output->descriptor);
    if (output->temporary_path)
        unlink(output->temporary_path);
    free(output->temporary_path);
    free(output->path);
    free(output->begin);
    free(output);
}

bool pm4k_output_has_failed(const struct pm4k_output *output)
{
    return output->error_number != 0;
}

const char *pm4k_output_get_memory(struct pm4k_output *output, size_t *size)
{
    *output->cursor = '\0';
    if (size)
        *size = (size_t)(output->cursor - output->begin);
    return output->begin;
}

void pm4k_output_set_color(struct pm4k_output *output, bool color)
{
    output->color = color;
}

void pm4k_output_set_threads(struct pm4k_output *output, unsigned thread_count)
{
    output->thread_count = thread_count;
}

void pm4k_output_bytes(struct pm4k_output *output, const void *bytes, size_t size)
{
    if (output->descriptor >= 0 && size >= OUTPUT_MAX_RESERVE) {
        pm4k_output_flush(output);
        write_bytes(output, bytes, size);
        return;
    }
    for (const char *source = bytes; size > 0;) {
        size_t chunk_size = size < OUTPUT_MAX_RESERVE ? size : OUTPUT_MAX_RESERVE;
        output_commit(output, put_bytes(output_reserve(output, chunk_size), source, chunk_size));
        source += chunk_size;
        size -= chunk_size;
    }
}

void pm4k_output_string(struct pm4k_output *output, const char *text)
{
    pm4k_output_bytes(output, text, strlen(text));
}

void pm4k_output_printf(struct pm4k_output *output, const char *format, ...)
{
    char *cursor = output_reserve(output, OUTPUT_MAX_RESERVE);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(cursor, OUTPUT_MAX_RESERVE, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= OUTPUT_MAX_RESERVE)
        pm4k_output_fail(output, EOVERFLOW);
    else
        output_commit(output, cursor + length);
}

void pm4k_output_set_observer(struct pm4k_output *output, pm4k_output_observer *observer,
                              void *context)
{
    output->observer = observer;
    output->observer_context = context;
}

void pm4k_output_set_hint_texts(struct pm4k_output *output, const char *const *texts)
{
    output->hint_texts = texts;
}

const char *pm4k_output_get_hint_text(const struct pm4k_output *output, enum pm4k_hint hint)
{
    return output->hint_texts ? output->hint_texts[hint] : nullptr;
}

void pm4k_output_hint(struct pm4k_output *output, enum pm4k_hint hint)
{
    const char *text = pm4k_output_get_hint_text(output, hint);
    if (text)
        pm4k_output_printf(output, "; %s", text);
}
