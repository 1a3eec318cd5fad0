/* A list of one-line hang summaries, which outlives their captures. A zeroed list is empty. */
#ifndef PM4KIT_DECODE_HANG_LIST_H
#define PM4KIT_DECODE_HANG_LIST_H

#include <pm4kit/decode/hang.h>

struct pm4k_hang_list {
    struct pm4k_hang_line *items;
    size_t count;
    size_t capacity;
};

enum pm4k_status pm4k_hang_list_add(struct pm4k_hang_list *list, const struct pm4k_hang *hang,
                                    struct pm4k_error *error);
void pm4k_hang_list_release(struct pm4k_hang_list *list);

/* Groups the lines by signature and writes them, the largest group first. */
void pm4k_write_hang_list(struct pm4k_output *output, struct pm4k_hang_list *list);

#endif
