/* Reads umr's --test-log: a ring, and the registers and memory that umr read to decode it. */
#include "formats/base/bits.h"
#include "formats/base/vector.h"
#include "formats/read/capture/readers.h"
#include "formats/read/capture/text.h"
#include "page_tables.h"

#include <pm4kit/packet.h>

#include <stdlib.h>

constexpr int MAX_CALLS = 4096;
constexpr unsigned VRAM_UNIT_BITS = 24;

struct test_log {
    struct pm4k_capture_parser *parser;
    struct pm4k_gpu_memory memory;
    size_t byte_count;
    size_t byte_capacity;
    size_t range_capacity;
    size_t call_count;
};

static enum pm4k_status parse_ring(struct pm4k_capture_parser *parser, struct pm4k_text text)
{
    struct pm4k_buffer_builder builder = {.parser = parser};
    struct pm4k_pattern_match match;
    PM4K_TRY(pm4k_builder_begin_buffer(&builder, PM4K_BUFFER_RING, nullptr));
    while (pm4k_consume_pattern(&text, "%x ,", &match) ||
           pm4k_consume_pattern(&text, "%x }", &match))
        PM4K_TRY(pm4k_builder_append_dword(&builder, (uint32_t)match.numbers[0]));
    struct pm4k_buffer *buffer = builder.buffer;
    pm4k_builder_end_buffer(&builder);
    return pm4k_parse_debugfs_ring(parser, buffer);
}

static enum pm4k_status parse_memory(struct test_log *test_log, uint64_t address,
                                     struct pm4k_text text)
{
    struct pm4k_gpu_memory *memory = &test_log->memory;
    size_t max_size = get_text_size(text) / 2;
    PM4K_TRY(pm4k_parser_charge_data(test_log->parser, max_size + sizeof *memory->ranges));
    if (!pm4k_reserve(&memory->bytes, &test_log->byte_capacity, test_log->byte_count + max_size + 1,
                      1) ||
        !PM4K_RESERVE_ONE(memory->ranges, memory->range_count, test_log->range_capacity))
        return pm4k_fail_memory(test_log->parser->error);
    uint8_t *bytes = memory->bytes + test_log->byte_count;
    size_t size = 0;
    for (const char *at = text.at;
         size < max_size && (get_digit_value(at[0]) | get_digit_value(at[1])) < 16; at += 2)
        bytes[size++] = (uint8_t)(get_digit_value(at[0]) << 4 | get_digit_value(at[1]));
    memory->ranges[memory->range_count++] =
        (struct pm4k_memory_range){address, test_log->byte_count, size};
    test_log->byte_count += size;
    return PM4K_OK;
}

static void parse_vm_context_register(struct pm4k_address_space *space, struct pm4k_text name,
                                      uint64_t value)
{
    struct pm4k_pattern_match match;
    if (pm4k_starts_with_pattern(name, "cntl%$", &match))
        space->control = (uint32_t)value;
    else if (pm4k_starts_with_pattern(name, "page_table_base_addr_lo32", &match))
        space->root = (space->root & ~(uint64_t)UINT32_MAX) | value;
    else if (pm4k_starts_with_pattern(name, "page_table_base_addr_hi32", &match))
        space->root = (space->root & UINT32_MAX) | value << 32;
    else if (pm4k_starts_with_pattern(name, "page_table_start_addr_lo32", &match))
        space->first_page |= value;
    else if (pm4k_starts_with_pattern(name, "page_table_start_addr_hi32", &match))
        space->first_page |= value << 32;
}

/* Identifies a register by its trailing comment, such as "; gfx930.mmVM_CONTEXT6_CNTL". */
static void parse_register(struct test_log *test_log, uint64_t value, struct pm4k_text text)
{
    struct pm4k_gpu_memory *memory = &test_log->memory;
    struct pm4k_pattern_match match;
    if (!pm4k_search_pattern(&text, "; %w.", &match))
        return;
    struct pm4k_text block = match.tokens[0];
    if (!pm4k_starts_with_pattern(block, "gfx", &match))
        return;
    pm4k_umr_set_chip_from_block(test_log->parser->capture, block);
    if (pm4k_search_pattern(&text, "vm_context%u_", &match) && match.numbers[0] < PM4K_VMID_COUNT)
        parse_vm_context_register(&memory->spaces[match.numbers[0]], text, value);
    else if (pm4k_contains_pattern(text, "vm_fb_offset", &match))
        memory->vram_offset = value << VRAM_UNIT_BITS;
    else if (pm4k_contains_pattern(text, "vm_fb_location_base", &match))
        memory->vram_first = value << VRAM_UNIT_BITS;
    else if (pm4k_contains_pattern(text, "vm_fb_location_top", &match))
        memory->vram_end = (value + 1) << VRAM_UNIT_BITS;
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct test_log *test_log = context;
    struct pm4k_pattern_match match;
    if (pm4k_consume_pattern(&line, "ringdata = {", &match))
        return parse_ring(test_log->parser, line);
    if (pm4k_consume_pattern(&line, "vram@%x = { ", &match))
        return parse_memory(test_log, match.numbers[0], line);
    if (pm4k_consume_pattern(&line, "sysram@%x = { ", &match))
        return parse_memory(test_log, match.numbers[0] | PM4K_IN_SYSTEM, line);
    if (pm4k_consume_pattern(&line, "mmio@%x = { %x", &match))
        parse_register(test_log, (uint32_t)match.numbers[1], line);
    return PM4K_OK;
}

static bool is_fetched(const struct pm4k_capture *capture, unsigned vmid,
                       const struct pm4k_call_target *callee)
{
    for (size_t i = 0; i < capture->buffer_count; i++) {
        const struct pm4k_buffer *buffer = capture->buffers[i];
        uint64_t dword_offset = pm4k_address_truncate(callee->address - buffer->address) / 4;
        if (buffer->has_address && buffer->vmid == vmid && dword_offset < buffer->dwords)
            return true;
    }
    return false;
}

static enum pm4k_status fetch_ib(struct test_log *test_log, unsigned vmid,
                                 const struct pm4k_call_target *callee)
{
    struct pm4k_buffer_builder builder = {.parser = test_log->parser};
    const uint8_t *bytes;
    if (callee->dword_count == 0 ||
        pm4k_gpu_memory_find(&test_log->memory, vmid, callee->address, &bytes) < 4)
        return PM4K_OK;
    if (++test_log->call_count > MAX_CALLS)
        return pm4k_fail(test_log->parser->error, PM4K_ERR_LIMIT,
                         "the number of calls to recorded IBs exceeds the limit of %d", MAX_CALLS);
    if (is_fetched(test_log->parser->capture, vmid, callee))
        return PM4K_OK;
    PM4K_TRY(
        pm4k_builder_begin_buffer(&builder, vmid ? PM4K_BUFFER_IB : PM4K_BUFFER_STREAM, nullptr));
    struct pm4k_buffer *buffer = builder.buffer;
    pm4k_buffer_set_address(buffer, pm4k_address_truncate(callee->address));
    buffer->has_vmid = true;
    buffer->vmid = (uint8_t)vmid;
    while (buffer->dwords < callee->dword_count && !buffer->has_open_end) {
        size_t count = pm4k_gpu_memory_find(&test_log->memory, vmid,
                                            buffer->address + 4 * buffer->dwords, &bytes) /
                       4;
        buffer->has_open_end = count == 0;
        for (size_t i = 0; i < count && buffer->dwords < callee->dword_count; i++)
            PM4K_TRY(pm4k_builder_append_dword(&builder, pm4k_load_le32(bytes + 4 * i)));
    }
    pm4k_builder_end_buffer(&builder);
    return PM4K_OK;
}

/* Starts at rptr, because older submissions may have used the same address for another IB. */
static enum pm4k_status fetch_from_ring(struct test_log *test_log, const struct pm4k_buffer *ring)
{
    for (uint64_t i = 0; i < ring->dwords; i++) {
        uint32_t words[4];
        struct pm4k_call_target callee;
        for (size_t k = 0; k < PM4K_COUNT(words); k++)
            words[k] = ring->words[(ring->ring.rptr + i + k) % ring->dwords];
        if (pm4k_decode_call_packet(words, &callee))
            PM4K_TRY(fetch_ib(test_log, pm4k_bits(words[3], 24, 4), &callee));
    }
    return PM4K_OK;
}

static enum pm4k_status fetch_from_ib(struct test_log *test_log, const struct pm4k_buffer *ib)
{
    for (uint64_t at = 0; at + 4 <= ib->dwords;) {
        struct pm4k_call_target callee;
        if (pm4k_decode_call_packet(ib->words + at, &callee))
            PM4K_TRY(fetch_ib(test_log, ib->vmid, &callee));
        at += pm4k_is_plausible_header(ib->words[at]) ? pm4k_header_get_dword_count(ib->words[at])
                                                      : 1;
    }
    return PM4K_OK;
}

static enum pm4k_status fetch_all_ibs(struct test_log *test_log)
{
    const struct pm4k_capture *capture = test_log->parser->capture;
    if (capture->buffer_count == 0)
        return pm4k_fail(test_log->parser->error, PM4K_ERR_FORMAT,
                         "this umr recording has no RINGDATA line, so its packets cannot be "
                         "located; replay it with umr --test-harness and pass the output");
    test_log->memory.is_gfx12 = capture->gpu.chip && capture->gpu.chip->generation >= PM4K_GFX12;
    pm4k_gpu_memory_sort(&test_log->memory);
    for (size_t i = 0; i < capture->buffer_count; i++) {
        const struct pm4k_buffer *buffer = capture->buffers[i];
        if (pm4k_engine_uses_pm4(buffer->engine))
            PM4K_TRY(buffer->has_address ? fetch_from_ib(test_log, buffer)
                                         : fetch_from_ring(test_log, buffer));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_read_umr_test_log(struct pm4k_capture_parser *parser)
{
    struct test_log test_log = {.parser = parser};
    enum pm4k_status status = pm4k_parser_read_lines(parser, parse_line, &test_log);
    if (status == PM4K_OK)
        status = fetch_all_ibs(&test_log);
    free(test_log.memory.bytes);
    free(test_log.memory.ranges);
    return status;
}
