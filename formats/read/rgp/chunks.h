/* The table of contents of an .rgp file, in the RDF or the SQTT container. */
#ifndef PM4KIT_FORMATS_READ_RGP_CHUNKS_H
#define PM4KIT_FORMATS_READ_RGP_CHUNKS_H

#include <pm4kit/read/input.h>
#include <pm4kit/write/output.h>

/* Offsets and sizes are in bytes. Offsets are relative to the start of the file. */
struct pm4k_chunk {
    char name[32];          /* RDF: from the input. SQTT: derived from the chunk type */
    uint32_t major_version; /* RDF has no minor version */
    uint16_t minor_version;
    bool has_minor_version;
    uint8_t compression; /* RDF's code: 0 for none, 1 for zstd */
    uint64_t header_offset;
    uint64_t header_size;
    uint64_t offset;
    uint64_t stored_size;
    uint64_t size; /* after decompression */
};

/* Lists the chunks as text or JSON Lines. Returns PM4K_ERR_CORRUPT if only the first chunks could
 * be listed. `max_size` may be 0 for the default. Errors do not name the file. */
enum pm4k_status pm4k_write_chunks(struct pm4k_output *output, struct pm4k_input *input,
                                   uint64_t max_size, bool is_json, struct pm4k_error *error);

#endif
