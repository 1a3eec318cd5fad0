/* Lists the chunks of an .rgp file. */
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"
#include "rgp.h"

#include <inttypes.h>
#include <stdio.h>

static void write_chunk(struct pm4k_output *output, const struct pm4k_chunk *chunk, size_t index,
                        bool is_json)
{
    char version[24];
    char compression[8];
    snprintf(version, sizeof version, chunk->has_minor_version ? "%u.%u" : "%u",
             chunk->major_version, chunk->minor_version);
    snprintf(compression, sizeof compression,
             chunk->compression > 1 ? "%u"
             : chunk->compression   ? "zstd"
                                    : "none",
             chunk->compression);
    if (is_json) {
        struct pm4k_json json = {.output = output};
        pm4k_json_begin_record(&json, "chunk");
        pm4k_json_write_uint(&json, "index", index);
        pm4k_json_write_string(&json, "name", chunk->name);
        pm4k_json_write_string(&json, "version", version);
        pm4k_json_write_uint(&json, "position", chunk->offset);
        pm4k_json_write_uint(&json, "header_bytes", chunk->header_size);
        pm4k_json_write_uint(&json, "stored_bytes", chunk->stored_size);
        pm4k_json_write_uint(&json, "bytes", chunk->size);
        pm4k_json_write_string(&json, "compression", compression);
        pm4k_json_end_record(&json);
        return;
    }
    pm4k_output_printf(
        output, "%5zu %10" PRIu64 " %6" PRIu64 " %10" PRIu64 " %10" PRIu64 "  %-11s  %-7s  ", index,
        chunk->offset, chunk->header_size, chunk->stored_size, chunk->size, compression, version);
    pm4k_output_text(output, chunk->name);
    pm4k_output_string(output, "\n");
}

enum pm4k_status pm4k_write_chunks(struct pm4k_output *output, struct pm4k_input *input,
                                   uint64_t max_size, bool is_json, struct pm4k_error *error)
{
    [[gnu::cleanup(pm4k_rgp_close)]] struct rgp_file file;
    enum pm4k_status status = pm4k_rgp_open(&file, input, max_size, error);
    if (status == PM4K_ERR_CORRUPT && file.chunks.count == 0)
        return PM4K_ERR_FORMAT;
    if (status != PM4K_OK && status != PM4K_ERR_CORRUPT)
        return status;
    if (!is_json)
        pm4k_output_string(
            output, "chunk   position header     stored      bytes  compression  version  name\n");
    for (size_t i = 0; i < file.chunks.count; i++)
        write_chunk(output, &file.chunks.items[i], i, is_json);
    return status;
}
