/* Runs yajl with an allocator that turns an allocation failure into a status. */
#include "json_parser.h"
#include "formats/base/bits.h"

#include <stdlib.h>
#include <string.h>

/* Returns the slot that contains `block`, which is a free slot if `block` is null. */
static void **find_block_slot(struct pm4k_json_parser *parser, const void *block)
{
    for (size_t i = 0; i < PM4K_COUNT(parser->blocks); i++)
        if (parser->blocks[i] == block)
            return &parser->blocks[i];
    longjmp(parser->out_of_memory, 1);
}

static void *resize_block(void *context, void *block, size_t size)
{
    struct pm4k_json_parser *parser = context;
    void **slot = find_block_slot(parser, block);
    void *resized = realloc(block, size);
    if (!resized)
        longjmp(parser->out_of_memory, 1);
    return *slot = resized;
}

static void *allocate_block(void *parser, size_t size)
{
    return resize_block(parser, nullptr, size);
}

static void free_block(void *parser, void *block)
{
    *find_block_slot(parser, block) = nullptr;
    free(block);
}

enum pm4k_status pm4k_json_parser_open(struct pm4k_json_parser *parser,
                                       const yajl_callbacks *callbacks, void *context,
                                       struct pm4k_error *error)
{
    yajl_alloc_funcs functions = {allocate_block, resize_block, free_block, parser};
    memset(parser, 0, sizeof *parser);
    if (setjmp(parser->out_of_memory))
        return pm4k_fail_memory(error);
    parser->handle = yajl_alloc(callbacks, &functions, context);
    yajl_config(parser->handle, yajl_allow_comments, 1);
    yajl_config(parser->handle, yajl_allow_multiple_values, 1);
    yajl_config(parser->handle, yajl_dont_validate_strings, 1);
    return PM4K_OK;
}

enum pm4k_status pm4k_json_parser_feed(struct pm4k_json_parser *parser, const void *bytes,
                                       size_t size, yajl_status *result, struct pm4k_error *error)
{
    if (setjmp(parser->out_of_memory))
        return pm4k_fail_memory(error);
    *result = yajl_parse(parser->handle, bytes, size);
    return PM4K_OK;
}

void pm4k_json_parser_release(struct pm4k_json_parser *parser)
{
    for (size_t i = 0; i < PM4K_COUNT(parser->blocks); i++)
        free(parser->blocks[i]);
}
