/* The aligner, compared with the dynamic-programming edit distance, and on long inputs. */
#include "decode/diff/align.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

static bool have_same_class(uint32_t a, uint32_t b)
{
    return a >> CONTENT_BITS == b >> CONTENT_BITS;
}

static size_t count_aligner_edits(struct sequence a, struct sequence b)
{
    struct aligner aligner = pm4k_align_sequences(&a, &b);
    cr_assert_not(aligner.out_of_memory);
    size_t edits = 0;
    bool is_valid = true;
    for (size_t i = 0, j = 0; is_valid && (i < a.count || j < b.count); edits++) {
        if (i < a.count && is_unmatched(&a, i)) {
            i++;
        } else if (j < b.count && is_unmatched(&b, j)) {
            j++;
        } else {
            is_valid = i < a.count && j < b.count && have_same_class(a.ids[i], b.ids[j]);
            edits -= is_valid && a.ids[i++] == b.ids[j++];
        }
    }
    cr_assert(is_valid, "an id is paired with no id, or with one of another class");
    free(aligner.trace);
    free(a.unmatched);
    free(b.unmatched);
    return edits;
}

enum { SHORT = 40 };

static size_t compute_edit_distance(struct sequence a, struct sequence b)
{
    size_t table[SHORT + 1][SHORT + 1];
    for (size_t i = 0; i <= a.count; i++) {
        for (size_t j = 0; j <= b.count; j++) {
            size_t best = i + j;
            if (i && j) {
                best = 1 + (table[i - 1][j] < table[i][j - 1] ? table[i - 1][j] : table[i][j - 1]);
                size_t paired = table[i - 1][j - 1] + (a.ids[i - 1] != b.ids[j - 1]);
                best = have_same_class(a.ids[i - 1], b.ids[j - 1]) && paired < best ? paired : best;
            }
            table[i][j] = best;
        }
    }
    return table[a.count][b.count];
}

static struct sequence make_random_ids(uint64_t *seed, size_t count, uint32_t class_count,
                                       uint32_t content_count)
{
    struct sequence sequence = {.ids = calloc(count + 1, sizeof *sequence.ids), .count = count};
    cr_assert(sequence.ids);
    for (size_t i = 0; i < count; i++)
        sequence.ids[i] = next_random_below(seed, class_count) << CONTENT_BITS |
                          next_random_below(seed, content_count);
    return sequence;
}

Test(diff_align, short_sequences_get_the_fewest_edits)
{
    uint64_t seed = 1;
    for (unsigned iteration = 0; iteration < 5000; iteration++) {
        uint32_t class_count = 1 + iteration % 4;
        uint32_t content_count = 1 + iteration / 4 % 3;
        struct sequence a =
            make_random_ids(&seed, next_random_below(&seed, SHORT + 1), class_count, content_count);
        struct sequence b =
            make_random_ids(&seed, next_random_below(&seed, SHORT + 1), class_count, content_count);
        cr_assert_eq(count_aligner_edits(a, b), compute_edit_distance(a, b), "round %u", iteration);
        free(a.ids);
        free(b.ids);
    }
}

enum { LONG = 200000, UNUSED_CLASS = 9000 };

/* At `site_count` sites, alternately changes an id, inserts `block` ids or deletes `block` ids. */
static struct sequence apply_edits(uint64_t *seed, struct sequence a, size_t site_count,
                                   size_t block, size_t *edits)
{
    struct sequence b = {.ids = calloc(a.count + site_count * block, sizeof *b.ids)};
    cr_assert(b.ids);
    *edits = 0;
    for (size_t i = 0, done = 0; i < a.count; i++) {
        b.ids[b.count++] = a.ids[i];
        if (done == site_count || i != (done + 1) * (a.count / (site_count + 1)))
            continue;
        *edits += done % 3 ? block : 1;
        if (done % 3 == 0)
            b.ids[b.count - 1] ^= 1U << (CONTENT_BITS - 1);
        for (size_t added = 0; done % 3 == 1 && added < block; added++)
            b.ids[b.count++] = make_id(UNUSED_CLASS, next_random(seed));
        i += done++ % 3 == 2 ? block : 0;
    }
    return b;
}

static void expect_minimal_edits(size_t period, size_t site_count, size_t block)
{
    uint64_t seed = period + site_count;
    struct sequence a = make_random_ids(&seed, LONG, 50, 100);
    for (size_t i = period; i < a.count; i++)
        a.ids[i] = a.ids[i - period];
    size_t edit_count;
    struct sequence b = apply_edits(&seed, a, site_count, block, &edit_count);
    const size_t actual[] = {count_aligner_edits(a, b), count_aligner_edits(b, a)};
    cr_expect(actual[0] <= edit_count && actual[1] <= edit_count,
              "period %zu, blocks of %zu: %zu and %zu, not %zu", period, block, actual[0],
              actual[1], edit_count);
    free(a.ids);
    free(b.ids);
}

Test(diff_align, many_edits_and_long_blocks_stay_minimal)
{
    expect_minimal_edits(LONG, 9000, 1);
    expect_minimal_edits(LONG, 9, 6000);
    expect_minimal_edits(LONG, 300, 100);
}

Test(diff_align, edits_to_a_periodic_stream_stay_minimal)
{
    expect_minimal_edits(1, 100, 1);
    expect_minimal_edits(7, 100, 1);
    expect_minimal_edits(500, 9000, 1);
    expect_minimal_edits(500, 300, 30);
}

Test(diff_align, a_moved_block_is_removed_and_added_once)
{
    uint64_t seed = 2;
    struct sequence a = make_random_ids(&seed, LONG, 50, 100);
    struct sequence b = make_random_ids(&seed, LONG, 1, 1);
    for (size_t i = 0; i < LONG; i++)
        b.ids[i] = a.ids[(i + LONG / 4) % LONG];
    cr_expect_eq(count_aligner_edits(a, b), 2 * LONG / 4);
    free(a.ids);
    free(b.ids);
}

Test(diff_align, ids_of_one_class_pair_when_all_differ)
{
    uint64_t seed = 3;
    struct sequence a = make_random_ids(&seed, LONG, 50, 100);
    struct sequence b = make_random_ids(&seed, LONG, 1, 1);
    for (size_t i = 0; i < LONG; i++)
        b.ids[i] = a.ids[i] + 100;
    cr_expect_eq(count_aligner_edits(a, b), LONG);
    free(a.ids);
    free(b.ids);
}
