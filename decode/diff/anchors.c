/* Finds anchors as patience diff does, but from runs of ids, because single packets repeat. */
#include "align.h"

#include <stdlib.h>

constexpr int RUN_LENGTH = 8; /* the 64-bit rolling hash shifts an id out after 8 steps of 8 bits */
constexpr int MAX_SAMPLE_COUNT = 1 << 15;
constexpr int MAX_EXTRA_EDITS_PER_ID = 16;

constexpr uint32_t NOT_FOUND = 0;
constexpr uint32_t REPEATED = UINT32_MAX;

struct run {
    uint64_t hash;
    uint32_t positions[2]; /* the middle of the run, NOT_FOUND or REPEATED */
};

struct run_table {
    struct run *slots;
    size_t mask;
    size_t free_count;
    uint64_t stride; /* a power of two: one run in `stride` is sampled, selected by its hash */
};

static void index_runs(struct run_table *table, const uint32_t *ids, struct span span, int side)
{
    uint64_t rolling = 0;
    for (size_t i = span.from[side]; i < span.to[side]; i++) {
        rolling = (rolling << 8) + hash_combine(0, ids[i]);
        uint64_t hash = hash_combine(0, rolling);
        if (hash >> 40 & (table->stride - 1) || i < span.from[side] + RUN_LENGTH)
            continue;
        size_t slot = hash & table->mask;
        while (table->slots[slot].positions[A] != NOT_FOUND && table->slots[slot].hash != hash)
            slot = (slot + 1) & table->mask;
        struct run *run = &table->slots[slot];
        if (run->positions[A] == NOT_FOUND && (side == B || table->free_count == 0))
            continue;
        table->free_count -= run->positions[A] == NOT_FOUND;
        run->hash = hash;
        run->positions[side] =
            run->positions[side] == NOT_FOUND ? (uint32_t)(i - RUN_LENGTH / 2) : REPEATED;
    }
}

static int compare_by_position_in_a(const void *left, const void *right)
{
    uint32_t first = ((const struct anchor *)left)->positions[A];
    uint32_t second = ((const struct anchor *)right)->positions[A];
    return pm4k_compare(first, second);
}

/* Retains a longest increasing subsequence in B. `scratch` has 2 * `count` elements. */
static size_t filter_increasing(struct anchor *anchors, size_t count, uint32_t *scratch)
{
    uint32_t *ends = scratch; /* ends[n]: the lowest anchor that ends a chain of length n + 1 */
    uint32_t *predecessors = scratch + count;
    size_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        size_t low = 0;
        for (size_t high = longest; low < high;) {
            size_t middle = (low + high) / 2;
            if (anchors[ends[middle]].positions[B] < anchors[i].positions[B])
                low = middle + 1;
            else
                high = middle;
        }
        predecessors[i] = low ? ends[low - 1] : 0;
        ends[low] = (uint32_t)i;
        longest += low == longest;
    }
    for (size_t length = longest; length > 1; length--)
        ends[length - 2] = predecessors[ends[length - 1]];
    for (size_t i = 0; i < longest; i++)
        anchors[i] = anchors[ends[i]];
    return longest;
}

/* Counts the edits that the anchors require in addition to the length difference. */
static uint64_t count_extra_edits(const struct anchor *anchors, size_t count, struct span span)
{
    const int64_t first = (int64_t)span.from[A] - (int64_t)span.from[B];
    const int64_t last = (int64_t)span.to[A] - (int64_t)span.to[B];
    int64_t diagonal = first;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t next = (int64_t)anchors[i].positions[A] - anchors[i].positions[B];
        total += llabs(next - diagonal);
        diagonal = next;
    }
    return (uint64_t)(total + llabs(last - diagonal) - llabs(last - first));
}

static size_t chain_unique_runs(struct run_table *table, struct anchor *anchors)
{
    size_t count = 0;
    for (const struct run *run = table->slots; run <= table->slots + table->mask; run++)
        if (run->positions[B] != NOT_FOUND && run->positions[A] != REPEATED &&
            run->positions[B] != REPEATED)
            anchors[count++] = (struct anchor){{run->positions[A], run->positions[B]}};
    qsort(anchors, count, sizeof *anchors, compare_by_position_in_a);
    return filter_increasing(anchors, count, (uint32_t *)table->slots);
}

size_t pm4k_find_anchors(struct aligner *aligner, struct span span, struct anchor **anchors)
{
    const size_t length = span.to[A] - span.from[A];
    struct run_table table = {.stride = 1, .free_count = 16};
    while (length / table.stride > MAX_SAMPLE_COUNT)
        table.stride *= 2;
    while (table.free_count < length / table.stride * 5 / 4)
        table.free_count *= 2;
    table.mask = 2 * table.free_count - 1;
    table.slots = calloc(table.mask + 1, sizeof *table.slots);
    *anchors = malloc(table.free_count * sizeof **anchors);
    size_t count = 0;
    if (table.slots && *anchors) {
        index_runs(&table, aligner->sequences[A]->ids, span, A);
        index_runs(&table, aligner->sequences[B]->ids, span, B);
        count = chain_unique_runs(&table, *anchors);
    } else {
        aligner->out_of_memory = true;
    }
    free(table.slots);
    /* In a periodic stream, two distant identical edits produce a false anchor. */
    bool is_spurious =
        count_extra_edits(*anchors, count, span) > count * table.stride * MAX_EXTRA_EDITS_PER_ID;
    return is_spurious ? 0 : count;
}
