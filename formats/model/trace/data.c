/* Reads a stream or a code file from its own file, from a pipe, or from a range of a container. */
#include "formats/base/bits.h"
#include "formats/base/io/source.h"
#include "trace.h"

static void release_data(struct pm4k_trace_data *data)
{
    if (data->source.close)
        data->source.close(data->source.context);
    pm4k_input_free(data->input);
    free(data->bytes);
    free(data->path);
}

struct pm4k_trace_data *pm4k_trace_data_new(struct pm4k_trace_data data)
{
    struct pm4k_trace_data *copy = malloc(sizeof *copy);
    if (copy)
        *copy = data;
    else
        release_data(&data);
    return copy;
}

void pm4k_trace_data_free(struct pm4k_trace_data *data)
{
    if (data)
        release_data(data);
    free(data);
}

bool pm4k_trace_data_is_rereadable(const struct pm4k_trace_data *data)
{
    return data->input ? pm4k_input_get_size(data->input) != PM4K_UNKNOWN_SIZE : !data->source.read;
}

enum pm4k_status pm4k_trace_data_make_rereadable(struct pm4k_trace_data *data, uint64_t max_size,
                                                 struct pm4k_error *error)
{
    if (pm4k_trace_data_is_rereadable(data))
        return PM4K_OK;
    PM4K_AUTO_FREE void *bytes = nullptr;
    size_t size;
    struct pm4k_input *input;
    PM4K_TRY(pm4k_trace_data_load(data, max_size, &bytes, &size, error));
    PM4K_TRY(pm4k_input_open_memory(bytes, size, "", &input, error));
    release_data(data);
    *data = (struct pm4k_trace_data){.input = input, .bytes = pm4k_steal_pointer(&bytes)};
    return PM4K_OK;
}

struct data_reader {
    uint64_t header;
    size_t remaining_header_size;
    struct pm4k_source source; /* `read` is null if `range_input` is used */
    struct pm4k_input *owned_input;
    void *compressed_bytes;
    const struct pm4k_input *range_input;
    uint64_t offset;
    uint64_t remaining_size;
};

static enum pm4k_status read_data(void *context, void *destination, size_t capacity,
                                  size_t *bytes_read, struct pm4k_error *error)
{
    struct data_reader *reader = context;
    *bytes_read = pm4k_min(capacity, reader->remaining_header_size);
    memcpy(destination,
           (const uint8_t *)&reader->header + TRACE_HEADER_SIZE - reader->remaining_header_size,
           *bytes_read);
    reader->remaining_header_size -= *bytes_read;
    uint8_t *cursor = (uint8_t *)destination + *bytes_read;
    size_t size = capacity - *bytes_read;
    if (reader->source.read) {
        enum pm4k_status status =
            reader->source.read(reader->source.context, cursor, size, &size, error);
        *bytes_read += size;
        return status;
    }
    size = pm4k_min(size, reader->remaining_size);
    PM4K_TRY(pm4k_input_read_at(reader->range_input, reader->offset, cursor, size, error));
    reader->offset += size;
    reader->remaining_size -= size;
    *bytes_read += size;
    return PM4K_OK;
}

static void close_reader(void *context)
{
    struct data_reader *reader = context;
    if (!reader)
        return;
    pm4k_input_free(reader->owned_input);
    free(reader->compressed_bytes);
    free(reader);
}

PM4K_DEFINE_CLEANUP(struct data_reader, close_reader)

static enum pm4k_status open_reader(struct data_reader *reader, struct pm4k_trace_data *data,
                                    struct pm4k_error *error)
{
    if (data->path)
        return pm4k_input_open(data->path, &reader->owned_input, error);
    if (data->is_compressed) {
        reader->compressed_bytes = malloc(data->size + 1);
        if (!reader->compressed_bytes)
            return pm4k_fail_memory(error);
        PM4K_TRY(pm4k_input_read_at(data->container->input, data->offset, reader->compressed_bytes,
                                    data->size, error));
        return pm4k_input_open_memory(reader->compressed_bytes, data->size, "",
                                      &reader->owned_input, error);
    }
    if (pm4k_trace_data_is_rereadable(data)) {
        reader->range_input = data->container ? data->container->input : data->input;
        reader->offset = data->offset;
        reader->remaining_size = data->container ? data->size : pm4k_input_get_size(data->input);
        return PM4K_OK;
    }
    if (data->is_consumed)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "a stream from a pipe or a .pm4k file can be read only once");
    data->is_consumed = true;
    reader->source = data->input ? pm4k_input_get_source(data->input) : data->source;
    return PM4K_OK;
}

enum pm4k_status pm4k_trace_data_open(struct pm4k_trace_data *data, struct pm4k_source *source,
                                      struct pm4k_error *error)
{
    PM4K_CLEANUP(close_reader) struct data_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return pm4k_fail_memory(error);
    reader->header = data->implied_header;
    reader->remaining_header_size = data->implied_header ? TRACE_HEADER_SIZE : 0;
    PM4K_TRY(open_reader(reader, data, error));
    if (reader->owned_input)
        reader->source = pm4k_input_get_source(reader->owned_input);
    *source = (struct pm4k_source){read_data, close_reader, pm4k_steal_pointer(&reader)};
    return PM4K_OK;
}

enum pm4k_status pm4k_trace_data_load(struct pm4k_trace_data *data, uint64_t max_size, void **bytes,
                                      size_t *size, struct pm4k_error *error)
{
    struct pm4k_source source;
    *bytes = nullptr;
    *size = 0;
    PM4K_TRY(pm4k_trace_data_open(data, &source, error));
    enum pm4k_status status = pm4k_source_read_all(&source, max_size, bytes, size, error);
    source.close(source.context);
    return status;
}
