/* Finds the active shader stages of a draw, their code, and their initial SGPRs. */
#include "formats/base/bits.h"
#include "inspector.h"

#define FIND(...) pm4k_find_register_field(chip, __VA_ARGS__)

constexpr unsigned MERGED_SYSTEM_SGPR_COUNT = 8;
constexpr uint32_t CS_W32_EN = 1 << 15;

/* From gfx9 on, LS is merged into HS and ES into GS. The merged stage has the code address of the
 * first and the resource registers of the second. */
static struct stage_registers find_graphics_registers(const struct pm4k_chip *chip,
                                                      enum hardware_stage stage)
{
    const bool is_merged =
        chip->generation >= PM4K_GFX9 && (stage == STAGE_HS || stage == STAGE_GS);
    const char *name = get_hardware_stage_name(stage);
    const char *first_name = get_hardware_stage_name(stage - is_merged);
    const char *pointer = chip->generation >= PM4K_GFX11 ? "PGM" : "USER_DATA_ADDR";
    return (struct stage_registers){
        .address = {FIND(nullptr, "SPI_SHADER_PGM_LO_%s", first_name),
                    FIND(nullptr, "SPI_SHADER_PGM_HI_%s", first_name)},
        .is_wave32 = stage == STAGE_PS ? FIND("PS_W32_EN", "SPI_PS_IN_CONTROL")
                                       : FIND(stage == STAGE_HS   ? "HS_W32_EN"
                                              : stage == STAGE_GS ? "GS_W32_EN"
                                                                  : "VS_W32_EN",
                                              "VGT_SHADER_STAGES_EN"),
        .user_sgpr_count = {FIND("USER_SGPR", "SPI_SHADER_PGM_RSRC2_%s", name),
                            FIND("USER_SGPR_MSB", "SPI_SHADER_PGM_RSRC2_%s", name)},
        .first_user_data = FIND(nullptr, "SPI_SHADER_USER_DATA_%s_0",
                                chip->generation == PM4K_GFX9 ? first_name : name),
        .first_sgprs = {FIND(nullptr, "SPI_SHADER_%s_LO_%s", pointer, name),
                        FIND(nullptr, "SPI_SHADER_%s_HI_%s", pointer, name)},
        .is_merged = is_merged};
}

void pm4k_inspector_init_shaders(struct draw_inspector *inspector)
{
    const struct pm4k_chip *chip = inspector->chip;
    struct shader_registers *registers = &inspector->shaders;
    for (enum hardware_stage stage = 0; stage < STAGE_CS; stage++)
        registers->stages[stage] = find_graphics_registers(chip, stage);
    registers->has_tessellation = FIND("HS_EN", "VGT_SHADER_STAGES_EN");
    registers->has_geometry = FIND("GS_EN", "VGT_SHADER_STAGES_EN");
    registers->is_ngg = FIND("PRIMGEN_EN", "VGT_SHADER_STAGES_EN");
    registers->stages[STAGE_CS] = (struct stage_registers){
        .address = {FIND(nullptr, "COMPUTE_PGM_LO"), FIND(nullptr, "COMPUTE_PGM_HI")},
        .user_sgpr_count = {FIND("USER_SGPR", "COMPUTE_PGM_RSRC2")},
        .first_user_data = FIND(nullptr, "COMPUTE_USER_DATA_0")};
}

static struct node_value make_register_value(int64_t value, int user_data_index)
{
    return (struct node_value){(uint32_t)value, value == UNKNOWN_VALUE ? NOT_CAPTURED : RESOLVED,
                               (int8_t)user_data_index, UNKNOWN_VALUE};
}

static void read_initial_sgprs(const struct stage_registers *registers,
                               const struct pm4k_state *state, struct node_value sgprs[SGPR_COUNT])
{
    const int64_t low = read_field(state, registers->user_sgpr_count[0]);
    const int64_t top = read_zeroed_field(state, registers->user_sgpr_count[1]);
    const bool is_known = (low | top) >= 0;
    const unsigned first = registers->is_merged ? MERGED_SYSTEM_SGPR_COUNT : 0;
    for (unsigned i = 0; i < SGPR_COUNT; i++) {
        sgprs[i] = make_register_value(UNKNOWN_VALUE, -1);
        sgprs[i].resolution = is_known ? RUN_TIME : NOT_CAPTURED;
    }
    for (unsigned i = 0; registers->is_merged && i < 2; i++)
        sgprs[i] = make_register_value(read_field(state, registers->first_sgprs[i]), -1);
    for (unsigned i = 0; is_known && i < pm4k_min(low | top << 5, 32); i++) {
        struct register_field user_data = registers->first_user_data;
        user_data.address += i;
        sgprs[first + i] = make_register_value(read_field(state, user_data), (int)i);
    }
}

static struct dataflow *get_dataflow(struct draw_inspector *inspector, struct shader_code *code,
                                     bool is_wave64)
{
    struct dataflow **dataflow = &code->dataflows[is_wave64];
    if (*dataflow)
        return *dataflow;
    *dataflow =
        pm4k_dataflow_build(code, inspector->chip->generation, is_wave64, &inspector->cache.budget);
    if (*dataflow)
        inspector->cache.byte_count += sizeof **dataflow +
                                       (*dataflow)->nodes.capacity * sizeof(struct node) +
                                       (*dataflow)->uses.capacity * sizeof(struct descriptor_use);
    return *dataflow;
}

/* Adds the shader, and the parts that it jumps to, such as the main part after a prolog. */
static bool add_shader(struct draw_inspector *inspector, const struct draw_site *site,
                       struct draw_shader shader, bool finds_resources)
{
    struct draw *draw = &inspector->draw;
    struct node_value sgprs[SGPR_COUNT];
    for (; shader.part < MAX_SHADER_PARTS; shader.part++) {
        struct shader_code *code = nullptr;
        if (shader.address != UNKNOWN_VALUE &&
            !pm4k_code_cache_read(&inspector->cache, &site->memory, (uint64_t)shader.address,
                                  &code))
            return false;
        shader.code = code;
        draw->shaders[draw->shader_count++] = shader;
        if (!code || code->status != CODE_COMPLETE)
            break;
        if (!finds_resources && !code->has_jump)
            return true;
        if (shader.part == 0)
            read_initial_sgprs(&inspector->shaders.stages[shader.hardware_stage], site->state,
                               sgprs);
        const struct dataflow *dataflow = get_dataflow(inspector, code, shader.wave_size != 32);
        if (!dataflow ||
            !pm4k_inspector_evaluate(inspector, site, dataflow, shader.address, sgprs) ||
            (finds_resources && !pm4k_inspector_add_resources(
                                    inspector, dataflow, &draw->shaders[draw->shader_count - 1])))
            return false;
        draw->has_unknown_resources |= dataflow->is_incomplete;
        if (!dataflow->has_jump)
            return true;
        const struct node_value *values = inspector->values.items;
        const struct node_value low = values[dataflow->jump_address[0]];
        const struct node_value high = values[dataflow->jump_address[1]];
        shader.address_low = UNKNOWN_VALUE;
        shader.address = low.resolution == RESOLVED && high.resolution == RESOLVED
                             ? (int64_t)(high.value & 0xFFFF) << 32 | low.value
                             : UNKNOWN_VALUE;
        for (unsigned i = 0; i < SGPR_COUNT; i++)
            sgprs[i] = values[dataflow->jump_sgprs[i]];
    }
    draw->has_unknown_resources = true;
    return true;
}

/* Sets the API stage that each active hardware stage runs. A merged stage is named after its last
 * API stage. Returns false if VGT_SHADER_STAGES_EN is unknown. */
static bool find_api_stages(const struct draw_inspector *inspector, const struct draw_site *site,
                            const char *names[STAGE_COUNT])
{
    const struct shader_registers *registers = &inspector->shaders;
    const enum pm4k_generation generation = inspector->chip->generation;
    const int64_t has_tessellation = read_zeroed_field(site->state, registers->has_tessellation);
    const int64_t has_geometry = read_zeroed_field(site->state, registers->has_geometry);
    const int64_t is_ngg =
        generation >= PM4K_GFX11 ? 1 : read_zeroed_field(site->state, registers->is_ngg);
    names[STAGE_PS] = "ps";
    if ((has_tessellation | has_geometry | is_ngg) < 0)
        return false;
    const char *vertex_stage = has_tessellation ? "tes" : "vs";
    names[STAGE_LS] = has_tessellation && generation < PM4K_GFX9 ? "vs" : nullptr;
    names[STAGE_HS] = has_tessellation ? "tcs" : nullptr;
    names[STAGE_ES] = has_geometry && generation < PM4K_GFX9 ? vertex_stage : nullptr;
    names[STAGE_GS] = site->packet->op->flags & PM4K_OP_MESH ? "ms"
                      : has_geometry                         ? "gs"
                      : is_ngg                               ? vertex_stage
                                                             : nullptr;
    names[STAGE_VS] = is_ngg ? nullptr : has_geometry ? "copy" : vertex_stage;
    return true;
}

static int64_t read_wave_size(const struct draw_inspector *inspector, const struct draw_site *site,
                              enum hardware_stage stage)
{
    const struct pm4k_packet *packet = site->packet;
    if (inspector->chip->generation < PM4K_GFX10)
        return 64;
    const int64_t is_wave32 =
        stage != STAGE_CS
            ? read_zeroed_field(site->state, inspector->shaders.stages[stage].is_wave32)
        : pm4k_packet_is_dword_captured(packet, packet->dword_count - 1)
            ? (packet->words[packet->dword_count - 1] & CS_W32_EN) != 0
            : UNKNOWN_VALUE;
    return is_wave32 == UNKNOWN_VALUE ? UNKNOWN_VALUE : is_wave32 ? 32 : 64;
}

bool pm4k_inspector_read_shaders(struct draw_inspector *inspector, const struct draw_site *site,
                                 bool finds_resources)
{
    struct draw *draw = &inspector->draw;
    const char *names[STAGE_COUNT] = {};
    bool has_stage_names = true;
    draw->shader_count = draw->resources.count = 0;
    draw->has_unknown_resources = false;
    if (site->packet->op->flags & PM4K_OP_DISPATCH)
        names[STAGE_CS] = "cs";
    else
        has_stage_names = find_api_stages(inspector, site, names);
    for (enum hardware_stage stage = 0; stage < STAGE_COUNT; stage++) {
        const struct stage_registers *registers = &inspector->shaders.stages[stage];
        /* Without the enables, any stage whose address was written may be active. */
        const bool is_candidate =
            !has_stage_names && stage < STAGE_PS &&
            (inspector->chip->generation < PM4K_GFX9 || (stage != STAGE_LS && stage != STAGE_ES)) &&
            read_field(site->state, registers->address[0]) != UNKNOWN_VALUE;
        if ((names[stage] || is_candidate) &&
            !add_shader(
                inspector, site,
                (struct draw_shader){.address = read_address(site->state, registers->address),
                                     .address_low = read_field(site->state, registers->address[0]),
                                     .stage = names[stage],
                                     .wave_size = read_wave_size(inspector, site, stage),
                                     .hardware_stage = stage},
                finds_resources))
            return false;
    }
    return true;
}
