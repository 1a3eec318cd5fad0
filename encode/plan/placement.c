/* Assigns each SPM counter its position in the sample, and each PMC result its address. */
#include "formats/base/bits.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/perfmon.h"
#include "planning.h"

#include <stdlib.h>

/* Limits of the segment size registers and of the mux RAM address registers. */
static const struct line_limits {
    unsigned global, se, total;
    bool has_uniform_se_lines; /* one line count applies to all SEs */
} line_limits[] = {
    [PM4K_MUX_GFX9] = {31, 31, 255, true},
    [PM4K_MUX_GFX10] = {32, 64, 255, false},
    [PM4K_MUX_GFX11] = {128, 128, 65535, true},
};

static unsigned count_segment_lines(const struct builder *builder, const uint16_t words[2])
{
    unsigned even = (words[0] + PM4K_LINE_WORDS - 1U) / PM4K_LINE_WORDS;
    unsigned odd = (words[1] + PM4K_LINE_WORDS - 1U) / PM4K_LINE_WORDS;
    return even > odd ? 2 * even - builder->omits_empty_last_line : 2 * odd;
}

enum pm4k_status pm4k_count_lines(const struct slots *slots, struct pm4k_lines *lines,
                                  struct pm4k_error *error)
{
    const struct pm4k_setup *setup = &slots->plan->setup;
    if (setup->kind != PM4K_KIND_SPM)
        return PM4K_OK;
    const struct line_limits *limits = &line_limits[pm4k_chip_get_perfmon(setup->chip)->mux_format];
    const struct builder *builder = pm4k_get_builder_traits(setup);

    uint16_t global_words[2] = {slots->word_counts[0][0], slots->word_counts[0][1]};
    if (slots->global_32_bit_count)
        global_words[1] += PM4K_TIMESTAMP_WORDS;
    lines->global = (uint16_t)count_segment_lines(builder, global_words);
    lines->se_count = (uint16_t)setup->values[PM4K_SET_SE_PER_XCC];
    uint16_t max_se_line_count = 0;
    for (unsigned se = 0; se < lines->se_count; se++) {
        lines->se[se] = (uint16_t)count_segment_lines(builder, slots->word_counts[1 + se]);
        max_se_line_count = lines->se[se] > max_se_line_count ? lines->se[se] : max_se_line_count;
    }
    for (unsigned se = 0; limits->has_uniform_se_lines && se < lines->se_count; se++)
        lines->se[se] = max_se_line_count;

    unsigned total_line_count = pm4k_sample_bytes(lines) / PM4K_LINE_BYTES;
    if (lines->global <= limits->global && max_se_line_count <= limits->se &&
        total_line_count <= limits->total)
        return PM4K_OK;
    return pm4k_fail(error, PM4K_ERR_LIMIT,
                     "the mux RAM is full: a sample needs %u global lines, %u lines per SE and %u "
                     "in total, but the limits of %s are %u, %u and %u",
                     lines->global, max_se_line_count, total_line_count, setup->chip->name,
                     limits->global, limits->se, limits->total);
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t left_key = *(const uint64_t *)a;
    uint64_t right_key = *(const uint64_t *)b;
    return pm4k_compare(left_key, right_key);
}

static uint64_t get_hardware_sort_key(const struct pm4k_counter *counter)
{
    struct pm4k_unit unit = counter->unit;
    return (uint64_t)counter->block->index << 28 | (uint64_t)(unit.se + 1) << 24 |
           (uint64_t)(unit.sa + 1) << 20 | (uint64_t)(unit.wgp + 1) << 16 |
           (uint64_t)unit.instance << 8 | counter->slot;
}

bool pm4k_sort_counters(struct order *order, const struct pm4k_plan *plan, bool by_position)
{
    size_t count = plan->counter_count;
    order->keys = count <= PM4K_COUNT(order->inline_keys) ? order->inline_keys
                                                          : malloc(count * sizeof *order->keys);
    if (!order->keys)
        return false;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        uint64_t key = by_position ? counter->position : get_hardware_sort_key(counter);
        order->keys[i] = key << ORDER_INDEX_BITS | i;
        is_sorted = is_sorted && (i == 0 || order->keys[i - 1] < order->keys[i]);
    }
    if (!is_sorted)
        qsort(order->keys, count, sizeof *order->keys, compare_keys);
    return true;
}

void pm4k_counter_order_release(struct order *order)
{
    if (order->keys != order->inline_keys)
        free(order->keys);
}

/* Even mux counters fill the even lines, and odd ones the odd lines. */
static uint16_t allocate_position(uint16_t used_counts[2], unsigned parity)
{
    unsigned rank = used_counts[parity]++;
    return (uint16_t)((rank / PM4K_LINE_WORDS * 2 + parity) * PM4K_LINE_WORDS +
                      rank % PM4K_LINE_WORDS);
}

enum pm4k_status pm4k_assign_sample_positions(struct pm4k_plan *plan, struct pm4k_error *error)
{
    const struct pm4k_setup *setup = &plan->setup;
    struct order order;
    if (!pm4k_sort_counters(&order, plan, pm4k_get_builder_traits(setup)->uses_config_order))
        return pm4k_fail_memory(error);

    /* 32-bit counters come first, so that each upper half is one line after its lower half. */
    uint16_t used_counts[MAX_SEGMENT_COUNT][2] = {{PM4K_TIMESTAMP_WORDS}};
    for (unsigned depth = 32; depth >= 16; depth -= 16) {
        for (size_t rank = 0; rank < plan->counter_count; rank++) {
            struct pm4k_counter *counter = &plan->counters[get_sorted_index(&order, rank)];
            if (counter->depth != depth)
                continue;
            uint16_t *segment = used_counts[get_segment_index(counter)];
            if (depth == 32)
                segment[1] = segment[0]; /* skips the words below the timestamp */
            counter->position = allocate_position(segment, get_mux_counter(setup, counter) % 2);
            counter->high_position =
                needs_two_words(setup, counter) ? allocate_position(segment, 1) : 0;
        }
    }
    pm4k_counter_order_release(&order);
    return PM4K_OK;
}

static enum pm4k_status add_counter_results(struct pm4k_plan *plan, size_t index, unsigned xcc,
                                            struct pm4k_error *error)
{
    const struct pm4k_setup *setup = &plan->setup;
    const struct pm4k_counter *counter = &plan->counters[index];
    unsigned flags =
        pm4k_block_get_pmc_geometry(counter->block, pm4k_setup_has_legacy_addressing(setup)).flags;
    int se_count = flags & PM4K_BLOCK_PER_SE ? (int)setup->values[PM4K_SET_SE_PER_XCC] : 0;
    int array_count = pm4k_get_builder_traits(setup)->emulates_aqlprofile
                          ? 2
                          : (int)setup->values[PM4K_SET_SA_PER_SE];
    array_count = flags & PM4K_BLOCK_PER_SA ? array_count : 0;
    int wgp_count = flags & PM4K_BLOCK_PER_WGP ? (int)count_wgps_per_array(setup) : 0;

    struct pm4k_result result = {.counter = (uint32_t)index,
                                 .xcc = (int16_t)xcc,
                                 .depth = (uint8_t)pm4k_counter_get_result_bits(counter)};
    for (int se = se_count ? 0 : PM4K_ALL; se < se_count; se++) {
        for (int sa = array_count ? 0 : PM4K_ALL; sa < array_count; sa++) {
            for (int wgp = wgp_count ? 0 : PM4K_ALL; wgp < wgp_count; wgp++) {
                result.address =
                    setup->values[PM4K_SET_OUTPUT_ADDRESS] + plan->result_count * sizeof(uint64_t);
                result.unit = (struct pm4k_unit){(int16_t)se, (int16_t)sa, (int16_t)wgp,
                                                 counter->unit.instance};
                PM4K_TRY(pm4k_plan_add_result(plan, &result, error));
            }
        }
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_assign_result_addresses(struct pm4k_plan *plan, struct pm4k_error *error)
{
    for (size_t i = 0; i < plan->counter_count; i++)
        plan->counters[i].position = 0;
    for (unsigned xcc = 0; xcc < plan->setup.values[PM4K_SET_XCC]; xcc++)
        for (size_t i = 0; i < plan->counter_count; i++)
            PM4K_TRY(add_counter_results(plan, i, xcc, error));
    return PM4K_OK;
}

static bool is_descriptor_large_enough(const struct pm4k_plan *plan)
{
    const struct builder *builder = pm4k_get_builder_traits(&plan->setup);
    const struct pm4k_descriptor_offsets *layout =
        pm4k_descriptor_get_offsets(builder->descriptor_layout);
    return layout->map_offset + plan->counter_count * sizeof(uint16_t) <= PM4K_DESCRIPTOR_BYTES &&
           pm4k_sample_bytes(&plan->lines) / sizeof(uint16_t) <= layout->position_mask + 1U;
}

bool pm4k_plan_has_part(const struct pm4k_plan *plan, enum pm4k_part part)
{
    if (part >= PM4K_PART_COUNT || (part < PM4K_PART_START) != (plan->setup.kind == PM4K_KIND_SPM))
        return false;
    return part != PM4K_PART_DESCRIPTOR || is_descriptor_large_enough(plan);
}
