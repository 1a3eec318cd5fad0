/* Internal interfaces of the .pm4k writer. */
#ifndef PM4KIT_FORMATS_PACK_WRITER_H
#define PM4KIT_FORMATS_PACK_WRITER_H

#include "formats/base/hash_map.h"
#include "formats/base/vector.h"
#include "records.h"

#include <pm4kit/write/pack.h>

#include <zstd.h>

/* A stream that is written after all metadata records, so that a reader need not buffer it. */
struct deferred_section {
    const struct pm4k_buffer *buffer;
    const struct pm4k_track *track;     /* set instead of `buffer` */
    struct pm4k_trace_data *trace_data; /* set instead of both */
    size_t row_size;                    /* the sample size of `track` */
};

struct pack_output_stream {
    ZSTD_CCtx *zstd;
    struct pm4k_output *pending; /* bytes that are not compressed yet */
    bool has_started;
};

struct pack_page {
    uint8_t bytes[PACK_PAGE_SIZE];
};

struct pm4k_packer {
    struct pm4k_output *output;
    struct pm4k_pack_options options;
    struct pm4k_error failure; /* the first failure; later calls do nothing */

    struct pack_output_stream streams[PACK_END];
    uint8_t *block;
    uint32_t checksum;

    struct pm4k_output *pairs; /* the keys and values of the current record */
    size_t pair_count;

    PM4K_VECTOR(struct pack_page) pages; /* every distinct page written so far */
    struct pm4k_hash_map page_numbers;   /* by CRC-32 and collision index */
    PM4K_VECTOR(uint32_t) page_list;     /* of the last pm4k_pack_add_pages call */

    bool has_recording;
    bool has_trace;
    PM4K_VECTOR(struct deferred_section) sections;
};

/* Begins a record. The caller adds its keys, then ends it. */
void pm4k_pack_begin_record(struct pm4k_packer *packer, const char *type);

/* Writes a key, and returns the output for its value. */
struct pm4k_output *pm4k_pack_put_key(struct pm4k_packer *packer, const char *key);
void pm4k_pack_put_fields(struct pm4k_packer *packer, const struct pack_field *fields,
                          const void *values);

/* Writes an array of structs as one list per member, which compresses better. */
void pm4k_pack_put_columns(struct pm4k_packer *packer, const struct pack_field *fields,
                           const void *items, size_t count, size_t item_size);
void pm4k_pack_end_record(struct pm4k_packer *packer);

/* Ends a record, and appends its `size` bytes to the data channel. */
void pm4k_pack_end_record_with_data(struct pm4k_packer *packer, const void *bytes, size_t size);

/* Writes a record with the pages of `bytes` that are new. The record that follows must end with
 * pm4k_pack_end_record_with_page_list, which appends the page numbers of `bytes`. */
void pm4k_pack_add_pages(struct pm4k_packer *packer, const void *bytes, uint64_t size);
void pm4k_pack_end_record_with_page_list(struct pm4k_packer *packer);

/* Compresses `bytes` with `zstd` without writing them, and returns the compressed size. */
size_t pm4k_pack_measure_compressed(struct pm4k_packer *packer, ZSTD_CCtx *zstd, const void *bytes,
                                    size_t size);

/* Queues the streamed section that the current record declares. */
void pm4k_pack_defer_section(struct pm4k_packer *packer, struct deferred_section section);

/* Flushes both channels and writes the end block. */
enum pm4k_status pm4k_pack_end_file(struct pm4k_packer *packer, struct pm4k_error *error);

enum pm4k_status pm4k_pack_get_status(const struct pm4k_packer *packer, struct pm4k_error *error);

#endif
