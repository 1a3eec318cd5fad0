/* Sequence alignment. Ukkonen's furthest-reaching search finds the minimum number of edits in time
 * quadratic in that number. Past its budget, the span is split at anchors or searched in windows.
 */
#include "align.h"
#include "formats/base/vector.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_EDITS = 2048; /* per search, which limits the trace to 16 MiB */
constexpr int INITIAL_BUDGET = 10 << 20;
constexpr int BUDGET_PER_ID = 3;
constexpr int MIN_SEARCH_COST = 128;
constexpr int IDS_PER_COST_UNIT = 8; /* id comparisons that cost as much as one edit */
constexpr int MIN_RELIABLE_MATCH = 16;
constexpr int MAX_ANCHOR_DEPTH = 3;
constexpr int UNREACHED = INT32_MIN / 2;

/* `diagonal` is the position in A minus the position in B. */
struct point {
    int32_t edits;
    int32_t diagonal;
};

struct search {
    const uint32_t *a;
    const uint32_t *b;
    int32_t a_count;
    int32_t b_count;
    struct point best;
    bool is_complete; /* `best` reaches the end of both sequences */
};

struct step {
    int32_t position; /* in A, after the edit */
    int32_t from;     /* the previous diagonal minus the current one */
};

static size_t count_common_prefix(const uint32_t *a, const uint32_t *b, size_t limit)
{
    size_t count = 0;
    if (limit == 0 || *a != *b)
        return 0;
    while (count + 8 <= limit && memcmp(a + count, b + count, 8 * sizeof *a) == 0)
        count += 8;
    while (count < limit && a[count] == b[count])
        count++;
    return count;
}

/* Returns, per diagonal, the furthest position in A after `edits` edits. Each end of a row has two
 * sentinel cells. */
static int32_t *get_trace_row(const struct aligner *aligner, int32_t edits)
{
    return aligner->trace + (size_t)edits * (size_t)(edits + 5) + 2;
}

/* On a tie, insertion and deletion take precedence over substitution: they match more ids. */
static inline struct step find_best_step(const struct search *search, const int32_t *row,
                                         int32_t diagonal)
{
    int32_t position = row[diagonal];
    if (position >= 0 && position < search->a_count && position - diagonal < search->b_count)
        position += (search->a[position] ^ search->b[position - diagonal]) >> CONTENT_BITS == 0;
    struct step step = {position, 0};
    if (row[diagonal - 1] < search->a_count && row[diagonal - 1] + 1 >= step.position)
        step = (struct step){row[diagonal - 1] + 1, -1};
    if (row[diagonal + 1] - diagonal <= search->b_count && row[diagonal + 1] >= step.position)
        step = (struct step){row[diagonal + 1], 1};
    return step;
}

static int32_t *start_row(struct aligner *aligner, int32_t edits)
{
    size_t cell_count = (size_t)(edits + 1) * (size_t)(edits + 5);
    if (!pm4k_reserve(&aligner->trace, &aligner->trace_capacity, cell_count,
                      sizeof *aligner->trace)) {
        aligner->out_of_memory = true;
        return nullptr;
    }
    int32_t *row = get_trace_row(aligner, edits);
    row[-edits - 2] = row[-edits - 1] = row[edits + 1] = row[edits + 2] = UNREACHED;
    return row;
}

/* Searches until the end of the span, or until half of the budget is used. The first ids differ. */
static struct search search_span(struct aligner *aligner, struct span span)
{
    struct search search = {.a = aligner->sequences[A]->ids + span.from[A],
                            .b = aligner->sequences[B]->ids + span.from[B],
                            .a_count = (int32_t)(span.to[A] - span.from[A]),
                            .b_count = (int32_t)(span.to[B] - span.from[B])};
    const int32_t last_diagonal = search.a_count - search.b_count;
    const uint64_t max_cost = aligner->budget.remaining / 2 + MIN_SEARCH_COST;
    uint64_t cost = 0;
    int64_t best_score = INT64_MIN;
    int32_t *row = start_row(aligner, 0);
    if (row)
        row[0] = 0;
    for (int32_t edits = 1; row && edits < MAX_EDITS && cost < max_cost && !search.is_complete;
         edits++) {
        row = start_row(aligner, edits);
        const int32_t *previous_row = get_trace_row(aligner, edits - 1);
        for (int32_t diagonal = -edits; row && diagonal <= edits && cost < max_cost; diagonal++) {
            int32_t position = find_best_step(&search, previous_row, diagonal).position;
            cost++;
            row[diagonal] = UNREACHED;
            if (position < 0)
                continue;
            int32_t a_remaining = search.a_count - position;
            int32_t b_remaining = search.b_count - position + diagonal;
            int32_t equal_count =
                (int32_t)count_common_prefix(search.a + position, search.b + position - diagonal,
                                             (size_t)pm4k_min(a_remaining, b_remaining));
            row[diagonal] = position + equal_count;
            cost += (uint32_t)equal_count / IDS_PER_COST_UNIT;
            /* Progress, minus the edits that the remaining length difference requires. */
            int64_t score =
                2 * (2 * (int64_t)row[diagonal] - diagonal) - abs(last_diagonal - diagonal);
            if (score > best_score) {
                best_score = score;
                search.best = (struct point){edits, diagonal};
                search.is_complete = equal_count == a_remaining && equal_count == b_remaining;
                if (search.is_complete)
                    break;
            }
        }
    }
    pm4k_budget_consume(&aligner->budget, cost);
    return search;
}

static void mark_unmatched(struct sequence *sequence, size_t index)
{
    sequence->unmatched[index / 64] |= UINT64_C(1) << (index % 64);
}

/* Marks the edits of the best path and advances the span past them. The last edits of an incomplete
 * search are unreliable, so only those before a long match or in the first half are accepted. */
static void follow_path(struct aligner *aligner, const struct search *search, struct span *span)
{
    const struct span start = *span;
    bool is_accepted = false;
    for (struct point point = search->best; point.edits > 0; point.edits--) {
        struct step step =
            find_best_step(search, get_trace_row(aligner, point.edits - 1), point.diagonal);
        int32_t reached = get_trace_row(aligner, point.edits)[point.diagonal];
        if (!is_accepted && (search->is_complete || reached - step.position >= MIN_RELIABLE_MATCH ||
                             2 * point.edits <= search->best.edits + 1)) {
            is_accepted = true;
            span->from[A] += (size_t)reached;
            span->from[B] += (size_t)(reached - point.diagonal);
            pm4k_budget_add(&aligner->budget,
                            BUDGET_PER_ID * (uint64_t)(2 * (int64_t)reached - point.diagonal));
        }
        if (is_accepted && step.from < 0)
            mark_unmatched(aligner->sequences[A], start.from[A] + (size_t)step.position - 1);
        if (is_accepted && step.from > 0)
            mark_unmatched(aligner->sequences[B],
                           start.from[B] + (size_t)(step.position - point.diagonal) - 1);
        point.diagonal += step.from;
    }
}

static size_t get_min_length(struct span span)
{
    return pm4k_min(span.to[A] - span.from[A], span.to[B] - span.from[B]);
}

static struct span trim_common_ends(const struct aligner *aligner, struct span span)
{
    const uint32_t *a = aligner->sequences[A]->ids;
    const uint32_t *b = aligner->sequences[B]->ids;
    if (get_min_length(span) == 0)
        return span;
    size_t equal_count =
        count_common_prefix(a + span.from[A], b + span.from[B], get_min_length(span));
    span.from[A] += equal_count;
    span.from[B] += equal_count;
    for (size_t left = get_min_length(span); left && a[span.to[A] - 1] == b[span.to[B] - 1];
         left--) {
        span.to[A]--;
        span.to[B]--;
    }
    return span;
}

static void align_span(struct aligner *aligner, struct span span, unsigned depth);

static bool align_by_anchors(struct aligner *aligner, struct span span, unsigned depth)
{
    struct anchor *anchors = nullptr;
    size_t count = pm4k_find_anchors(aligner, span, &anchors);
    for (size_t i = 0; i < count; i++) {
        const struct span segment = {{span.from[A], span.from[B]},
                                     {anchors[i].positions[A], anchors[i].positions[B]}};
        align_span(aligner, segment, depth + 1);
        memcpy(span.from, segment.to, sizeof span.from);
    }
    free(anchors);
    if (count)
        align_span(aligner, span, depth + 1);
    return count > 0;
}

static void align_span(struct aligner *aligner, struct span span, unsigned depth)
{
    span = trim_common_ends(aligner, span);
    for (bool may_anchor = depth < MAX_ANCHOR_DEPTH; get_min_length(span); may_anchor = false) {
        struct search search = search_span(aligner, span);
        if (aligner->out_of_memory ||
            (!search.is_complete && may_anchor && align_by_anchors(aligner, span, depth)))
            return;
        follow_path(aligner, &search, &span);
    }
    for (int side = A; side <= B; side++)
        for (size_t i = span.from[side]; i < span.to[side]; i++)
            mark_unmatched(aligner->sequences[side], i);
}

bool pm4k_sequence_precedes(const struct sequence *first, const struct sequence *second)
{
    if (first->count != second->count)
        return first->count < second->count;
    const size_t index = count_common_prefix(first->ids, second->ids, first->count);
    return index < first->count && first->ids[index] < second->ids[index];
}

struct aligner pm4k_aligner_create(struct sequence *a, struct sequence *b)
{
    const bool is_swapped = pm4k_sequence_precedes(b, a);
    struct aligner aligner = {.sequences = {is_swapped ? b : a, is_swapped ? a : b},
                              .is_swapped = is_swapped,
                              .budget = {INITIAL_BUDGET + BUDGET_PER_ID * (a->count + b->count)}};
    for (int side = A; side <= B; side++) {
        struct sequence *sequence = aligner.sequences[side];
        free(sequence->unmatched);
        sequence->unmatched = calloc(sequence->count / 64 + 1, sizeof *sequence->unmatched);
        aligner.out_of_memory |= !sequence->unmatched;
    }
    return aligner;
}

struct aligner pm4k_align_sequences(struct sequence *a, struct sequence *b)
{
    struct aligner aligner = pm4k_aligner_create(a, b);
    if (!aligner.out_of_memory)
        align_span(
            &aligner,
            (struct span){{0, 0}, {aligner.sequences[A]->count, aligner.sequences[B]->count}}, 0);
    return aligner;
}

void pm4k_align_span(struct aligner *aligner, struct span span)
{
    if (aligner->is_swapped)
        span = (struct span){{span.from[B], span.from[A]}, {span.to[B], span.to[A]}};
    for (int side = A; side <= B; side++)
        for (size_t i = span.from[side]; i < span.to[side]; i++)
            aligner->sequences[side]->unmatched[i / 64] &= ~(UINT64_C(1) << (i % 64));
    align_span(aligner, span, 0);
}
