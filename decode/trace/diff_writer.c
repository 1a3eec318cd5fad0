/* Writes the comparison of two traces as text or JSON Lines. */
#include "decode/diff/align.h"
#include "decode/samples/export/format.h"
#include "writers.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

constexpr size_t DEFAULT_INSTRUCTION_COUNT = 10;
constexpr size_t MAX_TEXT_WIDTH = 48;

/* What was and was not compared. */
struct coverage {
    size_t kernel_count;
    size_t instruction_count;
    size_t changed_instruction_count;
    size_t kernel_count_without_records;
    size_t kernel_count_without_code;
};

static bool has_side(const struct pm4k_trace_comparison *comparison, int side)
{
    return comparison->scope == PM4K_SCOPE_INSTRUCTION
               ? comparison->sides[side].instruction != nullptr
               : comparison->sides[side].kernel != nullptr;
}

static struct coverage measure_coverage(const struct pm4k_trace_diff *diff)
{
    struct coverage coverage = {};
    for (size_t i = 0; i < diff->comparison_count; i++) {
        const struct pm4k_trace_comparison *comparison = &diff->comparisons[i];
        const struct pm4k_trace_kernel *a = comparison->sides[A].kernel,
                                       *b = comparison->sides[B].kernel;
        coverage.instruction_count += comparison->scope == PM4K_SCOPE_INSTRUCTION;
        coverage.changed_instruction_count += comparison->has_code_change;
        coverage.kernel_count += comparison->scope == PM4K_SCOPE_KERNEL;
        if (comparison->scope != PM4K_SCOPE_KERNEL || !a || !b)
            continue;
        if (!a->traced_wave_count || !b->traced_wave_count)
            coverage.kernel_count_without_records++;
        else if (!a->instruction_count || !b->instruction_count)
            coverage.kernel_count_without_code++;
    }
    return coverage;
}

static void write_json_side(struct pm4k_json *json, const struct pm4k_trace_comparison *comparison,
                            int index)
{
    const struct pm4k_trace_side *side = &comparison->sides[index];
    const char *key = index == A ? "a" : "b";
    if (!has_side(comparison, index)) {
        pm4k_json_write_null(json, key);
        return;
    }
    const unsigned record_flags = side->kernel->traced_wave_count ? 0 : PM4K_NO_VALUE;
    pm4k_json_begin_object(json, key);
    if (comparison->scope == PM4K_SCOPE_KERNEL) {
        pm4k_json_write_string(json, "kernel", side->kernel->name);
        pm4k_json_write_uint(json, "waves", side->kernel->wave_count);
        pm4k_json_write_uint(json, "traced_waves", side->kernel->traced_wave_count);
    } else if (side->instruction) {
        pm4k_json_write_uint(json, "address", side->instruction->location.address);
        pm4k_json_write_string(json, "text", side->instruction->text);
    }
    pm4k_json_write_double(json, "cycles", side->cycles, 0);
    pm4k_json_write_double(json, "hits", side->hits, record_flags);
    pm4k_json_write_double(json, "stall", side->stall, record_flags);
    pm4k_json_end_object(json);
}

static void write_json(struct pm4k_output *output, const struct pm4k_trace_diff *diff)
{
    static const char scope_names[][12] = {"kernel", "category", "instruction"};
    struct pm4k_json json = {.output = output};
    for (size_t i = 0; i < diff->comparison_count; i++) {
        const struct pm4k_trace_comparison *comparison = &diff->comparisons[i];
        if (!comparison->is_difference)
            continue;
        pm4k_json_begin_record(&json, "difference");
        pm4k_json_write_string(&json, "scope", scope_names[comparison->scope]);
        pm4k_json_write_string(&json, "change",
                               !has_side(comparison, A)   ? "added"
                               : !has_side(comparison, B) ? "removed"
                                                          : "changed");
        pm4k_json_write_string(&json, "kernel",
                               comparison->sides[comparison->sides[A].kernel ? A : B].kernel->name);
        if (comparison->scope == PM4K_SCOPE_CATEGORY)
            pm4k_json_write_string(&json, "category", get_category_name(comparison->category));
        if (comparison->scope == PM4K_SCOPE_INSTRUCTION)
            pm4k_json_write_bool(&json, "code_changed", comparison->has_code_change);
        write_json_side(&json, comparison, A);
        write_json_side(&json, comparison, B);
        pm4k_json_end_record(&json);
    }
    const struct coverage coverage = measure_coverage(diff);
    pm4k_json_begin_record(&json, "summary");
    pm4k_json_write_uint(&json, "differences", diff->difference_count);
    pm4k_json_write_uint(&json, "kernels", coverage.kernel_count);
    pm4k_json_write_uint(&json, "instructions", coverage.instruction_count);
    pm4k_json_write_uint(&json, "changed_instructions", coverage.changed_instruction_count);
    pm4k_json_write_uint(&json, "kernels_without_records", coverage.kernel_count_without_records);
    pm4k_json_write_uint(&json, "kernels_without_code", coverage.kernel_count_without_code);
    pm4k_json_end_record(&json);
}

#define FORMAT_MEAN(value)                    \
    pm4k_format_number((char[NUMBER_SIZE]){}, \
                       (union pm4k_value){.float64 = round(10 * (value)) / 10}, true, 0)

static double get_change(const struct pm4k_trace_comparison *comparison)
{
    return comparison->sides[B].cycles - comparison->sides[A].cycles;
}

/* Writes the cycles of both sides, their change, and the hits of both sides. */
static void write_values(struct pm4k_output *output, const struct pm4k_trace_comparison *comparison)
{
    const struct pm4k_trace_side *sides = comparison->sides;
    const double change = get_change(comparison);
    char text[NUMBER_SIZE + 1];
    for (int side = A; side <= B; side++)
        pm4k_output_printf(output, " %10s",
                           has_side(comparison, side) ? FORMAT_MEAN(sides[side].cycles) : "-");
    snprintf(text, sizeof text, "%s%s", change >= 0.05 ? "+" : "", FORMAT_MEAN(change));
    pm4k_output_set_style(output, change > 0 ? PM4K_STYLE_REMOVED : PM4K_STYLE_ADDED);
    pm4k_output_printf(output, " %10s", text);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    for (int side = A; side <= B; side++)
        pm4k_output_printf(output, " %8s",
                           has_side(comparison, side) && sides[side].kernel->traced_wave_count
                               ? FORMAT_MEAN(sides[side].hits)
                               : "-");
}

static void write_kernel(struct pm4k_output *output, const struct pm4k_trace_comparison *comparison)
{
    const struct pm4k_trace_kernel *a = comparison->sides[A].kernel,
                                   *b = comparison->sides[B].kernel;
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, (a ? a : b)->name);
    if (!a || !b) {
        pm4k_output_printf(output, ": only in %s\n", a ? "A" : "B");
        return;
    }
    if (strcmp(a->name, b->name) != 0) {
        pm4k_output_string(output, " -> ");
        pm4k_output_styled_text(output, PM4K_STYLE_BOLD, b->name);
    }
    pm4k_output_printf(
        output,
        ": %" PRIu64 " -> %" PRIu64 " waves, of which %" PRIu64 " -> %" PRIu64
        " are traced\n  per wave           A cycles   B cycles     change   A hits   B hits\n"
        "  %-16s",
        a->wave_count, b->wave_count, a->traced_wave_count, b->traced_wave_count, "duration");
    write_values(output, comparison);
    const double change = 100 * get_change(comparison) / comparison->sides[A].cycles;
    if (isfinite(change))
        pm4k_output_printf(output, "  %s%s%%", change >= 0.05 ? "+" : "", FORMAT_MEAN(change));
    pm4k_output_string(output, "\n");
}

static void write_instruction(struct pm4k_output *output,
                              const struct pm4k_trace_comparison *comparison)
{
    const struct pm4k_trace_instruction *a = comparison->sides[A].instruction;
    const struct pm4k_trace_instruction *b = comparison->sides[B].instruction;
    pm4k_output_printf(output, "%c", !a ? '+' : !b ? '-' : comparison->has_code_change ? '~' : ' ');
    for (int side = A; side <= B; side++) {
        char address[NUMBER_SIZE] = "";
        const struct pm4k_trace_instruction *instruction = side == A ? a : b;
        if (instruction)
            snprintf(address, sizeof address, "0x%" PRIx64, instruction->location.address);
        pm4k_output_printf(output, " %-*s", side == A ? 7 : 8, address);
    }
    write_values(output, comparison);
    pm4k_output_string(output, "  ");
    pm4k_write_instruction_text(output, a ? a : b, MAX_TEXT_WIDTH);
    if (a && b && comparison->has_code_change) {
        pm4k_output_printf(output, "\n%70s ", "->");
        pm4k_write_instruction_text(output, b, MAX_TEXT_WIDTH);
    }
    pm4k_output_string(output, "\n");
}

static int compare_by_change(const void *left, const void *right)
{
    const struct pm4k_trace_comparison *a = *(const struct pm4k_trace_comparison *const *)left;
    const struct pm4k_trace_comparison *b = *(const struct pm4k_trace_comparison *const *)right;
    const double change_a = fabs(get_change(a)), change_b = fabs(get_change(b));
    if (a->scope != b->scope)
        return pm4k_compare(a->scope, b->scope);
    return change_a != change_b ? pm4k_compare(change_b, change_a) : pm4k_compare(a, b);
}

/* `rows` are the differences within one kernel. */
static void write_details(struct pm4k_output *output, const struct pm4k_trace_comparison **rows,
                          size_t count, size_t max_instruction_count)
{
    size_t index = 0;
    qsort((void *)rows, count, sizeof *rows, compare_by_change);
    for (; index < count && rows[index]->scope == PM4K_SCOPE_CATEGORY; index++) {
        pm4k_output_printf(output, "  %-16s", get_category_name(rows[index]->category));
        write_values(output, rows[index]);
        pm4k_output_string(output, "\n");
    }
    for (size_t i = 0; index < count && i < max_instruction_count; i++)
        write_instruction(output, rows[index++]);
    pm4k_write_omitted(output, count - index, "instructions", PM4K_HINT_ROW_COUNT);
    pm4k_output_string(output, "\n");
}

static const char *get_plural_suffix(size_t count)
{
    return count == 1 ? "" : "s";
}

static void write_conclusion(struct pm4k_output *output, const struct pm4k_trace_diff *diff)
{
    const struct coverage coverage = measure_coverage(diff);
    if (diff->difference_count)
        pm4k_output_printf(output, "%zu difference%s", diff->difference_count,
                           get_plural_suffix(diff->difference_count));
    else
        pm4k_output_string(output, "No difference");
    if (diff->tolerance > 0)
        pm4k_output_printf(output, " above %s%%",
                           pm4k_format_number((char[NUMBER_SIZE]){},
                                              (union pm4k_value){.float64 = diff->tolerance}, true,
                                              0));
    pm4k_output_printf(output, " in %zu kernel%s and %zu instruction%s", coverage.kernel_count,
                       get_plural_suffix(coverage.kernel_count), coverage.instruction_count,
                       get_plural_suffix(coverage.instruction_count));
    if (coverage.changed_instruction_count)
        pm4k_output_printf(output, ", of which %zu changed or ran on one side only",
                           coverage.changed_instruction_count);
    pm4k_output_string(output, "\n");
    if (coverage.kernel_count_without_records)
        pm4k_output_printf(output,
                           "Not compared: the categories and instructions of %zu kernel%s without "
                           "records on one or both sides\n",
                           coverage.kernel_count_without_records,
                           get_plural_suffix(coverage.kernel_count_without_records));
    if (coverage.kernel_count_without_code) {
        pm4k_output_printf(output,
                           "Not compared: the instructions of %zu kernel%s without code on one or "
                           "both sides",
                           coverage.kernel_count_without_code,
                           get_plural_suffix(coverage.kernel_count_without_code));
        pm4k_output_hint(output, PM4K_HINT_CODE);
        pm4k_output_string(output, "\n");
    }
}

static void write_text(struct pm4k_output *output, const struct pm4k_trace_diff *diff,
                       size_t max_instruction_count)
{
    PM4K_AUTO_FREE const struct pm4k_trace_comparison **rows =
        (const struct pm4k_trace_comparison **)calloc(diff->comparison_count, sizeof *rows);
    if (!rows) {
        pm4k_output_fail(output, ENOMEM);
        return;
    }
    for (size_t i = 0; i < diff->comparison_count;) {
        const struct pm4k_trace_comparison *kernel = &diff->comparisons[i];
        size_t count = 0;
        while (++i < diff->comparison_count && diff->comparisons[i].scope != PM4K_SCOPE_KERNEL)
            if (diff->comparisons[i].is_difference)
                rows[count++] = &diff->comparisons[i];
        if (kernel->is_difference || count) {
            write_kernel(output, kernel);
            write_details(output, rows, count, max_instruction_count);
        }
    }
    write_conclusion(output, diff);
}

void pm4k_write_trace_diff(struct pm4k_output *output, const struct pm4k_trace_diff *diff,
                           enum pm4k_format format, size_t max_row_count)
{
    if (format == PM4K_FORMAT_JSON)
        write_json(output, diff);
    else
        write_text(output, diff, max_row_count ? max_row_count : DEFAULT_INSTRUCTION_COUNT);
}
