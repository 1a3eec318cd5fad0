/* The private interface of the event decoder. */
#ifndef PM4KIT_DECODE_TRACE_ADDRESSES_H
#define PM4KIT_DECODE_TRACE_ADDRESSES_H

#include "formats/base/cleanup.h"

#include <pm4kit/decode/trace_events.h>

PM4K_DEFINE_CLEANUP(struct pm4k_event_decoder, pm4k_event_decoder_free)

/* A location modulo this identifies a wave within the traced unit: it is the SIMD and the slot. */
constexpr unsigned TRACED_SLOT_COUNT = 128;

/* Returns approximately how much of the stream has been decoded. */
uint64_t pm4k_event_decoder_get_byte_offset(const struct pm4k_event_decoder *decoder);

#endif
