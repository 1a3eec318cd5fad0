/* Reads the devcoredump that amdgpu writes after a GPU reset (amdgpu_dev_coredump.c). Every layout
 * reports version 1, so each line is matched by pattern. */
#include "formats/base/bits.h"
#include "formats/read/incident/kernel_log.h"
#include "formats/tables/engines.h"
#include "readers.h"
#include "text.h"

#include <inttypes.h>
#include <stdio.h>

/* State of one dump. A file can contain several. */
struct dump {
    bool has_title;
    bool has_sections; /* it has a line that only kernels with ring dumps print */
    bool is_sdma_block;
    unsigned gc_version[3]; /* major, minor and revision; 0 if it is not stated */
    const struct pm4k_chip *chip_by_pci_id;
    uint32_t family;
    uint32_t revision;
    bool has_vmid;
    uint8_t vmid;
    enum pm4k_engine job_engine;
    char hub[PM4K_MAX_NAME];
    char scope[PM4K_MAX_NAME]; /* the queue of the following registers */
};

struct reader {
    struct pm4k_capture_parser *parser;
    struct pm4k_buffer_builder builder;
    uint64_t declared_dword_count; /* of the current buffer; 0 if unknown */
    struct dump dump;
    struct pm4k_kernel_log log; /* reports often have log lines next to the dump */
};

/* enum amdgpu_ring_type */
enum { RING_TYPE_GFX = 0, RING_TYPE_COMPUTE = 1, RING_TYPE_KIQ = 10 };

static enum pm4k_status end_buffer(struct reader *reader)
{
    struct pm4k_buffer *buffer = reader->builder.buffer;
    pm4k_builder_end_buffer(&reader->builder);
    if (!buffer)
        return PM4K_OK;
    bool is_ring = buffer->kind == PM4K_BUFFER_RING;
    if (is_ring)
        pm4k_ring_classify(buffer);
    if (buffer->dwords >= reader->declared_dword_count)
        return PM4K_OK;
    buffer->has_open_end = true;
    if (!pm4k_engine_is_decoded(buffer->engine))
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(
        reader->parser, false, "%s%s: the file contains %" PRIu64 " of its %" PRIu64 " dwords",
        is_ring ? "ring " : "", buffer->name ? buffer->name : "(unnamed)", buffer->dwords,
        reader->declared_dword_count);
}

/* Returns the generation of the nearest lower version that the chip table has. */
static const struct pm4k_chip *find_nearest_generation(const unsigned version[3])
{
    for (unsigned minor = pm4k_min(version[1], UINT8_MAX) + 1; minor-- > 0;) {
        const struct pm4k_chip *chip = pm4k_chip_find_by_gc_version(version[0], minor, version[2]);
        if (chip)
            return pm4k_chip_get_generation(chip->generation);
    }
    return pm4k_chip_get_generation(version[0] > 9 ? PM4K_GENERATION_COUNT - 1 : PM4K_GFX9);
}

/* The revision ranges of a family are open-ended, so they must not identify a new version. */
static enum pm4k_status set_unknown_chip(struct reader *reader)
{
    struct pm4k_capture_parser *parser = reader->parser;
    const unsigned *version = reader->dump.gc_version;
    char text[40];
    snprintf(text, sizeof text, "%u.%u.%u", version[0], version[1], version[2]);
    pm4k_capture_set_chip(parser->capture, find_nearest_generation(version));
    parser->capture->gpu.chip_inferred = true;
    PM4K_TRY(pm4k_parser_add_metadata(parser, PM4K_METADATA_UNKNOWN_CHIP, 0, text, nullptr));
    return pm4k_capture_add_diagnostic(parser->capture, PM4K_NOTE, PM4K_HINT_NONE, parser->error,
                                       "GC version %s is unknown; the nearest tables are %s's",
                                       text, parser->capture->gpu.chip->name);
}

static enum pm4k_status identify_chip(struct reader *reader)
{
    constexpr uint32_t FAMILY_RAVEN = 142;
    const struct dump *dump = &reader->dump;
    const unsigned *version = dump->gc_version;
    struct pm4k_capture *capture = reader->parser->capture;
    const struct pm4k_chip *candidates[] = {
        pm4k_chip_find_by_gc_version(version[0], version[1], version[2]),
        pm4k_chip_find_by_family(dump->family, dump->revision), dump->chip_by_pci_id};
    if (version[0] && (!candidates[0] || pm4k_count_ones(candidates[0]->members) > 1))
        return set_unknown_chip(reader);
    /* Raven2 can report Raven's version; the kernel tells them apart by revision (soc15.c). */
    if (dump->family == FAMILY_RAVEN && candidates[1] &&
        pm4k_count_ones(candidates[1]->members) == 1)
        candidates[0] = nullptr;
    /* The GC version is the most reliable source; the others apply only if they narrow it. */
    for (size_t i = 0; i < PM4K_COUNT(candidates); i++) {
        if (candidates[i] &&
            (!capture->gpu.chip || !(candidates[i]->members & ~capture->gpu.candidate_chips)))
            pm4k_capture_set_chip(capture, candidates[i]);
    }
    return PM4K_OK;
}

static enum pm4k_status end_dump(struct reader *reader)
{
    const struct dump *dump = &reader->dump;
    struct pm4k_capture *capture = reader->parser->capture;
    PM4K_TRY(end_buffer(reader));
    PM4K_TRY(pm4k_kernel_log_flush(&reader->log));
    PM4K_TRY(identify_chip(reader));
    if (capture->buffer_count || (!dump->has_title && !capture->metadata_count))
        return PM4K_OK;
    return pm4k_capture_add_diagnostic(
        capture, PM4K_NOTE, PM4K_HINT_NONE, reader->parser->error, "%s",
        dump->has_sections
            ? "this devcoredump is cut off before its rings"
            : "this devcoredump contains no ring; kernels before 2024 do not save rings");
}

static enum pm4k_status parse_title(struct reader *reader)
{
    struct pm4k_capture_parser *parser = reader->parser;
    if (reader->dump.has_title || parser->capture->buffer_count) {
        PM4K_TRY(end_dump(reader));
        PM4K_TRY(pm4k_parser_charge_metadata(parser, 8 * sizeof *parser->capture));
        struct pm4k_capture *next = pm4k_capture_new(parser->capture->name);
        if (!next)
            return pm4k_fail_memory(parser->error);
        next->format = parser->capture->format;
        parser->capture = parser->capture->next = next;
        reader->dump = (struct dump){};
    }
    reader->dump.has_title = true;
    return PM4K_OK;
}

static enum pm4k_status add_text_metadata(struct reader *reader, enum pm4k_metadata_kind kind,
                                          uint64_t value, struct pm4k_text text)
{
    char name[PM4K_MAX_NAME];
    if (kind == PM4K_METADATA_HUNG_RING)
        pm4k_copy_lower_case(name, text);
    else
        pm4k_copy_text(name, text);
    return pm4k_parser_add_metadata(reader->parser, kind, value, name, nullptr);
}

static enum pm4k_status parse_process(struct reader *reader, struct pm4k_text remaining)
{
    struct pm4k_pattern_match match;
    if (pm4k_contains_pattern(remaining, "tgid: %u", &match) ||
        pm4k_contains_pattern(remaining, "pid: %u", &match))
        return add_text_metadata(reader, PM4K_METADATA_PROCESS, match.numbers[0],
                                 (struct pm4k_text){remaining.at, match.start});
    return add_text_metadata(reader, PM4K_METADATA_PROCESS, 0, remaining);
}

static enum pm4k_engine find_other_engine(struct pm4k_text ring_name)
{
    char name[PM4K_MAX_NAME];
    pm4k_copy_lower_case(name, ring_name);
    const enum pm4k_engine engine = pm4k_engine_find_by_ring_name(name);
    return pm4k_engine_uses_pm4(engine) ? PM4K_ENGINE_OTHER : engine;
}

static enum pm4k_status parse_hung_ring(struct reader *reader,
                                        const struct pm4k_pattern_match *match)
{
    uint64_t type = match->numbers[0];
    reader->dump.has_sections = true;
    if (type == RING_TYPE_GFX)
        reader->dump.job_engine = PM4K_ENGINE_GFX;
    else if (type == RING_TYPE_COMPUTE || type == RING_TYPE_KIQ)
        reader->dump.job_engine = PM4K_ENGINE_COMPUTE;
    else
        reader->dump.job_engine = find_other_engine(match->tokens[0]);
    return add_text_metadata(reader, PM4K_METADATA_HUNG_RING, 0, match->tokens[0]);
}

static bool parse_chip(struct dump *dump, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    const uint64_t *numbers = match.numbers;
    if (pm4k_starts_with_pattern(line, "hwip: gc[%u][%u]: v%u.%u.%u", &match))
        for (size_t i = 0; i < PM4K_COUNT(dump->gc_version); i++)
            dump->gc_version[i] = (unsigned)numbers[2 + i];
    else if (pm4k_starts_with_pattern(line, "soc device id: %n", &match))
        dump->chip_by_pci_id = pm4k_chip_find_by_pci_id((unsigned)numbers[0]);
    else if (pm4k_starts_with_pattern(line, "soc family: %n", &match))
        dump->family = (uint32_t)numbers[0];
    else if (pm4k_starts_with_pattern(line, "soc external revision id: %n", &match))
        dump->revision = (uint32_t)numbers[0];
    else
        return false;
    dump->has_sections = true;
    return true;
}

/* Normalizes the queue headings of different kernel versions. */
static bool parse_scope(struct dump *dump, struct pm4k_text line)
{
    char *scope = dump->scope;
    struct pm4k_pattern_match match;
    const uint64_t *numbers = match.numbers;
    if (pm4k_starts_with_pattern(line, "mec %u, pipe %u, queue %u", &match) ||
        pm4k_starts_with_pattern(line, "me %u, pipe %u, queue %u", &match))
        snprintf(scope, PM4K_MAX_NAME, "%s %u, pipe %u, queue %u",
                 to_lower_ascii(match.start[2]) == 'c' ? "mec" : "me", (unsigned)numbers[0],
                 (unsigned)numbers[1], (unsigned)numbers[2]);
    else if (pm4k_starts_with_pattern(line, "xcc: %u mec: %u, pipe: %u, queue: %u", &match))
        snprintf(scope, PM4K_MAX_NAME, "xcc %u, mec %u, pipe %u, queue %u", (unsigned)numbers[0],
                 (unsigned)numbers[1], (unsigned)numbers[2], (unsigned)numbers[3]);
    else if (pm4k_starts_with_pattern(line, "instance id: %u", &match))
        snprintf(scope, PM4K_MAX_NAME, "xcc %u", (unsigned)numbers[0]);
    else if (dump->is_sdma_block && pm4k_starts_with_pattern(line, "instance: %u", &match))
        snprintf(scope, PM4K_MAX_NAME, "sdma %u", (unsigned)numbers[0]);
    else if (pm4k_starts_with_pattern(line, "ip: %w", &match)) {
        *scope = '\0';
        dump->is_sdma_block = pm4k_starts_with_pattern(line, "ip: sdma", &match);
    } else
        return false;
    return true;
}

/* Stores only the registers that locate a hang or a page fault. */
static enum pm4k_status parse_register(struct reader *reader,
                                       const struct pm4k_pattern_match *match)
{
    char name[PM4K_MAX_NAME];
    pm4k_copy_lower_case(name, match->tokens[0]);
    if (strncmp(name, "cp_", 3) != 0 && strncmp(name, "grbm_status", 11) != 0 &&
        !strstr(name, "vm_l2_protection_fault_status") &&
        !(strncmp(name, "sdma", 4) == 0 && (strstr(name, "_rb_") || strstr(name, "_ib_"))))
        return PM4K_OK;
    for (char *at = name; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at ^ 0x20 : *at);
    const char *scope = reader->dump.scope;
    return pm4k_parser_add_metadata(reader->parser, PM4K_METADATA_REGISTER,
                                    (uint32_t)match->numbers[0], name, *scope ? scope : nullptr);
}

static enum pm4k_status parse_log_line(struct reader *reader)
{
    const struct pm4k_capture_parser *parser = reader->parser;
    return pm4k_kernel_log_parse_line(&reader->log, parser->raw_line, parser->lines.line_number);
}

static enum pm4k_status parse_metadata(struct reader *reader, struct pm4k_text line)
{
    struct pm4k_capture_parser *parser = reader->parser;
    struct dump *dump = &reader->dump;
    struct pm4k_pattern_match match;
    /* The kernel terminates every line, so an unterminated one may be missing digits. */
    if (parser->lines.is_truncated)
        return parse_log_line(reader);
    if (pm4k_starts_with_pattern(line, "reg%w %x%$", &match) ||
        pm4k_starts_with_pattern(line, "mm%w %x%$", &match))
        return parse_register(reader, &match);
    if (parse_chip(dump, line) || parse_scope(dump, line))
        return PM4K_OK;
    if (pm4k_starts_with_pattern(line, "kernel: %w%$", &match))
        return add_text_metadata(reader, PM4K_METADATA_KERNEL, 0, match.tokens[0]);
    if (pm4k_consume_pattern(&line, "process_name:", &match))
        return parse_process(reader, line);
    if (pm4k_starts_with_pattern(line, "ip type: %u ring name: %w", &match))
        return parse_hung_ring(reader, &match);
    if (pm4k_starts_with_pattern(line, "faulty page starting at address: %x", &match))
        return pm4k_parser_add_metadata(parser, PM4K_METADATA_FAULT_ADDRESS, match.numbers[0],
                                        dump->hub, nullptr);
    if (pm4k_starts_with_pattern(line, "protection fault status register: %x", &match))
        return pm4k_parser_add_metadata(parser, PM4K_METADATA_FAULT_STATUS, match.numbers[0],
                                        dump->hub, nullptr);
    if (pm4k_starts_with_pattern(line, "vram is lost", &match))
        return pm4k_parser_add_metadata(parser, PM4K_METADATA_VRAM_LOST, 0, nullptr, nullptr);
    if (pm4k_starts_with_pattern(line, "[%w] page fault observed", &match)) {
        pm4k_copy_lower_case(dump->hub, match.tokens[0]);
        return PM4K_OK;
    }
    if (!pm4k_starts_with_pattern(line, "vmid: %u%$", &match))
        return parse_log_line(reader);
    dump->has_vmid = true;
    dump->vmid = (uint8_t)match.numbers[0];
    return pm4k_parser_add_metadata(parser, PM4K_METADATA_VMID, dump->vmid, nullptr, nullptr);
}

static enum pm4k_status begin_ring(struct reader *reader, struct pm4k_text title)
{
    char name[PM4K_MAX_NAME];
    pm4k_copy_lower_case(name, title);
    PM4K_TRY(end_buffer(reader));
    reader->declared_dword_count = 0;
    return pm4k_builder_begin_buffer(&reader->builder, PM4K_BUFFER_RING, *name ? name : nullptr);
}

/* The dumped pointers increase monotonically, so they are masked to the ring size. */
static void set_ring_pointers(struct reader *reader, const uint64_t *numbers)
{
    uint32_t mask = (uint32_t)numbers[2];
    if (mask >= 4 * PM4K_MAX_IB_DWORDS || (mask & (mask + 1)))
        return;
    reader->declared_dword_count = mask + 1;
    reader->builder.buffer->ring = (struct pm4k_ring){.size = mask + 1,
                                                      .rptr = (uint32_t)numbers[0] & mask,
                                                      .wptr = (uint32_t)numbers[1] & mask,
                                                      .driver_wptr = (uint32_t)numbers[1] & mask,
                                                      .has_pointers = true};
}

static enum pm4k_status begin_ib(struct reader *reader, const uint64_t *numbers)
{
    const struct dump *dump = &reader->dump;
    char name[32];
    snprintf(name, sizeof name, "IB #%" PRIu64, numbers[0]);
    PM4K_TRY(end_buffer(reader));
    PM4K_TRY(pm4k_builder_begin_buffer(&reader->builder, PM4K_BUFFER_IB, name));
    struct pm4k_buffer *buffer = reader->builder.buffer;
    pm4k_buffer_set_address(buffer, numbers[1]);
    buffer->engine = dump->job_engine;
    /* The dump shows VMID 0 for a job whose VMID was already released. */
    buffer->has_vmid = dump->has_vmid && dump->vmid != 0;
    buffer->vmid = dump->vmid;
    reader->declared_dword_count = numbers[2];
    return PM4K_OK;
}

static enum pm4k_status add_ring_dword(struct reader *reader, uint64_t offset, uint32_t word)
{
    struct pm4k_buffer *buffer = reader->builder.buffer;
    uint64_t index = offset / 4;
    if (index == buffer->dwords)
        return pm4k_builder_append_dword(&reader->builder, word);
    if (offset % 4 ||
        index >= (reader->declared_dword_count ? reader->declared_dword_count : PM4K_MAX_IB_DWORDS))
        return pm4k_parser_add_diagnostic(
            reader->parser, true, "offset 0x%" PRIx64 " is not a dword of the ring", offset);
    if (index > buffer->dwords)
        PM4K_TRY(pm4k_parser_add_diagnostic(
            reader->parser, false, "the offsets are not contiguous: %" PRIu64 " dwords are missing",
            index - buffer->dwords));
    return pm4k_builder_set_dword(&reader->builder, index, word);
}

static bool consume_hex(struct pm4k_text *text, uint64_t *value)
{
    skip_blanks(text);
    return consume_hex_prefix(text) && consume_hex_digits(text, value) - 1 < 8;
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct reader *reader = context;
    struct pm4k_buffer *buffer = reader->builder.buffer;
    struct pm4k_text remaining = line;
    struct pm4k_pattern_match match;
    uint64_t first;
    uint64_t second;
    uint32_t word;
    if (buffer && buffer->has_address && consume_dword(&remaining, &word) &&
        remaining.at == remaining.end) {
        if (reader->parser->elision_line)
            PM4K_TRY(pm4k_parser_report_elision(reader->parser));
        return pm4k_builder_append_dword(&reader->builder, word);
    }
    remaining = line;
    if (buffer && !buffer->has_address && consume_hex(&remaining, &first) &&
        consume_hex(&remaining, &second)) {
        /* Values have no leading zeros, so an unterminated line may have a truncated value. */
        bool is_complete = !reader->parser->lines.is_truncated ||
                           first / 4 + 1 == reader->declared_dword_count || second >> 28;
        return is_complete ? add_ring_dword(reader, first, (uint32_t)second) : PM4K_OK;
    }
    if (pm4k_consume_pattern(&line, "ring name:", &match))
        return begin_ring(reader, line);
    if (pm4k_starts_with_pattern(line, "rptr: %x wptr: %x rb mask: %x", &match)) {
        if (!buffer || buffer->has_address || buffer->dwords)
            PM4K_TRY(begin_ring(reader, (struct pm4k_text){line.at, line.at}));
        set_ring_pointers(reader, match.numbers);
        return PM4K_OK;
    }
    if (pm4k_starts_with_pattern(line, "ib #%u %x %u dw", &match))
        return begin_ib(reader, match.numbers);
    if (pm4k_contains_pattern(line, "*** amdgpu device coredump", &match))
        return parse_title(reader);
    pm4k_parser_check_elision(reader->parser, line);
    return parse_metadata(reader, line);
}

enum pm4k_status pm4k_read_devcoredump(struct pm4k_capture_parser *parser)
{
    struct reader reader = {.parser = parser, .builder.parser = parser};
    pm4k_kernel_log_init(&reader.log, parser);
    PM4K_TRY(pm4k_parser_read_lines(parser, parse_line, &reader));
    return end_dump(&reader);
}
