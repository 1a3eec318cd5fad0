/* pm4-asm: assembles packet source into dwords. */
#include "bins/cli/cli.h"
#include "bins/cli/engine_options.h"
#include "formats/base/io/input.h"
#include "formats/base/io/output.h"
#include "formats/tables/chip_names.h"

#include <pm4kit/encode/assembler.h>
#include <pm4kit/read/input.h>

struct asm_arguments {
    const char *chip;
    const char *engine;
    const char *ip_version;
    struct cli_number max_size;
};

static const struct cli_tool tool = {
    .name = "pm4-asm",
    .operands = "SOURCE",
    .summary = "assemble packet source into dwords",
    .description = "A source names its chip, then lists packets with their fields and registers:\n"
                   "\n"
                   "  .chip gfx1100\n"
                   "  SET_SH_REG COMPUTE_NUM_THREAD_X=64 COMPUTE_NUM_THREAD_Y=1\n"
                   "  DISPATCH_DIRECT +compute DIM_X=16 DIM_Y=1 DIM_Z=1 COMPUTE_SHADER_EN=1\n"
                   "\n"
                   "Omitted fields are 0. pm4-dump --asm prints the source of any capture, which\n"
                   "assembles to the same bytes.",
    .examples = "# Assemble a source file\n"
                "pm4-asm dispatch.pm4s -o dispatch.bin\n"
                "# Edit a captured buffer\n"
                "pm4-dump --asm ib.bin | sed s/ZFUNC=FRAG_LESS/ZFUNC=FRAG_ALWAYS/ |\n"
                "    pm4-asm - -o changed.bin",
    .min_operand_count = 1,
    .max_operand_count = 1,
    .output_is_binary = true,
};

static const struct cli_option option_table[] = {
    {"chip", CLI_TEXT, offsetof(struct asm_arguments, chip), "CHIP",
     "assemble for this chip, overriding .chip", 0},
    {"engine", CLI_TEXT, offsetof(struct asm_arguments, engine), "ENGINE",
     "assemble for this engine (gfx, compute, sdma, mes or aql), overriding .engine", 0},
    {"ip-version", CLI_TEXT, offsetof(struct asm_arguments, ip_version), "VERSION",
     "assemble for this SDMA version, overriding .ip_version", 0},
    {"max-size", CLI_SIZE, offsetof(struct asm_arguments, max_size), "BYTES",
     "limit on the size of the result (default 4G)", 0},
    {0},
};

struct destination {
    struct cli *cli;
    uint64_t size;
};

static enum pm4k_status write_chunk(void *context, const void *bytes, size_t size,
                                    struct pm4k_error *error)
{
    struct destination *destination = context;
    struct pm4k_output *output = destination->cli->output;
    pm4k_output_bytes(output, bytes, size);
    destination->size += size;
    cli_update_progress(destination->cli, destination->size, 0);
    return pm4k_output_has_failed(output) ? pm4k_fail(error, PM4K_ERR_CLOSED, "cannot write")
                                          : PM4K_OK;
}

static void run_assembler(struct cli *cli, void *context)
{
    const struct asm_arguments *arguments = context;
    const char *path = cli->operands.items[0];
    struct pm4k_asm_options options = {.max_size = arguments->max_size.value};
    struct pm4k_input *input = nullptr;
    struct pm4k_error error;
    if (!cli_parse_engine_options(cli, arguments->engine, arguments->ip_version, &options.engine,
                                  options.ip_versions))
        return;
    if (arguments->chip &&
        !cli_check_status(cli, pm4k_parse_chip_name(arguments->chip, &options.chip, &error),
                          "--chip", &error))
        return;
    if (!cli_check_status(cli, pm4k_input_open(path, &input, &error), path, &error))
        return;

    struct destination destination = {cli, 0};
    struct pm4k_asm_sink sink = {write_chunk, &destination};
    struct pm4k_source source = pm4k_input_get_source(input);
    options.name = pm4k_input_get_name(input);
    /* A partial result is unusable, so a corrupt source also fails. cli_main reports write errors.
     */
    if (pm4k_assemble(&source, &options, &sink, &error) != PM4K_OK) {
        if (!pm4k_output_has_failed(cli->output))
            cli_check_status_strict(cli, error.status, nullptr, &error);
    } else if (destination.size == 0) {
        cli_fail(cli, "%s: the source contains no packets or dwords", options.name);
    }
    pm4k_input_free(input);
}

int main(int argc, char **argv)
{
    struct asm_arguments arguments = {};
    const struct cli_option_group groups[] = {{"Options", option_table, &arguments, nullptr}, {0}};
    return cli_main(&tool, groups, argc, argv, run_assembler, &arguments);
}
