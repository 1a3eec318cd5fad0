/* Rules for copies and fills whose operands have roles. */
#include "rule.h"

#include <inttypes.h>

/* CP DMA has its own rule: there, an empty copy is a wait and a copy onto itself is a prefetch. */
static bool has_size(struct rule_context *context, const struct pm4k_opcode *)
{
    return !is_pm4_frame(context) && context->fields->first_with_role[PM4K_ROLE_SIZE];
}

static void check_size(struct rule_context *context, const struct pm4k_packet *packet)
{
    const struct pm4k_packet_field *field =
        find_indexed_role(context->fields, PM4K_ROLE_SIZE, packet);
    const uint64_t size = get_role_value(context, PM4K_ROLE_SIZE, 1);
    if (!size)
        REPORT(
            context, PM4K_WARNING, 0,
            "%s is 0, expected at least 1 on %s\n"
            "an empty range was not skipped, or the count was stored less 1 as for a later version",
            pm4k_name(field->field.name), context->frame->packet_set_name);
    else if (field && field->alignment && size % field->alignment)
        REPORT(context, PM4K_ERROR, 1,
               "%s selects %" PRIu64 " bytes, expected a multiple of %u\n"
               "%s",
               pm4k_name(field->field.name), size, field->alignment,
               field->bias ? "this version stores the size less 1"
                           : "this version stores the size itself");
}

static const struct rule transfer_size = {
    .info = {"transfer-size", "an SDMA copy or fill is empty, or a fill ends inside a dword",
             "A dword fill needs a size that is a multiple of 4 bytes. SDMA stores the size itself "
             "before version 4.0 and the size less 1 from then on, so code that is shared between "
             "versions can be off by one. An empty transfer, which only the earlier versions can "
             "express, is a warning.",
             "The kernel's sdma_v3_0.c and sdma_v4_0.c; Mesa's ac_cmdbuf_sdma.c.", PM4K_ERROR,
             false, PM4K_HINT_NONE},
    .is_generic = true,
    .accepts_opcode = has_size,
    .on_packet = check_size};

static bool is_linear_copy(struct rule_context *context, const struct pm4k_opcode *op)
{
    return op->flags & PM4K_OP_COPY && has_size(context, op);
}

static void check_overlap(struct rule_context *context, const struct pm4k_packet *packet)
{
    const uint64_t size = get_role_value(context, PM4K_ROLE_SIZE, 0);
    const uint64_t source = get_role_value(context, PM4K_ROLE_SOURCE, 0);
    if (!source || get_role_value(context, PM4K_ROLE_BACKWARDS, 0))
        return;
    unsigned cursor = 0;
    for (const struct pm4k_packet_field *field;
         (field = get_next_field(context->fields, &context->fields->addresses, packet, &cursor));) {
        const uint64_t destination = pm4k_packet_field_get_value(field, packet->words);
        const bool is_after = destination > source;
        if (field->role == PM4K_ROLE_DESTINATION &&
            (is_after ? destination - source : source - destination) < size)
            REPORT(context, is_after ? PM4K_ERROR : PM4K_WARNING, is_after,
                   "copies %" PRIu64 " bytes from 0x%" PRIx64 " to 0x%" PRIx64
                   ", expected ranges that do not overlap\n%s",
                   size, source, destination,
                   is_after ? "the copy overwrites its source before reading it"
                            : "an offset is wrong, or the copy is meant as a move");
    }
}

static const struct rule copy_overlap = {
    .info =
        {"copy-overlap", "the source and the destination of an SDMA copy overlap",
         "A linear copy runs from its first byte to its last. If the destination starts inside the "
         "source, it overwrites bytes that it has yet to read, which is an error. Any other "
         "overlap is a warning, because the order of the engine's reads and writes is not "
         "documented. "
         "Copies with BACKWARDS set and image copies are not checked.",
         "Vulkan's rules for vkCmdCopyBuffer and ROCr's hsa_amd_memory_async_copy forbid overlap.",
         PM4K_ERROR, false, PM4K_HINT_NONE},
    .is_generic = true,
    .accepts_opcode = is_linear_copy,
    .on_packet = check_overlap};

const struct rule *const pm4k_transfer_rules[] = {&transfer_size, &copy_overlap, nullptr};
