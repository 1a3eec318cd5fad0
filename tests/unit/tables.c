/* Expected values come from aqlprofile's tables, Mesa's captures and the kernel's headers. */
#include "formats/base/bits.h"
#include "formats/tables/chip_names.h"
#include "formats/tables/fields.h"
#include "support.h"

#include <pm4kit/blocks.h>
#include <pm4kit/decode/walker.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct pm4k_chip *find_chip(const char *name)
{
    const struct pm4k_chip *chip = pm4k_chip_find(name);
    cr_assert_not_null(chip, "%s", name);
    return chip;
}

static const struct pm4k_register *find_register(const char *chip, const char *name)
{
    const struct pm4k_register *reg = pm4k_register_find(find_chip(chip), name);
    cr_assert_not_null(reg, "%s on %s", name, chip);
    return reg;
}

/* Calls `check` with the cells of each row of a TSV file. Returns the row count. */
static size_t check_each_row(const char *path, void (*check)(char **cells))
{
    char *text = read_file(path, nullptr);
    char *remaining = strchr(text, '\n') + 1;
    size_t row_count = 0;
    for (char *line; (line = strsep(&remaining, "\n")) && *line; row_count++) {
        char *cells[16];
        for (size_t i = 0; i < PM4K_COUNT(cells); i++)
            cells[i] = strsep(&line, "\t");
        check(cells);
    }
    free(text);
    return row_count;
}

static uint32_t parse_number(const char *text)
{
    return (uint32_t)strtoul(text, nullptr, 0);
}

static void check_topology(char **cells)
{
    const struct pm4k_chip *chip = find_chip(cells[0]);
    cr_expect_eq(strcmp(chip->name, cells[0]), 0, "%s", cells[0]);
    cr_expect_eq(chip->topology.xcc_count, parse_number(cells[2]));
    cr_expect_eq(chip->topology.se_per_xcc, parse_number(cells[3]));
    cr_expect_eq(chip->topology.sa_per_se, parse_number(cells[4]));
    cr_expect_eq(chip->topology.cu_count, parse_number(cells[5]));
}

Test(tables, topologies_match_aqlprofile)
{
    cr_assert_eq(check_each_row(FIXTURES "reference/tables/chips.tsv", check_topology), 10);
}

Test(tables, chips_by_any_name)
{
    const char *cases[][2] = {{"MI300X", "gfx942"},          {"Navi21", "gfx1030"},
                              {"RX 7900 XTX", "gfx1100"},    {"GFX10.3", "gfx10.3"},
                              {"Sienna Cichlid", "gfx1030"}, {"mi250x", "gfx90a"},
                              {"polaris10", "polaris10"},    {"cezanne", "gfx90c"}};
    for (size_t i = 0; i < PM4K_COUNT(cases); i++)
        cr_expect_str_eq(find_chip(cases[i][0])->name, cases[i][1]);
    cr_expect_null(pm4k_chip_find("gfx13"));
    cr_expect_null(pm4k_chip_find(""));
    cr_expect_eq(pm4k_count_ones(find_chip("gfx803")->members), 5);
    cr_expect(pm4k_chip_has_capability(find_chip("gfx9.4"), PM4K_CAP_MULTI_XCC));
    cr_expect_not(pm4k_chip_has_capability(find_chip("gfx9"), PM4K_CAP_GRAPHICS));
    for (size_t i = 0; pm4k_chip_get_alias(i); i++)
        find_chip(pm4k_chip_get_alias(i));
}

Test(tables, generations_contain_each_chip_once)
{
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        const struct pm4k_chip *chip = pm4k_chip_get(i);
        cr_expect_eq(chip->members, UINT64_C(1) << i);
        cr_expect_eq(pm4k_chip_find(chip->code_name), chip);
        cr_expect_eq(pm4k_chip_find_group(chip->members), chip);
        for (unsigned generation = 0; generation < PM4K_GENERATION_COUNT; generation++)
            cr_expect_eq(pm4k_chip_get_generation(generation)->members >> i & 1,
                         generation == chip->generation);
    }
    cr_expect_null(pm4k_chip_get(pm4k_chip_get_count()));
    cr_expect_null(pm4k_chip_get_generation(PM4K_GENERATION_COUNT));
    cr_expect_null(pm4k_chip_find_group(find_chip("gfx8")->members | find_chip("raven")->members));
}

Test(tables, chips_by_the_kernels_numbers)
{
    cr_expect_str_eq(pm4k_chip_find_by_gc_version(9, 4, 0)->name, "gfx906");
    cr_expect_str_eq(pm4k_chip_find_by_gc_version(10, 1, 10)->name, "gfx1010");
    cr_expect_str_eq(pm4k_chip_find_by_gc_version(11, 0, 3)->name, "gfx1101");
    cr_expect_str_eq(pm4k_chip_find_by_gc_version(11, 5, 9)->name, "gfx11.5");
    cr_expect_null(pm4k_chip_find_by_gc_version(13, 0, 0));
    cr_expect_null(pm4k_chip_find_by_gc_version(0, 9 << 8 | 4, 0));
    cr_expect_str_eq(pm4k_chip_find_by_family(145, 0x20)->name, "gfx1101");
    cr_expect_str_eq(pm4k_chip_find_by_family(141, 0x46)->name, "gfx9.4");
    cr_expect_str_eq(pm4k_chip_find_by_family(152, 0)->name, "gfx12");
    cr_expect_null(pm4k_chip_find_by_family(143, 0), "Navi 1 and 2 share the family");
    cr_expect_str_eq(pm4k_chip_find_by_pci_id(0x73BF)->name, "gfx1030");
    cr_expect_str_eq(pm4k_chip_find_by_pci_id(0x15DD)->name, "gfx9", "Raven or Raven 2");
    cr_expect_str_eq(pm4k_chip_find_by_pci_id(0x73F0)->name, "gfx1102",
                     "amid Navi 23's, in pci.ids");
    cr_expect_str_eq(pm4k_chip_find_by_pci_id(0x7460)->name, "gfx1101");
    cr_expect_str_eq(pm4k_chip_find_by_pci_id(0x7499)->name, "gfx1102");
    cr_expect_null(pm4k_chip_find_by_pci_id(0x1234));
}

/* maxNumRbPerSe / numShaderArrays and numGl2a in PAL's gfx9Device.cpp. */
Test(tables, blocks_have_the_instances_that_pal_counts)
{
    static const struct {
        const char *chip;
        unsigned backends, gl2a;
    } rows[] = {{"navi10", 4, 4}, {"navi14", 4, 2}, {"navi21", 2, 4},  {"navi22", 2, 2},
                {"navi23", 2, 2}, {"navi24", 1, 2}, {"raphael", 1, 2}, {"navi31", 2, 4}};
    for (size_t i = 0; i < PM4K_COUNT(rows); i++) {
        const struct pm4k_chip *chip = find_chip(rows[i].chip);
        cr_expect_eq(pm4k_block_find(chip, "CB")->instance_count, rows[i].backends, "%s",
                     chip->name);
        cr_expect_eq(pm4k_block_find(chip, "DB")->spm_instance_count, rows[i].backends, "%s",
                     chip->name);
        cr_expect_eq(pm4k_block_find(chip, "GL2A")->spm_instance_count, rows[i].gl2a, "%s",
                     chip->name);
    }
}

static void check_fixed_register(char **cells)
{
    char generation[8];
    snprintf(generation, sizeof generation, "gfx%s", cells[0]);
    cr_expect_eq(find_register(generation, cells[1])->address, parse_number(cells[2]), "%s",
                 cells[1]);
}

static void check_counter_registers(char **cells)
{
    /* aqlprofile keeps Vega's addresses for this block; GC 9.4.3's header has it elsewhere. */
    if (strcmp(cells[1], "MCVML2") == 0 && find_chip(cells[0])->topology.xcc_count > 1)
        return;
    for (size_t column = 3; column <= 7; column++) {
        uint32_t address = parse_number(cells[column]);
        const struct pm4k_register *reg =
            pm4k_register_find_by_address(find_chip(cells[0]), address);
        cr_expect(address < 0xC000 || address > 0xFFFF || reg, "%s %s: 0x%x", cells[0], cells[1],
                  address);
    }
}

Test(tables, aqlprofiles_registers_are_named)
{
    cr_assert_gt(check_each_row(FIXTURES "reference/tables/registers.tsv", check_fixed_register),
                 20);
    cr_assert_gt(
        check_each_row(FIXTURES "reference/tables/counter_regs.tsv", check_counter_registers), 500);
}

Test(tables, addresses_move_between_generations)
{
    cr_expect_eq(find_chip("gfx6")->grbm_gfx_index, 0x200B);
    cr_expect_eq(find_chip("gfx7")->grbm_gfx_index, 0xC200);
    cr_expect_eq(find_register("gfx8", "db_z_info")->address, 0xA010);
    cr_expect_eq(find_register("gfx9", "DB_Z_INFO")->address, 0xA00E);
    cr_expect_eq(find_register("gfx12", "DB_Z_INFO")->address, 0xA006);
    cr_expect_null(pm4k_register_find(find_chip("gfx11"), "RLC_PERFMON_CLK_CNTL"));
    cr_expect_null(pm4k_register_find_by_address(find_chip("gfx11"), UINT32_MAX));
}

Test(tables, aliases_find_the_printed_name)
{
    cr_expect_str_eq(pm4k_name(find_register("gfx10", "VGT_ESGS_RING_SIZE_UMD")->name),
                     "VGT_ESGS_RING_SIZE");
    cr_expect_eq(find_register("gfx10", "VGT_ESGS_RING_SIZE")->address, 0xC240);
    cr_expect_eq(find_register("gfx9", "CP_RINGID"), find_register("gfx9", "CP_PIPEID"));
}

Test(tables, a_generation_omits_registers_that_differ_between_its_chips)
{
    const struct pm4k_register *raven = pm4k_register_find_by_address(find_chip("raven"), 0x2AF9);
    const struct pm4k_register *vega12 = pm4k_register_find_by_address(find_chip("vega12"), 0x2AF9);
    cr_assert(raven && vega12 && raven->name != vega12->name);
    cr_expect_null(pm4k_register_find_by_address(find_chip("gfx9"), 0x2AF9));
}

Test(tables, an_xcc_base_counts_only_on_chips_with_several)
{
    cr_expect_eq(pm4k_register_find_by_address(find_chip("gfx942"), 0x3C200),
                 find_register("gfx942", "GRBM_GFX_INDEX"));
    cr_expect_null(pm4k_register_find_by_address(find_chip("gfx90a"), 0x3C200));
}

Test(tables, every_register_is_found_by_name_and_address)
{
    uint64_t sets_seen = 0;
    for (size_t i = 0; pm4k_chip_get_alias(i); i++) {
        const struct pm4k_chip *chip = find_chip(pm4k_chip_get_alias(i));
        struct pm4k_register_index index = pm4k_chip_get_registers(chip);
        if (sets_seen >> chip->register_set & 1)
            continue;
        sets_seen |= UINT64_C(1) << chip->register_set;
        size_t found_count = 0;
        for (const struct pm4k_register *reg = index.rows; reg < index.rows + index.count; reg++)
            found_count +=
                pm4k_register_index_lookup(&index, reg->address) == reg &&
                pm4k_register_find(chip, pm4k_name(reg->name)) == reg &&
                (!reg->partner ||
                 pm4k_register_index_lookup(&index, reg->partner)->partner == reg->address);
        cr_expect(found_count == index.count && found_count > 1500, "%s: %zu", chip->name,
                  found_count);
    }
}

Test(tables, fields_values_and_flags)
{
    const struct pm4k_field *zfunc =
        pm4k_register_find_field(find_register("gfx11", "DB_DEPTH_CONTROL"), "zfunc");
    uint32_t value = 0;
    size_t length = 0;
    cr_expect(zfunc->lsb == 4 && zfunc->width == 3);
    cr_expect_str_eq(pm4k_field_get_value_name(zfunc, 1, &length), "FRAG_LESS");
    cr_expect_eq(length, 9);
    cr_expect_null(pm4k_field_get_value_name(zfunc, 8, nullptr));
    cr_expect(pm4k_field_find_value(zfunc, "frag_always", &value) && value == 7);
    cr_expect_not(pm4k_field_find_value(zfunc, "FRAG", &value));

    const struct pm4k_register *low = find_register("gfx10.3", "SPI_SHADER_PGM_LO_PS");
    const struct pm4k_register *high = find_register("gfx10.3", "SPI_SHADER_PGM_HI_PS");
    cr_expect(low->flags == PM4K_REGISTER_ADDRESS_LOW && low->address_shift == 8);
    cr_expect(high->flags == PM4K_REGISTER_ADDRESS_HIGH && high->address_shift == 40);
    cr_expect_eq(low->partner, high->address);
    cr_expect_eq(find_register("gfx6", "PA_CL_VPORT_XSCALE")->flags, PM4K_REGISTER_FLOAT);
    cr_expect_eq(find_register("gfx12", "COMPUTE_USER_DATA_3")->flags, PM4K_REGISTER_USER_DATA);
    cr_expect_eq(find_register("gfx942", "RLC_SPM_SE_MUXSEL_DATA")->flags, PM4K_REGISTER_COUNTER);
}

static const struct pm4k_opcode *get_opcode(const char *chip, enum pm4k_engine engine,
                                            unsigned code)
{
    return &pm4k_opcode_get_table(find_chip(chip), engine)[code];
}

Test(tables, opcodes_differ_by_chip_and_engine)
{
    cr_expect_str_eq(pm4k_name(get_opcode("gfx6", PM4K_ENGINE_GFX, 0x3D)->name), "MEM_WRITE");
    cr_expect_str_eq(pm4k_name(get_opcode("gfx11", PM4K_ENGINE_GFX, 0x3D)->name),
                     "PERF_COUNTER_WINDOW");
    cr_expect_eq(get_opcode("gfx9", PM4K_ENGINE_GFX, 0x3D)->name_length, 0);
    cr_expect(get_opcode("gfx12", PM4K_ENGINE_GFX, 0xB9)->flags & PM4K_OP_RETIRED);
    cr_expect_eq(get_opcode("gfx9", PM4K_ENGINE_GFX, 0x16)->length_mask, 1 << 3);
    cr_expect_eq(get_opcode("gfx9", PM4K_ENGINE_COMPUTE, 0x16)->length_mask, 1 << 4);
    cr_expect_eq(get_opcode("gfx9", PM4K_ENGINE_UNKNOWN, 0x16)->length_mask, 1 << 3 | 1 << 4);
    cr_expect_eq(get_opcode("gfx942", PM4K_ENGINE_UNKNOWN, 0x16)->length_mask, 1 << 4);
    cr_expect_eq(
        pm4k_opcode_find(find_chip("gfx12"), PM4K_ENGINE_COMPUTE, "set_sh_reg_pairs_packed")->code,
        0xBC);
    cr_expect_null(pm4k_opcode_find(find_chip("gfx6"), PM4K_ENGINE_GFX, "ACQUIRE_MEM"));
}

Test(tables, only_the_selected_variant_is_active)
{
    const struct pm4k_opcode *op = get_opcode("gfx10", PM4K_ENGINE_GFX, 0x40);
    const uint32_t words[] = {0xC0044000, 0x00100504, 0xD1C2, 0, 0x1008, 0x8001};
    cr_expect_eq(
        pm4k_packet_field_get_value(pm4k_packet_field_find(op, "SRC_REG", words, 6), words),
        0xD1C2);
    cr_expect_eq(
        pm4k_packet_field_get_value(pm4k_packet_field_find(op, "dst_addr", words, 6), words),
        0x800100001008);
    cr_expect_null(pm4k_packet_field_find(op, "SRC_ADDR", words, 6));
    cr_expect_null(pm4k_packet_field_find(op, "DST_REG", words, 6));
    cr_expect_null(pm4k_packet_field_find(op, "DST_ADDR", words, 5), "its high half is truncated");
}

static uint32_t get_field_bits(const struct pm4k_packet *packet, uint32_t word)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    uint32_t bits = 0;
    for (const struct pm4k_packet_field *field = fields; field < fields + packet->op->field_count;
         field++) {
        if (!pm4k_packet_field_is_active(field, packet->words, packet->dword_count))
            continue;
        if (field->word == word)
            bits |= pm4k_bits(UINT32_MAX, 0, field->field.width) << field->field.lsb;
        if (field->high_word == word)
            bits |= pm4k_bits(UINT32_MAX, 0, field->high_width);
    }
    return bits;
}

static void check_driver_packet(const char *file, const struct pm4k_packet *packet,
                                enum pm4k_engine engine)
{
    const struct pm4k_opcode *op = packet->op;
    unsigned engine_flag = engine == PM4K_ENGINE_GFX ? PM4K_OP_ON_GFX : PM4K_OP_ON_COMPUTE;
    if (pm4k_packet_has_opcode(packet, PM4K_TYPE2))
        return;
    if (!(op->flags & engine_flag) || op->flags & PM4K_OP_RETIRED ||
        !pm4k_opcode_accepts_length(op, packet->dword_count))
        cr_expect_fail("%s: header 0x%08x", file, packet->words[0]);
    uint32_t end = pm4k_opcode_has_register_list(op) ? 0 : pm4k_opcode_count_field_dwords(op);
    for (uint32_t word = 1; word < end && word < packet->dword_count; word++)
        if (packet->words[word] & ~get_field_bits(packet, word))
            cr_expect_fail("%s: %s dword %u has bits 0x%x in no field", file, pm4k_name(op->name),
                           word, packet->words[word] & ~get_field_bits(packet, word));
}

static void check_driver_buffer(char **cells)
{
    char path[512];
    size_t size = 0;
    struct pm4k_error error;
    struct pm4k_walker *walker = nullptr;
    snprintf(path, sizeof path, FIXTURES "mesa/%s", cells[0]);
    uint32_t *words = read_file(path, &size);
    enum pm4k_engine engine = strcmp(cells[3], "gfx") == 0 ? PM4K_ENGINE_GFX : PM4K_ENGINE_COMPUTE;
    struct pm4k_capture *capture = create_capture_from_dwords(cells[2], engine, words, size / 4);
    assert_ok(pm4k_walker_new(capture, PM4K_WALK_FLAT, &walker, &error));
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);)
        for (size_t i = 0; i < batch.count; i++)
            check_driver_packet(cells[0], &batch.packets[i], engine);
    pm4k_walker_free(walker);
    pm4k_capture_free(capture);
    free(words);
}

Test(tables, mesa_packets_match_their_engine_length_and_fields)
{
    cr_assert_gt(check_each_row(FIXTURES "mesa/MANIFEST.tsv", check_driver_buffer), 50);
}
