/* Reads the SPM chunks of the SQTT container. Sources: PAL's sqtt_file_format.h and Mesa's
 * ac_rgp.c. Offsets are relative to the start of a chunk, including its common header. */
#include "formats/base/bits.h"
#include "rgp.h"

constexpr uint32_t COMMON_SIZE = 16;
constexpr uint64_t CU_MASKS_OFFSET = 460;

struct asic_info {
    uint8_t common[COMMON_SIZE];
    uint64_t flags, shader_hz, memory_hz;
    uint32_t device_id, revision, vgprs, sgprs, se_count, cu_per_se;
    uint32_t unused[8];
    uint32_t level;
    uint8_t unused2[324];
    uint64_t timestamp_hz;
};
static_assert(offsetof(struct asic_info, timestamp_hz) == 424, "must match PAL's layout");

static const char generation_names[][8] = {
    [1] = "gfx6",  [2] = "gfx7",    [3] = "gfx8",   [4] = "gfx8",     [5] = "gfx9",
    [7] = "gfx10", [9] = "gfx10.3", [12] = "gfx11", [13] = "gfx11.5", [16] = "gfx12"};

/* A derived chunk starts a session unless the previous SPM chunk is a raw one. */
bool pm4k_sqtt_starts_session(const struct rgp_file *file, const struct pm4k_chunk *chunk)
{
    if (!rgp_chunk_has_name(chunk, "DerivedSpmDb"))
        return rgp_chunk_has_name(chunk, "SpmDb");
    while (chunk-- > file->chunks.items) {
        if (rgp_chunk_has_name(chunk, "SpmDb") || rgp_chunk_has_name(chunk, "DerivedSpmDb"))
            return !rgp_chunk_has_name(chunk, "SpmDb");
    }
    return true;
}

static enum pm4k_status read_gpu(struct rgp_session *session)
{
    const struct rgp_file *file = session->file;
    for (size_t i = 0; i < file->chunks.count; i++) {
        const struct pm4k_chunk *chunk = &file->chunks.items[i];
        struct asic_info info;
        if (!rgp_chunk_has_name(chunk, "AsicInfo"))
            continue;
        if (chunk->major_version != 0 || chunk->size < sizeof info)
            return pm4k_rgp_skip_asic_info(session, chunk);
        PM4K_TRY(pm4k_rgp_read_data(file, chunk, 0, &info, sizeof info));
        session->gpu = (struct rgp_gpu){info.device_id,
                                        info.level < PM4K_COUNT(generation_names)
                                            ? pm4k_chip_find(generation_names[info.level])
                                            : nullptr,
                                        info.timestamp_hz,
                                        info.se_count,
                                        info.cu_per_se,
                                        0};
        return pm4k_rgp_count_active_ses(file, chunk, CU_MASKS_OFFSET, &session->gpu);
    }
    return PM4K_OK;
}

struct raw_preamble {
    uint32_t flags, size, sample_count, counter_count, record_size, interval;
};

struct raw_record {
    uint32_t block, instance, event, offset, width;
};

static enum pm4k_status read_preamble(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                      struct raw_preamble *preamble)
{
    if (chunk->major_version == 1 && chunk->minor_version == 3) {
        uint32_t old_fields[4];
        PM4K_TRY(pm4k_rgp_read_data(file, chunk, COMMON_SIZE, old_fields, sizeof old_fields));
        *preamble = (struct raw_preamble){old_fields[0],        COMMON_SIZE + sizeof old_fields,
                                          old_fields[1],        old_fields[2],
                                          4 * sizeof(uint32_t), old_fields[3]};
        return PM4K_OK;
    }
    if (chunk->major_version != 2 || chunk->minor_version != 0)
        return pm4k_rgp_fail_version(file, chunk, "1.3 and 2.0");
    PM4K_TRY(pm4k_rgp_read_data(file, chunk, COMMON_SIZE, preamble, sizeof *preamble));
    if (preamble->size < COMMON_SIZE + sizeof *preamble ||
        preamble->record_size < sizeof(struct raw_record))
        return pm4k_rgp_fail_malformed(file, chunk, "its records are too short");
    return PM4K_OK;
}

static enum pm4k_status read_raw_counters(struct rgp_session *session,
                                          const struct pm4k_chunk *chunk)
{
    const struct rgp_file *file = session->file;
    struct raw_preamble preamble = {};
    PM4K_TRY(read_preamble(file, chunk, &preamble));
    session->recording->interval = preamble.interval;
    session->sample_count = preamble.sample_count;
    session->timestamps = (struct rgp_column){chunk, preamble.size, sizeof(uint64_t)};
    uint64_t offset = preamble.size + sizeof(uint64_t) * preamble.sample_count;
    PM4K_TRY(pm4k_rgp_check_span(file, chunk, 0, offset));
    bool is_old = chunk->major_version == 1;
    for (uint32_t i = 0; i < preamble.counter_count; i++, offset += preamble.record_size) {
        struct raw_record record;
        PM4K_TRY(pm4k_rgp_read_data(file, chunk, offset, &record,
                                    is_old ? preamble.record_size : sizeof record));
        if (is_old) /* version 1.3 has the offset before the event, and only 16-bit values */
            record = (struct raw_record){record.block, record.instance, record.offset, record.event,
                                         sizeof(uint16_t)};
        /* PAL and Mesa write offsets relative to the timestamps, contrary to their comments. */
        struct rgp_column values = {chunk, (uint64_t)preamble.size + record.offset, record.width};
        PM4K_TRY(pm4k_rgp_add_counter(
            session, (struct rgp_counter){values, record.block, record.instance, record.event}));
    }
    return PM4K_OK;
}

struct derived_preamble {
    uint32_t size, flags, sample_count, group_count, counter_count, component_count, interval;
};

/* `first` is the component count in a counter record, and the unit in a component record. */
struct derived_record {
    uint32_t size, name_offset, name_size, description_size, first;
    uint8_t unit, reserved[3];
};

/* The values follow the records. The first call, with `*values_offset` 0, only finds that offset.
 */
static enum pm4k_status parse_derived_records(struct rgp_session *session,
                                              const struct pm4k_chunk *chunk,
                                              const struct derived_preamble *preamble,
                                              uint64_t *values_offset)
{
    const struct rgp_file *file = session->file;
    uint64_t column_size = sizeof(double) * preamble->sample_count;
    uint64_t offset = preamble->size + column_size;
    uint64_t count = (uint64_t)preamble->counter_count + preamble->component_count;
    if (count > RGP_MAX_DERIVED || preamble->group_count > RGP_MAX_DERIVED)
        return pm4k_rgp_fail_malformed(file, chunk,
                                       "it declares more than 1024 counters or groups");
    for (int64_t id = -(int64_t)preamble->group_count; id < (int64_t)count; id++) {
        struct derived_record record = {};
        bool is_counter = id >= 0 && id < preamble->counter_count;
        size_t size = is_counter ? sizeof record : offsetof(struct derived_record, unit);
        PM4K_TRY(pm4k_rgp_read_data(file, chunk, offset, &record, size));
        if (record.size < size)
            return pm4k_rgp_fail_malformed(file, chunk, "its records are too short");
        const struct rgp_derived_spans spans = {.name_offset = offset + record.name_offset,
                                                .name_size = record.name_size,
                                                .description_size = record.description_size,
                                                .components_offset = offset + record.name_offset +
                                                                     record.name_size +
                                                                     record.description_size,
                                                .component_count = is_counter ? record.first : 0,
                                                .first_component_id = preamble->counter_count};
        if (*values_offset && id >= 0)
            PM4K_TRY(pm4k_rgp_add_derived(
                session, (uint32_t)id, is_counter ? record.unit : record.first,
                (struct rgp_column){chunk, *values_offset + (uint64_t)id * column_size,
                                    sizeof(double)},
                &spans));
        offset += record.size;
    }
    *values_offset = offset;
    return PM4K_OK;
}

static enum pm4k_status read_derived(struct rgp_session *session, const struct pm4k_chunk *chunk)
{
    const struct rgp_file *file = session->file;
    struct derived_preamble preamble;
    if (chunk->major_version != 0 || chunk->minor_version != 0)
        return pm4k_rgp_fail_version(file, chunk, "0.0");
    PM4K_TRY(pm4k_rgp_read_data(file, chunk, COMMON_SIZE, &preamble, sizeof preamble));
    if (!session->timestamps.chunk) {
        session->recording->interval = preamble.interval;
        session->sample_count = preamble.sample_count;
        session->timestamps = (struct rgp_column){chunk, preamble.size, sizeof(uint64_t)};
    } else if (preamble.sample_count != session->sample_count) {
        return pm4k_recording_add_diagnostic(
            session->recording, "reader-note", file->error,
            "the derived counters are ignored: they have %u samples, and the hardware counters "
            "have %u",
            preamble.sample_count, session->sample_count);
    }
    uint64_t values_offset = 0;
    PM4K_TRY(parse_derived_records(session, chunk, &preamble, &values_offset));
    PM4K_TRY(pm4k_rgp_check_span(file, chunk, 0, values_offset));
    return parse_derived_records(session, chunk, &preamble, &values_offset);
}

enum pm4k_status pm4k_sqtt_read_session(struct rgp_session *session, const struct pm4k_chunk *start)
{
    const struct rgp_file *file = session->file;
    PM4K_TRY(read_gpu(session));
    for (const struct pm4k_chunk *chunk = start; chunk < file->chunks.items + file->chunks.count;
         chunk++) {
        if (chunk > start && pm4k_sqtt_starts_session(file, chunk))
            break;
        if (rgp_chunk_has_name(chunk, "SpmDb"))
            PM4K_TRY(read_raw_counters(session, chunk));
        else if (rgp_chunk_has_name(chunk, "DerivedSpmDb"))
            PM4K_TRY(read_derived(session, chunk));
    }
    return PM4K_OK;
}
