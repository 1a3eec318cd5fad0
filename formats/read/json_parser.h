/* Wraps yajl, which does not check its allocations. The parser accepts comments, several top-level
 * values, and strings that are not valid UTF-8. */
#ifndef PM4KIT_FORMATS_READ_JSON_PARSER_H
#define PM4KIT_FORMATS_READ_JSON_PARSER_H

#include <pm4kit/error.h>

#include <setjmp.h>
#include <yajl/yajl_parse.h>

/* yajl has no limits. It buffers an incomplete token, and scans it again for each input chunk. */
constexpr int JSON_MAX_TOKEN = 4 << 20;
constexpr int JSON_MAX_DEPTH = 64;

/* Must not be moved while it is open. */
struct pm4k_json_parser {
    yajl_handle handle;
    jmp_buf out_of_memory;
    void *blocks[16]; /* yajl's live allocations */
};

/* The caller releases the parser, also after a failure. */
enum pm4k_status pm4k_json_parser_open(struct pm4k_json_parser *parser,
                                       const yajl_callbacks *callbacks, void *context,
                                       struct pm4k_error *error);

/* Fails only if allocation fails. Stores yajl's status in `result`. */
enum pm4k_status pm4k_json_parser_feed(struct pm4k_json_parser *parser, const void *bytes,
                                       size_t size, yajl_status *result, struct pm4k_error *error);
void pm4k_json_parser_release(struct pm4k_json_parser *parser);

#endif
