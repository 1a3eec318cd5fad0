/* Disassembles shader instructions with LLVM, which is loaded at run time in a child process. */
#ifndef PM4KIT_DECODE_SHADER_DISASSEMBLER_H
#define PM4KIT_DECODE_SHADER_DISASSEMBLER_H

#include <pm4kit/chips.h>
#include <pm4kit/error.h>

struct disassembly_item {
    const struct pm4k_chip *chip; /* a single chip or a group, gfx8 or later */
    const uint8_t *bytes;
    uint8_t size;
    bool is_wave64;
    const char *text; /* the result; null if LLVM cannot decode the instruction */
};

/* Disassembles one instruction per item. `library` is the path of libLLVM, or null to search for
 * it. The texts point into `*text_pool`, which the caller frees. Returns PM4K_ERR_UNSUPPORTED if
 * LLVM is not installed or does not support a target. */
enum pm4k_status pm4k_disassemble(const char *library, struct disassembly_item *items, size_t count,
                                  char **text_pool, struct pm4k_error *error);

#endif
