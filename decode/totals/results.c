/* Decodes the buffer that a PMC read stream fills. */
#include "totals.h"

#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/mux.h"
#include "formats/model/counters/plan.h"

#include <pm4kit/decode/recover.h>
#include <pm4kit/decode/walker.h>
#include <pm4kit/read/capture.h>

#include <inttypes.h>
#include <stdio.h>

PM4K_DEFINE_CLEANUP(struct pm4k_capture, pm4k_capture_free)

constexpr uint64_t MAX_STREAM_SIZE = 256 << 20;
constexpr size_t NAME_SIZE = 128;

static void format_event(const struct pm4k_plan *plan, const struct pm4k_counter *counter,
                         const char *suffix, char name[NAME_SIZE])
{
    const char *event = pm4k_plan_event_name(plan, counter);
    if (event)
        snprintf(name, NAME_SIZE, "%s%s", event, suffix);
    else
        snprintf(name, NAME_SIZE, "%s_%u%s", counter->block->name, counter->event, suffix);
}

/* An accumulator sums the level in the slot before it, and has rocprof-compute's name for that. */
static void format_counter(const struct pm4k_plan *plan, const struct pm4k_counter *counter,
                           char name[NAME_SIZE])
{
    format_event(plan, counter, "", name);
    for (size_t i = 0; i < plan->counter_count && strstr(name, "_ACCUM_PREV"); i++)
        if (plan->counters[i].block == counter->block &&
            plan->counters[i].slot + 1 == counter->slot)
            format_event(plan, &plan->counters[i], "_ACCUM", name);
}

static struct rocprof_coordinates get_coordinates(const struct pm4k_result *result)
{
    const int indices[ROCPROF_DIMENSION_COUNT] = {pm4k_max(result->xcc, 0), result->unit.instance,
                                                  result->unit.se, result->unit.sa,
                                                  result->unit.wgp};
    struct rocprof_coordinates unit = {};
    for (unsigned i = 0; i < ROCPROF_DIMENSION_COUNT; i++) {
        unit.indices[i] = (uint16_t)pm4k_max(indices[i], 0);
        unit.dimension_mask |= (indices[i] >= 0) << i;
    }
    return unit;
}

static void release_map(struct pm4k_hash_map *map)
{
    free(map->entries);
}

/* Of several results for one event and unit, the last is used: each is a count since the start. */
static enum pm4k_status pass_results(struct pm4k_profile *profile, const struct pm4k_plan *plan,
                                     const uint8_t *bytes, uint64_t base, struct pm4k_error *error)
{
    [[gnu::cleanup(release_map)]] struct pm4k_hash_map last_results = {};
    PM4K_AUTO_FREE uint32_t *indices = calloc(plan->counter_count + 1, sizeof *indices);
    if (!indices)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < plan->counter_count; i++) {
        char name[NAME_SIZE];
        format_counter(plan, &plan->counters[i], name);
        PM4K_TRY(
            pm4k_profile_add_counter(profile, name, strlen(name), nullptr, &indices[i], error));
    }
    for (size_t step = 0; step < 2 * plan->result_count; step++) {
        uint32_t index = (uint32_t)(step % plan->result_count);
        const struct pm4k_result *result = &plan->results[index];
        const struct pm4k_profile_value value = {
            .number =
                (long double)pm4k_load_le(bytes + (result->address - base), result->depth / 8),
            .counter = indices[result->counter],
            .unit = get_coordinates(result),
            .resolution = PM4K_RESOLUTION_LOCATED,
            .block_instance_count =
                pm4k_block_get_pmc_geometry(plan->counters[result->counter].block,
                                            pm4k_setup_has_legacy_addressing(&plan->setup))
                    .instance_count};
        uint32_t *last =
            pm4k_hash_map_insert(&last_results, value.counter,
                                 pm4k_rocprof_get_coordinate_key(&value.unit, ROCPROF_XCC));
        if (!last)
            return pm4k_fail_memory(error);
        if (step < plan->result_count)
            *last = index;
        else if (*last == index)
            PM4K_TRY(profile->on_value(profile->context, &value, error));
    }
    return PM4K_OK;
}

/* A recovered plan has no CU count. */
static bool set_device(struct pm4k_totals *totals, const struct pm4k_plan *plan)
{
    const uint64_t *values = plan->setup.values;
    if (totals->has_agent)
        return true;
    totals->has_agent = true;
    totals->agent.chip = plan->setup.chip;
    totals->chips = totals->chip ? 0 : pm4k_plan_get_chips(plan);
    return pm4k_agent_set_topology(
        &totals->agent, (struct pm4k_topology){
                            (uint16_t)values[PM4K_SET_XCC], (uint16_t)values[PM4K_SET_SE_PER_XCC],
                            (uint16_t)values[PM4K_SET_SA_PER_SE], (uint16_t)values[PM4K_SET_CU]});
}

enum pm4k_status pm4k_totals_read_results(struct pm4k_totals *totals, struct pm4k_input *input,
                                          const struct pm4k_plan *plan, struct pm4k_error *error)
{
    PM4K_AUTO_FREE void *data = nullptr;
    size_t size;
    uint64_t base = UINT64_MAX;
    uint64_t required_size = 0;
    if (plan->setup.kind != PM4K_KIND_PMC)
        return pm4k_fail(error, PM4K_ERR_INVALID, "its setup is for SPM, not PMC; use spm-dump");
    for (size_t i = 0; i < plan->result_count; i++)
        base = pm4k_min(base, plan->results[i].address);
    for (size_t i = 0; i < plan->result_count; i++)
        required_size =
            pm4k_max(required_size, plan->results[i].address - base + plan->results[i].depth / 8);
    PM4K_TRY(pm4k_input_read_all(input, totals->profile.max_size, &data, &size, error));
    const uint8_t *bytes = data;
    if (size < required_size)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "has %zu bytes, but the %zu results of its setup require %" PRIu64, size,
                         plan->result_count, required_size);
    size_t end = pm4k_max(pm4k_plan_get_output_size(plan), required_size);
    while (end < size && bytes[end] == 0)
        end++;
    if (end < size || plan->has_errors)
        PM4K_TRY(pm4k_diagnostics_add(
            &totals->diagnostics, (struct pm4k_diagnostic){.severity = PM4K_ERROR}, error, "%s: %s",
            pm4k_input_get_name(input),
            end < size ? "nonzero bytes follow the last result, so the setup may not be that of "
                         "this buffer"
                       : "its streams have an error that corrupts the counts; see pm4-validate"));
    if (!set_device(totals, plan))
        return pm4k_fail_memory(error);
    PM4K_TRY(totals->profile.on_dispatch(
        totals, &(struct pm4k_profile_dispatch){.kernel = PM4K_NO_KERNEL}, error));
    return pass_results(&totals->profile, plan, bytes, base, error);
}

static enum pm4k_status append_file(struct pm4k_output *output, const char *path,
                                    struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = nullptr;
    PM4K_AUTO_FREE void *data = nullptr;
    size_t size;
    enum pm4k_status status = pm4k_input_open(path, &input, error);
    if (status == PM4K_OK)
        status = pm4k_input_read_all(input, MAX_STREAM_SIZE, &data, &size, error);
    if (status == PM4K_OK)
        pm4k_output_bytes(output, data, size);
    else
        pm4k_error_prefix(error, "%s", path);
    return status;
}

enum pm4k_status pm4k_recover_result_plan(const char *const *paths, size_t count,
                                          const struct pm4k_chip *chip, struct pm4k_plan **plan,
                                          struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_output_free) struct pm4k_output *streams = nullptr;
    PM4K_CLEANUP(pm4k_capture_free) struct pm4k_capture *capture = nullptr;
    PM4K_CLEANUP(pm4k_plan_free) struct pm4k_plan *plans = nullptr;
    struct pm4k_input *input;
    size_t size;
    PM4K_TRY(pm4k_output_open_memory(&streams, error));
    for (size_t i = 0; i < count; i++)
        PM4K_TRY(append_file(streams, paths[i], error));
    const char *bytes = pm4k_output_get_memory(streams, &size);
    if (pm4k_output_has_failed(streams))
        return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_input_open_memory(bytes, size, paths[0], &input, error));
    PM4K_TRY(pm4k_capture_read(input, nullptr, &capture, error));
    PM4K_TRY(pm4k_capture_infer(capture, error));
    if (chip)
        pm4k_capture_set_chip(capture, chip);
    PM4K_TRY(pm4k_recover_plans(capture, nullptr, &plans, error));
    if (plans && plans->next)
        return pm4k_fail(error, PM4K_ERR_AMBIGUOUS,
                         "%s: the streams have %zu counter setups, not 1", paths[0],
                         pm4k_plan_list_count(plans));
    if (!plans || (plans->setup.kind == PM4K_KIND_PMC && plans->result_count == 0))
        return pm4k_fail(
            error, PM4K_ERR_FORMAT,
            "%s: both the start stream, which selects the events, and the read stream are required",
            paths[0]);
    *plan = pm4k_steal_pointer(&plans);
    return PM4K_OK;
}
