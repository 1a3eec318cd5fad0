/* Reads the program counters in the output of umr's wave command. Since 2023 a wave is a block of
 * named registers; before, it was one row of a table. */
#include "formats/read/capture/text.h"
#include "readers.h"

struct waves {
    struct pm4k_capture_parser *parser;
    bool is_table;
    bool has_low;
    bool has_high;
    bool has_shader;
    uint64_t pc;
    uint64_t shader_address;
    char instruction[PM4K_MAX_NAME];
};

static enum pm4k_status end_wave(struct waves *waves)
{
    const struct waves wave = *waves;
    *waves = (struct waves){.parser = wave.parser, .is_table = wave.is_table};
    if (!wave.has_low || !wave.has_high)
        return wave.has_low || wave.has_high
                   ? pm4k_parser_add_diagnostic(wave.parser, true, "a wave has only half of its PC")
                   : PM4K_OK;
    PM4K_TRY(pm4k_parser_add_metadata(wave.parser, PM4K_METADATA_WAVE, wave.pc,
                                      *wave.instruction ? wave.instruction : nullptr, nullptr));
    return wave.has_shader ? pm4k_parser_add_metadata(wave.parser, PM4K_METADATA_WAVE_SHADER,
                                                      wave.shader_address, nullptr, nullptr)
                           : PM4K_OK;
}

static enum pm4k_status set_pc_half(struct waves *waves, bool is_high, uint64_t value)
{
    if (is_high ? waves->has_high : waves->has_low)
        PM4K_TRY(end_wave(waves));
    *(is_high ? &waves->has_high : &waves->has_low) = true;
    waves->pc |= is_high ? (value & 0xFFFF) << 32 : (uint32_t)value;
    return PM4K_OK;
}

/* A row begins with SE, SH, CU, SIMD and wave, then the status, PC_HI and PC_LO. */
static bool parse_table_row(struct pm4k_text line, uint32_t words[3])
{
    struct pm4k_pattern_match match;
    return pm4k_consume_pattern(&line, "%u %u %u %u %u", &match) &&
           consume_dword(&line, &words[0]) && consume_dword(&line, &words[1]) &&
           consume_dword(&line, &words[2]);
}

/* `line` follows "pgm". */
static void parse_program_line(struct waves *waves, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    if (pm4k_starts_with_pattern(line, "_mem: (found shader at: %n@%x", &match)) {
        waves->has_shader = true;
        waves->shader_address = match.numbers[1];
    } else if (pm4k_consume_pattern(&line, "[%n@%x + %x ] = %x", &match) &&
               pm4k_address_truncate(match.numbers[1] + match.numbers[2]) == waves->pc) {
        pm4k_copy_text(waves->instruction, line);
    }
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct waves *waves = context;
    struct pm4k_pattern_match match;
    uint32_t words[3];
    if (waves->is_table && parse_table_row(line, words)) {
        PM4K_TRY(set_pc_half(waves, true, words[1]));
        return set_pc_half(waves, false, words[2]);
    }
    /* Both spellings of a PC and the program listing begin with the only 'p' of most lines. */
    for (struct pm4k_text remainder_text = line;
         pm4k_search_pattern(&remainder_text, "p", &match);) {
        if (pm4k_consume_pattern(&remainder_text, "c_lo: %x", &match))
            PM4K_TRY(set_pc_half(waves, false, match.numbers[0]));
        else if (pm4k_consume_pattern(&remainder_text, "c_hi: %x", &match))
            PM4K_TRY(set_pc_half(waves, true, match.numbers[0]));
        else if (pm4k_consume_pattern(&remainder_text, "c_hi pc_lo", &match))
            waves->is_table = true;
        else if (pm4k_consume_pattern(&remainder_text, "gm", &match))
            parse_program_line(waves, remainder_text);
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_read_umr_waves(struct pm4k_capture_parser *parser)
{
    struct waves waves = {.parser = parser};
    PM4K_TRY(pm4k_parser_read_lines(parser, parse_line, &waves));
    PM4K_TRY(end_wave(&waves));
    if (pm4k_capture_find_metadata(parser->capture, PM4K_METADATA_WAVE))
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(parser, false, "umr lists no active wave");
}
