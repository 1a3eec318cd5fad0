/* The disassembly of several shaders. */
#ifndef PM4KIT_DECODE_DRAWS_LISTING_H
#define PM4KIT_DECODE_DRAWS_LISTING_H

#include "decode/shader/disassembler.h"
#include "draws.h"

/* A zeroed listing is empty. */
struct listing {
    PM4K_VECTOR(struct disassembly_item) items;
    char *text_pool;
};

/* Adds the instructions of `shader`, unless the listing has them. Returns false if allocation
 * fails. */
bool pm4k_listing_add(struct listing *listing, const struct pm4k_gpu *gpu,
                      const struct draw_shader *shader);

/* After PM4K_ERR_UNSUPPORTED the listing is valid, but its texts are null. */
enum pm4k_status pm4k_listing_disassemble(struct listing *listing, const char *library,
                                          struct pm4k_error *error);

/* Returns one item for each instruction of `shader`, or null if it has none in the listing. */
const struct disassembly_item *pm4k_listing_find(const struct listing *listing,
                                                 const struct draw_shader *shader);

/* Returns the text of the instruction, or else its dwords, formatted into `scratch`. */
const char *pm4k_instruction_get_text(const struct disassembly_item *item, char scratch[80]);

void pm4k_listing_release(struct listing *listing);

#endif
