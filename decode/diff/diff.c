/* Creates, iterates and frees a comparison. */
#include "comparison.h"
#include "decode/report/coverage.h"
#include "decode/stream/features.h"
#include "decode/stream/walker.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "relocation.h"

#include <stdlib.h>

PM4K_DEFINE_CLEANUP(struct pm4k_diff, pm4k_diff_free)

/* Below this size, a prescan takes less time than starting a thread. */
constexpr int MIN_THREADED_DWORDS = 1 << 16;
constexpr int INITIAL_BUDGET = 1 << 26;
constexpr int BUDGET_PER_DWORD = 256;

static struct diff_method get_method(const struct pm4k_diff *diff)
{
    return diff->options.by_state ? pm4k_diff_get_state_method() : pm4k_diff_get_packet_method();
}

static enum pm4k_status init_side(struct pm4k_diff *diff, int side_index,
                                  const struct pm4k_capture *capture, struct pm4k_error *error)
{
    const struct pm4k_diff_options *options = &diff->options;
    struct side *side = &diff->sides[side_index];
    side->diff = diff;
    side->side_index = side_index;
    side->capture = capture;
    side->chip = capture->gpu.chip;
    bool is_loaded = true;
    for (size_t i = 0; i < capture->buffer_count; i++) {
        is_loaded &= !capture->buffers[i]->stream.read;
        side->dword_count += capture->buffers[i]->dwords;
    }
    if (!side->chip || !is_loaded)
        return pm4k_fail(
            error, PM4K_ERR_INVALID,
            "capture '%s' is still streamed or has no chip; call pm4k_diff_prepare() first",
            capture->name);
    side->registers = pm4k_chip_get_registers(side->chip);
    side->has_packet_filter = options->ignore_padding || options->ignore_barriers ||
                              options->ignore_copies || options->ignored_op_count ||
                              options->ignored_register_count;
    side->unparsed_bits = malloc(PM4K_MAX_PACKET_DWORDS * sizeof *side->unparsed_bits);
    if (options->ignored_register_count)
        side->ignored_registers = calloc(1, sizeof *side->ignored_registers);
    if (!side->unparsed_bits || (options->ignored_register_count && !side->ignored_registers))
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < options->ignored_op_count; i++)
        PM4K_TRY(
            pm4k_opcode_set_add(&side->ignored_ops, side->chip, options->ignored_ops[i], error));
    for (size_t i = 0; i < options->ignored_register_count; i++)
        PM4K_TRY(pm4k_register_set_add(side->ignored_registers, side->chip,
                                       options->ignored_registers[i], error));
    return PM4K_OK;
}

static bool needs_items(const struct pm4k_diff *diff, const struct pm4k_opcode *op)
{
    const struct pm4k_diff_options *options = &diff->options;
    if (op->write_encoding != PM4K_WRITES_NONE &&
        (options->ignore_addresses || options->ignored_register_count ||
         diff->sides[A].counterparts))
        return true;
    /* Every packet with a fence value also has an address. */
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(op);
    for (size_t i = 0; i < op->field_count; i++)
        if ((options->ignore_addresses || options->ignore_fences) &&
            fields[i].field.kind == PM4K_FIELD_ADDRESS)
            return true;
    return false;
}

static enum pm4k_status init_diff(struct pm4k_diff *diff, const struct pm4k_capture *a,
                                  const struct pm4k_capture *b, struct pm4k_error *error)
{
    if (diff->options.context > PM4K_DIFF_MAX_CONTEXT)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "the context of %u packets exceeds the limit of %d", diff->options.context,
                         PM4K_DIFF_MAX_CONTEXT);
    PM4K_TRY(init_side(diff, A, a, error));
    PM4K_TRY(init_side(diff, B, b, error));
    PM4K_TRY(pm4k_sides_match_registers(diff->sides, error));
    for (int side_index = A; side_index <= B; side_index++) {
        struct pm4k_gpu gpu = diff->sides[side_index].capture->gpu;
        for (gpu.engine = 0; gpu.engine < PM4K_ENGINE_COUNT; gpu.engine++) {
            const struct pm4k_opcode *ops = pm4k_gpu_get_opcodes(&gpu);
            for (size_t code = 0; code < PM4K_OPCODE_COUNT; code++)
                diff->needs_items[code] |= needs_items(diff, &ops[code]);
        }
    }
    diff->needs_items[PM4K_TYPE0] = diff->needs_items[PM4K_NO_OPCODE] = true;
    if (diff->options.ignore_addresses &&
        !(diff->relocations = calloc(1, sizeof *diff->relocations)))
        return pm4k_fail_memory(error);
    return PM4K_OK;
}

struct prescan {
    struct side *side;
    void (*run)(struct side *side);
};

static void *run_prescan(void *argument)
{
    const struct prescan *prescan = argument;
    struct side *side = prescan->side;
    side->sequence.count = side->commands.count = side->draw_count = 0;
    side->gap_hash = 0;
    side->totals = (struct pm4k_diff_totals){};
    pm4k_side_rewind(side);
    if (side->cursor.walker && side->dword_count > MAX_SCANNED_DWORDS)
        pm4k_walker_check_inference(side->cursor.walker);
    prescan->run(side);
    return nullptr;
}

static void align_sides(struct pm4k_diff *diff, struct diff_method method)
{
    struct side *sides = diff->sides;
    pm4k_run_job_pair(run_prescan, &(struct prescan){&sides[A], method.prescan},
                      &(struct prescan){&sides[B], method.prescan},
                      sides[B].dword_count < MIN_THREADED_DWORDS ? 1 : diff->options.threads);
    if (has_failed(diff))
        return;
    struct aligner aligner = pm4k_align_sequences(&sides[A].sequence, &sides[B].sequence);
    if (method.refine && !aligner.out_of_memory)
        method.refine(&aligner, diff);
    if (aligner.out_of_memory)
        (void)pm4k_fail_memory(&diff->error);
    free(aligner.trace);
}

static void begin_comparison(struct pm4k_diff *diff, struct diff_method method)
{
    diff->totals = (struct pm4k_diff_totals){};
    diff->budget.remaining = INITIAL_BUDGET + BUDGET_PER_DWORD * (diff->sides[A].dword_count +
                                                                  diff->sides[B].dword_count);
    pm4k_side_rewind(&diff->sides[A]);
    pm4k_side_rewind(&diff->sides[B]);
    if (!has_failed(diff))
        method.begin(diff);
}

/* Runs a comparison only to collect relocation offsets. Returns true if it finds no difference. */
static bool collect_relocations(struct pm4k_diff *diff, struct diff_method method)
{
    struct pm4k_difference unused;
    bool are_equal = true;
    align_sides(diff, method);
    begin_comparison(diff, method);
    while (!has_failed(diff) && method.next(diff, &unused))
        are_equal = false;
    method.end(diff);
    return are_equal;
}

static bool has_memory(const struct side *side)
{
    return side->capture->memory_reader.read || side->capture->mapping_count ||
           side->capture->buffer_count > 1;
}

/* The first alignment treats all user data as pointers, so it is repeated if anything differs. */
static void align_with_relocations(struct pm4k_diff *diff)
{
    struct relocations *relocations = diff->relocations;
    relocations->is_collecting = true;
    const bool are_equal = collect_relocations(diff, get_method(diff));
    const bool is_resolved = pm4k_relocations_resolve(relocations);
    /* Loads, calls and overwritten registers have addresses that a state comparison does not see.
     */
    if (!is_resolved && diff->options.by_state) {
        collect_relocations(diff, pm4k_diff_get_packet_method());
        pm4k_relocations_resolve(relocations);
    }
    relocations->is_collecting = false;
    if (!is_resolved || !are_equal)
        align_sides(diff, get_method(diff));
    /* The contents of memory are compared only in the second pass, and may contain addresses. */
    diff->checks_addresses =
        relocations->has_moved_address || (diff->options.by_state && has_memory(&diff->sides[A]));
}

enum pm4k_status pm4k_diff_new(const struct pm4k_capture *a, const struct pm4k_capture *b,
                               const struct pm4k_diff_options *options, struct pm4k_diff **diff,
                               struct pm4k_error *error)
{
    *diff = nullptr;
    PM4K_CLEANUP(pm4k_diff_free) struct pm4k_diff *result = calloc(1, sizeof *result);
    if (!result)
        return pm4k_fail_memory(error);
    if (options)
        result->options = *options;
    PM4K_TRY(init_diff(result, a, b, error));
    if (result->relocations)
        align_with_relocations(result);
    else
        align_sides(result, get_method(result));
    begin_comparison(result, get_method(result));
    PM4K_TRY(pm4k_diff_status(result, error));
    *diff = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

void pm4k_diff_free(struct pm4k_diff *diff)
{
    if (!diff)
        return;
    get_method(diff).end(diff);
    for (struct side *side = diff->sides; side < diff->sides + 2; side++) {
        pm4k_replay_free(side->cursor.replay);
        pm4k_walker_free(side->cursor.walker);
        free(side->counterparts);
        free(side->ignored_registers);
        free(side->sequence.ids);
        free(side->sequence.unmatched);
        free(side->commands.ids);
        free(side->commands.unmatched);
        free(side->draw_opcodes);
        free(side->draws);
        free(side->items.items);
        free(side->unparsed_bits);
    }
    pm4k_relocations_free(diff->relocations);
    pm4k_groups_release(&diff->groups);
    free(diff->changes.items);
    free(diff->end_state.items);
    for (size_t i = 0; i < diff->texts.count; i++)
        free(diff->texts.items[i]);
    free((void *)diff->texts.items);
    free(diff);
}

static bool has_compared_anything(const struct side *side)
{
    return side->sequence.count || side->commands.count || side->has_state;
}

/* Gaps cannot be aligned, so their captured dwords are compared as a whole. Returns true if both
 * sides have some and they differ. */
static bool end_comparison(struct pm4k_diff *diff, struct pm4k_difference *difference)
{
    const struct side *sides = diff->sides;
    diff->has_ended = true;
    if (sides[A].gap_hash && sides[B].gap_hash && sides[A].gap_hash != sides[B].gap_hash) {
        diff->changes.count = 0;
        pm4k_add_property_change(diff, "hash of partial packets", sides[A].gap_hash,
                                 sides[B].gap_hash);
        *difference = (struct pm4k_difference){.kind = PM4K_DIFFERENCE_AT_END,
                                               .changes = diff->changes.items,
                                               .change_count = diff->changes.count,
                                               .starts_hunk = true};
        return true;
    }
    if (!has_failed(diff) && !has_compared_anything(&sides[A]) && !has_compared_anything(&sides[B]))
        pm4k_error_set(&diff->error, PM4K_ERR_INVALID,
                       "nothing was compared: %s and %s contain no packets other than ignored or "
                       "uncaptured ones",
                       sides[A].capture->name, sides[B].capture->name);
    return false;
}

bool pm4k_diff_next(struct pm4k_diff *diff, struct pm4k_difference *difference)
{
    if (diff->has_ended || has_failed(diff) ||
        !(get_method(diff).next(diff, difference) || end_comparison(diff, difference)) ||
        has_failed(diff))
        return false;
    diff->totals.removed_count += difference->kind == PM4K_DIFFERENCE_REMOVED;
    diff->totals.added_count += difference->kind == PM4K_DIFFERENCE_ADDED;
    diff->totals.changed_count +=
        difference->kind == PM4K_DIFFERENCE_CHANGED || difference->kind == PM4K_DIFFERENCE_AT_END;
    return true;
}

enum pm4k_status pm4k_diff_status(const struct pm4k_diff *diff, struct pm4k_error *error)
{
    for (const struct side *side = diff->sides; side < diff->sides + 2; side++)
        if (side->error.status != PM4K_OK)
            return pm4k_fail_with_hint(error, side->error.status, side->error.hint, "%s: %s",
                                       side->capture->name, side->error.message);
    if (error && diff->error.status != PM4K_OK)
        *error = diff->error;
    return diff->error.status;
}

static void add_totals(struct pm4k_diff_totals *sum, const struct pm4k_diff_totals *addend)
{
    for (int side = A; side <= B; side++) {
        sum->compared_counts[side] += addend->compared_counts[side];
        sum->command_counts[side] += addend->command_counts[side];
        sum->decode_error_counts[side] += addend->decode_error_counts[side];
        pm4k_coverage_add(&sum->coverages[side], &addend->coverages[side]);
    }
    for (size_t i = 0; i < PM4K_IGNORED_COUNT; i++)
        sum->ignored_counts[i] += addend->ignored_counts[i];
    sum->removed_count += addend->removed_count;
    sum->added_count += addend->added_count;
    sum->changed_count += addend->changed_count;
    sum->unknown_count += addend->unknown_count;
    sum->relocation_count += addend->relocation_count;
    sum->fence_count += addend->fence_count;
    sum->padding_count += addend->padding_count;
}

void pm4k_diff_add_totals(struct pm4k_diff *diff, struct pm4k_diff_totals *totals)
{
    for (struct pm4k_difference unused; pm4k_diff_next(diff, &unused);)
        continue;
    add_totals(totals, &diff->sides[A].totals);
    add_totals(totals, &diff->sides[B].totals);
    add_totals(totals, &diff->totals);
}
