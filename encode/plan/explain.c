/* Renders the slots, mux lines and sizes of a plan, and the requests of a config, as text. */
#include "explain.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "formats/base/io/put.h"
#include "formats/model/counters/plan.h"
#include "planning.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

constexpr unsigned EVENT_NUMBER_COUNT = 1024;
constexpr size_t CELL_SIZE = 12;
constexpr unsigned LETTER_COUNT = 26;
constexpr size_t UNIT_TEXT_SIZE = 48;

struct explainer {
    struct pm4k_output *output;
    const struct pm4k_plan *plan;
    struct pm4k_counter *sorted; /* by block, unit and slot */
    uint16_t key_count;
    uint16_t keys[PM4K_MAX_BLOCKS]
                 [EVENT_NUMBER_COUNT]; /* legend key: 1 is "a", 27 is "aa", 0 is unassigned */
};

static const char *get_plural_suffix(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void write_heading(struct pm4k_output *output, const char *text)
{
    pm4k_output_string(output, "\n");
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_string(output, text);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
}

static char *put_key(char *cursor, struct explainer *explainer, const struct pm4k_counter *counter)
{
    uint16_t *key = &explainer->keys[counter->block->index][counter->event % EVENT_NUMBER_COUNT];
    if (!*key)
        *key = ++explainer->key_count;
    char letters[4];
    size_t first = sizeof letters;
    for (unsigned remaining = *key; remaining; remaining = (remaining - 1) / LETTER_COUNT)
        letters[--first] = (char)('a' + (remaining - 1) % LETTER_COUNT);
    return put_bytes(cursor, letters + first, sizeof letters - first);
}

static int compare_units(const struct pm4k_counter *a, const struct pm4k_counter *b)
{
    const int differences[] = {a->block->index - b->block->index, a->unit.se - b->unit.se,
                               a->unit.sa - b->unit.sa, a->unit.wgp - b->unit.wgp,
                               a->unit.instance - b->unit.instance};
    for (size_t i = 0; i < PM4K_COUNT(differences); i++)
        if (differences[i])
            return differences[i];
    return 0;
}

static int compare_counters(const void *a, const void *b)
{
    const struct pm4k_counter *left = a;
    const struct pm4k_counter *right = b;
    int order = compare_units(left, right);
    return order ? order : left->slot - right->slot;
}

/* Counts the sorted counters from `first` on that are on the same unit. */
static size_t count_unit_counters(const struct explainer *explainer, size_t first)
{
    size_t end = first;
    while (end < explainer->plan->counter_count &&
           compare_units(&explainer->sorted[first], &explainer->sorted[end]) == 0)
        end++;
    return end - first;
}

/* Returns true if the unit at `next` is adjacent to the previous unit and has the same events. */
static bool is_continuation(const struct explainer *explainer, size_t next, size_t slot_count)
{
    if (count_unit_counters(explainer, next) != slot_count)
        return false;
    const struct pm4k_counter *current = &explainer->sorted[next];
    const struct pm4k_counter *previous = current - slot_count;
    for (size_t i = 0; i < slot_count; i++)
        if (current[i].block != previous[i].block || current[i].slot != previous[i].slot ||
            current[i].event != previous[i].event)
            return false;
    return current->unit.instance == previous->unit.instance + 1 || current->unit.instance == 0;
}

/* Formats the index ranges of `counters`, such as "se 0-3, sa 0-1, instance 0-9". */
static void format_unit_ranges(char text[UNIT_TEXT_SIZE], const struct pm4k_counter *counters,
                               size_t count)
{
    static const char names[][12] = {"se", "sa", "wgp", "instance"};
    char *cursor = text;
    for (size_t level = 0; level < PM4K_COUNT(names); level++) {
        int low = UINT8_MAX;
        int high = PM4K_ALL;
        for (size_t i = 0; i < count; i++) {
            struct pm4k_unit unit = counters[i].unit;
            const int numbers[] = {unit.se, unit.sa, unit.wgp, unit.instance};
            low = numbers[level] < low ? numbers[level] : low;
            high = numbers[level] > high ? numbers[level] : high;
        }
        if (low < 0)
            continue;
        char part[UNIT_TEXT_SIZE];
        int length =
            snprintf(part, sizeof part, "%s%s %d", cursor == text ? "" : ", ", names[level], low);
        if (high > low)
            length += snprintf(part + length, sizeof part - (size_t)length, "-%d", high);
        if (cursor + length < text + UNIT_TEXT_SIZE)
            cursor = put_bytes(cursor, part, (size_t)length);
    }
    *cursor = '\0';
}

static void write_slots(struct explainer *explainer)
{
    const struct pm4k_plan *plan = explainer->plan;
    struct pm4k_output *output = explainer->output;
    bool is_spm = plan->setup.kind == PM4K_KIND_SPM;
    write_heading(output, "Slots");
    for (size_t first = 0, end = 0; first < plan->counter_count; first = end) {
        const struct pm4k_counter *counters = &explainer->sorted[first];
        const struct pm4k_block *block = counters->block;
        size_t slot_count = count_unit_counters(explainer, first);
        for (end = first + slot_count; is_continuation(explainer, end, slot_count);)
            end += slot_count;
        char units[UNIT_TEXT_SIZE];
        format_unit_ranges(units, counters, end - first);
        pm4k_output_printf(output, "  %s %s: %zu of %u slots\n", block->name, units, slot_count,
                           is_spm ? block->spm_slot_count : block->pmc_slot_count);
        for (size_t i = 0; i < slot_count; i++) {
            char key[CELL_SIZE] = "";
            char scratch[PM4K_LABEL_SIZE];
            if (is_spm)
                put_key(key, explainer, &counters[i]);
            pm4k_output_printf(
                output, "    slot %-2u %-*s%s%s\n", counters[i].slot, is_spm ? 4 : 0, key,
                pm4k_event_format_label(plan->setup.chip, block, counters[i].event, scratch),
                counters[i].depth == 32     ? " (32 bits)"
                : counters[i].low_half_only ? " (low 16 bits)"
                                            : "");
        }
    }
}

/* Labels each word of one segment. `se` is PM4K_ALL for the global segment. */
static void fill_cells(struct explainer *explainer, int se, char (*cells)[CELL_SIZE],
                       size_t word_count)
{
    memset(cells, 0, word_count * CELL_SIZE);
    for (size_t word = 0; se < 0 && word < PM4K_TIMESTAMP_WORDS && word < word_count; word++)
        PUT(cells[word], "time");
    for (size_t i = 0; i < explainer->plan->counter_count; i++) {
        const struct pm4k_counter *counter = &explainer->sorted[i];
        struct pm4k_unit unit = counter->unit;
        if ((counter->block->scope == PM4K_SCOPE_GLOBAL) != (se < 0) ||
            (unit.se >= 0 && unit.se != se) || counter->position >= word_count)
            continue;
        char key[CELL_SIZE] = "";
        put_key(key, explainer, counter);
        snprintf(cells[counter->position], CELL_SIZE, "%.4s%u%s", key,
                 (uint8_t)(unit.wgp < 0 ? unit.instance : unit.wgp), unit.sa > 0 ? "'" : "");
        if (counter->depth == 32 && counter->high_position < word_count)
            snprintf(cells[counter->high_position], CELL_SIZE, "%.4s^", key);
    }
}

static void write_cells(struct pm4k_output *output, char (*cells)[CELL_SIZE], size_t word_count)
{
    for (size_t word = 0; word < word_count; word++) {
        if (word % PM4K_LINE_WORDS == 0)
            pm4k_output_printf(output, "  %3zu ", word / PM4K_LINE_WORDS);
        bool ends_line = (word + 1) % PM4K_LINE_WORDS == 0;
        pm4k_output_printf(output, ends_line ? " %s\n" : " %-4s", *cells[word] ? cells[word] : ".");
    }
}

static void write_mux_lines(struct explainer *explainer)
{
    const struct pm4k_lines *lines = &explainer->plan->lines;
    struct pm4k_output *output = explainer->output;
    size_t max_word_count = pm4k_sample_bytes(lines) / sizeof(uint16_t) + 1;
    char (*cells)[CELL_SIZE] = calloc(2 * max_word_count, CELL_SIZE);
    if (!cells) {
        pm4k_output_fail(output, ENOMEM);
        return;
    }
    write_heading(output, "Mux lines");
    pm4k_output_string(output, "  a3 is event a on instance or WGP 3, a3' the same in the second "
                               "array, a^ an upper half\n");
    for (int first = PM4K_ALL, last = first; first < lines->se_count; first = ++last) {
        unsigned count = first < 0 ? lines->global : lines->se[first];
        size_t word_count = (size_t)count * PM4K_LINE_WORDS;
        fill_cells(explainer, first, cells, word_count);
        for (; first >= 0 && last + 1 < lines->se_count && lines->se[last + 1] == count; last++) {
            fill_cells(explainer, last + 1, cells + max_word_count, word_count);
            if (memcmp(cells, cells + max_word_count, word_count * CELL_SIZE) != 0)
                break;
        }
        if (first < 0)
            pm4k_output_string(output, "  global");
        else if (first == last)
            pm4k_output_printf(output, "  SE %d", first);
        else
            pm4k_output_printf(output, "  each of SE %d-%d", first, last);
        pm4k_output_printf(output, ": %u line%s\n", count, get_plural_suffix(count));
        write_cells(output, cells, word_count);
    }
    free(cells);
}

static void write_sizes(struct pm4k_output *output, const struct pm4k_plan *plan)
{
    write_heading(output, "Size");
    if (plan->setup.kind == PM4K_KIND_PMC) {
        pm4k_output_printf(output, "  output: %" PRIu64 " bytes, %zu result%s of 8 bytes\n",
                           pm4k_plan_get_output_size(plan), plan->result_count,
                           get_plural_suffix(plan->result_count));
        return;
    }
    const uint64_t *values = plan->setup.values;
    uint64_t bytes = pm4k_sample_bytes(&plan->lines);
    uint64_t interval = values[PM4K_SET_SAMPLE_INTERVAL];
    pm4k_output_printf(output, "  sample: %" PRIu64 " bytes\n", bytes);
    if (!interval || !bytes)
        return;
    pm4k_output_printf(output, "  rate: %" PRIu64 " bytes per million clocks",
                       (bytes * 1000000 + interval / 2) / interval);
    if (values[PM4K_SET_XCC] > 1)
        pm4k_output_printf(output, " from each XCC, %" PRIu64 " from all %" PRIu64,
                           (values[PM4K_SET_XCC] * bytes * 1000000 + interval / 2) / interval,
                           values[PM4K_SET_XCC]);
    pm4k_output_string(output, "\n");
    if (values[PM4K_SET_RING_SIZE] > PM4K_LINE_BYTES) {
        uint64_t sample_count = (values[PM4K_SET_RING_SIZE] - PM4K_LINE_BYTES) / bytes;
        pm4k_output_printf(output, "  ring: full after %" PRIu64 " sample%s, %" PRIu64 " clocks\n",
                           sample_count, get_plural_suffix(sample_count), sample_count * interval);
    }
}

static void write_title(struct pm4k_output *output, const struct pm4k_plan *plan)
{
    const struct pm4k_setup *setup = &plan->setup;
    pm4k_output_printf(output, "%s, %s: %zu counter%s", setup->chip->name,
                       pm4k_kind_get_name(setup->kind), plan->counter_count,
                       get_plural_suffix(plan->counter_count));
    if (setup->builder != PM4K_BUILDER_UNSET)
        pm4k_output_printf(output, ", %s builder", pm4k_builder_get_name(setup->builder));
    const char *separator = "\n";
    for (enum pm4k_setup_key key = 0; key <= PM4K_SET_SAMPLE_INTERVAL; key++) {
        if (pm4k_setup_has_option(setup, key)) {
            pm4k_output_printf(output, "%s%s %" PRIu64, separator, pm4k_option_get_info(key)->key,
                               setup->values[key]);
            separator = ", ";
        }
    }
    pm4k_output_string(output, "\n");
}

void pm4k_write_plan_explained(struct pm4k_output *output, const struct pm4k_plan *plan)
{
    struct explainer *explainer = calloc(1, sizeof *explainer);
    struct pm4k_counter *sorted = calloc(plan->counter_count + 1, sizeof *sorted);
    if (explainer && sorted) {
        for (size_t i = 0; i < plan->counter_count; i++)
            sorted[i] = plan->counters[i];
        qsort(sorted, plan->counter_count, sizeof *sorted, compare_counters);
        explainer->output = output;
        explainer->plan = plan;
        explainer->sorted = sorted;
        write_title(output, plan);
        write_slots(explainer);
        if (plan->setup.kind == PM4K_KIND_SPM)
            write_mux_lines(explainer);
        write_sizes(output, plan);
    } else {
        pm4k_output_fail(output, ENOMEM);
    }
    free(sorted);
    free(explainer);
}

static bool is_same_event(const struct pm4k_request *a, const struct pm4k_request *b)
{
    return a->block == b->block && a->event == b->event;
}

void pm4k_write_config_counters(struct pm4k_output *output, const struct pm4k_config *config,
                                size_t max_name_count)
{
    const struct pm4k_request *requests = config->requests;
    for (size_t i = 0, printed_count = 0; i < config->request_count; i++) {
        const struct pm4k_request *request = &requests[i];
        bool is_duplicate = false;
        for (size_t previous = 0; !is_duplicate && previous < i; previous++)
            is_duplicate = request->allows_merge && !request->is_accumulator &&
                           !pm4k_find_accumulator(config, request) &&
                           is_same_event(&requests[previous], request) &&
                           requests[previous].unit.instance == PM4K_ALL;
        if (is_duplicate)
            continue;
        pm4k_output_string(output, printed_count ? " " : "");
        if (printed_count++ == max_name_count) {
            pm4k_output_string(output, "...");
            return;
        }
        int last = request->last_instance;
        for (;
             last >= 0 && i + 1 < config->request_count &&
             is_same_event(&requests[i + 1], request) && requests[i + 1].unit.instance == last + 1;
             i++)
            last = requests[i + 1].last_instance;
        char scratch[PM4K_LABEL_SIZE];
        pm4k_output_string(output, pm4k_event_format_label(config->setup.chip, request->block,
                                                           request->event, scratch));
        if (last > request->unit.instance)
            pm4k_output_printf(output, "[%d-%d]", request->unit.instance, last);
        else if (last >= 0)
            pm4k_output_printf(output, "[%d]", last);
    }
}
