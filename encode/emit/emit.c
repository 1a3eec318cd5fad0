/* Dispatches each part of a plan to its emitter. */
#include "emit.h"
#include "formats/tables/perfmon.h"

static void emit_begin(struct emitter *emitter)
{
    struct order order;
    if (!pm4k_sort_counters(&order, emitter->plan, false)) {
        emitter->status = pm4k_fail_memory(emitter->error);
        return;
    }
    if (shares_se_ram(&emitter->plan->setup))
        pm4k_emit_gfx9_begin(emitter, &order);
    else
        pm4k_emit_rdna_begin(emitter, &order);
    pm4k_counter_order_release(&order);
}

enum pm4k_status pm4k_plan_emit(const struct pm4k_plan *plan, enum pm4k_part part,
                                struct pm4k_stream *stream, struct pm4k_error *error)
{
    stream->dwords = 0;
    if (!pm4k_plan_has_part(plan, part))
        return pm4k_fail(error, PM4K_ERR_INVALID, "part %d does not exist in this plan", (int)part);
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(plan->setup.chip);
    struct emitter emitter = {.plan = plan,
                              .perfmon = perfmon,
                              .registers = &perfmon->registers,
                              .builder = pm4k_get_builder_traits(&plan->setup),
                              .stream = *stream,
                              .error = error};
    if (part != PM4K_PART_END && part != PM4K_PART_DESCRIPTOR)
        emitter.addressing = pm4k_setup_get_addressing(&plan->setup);

    if (part == PM4K_PART_BEGIN)
        emit_begin(&emitter);
    else if (part == PM4K_PART_END && shares_se_ram(&plan->setup))
        pm4k_emit_gfx9_end(&emitter);
    else if (part == PM4K_PART_END)
        pm4k_emit_rdna_end(&emitter);
    else if (part == PM4K_PART_DESCRIPTOR)
        pm4k_emit_descriptor(&emitter);
    else if (part == PM4K_PART_START)
        pm4k_emit_pmc_start(&emitter);
    else if (part == PM4K_PART_READ)
        pm4k_emit_pmc_read(&emitter);
    else
        pm4k_emit_pmc_stop(&emitter);

    *stream = emitter.stream;
    if (emitter.status != PM4K_OK)
        stream->dwords = 0;
    return emitter.status;
}
