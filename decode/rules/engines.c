/* Rules for packets and fields that only the graphics or only the compute engine supports. */
#include "events.h"
#include "rule.h"

/* SH registers below this belong to the graphics stages. */
enum { FIRST_COMPUTE_REGISTER = 0x2E00 };

static bool is_for_graphics(struct rule_context *context, const struct pm4k_opcode *)
{
    return !context->opcode_info->on_compute &&
           pm4k_rule_is_on_engine(context, PM4K_ENGINE_COMPUTE);
}

static void report_graphics_packet(struct rule_context *context, const struct pm4k_packet *packet)
{
    enum { CONTEXT_BASE = 0xA000 };
    const struct pm4k_opcode *op = packet->op;
    bool is_certain =
        op->flags & PM4K_OP_DRAW || op->register_base == CONTEXT_BASE ||
        is_opcode_listed(OPCODES(PM4K_CONTEXT_CONTROL, PM4K_CLEAR_STATE, PM4K_PFP_SYNC_ME,
                                 PM4K_SET_PREDICATION, PM4K_INDEX_BASE, PM4K_INDEX_BUFFER_SIZE,
                                 PM4K_INDEX_TYPE, PM4K_NUM_INSTANCES),
                         op);
    REPORT(context, is_certain ? get_engine_severity(context) : PM4K_WARNING, 0,
           "is a graphics packet, but the queue is a compute queue\n"
           "shared code does not check the queue type, or the specified engine is wrong");
    context->is_packet_invalid = is_certain;
}

static const struct rule graphics_only = {
    .info = {"graphics-only", "a graphics packet is on a compute queue",
             "From gfx7 on, compute queues run on firmware that has no draws, context registers, "
             "predication or prefetch parser. Those packets are errors. Other packets that AMD "
             "lists for graphics only are warnings.",
             "The engine lists of AMD's packet tables; Mesa 19.1.0 fixed PFP_SYNC_ME on compute "
             "queues.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .accepts_opcode = is_for_graphics,
    .on_packet = report_graphics_packet};

static bool is_on_compute_firmware(struct rule_context *context, const struct pm4k_opcode *)
{
    return pm4k_rule_is_on_engine(context, PM4K_ENGINE_COMPUTE) &&
           pm4k_rule_chip_excludes(context, PM4K_CAP_ONE_FRONT_END);
}

static void check_graphics_selector(struct rule_context *context, const struct pm4k_packet *packet)
{
    enum { ENGINE_PFP = 1 };
    const uint64_t graphics_events =
        STREAMOUT_SAMPLE_EVENTS | EVENT_BIT(EVENT_PS_DONE) | EVENT_BIT(EVENT_VS_PARTIAL_FLUSH) |
        EVENT_BIT(EVENT_PS_PARTIAL_FLUSH) | EVENT_BIT(EVENT_PIXEL_PIPE_STAT_CONTROL) |
        EVENT_BIT(EVENT_PIXEL_PIPE_STAT_DUMP);
    if (!pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE) &&
        !pm4k_packet_has_opcode(packet, PM4K_RELEASE_MEM)) {
        if (get_field_value(context, FIELD_ENGINE_SEL, 0) == ENGINE_PFP)
            REPORT(context, PM4K_WARNING, 0,
                   "ENGINE_SEL is PFP, expected ME: a compute queue has no PFP\n"
                   "shared code does not check the queue type");
    } else if (is_event_in(packet, graphics_events) ||
               (get_event_type(packet) == EVENT_ZPASS_DONE && get_event_index(packet) == 1)) {
        REPORT(context, get_engine_severity(context), get_event_type(packet),
               "%s is a graphics event, but the queue is a compute queue\n"
               "the flush or query was built for the graphics queue",
               get_event_name(packet));
    }
}

static const struct rule graphics_selector = {
    .info = {"graphics-selector", "a compute queue selects the PFP or a graphics event",
             "A compute queue has one micro-engine and no graphics pipeline. An event such as "
             "PS_DONE never completes there, so that is an error. Selecting the prefetch parser "
             "(PFP), which it does not have, is a warning, because released versions of RADV did "
             "so without failing.",
             "PAL's gfx9CmdUtil.cpp asserts both; Mesa 25.3.0 removed both from RADV.", PM4K_ERROR,
             false, PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_WRITE_DATA, PM4K_COPY_DATA, PM4K_WAIT_REG_MEM, PM4K_WAIT_REG_MEM64,
                       PM4K_DMA_DATA, PM4K_ATOMIC_MEM, PM4K_EVENT_WRITE, PM4K_RELEASE_MEM),
    .accepts_opcode = is_on_compute_firmware,
    .on_packet = check_graphics_selector};

static void check_filter_cam_bit(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (packet->header_flags & PM4K_HEADER_RESET_FILTER_CAM)
        REPORT(context, get_engine_severity(context), 0,
               "header bit 2 (RESET_FILTER_CAM) is 1, expected 0 on a compute queue\n"
               "the counter register write was built for a graphics queue");
}

static const struct rule compute_filter_cam = {
    .info = {"compute-filter-cam", "SET_UCONFIG_REG has RESET_FILTER_CAM on a compute queue",
             "Only the graphics engine has the filter that header bit 2 resets, and a compute "
             "engine hangs on the bit. Other opcodes are not checked, because radeonsi sets it in "
             "pairs packets on gfx12 compute queues.",
             "PAL's gfx9CmdStream.cpp.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_SET_UCONFIG_REG),
    .accepts_opcode = is_on_compute_firmware,
    .on_packet = check_filter_cam_bit,
    .ignores_values = true};

static bool sets_shader_registers(struct rule_context *context, const struct pm4k_opcode *op)
{
    return op->register_base < FIRST_COMPUTE_REGISTER &&
           op->register_last >= FIRST_COMPUTE_REGISTER &&
           op->write_encoding <= PM4K_WRITES_PACKED &&
           pm4k_rule_is_on_engine(context, PM4K_ENGINE_COMPUTE);
}

static void check_graphics_registers(struct rule_context *context, const struct pm4k_packet *packet)
{
    char scratch[24];
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);)
        if (writes.address < FIRST_COMPUTE_REGISTER)
            REPORT(context, PM4K_WARNING, writes.address,
                   "writes %s of a graphics stage, expected a COMPUTE_ register on this queue\n"
                   "user data or state was emitted for the wrong stage",
                   pm4k_rule_get_register_name(context, writes.address, scratch));
}

static const struct rule graphics_register = {
    .info = {"graphics-register", "a compute queue writes a graphics shader register",
             "Shader registers below 0x2E00 belong to the graphics stages. A dispatch never reads "
             "them, so the value does not reach the shader that it was meant for.",
             "PAL uses separate ranges for the two.", PM4K_WARNING, false, PM4K_HINT_NONE},
    .accepts_opcode = sets_shader_registers,
    .on_packet = check_graphics_registers,
    .ignores_values = true};

static bool is_dispatch_on_graphics(struct rule_context *context, const struct pm4k_opcode *op)
{
    return op->flags & PM4K_OP_DISPATCH && pm4k_rule_is_on_engine(context, PM4K_ENGINE_GFX);
}

static void check_shader_type(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (!(packet->header_flags & PM4K_HEADER_COMPUTE))
        REPORT(context, PM4K_WARNING, 0,
               "header bit 1 (SHADER_TYPE) is 0, expected 1 on a graphics queue\n"
               "the header was built as for a draw");
}

static const struct rule dispatch_shader_type = {
    .info = {"dispatch-shader-type", "a dispatch on a graphics queue is not marked as compute",
             "On a graphics queue, header bit 1 sends a packet to the compute pipeline. Drivers "
             "set it on every dispatch there.",
             "Mesa's radv_cmd_buffer.c and si_compute.c.", PM4K_WARNING, false, PM4K_HINT_NONE},
    .accepts_opcode = is_dispatch_on_graphics,
    .on_packet = check_shader_type};

static bool is_for_other_queue(struct rule_context *context, const struct pm4k_opcode *op)
{
    return op->flags & PM4K_OP_SCHEDULER ||
           (!context->opcode_info->on_gfx && pm4k_rule_is_on_engine(context, PM4K_ENGINE_GFX));
}

static void check_queue_type(struct rule_context *context, const struct pm4k_packet *packet)
{
    const struct frame *frame = context->frame;
    if (!(packet->op->flags & PM4K_OP_SCHEDULER))
        REPORT(context, get_engine_severity(context), 0,
               "is for compute queues, but the queue is a graphics queue\n"
               "it was written to the wrong one of two ganged streams, or the specified engine is "
               "wrong");
    else if ((frame->engine == PM4K_ENGINE_GFX && !frame->is_ring) ||
             pm4k_rule_is_in_user_ib(context))
        REPORT_WITH_HINT(
            context, get_packet_location(packet), PM4K_ERROR, packet->op->code, PM4K_HINT_ORIGIN,
            "is for the kernel's scheduler queues, but the buffer is not one of those\n"
            "the opcode is wrong, or the buffer is a kernel ring");
}

static const struct rule wrong_queue = {
    .info = {"wrong-queue", "a compute-only or scheduler packet is on another queue",
             "The task-shader packets that end in _ACE run on a compute queue, in parallel with "
             "the graphics queue that draws their meshes. MAP_QUEUES and the other scheduler "
             "packets are privileged, and only kernel queues accept them.",
             "The engine lists of AMD's packet tables; the kernel's KIQ and KFD code.", PM4K_ERROR,
             false, PM4K_HINT_NONE},
    .accepts_opcode = is_for_other_queue,
    .on_packet = check_queue_type};

/* One for each call depth. */
struct constant_state {
    uint64_t action_count;         /* at the start of the buffer */
    struct pm4k_location location; /* of its first constant engine packet */
    bool has_packet;
};

static struct constant_state *get_constant_state(const struct rule_context *context)
{
    return (struct constant_state *)context->state + context->frame->depth;
}

static void begin_constant_buffer(struct rule_context *context)
{
    *get_constant_state(context) = (struct constant_state){.action_count = context->action_count};
}

static void record_constant_packet(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct constant_state *state = get_constant_state(context);
    if (!state->has_packet)
        state->location = get_packet_location(packet);
    state->has_packet = true;
}

static void check_constant_buffer(struct rule_context *context)
{
    const struct constant_state *state = get_constant_state(context);
    if (state->has_packet && context->action_count > state->action_count &&
        !context->frame->is_ring)
        REPORT_AT(context, state->location, PM4K_WARNING, 0,
                  "is a constant engine packet, but its buffer also draws or dispatches\n"
                  "it was written to the draw engine's buffer, or two buffers were concatenated");
}

static const struct rule constant_engine = {
    .info = {"constant-engine", "a constant engine packet is in a buffer that draws",
             "Up to gfx10.3, the constant engine executes its own IB, which the ring calls with "
             "INDIRECT_BUFFER_CONST. Drivers never put its packets among draws. What the draw "
             "engine does with one is not documented, so this is a warning.",
             "The kernel's gfx_v8_0.c; PAL keeps separate command streams for the two engines.",
             PM4K_WARNING, false, PM4K_HINT_NONE},
    .state_size = (PM4K_MAX_CALL_DEPTH + 1) * sizeof(struct constant_state),
    .opcodes = OPCODES(PM4K_LOAD_CONST_RAM, PM4K_WRITE_CONST_RAM, PM4K_DUMP_CONST_RAM,
                       PM4K_INCREMENT_CE_COUNTER, PM4K_WAIT_ON_DE_COUNTER_DIFF),
    .on_packet = record_constant_packet,
    .on_enter = begin_constant_buffer,
    .on_leave = check_constant_buffer};

const struct rule *const pm4k_engine_rules[] = {
    &graphics_only,        &graphics_selector, &compute_filter_cam, &graphics_register,
    &dispatch_shader_type, &wrong_queue,       &constant_engine,    nullptr};
