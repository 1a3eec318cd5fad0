/* Assigns CPU events to counters and passes, and computes the register values of each pass. */
#include "cpu.h"
#include "formats/model/counters/event_code.h"
#include "formats/tables/cpu_events.h"

#include <stdio.h>
#include <string.h>

/* Event 0xFFF, enabled: Linux's AMD_MERGE_EVENT_ENABLE in arch/x86/events/amd/core.c. */
constexpr uint64_t MERGE_SELECT = 0xF004000FF;

static bool is_merged(const struct pm4k_cpu_pass *pass, size_t counter)
{
    return counter && pass->counters[counter - 1] &&
           pass->counters[counter - 1]->cpu_event->is_paired;
}

static bool is_duplicate(const struct pm4k_event_code *codes, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (codes[i].value == codes[index].value)
            return true;
    return false;
}

static void assign_counter(const struct pm4k_event_code *code, struct pm4k_cpu_pass *passes,
                           size_t *count)
{
    for (size_t pass = 0; pass < *count; pass++) {
        for (size_t counter = 0; counter < code->cpu_event->counter_count; counter++) {
            if (!passes[pass].counters[counter] && !is_merged(&passes[pass], counter)) {
                passes[pass].counters[counter] = code;
                return;
            }
        }
    }
    passes[(*count)++] = (struct pm4k_cpu_pass){.counters = {code}};
}

static struct pm4k_cpu_register_value *find_or_add_register(struct pm4k_cpu_pass *pass,
                                                            const char *name)
{
    for (size_t i = 0; i < pass->register_count; i++)
        if (strcmp(pass->registers[i].name, name) == 0)
            return &pass->registers[i];
    struct pm4k_cpu_register_value *register_value = &pass->registers[pass->register_count++];
    snprintf(register_value->name, sizeof register_value->name, "%s", name);
    return register_value;
}

static void set_shared_registers(const struct pm4k_cpu_pmu *pmu, struct pm4k_cpu_pass *pass)
{
    size_t counter = 0;
    for (size_t i = pmu->value_field_count; i < pmu->field_count; i++) {
        const struct pm4k_cpu_field *field = &pm4k_cpu_tables.fields[pmu->first_field + i];
        uint64_t content = field->role == PM4K_CPU_ON;
        if (field->role == PM4K_CPU_COUNTER) {
            const struct pm4k_event_code *code = pass->counters[counter++];
            content = code ? code->value : pmu->idle_code;
        }
        struct pm4k_cpu_register_value *register_value =
            find_or_add_register(pass, pm4k_cpu_get_text(field->register_name));
        register_value->value = pm4k_cpu_field_set(field, register_value->value, content);
    }
}

static void set_per_counter_registers(const struct pm4k_cpu_pmu *pmu, struct pm4k_cpu_pass *pass)
{
    for (unsigned counter = 0; counter < pmu->counter_count; counter++) {
        if (!pass->counters[counter] && !is_merged(pass, counter))
            continue;
        struct pm4k_cpu_register_value *register_value = &pass->registers[pass->register_count++];
        snprintf(register_value->name, sizeof register_value->name, "%s%u",
                 pm4k_cpu_get_text(pmu->register_name), counter);
        register_value->value =
            pass->counters[counter] ? pass->counters[counter]->value : MERGE_SELECT;
    }
}

enum pm4k_status pm4k_cpu_schedule_passes(const struct pm4k_event_code *codes, size_t count,
                                          struct pm4k_cpu_pass *passes, size_t *pass_count,
                                          struct pm4k_error *error)
{
    *pass_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!codes[i].pmu.cpu || codes[i].pmu.cpu != codes[0].pmu.cpu)
            return pm4k_fail(error, PM4K_ERR_INVALID,
                             "%s: all events must belong to one CPU PMU; plan each PMU separately",
                             codes[i].name);
    /* Assigning paired events first puts them on even counters. */
    for (size_t i = 0; i < count; i++)
        if (codes[i].cpu_event->is_paired && !is_duplicate(codes, i))
            assign_counter(&codes[i], passes, pass_count);
    /* Each event supports a prefix of the counters, so most-constrained-first is optimal. */
    for (unsigned counter_limit = 1; counter_limit <= PM4K_MAX_CPU_COUNTERS; counter_limit++)
        for (size_t i = 0; i < count; i++)
            if (codes[i].cpu_event->counter_count == counter_limit &&
                !codes[i].cpu_event->is_paired && !is_duplicate(codes, i))
                assign_counter(&codes[i], passes, pass_count);
    for (size_t i = 0; i < *pass_count; i++) {
        const struct pm4k_cpu_pmu *pmu = codes[0].pmu.cpu;
        if (pmu->field_count > pmu->value_field_count)
            set_shared_registers(pmu, &passes[i]);
        else
            set_per_counter_registers(pmu, &passes[i]);
    }
    return PM4K_OK;
}
