/* Writes the --help text, from which bins/manual.py generates man pages and shell completion. */
#include "formats/base/io/output.h"
#include "options.h"

#include <stdio.h>
#include <string.h>

constexpr int HELP_COLUMN = 28;
constexpr size_t LINE_WIDTH = 80;

static void write_wrapped_text(struct pm4k_output *output, const char *text)
{
    size_t column = HELP_COLUMN;
    while (*text) {
        size_t length = strcspn(text, " ");
        if (column > HELP_COLUMN && column + 1 + length > LINE_WIDTH) {
            pm4k_output_printf(output, "\n%*s", HELP_COLUMN, "");
            column = HELP_COLUMN;
        }
        pm4k_output_printf(output, "%s%.*s", column > HELP_COLUMN ? " " : "", (int)length, text);
        column += length + (column > HELP_COLUMN);
        text += length + strspn(text + length, " ");
    }
    pm4k_output_string(output, "\n");
}

static void write_option(struct pm4k_output *output, const struct cli_option_group *group,
                         const struct cli_option *option)
{
    char short_name[8] = "";
    char usage[160];
    if (option->short_name && !group->prefix)
        snprintf(short_name, sizeof short_name, "-%c, ", option->short_name);
    int length = snprintf(usage, sizeof usage, "  %s--%s%s%s%s", short_name,
                          group->prefix ? group->prefix : "", option->name,
                          option->argument ? " " : "", option->argument ? option->argument : "");
    if (length > HELP_COLUMN - 2)
        pm4k_output_printf(output, "%s\n%*s", usage, HELP_COLUMN, "");
    else
        pm4k_output_printf(output, "%-*s", HELP_COLUMN, usage);
    write_wrapped_text(output, option->help);
}

static void write_lines(struct pm4k_output *output, const char *name, const char *lines)
{
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        pm4k_output_printf(output, "  %s%s%.*s\n", name, *name ? " " : "", (int)length, lines);
        lines += length + (lines[length] == '\n');
    }
}

void cli_write_help(const struct cli_tool *tool, const struct cli_option_group *groups,
                    struct pm4k_output *output)
{
    pm4k_output_printf(output, "%s: %s\n\nUsage:\n", tool->name, tool->summary);
    write_lines(output, tool->name, tool->operands);
    size_t length = strlen(tool->description);
    pm4k_output_printf(output, "\n%s%s", tool->description,
                       length && tool->description[length - 1] == '\n' ? "" : "\n");
    const char *title = "";
    for (const struct cli_option_group *group = groups; group->title; group++) {
        if (!*group->title)
            continue;
        if (strcmp(title, group->title) != 0)
            pm4k_output_printf(output, "\n%s:\n", group->title);
        title = group->title;
        for (const struct cli_option *option = group->options; option->name; option++)
            write_option(output, group, option);
    }
    pm4k_output_string(output, "\nExamples:\n");
    write_lines(output, "", tool->examples);
    pm4k_output_string(output, "\nExit status:\n"
                               "  0 success; 1 findings, differences or corrupt input; "
                               "2 the tool failed\n");
}
