/* Chip lookups by name, generation and kernel identifier. */
#include "chip_names.h"
#include "hardware_rows.h"

#include <string.h>

size_t pm4k_chip_get_count(void)
{
    return pm4k_hardware_tables.single_chip_count;
}

const struct pm4k_chip *pm4k_chip_get(size_t index)
{
    return index < pm4k_hardware_tables.single_chip_count ? &pm4k_hardware_tables.chips[index]
                                                          : nullptr;
}

const struct pm4k_chip *pm4k_chip_get_generation(enum pm4k_generation generation)
{
    if ((unsigned)generation >= PM4K_GENERATION_COUNT)
        return nullptr;
    return &pm4k_hardware_tables.chips[pm4k_hardware_tables.single_chip_count + generation];
}

const struct pm4k_chip *pm4k_chip_find_group(pm4k_chip_set chips)
{
    const struct pm4k_chip *best = nullptr;
    for (size_t i = 0; chips && i < pm4k_hardware_tables.chip_count; i++) {
        const struct pm4k_chip *chip = &pm4k_hardware_tables.chips[i];
        if (!(chips & ~chip->members) && (!best || !(chip->members & ~best->members)))
            best = chip;
    }
    return best;
}

static const char *skip_separators(const char *text)
{
    while (*text == ' ' || *text == '_' || *text == '-')
        text++;
    return text;
}

/* Returns true if `text` is empty or the features of a target ID, such as ":sramecc+:xnack-". */
static bool is_feature_list(const char *text)
{
    while (*text == ':') {
        size_t length = strcspn(text + 1, "+-:");
        if (!length || !text[1 + length] || text[1 + length] == ':')
            return false;
        text += length + 2;
    }
    return !*text;
}

/* Ignores case and separators, to accept names such as "RX 6800 XT" and "Sienna Cichlid". */
static bool is_same_alias(const char *alias, const char *name)
{
    for (;; alias++, name++) {
        alias = skip_separators(alias);
        name = skip_separators(name);
        if (!*alias)
            return is_feature_list(name);
        if (pm4k_to_upper(*alias) != pm4k_to_upper(*name))
            return false;
    }
}

/* Returns the terminating zero row if `name` is unknown. */
static const struct pm4k_chip_alias *find_alias(const char *name)
{
    static const char triple[] = "amdgcn-amd-amdhsa--";
    if (strncmp(name, triple, strlen(triple)) == 0)
        name += strlen(triple);
    const struct pm4k_chip_alias *alias = pm4k_hardware_tables.chip_aliases;
    while (alias->name && !is_same_alias(pm4k_name(alias->name), name))
        alias++;
    return alias;
}

const struct pm4k_chip *pm4k_chip_find(const char *name)
{
    const struct pm4k_chip_alias *alias = find_alias(name);
    return alias->name ? &pm4k_hardware_tables.chips[alias->row] : nullptr;
}

struct pm4k_topology pm4k_chip_get_product_topology(const char *name)
{
    struct pm4k_topology topology = find_alias(name)->topology;
    return topology.cu_count ? topology : pm4k_chip_find(name)->topology;
}

const char *pm4k_chip_get_alias(size_t index)
{
    for (size_t i = 0; pm4k_hardware_tables.chip_aliases[i].name; i++)
        if (i == index)
            return pm4k_name(pm4k_hardware_tables.chip_aliases[i].name);
    return nullptr;
}

static const struct pm4k_chip *find_by_id_range(enum pm4k_identity_kind kind, uint32_t first,
                                                uint32_t last)
{
    pm4k_chip_set chips = 0;
    for (const struct pm4k_chip_identity *row = pm4k_hardware_tables.chip_identities; row->kind;
         row++)
        if (row->kind == kind && row->first <= last && first <= row->last)
            chips |= pm4k_hardware_tables.chips[row->chip].members;
    return pm4k_chip_find_group(chips);
}

/* An unlisted revision maps to the generation of the other revisions in `series`. */
static const struct pm4k_chip *find_by_revision(enum pm4k_identity_kind kind, uint32_t series,
                                                unsigned revision)
{
    uint32_t first = series << 8;
    const struct pm4k_chip *chip = revision <= UINT8_MAX
                                       ? find_by_id_range(kind, first | revision, first | revision)
                                       : nullptr;
    if (chip)
        return chip;
    chip = find_by_id_range(kind, first, first | UINT8_MAX);
    return chip ? pm4k_chip_get_generation(chip->generation) : nullptr;
}

const struct pm4k_chip *pm4k_chip_find_by_gc_version(unsigned major, unsigned minor,
                                                     unsigned revision)
{
    if ((major | minor) > UINT8_MAX)
        return nullptr;
    return find_by_revision(PM4K_BY_GC_VERSION, major << 8 | minor, revision);
}

const struct pm4k_chip *pm4k_chip_find_by_family(unsigned family, unsigned external_revision)
{
    return family > UINT8_MAX ? nullptr
                              : find_by_revision(PM4K_BY_FAMILY, family, external_revision);
}

const struct pm4k_chip *pm4k_chip_find_by_pci_id(unsigned device_id)
{
    return find_by_id_range(PM4K_BY_PCI_ID, device_id, device_id);
}
