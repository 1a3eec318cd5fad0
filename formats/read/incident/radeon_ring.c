/* Reads the radeon driver's debugfs ring: its pointers, then the dwords from 32 before the read
 * pointer up to the write pointer (radeon_ring.c). */
#include "formats/base/error.h"
#include "formats/read/capture/text.h"
#include "readers.h"

#include <inttypes.h>

struct radeon_ring {
    struct pm4k_buffer_builder builder;
    struct pm4k_ring ring; /* from the lines before the dwords */
    bool has_rptr;
    bool has_wptr;
    uint64_t free_count;
};

/* The last line shows the dword at the write pointer, which has not been written. */
static void end_ring(struct radeon_ring *reader)
{
    struct pm4k_buffer *buffer = reader->builder.buffer;
    if (!buffer)
        return;
    const struct pm4k_ring *ring = &buffer->ring;
    const uint64_t last_index = buffer->first_offset + buffer->dwords - 1;
    buffer->has_open_end =
        !ring->has_pointers || (ring->size ? last_index % ring->size : last_index) != ring->wptr;
    if (!buffer->has_open_end)
        pm4k_buffer_trim_to_range(buffer, 0, buffer->dwords - 1);
    pm4k_builder_end_buffer(&reader->builder);
    pm4k_ring_classify(buffer);
    if (buffer->name && strncmp(buffer->name, "cp", 2) == 0) {
        buffer->engine = PM4K_ENGINE_COMPUTE;
        buffer->engine_inferred = false;
    }
    *reader = (struct radeon_ring){.builder = reader->builder};
}

static enum pm4k_status begin_ring(struct radeon_ring *reader, uint64_t first_index)
{
    const char *path = reader->builder.parser->capture->name;
    const char *slash = strrchr(path, '/');
    struct pm4k_text file_name = {slash ? slash : path, path + strlen(path)};
    struct pm4k_pattern_match match;
    char name[PM4K_MAX_NAME] = "";
    if (pm4k_contains_pattern(file_name, "radeon_ring_%w", &match))
        pm4k_copy_lower_case(name, match.tokens[0]);
    name[strcspn(name, ".-_")] = '\0';
    PM4K_TRY(pm4k_builder_begin_buffer(&reader->builder, PM4K_BUFFER_RING, *name ? name : nullptr));
    struct pm4k_buffer *buffer = reader->builder.buffer;
    buffer->ring = reader->ring;
    buffer->ring.has_pointers = reader->has_rptr && reader->has_wptr;
    buffer->first_offset = first_index;
    buffer->has_open_start = true;
    return PM4K_OK;
}

static enum pm4k_status add_dword(struct radeon_ring *reader, uint64_t index, uint32_t word)
{
    struct pm4k_buffer_builder *builder = &reader->builder;
    const uint64_t size = reader->ring.size ? reader->ring.size : UINT64_C(1) << 32;
    if (index >= size)
        return pm4k_parser_add_diagnostic(builder->parser, true,
                                          "index %" PRIu64 " is not a dword of the ring", index);
    if (!builder->buffer)
        PM4K_TRY(begin_ring(reader, index));
    const uint64_t position = (index + size - builder->buffer->first_offset) % size;
    if (position > PM4K_MAX_IB_DWORDS)
        return pm4k_parser_add_diagnostic(builder->parser, true,
                                          "index %" PRIu64 " does not continue the listing", index);
    if (position > builder->buffer->dwords)
        PM4K_TRY(pm4k_parser_add_diagnostic(
            builder->parser, true, "the offsets are not contiguous: %" PRIu64 " dwords are missing",
            position - builder->buffer->dwords));
    return pm4k_builder_set_dword(builder, position, word);
}

/* Older kernels print the register's address after the name. */
static bool parse_pointer(struct pm4k_text line, const char *name, uint32_t *pointer)
{
    struct pm4k_pattern_match match;
    if (!pm4k_consume_pattern(&line, name, &match))
        return false;
    (void)pm4k_consume_pattern(&line, "(%x)", &match);
    if (!pm4k_consume_pattern(&line, ": %x", &match))
        return false;
    *pointer = (uint32_t)match.numbers[0];
    return true;
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct radeon_ring *reader = context;
    struct pm4k_pattern_match match;
    struct pm4k_text remainder_text = line;
    uint32_t value;
    if (pm4k_search_pattern(&remainder_text, "r[ %u]=", &match))
        return consume_dword(&remainder_text, &value)
                   ? add_dword(reader, match.numbers[0], value)
                   : pm4k_parser_add_diagnostic(reader->builder.parser, true,
                                                "'%.*s' is not a dword",
                                                PM4K_QUOTE(remainder_text));
    if (parse_pointer(line, "wptr", &value)) {
        end_ring(reader);
        reader->ring.wptr = reader->ring.driver_wptr = value;
        reader->has_wptr = true;
    } else if (parse_pointer(line, "rptr", &reader->ring.rptr)) {
        reader->has_rptr = true;
    } else if (pm4k_starts_with_pattern(line, "%u free dwords in ring", &match)) {
        reader->free_count = match.numbers[0];
    } else if (!reader->builder.buffer &&
               pm4k_starts_with_pattern(line, "%u dwords in ring", &match)) {
        const uint64_t size = reader->free_count + match.numbers[0];
        if (size <= PM4K_MAX_IB_DWORDS && !(size & (size - 1)) &&
            (reader->ring.rptr | reader->ring.wptr) < size)
            reader->ring.size = (uint32_t)size;
    } else {
        (void)parse_pointer(line, "driver's copy of the wptr", &reader->ring.driver_wptr);
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_read_radeon_ring(struct pm4k_capture_parser *parser)
{
    struct radeon_ring reader = {.builder.parser = parser};
    PM4K_TRY(pm4k_parser_read_lines(parser, parse_line, &reader));
    end_ring(&reader);
    return PM4K_OK;
}
