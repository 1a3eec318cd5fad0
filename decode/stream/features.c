/* Collects stream features, and scores chips against them. */
#include "features.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/tables/fields.h"
#include "formats/tables/perfmon.h"

#include <pm4kit/blocks.h>

#include <stdlib.h>

/* Each distinct mismatch adds to a chip's cost. Working drivers write a few registers and bits that
 * the tables lack, so a chip remains a candidate within TOLERANCE of the best cost. */
constexpr unsigned COST_OF_PACKET = 12;
constexpr unsigned COST_OF_REGISTER = 4;
constexpr unsigned COST_OF_BITS = 1;
constexpr unsigned TOLERANCE = 9;
constexpr unsigned MAX_REGISTERS = 4096;
constexpr unsigned SIGNATURE_BITS = 14;

struct stream_features {
    uint32_t lengths[256]; /* by opcode: mask of the observed lengths */
    bool has_type2;
    uint32_t result_copy; /* control dword of a COPY_DATA that reads a counter, or 0 */
    size_t register_count;
    struct {
        uint32_t address;
        uint32_t bits; /* OR of all written values */
    } registers[MAX_REGISTERS];
    uint16_t rows[0x10000]; /* by address: index into `registers` plus 1 */
    uint32_t signatures[1 << SIGNATURE_BITS];
};

struct stream_features *pm4k_features_new(void)
{
    return calloc(1, sizeof(struct stream_features));
}

static void add_write(struct stream_features *features, uint32_t address, uint32_t value)
{
    if (address >= PM4K_COUNT(features->rows))
        return;
    if (!features->rows[address]) {
        if (features->register_count == MAX_REGISTERS)
            return;
        features->registers[features->register_count++].address = address;
        features->rows[address] = (uint16_t)features->register_count;
    }
    features->registers[features->rows[address] - 1].bits |= value;
}

static bool is_counter_copy(const struct pm4k_packet *packet)
{
    constexpr unsigned FIRST_RESULT = 0xD000;
    constexpr unsigned RESULT_COUNT = 0x800;
    return pm4k_packet_has_opcode(packet, PM4K_COPY_DATA) && packet->dword_count > 2 &&
           packet->words[2] - FIRST_RESULT < RESULT_COUNT;
}

void pm4k_features_add_packets(struct stream_features *features, const struct pm4k_packet *packets,
                               size_t count)
{
    for (const struct pm4k_packet *packet = packets; packet < packets + count; packet++) {
        features->has_type2 |= pm4k_packet_has_opcode(packet, PM4K_TYPE2);
        if (packet->op->code >= PM4K_COUNT(features->lengths))
            continue;
        features->lengths[packet->op->code] |= get_length_bit(packet->dword_count);
        if (is_counter_copy(packet))
            features->result_copy = packet->words[1];
        struct pm4k_writes writes;
        for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);)
            for (uint32_t i = 0; writes.origin == PM4K_FROM_PACKET && i < writes.count; i++)
                add_write(features, writes.address + i * writes.step,
                          packet->words[writes.word + i]);
    }
}

void pm4k_features_add_unique_packets(struct stream_features *features,
                                      const struct pm4k_packet *packets, size_t count)
{
    for (const struct pm4k_packet *packet = packets; packet < packets + count; packet++) {
        if (packet->dword_count < 2)
            continue;
        uint32_t offset = packet->op->write_encoding ? packet->words[1] : 0;
        uint32_t signature =
            (uint32_t)(pm4k_hash_mix((uint64_t)offset << 32 | packet->words[0]) >> 32);
        uint32_t *slot = &features->signatures[signature >> (32 - SIGNATURE_BITS)];
        if (*slot != signature)
            pm4k_features_add_packets(features, packet, 1);
        *slot = signature;
    }
}

static uint32_t get_valid_lengths(const struct pm4k_opcode *op)
{
    return op->name_length && !(op->flags & PM4K_OP_RETIRED) ? op->length_mask : 0;
}

static uint32_t get_written_bits(const struct stream_features *features, uint32_t address)
{
    unsigned row = address < PM4K_COUNT(features->rows) ? features->rows[address] : 0;
    return row ? features->registers[row - 1].bits : 0;
}

/* aqlprofile's PMC streams differ between generations mainly in these two properties. */
static bool has_pmc_mismatch(const struct stream_features *features,
                             const struct pm4k_perfmon *perfmon)
{
    const struct pm4k_perfmon_registers *shared = &perfmon->registers;
    if (features->result_copy)
        return features->result_copy != perfmon->copy_control;
    bool starts = get_written_bits(features, shared->perfmon_cntl) & 1 &&
                  get_written_bits(features, shared->compute_enable);
    return starts && perfmon->flags & PM4K_PERFMON_PMC_CLOCK &&
           !get_written_bits(features, shared->clock);
}

static unsigned compute_cost(const struct stream_features *features, const struct pm4k_chip *chip)
{
    const struct pm4k_opcode *gfx = pm4k_opcode_get_table(chip, PM4K_ENGINE_GFX);
    const struct pm4k_opcode *compute = pm4k_opcode_get_table(chip, PM4K_ENGINE_COMPUTE);
    unsigned total = 0;
    if (features->has_type2 && !pm4k_chip_has_capability(chip, PM4K_CAP_TYPE2_PADDING))
        total += COST_OF_REGISTER;
    if (has_pmc_mismatch(features, pm4k_chip_get_perfmon(chip)))
        total += 2 * COST_OF_BITS;
    for (unsigned code = 0; code < 256; code++) {
        uint32_t seen = code == PM4K_NOP ? 0 : features->lengths[code];
        uint32_t known = get_valid_lengths(&gfx[code]) | get_valid_lengths(&compute[code]);
        /* A wrong length costs less than an unknown opcode. */
        if (seen & ~known)
            total += COST_OF_PACKET + (known ? 0 : COST_OF_BITS);
    }
    const struct pm4k_register_index index = pm4k_chip_get_registers(chip);
    for (size_t i = 0; i < features->register_count; i++) {
        const struct pm4k_register *reg =
            pm4k_register_index_lookup(&index, features->registers[i].address);
        uint32_t bits = features->registers[i].bits;
        if (!reg)
            total += COST_OF_REGISTER;
        else if (bits && bits & ~pm4k_register_get_defined_bits(reg))
            total += COST_OF_BITS;
    }
    return total;
}

/* Caches costs by register set. Each is stored plus 1, so that 0 means not computed. */
static unsigned get_cached_cost(const struct stream_features *features,
                                const struct pm4k_chip *chip, unsigned costs[256])
{
    if (!costs[chip->register_set])
        costs[chip->register_set] = 1 + compute_cost(features, chip);
    return costs[chip->register_set];
}

static bool needs_graphics(const struct stream_features *features)
{
    const struct pm4k_opcode *ops =
        pm4k_opcode_get_table(pm4k_chip_get_generation(PM4K_GFX9), PM4K_ENGINE_GFX);
    for (unsigned code = 0; code < 256; code++)
        if (features->lengths[code] &&
            (ops[code].flags & PM4K_OP_DRAW || code == PM4K_SET_CONTEXT_REG))
            return true;
    return false;
}

void pm4k_features_detect_chip(const struct stream_features *features, struct pm4k_gpu *gpu)
{
    /* Tie-break order. A graphics stream soon uses features that are new in its chip, so the oldest
     * generation wins. For other streams, the most frequently captured generation wins. */
    static const uint8_t generations_by_frequency[] = {PM4K_GFX9,  PM4K_GFX11, PM4K_GFX10_3,
                                                       PM4K_GFX10, PM4K_GFX12, PM4K_GFX11_5,
                                                       PM4K_GFX8,  PM4K_GFX7,  PM4K_GFX6};
    const bool is_graphics = needs_graphics(features);
    const uint64_t required_capabilities = is_graphics ? PM4K_CAP_GRAPHICS : 0;
    unsigned costs[256] = {};
    unsigned min_cost = UINT32_MAX;
    for (unsigned i = 0; i < PM4K_GENERATION_COUNT; i++) {
        const struct pm4k_chip *group =
            pm4k_chip_get_generation(is_graphics ? i : generations_by_frequency[i]);
        if (get_cached_cost(features, group, costs) < min_cost) {
            min_cost = get_cached_cost(features, group, costs);
            gpu->chip = group;
        }
    }
    /* A single chip wins only if it beats every generation by at least one register. */
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        const struct pm4k_chip *chip = pm4k_chip_get(i);
        if (pm4k_chip_has_capability(chip, required_capabilities) &&
            get_cached_cost(features, chip, costs) + COST_OF_REGISTER <= min_cost) {
            min_cost = get_cached_cost(features, chip, costs);
            gpu->chip = chip;
        }
    }
    /* Tables of one generation differ mostly by omissions, which do not exclude a chip. */
    gpu->candidate_chips = 0;
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        const struct pm4k_chip *chip = pm4k_chip_get(i);
        const struct pm4k_chip *group = pm4k_chip_get_generation(chip->generation);
        if (pm4k_chip_has_capability(chip, required_capabilities) &&
            (get_cached_cost(features, chip, costs) <= min_cost + TOLERANCE ||
             get_cached_cost(features, group, costs) <= min_cost + TOLERANCE))
            gpu->candidate_chips |= chip->members;
    }
    gpu->chip_inferred = true;
}

enum pm4k_engine pm4k_get_required_engine(const struct pm4k_chip *chip, unsigned code,
                                          uint32_t length_mask)
{
    const struct pm4k_opcode *gfx = &pm4k_opcode_get_table(chip, PM4K_ENGINE_GFX)[code];
    const struct pm4k_opcode *compute = &pm4k_opcode_get_table(chip, PM4K_ENGINE_COMPUTE)[code];
    uint32_t on_gfx = gfx->flags & PM4K_OP_ON_GFX ? gfx->length_mask & length_mask : 0;
    uint32_t on_compute =
        compute->flags & PM4K_OP_ON_COMPUTE ? compute->length_mask & length_mask : 0;
    if (on_gfx & ~on_compute)
        return PM4K_ENGINE_GFX;
    return on_compute & ~on_gfx ? PM4K_ENGINE_COMPUTE : PM4K_ENGINE_UNKNOWN;
}

void pm4k_features_check_inference(const struct stream_features *features,
                                   const struct pm4k_gpu *gpu, struct pm4k_error *error)
{
    struct pm4k_gpu detected = *gpu;
    if (gpu->chip_inferred)
        pm4k_features_detect_chip(features, &detected);
    if (!(detected.candidate_chips & gpu->chip->members)) {
        (void)pm4k_fail_with_hint(error, PM4K_ERR_CORRUPT, PM4K_HINT_CHIP,
                                  "later packets contradict the inferred chip %s and match %s",
                                  gpu->chip->name, detected.chip->name);
        return;
    }
    if (!gpu->engine_inferred || gpu->engine != PM4K_ENGINE_COMPUTE)
        return;
    for (unsigned code = 0; code < 256; code++)
        if (pm4k_get_required_engine(gpu->chip, code, features->lengths[code]) == PM4K_ENGINE_GFX)
            (void)pm4k_fail_with_hint(
                error, PM4K_ERR_CORRUPT, PM4K_HINT_ENGINE,
                "later packets contradict the inferred engine compute and need gfx");
}
