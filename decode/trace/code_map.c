/* Finds the code object at a GPU address: from the caller, from loader events and markers, or by
 * matching a dispatch with a kernel. Code objects are read when they are first needed. */
#include "code_map.h"

#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/model/trace/trace.h"
#include "waves.h"

#include <inttypes.h>
#include <stdio.h>

constexpr uint64_t ADDRESS_MASK = (UINT64_C(1) << 48) - 1;
constexpr size_t MAX_MARKER_MAPPING_COUNT = 4096;
constexpr size_t MAX_KERNEL_COUNT = 1 << 15;

/* Leaves `object` null if the code is invalid. That is an error only if the caller supplied it. */
static enum pm4k_status load_code(struct pm4k_code_map *map, size_t index, struct pm4k_error *error)
{
    const struct pm4k_trace_code *code = &map->trace->codes[index];
    struct code_entry *entry = &map->entries[index];
    if (entry->object || entry->error_message)
        return PM4K_OK;
    struct pm4k_error cause;
    PM4K_AUTO_FREE void *bytes = nullptr;
    size_t size;
    enum pm4k_status status = pm4k_trace_data_load(
        code->data, map->trace->max_size - map->loaded_size, &bytes, &size, &cause);
    if (status == PM4K_OK) {
        map->loaded_size += size;
        status = pm4k_code_object_parse(pm4k_steal_pointer(&bytes), size, &entry->object, &cause);
    }
    if (status == PM4K_OK && !code->is_supplied && !entry->object->elf) {
        pm4k_code_object_free(pm4k_steal_pointer(&entry->object));
        status = pm4k_fail(&cause, PM4K_ERR_FORMAT, "not an ELF file");
    }
    if (status == PM4K_OK)
        return PM4K_OK;
    const bool is_invalid = status == PM4K_ERR_FORMAT || status == PM4K_ERR_CORRUPT;
    if (is_invalid && !code->is_supplied) {
        entry->error_message = strdup(cause.message);
        return entry->error_message ? PM4K_OK : pm4k_fail_memory(error);
    }
    return pm4k_fail_with_hint(error, is_invalid ? PM4K_ERR_INVALID : status, cause.hint, "%s: %s",
                               code->name, cause.message);
}

static enum pm4k_generation get_base_generation(enum pm4k_generation generation)
{
    return generation == PM4K_GFX10_3   ? PM4K_GFX10
           : generation == PM4K_GFX11_5 ? PM4K_GFX11
                                        : generation;
}

/* Sets `*object` to null if the code is invalid, or is for another generation than the stream. */
static enum pm4k_status get_usable_code(struct pm4k_code_map *map, size_t index,
                                        const struct code_object **object, struct pm4k_error *error)
{
    struct code_entry *entry = &map->entries[index];
    PM4K_TRY(load_code(map, index, error));
    *object = entry->object;
    const struct pm4k_chip *chip = entry->object ? entry->object->chip : nullptr;
    if (!chip || get_base_generation(chip->generation) == get_base_generation(map->generation))
        return PM4K_OK;
    *object = nullptr;
    if (!entry->error_message &&
        asprintf(&entry->error_message, "the code is for %s, but the trace is from %s", chip->name,
                 pm4k_chip_get_generation(map->generation)->name) < 0) {
        entry->error_message = nullptr;
        return pm4k_fail_memory(error);
    }
    return PM4K_OK;
}

static enum pm4k_status map_code(struct pm4k_code_map *map, size_t index, uint64_t address,
                                 const struct pm4k_trace_load *load, struct pm4k_error *error)
{
    const struct code_object *object = map->entries[index].object;
    if (!object)
        return PM4K_OK;
    map->entries[index].is_mapped = true;
    const struct code_mapping mapping = {.address = address & ADDRESS_MASK,
                                         .start = (address & ADDRESS_MASK) + object->text_address,
                                         .size = object->text_size,
                                         .code_index = (uint32_t)index,
                                         .load = load};
    return pm4k_vector_push(&map->mappings, mapping) ? PM4K_OK : pm4k_fail_memory(error);
}

static enum pm4k_status index_hashes(struct pm4k_code_map *map, struct pm4k_hash_map *indices,
                                     struct pm4k_error *error)
{
    for (size_t i = 0; i < map->trace->code_count; i++) {
        const struct pm4k_trace_code *code = &map->trace->codes[i];
        if (!code->has_hash)
            PM4K_TRY(load_code(map, i, error));
        const struct code_object *object = map->entries[i].object;
        if (!code->has_hash && !(object && object->has_pipeline_hash))
            continue;
        const uint64_t *hash = code->has_hash ? code->hash : object->pipeline_hash;
        uint32_t *index = pm4k_hash_map_insert(indices, hash[0], hash[1]);
        if (!index)
            return pm4k_fail_memory(error);
        *index = (uint32_t)i;
    }
    return PM4K_OK;
}

static enum pm4k_status apply_load_events(struct pm4k_code_map *map, struct pm4k_hash_map *indices,
                                          struct pm4k_error *error)
{
    const struct pm4k_trace *trace = map->trace;
    size_t embedded_count = 0;
    while (embedded_count < trace->code_count && !trace->codes[embedded_count].is_supplied)
        embedded_count++;
    PM4K_TRY(index_hashes(map, indices, error));

    /* tinygrad's code objects have no hash, and it writes one event for each, in order. */
    const bool pairs_by_order = indices->count == 0 && embedded_count == trace->load_count;
    for (size_t i = 0; i < trace->load_count; i++) {
        const struct pm4k_trace_load *load = &trace->loads[i];
        const uint32_t index =
            pairs_by_order ? (uint32_t)i : pm4k_hash_map_get(indices, load->hash[0], load->hash[1]);
        if (index == PM4K_HASH_MAP_UNSET)
            continue;
        PM4K_TRY(load_code(map, index, error));
        PM4K_TRY(map_code(map, index, load->address, load, error));
    }
    return PM4K_OK;
}

static enum pm4k_status add_static_mappings(struct pm4k_code_map *map, struct pm4k_error *error)
{
    const struct pm4k_trace *trace = map->trace;
    if (trace->load_count) {
        struct pm4k_hash_map indices = {};
        const enum pm4k_status status = apply_load_events(map, &indices, error);
        free(indices.entries);
        PM4K_TRY(status);
    }
    map->load_mapping_count = map->mappings.count;
    for (size_t i = 0; i < trace->code_count; i++) {
        const struct pm4k_trace_code *code = &trace->codes[i];
        if (code->is_supplied || code->has_address)
            PM4K_TRY(load_code(map, i, error));
        if (code->has_address)
            PM4K_TRY(map_code(map, i, code->address, nullptr, error));
    }
    map->static_mapping_count = map->mappings.count;
    return PM4K_OK;
}

enum pm4k_status pm4k_code_map_new(const struct pm4k_trace *trace, struct pm4k_code_map **result,
                                   struct pm4k_error *error)
{
    *result = nullptr;
    PM4K_CLEANUP(pm4k_code_map_free) struct pm4k_code_map *map = calloc(1, sizeof *map);
    if (!map)
        return pm4k_fail_memory(error);
    map->trace = trace;
    map->entries = calloc(trace->code_count + 1, sizeof *map->entries);
    if (!map->entries)
        return pm4k_fail_memory(error);
    for (uint32_t i = 0; i < FIRST_INSTRUCTION_NODE; i++) {
        const struct node node = {.category_mask = i == PM4K_UNKNOWN_INSTRUCTION ? UINT32_MAX : 0};
        if (!pm4k_vector_push(&map->nodes, node) ||
            !pm4k_vector_push(&map->details, (struct node_details){.code_index = NO_CODE}))
            return pm4k_fail_memory(error);
    }
    PM4K_TRY(add_static_mappings(map, error));
    *result = pm4k_steal_pointer(&map);
    return PM4K_OK;
}

void pm4k_code_map_free(struct pm4k_code_map *map)
{
    if (!map)
        return;
    for (size_t i = 0; map->entries && i < map->trace->code_count; i++) {
        pm4k_code_object_free(map->entries[i].object);
        free(map->entries[i].error_message);
    }
    for (size_t i = 0; i < map->kernels.count; i++)
        free(map->kernels.items[i].name);
    free(map->entries);
    free(map->mappings.items);
    free(map->kernels.items);
    free(map->kernel_indices.entries);
    free(map->nodes.items);
    free(map->details.items);
    free(map->node_indices.entries);
    free(map);
}

void pm4k_code_map_begin_stream(struct pm4k_code_map *map, size_t stream_index,
                                enum pm4k_generation generation)
{
    const struct pm4k_trace_stream *streams = map->trace->streams;
    if (streams[stream_index].process != streams[map->stream_index].process) {
        map->mappings.count = map->static_mapping_count;
        for (size_t i = 0; i < map->trace->code_count; i++)
            map->entries[i].is_mapped = false;
        for (size_t i = 0; i < map->mappings.count; i++)
            map->entries[map->mappings.items[i].code_index].is_mapped = true;
    }
    map->stream_index = stream_index;
    map->generation = generation;
    map->has_searched_markers = false;
}

static const struct code_mapping *search_mappings(const struct pm4k_code_map *map, size_t first,
                                                  size_t end, uint64_t address)
{
    for (size_t i = end; i > first; i--)
        if (address - map->mappings.items[i - 1].start < map->mappings.items[i - 1].size)
            return &map->mappings.items[i - 1];
    return nullptr;
}

/* An address that the caller stated takes precedence over all others. */
static const struct code_mapping *find_mapping(const struct pm4k_code_map *map, uint64_t address)
{
    const struct code_mapping *stated =
        search_mappings(map, map->load_mapping_count, map->static_mapping_count, address);
    return stated ? stated : search_mappings(map, 0, map->mappings.count, address);
}

static bool belongs_to_process(const struct pm4k_code_map *map, const struct pm4k_trace_code *code)
{
    return code->process == PM4K_ANY_PROCESS ||
           code->process == map->trace->streams[map->stream_index].process;
}

static uint32_t find_code_by_id(const struct pm4k_code_map *map, uint64_t id)
{
    for (size_t i = map->trace->code_count; i > 0; i--) {
        const struct pm4k_trace_code *code = &map->trace->codes[i - 1];
        if (code->has_id && code->id == id && belongs_to_process(map, code))
            return (uint32_t)i - 1;
    }
    return NO_CODE;
}

enum pm4k_status pm4k_code_map_apply_marker(struct pm4k_code_map *map,
                                            const struct pm4k_trace_marker *marker,
                                            struct pm4k_error *error)
{
    if (marker->kind != PM4K_MARKER_CODE_LOAD && marker->kind != PM4K_MARKER_CODE_UNLOAD)
        return PM4K_OK;
    size_t count = map->static_mapping_count;
    const bool is_full = map->mappings.count - count >= MAX_MARKER_MAPPING_COUNT;
    for (size_t i = count + is_full; i < map->mappings.count; i++) {
        const struct code_mapping mapping = map->mappings.items[i];
        if (!mapping.is_from_marker || mapping.id != marker->id)
            map->mappings.items[count++] = mapping;
    }
    map->mappings.count = count;
    if (marker->kind == PM4K_MARKER_CODE_UNLOAD)
        return PM4K_OK;
    const struct code_mapping mapping = {.address = marker->value & ADDRESS_MASK,
                                         .start = marker->value & ADDRESS_MASK,
                                         .size = marker->size,
                                         .code_index = find_code_by_id(map, marker->id),
                                         .is_from_marker = true,
                                         .id = marker->id};
    if (mapping.code_index != NO_CODE)
        map->entries[mapping.code_index].is_mapped = true;
    return pm4k_vector_push(&map->mappings, mapping) ? PM4K_OK : pm4k_fail_memory(error);
}

/* A load marker may follow the waves that run its code, so read the stream a second time. */
static enum pm4k_status search_markers(struct pm4k_code_map *map, struct pm4k_error *error)
{
    bool has_ids = false;
    for (size_t i = 0; i < map->trace->code_count; i++)
        has_ids |= map->trace->codes[i].has_id;
    const bool has_searched = map->has_searched_markers;
    map->has_searched_markers = true;
    if (has_searched || !has_ids ||
        !pm4k_trace_data_is_rereadable(map->trace->streams[map->stream_index].data))
        return PM4K_OK;
    PM4K_CLEANUP(pm4k_wave_decoder_free) struct wave_decoder *decoder = nullptr;
    struct pm4k_trace_header header;
    PM4K_TRY(pm4k_wave_decoder_open(map->trace, map->stream_index, SELECT_ONLY_REGISTERS, &header,
                                    &decoder, error));
    for (;;) {
        struct pm4k_trace_event *events;
        size_t count;
        const enum pm4k_status status = pm4k_wave_decoder_next(decoder, &events, &count, error);
        if (count == 0)
            return status == PM4K_ERR_CORRUPT ? PM4K_OK : status; /* the first reader reports it */
        for (size_t i = 0; i < count; i++)
            if (events[i].type == PM4K_TRACE_MARKER &&
                events[i].marker->kind == PM4K_MARKER_CODE_LOAD &&
                !find_mapping(map, events[i].marker->value & ADDRESS_MASK))
                PM4K_TRY(pm4k_code_map_apply_marker(map, events[i].marker, error));
    }
}

/* Compares the VGPR count and the enabled workgroup IDs, which drivers copy unchanged. */
static bool matches_descriptor(const struct code_symbol *symbol,
                               const struct pm4k_trace_dispatch *dispatch)
{
    return !symbol->has_descriptor || !dispatch->rsrc1 ||
           (pm4k_bits(symbol->rsrc1 ^ dispatch->rsrc1, 0, 6) == 0 &&
            pm4k_bits(symbol->rsrc2 ^ dispatch->rsrc2, 7, 6) == 0);
}

struct placement {
    size_t count;
    size_t code_index;
    uint64_t address;
};

/* Counts the load addresses at which a kernel of the object would start at the dispatch's address.
 * `marker_mapping` is null, or gives the load address. */
static void add_placements(const struct code_object *object, size_t code_index,
                           const struct pm4k_trace_dispatch *dispatch,
                           const struct code_mapping *marker_mapping, struct placement *placement)
{
    const struct code_symbol start = {.address = object->text_address};
    const struct code_symbol *symbols = object->symbols.count ? object->symbols.items : &start;
    for (size_t i = 0; i < pm4k_max(object->symbols.count, 1U); i++) {
        for (unsigned skips_prologue = 0; skips_prologue <= symbols[i].preloads_arguments;
             skips_prologue++) {
            const uint64_t address =
                dispatch->address - symbols[i].address - skips_prologue * PRELOAD_PROLOGUE_SIZE;
            const bool is_repeat = placement->count && placement->code_index == code_index &&
                                   placement->address == address;
            if (address % object->load_alignment == 0 && address <= dispatch->address &&
                matches_descriptor(&symbols[i], dispatch) && !is_repeat &&
                (!marker_mapping || !object->elf || marker_mapping->address == address))
                *placement = (struct placement){placement->count + 1, code_index, address};
        }
    }
}

/* Maps an object that has no address, if exactly one of its kernels fits the dispatch. */
static enum pm4k_status infer_mapping(struct pm4k_code_map *map,
                                      const struct pm4k_trace_dispatch *dispatch,
                                      const struct code_mapping *marker_mapping, bool is_supplied,
                                      struct pm4k_error *error)
{
    struct placement placement = {};
    for (size_t i = 0; i < map->trace->code_count; i++) {
        const struct pm4k_trace_code *code = &map->trace->codes[i];
        const struct code_object *object;
        if (code->is_supplied != is_supplied || map->entries[i].is_mapped ||
            !belongs_to_process(map, code) || (marker_mapping && code->has_id))
            continue;
        PM4K_TRY(get_usable_code(map, i, &object, error));
        if (object)
            add_placements(object, i, dispatch, marker_mapping, &placement);
    }
    if (placement.count > 1)
        map->entries[placement.code_index].is_ambiguous = true;
    return placement.count == 1
               ? map_code(map, placement.code_index, placement.address, nullptr, error)
               : PM4K_OK;
}

static bool has_code(const struct code_mapping *mapping)
{
    return mapping && mapping->code_index != NO_CODE;
}

static bool has_supplied_code(const struct pm4k_trace *trace)
{
    return trace->code_count && trace->codes[trace->code_count - 1].is_supplied;
}

enum pm4k_status pm4k_code_map_translate(struct pm4k_code_map *map, uint64_t address,
                                         uint32_t *code_index, uint64_t *elf_address,
                                         struct pm4k_error *error)
{
    *code_index = NO_CODE;
    *elf_address = address;
    if (!find_mapping(map, address))
        PM4K_TRY(search_markers(map, error));
    const struct code_mapping *mapping = find_mapping(map, address);
    const struct code_object *object = nullptr;
    if (has_code(mapping))
        PM4K_TRY(get_usable_code(map, mapping->code_index, &object, error));
    if (object) {
        *code_index = mapping->code_index;
        *elf_address = address - mapping->address;
    }
    return PM4K_OK;
}

static char *format_kernel_name(const struct pm4k_code_map *map, struct code_kernel *kernel,
                                const struct pm4k_trace_load *load)
{
    const struct code_symbol *symbol =
        kernel->code_index == NO_CODE
            ? nullptr
            : pm4k_code_object_find_symbol(map->entries[kernel->code_index].object,
                                           kernel->address);
    char *name;
    int length;
    kernel->has_symbol = symbol != nullptr;
    if (!symbol && kernel->code_index == NO_CODE && kernel->address == 0)
        return strdup("(graphics or unknown)");
    if (!symbol)
        length = asprintf(&name, "kernel@0x%" PRIx64, kernel->load_address + kernel->address);
    else if (!load || strncmp(symbol->name, "_amdgpu_", strlen("_amdgpu_")) != 0)
        return strdup(symbol->name);
    else if (*load->name) /* PAL and Mesa give the entry points of all pipelines the same name */
        length = asprintf(&name, "%s (%s)", load->name, symbol->name);
    else
        length = asprintf(&name, "%s (%016" PRIx64 ")", symbol->name, load->hash[0]);
    return length < 0 ? nullptr : name;
}

static enum pm4k_status add_kernel(struct pm4k_code_map *map, struct code_kernel kernel,
                                   const struct code_mapping *mapping, struct pm4k_error *error)
{
    if (map->kernels.count == MAX_KERNEL_COUNT)
        return pm4k_fail(error, PM4K_ERR_LIMIT, "the trace exceeds the limit of %zu kernels",
                         MAX_KERNEL_COUNT);
    kernel.has_missing_id = mapping && !has_code(mapping);
    kernel.missing_id = mapping ? mapping->id : 0;
    if (!pm4k_vector_reserve(&map->kernels, 1))
        return pm4k_fail_memory(error);
    kernel.name = format_kernel_name(map, &kernel, mapping ? mapping->load : nullptr);
    if (!kernel.name)
        return pm4k_fail_memory(error);
    map->kernels.items[map->kernels.count++] = kernel;
    if (kernel.code_index != NO_CODE)
        map->entries[kernel.code_index].is_used = true;
    return PM4K_OK;
}

enum pm4k_status pm4k_code_map_find_kernel(struct pm4k_code_map *map,
                                           const struct pm4k_trace_dispatch *dispatch,
                                           uint32_t *kernel_index, struct pm4k_error *error)
{
    const uint64_t address = dispatch->address;
    struct code_kernel kernel = {.is_wave64 = dispatch->wave_size == 64,
                                 .generation = map->generation,
                                 .code_index = NO_CODE};
    if (address) {
        PM4K_TRY(pm4k_code_map_translate(map, address, &kernel.code_index, &kernel.address, error));
        /* Supplied code replaces the files of a directory, and is tried once for each address. */
        const struct code_mapping *mapping = find_mapping(map, address);
        if (!has_code(mapping) &&
            pm4k_hash_map_get(&map->kernel_indices, NO_CODE, address) == PM4K_HASH_MAP_UNSET) {
            PM4K_TRY(infer_mapping(map, dispatch, mapping, has_supplied_code(map->trace), error));
            PM4K_TRY(
                pm4k_code_map_translate(map, address, &kernel.code_index, &kernel.address, error));
        }
    }
    kernel.load_address = address - kernel.address;
    uint32_t *index = pm4k_hash_map_insert(&map->kernel_indices, kernel.code_index, kernel.address);
    if (!index)
        return pm4k_fail_memory(error);
    if (*index == PM4K_HASH_MAP_UNSET) {
        PM4K_TRY(add_kernel(map, kernel, find_mapping(map, address), error));
        *index = (uint32_t)map->kernels.count - 1;
    }
    *kernel_index = *index;
    map->kernels.items[*index].load_address = kernel.load_address;
    return PM4K_OK;
}
