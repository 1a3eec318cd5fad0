/* Rules for conditional skips, calls and chains. */
#include "rule.h"

#include <inttypes.h>

constexpr int MAX_IB_DWORDS = 0xFFFFF;
constexpr int IB_PADDING = 8;
constexpr size_t MAX_OPEN_SKIPS = 8;

struct skip {
    struct pm4k_location location;
    uint64_t target;             /* a position in the frame */
    uint64_t decode_error_count; /* at the skip packet; a later error explains a mismatch */
    uint32_t dword_count;
};

struct skips {
    size_t count;
    struct skip items[MAX_OPEN_SKIPS];
};

static struct skips *get_open_skips(const struct rule_context *context)
{
    return (struct skips *)context->state + context->frame->depth;
}

/* The kernel patches the skips of a ring afterwards, and an empty one gets the ring's size. */
static enum pm4k_severity get_skip_severity(const struct rule_context *context)
{
    return context->frame->is_ring ? PM4K_WARNING : PM4K_ERROR;
}

static void set_trigger(struct frame *frame, uint64_t position)
{
    if (position < frame->trigger_position)
        frame->trigger_position = position;
}

static bool is_skip(struct rule_context *, const struct pm4k_opcode *op)
{
    return op->flags & PM4K_OP_SKIP;
}

static void begin_skip(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct skips *skips = get_open_skips(context);
    uint32_t dword_count = (uint32_t)get_role_value(context, PM4K_ROLE_SKIP_COUNT, 0);
    uint32_t ring_size = packet->buffer->ring.size;
    uint64_t target = context->frame->position + packet->dword_count + dword_count;
    if (ring_size && dword_count >= ring_size) {
        REPORT(context, PM4K_WARNING, 0,
               "skips %u dwords, but the whole ring has %u\n"
               "the region is empty, and its size was computed modulo the ring's size",
               dword_count, ring_size);
    } else if (skips->count < MAX_OPEN_SKIPS) {
        skips->items[skips->count++] = (struct skip){get_packet_location(packet), target,
                                                     context->decode_error_count, dword_count};
        set_trigger(context->frame, target);
    } else {
        pm4k_rule_skip(context, "more than 8 skips are nested", PM4K_HINT_NONE);
    }
}

static void resolve_skips(struct rule_context *context)
{
    struct skips *skips = get_open_skips(context);
    uint64_t position = context->frame->position;
    size_t open_count = 0;
    for (const struct skip *skip = skips->items; skip < skips->items + skips->count; skip++) {
        if (skip->target > position) {
            set_trigger(context->frame, skip->target);
            skips->items[open_count++] = *skip;
        } else if (skip->target < position && context->last_op &&
                   skip->decode_error_count == context->decode_error_count) {
            REPORT_AT(context, skip->location, get_skip_severity(context), skip->dword_count,
                      "skips %u dwords, which ends inside a packet; the next one begins after "
                      "%" PRIu64 "\nthe skipped packets changed, but the count did not",
                      skip->dword_count, skip->dword_count + position - skip->target);
        }
    }
    skips->count = open_count;
}

static void end_skips(struct rule_context *context)
{
    resolve_skips(context);
    struct skips *skips = get_open_skips(context);
    const struct frame *frame = context->frame;
    bool is_complete = !frame->buffer->has_open_end && !frame->is_ring && context->last_op;
    for (const struct skip *skip = skips->items; skip < skips->items + skips->count; skip++)
        if (is_complete && skip->decode_error_count == context->decode_error_count)
            REPORT_AT(context, skip->location, PM4K_ERROR, UINT64_C(1) << 32 | skip->dword_count,
                      "skips %u dwords, but the buffer ends after %" PRIu64 "\n"
                      "the count is in bytes, or the skipped packets went into another buffer",
                      skip->dword_count, skip->dword_count + frame->position - skip->target);
    skips->count = 0;
}

static const struct rule skip_target = {
    .info = {"skip-target", "a conditional skip ends inside a packet or past the end",
             "When the condition of COND_EXEC, PRED_EXEC or SDMA's COND_EXE fails, the engine "
             "skips a number of dwords and reads the next as a "
             "header. That must be the start of a packet or the end of the same buffer. The stream "
             "works while the condition holds, so tests easily miss this. In a kernel ring it is a "
             "warning, since working rings contain such packets.",
             "The kernel's amdgpu_ring.h; a ring recorded on a Phoenix APU.", PM4K_ERROR, false,
             PM4K_HINT_NONE},
    .state_size = (PM4K_MAX_CALL_DEPTH + 1) * sizeof(struct skips),
    .is_generic = true,
    .accepts_opcode = is_skip,
    .on_packet = begin_skip,
    .on_trigger = resolve_skips,
    .on_leave = end_skips};

static bool is_call(struct rule_context *, const struct pm4k_opcode *op)
{
    return op->flags & PM4K_OP_CALL;
}

static void check_call_address(struct rule_context *context, const struct pm4k_packet *packet)
{
    unsigned cursor = 0;
    for (const struct pm4k_packet_field *field;
         (field = get_next_field(context->fields, &context->fields->addresses, packet, &cursor));) {
        uint64_t address = get_field_address(field, packet);
        /* The targets of a conditional branch have no role, and its compare address is wider. */
        bool is_buffer = field->role == PM4K_ROLE_CALL_ADDRESS || field->field.lsb == 2;
        unsigned alignment = field->alignment ? field->alignment : 4;
        if (is_buffer && address % 32 != 0)
            REPORT(context, address % alignment ? PM4K_ERROR : PM4K_WARNING, 0,
                   "the IB is at 0x%" PRIx64 ", expected a multiple of %u\n"
                   "it was placed after other data without rounding up",
                   address, address % alignment ? alignment : 32);
    }
    const uint64_t end = packet->offset + packet->dword_count;
    const bool has_ring_offsets =
        packet->buffer->ring.size || context->options->origin == PM4K_ORIGIN_RING;
    if (packet->op->flags & PM4K_OP_ENDS_ALIGNED && context->frame->is_ring && has_ring_offsets &&
        end % IB_PADDING)
        REPORT(context, PM4K_WARNING, 1,
               "ends at dword %" PRIu64
               ", expected a multiple of %d\nit was not preceded by enough NOPs",
               end, IB_PADDING);
}

static const struct rule ib_alignment = {
    .info =
        {"ib-alignment", "an indirect buffer's address is not aligned",
         "An indirect buffer (IB) must start at a multiple of 4 bytes, since the two low bits "
         "are not part of its address. The kernel requires a multiple of 32, and a smaller "
         "alignment is a warning. On SDMA it is an error, and the calling packet should also end "
         "on a multiple of 8 dwords of its ring.",
         "The kernel's gfx_v11_0.c, sdma_v5_0.c and amdgpu_kms.c; Mesa 23.3.0 fixed IB alignment.",
         PM4K_ERROR, false, PM4K_HINT_NONE},
    .is_generic = true,
    .accepts_opcode = is_call,
    .on_packet = check_call_address};

static void check_call_size(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct pm4k_call_target callee;
    if (pm4k_packet_get_call_target(packet, &callee) && callee.dword_count == 0 &&
        !is_unpatched_chain(packet))
        REPORT(context, PM4K_WARNING, 0,
               "IB_SIZE is 0, expected at least 1\n"
               "the size was never patched in, or it overflowed its 20 bits");
}

static void check_captured_size(struct rule_context *context)
{
    const struct frame *frame = context->frame;
    const struct pm4k_buffer *buffer = frame->buffer;
    uint64_t declared_size = frame->callee.dword_count;
    if (!frame->is_called || !declared_size || buffer->first_offset || buffer->has_open_end ||
        pm4k_address_truncate(buffer->address) != pm4k_address_truncate(frame->callee.address) ||
        declared_size == buffer->dwords || (buffer->is_unpadded && declared_size > buffer->dwords))
        return;
    /* A memory buffer may be larger than the IB. */
    if (buffer->kind != PM4K_BUFFER_MEMORY || declared_size > buffer->dwords)
        REPORT_AT(context, frame->caller, PM4K_ERROR, declared_size << 32 | buffer->index,
                  "IB_SIZE is %" PRIu64 ", but the IB captured at 0x%" PRIx64 " has %" PRIu64
                  " dwords\nthe size was taken before the IB was complete, or is in bytes",
                  declared_size, frame->callee.address, buffer->dwords);
}

/* Returns the location for a finding that has no packet. */
static struct pm4k_location get_buffer_location(const struct frame *frame, uint64_t offset)
{
    return (struct pm4k_location){.file = frame->buffer->file,
                                  .unit = frame->buffer->index,
                                  .position = (int64_t)(frame->buffer->first_offset + offset)};
}

static void check_buffer_size(struct rule_context *context)
{
    const struct frame *frame = context->frame;
    /* A raw stream may be a concatenation of IBs. */
    bool is_one_ib = frame->buffer->kind == PM4K_BUFFER_IB ||
                     (frame->is_user && context->options->origin != PM4K_ORIGIN_UNKNOWN);
    if (is_one_ib && !frame->is_called && !frame->has_chain && frame->position > MAX_IB_DWORDS)
        REPORT_AT(context, get_buffer_location(frame, MAX_IB_DWORDS), PM4K_ERROR,
                  frame->buffer->index,
                  "the IB has %" PRIu64 " dwords, expected at most %d\n"
                  "it should have been split into a chain",
                  frame->position, MAX_IB_DWORDS);
}

static const struct rule ib_size = {
    .info = {"ib-size", "an IB's size is zero, too large, or not that of the IB",
             "IB_SIZE counts dwords in 20 bits. An IB that is longer, or a size that differs from "
             "the IB in the capture, is an error; a size of 0 is a warning. A supplied memory "
             "buffer may be longer than the IB, but not shorter.",
             "The kernel's amdgpu_cs.c; Mesa's radv_amdgpu_cs.c; Mesa 23.3.0 fixed an IB size.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .is_generic = true,
    .accepts_opcode = is_call,
    .on_packet = check_call_size,
    .on_enter = check_captured_size,
    .on_leave = check_buffer_size};

static void check_call_padding(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct pm4k_call_target callee;
    const struct frame *frame = context->frame;
    if (!pm4k_packet_get_call_target(packet, &callee) || callee.dword_count % IB_PADDING == 0)
        return;
    bool is_for_user = frame->is_ring && callee.vmid != 0;
    if (is_for_user || (frame->is_submitted && callee.is_chain))
        REPORT(context, PM4K_WARNING, 0,
               "IB_SIZE is %u, expected a multiple of %d\nthe IB was not padded with NOPs",
               callee.dword_count, IB_PADDING);
}

static void check_buffer_padding(struct rule_context *context)
{
    const struct frame *frame = context->frame;
    if (frame->is_called || frame->is_ring || frame->position % IB_PADDING == 0 ||
        frame->buffer->is_unpadded || frame->buffer->has_open_start || frame->buffer->has_open_end)
        return;
    if (frame->is_submitted)
        REPORT_AT(context, get_buffer_location(frame, frame->position), PM4K_WARNING, 1,
                  "the IB has %" PRIu64 " dwords, expected a multiple of %d\n"
                  "it was not padded with NOPs",
                  frame->position, IB_PADDING);
    else if (context->options->origin == PM4K_ORIGIN_UNKNOWN)
        pm4k_rule_skip_unknown_origin(context);
}

static const struct rule ib_padding = {
    .info = {"ib-padding", "a submitted IB is not a multiple of 8 dwords",
             "The kernel requires that each IB submitted to it be padded with NOPs to a multiple "
             "of 8 dwords. ROCm's queues bypass the kernel and do not pad, so the rule runs only "
             "on IBs that a ring calls, and on streams that are declared to be a submission.",
             "The kernel's amdgpu_kms.c; Mesa's ac_gpu_info.c; Mesa 23.3.0 fixed unpadded IBs.",
             PM4K_WARNING, false, PM4K_HINT_ORIGIN},
    .accepts_opcode = is_call,
    .on_packet = check_call_padding,
    .on_leave = check_buffer_padding};

/* A chain packet whose following dwords are not classified yet. */
struct chain {
    struct pm4k_location location;
    uint64_t end;      /* the position after it; 0 if there is none */
    uint64_t next_end; /* the end of the target IB, if the capture has that inline */
};

static struct chain *get_open_chain(const struct rule_context *context)
{
    return (struct chain *)context->state + context->frame->depth;
}

/* PAL's dumps concatenate the IBs of a chain. Such an inline IB has the size that the chain packet
 * declares, and ends with the buffer, another chain packet or padding. */
static void close_chain(struct rule_context *context, bool is_last)
{
    struct chain *chain = get_open_chain(context);
    const struct pm4k_opcode *op = context->last_op;
    uint64_t position = context->frame->position;
    bool is_inline = position == chain->next_end && position > chain->end &&
                     (is_last || (op && (op->flags & PM4K_OP_CALL || op->flags & PM4K_OP_PADDING)));
    bool is_truncated =
        is_last && context->frame->buffer->has_open_end && position < chain->next_end;
    if (chain->end && !is_inline && !is_truncated && !(is_last && position == chain->end))
        REPORT_AT(
            context, chain->location, PM4K_WARNING, 0,
            "chains to another IB, but is not the last packet: what follows never runs\n"
            "a chain packet was copied with the surrounding packets, or padding was put after it");
    chain->end = 0;
}

static void record_chain(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct pm4k_call_target callee;
    struct chain *chain = get_open_chain(context);
    uint64_t end = context->frame->position + packet->dword_count;
    if (!pm4k_packet_get_call_target(packet, &callee))
        return;
    if (packet->call == PM4K_CALL_LOOP)
        REPORT(context, PM4K_WARNING, callee.address,
               "leads back to the IB at 0x%" PRIx64 ", which is still running\n"
               "a stale chain packet remains in a reused buffer",
               callee.address);
    if (!callee.is_chain || context->frame->is_ring)
        return;
    if (chain->next_end != end)
        close_chain(context, false);
    *chain = (struct chain){get_packet_location(packet), end,
                            end + (packet->call == PM4K_CALL_MISSING ? callee.dword_count : 0)};
    set_trigger(context->frame, chain->next_end);
}

static void check_after_chain(struct rule_context *context)
{
    const struct chain *chain = get_open_chain(context);
    if (chain->end && chain->next_end > context->frame->position)
        set_trigger(context->frame, chain->next_end);
    else
        close_chain(context, false);
}

static void end_chain(struct rule_context *context)
{
    close_chain(context, true);
}

static const struct rule ib_chain = {
    .info = {"ib-chain", "a chain packet is not last, or IBs form a loop",
             "With CHAIN set, the CP jumps to the next IB and does not return, so the packet "
             "belongs at the very end. A chain or call that leads back to a running IB repeats "
             "until something rewrites it. Dumps that put the next IB directly after the chain "
             "packet, as PAL's do, are accepted.",
             "Mesa's radv_amdgpu_cs.c.", PM4K_WARNING, false, PM4K_HINT_NONE},
    .state_size = (PM4K_MAX_CALL_DEPTH + 1) * sizeof(struct chain),
    .is_generic = true,
    .accepts_opcode = is_call,
    .on_packet = record_chain,
    .on_trigger = check_after_chain,
    .on_leave = end_chain};

static void check_call_level(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct pm4k_call_target callee;
    const struct frame *frame = context->frame;
    if (!pm4k_packet_get_call_target(packet, &callee) || frame->is_ring ||
        is_unpatched_chain(packet))
        return;
    if (callee.is_chain) {
        if (frame->level >= 2 && pm4k_rule_chip_has(context, PM4K_CAP_BUG_IB2_CHAIN))
            REPORT(context, PM4K_WARNING, 0,
                   "chains inside an IB2, which %s cannot do\n"
                   "a secondary command buffer grew past its first IB",
                   context->chip->name);
    } else if (frame->level >= 2) {
        REPORT(context, PM4K_WARNING, 1,
               "calls an IB at level %u, but the CP has 2 levels\n"
               "a secondary command buffer calls another, and should have been copied in",
               frame->level + 1);
    } else if (frame->engine != PM4K_ENGINE_GFX && pm4k_rule_is_in_user_ib(context) &&
               pm4k_rule_is_on_engine(context, PM4K_ENGINE_COMPUTE)) {
        REPORT(context, PM4K_WARNING, 2,
               "calls an IB2, but a compute queue has only 1 level\n"
               "a secondary command buffer should have been chained or copied in");
    }
}

static const struct rule ib_nesting = {
    .info = {"ib-nesting", "IBs are nested deeper than the queue allows",
             "On a graphics queue a submitted IB may call a second level, an IB2, which may call "
             "nothing. A compute queue has no second level. gfx6 cannot chain inside an IB2.",
             "Mesa's ac_gpu_info.c; Mesa 21.3.7 and 24.1.0 fixed IB2s on compute queues and "
             "nested ones.",
             PM4K_WARNING, false, PM4K_HINT_NONE},
    .accepts_opcode = is_call,
    .on_packet = check_call_level};

static void check_valid_bit(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (packet->dword_count == 4 && !pm4k_bits(packet->words[3], 23, 1) &&
        !is_unpatched_chain(packet) && pm4k_rule_is_on_engine(context, PM4K_ENGINE_COMPUTE) &&
        pm4k_rule_chip_excludes(context, PM4K_CAP_ONE_FRONT_END))
        REPORT(context, get_engine_severity(context), 0,
               "VALID is 0, expected 1 on a compute queue\n"
               "the packet was built as for a graphics queue");
}

static const struct rule ib_valid = {
    .info = {"ib-valid", "INDIRECT_BUFFER lacks VALID on a compute queue",
             "A compute engine enters an IB only if bit 23 of the packet's last dword is set. "
             "Graphics queues have no such bit, so code that serves both can miss it.",
             "AMD's packet tables in Mesa; PAL's gfx9CmdUtil.cpp; the kernel's gfx_v11_0.c.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_INDIRECT_BUFFER),
    .on_packet = check_valid_bit};

const struct rule *const pm4k_flow_rules[] = {&skip_target, &ib_alignment, &ib_size,  &ib_padding,
                                              &ib_chain,    &ib_nesting,   &ib_valid, nullptr};
