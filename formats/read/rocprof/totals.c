/* Converts the counter totals in rocprofv3's JSON to a profile. */
#include "profile.h"

#include <inttypes.h>

enum list { AGENTS, KERNELS, COUNTERS };

struct converter {
    struct rocprof_file file;
    struct pm4k_hash_map indices; /* (list and process, ID) to the first item with that ID */
};

static void release_converter(struct converter *converter)
{
    pm4k_rocprof_release(&converter->file);
    free(converter->indices.entries);
}

static bool store_index(struct converter *converter, enum list list, uint32_t process, uint64_t id,
                        size_t index)
{
    uint32_t *slot = pm4k_hash_map_insert(&converter->indices, (uint64_t)list << 32 | process, id);
    if (slot && *slot == PM4K_HASH_MAP_UNSET)
        *slot = (uint32_t)index;
    return slot != nullptr;
}

static uint32_t find_index(const struct converter *converter, enum list list, uint32_t process,
                           uint64_t id)
{
    return pm4k_hash_map_get(&converter->indices, (uint64_t)list << 32 | process, id);
}

static enum pm4k_status index_lists(struct converter *converter, struct pm4k_profile *profile,
                                    struct pm4k_error *error)
{
    const struct rocprof_file *file = &converter->file;
    bool is_ok = true;
    uint32_t index;
    for (size_t i = 0; i < file->agents.count; i++)
        is_ok &= store_index(converter, AGENTS, file->agents.items[i].symbol.process,
                             file->agents.items[i].symbol.id, i);
    for (size_t i = 0; i < file->kernels.count; i++) {
        const struct rocprof_symbol *kernel = &file->kernels.items[i];
        PM4K_TRY(pm4k_profile_add_kernel(profile, kernel->name,
                                         kernel->name ? strlen(kernel->name) : 0, &index, error));
        is_ok &= store_index(converter, KERNELS, kernel->process, kernel->id, index);
    }
    for (size_t i = 0; i < file->counters.count; i++) {
        const struct rocprof_counter *counter = &file->counters.items[i];
        if (!counter->name)
            continue;
        PM4K_TRY(pm4k_profile_add_counter(profile, counter->name, strlen(counter->name),
                                          counter->expression, &index, error));
        is_ok &= store_index(converter, COUNTERS, counter->process, counter->handle, index);
    }
    return is_ok ? PM4K_OK : pm4k_fail_memory(error);
}

static enum pm4k_status pass_batch(const struct converter *converter,
                                   const struct rocprof_batch *batch, struct pm4k_profile *profile,
                                   struct pm4k_error *error)
{
    const struct rocprof_file *file = &converter->file;
    uint32_t agent = find_index(converter, AGENTS, batch->process, batch->agent);
    const struct pm4k_profile_dispatch dispatch = {
        .kernel = find_index(converter, KERNELS, batch->process, batch->kernel),
        .has_id = batch->has_dispatch,
        .has_agent = batch->has_agent,
        .id = batch->has_dispatch ? batch->dispatch : (uint64_t)(batch - file->batches.items),
        .agent = batch->agent,
        .process = batch->process,
        .duration_ns = batch->end > batch->start ? (double)(batch->end - batch->start) : 0,
        .device = agent == PM4K_HASH_MAP_UNSET ? nullptr : &file->agents.items[agent]};
    PM4K_TRY(profile->on_dispatch(profile->context, &dispatch, error));
    for (size_t i = batch->first_record; i < batch->end_record; i++) {
        const struct rocprof_record *record = &file->records.items[i];
        uint64_t handle = file->sources.items[record->source].handle;
        const struct pm4k_profile_value value = {
            .number = record->is_float ? record->value.float64 : (long double)record->value.count,
            .counter = find_index(converter, COUNTERS, batch->process, handle),
            .resolution = PM4K_RESOLUTION_SEQUENTIAL};
        if (value.counter == PM4K_HASH_MAP_UNSET)
            return pm4k_fail(error, PM4K_ERR_FORMAT,
                             "a record refers to the counter %" PRIu64 ", which is not declared",
                             handle);
        if (record->is_float || record->value.count != PM4K_STORED_ABSENT)
            PM4K_TRY(profile->on_value(profile->context, &value, error));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_profile_read_json(struct pm4k_input *input, struct pm4k_profile *profile,
                                        struct pm4k_error *error)
{
    [[gnu::cleanup(release_converter)]] struct converter converter = {};
    const struct rocprof_file *file = &converter.file;
    const struct pm4k_recording_options options = {.max_size = profile->max_size};
    enum pm4k_status status = pm4k_rocprof_parse(input, &options, true, &converter.file, error);
    if (status != PM4K_OK && status != PM4K_ERR_CORRUPT)
        return status;
    if (file->batches.count == 0 && file->has_other_kind)
        return pm4k_fail_profile_kind(false, error);
    PM4K_TRY(index_lists(&converter, profile, error));
    for (size_t i = 0; i < file->batches.count; i++)
        PM4K_TRY(pass_batch(&converter, &file->batches.items[i], profile, error));
    if (status == PM4K_OK && file->incomplete_record_count)
        return pm4k_fail(error, PM4K_ERR_CORRUPT, "%" PRIu64 " records lack counter_id or value",
                         file->incomplete_record_count);
    return status;
}
