/* Rules for the state that draws and dispatches require. */
#include "formats/base/bits.h"
#include "rule.h"

#include <inttypes.h>

/* EXECUTE_INDIRECT executes generated packets, which may set any state. */
#define START_OPCODES \
    PM4K_CONTEXT_CONTROL, PM4K_CLEAR_STATE, PM4K_EXECUTE_INDIRECT, PM4K_EXECUTE_INDIRECT_V2

/* The required state that a submission has set. */
struct submission_state {
    uint64_t start_epoch; /* the epoch of its start plus 1; 0 if the start is not captured */
    bool inherits;        /* it loads state that the capture does not show */
    bool is_skipped;
    bool is_set[3];
};

static bool begin_submission_state(struct rule_context *context)
{
    struct submission_state *submission_state = context->state;
    submission_state->start_epoch = context->options->origin == PM4K_ORIGIN_SUBMISSION;
    return true;
}

/* Drivers begin a graphics submission with these packets. */
static void record_submission_start(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct submission_state *submission_state = context->state;
    bool is_control = pm4k_packet_has_opcode(packet, PM4K_CONTEXT_CONTROL);
    submission_state->inherits |= is_control ? pm4k_bits(packet->words[1], 0, 31) != 0
                                             : !pm4k_packet_has_opcode(packet, PM4K_CLEAR_STATE);
    if (!context->frame->is_ring && !context->action_count &&
        (!context->epoch || context->frame->is_submitted))
        submission_state->start_epoch = context->epoch + 1;
}

static bool is_missing(struct rule_context *context, size_t index)
{
    struct submission_state *submission_state = context->state;
    if (submission_state->is_set[index])
        return false;
    if (submission_state->start_epoch == context->epoch + 1 && !submission_state->inherits)
        return true;
    if (submission_state->is_skipped)
        return false;
    if (submission_state->start_epoch || submission_state->inherits)
        pm4k_rule_skip(context, "state may come from memory or an IB that was not captured",
                       PM4K_HINT_NONE);
    else
        pm4k_rule_skip_unknown_origin(context);
    submission_state->is_skipped = true;
    return false;
}

enum { PROGRAM, PRIMITIVE_TYPE, RESOURCES };

static const char required_names[][20] = {"COMPUTE_PGM_LO", "VGT_PRIMITIVE_TYPE",
                                          "COMPUTE_PGM_RSRC3"};

/* Returns the size of `required_names` for any other register. */
static size_t find_required_register(const struct pm4k_register *reg)
{
    size_t index = 0;
    while (index < PM4K_COUNT(required_names) &&
           !pm4k_name_equals(reg->name, required_names[index]))
        index++;
    return index;
}

static bool is_required_register(struct rule_context *, const struct pm4k_register *reg, uint32_t)
{
    return reg && find_required_register(reg) < PM4K_COUNT(required_names);
}

static void record_register(struct rule_context *context, const struct rule_write *write)
{
    struct submission_state *submission_state = context->state;
    for (size_t i = 0; i < PM4K_COUNT(required_names); i++)
        if (!submission_state->is_set[i])
            submission_state->is_set[i] = pm4k_name_equals(write->reg->name, required_names[i]);
}

static void record_state_packet(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct submission_state *submission_state = context->state;
    /* On gfx6, this code belongs to a draw. */
    if (pm4k_packet_has_opcode(packet, PM4K_DRAW_PREAMBLE))
        submission_state->is_set[PRIMITIVE_TYPE] |= !(packet->op->flags & PM4K_OP_DRAW);
    else
        record_submission_start(context, packet);
}

static void check_action_state(struct rule_context *context, const struct pm4k_packet *packet)
{
    /* An AQL dispatch does not use register state. */
    if (!is_pm4_frame(context))
        return;
    /* Mesh shaders and this packet select the primitive type themselves. */
    bool is_dispatch = packet->op->flags & PM4K_OP_DISPATCH;
    bool is_mesh = packet->op->flags & PM4K_OP_MESH;
    if (is_mesh || pm4k_packet_has_opcode(packet, PM4K_DRAW_INDEX_MULTI_AUTO))
        return;
    const struct submission_state *submission_state = context->state;
    /* gfx12 has no CLEAR_STATE, and drivers write COMPUTE_PGM_RSRC3 with each program. */
    const bool needs_resources =
        submission_state->is_set[PROGRAM] && context->chip->generation >= PM4K_GFX12;
    const size_t index = !is_dispatch ? PRIMITIVE_TYPE : needs_resources ? RESOURCES : PROGRAM;
    if (is_missing(context, index))
        REPORT(context, PM4K_WARNING, 0,
               "%s was never set in this submission\n"
               "the driver's cache of register values outlived the last submission",
               required_names[index]);
}

static const struct rule unset_state = {
    .info = {"unset-state", "a dispatch has no program, or a draw no primitive type",
             "No state carries over from one submission to the next. The rule runs only where the "
             "start is in the capture: after CONTEXT_CONTROL or CLEAR_STATE, or in a stream that "
             "is declared to be a submission. It is silent once a LOAD packet or an absent IB "
             "could have set the register. On gfx12 a dispatch also needs COMPUTE_PGM_RSRC3.",
             "PAL's cmdBuffer.h; the dispatches of radeonsi and RADV on gfx12.", PM4K_WARNING,
             false, PM4K_HINT_ORIGIN},
    .state_size = sizeof(struct submission_state),
    .begin = begin_submission_state,
    .opcodes = OPCODES(START_OPCODES, PM4K_DRAW_PREAMBLE),
    .on_packet = record_state_packet,
    .watches_register = is_required_register,
    .on_write = record_register,
    .on_action = check_action_state};

enum { ARGUMENTS, INDICES };

static void record_base(struct rule_context *context, const struct pm4k_packet *packet)
{
    enum { PATCH_TABLE = 1 };
    struct submission_state *submission_state = context->state;
    if (pm4k_packet_has_opcode(packet, PM4K_SET_BASE))
        submission_state->is_set[ARGUMENTS] |=
            get_field_value(context, FIELD_BASE_INDEX, 0) == PATCH_TABLE;
    else if (pm4k_packet_has_opcode(packet, PM4K_INDEX_BASE) ||
             pm4k_packet_has_opcode(packet, PM4K_INDEX_ATTRIBUTES_INDIRECT))
        submission_state->is_set[INDICES] = true;
    else
        record_submission_start(context, packet);
}

static void check_action_bases(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (find_packet_field(context, FIELD_DATA_OFFSET) && is_missing(context, ARGUMENTS))
        REPORT(context, PM4K_WARNING, ARGUMENTS,
               "reads its arguments at an offset, but no SET_BASE came before in this submission\n"
               "the driver's cached value of the last base outlived the last submission");
    if (packet->op->flags & PM4K_OP_BOUND_INDICES && is_missing(context, INDICES))
        REPORT(context, PM4K_WARNING, INDICES,
               "reads its indices at an offset, but no INDEX_BASE came before in this submission\n"
               "the index buffer was bound only for DRAW_INDEX_2, which carries its own address");
}

static const struct rule unset_base = {
    .info = {"unset-base", "an indirect or indexed draw has no base address",
             "Indirect draws and dispatches find their arguments through SET_BASE, and indexed "
             "draws other than DRAW_INDEX_2 find their indices through INDEX_BASE. Without those "
             "they use a stale address. The rule runs where unset-state does.",
             "Mesa's radv_cmd_buffer.c; AMD's packet tables.", PM4K_WARNING, false, PM4K_HINT_NONE},
    .state_size = sizeof(struct submission_state),
    .begin = begin_submission_state,
    .opcodes =
        OPCODES(START_OPCODES, PM4K_SET_BASE, PM4K_INDEX_BASE, PM4K_INDEX_ATTRIBUTES_INDIRECT),
    .on_packet = record_base,
    .on_action = check_action_bases};

struct group_size {
    uint32_t first_address; /* of COMPUTE_NUM_THREAD_X; Y and Z follow */
    uint32_t width;         /* of their field NUM_THREAD_FULL */
    uint64_t epochs[3];     /* of the last write, plus 1; 0 if its value is unknown */
    uint32_t thread_counts[3];
};

static bool find_group_size_registers(struct rule_context *context)
{
    struct group_size *group_size = context->state;
    const struct pm4k_register *reg = pm4k_register_find(context->chip, "COMPUTE_NUM_THREAD_X");
    const struct pm4k_field *field =
        reg ? pm4k_register_find_field(reg, "NUM_THREAD_FULL") : nullptr;
    if (field)
        *group_size = (struct group_size){.first_address = reg->address, .width = field->width};
    return field;
}

static bool is_group_size(struct rule_context *context, const struct pm4k_register *reg,
                          uint32_t address)
{
    return reg && address - ((const struct group_size *)context->state)->first_address < 3;
}

static void record_group_size(struct rule_context *context, const struct rule_write *write)
{
    struct group_size *group_size = context->state;
    size_t axis = write->address - group_size->first_address;
    group_size->epochs[axis] = write->is_known ? context->epoch + 1 : 0;
    group_size->thread_counts[axis] = pm4k_bits(write->value, 0, group_size->width);
}

static void check_dispatch_setup(struct rule_context *context, const struct pm4k_packet *packet)
{
    /* An AQL dispatch does not use register state. */
    if (!is_pm4_frame(context))
        return;
    enum { MAX_GROUP_THREADS = 1024 };
    const struct group_size *group_size = context->state;
    if (!(packet->op->flags & PM4K_OP_DISPATCH))
        return;
    if (!get_field_value(context, FIELD_COMPUTE_SHADER_EN, 1))
        REPORT(context, PM4K_WARNING, 0,
               "COMPUTE_SHADER_EN is 0, expected 1\nthe dispatch initiator was left empty");
    uint64_t thread_count = 1; /* a lower bound if an axis is unknown */
    for (size_t axis = 0; axis < 3; axis++)
        if (group_size->epochs[axis] == context->epoch + 1)
            thread_count *= group_size->thread_counts[axis];
    if (thread_count == 0 || thread_count > MAX_GROUP_THREADS)
        REPORT(context, PM4K_WARNING, thread_count + 1,
               "a group has %" PRIu64 " threads, expected 1 to %d\n%s", thread_count,
               MAX_GROUP_THREADS,
               thread_count ? "COMPUTE_NUM_THREAD_X, Y and Z contain the size of the grid"
                            : "an unused axis of COMPUTE_NUM_THREAD was left 0, and should be 1");
}

static const struct rule dispatch_setup = {
    .info = {"dispatch-setup", "a dispatch is not enabled, or its group size is impossible",
             "A dispatch launches nothing unless its initiator has COMPUTE_SHADER_EN. The product "
             "of COMPUTE_NUM_THREAD_X, Y and Z is the size of a group, from 1 to 1024.",
             "Mesa's si_compute.c and radv_physical_device.c.", PM4K_WARNING, false,
             PM4K_HINT_NONE},
    .state_size = sizeof(struct group_size),
    .begin = find_group_size_registers,
    .watches_register = is_group_size,
    .on_write = record_group_size,
    .on_action = check_dispatch_setup};

/* The epoch, plus 1, in which the size or the address of the bound index buffer was set to 0. */
struct zero_epochs {
    uint64_t size;
    uint64_t address;
};

static bool may_have_index_bug(struct rule_context *context)
{
    return context->possible_capabilities & (PM4K_CAP_BUG_EMPTY_INDEX | PM4K_CAP_BUG_NULL_INDEX);
}

static void check_index_buffer(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct zero_epochs *zero_epochs = context->state;
    uint64_t current_epoch = context->epoch + 1;
    if (pm4k_packet_has_opcode(packet, PM4K_INDEX_BUFFER_SIZE)) {
        zero_epochs->size = packet->words[1] ? 0 : current_epoch;
        return;
    }
    uint64_t address =
        get_field_value(context, FIELD_INDEX_BASE, zero_epochs->address != current_epoch);
    if (pm4k_packet_has_opcode(packet, PM4K_INDEX_BASE))
        zero_epochs->address = address ? 0 : current_epoch;
    else if (get_field_value(context, FIELD_INDEX_COUNT, 1) == 0)
        return;
    else if (get_field_value(context, FIELD_MAX_SIZE, zero_epochs->size != current_epoch) == 0 &&
             pm4k_rule_chip_has(context, PM4K_CAP_BUG_EMPTY_INDEX))
        REPORT(context, PM4K_ERROR, 0,
               "the index buffer has size 0, expected at least 1 on %s\n"
               "no index buffer is bound, or the first index lies past its end",
               context->chip->name);
    else if (address == 0 && pm4k_rule_chip_has(context, PM4K_CAP_BUG_NULL_INDEX))
        REPORT(context, PM4K_ERROR, 1,
               "the index buffer is at address 0, expected at least 2 on %s\n"
               "no index buffer is bound",
               context->chip->name);
}

static const struct rule empty_index_buffer = {
    .info = {"empty-index-buffer", "an indexed draw has an index buffer that the chip fails on",
             "gfx10.1 hangs when it draws from an index buffer of size 0, and gfx6 clamps indices "
             "wrongly when the buffer's address is 0. Drivers bind a small dummy buffer instead.",
             "Mesa's ac_gpu_info.c; fixes in Mesa 22.1.5, 22.3.7 and 24.0.0.", PM4K_ERROR, false,
             PM4K_HINT_NONE},
    .state_size = sizeof(struct zero_epochs),
    .begin = may_have_index_bug,
    .opcodes =
        OPCODES(PM4K_INDEX_BASE, PM4K_INDEX_BUFFER_SIZE, PM4K_DRAW_INDEX_2,
                PM4K_DRAW_INDEX_OFFSET_2, PM4K_DRAW_INDEX_INDIRECT, PM4K_DRAW_INDEX_INDIRECT_MULTI),
    .on_packet = check_index_buffer};

static void check_argument_address(struct rule_context *context, const struct pm4k_packet *)
{
    uint64_t address = get_field_value(context, FIELD_ADDR, 0);
    /* Only the compute queue's variant of the packet has an address. */
    if (address % 32 != 0 && pm4k_rule_chip_has(context, PM4K_CAP_BUG_INDIRECT_ALIGN))
        REPORT(context, PM4K_ERROR, 0,
               "its arguments are at 0x%" PRIx64 ", expected a multiple of 32 on %s\n"
               "they were not copied to an aligned address first",
               address, context->chip->name);
}

static const struct rule dispatch_alignment = {
    .info = {"dispatch-alignment", "gfx7 dispatch arguments are not at a multiple of 32",
             "On a gfx7 compute queue, DISPATCH_INDIRECT needs its arguments at a multiple of 32 "
             "bytes, although the APIs ask only for 4.",
             "Mesa's ac_gpu_info.c lists it as a hardware bug; Mesa 23.3.4 fixed such dispatches.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_DISPATCH_INDIRECT),
    .on_packet = check_argument_address};

static void check_index_source(struct rule_context *context, const struct pm4k_packet *packet)
{
    enum { SOURCE_DMA = 0, SOURCE_AUTO_INDEX = 2 };
    const bool is_indexed = packet->op->flags & PM4K_OP_BOUND_INDICES ||
                            pm4k_packet_has_opcode(packet, PM4K_DRAW_INDEX_2);
    const uint64_t expected = is_indexed ? SOURCE_DMA : SOURCE_AUTO_INDEX;
    const uint64_t source = get_field_value(context, FIELD_SOURCE_SELECT, expected);
    if (source != expected)
        REPORT(context, PM4K_WARNING, source,
               "SOURCE_SELECT is %" PRIu64 ", expected %s\n"
               "the draw initiator was left empty, or was built for another kind of draw",
               source, is_indexed ? "0 (DI_SRC_SEL_DMA)" : "2 (DI_SRC_SEL_AUTO_INDEX)");
}

static const struct rule index_source = {
    .info = {"index-source", "a draw's index source does not fit its packet",
             "SOURCE_SELECT tells the geometry engine where the indices come from. An indexed draw "
             "fetches them by DMA, and any other draw generates them. With the wrong source, the "
             "engine waits for indices that no packet supplies, or ignores the index buffer.",
             "Mesa's si_state_draw.cpp and radv_cmd_buffer.c; PAL's gfx9CmdUtil.cpp.", PM4K_WARNING,
             false, PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_DRAW_INDEX_AUTO, PM4K_DRAW_INDEX_MULTI_AUTO, PM4K_DRAW_INDIRECT,
                       PM4K_DRAW_INDIRECT_MULTI, PM4K_DRAW_INDEX_2, PM4K_DRAW_INDEX_OFFSET_2,
                       PM4K_DRAW_INDEX_INDIRECT, PM4K_DRAW_INDEX_INDIRECT_MULTI),
    .on_packet = check_index_source,
    .is_pure = true};

const struct rule *const pm4k_draw_rules[] = {
    &unset_state,        &unset_base,   &dispatch_setup, &empty_index_buffer,
    &dispatch_alignment, &index_source, nullptr};
