/* Aligns two id sequences with few edits, in near-linear time. */
#ifndef PM4KIT_DECODE_DIFF_ALIGN_H
#define PM4KIT_DECODE_DIFF_ALIGN_H

#include "formats/base/bits.h"
#include "formats/base/budget.h"

enum { A, B };

/* The bits of an id above CONTENT_BITS are its class. An edit deletes an id, inserts one, or
 * substitutes one of the same class. */
constexpr int CONTENT_BITS = 18;
constexpr uint64_t MAX_SEQUENCE_LENGTH = UINT64_C(1) << 30;

static inline uint64_t hash_combine(uint64_t hash, uint64_t value)
{
    hash = pm4k_hash_multiply(hash ^ value) + 1;
    return hash ^ hash >> 32;
}

static inline uint32_t make_id(uint32_t class_id, uint64_t content)
{
    return class_id << CONTENT_BITS | (uint32_t)(hash_combine(0, content) >> (64 - CONTENT_BITS));
}

struct sequence {
    uint32_t *ids;
    size_t count;
    size_t capacity;
    uint64_t *unmatched; /* result: one bit per unmatched id; the others pair in order */
};

static inline bool is_unmatched(const struct sequence *sequence, size_t index)
{
    return sequence->unmatched[index / 64] >> (index % 64) & 1;
}

struct span {
    size_t from[2];
    size_t to[2];
};

struct aligner {
    struct sequence *sequences[2];
    struct pm4k_budget budget; /* consumed by searches and replenished by progress */
    int32_t *trace;
    size_t trace_capacity;
    bool out_of_memory;
    bool is_swapped; /* `sequences` has B first */
};

/* Orders two sequences by content. Breaking ties in this order makes results independent of which
 * input is A. */
bool pm4k_sequence_precedes(const struct sequence *first, const struct sequence *second);

/* Allocates the `unmatched` bitmaps of both sequences. The caller frees `trace`. */
struct aligner pm4k_aligner_create(struct sequence *a, struct sequence *b);

/* Allocates and fills the `unmatched` bitmaps of both sequences. The caller frees `trace`. */
struct aligner pm4k_align_sequences(struct sequence *a, struct sequence *b);

/* Aligns a span, or realigns it after its ids have changed. */
void pm4k_align_span(struct aligner *aligner, struct span span);

/* A pair of matching indices. */
struct anchor {
    uint32_t positions[2];
};

/* Finds runs of ids that occur exactly once on each side of the span, in increasing order on both
 * sides. Returns 0 if the matches are spurious. The caller frees `*anchors`. */
size_t pm4k_find_anchors(struct aligner *aligner, struct span span, struct anchor **anchors);

#endif
