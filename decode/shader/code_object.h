/* Reads the instructions, the functions and the kernel descriptors of an AMDGPU code object. */
#ifndef PM4KIT_DECODE_SHADER_CODE_OBJECT_H
#define PM4KIT_DECODE_SHADER_CODE_OBJECT_H

#include "formats/base/cleanup.h"
#include "formats/base/vector.h"

#include <pm4kit/chips.h>
#include <pm4kit/error.h>

struct code_symbol {
    const char *name;
    uint64_t address;
    bool has_descriptor;     /* it is a kernel, and the members below are valid */
    bool preloads_arguments; /* waves may start PRELOAD_PROLOGUE_SIZE bytes after `address` */
    uint32_t rsrc1, rsrc2;   /* COMPUTE_PGM_RSRC1 and COMPUTE_PGM_RSRC2 */
};

constexpr uint64_t PRELOAD_PROLOGUE_SIZE = 256;

/* Addresses are ELF addresses. Bare instructions start at 0. */
struct code_object {
    const uint8_t *text;
    uint64_t text_address;
    uint64_t text_size;
    PM4K_VECTOR(struct code_symbol) symbols; /* the functions, sorted by address */
    const struct pm4k_chip *chip;            /* null if the target is not known */
    uint64_t load_alignment;
    bool has_pipeline_hash;
    uint64_t pipeline_hash[2];
    struct Elf *elf; /* null for bare instructions */
    void *bytes;
};

/* Parses an ELF file, or wraps any other bytes as bare instructions. Takes ownership of the
 * malloc'd `bytes`, also on failure. */
enum pm4k_status pm4k_code_object_parse(void *bytes, size_t size, struct code_object **result,
                                        struct pm4k_error *error);
void pm4k_code_object_free(struct code_object *object);

PM4K_DEFINE_CLEANUP(struct code_object, pm4k_code_object_free)

/* Returns the last function that starts at or before `address`, or null. */
struct code_symbol *pm4k_code_object_find_symbol(const struct code_object *object,
                                                 uint64_t address);

/* Returns the instruction bytes at `address` and their remaining size, or null. */
static inline const uint8_t *code_object_get_text(const struct code_object *object,
                                                  uint64_t address, size_t *size)
{
    const uint64_t offset = address - object->text_address;
    *size = object->text_size - offset;
    return offset < object->text_size ? object->text + offset : nullptr;
}

#endif
