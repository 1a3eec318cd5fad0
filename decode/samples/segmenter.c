/* Bottom-up segmentation (Keogh, Chu, Hart and Pazzani, 2001). Adjacent segments are merged in the
 * order of Ward's least-squares cost, until a t-test separates every remaining pair. Each boundary
 * is then moved to its least-squares position. */
#include "segmenter.h"

#include "formats/base/bits.h"

#include <math.h>
#include <stdlib.h>

static constexpr double MIN_LENGTH = 4;

/* A smaller change, relative to the higher level, is drift however significant it is. */
static constexpr double MIN_RELATIVE_CHANGE = 0.02;

/* The largest of n squared normal variates is near 2 ln n. The margin covers the choice of the best
 * boundary and the variance estimates of short segments. */
static constexpr double THRESHOLD_MARGIN = 18;

static constexpr double STALE_COST = -1;

struct segment {
    const double *begin; /* prefix sums */
    const double *end;
    const double *after_first_row;
    double length;
};

struct moments {
    double mean;
    double squared_error; /* the sum of squared deviations from the mean */
    double squared_steps; /* the sum of squared differences between consecutive rows */
};

static double *get_prefix_sums(const struct segmenter *segmenter, size_t node)
{
    return segmenter->prefix_sums + node * 3 * segmenter->feature_count;
}

static uint64_t get_position(const struct segmenter *segmenter, size_t node)
{
    return node ? segmenter->open_length + node - 1 : 0;
}

static struct segment get_segment(const struct segmenter *segmenter, size_t begin, size_t end)
{
    int64_t length = (int64_t)(get_position(segmenter, end) - get_position(segmenter, begin));
    return (struct segment){get_prefix_sums(segmenter, begin), get_prefix_sums(segmenter, end),
                            get_prefix_sums(segmenter, begin ? begin + 1 : 0), (double)length};
}

static inline struct moments get_moments(struct segment segment, size_t feature,
                                         size_t feature_count)
{
    double sum = segment.end[feature] - segment.begin[feature];
    double squares = segment.end[feature_count + feature] - segment.begin[feature_count + feature];
    size_t steps = 2 * feature_count + feature;
    double mean = sum / segment.length;
    return (struct moments){mean, pm4k_max(squares - sum * mean, 0),
                            segment.end[steps] - segment.after_first_row[steps]};
}

/* Returns the weighted squared error that merging the two segments would add. */
static double get_merge_cost(const struct segmenter *segmenter, size_t begin, size_t middle,
                             size_t end)
{
    struct segment left = get_segment(segmenter, begin, middle);
    struct segment right = get_segment(segmenter, middle, end);
    double cost = 0;
    for (size_t i = 0; i < segmenter->feature_count; i++) {
        double difference = (left.end[i] - left.begin[i]) * right.length -
                            (right.end[i] - right.begin[i]) * left.length;
        cost += difference * difference * segmenter->weights[i];
    }
    return cost >= 0 ? cost / (left.length * right.length * (left.length + right.length)) : 0;
}

/* Returns the factor by which lag-1 autocorrelation increases the variance of a mean. The
 * correlation comes from the von Neumann ratio, less its bias. */
static double get_variance_inflation(struct moments left, struct moments right, double length)
{
    double squared_error = left.squared_error + right.squared_error;
    if (squared_error <= 0)
        return 1;
    double correlation = 1 - (left.squared_steps + right.squared_steps) / (2 * squared_error);
    correlation = fmin(fmax(correlation - 1 / length, 0), 0.999);
    return (1 + correlation) / (1 - correlation);
}

/* Tests each feature with the larger of the two variances, so that neither a noisy segment nor an
 * outlier or a ramp in a short one is a change of level. */
static bool is_level_change(const struct segmenter *segmenter, size_t begin, size_t middle,
                            size_t end, double threshold, bool allows_for_correlation)
{
    struct segment left = get_segment(segmenter, begin, middle);
    struct segment right = get_segment(segmenter, middle, end);
    if (left.length < MIN_LENGTH || right.length < MIN_LENGTH)
        return false;
    /* The subtraction makes up for the heavy tails of the mean of a few counts. */
    threshold *= 1 / (left.length - 2) + 1 / (right.length - 2);
    double left_factor = threshold / (left.length - 1);
    double right_factor = threshold / (right.length - 1);
    for (size_t i = 0; i < segmenter->feature_count; i++) {
        struct moments a = get_moments(left, i, segmenter->feature_count);
        struct moments b = get_moments(right, i, segmenter->feature_count);
        double change = fabs(a.mean - b.mean);
        double limit = pm4k_max(a.squared_error * left_factor, b.squared_error * right_factor);
        if (change * change <= limit ||
            !(change > MIN_RELATIVE_CHANGE * fmax(fabs(a.mean), fabs(b.mean))))
            continue;
        if (!allows_for_correlation ||
            change * change > limit * get_variance_inflation(a, b, left.length + right.length))
            return true;
    }
    return false;
}

/* Removes each boundary that costs no more than its neighbours, unless it is a level change: that
 * gets an infinite cost until a neighbour is removed. Returns false if nothing was left to test. */
static bool merge_cheapest(struct segmenter *segmenter, double threshold,
                           bool allows_for_correlation)
{
    size_t *nodes = segmenter->nodes;
    double *costs = segmenter->merge_costs;
    size_t count = segmenter->segment_count;
    for (size_t i = 1; i < count; i++)
        if (costs[i] == STALE_COST)
            costs[i] = get_merge_cost(segmenter, nodes[i - 1], nodes[i], nodes[i + 1]);
    costs[0] = costs[count] = INFINITY;
    bool has_tested = false;
    size_t last = 0;
    for (size_t i = 1; i <= count; i++) {
        double cost = costs[i];
        if (cost < INFINITY && cost <= costs[i + 1] && cost <= costs[last]) {
            has_tested = true;
            cost = INFINITY;
            if (!is_level_change(segmenter, nodes[last], nodes[i], nodes[i + 1], threshold,
                                 allows_for_correlation)) {
                costs[last] = cost = STALE_COST;
                i++;
            }
        }
        nodes[++last] = nodes[i];
        costs[last] = cost;
    }
    segmenter->segment_count = last;
    return has_tested;
}

/* Weights each feature by the inverse of its noise, as estimated from its steps. */
static void estimate_weights(struct segmenter *segmenter, size_t begin, size_t end)
{
    struct segment segment = get_segment(segmenter, begin, end);
    for (size_t i = 0; i < segmenter->feature_count; i++) {
        double squared_steps = get_moments(segment, i, segmenter->feature_count).squared_steps;
        segmenter->weights[i] = squared_steps > 0 ? 1 / squared_steps : 0;
    }
}

static void refine_boundaries(struct segmenter *segmenter)
{
    size_t *nodes = segmenter->nodes;
    for (size_t i = 1; i < segmenter->segment_count; i++) {
        size_t begin = nodes[i - 1];
        size_t end = nodes[i + 1];
        estimate_weights(segmenter, begin, end);
        double best_cost = get_merge_cost(segmenter, begin, nodes[i], end);
        for (size_t node = begin + 1; node + (size_t)MIN_LENGTH <= end; node++) {
            if (get_segment(segmenter, begin, node).length < MIN_LENGTH)
                continue;
            double cost = get_merge_cost(segmenter, begin, node, end);
            if (cost > best_cost) {
                best_cost = cost;
                nodes[i] = node;
            }
        }
    }
}

static void merge_and_refine(struct segmenter *segmenter, double threshold,
                             bool allows_for_correlation)
{
    estimate_weights(segmenter, 1, segmenter->row_count + 1);
    for (size_t i = 0; i <= segmenter->segment_count; i++)
        segmenter->merge_costs[i] = STALE_COST;
    while (merge_cheapest(segmenter, threshold, allows_for_correlation))
        continue;
    refine_boundaries(segmenter);
}

/* Makes `open_node` node 0, and drops `row_count` rows from the window. */
static void slide_window(struct segmenter *segmenter, size_t open_node, size_t row_count)
{
    size_t feature_count = segmenter->feature_count;
    size_t node_size = 3 * feature_count;
    struct segment open = get_segment(segmenter, open_node, row_count + 1);
    double *origin = get_prefix_sums(segmenter, 0);
    memmove(origin, open.begin, 2 * feature_count * sizeof *origin);
    memmove(origin + 2 * feature_count, open.after_first_row + 2 * feature_count,
            feature_count * sizeof *origin);
    segmenter->row_count -= row_count;
    segmenter->open_length = (uint64_t)open.length;
    for (size_t node = 0; node <= segmenter->row_count; node++)
        for (size_t i = 0; i < node_size; i++)
            origin[(node + 1) * node_size + i] = open.end[node * node_size + i] - origin[i];
    memset(origin, 0, node_size * sizeof *origin);
}

/* Returns the weighted squared difference between the two rows that follow `node`. */
static double get_step(const struct segmenter *segmenter, size_t node)
{
    struct segment rows = get_segment(segmenter, node, node + 2);
    size_t first = 2 * segmenter->feature_count;
    double step = 0;
    for (size_t i = 0; i < segmenter->feature_count; i++)
        step += (rows.end[first + i] - rows.after_first_row[first + i]) * segmenter->weights[i];
    return step;
}

struct change_points pm4k_segmenter_commit(struct segmenter *segmenter, bool is_last)
{
    size_t *nodes = segmenter->nodes;
    size_t row_count = segmenter->row_count;
    if (row_count == 0)
        return (struct change_points){};
    size_t count = 0;
    if (segmenter->open_length)
        nodes[count++] = 0;
    /* The first merge is done here: a row pairs with the next, unless a large step separates them.
     */
    estimate_weights(segmenter, 1, row_count + 1);
    for (size_t node = 1; node <= row_count; node++) {
        nodes[count++] = node;
        node +=
            node + 1 < row_count && get_step(segmenter, node) <= 4 * get_step(segmenter, node + 1);
    }
    nodes[count] = row_count + 1;
    segmenter->segment_count = count;

    /* A misplaced boundary inflates the variances, so a lenient pass positions them first. */
    double test_count = (double)segmenter->total_row_count * (double)segmenter->feature_count;
    double threshold = 2 * log(test_count + 1) + THRESHOLD_MARGIN;
    merge_and_refine(segmenter, threshold / 2, false);
    merge_and_refine(segmenter, threshold, true);

    struct change_points points = {nodes + 1, 0, row_count - (is_last ? 0 : row_count / 4)};
    size_t open_node = nodes[0];
    for (size_t i = 1; i < segmenter->segment_count && nodes[i] <= points.committed_row_count;
         i++) {
        open_node = nodes[i]--;
        points.count++;
    }
    slide_window(segmenter, open_node, points.committed_row_count);
    return points;
}

void pm4k_segmenter_add_row(struct segmenter *segmenter, const double *features)
{
    size_t count = segmenter->feature_count;
    double *restrict previous = segmenter->previous_row;
    const double *restrict sums = get_prefix_sums(segmenter, ++segmenter->row_count);
    double *restrict next = get_prefix_sums(segmenter, segmenter->row_count + 1);
    if (segmenter->total_row_count++ == 0)
        memcpy(previous, features, count * sizeof *previous);
    for (size_t i = 0; i < count; i++) {
        double step = features[i] - previous[i];
        next[i] = sums[i] + features[i];
        next[count + i] = sums[count + i] + features[i] * features[i];
        next[2 * count + i] = sums[2 * count + i] + step * step;
        previous[i] = features[i];
    }
}

bool pm4k_segmenter_init(struct segmenter *segmenter, size_t feature_count, size_t capacity)
{
    size_t node_count = capacity + 2;
    *segmenter = (struct segmenter){.feature_count = feature_count,
                                    .capacity = capacity,
                                    .prefix_sums =
                                        calloc(node_count * 3 * feature_count + 1, sizeof(double)),
                                    .previous_row = calloc(feature_count + 1, sizeof(double)),
                                    .weights = calloc(feature_count + 1, sizeof(double)),
                                    .nodes = calloc(node_count, sizeof(size_t)),
                                    .merge_costs = calloc(node_count, sizeof(double))};
    return segmenter->prefix_sums && segmenter->previous_row && segmenter->weights &&
           segmenter->nodes && segmenter->merge_costs;
}

void pm4k_segmenter_release(struct segmenter *segmenter)
{
    free(segmenter->prefix_sums);
    free(segmenter->previous_row);
    free(segmenter->weights);
    free(segmenter->nodes);
    free(segmenter->merge_costs);
}
