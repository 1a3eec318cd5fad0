/* Scores a stream against every packet set, and matches the signatures of the other engines. */
#include "detect_engine.h"
#include "formats/base/bits.h"
#include "formats/tables/engines.h"
#include "framer.h"
#include "framer_slots.h"
#include "framer_table.h"

constexpr size_t ENGINE_PREFIX_DWORDS = 4096;
constexpr size_t VERSION_PREFIX_DWORDS = 1 << 20;
constexpr uint64_t MAX_CHECKED_PACKETS = 2048; /* later packets are only framed */
constexpr uint64_t MAX_INVALID_DWORDS = 4096;
constexpr size_t BATCH_PACKETS = 64;

/* How well a packet set decodes a stream. Lower counts are better, in the order of the members. */
struct score {
    uint64_t invalid_dword_count; /* nonzero dwords outside packets */
    uint64_t implausible_count;
    uint64_t odd_size_count; /* most transfers are whole dwords, which shows a count's bias */
    uint64_t basic_count;    /* packets without an optional dword, which might pass as a NOP */
    uint64_t packet_count;   /* known packets other than padding; not compared */
};

static int compare_scores(const struct score *a, const struct score *b)
{
    if (a->invalid_dword_count != b->invalid_dword_count)
        return pm4k_compare(a->invalid_dword_count, b->invalid_dword_count);
    if (a->implausible_count != b->implausible_count)
        return pm4k_compare(a->implausible_count, b->implausible_count);
    if (a->odd_size_count != b->odd_size_count)
        return pm4k_compare(a->odd_size_count, b->odd_size_count);
    return pm4k_compare(a->basic_count, b->basic_count);
}

static size_t count_nonzero_dwords(const pm4k_dword *words, size_t dword_count)
{
    size_t count = 0;
    for (size_t i = 0; i < dword_count; i++)
        count += words[i] != 0;
    return count;
}

static void score_record(struct score *score, const struct pm4k_packet *record)
{
    const struct pm4k_opcode *op = record->op;
    if (record->kind >= PM4K_PACKET_GAP || !op->name_length) {
        /* The prefix of a stream may end inside a packet. */
        if (record->cause != PM4K_GAP_NOT_CAPTURED || !pm4k_packet_measure(record, &op))
            score->invalid_dword_count += count_nonzero_dwords(record->words, record->dword_count);
        return;
    }
    if (record->kind == PM4K_PACKET_DATA || op->flags & PM4K_OP_PADDING ||
        score->packet_count++ >= MAX_CHECKED_PACKETS || op->framer != PM4K_FRAMER_TABLE)
        return;
    uint64_t size;
    score->implausible_count += !pm4k_is_plausible_packet(op, record->words, record->dword_count);
    score->basic_count += op->length.width != 1 || record->dword_count == op->length.base;
    score->odd_size_count += pm4k_packet_read_role(record, PM4K_ROLE_SIZE, &size) && size % 4;
}

/* Adds the first `dword_count` dwords of `buffer`, framed for `gpu`, to `score`. */
static void score_buffer(struct score *score, const struct pm4k_gpu *gpu,
                         const struct pm4k_buffer *buffer, uint64_t dword_count)
{
    struct framing_table table;
    struct framer framer;
    struct walk_state state = {};
    struct pm4k_packet records[BATCH_PACKETS];
    pm4k_framing_table_init(&table, gpu);
    pm4k_framer_init(&framer, &table, buffer, 0, dword_count);
    framer.open_end |= dword_count < buffer->dwords || buffer->stream.read;
    for (size_t count; score->invalid_dword_count < MAX_INVALID_DWORDS &&
                       (count = pm4k_framer_read(&framer, &state, records, BATCH_PACKETS));)
        for (size_t i = 0; i < count; i++)
            score_record(score, &records[i]);
}

static struct pm4k_gpu make_gpu(const struct pm4k_packet_set *set)
{
    struct pm4k_gpu gpu = {.engine = set->engine};
    gpu.ip_versions[set->engine] = set->version;
    return gpu;
}

/* Matches if, for some start up to `max_start`, (words[start + index] & mask) == value in each
 * term. A term with mask 0 is unused. */
struct signature {
    enum pm4k_engine engine;
    uint16_t max_start;
    struct signature_term {
        uint16_t index;
        uint32_t mask;
        uint32_t value;
    } terms[5];
};

#define IS(index, value) {index, UINT32_MAX, value}
#define BELOW(index, limit) {index, ~((limit) - 1U), 0}

/* Sources: the kernel's ring emitters for each block, and Mesa's video and VPE IBs. */
static const struct signature signatures[] = {
    /* MES: two frames of 64 dwords. */
    {PM4K_ENGINE_MES, 0, {{0, 0xFFFFF00F, 0x40001}, {64, 0xFFFFF00F, 0x40001}}},
    /* AQL: a kernel dispatch of one, two or three dimensions, with its reserved fields. */
    {PM4K_ENGINE_AQL, 256, {{0, 0xFFFDE0FF, 0x10002}, BELOW(2, 1 << 11), IS(12, 0), IS(13, 0)}},
    {PM4K_ENGINE_AQL, 256, {{0, 0xFFFFE0FF, 0x20002}, BELOW(2, 1 << 11), IS(12, 0), IS(13, 0)}},
    /* Decode: writes to the DATA0 and DATA1 registers, in the four register maps. */
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 0x3BC4), IS(2, 0x3BC5)}},
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 0x81C4), IS(2, 0x81C5)}},
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 0x504), IS(2, 0x505)}},
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 0x10), IS(2, 0x11), IS(4, 0xF)}},
    /* Encode and unified IBs: the size and ID of the first package. */
    {PM4K_ENGINE_VIDEO, 0, {IS(0, 0xC), IS(1, 1)}},
    {PM4K_ENGINE_VIDEO, 0, {IS(0, 0x18), IS(1, 1)}},
    {PM4K_ENGINE_VIDEO, 0, {IS(0, 0x10), {1, ~3U, 0x30000000}}},
    /* Encode and unified rings: an IB and its fence, or a fence and its trap. */
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 0x102), BELOW(1, 16), BELOW(4, 1 << 20)}},
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 2), BELOW(2, 1 << 16), BELOW(3, 1 << 20), IS(4, 3), IS(8, 4)}},
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 3), BELOW(2, 1 << 16), IS(4, 4), IS(5, 0xB)}},
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 2), BELOW(1, 16), IS(5, 3), IS(9, 4)}},
    /* JPEG: two padding pairs, or the first register writes of a ring or an IB. */
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 0x60000000), IS(1, 0), IS(2, 0x60000000), IS(3, 0)}},
    {PM4K_ENGINE_VIDEO, 256, {IS(0, 0x1BFFF), IS(2, 0x18000)}},
    {PM4K_ENGINE_VIDEO, 0, {IS(0, 0x8000), IS(1, 1), IS(2, 0x8328)}},
    {PM4K_ENGINE_VIDEO, 0, {IS(1, 1), IS(2, 0x408E), IS(4, 0x408F)}},
    /* VPE: the register writes of a TLB flush, or a descriptor packet with two addresses. */
    {PM4K_ENGINE_VPE, 256, {IS(0, 7), IS(3, 7), IS(6, 7), BELOW(7, 1 << 20)}},
    {PM4K_ENGINE_VPE,
     2,
     {IS(0, 1), {2, 0xFFFF8000, 0xFFFF8000}, BELOW(3, 256), {5, 0xFFFF8000, 0xFFFF8000}}},
};

static bool matches_signature(const struct signature *signature, const pm4k_dword *words,
                              size_t dword_count)
{
    for (size_t i = 0; i < PM4K_COUNT(signature->terms); i++) {
        const struct signature_term *term = &signature->terms[i];
        if (term->index >= dword_count || (words[term->index] & term->mask) != term->value)
            return false;
    }
    return true;
}

static enum pm4k_engine find_signature(const pm4k_dword *words, size_t dword_count)
{
    for (size_t i = 0; i < PM4K_COUNT(signatures); i++)
        for (size_t start = 0; start <= signatures[i].max_start && start < dword_count; start++)
            if (matches_signature(&signatures[i], words + start, dword_count - start))
                return signatures[i].engine;
    return PM4K_ENGINE_UNKNOWN;
}

/* The common case, which needs no scoring: two known PM4 packets, or one that fills the stream. */
static bool starts_with_pm4(const pm4k_dword *words, size_t dword_count)
{
    const struct pm4k_opcode *ops =
        pm4k_opcode_get_table(pm4k_chip_get_generation(PM4K_GFX11), PM4K_ENGINE_UNKNOWN);
    size_t index = 0;
    for (unsigned count = 0; count < 2 && index < dword_count; count++) {
        const struct pm4k_opcode *op;
        index += pm4k_pm4_framer.measure(ops, words + index, dword_count - index, &op);
        if (op->code >= PM4K_TYPE2 || !op->name_length)
            return false;
    }
    return index <= dword_count;
}

static const struct pm4k_opcode *get_opcodes(const struct pm4k_packet_set *set)
{
    struct pm4k_gpu gpu = make_gpu(set);
    gpu.chip = pm4k_chip_get_generation(set->generation);
    return pm4k_gpu_get_opcodes(&gpu);
}

/* A queue can begin with any number of free slots, so it is not limited to the usual prefix. */
static struct pm4k_engine_match detect_slots(const pm4k_dword *words, size_t dword_count)
{
    const struct pm4k_packet_set *set;
    for (size_t i = 0; (set = pm4k_packet_set_get(i)); i++) {
        const uint64_t packet_count = pm4k_count_slot_packets(get_opcodes(set), words, dword_count);
        if (!packet_count)
            continue;
        /* The register numbers of a video decoder are also valid AQL headers. */
        const enum pm4k_engine identified = find_signature(words, dword_count);
        if (!identified || identified == set->engine)
            return (struct pm4k_engine_match){set->engine, packet_count, 0};
    }
    return (struct pm4k_engine_match){};
}

struct pm4k_engine_match pm4k_detect_engine(const void *bytes, size_t size)
{
    const pm4k_dword *words = bytes;
    size_t available = size / 4;
    for (; available && !*words; available--)
        words++;
    if (starts_with_pm4(words, available))
        return (struct pm4k_engine_match){};
    const struct pm4k_engine_match slot_match = detect_slots(words, available);
    if (slot_match.engine)
        return slot_match;
    const size_t dword_count = pm4k_min(available, ENGINE_PREFIX_DWORDS);
    const struct pm4k_buffer buffer = {
        .kind = PM4K_BUFFER_IB, .words = (uint32_t *)words, .dwords = available};

    struct score best = {};
    enum pm4k_engine engine = PM4K_ENGINE_UNKNOWN;
    score_buffer(&best, &(struct pm4k_gpu){}, &buffer, dword_count);
    const struct pm4k_packet_set *set;
    for (size_t i = 0; (set = pm4k_packet_set_get(i)); i++) {
        const struct pm4k_gpu gpu = make_gpu(set);
        struct score score = {};
        if (!pm4k_get_slot_size(get_opcodes(set)))
            score_buffer(&score, &gpu, &buffer, dword_count);
        if (score.packet_count > score.implausible_count &&
            (!best.packet_count || compare_scores(&score, &best) < 0)) {
            best = score;
            engine = set->engine;
        }
    }
    const bool is_exact = !best.invalid_dword_count && !best.implausible_count;
    const struct pm4k_engine_match match = {engine, best.packet_count - best.implausible_count,
                                            best.invalid_dword_count};
    if (best.packet_count && (is_exact || engine == PM4K_ENGINE_UNKNOWN))
        return match;
    /* A corrupt stream is still recognized if most of it decodes. */
    const enum pm4k_engine identified = find_signature(words, dword_count);
    const bool is_mostly_valid =
        2 * best.invalid_dword_count < count_nonzero_dwords(words, dword_count) &&
        2 * best.implausible_count < best.packet_count;
    return identified || !is_mostly_valid
               ? (struct pm4k_engine_match){identified, identified != PM4K_ENGINE_UNKNOWN, 0}
               : match;
}

static struct score score_capture(const struct pm4k_capture *capture,
                                  const struct pm4k_packet_set *set)
{
    const struct pm4k_gpu gpu = make_gpu(set);
    struct score score = {};
    uint64_t budget = VERSION_PREFIX_DWORDS;
    for (size_t i = 0; i < capture->buffer_count && budget; i++) {
        const struct pm4k_buffer *buffer = capture->buffers[i];
        const uint64_t dword_count = pm4k_min(buffer->dwords, budget);
        if (buffer->engine == set->engine && buffer->kind != PM4K_BUFFER_MEMORY) {
            score_buffer(&score, &gpu, buffer, dword_count);
            budget -= dword_count;
        }
    }
    return score;
}

void pm4k_detect_ip_version(struct pm4k_capture *capture, enum pm4k_engine engine)
{
    struct pm4k_gpu *gpu = &capture->gpu;
    const struct pm4k_packet_set *chip_set =
        gpu->chip ? pm4k_gpu_get_packet_set(&(struct pm4k_gpu){.chip = gpu->chip, .engine = engine})
                  : nullptr;
    const struct pm4k_packet_set *best = nullptr;
    const struct pm4k_packet_set *set;
    struct score best_score = {};
    pm4k_chip_set candidate_chips = 0;
    size_t version_count = 0;
    for (size_t i = 0; (set = pm4k_packet_set_get(i)); i++) {
        if (set->engine != engine)
            continue;
        version_count++;
        const struct score score = score_capture(capture, set);
        const int order = best ? compare_scores(&score, &best_score) : -1;
        if (order > 0)
            continue;
        candidate_chips =
            (order ? 0 : candidate_chips) | pm4k_chip_get_generation(set->generation)->members;
        if (order || set == chip_set || (best != chip_set && set->rank < best->rank)) {
            best = set;
            best_score = score;
        }
    }
    if (!best)
        return;
    gpu->ip_versions[engine] = best->version;
    gpu->ip_version_inferred |= version_count > 1;
    if (!gpu->chip) {
        gpu->chip = pm4k_chip_get_generation(best->generation);
        gpu->candidate_chips = candidate_chips;
        gpu->chip_inferred = true;
    }
}
