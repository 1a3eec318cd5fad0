/* Classifies kernel rings by name, and reads their debugfs files (amdgpu_ring.c). */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/model/detect_engine.h"
#include "formats/tables/engines.h"
#include "readers.h"
#include "text.h"

#include <pm4kit/packet.h>

#include <inttypes.h>
#include <stdlib.h>

constexpr size_t POINTER_COUNT = PM4K_RING_POINTER_COUNT;
constexpr unsigned MIN_RING_DWORDS = 32;
constexpr unsigned SUBMISSION_ALIGNMENT = 8;

static bool is_all_zero(const struct pm4k_buffer *buffer)
{
    for (uint64_t i = 0; i < buffer->dwords; i++) {
        if (buffer->words[i] != 0)
            return false;
    }
    return true;
}

void pm4k_ring_classify(struct pm4k_buffer *buffer)
{
    buffer->kind = PM4K_BUFFER_RING;
    buffer->engine =
        buffer->name ? pm4k_engine_find_by_ring_name(buffer->name) : PM4K_ENGINE_UNKNOWN;
    if (buffer->engine || is_all_zero(buffer))
        return;
    buffer->engine = pm4k_detect_engine(buffer->words, 4 * buffer->dwords).engine;
    buffer->engine_inferred = buffer->engine != PM4K_ENGINE_UNKNOWN;
    if (!buffer->engine && !pm4k_buffer_probe_pm4(buffer))
        pm4k_buffer_mark_not_pm4(buffer);
}

/* Extracts "gfx_0.0.0" from a path such as "dri/0/amdgpu_ring_gfx_0.0.0.txt". */
static bool extract_ring_name(const char *path, char name[PM4K_MAX_NAME])
{
    const char *slash = strrchr(path, '/');
    struct pm4k_text text = {slash ? slash : path, path + strlen(path)};
    struct pm4k_pattern_match match;
    if (!pm4k_search_pattern(&text, "amdgpu_ring_", &match))
        return false;
    const char *at = text.at;
    while (at < text.end &&
           (get_digit_value(*at) != PM4K_NOT_ALNUM || (*at == '.' && is_digit(at[1]))))
        at++;
    pm4k_copy_lower_case(name, (struct pm4k_text){text.at, at});
    return at > text.at;
}

static bool is_ring_size(uint64_t dword_count, const uint32_t *pointers)
{
    return dword_count >= MIN_RING_DWORDS && dword_count <= UINT32_MAX &&
           (dword_count & (dword_count - 1)) == 0 &&
           (pointers[0] | pointers[1] | pointers[2]) < dword_count;
}

bool pm4k_probe_ring_bytes(const uint8_t *bytes, size_t size, bool is_complete, const char *name)
{
    uint32_t first[POINTER_COUNT + 1];
    char ring_name[PM4K_MAX_NAME];
    if (size < sizeof first)
        return false;
    memcpy(first, bytes, sizeof first);
    if ((first[0] | first[1] | first[2]) >= PM4K_MAX_IB_DWORDS)
        return false;
    if (name && extract_ring_name(name, ring_name))
        return true;
    bool has_zero_pointers = (first[0] | first[1] | first[2]) == 0;
    bool is_pm4 =
        pm4k_probe_pm4(bytes + POINTER_COUNT * sizeof *first, size - POINTER_COUNT * sizeof *first);
    bool is_aligned = (first[1] | first[2]) % SUBMISSION_ALIGNMENT == 0;
    if (is_complete && size % 4 == 0 && is_ring_size(size / 4 - POINTER_COUNT, first))
        return is_pm4 || (first[1] == first[2] && !has_zero_pointers);
    /* Only the pointers identify a truncated ring. Three zeros could also be corrupt data. */
    if (has_zero_pointers)
        return first[POINTER_COUNT] == PM4K_ONE_DWORD_NOP || first[POINTER_COUNT] == PM4K_TYPE2_NOP;
    return is_pm4 && is_aligned && first[1] == first[2];
}

bool pm4k_probe_ring(const struct pm4k_input_head *head)
{
    return pm4k_probe_ring_bytes(head->bytes, head->size, head->is_complete, head->file_name);
}

enum pm4k_status pm4k_parse_debugfs_ring(struct pm4k_capture_parser *parser,
                                         struct pm4k_buffer *buffer)
{
    if (buffer->dwords < POINTER_COUNT)
        return pm4k_fail(parser->error, PM4K_ERR_FORMAT,
                         "the file is too short for the three ring pointers");
    uint32_t pointers[POINTER_COUNT];
    memcpy(pointers, buffer->words, sizeof pointers);
    if ((pointers[0] | pointers[1] | pointers[2]) >> 30)
        return pm4k_fail_with_hint(parser->error, PM4K_ERR_FORMAT, PM4K_HINT_RAW_FORMAT,
                                   "the file does not begin with the three ring pointers");
    pm4k_buffer_trim_to_range(buffer, POINTER_COUNT, buffer->dwords - POINTER_COUNT);
    bool is_complete = is_ring_size(buffer->dwords, pointers);
    buffer->ring = (struct pm4k_ring){.size = is_complete ? (uint32_t)buffer->dwords : 0,
                                      .rptr = pointers[0],
                                      .wptr = pointers[1],
                                      .driver_wptr = pointers[2],
                                      .has_pointers = true};
    buffer->has_open_start = true;
    buffer->has_open_end = !is_complete;
    char name[PM4K_MAX_NAME];
    if ((buffer->name && extract_ring_name(buffer->name, name)) ||
        extract_ring_name(parser->capture->name, name)) {
        free(buffer->name);
        if (!(buffer->name = strdup(name)))
            return pm4k_fail_memory(parser->error);
    }
    pm4k_ring_classify(buffer);
    if (buffer->engine == PM4K_ENGINE_OTHER && !buffer->name)
        PM4K_TRY(pm4k_parser_add_diagnostic(
            parser, false, "this ring contains no PM4, and its engine was not identified"));
    if (is_complete)
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(parser, false,
                                      "the ring is truncated after %" PRIu64
                                      " dwords, so it is shown in memory order",
                                      buffer->dwords);
}

enum pm4k_status pm4k_read_ring(struct pm4k_capture_parser *parser)
{
    struct pm4k_buffer_builder builder = {.parser = parser};
    PM4K_TRY(pm4k_builder_begin_buffer(&builder, PM4K_BUFFER_RING, nullptr));
    PM4K_TRY(pm4k_builder_read_bytes(&builder, UINT64_MAX));
    return pm4k_parse_debugfs_ring(parser, builder.buffer);
}
