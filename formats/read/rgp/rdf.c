/* Reads the SPM chunks of an RDF file. Sources: PAL's gpuPerfExperimentTraceSource.h and
 * asicInfoTraceSource.h; for derived counters, Radeon Developer Panel's chunk declarations. */
#include "formats/base/bits.h"
#include "rgp.h"

#include <stdio.h>

/* `bus` is the PCI address, which associates the chunks of one GPU. */
struct session_header {
    uint32_t bus, flags, interval, sample_count, counter_count;
};

struct counter_header {
    uint32_t bus, block, instance, event, width;
};

struct derived_header {
    uint32_t bus, index, component_count, unit, name_size, description_size;
};

struct asic_info {
    uint32_t bus, padding;
    uint64_t shader_hz, memory_hz, timestamp_hz, max_shader_hz, max_memory_hz;
    uint32_t device_id, revision, vgprs, sgprs, se_count, cu_per_se;
    uint32_t unused[8];
    uint16_t major, minor, stepping, padding2;
};
static_assert(offsetof(struct asic_info, major) == 104, "must match PAL's layout");

constexpr uint64_t CU_MASKS_OFFSET = 444;

/* The maximum size of the names and descriptions that a chunk has in addition to its values. */
constexpr uint64_t MAX_METADATA_SIZE = 64 << 10;

bool pm4k_rdf_starts_session(const struct rgp_file *, const struct pm4k_chunk *chunk)
{
    return rgp_chunk_has_name(chunk, "SpmSession");
}

/* The range of chunks that can belong to a session. With `has_other_gpus`, `bus` must match too. */
struct scope {
    const struct pm4k_chunk *first;
    const struct pm4k_chunk *end;
    uint32_t bus;
    bool has_other_gpus;
};

static bool is_in_scope(const struct scope *scope, uint32_t bus)
{
    return !scope->has_other_gpus || bus == scope->bus;
}

/* If one GPU has several sessions, the chunks of each extend to the start of the next. */
static enum pm4k_status find_scope(const struct rgp_file *file, const struct pm4k_chunk *start,
                                   uint32_t bus, struct scope *scope)
{
    *scope =
        (struct scope){file->chunks.items, file->chunks.items + file->chunks.count, bus, false};
    for (const struct pm4k_chunk *chunk = file->chunks.items; chunk < scope->end; chunk++) {
        uint32_t other_bus;
        if (chunk == start || !pm4k_rdf_starts_session(file, chunk))
            continue;
        PM4K_TRY(pm4k_rgp_read_header(file, chunk, &other_bus, sizeof other_bus));
        if (other_bus != bus)
            scope->has_other_gpus = true;
        else if (chunk < start)
            scope->first = start;
        else
            scope->end = chunk;
    }
    return PM4K_OK;
}

static const struct pm4k_chip *find_target_chip(const struct asic_info *info)
{
    char name[32];
    snprintf(name, sizeof name, "gfx%u%u%x", info->major, info->minor, info->stepping);
    const struct pm4k_chip *chip = pm4k_chip_find(name);
    snprintf(name, sizeof name, "gfx%u.%u", info->major, info->minor);
    if (!chip)
        chip = pm4k_chip_find(name);
    snprintf(name, sizeof name, "gfx%u", info->major);
    return chip || info->minor > 1 ? chip : pm4k_chip_find(name);
}

/* The file has an AsicInfo chunk for every GPU of the host, including those that were not traced.
 */
static enum pm4k_status read_gpu(struct rgp_session *session, uint32_t bus)
{
    const struct rgp_file *file = session->file;
    struct rgp_gpu candidate = {};
    size_t count = 0;
    for (size_t i = 0; i < file->chunks.count; i++) {
        const struct pm4k_chunk *chunk = &file->chunks.items[i];
        struct asic_info info;
        if (!rgp_chunk_has_name(chunk, "AsicInfo"))
            continue;
        if (chunk->major_version != 3 || chunk->size > MAX_METADATA_SIZE)
            return pm4k_rgp_skip_asic_info(session, chunk);
        PM4K_TRY(pm4k_rgp_read_data(file, chunk, 0, &info, sizeof info));
        candidate = (struct rgp_gpu){info.device_id, find_target_chip(&info), info.timestamp_hz,
                                     info.se_count,  info.cu_per_se,          0};
        PM4K_TRY(pm4k_rgp_count_active_ses(file, chunk, CU_MASKS_OFFSET, &candidate));
        count = info.bus == bus ? 1 : count + 1;
        if (info.bus == bus)
            break;
    }
    if (count == 1)
        session->gpu = candidate;
    return PM4K_OK;
}

/* Also bounds the decompression work by the size of the samples. */
static enum pm4k_status check_size(const struct rgp_session *session,
                                   const struct pm4k_chunk *chunk, uint32_t width)
{
    uint64_t values_size = (uint64_t)session->sample_count * width;
    if (chunk->compression && chunk->size > values_size + MAX_METADATA_SIZE)
        return pm4k_rgp_fail_malformed(session->file, chunk, "it is much longer than its samples");
    return pm4k_rgp_check_span(session->file, chunk, 0, values_size);
}

static enum pm4k_status read_counter(struct rgp_session *session, const struct scope *scope,
                                     const struct pm4k_chunk *chunk)
{
    struct counter_header header;
    if (chunk->major_version != 2)
        return pm4k_rgp_fail_version(session->file, chunk, "version 2");
    PM4K_TRY(pm4k_rgp_read_header(session->file, chunk, &header, sizeof header));
    if (!is_in_scope(scope, header.bus))
        return PM4K_OK;
    PM4K_TRY(pm4k_rgp_add_counter(
        session, (struct rgp_counter){
                     {chunk, 0, header.width}, header.block, header.instance, header.event}));
    return check_size(session, chunk, header.width);
}

static enum pm4k_status read_derived(struct rgp_session *session, const struct scope *scope,
                                     const struct pm4k_chunk *chunk)
{
    struct derived_header header;
    if (chunk->major_version != 1)
        return pm4k_rgp_fail_version(session->file, chunk, "version 1");
    PM4K_TRY(pm4k_rgp_read_header(session->file, chunk, &header, sizeof header));
    if (!is_in_scope(scope, header.bus))
        return PM4K_OK;
    PM4K_TRY(check_size(session, chunk, sizeof(double)));
    uint64_t values_end = (uint64_t)session->sample_count * sizeof(double);
    const struct rgp_derived_spans spans = {.components_offset = values_end,
                                            .component_count = header.component_count,
                                            .name_offset = values_end + sizeof(uint32_t) *
                                                                            header.component_count,
                                            .name_size = header.name_size,
                                            .description_size = header.description_size};
    return pm4k_rgp_add_derived(session, header.index, header.unit,
                                (struct rgp_column){chunk, 0, sizeof(double)}, &spans);
}

/* Source: PAL's palTraceSession.h. A payload of type 1 is a message. */
struct trace_error_header {
    char chunk_name[16];
    uint32_t chunk_index;
    int32_t result;
    uint32_t payload_type;
};

enum pm4k_status pm4k_rdf_check_trace_errors(const struct rgp_file *file)
{
    for (size_t i = 0; i < file->chunks.count; i++) {
        const struct pm4k_chunk *chunk = &file->chunks.items[i];
        struct trace_error_header header;
        if (!rgp_chunk_has_name(chunk, "TraceError") || chunk->major_version != 1 ||
            chunk->header_size < sizeof header)
            continue;
        PM4K_TRY(pm4k_rgp_read_header(file, chunk, &header, sizeof header));
        if (strncmp(header.chunk_name, "Spm", 3) != 0)
            continue;
        char message[512] = "";
        if (header.payload_type == 1 && chunk->size <= MAX_METADATA_SIZE)
            PM4K_TRY(pm4k_rgp_read_data(file, chunk, 0, message,
                                        pm4k_min(chunk->size, sizeof message - 1)));
        return pm4k_fail(file->error, PM4K_ERR_FORMAT,
                         "the driver failed to write chunk %.16s, with result code %d%s%s",
                         header.chunk_name, header.result, *message ? ": " : "", message);
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_rdf_read_session(struct rgp_session *session, const struct pm4k_chunk *start)
{
    const struct rgp_file *file = session->file;
    struct session_header header;
    struct scope scope;
    if (start->major_version != 2)
        return pm4k_rgp_fail_version(file, start, "version 2");
    PM4K_TRY(pm4k_rgp_read_header(file, start, &header, sizeof header));
    session->recording->interval = header.interval;
    session->sample_count = header.sample_count;
    session->timestamps = (struct rgp_column){start, 0, sizeof(uint64_t)};
    PM4K_TRY(check_size(session, start, sizeof(uint64_t)));
    PM4K_TRY(read_gpu(session, header.bus));
    PM4K_TRY(find_scope(file, start, header.bus, &scope));
    for (const struct pm4k_chunk *chunk = scope.first; chunk < scope.end; chunk++) {
        if (rgp_chunk_has_name(chunk, "SpmCounterData"))
            PM4K_TRY(read_counter(session, &scope, chunk));
        else if (rgp_chunk_has_name(chunk, "DerivedSpmCtr"))
            PM4K_TRY(read_derived(session, &scope, chunk));
    }
    if (session->counters.count >= header.counter_count)
        return PM4K_OK;
    /* A file may contain only derived counters. An incomplete set of hardware counters is corrupt.
     */
    return pm4k_recording_add_diagnostic(
        session->recording,
        session->counters.count == 0 && session->derived.count ? "reader-note" : "damaged-file",
        file->error, "the session declares %u hardware counters, but the file contains %zu",
        header.counter_count, session->counters.count);
}
