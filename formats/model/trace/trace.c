/* The trace model and the stream header. */
#include "trace.h"

#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/base/vector.h"

#include <pm4kit/recording.h>

#include <inttypes.h>

struct pm4k_trace *pm4k_trace_new(const char *name, uint64_t max_size)
{
    PM4K_CLEANUP(pm4k_trace_free) struct pm4k_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return nullptr;
    trace->name = strdup(name);
    trace->max_size = max_size ? max_size : PM4K_DEFAULT_MAX_SIZE;
    return trace->name ? pm4k_steal_pointer(&trace) : nullptr;
}

void pm4k_trace_stream_release(struct pm4k_trace_stream *stream)
{
    free(stream->name);
    pm4k_trace_data_free(stream->data);
}

static void release_code(struct pm4k_trace_code *code)
{
    free(code->name);
    pm4k_trace_data_free(code->data);
}

void pm4k_trace_free(struct pm4k_trace *trace)
{
    if (!trace)
        return;
    for (size_t i = 0; i < trace->stream_count; i++)
        pm4k_trace_stream_release(&trace->streams[i]);
    for (size_t i = 0; i < trace->code_count; i++)
        release_code(&trace->codes[i]);
    pm4k_recording_free(trace->recording);
    pm4k_trace_data_free(trace->container);
    pm4k_diagnostics_release(&trace->diagnostics);
    free(trace->streams);
    free(trace->codes);
    free(trace->loads);
    free(trace->name);
    free(trace);
}

enum pm4k_status pm4k_trace_append_stream(struct pm4k_trace *trace, const char *name,
                                          struct pm4k_trace_stream stream,
                                          struct pm4k_trace_data data, struct pm4k_error *error)
{
    stream.name = strdup(name);
    stream.data = pm4k_trace_data_new(data);
    if (!stream.name || !stream.data ||
        !PM4K_RESERVE_ONE(trace->streams, trace->stream_count, trace->stream_capacity)) {
        pm4k_trace_stream_release(&stream);
        return pm4k_fail_memory(error);
    }
    trace->streams[trace->stream_count++] = stream;
    return PM4K_OK;
}

enum pm4k_status pm4k_trace_append_code(struct pm4k_trace *trace, const char *name,
                                        struct pm4k_trace_code code, struct pm4k_trace_data data,
                                        struct pm4k_error *error)
{
    code.name = strdup(name);
    code.data = pm4k_trace_data_new(data);
    if (!code.name || !code.data ||
        !PM4K_RESERVE_ONE(trace->codes, trace->code_count, trace->code_capacity)) {
        release_code(&code);
        return pm4k_fail_memory(error);
    }
    trace->codes[trace->code_count++] = code;
    return PM4K_OK;
}

enum pm4k_status pm4k_trace_add_error(struct pm4k_trace *trace, const char *message,
                                      struct pm4k_error *error)
{
    const struct pm4k_diagnostic attributes = {.severity = PM4K_ERROR, .rule = "damaged-file"};
    return pm4k_diagnostics_add(&trace->diagnostics, attributes, error, "%s", message);
}

constexpr uint32_t HEADER_PATTERN = 0x11;
constexpr uint32_t GFX9_FIRST_VERSION = 4;
constexpr uint32_t GFX9_LAST_VERSION = 6;

uint64_t pm4k_trace_make_gfx9_header(unsigned cu)
{
    return HEADER_PATTERN | GFX9_FIRST_VERSION << 13 | 0xFU << 16 | (cu & 0x1F) << 20;
}

enum pm4k_status pm4k_trace_parse_header(uint64_t bits, struct pm4k_trace_header *header,
                                         struct pm4k_error *error)
{
    static const struct {
        enum pm4k_trace_family family;
        enum pm4k_generation generation;
        unsigned rate_width;
    } versions[] = {[1] = {PM4K_TRACE_GFX10, PM4K_GFX10, 4},
                    [2] = {PM4K_TRACE_GFX10, PM4K_GFX10_3, 4},
                    [3] = {PM4K_TRACE_GFX11, PM4K_GFX11, 3},
                    [4] = {PM4K_TRACE_GFX12, PM4K_GFX12, 3}};
    const uint32_t low = (uint32_t)bits;
    const uint32_t pattern = pm4k_bits(low, 0, 7);
    const uint32_t version = pm4k_bits(low, 7, 6);
    const uint32_t gfx9_version = pm4k_bits(low, 13, 3);

    /* On gfx9, the profiler writes the header. Later hardware writes a HEADER token. */
    if (version == 0 && (pattern == HEADER_PATTERN || pattern == 0) &&
        gfx9_version >= GFX9_FIRST_VERSION && gfx9_version <= GFX9_LAST_VERSION) {
        *header = (struct pm4k_trace_header){.family = PM4K_TRACE_GFX9,
                                             .generation = PM4K_GFX9,
                                             .cu = (uint8_t)pm4k_bits(low, 20, 5),
                                             .simd_mask = (uint8_t)pm4k_bits(low, 16, 4)};
        return PM4K_OK;
    }
    if (pattern != HEADER_PATTERN || version == 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "not a thread trace: the first 8 bytes (0x%016" PRIx64
                         ") are not a stream header",
                         bits);
    if (version >= PM4K_COUNT(versions))
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "the stream header has version %" PRIu32
                         "; only gfx9 and versions 1 to 4 (gfx10 to gfx12) are supported",
                         version);
    const uint32_t rate = pm4k_bits(low, 28, versions[version].rate_width);
    const uint32_t double_cycles = rate ? 1U << (rate - 1) : 1;
    *header = (struct pm4k_trace_header){
        .family = versions[version].family,
        .generation = versions[version].generation,
        .sa = (uint8_t)pm4k_bits(low, 19, 1),
        .cu = (uint8_t)pm4k_bits(low, 15, 3),
        .simd_mask = (uint8_t)(1U << pm4k_bits(low, 13, 2)),
        .omits_barrier_wait = versions[version].family == PM4K_TRACE_GFX12 && (bits >> 59 & 1),
        .double_cycles = double_cycles,
        .derated_cycles = double_cycles << (bits >> 33 & 7)};
    return PM4K_OK;
}
