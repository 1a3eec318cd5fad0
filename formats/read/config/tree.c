/* Builds document trees from libyaml's events. libyaml's own loader has no limits, and needs
 * quadratic time for deep nesting and many anchors. */
#include "tree.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

constexpr int MAX_DEPTH = 32;
constexpr int MAX_NODES = 1 << 20;
constexpr int MAX_ANCHORS = 256;
constexpr int MAX_TAG_DIRECTIVES = 64;

struct loader {
    struct tree tree;
    uint32_t lines_before; /* lines before the current chunk */
    struct {
        uint32_t node;
        uint32_t last_child;
    } open[MAX_DEPTH];
    size_t depth;
    struct {
        uint32_t name;
        uint32_t node;
    } anchors[MAX_ANCHORS];
    size_t anchor_count;
    struct pm4k_error *error;
};

static struct pm4k_config_place get_location(const struct loader *loader, yaml_mark_t mark)
{
    return (struct pm4k_config_place){loader->lines_before + (uint32_t)mark.line + 1,
                                      (uint32_t)mark.column + 1};
}

static enum pm4k_status store_text(struct loader *loader, const yaml_char_t *text, uint32_t *offset)
{
    struct tree *tree = &loader->tree;
    size_t size = strlen((const char *)text) + 1;
    if (!pm4k_reserve(&tree->text, &tree->text_capacity, tree->text_size + size, 1))
        return pm4k_fail_memory(loader->error);
    memcpy(tree->text + tree->text_size, text, size);
    *offset = (uint32_t)tree->text_size;
    tree->text_size += size;
    return PM4K_OK;
}

static enum pm4k_status add_node(struct loader *loader, struct node node, const yaml_char_t *anchor)
{
    struct tree *tree = &loader->tree;
    if (tree->node_count == MAX_NODES)
        return FAIL_AT(loader->error, node.location, "a config may have at most %d values",
                       MAX_NODES);
    if (!PM4K_RESERVE_ONE(tree->nodes, tree->node_count, tree->node_capacity))
        return pm4k_fail_memory(loader->error);
    uint32_t index = (uint32_t)tree->node_count++;
    tree->nodes[index] = node;
    if (loader->depth) {
        uint32_t *last = &loader->open[loader->depth - 1].last_child;
        if (*last)
            tree->nodes[*last].next = index;
        else
            tree->nodes[loader->open[loader->depth - 1].node].first = index;
        *last = index;
    }
    if (!anchor)
        return PM4K_OK;
    if (loader->anchor_count == MAX_ANCHORS)
        return FAIL_AT(loader->error, node.location, "a config may have at most %d anchors",
                       MAX_ANCHORS);
    loader->anchors[loader->anchor_count].node = index;
    return store_text(loader, anchor, &loader->anchors[loader->anchor_count++].name);
}

static enum pm4k_status add_scalar(struct loader *loader, const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    struct node node = {.kind = NODE_TEXT, .location = get_location(loader, event->start_mark)};
    if (strlen(text) != event->data.scalar.length)
        return FAIL_AT(loader->error, node.location, "this string contains a NUL character");
    /* libyaml parses "!NAME" as a tag and "&NAME" as an anchor, which would drop the name. */
    const yaml_char_t *tag_or_anchor =
        event->data.scalar.tag ? event->data.scalar.tag : event->data.scalar.anchor;
    if (tag_or_anchor && !*text)
        return FAIL_AT(loader->error, node.location,
                       "'%s%.80s' is a YAML tag or anchor with no value; a comment starts with #",
                       event->data.scalar.tag ? "" : "&", (const char *)tag_or_anchor);
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0))
        node.kind = NODE_NULL;
    /* Leading and trailing whitespace is not significant in any value, even a quoted one. */
    PM4K_TRY(store_text(loader, event->data.scalar.value + strspn(text, " \t"), &node.first));
    char *stored_text = loader->tree.text + node.first;
    for (size_t length = strlen(stored_text); length && strchr(" \t", stored_text[length - 1]);)
        stored_text[--length] = '\0';
    return add_node(loader, node, event->data.scalar.anchor);
}

static enum pm4k_status open_node(struct loader *loader, enum node_kind kind, yaml_mark_t mark,
                                  const yaml_char_t *anchor, const yaml_char_t *tag)
{
    struct node node = {.kind = kind, .location = get_location(loader, mark)};
    if (tag && *tag == '!')
        return FAIL_AT(loader->error, node.location,
                       "'%.80s' is an unknown YAML tag; a comment starts with #",
                       (const char *)tag);
    if (loader->depth == MAX_DEPTH)
        return FAIL_AT(loader->error, node.location, "a config may nest at most %d levels deep",
                       MAX_DEPTH);
    PM4K_TRY(add_node(loader, node, anchor));
    loader->open[loader->depth].node = (uint32_t)loader->tree.node_count - 1;
    loader->open[loader->depth++].last_child = 0;
    return PM4K_OK;
}

/* An alias shares its anchor's children. */
static enum pm4k_status add_alias(struct loader *loader, const yaml_event_t *event)
{
    const char *name = (const char *)event->data.alias.anchor;
    struct pm4k_config_place location = get_location(loader, event->start_mark);
    for (size_t i = loader->anchor_count; i-- > 0;) {
        if (strcmp(loader->tree.text + loader->anchors[i].name, name) == 0) {
            struct node anchor = loader->tree.nodes[loader->anchors[i].node];
            return add_node(loader, (struct node){anchor.kind, anchor.first, 0, location}, nullptr);
        }
    }
    return FAIL_AT(loader->error, location, "no anchor &%.80s precedes this alias", name);
}

static enum pm4k_status handle_event(struct loader *loader, const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        loader->tree.node_count = loader->tree.text_size = loader->anchor_count = 0;
        return PM4K_OK;
    case YAML_SCALAR_EVENT:
        return add_scalar(loader, event);
    case YAML_ALIAS_EVENT:
        return add_alias(loader, event);
    case YAML_SEQUENCE_START_EVENT:
        return open_node(loader, NODE_LIST, event->start_mark, event->data.sequence_start.anchor,
                         event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return open_node(loader, NODE_MAP, event->start_mark, event->data.mapping_start.anchor,
                         event->data.mapping_start.tag);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        loader->depth--;
        return PM4K_OK;
    default:
        return PM4K_OK;
    }
}

static uint32_t count_lines(const char *text, size_t size)
{
    uint32_t line_count = 0;
    for (size_t i = 0; i < size; i++)
        line_count += text[i] == '\n';
    return line_count;
}

/* Converts the character index of `mark` to a byte offset. */
static size_t get_byte_offset(const char *text, size_t size, yaml_mark_t mark)
{
    size_t offset = 0;
    for (size_t remaining = mark.index; offset < size; offset++)
        if ((text[offset] & 0xC0) != 0x80 && remaining-- == 0)
            break;
    return offset;
}

/* Searches the line of the error and the previous line for a common mistake. */
static const char *suggest_syntax_fix(const char *text, size_t size, size_t offset)
{
    static const struct {
        const char *mark, *advice;
    } known_mistakes[] = {{"\xC2\xA0", "replace the no-break space with an ASCII space"},
                          {"\xE2\x80\x9C", "replace the curly quotes with ASCII quotes"},
                          {"```", "remove the ``` line"},
                          {"//", "start a comment with #"}};
    size_t start = offset;
    for (unsigned newline_count = 0; start && (text[start - 1] != '\n' || ++newline_count < 2);)
        start--;
    size_t length = offset + strcspn(text + offset, "\n") - start;
    for (size_t i = 0; i < PM4K_COUNT(known_mistakes); i++)
        if (memmem(text + start, length, known_mistakes[i].mark, strlen(known_mistakes[i].mark)))
            return known_mistakes[i].advice;
    switch (offset < size ? text[offset] : '\0') {
    case '\t':
        return "indent with spaces, not tabs";
    case '[':
        return "inside [ ], put a name with instances in quotes, as in \"TCC_REQ[3]\"";
    case ':':
        return "check this line and the one above: a colon and a space follow each key";
    default:
        return nullptr;
    }
}

static enum pm4k_status fail_syntax(const struct loader *loader, const yaml_parser_t *parser,
                                    const char *text, size_t size)
{
    if (parser->error == YAML_MEMORY_ERROR)
        return pm4k_fail_memory(loader->error);
    if (parser->error == YAML_READER_ERROR)
        return pm4k_fail(
            loader->error, PM4K_ERR_FORMAT, "line %u: %s; a config is YAML or JSON text in UTF-8",
            loader->lines_before + count_lines(text, parser->problem_offset) + 1, parser->problem);

    pm4k_error_set(loader->error, PM4K_ERR_FORMAT, "not valid YAML or JSON: %s", parser->problem);
    if (parser->context)
        pm4k_error_append(loader->error, " %s from line %u", parser->context,
                          get_location(loader, parser->context_mark).line);
    const char *advice =
        suggest_syntax_fix(text, size, get_byte_offset(text, size, parser->problem_mark));
    if (advice)
        pm4k_error_append(loader->error, "; %s", advice);
    return locate_error(PM4K_ERR_FORMAT, get_location(loader, parser->problem_mark), loader->error);
}

static enum pm4k_status parse_chunk(struct loader *loader, const char *text, size_t size,
                                    tree_visitor *visit, void *context)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return pm4k_fail_memory(loader->error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    enum pm4k_status status = PM4K_OK;
    for (bool ended = false; status == PM4K_OK && !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            status = fail_syntax(loader, &parser, text, size);
            break;
        }
        status = handle_event(loader, &event);
        if (event.type == YAML_DOCUMENT_END_EVENT && loader->tree.node_count &&
            loader->tree.nodes[0].kind != NODE_NULL)
            status = visit(context, &loader->tree, loader->error);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return status;
}

/* YAML requires "---" between documents, so JSON lines are parsed as separate chunks. A chunk ends
 * before a line that starts with "{" and follows a "}". */
static size_t measure_chunk(const char *text, size_t size)
{
    char last = '\0';
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '{' && last == '}' && text[i - 1] == '\n')
            return i;
        if ((unsigned char)text[i] > ' ')
            last = text[i];
    }
    return size;
}

/* Returns the closing quote of the string whose content starts at `cursor`, or the end of the line.
 * Replaces its UTF-16 surrogate escapes with U+FFFD; no name has such a character. */
static char *replace_surrogates(char *cursor)
{
    for (; *cursor && !strchr("\"\r\n", *cursor); cursor++) {
        if (*cursor != '\\' || !cursor[1])
            continue;
        cursor++;
        if (*cursor == 'u' && strspn(cursor + 1, "dD") && strspn(cursor + 2, "89abcdefABCDEF") &&
            strspn(cursor + 3, "0123456789abcdefABCDEF") >= 2)
            memcpy(cursor + 1, (char[]){'F', 'F', 'F', 'D'}, 4);
    }
    return cursor;
}

/* Rewrites the valid JSON that libyaml rejects: surrogate escapes, and a line break between a key
 * and its colon. Preserves line numbers. */
static void normalize_json(char *text)
{
    text += strspn(text, " \t\r\n");
    if (*text != '{' && *text != '[')
        return;
    while ((text = strchr(text, '"'))) {
        text = replace_surrogates(text + 1);
        if (*text != '"')
            continue;
        size_t gap = strspn(++text, " \t\r\n");
        if (gap && text[gap] == ':') {
            memmove(text + 1, text, gap);
            *text = ':';
        }
    }
}

enum pm4k_status pm4k_visit_documents(char *text, size_t size, tree_visitor *visit, void *context,
                                      struct pm4k_error *error)
{
    /* libyaml needs quadratic time for %TAG directives before it returns the first event. */
    unsigned directive_count = 0;
    for (const char *offset = text; (offset = strstr(offset, "%TAG")); offset++)
        if (++directive_count > MAX_TAG_DIRECTIVES)
            return pm4k_fail(error, PM4K_ERR_FORMAT, "a config may have at most %d %%TAG lines",
                             MAX_TAG_DIRECTIVES);

    normalize_json(text);
    struct loader loader = {.error = error};
    enum pm4k_status status = PM4K_OK;
    for (size_t offset = 0; status == PM4K_OK && offset < size;) {
        size_t chunk_size = measure_chunk(text + offset, size - offset);
        status = parse_chunk(&loader, text + offset, chunk_size, visit, context);
        loader.lines_before += count_lines(text + offset, chunk_size);
        offset += chunk_size;
    }
    free(loader.tree.nodes);
    free(loader.tree.text);
    return status;
}
