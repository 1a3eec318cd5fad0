/* Reads CBOR in place with libcbor's streaming decoder, without allocation or recursion. */
#ifndef PM4KIT_FORMATS_BASE_IO_CBOR_READER_H
#define PM4KIT_FORMATS_BASE_IO_CBOR_READER_H

#include <pm4kit/api.h>

enum cbor_view_type {
    ITEM_OTHER,
    ITEM_UNSIGNED,
    ITEM_NEGATIVE,
    ITEM_BOOL,
    ITEM_STRING, /* a text string or a byte string */
    ITEM_ARRAY,
    ITEM_MAP,
    ITEM_TAG,
    ITEM_INDEFINITE
};

struct cbor_view {
    enum cbor_view_type type;
    uint64_t number;    /* the value or the length; for a negative number, -1 minus the value */
    const uint8_t *at;  /* a string's bytes, or the next element of an array or map */
    const uint8_t *end; /* of the buffer that contains the item */
};

/* Finds the end of an item incrementally. Initialize with {.pending_item_count = 1}. */
struct cbor_scan {
    size_t size;
    uint64_t pending_item_count;
    uint64_t item_count;
};

enum cbor_scan_result { SCAN_COMPLETE, SCAN_NEEDS_MORE, SCAN_MALFORMED };

/* An item of indefinite length is reported as malformed. */
enum cbor_scan_result pm4k_cbor_scan_item(struct cbor_scan *scan, const uint8_t *bytes,
                                          size_t size);

/* The functions below require an item whose scan returned SCAN_COMPLETE. */
struct cbor_view pm4k_cbor_parse_item(const uint8_t *bytes, size_t size);

/* Consumes the next element of an array, or the next key or value of a map. */
struct cbor_view pm4k_cbor_next_item(struct cbor_view *container);

bool pm4k_cbor_equals_text(const struct cbor_view *cbor_view, const char *text);

/* Returns the value of `key` in `map`, or an item of type ITEM_OTHER. */
struct cbor_view pm4k_cbor_find_value(struct cbor_view map, const char *key);

#endif
