/* Reads KFD's debugfs files. Run lists (rls) are PM4; queue registers (hqds) and queue descriptors
 * (mqds) are not (kfd_packet_manager.c, kfd_device_queue_manager.c, kfd_process_queue_manager.c).
 */
#include "formats/base/bits.h"
#include "readers.h"
#include "text.h"

#include <pm4kit/registers.h>

#include <inttypes.h>
#include <stdio.h>

struct kfd {
    struct pm4k_buffer_builder builder;
    enum pm4k_buffer_kind kind;
    char name[2 * PM4K_MAX_NAME]; /* of the next buffer */
    uint64_t node;

    char queue[2 * PM4K_MAX_NAME]; /* the scope of the next registers; empty outside hqds */
    bool is_sdma_queue;
    bool has_registers;
    bool has_wide_pointers;       /* the chip is gfx9 or later */
    size_t register_count;        /* of `queue` */
    const struct pm4k_chip *chip; /* has the register addresses of the file; null until known */
};

static enum pm4k_status check_line_end(struct kfd *kfd, struct pm4k_text remainder_text)
{
    if (remainder_text.at == remainder_text.end)
        return PM4K_OK;
    skip_blanks(&remainder_text);
    return pm4k_parser_add_diagnostic(kfd->builder.parser, true, "'%.*s' is not a dword",
                                      PM4K_QUOTE(remainder_text));
}

/* The tables have no SDMA registers, but every chip prints these first (amdgpu_amdkfd_*.c). */
static const char *get_sdma_register_name(const struct kfd *kfd)
{
    static const char names[][16] = {"SDMA_RB_CNTL", "SDMA_RB_BASE",    "SDMA_RB_BASE_HI",
                                     "SDMA_RB_RPTR", "SDMA_RB_RPTR_HI", "SDMA_RB_WPTR"};
    const size_t index = kfd->register_count + (kfd->register_count > 3 && !kfd->has_wide_pointers);
    return kfd->chip && index < PM4K_COUNT(names) ? names[index] : nullptr;
}

/* The file names no chip, but the address of CP_MQD_BASE_ADDR identifies the register layout. */
static const char *get_cp_register_name(struct kfd *kfd, uint32_t address)
{
    static const enum pm4k_generation layouts[] = {PM4K_GFX10_3, PM4K_GFX9};
    for (size_t i = 0; !kfd->chip && i < PM4K_COUNT(layouts); i++) {
        const struct pm4k_chip *chip = pm4k_chip_get_generation(layouts[i]);
        const struct pm4k_register *first = pm4k_register_find(chip, "CP_MQD_BASE_ADDR");
        kfd->chip = first && first->address == address ? chip : nullptr;
    }
    const struct pm4k_register *reg =
        kfd->chip ? pm4k_register_find_by_address(kfd->chip, address) : nullptr;
    if (!reg && kfd->chip && kfd->chip->generation == PM4K_GFX9)
        reg = pm4k_register_find_by_address(pm4k_chip_get_generation(PM4K_GFX8), address);
    kfd->has_wide_pointers |= reg && pm4k_name_equals(reg->name, "CP_HQD_PQ_WPTR_LO");
    return reg ? pm4k_name(reg->name) : nullptr;
}

/* `byte_address` is that of the first of the line's consecutive registers. */
static enum pm4k_status parse_register_line(struct kfd *kfd, uint64_t byte_address,
                                            struct pm4k_text line)
{
    struct pm4k_capture_parser *parser = kfd->builder.parser;
    if (!kfd->has_registers)
        PM4K_TRY(pm4k_capture_add_diagnostic(
            parser->capture, PM4K_NOTE, PM4K_HINT_NONE, parser->error,
            "KFD's queue registers (hqds) describe queues and are not packets"));
    kfd->has_registers = true;
    for (uint32_t word; consume_dword(&line, &word); byte_address += 4, kfd->register_count++) {
        char number[24];
        /* The high bits are the base of an XCC. */
        const char *name = kfd->is_sdma_queue
                               ? get_sdma_register_name(kfd)
                               : get_cp_register_name(kfd, (uint16_t)(byte_address / 4));
        snprintf(number, sizeof number, "0x%" PRIx64, byte_address / 4);
        PM4K_TRY(pm4k_parser_add_metadata(parser, PM4K_METADATA_REGISTER, word,
                                          name ? name : number, kfd->queue));
    }
    return check_line_end(kfd, line);
}

static bool parse_queue_title(struct kfd *kfd, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    const uint64_t *numbers = match.numbers;
    char xcc[32] = "";
    if (pm4k_consume_pattern(&line, "inst %u,", &match) && numbers[0])
        snprintf(xcc, sizeof xcc, "XCC %" PRIu64 ", ", numbers[0]);
    const bool is_sdma = pm4k_starts_with_pattern(line, "sdma engine %u, rlc %u", &match);
    if (!is_sdma && !pm4k_contains_pattern(line, "pipe %u, queue %u", &match) &&
        !pm4k_contains_pattern(line, "pipe %u queue %u", &match))
        return false;
    struct pm4k_pattern_match unused;
    snprintf(kfd->queue, sizeof kfd->queue, "node %" PRIu64 ", %s%s %" PRIu64 ", queue %" PRIu64,
             kfd->node, xcc,
             is_sdma                                          ? "SDMA engine"
             : pm4k_starts_with_pattern(line, "hiq", &unused) ? "HIQ pipe"
                                                              : "pipe",
             numbers[0], numbers[1]);
    kfd->is_sdma_queue = is_sdma;
    kfd->register_count = 0;
    return true;
}

static enum pm4k_status parse_data_line(struct kfd *kfd, uint64_t offset, struct pm4k_text line)
{
    struct pm4k_buffer_builder *builder = &kfd->builder;
    if (builder->buffer && kfd->kind == PM4K_BUFFER_RUNLIST && offset / 4 < builder->buffer->dwords)
        pm4k_builder_end_buffer(builder);
    if (!builder->buffer)
        PM4K_TRY(pm4k_builder_begin_buffer(builder, kfd->kind, *kfd->name ? kfd->name : nullptr));
    const struct pm4k_capture *capture = builder->parser->capture;
    struct pm4k_buffer *buffer = capture->buffers[capture->buffer_count - 1];
    buffer->engine = kfd->kind == PM4K_BUFFER_RUNLIST ? PM4K_ENGINE_COMPUTE : PM4K_ENGINE_OTHER;
    uint64_t missing_count = offset / 4 - buffer->dwords;
    if (kfd->kind == PM4K_BUFFER_RUNLIST && missing_count) {
        PM4K_TRY(pm4k_parser_add_diagnostic(
            builder->parser, true, "the offsets are not contiguous: %" PRIu64 " dwords are missing",
            missing_count));
        if (missing_count <= PM4K_MAX_IB_DWORDS)
            PM4K_TRY(pm4k_builder_append_unknown(builder, missing_count));
    }
    for (uint32_t word; consume_dword(&line, &word);)
        PM4K_TRY(pm4k_builder_append_dword(builder, word));
    return check_line_end(kfd, line);
}

static enum pm4k_status parse_title(struct kfd *kfd, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    skip_blanks(&line);
    if (parse_queue_title(kfd, line))
        return PM4K_OK;
    bool is_node = pm4k_starts_with_pattern(line, "node %u, gpu_id %x", &match);
    if (is_node)
        snprintf(kfd->name, sizeof kfd->name, "node %" PRIu64 ", gpu_id %" PRIx64, match.numbers[0],
                 match.numbers[1]);
    else if (pm4k_contains_pattern(line, "on device %x", &match))
        snprintf(kfd->name, sizeof kfd->name, "queue descriptor (MQD) of %.*s", PM4K_QUOTE(line));
    else if (pm4k_starts_with_pattern(line, "no active runlist", &match) ||
             pm4k_starts_with_pattern(line, "device is stopped", &match))
        return pm4k_parser_add_diagnostic(kfd->builder.parser, false, "%s: %.*s", kfd->name,
                                          PM4K_QUOTE(line));
    else
        return pm4k_starts_with_pattern(line, "process %u pasid", &match)
                   ? PM4K_OK
                   : pm4k_parser_skip_line(kfd->builder.parser);
    if (is_node) {
        kfd->node = match.numbers[0];
        kfd->chip = nullptr;
        kfd->has_wide_pointers = false;
    }
    *kfd->queue = '\0';
    kfd->kind = is_node ? PM4K_BUFFER_RUNLIST : PM4K_BUFFER_STREAM;
    pm4k_builder_end_buffer(&kfd->builder);
    return PM4K_OK;
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct kfd *kfd = context;
    struct pm4k_text remaining = line;
    uint64_t offset;
    skip_blanks(&remaining);
    if (consume_hex_digits(&remaining, &offset) == 8 && remaining.at < remaining.end &&
        *remaining.at++ == ':')
        return (*kfd->queue ? parse_register_line : parse_data_line)(kfd, offset, remaining);
    return parse_title(kfd, line);
}

enum pm4k_status pm4k_read_kfd(struct pm4k_capture_parser *parser)
{
    struct kfd kfd = {.builder.parser = parser, .kind = PM4K_BUFFER_RUNLIST};
    return pm4k_parser_read_lines(parser, parse_line, &kfd);
}
