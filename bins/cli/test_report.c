/* Collects the exit code and the output of each input as a test case, for --junit. */
#include "decode/report/junit.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/line_splitter.h"
#include "formats/base/io/output.h"
#include "formats/base/vector.h"
#include "options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

constexpr size_t MAX_CASE_TEXT_SIZE = 32 << 10;

struct cli_test_report {
    struct pm4k_output *output;
    PM4K_VECTOR(struct pm4k_junit_case) cases;
    struct pm4k_error name;             /* its message is the name of the open case */
    enum cli_exit_code outer_exit_code; /* raised outside any case */
    bool is_incomplete;                 /* an allocation failed */
    bool is_truncated;
    size_t text_size;
    char text[MAX_CASE_TEXT_SIZE];
};

static void append_text(void *context, const char *bytes, size_t size)
{
    struct cli_test_report *report = context;
    size_t free_size = sizeof report->text - report->text_size;
    report->is_truncated |= size > free_size;
    size = pm4k_min(size, free_size);
    memcpy(report->text + report->text_size, bytes, size);
    report->text_size += size;
}

static void flush_outputs(struct cli *cli)
{
    pm4k_output_flush(cli->output);
    pm4k_output_flush(cli->message_output);
}

static void add_case(struct cli *cli, enum cli_exit_code exit_code)
{
    static const enum pm4k_junit_result results[] = {[CLI_EXIT_OK] = PM4K_JUNIT_PASSED,
                                                     [CLI_EXIT_FINDINGS] = PM4K_JUNIT_FAILURE,
                                                     [CLI_EXIT_FAILURE] = PM4K_JUNIT_ERROR};
    struct cli_test_report *report = cli->test_report;
    flush_outputs(cli);
    const char *end = pm4k_clean_line(report->text, report->text + report->text_size);
    struct pm4k_junit_case test_case = {.name = strdup(report->name.message),
                                        .result = results[exit_code]};
    if (asprintf(&test_case.text, "%.*s%s", (int)(end - report->text), report->text,
                 report->is_truncated ? "\n(truncated)\n" : "") < 0)
        test_case.text = nullptr;
    if (!test_case.name || !test_case.text || !pm4k_vector_push(&report->cases, test_case)) {
        free(test_case.name);
        free(test_case.text);
        report->is_incomplete = true;
    }
    report->text_size = 0;
    report->is_truncated = false;
}

static void set_case_name(struct cli_test_report *report, const char *const *names,
                          size_t name_count)
{
    report->name.message[0] = '\0';
    for (size_t i = 0; i < name_count; i++)
        pm4k_error_append(&report->name, "%s%s", i ? " " : "", names[i]);
}

void cli_begin_test_case(struct cli *cli, const char *const *names, size_t name_count)
{
    struct cli_test_report *report = cli->test_report;
    if (!report)
        return;
    set_case_name(report, names, name_count);
    report->outer_exit_code = pm4k_max(report->outer_exit_code, cli->case_exit_code);
    cli->case_exit_code = CLI_EXIT_OK;
}

void cli_end_test_case(struct cli *cli)
{
    if (cli->test_report)
        add_case(cli, cli->case_exit_code);
    cli->case_exit_code = CLI_EXIT_OK;
}

/* Protects an input whose path was given to --junit by mistake. */
static bool is_replaceable(const char *path)
{
    struct stat file_status;
    if (stat(path, &file_status) != 0 || !S_ISREG(file_status.st_mode) || file_status.st_size == 0)
        return true;
    FILE *file = fopen(path, "rb");
    bool is_xml = file && fgetc(file) == '<';
    if (file)
        fclose(file);
    return is_xml;
}

bool cli_open_test_report(struct cli *cli, const char *path)
{
    struct pm4k_error error;
    if (!is_replaceable(path) || strcmp(path, cli->output_path ? cli->output_path : "-") == 0) {
        cli_fail(cli,
                 "--junit needs a file of its own, and replaces only XML files; '%s' is not one",
                 path);
        return false;
    }
    struct cli_test_report *report = calloc(1, sizeof *report);
    enum pm4k_status status =
        report ? pm4k_output_open_file(path, &report->output, &error) : pm4k_fail_memory(&error);
    if (status != PM4K_OK) {
        free(report);
        return cli_check_status(cli, status, nullptr, &error);
    }
    cli->test_report = report;
    pm4k_output_set_observer(cli->output, append_text, report);
    pm4k_output_set_observer(cli->message_output, append_text, report);
    return true;
}

void cli_close_test_report(struct cli *cli)
{
    struct cli_test_report *report = cli->test_report;
    if (!report)
        return;
    /* A run without cases is one case. So is a failure outside them, which must not get lost. */
    enum cli_exit_code outer_exit_code = pm4k_max(report->outer_exit_code, cli->case_exit_code);
    if (report->cases.count == 0 || outer_exit_code != CLI_EXIT_OK) {
        if (cli->operands.count)
            set_case_name(report, cli->operands.items, cli->operands.count);
        else
            set_case_name(report, &cli->tool->name, 1);
        add_case(cli, outer_exit_code);
    }
    pm4k_output_set_observer(cli->output, nullptr, nullptr);
    pm4k_output_set_observer(cli->message_output, nullptr, nullptr);
    pm4k_write_junit(report->output, cli->tool->name, report->cases.items, report->cases.count);
    struct pm4k_error error;
    cli_check_status(cli,
                     report->is_incomplete ? pm4k_fail_memory(&error)
                                           : pm4k_output_finish(report->output, &error),
                     nullptr, &error);
    for (size_t i = 0; i < report->cases.count; i++) {
        free(report->cases.items[i].name);
        free(report->cases.items[i].text);
    }
    free(report->cases.items);
    pm4k_output_free(report->output);
    free(report);
    cli->test_report = nullptr;
}
