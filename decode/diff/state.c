/* The state comparison method: reports the new differences at each pair of draws or commands. */
#include "formats/base/error.h"
#include "queue_pair.h"
#include "relocation.h"

#include <stdlib.h>

constexpr struct state_mask ALL_STATE = {ALL_CLASSES, ALL_SLOTS};

/* Compares the state that no packet used, and lists all remaining differences in `diff->end_state`.
 */
static void compare_end(struct pm4k_diff *diff)
{
    struct state_pass *pass = diff->state_pass;
    pass->has_ended = true;
    for (int side = A; side <= B; side++) {
        uint32_t queue_id;
        for (size_t cursor = 0;
             pm4k_replay_next_queue(diff->sides[side].cursor.replay, &cursor, &queue_id);)
            pm4k_get_queue_pair(diff, queue_id);
    }
    for (size_t i = 0; i < pass->queue_count; i++)
        pm4k_compare_queue(diff, pass->queues[i], ALL_STATE);
    const struct change_list saved_changes = diff->changes;
    diff->changes = diff->end_state;
    diff->changes.count = 0;
    for (size_t i = 0; i < pass->queue_count && !has_failed(diff); i++)
        pm4k_list_persistent_changes(diff, pass->queues[i], ALL_STATE);
    diff->end_state = diff->changes;
    diff->changes = saved_changes;
}

static bool is_next_unmatched(const struct side *side)
{
    const struct cursor *cursor = &side->cursor;
    return cursor->is_at_command ? is_unmatched(&side->commands, cursor->command_index)
                                 : is_unmatched(&side->sequence, cursor->index);
}

/* Replays to the next pair or the next unmatched packet; `has` receives its sides. */
static void select_packets(struct pm4k_diff *diff, bool has[2])
{
    struct state_pass *pass = diff->state_pass;
    bool unmatched[2];
    for (int side = A; side <= B; side++) {
        has[side] = pm4k_side_replay_run(&pass->replays[side]) != nullptr;
        unmatched[side] = has[side] && is_next_unmatched(&diff->sides[side]);
    }
    has[B] &= !unmatched[A];
    has[A] &= unmatched[A] || !unmatched[B];
    /* The part of a gap that unmatched packets did not consume may have set state. */
    for (int side = A; side <= B; side++)
        if (has[side] || !has[!side])
            pass->replays[side].missing_dwords += diff->sides[side].cursor.gap_dwords;
}

/* Consumes the next packets into `pass->draws`, after any that fit in a gap of the other side. */
static void advance_to_packets(struct pm4k_diff *diff, bool has[2])
{
    for (;;) {
        select_packets(diff, has);
        if (pm4k_sides_advance(diff->sides, has, diff->state_pass->draws))
            return;
        const int side = has[A] ? A : B;
        struct queue_pair *queue = pm4k_get_queue_pair(diff, diff->sides[side].cursor.queue_id);
        if (queue)
            queue->omitted_draw_serials[side] = pm4k_state_get_serial(queue->states[side]);
    }
}

static struct pm4k_difference make_difference(const struct pm4k_diff *diff, const bool has[2])
{
    const struct state_pass *pass = diff->state_pass;
    struct pm4k_difference difference = {.kind = pass->has_ended ? PM4K_DIFFERENCE_AT_END
                                                 : !has[A]       ? PM4K_DIFFERENCE_ADDED
                                                 : !has[B]       ? PM4K_DIFFERENCE_REMOVED
                                                                 : PM4K_DIFFERENCE_CHANGED,
                                         .changes = diff->changes.items,
                                         .change_count = diff->changes.count,
                                         .starts_hunk = true};
    for (int side = A; side <= B; side++) {
        if (has[side] && !pass->has_ended) {
            difference.packets[side] = &pass->draws[side];
            difference.draw_ops[side] =
                pm4k_side_get_draw_op(&diff->sides[side], &pass->draws[side]);
        }
    }
    return difference;
}

/* Adds the current draw to the group of each difference that is in force at it. */
static void group_persistent_changes(struct pm4k_diff *diff, const struct queue_pair *queue,
                                     struct state_mask used)
{
    const size_t first = diff->changes.count;
    pm4k_list_persistent_changes(diff, queue, used);
    if (diff->changes.count == first || has_failed(diff))
        return;
    struct pm4k_difference difference = make_difference(diff, (const bool[]){true, true});
    difference.changes += first;
    difference.change_count -= first;
    /* The caller reads the status from `diff->error`. */
    (void)pm4k_groups_add(&diff->groups, &difference, true, &diff->error);
    diff->changes.count = first;
}

static void compare_used_state(struct pm4k_diff *diff, struct state_mask used, bool is_draw)
{
    struct side_replay *replays = diff->state_pass->replays;
    struct queue_pair *queue = pm4k_get_queue_pair(diff, diff->sides[A].cursor.queue_id);
    if (!queue)
        return;
    /* Uncaptured data accounts only for the writes near it, so those cannot be deferred. */
    const bool has_uncaptured_data = replays[A].missing_dwords || replays[B].missing_dwords ||
                                     replays[A].unassigned_count || replays[B].unassigned_count;
    pm4k_compare_queue(diff, queue, has_uncaptured_data && is_draw ? ALL_STATE : used);
    if (!is_draw)
        return;
    for (int side = A; side <= B; side++)
        replays[side].missing_dwords = replays[side].unassigned_count = 0;
    if (diff->options.grouped && !is_collecting_relocations(diff))
        group_persistent_changes(diff, queue, used);
}

/* Compares two matched draws or commands, and what they use. */
static void compare_pair(struct pm4k_diff *diff)
{
    const struct pm4k_packet *packets = diff->state_pass->draws;
    const bool is_draw = !diff->sides[A].cursor.is_at_command;
    pm4k_compare_packets(diff, &packets[A], &packets[B]);
    if (packets[A].xcc_mask != packets[B].xcc_mask)
        pm4k_add_property_change(diff, "XCC mask", packets[A].xcc_mask, packets[B].xcc_mask);
    if (packets[A].is_conditional != packets[B].is_conditional)
        pm4k_add_property_change(diff, "is conditional", packets[A].is_conditional,
                                 packets[B].is_conditional);
    if (may_test_memory(&packets[A]))
        pm4k_compare_conditions(diff, packets);
    const struct state_mask used = pm4k_get_used_state(&packets[A]);
    if (used.classes)
        compare_used_state(diff, used, is_draw);
    if (is_draw && !is_collecting_relocations(diff) && !has_failed(diff))
        (void)pm4k_compare_contents(diff, packets); /* the caller checks has_failed */
}

static bool get_next_difference(struct pm4k_diff *diff, struct pm4k_difference *difference)
{
    struct state_pass *pass = diff->state_pass;
    bool has[2] = {true, true};
    diff->changes.count = 0;
    while (!pass->has_ended && !diff->changes.count && has[A] == has[B]) {
        advance_to_packets(diff, has);
        if (has_failed(diff))
            return false;
        if (has[A] != has[B]) {
            pm4k_compare_packets(diff, has[A] ? &pass->draws[A] : nullptr,
                                 has[B] ? &pass->draws[B] : nullptr);
            break;
        }
        pm4k_side_replay_cancel_common_gaps(pass->replays);
        (has[A] ? compare_pair : compare_end)(diff);
    }
    *difference = make_difference(diff, has);
    return !pass->has_ended || diff->changes.count;
}

static void begin_pass(struct pm4k_diff *diff)
{
    struct state_pass *pass = diff->state_pass = calloc(1, sizeof *pass);
    if (!pass) {
        (void)pm4k_fail_memory(&diff->error);
        return;
    }
    for (int side = A; side <= B; side++)
        pm4k_side_replay_start(&pass->replays[side], &diff->sides[side], false);
}

static void end_pass(struct pm4k_diff *diff)
{
    pm4k_state_pass_free(diff->state_pass);
    diff->state_pass = nullptr;
    pm4k_content_comparison_free(diff->contents);
    diff->contents = nullptr;
}

struct diff_method pm4k_diff_get_state_method(void)
{
    return (struct diff_method){pm4k_prescan_draws, pm4k_refine_draws, begin_pass,
                                get_next_difference, end_pass};
}
