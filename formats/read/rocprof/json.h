/* Streams JSON, and reports the objects and values at the key paths that a table lists. */
#ifndef PM4KIT_FORMATS_READ_ROCPROF_JSON_H
#define PM4KIT_FORMATS_READ_ROCPROF_JSON_H

#include <pm4kit/read/input.h>

/* A node identifies a key path. The elements of an array have the node of the array. */
enum { JSON_IGNORED, JSON_ROOT, JSON_FIRST_NODE };

struct json_key {
    uint8_t parent;
    uint8_t node;
    uint8_t length;
    char name[29];
};

#define JSON_KEY(parent, name, node) {parent, node, sizeof(name) - 1, name}

struct json_reader {
    const struct json_key *keys; /* searched in order */
    size_t key_count;
    void *context;
    enum pm4k_status (*on_object_begin)(void *context, unsigned node);
    enum pm4k_status (*on_object_end)(void *context, unsigned node);
    /* `text` is a string, or the literal of a number. It is empty for null and booleans. */
    enum pm4k_status (*on_value)(void *context, unsigned node, const char *text, size_t size);
};

/* Returns the size of the leading byte order mark and white space. */
size_t pm4k_json_count_leading_bytes(const uint8_t *bytes, size_t size);

/* Returns PM4K_ERR_CORRUPT for invalid or truncated JSON. */
enum pm4k_status pm4k_json_read(struct pm4k_input *input, const struct json_reader *reader,
                                struct pm4k_error *error);

#endif
