/* Internal interfaces of the .pm4k reader. */
#ifndef PM4KIT_FORMATS_PACK_READER_H
#define PM4KIT_FORMATS_PACK_READER_H

#include "formats/base/io/cbor_reader.h"
#include "formats/base/vector.h"
#include "open.h"
#include "records.h"

#include <pthread.h>
#include <zstd.h>

struct pack_queue {
    uint8_t *bytes;
    size_t start;
    size_t end;
    size_t capacity;
};

struct pack_input_stream {
    ZSTD_DCtx *zstd;
    struct pack_queue compressed; /* from blocks with a verified checksum */
    bool has_ended;               /* at the end of a zstd frame */
};

/* Reference-counted: the opener and each section hold one reference. */
struct pack_reader {
    pthread_mutex_t lock;
    size_t reference_count;
    struct pm4k_input *input;
    uint64_t max_size;
    uint64_t loaded_bytes;
    uint64_t item_count;       /* CBOR items read so far */
    struct pm4k_error failure; /* the first failure, which every later call returns */

    uint64_t block_position; /* file offset of the current block */
    uint64_t position;
    uint32_t checksum;
    bool file_ended;
    struct pack_input_stream streams[PACK_END];
    struct pack_queue records;
    uint64_t remaining_data_size; /* unread data bytes of the last record */

    uint64_t declared_section_count;
    uint64_t ended_section_count;
    PM4K_VECTOR(struct section_reader *) sections; /* the sections that have a source */
    size_t current_section;
    bool data_is_unarranged; /* the last record's data belongs to the current section, and is not
                                arranged */
    struct pack_queue arranged;
};

struct pack_record {
    struct cbor_view map;
    struct cbor_view type; /* ITEM_OTHER after the last record */
};

/* read_container.c. pm4k_pack_open takes ownership of `input`, also on failure. The other calls
 * report errors in `reader->failure`. */
enum pm4k_status pm4k_pack_open(struct pm4k_input *input, uint64_t max_size,
                                struct pack_reader **reader, struct pm4k_error *error);
void pm4k_pack_release(struct pack_reader *reader);

/* Skips unread data of the previous record. `record` is valid until the next call. */
enum pm4k_status pm4k_pack_read_record(struct pack_reader *reader, struct pack_record *record);

/* Reads `size` data bytes of the last record. `*bytes_read` bytes are valid even on failure. */
enum pm4k_status pm4k_pack_read_data(struct pack_reader *reader, void *destination, size_t size,
                                     size_t *bytes_read);

/* Appends the record's remaining data to `queue`, which grows only as data is decompressed. */
enum pm4k_status pm4k_pack_queue_data(struct pack_reader *reader, struct pack_queue *queue);

/* Returns `default_value` if `key` is absent, or is neither an unsigned integer nor a bool. */
uint64_t pm4k_pack_get_number(const struct pack_record *record, const char *key,
                              uint64_t default_value);
enum pm4k_status pm4k_pack_fail_malformed(struct pack_reader *reader, const char *reason);

/* Charges `size` bytes against `max_size`. */
enum pm4k_status pm4k_pack_charge_bytes(struct pack_reader *reader, uint64_t size);
enum pm4k_status pm4k_pack_reserve_queue(struct pack_reader *reader, struct pack_queue *queue,
                                         size_t size);

/* Copies the reader's failure, with its hint, to `error`. Returns its status. */
enum pm4k_status pm4k_pack_get_failure(const struct pack_reader *reader, struct pm4k_error *error);

/* read_fields.c. The caller frees decoded text, also on failure. */
enum pm4k_status pm4k_pack_decode_fields(struct pack_reader *reader,
                                         const struct pack_record *record,
                                         const struct pack_field *fields, void *values);

/* Decodes one list per field into a malloc'd array of structs. */
enum pm4k_status pm4k_pack_decode_columns(struct pack_reader *reader,
                                          const struct pack_record *record,
                                          const struct pack_field *fields, size_t item_size,
                                          void **items, size_t *count);
void pm4k_pack_free_text(const struct pack_field *fields, void *values);

/* read_sections.c. Creates a source for the section that the last record declared. `diagnostic` may
 * be null; it is set at the end of the section, unless the source is closed before. */
enum pm4k_status pm4k_pack_open_section(struct pack_reader *reader, struct pm4k_source *source,
                                        struct pm4k_diagnostic *diagnostic);

/* Reads to the end of the file to verify the remaining checksums. */
enum pm4k_status pm4k_pack_verify_remaining(struct pack_reader *reader);

/* read_pages.c */
struct pack_page_copy {
    const struct pm4k_capture *owner; /* the last capture with a mapping of the page */
    const uint8_t *bytes;             /* in a block of `owner` */
};

/* The pages of the file. A zeroed store is empty. */
struct pack_page_store {
    struct pack_queue data;
    PM4K_VECTOR(struct pack_page_copy) copies; /* by page number - 1 */
};

/* Appends the data of a "pages" record. */
enum pm4k_status pm4k_pack_read_pages(struct pack_reader *reader, struct pack_page_store *store);

/* Expands the record's page list to `size` bytes in the empty queue `data`. */
enum pm4k_status pm4k_pack_read_paged_data(struct pack_reader *reader,
                                           const struct pack_page_store *store, uint64_t size,
                                           struct pack_queue *data);

/* Adds `mapping` with the contents of the record's page list. Equal pages share their storage. */
enum pm4k_status pm4k_pack_read_paged_mapping(struct pack_reader *reader,
                                              struct pack_page_store *store,
                                              struct pm4k_mapping mapping,
                                              struct pm4k_capture *capture);
void pm4k_pack_release_pages(struct pack_page_store *store);

/* read_captures.c */
struct pack_captures {
    struct pm4k_capture *first; /* null if captures are not requested */
    struct pm4k_capture *last;  /* null before the first capture record */
    size_t count;
    bool first_has_name;
    struct pack_queue unknown_bitmap; /* of the next buffer; the caller frees it */
    struct pack_page_store pages;     /* the caller releases it */
};

enum pm4k_status pm4k_pack_apply_capture_record(struct pack_reader *reader,
                                                const struct pack_record *record,
                                                struct pack_captures *captures);

/* read_recording.c */
struct pack_samples {
    struct pm4k_recording *recording; /* null if samples are not requested */
    const struct pm4k_recording_options *options;
    bool is_present;
    bool is_skipped; /* the file has samples that were not requested */
    bool has_series;
    struct counter_item *counters; /* buffered until the series record */
    size_t counter_count;
};

enum pm4k_status pm4k_pack_apply_recording_record(struct pack_reader *reader,
                                                  const struct pack_record *record,
                                                  struct pack_samples *samples);
void pm4k_pack_free_counters(struct pack_samples *samples);

/* read_trace.c */
enum pm4k_status pm4k_pack_apply_trace_record(struct pack_reader *reader,
                                              const struct pack_record *record,
                                              struct pm4k_trace *trace);

#endif
