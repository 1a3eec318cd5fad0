/* Groups changes by a hash of their subject and values, without their locations. */
#include "groups.h"
#include "align.h"
#include "formats/base/error.h"

#include <stdlib.h>

constexpr size_t MAX_GROUP_COUNT = 1 << 20;

static uint64_t hash_change(uint64_t hash, const struct pm4k_change *change)
{
    hash = hash_combine(hash, (uint64_t)change->grbm_index << 32 | (uint64_t)change->xcc_mask << 8 |
                                  change->kind);
    hash = hash_combine(hash, change->op ? change->op->name : 0);
    for (const char *letter = change->label; *letter; letter++)
        hash = hash_combine(hash, (uint8_t)*letter);
    for (const struct pm4k_operand *operand = change->sides; operand < change->sides + 2;
         operand++) {
        hash = hash_combine(hash, operand->value);
        hash = hash_combine(hash, (uint64_t)operand->known_mask << 1 | operand->is_present);
        hash = hash_combine(hash, operand->field ? operand->field->name : operand->number);
    }
    return hash;
}

static struct change_group *create_group(const struct pm4k_difference *difference, size_t index)
{
    struct change_group *group =
        malloc(sizeof *group + difference->change_count * sizeof *group->changes);
    if (!group)
        return nullptr;
    *group = (struct change_group){.first = *difference, .index = (uint32_t)index};
    group->first.changes = group->changes;
    for (size_t i = 0; i < difference->change_count; i++)
        group->changes[i] = difference->changes[i];
    for (int side = A; side <= B; side++) {
        if (difference->packets[side]) {
            group->packets[side] = *difference->packets[side];
            group->first.packets[side] = &group->packets[side];
        }
    }
    return group;
}

static bool add_draw(struct change_group *group, uint64_t draw_index)
{
    struct draw_range *ranges = group->draws.items;
    const size_t count = group->draws.count;
    if (!ranges || draw_index > ranges[count - 1].last + 1)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a vector with capacity has items */
        return pm4k_vector_push(&group->draws, (struct draw_range){draw_index, draw_index});
    ranges[count - 1].last = pm4k_max(ranges[count - 1].last, draw_index);
    return true;
}

static enum pm4k_status add_occurrence(struct change_groups *groups,
                                       const struct pm4k_difference *difference, uint64_t subject,
                                       bool is_persistent, struct pm4k_error *error)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < difference->change_count; i++)
        hash = hash_change(hash, &difference->changes[i]);
    uint32_t *index = pm4k_hash_map_insert(&groups->indices, subject, hash);
    if (!index)
        return pm4k_fail_memory(error);
    if (*index == PM4K_HASH_MAP_UNSET) {
        if (groups->count == MAX_GROUP_COUNT)
            return pm4k_fail(error, PM4K_ERR_LIMIT,
                             "the number of distinct changes exceeds the grouping limit of %zu",
                             MAX_GROUP_COUNT);
        if (!pm4k_vector_reserve(groups, 1) ||
            !(groups->items[groups->count] = create_group(difference, groups->count)))
            return pm4k_fail_memory(error);
        *index = (uint32_t)groups->count++;
    }
    struct change_group *group = groups->items[*index];
    const int side = difference->packets[B] != nullptr;
    group->occurrence_count += !is_persistent;
    if (difference->packets[side] && difference->draw_ops[side] &&
        !add_draw(group, difference->packets[side]->draw_index))
        return pm4k_fail_memory(error);
    return PM4K_OK;
}

enum pm4k_status pm4k_groups_add(struct change_groups *groups,
                                 const struct pm4k_difference *difference, bool is_persistent,
                                 struct pm4k_error *error)
{
    const struct pm4k_packet *packet = difference->packets[difference->packets[B] != nullptr];
    if (difference->kind < PM4K_DIFFERENCE_CHANGED)
        return add_occurrence(groups, difference, 1 + 2 * packet->op->code + difference->kind,
                              false, error);
    for (size_t i = 0; i < difference->change_count; i++) {
        struct pm4k_change change = difference->changes[i];
        /* A field is listed without its packet, so it names the packet's opcode. */
        if (packet && !change.op && change.kind != PM4K_CHANGE_REGISTER &&
            change.kind != PM4K_CHANGE_PROPERTY && packet->op->name_length)
            change.op = packet->op;
        struct pm4k_difference single = *difference;
        single.changes = &change;
        single.change_count = 1;
        PM4K_TRY(add_occurrence(groups, &single, 0, is_persistent, error));
    }
    return PM4K_OK;
}

static int compare_by_list(const void *left, const void *right)
{
    const struct change_group *first = *(const struct change_group *const *)left;
    const struct change_group *second = *(const struct change_group *const *)right;
    return first->list_index != second->list_index
               ? pm4k_compare(first->list_index, second->list_index)
               : pm4k_compare(first->index, second->index);
}

enum pm4k_status pm4k_groups_sort(struct change_groups *groups, struct pm4k_error *error)
{
    for (size_t i = 0; i < groups->count; i++) {
        struct change_group *group = groups->items[i];
        uint64_t hash = group->first.kind == PM4K_DIFFERENCE_REMOVED;
        for (size_t j = 0; j < group->draws.count; j++)
            hash = hash_combine(hash_combine(hash, group->draws.items[j].first),
                                group->draws.items[j].last);
        uint32_t *index = pm4k_hash_map_insert(&groups->indices, UINT64_MAX, hash);
        if (!index)
            return pm4k_fail_memory(error);
        group->list_index = *index = pm4k_min(*index, group->index);
    }
    if (groups->count)
        qsort((void *)groups->items, groups->count, sizeof(struct change_group *), compare_by_list);
    return PM4K_OK;
}

void pm4k_groups_release(struct change_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        free(groups->items[i]->draws.items);
        free(groups->items[i]);
    }
    free((void *)groups->items);
    free(groups->indices.entries);
}
