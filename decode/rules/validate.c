/* Walks a capture for the rules, and tracks the engine and the origin of each buffer. */
#include "dispatch.h"
#include "formats/base/bits.h"
#include "formats/tables/engines.h"

#include <pm4kit/decode/walker.h>

#include <stdlib.h>
#include <string.h>

/* A call or chain packet whose target is walked next. */
struct validator {
    struct dispatch dispatch;
    struct frame frames[PM4K_MAX_CALL_DEPTH + 1];
    uint64_t byte_count;
    char packet_set_names[PM4K_ENGINE_COUNT][24];
    /* Checking a packet needs the next record, so the last packet of a batch is deferred. */
    bool has_deferred;
    struct pm4k_packet deferred;
    uint32_t deferred_words[PM4K_MAX_PACKET_DWORDS + 1];
};

static void collect_candidate_chips(struct rule_context *context, const struct pm4k_gpu *gpu)
{
    context->candidate_chips[context->candidate_count++] = gpu->chip;
    context->shared_capabilities = context->possible_capabilities = gpu->chip->capabilities;
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        const struct pm4k_chip *chip = pm4k_chip_get(i);
        if (!(gpu->candidate_chips & chip->members))
            continue;
        context->shared_capabilities &= chip->capabilities;
        context->possible_capabilities |= chip->capabilities;
        size_t index = 0;
        while (index < context->candidate_count &&
               context->candidate_chips[index]->register_set != chip->register_set)
            index++;
        if (index == context->candidate_count && index < PM4K_COUNT(context->candidate_chips))
            context->candidate_chips[context->candidate_count++] = chip;
    }
}

static void init_root_frame(struct frame *frame, enum pm4k_origin origin)
{
    enum pm4k_buffer_kind kind = frame->buffer->kind;
    frame->is_ring = kind == PM4K_BUFFER_RING || kind == PM4K_BUFFER_RUNLIST ||
                     (kind == PM4K_BUFFER_STREAM && origin == PM4K_ORIGIN_RING);
    frame->is_user = !frame->is_ring && (kind == PM4K_BUFFER_IB || origin != PM4K_ORIGIN_UNKNOWN);
    frame->is_submitted = frame->is_user && origin == PM4K_ORIGIN_SUBMISSION;
    frame->level = frame->is_user;
}

static void init_called_frame(struct frame *frame, const struct frame *parent,
                              const struct pm4k_call_site *site)
{
    frame->is_called = true;
    frame->callee = site->target;
    frame->caller = get_packet_location(
        &(struct pm4k_packet){.op = site->op, .buffer = site->buffer, .offset = site->offset});
    const bool is_for_kernel = parent->is_ring && site->target.vmid == 0;
    frame->is_ring = frame->buffer->kind == PM4K_BUFFER_RUNLIST;
    frame->is_user = !frame->is_ring && !is_for_kernel &&
                     (parent->is_user || parent->is_ring || !parent->is_called);
    frame->is_submitted = frame->is_user && (parent->is_submitted || parent->is_ring);
    frame->level = parent->level + (frame->depth > parent->depth);
    if (pm4k_engine_uses_pm4(frame->engine) && pm4k_engine_uses_pm4(parent->engine) &&
        (parent->engine_certain || frame->engine == PM4K_ENGINE_UNKNOWN)) {
        frame->engine = parent->engine;
        frame->engine_certain = parent->engine_certain;
    }
}

static void begin_frame(struct validator *validator, const struct pm4k_batch *batch)
{
    struct rule_context *context = &validator->dispatch.context;
    struct frame *slot = &validator->frames[batch->depth];
    struct frame frame = {
        .buffer = batch->buffer, .depth = batch->depth, .trigger_position = UINT64_MAX};
    frame.packet_set_name =
        pm4k_gpu_get_packet_set_name(&batch->gpu, validator->packet_set_names[batch->gpu.engine]);
    if (!batch->gpu.engine_inferred || !pm4k_engine_uses_pm4(batch->gpu.engine))
        frame.engine = batch->gpu.engine;
    if (frame.engine == PM4K_ENGINE_UNKNOWN &&
        !(context->possible_capabilities & PM4K_CAP_GRAPHICS))
        frame.engine = PM4K_ENGINE_COMPUTE;
    frame.engine_certain = frame.engine != PM4K_ENGINE_UNKNOWN;

    if (batch->entry)
        init_called_frame(&frame, batch->entry->target.is_chain ? slot : slot - 1, batch->entry);
    else
        init_root_frame(&frame, context->options->origin);
    *slot = frame;
    validator->dispatch.after_decode_error = false;
    context->last_op = nullptr;
}

/* Infers the origin from draws and dispatches, and the engine from engine-specific opcodes. */
static void detect_engine_and_origin(struct rule_context *context, const struct pm4k_batch *batch)
{
    struct frame *frame = context->frame;
    uint64_t seen[PM4K_OPCODE_COUNT / 64] = {};
    for (const struct pm4k_packet *packet = batch->packets; packet < batch->packets + batch->count;
         packet++) {
        const struct pm4k_opcode *op = packet->op;
        const uint64_t bit = UINT64_C(1) << op->code % 64;
        if (seen[op->code / 64] & bit || !has_opcode_row(packet) || !opcode_exists(op) ||
            !pm4k_opcode_accepts_length(op, packet->dword_count))
            continue;
        seen[op->code / 64] |= bit;
        if (op->flags & (PM4K_OP_DRAW | PM4K_OP_DISPATCH) && !frame->is_ring && !frame->is_called)
            frame->is_user = true;
        if (frame->engine_certain || (op->flags & PM4K_OP_ON_GFX && op->flags & PM4K_OP_ON_COMPUTE))
            continue;
        struct opcode_info info = pm4k_rule_get_opcode_info(context, op->code);
        if (info.on_gfx != info.on_compute) {
            frame->engine = info.on_gfx ? PM4K_ENGINE_GFX : PM4K_ENGINE_COMPUTE;
            frame->engine_certain = info.on_gfx;
        }
    }
}

static void record_call(struct validator *validator, const struct pm4k_packet *packet)
{
    struct rule_context *context = &validator->dispatch.context;
    struct pm4k_call_target callee;
    if (packet->is_skipped)
        return;
    context->epoch += packet->call != PM4K_CALL_FOLLOWED && packet->call != PM4K_CALL_VISITED;
    context->frame->has_chain |= pm4k_packet_get_call_target(packet, &callee) && callee.is_chain &&
                                 packet->buffer->kind != PM4K_BUFFER_RING;
}

static void dispatch_deferred(struct validator *validator, const struct pm4k_packet *next)
{
    if (validator->has_deferred)
        pm4k_dispatch_records(&validator->dispatch, &validator->deferred, 1, next);
    validator->has_deferred = false;
}

static void check_records(struct validator *validator, const struct pm4k_batch *batch)
{
    const struct pm4k_packet *last = &batch->packets[batch->count - 1];
    bool is_call = last->op->flags & PM4K_OP_CALL;
    bool defers_last = !batch->is_last && !is_call;
    dispatch_deferred(validator, batch->packets);
    pm4k_dispatch_records(&validator->dispatch, batch->packets, batch->count - defers_last,
                          defers_last ? last : nullptr);
    if (is_call)
        record_call(validator, last);
    if (defers_last) {
        memcpy(validator->deferred_words, last->words, 4 * (size_t)last->dword_count);
        validator->deferred = *last;
        validator->deferred.words = validator->deferred_words;
        validator->has_deferred = true;
    }
}

static void check_batch(struct validator *validator, const struct pm4k_batch *batch)
{
    struct dispatch *dispatch = &validator->dispatch;
    struct rule_context *context = &dispatch->context;
    struct frame *frame = context->frame = &validator->frames[batch->depth];
    if (batch->is_first)
        begin_frame(validator, batch);
    if (!frame->engine_certain || !(frame->is_user || frame->is_ring || frame->is_called))
        detect_engine_and_origin(context, batch);
    pm4k_dispatch_select_routes(dispatch, batch->gpu.engine);
    if (batch->is_first)
        pm4k_dispatch_phase(dispatch, PHASE_ENTER);
    uint64_t position = frame->position;
    if (batch->count)
        check_records(validator, batch);
    if (batch->is_last) {
        dispatch_deferred(validator, nullptr);
        context->epoch += batch->buffer->has_open_end;
        pm4k_dispatch_phase(dispatch, PHASE_LEAVE);
    }
    validator->byte_count += 4 * (frame->position - position);
    if (context->options->progress)
        context->options->progress(context->options->context, validator->byte_count);
}

static enum pm4k_status run_rules(struct validator *validator, struct pm4k_error *error)
{
    struct rule_context *context = &validator->dispatch.context;
    struct pm4k_walker *walker;
    PM4K_TRY(pm4k_walker_new(context->capture, PM4K_WALK_EXECUTION, &walker, error));
    context->chip = context->capture->gpu.chip;
    context->registers = pm4k_chip_get_registers(context->chip);
    context->frame = validator->frames;
    collect_candidate_chips(context, &context->capture->gpu);
    pm4k_dispatch_begin(&validator->dispatch);

    for (struct pm4k_batch batch; !context->out_of_memory && pm4k_walker_next(walker, &batch);)
        check_batch(validator, &batch);
    dispatch_deferred(validator, nullptr);
    enum pm4k_status status = pm4k_walker_get_status(walker, error);
    if (context->options->coverage)
        *context->options->coverage = *pm4k_walker_get_source(walker).coverage;
    pm4k_walker_free(walker);
    context->epoch += status != PM4K_OK;
    if (!context->out_of_memory)
        pm4k_dispatch_phase(&validator->dispatch, PHASE_END);
    if (context->out_of_memory)
        return pm4k_fail_memory(error);
    PM4K_TRY(status);
    if (!context->packet_count && !pm4k_findings_total(context->findings, PM4K_ERROR))
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "nothing was validated: the %s input has no packet that can be decoded",
                         context->capture->format ? context->capture->format : "raw");
    return pm4k_findings_get_status(context->findings, error);
}

enum pm4k_status pm4k_validate(const struct pm4k_capture *capture,
                               const struct pm4k_validate_options *options,
                               struct pm4k_findings *findings, uint64_t *packet_count,
                               struct pm4k_error *error)
{
    static const struct pm4k_validate_options defaults;
    size_t rule_index = 0;
    while (pm4k_packet_rule(rule_index) &&
           !pm4k_findings_is_rule_enabled(findings, pm4k_packet_rule(rule_index)))
        rule_index++;
    if (!pm4k_packet_rule(rule_index))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "nothing was validated: no packet rule is enabled in the findings");
    struct validator *validator = calloc(1, sizeof *validator);
    if (!validator)
        return pm4k_fail_memory(error);
    struct rule_context *context = &validator->dispatch.context;
    context->capture = capture;
    context->options = options ? options : &defaults;
    context->findings = findings;
    enum pm4k_status status = run_rules(validator, error);
    if (packet_count)
        *packet_count = context->packet_count;
    pm4k_dispatch_release(&validator->dispatch);
    free(validator);
    return status;
}
