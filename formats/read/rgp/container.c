/* Reads the two containers of .rgp files: RDF (libamdrdf's specification) and SQTT (PAL's
 * sqtt_file_format.h). Thread traces make these files large, so chunks are read on demand. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/base/vector.h"
#include "formats/read/recording_formats.h"
#include "rgp.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

constexpr int RDF_VERSION = 3;
constexpr int RDF_ZSTD = 1;
constexpr int SQTT_MAJOR = 1;
constexpr int SQTT_DERIVED_SPM = 128;
constexpr int MAX_CHUNKS = 1 << 20;

/* All members are naturally aligned, so these structs match the file layouts. */
struct rdf_header {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
    uint64_t index_offset;
    uint64_t index_size;
};

struct rdf_entry {
    char name[16];
    uint8_t compression;
    uint8_t reserved[3];
    uint32_t version;
    uint64_t header_offset;
    uint64_t header_size;
    uint64_t offset;
    uint64_t stored_size;
    uint64_t uncompressed_size;
};

struct sqtt_header {
    char magic[4];
    uint32_t major;
    uint32_t minor;
    uint32_t flags;
    uint32_t first_chunk_offset;
};

struct sqtt_chunk_header {
    uint8_t type;
    uint8_t reserved[3];
    uint16_t minor;
    uint16_t major;
    uint32_t size;
    uint32_t padding;
};

/* By chunk type. A type that has an equivalent in RDF uses RDF's name. */
static const char sqtt_chunk_names[][28] = {"AsicInfo",
                                            "SqttDesc",
                                            "SqttData",
                                            "ApiInfo",
                                            "IsaDatabase",
                                            "QueueEventTimings",
                                            "ClockCalibration",
                                            "CpuInfo",
                                            "SpmDb",
                                            "CodeObjectDatabase",
                                            "CodeObjectLoaderEvents",
                                            "PsoCorrelation",
                                            "",
                                            "DfSpmDb",
                                            "InstrumentationTable"};

static bool starts_with(const uint8_t *head, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(head, magic, strlen(magic)) == 0;
}

static bool is_rdf(const uint8_t *head, size_t size)
{
    return starts_with(head, size, "AMD_RDF ") || starts_with(head, size, "RTA_DATA");
}

/* The low half of a raw sample's timestamp can equal the 4-byte magic, so check the version too. */
bool pm4k_is_rgp(const uint8_t *head, size_t size)
{
    return is_rdf(head, size) ||
           (starts_with(head, size, "B00P") && (size < 8 || memcmp(head + 5, "\0\0", 3) == 0));
}

static bool is_range_within(uint64_t offset, uint64_t size, uint64_t total_size)
{
    return size == 0 || (offset <= total_size && size <= total_size - offset);
}

static enum pm4k_status fail_truncated(const struct rgp_file *file, const char *description,
                                       uint64_t offset)
{
    return pm4k_fail(file->error, PM4K_ERR_CORRUPT,
                     "the file is truncated or corrupt: %s at byte %" PRIu64
                     " exceeds the file size of %" PRIu64 " bytes; copy or capture it again",
                     description, offset, file->size);
}

static enum pm4k_status read_file_range(const struct rgp_file *file, const char *description,
                                        uint64_t offset, void *buffer, size_t size)
{
    if (!is_range_within(offset, size, file->size))
        return fail_truncated(file, description, offset);
    return size ? pm4k_input_read_at(file->input, offset, buffer, size, file->error) : PM4K_OK;
}

static enum pm4k_status add_chunk(struct rgp_file *file, const struct pm4k_chunk *chunk)
{
    if (!is_range_within(chunk->header_offset, chunk->header_size, file->size) ||
        !is_range_within(chunk->offset, chunk->stored_size, file->size)) {
        char description[48];
        snprintf(description, sizeof description, "chunk %s", chunk->name);
        return fail_truncated(file, description,
                              chunk->header_size ? chunk->header_offset : chunk->offset);
    }
    if (file->chunks.count == MAX_CHUNKS)
        return pm4k_fail(file->error, PM4K_ERR_LIMIT, "the chunk count exceeds the limit of %d",
                         MAX_CHUNKS);
    return pm4k_vector_push(&file->chunks, *chunk) ? PM4K_OK : pm4k_fail_memory(file->error);
}

static enum pm4k_status list_rdf_chunks(struct rgp_file *file)
{
    struct rdf_header header;
    struct rdf_entry entry;
    PM4K_TRY(read_file_range(file, "the header", 0, &header, sizeof header));
    if (header.version != RDF_VERSION)
        return pm4k_fail(file->error, PM4K_ERR_UNSUPPORTED,
                         "the RDF file has version %" PRIu32 ", and only version %d is supported",
                         header.version, RDF_VERSION);
    for (uint64_t offset = 0; header.index_size - offset >= sizeof entry; offset += sizeof entry) {
        PM4K_TRY(
            read_file_range(file, "the index", header.index_offset + offset, &entry, sizeof entry));
        struct pm4k_chunk chunk = {.major_version = entry.version,
                                   .compression = entry.compression,
                                   .header_offset = entry.header_offset,
                                   .header_size = entry.header_size,
                                   .offset = entry.offset,
                                   .stored_size = entry.stored_size,
                                   .size = entry.compression ? entry.uncompressed_size
                                                             : entry.stored_size};
        memcpy(chunk.name, entry.name, sizeof entry.name);
        PM4K_TRY(add_chunk(file, &chunk));
    }
    if (header.index_size % sizeof entry)
        return pm4k_fail(file->error, PM4K_ERR_CORRUPT,
                         "the file is corrupt: the index size of %" PRIu64 " bytes is not a "
                         "multiple of the entry size; copy or capture it again",
                         header.index_size);
    return PM4K_OK;
}

static enum pm4k_status list_sqtt_chunks(struct rgp_file *file)
{
    struct sqtt_header header;
    struct sqtt_chunk_header entry;
    PM4K_TRY(read_file_range(file, "the header", 0, &header, sizeof header));
    if (header.major != SQTT_MAJOR)
        return pm4k_fail(file->error, PM4K_ERR_UNSUPPORTED,
                         "the .rgp file has version %" PRIu32 ".%" PRIu32
                         ", and only version %d is supported",
                         header.major, header.minor, SQTT_MAJOR);
    for (uint64_t offset = header.first_chunk_offset; offset != file->size; offset += entry.size) {
        PM4K_TRY(read_file_range(file, "a chunk", offset, &entry, sizeof entry));
        if (entry.size < sizeof entry)
            return pm4k_fail(file->error, PM4K_ERR_CORRUPT,
                             "the file is corrupt: the chunk at byte %" PRIu64 " declares a size "
                             "of %" PRIu32 " bytes; copy or capture it again",
                             offset, entry.size);
        struct pm4k_chunk chunk = {.major_version = entry.major,
                                   .minor_version = entry.minor,
                                   .has_minor_version = true,
                                   .offset = offset,
                                   .stored_size = entry.size,
                                   .size = entry.size};
        if (entry.type < PM4K_COUNT(sqtt_chunk_names) && *sqtt_chunk_names[entry.type])
            memcpy(chunk.name, sqtt_chunk_names[entry.type], sizeof *sqtt_chunk_names);
        else if (entry.type == SQTT_DERIVED_SPM)
            snprintf(chunk.name, sizeof chunk.name, "DerivedSpmDb");
        else
            snprintf(chunk.name, sizeof chunk.name, "Type%u", entry.type);
        PM4K_TRY(add_chunk(file, &chunk));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_rgp_open(struct rgp_file *file, struct pm4k_input *input, uint64_t max_size,
                               struct pm4k_error *error)
{
    *file = (struct rgp_file){.input = input,
                              .size = pm4k_input_get_size(input),
                              .max_size = max_size ? max_size : PM4K_DEFAULT_MAX_SIZE,
                              .error = error};
    const uint8_t *head;
    size_t size;
    PM4K_TRY(pm4k_input_peek(input, RECORDING_HEAD_SIZE, &head, &size, error));
    if (!pm4k_is_rgp(head, size))
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "not an .rgp file: it starts with neither B00P nor AMD_RDF");
    file->is_rdf = is_rdf(head, size);
    /* Virtual file systems report sizes that differ from the content. */
    bool size_is_wrong = size < RECORDING_HEAD_SIZE ? file->size != size : file->size < size;
    if (file->size == PM4K_UNKNOWN_SIZE || size_is_wrong) {
        file->input = nullptr;
        PM4K_TRY(pm4k_input_read_all(input, file->max_size, &file->buffered_bytes, &size, error));
        PM4K_TRY(pm4k_input_open_memory(file->buffered_bytes, size, "", &file->input, error));
        file->size = size;
    }
    return file->is_rdf ? list_rdf_chunks(file) : list_sqtt_chunks(file);
}

void pm4k_rgp_close(struct rgp_file *file)
{
    if (file->buffered_bytes)
        pm4k_input_free(file->input);
    free(file->buffered_bytes);
    free(file->chunks.items);
}

enum pm4k_status pm4k_rgp_fail_malformed(const struct rgp_file *file,
                                         const struct pm4k_chunk *chunk, const char *description)
{
    return pm4k_fail(file->error, PM4K_ERR_FORMAT,
                     "chunk %s at byte %" PRIu64 " is corrupt: %s; copy or capture the file again",
                     chunk->name, chunk->offset, description);
}

enum pm4k_status pm4k_rgp_fail_version(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                       const char *supported_versions)
{
    pm4k_error_set(file->error, PM4K_ERR_UNSUPPORTED, "chunk %s has version %" PRIu32, chunk->name,
                   chunk->major_version);
    if (chunk->has_minor_version)
        pm4k_error_append(file->error, ".%u", chunk->minor_version);
    pm4k_error_append(file->error, ", which is not supported; expected %s", supported_versions);
    return PM4K_ERR_UNSUPPORTED;
}

enum pm4k_status pm4k_rgp_read_header(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                      void *buffer, size_t size)
{
    if (chunk->header_size < size)
        return pm4k_rgp_fail_malformed(file, chunk, "its header is too short");
    return read_file_range(file, "a header", chunk->header_offset, buffer, size);
}

enum pm4k_status pm4k_rgp_check_span(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                     uint64_t offset, uint64_t size)
{
    return is_range_within(offset, size, chunk->size)
               ? PM4K_OK
               : pm4k_rgp_fail_malformed(file, chunk, "it is too short for its declared content");
}

enum pm4k_status pm4k_rgp_read_data(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                    uint64_t offset, void *buffer, size_t size)
{
    PM4K_TRY(pm4k_rgp_check_span(file, chunk, offset, size));
    if (!chunk->compression || size == 0)
        return read_file_range(file, "a chunk", chunk->offset + offset, buffer, size);
    if (chunk->compression != RDF_ZSTD)
        return pm4k_fail(file->error, PM4K_ERR_UNSUPPORTED,
                         "chunk %s has compression %u, and only 1 (zstd) is supported", chunk->name,
                         chunk->compression);
    if (chunk->size > file->max_size)
        return pm4k_fail_max_size(file->error, file->max_size);
    PM4K_AUTO_FREE uint8_t *stored = malloc(chunk->stored_size + 1);
    PM4K_AUTO_FREE uint8_t *uncompressed = malloc(chunk->size);
    if (!stored || !uncompressed)
        return pm4k_fail_memory(file->error);
    PM4K_TRY(read_file_range(file, "a chunk", chunk->offset, stored, chunk->stored_size));
    size_t result = ZSTD_decompress(uncompressed, chunk->size, stored, chunk->stored_size);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return pm4k_fail_memory(file->error);
    if (result != chunk->size)
        return pm4k_rgp_fail_malformed(file, chunk,
                                       ZSTD_isError(result)
                                           ? ZSTD_getErrorName(result)
                                           : "the decompressed data is shorter than declared");
    memcpy(buffer, uncompressed + offset, size);
    return PM4K_OK;
}
