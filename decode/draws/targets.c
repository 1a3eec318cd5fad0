/* Reads the color and depth targets of a draw. */
#include "formats/base/bits.h"
#include "inspector.h"

#include <stdio.h>

#define FIND(...) pm4k_find_register_field(chip, __VA_ARGS__)

/* Before gfx9, `width` and `height` are a pitch and a slice size, in tiles of 8 by 8 pixels. */
static struct target_registers find_color_registers(const struct pm4k_chip *chip, unsigned slot)
{
    const bool has_size = chip->generation >= PM4K_GFX9;
    return (struct target_registers){
        .address = {FIND(nullptr, "CB_COLOR%u_BASE", slot),
                    FIND(nullptr, "CB_COLOR%u_BASE_EXT", slot)},
        .format = FIND("FORMAT", "CB_COLOR%u_INFO", slot),
        .format_details = {FIND("NUMBER_TYPE", "CB_COLOR%u_INFO", slot),
                           FIND("COMP_SWAP", "CB_COLOR%u_INFO", slot)},
        .width = has_size ? FIND("MIP0_WIDTH", "CB_COLOR%u_ATTRIB2", slot)
                          : FIND("TILE_MAX", "CB_COLOR%u_PITCH", slot),
        .height = has_size ? FIND("MIP0_HEIGHT", "CB_COLOR%u_ATTRIB2", slot)
                           : FIND("TILE_MAX", "CB_COLOR%u_SLICE", slot),
        .level =
            FIND("MIP_LEVEL", "CB_COLOR%u_VIEW%s", slot, chip->generation >= PM4K_GFX12 ? "2" : ""),
        .sample_count = FIND(chip->generation >= PM4K_GFX11 ? "NUM_FRAGMENTS" : "NUM_SAMPLES",
                             "CB_COLOR%u_ATTRIB", slot)};
}

static struct target_registers find_depth_registers(const struct pm4k_chip *chip)
{
    const bool has_size = chip->generation >= PM4K_GFX9;
    const char *suffix = chip->generation >= PM4K_GFX10 ? "_XY" : "";
    return (struct target_registers){
        .address = {FIND(nullptr, "DB_Z_WRITE_BASE"), FIND(nullptr, "DB_Z_WRITE_BASE_HI")},
        .format = FIND("FORMAT", "DB_Z_INFO"),
        .format_details = {FIND("FORMAT", "DB_STENCIL_INFO")},
        .width = FIND(has_size ? "X_MAX" : "PITCH_TILE_MAX", "DB_DEPTH_SIZE%s", suffix),
        .height = FIND(has_size ? "Y_MAX" : "HEIGHT_TILE_MAX", "DB_DEPTH_SIZE%s", suffix),
        .level = FIND("MIPID", "DB_DEPTH_VIEW%s", chip->generation >= PM4K_GFX12 ? "1" : ""),
        .sample_count = FIND("NUM_SAMPLES", "DB_Z_INFO")};
}

void pm4k_inspector_init_targets(struct draw_inspector *inspector)
{
    const struct pm4k_chip *chip = inspector->chip;
    for (unsigned slot = 0; slot < MAX_COLOR_TARGETS; slot++)
        inspector->targets[slot] = find_color_registers(chip, slot);
    inspector->targets[MAX_COLOR_TARGETS] = find_depth_registers(chip);
    inspector->stencil_address[0] = FIND(nullptr, "DB_STENCIL_WRITE_BASE");
    inspector->stencil_address[1] = FIND(nullptr, "DB_STENCIL_WRITE_BASE_HI");
    inspector->target_mask = FIND(nullptr, "CB_TARGET_MASK");
}

static void read_size(const struct draw_inspector *inspector, const struct pm4k_state *state,
                      const struct target_registers *registers, struct draw_target *target)
{
    const int64_t width = read_field(state, registers->width);
    const int64_t height = read_field(state, registers->height);
    const int64_t level = read_zeroed_field(state, registers->level);
    if (width == UNKNOWN_VALUE || height == UNKNOWN_VALUE || level == UNKNOWN_VALUE) {
        target->width = target->height = UNKNOWN_VALUE;
    } else if (inspector->chip->generation >= PM4K_GFX9) {
        target->width = pm4k_max((width + 1) >> level, 1);
        target->height = pm4k_max((height + 1) >> level, 1);
    } else {
        target->width = 8 * (width + 1);
        target->height = 8 * (height + 1) / (target->slot == UNKNOWN_VALUE ? 1 : width + 1);
    }
}

static void add_target(struct draw_inspector *inspector, const struct pm4k_state *state,
                       size_t index, int64_t format)
{
    const struct target_registers *registers = &inspector->targets[index];
    const int64_t details[2] = {read_zeroed_field(state, registers->format_details[0]),
                                read_zeroed_field(state, registers->format_details[1])};
    const int64_t log2_samples = read_zeroed_field(state, registers->sample_count);
    struct draw_target *target = &inspector->draw.targets[inspector->draw.target_count++];
    *target = (struct draw_target){
        .address = read_address(state, format ? registers->address : inspector->stencil_address),
        .sample_count = log2_samples == UNKNOWN_VALUE ? UNKNOWN_VALUE : 1 << log2_samples,
        .format = (details[0] | details[1]) < 0 ? UNKNOWN_VALUE
                                                : format | details[0] << 8 | details[1] << 16,
        .slot = index < MAX_COLOR_TARGETS ? (int64_t)index : UNKNOWN_VALUE};
    read_size(inspector, state, registers, target);
}

void pm4k_inspector_read_targets(struct draw_inspector *inspector, const struct draw_site *site)
{
    const struct pm4k_state *state = site->state;
    struct draw *draw = &inspector->draw;
    draw->target_count = 0;
    draw->has_unknown_targets = false;
    if (!(site->packet->op->flags & PM4K_OP_DRAW))
        return;
    const int64_t mask = read_field(state, inspector->target_mask);
    for (size_t slot = 0; slot < MAX_COLOR_TARGETS; slot++) {
        const int64_t format = read_zeroed_field(state, inspector->targets[slot].format);
        if (format > 0)
            add_target(inspector, state, slot, format);
        else if (format == UNKNOWN_VALUE && (mask == UNKNOWN_VALUE || mask >> 4 * slot & 0xF))
            draw->has_unknown_targets = true;
    }
    const struct target_registers *depth = &inspector->targets[MAX_COLOR_TARGETS];
    const int64_t format = read_zeroed_field(state, depth->format);
    if (format == UNKNOWN_VALUE)
        draw->has_unknown_targets = true;
    else if (format || read_zeroed_field(state, depth->format_details[0]) > 0)
        add_target(inspector, state, MAX_COLOR_TARGETS, format);
}

/* Returns the name of a value of CB_COLOR0_INFO without its first word, or null. */
static const char *get_color_value_name(const struct pm4k_chip *chip, const char *field_name,
                                        uint32_t value)
{
    const struct pm4k_register *reg = pm4k_register_find(chip, "CB_COLOR0_INFO");
    const struct pm4k_field *field = reg ? pm4k_register_find_field(reg, field_name) : nullptr;
    const char *name = field ? pm4k_field_get_value_name(field, value, nullptr) : nullptr;
    return name ? strchr(name, '_') + 1 : nullptr;
}

const char *pm4k_target_format_name(const struct pm4k_chip *chip, const struct draw_target *target,
                                    char text[FORMAT_NAME_SIZE])
{
    static const char depth_names[][12] = {"", "D16_UNORM", "D24_UNORM", "D32_SFLOAT"};
    /* By channel count and COMP_SWAP */
    static const char components[4][4][5] = {{"R", "G", "B", "A"},
                                             {"RG", "RA", "GR", "AR"},
                                             {"RGB", "RGA", "BGR", "AGR"},
                                             {"RGBA", "BGRA", "ABGR", "ARGB"}};
    if (target->format == UNKNOWN_VALUE)
        return nullptr;
    const uint32_t base = target->format & 0xFF;
    const uint32_t detail = target->format >> 8 & 0xFF;
    if (target->slot == UNKNOWN_VALUE) {
        snprintf(text, FORMAT_NAME_SIZE, "%s%s%s", depth_names[base & 3], base && detail ? "_" : "",
                 detail ? "S8_UINT" : "");
        return text;
    }
    const struct pixel_format format = {get_color_value_name(chip, "FORMAT", base),
                                        get_color_value_name(chip, "NUMBER_TYPE", detail)};
    if (!format.layout || !format.number_type)
        return nullptr;
    const unsigned channel_count = pm4k_count_format_channels(format.layout);
    pm4k_write_format_name(
        format, components[channel_count ? channel_count - 1 : 0][target->format >> 16 & 3], text);
    return text;
}
