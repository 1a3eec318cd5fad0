/* Converts the processes and agents of a rocprofv3 file, and applies the selection to them. */
#include "formats/base/error.h"
#include "rocprof.h"

#include <inttypes.h>
#include <stdio.h>

#define PROPERTY_NAME(name) #name,
static const char property_names[][28] = {ROCPROF_AGENT_PROPERTIES(PROPERTY_NAME)};

/* Processes are identified by PID only if all of them have one, and no two are equal. */
static enum pm4k_status check_pids(const struct rocprof_file *file, bool *are_unique,
                                   struct pm4k_error *error)
{
    struct pm4k_hash_map pids = {};
    bool is_allocated = true;
    for (size_t i = 0; i < file->pids.count && is_allocated; i++)
        is_allocated = !file->pids.items[i] || pm4k_hash_map_insert(&pids, file->pids.items[i], 0);
    *are_unique = pids.count == file->pids.count;
    free(pids.entries);
    return is_allocated ? PM4K_OK : pm4k_fail_memory(error);
}

enum pm4k_status pm4k_rocprof_select_process(struct rocprof_file *file,
                                             const struct pm4k_recording_options *options,
                                             struct pm4k_error *error)
{
    bool uses_pids;
    PM4K_TRY(check_pids(file, &uses_pids, error));
    size_t selected_count = 0;
    for (size_t i = 0; i < file->batches.count; i++) {
        struct rocprof_batch batch = file->batches.items[i];
        batch.has_process_id = uses_pids || file->pids.count > 1;
        batch.process_id = uses_pids ? file->pids.items[batch.process] : batch.process;
        if (!options->has_process || batch.process_id == options->process)
            file->batches.items[selected_count++] = batch;
        else
            file->unselected_record_count += batch.end_record - batch.first_record;
    }
    file->batches.count = selected_count;
    return PM4K_OK;
}

void pm4k_rocprof_set_property(struct rocprof_agent *agent, const char *name, uint64_t value)
{
    for (size_t i = 0; i < ROCPROF_PROPERTY_COUNT; i++) {
        if (strcmp(property_names[i], name) == 0) {
            agent->properties[i] = value;
            agent->property_mask |= UINT64_C(1) << i;
        }
    }
}

bool pm4k_rocprof_describe_agent(struct pm4k_agent *agent, const struct rocprof_agent *source)
{
    char target[32];
    const char *name = source->symbol.name ? source->symbol.name : "";
    /* The name may have a feature suffix, as in "gfx942:xnack-". */
    snprintf(target, sizeof target, "%.*s", (int)strcspn(name, ":"), name);
    agent->chip = pm4k_chip_find(target);
    memcpy(agent->product, source->product, sizeof agent->product);
    for (size_t i = 0; i < ROCPROF_PROPERTY_COUNT; i++)
        if (source->property_mask >> i & 1 &&
            !pm4k_agent_set_property(agent, property_names[i], (double)source->properties[i]))
            return false;
    return true;
}

static enum pm4k_status add_agents(const struct rocprof_file *file, struct pm4k_hash_map *declared,
                                   struct pm4k_recording *recording, struct pm4k_error *error)
{
    for (size_t i = file->agents.count; i--;) {
        const struct rocprof_symbol *symbol = &file->agents.items[i].symbol;
        uint32_t *index = pm4k_hash_map_insert(declared, symbol->process, symbol->id);
        if (!index)
            return pm4k_fail_memory(error);
        *index = (uint32_t)i;
    }
    for (size_t i = 0; i < file->batches.count && recording->agent_count <= PM4K_MAX_AGENTS; i++) {
        const struct rocprof_batch *batch = &file->batches.items[i];
        uint32_t index = pm4k_hash_map_get(declared, batch->process, batch->agent);
        size_t previous_count = recording->agent_count;
        struct pm4k_agent *agent =
            pm4k_recording_add_agent(recording, batch->has_agent, batch->agent);
        if (!agent || (recording->agent_count > previous_count && index != PM4K_HASH_MAP_UNSET &&
                       !pm4k_rocprof_describe_agent(agent, &file->agents.items[index])))
            return pm4k_fail_memory(error);
    }
    return PM4K_OK;
}

static enum pm4k_status report_merged_totals(const struct rocprof_file *file,
                                             struct pm4k_recording *recording,
                                             struct pm4k_error *error)
{
    if (recording->agent_count > 1)
        PM4K_TRY(pm4k_recording_add_hinted_diagnostic(
            recording, "reader-note", PM4K_HINT_AGENT, error,
            "totals are sums over several agents (GPUs), such as %" PRIu64 " and %" PRIu64,
            recording->agents[0].handle, recording->agents[1].handle));
    const struct rocprof_batch *batches = file->batches.items;
    if (batches[0].process == batches[file->batches.count - 1].process)
        return PM4K_OK;
    return pm4k_recording_add_hinted_diagnostic(recording, "reader-note", PM4K_HINT_PROCESS, error,
                                                "totals are sums over several processes");
}

enum pm4k_status pm4k_rocprof_add_agents(const struct rocprof_file *file,
                                         struct pm4k_recording *recording, struct pm4k_error *error)
{
    struct pm4k_hash_map declared = {};
    enum pm4k_status status = add_agents(file, &declared, recording, error);
    free(declared.entries);
    PM4K_TRY(status);
    for (size_t i = 0; i < recording->agent_count; i++) {
        const struct pm4k_agent *agent = &recording->agents[i];
        double xcc_count = 0;
        recording->chip = i == 0 || agent->chip == recording->chip ? agent->chip : nullptr;
        if (pm4k_agent_get_property(agent, "num_xcc", &xcc_count) &&
            xcc_count > recording->xcc_count && xcc_count <= PM4K_MAX_XCC)
            recording->xcc_count = (uint32_t)xcc_count;
    }
    return report_merged_totals(file, recording, error);
}
