/* Lists many hangs, one line each, grouped by signature. */
#include "list.h"
#include "formats/base/error.h"
#include "formats/base/io/output.h"
#include "formats/base/vector.h"
#include "writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pm4k_hang_line {
    char *signature;
    char *text;
    size_t input_index;
    size_t group_size;
};

static void format_line(struct pm4k_error *line, const struct pm4k_hang *hang)
{
    const char *chip = get_known_chip_name(hang);
    pm4k_error_append(line, "%s:", hang->capture->name);
    if (hang->log && is_data_missing(hang, PM4K_MISSING_DEVCOREDUMP))
        pm4k_error_append(line, "%" PRIu64 ":%s%s%s", hang->log->line, hang->log->time ? " [" : "",
                          hang->log->time ? hang->log->time : "", hang->log->time ? "]" : "");
    if (hang->process && hang->process->text)
        pm4k_error_append(line, " %s,", hang->process->text);
    pm4k_error_append(line, " %s%s", chip ? chip : "chip unknown",
                      chip && hang->capture->gpu.chip_inferred ? " (inferred)" : "");
    if (hang->ring_name)
        pm4k_error_append(line, ", %s", hang->ring_name);
    if (hang->packet.words)
        pm4k_error_append(line, ", dword %" PRIu64, hang->packet.offset);
    if (hang->ib.is_known && !hang->ib.is_estimate)
        pm4k_error_append(line, ", IB 0x%" PRIx64, hang->ib.address);
    if (hang->missing_fence.is_known && hang->missing_fence.is_logged)
        pm4k_error_append(line, ", fence %" PRIu64, hang->missing_fence.value);
    if (hang->fault.has_address)
        pm4k_error_append(line, ", fault 0x%" PRIx64, hang->fault.address);
}

enum pm4k_status pm4k_hang_list_add(struct pm4k_hang_list *list, const struct pm4k_hang *hang,
                                    struct pm4k_error *error)
{
    struct pm4k_error text = {};
    format_line(&text, hang);
    struct pm4k_hang_line line = {strdup(hang->signature), strdup(text.message), list->count, 0};
    if (line.signature && line.text && pm4k_vector_push(list, line))
        return PM4K_OK;
    free(line.signature);
    free(line.text);
    return pm4k_fail_memory(error);
}

void pm4k_hang_list_release(struct pm4k_hang_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].signature);
        free(list->items[i].text);
    }
    free(list->items);
    *list = (struct pm4k_hang_list){};
}

static int compare_lines(const void *a, const void *b)
{
    const struct pm4k_hang_line *x = a;
    const struct pm4k_hang_line *y = b;
    if (x->group_size != y->group_size)
        return x->group_size > y->group_size ? -1 : 1;
    int order = strcmp(x->signature, y->signature);
    return order ? order : pm4k_compare(x->input_index, y->input_index);
}

void pm4k_write_hang_list(struct pm4k_output *output, struct pm4k_hang_list *list)
{
    struct pm4k_hang_line *lines = list->items;
    if (list->count == 0)
        return;
    for (size_t i = 0; i < list->count; i++)
        lines[i].group_size = 0;
    qsort(lines, list->count, sizeof *lines, compare_lines);
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (end < list->count && strcmp(lines[end].signature, lines[first].signature) == 0)
            end++;
        for (size_t i = first; i < end; i++)
            lines[i].group_size = end - first;
    }
    qsort(lines, list->count, sizeof *lines, compare_lines);
    for (size_t first = 0; first < list->count; first += lines[first].group_size) {
        pm4k_output_set_style(output, PM4K_STYLE_BOLD);
        pm4k_output_printf(output, "%zu x ", lines[first].group_size);
        pm4k_output_text(output, lines[first].signature);
        pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
        for (size_t i = first; i < first + lines[first].group_size; i++) {
            pm4k_output_string(output, "\n    ");
            pm4k_output_text(output, lines[i].text);
        }
        pm4k_output_string(output, "\n");
    }
}
