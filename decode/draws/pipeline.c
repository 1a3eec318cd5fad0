/* Converts register fields to the terms of graphics APIs. */
#include "pipeline.h"

#include "formats/base/bits.h"
#include "formats/base/io/put.h"
#include "registers.h"

#include <stdarg.h>
#include <stdio.h>

struct describer {
    const struct pm4k_chip *chip;
    const struct pm4k_state *state;
    struct properties *properties;
    struct property *property;
};

#define FIND(...) pm4k_find_register_field(describer->chip, __VA_ARGS__)
#define READ(...) read_field(describer->state, FIND(__VA_ARGS__))
#define READ_ZEROED(...) read_zeroed_field(describer->state, FIND(__VA_ARGS__))
#define APPEND(...) append_text(describer->property, __VA_ARGS__)
#define GET_NAME(names, value) \
    ((uint64_t)(value) < PM4K_COUNT(names) && *(names)[value] ? (names)[value] : "unknown")

static const char comparisons[][20] = {
    "never", "less", "equal", "less or equal", "greater", "not equal", "greater or equal",
    "always"};

PM4K_PRINTF(2, 3) static void append_text(struct property *property, const char *format, ...)
{
    const size_t length = strlen(property->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(property->text + length, sizeof property->text - length, format, arguments);
    va_end(arguments);
}

static void append_number(struct property *property, const char *prefix, double value)
{
    char printed[48];
    char text[48 + PUT_SLACK];
    snprintf(printed, sizeof printed, "%g", value);
    *pm4k_put_float_text(text, printed) = '\0';
    append_text(property, "%s%s", prefix, text);
}

/* Begins a property. If `value` is unknown, so is the property, and the result is false. */
static bool begin_property(struct describer *describer, const char *name, int64_t value)
{
    describer->property = &describer->properties->items[describer->properties->count++];
    *describer->property = (struct property){};
    snprintf(describer->property->name, sizeof describer->property->name, "%s", name);
    if (value < 0)
        APPEND("unknown");
    return value >= 0;
}

/* Appends the name of the field's value in lower case, without its first word. */
static void append_value_name(struct describer *describer, const char *prefix,
                              const char *register_name, const char *field_name)
{
    const int64_t value = READ_ZEROED(field_name, "%s", register_name);
    const struct pm4k_register *reg = pm4k_register_find(describer->chip, register_name);
    const struct pm4k_field *field = reg ? pm4k_register_find_field(reg, field_name) : nullptr;
    const char *name =
        field && value >= 0 ? pm4k_field_get_value_name(field, (uint32_t)value, nullptr) : nullptr;
    APPEND("%s", prefix);
    for (name = name && strchr(name, '_') ? strchr(name, '_') + 1 : "unknown"; *name; name++)
        APPEND("%c", *name == '_' ? ' ' : *name >= 'A' && *name <= 'Z' ? *name | 0x20 : *name);
}

static void describe_topology(struct describer *describer, bool is_indexed)
{
    static const char names[][32] = {[1] = "point list",
                                     "line list",
                                     "line strip",
                                     "triangle list",
                                     "triangle fan",
                                     "triangle strip",
                                     [9] = "patch list",
                                     "line list with adjacency",
                                     "line strip with adjacency",
                                     "triangle list with adjacency",
                                     "triangle strip with adjacency",
                                     [17] = "rectangle list",
                                     "line loop",
                                     "quad list",
                                     "quad strip",
                                     "polygon"};
    const int64_t type = READ("PRIM_TYPE", "VGT_PRIMITIVE_TYPE");
    const char *block = describer->chip->generation >= PM4K_GFX10 ? "GE" : "VGT";
    if (begin_property(describer, "topology", type))
        APPEND("%s%s", GET_NAME(names, type),
               is_indexed && READ("RESET_EN", "%s_MULTI_PRIM_IB_RESET_EN", block) > 0
                   ? ", primitive restart"
                   : "");
}

static void describe_viewport(struct describer *describer)
{
    int64_t all_bits = 0;
    float scales[3];
    float offsets[3];
    for (int i = 0; i < 3; i++) {
        const int64_t scale = READ(nullptr, "PA_CL_VPORT_%cSCALE", 'X' + i);
        const int64_t offset = READ(nullptr, "PA_CL_VPORT_%cOFFSET", 'X' + i);
        memcpy(&scales[i], &(uint32_t){(uint32_t)scale}, sizeof *scales);
        memcpy(&offsets[i], &(uint32_t){(uint32_t)offset}, sizeof *offsets);
        all_bits |= scale | offset;
    }
    if (!begin_property(describer, "viewport", all_bits))
        return;
    append_number(describer->property, "x ", offsets[0] - scales[0]);
    append_number(describer->property, ", y ", offsets[1] - scales[1]);
    append_number(describer->property, ", width ", 2 * scales[0]);
    append_number(describer->property, ", height ", 2 * scales[1]);
    const int64_t starts_at_zero = READ("DX_CLIP_SPACE_DEF", "PA_CL_CLIP_CNTL");
    if (starts_at_zero < 0) {
        APPEND(", depth unknown");
        return;
    }
    append_number(describer->property, ", depth ", offsets[2] - (starts_at_zero ? 0 : scales[2]));
    append_number(describer->property, " to ", offsets[2] + scales[2]);
}

static void describe_scissor(struct describer *describer)
{
    const int64_t left = READ("TL_X", "PA_SC_VPORT_SCISSOR_0_TL");
    const int64_t top = READ("TL_Y", "PA_SC_VPORT_SCISSOR_0_TL");
    const int64_t right = READ("BR_X", "PA_SC_VPORT_SCISSOR_0_BR");
    const int64_t bottom = READ("BR_Y", "PA_SC_VPORT_SCISSOR_0_BR");
    const int is_inclusive = describer->chip->generation >= PM4K_GFX12;
    if (begin_property(describer, "scissor", left | top | right | bottom))
        APPEND("x %d, y %d, width %d, height %d", (int)left, (int)top,
               (int)(right - left) + is_inclusive, (int)(bottom - top) + is_inclusive);
}

static void describe_rasterizer(struct describer *describer)
{
    static const char cull_modes[][16] = {"none", "front", "back", "front and back"};
    static const char polygon_modes[][8] = {"point", "line", "fill"};
#define READ_MODE(field) READ(field, "PA_SU_SC_MODE_CNTL")
    if (!begin_property(describer, "rasterizer", READ_MODE(nullptr)))
        return;
    const int64_t cull_mode = READ_MODE("CULL_FRONT") + 2 * READ_MODE("CULL_BACK");
    const int64_t polygon_mode = READ_MODE("POLY_MODE") ? READ_MODE("POLYMODE_FRONT_PTYPE") : 2;
    const int64_t log2_samples = READ_ZEROED("MSAA_NUM_SAMPLES", "PA_SC_AA_CONFIG");
    APPEND("cull %s, front face %sclockwise, polygon mode %s%s%s", GET_NAME(cull_modes, cull_mode),
           READ_MODE("FACE") ? "" : "counter-", GET_NAME(polygon_modes, polygon_mode),
           READ_MODE("POLY_OFFSET_FRONT_ENABLE") ? ", depth bias" : "",
           READ("DX_RASTERIZATION_KILL", "PA_CL_CLIP_CNTL") > 0 ? ", discard" : "");
    if (log2_samples > 0)
        APPEND(", %d samples", 1 << log2_samples);
#undef READ_MODE
}

static void describe_depth_stencil(struct describer *describer)
{
#define READ_CONTROL(field) READ_ZEROED(field, "DB_DEPTH_CONTROL")
    if (begin_property(describer, "depth", READ_CONTROL(nullptr))) {
        if (READ_CONTROL("Z_ENABLE"))
            APPEND("test %s, write %s", GET_NAME(comparisons, READ_CONTROL("ZFUNC")),
                   READ_CONTROL("Z_WRITE_ENABLE") ? "on" : "off");
        else
            APPEND("off");
        APPEND("%s", READ_CONTROL("DEPTH_BOUNDS_ENABLE") ? ", bounds test" : "");
    }
    if (!begin_property(describer, "stencil", READ_CONTROL(nullptr)))
        return;
    const int64_t face_count =
        READ_CONTROL("STENCIL_ENABLE") * (1 + READ_CONTROL("BACKFACE_ENABLE"));
    APPEND("%s", face_count ? "" : "off");
    for (int is_back = 0; is_back < face_count; is_back++) {
        const int64_t function = READ_CONTROL(is_back ? "STENCILFUNC_BF" : "STENCILFUNC");
        APPEND("%stest %s", is_back ? "; back: " : "", GET_NAME(comparisons, function));
        append_value_name(describer, ", fail ", "DB_STENCIL_CONTROL",
                          is_back ? "STENCILFAIL_BF" : "STENCILFAIL");
        append_value_name(describer, ", depth fail ", "DB_STENCIL_CONTROL",
                          is_back ? "STENCILZFAIL_BF" : "STENCILZFAIL");
        append_value_name(describer, ", pass ", "DB_STENCIL_CONTROL",
                          is_back ? "STENCILZPASS_BF" : "STENCILZPASS");
    }
#undef READ_CONTROL
}

static void describe_blend(struct describer *describer, int slot)
{
    static const char operations[][20] = {"add", "subtract", "min", "max", "reverse subtract"};
    static const char fields[2][3][16] = {{"COLOR_COMB_FCN", "COLOR_SRCBLEND", "COLOR_DESTBLEND"},
                                          {"ALPHA_COMB_FCN", "ALPHA_SRCBLEND", "ALPHA_DESTBLEND"}};
    char name[32];
    char label[8];
    snprintf(name, sizeof name, "CB_BLEND%d_CONTROL", slot);
    snprintf(label, sizeof label, "blend%d", slot & 7);
    if (begin_property(describer, label, READ_ZEROED(nullptr, "%s", name))) {
        const int64_t equation_count = READ_ZEROED("ENABLE", "%s", name) *
                                       (1 + READ_ZEROED("SEPARATE_ALPHA_BLEND", "%s", name));
        APPEND("%s", equation_count ? "" : "off");
        for (int i = 0; i < equation_count; i++) {
            const int64_t operation = READ_ZEROED(fields[i][0], "%s", name);
            APPEND("%s%s", i ? ", alpha " : "", GET_NAME(operations, operation));
            append_value_name(describer, "(source * ", name, fields[i][1]);
            append_value_name(describer, ", destination * ", name, fields[i][2]);
            APPEND(")");
        }
    }
    const int64_t mask = READ(nullptr, "CB_TARGET_MASK");
    APPEND(", write mask %s", mask < 0 ? "unknown" : mask >> 4 * slot & 0xF ? "" : "none");
    for (int i = 0; mask > 0 && i < 4; i++)
        APPEND("%.*s", (int)(mask >> (4 * slot + i) & 1), &"RGBA"[i]);
}

void pm4k_describe_pipeline(const struct pm4k_chip *chip, const struct pm4k_state *state,
                            const struct draw *draw, bool is_dispatch,
                            struct properties *properties)
{
    struct describer *describer = &(struct describer){chip, state, properties, nullptr};
    properties->count = 0;
    if (is_dispatch) {
        int64_t sizes[3];
        for (int i = 0; i < 3; i++)
            sizes[i] = READ("NUM_THREAD_FULL", "COMPUTE_NUM_THREAD_%c", 'X' + i);
        if (begin_property(describer, "workgroup", sizes[0] | sizes[1] | sizes[2]))
            APPEND("%d x %d x %d", (int)sizes[0], (int)sizes[1], (int)sizes[2]);
        return;
    }
    describe_topology(describer, draw->arguments.is_indexed);
    describe_viewport(describer);
    describe_scissor(describer);
    describe_rasterizer(describer);
    describe_depth_stencil(describer);
    for (size_t i = 0; i < draw->target_count; i++)
        if (draw->targets[i].slot != UNKNOWN_VALUE)
            describe_blend(describer, (int)draw->targets[i].slot);
}

void pm4k_describe_sampler(const struct descriptor_layouts *layouts, const uint32_t *words,
                           struct property *property)
{
    static const char filters[][8] = {"none", "nearest", "linear"};
    static const char wrap_modes[][28] = {"repeat",
                                          "mirrored repeat",
                                          "clamp to edge",
                                          "mirror clamp to edge",
                                          "clamp to half border",
                                          "mirror clamp to half border",
                                          "clamp to border",
                                          "mirror clamp to border"};
#define FIELD(name) pm4k_descriptor_read_field(&layouts->kinds[DESCRIPTOR_SAMPLER], words, name)
    *property = (struct property){};
    append_text(property, "mag %s, min %s, mip %s; wrap %s, %s, %s",
                filters[1 + FIELD("XY_MAG_FILTER") % 2], filters[1 + FIELD("XY_MIN_FILTER") % 2],
                GET_NAME(filters, FIELD("MIP_FILTER")), GET_NAME(wrap_modes, FIELD("CLAMP_X")),
                GET_NAME(wrap_modes, FIELD("CLAMP_Y")), GET_NAME(wrap_modes, FIELD("CLAMP_Z")));
    append_number(property, "; LOD ", FIELD("MIN_LOD") / 256.0);
    append_number(property, " to ", FIELD("MAX_LOD") / 256.0);
    if (FIELD("LOD_BIAS"))
        append_number(property, "; bias ", ((int)(FIELD("LOD_BIAS") ^ 0x2000) - 0x2000) / 256.0);
    if (FIELD("MAX_ANISO_RATIO"))
        append_text(property, "; anisotropy %d", 1 << FIELD("MAX_ANISO_RATIO"));
    if (FIELD("DEPTH_COMPARE_FUNC"))
        append_text(property, "; compare %s", GET_NAME(comparisons, FIELD("DEPTH_COMPARE_FUNC")));
    if (FIELD("FORCE_UNNORMALIZED"))
        append_text(property, "; unnormalized");
#undef FIELD
}

static bool is_member_of(const struct pm4k_chip *chip, const char *target_name)
{
    const struct pm4k_chip *target = pm4k_chip_find(target_name);
    return target && !(chip->members & ~target->members);
}

static int64_t convert_granules(int64_t value, int64_t bias, int64_t granule)
{
    return value < 0 || granule < 0 ? UNKNOWN_VALUE : (value + bias) * granule;
}

/* Source of the granules: the kernel descriptor in LLVM's AMDGPUUsage. */
struct shader_usage pm4k_read_shader_usage(const struct pm4k_chip *chip,
                                           const struct pm4k_state *state,
                                           const struct draw_shader *shader)
{
    const struct describer *describer = &(struct describer){.chip = chip, .state = state};
    const bool is_compute = shader->hardware_stage == STAGE_CS;
#define NAME(number)                                                                            \
    "%s_PGM_RSRC" #number "%s%s", is_compute ? "COMPUTE" : "SPI_SHADER", is_compute ? "" : "_", \
        is_compute ? "" : get_hardware_stage_name(shader->hardware_stage)
    const bool is_gfx950 = is_member_of(chip, "gfx950");
    const bool has_wide_granule = shader->wave_size == 32 || is_gfx950 ||
                                  is_member_of(chip, "gfx90a") || is_member_of(chip, "gfx942");
    const int64_t user_low = READ("USER_SGPR", NAME(2));
    const int64_t user_top = READ_ZEROED("USER_SGPR_MSB", NAME(2));
    const int64_t lds_granule = chip->generation == PM4K_GFX6 ? 256 : is_gfx950 ? 1280 : 512;
    return (struct shader_usage){
        .vgpr_count = convert_granules(READ("VGPRS", NAME(1)), 1,
                                       shader->wave_size < 0 ? -1
                                       : has_wide_granule    ? 8
                                                             : 4),
        .sgpr_count =
            convert_granules(READ("SGPRS", NAME(1)), 1, chip->generation < PM4K_GFX10 ? 8 : -1),
        .user_sgpr_count = (user_low | user_top) < 0 ? UNKNOWN_VALUE : user_low | user_top << 5,
        .lds_size = convert_granules(READ("LDS_SIZE", NAME(2)), 0, is_compute ? lds_granule : -1),
        .uses_scratch = READ("SCRATCH_EN", NAME(2))};
#undef NAME
}
