/* The options, rule listings and report that all validators share. */
#include "validate_options.h"

#include "decode/report/baseline.h"
#include "decode/report/coverage.h"
#include "formats/base/io/output.h"
#include "options.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define OPTION_OFFSET(member) offsetof(struct cli_validate_options, member)

const struct cli_option cli_validate_option_table[] = {
    {"strict", CLI_FLAG, OPTION_OFFSET(strict), nullptr, "exit with 1 for warnings too", 0},
    {"disable", CLI_LIST, OPTION_OFFSET(disable), "RULE",
     "disable a rule, or a comma-separated list of rules", 0},
    {"enable", CLI_LIST, OPTION_OFFSET(enable), "RULE", "enable a rule that is off by default", 0},
    {"baseline", CLI_TEXT, OPTION_OFFSET(baseline), "FILE",
     "suppress and count the findings in this baseline, even at other offsets", 0},
    {"write-baseline", CLI_TEXT, OPTION_OFFSET(write_baseline), "FILE",
     "store the current findings as a baseline, and exit with 0", 0},
    {"list-rules", CLI_FLAG, OPTION_OFFSET(list_rules), nullptr, "list the rules", 0},
    {"explain", CLI_LIST, OPTION_OFFSET(explain), "RULE", "describe what a rule checks, and why",
     0},
    {"json", CLI_FLAG, OPTION_OFFSET(json), nullptr,
     "write JSON Lines; the text summary goes to stderr", 0},
    {},
};

/* A position in the values of a list option, each of which may name several rules. */
struct rule_cursor {
    const struct cli_list *list;
    size_t item_index;
    size_t offset;
};

/* Returns null at the end of the list, and after reporting an unknown name. */
static const struct pm4k_rule *parse_next_rule(struct cli *cli, pm4k_rule_list *rules,
                                               struct rule_cursor *cursor)
{
    if (cursor->item_index == cursor->list->count)
        return nullptr;
    const char *text = cursor->list->items[cursor->item_index] + cursor->offset;
    size_t length = strcspn(text, ", ");
    char name[128];
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    length += strspn(text + length, ", ");
    cursor->offset = text[length] ? cursor->offset + length : 0;
    cursor->item_index += !text[length];

    const struct pm4k_rule *rule = nullptr;
    struct pm4k_error error;
    cli_check_status(cli, pm4k_rule_find(rules, name, &rule, &error), nullptr, &error);
    return rule;
}

static enum pm4k_format get_format(const struct cli_validate_options *options)
{
    return options->json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT;
}

static void describe_rules(struct cli *cli, const struct cli_validate_options *options)
{
    if (options->list_rules)
        pm4k_write_rule_list(cli->output, options->rules, get_format(options));
    struct rule_cursor cursor = {.list = &options->explain};
    const struct pm4k_rule *rule;
    for (size_t i = 0; (rule = parse_next_rule(cli, options->rules, &cursor)); i++) {
        pm4k_output_string(cli->output, i && !options->json ? "\n" : "");
        pm4k_write_rule(cli->output, rule, get_format(options));
    }
}

/* Protects an input whose path was given to --write-baseline by mistake. */
static bool is_replaceable(const char *path)
{
    struct stat file_status;
    if (stat(path, &file_status) != 0 || !S_ISREG(file_status.st_mode) || file_status.st_size == 0)
        return true;
    struct pm4k_baseline *baseline;
    const bool is_baseline = pm4k_baseline_read(path, &baseline, nullptr) == PM4K_OK;
    pm4k_baseline_free(baseline);
    return is_baseline;
}

static void open_baseline(struct cli *cli, const struct cli_validate_options *options)
{
    struct pm4k_error error;
    const char *path = options->write_baseline;
    if (path && options->baseline)
        cli_fail(cli, "--baseline and --write-baseline exclude each other");
    else if (options->baseline)
        cli_check_status_strict(cli, pm4k_baseline_read(options->baseline, &cli->baseline, &error),
                                options->baseline, &error);
    else if (path && (!is_replaceable(path) ||
                      strcmp(path, cli->output_path ? cli->output_path : "-") == 0))
        cli_fail(cli,
                 "--write-baseline needs a file of its own, and replaces only baselines; '%s' is "
                 "not one",
                 path);
    else if (path &&
             cli_check_status(cli, pm4k_output_open_file(path, &cli->baseline_output, &error),
                              nullptr, &error))
        pm4k_output_string(cli->baseline_output, PM4K_BASELINE_HEADER "\n");
}

bool cli_validate_begin(struct cli *cli, const struct cli_validate_options *options)
{
    bool describes_rules = options->list_rules || options->explain.count;
    /* Exit code 0 must not be mistaken for the result of validating a file. */
    if (describes_rules && cli->operands.count)
        cli_fail(cli, "--list-rules and --explain accept no file operand");
    else if (describes_rules)
        describe_rules(cli, options);
    else if (!cli->operands.count && !options->has_input_option)
        cli_fail(cli, "no file to validate; see %s --help", cli->tool->name);
    else /* reports unknown rule names before any input is read */
        pm4k_findings_free(cli_validate_create_findings(cli, options, nullptr));
    if (!describes_rules && cli->exit_code != CLI_EXIT_FAILURE)
        open_baseline(cli, options);
    return !describes_rules && cli->exit_code != CLI_EXIT_FAILURE;
}

static bool set_rules_enabled(struct cli *cli, pm4k_rule_list *rules, const struct cli_list *list,
                              struct pm4k_findings *findings, bool is_enabled)
{
    for (struct rule_cursor cursor = {.list = list}; cursor.item_index < list->count;) {
        const struct pm4k_rule *rule = parse_next_rule(cli, rules, &cursor);
        if (!rule)
            return false;
        pm4k_findings_enable(findings, rule, is_enabled);
    }
    return true;
}

struct pm4k_findings *cli_validate_create_findings(struct cli *cli,
                                                   const struct cli_validate_options *options,
                                                   const char *name)
{
    struct pm4k_findings *findings = nullptr;
    struct pm4k_error error;
    if (cli_check_status(cli, pm4k_findings_new(options->rules, name, &findings, &error), name,
                         &error) &&
        set_rules_enabled(cli, options->rules, &options->enable, findings, true) &&
        set_rules_enabled(cli, options->rules, &options->disable, findings, false))
        return findings;
    pm4k_findings_free(findings);
    return nullptr;
}

static void write_json_summary(struct pm4k_output *output, const struct pm4k_findings *findings,
                               const struct pm4k_coverage *coverage)
{
    struct pm4k_json json = {.output = output};
    pm4k_json_begin_record(&json, "summary");
    pm4k_json_write_findings_summary(&json, findings);
    if (coverage)
        pm4k_json_write_coverage(&json, "coverage", coverage);
    pm4k_json_end_record(&json);
    pm4k_output_flush(output);
}

void cli_validate_report_walk(struct cli *cli, const struct cli_validate_options *options,
                              struct pm4k_findings *findings, const char *checked,
                              const struct pm4k_coverage *coverage)
{
    struct pm4k_error error;
    enum pm4k_status status = pm4k_findings_get_status(findings, &error);
    if (status == PM4K_OK && cli->baseline)
        status = pm4k_baseline_apply(cli->baseline, findings, &error);
    if (status == PM4K_OK && cli->baseline_output)
        status = pm4k_write_baseline_section(cli->baseline_output, findings, &error);

    cli_clear_progress(cli);
    pm4k_write_findings(cli->output, findings, get_format(options));
    if (options->json)
        write_json_summary(cli->output, findings, coverage);
    struct pm4k_output *summary_output = options->json ? cli->message_output : cli->output;
    pm4k_write_findings_summary(summary_output, findings, checked);
    if (coverage)
        pm4k_write_coverage_line(summary_output, "  not checked: ", coverage);
    if (coverage && coverage->unknown_call_count)
        pm4k_output_string(summary_output, "    to check an absent IB, supply it with --memory\n");
    pm4k_output_flush(cli->message_output);
    if (!cli->baseline_output && (pm4k_findings_total(findings, PM4K_ERROR) ||
                                  (options->strict && pm4k_findings_total(findings, PM4K_WARNING))))
        cli_set_exit_findings(cli);
    cli_check_status(cli, status, pm4k_findings_get_name(findings), &error);
}

void cli_validate_report(struct cli *cli, const struct cli_validate_options *options,
                         struct pm4k_findings *findings, const char *checked)
{
    cli_validate_report_walk(cli, options, findings, checked, nullptr);
}
