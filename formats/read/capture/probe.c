/* Fallback format detection: classifies an input as raw PM4, text, or an unsupported file type. */
#include "formats/base/bits.h"
#include "formats/model/detect_engine.h"
#include "text.h"

bool pm4k_buffer_probe_pm4(const struct pm4k_buffer *buffer)
{
    return pm4k_probe_pm4((const uint8_t *)buffer->words, 4 * buffer->dwords);
}

bool pm4k_buffer_probe_packets(const struct pm4k_buffer *buffer)
{
    return pm4k_buffer_probe_pm4(buffer) ||
           pm4k_detect_engine(buffer->words, 4 * buffer->dwords).engine;
}

bool pm4k_probe_text(const struct pm4k_input_head *head)
{
    size_t size = pm4k_min(head->size, 4096);
    /* The kernel pads a devcoredump with NULs. */
    while (size > 16 && head->bytes[size - 1] == 0)
        size--;
    size_t control_char_count = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = head->bytes[i];
        control_char_count += byte < '\a' || (byte > '\r' && byte < ' ' && byte != 0x1B);
    }
    return control_char_count <= size / 256 &&
           (size < 4 || pm4k_load_le32(head->bytes) >> 24 != 0xC0);
}

struct file_signature {
    char bytes[20];
    uint8_t size;
    char description[96];
    enum pm4k_hint hint;
};

#define SIGNATURE(magic, ...) \
    {.bytes = {magic}, .size = sizeof(magic) - 1, .description = __VA_ARGS__}
#define UTF16 "UTF-16 text; convert it with iconv -f utf-16 -t utf-8"

static const struct file_signature binary_signatures[] = {
    SIGNATURE("B00P", "a Radeon GPU Profiler file; spm-dump reads its counters"),
    SIGNATURE("AMD_RDF ", "an RDF container; spm-dump reads its counters"),
    SIGNATURE("RTA_DATA", "an RDF container; spm-dump reads its counters"),
    SIGNATURE("\177ELF", "an ELF file", .hint = PM4K_HINT_INPUT_RANGE),
    SIGNATURE("\x1F\x8B\x08", "gzip data that was compressed twice; decompress it once"),
    SIGNATURE("\3757zXZ", "xz data; decompress it, or pipe it through xzcat"),
    SIGNATURE("BZh", "bzip2 data; decompress it, or pipe it through bzcat"),
    SIGNATURE("PK\3\4", "a zip archive; extract it first"),
    SIGNATURE("7z\xBC\xAF", "a 7z archive; extract it first"),
    SIGNATURE("\x89PNG", "a PNG image"),
    SIGNATURE("%PDF", "a PDF document"),
    SIGNATURE("SQLite format", "an SQLite database"),
    SIGNATURE("\xFF\xFE", UTF16),
    SIGNATURE("\xFE\xFF", UTF16),
};

struct pm4k_file_type pm4k_identify_unsupported_binary(const struct pm4k_input_head *head)
{
    for (size_t i = 0; i < PM4K_COUNT(binary_signatures); i++) {
        const struct file_signature *signature = &binary_signatures[i];
        if (head->size >= signature->size &&
            memcmp(head->bytes, signature->bytes, signature->size) == 0)
            return (struct pm4k_file_type){signature->description, signature->hint};
    }
    if (head->size >= 512 && memcmp(head->bytes + 257, "ustar", 5) == 0)
        return (struct pm4k_file_type){.description = "a tar archive; extract it first"};
    return (struct pm4k_file_type){};
}

static bool is_upper_hex_digit(char c)
{
    return get_digit_value(c) < 16 && c < 'a';
}

/* RFC 2045: each '=' begins an escape, or continues a line that has reached 76 characters. */
struct pm4k_file_type pm4k_identify_text_encoding(const struct pm4k_input_head *head)
{
    constexpr size_t SAMPLE_SIZE = 16 << 10;
    constexpr size_t MIN_WRAPPED_LENGTH = 73;
    const struct pm4k_file_type quoted_printable = {
        .description = "quoted-printable text; decode it with python3 -m quopri -d"};
    struct pm4k_text sample = {(const char *)head->bytes,
                               (const char *)head->bytes + pm4k_min(head->size, SAMPLE_SIZE)};
    struct pm4k_pattern_match match;
    unsigned escape_count = 0;
    bool is_declared = false;
    bool is_valid = true;
    for (struct pm4k_text line; pm4k_split_line(&sample, &line);) {
        is_declared |=
            pm4k_starts_with_pattern(line, "content-transfer-encoding: quoted-printable", &match);
        for (const char *at = line.at; (at = memchr(at, '=', (size_t)(line.end - at)));) {
            if (++at == line.end)
                escape_count += get_text_size(line) - MIN_WRAPPED_LENGTH < 4;
            else if (line.end - at >= 2 && is_upper_hex_digit(at[0]) && is_upper_hex_digit(at[1]))
                escape_count += memcmp(at, "3D", 2) == 0 || memcmp(at, "09", 2) == 0;
            else /* Mail headers are not encoded. */
                is_valid &=
                    sample.at == sample.end || pm4k_contains_pattern(line, "charset=", &match);
        }
    }
    return (is_declared ? escape_count > 0 : is_valid && escape_count >= 2)
               ? quoted_printable
               : (struct pm4k_file_type){};
}

static const struct file_signature text_signatures[] = {
    SIGNATURE("rocprofiler-sdk", "rocprofv3 output; spm-dump reads it"),
    SIGNATURE("counters:", "a counter config; pm4-encode builds streams from it"),
    SIGNATURE("\"counters\"", "a counter config; pm4-encode builds streams from it"),
    SIGNATURE("Encoding: base64", "a mail in base64 encoding; save the attachment itself"),
    SIGNATURE("] amdgpu", "a kernel log without a GPU timeout, page fault or reset"),
    SIGNATURE(" kernel: ", "a kernel log without a GPU timeout, page fault or reset"),
    SIGNATURE("Linux version", "a kernel log without a GPU timeout, page fault or reset"),
    SIGNATURE("<html", "a web page; save the attachment itself"),
};

/* PEM wraps base64 at 64 characters, and MIME at 76. */
static bool starts_with_base64(const struct pm4k_input_head *head)
{
    struct pm4k_text text = {(const char *)head->bytes,
                             (const char *)head->bytes + pm4k_min(head->size, 128)};
    struct pm4k_text line;
    if (!pm4k_split_line(&text, &line) || (get_text_size(line) != 64 && get_text_size(line) != 76))
        return false;
    bool has_letter = false;
    for (const char *at = line.at; at < line.end; at++) {
        if (get_digit_value(*at) == PM4K_NOT_ALNUM && *at != '+' && *at != '/')
            return false;
        has_letter |= get_digit_value(*at) == PM4K_LETTER;
    }
    return has_letter;
}

struct pm4k_file_type pm4k_identify_unsupported_text(const struct pm4k_input_head *head)
{
    if (starts_with_base64(head))
        return (struct pm4k_file_type){.description = "base64; decode it with base64 -d"};
    for (size_t i = 0; i < PM4K_COUNT(text_signatures); i++) {
        const struct file_signature *signature = &text_signatures[i];
        if (memmem(head->bytes, head->size < 4096 ? head->size : 4096, signature->bytes,
                   signature->size))
            return (struct pm4k_file_type){signature->description, signature->hint};
    }
    return (struct pm4k_file_type){};
}
