/* The private interface of the token decoder. */
#ifndef PM4KIT_DECODE_TRACE_TOKENS_H
#define PM4KIT_DECODE_TRACE_TOKENS_H

#include "formats/base/cleanup.h"
#include "formats/tables/trace_layouts.h"

#include <pm4kit/decode/trace_events.h>

PM4K_DEFINE_CLEANUP(struct pm4k_token_decoder, pm4k_token_decoder_free)

constexpr size_t MAX_TOKEN_BATCH_SIZE = 448;

/* The types of gfx9's MISC token. */
enum misc_type : uint8_t {
    MISC_TIME,
    MISC_TIME_RESET,
    MISC_TOKENS_LOST,
    MISC_SURFACE_SYNC,
    MISC_STALL_BEGIN,
    MISC_STALL_END,
    MISC_CONTEXT_SAVE,
    MISC_INVALID
};

/* Returns only tokens whose kind is a bit of `kind_mask`. MISC and TIMESTAMP tokens are then
 * returned only if they do more than advance the time. */
void pm4k_token_decoder_select_kinds(struct pm4k_token_decoder *decoder, uint64_t kind_mask);

/* Returns how often a gfx9 TIMESTAMP was lower than the previous one. */
uint64_t pm4k_token_decoder_get_restart_count(const struct pm4k_token_decoder *decoder);

#endif
