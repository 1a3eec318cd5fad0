/* The thread-trace chunks of both .rgp containers. Sources: PAL's sqtt_file_format.h,
 * gpuPerfExperimentTraceSource.h and codeObjectTraceSource.h, and Mesa's ac_rgp.c. */
#include "trace.h"

#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/hash_map.h"
#include "formats/read/recording_formats.h"
#include "rgp.h"

#include <inttypes.h>

constexpr uint32_t SQTT_VERSION_GFX9 = 6;
constexpr uint32_t LOAD_EVENT = 0;
constexpr size_t PIPELINE_NAME_SIZE = 64;
constexpr uint64_t COMMON_HEADER_SIZE = 16; /* of a chunk of the older container */

struct stream_description {
    uint32_t bus;
    uint32_t se;
    uint32_t version;
    uint32_t cu;
};

struct trace_reader {
    const struct rgp_file *file;
    struct pm4k_trace *trace;
    bool has_description;
    struct stream_description description; /* of the next SqttData chunk of the older container */
    struct pm4k_hash_map load_indices;     /* by code object hash */
};

static struct pm4k_trace_data locate_data(const struct trace_reader *reader,
                                          const struct pm4k_chunk *chunk, uint64_t offset,
                                          uint64_t size)
{
    return (struct pm4k_trace_data){.container = reader->trace->container,
                                    .offset = chunk->offset + offset,
                                    .size = size,
                                    .is_compressed = chunk->compression != 0};
}

static enum pm4k_status add_stream(struct trace_reader *reader,
                                   struct stream_description description,
                                   struct pm4k_trace_data data)
{
    struct pm4k_error *error = reader->file->error;
    if (data.size == 0)
        return PM4K_OK;
    if (description.version < SQTT_VERSION_GFX9)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "the thread trace has version %" PRIu32
                         ", which is older than gfx9 and is not supported",
                         description.version);
    if (description.version == SQTT_VERSION_GFX9) {
        /* Graphics drivers store the hardware's tokens without the header that ROCm adds. */
        uint64_t bits = 0;
        struct pm4k_trace_header header;
        if (!data.is_compressed && data.size >= sizeof bits)
            PM4K_TRY(
                pm4k_input_read_at(reader->file->input, data.offset, &bits, sizeof bits, error));
        if (data.size % 32 == 0 || pm4k_trace_parse_header(bits, &header, nullptr) != PM4K_OK)
            data.implied_header = pm4k_trace_make_gfx9_header(description.cu);
    }
    const struct pm4k_trace_stream stream = {.se = description.se, .agent = description.bus};
    return pm4k_trace_append_stream(reader->trace, reader->trace->name, stream, data, error);
}

static enum pm4k_status read_description(struct trace_reader *reader,
                                         const struct pm4k_chunk *chunk)
{
    uint32_t fields[4];
    PM4K_TRY(pm4k_rgp_read_data(reader->file, chunk, COMMON_HEADER_SIZE, fields, sizeof fields));
    reader->description = (struct stream_description){0, fields[0], fields[1], fields[3]};
    reader->has_description = true;
    return PM4K_OK;
}

static enum pm4k_status read_sqtt_stream(struct trace_reader *reader,
                                         const struct pm4k_chunk *chunk)
{
    struct {
        uint32_t file_offset, size;
    } range;
    if (!reader->has_description)
        return pm4k_rgp_fail_malformed(reader->file, chunk, "no SqttDesc chunk precedes it");
    reader->has_description = false;
    PM4K_TRY(pm4k_rgp_read_data(reader->file, chunk, COMMON_HEADER_SIZE, &range, sizeof range));
    const uint32_t offset = range.file_offset - (uint32_t)chunk->offset;
    PM4K_TRY(pm4k_rgp_check_span(reader->file, chunk, offset, range.size));
    return add_stream(reader, reader->description, locate_data(reader, chunk, offset, range.size));
}

static enum pm4k_status read_rdf_stream(struct trace_reader *reader, const struct pm4k_chunk *chunk)
{
    uint32_t fields[6];
    if (chunk->major_version != 4 && chunk->major_version != 5)
        return pm4k_rgp_fail_version(reader->file, chunk, "versions 4 and 5");
    PM4K_TRY(pm4k_rgp_read_header(reader->file, chunk, fields, sizeof fields));
    return add_stream(reader,
                      (struct stream_description){fields[0], fields[1], fields[2], fields[5]},
                      locate_data(reader, chunk, 0, chunk->size ? chunk->stored_size : 0));
}

static enum pm4k_status add_code(struct trace_reader *reader, struct pm4k_trace_code code,
                                 struct pm4k_trace_data data)
{
    return pm4k_trace_append_code(reader->trace, reader->trace->name, code, data,
                                  reader->file->error);
}

/* Follows the common header in the code object, loader event and pipeline chunks. */
struct table_header {
    uint32_t offset, flags, record_size, record_count;
};

constexpr uint64_t FIRST_RECORD_OFFSET = COMMON_HEADER_SIZE + sizeof(struct table_header);

static enum pm4k_status read_sqtt_code(struct trace_reader *reader, const struct pm4k_chunk *chunk)
{
    struct table_header header;
    PM4K_TRY(pm4k_rgp_read_data(reader->file, chunk, COMMON_HEADER_SIZE, &header, sizeof header));
    uint64_t offset = FIRST_RECORD_OFFSET;
    for (uint32_t i = 0; i < header.record_count; i++) {
        uint32_t size;
        PM4K_TRY(pm4k_rgp_read_data(reader->file, chunk, offset, &size, sizeof size));
        offset += sizeof size;
        PM4K_TRY(pm4k_rgp_check_span(reader->file, chunk, offset, size));
        if (size < 64)
            return pm4k_rgp_fail_malformed(reader->file, chunk,
                                           "a code object is shorter than an ELF header");
        PM4K_TRY(
            add_code(reader, (struct pm4k_trace_code){}, locate_data(reader, chunk, offset, size)));
        offset += ((uint64_t)size + 3) / 4 * 4;
    }
    return PM4K_OK;
}

static enum pm4k_status read_rdf_code(struct trace_reader *reader, const struct pm4k_chunk *chunk)
{
    uint64_t fields[3];
    if (chunk->major_version != 2)
        return pm4k_rgp_fail_version(reader->file, chunk, "version 2");
    PM4K_TRY(pm4k_rgp_read_header(reader->file, chunk, fields, sizeof fields));
    return add_code(reader,
                    (struct pm4k_trace_code){.has_hash = true, .hash = {fields[1], fields[2]}},
                    locate_data(reader, chunk, 0, chunk->stored_size));
}

typedef enum pm4k_status record_parser(struct trace_reader *reader, const uint8_t *record);

/* `rdf_size` and `sqtt_size` are the record sizes in the two containers. */
static enum pm4k_status read_table(struct trace_reader *reader, const struct pm4k_chunk *chunk,
                                   uint32_t rdf_size, uint32_t sqtt_size, record_parser *parse)
{
    const struct rgp_file *file = reader->file;
    struct table_header header = {.record_size = rdf_size};
    if (file->is_rdf && chunk->major_version != 3)
        return pm4k_rgp_fail_version(file, chunk, "version 3");
    PM4K_TRY(file->is_rdf
                 ? pm4k_rgp_read_header(file, chunk, &header.record_count, sizeof(uint32_t))
                 : pm4k_rgp_read_data(file, chunk, COMMON_HEADER_SIZE, &header, sizeof header));
    if (header.record_size < sqtt_size)
        return pm4k_rgp_fail_malformed(file, chunk, "its records are too short");
    const uint64_t offset = file->is_rdf ? 0 : FIRST_RECORD_OFFSET;
    const uint64_t size = (uint64_t)header.record_size * header.record_count;
    PM4K_TRY(pm4k_rgp_check_span(file, chunk, offset, size));
    if (size > file->max_size)
        return pm4k_fail_max_size(file->error, file->max_size);
    PM4K_AUTO_FREE uint8_t *records = malloc(size + 1);
    if (!records)
        return pm4k_fail_memory(file->error);
    PM4K_TRY(pm4k_rgp_read_data(file, chunk, offset, records, size));
    for (uint64_t position = 0; position < size; position += header.record_size)
        PM4K_TRY(parse(reader, records + position));
    return PM4K_OK;
}

static enum pm4k_status parse_load_event(struct trace_reader *reader, const uint8_t *record)
{
    struct pm4k_trace *trace = reader->trace;
    if (pm4k_load_le32(record + (reader->file->is_rdf ? 4 : 0)) != LOAD_EVENT)
        return PM4K_OK;
    const struct pm4k_trace_load load = {
        .address = pm4k_load_le64(record + 8),
        .hash = {pm4k_load_le64(record + 16), pm4k_load_le64(record + 24)}};
    uint32_t *index = pm4k_hash_map_insert(&reader->load_indices, load.hash[0], load.hash[1]);
    if (!index || !PM4K_RESERVE_ONE(trace->loads, trace->load_count, trace->load_capacity))
        return pm4k_fail_memory(reader->file->error);
    *index = (uint32_t)trace->load_count;
    trace->loads[trace->load_count++] = load;
    return PM4K_OK;
}

static enum pm4k_status read_load_events(struct trace_reader *reader,
                                         const struct pm4k_chunk *chunk)
{
    return read_table(reader, chunk, 40, 40, parse_load_event);
}

static enum pm4k_status parse_pipeline(struct trace_reader *reader, const uint8_t *record)
{
    const uint8_t *hash = record + (reader->file->is_rdf ? 16 : 8);
    uint32_t index =
        pm4k_hash_map_get(&reader->load_indices, pm4k_load_le64(hash), pm4k_load_le64(hash + 8));
    if (index != PM4K_HASH_MAP_UNSET)
        memcpy(reader->trace->loads[index].name, hash + 16, PIPELINE_NAME_SIZE);
    return PM4K_OK;
}

static enum pm4k_status read_pipelines(struct trace_reader *reader, const struct pm4k_chunk *chunk)
{
    return read_table(reader, chunk, 96, 88, parse_pipeline);
}

typedef enum pm4k_status chunk_reader(struct trace_reader *reader, const struct pm4k_chunk *chunk);

static enum pm4k_status read_chunks(struct trace_reader *reader)
{
    static const struct {
        const char *name;
        chunk_reader *read_sqtt, *read_rdf;
        int pass; /* pipelines refer to loader events, which may follow them */
    } handlers[] = {{"SqttDesc", read_description, nullptr, 0},
                    {"SqttData", read_sqtt_stream, read_rdf_stream, 0},
                    {"CodeObjectDatabase", read_sqtt_code, nullptr, 0},
                    {"CodeObject", nullptr, read_rdf_code, 0},
                    {"CodeObjectLoaderEvents", read_load_events, nullptr, 0},
                    {"COLoadEvent", nullptr, read_load_events, 0},
                    {"PsoCorrelation", read_pipelines, read_pipelines, 1}};
    const struct rgp_file *file = reader->file;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < file->chunks.count; i++) {
            for (size_t k = 0; k < PM4K_COUNT(handlers); k++) {
                chunk_reader *read = file->is_rdf ? handlers[k].read_rdf : handlers[k].read_sqtt;
                if (read && handlers[k].pass == pass &&
                    rgp_chunk_has_name(&file->chunks.items[i], handlers[k].name))
                    PM4K_TRY(read(reader, &file->chunks.items[i]));
            }
        }
    }
    return PM4K_OK;
}

static enum pm4k_status read_samples(const struct rgp_file *file, struct pm4k_trace *trace)
{
    bool has_samples = false;
    for (size_t i = 0; i < file->chunks.count; i++)
        has_samples |= (file->is_rdf ? pm4k_rdf_starts_session
                                     : pm4k_sqtt_starts_session)(file, &file->chunks.items[i]);
    if (!has_samples)
        return PM4K_OK;
    const struct pm4k_recording_options options = {.max_size = trace->max_size, .has_agent = true};
    struct pm4k_input *input = file->input;
    trace->recording =
        pm4k_recording_new(trace->name, pm4k_recording_get_format_name(PM4K_RECORDING_RGP));
    if (!trace->recording)
        return pm4k_fail_memory(file->error);
    PM4K_TRY(pm4k_read_rgp(&input, &options, trace->recording, file->error));
    return pm4k_recording_finish(trace->recording, file->error);
}

enum pm4k_status pm4k_read_rgp_trace(struct pm4k_input **input,
                                     const struct pm4k_trace_options *options,
                                     struct pm4k_trace *trace, struct pm4k_error *error)
{
    [[gnu::cleanup(pm4k_rgp_close)]] struct rgp_file file;
    struct pm4k_error open_error;
    const enum pm4k_status open_status = pm4k_rgp_open(&file, *input, trace->max_size, &open_error);
    file.error = error;
    if (open_status != PM4K_OK && file.chunks.count == 0) {
        if (error)
            *error = open_error;
        return open_status == PM4K_ERR_CORRUPT ? PM4K_ERR_FORMAT : open_status;
    }
    trace->container = pm4k_trace_data_new(
        file.buffered_bytes
            ? (struct pm4k_trace_data){.input = file.input,
                                       .bytes = pm4k_steal_pointer(&file.buffered_bytes)}
            : (struct pm4k_trace_data){.input = pm4k_steal_pointer(input)});
    if (!trace->container)
        return pm4k_fail_memory(error);

    struct trace_reader reader = {.file = &file, .trace = trace};
    const enum pm4k_status status = read_chunks(&reader);
    free(reader.load_indices.entries);
    PM4K_TRY(status);
    if (open_status != PM4K_OK && (open_status != PM4K_ERR_CORRUPT || trace->stream_count == 0))
        return pm4k_fail(error, open_status == PM4K_ERR_CORRUPT ? PM4K_ERR_FORMAT : open_status,
                         "%s", open_error.message);
    if (trace->stream_count == 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "contains no thread trace: none of its %zu chunks is a SqttData chunk "
                         "with data",
                         file.chunks.count);
    if (open_status != PM4K_OK)
        PM4K_TRY(pm4k_trace_add_error(trace, open_error.message, error));
    return options->reads_samples ? read_samples(&file, trace) : PM4K_OK;
}
