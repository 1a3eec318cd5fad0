/* Appends CBOR items to an output. */
#ifndef PM4KIT_FORMATS_BASE_IO_CBOR_WRITER_H
#define PM4KIT_FORMATS_BASE_IO_CBOR_WRITER_H

#include <pm4kit/write/output.h>

void pm4k_cbor_put_unsigned(struct pm4k_output *output, uint64_t value);
void pm4k_cbor_put_signed(struct pm4k_output *output, int64_t value);
void pm4k_cbor_put_double(struct pm4k_output *output, double value);
void pm4k_cbor_put_bool(struct pm4k_output *output, bool value);
void pm4k_cbor_put_null(struct pm4k_output *output);
void pm4k_cbor_put_tag(struct pm4k_output *output, uint64_t tag);
void pm4k_cbor_put_bytes(struct pm4k_output *output, const void *bytes, size_t size);

/* The caller then writes `size` bytes. */
void pm4k_cbor_begin_bytes(struct pm4k_output *output, size_t size);

/* Writes null for a null `text`. Invalid UTF-8 becomes a byte string, because decoders reject it as
 * text. */
void pm4k_cbor_put_text(struct pm4k_output *output, const char *text);

/* The caller then writes `count` items, or `count` keys and values. */
void pm4k_cbor_begin_array(struct pm4k_output *output, size_t count);
void pm4k_cbor_begin_map(struct pm4k_output *output, size_t count);

/* For containers of unknown length. pm4k_cbor_end_indefinite ends either kind. */
void pm4k_cbor_begin_indefinite_array(struct pm4k_output *output);
void pm4k_cbor_begin_indefinite_map(struct pm4k_output *output);
void pm4k_cbor_end_indefinite(struct pm4k_output *output);

#endif
