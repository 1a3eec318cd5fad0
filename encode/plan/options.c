/* Selects the builder, applies the defaults of omitted options, and validates all options. */
#include "formats/model/counters/config.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/perfmon.h"
#include "planning.h"

#include <pm4kit/capture.h>

#include <inttypes.h>

constexpr unsigned MIN_INTERVAL = 32;
constexpr unsigned AQLPROFILE_INTERVAL = 8192;
constexpr unsigned RADV_INTERVAL = 4096;
constexpr unsigned RADV_RING_SIZE = 32 << 20;
constexpr unsigned SES_PER_SIZE_REGISTER = 4;
constexpr unsigned MAX_WGPS_PER_ARRAY = 8;

const struct builder *pm4k_get_builder_traits(const struct pm4k_setup *setup)
{
    /* From gfx10 on, the default builder has RADV's sample layout, with 32-bit counters first. */
    static const struct builder rdna_default = {.routes_both_halves = true,
                                                .uses_config_order = true,
                                                .omits_empty_last_line = true,
                                                .has_flat_descriptor = true,
                                                .descriptor_layout = PM4K_DESCRIPTOR_NEW};
    static const struct builder builders[] = {
        [PM4K_BUILDER_DEFAULT] = {.routes_both_halves = true,
                                  .descriptor_layout = PM4K_DESCRIPTOR_NEW},
        [PM4K_BUILDER_AQLPROFILE] = {.emulates_aqlprofile = true,
                                     .descriptor_layout = PM4K_DESCRIPTOR_OLD},
        [PM4K_BUILDER_RADV] = {.uses_config_order = true,
                               .omits_empty_last_line = true,
                               .has_flat_descriptor = true,
                               .descriptor_layout = PM4K_DESCRIPTOR_NEW},
    };
    bool is_rdna_default = setup->builder == PM4K_BUILDER_DEFAULT && !shares_se_ram(setup);
    return is_rdna_default ? &rdna_default : &builders[setup->builder];
}

static enum pm4k_status choose_builder(struct pm4k_setup *setup, struct pm4k_error *error)
{
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(setup->chip);
    const char *chip = setup->chip->name;
    if (setup->kind == PM4K_KIND_PMC ? !perfmon->copy_control
                                     : perfmon->mux_format == PM4K_MUX_NONE)
        return pm4k_fail(
            error, PM4K_ERR_UNSUPPORTED,
            "%s is not supported on %s; pmc needs gfx7 or later, and spm gfx9 or later",
            pm4k_kind_get_name(setup->kind), chip);

    bool is_rdna_spm = setup->kind == PM4K_KIND_SPM && !shares_se_ram(setup);
    if (setup->kind == PM4K_KIND_SPM && !is_rdna_spm && !(perfmon->flags & PM4K_PERFMON_DELAYS))
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "no SPM delay table is known for %s; use kind pmc, or one of the "
                         "chips gfx900, gfx906, gfx908, gfx90a, gfx942 and gfx950",
                         chip);
    if (setup->builder == PM4K_BUILDER_RADV && !is_rdna_spm)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "the radv builder supports only spm on gfx10 and later; use the default "
                         "builder for %s on %s",
                         pm4k_kind_get_name(setup->kind), chip);
    if (setup->builder == PM4K_BUILDER_AQLPROFILE && is_rdna_spm)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "aqlprofile has no SPM delay tables for %s and crashes there; use the "
                         "default or the radv builder",
                         chip);
    if (setup->builder == PM4K_BUILDER_UNSET)
        setup->builder = PM4K_BUILDER_DEFAULT;
    return PM4K_OK;
}

struct resolver {
    const struct pm4k_config *config;
    struct pm4k_setup *setup;
    struct pm4k_error *error;
};

static enum pm4k_status locate_option_error(const struct resolver *resolver,
                                            enum pm4k_setup_key key)
{
    pm4k_error_prefix_location(resolver->error, resolver->config->option_locations[key]);
    return PM4K_ERR_INVALID;
}

#define FAIL_OPTION(resolver, key, ...)                                \
    (pm4k_error_set((resolver)->error, PM4K_ERR_INVALID, __VA_ARGS__), \
     locate_option_error(resolver, key))

static inline enum pm4k_status resolve_option(const struct resolver *resolver,
                                              enum pm4k_setup_key key, uint64_t default_value,
                                              uint64_t min_value, uint64_t max_value)
{
    const struct pm4k_setup *requested = &resolver->config->setup;
    uint64_t value = pm4k_setup_has_option(requested, key) ? requested->values[key] : default_value;
    pm4k_setup_set(resolver->setup, key, value);
    if (value >= min_value && value <= max_value)
        return PM4K_OK;
    return FAIL_OPTION(resolver, key, "%s is %" PRIu64 ", but %s accepts %" PRIu64 " to %" PRIu64,
                       pm4k_option_get_info(key)->key, value, requested->chip->name, min_value,
                       max_value);
}

static enum pm4k_status resolve_address(const struct resolver *resolver, enum pm4k_setup_key key,
                                        unsigned alignment)
{
    PM4K_TRY(resolve_option(resolver, key, PLACEHOLDER_ADDRESS, 0, UINT64_MAX));
    uint64_t address = resolver->setup->values[key];
    bool is_canonical = address >> 48 == 0 || address >> 47 == 0x1FFFF;
    if (address && is_canonical && address % alignment == 0)
        return PM4K_OK;
    return FAIL_OPTION(resolver, key,
                       "%s is %#" PRIx64
                       ", but must be a nonzero 48-bit address and a multiple of %u",
                       pm4k_option_get_info(key)->key, address, alignment);
}

static unsigned count_topology_wgps(struct pm4k_topology topology)
{
    unsigned array_count = (unsigned)topology.se_per_xcc * topology.sa_per_se;
    return (topology.cu_count / 2 + array_count - 1) / array_count;
}

/* Returns the topology of the product, if the config names one. The streams of the aqlprofile and
 * radv builders are stable across releases, so they keep the units of the full chip. */
static struct pm4k_topology get_default_topology(const struct resolver *resolver)
{
    const struct pm4k_setup *setup = resolver->setup;
    struct pm4k_topology full = setup->chip->topology;
    struct pm4k_topology product = resolver->config->product;
    if (product.cu_count == 0)
        return full;
    bool changes_streams = product.se_per_xcc != full.se_per_xcc ||
                           (pm4k_chip_get_perfmon(setup->chip)->mux_format >= PM4K_MUX_GFX10 &&
                            count_topology_wgps(product) != count_topology_wgps(full));
    return changes_streams && setup->builder != PM4K_BUILDER_DEFAULT ? full : product;
}

static enum pm4k_status resolve_topology(const struct resolver *resolver)
{
    const struct pm4k_setup *requested = &resolver->config->setup;
    const struct pm4k_setup *setup = resolver->setup;
    const uint64_t *values = setup->values;
    struct pm4k_topology full = setup->chip->topology;

    struct pm4k_topology defaults = get_default_topology(resolver);

    unsigned default_se_count = defaults.se_per_xcc;
    if (setup->kind == PM4K_KIND_SPM && shares_se_ram(setup) &&
        pm4k_setup_has_option(requested, PM4K_SET_CORE1) && !requested->values[PM4K_SET_CORE1] &&
        default_se_count > SES_PER_SIZE_REGISTER)
        default_se_count = SES_PER_SIZE_REGISTER;
    /* aqlprofile's PMC streams are defined for any topology. */
    bool allows_any_se_count =
        setup->kind == PM4K_KIND_PMC && pm4k_get_builder_traits(setup)->emulates_aqlprofile;

    PM4K_TRY(resolve_option(resolver, PM4K_SET_XCC, defaults.xcc_count, 1, full.xcc_count));
    PM4K_TRY(resolve_option(resolver, PM4K_SET_SE_PER_XCC, default_se_count, 1,
                            allows_any_se_count ? PM4K_MAX_SE : full.se_per_xcc));
    PM4K_TRY(resolve_option(resolver, PM4K_SET_SA_PER_SE, defaults.sa_per_se, 1, 2));
    unsigned default_array_count =
        (unsigned)defaults.xcc_count * defaults.se_per_xcc * defaults.sa_per_se;
    unsigned array_count =
        (unsigned)(values[PM4K_SET_XCC] * values[PM4K_SET_SE_PER_XCC] * values[PM4K_SET_SA_PER_SE]);
    unsigned default_cu_count =
        (defaults.cu_count * array_count + default_array_count - 1) / default_array_count;
    unsigned max_cu_count = 2 * MAX_WGPS_PER_ARRAY * array_count;
    if ((allows_any_se_count || shares_se_ram(setup)) && max_cu_count < full.cu_count)
        max_cu_count = full.cu_count;
    return resolve_option(resolver, PM4K_SET_CU, default_cu_count < 2 ? 2 : default_cu_count, 2,
                          max_cu_count);
}

static enum pm4k_status resolve_gfx9_spm_options(const struct resolver *resolver)
{
    const struct pm4k_setup *setup = resolver->setup;
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(setup->chip);
    bool emulates_aqlprofile = pm4k_get_builder_traits(setup)->emulates_aqlprofile;
    uint64_t se_count = setup->values[PM4K_SET_SE_PER_XCC];
    bool default_core1 = emulates_aqlprofile ? perfmon->flags & PM4K_PERFMON_CORE1
                                             : se_count > SES_PER_SIZE_REGISTER;

    PM4K_TRY(resolve_option(resolver, PM4K_SET_SAMPLE_INTERVAL, AQLPROFILE_INTERVAL, MIN_INTERVAL,
                            UINT16_MAX));
    PM4K_TRY(resolve_option(resolver, PM4K_SET_SQ_32BIT, true, 0, 1));
    PM4K_TRY(resolve_option(resolver, PM4K_SET_CORE1, default_core1, 0, 1));
    PM4K_TRY(resolve_option(resolver, PM4K_SET_SAMPLE_DELAY_MAX, perfmon->sample_delay_max, 0,
                            UINT8_MAX));

    bool core1 = setup->values[PM4K_SET_CORE1];
    if (emulates_aqlprofile || se_count == (uint64_t)SES_PER_SIZE_REGISTER << core1)
        return PM4K_OK;
    return FAIL_OPTION(
        resolver, se_count % SES_PER_SIZE_REGISTER ? PM4K_SET_SE_PER_XCC : PM4K_SET_CORE1,
        "the size registers describe 4 SEs, or 8 with core1, but se_per_xcc is %" PRIu64
        " and core1 is %s, so the samples would not match the descriptor",
        se_count, core1 ? "true" : "false");
}

static enum pm4k_status resolve_rdna_spm_options(const struct resolver *resolver)
{
    PM4K_TRY(resolve_option(resolver, PM4K_SET_SAMPLE_INTERVAL, RADV_INTERVAL, MIN_INTERVAL,
                            UINT16_MAX));
    PM4K_TRY(resolve_address(resolver, PM4K_SET_RING_ADDRESS, PM4K_LINE_BYTES));
    PM4K_TRY(resolve_option(resolver, PM4K_SET_RING_SIZE, RADV_RING_SIZE, 0, UINT32_MAX));
    PM4K_TRY(resolve_option(resolver, PM4K_SET_ENGINE, PM4K_ENGINE_GFX, PM4K_ENGINE_GFX,
                            PM4K_ENGINE_COMPUTE));
    PM4K_TRY(resolve_option(resolver, PM4K_SET_REPEAT_MUX_COUNTERS, false, 0, 1));
    uint64_t size = resolver->setup->values[PM4K_SET_RING_SIZE];
    if (size % PM4K_LINE_BYTES == 0)
        return PM4K_OK;
    return FAIL_OPTION(resolver, PM4K_SET_RING_SIZE,
                       "ring_size is %" PRIu64 ", but must be a multiple of %d bytes", size,
                       PM4K_LINE_BYTES);
}

static enum pm4k_status resolve_addressing(const struct resolver *resolver)
{
    const struct pm4k_config *config = resolver->config;
    const struct pm4k_setup *setup = resolver->setup;
    if (pm4k_setup_has_option(&config->setup, PM4K_SET_LEGACY_ADDRESSING)) {
        bool is_fixed = setup->kind == PM4K_KIND_SPM
                            ? shares_se_ram(setup)
                            : setup->builder == PM4K_BUILDER_AQLPROFILE &&
                                  !config->setup.values[PM4K_SET_LEGACY_ADDRESSING];
        return is_fixed ? PM4K_OK
                        : resolve_option(resolver, PM4K_SET_LEGACY_ADDRESSING, false, 0, 1);
    }
    if (setup->kind != PM4K_KIND_PMC || setup->builder != PM4K_BUILDER_DEFAULT)
        return PM4K_OK;
    /* A PMC plan always states the option, so one that lacks it was stored by release 0.1. */
    bool is_old_plan = config->has_results && !overrides_builder(setup, config);
    return resolve_option(resolver, PM4K_SET_LEGACY_ADDRESSING, is_old_plan, 0, 1);
}

enum pm4k_status pm4k_resolve_setup(const struct pm4k_config *config, enum pm4k_builder builder,
                                    struct pm4k_setup *setup, struct pm4k_error *error)
{
    *setup = (struct pm4k_setup){.chip = config->setup.chip,
                                 .kind = pm4k_config_get_kind(config),
                                 .builder = builder == PM4K_BUILDER_UNSET ? config->setup.builder
                                                                          : builder};
    PM4K_TRY(choose_builder(setup, error));

    struct resolver resolver = {config, setup, error};
    PM4K_TRY(resolve_topology(&resolver));
    PM4K_TRY(resolve_addressing(&resolver));
    if (setup->kind == PM4K_KIND_PMC)
        return resolve_address(&resolver, PM4K_SET_OUTPUT_ADDRESS, sizeof(uint32_t));
    return shares_se_ram(setup) ? resolve_gfx9_spm_options(&resolver)
                                : resolve_rdna_spm_options(&resolver);
}
