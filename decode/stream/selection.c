/* Resolves name patterns to sets of opcodes and registers. */
#include "selection.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/tables/engines.h"

#include <stdio.h>
#include <string.h>

/* Adds the items that `pattern` matches on `chip` to `set`, and every tested name to `suggestion`.
 * Both may be null. Returns true if any item matches. */
typedef bool pattern_matcher(void *set, const struct pm4k_chip *chip, const char *pattern,
                             struct pm4k_suggestion *suggestion);

static bool match_name(const char *pattern, const char *name, struct pm4k_suggestion *suggestion)
{
    if (suggestion)
        pm4k_suggestion_add_candidate(suggestion, name);
    return pm4k_glob_matches(pattern, name);
}

static bool select_gpu_opcodes(struct pm4k_opcode_set *set, const struct pm4k_gpu *gpu,
                               const char *pattern, struct pm4k_suggestion *suggestion)
{
    const struct pm4k_opcode *ops = pm4k_gpu_get_opcodes(gpu);
    const struct pm4k_opcode *exact_match = pm4k_gpu_find_opcode(gpu, pattern);
    bool found = false;
    for (const struct pm4k_opcode *op = ops; op < ops + PM4K_OPCODE_COUNT; op++)
        if (op->name_length &&
            (op == exact_match || match_name(pattern, pm4k_name(op->name), suggestion)))
            found = set->opcodes[op->code] = true;
    return found;
}

/* A number is a PM4 opcode. Names match in every packet set, whose codes do not depend on `chip`.
 */
static bool select_opcodes(void *result, const struct pm4k_chip *chip, const char *pattern,
                           struct pm4k_suggestion *suggestion)
{
    struct pm4k_opcode_set unused;
    struct pm4k_opcode_set *set = result ? result : &unused;
    uint64_t number;
    if (pm4k_parse_uint64(pattern, &number) && number < PM4K_TYPE2)
        return set->opcodes[number] = true;
    bool found = select_gpu_opcodes(set, &(struct pm4k_gpu){.chip = chip}, pattern, suggestion);
    const struct pm4k_packet_set *packet_set;
    for (size_t i = 0; (packet_set = pm4k_packet_set_get(i)); i++) {
        struct pm4k_gpu gpu = {.chip = chip, .engine = packet_set->engine};
        gpu.ip_versions[gpu.engine] = packet_set->version;
        found |= select_gpu_opcodes(set, &gpu, pattern, suggestion);
    }
    return found;
}

static bool add_register(struct pm4k_register_set *set, uint64_t address)
{
    if (set)
        set->bits[address / 64] |= UINT64_C(1) << (address % 64);
    return true;
}

static bool select_registers(void *set, const struct pm4k_chip *chip, const char *pattern,
                             struct pm4k_suggestion *suggestion)
{
    uint64_t number;
    if (pm4k_parse_uint64(pattern, &number))
        return number < PM4K_REGISTER_LIMIT && add_register(set, number);
    const struct pm4k_register *exact_match = pm4k_register_find(chip, pattern);
    if (exact_match)
        return add_register(set, exact_match->address);
    bool found = false;
    const struct pm4k_register_index index = pm4k_chip_get_registers(chip);
    for (size_t i = 0; i < index.count; i++)
        if (match_name(pattern, pm4k_name(index.rows[i].name), suggestion))
            found = add_register(set, index.rows[i].address);
    return found;
}

/* A name from another generation is valid, because one filter may apply to several captures. */
static bool matches_on_any_chip(pattern_matcher *match, const char *pattern)
{
    for (unsigned generation = 0; generation < PM4K_GENERATION_COUNT; generation++)
        if (match(nullptr, pm4k_chip_get_generation(generation), pattern, nullptr))
            return true;
    return false;
}

static enum pm4k_status add_patterns(void *set, const struct pm4k_chip *chip, const char *patterns,
                                     pattern_matcher *match, const char *item_kind,
                                     struct pm4k_error *error)
{
    for (const char *remaining = patterns;; remaining++) {
        char pattern[128];
        size_t length = strcspn(remaining, ",");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, remaining);
        if (!match(set, chip, pattern, nullptr) && !matches_on_any_chip(match, pattern)) {
            struct pm4k_suggestion suggestion = {.input_name = pattern};
            match(nullptr, chip, pattern, &suggestion);
            pm4k_error_set(error, PM4K_ERR_INVALID, "unknown %s '%s'", item_kind, pattern);
            pm4k_suggestion_append_to_error(&suggestion, error);
            return PM4K_ERR_INVALID;
        }
        remaining += length;
        if (!*remaining)
            return PM4K_OK;
    }
}

enum pm4k_status pm4k_opcode_set_add(struct pm4k_opcode_set *set, const struct pm4k_chip *chip,
                                     const char *patterns, struct pm4k_error *error)
{
    return add_patterns(set, chip, patterns, select_opcodes, "packet", error);
}

enum pm4k_status pm4k_register_set_add(struct pm4k_register_set *set, const struct pm4k_chip *chip,
                                       const char *patterns, struct pm4k_error *error)
{
    return add_patterns(set, chip, patterns, select_registers, "register", error);
}
