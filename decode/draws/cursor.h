/* Iterates over the draws of a replay, and tracks their passes and the barriers between them. */
#ifndef PM4KIT_DECODE_DRAWS_CURSOR_H
#define PM4KIT_DECODE_DRAWS_CURSOR_H

#include "draws.h"

constexpr size_t MAX_BARRIER_NAMES = 16;

struct draw_cursor {
    struct pm4k_walker *walker;
    const struct pm4k_capture *capture;
    struct pm4k_replay *replay;
    struct draw_inspector *inspector;
    const char *event_names[64]; /* by EVENT_TYPE; null unless the event flushes or invalidates */

    struct pm4k_step step;
    struct draw_site site;
    const struct draw *draw;
    const char *call;
    size_t barrier_count;
    const char *barriers[MAX_BARRIER_NAMES]; /* the distinct ones since the previous draw */

    /* A pass is a run of dispatches, or of draws with the same targets, in one submission. */
    uint64_t pass_count;
    bool begins_pass;
    struct pm4k_position pass_position;
    bool is_compute_pass;
    bool has_unknown_targets;
    size_t target_count;
    struct draw_target targets[MAX_COLOR_TARGETS + 1];
};

/* `cursor` must be zeroed. The caller releases it, also after a failure. */
enum pm4k_status pm4k_draw_cursor_init(struct draw_cursor *cursor, struct pm4k_walker *walker,
                                       struct pm4k_error *error);
void pm4k_draw_cursor_release(struct draw_cursor *cursor);

/* Advances to the next draw, without its resources. Sets `cursor->draw` to null at the end. */
enum pm4k_status pm4k_draw_cursor_next(struct draw_cursor *cursor, struct pm4k_error *error);

#endif
