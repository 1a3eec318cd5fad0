/* Resolves the IDs in records to counters and series. Counters with the same name share their
 * series across agents and processes. */
#include "formats/base/bits.h"
#include "formats/base/hash_map.h"
#include "formats/base/vector.h"
#include "rocprof.h"

#include <pm4kit/blocks.h>
#include <pm4kit/events.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The bit fields of an instance ID. Source: rocprofiler-sdk's id_decode.hpp. */
static const struct {
    uint8_t shift;
    uint16_t mask;
} id_fields[ROCPROF_DIMENSION_COUNT] = {[ROCPROF_XCC] = {0, 0x3F},
                                        [ROCPROF_SE] = {12, 0x3F},
                                        [ROCPROF_SA] = {24, 0x3F},
                                        [ROCPROF_WGP] = {30, 0x3F},
                                        [ROCPROF_INSTANCE] = {36, 0x3FF}};

struct resolver {
    struct rocprof_file *file;
    struct pm4k_recording *recording;
    struct pm4k_error *error;
    /* "Scope" is a process_agent_index. */
    struct pm4k_hash_map process_agents;      /* (process, agent) to scope */
    struct pm4k_hash_map counters_by_agent;   /* (scope, handle) to counter */
    struct pm4k_hash_map counters_by_process; /* (process, handle) to the first such counter */
    struct pm4k_hash_map instances;           /* (counter, ID) to instance */
    struct pm4k_hash_map duplicate_counts;    /* (scope and counter, coordinates) to ID count */
    struct pm4k_hash_map units_by_source;     /* (scope, source) to unit */
    struct pm4k_hash_map occurrences;         /* in one batch: (unit, timestamp) to count */
    PM4K_VECTOR(struct rocprof_unit) units;
};

static bool insert_if_absent(struct pm4k_hash_map *map, uint64_t a, uint64_t b, size_t value,
                             uint32_t *stored_value)
{
    uint32_t *slot = pm4k_hash_map_insert(map, a, b);
    if (slot && *slot == PM4K_HASH_MAP_UNSET)
        *slot = (uint32_t)value;
    if (slot && stored_value)
        *stored_value = *slot;
    return slot != nullptr;
}

static bool index_counter(struct resolver *resolver, size_t index)
{
    const struct rocprof_counter *counter = &resolver->file->counters.items[index];
    uint32_t process_agent_index =
        pm4k_hash_map_get(&resolver->process_agents, counter->process, counter->agent);
    return insert_if_absent(&resolver->counters_by_process, counter->process, counter->handle,
                            index, nullptr) &&
           (process_agent_index == PM4K_HASH_MAP_UNSET ||
            insert_if_absent(&resolver->counters_by_agent, process_agent_index, counter->handle,
                             index, nullptr));
}

static bool index_file(struct resolver *resolver)
{
    const struct rocprof_file *file = resolver->file;
    bool is_ok = true;
    for (size_t i = 0; i < file->batches.count && is_ok; i++)
        is_ok = insert_if_absent(&resolver->process_agents, file->batches.items[i].process,
                                 file->batches.items[i].agent, resolver->process_agents.count,
                                 &file->batches.items[i].process_agent_index);
    for (size_t i = 0; i < file->counters.count && is_ok; i++)
        is_ok = index_counter(resolver, i);
    for (size_t i = 0; i < file->instances.count && is_ok; i++)
        is_ok = insert_if_absent(&resolver->instances, file->instances.items[i].counter,
                                 file->instances.items[i].id, i, nullptr);
    return is_ok;
}

/* Adds a counter that the file does not declare under the name counter_HANDLE. */
static bool find_counter(struct resolver *resolver, const struct rocprof_batch *batch,
                         uint64_t handle, uint32_t *index)
{
    struct rocprof_file *file = resolver->file;
    *index = pm4k_hash_map_get(&resolver->counters_by_agent, batch->process_agent_index, handle);
    if (*index == PM4K_HASH_MAP_UNSET)
        *index = pm4k_hash_map_get(&resolver->counters_by_process, batch->process, handle);
    if (*index == PM4K_HASH_MAP_UNSET) {
        *index = (uint32_t)file->counters.count;
        if (!pm4k_vector_push(&file->counters, (struct rocprof_counter){.process = batch->process,
                                                                        .handle = handle}))
            return false;
        if (!index_counter(resolver, *index))
            return false;
    }
    char *name;
    if (file->counters.items[*index].name)
        return true;
    if (asprintf(&name, "counter_%" PRIu64, handle) < 0)
        return false;
    file->counters.items[*index].name = name;
    return true;
}

static struct rocprof_coordinates decode_coordinates(const struct resolver *resolver,
                                                     uint32_t counter, uint64_t id)
{
    uint32_t instance_index = pm4k_hash_map_get(&resolver->instances, counter, id);
    if (instance_index != PM4K_HASH_MAP_UNSET)
        return resolver->file->instances.items[instance_index].coordinates;
    struct rocprof_coordinates coordinates = {};
    for (unsigned i = 0; i < ROCPROF_DIMENSION_COUNT; i++) {
        coordinates.indices[i] = (uint16_t)(id >> id_fields[i].shift & id_fields[i].mask);
        coordinates.dimension_mask |= (coordinates.indices[i] != 0) << i;
    }
    return coordinates;
}

static enum pm4k_status add_unit(struct resolver *resolver, const struct rocprof_batch *batch,
                                 const struct rocprof_source *source)
{
    struct rocprof_unit unit = {};
    if (resolver->units.count == ROCPROF_MAX_ITEMS)
        return pm4k_fail(resolver->error, PM4K_ERR_LIMIT,
                         "the number of counter instances exceeds the limit of %d",
                         ROCPROF_MAX_ITEMS);
    if (!find_counter(resolver, batch, source->handle, &unit.counter))
        return pm4k_fail_memory(resolver->error);
    unit.coordinates = decode_coordinates(resolver, unit.counter, source->id);
    uint32_t *duplicate_index = pm4k_hash_map_insert(
        &resolver->duplicate_counts, (uint64_t)batch->process_agent_index << 32 | unit.counter,
        pm4k_rocprof_get_coordinate_key(&unit.coordinates, ROCPROF_XCC));
    if (!duplicate_index)
        return pm4k_fail_memory(resolver->error);
    unit.duplicate_index = *duplicate_index =
        *duplicate_index == PM4K_HASH_MAP_UNSET ? 0 : *duplicate_index + 1;
    return pm4k_vector_push(&resolver->units, unit) ? PM4K_OK : pm4k_fail_memory(resolver->error);
}

/* Sets `*index` to the unit of the source's `occurrence`-th value at one timestamp. */
static enum pm4k_status find_unit(struct resolver *resolver, const struct rocprof_batch *batch,
                                  uint32_t source, uint32_t occurrence, uint32_t *index)
{
    if (!insert_if_absent(&resolver->units_by_source, batch->process_agent_index,
                          (uint64_t)occurrence << 32 | source, resolver->units.count, index))
        return pm4k_fail_memory(resolver->error);
    return *index == resolver->units.count
               ? add_unit(resolver, batch, &resolver->file->sources.items[source])
               : PM4K_OK;
}

/* rocprofiler-sdk evaluates expressions without checking for its saturation marker, 2^64. No
 * expression of valid counts reaches this limit in one sample, even after scaling. */
static void detect_derived_saturation(struct rocprof_record *record)
{
    constexpr double MAX_DERIVED_VALUE = 0x1p44;
    double value = record->is_float ? record->value.float64 : (double)record->value.count;
    if (fabs(value) >= MAX_DERIVED_VALUE &&
        (record->is_float || record->value.count != PM4K_STORED_ABSENT)) {
        record->value.count = UINT64_MAX;
        record->is_float = false;
    }
}

static enum pm4k_status resolve_batch(struct resolver *resolver, const struct rocprof_batch *batch)
{
    const struct rocprof_file *file = resolver->file;
    free(resolver->occurrences.entries);
    resolver->occurrences = (struct pm4k_hash_map){};
    for (size_t i = batch->first_record; i < batch->end_record; i++) {
        struct rocprof_record *record = &file->records.items[i];
        uint32_t index;
        PM4K_TRY(find_unit(resolver, batch, record->source, 0, &index));
        if (file->counters.items[resolver->units.items[index].counter].expression) {
            /* All per-instance results of an expression have the same instance ID. */
            uint32_t *occurrence =
                pm4k_hash_map_insert(&resolver->occurrences, index, record->timestamp);
            if (!occurrence)
                return pm4k_fail_memory(resolver->error);
            *occurrence = *occurrence == PM4K_HASH_MAP_UNSET ? 0 : *occurrence + 1;
            PM4K_TRY(find_unit(resolver, batch, record->source, *occurrence, &index));
            detect_derived_saturation(record);
        }
        struct rocprof_unit *unit = &resolver->units.items[index];
        unit->is_float |= record->is_float;
        unit->exceeds_16_bits |=
            record->value.count > UINT16_MAX && record->value.count < PM4K_STORED_ABSENT;
        record->source = index;
    }
    return PM4K_OK;
}

static int compare_by_name(const void *left, const void *right, void *context)
{
    const struct rocprof_file *file = context;
    const struct rocprof_unit *a = *(struct rocprof_unit *const *)left;
    const struct rocprof_unit *b = *(struct rocprof_unit *const *)right;
    int order =
        strcmp(file->counters.items[a->counter].name, file->counters.items[b->counter].name);
    return order ? order : pm4k_compare(a->counter, b->counter);
}

/* Returns 0 for units that belong to the same series. */
static int compare_by_series(const void *left, const void *right)
{
    const struct rocprof_unit *a = *(struct rocprof_unit *const *)left;
    const struct rocprof_unit *b = *(struct rocprof_unit *const *)right;
    uint64_t key_a = pm4k_rocprof_get_coordinate_key(&a->coordinates, ROCPROF_INSTANCE);
    uint64_t key_b = pm4k_rocprof_get_coordinate_key(&b->coordinates, ROCPROF_INSTANCE);
    int order = pm4k_compare(a->group, b->group);
    order = order ? order : pm4k_compare(a->duplicate_index, b->duplicate_index);
    return order ? order : pm4k_compare(key_a, key_b);
}

/* The properties that all units with one counter name share. */
struct counter_group {
    struct pm4k_recorded_counter entry;
    unsigned dimension_mask;
    uint32_t instance_count;
    bool is_float;
    bool has_duplicates;
    bool exceeds_16_bits;
};

static struct counter_group describe_group(const struct resolver *resolver,
                                           struct rocprof_unit *const *units, size_t count)
{
    struct pm4k_recording *recording = resolver->recording;
    const struct rocprof_counter *counter = &resolver->file->counters.items[units[0]->group];
    const struct pm4k_event *event =
        recording->chip ? pm4k_event_find(recording->chip->members, counter->name) : nullptr;
    bool has_division = counter->expression && strchr(counter->expression, '/');
    struct counter_group group = {
        .entry = {.name = counter->name,
                  .block = event ? (char *)pm4k_event_get_text(event->block) : counter->block,
                  .description = counter->description,
                  .event = event ? event->number : PM4K_NO_INDEX,
                  .formula = counter->expression},
        .dimension_mask = counter->sizes.dimension_mask,
        .is_float = has_division};
    uint64_t chip_unit_count = counter->sizes.dimension_mask != 0;
    for (unsigned i = ROCPROF_INSTANCE; i < ROCPROF_DIMENSION_COUNT; i++)
        chip_unit_count *= counter->sizes.indices[i] ? counter->sizes.indices[i] : 1;
    group.entry.chip_unit_count =
        chip_unit_count <= PM4K_MAX_SERIES ? (uint32_t)chip_unit_count : 0;
    if (counter->sizes.indices[ROCPROF_XCC] > recording->xcc_count)
        recording->xcc_count = counter->sizes.indices[ROCPROF_XCC];
    for (size_t i = 0; i < count; i++) {
        group.dimension_mask |= units[i]->coordinates.dimension_mask;
        group.is_float |= units[i]->is_float;
        group.exceeds_16_bits |= units[i]->exceeds_16_bits;
        group.has_duplicates |= units[i]->duplicate_index != 0;
        if (units[i]->coordinates.indices[ROCPROF_INSTANCE] >= group.instance_count)
            group.instance_count = units[i]->coordinates.indices[ROCPROF_INSTANCE] + 1U;
    }
    return group;
}

static int16_t get_dimension_index(const struct counter_group *group,
                                   const struct rocprof_unit *unit,
                                   enum rocprof_dimension dimension)
{
    return (int16_t)(group->dimension_mask >> dimension & 1 ? unit->coordinates.indices[dimension]
                                                            : PM4K_NO_INDEX);
}

static enum pm4k_status add_series(const struct resolver *resolver, struct counter_group *group,
                                   const struct rocprof_unit *unit, bool is_first)
{
    struct pm4k_recording *recording = resolver->recording;
    if (recording->series_count == PM4K_MAX_SERIES)
        return pm4k_fail(resolver->error, PM4K_ERR_LIMIT,
                         "the series count exceeds the limit of %u", PM4K_MAX_SERIES);
    int32_t instance = group->has_duplicates
                           ? (int32_t)(unit->duplicate_index * group->instance_count +
                                       unit->coordinates.indices[ROCPROF_INSTANCE])
                           : get_dimension_index(group, unit, ROCPROF_INSTANCE);
    bool needs_counter = is_first || instance != group->entry.instance;
    group->entry.instance = instance;
    const struct pm4k_series series = {.se = get_dimension_index(group, unit, ROCPROF_SE),
                                       .sa = get_dimension_index(group, unit, ROCPROF_SA),
                                       .wgp = get_dimension_index(group, unit, ROCPROF_WGP),
                                       .storage =
                                           group->is_float ? PM4K_STORED_FLOAT64 : PM4K_STORED_64};
    if ((needs_counter && !pm4k_recording_add_counter(recording, &group->entry)) ||
        !pm4k_recording_add_series(recording, series))
        return pm4k_fail_memory(resolver->error);
    return PM4K_OK;
}

/* Older decoders in rocprofiler-sdk pass the hardware's all-ones value on as a count. The file does
 * not state the counter width, so it is 16 bits unless the block or a value shows otherwise. */
static uint64_t get_saturation_value(const struct pm4k_chip *chip,
                                     const struct counter_group *group, bool is_derived)
{
    const char *block_name = group->entry.block;
    const struct pm4k_block *block =
        chip && block_name ? pm4k_block_find(chip, block_name) : nullptr;
    if (is_derived || group->is_float)
        return UINT64_MAX;
    return group->exceeds_16_bits || (block && block->lanes == PM4K_LANES_WIDE) ? UINT32_MAX
                                                                                : UINT16_MAX;
}

static enum pm4k_status add_group(const struct resolver *resolver,
                                  struct rocprof_unit *const *units, size_t count)
{
    struct counter_group group = describe_group(resolver, units, count);
    bool is_derived = resolver->file->counters.items[units[0]->group].expression != nullptr;
    uint64_t saturation_value = get_saturation_value(resolver->recording->chip, &group, is_derived);
    for (size_t i = 0; i < count; i++) {
        units[i]->saturation_value = saturation_value;
        if (i == 0 || compare_by_series(&units[i - 1], &units[i]) != 0)
            PM4K_TRY(add_series(resolver, &group, units[i], i == 0));
        units[i]->series = (uint32_t)resolver->recording->series_count - 1;
    }
    if (!group.has_duplicates || is_derived)
        return PM4K_OK;
    return pm4k_recording_add_diagnostic(
        resolver->recording, "reader-note", resolver->error,
        "%s has instances with equal XCC, SE, array, WGP and instance indices; the duplicates are "
        "numbered from %u",
        group.entry.name, group.instance_count);
}

/* Adds the groups in the order in which the file declares their names. */
static enum pm4k_status add_groups(const struct resolver *resolver, struct rocprof_unit **order)
{
    const struct rocprof_counter *counters = resolver->file->counters.items;
    size_t count = resolver->units.count;
    for (size_t i = 0; i < count; i++)
        order[i] = &resolver->units.items[i];
    qsort_r(order, count, sizeof(struct rocprof_unit *), compare_by_name, resolver->file);
    for (size_t i = 0; i < count; i++) {
        bool is_same = i && strcmp(counters[order[i - 1]->counter].name,
                                   counters[order[i]->counter].name) == 0;
        order[i]->group = is_same ? order[i - 1]->group : order[i]->counter;
    }
    qsort(order, count, sizeof(struct rocprof_unit *), compare_by_series);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && order[end]->group == order[first]->group)
            end++;
        PM4K_TRY(add_group(resolver, order + first, end - first));
    }
    return PM4K_OK;
}

static enum pm4k_status resolve_ids(struct resolver *resolver)
{
    if (!index_file(resolver))
        return pm4k_fail_memory(resolver->error);
    for (size_t i = 0; i < resolver->file->batches.count; i++)
        PM4K_TRY(resolve_batch(resolver, &resolver->file->batches.items[i]));
    PM4K_AUTO_FREE struct rocprof_unit **order =
        calloc(resolver->units.count + 1, sizeof(struct rocprof_unit *));
    return order ? add_groups(resolver, order) : pm4k_fail_memory(resolver->error);
}

enum pm4k_status pm4k_rocprof_declare_counters(struct rocprof_file *file,
                                               struct pm4k_recording *recording,
                                               struct rocprof_unit **units,
                                               struct pm4k_error *error)
{
    struct resolver resolver = {.file = file, .recording = recording, .error = error};
    enum pm4k_status status = resolve_ids(&resolver);
    *units = resolver.units.items;
    free(resolver.process_agents.entries);
    free(resolver.counters_by_agent.entries);
    free(resolver.counters_by_process.entries);
    free(resolver.instances.entries);
    free(resolver.occurrences.entries);
    free(resolver.duplicate_counts.entries);
    free(resolver.units_by_source.entries);
    return status;
}
