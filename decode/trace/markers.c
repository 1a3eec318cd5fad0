/* Decodes the markers that software writes to SQ_THREAD_TRACE_USERDATA_2 and _3. Sources:
 * rocprof-trace-decoder's trace_parser.hpp for ROCm's protocol, and Mesa's ac_sqtt.h for RGP's. */
#include "formats/base/bits.h"
#include "wave_state.h"

static void emit_marker(struct wave_decoder *decoder, uint64_t time, unsigned pipe_index,
                        struct pm4k_trace_marker marker)
{
    marker.me = (uint8_t)(pipe_index / 4);
    marker.pipe = (uint8_t)(pipe_index % 4);
    decoder->marker = marker;
    emit_event(decoder, PM4K_TRACE_MARKER, time, 0)->marker = &decoder->marker;
    decoder->ends_batch = true;
}

constexpr uint32_t ROCM_SIGNATURE = 0x434F5200; /* "\0ROC" */

enum rocm_opcode : uint8_t { ROCM_CODE_OBJECT = 4, ROCM_CLOCK = 5, ROCM_AGENT_INFO = 6 };

enum rocm_agent_field : uint8_t { ROCM_CLOCK_RATE, ROCM_COUNTER_INTERVAL };

enum rocm_code_field : uint8_t {
    CODE_COMMIT,
    CODE_SIZE_LOW,
    CODE_ADDRESS_LOW,
    CODE_ADDRESS_HIGH,
    CODE_SIZE_HIGH, /* unused, because rocprofv2 repeats the low half in it */
    CODE_ID_LOW,
    CODE_ID_HIGH
};

static bool announces_code_field(uint32_t value)
{
    return (value & ~0xF00U) == ROCM_CODE_OBJECT && value >> 8 <= CODE_ID_HIGH;
}

static void decode_rocm_dword(struct wave_decoder *decoder, uint64_t time, unsigned pipe_index,
                              uint32_t value)
{
    struct rocm_marker_state *state = &decoder->rocm;
    const uint32_t announcement = state->announcement;
    const uint32_t *fields = state->code_fields;
    state->announcement = !announcement && announces_code_field(value) ? value : 0;
    if (!announcement) {
        if (pm4k_bits(value, 0, 12) == (ROCM_COUNTER_INTERVAL << 8 | ROCM_AGENT_INFO))
            decoder->counter_interval = value >> 12;
        if (pm4k_bits(value, 0, 12) == (ROCM_CLOCK_RATE << 8 | ROCM_AGENT_INFO) && value >> 12)
            emit_marker(decoder, time, pipe_index,
                        (struct pm4k_trace_marker){.kind = PM4K_MARKER_CLOCK_RATE,
                                                   .name = "clock rate",
                                                   .value = UINT64_C(1000) * (value >> 12)});
        return;
    }
    state->code_fields[announcement >> 8] = value;
    if (announcement >> 8 != CODE_COMMIT)
        return;
    const bool is_unload = value & 1;
    emit_marker(decoder, time, pipe_index,
                (struct pm4k_trace_marker){
                    .kind = is_unload ? PM4K_MARKER_CODE_UNLOAD : PM4K_MARKER_CODE_LOAD,
                    .name = is_unload ? "code unload" : "code load",
                    .id = value >> 2 ? value >> 2
                                     : (uint64_t)fields[CODE_ID_HIGH] << 32 | fields[CODE_ID_LOW],
                    .value = is_unload ? 0
                                       : (uint64_t)fields[CODE_ADDRESS_HIGH] << 32 |
                                             fields[CODE_ADDRESS_LOW],
                    .size = is_unload ? 0 : fields[CODE_SIZE_LOW]});
}

/* gfx9 has no real-time token, so the profiler writes the clock: low half, high half, low half. */
static void decode_rocm_clock(struct wave_decoder *decoder, uint64_t time, uint32_t value)
{
    struct rocm_marker_state *state = &decoder->rocm;
    if (state->clock_word_count == 0) {
        state->clock_word_count = value == ROCM_CLOCK;
        return;
    }
    state->clock_words[state->clock_word_count++ - 1] = value;
    if (state->clock_word_count <= PM4K_COUNT(state->clock_words))
        return;
    state->clock_word_count = 0;
    const uint64_t high = (uint64_t)state->clock_words[1] + (value < state->clock_words[0]);
    emit_event(decoder, PM4K_TRACE_CLOCK, time, 0)->value = high << 32 | value;
}

enum rgp_kind : uint8_t {
    RGP_EVENT = 0,
    RGP_COMMAND_BUFFER_BEGIN = 1,
    RGP_COMMAND_BUFFER_END = 2,
    RGP_BARRIER_BEGIN = 3,
    RGP_BARRIER_END = 4,
    RGP_USER_EVENT = 5,
    RGP_API_CALL = 6,
    RGP_LAYOUT_TRANSITION = 9,
    RGP_BIND_PIPELINE = 12
};

enum rgp_user_event : uint8_t { USER_TRIGGER, USER_POP, USER_PUSH, USER_OBJECT_NAME };
enum rgp_command : uint8_t {
    COMMAND_DRAW = 0,
    COMMAND_DISPATCH = 6,
    COMMAND_DISPATCH_INDIRECT = 7
};

static const struct {
    const char *name;
    uint8_t dword_count;
    enum pm4k_marker_kind kind;
} rgp_kinds[16] = {[RGP_EVENT] = {"command", 3, PM4K_MARKER_EVENT},
                   [RGP_COMMAND_BUFFER_BEGIN] = {"command buffer", 4, PM4K_MARKER_BEGIN},
                   [RGP_COMMAND_BUFFER_END] = {"command buffer", 3, PM4K_MARKER_END},
                   [RGP_BARRIER_BEGIN] = {"barrier", 2, PM4K_MARKER_BEGIN},
                   [RGP_BARRIER_END] = {"barrier", 2, PM4K_MARKER_END},
                   [RGP_USER_EVENT] = {"user", 2, PM4K_MARKER_INSTANT},
                   [RGP_API_CALL] = {"API call", 1, PM4K_MARKER_BEGIN},
                   [RGP_LAYOUT_TRANSITION] = {"layout transition", 2, PM4K_MARKER_INSTANT},
                   [RGP_BIND_PIPELINE] = {"bind pipeline", 3, PM4K_MARKER_INSTANT}};

static const char *const command_names[] = {
    "Draw",
    "DrawIndexed",
    "DrawIndirect",
    "DrawIndexedIndirect",
    "DrawIndirectCountAMD",
    "DrawIndexedIndirectCountAMD",
    "Dispatch",
    "DispatchIndirect",
    "CopyBuffer",
    "CopyImage",
    "BlitImage",
    "CopyBufferToImage",
    "CopyImageToBuffer",
    "UpdateBuffer",
    "FillBuffer",
    "ClearColorImage",
    "ClearDepthStencilImage",
    "ClearAttachments",
    "ResolveImage",
};

/* Returns the length of a marker from the dwords that have arrived. */
static uint32_t get_rgp_dword_count(const struct marker_buffer *buffer)
{
    const uint32_t first = buffer->dwords[0];
    const unsigned kind = pm4k_bits(first, 0, 4);
    if (kind != RGP_USER_EVENT)
        return pm4k_max(rgp_kinds[kind].dword_count, 1U) + pm4k_bits(first, 4, 3) +
               (kind == RGP_EVENT && first >> 31 ? 3 : 0);
    if (pm4k_bits(first, 12, 8) == USER_POP)
        return 1;
    constexpr uint32_t MAX_TEXT_SIZE = 4096;
    return 2 + (buffer->count < 2 ? 0 : (pm4k_min(buffer->dwords[1], MAX_TEXT_SIZE) + 3) / 4);
}

static void describe_command(struct pipe *pipe, struct pm4k_trace_marker *marker)
{
    const uint32_t *dwords = pipe->marker.dwords;
    const bool has_dimensions = dwords[0] >> 31;
    uint32_t command = pm4k_bits(dwords[0], 7, 24);
    if (has_dimensions && command == COMMAND_DRAW)
        command = COMMAND_DISPATCH; /* tinygrad leaves the field at 0 */
    marker->id = command;
    marker->value = dwords[2];
    marker->text = command < PM4K_COUNT(command_names) ? command_names[command] : nullptr;
    pipe->may_draw |= !has_dimensions && command != COMMAND_DISPATCH_INDIRECT;

    /* For the driver's own copies, the dimensions count threads. */
    for (unsigned i = 0; i < 3; i++)
        pipe->registers.workgroup_count[i] =
            has_dimensions && command == COMMAND_DISPATCH ? dwords[3 + i] : 0;
}

static void describe_user_event(const uint32_t *dwords, struct pm4k_trace_marker *marker)
{
    const unsigned type = pm4k_bits(dwords[0], 12, 8);
    marker->kind = type == USER_PUSH  ? PM4K_MARKER_BEGIN
                   : type == USER_POP ? PM4K_MARKER_END
                                      : PM4K_MARKER_INSTANT;
    marker->text = type == USER_POP ? nullptr : (const char *)&dwords[2];
}

static struct pm4k_trace_marker describe_rgp_marker(struct pipe *pipe)
{
    const uint32_t *dwords = pipe->marker.dwords;
    const unsigned kind = pm4k_bits(dwords[0], 0, 4);
    if (!rgp_kinds[kind].name)
        return (struct pm4k_trace_marker){
            .kind = PM4K_MARKER_INSTANT, .name = "unknown", .id = kind, .value = dwords[0]};
    struct pm4k_trace_marker marker = {.kind = rgp_kinds[kind].kind, .name = rgp_kinds[kind].name};
    if (kind == RGP_EVENT) {
        describe_command(pipe, &marker);
    } else if (kind == RGP_USER_EVENT) {
        describe_user_event(dwords, &marker);
    } else if (kind == RGP_BIND_PIPELINE) {
        marker.text = pm4k_bits(dwords[0], 7, 1) ? "compute" : "graphics";
        marker.value = (uint64_t)dwords[2] << 32 | dwords[1];
    } else {
        marker.id = pm4k_bits(dwords[0], 7, 20);
        marker.value = dwords[1];
        if (kind == RGP_API_CALL && pm4k_bits(dwords[0], 27, 1))
            marker.kind = PM4K_MARKER_END;
    }
    return marker;
}

static void decode_rgp_dword(struct wave_decoder *decoder, uint64_t time, unsigned pipe_index,
                             uint32_t value)
{
    struct pipe *pipe = &decoder->pipes[pipe_index];
    struct marker_buffer *buffer = &pipe->marker;
    if (buffer->count == 0)
        *buffer = (struct marker_buffer){};
    if (buffer->count < MAX_MARKER_DWORD_COUNT)
        buffer->dwords[buffer->count] = value;
    if (++buffer->count < get_rgp_dword_count(buffer))
        return;
    buffer->count = 0;
    emit_marker(decoder, time, pipe_index, describe_rgp_marker(pipe));
}

void pm4k_decode_marker_dword(struct wave_decoder *decoder, uint64_t time, unsigned pipe_index,
                              bool is_userdata_3, uint32_t value)
{
    /* Some streams of rocprofv3 lack the signature, so the first marker decides. */
    if (decoder->protocol == PROTOCOL_UNKNOWN)
        decoder->protocol = (is_userdata_3 ? value == ROCM_CLOCK : announces_code_field(value))
                                ? PROTOCOL_ROCM
                                : PROTOCOL_RGP;
    if (!is_userdata_3 && value == ROCM_SIGNATURE && decoder->pipes[pipe_index].marker.count == 0)
        decoder->protocol = PROTOCOL_ROCM;
    if (decoder->protocol == PROTOCOL_RGP)
        decode_rgp_dword(decoder, time, pipe_index, value);
    else if (is_userdata_3)
        decode_rocm_clock(decoder, time, value);
    else
        decode_rocm_dword(decoder, time, pipe_index, value);
}
