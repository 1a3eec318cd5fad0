/* Assembler syntax and error messages, and round trips through the dump. */
#include "formats/base/bits.h"
#include "support.h"

#include <pm4kit/decode/dump.h>
#include <pm4kit/decode/walker.h>
#include <pm4kit/encode/assembler.h>

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect_words(const char *source, const uint32_t *words, size_t count)
{
    struct pm4k_error error;
    struct pm4k_capture *capture = nullptr;
    assert_ok(pm4k_assemble_text(source, nullptr, &capture, &error));
    const struct pm4k_buffer *buffer = capture->buffers[0];
    cr_assert_eq(buffer->dwords, count, "%.200s: %u dwords", source, (unsigned)buffer->dwords);
    for (size_t i = 0; i < count; i++)
        cr_expect_eq(buffer->words[i], words[i], "%.200s: dword %zu is 0x%x", source, i,
                     buffer->words[i]);
    pm4k_capture_free(capture);
}

#define EXPECT_WORDS(source, ...)                         \
    expect_words(source, (const uint32_t[]){__VA_ARGS__}, \
                 PM4K_COUNT(((const uint32_t[]){__VA_ARGS__})))

/* The expected dwords are those that aqlprofile and the kernel emit. */
Test(assembler, packets_by_name)
{
    EXPECT_WORDS(".chip gfx900 SET_UCONFIG_REG GRBM_GFX_INDEX=(SE_BROADCAST_WRITES=1 "
                 "SH_BROADCAST_WRITES=1 INSTANCE_BROADCAST_WRITES=1)",
                 0xC0017900, 0x200, 0xE0000000);
    EXPECT_WORDS(".chip gfx900 EVENT_WRITE EVENT_TYPE=CS_PARTIAL_FLUSH EVENT_INDEX=4", 0xC0004600,
                 0x407);
    EXPECT_WORDS(".chip gfx900 COPY_DATA SRC_REG=SQ_PERFCOUNTER1_LO SRC_SEL=PERFCOUNTERS\n"
                 "  DST_SEL=MEMORY DST_ADDR=0x7f0000001008",
                 0xC0044000, 0x504, 0xD1C2, 0, 0x1008, 0x7F00);
    EXPECT_WORDS(".chip gfx10 WRITE_DATA DST_SEL=MEMORY WR_CONFIRM=1 DST_ADDR=0x400 0xdeadbeef",
                 0xC0033700, 0x100500, 0x400, 0, 0xDEADBEEF);
    EXPECT_WORDS(".chip gfx9 WAIT_REG_MEM FUNCTION=EQUAL OPERATION=WRITE_WAIT_WRITE ENGINE_SEL=PFP "
                 "WRITE_REG=GPU_HDP_FLUSH_REQ POLL_REG=GPU_HDP_FLUSH_DONE REFERENCE=1 MASK=1 "
                 "POLL_INTERVAL=32",
                 0xC0053C00, 0x143, 0xE26, 0xE27, 1, 1, 0x20);
    EXPECT_WORDS(".chip gfx7 NOP TYPE2 NOP 0xcafe0001", 0xFFFF1000, 0x80000000, 0xC0001000,
                 0xCAFE0001);
}

Test(assembler, length_follows_chip_engine_and_fields)
{
    EXPECT_WORDS(".chip gfx6 COND_EXEC EXEC_COUNT=3", 0xC0022200, 0, 0, 3);
    EXPECT_WORDS(".chip gfx7 COND_EXEC EXEC_COUNT=3", 0xC0032200, 0, 0, 0, 3);
    EXPECT_WORDS(".chip gfx9 DISPATCH_INDIRECT COMPUTE_SHADER_EN=1", 0xC0011600, 0, 1);
    EXPECT_WORDS(".chip gfx9 DISPATCH_INDIRECT ADDR=8 COMPUTE_SHADER_EN=1", 0xC0021600, 8, 0, 1);
    EXPECT_WORDS(".chip gfx9 .engine compute DISPATCH_INDIRECT COMPUTE_SHADER_EN=1", 0xC0021600, 0,
                 0, 1);
    EXPECT_WORDS(".chip gfx9 EVENT_WRITE EVENT_TYPE=ZPASS_DONE ADDRESS=16", 0xC0024600, 0x15, 16,
                 0);
    EXPECT_WORDS(".chip gfx9 PFP_SYNC_ME INTERRUPT", 0xC0004200, 0, 0xC0005A00, 0);
}

Test(assembler, register_write_encodings)
{
    EXPECT_WORDS(".chip gfx11 SET_SH_REG_INDEX INDEX=3 COMPUTE_START_X=1 2 COMPUTE_START_Z=-1",
                 0xC0039B00, 0x30000204, 1, 2, 0xFFFFFFFF);
    EXPECT_WORDS(".chip gfx12 SET_SH_REG_PAIRS +reset_cam COMPUTE_START_Z=5 0x2e04=6", 0xC003BA04,
                 0x206, 5, 0x204, 6);
    EXPECT_WORDS(".chip gfx11 SET_SH_REG_PAIRS_PACKED 0x2c01=1 0x2c02=2 0x2c03=3", 0xC006BB00, 4,
                 0x20001, 1, 2, 0x10003, 3, 1);
    EXPECT_WORDS(".chip gfx11 SET_SH_REG_PAIRS_PACKED 0x2c01=1 0x2c02=2 0x2c01=3", 0xC006BB00, 4,
                 0x20001, 1, 2, 0x10001, 3, 3);
    EXPECT_WORDS(".chip gfx6 TYPE0 GRBM_GFX_INDEX=7 8", 0x0001200B, 7, 8);
    EXPECT_WORDS(".chip gfx9 SET_CONTEXT_REG PA_CL_VPORT_XSCALE=256 PA_CL_VPORT_XOFFSET=0x1 -0.5",
                 0xC0036900, 0x10F, 0x43800000, 1, 0xBF000000);
}

Test(assembler, deliberately_invalid_packets)
{
    EXPECT_WORDS(
        ".chip gfx9 DRAW_INDEX_AUTO +count=9 +header=0x80 +predicate INDEX_COUNT=3 [2]=0x8",
        0xC0092D81, 3, 8);
    EXPECT_WORDS(".chip gfx9 SET_SH_REG +dwords=2 NUM_INSTANCES 1 +dwords=3", 0xC0007600, 0,
                 0xC0012F00, 1, 0);
    EXPECT_WORDS(".packet 0xe7 +repeat=2 .fill 2 7 .byte 1 2 3 4", 0xC000E700, 0, 0xC000E700, 0, 7,
                 7, 0x04030201);
}

Test(assembler, bom_crlf_case_and_comments)
{
    EXPECT_WORDS("\xEF\xBB\xBF# caf\xC3\xA9\r\n.CHIP Navi21 ; note\r\r\n\tnum_instances\t"
                 "Num_Instances = 0X1F, // more\rnop",
                 0xC0002F00, 31, 0xFFFF1000);
}

Test(assembler, tokens_and_comments_may_span_chunks)
{
    constexpr int CHUNK_SIZE = 64 << 10;
    char *source = malloc(2 * CHUNK_SIZE);
    struct pm4k_error error;
    struct pm4k_capture *capture = nullptr;
    for (int width = CHUNK_SIZE - 170; width < CHUNK_SIZE + 4; width++) {
        sprintf(source, "%s%*s.chip gfx9 NUM_INSTANCES NUM_INSTANCES =12345 #%100s",
                width % 2 ? "#\r\n" : "", width, "", "x");
        EXPECT_WORDS(source, 0xC0002F00, 12345);
    }
    sprintf(source, "#%*s\n%*s?", CHUNK_SIZE + 5, "", CHUNK_SIZE - 20, "");
    cr_expect_eq(pm4k_assemble_text(source, nullptr, &capture, &error), PM4K_ERR_FORMAT);
    cr_expect(strstr(error.message, "source:2:65517: "), "%s", error.message);
    free(source);
}

Test(assembler, errors_name_location_and_cause)
{
    const char *cases[][2] = {
        {"DRAW_INDEX_AUOT", "2:1: gfx1100 has no packet DRAW_INDEX_AUOT; did you mean "
                            "DRAW_INDEX_AUTO?"},
        {"DISPATCH_DIRECT DIMX=1", "2:17: DISPATCH_DIRECT has no field DIMX on gfx1100; did you "
                                   "mean DIM_X?"},
        {"INDEX_BASE Q=1", "its fields are INDEX_BASE"},
        {"NOP SIZE=1", "NOP has no fields"},
        {"DISPATCH_DIRECT DIM_X 1", "2:17: DIM_X is not a packet; write DIM_X=VALUE"},
        {"DISPATCH_DIRECT DIM_X=1 dim_x=2", "2:25: DIM_X is given twice"},
        {"DISPATCH_DIRECT DIM_X=", "expected a value at the end of the source"},
        {"DISPATCH_DIRECT DIM_X= DIM_Y=1", "expected a value, not DIM_Y="},
        {"DISPATCH_DIRECT DIM_X=1.5", "expected a decimal number"},
        {"DISPATCH_DIRECT DIM_X=0x100000000", "does not fit in the 32 bits of DIM_X"},
        {"DISPATCH_DIRECT 1 2", "has 3 dwords including its header, but expects 5; add +dwords=3"},
        {"DISPATCH_DIRECT 1 DIM_Y=2", "must precede positional numbers"},
        {"DISPATCH_DIRECT 1 2 +dwords=2", "more than +dwords=2"},
        {"DISPATCH_DIRECT DIM_Z=1 +dwords=2", "a DISPATCH_DIRECT of 2 dwords has no DIM_Z"},
        {"DISPATCH_DIRECT [9]=1", "has 10 dwords"},
        {"DISPATCH_DIRECT [0]=1", "N is a body dword"},
        {"WRITE_DATA DST_SEL=MEMROY", "2:20: DST_SEL has no value MEMROY; did you mean MEMORY?"},
        {"WRITE_DATA ADDR_INCR=x", "expected a number, INCREMENT, ONE_ADDRESS"},
        {"WRITE_DATA DST_SEL=5 DST_REG=1", "DST_REG requires DST_SEL=REGISTER or"},
        {"WRITE_DATA DST_SEL=5 DST_ADDR=2", "DST_ADDR must be a multiple of 4; [2]=BITS"},
        {"WRITE_DATA DST_SEL=-9", "-9 does not fit in 4 bits"},
        {"DMA_DATA DST_SEL=GDS DST_ADDR=1", "DST_ADDR requires DST_SEL="},
        {"EVENT_WRITE STRIDE=1", "STRIDE requires EVENT_TYPE=24 in its low 5 bits"},
        {"DRAW_INDIRECT START_VTX_LOC=3", "expects a register from 0x2c00"},
        {"SET_SH_REG", "expects 3 or 4 or 5 or more"},
        {"SET_SH_REG DB_Z_INFO=0", "the address is 0xa010; use SET_CONTEXT_REG"},
        {"SET_SH_REG 0x2c00=0 0x2c02=0", "2:21: SET_SH_REG writes consecutive registers"},
        {"SET_SH_REG 0x2cq=0", "a register name or dword address"},
        {"SET_SH_REG 0x2c00=0x100000000", "does not fit in a dword"},
        {"SET_SH_REG 0x2c00=X", "expected a number or (FIELD=VALUE ...)"},
        {"SET_SH_REG 0x3fff=(A=1)", "has no register at that address"},
        {"SET_SH_REG_PAIRS 0x2c00=0 1", "each value needs its register"},
        {"SET_CONTEXT_REG DB_Z_INFO=(FROMAT=1)", "has no field FROMAT on gfx1100; did you mean "
                                                 "FORMAT?"},
        {"SET_CONTEXT_REG DB_Z_INFO=(FORMAT=4)", "2:35: 4 does not fit in the 2 bits of FORMAT"},
        {"SET_CONTEXT_REG DB_Z_INFO=(FORMAT=1 FORMAT=1)", "FORMAT is given twice"},
        {"SET_CONTEXT_REG DB_Z_INFO=(FORMAT=1\nNOP", "3:1: expected FIELD=VALUE or ')', not NOP"},
        {"SET_CONTEXT_REG PA_CL_VPORT_XSCALE=1e99", "expected a 32-bit float"},
        {"NOP +predicat", "did you mean +predicate?"},
        {"NOP +count", "+count expects a number"},
        {"NOP +count=16384", "+count must be from 0 to 16383, not 16384"},
        {"TYPE2 +compute", "only to type 3 packets"},
        {"NOP +dwords=16385 +repeat=99999999", "exceeds the limit"},
        {"0xc0001000", "use .dword for raw dwords"},
        {")", "expected a packet name or a directive"},
        {".dwords 1", "did you mean .dword?"},
        {".byte 256", "a byte must be from 0 to 255"},
        {".chip nav31", "2:7: unknown chip"},
        {".chip", ".chip expects a name"},
        {".engine dma", ".engine expects gfx, compute, sdma, mes"},
        {"NOP: 1", "2:4: unexpected ':'"},
        {"\x1b[2J", "unexpected byte 0x1b"},
    };
    for (size_t i = 0; i < PM4K_COUNT(cases); i++) {
        char source[200];
        struct pm4k_error error;
        struct pm4k_capture *capture = nullptr;
        snprintf(source, sizeof source, ".chip gfx1100\n%s", cases[i][0]);
        cr_assert_neq(pm4k_assemble_text(source, nullptr, &capture, &error), PM4K_OK, "%s", source);
        cr_expect(strstr(error.message, cases[i][1]), "%s: %s", cases[i][0], error.message);
    }
}

Test(assembler, packet_length_is_limited)
{
    char *source = malloc(2 * PM4K_MAX_PACKET_DWORDS + 32);
    char *cursor = stpcpy(source, ".packet 0x37");
    struct pm4k_error error;
    struct pm4k_capture *capture = nullptr;
    for (size_t i = 1; i < PM4K_MAX_PACKET_DWORDS; i++)
        cursor = stpcpy(cursor, " 1");
    assert_ok(pm4k_assemble_text(source, nullptr, &capture, &error));
    cr_expect_eq(capture->buffers[0]->words[0], 0xFFFF3700);
    pm4k_capture_free(capture);
    stpcpy(cursor, " 1");
    cr_expect_eq(pm4k_assemble_text(source, nullptr, &capture, &error), PM4K_ERR_FORMAT);
    cr_expect(strstr(error.message, "limit of 16385 dwords"));
    free(source);
}

static void expect_round_trip(const struct pm4k_chip *chip, enum pm4k_engine engine,
                              const void *bytes, size_t size)
{
    struct pm4k_error error;
    struct pm4k_capture *capture = nullptr;
    struct pm4k_capture *reassembled = nullptr;
    struct pm4k_walker *walker = nullptr;
    struct pm4k_output *output = nullptr;
    assert_ok(pm4k_capture_of_bytes(bytes, size, chip, engine, &capture, &error));
    assert_ok(pm4k_walker_new(capture, PM4K_WALK_FLAT, &walker, &error));
    assert_ok(pm4k_output_open_memory(&output, &error));
    pm4k_write_dump(output, capture, pm4k_walker_get_source(walker),
                    &(struct pm4k_dump_options){.format = PM4K_DUMP_ASM});
    assert_ok(
        pm4k_assemble_text(pm4k_output_get_memory(output, nullptr), nullptr, &reassembled, &error));
    const struct pm4k_buffer *buffer = reassembled->buffers[0];
    for (size_t i = 0; i < buffer->dwords && i < size / 4; i++)
        if (buffer->words[i] != capture->buffers[0]->words[i])
            cr_assert_fail("%s: dword %zu is 0x%x, not 0x%x", chip->name, i, buffer->words[i],
                           capture->buffers[0]->words[i]);
    cr_assert_eq(4 * buffer->dwords + buffer->trailing_bytes, size);
    cr_assert_eq(memcmp(buffer->words, bytes, size), 0);
    pm4k_output_free(output);
    pm4k_walker_free(walker);
    pm4k_capture_free(reassembled);
    pm4k_capture_free(capture);
}

/* Generates zeros, small numbers, floats and random bits, which use different code paths. */
static uint32_t generate_dword(uint64_t *seed)
{
    uint32_t noise = (uint32_t)next_random(seed);
    const uint32_t masks[] = {0,         0, 0xF, 0x3FF, 0xC7F80000, (uint32_t)next_random(seed),
                              UINT32_MAX};
    return noise & masks[next_random_below(seed, PM4K_COUNT(masks))];
}

constexpr unsigned MAX_WORDS = 1 << 17;

static size_t generate_packets(const struct pm4k_opcode *ops, uint64_t *seed, uint32_t *words)
{
    size_t count = 0;
    for (unsigned i = 0; i < 256 * 12; i++) {
        uint32_t dword_count = 2 + next_random_below(seed, 22);
        while (i % 4 && !pm4k_opcode_accepts_length(&ops[i / 12], dword_count))
            dword_count = 2 + next_random_below(seed, 34);
        words[count++] =
            pm4k_header_build(i / 12, dword_count) | next_random_below(seed, i % 6 ? 8 : 256);
        while (--dword_count)
            words[count++] = generate_dword(seed);
        for (int padding = 0; padding < 3; padding++)
            words[count++] = PM4K_ONE_DWORD_NOP;
    }
    return count;
}

Test(assembler, random_packets_of_every_opcode_round_trip)
{
    uint32_t *words = malloc(MAX_WORDS * sizeof *words);
    uint64_t seed = 1;
    for (unsigned generation = 0; generation < PM4K_GENERATION_COUNT; generation++) {
        const struct pm4k_chip *chip = pm4k_chip_get_generation(generation);
        for (enum pm4k_engine engine = 0; engine <= PM4K_ENGINE_COMPUTE; engine++)
            expect_round_trip(
                chip, engine, words,
                4 * generate_packets(pm4k_opcode_get_table(chip, engine), &seed, words));
    }
    free(words);
}

Test(assembler, every_register_round_trips)
{
    uint32_t *words = malloc(MAX_WORDS * sizeof *words);
    uint64_t seed = 2;
    uint64_t sets_seen = 0;
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        const struct pm4k_chip *chip = pm4k_chip_get(i);
        struct pm4k_register_index index = pm4k_chip_get_registers(chip);
        size_t count = 0;
        if (sets_seen >> chip->register_set & 1)
            continue;
        sets_seen |= UINT64_C(1) << chip->register_set;
        for (size_t row = 0; row < 2 * index.count && index.rows[row / 2].address <= UINT16_MAX;
             row++) {
            words[count++] = index.rows[row / 2].address;
            words[count++] = row % 2 ? UINT32_MAX : generate_dword(&seed);
            words[count++] = PM4K_ONE_DWORD_NOP;
            words[count++] = PM4K_ONE_DWORD_NOP;
            words[count++] = PM4K_ONE_DWORD_NOP;
        }
        expect_round_trip(chip, PM4K_ENGINE_GFX, words, 4 * count);
    }
    free(words);
}

Test(assembler, corrupt_buffers_round_trip)
{
    size_t size = 0;
    uint8_t *original = read_file(FIXTURES "mesa/gfx11-navi31-radeonsi-draws.bin", &size);
    uint8_t *bytes = malloc(size);
    uint64_t seed = 3;
    for (int round = 0; round < 200; round++) {
        size_t remaining_size = size;
        memcpy(bytes, original, size);
        for (int edit = 0; edit < 4; edit++) {
            uint32_t cursor = next_random_below(&seed, (uint32_t)remaining_size - 64);
            uint32_t removed_size = next_random_below(&seed, 7);
            memmove(bytes + cursor, bytes + cursor + removed_size,
                    (remaining_size -= removed_size) - cursor);
            memset(bytes + next_random_below(&seed, (uint32_t)remaining_size - 64),
                   (int)generate_dword(&seed), next_random_below(&seed, 64));
        }
        expect_round_trip(pm4k_chip_get_generation(round % PM4K_GENERATION_COUNT), PM4K_ENGINE_GFX,
                          bytes, remaining_size);
    }
    free(bytes);
    free(original);
}

Test(assembler, floats_do_not_depend_on_the_locale)
{
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8"))
        skip_without_dependency("the locale de_DE.UTF-8");
    const uint32_t words[] = {0xC0016900, 0x10F, 0x3FA00000};
    EXPECT_WORDS(".chip navi31 SET_CONTEXT_REG PA_CL_VPORT_XSCALE=1.25", words[0], words[1],
                 words[2]);
    expect_round_trip(pm4k_chip_find("navi31"), PM4K_ENGINE_GFX, words, sizeof words);
}
