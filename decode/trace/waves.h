/* The wave decoder: turns the tokens of a stream into events without instruction addresses. */
#ifndef PM4KIT_DECODE_TRACE_WAVES_H
#define PM4KIT_DECODE_TRACE_WAVES_H

#include "formats/base/cleanup.h"

#include <pm4kit/decode/trace_events.h>

enum wave_selection : uint8_t { SELECT_TRACED_BEGINS, SELECT_ALL_BEGINS, SELECT_ONLY_REGISTERS };

struct wave_decoder;

/* These behave like the calls of the event decoder. The caller may modify the events. */
enum pm4k_status pm4k_wave_decoder_open(const struct pm4k_trace *trace, size_t stream_index,
                                        enum wave_selection selection,
                                        struct pm4k_trace_header *header,
                                        struct wave_decoder **result, struct pm4k_error *error);
enum pm4k_status pm4k_wave_decoder_next(struct wave_decoder *decoder,
                                        struct pm4k_trace_event **events, size_t *count,
                                        struct pm4k_error *error);
uint64_t pm4k_wave_decoder_get_byte_offset(const struct wave_decoder *decoder);
void pm4k_wave_decoder_free(struct wave_decoder *decoder);

PM4K_DEFINE_CLEANUP(struct wave_decoder, pm4k_wave_decoder_free)

#endif
