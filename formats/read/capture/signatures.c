/* Detects a text format by lines that only its producer prints. */
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "prefix.h"
#include "text.h"

#include <stdlib.h>

constexpr size_t FIRST_SAMPLE_SIZE = 16 << 10;
constexpr unsigned MAX_ATTEMPTS = 64;
constexpr ptrdiff_t MAX_CONTEXT_SIZE = 256;

struct signature {
    enum pm4k_capture_format format;
    char marker[24];  /* a literal for the fast search */
    char pattern[48]; /* must match in the marker's line; preceding text is a log prefix */
};

static const struct signature signatures[] = {
    {PM4K_CAPTURE_DEVCOREDUMP, "amdgpu device coredump", "**** amdgpu device coredump"},
    {PM4K_CAPTURE_DEVCOREDUMP, "rb mask:", "rptr: %x wptr: %x rb mask: %x"},
    {PM4K_CAPTURE_DEVCOREDUMP, "ring name:", "ip type: %u ring name: %w"},
    {PM4K_CAPTURE_DEVCOREDUMP, "ib #", "ib #%u 0x%x %u dw%$"},
    {PM4K_CAPTURE_UMR, "decoding ib", "decoding ib"},
    {PM4K_CAPTURE_UMR, "decoding vcn", "decoding vcn message"},
    {PM4K_CAPTURE_UMR, "pkt3_", "[%n@0x%x + 0x%x] [ 0x"},
    {PM4K_CAPTURE_UMR_OLD, "dumping ib at", "dumping ib at"},
    {PM4K_CAPTURE_UMR_OLD, ".ring[", ".ring[ %u] == 0x"},
    {PM4K_CAPTURE_UMR_OLD, "pkt3", "ib[%u@0x%x + 0x%x ] = 0x"},
    {PM4K_CAPTURE_UMR_TEST_LOG, "ringdata", "ringdata = {"},
    {PM4K_CAPTURE_UMR_TEST_LOG, "ram@0x", "ram@0x%x = {"},
    {PM4K_CAPTURE_MESA, "--------------", "-------------- %w begin"},
    {PM4K_CAPTURE_MESA, "--------------", "-------------- %w ib begin"},
    {PM4K_CAPTURE_MESA, "--------------", "-------------- %w ib (chunk %u) begin"},
    {PM4K_CAPTURE_MESA, "trace point id:", "trace point id: %u"},
    {PM4K_CAPTURE_MESA, "_reg:", "c0%x set_%w:%$"},
    {PM4K_CAPTURE_AQLPROFILE, "' size(", "' size(%u) :"},
    {PM4K_CAPTURE_PAL_TEXT, "command length", "# %w queue -"},
    {PM4K_CAPTURE_PAL_TEXT, "command length", "# ib2 - command length:"},
    {PM4K_CAPTURE_KFD, "gpu_id", "node %u, gpu_id %x:"},
    {PM4K_CAPTURE_KFD, " pasid ", "process %u pasid %x:"},
};

static bool match_signature(const struct signature *signature, struct pm4k_text sample,
                            const char *marker, struct pm4k_line_prefix *prefix)
{
    const char *start = marker;
    const char *end = marker;
    while (start > sample.at && marker - start < MAX_CONTEXT_SIZE && start[-1] != '\n' &&
           start[-1] != '\r')
        start--;
    while (end < sample.end && end - marker < MAX_CONTEXT_SIZE && *end != '\n' && *end != '\r')
        end++;
    struct pm4k_text text = {start, end};
    while (text.end > text.at && is_blank(text.end[-1]))
        text.end--;
    struct pm4k_pattern_match match;
    if (!pm4k_contains_pattern(text, signature->pattern, &match))
        return false;
    /* The token in which the match begins is not part of the prefix. */
    text.end = match.start;
    while (text.end > text.at && !is_blank(text.end[-1]))
        text.end--;
    pm4k_detect_line_label(prefix, text);
    return true;
}

/* Most markers have a letter that a listing lacks, and memchr is much faster than memmem. */
static bool has_all_characters(struct pm4k_text text, const char *marker, bool is_absent[256])
{
    for (const char *at = marker; *at; at++)
        if (is_absent[(uint8_t)*at])
            return false;
    for (const char *at = marker; *at; at++) {
        is_absent[(uint8_t)*at] = !memchr(text.at, *at, get_text_size(text));
        if (is_absent[(uint8_t)*at])
            return false;
    }
    return true;
}

static enum pm4k_capture_format search_signatures(struct pm4k_text text,
                                                  enum pm4k_capture_format format,
                                                  struct pm4k_line_prefix *prefix)
{
    bool is_absent[256] = {};
    for (const struct signature *row = signatures; row < signatures + PM4K_COUNT(signatures);
         row++) {
        size_t length = strlen(row->marker);
        const char *at = text.at;
        if (!has_all_characters(text, row->marker, is_absent))
            continue;
        for (unsigned attempt = 0; attempt < MAX_ATTEMPTS &&
                                   (format == PM4K_CAPTURE_FORMAT_COUNT || format == row->format);
             attempt++) {
            at = memmem(at, (size_t)(text.end - at), row->marker, length);
            if (!at)
                break;
            if (match_signature(row, text, at, prefix))
                return row->format;
            at += length;
        }
    }
    return PM4K_CAPTURE_FORMAT_COUNT;
}

enum pm4k_status pm4k_find_text_signature(struct pm4k_capture_parser *parser,
                                          enum pm4k_capture_format *format)
{
    const struct pm4k_input_head *head = &parser->head;
    const enum pm4k_capture_format requested_format = *format;
    PM4K_AUTO_FREE char *lowercase = malloc(head->size);
    if (!lowercase)
        return pm4k_fail_memory(parser->error);
    parser->prefix.has_line_numbers = pm4k_detect_line_numbers(head);
    /* Search a small sample first, which suffices for most files. */
    for (size_t size = pm4k_min(FIRST_SAMPLE_SIZE, head->size);; size = head->size) {
        for (size_t i = 0; i < size; i++)
            lowercase[i] = to_lower_ascii((char)head->bytes[i]);
        struct pm4k_text sample = {lowercase, lowercase + size};
        if (pm4k_needs_cleaning(lowercase, size))
            sample.end = pm4k_clean_line(lowercase, sample.end);
        *format = search_signatures(sample, requested_format, &parser->prefix);
        if (*format != PM4K_CAPTURE_FORMAT_COUNT || size == head->size)
            return PM4K_OK;
    }
}
