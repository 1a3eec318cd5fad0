/* Seeded edits to every buffer that Mesa wrote. The edits use none of the library's decoding. */
#include "diff_support.h"
#include "formats/base/bits.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DWORDS = 1 << 16 };

struct stream {
    char chip[32];
    size_t dword_count;
    uint32_t words[MAX_DWORDS];
};

struct test_case {
    const char *path;
    uint64_t seed;
    struct stream a;
    struct stream b;
};

static uint32_t get_packet_length(const struct stream *stream, size_t offset)
{
    uint32_t header = stream->words[offset];
    return header == 0xFFFF1000 || header == 0x80000000 ? 1 : (header >> 16 & 0x3FFF) + 2;
}

static unsigned get_opcode(const struct stream *stream, size_t offset)
{
    return stream->words[offset] >> 8 & 0xFF;
}

static void append_words(struct stream *stream, const uint32_t *words, size_t count)
{
    if (stream->dword_count + count > MAX_DWORDS)
        cr_assert_fail("the edited stream is too long");
    memcpy(stream->words + stream->dword_count, words, 4 * count);
    stream->dword_count += count;
}

static struct diff_result compare_streams(const struct test_case *test_case,
                                          struct pm4k_diff_options options)
{
    return compare_captures(
        create_capture_from_dwords(test_case->a.chip, PM4K_ENGINE_GFX, test_case->a.words,
                                   test_case->a.dword_count),
        create_capture_from_dwords(test_case->a.chip, PM4K_ENGINE_GFX, test_case->b.words,
                                   test_case->b.dword_count),
        options);
}

static void for_each_buffer(const char *pattern, unsigned iteration_count,
                            void (*check)(struct test_case *))
{
    glob_t files;
    struct test_case *test_case = calloc(1, sizeof *test_case);
    cr_assert(test_case && glob(pattern, 0, nullptr, &files) == 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        size_t size;
        test_case->path = strrchr(files.gl_pathv[i], '/') + 1;
        cr_assert_eq(sscanf(test_case->path, "%*[^-]-%31[^-]", test_case->a.chip), 1);
        uint32_t *words = read_file(files.gl_pathv[i], &size);
        test_case->a.dword_count = 0;
        append_words(&test_case->a, words, size / 4);
        free(words);
        for (unsigned iteration = 0; iteration < iteration_count; iteration++) {
            test_case->b.dword_count = 0;
            check(test_case);
        }
    }
    globfree(&files);
    free(test_case);
}

static bool is_range_write(const struct stream *stream, size_t offset)
{
    return get_opcode(stream, offset) == PM4K_SET_CONTEXT_REG ||
           get_opcode(stream, offset) == PM4K_SET_SH_REG;
}

static void check_edits(struct test_case *test_case)
{
    const struct stream *a = &test_case->a;
    uint64_t edits = 0;
    for (size_t offset = 0, since = 0; offset < a->dword_count;
         offset += get_packet_length(a, offset), since++) {
        uint32_t edit_kind = since > 8 ? next_random_below(&test_case->seed, 30) : UINT32_MAX;
        edit_kind = edit_kind == 2 && !is_range_write(a, offset) ? UINT32_MAX : edit_kind;
        /* No buffer has this opcode. */
        const uint32_t added[] = {0xC0024B00, (uint32_t)offset, 0, 0};
        if (edit_kind == 0)
            append_words(&test_case->b, added, PM4K_COUNT(added));
        if (edit_kind != 1)
            append_words(&test_case->b, a->words + offset, get_packet_length(a, offset));
        if (edit_kind == 2)
            test_case->b.words[test_case->b.dword_count - 1] =
                (uint32_t)next_random(&test_case->seed);
        edits += edit_kind <= 2;
        since = edit_kind <= 2 ? 0 : since;
    }
    const struct diff_result result = compare_streams(test_case, (struct pm4k_diff_options){});
    cr_assert_eq(pm4k_diff_count(&result.totals), edits, "%s: %" PRIu64 " edits: %.900s",
                 test_case->path, edits, result.text);
}

Test(diff_properties, k_separate_edits_give_k_differences)
{
    for_each_buffer(FIXTURES "mesa/*.bin", 10, check_edits);
}

static void check_flipped_bit(struct test_case *test_case)
{
    append_words(&test_case->b, test_case->a.words, test_case->a.dword_count);
    const uint32_t bit =
        next_random_below(&test_case->seed, 32 * (uint32_t)test_case->a.dword_count);
    test_case->b.words[bit / 32] ^= 1U << bit % 32;
    const struct diff_result result = compare_streams(test_case, (struct pm4k_diff_options){});
    cr_assert_gt(pm4k_diff_count(&result.totals), 0, "%s: bit %u", test_case->path, bit);
}

Test(diff_properties, every_flipped_bit_is_reported)
{
    for_each_buffer(FIXTURES "mesa/*.bin", 60, check_flipped_bit);
}

struct write {
    unsigned opcode;
    uint32_t offset;
    uint32_t value;
};

struct writes {
    struct write items[2048];
    uint32_t count;
};

static void record_write(struct writes *writes, struct write write)
{
    uint32_t position = 0;
    while (position < writes->count && (writes->items[position].opcode != write.opcode ||
                                        writes->items[position].offset != write.offset))
        position++;
    writes->count += position == writes->count;
    writes->items[position] = write;
}

/* Adds the writes of a packet for the context or SH space. False for any other packet. */
static bool collect_writes(struct writes *writes, const struct stream *stream, size_t offset)
{
    const uint32_t *words = stream->words + offset;
    const uint32_t length = get_packet_length(stream, offset);
    const unsigned code = get_opcode(stream, offset);
    const unsigned range_opcode =
        code == 0xB8 || code == 0xB9 ? PM4K_SET_CONTEXT_REG : PM4K_SET_SH_REG;
    const bool is_pairs = code == 0xB8 || code == 0xBA;
    const bool is_packed = code == 0xB9 || code == 0xBB || code == 0xBD;
    for (uint32_t i = 2; is_range_write(stream, offset) && i < length; i++)
        record_write(writes, (struct write){code, (words[1] & 0xFFFF) + i - 2, words[i]});
    for (uint32_t i = 1; is_pairs && i + 1 < length; i += 2)
        record_write(writes, (struct write){range_opcode, words[i], words[i + 1]});
    for (uint32_t i = 2; is_packed && i + 2 < length; i += 3) {
        record_write(writes, (struct write){range_opcode, words[i] & 0xFFFF, words[i + 1]});
        record_write(writes, (struct write){range_opcode, words[i] >> 16, words[i + 2]});
    }
    return is_range_write(stream, offset) || is_pairs || is_packed;
}

/* Emits one packet per write in random order, some after a dead write to the same register. */
static void emit_shuffled_writes(struct test_case *test_case, struct writes *writes)
{
    while (writes->count) {
        struct write *picked = &writes->items[next_random_below(&test_case->seed, writes->count)];
        const uint32_t header = 0xC0010000 | picked->opcode << 8;
        const uint32_t words[] = {header, picked->offset, ~picked->value,
                                  header, picked->offset, picked->value};
        const size_t skipped = next_random_below(&test_case->seed, 4) ? 3 : 0;
        append_words(&test_case->b, words + skipped, PM4K_COUNT(words) - skipped);
        *picked = writes->items[--writes->count];
    }
}

static void repack_stream(struct test_case *test_case)
{
    const struct stream *a = &test_case->a;
    struct writes writes = {.count = 0};
    for (size_t offset = 0; offset < a->dword_count; offset += get_packet_length(a, offset)) {
        if (!collect_writes(&writes, a, offset)) {
            emit_shuffled_writes(test_case, &writes);
            append_words(&test_case->b, a->words + offset, get_packet_length(a, offset));
        }
    }
    emit_shuffled_writes(test_case, &writes);
}

static void check_repacking(struct test_case *test_case)
{
    repack_stream(test_case);
    const struct diff_result result =
        compare_streams(test_case, (struct pm4k_diff_options){.by_state = true});
    cr_assert_str_empty(result.text, "%s: %.900s", test_case->path, result.text);
}

Test(diff_properties, repacking_and_reordering_preserve_the_state)
{
    for_each_buffer(FIXTURES "mesa/*.bin", 3, check_repacking);
}

static bool is_direct_draw(const struct stream *stream, size_t offset)
{
    return get_opcode(stream, offset) == 0x2D || get_opcode(stream, offset) == 0x27;
}

/* Changes the last write before a draw, in a stream that is also repacked. */
static void check_changed_value(struct test_case *test_case)
{
    struct stream *b = &test_case->b;
    repack_stream(test_case);
    size_t picked = 0;
    size_t draw = 0;
    for (size_t offset = 0, last = 0, seen = 0; offset < b->dword_count;
         offset += get_packet_length(b, offset)) {
        if (last && is_direct_draw(b, offset) &&
            next_random_below(&test_case->seed, (uint32_t)++seen) == 0) {
            picked = last;
            draw = offset;
        }
        /* Only packets that touch neither space may stand between the two. */
        const unsigned code = get_opcode(b, offset);
        if (is_range_write(b, offset) ||
            !(code == 0x2F || code == 0x2A || code == 0x79 || code == 0x7A))
            last = is_range_write(b, offset) ? offset : 0;
    }
    cr_assert(picked, "%s", test_case->path);
    const uint32_t before = b->words[picked + 2];
    b->words[picked + 2] ^= 1U << next_random_below(&test_case->seed, 32);
    const struct diff_result result =
        compare_streams(test_case, (struct pm4k_diff_options){.by_state = true});
    char location[32];
    char values[32];
    snprintf(location, sizeof location, ",%zu ", draw);
    snprintf(values, sizeof values, ":%x>%x", before, b->words[picked + 2]);
    cr_assert(strstr(result.text, location) && strstr(result.text, values) &&
                  pm4k_diff_count(&result.totals) == 1,
              "%s: at %s%s: %.900s", test_case->path, location, values, result.text);
}

Test(diff_properties, a_changed_value_that_reaches_a_draw_is_reported_there)
{
    for_each_buffer(FIXTURES "mesa/*-draws.bin", 20, check_changed_value);
}

/* The writes of a dropped draw remain, so the next draw has a larger state delta than in A. */
static void check_dropped_draws(struct test_case *test_case)
{
    const struct stream *a = &test_case->a;
    uint64_t dropped = 0;
    for (size_t offset = 0; offset < a->dword_count; offset += get_packet_length(a, offset)) {
        if (is_direct_draw(a, offset) && next_random_below(&test_case->seed, 10) == 0)
            dropped++;
        else
            append_words(&test_case->b, a->words + offset, get_packet_length(a, offset));
    }
    const struct diff_result result =
        compare_streams(test_case, (struct pm4k_diff_options){.by_state = true});
    cr_assert(result.totals.removed_count == dropped && pm4k_diff_count(&result.totals) == dropped,
              "%s: %" PRIu64 " dropped: %.900s", test_case->path, dropped, result.text);
}

Test(diff_properties, dropped_draws_are_removed_and_nothing_else)
{
    for_each_buffer(FIXTURES "mesa/*-draws.bin", 20, check_dropped_draws);
}
