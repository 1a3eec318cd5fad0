/* Parses the values of --engine and --ip-version. */
#include "engine_options.h"
#include "formats/base/error.h"
#include "formats/tables/engines.h"

bool cli_parse_engine_options(struct cli *cli, const char *engine_name, const char *version_text,
                              enum pm4k_engine *engine, uint16_t ip_versions[PM4K_ENGINE_COUNT])
{
    struct pm4k_error error = {};
    if (engine_name && (!pm4k_engine_find(engine_name, engine) || *engine == PM4K_ENGINE_UNKNOWN)) {
        for (unsigned i = PM4K_ENGINE_GFX; i < PM4K_ENGINE_COUNT; i++)
            pm4k_error_append(&error, "%s%s", i > PM4K_ENGINE_GFX ? "|" : "",
                              pm4k_engine_get_name(i));
        cli_fail(cli, "--engine expects %s, not '%s'", error.message, engine_name);
        return false;
    }
    if (!version_text)
        return true;
    enum pm4k_engine versioned_engine = *engine;
    uint16_t version;
    if (!cli_check_status(cli,
                          pm4k_parse_ip_version(version_text, &versioned_engine, &version, &error),
                          "--ip-version", &error))
        return false;
    ip_versions[versioned_engine] = version;
    return true;
}
