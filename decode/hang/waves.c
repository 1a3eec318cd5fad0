/* Groups the waves of a capture by PC. */
#include "analysis.h"
#include "formats/base/bits.h"

#include <stdlib.h>

static int compare_by_pc(const void *left, const void *right)
{
    const struct pm4k_wave_group *a = left;
    const struct pm4k_wave_group *b = right;
    return pm4k_compare(a->pc, b->pc);
}

static int compare_by_count(const void *left, const void *right)
{
    const struct pm4k_wave_group *a = left;
    const struct pm4k_wave_group *b = right;
    return a->count != b->count ? pm4k_compare(b->count, a->count) : pm4k_compare(a->pc, b->pc);
}

/* `groups` is sorted by PC. Returns the new count. */
static size_t merge_groups(struct pm4k_wave_group *groups, size_t count)
{
    struct pm4k_wave_group *last = groups;
    for (const struct pm4k_wave_group *group = groups + 1; group < groups + count; group++) {
        if (group->pc != last->pc) {
            *++last = *group;
            continue;
        }
        last->count++;
        last->instruction = last->instruction ? last->instruction : group->instruction;
        last->shader_address = last->has_shader ? last->shader_address : group->shader_address;
        last->has_shader |= group->has_shader;
    }
    return (size_t)(last - groups) + 1;
}

enum pm4k_status pm4k_hang_read_waves(struct pm4k_hang *hang, struct pm4k_wave_group **storage,
                                      struct pm4k_error *error)
{
    const struct pm4k_capture *capture = hang->capture;
    for (size_t i = 0; i < capture->metadata_count; i++)
        hang->wave_count += capture->metadata[i].kind == PM4K_METADATA_WAVE;
    if (!hang->wave_count)
        return PM4K_OK;
    struct pm4k_wave_group *groups = *storage = calloc(hang->wave_count, sizeof *groups);
    if (!groups)
        return pm4k_fail_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < capture->metadata_count; i++) {
        const struct pm4k_metadata *item = &capture->metadata[i];
        if (item->kind == PM4K_METADATA_WAVE) {
            groups[count++] =
                (struct pm4k_wave_group){.pc = item->value, .count = 1, .instruction = item->text};
        } else if (item->kind == PM4K_METADATA_WAVE_SHADER && count) {
            groups[count - 1].has_shader = true;
            groups[count - 1].shader_address = pm4k_address_truncate(item->value);
        }
    }
    qsort(groups, count, sizeof *groups, compare_by_pc);
    hang->wave_group_count = merge_groups(groups, count);
    qsort(groups, hang->wave_group_count, sizeof *groups, compare_by_count);
    hang->wave_groups = groups;
    return PM4K_OK;
}
