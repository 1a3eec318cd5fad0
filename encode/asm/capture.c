/* Assembles a source into the buffers of a capture. */
#include "formats/model/capture.h"
#include "assembly.h"
#include "formats/base/cleanup.h"

struct destination {
    struct pm4k_capture *capture;
    asm_byte_vector bytes; /* of the current buffer */
};

static enum pm4k_status append_bytes(void *context, const void *bytes, size_t size,
                                     struct pm4k_error *error)
{
    return pm4k_asm_append_bytes(&((struct destination *)context)->bytes, bytes, size, error);
}

static enum pm4k_status end_buffer(void *context, const struct pm4k_gpu *gpu,
                                   struct pm4k_error *error)
{
    struct destination *destination = context;
    struct pm4k_capture *capture = destination->capture;
    if (destination->bytes.count == 0)
        return PM4K_OK;
    if (gpu->chip && !gpu->chip_inferred) {
        if (capture->gpu.chip && capture->gpu.chip != gpu->chip)
            return pm4k_fail(error, PM4K_ERR_FORMAT,
                             "the source names both %s and %s, but a capture has one chip",
                             capture->gpu.chip->name, gpu->chip->name);
        pm4k_capture_set_chip(capture, gpu->chip);
    }
    memcpy(capture->gpu.ip_versions, gpu->ip_versions, sizeof gpu->ip_versions);
    struct pm4k_buffer *buffer = pm4k_capture_add_buffer(capture, PM4K_BUFFER_STREAM);
    if (!buffer || !pm4k_vector_reserve(&destination->bytes, sizeof *buffer->words))
        return pm4k_fail_memory(error);
    memset(destination->bytes.items + destination->bytes.count, 0, sizeof *buffer->words);
    buffer->engine = gpu->engine;
    buffer->words = (void *)destination->bytes.items;
    buffer->dwords = destination->bytes.count / 4;
    buffer->trailing_bytes = destination->bytes.count % 4;
    destination->bytes = (asm_byte_vector){};
    return PM4K_OK;
}

enum pm4k_status pm4k_assemble_capture(const struct pm4k_source *source,
                                       const struct pm4k_read_options *options,
                                       struct pm4k_capture *capture, struct pm4k_error *error)
{
    struct destination destination = {.capture = capture};
    /* The caller prefixes the file name. */
    const struct pm4k_asm_options asm_options = {.name = "source",
                                                 .chip = options->chip,
                                                 .engine = options->engine,
                                                 .max_size = options->max_size};
    const struct pm4k_asm_sink sink = {append_bytes, &destination};
    struct pm4k_gpu gpu;
    enum pm4k_status status = pm4k_asm_run(source, &asm_options, &sink, end_buffer, &gpu, error);
    if (status == PM4K_OK)
        status = end_buffer(&destination, &gpu, error);
    free(destination.bytes.items);
    return status;
}
