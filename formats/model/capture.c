/* Creates, joins, loads and frees captures. */
#include "capture.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "formats/base/io/source.h"
#include "formats/base/vector.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct pm4k_capture *pm4k_capture_new(const char *name)
{
    struct pm4k_capture *capture = calloc(1, sizeof *capture);
    if (!capture)
        return nullptr;
    capture->format = "raw";
    capture->name = strdup(name);
    if (!capture->name) {
        free(capture);
        return nullptr;
    }
    return capture;
}

static void close_stream(struct pm4k_buffer *buffer)
{
    if (buffer->stream.close)
        buffer->stream.close(buffer->stream.context);
    buffer->stream = (struct pm4k_source){};
}

static void free_buffer(struct pm4k_buffer *buffer)
{
    close_stream(buffer);
    free(buffer->name);
    free(buffer->file);
    free(buffer->words);
    free(buffer->unknown);
    free(buffer->stream_diagnostic.message);
    free(buffer);
}

static void free_metadata(struct pm4k_metadata *metadata)
{
    free(metadata->text);
    free(metadata->scope);
}

void pm4k_capture_free(struct pm4k_capture *capture)
{
    while (capture) {
        struct pm4k_capture *next = capture->next;
        for (size_t i = 0; i < capture->buffer_count; i++)
            free_buffer(capture->buffers[i]);
        for (size_t i = 0; i < capture->queue_count; i++)
            free(capture->queues[i].name);
        for (size_t i = 0; i < capture->block_count; i++)
            free(capture->blocks[i]);
        for (size_t i = 0; i < capture->metadata_count; i++)
            free_metadata(&capture->metadata[i]);
        free(capture->metadata);
        free(capture->buffers);
        free(capture->queues);
        free(capture->submissions);
        free(capture->mappings);
        free(capture->blocks);
        pm4k_diagnostics_release(&capture->diagnostics);
        free(capture->name);
        free(capture);
        capture = next;
    }
}

static bool reserve_buffers(struct pm4k_capture *capture, size_t extra_count)
{
    return pm4k_reserve(&capture->buffers, &capture->buffer_capacity,
                        capture->buffer_count + extra_count, sizeof(struct pm4k_buffer *));
}

static void append_buffer(struct pm4k_capture *capture, struct pm4k_buffer *buffer)
{
    buffer->index = (uint32_t)capture->buffer_count;
    capture->buffers[capture->buffer_count++] = buffer;
}

struct pm4k_buffer *pm4k_capture_add_buffer(struct pm4k_capture *capture,
                                            enum pm4k_buffer_kind kind)
{
    struct pm4k_buffer *buffer = reserve_buffers(capture, 1) ? calloc(1, sizeof *buffer) : nullptr;
    if (buffer) {
        buffer->kind = kind;
        buffer->submission = kind == PM4K_BUFFER_MEMORY
                                 ? PM4K_ALL_SUBMISSIONS
                                 : (uint32_t)pm4k_max(capture->submission_count, 1) - 1;
        append_buffer(capture, buffer);
    }
    return buffer;
}

static void set_byte_size(struct pm4k_buffer *buffer, size_t bytes)
{
    buffer->dwords = bytes / 4;
    buffer->trailing_bytes = (uint8_t)(bytes % 4);
}

enum pm4k_status pm4k_capture_of_bytes(const void *bytes, size_t size, const struct pm4k_chip *chip,
                                       enum pm4k_engine engine, struct pm4k_capture **capture,
                                       struct pm4k_error *error)
{
    *capture = pm4k_capture_new("stream");
    struct pm4k_buffer *buffer =
        *capture ? pm4k_capture_add_buffer(*capture, PM4K_BUFFER_STREAM) : nullptr;
    if (buffer)
        buffer->words = calloc(size / 4 + 1, sizeof *buffer->words);
    if (!buffer || !buffer->words) {
        pm4k_capture_free(*capture);
        *capture = nullptr;
        return pm4k_fail_memory(error);
    }
    if (size)
        memcpy(buffer->words, bytes, size);
    set_byte_size(buffer, size);
    (*capture)->gpu.engine = buffer->engine = engine;
    if (chip)
        pm4k_capture_set_chip(*capture, chip);
    return PM4K_OK;
}

enum pm4k_status pm4k_capture_add_queue(struct pm4k_capture *capture, const char *name,
                                        enum pm4k_engine engine, struct pm4k_error *error)
{
    if (!PM4K_RESERVE_ONE(capture->queues, capture->queue_count, capture->queue_capacity))
        return pm4k_fail_memory(error);
    char *copy = name ? strdup(name) : nullptr;
    if (name && !copy)
        return pm4k_fail_memory(error);
    capture->queues[capture->queue_count++] = (struct pm4k_queue){copy, engine};
    return PM4K_OK;
}

enum pm4k_status pm4k_capture_add_submission(struct pm4k_capture *capture,
                                             struct pm4k_submission submission,
                                             struct pm4k_error *error)
{
    if (!PM4K_RESERVE_ONE(capture->submissions, capture->submission_count,
                          capture->submission_capacity))
        return pm4k_fail_memory(error);
    capture->submissions[capture->submission_count++] = submission;
    return PM4K_OK;
}

uint8_t *pm4k_capture_add_block(struct pm4k_capture *capture, size_t size)
{
    if (!PM4K_RESERVE_ONE(capture->blocks, capture->block_count, capture->block_capacity))
        return nullptr;
    uint8_t *block = malloc(pm4k_max(size, 1));
    if (block) {
        capture->blocks[capture->block_count++] = block;
        capture->block_bytes += size;
    }
    return block;
}

enum pm4k_status pm4k_capture_add_mapping(struct pm4k_capture *capture, struct pm4k_mapping mapping,
                                          struct pm4k_error *error)
{
    if (!PM4K_RESERVE_ONE(capture->mappings, capture->mapping_count, capture->mapping_capacity))
        return pm4k_fail_memory(error);
    capture->mappings[capture->mapping_count++] = mapping;
    return PM4K_OK;
}

enum pm4k_status pm4k_capture_add_diagnostic(struct pm4k_capture *capture,
                                             enum pm4k_severity severity, enum pm4k_hint hint,
                                             struct pm4k_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const enum pm4k_status status = pm4k_diagnostics_vadd(
        &capture->diagnostics, (struct pm4k_diagnostic){.severity = severity, .hint = hint}, error,
        format, arguments);
    va_end(arguments);
    return status;
}

enum pm4k_status pm4k_capture_add_metadata(struct pm4k_capture *capture,
                                           enum pm4k_metadata_kind kind, uint64_t value,
                                           const char *text, const char *scope,
                                           struct pm4k_error *error)
{
    struct pm4k_metadata metadata = {kind, value, text ? strdup(text) : nullptr,
                                     scope ? strdup(scope) : nullptr};
    if ((text && !metadata.text) || (scope && !metadata.scope) ||
        !PM4K_RESERVE_ONE(capture->metadata, capture->metadata_count, capture->metadata_capacity)) {
        free_metadata(&metadata);
        return pm4k_fail_memory(error);
    }
    capture->metadata[capture->metadata_count++] = metadata;
    return PM4K_OK;
}

const struct pm4k_metadata *pm4k_capture_find_metadata(const struct pm4k_capture *capture,
                                                       enum pm4k_metadata_kind kind)
{
    for (size_t i = 0; i < capture->metadata_count; i++) {
        if (capture->metadata[i].kind == kind && !capture->metadata[i].scope)
            return &capture->metadata[i];
    }
    return nullptr;
}

void pm4k_capture_set_chip(struct pm4k_capture *capture, const struct pm4k_chip *chip)
{
    capture->gpu.chip = chip;
    capture->gpu.candidate_chips = chip->members;
    capture->gpu.chip_inferred = false;
}

/* Makes the implicit submission explicit, and attaches supplied memory to the first submission, so
 * that a later file of a sequence can replace it. */
static enum pm4k_status prepare_join(struct pm4k_capture *capture, struct pm4k_error *error)
{
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (capture->buffers[i]->submission == PM4K_ALL_SUBMISSIONS)
            capture->buffers[i]->submission = 0;
    return capture->submission_count ? PM4K_OK
                                     : pm4k_capture_add_submission(
                                           capture, pm4k_capture_get_submission(capture, 0), error);
}

/* The nth queue of an engine is the same queue in both captures. */
static enum pm4k_status map_queues(struct pm4k_capture *capture,
                                   const struct pm4k_capture *appended, uint32_t *queue_map,
                                   struct pm4k_error *error)
{
    size_t next_indices[PM4K_ENGINE_COUNT] = {};
    for (size_t i = 0; i < appended->queue_count; i++) {
        const struct pm4k_queue *queue = &appended->queues[i];
        size_t *index = &next_indices[queue->engine];
        while (*index < capture->queue_count && capture->queues[*index].engine != queue->engine)
            ++*index;
        if (*index == capture->queue_count)
            PM4K_TRY(pm4k_capture_add_queue(capture, queue->name, queue->engine, error));
        queue_map[i] = (uint32_t)(*index)++;
    }
    return PM4K_OK;
}

static enum pm4k_status move_submissions(struct pm4k_capture *capture,
                                         struct pm4k_capture *appended, struct pm4k_error *error)
{
    const uint32_t first_submission = (uint32_t)capture->submission_count;
    PM4K_AUTO_FREE uint32_t *queue_map = calloc(appended->queue_count + 1, sizeof *queue_map);
    if (!queue_map ||
        !pm4k_reserve(&capture->blocks, &capture->block_capacity,
                      capture->block_count + appended->block_count, sizeof *capture->blocks))
        return pm4k_fail_memory(error);
    while (appended->block_count)
        capture->blocks[capture->block_count++] = appended->blocks[--appended->block_count];
    capture->block_bytes += appended->block_bytes;
    PM4K_TRY(prepare_join(appended, error));
    PM4K_TRY(map_queues(capture, appended, queue_map, error));
    for (size_t i = 0; i < appended->submission_count; i++) {
        struct pm4k_submission submission = appended->submissions[i];
        if (submission.queue != PM4K_NO_QUEUE)
            submission.queue = queue_map[submission.queue];
        PM4K_TRY(pm4k_capture_add_submission(capture, submission, error));
    }
    for (size_t i = 0; i < appended->mapping_count; i++) {
        struct pm4k_mapping mapping = appended->mappings[i];
        mapping.submission += first_submission;
        PM4K_TRY(pm4k_capture_add_mapping(capture, mapping, error));
    }
    for (size_t i = 0; i < appended->buffer_count; i++)
        appended->buffers[i]->submission += first_submission;
    return PM4K_OK;
}

static enum pm4k_status move_contents(struct pm4k_capture *capture, struct pm4k_capture *appended,
                                      struct pm4k_error *error)
{
    const struct pm4k_gpu *gpu = &capture->gpu;
    const struct pm4k_gpu *appended_gpu = &appended->gpu;
    if (gpu->chip && appended_gpu->chip && !(gpu->candidate_chips & appended_gpu->candidate_chips))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "%s is from %s but %s is from %s, so they cannot form one sequence",
                         capture->name, gpu->chip->name, appended->name, appended_gpu->chip->name);
    PM4K_TRY(move_submissions(capture, appended, error));
    PM4K_TRY(pm4k_diagnostics_move(&capture->diagnostics, &appended->diagnostics, error));
    if (!reserve_buffers(capture, appended->buffer_count) ||
        !pm4k_reserve(&capture->metadata, &capture->metadata_capacity,
                      capture->metadata_count + appended->metadata_count,
                      sizeof *capture->metadata))
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < appended->buffer_count; i++)
        if (!appended->buffers[i]->file && !(appended->buffers[i]->file = strdup(appended->name)))
            return pm4k_fail_memory(error);
    if (appended_gpu->chip &&
        (!gpu->chip || !(appended_gpu->candidate_chips & ~gpu->candidate_chips)))
        pm4k_capture_set_chip(capture, appended_gpu->chip);
    for (size_t i = 0; i < appended->metadata_count; i++)
        if (appended->metadata[i].kind == PM4K_METADATA_CALL_MARKER)
            appended->metadata[i].value += (uint64_t)capture->buffer_count << 32;
    for (size_t i = 0; i < appended->buffer_count; i++)
        append_buffer(capture, appended->buffers[i]);
    for (size_t i = 0; i < appended->metadata_count; i++)
        capture->metadata[capture->metadata_count++] = appended->metadata[i];
    appended->buffer_count = appended->metadata_count = 0;
    return PM4K_OK;
}

enum pm4k_status pm4k_capture_join(struct pm4k_capture *capture, struct pm4k_capture *appended,
                                   struct pm4k_error *error)
{
    enum pm4k_status status = appended ? prepare_join(capture, error) : PM4K_OK;
    for (struct pm4k_capture *current = appended; current && status == PM4K_OK;
         current = current->next)
        status = move_contents(capture, current, error);
    pm4k_capture_free(appended);
    return status;
}

enum pm4k_status pm4k_buffer_check_unconsumed(const struct pm4k_buffer *buffer,
                                              struct pm4k_error *error)
{
    return buffer->is_stream_consumed
               ? pm4k_fail(error, PM4K_ERR_INVALID,
                           "buffer %u is streamed and was already read; call "
                           "pm4k_capture_load_all() before the first pass, or open it again",
                           buffer->index)
               : PM4K_OK;
}

enum pm4k_status pm4k_capture_load_all(struct pm4k_capture *capture, uint64_t limit,
                                       struct pm4k_error *error)
{
    for (size_t i = 0; i < capture->buffer_count; i++) {
        struct pm4k_buffer *buffer = capture->buffers[i];
        size_t size = buffer->dwords * 4 + buffer->trailing_bytes;
        PM4K_TRY(pm4k_buffer_check_unconsumed(buffer, error));
        if (buffer->stream.read) {
            void *data = buffer->words;
            struct pm4k_error cause;
            enum pm4k_status status =
                pm4k_source_read_all(&buffer->stream, limit, &data, &size, &cause);
            buffer->words = data;
            set_byte_size(buffer, size);
            close_stream(buffer);
            if (status == PM4K_ERR_CORRUPT)
                PM4K_TRY(pm4k_capture_add_diagnostic(capture, PM4K_ERROR, cause.hint, error, "%s",
                                                     cause.message));
            else if (status != PM4K_OK)
                return pm4k_fail_with_hint(error, status, cause.hint, "%s", cause.message);
        }
        limit -= pm4k_min(size, limit);
    }
    return PM4K_OK;
}
