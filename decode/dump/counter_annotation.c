/* Annotates counter selects with their events, and mux dwords with their sources. Both depend only
 * on the register and its value, so the text remains cacheable. */
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/mux.h"
#include "formats/tables/event_tables.h"
#include "formats/tables/perfmon.h"
#include "values.h"

#include <pm4kit/decode/state.h>
#include <pm4kit/events.h>

struct selected_events {
    const struct pm4k_block *block;
    size_t count;
    unsigned slots[2];
    unsigned events[2];
};

/* Event 0 in any lane but the first of a row is treated as unused. */
static struct selected_events decode_select(const struct pm4k_chip *chip, uint32_t address,
                                            uint32_t value)
{
    struct pm4k_counter_register counter_register;
    if (!pm4k_counter_register_find(chip, address, &counter_register) ||
        counter_register.role > PM4K_ROLE_SELECT1)
        return (struct selected_events){};
    const struct pm4k_block *block = counter_register.block;
    struct selected_events selected = {.block = block};
    bool has_mode = counter_register.role == PM4K_ROLE_SELECT || block->lanes == PM4K_LANES_SINGLE;
    if (has_mode && !(counter_register.slot_count &&
                      pm4k_select_is_spm_mode(block, counter_register.row, value)))
        return (struct selected_events){
            block, 1, {counter_register.row}, {pm4k_bits(value, 0, block->event_bits)}};
    for (unsigned i = 0; i < counter_register.slot_count && i < PM4K_COUNT(selected.slots); i++) {
        struct pm4k_lane lane = pm4k_block_get_lane(block, counter_register.first_slot + i);
        selected.slots[selected.count] = counter_register.first_slot + i;
        selected.events[selected.count] = pm4k_bits(value, lane.lsb, lane.width);
        selected.count += selected.events[selected.count] || (has_mode && i == 0);
    }
    return selected;
}

static pm4k_chip_set get_candidate_chips(const struct pm4k_gpu *gpu)
{
    return gpu->candidate_chips ? gpu->candidate_chips : gpu->chip->members;
}

static char *put_event(char *out, const struct text_style *style, const struct pm4k_block *block,
                       unsigned number, bool *depends_on_chip)
{
    const struct pm4k_event *event =
        pm4k_event_find_by_number(get_candidate_chips(style->gpu), block->name, number);
    if (!event) {
        *depends_on_chip |= (pm4k_event_find_chips_by_number(block->name, number) &
                             get_candidate_chips(style->gpu)) != 0;
        return put_decimal(PUT(stpcpy(out, block->name), ":"), number);
    }
    out = put_style(out, style->color, PM4K_STYLE_VALUE_NAME);
    out = put_bytes(out, pm4k_event_get_text(event->name), event->name_length);
    return put_style(out, style->color, PM4K_STYLE_DEFAULT);
}

enum word_kind { WORD_UNUSED, WORD_TIMESTAMP, WORD_COUNTER };

struct mux_word {
    enum word_kind kind;
    struct pm4k_mux_source source;
    const struct pm4k_block *block; /* null if the block number is unknown */
};

static struct mux_word decode_mux_word(const struct pm4k_chip *chip, bool is_global, uint32_t word)
{
    enum pm4k_mux_format encoding = pm4k_chip_get_perfmon(chip)->mux_format;
    if (word == 0 || word == pm4k_mux_get_filler_word(encoding))
        return (struct mux_word){.kind = WORD_UNUSED};
    if (pm4k_mux_is_timestamp(encoding, (uint16_t)word))
        return (struct mux_word){.kind = WORD_TIMESTAMP};
    struct pm4k_mux_source source = pm4k_mux_unpack(encoding, (uint16_t)word);
    return (struct mux_word){WORD_COUNTER, source,
                             pm4k_block_find_by_mux_number(chip, is_global, source.block, nullptr)};
}

static bool is_upper_half(const struct mux_word *word)
{
    return word->block->lanes == PM4K_LANES_WIDE && word->source.counter % 2;
}

static char *put_mux_word(char *out, struct mux_word word)
{
    if (word.kind != WORD_COUNTER)
        return word.kind == WORD_UNUSED ? PUT(out, "unused") : PUT(out, "timestamp");
    const struct pm4k_block *block = word.block;
    out = block ? stpcpy(out, block->name) : put_decimal(PUT(out, "block "), word.source.block);
    /* Which WGP or L2 channel the instance is depends on the addressing of the whole setup. */
    out = PUT(put_decimal(PUT(out, "["), word.source.instance), "]");
    if (word.source.sa || (block && block->scope >= PM4K_SCOPE_SA))
        out = put_decimal(PUT(out, " SA "), word.source.sa);
    if (!block)
        return put_decimal(PUT(out, " counter "), word.source.counter);
    out = put_decimal(PUT(out, " slot "), pm4k_mux_get_slot(block, word.source.counter));
    return is_upper_half(&word) ? PUT(out, " upper half") : out;
}

char *pm4k_put_mux_dword(char *out, const struct pm4k_chip *chip, bool is_global, uint32_t value)
{
    out = put_mux_word(PUT(out, "  "), decode_mux_word(chip, is_global, value & 0xFFFF));
    return put_mux_word(PUT(out, ", "), decode_mux_word(chip, is_global, value >> 16));
}

char *pm4k_put_mux_word(char *out, const struct pm4k_chip *chip, bool is_global, uint16_t word)
{
    return put_mux_word(out, decode_mux_word(chip, is_global, word));
}

bool pm4k_is_mux_address(const struct pm4k_chip *chip, uint32_t address, bool *is_global)
{
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(chip);
    *is_global = address == perfmon->registers.global_mux_data ||
                 address - PM4K_GLOBAL_MUX_RAM < PM4K_MUX_RAM_DWORDS;
    return perfmon->mux_format != PM4K_MUX_NONE &&
           (*is_global || address == perfmon->registers.se_mux_data || address >= PM4K_SE_MUX_RAM);
}

char *pm4k_put_counter_select(char *out, const struct text_style *style, uint32_t address,
                              uint32_t value)
{
    bool is_global;
    if (pm4k_is_mux_address(style->gpu->chip, address, &is_global))
        return pm4k_put_mux_dword(out, style->gpu->chip, is_global, value);
    struct selected_events selected = decode_select(style->gpu->chip, address, value);
    bool depends_on_chip = false;
    for (size_t i = 0; i < selected.count; i++)
        out = put_event(i ? PUT(out, ", ") : PUT(out, "  counts "), style, selected.block,
                        selected.events[i], &depends_on_chip);
    return depends_on_chip && style->chip_hint ? PUT(stpcpy(PUT(out, " ("), style->chip_hint), ")")
                                               : out;
}

static char *put_mux_word_json(char *out, struct mux_word word)
{
    if (word.kind != WORD_COUNTER)
        return word.kind == WORD_UNUSED ? PUT(out, "null") : PUT(out, "{\"timestamp\":true}");
    const struct pm4k_block *block = word.block;
    out = block ? PUT(stpcpy(PUT(out, "{\"block\":\""), block->name), "\"")
                : PUT(out, "{\"block\":null");
    out = put_decimal(PUT(out, ",\"block_number\":"), word.source.block);
    if (!block || block->scope >= PM4K_SCOPE_SA)
        out = put_decimal(PUT(out, ",\"sa\":"), word.source.sa);
    out = PUT(out, ",\"instance\":");
    out = put_decimal(PUT(put_decimal(out, word.source.instance), ",\"counter\":"),
                      word.source.counter);
    if (block)
        out = put_decimal(PUT(out, ",\"slot\":"), pm4k_mux_get_slot(block, word.source.counter));
    return block && is_upper_half(&word) ? PUT(out, ",\"upper_half\":true}") : PUT(out, "}");
}

char *pm4k_put_mux_dword_json(char *out, const struct pm4k_chip *chip, bool is_global,
                              uint32_t value)
{
    out =
        put_mux_word_json(PUT(out, ",\"mux\":["), decode_mux_word(chip, is_global, value & 0xFFFF));
    return PUT(put_mux_word_json(PUT(out, ","), decode_mux_word(chip, is_global, value >> 16)),
               "]");
}

char *pm4k_put_counter_select_json(char *out, const struct pm4k_gpu *gpu, uint32_t address,
                                   uint32_t value)
{
    bool is_global;
    if (pm4k_is_mux_address(gpu->chip, address, &is_global))
        return pm4k_put_mux_dword_json(out, gpu->chip, is_global, value);
    struct selected_events selected = decode_select(gpu->chip, address, value);
    for (size_t i = 0; i < selected.count; i++) {
        const struct pm4k_event *event = pm4k_event_find_by_number(
            get_candidate_chips(gpu), selected.block->name, selected.events[i]);
        out = i ? PUT(out, ",{\"block\":\"") : PUT(out, ",\"events\":[{\"block\":\"");
        out =
            put_decimal(PUT(stpcpy(out, selected.block->name), "\",\"slot\":"), selected.slots[i]);
        out = put_decimal(PUT(out, ",\"event\":"), selected.events[i]);
        out = event ? PUT(stpcpy(PUT(out, ",\"name\":\""), pm4k_event_get_text(event->name)), "\"}")
                    : PUT(out, ",\"name\":null}");
    }
    return selected.count ? PUT(out, "]") : out;
}
