/* Finds the shaders of a draw or dispatch, and its resource at the address of a page fault. */
#include "bindings.h"
#include "analysis.h"
#include "formats/base/bits.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A shader is named after its address register. From gfx9 on, HS has that of LS, and GS that of ES.
 */
static void name_shader(struct pm4k_shader *shader, const struct pm4k_chip *chip,
                        enum hardware_stage stage)
{
    const bool is_merged =
        chip->generation >= PM4K_GFX9 && (stage == STAGE_HS || stage == STAGE_GS);
    const char *name = get_hardware_stage_name(stage - is_merged);
    for (size_t i = 0; i < 2; i++)
        shader->stage[i] = (char)pm4k_to_upper(name[i]);
}

/* A log without the preamble has only the low register. */
static bool read_partial_address(struct pm4k_shader *shader, const struct pm4k_state *state,
                                 const struct pm4k_chip *chip)
{
    char name[32] = "COMPUTE_PGM_LO";
    if (*shader->stage != 'C')
        snprintf(name, sizeof name, "SPI_SHADER_PGM_LO_%s", shader->stage);
    const struct pm4k_register *reg = pm4k_register_find(chip, name);
    return reg && pm4k_hang_get_register_address(state, chip, reg, &shader->address,
                                                 &shader->has_high_bits);
}

void pm4k_hang_copy_shaders(struct pm4k_hang_draw *result, const struct draw *draw,
                            const struct pm4k_state *state, const struct pm4k_chip *chip)
{
    for (size_t i = 0; i < draw->shader_count && result->shader_count < PM4K_COUNT(result->shaders);
         i++) {
        const struct draw_shader *source = &draw->shaders[i];
        struct pm4k_shader shader = {.has_high_bits = true,
                                     .address = (uint64_t)source->address,
                                     .api_stage = source->stage};
        name_shader(&shader, chip, source->hardware_stage);
        if (source->code && source->code->status == CODE_COMPLETE) {
            shader.size = source->code->size;
            shader.hash = source->code->hash;
        }
        if (source->address != UNKNOWN_VALUE ||
            (!source->part && read_partial_address(&shader, state, chip)))
            result->shaders[result->shader_count++] = shader;
    }
}

/* Returns true if the range replaces `fault->resource`, whose name the caller then sets. */
static bool offer_range(struct pm4k_page_fault *fault, const struct pm4k_packet *packet,
                        int64_t address, uint64_t size, bool is_size_minimum)
{
    return address != UNKNOWN_VALUE &&
           pm4k_hang_offer_resource(fault, &fault->resource,
                                    (struct pm4k_hang_resource){.address = (uint64_t)address,
                                                                .size = size,
                                                                .is_size_minimum = is_size_minimum,
                                                                .draw = *packet});
}

/* Sums the channel widths of a format name such as "B8G8R8A8_UNORM". Returns at least 1. */
static uint64_t get_texel_size(const char *format)
{
    uint64_t bit_count = 0;
    while (format && *format && *format != '_') {
        char *end;
        bit_count += strtoul(format + 1, &end, 10);
        format = end;
    }
    return pm4k_max(bit_count / 8, 1);
}

static void offer_targets(struct pm4k_hang *hang, const struct draw *draw,
                          const struct pm4k_packet *packet)
{
    struct pm4k_hang_resource *resource = &hang->fault.resource;
    for (const struct draw_target *target = draw->targets;
         target < draw->targets + draw->target_count; target++) {
        char text[FORMAT_NAME_SIZE];
        if (target->width <= 0 || target->height <= 0)
            continue;
        const uint64_t size =
            (uint64_t)(target->width * target->height) *
            get_texel_size(pm4k_target_format_name(hang->capture->gpu.chip, target, text));
        if (!offer_range(&hang->fault, packet, target->address, size, true))
            continue;
        if (target->slot == UNKNOWN_VALUE)
            snprintf(resource->name, sizeof resource->name, "depth target");
        else
            snprintf(resource->name, sizeof resource->name, "color target %" PRId64, target->slot);
    }
}

static void name_shader_resource(struct pm4k_hang_resource *resource, const char *kind,
                                 const struct draw_shader *shader)
{
    snprintf(resource->name, sizeof resource->name, "%s of the %s shader at 0x%" PRIx64, kind,
             get_shader_label(shader), (uint64_t)shader->address);
}

void pm4k_hang_offer_bindings(struct pm4k_hang *hang, const struct draw *draw,
                              const struct pm4k_packet *packet)
{
    struct pm4k_page_fault *fault = &hang->fault;
    const struct draw_arguments *arguments = &draw->arguments;
    offer_targets(hang, draw, packet);
    if (arguments->is_indexed && arguments->index_capacity > 0 && arguments->index_size > 0 &&
        offer_range(fault, packet, arguments->index_address,
                    (uint64_t)(arguments->index_capacity * arguments->index_size), false))
        snprintf(fault->resource.name, sizeof fault->resource.name, "index buffer");
    for (const struct draw_shader *shader = draw->shaders;
         shader < draw->shaders + draw->shader_count; shader++)
        if (shader->code && offer_range(fault, packet, shader->address, shader->code->size, false))
            name_shader_resource(&fault->resource, "code", shader);
    for (size_t i = 0; i < draw->resources.count; i++) {
        const struct draw_resource *resource = &draw->resources.items[i];
        const struct descriptor *descriptor = &resource->descriptor;
        if (resource->resolution == RESOLVED && resource->kind != DESCRIPTOR_SAMPLER &&
            !descriptor->is_null &&
            offer_range(fault, packet, descriptor->address, descriptor->size,
                        resource->kind == DESCRIPTOR_IMAGE))
            name_shader_resource(&fault->resource, get_descriptor_kind_name(resource->kind),
                                 resource->shader);
    }
}
