/* The state that the sections of a text summary share. */
#ifndef PM4KIT_DECODE_SAMPLES_EXPORT_TEXT_H
#define PM4KIT_DECODE_SAMPLES_EXPORT_TEXT_H

#include "format.h"

struct text_report {
    struct pm4k_output *output;
    const struct pm4k_summary *summary;
    bool is_unabridged;

    /* The indices of the metrics to list. Those that lack an input follow the available ones. */
    size_t *metric_order;
    size_t metric_count;
    size_t available_count;

    int name_width;
    int total_width;
    int symbol_width;
    int value_width; /* of the mean, and of the peak */
    unsigned flags;  /* of the values written so far */
};

void pm4k_write_phases_text(struct text_report *report);

#endif
