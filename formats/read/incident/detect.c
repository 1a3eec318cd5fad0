/* Detects the formats of this directory, and kernel log lines inside other text formats. */
#include "formats/base/bits.h"
#include "kernel_log.h"
#include "readers.h"

/* The part of the head that is searched, which is more than anyone pastes into a report. */
constexpr size_t SAMPLE_SIZE = 256 << 10;

enum signature_class : uint8_t {
    DEDICATED_FORMAT,
    SYSTEM_LOG, /* its incident may lie beyond the head, so any message qualifies */
    GPU_MESSAGE
};

static const struct signature {
    enum signature_class class;
    enum pm4k_capture_format format;
    char text[32];
} signatures[] = {
    {DEDICATED_FORMAT, PM4K_CAPTURE_RADEON_RING, "driver's copy of the wptr"},
    {DEDICATED_FORMAT, PM4K_CAPTURE_UMR_WAVES, "sq_wave_pc_lo"},
    {DEDICATED_FORMAT, PM4K_CAPTURE_UMR_WAVES, "wave_status pc_hi"},
    {DEDICATED_FORMAT, PM4K_CAPTURE_UMR_WAVES, "no active waves"},
    {DEDICATED_FORMAT, PM4K_CAPTURE_RADV_INFO, "failing vm page:"},
    {DEDICATED_FORMAT, PM4K_CAPTURE_RADV_INFO, "chip_external_rev ="},
    {DEDICATED_FORMAT, PM4K_CAPTURE_RADV_INFO, ", binding_type="},
    {DEDICATED_FORMAT, PM4K_CAPTURE_RADV_INFO, ", destroyed="},
    {SYSTEM_LOG, PM4K_CAPTURE_KERNEL_LOG, "kernel:"},
    {SYSTEM_LOG, PM4K_CAPTURE_KERNEL_LOG, "linux version"},
    {SYSTEM_LOG, PM4K_CAPTURE_KERNEL_LOG, "systemd["},
    {SYSTEM_LOG, PM4K_CAPTURE_KERNEL_LOG, "] usb "},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "amdgpu"},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "[drm"},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "timeout, "},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "page fault"},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "vm fault"},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "_fault_"},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "gpu lockup"},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "gpu reset"},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "failed to"},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "in command stream"},
    {GPU_MESSAGE, PM4K_CAPTURE_KERNEL_LOG, "test failed"},
};

/* Matches the head in lower-case chunks, which overlap by the size of a signature. Returns the
 * first signature whose class is in the range, or null. */
static const struct signature *find_signature(const struct pm4k_input_head *head,
                                              enum signature_class first, enum signature_class last)
{
    char chunk[8192];
    for (size_t start = 0; start < pm4k_min(head->size, SAMPLE_SIZE);
         start += sizeof chunk - sizeof signatures->text) {
        const size_t size = pm4k_min(sizeof chunk, head->size - start);
        for (size_t i = 0; i < size; i++)
            chunk[i] = to_lower_ascii((char)head->bytes[start + i]);
        for (const struct signature *row = signatures; row < signatures + PM4K_COUNT(signatures);
             row++)
            if (row->class >= first && row->class <= last &&
                memmem(chunk, size, row->text, strlen(row->text)))
                return row;
    }
    return nullptr;
}

enum pm4k_capture_format pm4k_detect_incident_format(const struct pm4k_capture_parser *parser)
{
    const bool accepts_log = parser->options->prefers_kernel_log && parser->head.size > SAMPLE_SIZE;
    const struct signature *signature = find_signature(&parser->head, DEDICATED_FORMAT,
                                                       accepts_log ? SYSTEM_LOG : DEDICATED_FORMAT);
    return signature ? signature->format : PM4K_CAPTURE_FORMAT_COUNT;
}

static enum pm4k_status ignore_line(void *context, struct pm4k_text line)
{
    (void)context;
    (void)line;
    return PM4K_OK;
}

/* pm4k_parser_read_lines passes each line to `parser->kernel_log`. */
enum pm4k_status pm4k_read_kernel_log(struct pm4k_capture_parser *parser)
{
    return pm4k_parser_read_lines(parser, ignore_line, nullptr);
}

static enum pm4k_status read_with_attached_log(struct pm4k_capture_parser *parser,
                                               pm4k_capture_reader *read)
{
    struct pm4k_capture *capture = parser->capture;
    const bool is_fallback = parser->format == PM4K_CAPTURE_HEX && !parser->options->format;
    PM4K_TRY(read(parser));
    const bool is_only_log = is_fallback && !capture->buffer_count;
    /* The listing reader stops early in a long text without packets. */
    if (is_only_log && parser->is_paused)
        PM4K_TRY(pm4k_read_kernel_log(parser));
    PM4K_TRY(pm4k_kernel_log_flush(parser->kernel_log));
    if (is_only_log && capture->metadata_count) {
        capture->format = pm4k_capture_format_names[parser->format = PM4K_CAPTURE_KERNEL_LOG];
        parser->skipped_line_count = 0;
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_read_with_kernel_log(struct pm4k_capture_parser *parser,
                                           pm4k_capture_reader *read)
{
    /* A devcoredump and RADV's fault report have lines that resemble those of a log. */
    if (parser->format == PM4K_CAPTURE_DEVCOREDUMP || parser->format == PM4K_CAPTURE_RADV_INFO ||
        (parser->format != PM4K_CAPTURE_KERNEL_LOG &&
         !find_signature(&parser->head, SYSTEM_LOG, GPU_MESSAGE)))
        return read(parser);
    struct pm4k_kernel_log log;
    pm4k_kernel_log_init(&log, parser);
    parser->kernel_log = &log;
    const enum pm4k_status status = read_with_attached_log(parser, read);
    parser->kernel_log = nullptr;
    return status;
}
