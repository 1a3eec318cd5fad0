/* The other rules accept what any candidate of an inferred chip accepts. This rule requires that it
 * is the same candidate throughout. */
#include "formats/base/bits.h"
#include "rule.h"

#include <inttypes.h>

/* The candidates that accept everything so far, as bits by index in `candidate_chips`. */
struct survivors {
    uint32_t mask;
    struct pm4k_location exclusions[MAX_CANDIDATES]; /* the packet that cleared each bit */
};

struct candidate_state {
    struct survivors by_packets;
    struct survivors by_registers;               /* a subset of `by_packets` */
    uint32_t checked_lengths[PM4K_OPCODE_COUNT]; /* by opcode, a mask of those that fit */
};

static bool begin_candidates(struct rule_context *context)
{
    struct candidate_state *state = context->state;
    state->by_packets.mask = state->by_registers.mask =
        pm4k_bits(UINT32_MAX, 0, (unsigned)context->candidate_count);
    return context->capture->gpu.chip_inferred && context->candidate_count > 1;
}

/* Keeps the candidates in `accepting`. Returns false, and keeps all, if none would remain. */
static bool narrow_survivors(const struct rule_context *context, struct survivors *survivors,
                             uint32_t accepting)
{
    if (!(survivors->mask & accepting))
        return false;
    for (uint32_t excluded = survivors->mask & ~accepting; excluded; excluded &= excluded - 1)
        survivors->exclusions[pm4k_count_trailing_zeros(excluded)] =
            get_packet_location(context->packet);
    survivors->mask &= accepting;
    return true;
}

static uint32_t get_lengths(const struct rule_context *context, size_t candidate, unsigned code)
{
    uint32_t lengths = 0;
    for (unsigned engine = PM4K_ENGINE_GFX; engine <= PM4K_ENGINE_COMPUTE; engine++) {
        const struct pm4k_opcode *op =
            &pm4k_opcode_get_table(context->candidate_chips[candidate], engine)[code];
        if (opcode_exists(op) &&
            (!context->frame->engine_certain || context->frame->engine == engine))
            lengths |= op->length_mask;
    }
    return lengths;
}

static bool differs_by_candidate(struct rule_context *context, const struct pm4k_opcode *op)
{
    for (size_t i = 0; i < context->candidate_count; i++)
        if (get_lengths(context, i, op->code) != context->opcode_info->lengths)
            return true;
    return false;
}

static void report_conflict(struct rule_context *context, const struct survivors *survivors,
                            uint32_t accepting, const struct rule_write *write)
{
    const struct pm4k_packet *packet = context->packet;
    const unsigned candidate = pm4k_count_trailing_zeros(accepting);
    const struct pm4k_location *exclusion = &survivors->exclusions[candidate];
    REPORT_WITH_HINT(
        context, get_packet_location(packet), write ? PM4K_WARNING : PM4K_ERROR,
        (uint64_t)(write ? write->address : packet->dword_count) * PM4K_OPCODE_COUNT +
            packet->op->code,
        PM4K_HINT_CHIP,
        write ? "register 0x%x needs a chip such as %s, which %s at %" PRId64 ":%" PRId64
                " excludes; expected one chip that accepts both\n"
                "the stream mixes the code of two generations"
              : "a length of %u dwords needs a chip such as %s, which %s at %" PRId64 ":%" PRId64
                " excludes; expected one chip that accepts both\n"
                "the stream mixes the code of two generations",
        write ? write->address : packet->dword_count,
        pm4k_chip_get_generation(context->candidate_chips[candidate]->generation)->name,
        exclusion->subject ? exclusion->subject : "the packet", exclusion->unit,
        exclusion->position);
}

static void check_packet(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct candidate_state *state = context->state;
    uint32_t *checked_lengths = &state->checked_lengths[packet->op->code];
    if (is_length_allowed(*checked_lengths, packet->dword_count))
        return;
    uint32_t accepting = 0;
    for (size_t i = 0; i < context->candidate_count; i++)
        if (is_length_allowed(get_lengths(context, i, packet->op->code), packet->dword_count))
            accepting |= 1U << i;
    /* The framing rules report a packet that no candidate accepts. */
    if (accepting && !narrow_survivors(context, &state->by_packets, accepting))
        report_conflict(context, &state->by_packets, accepting, nullptr);
    else
        *checked_lengths |= 1U << pm4k_min(packet->dword_count, 31U);
    if (accepting & state->by_packets.mask &&
        !narrow_survivors(context, &state->by_registers, accepting)) {
        const unsigned candidate = pm4k_count_trailing_zeros(accepting & state->by_packets.mask);
        const struct pm4k_location *exclusion = &state->by_registers.exclusions[candidate];
        REPORT_WITH_HINT(
            context, get_packet_location(packet), PM4K_WARNING, packet->op->code, PM4K_HINT_CHIP,
            "needs a chip such as %s, which lacks a register that is written at %" PRId64
            ":%" PRId64 "\nthe stream mixes the code of two generations",
            pm4k_chip_get_generation(context->candidate_chips[candidate]->generation)->name,
            exclusion->unit, exclusion->position);
    }
}

/* A packet that the decoding chip rejects reaches only this hook. */
static bool check_irregular_packet(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (has_opcode_row(packet))
        check_packet(context, packet);
    return false;
}

/* The tables of one generation differ mostly by omissions, so one of them accepts for all. */
static void check_register(struct rule_context *context, const struct rule_write *write)
{
    struct candidate_state *state = context->state;
    if (!context->packet->op->register_base || write->is_inner)
        return;
    uint32_t generations = 0;
    uint32_t accepting = 0;
    for (size_t i = 0; i < context->candidate_count; i++)
        if (pm4k_register_find_by_address(context->candidate_chips[i], write->address))
            generations |= 1U << context->candidate_chips[i]->generation;
    for (size_t i = 0; i < context->candidate_count; i++)
        accepting |= (generations >> context->candidate_chips[i]->generation & 1) << i;
    if (accepting && !narrow_survivors(context, &state->by_registers, accepting))
        report_conflict(context, &state->by_registers, accepting, write);
}

static const struct rule chip_conflict = {
    .info = {"chip-conflict", "no single chip accepts the whole stream",
             "If the chip is inferred, the other rules accept what any candidate chip accepts. "
             "This rule reports a packet whose opcode or length needs a chip that an earlier "
             "packet excludes, which is an error on every candidate. The same conflict over a "
             "register is a warning. Specify the chip to see which of the two is wrong.",
             "The opcode and register tables.", PM4K_ERROR, false, PM4K_HINT_CHIP},
    .state_size = sizeof(struct candidate_state),
    .begin = begin_candidates,
    .on_decode_error = check_irregular_packet,
    .accepts_opcode = differs_by_candidate,
    .on_packet = check_packet,
    .ignores_values = true,
    .on_first_write = check_register};

const struct rule *const pm4k_candidate_rules[] = {&chip_conflict, nullptr};
