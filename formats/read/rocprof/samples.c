/* Collects the samples of a profile in the form that the JSON parser gives them. */
#include "formats/base/error.h"
#include "profile.h"

enum list { PROCESSES, AGENTS, KERNELS, COUNTERS, SOURCES };

struct collector {
    struct pm4k_profile profile;
    struct rocprof_file *file;
    const struct pm4k_recording_options *options;
    struct pm4k_hash_map indices;     /* (list and scope, ID) to an index */
    struct pm4k_hash_map occurrences; /* in one batch: (source, timestamp) to a count */
    bool is_selected;
};

static void release_collector(struct collector *collector)
{
    pm4k_profile_release(&collector->profile);
    free(collector->indices.entries);
    free(collector->occurrences.entries);
}

/* A new ID gets the index `count`. Returns false if allocation fails. */
static bool find_index(struct collector *collector, enum list list, uint64_t scope, uint64_t id,
                       size_t count, uint32_t *index)
{
    uint32_t *slot = pm4k_hash_map_insert(&collector->indices, scope << 3 | list, id);
    if (slot)
        *index = *slot = *slot == PM4K_HASH_MAP_UNSET ? (uint32_t)count : *slot;
    return slot != nullptr;
}

static bool copy_text(char **destination, const char *text)
{
    *destination = text ? strdup(text) : nullptr;
    return !text || *destination;
}

static bool declare_dispatch(struct collector *collector,
                             const struct pm4k_profile_dispatch *dispatch, uint32_t *process)
{
    struct rocprof_file *file = collector->file;
    uint32_t index;
    if (!find_index(collector, PROCESSES, 0, dispatch->process, file->pids.count, process) ||
        (*process == file->pids.count && !pm4k_vector_push(&file->pids, dispatch->process)) ||
        !find_index(collector, KERNELS, *process, dispatch->kernel, file->kernels.count, &index))
        return false;
    if (index == file->kernels.count &&
        !(pm4k_vector_push(&file->kernels,
                           (struct rocprof_symbol){*process, dispatch->kernel, nullptr}) &&
          (dispatch->kernel == PM4K_NO_KERNEL ||
           copy_text(&file->kernels.items[index].name,
                     collector->profile.kernels.items[dispatch->kernel]))))
        return false;
    if (!dispatch->device)
        return true;
    struct rocprof_agent agent = *dispatch->device;
    agent.symbol = (struct rocprof_symbol){*process, dispatch->agent, nullptr};
    return find_index(collector, AGENTS, *process, dispatch->agent, file->agents.count, &index) &&
           (index < file->agents.count ||
            (pm4k_vector_push(&file->agents, agent) &&
             copy_text(&file->agents.items[index].symbol.name, dispatch->device->symbol.name)));
}

static enum pm4k_status begin_batch(void *context, const struct pm4k_profile_dispatch *dispatch,
                                    struct pm4k_error *error)
{
    struct collector *collector = context;
    struct rocprof_file *file = collector->file;
    const struct pm4k_track track = {.has_process = true,
                                     .process = collector->options->process,
                                     .has_dispatch = dispatch->has_id,
                                     .dispatch = dispatch->id,
                                     .has_agent = dispatch->has_agent,
                                     .agent = dispatch->agent};
    struct rocprof_batch batch = {.has_agent = dispatch->has_agent,
                                  .has_dispatch = dispatch->has_id,
                                  .has_kernel = true,
                                  .agent = dispatch->agent,
                                  .dispatch = dispatch->id,
                                  .kernel = dispatch->kernel,
                                  .first_record = file->records.count,
                                  .end_record = file->records.count};
    free(collector->occurrences.entries);
    collector->occurrences = (struct pm4k_hash_map){};
    collector->is_selected = pm4k_track_is_selected(&track, collector->options);
    if (!declare_dispatch(collector, dispatch, &batch.process) ||
        (collector->is_selected && !pm4k_vector_push(&file->batches, batch)))
        return pm4k_fail_memory(error);
    return PM4K_OK;
}

static bool find_counter(struct collector *collector, uint32_t process, uint32_t handle,
                         uint32_t *index)
{
    struct rocprof_file *file = collector->file;
    const struct pm4k_profile *profile = &collector->profile;
    return find_index(collector, COUNTERS, process, handle, file->counters.count, index) &&
           (*index < file->counters.count ||
            (pm4k_vector_push(&file->counters,
                              (struct rocprof_counter){.process = process, .handle = handle}) &&
             copy_text(&file->counters.items[*index].name, profile->counters.items[handle]) &&
             copy_text(&file->counters.items[*index].expression,
                       profile->expressions.items[handle])));
}

/* The index of a source is also its instance ID. */
static bool find_source(struct collector *collector, uint32_t counter, uint32_t occurrence,
                        const struct pm4k_profile_value *value, uint32_t *index)
{
    struct rocprof_file *file = collector->file;
    return find_index(collector, SOURCES, (uint64_t)occurrence << 32 | counter,
                      pm4k_rocprof_get_coordinate_key(&value->unit, ROCPROF_XCC),
                      file->sources.count, index) &&
           (*index < file->sources.count ||
            (pm4k_vector_push(&file->sources, (struct rocprof_source){value->counter, *index}) &&
             pm4k_vector_push(&file->instances,
                              (struct rocprof_instance){counter, value->unit, *index})));
}

/* These formats name no shader array or WGP, so a repeated unit and timestamp is another unit. */
static enum pm4k_status add_record(void *context, const struct pm4k_profile_value *value,
                                   struct pm4k_error *error)
{
    struct collector *collector = context;
    struct rocprof_file *file = collector->file;
    if (!collector->is_selected) {
        file->unselected_record_count++;
        return PM4K_OK;
    }
    struct rocprof_batch *batch = &file->batches.items[file->batches.count - 1];
    struct rocprof_record record = {.timestamp = value->timestamp};
    uint32_t counter;
    uint32_t *occurrence = nullptr;
    if (!find_counter(collector, batch->process, value->counter, &counter) ||
        !find_source(collector, counter, 0, value, &record.source) ||
        !(occurrence =
              pm4k_hash_map_insert(&collector->occurrences, record.source, value->timestamp)))
        return pm4k_fail_memory(error);
    *occurrence = *occurrence == PM4K_HASH_MAP_UNSET ? 0 : *occurrence + 1;
    pm4k_rocprof_set_record_value(&record, value->number);
    if ((*occurrence && !find_source(collector, counter, *occurrence, value, &record.source)) ||
        !pm4k_vector_push(&file->records, record))
        return pm4k_fail_memory(error);
    batch->end_record = file->records.count;
    if (file->records.count * sizeof record + file->batches.count * sizeof *batch >
        collector->options->max_size)
        return pm4k_fail_max_size(error, collector->options->max_size);
    return PM4K_OK;
}

enum pm4k_status pm4k_rocprof_collect_samples(struct pm4k_input *input, pm4k_profile_reader *read,
                                              const struct pm4k_recording_options *options,
                                              struct rocprof_file *file, struct pm4k_error *error)
{
    [[gnu::cleanup(release_collector)]] struct collector collector = {
        .profile = {.reads_samples = true,
                    .max_size = options->max_size,
                    .context = &collector,
                    .on_dispatch = begin_batch,
                    .on_value = add_record},
        .file = file,
        .options = options};
    *file = (struct rocprof_file){};
    enum pm4k_status status = read(input, &collector.profile, error);
    size_t nonempty_count = 0;
    for (size_t i = 0; i < file->batches.count; i++)
        if (file->batches.items[i].end_record > file->batches.items[i].first_record)
            file->batches.items[nonempty_count++] = file->batches.items[i];
    file->batches.count = nonempty_count;
    return status;
}
