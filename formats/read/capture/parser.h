/* The parser context and the buffer builder that all capture readers use. */
#ifndef PM4KIT_FORMATS_READ_CAPTURE_PARSER_H
#define PM4KIT_FORMATS_READ_CAPTURE_PARSER_H

#include "formats/base/io/line_splitter.h"
#include "formats/model/capture.h"
#include "formats/model/capture_format.h"
#include "formats/model/pm4_header.h"

#include <pm4kit/read/capture.h>

#include <string.h>

/* The first bytes of an input, used for format detection. */
struct pm4k_input_head {
    const uint8_t *bytes;
    size_t size;
    bool is_complete; /* `bytes` is the entire input */
    const char *file_name;
};

/* The parts of a line prefix that are detected once for a file; see prefix.h. */
struct pm4k_line_prefix {
    bool has_line_numbers;
    uint8_t label_token_count;
    char label_char_class; /* of the label's last character */
};

struct pm4k_capture_parser {
    enum pm4k_capture_format format;

    struct pm4k_input *input;     /* a reader that takes ownership sets this to null */
    struct pm4k_capture *capture; /* the current capture; a reader may advance to `capture->next` */
    const struct pm4k_read_options *options;
    struct pm4k_input_head head; /* valid until the first read from `input` */
    uint64_t remaining_bytes;    /* that the `length` option still allows */
    uint64_t max_size;
    uint64_t loaded_bytes;        /* charged against `max_size` */
    uint64_t consumed_bytes;      /* read from `input` */
    uint64_t metadata_bytes;      /* charged for buffer and metadata records */
    uint64_t missing_dword_count; /* dwords that the source omitted */
    unsigned diagnostic_count;
    struct pm4k_error *error;

    struct pm4k_line_prefix prefix;
    struct pm4k_line_splitter lines;    /* zeroed unless text is being read */
    struct pm4k_text raw_line;          /* the current line, including its prefix */
    struct pm4k_kernel_log *kernel_log; /* also receives each line; may be null */
    bool is_paused;
    uint64_t elision_line; /* an elision marker since the last data line; 0 if none */
    uint64_t skipped_line_count;
    uint64_t first_skipped_line;
};

/* Reads `capacity` bytes, or fewer at the end of the input. Truncated compressed data adds a
 * diagnostic instead of failing. */
enum pm4k_status pm4k_parser_read_bytes(struct pm4k_capture_parser *parser, void *destination,
                                        size_t capacity, size_t *bytes_read);

/* Charges `byte_count` against `max_size`. */
enum pm4k_status pm4k_parser_charge_data(struct pm4k_capture_parser *parser, uint64_t byte_count);

/* Charges a metadata record, whose total size is also limited relative to the input size. */
enum pm4k_status pm4k_parser_charge_metadata(struct pm4k_capture_parser *parser,
                                             uint64_t byte_count);

/* Adds a diagnostic with the current line number. Past MAX_DIAGNOSTIC_COUNT, one summary replaces
 * all further ones. */
enum pm4k_status pm4k_parser_add_diagnostic(struct pm4k_capture_parser *parser, bool is_error,
                                            const char *format, ...) PM4K_PRINTF(3, 4);

/* Adds a diagnostic with the number of skipped lines, if there were any. */
enum pm4k_status pm4k_parser_report_skipped_lines(struct pm4k_capture_parser *parser);

enum pm4k_status pm4k_parser_add_metadata(struct pm4k_capture_parser *parser,
                                          enum pm4k_metadata_kind kind, uint64_t value,
                                          const char *text, const char *scope);

struct pm4k_parser_checkpoint {
    uint64_t line_number;
    size_t buffer_count;
    size_t capture_diagnostic_count;
    unsigned diagnostic_count;
    uint64_t skipped_line_count;
};

struct pm4k_parser_checkpoint pm4k_parser_get_checkpoint(const struct pm4k_capture_parser *parser);

/* Removes the buffers that were added since `checkpoint`, which must all have ended, and their
 * diagnostics. */
void pm4k_parser_roll_back(struct pm4k_capture_parser *parser,
                           struct pm4k_parser_checkpoint checkpoint);

/* Appends dwords to a buffer of `parser->capture`. Set `parser` and zero the other members. */
struct pm4k_buffer_builder {
    struct pm4k_capture_parser *parser;
    struct pm4k_buffer *buffer;
    size_t capacity;
};

/* Ends the current buffer, if any, and begins a new one. `name` may be null. */
enum pm4k_status pm4k_builder_begin_buffer(struct pm4k_buffer_builder *builder,
                                           enum pm4k_buffer_kind kind, const char *name);
void pm4k_builder_end_buffer(struct pm4k_buffer_builder *builder);

/* Removes the current buffer, which must be the last of its capture. */
void pm4k_builder_discard_buffer(struct pm4k_buffer_builder *builder);

/* Reserves `additional_count` dwords, plus one for trailing bytes. */
enum pm4k_status pm4k_builder_reserve_dwords(struct pm4k_buffer_builder *builder,
                                             uint64_t additional_count);

/* Appends `count` dwords that the source omitted. */
enum pm4k_status pm4k_builder_append_unknown(struct pm4k_buffer_builder *builder, uint64_t count);

/* Sets a dword. Dwords between the current end and `index` become unknown. */
enum pm4k_status pm4k_builder_set_dword(struct pm4k_buffer_builder *builder, uint64_t index,
                                        uint32_t word);

/* Appends the next `byte_count` bytes of the input, or all that remain. */
enum pm4k_status pm4k_builder_read_bytes(struct pm4k_buffer_builder *builder, uint64_t byte_count);

static inline enum pm4k_status pm4k_builder_append_dword(struct pm4k_buffer_builder *builder,
                                                         uint32_t word)
{
    if (builder->buffer->dwords == builder->capacity)
        PM4K_TRY(pm4k_builder_reserve_dwords(builder, 1));
    builder->buffer->words[builder->buffer->dwords++] = word;
    return PM4K_OK;
}

static inline void pm4k_buffer_set_address(struct pm4k_buffer *buffer, uint64_t address)
{
    buffer->has_address = true;
    buffer->address = address;
}

/* Retains `dword_count` dwords from `first_index` on, and moves them to index 0. */
void pm4k_buffer_trim_to_range(struct pm4k_buffer *buffer, uint64_t first_index,
                               uint64_t dword_count);

/* The size field of an IB has 20 bits. The kernel's largest rings have the same size. */
constexpr unsigned PM4K_MAX_IB_DWORDS = 1 << 20;

/* A debugfs ring begins with the hardware's rptr and wptr, and the driver's wptr. */
constexpr size_t PM4K_RING_POINTER_COUNT = 3;

/* Decodes the target of a four-dword call or chain packet of any chip. Returns false for other
 * dwords. */
struct pm4k_call_target;
bool pm4k_decode_call_packet(const uint32_t *dwords, struct pm4k_call_target *callee);

/* These return true if the buffer contains PM4, or the commands of any known engine. */
bool pm4k_buffer_probe_pm4(const struct pm4k_buffer *buffer);
bool pm4k_buffer_probe_packets(const struct pm4k_buffer *buffer);
bool pm4k_probe_text(const struct pm4k_input_head *head);

/* A recognized file type that is not PM4. */
struct pm4k_file_type {
    const char *description; /* null if the type was not recognized */
    enum pm4k_hint hint;
};

struct pm4k_file_type pm4k_identify_unsupported_binary(const struct pm4k_input_head *head);
struct pm4k_file_type pm4k_identify_text_encoding(const struct pm4k_input_head *head);
struct pm4k_file_type pm4k_identify_unsupported_text(const struct pm4k_input_head *head);

/* Sets a ring's kind and engine from its kernel name, or from its contents if the name is unknown.
 */
void pm4k_ring_classify(struct pm4k_buffer *buffer);

/* Returns true if `bytes` begin like a debugfs ring. `name` is a path, a ring name, or null. */
bool pm4k_probe_ring_bytes(const uint8_t *bytes, size_t size, bool is_complete, const char *name);

/* Converts the dwords of a debugfs file into a ring: extracts the pointers and classifies it. */
enum pm4k_status pm4k_parse_debugfs_ring(struct pm4k_capture_parser *parser,
                                         struct pm4k_buffer *buffer);

/* Sets the chip from a umr register block name such as "gfx1101". */
void pm4k_umr_set_chip_from_block(struct pm4k_capture *capture, struct pm4k_text block);

#endif
