/* Splits a stream into tokens, and accumulates their time deltas. */
#include "no_vectorize.h"

#include "tokens.h"

#include "formats/base/bits.h"
#include "formats/model/trace/trace.h"

constexpr size_t BUFFER_SIZE = 128 << 10;

/* The bytes that are buffered at the start of a batch: half for its tokens, and half for gfx9's
 * search for a TIMESTAMP. */
constexpr size_t LOOKAHEAD_SIZE = 16 << 10;
constexpr size_t MAX_TOKEN_BITS = 72;

/* A load at a nibble offset yields 60 bits: a token of 52 bits, and the first byte of the next. */
constexpr unsigned MAX_SHORT_TOKEN_BITS = 52;

/* The tokens by which a batch may grow so that it ends at a cycle boundary. */
constexpr size_t MAX_CYCLE_TOKEN_COUNT = 64;

/* What the scan loop needs to know about the tokens that start with one byte value. */
struct scan_row {
    uint16_t special_mask; /* a token with one of these bits goes to scan_special_token */
    uint16_t delta_mask;   /* gfx9: selects the delta from the bits shifted by GFX9_DELTA_SHIFT */
    uint8_t delta;         /* from gfx10: the delta */
    uint8_t bit_count;
    uint8_t kind;
    uint8_t output_step; /* the size of a token if it is selected, else 0 */
};

/* All gfx9 tokens have their delta at bit 4, in units of 4 cycles. */
constexpr unsigned GFX9_DELTA_SHIFT = 2;

struct pm4k_token_decoder {
    struct scan_row rows[256];
    enum pm4k_trace_family family;
    bool is_filtered;
    uint64_t kind_mask;

    struct pm4k_source source;
    bool has_ended;
    struct pm4k_error read_error; /* reported after the last token */
    uint64_t byte_offset;         /* of the buffer */
    size_t position;              /* in bits */
    size_t size;                  /* in bytes */
    uint64_t time;

    /* gfx9's absolute clock */
    bool has_time_base;
    uint64_t time_base;
    uint64_t last_timestamp;
    uint64_t consumed_token_offset; /* in bytes: the token that the last search consumed */
    uint64_t clock_restart_count;

    struct pm4k_token tokens[MAX_TOKEN_BATCH_SIZE + 1];
    uint8_t buffer[BUFFER_SIZE + 32];
};

static inline uint64_t load_window(const uint8_t *buffer, size_t position)
{
    return pm4k_load_le64(buffer + position / 8) >> (position & 7);
}

static uint64_t load_full_token(const uint8_t *buffer, size_t position)
{
    return (uint32_t)load_window(buffer, position) | load_window(buffer, position + 32) << 32;
}

static inline uint64_t get_delta(const struct token_layout *layout, uint64_t bits)
{
    return (bits >> layout->delta_shift & layout->delta_mask) + layout->delta_addend;
}

static uint16_t get_special_mask(enum pm4k_trace_family family, enum pm4k_token_kind kind)
{
    const struct token_layout *layout = &token_layouts[family][kind];
    const bool has_late_delta =
        family != PM4K_TRACE_GFX9 && layout->delta_mask << layout->delta_shift > 0xFF;
    if (layout->bit_count > MAX_SHORT_TOKEN_BITS || layout->fields[TOKEN_EXTENSION].width ||
        kind == PM4K_TOKEN_TIMESTAMP || has_late_delta)
        return UINT16_MAX;
    const struct token_field type = layout->fields[TOKEN_TYPE];
    return (uint16_t)(get_field_mask(type) << type.lsb);
}

static void build_rows(struct pm4k_token_decoder *decoder)
{
    for (unsigned byte = 0; byte < PM4K_COUNT(decoder->rows); byte++) {
        const enum pm4k_token_kind kind = pm4k_token_formats[decoder->family].kinds[byte];
        const struct token_layout *layout = &token_layouts[decoder->family][kind];
        const bool is_selected =
            (decoder->kind_mask >> kind & 1) && !(decoder->is_filtered && kind == PM4K_TOKEN_MISC);
        decoder->rows[byte] =
            (struct scan_row){.special_mask = get_special_mask(decoder->family, kind),
                              .delta_mask = layout->delta_mask,
                              .delta = (uint8_t)get_delta(layout, byte),
                              .bit_count = layout->bit_count,
                              .kind = (uint8_t)kind,
                              .output_step = is_selected ? sizeof(struct pm4k_token) : 0};
    }
}

static bool is_time_reset(const struct pm4k_token_decoder *decoder, uint64_t bits)
{
    return decoder->rows[bits & 0xFF].kind == PM4K_TOKEN_MISC &&
           extract_token_field(&token_layouts[decoder->family][PM4K_TOKEN_MISC], bits,
                               TOKEN_TYPE) == MISC_TIME_RESET;
}

/* Sets the time from an absolute clock value. The first value defines the origin. */
static void apply_timestamp(struct pm4k_token_decoder *decoder, uint64_t timestamp)
{
    const bool has_restarted = timestamp < decoder->last_timestamp;
    if (!decoder->has_time_base || has_restarted)
        decoder->time_base = timestamp - decoder->time + 4;
    decoder->has_time_base = true;
    decoder->clock_restart_count += has_restarted;
    decoder->last_timestamp = timestamp;
    if ((int64_t)(timestamp - decoder->time_base) > 0)
        decoder->time = (timestamp - decoder->time_base) & ~UINT64_C(3);
}

/* After a gfx9 time reset, the next TIMESTAMP gives the time, although other tokens precede it.
 * The search consumes that token, or the next reset if that comes first. */
static void find_timestamp(struct pm4k_token_decoder *decoder)
{
    const size_t end = pm4k_min(8 * decoder->size, decoder->position + 4 * LOOKAHEAD_SIZE);
    for (size_t position = decoder->position; position < end;) {
        const uint64_t bits = load_window(decoder->buffer, position);
        const size_t next_position = position + decoder->rows[bits & 0xFF].bit_count;
        const bool is_timestamp = decoder->rows[bits & 0xFF].kind == PM4K_TOKEN_TIMESTAMP;
        if (next_position <= end && (is_timestamp || is_time_reset(decoder, bits))) {
            decoder->consumed_token_offset = decoder->byte_offset + position / 8;
            if (is_timestamp)
                apply_timestamp(decoder, extract_token_field(
                                             &token_layouts[decoder->family][PM4K_TOKEN_TIMESTAMP],
                                             bits, TOKEN_VALUE));
            return;
        }
        position = next_position;
    }
}

/* Handles the rare tokens: long ones, and those that change the time in other ways than a delta.
 * Returns the next free output element. */
[[gnu::noinline]] static struct pm4k_token *scan_special_token(struct pm4k_token_decoder *decoder,
                                                               struct pm4k_token *token)
{
    const size_t position = decoder->position;
    const uint64_t bits = load_full_token(decoder->buffer, position);
    const struct scan_row *row = &decoder->rows[bits & 0xFF];
    const struct token_layout *layout = &token_layouts[decoder->family][row->kind];
    bool is_selected = decoder->kind_mask >> row->kind & 1;
    bool is_only_time = row->kind == PM4K_TOKEN_TIMESTAMP;
    decoder->position += layout->bit_count + 8 * extract_token_field(layout, bits, TOKEN_EXTENSION);
    if (decoder->family == PM4K_TRACE_GFX9) {
        if (decoder->byte_offset + position / 8 != decoder->consumed_token_offset) {
            decoder->time += get_delta(layout, bits);
            if (is_time_reset(decoder, bits))
                find_timestamp(decoder);
        }
    } else if (row->kind != PM4K_TOKEN_TIMESTAMP) {
        decoder->time += get_delta(layout, bits);
        is_only_time = row->kind == PM4K_TOKEN_MISC &&
                       !(extract_token_field(layout, bits, TOKEN_LOSS) |
                         extract_token_field(layout, bits, TOKEN_STALL) |
                         extract_token_field(layout, bits, TOKEN_CONTEXT_SAVE));
    } else if (extract_token_field(layout, bits, TOKEN_REALTIME)) {
        is_only_time = false;
    } else {
        decoder->time += extract_token_field(layout, bits, TOKEN_VALUE);
        is_only_time = !extract_token_field(layout, bits, TOKEN_LOSS);
    }
    *token = (struct pm4k_token){decoder->time, bits, (uint32_t)position, row->kind};
    return token + (is_selected && !(is_only_time && decoder->is_filtered));
}

/* Scans `count` tokens, and returns the next free output element. The loop has no data-dependent
 * branch for common tokens. It takes the next token's first byte from the current window, so that
 * the load of the next window is not on the critical path. */
[[gnu::always_inline]] static inline struct pm4k_token *
scan_family_tokens(struct pm4k_token_decoder *decoder, struct pm4k_token *token, size_t count,
                   bool is_gfx9)
{
    size_t position = decoder->position;
    uint64_t time = decoder->time;
    uint64_t window = load_window(decoder->buffer, position);
    size_t first_byte = window & 0xFF;
    for (; count; count--) {
        const struct scan_row *row = &decoder->rows[first_byte];
        if (__builtin_expect((window & row->special_mask) != 0, 0)) {
            decoder->position = position;
            decoder->time = time;
            token = scan_special_token(decoder, token);
            position = decoder->position;
            time = decoder->time;
            window = load_window(decoder->buffer, position);
            first_byte = window & 0xFF;
            continue;
        }
        const size_t bit_count = row->bit_count, output_step = row->output_step;
        time += is_gfx9 ? window >> GFX9_DELTA_SHIFT & row->delta_mask : row->delta;
        token->kind = row->kind;
        token->time = time;
        token->bits = window;
        token->bit_offset = (uint32_t)position;
        token = (struct pm4k_token *)((char *)token + output_step);
        first_byte = window >> bit_count & 0xFF;
        position += bit_count;
        window = is_gfx9 ? pm4k_load_le64(decoder->buffer + position / 8)
                         : load_window(decoder->buffer, position);
    }
    decoder->position = position;
    decoder->time = time;
    return token;
}

static struct pm4k_token *scan_tokens(struct pm4k_token_decoder *decoder, struct pm4k_token *token,
                                      size_t count)
{
    return decoder->family == PM4K_TRACE_GFX9 ? scan_family_tokens(decoder, token, count, true)
                                              : scan_family_tokens(decoder, token, count, false);
}

static bool has_complete_token(const struct pm4k_token_decoder *decoder)
{
    const uint8_t first_byte = (uint8_t)load_window(decoder->buffer, decoder->position);
    return decoder->position + decoder->rows[first_byte].bit_count <= 8 * decoder->size;
}

static bool is_next_token_in_same_cycle(const struct pm4k_token_decoder *decoder)
{
    const uint64_t window = load_window(decoder->buffer, decoder->position);
    return get_delta(&token_layouts[decoder->family][decoder->rows[window & 0xFF].kind], window) ==
           0;
}

static void refill_buffer(struct pm4k_token_decoder *decoder)
{
    const size_t consumed_size = decoder->position / 8;
    decoder->size -= consumed_size;
    memmove(decoder->buffer, decoder->buffer + consumed_size, decoder->size);
    decoder->byte_offset += consumed_size;
    decoder->position %= 8;
    size_t bytes_read = 0;
    const enum pm4k_status status =
        decoder->source.read(decoder->source.context, decoder->buffer + decoder->size,
                             BUFFER_SIZE - decoder->size, &bytes_read, &decoder->read_error);
    decoder->size += bytes_read;
    decoder->has_ended = status != PM4K_OK || decoder->size < BUFFER_SIZE;
    memset(decoder->buffer + decoder->size, 0, sizeof decoder->buffer - BUFFER_SIZE);
}

static enum pm4k_status get_read_error(const struct pm4k_token_decoder *decoder,
                                       struct pm4k_error *error)
{
    if (error && decoder->read_error.status != PM4K_OK)
        *error = decoder->read_error;
    return decoder->read_error.status;
}

enum pm4k_status pm4k_token_decoder_next(struct pm4k_token_decoder *decoder,
                                         struct pm4k_token_batch *batch, struct pm4k_error *error)
{
    constexpr size_t REFILL_POSITION = 8 * (BUFFER_SIZE - LOOKAHEAD_SIZE);
    struct pm4k_token *token = decoder->tokens;
    while (token == decoder->tokens && (!decoder->has_ended || has_complete_token(decoder))) {
        if (!decoder->has_ended && decoder->position >= REFILL_POSITION)
            refill_buffer(decoder);
        const size_t size_in_bits = 8 * decoder->size;
        const size_t complete_count =
            (size_in_bits - pm4k_min(size_in_bits, decoder->position)) / MAX_TOKEN_BITS;
        token = scan_tokens(decoder, token,
                            pm4k_min(complete_count, MAX_TOKEN_BATCH_SIZE - MAX_CYCLE_TOKEN_COUNT));
        /* Completes the cycle, because a READY token applies to the tokens of its cycle that
         * precede it. This loop also scans the last tokens of the stream. */
        for (size_t i = 0; i < MAX_CYCLE_TOKEN_COUNT && has_complete_token(decoder) &&
                           (decoder->position + MAX_TOKEN_BITS >= size_in_bits ||
                            is_next_token_in_same_cycle(decoder));
             i++)
            token = scan_tokens(decoder, token, 1);
    }
    *batch = (struct pm4k_token_batch){decoder->tokens, (size_t)(token - decoder->tokens),
                                       decoder->byte_offset};
    if (batch->count)
        return PM4K_OK;
    batch->byte_offset += decoder->size;
    return get_read_error(decoder, error);
}

enum pm4k_status pm4k_token_decoder_open(const struct pm4k_trace *trace, size_t stream_index,
                                         struct pm4k_trace_header *header,
                                         struct pm4k_token_decoder **result,
                                         struct pm4k_error *error)
{
    *result = nullptr;
    if (stream_index >= trace->stream_count)
        return pm4k_fail(error, PM4K_ERR_INVALID, "stream_index %zu exceeds the stream count %zu",
                         stream_index, trace->stream_count);
    PM4K_CLEANUP(pm4k_token_decoder_free)
    struct pm4k_token_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return pm4k_fail_memory(error);
    memset(decoder, 0, offsetof(struct pm4k_token_decoder, tokens));
    PM4K_TRY(pm4k_trace_data_open(trace->streams[stream_index].data, &decoder->source, error));
    refill_buffer(decoder);
    if (decoder->size < TRACE_HEADER_SIZE) {
        PM4K_TRY(get_read_error(decoder, error));
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "not a thread trace: it has %zu bytes, and a stream header has %zu",
                         decoder->size, TRACE_HEADER_SIZE);
    }
    PM4K_TRY(pm4k_trace_parse_header(pm4k_load_le64(decoder->buffer), header, error));
    decoder->family = header->family;
    decoder->position = header->family == PM4K_TRACE_GFX9 ? 8 * TRACE_HEADER_SIZE : 0;
    decoder->kind_mask = ~(UINT64_C(1) << PM4K_TOKEN_NOP);
    build_rows(decoder);
    *result = pm4k_steal_pointer(&decoder);
    return PM4K_OK;
}

void pm4k_token_decoder_free(struct pm4k_token_decoder *decoder)
{
    if (decoder && decoder->source.close)
        decoder->source.close(decoder->source.context);
    free(decoder);
}

void pm4k_token_decoder_select_kinds(struct pm4k_token_decoder *decoder, uint64_t kind_mask)
{
    decoder->kind_mask = kind_mask;
    decoder->is_filtered = true;
    build_rows(decoder);
}

uint64_t pm4k_token_decoder_get_restart_count(const struct pm4k_token_decoder *decoder)
{
    return decoder->clock_restart_count;
}
