/* pm4-record: runs a program and stores its submissions. */
#include "bins/record/environment.h"
#include "bins/record/supervisor.h"

struct options {
    const char *simulated_chip;
    const char *shim_path;
    bool stores_all_memory;
};

#define AT(member) offsetof(struct options, member)

static const struct cli_option option_table[] = {
    {"simulate", CLI_TEXT, AT(simulated_chip), "CHIP",
     "run without a GPU, on Mesa's no-op shim, with driver options that make runs repeatable", 0},
    {"shim", CLI_TEXT, AT(shim_path), "FILE",
     "the shim's library; by default $PM4KIT_SHIM, else the installed one", 0},
    {"all-memory", CLI_FLAG, AT(stores_all_memory), nullptr,
     "store all mapped memory, including textures and vertices", 0},
    {}};

static const struct cli_tool tool = {
    .name = "pm4-record",
    .operands = "-o OUT.pm4k [OPTION...] -- PROGRAM [ARGUMENT...]",
    .summary = "record the GPU submissions of a program",
    .description =
        "Runs an unmodified program and stores each submission to amdgpu with the IBs,\n"
        "shaders, descriptors, indices and indirect arguments that it uses. Exits with 1\n"
        "if the program fails or a part is missing, and keeps what was recorded. Exits\n"
        "with 2 if nothing was recorded. It has not been tested on a real GPU.",
    .examples = "# Record a Vulkan program without a GPU\n"
                "pm4-record -o golden.pm4k --simulate navi21 -- vkcube --c 3\n"
                "# Compare a later run with it\n"
                "pm4-record -o new.pm4k --simulate navi21 -- vkcube --c 3\n"
                "pm4-diff --state --ignore addresses,padding,fences golden.pm4k new.pm4k",
    .min_operand_count = 1,
    .output_help = "the recording, which is replaced atomically when the program has ended"};

static void record_program(struct cli *cli, void *context)
{
    const struct options *options = context;
    if (!cli->output_path) {
        cli_fail(cli, "-o FILE is required, because stdout belongs to the program");
        return;
    }
    if (options->shim_path && !options->simulated_chip) {
        cli_fail(cli, "--shim requires --simulate CHIP");
        return;
    }
    if ((options->simulated_chip &&
         !enable_simulation(cli, options->simulated_chip, options->shim_path)) ||
        !enable_recording(cli))
        return;
    struct recorder *recorder = recorder_new(
        cli, (struct recorder_options){options->stores_all_memory, options->simulated_chip});
    if (!recorder)
        return;
    supervise_program(cli, recorder);
    recorder_finish(recorder);
    recorder_free(recorder);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {{"Recording", option_table, &options, nullptr}, {}};
    return cli_main(&tool, groups, argc, argv, record_program, &options);
}
