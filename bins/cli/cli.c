/* The common main function: parses options, opens the output, runs the tool, commits the output. */
#include "decode/report/baseline.h"
#include "formats/base/io/output.h"
#include "options.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct common_options {
    const char *output_path;
    const char *junit_path;
    const char *color;
    struct cli_number thread_count;
    bool help;
    bool version;
};

#define AT(member) offsetof(struct common_options, member)

static unsigned count_usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

static bool should_use_color(const char *color_mode, bool to_terminal)
{
    if (color_mode && strcmp(color_mode, "auto") != 0)
        return strcmp(color_mode, "always") == 0;
    const char *no_color = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return to_terminal && !(no_color && *no_color) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static bool check_operands(struct cli *cli)
{
    const struct cli_tool *tool = cli->tool;
    size_t operand_count = cli->operands.count;
    if (operand_count < tool->min_operand_count ||
        (tool->max_operand_count && operand_count > tool->max_operand_count)) {
        cli_fail(cli, "too %s arguments; usage: %s %.*s (see --help)",
                 operand_count < tool->min_operand_count ? "few" : "many", tool->name,
                 (int)strcspn(tool->operands, "\n"), tool->operands);
        return false;
    }
    for (size_t i = 0; i < operand_count; i++)
        if (!cli_check_input_path(cli, cli->operands.items[i]))
            return false;
    return true;
}

static bool open_output(struct cli *cli, const struct common_options *common)
{
    struct pm4k_error error;
    bool to_file = cli->output_path && !cli->tool->output_is_directory;
    bool to_terminal = !to_file && isatty(STDOUT_FILENO);
    if (to_terminal && cli->tool->output_is_binary && !common->help && !common->version) {
        cli_fail(cli, "the output is binary; use -o FILE or a pipe");
        return false;
    }
    enum pm4k_status status =
        to_file ? pm4k_output_open_file(cli->output_path, &cli->output, &error)
                : pm4k_output_open_descriptor(STDOUT_FILENO, &cli->output, &error);
    if (!cli_check_status(cli, status, nullptr, &error))
        return false;
    cli->thread_count = common->thread_count.value && common->thread_count.value < 1024
                            ? (unsigned)common->thread_count.value
                            : count_usable_cores();
    /* A progress line would corrupt output on the same terminal, also through a pager. */
    struct stat stdout_status;
    cli->is_progress_enabled = isatty(STDERR_FILENO) && !to_terminal &&
                               (to_file || (fstat(STDOUT_FILENO, &stdout_status) == 0 &&
                                            !S_ISFIFO(stdout_status.st_mode)));
    pm4k_output_set_hint_texts(cli->output, cli_hint_texts);
    pm4k_output_set_color(cli->output, should_use_color(common->color, to_terminal));
    pm4k_output_set_threads(cli->output, cli->thread_count);
    return true;
}

static void close_output(struct cli *cli)
{
    struct pm4k_error error;
    bool is_file = cli->output_path && !cli->tool->output_is_directory;
    cli_end_output_guard(cli);
    if (cli->output &&
        (cli->exit_code != CLI_EXIT_FAILURE || !is_file || pm4k_output_has_failed(cli->output)))
        cli_check_status(cli, pm4k_output_finish(cli->output, &error), nullptr, &error);
    if (cli->baseline_output && cli->exit_code != CLI_EXIT_FAILURE)
        cli_check_status(cli, pm4k_output_finish(cli->baseline_output, &error), nullptr, &error);
    pm4k_output_free(cli->baseline_output);
    pm4k_baseline_free(cli->baseline);
    cli_close_test_report(cli);
    pm4k_output_free(cli->output);
}

int cli_main(const struct cli_tool *tool, const struct cli_option_group *groups, int argc,
             char **argv, void (*run)(struct cli *cli, void *context), void *context)
{
    /* Both conditions then surface as write errors, which set the exit code. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!cli_reserve_standard_descriptors())
        return CLI_EXIT_FAILURE;

    struct cli cli = {.tool = tool};
    if (pm4k_output_open_descriptor(STDERR_FILENO, &cli.message_output, nullptr) != PM4K_OK) {
        fprintf(stderr, "%s: out of memory\n", tool->name);
        return CLI_EXIT_FAILURE;
    }

    const struct cli_option common_table[] = {
        {"output", CLI_TEXT, AT(output_path), tool->output_is_directory ? "DIR" : "PATH",
         tool->output_help ? tool->output_help : "write to a file, which is replaced atomically",
         'o'},
        {"color", CLI_TEXT, AT(color), "auto|always|never",
         "colour the text; auto means on a terminal, unless NO_COLOR is set", 0},
        {"threads", CLI_NUMBER, AT(thread_count), "N",
         "use at most N threads; results do not change", 0},
        {"help", CLI_FLAG, AT(help), nullptr, "show this help", 'h'},
        {"version", CLI_FLAG, AT(version), nullptr, "show the version", 0},
        {}};
    static const struct cli_option verdict_table[] = {
        {"junit", CLI_TEXT, AT(junit_path), "PATH",
         "also write a JUnit XML report, with one test case for each input or pair", 0},
        {}};
    struct common_options common = {};
    struct cli_option_group all_groups[CLI_MAX_GROUPS] = {};
    size_t group_count = 0;
    for (; groups && groups[group_count].title; group_count++)
        all_groups[group_count] = groups[group_count];
    if (tool->has_verdict)
        all_groups[group_count++] =
            (struct cli_option_group){"General", verdict_table, &common, nullptr};
    all_groups[group_count] = (struct cli_option_group){"General", common_table, &common, nullptr};

    if (!cli_parse_arguments(&cli, all_groups, argc, argv)) {
        cli.exit_code = CLI_EXIT_FAILURE;
    } else if (common.help || common.version) {
        if (open_output(&cli, &common) && common.help)
            cli_write_help(tool, all_groups, cli.output);
        else if (cli.output)
            pm4k_output_printf(cli.output, "%s (pm4kit) %s\n", tool->name, PM4KIT_VERSION);
    } else {
        cli.output_path = common.output_path && strcmp(common.output_path, "-") != 0
                              ? common.output_path
                              : nullptr;
        if (check_operands(&cli) && cli_check_option_paths(&cli, all_groups) &&
            cli_begin_output_guard(&cli) && open_output(&cli, &common) &&
            (!common.junit_path || cli_open_test_report(&cli, common.junit_path)))
            run(&cli, context);
    }
    close_output(&cli);
    cli_clear_progress(&cli);
    pm4k_output_free(cli.message_output);
    cli_free_lists(all_groups);
    free(cli.operands.items);
    return (int)cli.exit_code;
}
