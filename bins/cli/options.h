/* Declarations that are private to bins/cli. */
#ifndef PM4KIT_BINS_CLI_OPTIONS_H
#define PM4KIT_BINS_CLI_OPTIONS_H

#include "cli.h"

constexpr size_t CLI_MAX_GROUPS = 24;
constexpr size_t CLI_MAX_OPTIONS = 160;

/* Stores the option values and the operands. Returns false after printing a usage error. */
bool cli_parse_arguments(struct cli *cli, const struct cli_option_group *groups, int argc,
                         char **argv);
void cli_free_lists(const struct cli_option_group *groups);

/* Calls cli_check_input_path for every option value that names a file. */
bool cli_check_option_paths(struct cli *cli, const struct cli_option_group *groups);

/* Opens each closed standard descriptor, so that no output file gets its number. */
bool cli_reserve_standard_descriptors(void);

/* Enclose the run. The second call fails it if the file of -o was read as an input, or belongs to
 * an input directory. The first returns false if that is already known. */
bool cli_begin_output_guard(struct cli *cli);
void cli_end_output_guard(struct cli *cli);

void cli_write_help(const struct cli_tool *tool, const struct cli_option_group *groups,
                    struct pm4k_output *output);

/* Starts recording the test cases for --junit. Returns false after printing an error. */
bool cli_open_test_report(struct cli *cli, const char *path);

/* Writes and frees the report, if one is open. */
void cli_close_test_report(struct cli *cli);

/* Erases the progress line. */
void cli_clear_progress(struct cli *cli);

#endif
