/* Streaming decompression through libzstd (RFC 8878) and zlib (RFC 1952). */
#include "decompress.h"

#include "formats/base/bits.h"
#include "formats/base/error.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

struct pm4k_decompressor {
    ZSTD_DCtx *zstd; /* null for gzip */
    z_stream gzip;
    bool is_inside_frame;  /* a gzip member counts as a frame */
    uint64_t output_size;  /* bytes decompressed so far */
    uint64_t frame_offset; /* the value of `output_size` at the start of the frame */
};

static bool is_zstd_magic(uint32_t magic)
{
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

/* ID1, ID2, the method "deflate", and the reserved flag bits. */
static bool is_gzip_magic(uint32_t magic)
{
    return (magic & 0xE0FFFFFF) == 0x00088B1F;
}

enum pm4k_status pm4k_decompressor_new(const uint8_t *head, size_t size,
                                       struct pm4k_decompressor **decompressor,
                                       struct pm4k_error *error)
{
    constexpr int GZIP_WINDOW_BITS = 16 + MAX_WBITS;
    uint32_t magic = size >= PM4K_COMPRESSION_MAGIC_SIZE ? pm4k_load_le32(head) : 0;
    *decompressor = nullptr;
    if (!is_zstd_magic(magic) && !is_gzip_magic(magic))
        return PM4K_OK;
    struct pm4k_decompressor *result = calloc(1, sizeof *result);
    if (result && (is_gzip_magic(magic) ? inflateInit2(&result->gzip, GZIP_WINDOW_BITS) == Z_OK
                                        : (result->zstd = ZSTD_createDCtx()) != nullptr)) {
        *decompressor = result;
        return PM4K_OK;
    }
    free(result);
    return pm4k_fail_memory(error);
}

void pm4k_decompressor_free(struct pm4k_decompressor *decompressor)
{
    if (decompressor && decompressor->zstd)
        ZSTD_freeDCtx(decompressor->zstd);
    else if (decompressor)
        inflateEnd(&decompressor->gzip);
    free(decompressor);
}

static const char *get_format_name(const struct pm4k_decompressor *decompressor)
{
    return decompressor->zstd ? "zstd" : "gzip";
}

static void advance_output(struct pm4k_decompressor *decompressor,
                           struct pm4k_stream_buffer *output, size_t size)
{
    output->position += size;
    decompressor->output_size += size;
}

static void set_frame_state(struct pm4k_decompressor *decompressor, bool is_inside_frame)
{
    decompressor->is_inside_frame = is_inside_frame;
    if (!is_inside_frame)
        decompressor->frame_offset = decompressor->output_size;
}

/* The checksum covers a complete frame, so a mismatch does not locate the corrupt bytes. */
static enum pm4k_status fail_checksum(const struct pm4k_decompressor *decompressor,
                                      struct pm4k_error *error)
{
    return pm4k_fail_with_hint(error, PM4K_ERR_CORRUPT, PM4K_HINT_INTACT_COPY,
                               "the %s checksum does not match, so all values in the %" PRIu64
                               " decompressed bytes from offset %" PRIu64 " are unreliable",
                               get_format_name(decompressor),
                               decompressor->output_size - decompressor->frame_offset,
                               decompressor->frame_offset);
}

static enum pm4k_status check_zstd_result(const struct pm4k_decompressor *decompressor,
                                          size_t result, struct pm4k_error *error)
{
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error:
        return PM4K_OK;
    case ZSTD_error_memory_allocation:
        return pm4k_fail_memory(error);
    case ZSTD_error_checksum_wrong:
        return fail_checksum(decompressor, error);
    case ZSTD_error_dictionary_wrong:
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "the zstd data requires a dictionary; pipe it through "
                         "zstd -dc -D DICTIONARY");
    case ZSTD_error_frameParameter_windowTooLarge:
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "the zstd window exceeds the limit of 128 MiB; pipe it through "
                         "zstd -dc --long=31");
    default:
        return pm4k_fail(error, PM4K_ERR_CORRUPT, "cannot decompress the zstd data: %s",
                         ZSTD_getErrorName(result));
    }
}

/* A ZSTD_decompressStream() call that fails does not report the bytes that it wrote. So the calls
 * alternate: one with no input flushes the decoded block, and one with no output decodes the next.
 */
static enum pm4k_status run_zstd(struct pm4k_decompressor *decompressor,
                                 struct pm4k_stream_buffer *input,
                                 struct pm4k_stream_buffer *output, struct pm4k_error *error)
{
    while (output->position < output->size) {
        if (decompressor->is_inside_frame) {
            ZSTD_outBuffer flushed = {output->bytes + output->position,
                                      output->size - output->position, 0};
            size_t result = ZSTD_decompressStream(decompressor->zstd, &flushed,
                                                  &(ZSTD_inBuffer){input->bytes, 0, 0});
            PM4K_TRY(check_zstd_result(decompressor, result, error));
            advance_output(decompressor, output, flushed.pos);
            set_frame_state(decompressor, result != 0);
        }
        if (output->position == output->size || input->position == input->size)
            break;
        ZSTD_inBuffer consumed = {input->bytes, input->size, input->position};
        size_t result = ZSTD_decompressStream(decompressor->zstd,
                                              &(ZSTD_outBuffer){output->bytes, 0, 0}, &consumed);
        PM4K_TRY(check_zstd_result(decompressor, result, error));
        input->position = consumed.pos;
        set_frame_state(decompressor, result != 0);
    }
    return PM4K_OK;
}

static enum pm4k_status run_gzip(struct pm4k_decompressor *decompressor,
                                 struct pm4k_stream_buffer *input,
                                 struct pm4k_stream_buffer *output, struct pm4k_error *error)
{
    z_stream *stream = &decompressor->gzip;
    while (output->position < output->size) {
        /* Like gzip, ignore zero padding after a member. */
        while (!decompressor->is_inside_frame && input->position < input->size &&
               input->bytes[input->position] == 0)
            input->position++;
        if (!decompressor->is_inside_frame && input->position == input->size)
            break;
        uInt capacity = (uInt)pm4k_min(output->size - output->position, UINT_MAX);
        stream->next_in = input->bytes + input->position;
        stream->avail_in = (uInt)(input->size - input->position);
        stream->next_out = output->bytes + output->position;
        stream->avail_out = capacity;
        int result = inflate(stream, Z_NO_FLUSH);
        input->position = input->size - stream->avail_in;
        advance_output(decompressor, output, capacity - stream->avail_out);
        if (result == Z_BUF_ERROR) /* it needs more input */
            break;
        if (result == Z_MEM_ERROR)
            return pm4k_fail_memory(error);
        if (result != Z_OK && result != Z_STREAM_END) {
            const char *reason = stream->msg ? stream->msg : "invalid stream";
            return strcmp(reason, "incorrect data check") == 0
                       ? fail_checksum(decompressor, error)
                       : pm4k_fail(error, PM4K_ERR_CORRUPT, "cannot decompress the gzip data: %s",
                                   reason);
        }
        set_frame_state(decompressor, result == Z_OK);
        if (result == Z_STREAM_END)
            inflateReset(stream);
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_decompressor_run(struct pm4k_decompressor *decompressor,
                                       struct pm4k_stream_buffer *input,
                                       struct pm4k_stream_buffer *output, struct pm4k_error *error)
{
    return (decompressor->zstd ? run_zstd : run_gzip)(decompressor, input, output, error);
}

enum pm4k_status pm4k_decompressor_finish(const struct pm4k_decompressor *decompressor,
                                          struct pm4k_error *error)
{
    if (!decompressor->is_inside_frame)
        return PM4K_OK;
    return pm4k_fail(error, PM4K_ERR_CORRUPT, "the %s data is truncated",
                     get_format_name(decompressor));
}

size_t pm4k_strip_compression_suffix(const char *name)
{
    const char *suffix = strrchr(name, '.');
    bool is_compressed =
        suffix && (strcasecmp(suffix, ".zst") == 0 || strcasecmp(suffix, ".gz") == 0);
    return is_compressed ? (size_t)(suffix - name) : strlen(name);
}
