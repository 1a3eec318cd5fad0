/* Parses aqlprofile's descriptor page, and detects which of its two layouts a page has. */
#include "formats/base/bits.h"
#include "internal.h"

constexpr uint32_t MAX_LINES = 1024;
constexpr uint32_t MAX_ARRAYS = 16;
constexpr uint32_t MAX_WGPS = 64;

struct page {
    const uint8_t *bytes;
    size_t size;
    enum pm4k_descriptor_layout descriptor_layout;
    size_t used_size; /* the offset of the end of the map */
};

static enum pm4k_status read_lines(const struct page *page, struct pm4k_lines *lines,
                                   struct pm4k_error *error)
{
    if (page->size < pm4k_descriptor_get_offsets(page->descriptor_layout)->map_offset)
        return pm4k_fail(error, PM4K_ERR_FORMAT, "the page has only %zu of %d bytes", page->size,
                         PM4K_DESCRIPTOR_BYTES);
    uint32_t version = pm4k_load_le32(page->bytes + PM4K_DESCRIPTOR_VERSION_OFFSET);
    uint32_t global_line_count = pm4k_load_le32(page->bytes + PM4K_DESCRIPTOR_GLOBAL_LINES_OFFSET);
    uint32_t se_line_count = pm4k_load_le32(page->bytes + PM4K_DESCRIPTOR_SE_LINES_OFFSET);
    uint32_t se_count = pm4k_load_le32(page->bytes + PM4K_DESCRIPTOR_SE_COUNT_OFFSET);
    if (version != 1)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "the version is %u, and only version 1 is supported", version);
    if (global_line_count == 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "there are no global lines, so a sample would have no timestamp");
    if (global_line_count > MAX_LINES || se_line_count > MAX_LINES || se_count > PM4K_MAX_SE)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "%u global lines and %u lines for each of %u SEs exceed the limits of "
                         "%u lines and %d SEs",
                         global_line_count, se_line_count, se_count, MAX_LINES, PM4K_MAX_SE);
    *lines =
        (struct pm4k_lines){.global = (uint16_t)global_line_count, .se_count = (uint16_t)se_count};
    for (unsigned se = 0; se < se_count; se++)
        lines->se[se] = (uint16_t)se_line_count;
    return PM4K_OK;
}

static uint16_t load_map_word(const struct page *page, size_t offset)
{
    return (uint16_t)pm4k_load_le(page->bytes + offset, sizeof(uint16_t));
}

/* The map entry has the position of the first unit. Those of further units follow the map. */
static enum pm4k_status add_entry(struct page *page, size_t offset, struct pm4k_layout *layout,
                                  struct pm4k_error *error)
{
    const struct pm4k_descriptor_offsets *offsets =
        pm4k_descriptor_get_offsets(page->descriptor_layout);
    unsigned flags = load_map_word(page, offset) & ~offsets->position_mask;
    size_t index = layout->entry_count;
    struct pm4k_layout_entry entry = {.depth = flags & PM4K_MAP_32BIT ? 32 : 16};
    PM4K_TRY(pm4k_layout_add_entry(layout, &entry, error));
    if (flags & PM4K_MAP_GLOBAL) {
        uint32_t position = load_map_word(page, offset) & offsets->position_mask;
        if (position < PM4K_TIMESTAMP_WORDS)
            return pm4k_fail(error, PM4K_ERR_FORMAT, "counter %zu overlaps the timestamp", index);
        return pm4k_layout_add_column(layout, (struct pm4k_unit){PM4K_ALL, PM4K_ALL, PM4K_ALL, 0},
                                      position, error);
    }

    /* The array count is 0 on gfx9, where no counter is per array. */
    uint32_t array_count =
        flags & PM4K_MAP_PER_SA ? pm4k_load_le32(page->bytes + PM4K_DESCRIPTOR_SA_COUNT_OFFSET) : 1;
    uint32_t wgp_count =
        flags & PM4K_MAP_PER_WGP ? pm4k_load_le32(page->bytes + offsets->wgp_count_offset) : 1;
    if (!layout->lines.se_count || !array_count || array_count > MAX_ARRAYS || !wgp_count ||
        wgp_count > MAX_WGPS)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "counter %zu has an invalid topology of %u SEs, %u arrays and %u WGPs",
                         index, layout->lines.se_count, array_count, wgp_count);
    size_t extra_offset = page->used_size;
    page->used_size += 2 * (size_t)(array_count * wgp_count - 1);
    if (page->used_size > page->size)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "the unit positions of counter %zu exceed the page", index);
    for (uint16_t se = 0; se < layout->lines.se_count; se++) {
        for (uint32_t n = 0; n < array_count * wgp_count; n++) {
            struct pm4k_unit unit = {
                (int16_t)se, (int16_t)(flags & PM4K_MAP_PER_SA ? (int)(n / wgp_count) : PM4K_ALL),
                (int16_t)(flags & PM4K_MAP_PER_WGP ? (int)(n % wgp_count) : PM4K_ALL), 0};
            uint32_t position = load_map_word(page, n ? extra_offset + 2 * (n - 1) : offset) &
                                offsets->position_mask;
            PM4K_TRY(pm4k_layout_add_column(layout, unit, position, error));
        }
    }
    return PM4K_OK;
}

static enum pm4k_status read_map(struct page *page, struct pm4k_layout *layout,
                                 struct pm4k_error *error)
{
    const struct pm4k_descriptor_offsets *offsets =
        pm4k_descriptor_get_offsets(page->descriptor_layout);
    uint64_t count = pm4k_load_le64(page->bytes + offsets->entry_count_offset);
    size_t capacity = (page->size - offsets->map_offset) / 2;
    layout->xcc_count = pm4k_load_le32(page->bytes + offsets->xcc_count_offset);
    if (count == 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT, "the map has no counters");
    if (count > capacity)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "%" PRIu64 " counters exceed the map capacity of %zu", count, capacity);
    if (layout->xcc_count > PM4K_MAX_XCC)
        return pm4k_fail(error, PM4K_ERR_FORMAT, "%u XCCs exceed the limit of %d",
                         layout->xcc_count, PM4K_MAX_XCC);
    page->used_size = offsets->map_offset + 2 * (size_t)count;
    for (size_t i = 0; i < count; i++)
        PM4K_TRY(add_entry(page, offsets->map_offset + 2 * i, layout, error));
    return PM4K_OK;
}

static enum pm4k_status read_page(struct page *page, struct pm4k_layout **layout,
                                  struct pm4k_error *error)
{
    struct pm4k_lines lines;
    *layout = nullptr;
    page->size = pm4k_min(page->size, (size_t)PM4K_DESCRIPTOR_BYTES);
    PM4K_TRY(read_lines(page, &lines, error));
    PM4K_CLEANUP(pm4k_layout_free) struct pm4k_layout *result = pm4k_layout_new(&lines);
    if (!result)
        return pm4k_fail_memory(error);
    PM4K_TRY(read_map(page, result, error));
    *layout = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

enum pm4k_status pm4k_descriptor_parse(const void *bytes, size_t size,
                                       enum pm4k_descriptor_layout descriptor_layout,
                                       struct pm4k_layout **layout, struct pm4k_error *error)
{
    return read_page(&(struct page){bytes, size, descriptor_layout, 0}, layout, error);
}

bool pm4k_layout_has_overlap(const struct pm4k_layout *layout)
{
    uint8_t used_words[(PM4K_MAX_SE + 1) * MAX_LINES * PM4K_LINE_WORDS / 8] = {};
    for (size_t i = 0; i < layout->column_count; i++) {
        uint32_t word = layout->columns[i].word % (8 * sizeof used_words);
        if (used_words[word / 8] >> word % 8 & 1)
            return true;
        used_words[word / 8] |= 1U << word % 8;
    }
    return false;
}

/* Returns 1 if the page is zero after the map and no counters overlap, and 2 if the SE segment is
 * also filled from its first word, as every builder fills it. */
static unsigned score_layout(const struct page *page, const struct pm4k_layout *layout)
{
    if (!is_all_zero(page->bytes + page->used_size, page->size - page->used_size) ||
        pm4k_layout_has_overlap(layout))
        return 0;
    bool uses_ses = false;
    bool uses_start = false;
    for (size_t i = 0; i < layout->column_count; i++) {
        uses_ses |= layout->columns[i].se >= 0;
        uses_start |= layout->columns[i].word == PM4K_LINE_WORDS * (uint32_t)layout->lines.global;
    }
    return uses_start == uses_ses ? 2 : 1;
}

/* A corrupt page of one layout is often valid in the other, and must not be parsed as that. */
static bool is_misdetected(const struct page *page, const struct pm4k_layout *layout)
{
    if (page->descriptor_layout == PM4K_DESCRIPTOR_NEW)
        return pm4k_layout_has_overlap(layout);
    size_t count_offset = pm4k_descriptor_get_offsets(PM4K_DESCRIPTOR_NEW)->entry_count_offset;
    return !is_all_zero(page->bytes + page->used_size, page->size - page->used_size) &&
           page->size >= count_offset + sizeof(uint64_t) &&
           pm4k_load_le64(page->bytes + count_offset) - 1 < PM4K_DESCRIPTOR_BYTES / 2;
}

enum pm4k_status pm4k_descriptor_parse_candidates(const uint8_t *bytes, size_t size,
                                                  const struct pm4k_recording_options *options,
                                                  struct layout_sources *sources,
                                                  struct pm4k_error *error)
{
    struct pm4k_layout **candidates = sources->descriptor;
    struct pm4k_error errors[2];
    unsigned scores[2];
    for (size_t i = 0; i < 2; i++) {
        struct page page = {bytes, size, i, 0};
        if (read_page(&page, &candidates[i], &errors[i]) == PM4K_ERR_MEMORY)
            return pm4k_fail_memory(error);
        scores[i] = candidates[i] ? score_layout(&page, candidates[i]) : 0;
        if (candidates[i] && !options->has_descriptor_layout &&
            is_misdetected(&page, candidates[i])) {
            pm4k_error_set(&errors[i], PM4K_ERR_FORMAT, "%s",
                           i ? "counters overlap" : "nonzero bytes follow the map");
            errors[i].hint = PM4K_HINT_DESCRIPTOR_LAYOUT;
            pm4k_layout_free(pm4k_steal_pointer(&candidates[i]));
        }
    }
    bool is_explicit = options->has_descriptor_layout;
    size_t selected = is_explicit ? options->descriptor_layout
                                  : scores[PM4K_DESCRIPTOR_NEW] > scores[PM4K_DESCRIPTOR_OLD];
    if (is_explicit && !candidates[selected])
        return pm4k_fail_with_hint(
            error, PM4K_ERR_FORMAT,
            candidates[!selected] ? PM4K_HINT_DESCRIPTOR_LAYOUT : PM4K_HINT_NONE,
            "bad descriptor: %s%s", errors[selected].message,
            candidates[!selected] ? "; it is valid in the other layout" : "");
    sources->had_two_candidates = !is_explicit && candidates[0] && candidates[1];
    if (is_explicit || scores[0] != scores[1]) {
        pm4k_layout_free(candidates[!selected]);
        candidates[!selected] = nullptr;
    }
    if (candidates[0] || candidates[1])
        return PM4K_OK;
    if (strcmp(errors[0].message, errors[1].message) == 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT, "bad descriptor: %s", errors[0].message);
    return pm4k_fail_with_hint(error, PM4K_ERR_FORMAT, pm4k_max(errors[0].hint, errors[1].hint),
                               "bad descriptor: in the old layout, %s; in the new layout, %s",
                               errors[0].message, errors[1].message);
}

enum pm4k_status pm4k_descriptor_parse_best(const void *bytes, size_t size,
                                            struct pm4k_layout *layouts[2],
                                            struct pm4k_error *error)
{
    struct layout_sources sources = {};
    const enum pm4k_status status = pm4k_descriptor_parse_candidates(
        bytes, size, &(struct pm4k_recording_options){}, &sources, error);
    layouts[0] = sources.descriptor[0];
    layouts[1] = sources.descriptor[1];
    return status;
}

bool pm4k_is_descriptor(const uint8_t *bytes, size_t size)
{
    bool found = false;
    for (size_t descriptor_layout = 0;
         descriptor_layout < 2 && !found && size >= PM4K_DESCRIPTOR_BYTES; descriptor_layout++) {
        struct pm4k_layout *layout;
        struct page page = {bytes, size, descriptor_layout, 0};
        /* A driver's header can start like a descriptor, but samples follow it. */
        found = read_page(&page, &layout, nullptr) == PM4K_OK &&
                is_all_zero(bytes + page.used_size, page.size - page.used_size);
        pm4k_layout_free(layout);
    }
    return found;
}
