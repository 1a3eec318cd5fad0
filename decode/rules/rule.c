/* Queries that rules share. */
#include "rule.h"
#include "formats/model/framer.h"

#include <stdio.h>

bool pm4k_rule_skip(struct rule_context *context, const char *reason, enum pm4k_hint hint)
{
    pm4k_findings_skip_rule(context->findings, &context->rule->info, reason, hint);
    return false;
}

bool pm4k_rule_skip_unknown_origin(struct rule_context *context)
{
    return pm4k_rule_skip(context, "the submission may be incomplete", PM4K_HINT_ORIGIN);
}

static bool have_same_capability(struct rule_context *context, uint64_t capability)
{
    if (!pm4k_engine_uses_pm4(context->capture->gpu.engine))
        return false;
    return !((context->shared_capabilities ^ context->possible_capabilities) & capability) ||
           pm4k_rule_skip(context, "the candidate chips differ", PM4K_HINT_CHIP);
}

bool pm4k_rule_chip_has(struct rule_context *context, uint64_t capability)
{
    return have_same_capability(context, capability) && context->shared_capabilities & capability;
}

bool pm4k_rule_chip_excludes(struct rule_context *context, uint64_t capability)
{
    return have_same_capability(context, capability) &&
           !(context->shared_capabilities & capability);
}

bool pm4k_rule_is_on_engine(struct rule_context *context, enum pm4k_engine engine)
{
    if (context->frame->engine == PM4K_ENGINE_UNKNOWN)
        return pm4k_rule_skip(context, "the engine is unknown", PM4K_HINT_ENGINE);
    return context->frame->engine == engine;
}

bool pm4k_rule_is_in_user_ib(struct rule_context *context)
{
    const struct frame *frame = context->frame;
    if (!frame->is_user && !frame->is_ring && !frame->is_called)
        return pm4k_rule_skip(context, "the buffer may be a ring or an IB", PM4K_HINT_ORIGIN);
    return frame->is_user;
}

uint32_t pm4k_rule_find_register_address(const struct rule_context *context, const char *name)
{
    const struct pm4k_register *reg = pm4k_register_find(context->chip, name);
    return reg ? reg->address : 0;
}

const char *pm4k_rule_get_register_name(const struct rule_context *context, uint32_t address,
                                        char scratch[24])
{
    const struct pm4k_register *reg = pm4k_register_find_by_address(context->chip, address);
    if (reg)
        return pm4k_name(reg->name);
    snprintf(scratch, 24, "register 0x%x", address);
    return scratch;
}

bool pm4k_rule_is_headerless(const struct rule_context *context, const struct pm4k_packet *record)
{
    if (record->cause != PM4K_DECODE_TRUNCATED)
        return record->cause == PM4K_DECODE_INVALID_HEADER || record->cause == PM4K_DECODE_ZEROS;
    const struct pm4k_opcode *op;
    pm4k_packet_measure(record, &op);
    return is_pm4_frame(context) && record->words[0] >> 16 == UINT16_MAX &&
           !pm4k_opcode_accepts_length(
               &pm4k_opcode_get_table(context->chip, PM4K_ENGINE_UNKNOWN)[op->code],
               record->dword_count);
}
