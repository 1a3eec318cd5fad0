/* Buffers the assembler's result for its sink. */
#include "assembly.h"
#include "formats/base/error.h"

#include <inttypes.h>

enum pm4k_status pm4k_asm_flush(struct assembly *assembly)
{
    size_t size = assembly->output_size;
    assembly->output_size = 0;
    return assembly->sink->write(assembly->sink->context, assembly->output, size,
                                 assembly->lexer.error);
}

enum pm4k_status pm4k_asm_emit(struct assembly *assembly, const void *bytes, size_t size,
                               uint32_t repeat, struct asm_location location)
{
    assembly->total_size += (uint64_t)size * repeat;
    if (assembly->total_size > assembly->options.max_size) {
        (void)pm4k_fail_with_hint(assembly->lexer.error, PM4K_ERR_LIMIT, PM4K_HINT_MAX_SIZE,
                                  "the result exceeds the limit of %" PRIu64 " bytes",
                                  assembly->options.max_size);
        pm4k_asm_prefix_location(&assembly->lexer, location);
        return PM4K_ERR_LIMIT;
    }
    for (; repeat; repeat--) {
        if (size > sizeof assembly->output - assembly->output_size)
            PM4K_TRY(pm4k_asm_flush(assembly));
        memcpy(assembly->output + assembly->output_size, bytes, size);
        assembly->output_size += size;
    }
    return PM4K_OK;
}
