/* Engine and packet set lookups. */
#include "engines.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "hardware_rows.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

struct engine_info {
    char name[8];
    uint32_t ip_types; /* bit n: AMDGPU_HW_IP_* number n, from amdgpu_drm.h */
    char ring_prefixes[4][8];
};

/* The first matching prefix wins, so "mes_kiq", a PM4 ring (mes_v11_0.c), precedes "mes". */
static const struct engine_info engines[PM4K_ENGINE_COUNT] = {
    [PM4K_ENGINE_UNKNOWN] = {"unknown", 0, {}},
    [PM4K_ENGINE_GFX] = {"gfx", 1 << 0, {"gfx"}},
    [PM4K_ENGINE_COMPUTE] = {"compute", 1 << 1, {"comp", "kiq", "mes_kiq"}},
    [PM4K_ENGINE_SDMA] = {"sdma", 1 << 2, {"sdma", "page", "dma"}},
    [PM4K_ENGINE_MES] = {"mes", 1 << 11, {"mes"}},
    [PM4K_ENGINE_AQL] = {"aql", 0, {}},
    [PM4K_ENGINE_VIDEO] = {"video", 0x3F << 3, {"uvd", "vce", "vcn", "jpeg"}},
    [PM4K_ENGINE_VPE] = {"vpe", 1 << 9, {"vpe"}},
    [PM4K_ENGINE_OTHER] = {"other", 0, {"umsch", "cper"}},
};

const char *pm4k_engine_get_name(enum pm4k_engine engine)
{
    return engines[(unsigned)engine < PM4K_ENGINE_COUNT ? engine : PM4K_ENGINE_UNKNOWN].name;
}

bool pm4k_engine_find(const char *name, enum pm4k_engine *engine)
{
    for (unsigned i = 0; i < PM4K_ENGINE_COUNT; i++) {
        if (strcasecmp(name, engines[i].name) == 0) {
            *engine = i;
            return true;
        }
    }
    return false;
}

enum pm4k_engine pm4k_engine_find_by_ring_name(const char *name)
{
    for (unsigned engine = 0; engine < PM4K_ENGINE_COUNT; engine++) {
        for (size_t i = 0; i < PM4K_COUNT(engines->ring_prefixes); i++) {
            const char *prefix = engines[engine].ring_prefixes[i];
            if (*prefix && strncmp(name, prefix, strlen(prefix)) == 0)
                return engine;
        }
    }
    return PM4K_ENGINE_UNKNOWN;
}

enum pm4k_engine pm4k_engine_find_by_ip_type(uint64_t ip_type)
{
    for (unsigned engine = 0; ip_type < 32 && engine < PM4K_ENGINE_COUNT; engine++)
        if (engines[engine].ip_types >> ip_type & 1)
            return engine;
    return PM4K_ENGINE_OTHER;
}

const struct pm4k_packet_set *pm4k_packet_set_get(size_t index)
{
    return index < pm4k_hardware_tables.packet_set_count ? &pm4k_hardware_tables.packet_sets[index]
                                                         : nullptr;
}

const struct pm4k_packet_set *pm4k_gpu_get_packet_set(const struct pm4k_gpu *gpu)
{
    const uint16_t version = gpu->ip_versions[gpu->engine];
    const struct pm4k_packet_set *best = nullptr;
    const struct pm4k_packet_set *set;
    /* A version without a row of its own, such as 6.1, has the packets of the previous row. */
    for (size_t i = 0; (set = pm4k_packet_set_get(i)); i++)
        if (set->engine == gpu->engine &&
            (!best || (version ? set->version <= version
                               : gpu->chip && set->register_sets >> gpu->chip->register_set & 1)))
            best = set;
    return best;
}

bool pm4k_gpu_format_ip_version(const struct pm4k_gpu *gpu, char text[8])
{
    const struct pm4k_packet_set *set = pm4k_gpu_get_packet_set(gpu);
    if (set)
        snprintf(text, 8, "%u.%u", set->version >> 8, set->version & UINT8_MAX);
    return set;
}

const char *pm4k_gpu_get_packet_set_name(const struct pm4k_gpu *gpu, char scratch[24])
{
    char version[8];
    if (pm4k_engine_uses_pm4(gpu->engine))
        return gpu->chip->name;
    if (!pm4k_gpu_format_ip_version(gpu, version))
        return engines[gpu->engine].name;
    snprintf(scratch, 24, "%s %s", engines[gpu->engine].name, version);
    return scratch;
}

bool pm4k_engine_is_decoded(enum pm4k_engine engine)
{
    return pm4k_engine_uses_pm4(engine) ||
           pm4k_gpu_get_packet_set(&(struct pm4k_gpu){.engine = engine});
}

static bool parse_version_numbers(const char *text, unsigned long numbers[3])
{
    text += pm4k_to_upper(*text) == 'V';
    for (size_t i = 0; i < 3 && *text >= '0' && *text <= '9'; i++) {
        char *end;
        numbers[i] = strtoul(text, &end, 10);
        if (numbers[i] > UINT8_MAX || (*end != '.' && *end != '_'))
            return numbers[i] <= UINT8_MAX && !*end;
        text = end + 1;
    }
    return false;
}

enum pm4k_status pm4k_parse_ip_version(const char *text, enum pm4k_engine *engine,
                                       uint16_t *version, struct pm4k_error *error)
{
    unsigned long numbers[3] = {};
    if (!parse_version_numbers(text, numbers))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "invalid IP version '%.32s' (expected X.Y or X.Y.Z, such as 5.2)", text);
    *version = PM4K_IP_VERSION(numbers[0], numbers[1]);
    /* The packets of an engine that is not decoded do not depend on its version. */
    if (!pm4k_engine_is_decoded(*engine))
        return PM4K_OK;
    if (*engine != PM4K_ENGINE_UNKNOWN && pm4k_engine_uses_pm4(*engine))
        return pm4k_fail_with_hint(
            error, PM4K_ERR_INVALID, PM4K_HINT_CHIP,
            "the packets of engine %s depend on the chip, not on an IP version",
            pm4k_engine_get_name(*engine));
    const struct pm4k_packet_set *set;
    for (size_t i = 0; (set = pm4k_packet_set_get(i)); i++) {
        if ((!*engine || set->engine == *engine) && set->version >> 8 == numbers[0]) {
            *engine = set->engine;
            return PM4K_OK;
        }
    }
    pm4k_error_set(error, PM4K_ERR_UNSUPPORTED, "unsupported IP version %.32s; the versions are",
                   text);
    for (size_t i = 0; (set = pm4k_packet_set_get(i)); i++)
        pm4k_error_append(error, "%s %s %u.%u", i ? "," : "", pm4k_engine_get_name(set->engine),
                          set->version >> 8, set->version & UINT8_MAX);
    return PM4K_ERR_UNSUPPORTED;
}
