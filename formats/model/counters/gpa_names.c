/* Resolves GPUPerfAPI's hardware counter names, which have an instance index after the block. */
#include "event_code.h"
#include "formats/base/bits.h"

#include <pm4kit/blocks.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr size_t MAX_BLOCK_LENGTH = 15;
constexpr size_t MAX_INDEX_DIGITS = 3;

/* GPUPerfAPI's blocks whose name, or whose events' prefix, differs from that in the tables. */
static const struct {
    const char *gpa_block, *block, *event_prefix;
} renamed_blocks[] = {{"SQWGP", "SQ", "SQ"},
                      {"PA_SC", "PA_SC", "SC"},
                      {"PA_SU", "PA_SU", "SU"},
                      {"GE_SE", "GE2_SE", "GE2_SE_SE"},
                      {"GE1", "GE1", "GE"},
                      {"GC_EA_SE", "GCEA_SE", "GC_EA_SE"},
                      {"GC_EA_CPWD", "GCEA", "GC_EA_CPWD"}};

/* `suffix` is the part of a name after its block, its index and an underscore. */
static const struct pm4k_event *find_in_block(const struct pm4k_chip *chip, const char *gpa_block,
                                              const char *suffix)
{
    const struct pm4k_block *block = pm4k_block_find(chip, gpa_block);
    const char *event_prefix = gpa_block;
    for (size_t i = 0; i < PM4K_COUNT(renamed_blocks); i++) {
        if (strcasecmp(gpa_block, renamed_blocks[i].gpa_block) == 0) {
            block = pm4k_block_find(chip, renamed_blocks[i].block);
            event_prefix = renamed_blocks[i].event_prefix;
        }
    }
    /* The GE2 blocks have names such as GE2_SE0_GE_SE_DS_PRIMS for GE2_SE_SE_DS_PRIMS. */
    if (strncasecmp(gpa_block, "GE2_", strlen("GE2_")) == 0 &&
        strncasecmp(suffix, "GE_", strlen("GE_")) == 0)
        suffix += strlen("GE_");
    char names[2][UINT8_MAX + 1];
    snprintf(names[0], sizeof names[0], "%s_%.200s", event_prefix, suffix);
    snprintf(names[1], sizeof names[1], "%s_%.200s", gpa_block, suffix);
    const char *candidates[] = {names[0], names[1], suffix};
    for (size_t i = 0; block && i < PM4K_COUNT(candidates); i++) {
        const struct pm4k_event *event = pm4k_event_find(chip->members, candidates[i]);
        if (event && pm4k_block_find(chip, pm4k_event_get_text(event->block)) == block)
            return event;
    }
    return nullptr;
}

const struct pm4k_event *pm4k_event_find_by_gpa_name(const struct pm4k_chip *chip, const char *name,
                                                     int *flat_index)
{
    for (size_t length = strnlen(name, MAX_BLOCK_LENGTH); length > 1; length--) {
        size_t digit_count = strspn(name + length, "0123456789");
        if (digit_count > MAX_INDEX_DIGITS || name[length + digit_count] != '_')
            continue;
        char gpa_block[MAX_BLOCK_LENGTH + 1] = "";
        memcpy(gpa_block, name, length);
        const struct pm4k_event *event =
            find_in_block(chip, gpa_block, name + length + digit_count + 1);
        if (event) {
            *flat_index = digit_count ? (int)strtol(name + length, nullptr, 10) : -1;
            return event;
        }
    }
    return nullptr;
}
