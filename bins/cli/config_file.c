/* Reads and plans the config file of a tool. */
#include "config_file.h"
#include "formats/base/diagnostic.h"
#include "formats/base/io/input.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/chip_names.h"

#include <pm4kit/encode/planner.h>
#include <pm4kit/read/config.h>

void cli_flush_config_notes(struct cli *cli, const char *name, struct pm4k_diagnostics *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        cli_print_message(cli, "note: %s%s%s", name ? name : "", name ? ": " : "",
                          notes->items[i].message);
    pm4k_diagnostics_release(notes);
}

struct pm4k_config *cli_read_config_with_options(struct cli *cli, const char *path,
                                                 const struct pm4k_config_read_options *options,
                                                 struct pm4k_definitions *definitions)
{
    struct pm4k_error error;
    const struct pm4k_chip *chip = nullptr;
    struct pm4k_input *input = nullptr;
    struct pm4k_config *configs = nullptr;
    if ((!options->chip ||
         cli_check_status_strict(cli, pm4k_parse_chip_name(options->chip, &chip, &error), "--chip",
                                 &error)) &&
        cli_check_status_strict(cli, pm4k_input_open(path, &input, &error), path, &error))
        cli_check_status_strict(
            cli, pm4k_config_read_with_options(input, options, definitions, &configs, &error),
            pm4k_input_get_name(input), &error);
    for (struct pm4k_config *config = configs; config; config = config->next)
        cli_flush_config_notes(cli, pm4k_input_get_name(input), &config->diagnostics);
    pm4k_input_free(input);
    return configs;
}

struct pm4k_config *cli_read_config(struct cli *cli, const char *path, const char *chip,
                                    const char *kind)
{
    const struct pm4k_config_read_options options = {
        .chip = chip, .kind = pm4k_kind_find(kind), .opens_files = true};
    struct pm4k_definitions definitions = {};
    struct pm4k_config *configs = cli_read_config_with_options(cli, path, &options, &definitions);
    pm4k_definitions_release(&definitions);
    return configs;
}

struct pm4k_plan *cli_plan_config(struct cli *cli, const char *path, const char *chip,
                                  const char *builder)
{
    struct pm4k_config *config = cli_read_config(cli, path, chip, nullptr);
    if (!config)
        return nullptr;
    struct pm4k_error error;
    struct pm4k_plan *plan = nullptr;
    enum pm4k_builder resolved_builder = pm4k_builder_find(builder);
    if (config->next)
        cli_fail(cli, "%s has several passes; specify the config or plan.yaml of one pass", path);
    else
        cli_check_status_strict(
            cli, pm4k_config_plan_samples(config, resolved_builder, &plan, &error), path, &error);
    pm4k_config_free(config);
    return plan;
}
