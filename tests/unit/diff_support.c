/* Runs a comparison and describes its differences in a compact notation. */
#include "diff_support.h"
#include "decode/diff/comparison.h"

#include <pm4kit/encode/assembler.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void describe_change(FILE *text, const struct pm4k_change *change)
{
    const struct pm4k_operand *label_side = &change->sides[change->sides[1].is_present];
    if (label_side->reg || label_side->field)
        fprintf(text, " %s",
                pm4k_name(label_side->reg ? label_side->reg->name : label_side->field->name));
    else if (change->kind == PM4K_CHANGE_LENGTH || change->kind == PM4K_CHANGE_ORDER)
        fputs(change->kind == PM4K_CHANGE_LENGTH ? " length" : " order", text);
    else
        fprintf(text, " [%x]", label_side->number);
    if (change->kind == PM4K_CHANGE_ORDER)
        return;
    if (change->grbm_index != PM4K_INDEX_ALL || change->xcc_mask != PM4K_ALL_XCC)
        fprintf(text, "@%08x/%02x", change->grbm_index, change->xcc_mask);
    for (int side = 0; side < 2; side++) {
        fputc(side ? '>' : ':', text);
        if (change->sides[side].known_mask)
            fprintf(text, "%" PRIx64, change->sides[side].value);
        else
            fputc(change->sides[side].is_present ? '?' : '-', text);
    }
}

static void describe_difference(FILE *text, const struct pm4k_difference *difference)
{
    const struct pm4k_packet *const *packets = difference->packets;
    fprintf(text, "%s%c", ftell(text) ? " | " : "", "-+~$="[difference->kind]);
    for (int side = 0; side < 2; side++)
        if (packets[side])
            fprintf(text, "%s%" PRIu64, side && packets[0] ? "," : "", packets[side]->offset);
    for (size_t i = 0; difference->kind > PM4K_DIFFERENCE_ADDED && i < difference->change_count;
         i++)
        describe_change(text, &difference->changes[i]);
}

struct diff_result compare_captures(struct pm4k_capture *a, struct pm4k_capture *b,
                                    struct pm4k_diff_options options)
{
    struct pm4k_error error;
    struct pm4k_diff *diff;
    struct diff_result result = {};
    FILE *text = fmemopen(result.text, sizeof result.text - 1, "w");
    cr_assert(text);
    assert_ok(pm4k_diff_new(a, b, &options, &diff, &error));
    for (struct pm4k_difference difference; pm4k_diff_next(diff, &difference);)
        describe_difference(text, &difference);
    fclose(text);
    assert_ok(pm4k_diff_status(diff, &error));
    pm4k_diff_add_totals(diff, &result.totals);
    result.end_state_count = diff->end_state.count;
    pm4k_diff_free(diff);
    pm4k_capture_free(a);
    pm4k_capture_free(b);
    return result;
}

struct pm4k_capture *assemble_capture(const char *source)
{
    struct pm4k_error error;
    struct pm4k_capture *capture = nullptr;
    char *text;
    cr_assert_geq(asprintf(&text, ".chip navi31 .engine gfx %s", source), 0);
    assert_ok(pm4k_assemble_text(text, nullptr, &capture, &error));
    free(text);
    return capture;
}

struct diff_result expect_diff_at(int line, struct pm4k_diff_options options, const char *a,
                                  const char *b, const char *expected)
{
    struct diff_result result = compare_captures(assemble_capture(a), assemble_capture(b), options);
    cr_expect_str_eq(result.text, expected, "line %d gives \"%s\"", line, result.text);
    return result;
}
