/* Infers the chip and engines of a capture from its first packets. */
#include "features.h"
#include "formats/base/bits.h"
#include "formats/model/detect_engine.h"
#include "formats/model/framer.h"
#include "formats/tables/engines.h"

#include <pm4kit/decode/walker.h>

#include <stdlib.h>

constexpr unsigned BATCH_PACKETS = 128;

/* The opcodes of one buffer, with a mask of the observed lengths for each. */
struct opcode_usage {
    uint32_t lengths[256];
    bool uses_graphics_state;
};

/* Both engines accept these packets, but drivers do not send them to a compute queue. */
static bool uses_graphics_state(const struct pm4k_packet *packet)
{
    enum { VS_PARTIAL_FLUSH = 0x0F, PS_PARTIAL_FLUSH = 0x10, FIRST_COMPUTE_OFFSET = 0x200 };
    uint32_t operand = packet->dword_count > 1 ? packet->words[1] : UINT32_MAX;
    if (pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE))
        return (operand & 0x3F) == VS_PARTIAL_FLUSH || (operand & 0x3F) == PS_PARTIAL_FLUSH;
    return pm4k_packet_has_opcode(packet, PM4K_SET_SH_REG) &&
           (operand & 0xFFFF) < FIRST_COMPUTE_OFFSET;
}

/* Frames up to `*budget` dwords of `buffer` with the chip-independent table. */
static void scan_buffer(const struct framing_table *generic_table, const struct pm4k_buffer *buffer,
                        uint64_t *budget, struct stream_features *features,
                        struct opcode_usage *usage)
{
    uint64_t dword_count = buffer->dwords < *budget ? buffer->dwords : *budget;
    *budget -= dword_count;
    struct framer framer;
    struct walk_state state = {};
    struct pm4k_packet packets[BATCH_PACKETS];
    pm4k_framer_init(&framer, generic_table, buffer, 0, dword_count);
    for (size_t count; (count = pm4k_framer_read(&framer, &state, packets, BATCH_PACKETS));) {
        if (features)
            pm4k_features_add_packets(features, packets, count);
        for (size_t i = 0; usage && i < count; i++) {
            if (packets[i].op->code >= PM4K_COUNT(usage->lengths))
                continue;
            usage->lengths[packets[i].op->code] |= get_length_bit(packets[i].dword_count);
            usage->uses_graphics_state |= uses_graphics_state(&packets[i]);
        }
    }
}

static enum pm4k_status infer_chip(struct pm4k_capture *capture,
                                   const struct framing_table *generic_table,
                                   struct pm4k_error *error)
{
    struct stream_features *features = pm4k_features_new();
    if (!features)
        return pm4k_fail_memory(error);
    uint64_t budget = MAX_SCANNED_DWORDS;
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (pm4k_engine_uses_pm4(capture->buffers[i]->engine))
            scan_buffer(generic_table, capture->buffers[i], &budget, features, nullptr);
    pm4k_features_detect_chip(features, &capture->gpu);
    free(features);
    return PM4K_OK;
}

static enum pm4k_engine detect_pm4_engine(const struct pm4k_chip *chip,
                                          const struct framing_table *generic_table,
                                          const struct pm4k_buffer *buffer)
{
    struct opcode_usage usage = {};
    uint64_t budget = MAX_SCANNED_DWORDS;
    scan_buffer(generic_table, buffer, &budget, nullptr, &usage);
    unsigned votes[PM4K_ENGINE_COUNT] = {};
    for (unsigned code = 0; code < 256; code++)
        if (usage.lengths[code])
            votes[pm4k_get_required_engine(chip, code, usage.lengths[code])]++;
    if (votes[PM4K_ENGINE_GFX] > votes[PM4K_ENGINE_COMPUTE] ||
        (usage.uses_graphics_state && !votes[PM4K_ENGINE_COMPUTE]))
        return PM4K_ENGINE_GFX;
    return votes[PM4K_ENGINE_COMPUTE] ? PM4K_ENGINE_COMPUTE : PM4K_ENGINE_UNKNOWN;
}

static bool is_engine_missing(const struct pm4k_buffer *buffer)
{
    return buffer->engine == PM4K_ENGINE_UNKNOWN && buffer->kind != PM4K_BUFFER_MEMORY;
}

/* A buffer with no engine-specific packet is assigned to graphics if any other buffer is. */
static void infer_pm4_engines(struct pm4k_capture *capture,
                              const struct framing_table *generic_table)
{
    struct pm4k_gpu *gpu = &capture->gpu;
    bool has_graphics =
        gpu->chip_inferred || pm4k_chip_has_capability(gpu->chip, PM4K_CAP_GRAPHICS);
    if (gpu->engine == PM4K_ENGINE_UNKNOWN && !has_graphics &&
        !(gpu->candidate_chips & (gpu->candidate_chips - 1)))
        gpu->engine = PM4K_ENGINE_COMPUTE;
    if (gpu->engine == PM4K_ENGINE_UNKNOWN) {
        gpu->engine = PM4K_ENGINE_COMPUTE;
        for (size_t i = 0; i < capture->buffer_count; i++) {
            struct pm4k_buffer *buffer = capture->buffers[i];
            if (is_engine_missing(buffer)) {
                buffer->engine = detect_pm4_engine(gpu->chip, generic_table, buffer);
                gpu->engine_inferred = buffer->engine_inferred = true;
            }
            if (buffer->engine == PM4K_ENGINE_GFX)
                gpu->engine = PM4K_ENGINE_GFX;
        }
    }
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (is_engine_missing(capture->buffers[i]))
            capture->buffers[i]->engine = gpu->engine;
}

/* Identifies the buffers that are not PM4. Returns a bit for the engine of each command buffer. */
static uint32_t infer_packet_sets(struct pm4k_capture *capture)
{
    const struct pm4k_gpu *gpu = &capture->gpu;
    uint32_t engines = 0;
    for (size_t i = 0; i < capture->buffer_count; i++) {
        struct pm4k_buffer *buffer = capture->buffers[i];
        if (is_engine_missing(buffer) && gpu->engine != PM4K_ENGINE_UNKNOWN) {
            buffer->engine = gpu->engine;
        } else if (is_engine_missing(buffer) ||
                   (buffer->engine == PM4K_ENGINE_OTHER && buffer->engine_inferred)) {
            const enum pm4k_engine engine =
                pm4k_detect_engine(buffer->words, 4 * buffer->dwords).engine;
            buffer->engine = engine ? engine : buffer->engine;
            buffer->engine_inferred = engine != PM4K_ENGINE_UNKNOWN;
        }
        if (buffer->kind != PM4K_BUFFER_MEMORY)
            engines |= 1U << buffer->engine;
    }
    return engines;
}

/* Infers the version of `engine`, unless it or the chip is stated. Then a chip is always set. */
static void infer_ip_version(struct pm4k_capture *capture, enum pm4k_engine engine)
{
    struct pm4k_gpu *gpu = &capture->gpu;
    if (!gpu->ip_versions[engine] && (!gpu->chip || gpu->chip_inferred))
        pm4k_detect_ip_version(capture, engine);
    if (!gpu->chip) {
        struct pm4k_gpu versioned = *gpu;
        versioned.engine = engine;
        pm4k_capture_set_chip(
            capture, pm4k_chip_get_generation(pm4k_gpu_get_packet_set(&versioned)->generation));
    }
}

/* A capture without PM4 has the engine of its first command buffer. */
static void set_capture_engine(struct pm4k_capture *capture)
{
    for (size_t i = 0; i < capture->buffer_count && !capture->gpu.engine; i++) {
        capture->gpu.engine = capture->buffers[i]->engine;
        capture->gpu.engine_inferred = capture->buffers[i]->engine_inferred;
    }
}

enum pm4k_status pm4k_capture_infer(struct pm4k_capture *capture, struct pm4k_error *error)
{
    constexpr uint32_t PM4_ENGINES =
        1 << PM4K_ENGINE_UNKNOWN | 1 << PM4K_ENGINE_GFX | 1 << PM4K_ENGINE_COMPUTE;
    const uint32_t engines = infer_packet_sets(capture);
    const bool has_pm4 = !engines || engines & PM4_ENGINES;
    /* A file can have thousands of small captures, and most state their chip and engines. */
    struct framing_table generic_table = {};
    if (!capture->gpu.chip || engines >> PM4K_ENGINE_UNKNOWN & 1)
        pm4k_framing_table_init(&generic_table, &(struct pm4k_gpu){.engine = PM4K_ENGINE_GFX});
    /* The PM4 that an AQL queue calls is in supplied memory. */
    if (!capture->gpu.chip && (has_pm4 || engines >> PM4K_ENGINE_AQL & 1))
        PM4K_TRY(infer_chip(capture, &generic_table, error));
    for (unsigned engine = 0; engine < PM4K_ENGINE_COUNT; engine++)
        if ((engines & ~PM4_ENGINES) >> engine & 1 && pm4k_engine_is_decoded(engine))
            infer_ip_version(capture, engine);
    if (!capture->gpu.chip)
        PM4K_TRY(infer_chip(capture, &generic_table, error));
    if (has_pm4)
        infer_pm4_engines(capture, &generic_table);
    else
        set_capture_engine(capture);
    return PM4K_OK;
}
