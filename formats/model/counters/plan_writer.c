/* Writes a plan as a YAML or JSON config, and its PMC results as CSV. */
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "formats/base/io/put.h"
#include "mux.h"
#include "plan.h"

#include <pm4kit/write/plan.h>

#include <errno.h>
#include <stdlib.h>

constexpr size_t MAX_ENTRY_SIZE = 96; /* of a key and a number */

/* One writer produces both syntaxes: the YAML is flow-style, without quotes around names and with
 * one line per top-level key and per counter. */
struct writer {
    struct pm4k_output *output;
    const struct pm4k_plan *plan;
    bool json;
    bool is_first;          /* the open map or list is still empty */
    uint32_t *first_result; /* linked lists of each counter's results; index + 1, or 0 */
    uint32_t *next_result;
};

static void write_text(struct writer *writer, const char *json, const char *yaml)
{
    pm4k_output_string(writer->output, writer->json ? json : yaml);
}

/* `word` must come from the tables, because it is not escaped. */
static void write_word(struct writer *writer, const char *word)
{
    write_text(writer, "\"", "");
    pm4k_output_string(writer->output, word);
    write_text(writer, "\"", "");
}

static void open_container(struct writer *writer, const char *bracket)
{
    pm4k_output_string(writer->output, bracket);
    writer->is_first = true;
}

static void close_container(struct writer *writer, const char *bracket)
{
    pm4k_output_string(writer->output, bracket);
    writer->is_first = false;
}

static void write_separator(struct writer *writer, const char *yaml)
{
    if (!writer->is_first)
        write_text(writer, ",", yaml);
    writer->is_first = false;
}

/* Keys dominate a large plan, so each is written with one capacity check. */
static inline char *put_key(struct writer *writer, const char *key)
{
    char *cursor = output_reserve(writer->output, MAX_ENTRY_SIZE);
    if (!writer->is_first)
        cursor = writer->json ? PUT(cursor, ",") : PUT(cursor, ", ");
    writer->is_first = false;
    cursor = put_bytes(writer->json ? PUT(cursor, "\"") : cursor, key, strlen(key));
    return writer->json ? PUT(cursor, "\":") : PUT(cursor, ": ");
}

static inline void write_key(struct writer *writer, const char *key)
{
    output_commit(writer->output, put_key(writer, key));
}

static void write_top_key(struct writer *writer, const char *key)
{
    write_separator(writer, "\n");
    writer->is_first = true;
    write_key(writer, key);
}

static void write_decimal(struct writer *writer, uint64_t value)
{
    output_commit(writer->output, put_decimal(output_reserve(writer->output, 32), value));
}

static void write_address(struct writer *writer, uint64_t address)
{
    char *cursor = PUT(output_reserve(writer->output, 32), "\"0x");
    output_commit(writer->output, PUT(put_hex(cursor, address, 1), "\""));
}

/* Omits the key if `value` is PM4K_ALL. */
static inline void write_number(struct writer *writer, const char *key, int value)
{
    if (value >= 0)
        output_commit(writer->output, put_decimal(put_key(writer, key), (uint64_t)value));
}

static void write_options(struct writer *writer, const char *group, bool is_topology)
{
    const struct pm4k_setup *setup = &writer->plan->setup;
    bool is_open = false;
    for (enum pm4k_setup_key key = 0; key < PM4K_SETUP_KEY_COUNT; key++) {
        const struct pm4k_option_info *info = pm4k_option_get_info(key);
        uint64_t value = setup->values[key];
        if (info->is_topology != is_topology || !pm4k_setup_has_option(setup, key))
            continue;
        if (!is_open) {
            write_top_key(writer, group);
            open_container(writer, "{");
            is_open = true;
        }
        write_key(writer, info->key);
        if (info->type == PM4K_OPTION_ADDRESS)
            write_address(writer, value);
        else if (info->type == PM4K_OPTION_BOOL)
            pm4k_output_string(writer->output, value ? "true" : "false");
        else if (info->type == PM4K_OPTION_ENGINE)
            write_word(writer, pm4k_engine_get_name((enum pm4k_engine)value));
        else
            write_decimal(writer, value);
    }
    if (is_open)
        close_container(writer, "}");
}

static void write_lines(struct writer *writer)
{
    const struct pm4k_lines *lines = &writer->plan->lines;
    write_top_key(writer, "lines");
    open_container(writer, "{");
    write_number(writer, "global", lines->global);
    write_key(writer, "se");
    open_container(writer, "[");
    for (unsigned se = 0; se < lines->se_count; se++) {
        write_separator(writer, ", ");
        write_decimal(writer, lines->se[se]);
    }
    close_container(writer, "]}");
    write_top_key(writer, "sample_bytes");
    write_decimal(writer, pm4k_sample_bytes(lines));
}

static void write_unit(struct writer *writer, struct pm4k_unit unit)
{
    write_number(writer, "se", unit.se);
    write_number(writer, "sa", unit.sa);
    write_number(writer, "wgp", unit.wgp);
}

static void write_results(struct writer *writer, size_t counter)
{
    uint32_t link = writer->first_result[counter];
    bool has_multiple_results = link && writer->next_result[link - 1];
    write_key(writer, "results");
    open_container(writer, "[");
    for (; link; link = writer->next_result[link - 1]) {
        const struct pm4k_result *result = &writer->plan->results[link - 1];
        write_separator(writer, ",");
        write_text(writer, "", has_multiple_results ? "\n      " : "");
        open_container(writer, "{");
        write_key(writer, "address");
        write_address(writer, result->address);
        write_number(writer, "xcc", result->xcc);
        write_unit(writer, result->unit);
        if (result->unit.instance != writer->plan->counters[counter].unit.instance)
            write_number(writer, "instance", result->unit.instance);
        close_container(writer, "}");
    }
    close_container(writer, "]");
}

static void write_counter(struct writer *writer, size_t index)
{
    const struct pm4k_counter *counter = &writer->plan->counters[index];
    const char *name = pm4k_plan_event_name(writer->plan, counter);
    open_container(writer, "{");
    if (name) {
        write_key(writer, "name");
        write_word(writer, name);
    }
    write_key(writer, "block");
    write_word(writer, counter->block->name);
    write_unit(writer, counter->unit);
    write_key(writer, "instance");
    if (counter->unit.instance == PM4K_ALL)
        write_word(writer, "all");
    else
        write_decimal(writer, (uint64_t)counter->unit.instance);
    write_number(writer, "event", counter->event);
    write_number(writer, "slot", counter->slot);
    if (writer->plan->setup.kind == PM4K_KIND_SPM) {
        write_number(writer, "position", counter->position);
        write_number(writer, "depth", counter->depth);
    }
    if (writer->plan->setup.kind == PM4K_KIND_PMC && pm4k_counter_get_result_bits(counter) == 32)
        write_number(writer, "depth", 32);
    if (counter->low_half_only) {
        write_key(writer, "may_wrap");
        pm4k_output_string(writer->output, "true");
    }
    if (writer->first_result[index])
        write_results(writer, index);
    close_container(writer, "}");
}

static void write_note(struct writer *writer, size_t index)
{
    pm4k_output_json_string(writer->output, writer->plan->diagnostics.items[index].message);
}

static void write_list(struct writer *writer, const char *key, size_t count,
                       void (*write_item)(struct writer *writer, size_t index))
{
    write_separator(writer, "\n");
    write_word(writer, key);
    write_text(writer, ":[", count ? ":" : ": []");
    for (size_t i = 0; i < count; i++) {
        write_text(writer, i ? "," : "", "\n  - ");
        write_item(writer, i);
    }
    write_text(writer, "]", "");
}

static void write_top_word(struct writer *writer, const char *key, const char *word)
{
    if (!word)
        return;
    write_top_key(writer, key);
    write_word(writer, word);
}

/* If several chips match a stream, `chip` is the group that contains them, or null. The chip whose
 * tables were used is the first candidate. */
static void write_chip(struct writer *writer)
{
    const struct pm4k_chip *chip = writer->plan->setup.chip;
    pm4k_chip_set remaining = pm4k_plan_get_chips(writer->plan);
    if (!(remaining & ~chip->members)) {
        write_top_word(writer, "chip", chip->name);
        return;
    }
    const struct pm4k_chip *group = pm4k_chip_find_group(remaining);
    write_top_key(writer, "chip");
    if (group)
        write_word(writer, group->name);
    else
        write_text(writer, "null", "null");
    write_top_key(writer, "chip_candidates");
    open_container(writer, "[");
    for (; chip; chip = pm4k_chips_get_next(remaining)) {
        write_separator(writer, ", ");
        write_word(writer, chip->name);
        remaining &= ~chip->members;
    }
    close_container(writer, "]");
}

void pm4k_write_plan(struct pm4k_output *output, const struct pm4k_plan *plan,
                     enum pm4k_format format)
{
    uint32_t *links = calloc(plan->counter_count + plan->result_count + 1, sizeof *links);
    if (!links) {
        pm4k_output_fail(output, ENOMEM);
        return;
    }
    struct writer writer = {output, plan,  format == PM4K_FORMAT_JSON,
                            true,   links, links + plan->counter_count};
    for (size_t i = plan->result_count; i-- > 0;) {
        writer.next_result[i] = writer.first_result[plan->results[i].counter];
        writer.first_result[plan->results[i].counter] = (uint32_t)i + 1;
    }

    write_text(&writer, "{", "");
    write_chip(&writer);
    write_top_word(&writer, "kind", pm4k_kind_get_name(plan->setup.kind));
    write_top_word(&writer, "builder", pm4k_builder_get_name(plan->setup.builder));
    write_options(&writer, "topology", true);
    write_options(&writer, "options", false);
    if (plan->setup.kind == PM4K_KIND_SPM)
        write_lines(&writer);
    write_list(&writer, "counters", plan->counter_count, write_counter);
    if (plan->diagnostics.count)
        write_list(&writer, "notes", plan->diagnostics.count, write_note);
    write_text(&writer, "}\n", "\n");
    free(links);
}

/* Leaves the cell empty if `value` is PM4K_ALL. */
static char *put_cell(char *cursor, int value)
{
    *cursor++ = ',';
    return value < 0 ? cursor : put_decimal(cursor, (uint64_t)value);
}

void pm4k_write_plan_results_csv(struct pm4k_output *output, const struct pm4k_plan *plan)
{
    pm4k_output_string(output, "offset,block,instance,event,slot,xcc,se,sa,wgp,name,depth\n");
    for (size_t i = 0; i < plan->result_count; i++) {
        const struct pm4k_result *result = &plan->results[i];
        const struct pm4k_counter *counter = &plan->counters[result->counter];
        char *cursor = put_decimal(output_reserve(output, 128),
                                   result->address - plan->setup.values[PM4K_SET_OUTPUT_ADDRESS]);
        cursor = put_bytes(PUT(cursor, ","), counter->block->name, strlen(counter->block->name));
        const int cells[] = {result->unit.instance, counter->event,  counter->slot,   result->xcc,
                             result->unit.se,       result->unit.sa, result->unit.wgp};
        for (size_t cell = 0; cell < PM4K_COUNT(cells); cell++)
            cursor = put_cell(cursor, cells[cell]);
        output_commit(output, PUT(cursor, ","));
        const char *name = pm4k_plan_event_name(plan, counter);
        pm4k_output_string(output, name ? name : "");
        pm4k_output_string(output, pm4k_counter_get_result_bits(counter) == 32 ? ",32\n" : ",64\n");
    }
}
