/* Finds the points at which a multivariate time series changes level, in bounded memory. */
#ifndef PM4KIT_DECODE_SAMPLES_SEGMENTER_H
#define PM4KIT_DECODE_SAMPLES_SEGMENTER_H

#include <stddef.h>
#include <stdint.h>

/* The open segment is the one that no reported change point has ended yet. The window contains the
 * rows that are not yet committed. Node 0 is the start of the open segment, and node n + 1 is the
 * position after n rows of the window. */
struct segmenter {
    size_t feature_count;
    size_t capacity; /* of the window, in rows */
    size_t row_count;
    uint64_t open_length; /* committed rows of the open segment */
    uint64_t total_row_count;
    double *prefix_sums; /* per node: values, squares and squared steps, `feature_count` of each */
    double *previous_row;
    double *weights; /* per feature */
    size_t *nodes;   /* the boundaries of the current segments */
    double *merge_costs;
    size_t segment_count;
};

struct change_points {
    const size_t *rows; /* indices in the window, ascending; valid until the next call */
    size_t count;
    size_t committed_row_count; /* these rows have left the window */
};

/* Returns false if allocation fails. Call pm4k_segmenter_release() in either case. */
bool pm4k_segmenter_init(struct segmenter *segmenter, size_t feature_count, size_t capacity);
void pm4k_segmenter_release(struct segmenter *segmenter);

/* Appends a row of `feature_count` values. The window must not be full. */
void pm4k_segmenter_add_row(struct segmenter *segmenter, const double *features);

/* Segments the window. Unless `is_last`, its last quarter stays as context for the next call. */
struct change_points pm4k_segmenter_commit(struct segmenter *segmenter, bool is_last);

#endif
