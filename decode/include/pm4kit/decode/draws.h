/* Writes the draws and dispatches of a capture, with their targets, shaders and resources. */
#ifndef PM4KIT_DECODE_DRAWS_H
#define PM4KIT_DECODE_DRAWS_H

#include <pm4kit/decode/walker.h>
#include <pm4kit/write/output.h>

PM4K_BEGIN_API

struct pm4k_draw_options {
    enum pm4k_format format;
    const char *file;         /* the "file" member of JSON records; may be NULL */
    const char *llvm_library; /* the path of libLLVM; NULL to search for it */
    /* If not NULL, pm4k_write_draw sets it when it writes shaders without their disassembly. */
    struct pm4k_error *disassembly_error;
};

/* For both functions, `walker` must be at its start, and must follow calls. `options` may be NULL.
 */

/* Writes one row for each draw and dispatch, grouped by render pass. */
enum pm4k_status pm4k_write_draw_list(struct pm4k_output *output, struct pm4k_walker *walker,
                                      const struct pm4k_draw_options *options,
                                      struct pm4k_error *error);

/* Writes one draw or dispatch in full. Forks a child process to disassemble its shaders. */
enum pm4k_status pm4k_write_draw(struct pm4k_output *output, struct pm4k_walker *walker,
                                 uint64_t draw_index, const struct pm4k_draw_options *options,
                                 struct pm4k_error *error);

PM4K_END_API

#endif
