/* Derives the counters of an SPM plan from the words of its mux RAMs. */
#include "mux_input.h"

#include <stdlib.h>
#include <string.h>

constexpr uint32_t PERF_MODE_BITS = 0xFFU << 24; /* of a packed select */

struct parser {
    struct recovery *recovery;
    struct pending_plan *pending;
    bool is_started;
    bool has_zero_half; /* aqlprofile's 32-bit SQ mode, in which the word of an upper half is 0 */
    struct mux_segment segment;
    size_t first_counter; /* of the segment */
};

static struct pm4k_packet_ref get_word_writer(const struct parser *parser, uint32_t position)
{
    const struct pm4k_register_entry *dword =
        position < parser->segment.word_count ? parser->segment.dwords[position / 2] : nullptr;
    return dword ? get_entry_writer(dword) : parser->pending->execution.start;
}

static uint32_t get_word_key(const struct mux_segment *segment, uint32_t position)
{
    return (segment->se < 0) << 8 |
           pm4k_mux_unpack(segment->format, segment->words[position]).block;
}

#define REPORT_MUX_WORD(parser, kind, severity, position, format, ...)                           \
    pm4k_recovery_report_error(                                                                  \
        (parser)->recovery, (parser)->pending,                                                   \
        (struct setup_error){kind, severity, get_word_key(&(parser)->segment, position),         \
                             get_word_writer(parser, position)},                                 \
        "%s mux word %u (0x%04x) " format, (parser)->segment.se < 0 ? "global" : "SE", position, \
        (parser)->segment.words[position], __VA_ARGS__)

static bool uses_unlisted_block(const struct recovery *recovery)
{
    for (size_t i = 0; i < recovery->perfmon->block_count; i++)
        if (recovery->spm.select_masks[i] && recovery->blocks[i].lanes == PM4K_LANES_NONE)
            return true;
    return false;
}

/* Returns false if the chip has no register for the slot. */
static bool check_input_exists(struct parser *parser, uint32_t position,
                               const struct mux_input *input)
{
    struct recovery *recovery = parser->recovery;
    const struct pm4k_block *block = input->block;
    if (!input->select && !pm4k_block_get_lane(block, input->slot).address) {
        REPORT_MUX_WORD(parser, SETUP_ERROR_ABSENT_COUNTER,
                        get_severity(pm4k_recovery_is_generation_certain(recovery)), position,
                        "reads slot %u of %s, which has at most %u SPM slots\n"
                        "more events were requested than the block has counters",
                        input->slot, block->name, block->spm_slot_count);
        return false;
    }
    const bool is_absent =
        input->unit.instance >=
            (int)pm4k_recovery_get_instance_count(recovery, block, PM4K_KIND_SPM) &&
        pm4k_recovery_report_absent_instance(recovery, parser->pending, block, input->unit.instance,
                                             "a mux word reads", get_word_writer(parser, position));
    if (!is_absent && input->slot >= block->spm_slot_count)
        REPORT_MUX_WORD(parser, SETUP_ERROR_ABSENT_COUNTER, PM4K_WARNING, position,
                        "reads slot %u of %s, of which only %u are known to support SPM\n"
                        "more events were requested than the block has counters",
                        input->slot, block->name, block->spm_slot_count);
    return true;
}

/* Readers expect an upper half one line after its lower half. */
static void join_upper_half(struct parser *parser, uint32_t position, const struct mux_input *upper)
{
    for (size_t i = parser->pending->counters.count; i-- > parser->first_counter;) {
        struct pm4k_counter *lower = &parser->pending->counters.items[i].counter;
        if (lower->position + 0U + PM4K_LINE_WORDS < position)
            break;
        if (lower->position + 0U + PM4K_LINE_WORDS == position && lower->slot == upper->slot &&
            lower->block == upper->block &&
            memcmp(&lower->unit, &upper->unit, sizeof lower->unit) == 0) {
            lower->high_position = (uint16_t)position;
            lower->depth = 32;
            lower->low_half_only = false;
            return;
        }
    }
    REPORT_MUX_WORD(
        parser, SETUP_ERROR_NO_MUX_WORD, PM4K_WARNING, position,
        "is the upper half of %s slot %u, but the word one line before is not its lower "
        "half\nthe even and odd lines were filled independently, so readers cannot join "
        "the halves",
        upper->block->name, upper->slot);
}

static struct deviation make_counter_deviation(enum property property,
                                               const struct recovered_counter *added)
{
    return (struct deviation){.property = property,
                              .block = added->counter.block,
                              .unit = added->counter.unit,
                              .event = (int16_t)added->counter.event,
                              .writer = added->origin.select};
}

/* Checks the masks and modifiers in the bits of a select that are neither events nor the mode. */
static void check_select_bits(struct parser *parser, const struct mux_input *input,
                              const struct recovered_counter *added)
{
    const struct pm4k_block *block = input->block;
    const uint32_t value = input->select->value;
    const uint32_t mask = block->lanes == PM4K_LANES_PACKED
                              ? PERF_MODE_BITS
                              : ~PM4K_SPM_MODE_MASK & UINT32_MAX << block->event_bits;
    if (!((value ^ block->spm_select) & mask))
        return;
    struct deviation deviation = make_counter_deviation(PROPERTY_SELECT, added);
    deviation.expected = (value & ~mask) | (block->spm_select & mask);
    deviation.actual = value;
    pm4k_recovery_add_deviation(parser->recovery, parser->pending, deviation);
}

static void add_counter(struct parser *parser, uint32_t position, const struct mux_input *input)
{
    struct pending_plan *pending = parser->pending;
    if (!pm4k_recovery_check_allocation(parser->recovery,
                                        pm4k_vector_reserve(&pending->counters, 1)))
        return;
    /* Copying a temporary would stall on its narrow stores, for each of thousands of counters. */
    struct recovered_counter *added = &pending->counters.items[pending->counters.count++];
    struct pm4k_counter *counter = &added->counter;
    *counter = (struct pm4k_counter){.depth = 16};
    counter->block = input->block;
    counter->unit = input->unit;
    counter->event = (uint16_t)input->event;
    counter->slot = (uint8_t)input->slot;
    counter->low_half_only =
        input->mode != PM4K_SPM_MODE_16_CLAMPED || input->block->lanes == PM4K_LANES_WIDE;
    counter->position = (uint16_t)position;
    added->origin.select = get_entry_writer(input->select);
    added->origin.mux = get_word_writer(parser, position);
    added->spm_mode = (uint8_t)input->mode;
    check_select_bits(parser, input, added);
}

static void report_repeated_word(struct parser *parser, uint32_t position,
                                 struct pm4k_mux_source source, const struct mux_input *input)
{
    const bool is_renumbered =
        input->block->lanes == PM4K_LANES_PACKED &&
        (input->slot + input->is_upper_half != source.counter ||
         input->block != pm4k_mux_segment_find_block(&parser->segment, source));
    if (is_renumbered)
        pm4k_setup_set(&parser->pending->plan->setup, PM4K_SET_REPEAT_MUX_COUNTERS, true);
    if (source.instance == 0 || !is_renumbered)
        REPORT_MUX_WORD(parser, SETUP_ERROR_REPEATED_WORD, PM4K_WARNING, position,
                        "repeats an earlier word, and is interpreted as %s slot %u\n%s",
                        input->block->name, input->slot,
                        is_renumbered
                            ? "Mesa 26.1 numbers each register's counters from 0, so both "
                              "positions may contain the first one's counts"
                            : "two events were assigned one slot, or an instance overflowed");
}

/* One mux word reads several copies of a select: one in each SE that shares the RAM, or one in each
 * SIMD of a WGP. */
static void check_select_copies(struct parser *parser, const struct mux_input *input,
                                const struct pm4k_register_entry *select)
{
    struct recovery *recovery = parser->recovery;
    const bool is_per_se = parser->segment.shared_se_count != 0;
    const int copy_count =
        is_per_se ? parser->segment.shared_se_count
                  : (int)pm4k_block_count_select_writes(parser->segment.addressing, input->block);
    if (copy_count == 1 || select->grbm_index == PM4K_INDEX_ALL ||
        (is_per_se && !recovery->has_se_selects))
        return;
    for (int i = 0; i < copy_count; i++) {
        const struct pm4k_register_entry *copy = pm4k_recovery_get_select(
            recovery, select->address,
            is_per_se ? replace_index_se(input->grbm_index, i) : input->grbm_index + (uint32_t)i);
        if (copy && select == input->select)
            pm4k_recovery_record_route(recovery, input->block, input->slot, copy);
        if (!copy || copy->value != select->value)
            pm4k_recovery_report_partial_select(recovery, parser->pending, input->block, select,
                                                copy, is_per_se ? "SE" : "SIMD", i);
    }
}

static void read_word(struct parser *parser, uint32_t position)
{
    struct recovery *recovery = parser->recovery;
    const uint16_t word = parser->segment.words[position];
    const struct pm4k_mux_source source = pm4k_mux_unpack(parser->segment.format, word);
    const struct pm4k_block *block = pm4k_mux_segment_find_block(&parser->segment, source);
    const unsigned repeat_count = recovery->repeat_counts[word];
    struct mux_input input;
    const bool is_found =
        pm4k_mux_segment_find_input(&parser->segment, block, source, repeat_count, &input);
    if (word == 0 && (!is_found || repeat_count || position / PM4K_LINE_WORDS % 2))
        return; /* filler, unless it is the first and block 0 has a select */
    if (!block) {
        REPORT_MUX_WORD(parser, SETUP_ERROR_ABSENT_COUNTER,
                        get_severity(!uses_unlisted_block(recovery)), position,
                        "reads block %u, which is not known to support SPM on %s\n"
                        "the block number is that of another generation or of the other mux RAM",
                        source.block, pm4k_recovery_get_chip_name(recovery));
        return;
    }
    recovery->routed_blocks |= UINT64_C(1) << input.block->index;
    if (!check_input_exists(parser, position, &input))
        return;
    if (!is_found) {
        char unit[UNIT_TEXT_SIZE];
        REPORT_MUX_WORD(parser, SETUP_ERROR_NO_SELECT, get_severity(parser->is_started), position,
                        "reads slot %u of %s %s, but no select enables an SPM mode for it\n"
                        "the select is missing, or was written to another unit or slot",
                        input.slot, block->name, pm4k_unit_format(input.unit, unit));
        return;
    }
    recovery->repeat_counts[word] += repeat_count < UINT8_MAX;
    parser->pending->used_blocks |= UINT64_C(1) << input.block->index;
    pm4k_recovery_record_route(recovery, input.block, input.slot, input.select);
    if (repeat_count)
        report_repeated_word(parser, position, source, &input);
    if (input.is_upper_half) {
        join_upper_half(parser, position, &input);
        return;
    }
    check_select_copies(parser, &input, input.select);
    if (input.mode_select != input.select)
        check_select_copies(parser, &input, input.mode_select);
    add_counter(parser, position, &input);
}

/* Both SQ modes of aqlprofile program 32-bit counting, so only the mux words distinguish them. */
static void detect_sq_mode(struct parser *parser)
{
    struct mux_segment *segment = &parser->segment;
    const struct pm4k_block *sq = pm4k_block_find(parser->recovery->chip, "SQ");
    uint64_t counters = 0;
    uint64_t selected = 0;
    for (uint32_t i = 0; i < segment->word_count; i++) {
        struct pm4k_mux_source source = pm4k_mux_unpack(segment->format, segment->words[i]);
        counters |= (uint64_t)(source.block == sq->mux_block) << source.counter;
        parser->has_zero_half |= segment->words[i] == 0;
    }
    for (unsigned slot = 0; slot < sq->row_count; slot++)
        selected |= (uint64_t)(parser->recovery->spm.select_masks[sq->index] >> 2 * slot & 1)
                    << slot;
    parser->has_zero_half &= counters != 0;
    segment->is_16bit_sq = counters && counters == selected && !parser->has_zero_half;

    struct pm4k_setup *setup = &parser->pending->plan->setup;
    if (counters)
        pm4k_setup_set(setup, PM4K_SET_SQ_32BIT, !segment->is_16bit_sq);
    parser->pending->execution.option_writers[PM4K_SET_SQ_32BIT] = get_word_writer(parser, 0);
    if (parser->has_zero_half || (segment->is_16bit_sq && counters > 1))
        setup->builder = PM4K_BUILDER_AQLPROFILE;
    else if (counters && !segment->is_16bit_sq && !setup->builder)
        setup->builder = PM4K_BUILDER_DEFAULT;
}

/* A 16-bit slot in a 32-bit mode wraps where it should saturate. */
static void check_mode(struct parser *parser, const struct recovered_counter *added)
{
    const struct pm4k_counter *counter = &added->counter;
    const bool counts_32_bits = counter->depth == 32 || counter->block->lanes == PM4K_LANES_WIDE;
    if (added->spm_mode == (counts_32_bits ? PM4K_SPM_MODE_32_CLAMPED : PM4K_SPM_MODE_16_CLAMPED))
        return;
    struct pm4k_addressing addressing = parser->segment.addressing;
    addressing.is_legacy = false;
    struct deviation deviation = make_counter_deviation(PROPERTY_MODE, added);
    deviation.expected = pm4k_counter_get_spm_mode(addressing, counter);
    deviation.actual = added->spm_mode;
    if (deviation.actual != deviation.expected)
        pm4k_recovery_add_deviation(parser->recovery, parser->pending, deviation);
}

static void finish_counters(struct parser *parser)
{
    const struct mux_segment *segment = &parser->segment;
    uint32_t zero_position = 0;
    for (size_t i = parser->first_counter; i < parser->pending->counters.count; i++) {
        struct pm4k_counter *counter = &parser->pending->counters.items[i].counter;
        check_mode(parser, &parser->pending->counters.items[i]);
        if (counter->block->lanes != PM4K_LANES_WIDE || !counter->low_half_only)
            continue;
        /* The zero words are in the order of their counters, but not always one line after them. */
        while (zero_position < segment->word_count && segment->words[zero_position] != 0)
            zero_position++;
        if (parser->has_zero_half && zero_position < segment->word_count)
            counter->high_position = (uint16_t)zero_position++;
        if (segment->is_16bit_sq && counter->slot > 0)
            REPORT_MUX_WORD(
                parser, SETUP_ERROR_NO_SELECT, PM4K_WARNING, counter->position,
                "is intended for SQ slot %u, but reads half of slot %u, which counts in "
                "32 bits\naqlprofile's 16-bit SQ mode is correct only for slot 0",
                counter->slot, counter->slot / 2U);
    }
}

static void read_segment(struct parser *parser, int se, uint32_t line_count)
{
    struct mux_segment *segment = &parser->segment;
    const uint16_t filler = pm4k_mux_get_filler_word(segment->format);
    pm4k_mux_segment_load(segment, se, line_count);
    parser->first_counter = parser->pending->counters.count;
    if (se >= 0 && segment->format == PM4K_MUX_GFX9)
        detect_sq_mode(parser);

    bool is_zero_a_source = segment->format != PM4K_MUX_GFX9;
    for (uint32_t i = 0; i < segment->word_count; i++) {
        const uint16_t word = segment->words[i];
        if (word == 0 ? is_zero_a_source
                      : word != filler && !pm4k_mux_is_timestamp(segment->format, word))
            read_word(parser, i);
        is_zero_a_source &= word != 0 || i / PM4K_LINE_WORDS % 2;
    }
    for (uint32_t i = 0; i < segment->word_count; i++)
        parser->recovery->repeat_counts[segment->words[i]] = 0;
    finish_counters(parser);
}

/* The global segment must be loaded. */
static void check_timestamp(struct parser *parser)
{
    const struct mux_segment *segment = &parser->segment;
    for (uint32_t i = 0; i < PM4K_TIMESTAMP_WORDS; i++) {
        const uint16_t expected = pm4k_mux_get_timestamp_word(segment->format, i);
        const uint16_t actual = i < segment->word_count ? segment->words[i] : 0;
        if (actual != expected) {
            pm4k_recovery_add_deviation(parser->recovery, parser->pending,
                                        (struct deviation){.property = PROPERTY_TIMESTAMP,
                                                           .subject = i,
                                                           .expected = expected,
                                                           .actual = actual,
                                                           .writer = get_word_writer(parser, i)});
            return;
        }
    }
}

/* The block, the slot and the unit, in 6, 7, 4, 2, 6 and 6 bits. */
static uint32_t get_sort_key(const struct pm4k_counter *counter)
{
    const struct pm4k_unit unit = counter->unit;
    return (uint32_t)counter->block->index << 25 | (uint32_t)counter->slot << 18 |
           (uint32_t)(unit.se + 1) << 14 | (uint32_t)(unit.sa + 1) << 12 |
           (uint32_t)(unit.wgp + 1) << 6 | (uint32_t)unit.instance;
}

/* A stable radix sort of the upper halves of `keys`. `scratch` has as many elements. */
static void sort_keys(uint64_t *keys, uint64_t *scratch, size_t count)
{
    for (unsigned shift = 32; shift < 64; shift += 8) {
        uint32_t offsets[257] = {};
        for (size_t i = 0; i < count; i++)
            offsets[(uint8_t)(keys[i] >> shift) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            offsets[digit] += offsets[digit - 1];
        for (size_t i = 0; i < count; i++)
            scratch[offsets[(uint8_t)(keys[i] >> shift)]++] = keys[i];
        memcpy(keys, scratch, count * sizeof *keys);
    }
}

/* Makes the order of the counters independent of their positions. */
static bool sort_counters(struct pending_plan *pending)
{
    const size_t count = pending->counters.count;
    if (count < 2)
        return true;
    PM4K_AUTO_FREE uint64_t *keys = malloc(2 * count * sizeof *keys);
    if (!keys || !pm4k_vector_reserve(&pending->counters, count))
        return false;
    struct recovered_counter *counters = pending->counters.items;
    for (size_t i = 0; i < count; i++)
        keys[i] = (uint64_t)get_sort_key(&counters[i].counter) << 32 | i;
    sort_keys(keys, keys + count, count);
    memcpy(counters + count, counters, count * sizeof *counters);
    for (size_t i = 0; i < count; i++)
        counters[i] = counters[count + (uint32_t)keys[i]];
    return true;
}

static void finish_plan(struct recovery *recovery, struct pending_plan *pending, bool is_started)
{
    struct pm4k_plan *plan = pending->plan;
    if (!pm4k_recovery_check_allocation(recovery, sort_counters(pending)))
        return;
    pm4k_recovery_resolve_chip(recovery, pending);
    pm4k_recovery_check_delays(recovery, pending);
    for (size_t i = 0; plan->setup.builder == PM4K_BUILDER_RADV && i < plan->counter_count; i++)
        if (plan->counters[i].depth == 32 && !plan->setup.values[PM4K_SET_LEGACY_ADDRESSING])
            plan->setup.builder = PM4K_BUILDER_DEFAULT;
    if (pm4k_recovery_get_topology(recovery).xcc_count > 1)
        ADD_NOTE(recovery, plan, "the XCC count is unknown, because an SPM stream omits it");
    else
        pm4k_setup_set(&plan->setup, PM4K_SET_XCC, 1);
    if (!is_started)
        ADD_NOTE(recovery, plan, "the capture ends before this setup is started");
}

void pm4k_recover_spm(struct recovery *recovery, struct pending_plan *pending, bool is_started)
{
    uint16_t words[MAX_MUX_WORDS];
    const struct pm4k_register_entry *dwords[MAX_MUX_WORDS / 2];
    struct parser parser = {.recovery = recovery,
                            .pending = pending,
                            .is_started = is_started,
                            .segment = {.recovery = recovery,
                                        .addressing = {recovery->chip, PM4K_KIND_SPM, false, 0},
                                        .format = recovery->perfmon->mux_format,
                                        .words = words,
                                        .dwords = dwords}};
    const struct pm4k_lines *lines = &pending->plan->lines;
    const bool shares_ram = pm4k_recover_lines(recovery, pending, is_started);
    if (parser.segment.format != PM4K_MUX_GFX9)
        pm4k_mux_segment_detect_addressing(&parser.segment, pending);
    read_segment(&parser, PM4K_ALL, lines->global);
    check_timestamp(&parser);
    parser.segment.shared_se_count = shares_ram ? lines->se_count : 0;
    for (int se = 0; se < (shares_ram ? 1 : lines->se_count); se++)
        read_segment(&parser, se, lines->se[se]);
    pm4k_recovery_check_routes(recovery, pending, is_started, shares_ram);
    if (recovery->listener.on_plan)
        finish_plan(recovery, pending, is_started);
}
