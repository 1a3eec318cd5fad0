/* Allocates plans, and names their kinds, builders, options and events. */
#include "plan.h"
#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/base/vector.h"
#include "formats/tables/event_tables.h"
#include "formats/tables/perfmon.h"

#include <pm4kit/events.h>
#include <pm4kit/plan.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char kind_names[][12] = {[PM4K_KIND_SPM] = "spm", [PM4K_KIND_PMC] = "pmc"};
static const char builder_names[][12] = {[PM4K_BUILDER_DEFAULT] = "default",
                                         [PM4K_BUILDER_AQLPROFILE] = "aqlprofile",
                                         [PM4K_BUILDER_RADV] = "radv"};

const char *pm4k_kind_get_name(enum pm4k_kind kind)
{
    return kind == PM4K_KIND_UNSET ? nullptr : kind_names[kind];
}

const char *pm4k_builder_get_name(enum pm4k_builder builder)
{
    return builder == PM4K_BUILDER_UNSET ? nullptr : builder_names[builder];
}

static size_t find_word(const char (*words)[12], size_t count, const char *word)
{
    for (size_t i = 1; word && i < count; i++)
        if (strcasecmp(words[i], word) == 0)
            return i;
    return 0;
}

enum pm4k_kind pm4k_kind_find(const char *name)
{
    return (enum pm4k_kind)find_word(kind_names, PM4K_COUNT(kind_names), name);
}

enum pm4k_builder pm4k_builder_find(const char *name)
{
    return (enum pm4k_builder)find_word(builder_names, PM4K_COUNT(builder_names), name);
}

static const struct pm4k_option_info option_infos[PM4K_SETUP_KEY_COUNT] = {
    [PM4K_SET_XCC] = {"xcc", true, PM4K_OPTION_NUMBER},
    [PM4K_SET_SE_PER_XCC] = {"se_per_xcc", true, PM4K_OPTION_NUMBER},
    [PM4K_SET_SA_PER_SE] = {"sa_per_se", true, PM4K_OPTION_NUMBER},
    [PM4K_SET_CU] = {"cu", true, PM4K_OPTION_NUMBER},
    [PM4K_SET_SAMPLE_INTERVAL] = {"sample_interval", false, PM4K_OPTION_NUMBER},
    [PM4K_SET_SQ_32BIT] = {"sq_32bit", false, PM4K_OPTION_BOOL},
    [PM4K_SET_CORE1] = {"core1", false, PM4K_OPTION_BOOL},
    [PM4K_SET_SAMPLE_DELAY_MAX] = {"sample_delay_max", false, PM4K_OPTION_NUMBER},
    [PM4K_SET_RING_ADDRESS] = {"ring_address", false, PM4K_OPTION_ADDRESS},
    [PM4K_SET_RING_SIZE] = {"ring_size", false, PM4K_OPTION_NUMBER},
    [PM4K_SET_ENGINE] = {"engine", false, PM4K_OPTION_ENGINE},
    [PM4K_SET_REPEAT_MUX_COUNTERS] = {"repeat_mux_counters", false, PM4K_OPTION_BOOL},
    [PM4K_SET_OUTPUT_ADDRESS] = {"output_address", false, PM4K_OPTION_ADDRESS},
    [PM4K_SET_LEGACY_ADDRESSING] = {"legacy_addressing", false, PM4K_OPTION_BOOL},
};

const struct pm4k_option_info *pm4k_option_get_info(enum pm4k_setup_key key)
{
    return &option_infos[key];
}

struct pm4k_plan *pm4k_plan_new(const struct pm4k_chip *chip, enum pm4k_kind kind)
{
    struct pm4k_plan *plan = malloc(sizeof *plan);
    if (plan)
        *plan = (struct pm4k_plan){.setup = {.chip = chip, .kind = kind}};
    return plan;
}

const struct pm4k_chip *pm4k_chips_get_next(pm4k_chip_set chips)
{
    if (!chips)
        return nullptr;
    const struct pm4k_chip *chip = pm4k_chip_get(pm4k_count_trailing_zeros(chips));
    const struct pm4k_chip *generation = pm4k_chip_get_generation(chip->generation);
    return generation->members & ~chips ? chip : generation;
}

void pm4k_plan_free(struct pm4k_plan *plan)
{
    while (plan) {
        struct pm4k_plan *next = plan->next;
        pm4k_diagnostics_release(&plan->diagnostics);
        free(plan->execution);
        free(plan->results);
        free(plan->counters);
        free(plan);
        plan = next;
    }
}

enum pm4k_status pm4k_plan_add_counter(struct pm4k_plan *plan, const struct pm4k_counter *counter,
                                       struct pm4k_error *error)
{
    if (!PM4K_RESERVE_ONE(plan->counters, plan->counter_count, plan->counter_capacity))
        return pm4k_fail_memory(error);
    plan->counters[plan->counter_count++] = *counter;
    return PM4K_OK;
}

enum pm4k_status pm4k_plan_add_result(struct pm4k_plan *plan, const struct pm4k_result *result,
                                      struct pm4k_error *error)
{
    if (!PM4K_RESERVE_ONE(plan->results, plan->result_count, plan->result_capacity))
        return pm4k_fail_memory(error);
    plan->results[plan->result_count++] = *result;
    return PM4K_OK;
}

enum pm4k_status pm4k_plan_add_note(struct pm4k_plan *plan, struct pm4k_error *error,
                                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    enum pm4k_status status =
        pm4k_diagnostics_vadd(&plan->diagnostics, (struct pm4k_diagnostic){.severity = PM4K_NOTE},
                              error, format, arguments);
    va_end(arguments);
    return status;
}

uint64_t pm4k_plan_get_output_size(const struct pm4k_plan *plan)
{
    const struct pm4k_chip *chip = plan->setup.chip;
    const struct pm4k_block *extra = pm4k_chip_get_perfmon(chip)->flags & PM4K_PERFMON_GRBM_FIRST
                                         ? pm4k_block_find(chip, "GRBM")
                                         : nullptr;
    for (size_t i = 0; extra && i < plan->counter_count; i++)
        if (plan->counters[i].block == extra)
            extra = nullptr;
    return (plan->result_count + (extra != nullptr)) * sizeof(uint64_t);
}

const char *pm4k_event_format_label(const struct pm4k_chip *chip, const struct pm4k_block *block,
                                    unsigned event, char scratch[PM4K_LABEL_SIZE])
{
    const struct pm4k_event *named_event =
        pm4k_event_find_by_number(chip->members, block->name, event);
    if (named_event)
        return pm4k_event_get_text(named_event->name);
    snprintf(scratch, PM4K_LABEL_SIZE, "%s:%u", block->name, event);
    return scratch;
}

const char *pm4k_plan_event_name(const struct pm4k_plan *plan, const struct pm4k_counter *counter)
{
    const struct pm4k_event *event =
        pm4k_event_find_by_number(pm4k_plan_get_chips(plan), counter->block->name, counter->event);
    return event ? pm4k_event_get_text(event->name) : nullptr;
}

bool pm4k_plan_names_need_chip(const struct pm4k_plan *plan)
{
    pm4k_chip_set chips = pm4k_plan_get_chips(plan);
    for (size_t i = 0; chips & (chips - 1) && i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        if (!pm4k_plan_event_name(plan, counter) &&
            pm4k_event_find_chips_by_number(counter->block->name, counter->event) & chips)
            return true;
    }
    return false;
}
