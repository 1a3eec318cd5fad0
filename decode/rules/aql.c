/* Rules for the packets of an HSA user-mode queue. */
#include "formats/base/bits.h"
#include "rule.h"

#include <inttypes.h>

constexpr uint64_t MAX_WORKGROUP_SIZE = 1024;

static uint64_t read_field(const struct pm4k_packet *packet, const char *name)
{
    uint64_t value = 0;
    pm4k_packet_read_field(packet, name, &value);
    return value;
}

static bool is_aql_packet(struct rule_context *context, const struct pm4k_opcode *op)
{
    return context->frame->engine == PM4K_ENGINE_AQL && !(op->flags & PM4K_OP_PADDING);
}

static bool is_aql_dispatch(struct rule_context *context, const struct pm4k_opcode *op)
{
    return is_aql_packet(context, op) && op->flags & PM4K_OP_DISPATCH;
}

static void check_dispatch(struct rule_context *context, const struct pm4k_packet *packet)
{
    const pm4k_dword *words = packet->words;
    const uint32_t dimension_count = pm4k_bits(words[0], 16, 2);
    const uint32_t sizes[] = {pm4k_bits(words[1], 0, 16), pm4k_bits(words[1], 16, 16),
                              pm4k_bits(words[2], 0, 16)};
    const uint64_t workgroup_size = (uint64_t)sizes[0] * sizes[1] * sizes[2];
    if (!dimension_count)
        REPORT(context, PM4K_WARNING, 0,
               "DIMENSIONS is 0, expected 1 to 3\nthe header was stored without its setup half");
    if (!workgroup_size || workgroup_size > MAX_WORKGROUP_SIZE)
        REPORT(context, PM4K_ERROR, 1,
               "the workgroup has %u x %u x %u work-items, expected 1 to %" PRIu64 " in all\n"
               "an unused dimension was left 0, or the grid size was stored in its place",
               sizes[0], sizes[1], sizes[2], MAX_WORKGROUP_SIZE);
    if (!words[3] || !words[4] || !words[5])
        REPORT(context, PM4K_WARNING, 2,
               "the grid has %u x %u x %u work-items, expected at least 1 in each dimension\n"
               "an unused dimension was left 0",
               words[3], words[4], words[5]);
    if (!(words[8] | words[9]))
        REPORT(context, PM4K_ERROR, 3,
               "KERNEL_OBJECT is 0, expected the address of a kernel descriptor\n"
               "the header was stored before the body, or the kernel symbol was not resolved");
}

static const struct rule aql_dispatch = {
    .info = {"aql-dispatch", "an AQL dispatch has an invalid size or no kernel",
             "A dispatch needs a kernel object, and a workgroup of 1 to 1024 work-items. An unused "
             "dimension has the size 1. An empty grid, and a dimension count of 0, are warnings.",
             "ROCr's hsa.h.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .is_generic = true,
    .accepts_opcode = is_aql_dispatch,
    .on_packet = check_dispatch};

static bool is_pm4_call(struct rule_context *context, const struct pm4k_opcode *op)
{
    return is_aql_packet(context, op) && op->flags & PM4K_OP_CALL &&
           !(op->flags & PM4K_OP_DISPATCH);
}

static void check_call_header(struct rule_context *context, const struct pm4k_packet *packet)
{
    constexpr uint32_t CALL_HEADER = 0xC0023F00;
    if ((packet->words[1] & ~UINT32_C(0xFF)) != CALL_HEADER)
        REPORT(context, PM4K_ERROR, 0,
               "IB_HEADER is 0x%08x, expected an INDIRECT_BUFFER header such as 0x%08x\n"
               "the PM4 packet was stored at another offset",
               packet->words[1], CALL_HEADER);
}

static const struct rule aql_call = {
    .info =
        {"aql-call", "an AQL vendor packet does not contain a PM4 call",
         "The command processor executes dwords 1 to 4 of a PM4 vendor packet, which must be an "
         "INDIRECT_BUFFER packet.",
         "ROCr's amd_aql_queue.cpp.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .is_generic = true,
    .accepts_opcode = is_pm4_call,
    .on_packet = check_call_header};

struct segment_state {
    struct pm4k_location dispatch;
    uint64_t sizes[2];
    bool has_dispatch;
};

/* The kernel descriptor is the record after its dispatch. */
static void check_segments(struct rule_context *context, const struct pm4k_packet *packet)
{
    static const char *const names[][2] = {{"GROUP_SEGMENT_SIZE", "GROUP_SEGMENT_FIXED_SIZE"},
                                           {"PRIVATE_SEGMENT_SIZE", "PRIVATE_SEGMENT_FIXED_SIZE"}};
    struct segment_state *state = context->state;
    if (packet->op->flags & PM4K_OP_DISPATCH)
        *state = (struct segment_state){
            get_packet_location(packet), {packet->words[7], packet->words[6]}, true};
    if (packet->op->header_mask || !state->has_dispatch)
        return;
    state->has_dispatch = false;
    for (size_t i = 0; i < PM4K_COUNT(names); i++) {
        const uint64_t required_size = read_field(packet, names[i][1]);
        if (state->sizes[i] < required_size)
            REPORT_AT(context, state->dispatch, PM4K_ERROR, i,
                      "%s is %" PRIu64 ", expected at least the kernel's %" PRIu64 " bytes\n"
                      "only the dynamic part was counted, or the size is that of another kernel",
                      names[i][0], state->sizes[i], required_size);
    }
}

static const struct rule aql_segment_size = {
    .info = {"aql-segment-size",
             "an AQL dispatch allocates less LDS or scratch than its kernel uses",
             "The group and private segment sizes of a dispatch include the fixed sizes in its "
             "kernel descriptor. The rule applies if the descriptor's memory is supplied.",
             "ROCr's hsa.h; LLVM's AMDGPUUsage.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .state_size = sizeof(struct segment_state),
    .is_generic = true,
    .accepts_opcode = is_aql_packet,
    .on_packet = check_segments};

const struct rule *const pm4k_aql_rules[] = {&aql_dispatch, &aql_call, &aql_segment_size, nullptr};
