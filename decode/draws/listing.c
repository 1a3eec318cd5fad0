/* Disassembles each distinct shader once, in one child process. */
#include "listing.h"

#include "formats/base/bits.h"

#include <stdio.h>

const struct disassembly_item *pm4k_listing_find(const struct listing *listing,
                                                 const struct draw_shader *shader)
{
    for (size_t i = 0; shader->code && i < listing->items.count; i++)
        if (listing->items.items[i].bytes == shader->code->bytes &&
            listing->items.items[i].is_wave64 == (shader->wave_size != 32))
            return &listing->items.items[i];
    return nullptr;
}

bool pm4k_listing_add(struct listing *listing, const struct pm4k_gpu *gpu,
                      const struct draw_shader *shader)
{
    const struct shader_code *code = shader->code;
    /* The default target of gfx9 is a compute chip, which lacks the graphics instructions. */
    const struct pm4k_chip *chip =
        gpu->chip == pm4k_chip_get_generation(PM4K_GFX9) && gpu->engine != PM4K_ENGINE_COMPUTE
            ? pm4k_chip_find("gfx906")
            : gpu->chip;
    if (!code || pm4k_listing_find(listing, shader))
        return true;
    for (size_t i = 0; i < code->instructions.count; i++) {
        const struct code_instruction *instruction = &code->instructions.items[i];
        if (!pm4k_vector_push(&listing->items,
                              (struct disassembly_item){.chip = chip,
                                                        .bytes = code->bytes + instruction->offset,
                                                        .size = instruction->size,
                                                        .is_wave64 = shader->wave_size != 32}))
            return false;
    }
    return true;
}

enum pm4k_status pm4k_listing_disassemble(struct listing *listing, const char *library,
                                          struct pm4k_error *error)
{
    if (!listing->items.count)
        return PM4K_OK;
    if (listing->items.items->chip->generation < PM4K_GFX8)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED, "LLVM cannot disassemble gfx6 and gfx7");
    return pm4k_disassemble(library, listing->items.items, listing->items.count,
                            &listing->text_pool, error);
}

const char *pm4k_instruction_get_text(const struct disassembly_item *item, char scratch[80])
{
    if (item->text)
        return item->text;
    for (size_t offset = 0, length = 0; offset < item->size; offset += 4)
        length += (size_t)snprintf(scratch + length, 80 - length, "%s 0x%08x",
                                   offset ? "," : ".long", pm4k_load_le32(item->bytes + offset));
    return scratch;
}

void pm4k_listing_release(struct listing *listing)
{
    free(listing->items.items);
    free(listing->text_pool);
}
