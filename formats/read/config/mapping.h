/* Reads the keys and values of a mapping in a document tree. */
#ifndef PM4KIT_FORMATS_READ_CONFIG_MAPPING_H
#define PM4KIT_FORMATS_READ_CONFIG_MAPPING_H

#include "tree.h"

constexpr size_t KEY_SIZE = 28;

struct reader {
    const struct tree *tree;
    struct config_list *list;
    struct pm4k_error *error;
};

/* A key and its value. `value` is null if the key is absent or its value is null. */
struct entry {
    const char *key;
    const struct node *value;
};

/* The valid keys of a mapping. */
struct key_set {
    const char (*names)[KEY_SIZE];
    size_t count;
    bool is_open; /* another key produces a note instead of an error */
};

/* Stores the value of `keys.names[i]` in the zeroed `entries[i]`, and follows YAML's merge key
 * "<<". Rejects duplicate keys. */
enum pm4k_status pm4k_collect_entries(const struct reader *reader, const struct node *map,
                                      struct key_set keys, struct entry *entries);

/* Fails with "KEY must be `expected`, not VALUE". */
enum pm4k_status pm4k_fail_invalid_value(const struct reader *reader, struct entry entry,
                                         const char *expected);

/* Also accepts "8.0", which programs that store all numbers as floats write for 8. */
bool pm4k_parse_config_integer(const char *text, uint64_t *value);

/* Leaves `*number` unchanged if the entry has no value. */
enum pm4k_status pm4k_read_entry_number(const struct reader *reader, struct entry entry,
                                        uint32_t max_value, int64_t *number);

/* These two iterate over a list, and treat any other node as a list of one item. */
static inline const struct node *get_first_item(const struct tree *tree, const struct node *list)
{
    return list && list->kind == NODE_LIST ? get_first_child(tree, list) : list;
}

static inline const struct node *get_next_item(const struct tree *tree, const struct node *list,
                                               const struct node *item)
{
    return list->kind == NODE_LIST ? get_next_sibling(tree, item) : nullptr;
}

/* Reads the value of the key rocprofiler-sdk into the definitions of `reader->list`. */
enum pm4k_status pm4k_read_sdk_definitions(const struct reader *reader, struct entry section);

#endif
