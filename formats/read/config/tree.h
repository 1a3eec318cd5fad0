/* A YAML or JSON document as a tree, so that keys can be read in any order. */
#ifndef PM4KIT_FORMATS_READ_CONFIG_TREE_H
#define PM4KIT_FORMATS_READ_CONFIG_TREE_H

#include "formats/model/counters/config.h"
#include "options.h"

#include <pm4kit/config.h>

constexpr size_t MAX_CONFIG_BYTES = 4 << 20;

enum node_kind { NODE_NULL, NODE_TEXT, NODE_LIST, NODE_MAP };

/* Node 0 is the root, so an index of 0 means none. A map's children are key, value, key, ... */
struct node {
    enum node_kind kind;
    uint32_t first; /* index of the first child, or offset of a scalar's text */
    uint32_t next;
    struct pm4k_config_place location;
};

struct tree {
    struct node *nodes;
    size_t node_count;
    size_t node_capacity;
    char *text;
    size_t text_size;
    size_t text_capacity;
};

static inline const struct node *get_first_child(const struct tree *tree, const struct node *node)
{
    return node->kind >= NODE_LIST && node->first ? &tree->nodes[node->first] : nullptr;
}

static inline const struct node *get_next_sibling(const struct tree *tree, const struct node *node)
{
    return node->next ? &tree->nodes[node->next] : nullptr;
}

/* `key` is a key of a mapping, and has a value. */
static inline const struct node *get_next_key(const struct tree *tree, const struct node *key)
{
    return get_next_sibling(tree, get_next_sibling(tree, key));
}

static inline const char *get_node_text(const struct tree *tree, const struct node *node)
{
    return node->kind <= NODE_TEXT ? tree->text + node->first : "";
}

typedef enum pm4k_status tree_visitor(void *context, const struct tree *tree,
                                      struct pm4k_error *error);

/* Calls `visit` for each nonempty YAML document or JSON line. `text` must be NUL-terminated, and is
 * modified. */
enum pm4k_status pm4k_visit_documents(char *text, size_t size, tree_visitor *visit, void *context,
                                      struct pm4k_error *error);

/* The configs read from one file so far. */
struct config_list {
    const struct pm4k_config_read_options *options;
    struct pm4k_definitions *definitions;
    struct pm4k_diagnostics notes;
    char included_path[256]; /* the last file of definitions that a job named */
    struct pm4k_config *first;
    struct pm4k_config *last;
    size_t count;
    size_t previous_request_count;
    size_t key_count; /* the keys visited so far */
};

/* Appends an empty config, which becomes `list->last`. `chip` is the file's value, or null. */
enum pm4k_status pm4k_config_list_add(struct config_list *list, const char *chip,
                                      enum pm4k_kind kind, struct pm4k_error *error);

/* Adds a note, unless the list already has it. `location.line` is 0 for the whole file. */
enum pm4k_status pm4k_config_list_add_note(struct config_list *list,
                                           struct pm4k_config_place location,
                                           struct pm4k_error *error, const char *format, ...)
    PM4K_PRINTF(4, 5);

/* Returns the text after "KEY:" at the start of `line`, or null. */
char *pm4k_find_value_after_key(char *line, const char *key);

/* Terminates and returns the line at `*text`, and advances `*text` to the next line. */
char *pm4k_split_config_line(char **text);

/* Returns true if `line` starts like "NAME=BLOCK,EVENT,". */
bool pm4k_is_radv_counter_line(const char *line);

/* These two modify `text`. */
enum pm4k_status pm4k_read_rocprof_config(struct config_list *list, char *text,
                                          struct pm4k_error *error);
enum pm4k_status pm4k_read_radv_config(struct config_list *list, char *text,
                                       struct pm4k_error *error);

/* Appends to `list->definitions`. An error message names `path`. */
enum pm4k_status pm4k_read_definitions_file(struct config_list *list, const char *path,
                                            struct pm4k_error *error);

/* A tree_visitor whose context is a config_list. */
enum pm4k_status pm4k_config_read_tree(void *context, const struct tree *tree,
                                       struct pm4k_error *error);

/* Prefixes the message with `location` if `status` is a failure. Returns `status`. */
static inline enum pm4k_status
locate_error(enum pm4k_status status, struct pm4k_config_place location, struct pm4k_error *error)
{
    if (status != PM4K_OK)
        pm4k_error_prefix_location(error, location);
    return status;
}

#define FAIL_AT(error, location, ...) \
    locate_error(pm4k_fail(error, PM4K_ERR_FORMAT, __VA_ARGS__), location, error)

#endif
