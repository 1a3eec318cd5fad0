/* Finds the select behind an SPM mux word, and the addressing that a stream uses. */
#include "mux_input.h"

#include <string.h>

constexpr size_t MAX_ADDRESSINGS = 8;
constexpr size_t MUX_COUNTER_COUNT = 64;

void pm4k_mux_segment_load(struct mux_segment *segment, int se, uint32_t line_count)
{
    const uint16_t filler = pm4k_mux_get_filler_word(segment->format);
    segment->se = se;
    segment->word_count = line_count * PM4K_LINE_WORDS;
    if (!pm4k_recovery_consume_budget(segment->recovery, (size_t)16 * segment->word_count))
        segment->word_count = 0;
    for (uint32_t i = 0; i < segment->word_count; i += 2) {
        const struct pm4k_register_entry *dword =
            pm4k_recovery_get_mux_dword(segment->recovery, se, i / 2);
        segment->dwords[i / 2] = dword;
        bool is_known = dword && pm4k_register_entry_is_known(dword);
        segment->words[i] = is_known ? (uint16_t)dword->value : filler;
        segment->words[i + 1] = is_known ? (uint16_t)(dword->value >> 16) : filler;
    }
}

const struct pm4k_block *pm4k_mux_segment_find_block(struct mux_segment *segment,
                                                     struct pm4k_mux_source source)
{
    const struct pm4k_block **block = &segment->recovery->mux_blocks[segment->se < 0][source.block];
    if (!*block)
        *block = pm4k_block_find_by_mux_number(segment->recovery->chip, segment->se < 0,
                                               source.block, nullptr);
    return *block;
}

const struct pm4k_register_entry *pm4k_recovery_get_select(const struct recovery *recovery,
                                                           uint32_t address, uint32_t grbm_index)
{
    const struct pm4k_register_entry *select =
        address ? pm4k_state_get_unit_entry(recovery->state, address, grbm_index, FIRST_XCC_MASK)
                : nullptr;
    return select && pm4k_register_entry_is_known(select) ? select : nullptr;
}

static unsigned get_mode(const struct pm4k_register_entry *select)
{
    return select ? (select->value & PM4K_SPM_MODE_MASK) >> PM4K_SPM_MODE_SHIFT : 0;
}

/* `slot` is the one that the mux word reads, which may be the upper half of the slot before it. */
static bool resolve_slot(const struct recovery *recovery, unsigned slot, struct mux_input *input)
{
    const struct pm4k_block *block = input->block;
    const bool is_paired = block->lanes != PM4K_LANES_WIDE;
    struct pm4k_lane lane = pm4k_block_get_lane(block, is_paired ? slot & ~1U : slot);
    const struct pm4k_register_entry *select =
        pm4k_recovery_get_select(recovery, lane.address, input->grbm_index);
    const struct pm4k_register_entry *mode_select = select;
    if (select && block->lanes == PM4K_LANES_PACKED && slot % PACKED_SLOT_COUNT >= 2) {
        /* The first select enables the whole row. Only on gfx9 does the second have a mode. */
        const struct pm4k_register_entry *first = pm4k_recovery_get_select(
            recovery, pm4k_block_get_rows(block)[slot / PACKED_SLOT_COUNT].select,
            input->grbm_index);
        mode_select = get_mode(first) && get_mode(select) ? select : first;
    }
    const bool is_upper_half = is_paired && slot % 2 && is_32bit_mode(get_mode(mode_select));
    if (is_paired && slot % 2 && !is_upper_half) {
        lane = pm4k_block_get_lane(block, slot);
        if (block->lanes == PM4K_LANES_SINGLE)
            select = mode_select =
                pm4k_recovery_get_select(recovery, lane.address, input->grbm_index);
    }
    if (!lane.address || !get_mode(mode_select))
        return false;
    input->slot = slot - is_upper_half;
    input->is_upper_half |= is_upper_half;
    input->select = select;
    input->mode_select = mode_select;
    input->mode = get_mode(mode_select);
    input->event = pm4k_bits(select->value, lane.lsb, lane.width);
    return true;
}

/* Returns false if `source` selects no unit. */
static bool init_input(const struct mux_segment *segment, const struct pm4k_block *block,
                       struct pm4k_mux_source source, struct mux_input *input)
{
    const bool has_halves = block->lanes == PM4K_LANES_WIDE && !segment->is_16bit_sq;
    input->block = block;
    input->slot = has_halves ? source.counter / 2U : source.counter;
    input->is_upper_half = has_halves && source.counter % 2;
    input->select = nullptr;
    const bool is_valid = pm4k_unit_decode_mux_source(
        segment->addressing, block, segment->shared_se_count ? PM4K_ALL : segment->se, source,
        &input->unit);
    /* Drivers differ in how they address the levels that a block does not have. */
    input->grbm_index =
        get_first_unit_index(pm4k_unit_encode_grbm_index(segment->addressing, block, input->unit));
    return is_valid;
}

/* A word of a shared RAM is resolved in the first SE that has its select. */
static bool resolve_input(const struct mux_segment *segment, unsigned slot, struct mux_input *input)
{
    if (resolve_slot(segment->recovery, slot, input))
        return true;
    for (int se = 1; se < segment->shared_se_count; se++) {
        input->grbm_index = replace_index_se(input->grbm_index, se);
        if (resolve_slot(segment->recovery, slot, input))
            return true;
    }
    return false;
}

/* Mesa 26.1 numbers the counters of each row from 0, and gives two blocks the same number. Each
 * repeat of a word then refers to the next of those counters that has a select. */
[[gnu::cold]] static bool find_repeated_input(const struct mux_segment *segment,
                                              const struct pm4k_block *block,
                                              struct pm4k_mux_source source, unsigned repeat_count,
                                              struct mux_input *input)
{
    bool is_found = false;
    for (; block; block = pm4k_block_find_by_mux_number(segment->recovery->chip, segment->se < 0,
                                                        source.block, block)) {
        struct mux_input next;
        const bool is_valid = init_input(segment, block, source, &next);
        const bool may_repeat = segment->format != PM4K_MUX_GFX9 &&
                                block->lanes == PM4K_LANES_PACKED &&
                                source.counter < PACKED_SLOT_COUNT;
        for (unsigned slot = next.slot; is_valid && resolve_input(segment, slot, &next);
             slot += PACKED_SLOT_COUNT) {
            *input = next;
            is_found = true;
            if (repeat_count-- == 0)
                return true;
            if (!may_repeat)
                break;
            next.is_upper_half = false;
        }
    }
    return is_found;
}

bool pm4k_mux_segment_find_input(const struct mux_segment *segment, const struct pm4k_block *block,
                                 struct pm4k_mux_source source, unsigned repeat_count,
                                 struct mux_input *input)
{
    if (!block)
        return false;
    if (init_input(segment, block, source, input) && !repeat_count &&
        resolve_input(segment, input->slot, input))
        return true;
    return find_repeated_input(segment, block, source, repeat_count, input);
}

/* The evidence for one addressing. */
struct addressing_score {
    struct pm4k_addressing addressing;
    int select_count;  /* the selects that words read, minus those that are missing */
    int ordered_count; /* the words whose instance follows that of the previous word */
    bool is_distinct;  /* the other addressing would encode some unit differently */
    int16_t next_instances[MUX_COUNTER_COUNT];
};

static bool depends_on_addressing(const struct pm4k_block *block)
{
    return block->flags & (PM4K_BLOCK_PER_CU | PM4K_BLOCK_INTERLEAVED) ||
           block->scope == PM4K_SCOPE_WGP || block->mux_block != block->legacy_mux_block;
}

static bool is_encoded_differently(struct pm4k_addressing addressing, const struct mux_input *input)
{
    struct pm4k_addressing other = addressing;
    other.is_legacy = !other.is_legacy;
    const struct pm4k_mux_source sources[] = {
        pm4k_unit_encode_mux_source(addressing, input->block, input->unit),
        pm4k_unit_encode_mux_source(other, input->block, input->unit)};
    return memcmp(&sources[0], &sources[1], sizeof sources[0]) != 0 ||
           input->block->scope == PM4K_SCOPE_WGP ||
           pm4k_unit_encode_grbm_index(addressing, input->block, input->unit) !=
               pm4k_unit_encode_grbm_index(other, input->block, input->unit);
}

static void score_word(struct mux_segment *segment, const struct pm4k_block *block,
                       struct pm4k_mux_source source, struct addressing_score *score)
{
    struct mux_input input;
    segment->addressing = score->addressing;
    if (!pm4k_mux_segment_find_input(segment, block, source, 0, &input) ||
        pm4k_unit_encode_mux_source(score->addressing, input.block, input.unit).block !=
            source.block) {
        score->select_count--;
        return;
    }
    score->select_count++;
    const unsigned write_count = pm4k_block_count_select_writes(score->addressing, input.block);
    for (unsigned i = 1; i < write_count; i++) {
        const struct pm4k_register_entry *copy = pm4k_recovery_get_select(
            segment->recovery, input.select->address, input.grbm_index + i);
        score->select_count += copy ? copy != input.select : -1;
    }
    score->is_distinct = score->is_distinct || is_encoded_differently(score->addressing, &input);
    if (input.block->flags & PM4K_BLOCK_INTERLEAVED) {
        score->ordered_count += score->next_instances[source.counter] == input.unit.instance;
        score->next_instances[source.counter] = (int16_t)(input.unit.instance + 1);
    }
}

static void add_channel_count(struct addressing_score *scores, size_t *count,
                              const struct pm4k_block *block, unsigned channel_count)
{
    bool is_new = channel_count != block->spm_instance_count && channel_count % 2 == 0;
    for (size_t i = 0; i < *count; i++)
        is_new &= scores[i].addressing.l2_channel_count != channel_count;
    if (is_new && *count < MAX_ADDRESSINGS)
        scores[(*count)++].addressing = (struct pm4k_addressing){
            scores->addressing.chip, PM4K_KIND_SPM, false, (uint8_t)channel_count};
}

static uint64_t get_channel_counts(struct recovery *recovery, const struct pm4k_block *l2)
{
    if (recovery->l2_chips == recovery->candidate_chips)
        return recovery->l2_channel_counts;
    recovery->l2_chips = recovery->candidate_chips;
    recovery->l2_channel_counts = 0;
    for (pm4k_chip_set chips = recovery->l2_chips; chips; chips &= chips - 1) {
        const struct pm4k_block *block =
            pm4k_block_find(pm4k_chip_get(pm4k_count_trailing_zeros(chips)), l2->name);
        recovery->l2_channel_counts |= UINT64_C(1) << (block ?: l2)->spm_instance_count % 64;
    }
    return recovery->l2_channel_counts;
}

/* The mux numbering of the L2 depends on its channel count, which differs between the candidate
 * chips and between the products of one chip. `segment` is the global RAM. */
static void add_channel_counts(struct mux_segment *segment, struct addressing_score *scores,
                               size_t *count)
{
    const struct pm4k_block *l2 = nullptr;
    uint32_t instances = 0;
    for (uint32_t i = 0; i < segment->word_count; i++) {
        const struct pm4k_mux_source source = pm4k_mux_unpack(segment->format, segment->words[i]);
        const struct pm4k_block *block = pm4k_mux_segment_find_block(segment, source);
        if (block && block->flags & PM4K_BLOCK_INTERLEAVED) {
            l2 = block;
            instances |= 1U << source.instance;
        }
    }
    for (uint64_t counts = l2 ? get_channel_counts(segment->recovery, l2) : 0; counts;
         counts &= counts - 1)
        add_channel_count(scores, count, l2, pm4k_count_trailing_zeros(counts));
    if (l2 && !(instances & (instances + 1)))
        add_channel_count(scores, count, l2, pm4k_count_trailing_zeros(instances + UINT64_C(1)));
}

static int compare_scores(const struct addressing_score *a, const struct addressing_score *b)
{
    return pm4k_compare(a->select_count, b->select_count)
               ?: pm4k_compare(a->ordered_count, b->ordered_count);
}

static const struct addressing_score *find_best_score(const struct addressing_score *scores,
                                                      size_t count)
{
    const struct addressing_score *best = scores;
    for (size_t i = 1; i < count; i++)
        best = compare_scores(&scores[i], best) > 0 ? &scores[i] : best;
    return best;
}

/* Removes the addressings that are clearly worse than the best, and returns how many remain. The
 * order of the words is weak evidence, which only decides between channel counts. */
static size_t prune_scores(struct addressing_score *scores, size_t count)
{
    constexpr int DECISIVE_MARGIN = 8;
    const struct addressing_score *best = find_best_score(scores, count);
    const int min_select_count = best->select_count - DECISIVE_MARGIN;
    const int min_ordered_count =
        best->addressing.is_legacy ? 0 : best->ordered_count - DECISIVE_MARGIN;
    size_t remaining_count = 0;
    for (size_t i = 0; i < count; i++)
        if (scores[i].select_count >= min_select_count &&
            (scores[i].addressing.is_legacy || scores[i].ordered_count >= min_ordered_count))
            scores[remaining_count++] = scores[i];
    return remaining_count;
}

/* Returns whether words of the segment can distinguish the remaining addressings. The channel count
 * matters only in the global RAM. */
static bool is_undecided(const struct addressing_score *scores, size_t count, bool is_global)
{
    for (size_t i = 1; i < count; i++)
        if (is_global || scores[i].addressing.is_legacy != scores[0].addressing.is_legacy)
            return true;
    return false;
}

static void score_segment(struct mux_segment *segment, struct addressing_score *scores,
                          size_t *count)
{
    for (uint32_t i = 0; i < segment->word_count; i++) {
        if (i % PM4K_LINE_WORDS == 0 &&
            !is_undecided(scores, *count = prune_scores(scores, *count), segment->se < 0))
            return;
        const uint16_t word = segment->words[i];
        const struct pm4k_mux_source source = pm4k_mux_unpack(segment->format, word);
        const struct pm4k_block *block =
            word ? pm4k_mux_segment_find_block(segment, source) : nullptr;
        if (!block || !depends_on_addressing(block) || pm4k_mux_is_timestamp(segment->format, word))
            continue;
        for (size_t candidate = 0; candidate < *count; candidate++)
            score_word(segment, block, source, &scores[candidate]);
    }
}

void pm4k_mux_segment_detect_addressing(struct mux_segment *segment, struct pending_plan *pending)
{
    const struct pm4k_chip *chip = segment->recovery->chip;
    const struct pm4k_lines *lines = &pending->plan->lines;
    const bool expects_legacy = pm4k_recovery_expects_legacy(segment->recovery);
    /* The first of equal scores is chosen. */
    struct addressing_score scores[MAX_ADDRESSINGS] = {
        {.addressing = {chip, PM4K_KIND_SPM, expects_legacy, 0}},
        {.addressing = {chip, PM4K_KIND_SPM, !expects_legacy, 0}}};
    size_t count = 2;
    pm4k_mux_segment_load(segment, PM4K_ALL, lines->global);
    add_channel_counts(segment, scores, &count);
    for (int se = 0; se < lines->se_count && is_undecided(scores, count, false); se++) {
        pm4k_mux_segment_load(segment, se, lines->se[se]);
        score_segment(segment, scores, &count);
    }
    if (count > 1) {
        pm4k_mux_segment_load(segment, PM4K_ALL, lines->global);
        score_segment(segment, scores, &count);
    }
    const struct addressing_score *best = find_best_score(scores, count);
    segment->addressing = best->addressing;
    pending->execution.depends_on_addressing =
        best->is_distinct || !is_undecided(scores, count, false);
    pm4k_setup_set(&pending->plan->setup, PM4K_SET_LEGACY_ADDRESSING, best->addressing.is_legacy);
}
