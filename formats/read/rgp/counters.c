/* Declares the hardware counters of an .rgp file, which identifies blocks by PAL's numbers. */
#include "formats/base/bits.h"
#include "formats/base/vector.h"
#include "rgp.h"

#include <pm4kit/blocks.h>

#include <stdio.h>
#include <stdlib.h>

/* PAL's enum GpuBlock, with the names that the event tables use. */
static const char block_names[][12] = {
    "CPF",  "IA",    "VGT",   "PA_SU", "PA_SC", "SPI",     "SQ",       "SX",     "TA",      "TD",
    "TCP",  "TCC",   "TCA",   "DB",    "CB",    "GDS",     "SRBM",     "GRBM",   "GRBM_SE", "RLC",
    "SDMA", "MC",    "CPG",   "CPC",   "WD",    "TCS",     "ATC",      "ATCL2",  "MCVML2",  "GCEA",
    "RPB",  "RMI",   "UMC",   "GE",    "GL1A",  "GL1C",    "GL1CG",    "GL2A",   "GL2C",    "CHA",
    "CHC",  "CHCG",  "GUS",   "GCR",   "PA_PH", "UTCL1",   "GE2_DIST", "GE2_SE", "DF_MALL", "SQ",
    "PC",   "GL1XA", "GL1XC", "WGS",   "GCEA",  "GCEA_SE", "RLC_USER"};

constexpr uint32_t PAL_SQ = 6;
constexpr uint32_t PAL_GE = 33;
constexpr uint32_t MAX_SES = 32;

/* PAL_SQ and PAL_GE denote SQG and GE1 on the chips that have those blocks. */
static const char *get_block_name(const struct pm4k_chip *chip, uint32_t number, char scratch[24])
{
    if (chip && number == PAL_SQ && pm4k_block_find(chip, "SQG"))
        return "SQG";
    if (chip && number == PAL_GE && pm4k_block_find(chip, "GE1"))
        return "GE1";
    if (number < PM4K_COUNT(block_names))
        return block_names[number];
    snprintf(scratch, 24, "BLOCK%u", number);
    return scratch;
}

enum pm4k_status pm4k_rgp_add_counter(struct rgp_session *session, struct rgp_counter counter)
{
    const struct rgp_file *file = session->file;
    const struct rgp_column *values = &counter.values;
    if (values->width != 2 && values->width != 4)
        return pm4k_rgp_fail_malformed(file, values->chunk,
                                       "a value is neither 2 nor 4 bytes long");
    if (counter.instance > INT16_MAX || counter.event > INT32_MAX)
        return pm4k_rgp_fail_malformed(file, values->chunk, "an instance or event is out of range");
    PM4K_TRY(pm4k_rgp_check_span(file, values->chunk, values->offset,
                                 (uint64_t)values->width * session->sample_count));
    if (session->counters.count == PM4K_MAX_SERIES)
        return pm4k_fail(file->error, PM4K_ERR_LIMIT, "the counter count exceeds the limit of %u",
                         PM4K_MAX_SERIES);
    return pm4k_vector_push(&session->counters, counter) ? PM4K_OK : pm4k_fail_memory(file->error);
}

enum pm4k_status pm4k_rgp_skip_asic_info(struct rgp_session *session,
                                         const struct pm4k_chunk *chunk)
{
    return pm4k_recording_add_hinted_diagnostic(
        session->recording, "reader-note", PM4K_HINT_CHIP, session->file->error,
        "chunk AsicInfo of version %u is not supported, so the chip and the timestamp rate are "
        "unknown",
        chunk->major_version);
}

enum pm4k_status pm4k_rgp_count_active_ses(const struct rgp_file *file,
                                           const struct pm4k_chunk *chunk, uint64_t offset,
                                           struct rgp_gpu *gpu)
{
    uint32_t cu_masks[MAX_SES]; /* 16 bits for each of an SE's two arrays */
    if (chunk->size < offset + sizeof cu_masks)
        return PM4K_OK;
    PM4K_TRY(pm4k_rgp_read_data(file, chunk, offset, cu_masks, sizeof cu_masks));
    uint32_t active_count = 0;
    for (size_t se = 0; se < MAX_SES; se++) {
        active_count += cu_masks[se] != 0;
        gpu->cu_count += pm4k_count_ones(cu_masks[se]);
    }
    if (active_count && active_count < gpu->se_count)
        gpu->se_count = active_count;
    return PM4K_OK;
}

/* Returns the minimum number of instances per SE, or 0 for a global block. */
static uint32_t count_instances_per_se(const struct rgp_gpu *gpu, const struct pm4k_chip *chip,
                                       const struct pm4k_block *block)
{
    if (!block || block->lanes == PM4K_LANES_NONE || block->scope == PM4K_SCOPE_GLOBAL ||
        gpu->se_count == 0 || gpu->se_count > MAX_SES || gpu->cu_per_se > 256)
        return 0;
    if (block->scope == PM4K_SCOPE_WGP)
        return gpu->cu_per_se / 2;
    if (block->flags & PM4K_BLOCK_PER_CU)
        return gpu->cu_per_se;
    return block->spm_instance_count *
           (block->scope == PM4K_SCOPE_SA ? chip->topology.sa_per_se : 1U);
}

/* Instance indices are chip-wide, ordered by SE. An index determines the SE only if the file has
 * all instances, because the count per SE is otherwise unknown. */
static void count_instances(const struct rgp_session *session, uint32_t *counts)
{
    for (size_t i = 0; i < session->counters.count; i++) {
        const struct rgp_counter *counter = &session->counters.items[i];
        if (counter->block < PM4K_COUNT(block_names) && counter->instance >= counts[counter->block])
            counts[counter->block] = counter->instance + 1;
    }
}

static void set_series_location(const struct pm4k_chip *chip, const struct pm4k_block *block,
                                uint32_t instance, uint32_t instances_per_se,
                                struct pm4k_series *series)
{
    uint32_t array_count = chip->topology.sa_per_se;
    series->se = (int16_t)(instance / instances_per_se);
    if (block->scope < PM4K_SCOPE_SA || array_count == 0 || instances_per_se % array_count)
        return;
    series->sa = (int16_t)(instance % instances_per_se / (instances_per_se / array_count));
    if (block->scope == PM4K_SCOPE_WGP)
        series->wgp = (int16_t)(instance % (instances_per_se / array_count));
}

enum pm4k_status pm4k_rgp_declare_counters(struct rgp_session *session,
                                           const struct pm4k_chip *chip)
{
    const struct rgp_gpu *gpu = &session->gpu;
    uint32_t counts[PM4K_COUNT(block_names)] = {};
    count_instances(session, counts);
    for (size_t i = 0; i < session->counters.count; i++) {
        const struct rgp_counter *counter = &session->counters.items[i];
        char scratch[24];
        const char *name = get_block_name(chip, counter->block, scratch);
        const struct pm4k_block *block = chip ? pm4k_block_find(chip, name) : nullptr;
        uint32_t unit_count = count_instances_per_se(gpu, chip, block) * gpu->se_count;
        uint32_t count =
            unit_count && counter->block < PM4K_COUNT(counts) ? counts[counter->block] : 0;

        if (block && block->scope == PM4K_SCOPE_GLOBAL && pm4k_count_ones(chip->members) == 1)
            unit_count = block->spm_instance_count;

        struct pm4k_series series = {
            .se = PM4K_NO_INDEX, .sa = PM4K_NO_INDEX, .wgp = PM4K_NO_INDEX};
        if (count && count >= unit_count && count % gpu->se_count == 0)
            set_series_location(chip, block, counter->instance, count / gpu->se_count, &series);
        series.storage = counter->values.width == 4                 ? PM4K_STORED_32
                         : block && block->lanes == PM4K_LANES_WIDE ? PM4K_STORED_LOW_16
                                                                    : PM4K_STORED_16;
        const struct pm4k_recorded_counter entry = {.block = (char *)name,
                                                    .event = (int32_t)counter->event,
                                                    .instance = (int32_t)counter->instance,
                                                    .chip_unit_count = unit_count};
        if (!pm4k_recording_add_counter(session->recording, &entry) ||
            !pm4k_recording_add_series(session->recording, series))
            return pm4k_fail_memory(session->file->error);
    }
    return PM4K_OK;
}
