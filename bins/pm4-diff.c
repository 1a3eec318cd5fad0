/* pm4-diff: compares two captures, or two directories of captures. */
#include "bins/cli/capture_options.h"
#include "bins/cli/counter_diff.h"
#include "bins/cli/directories.h"
#include "bins/cli/walk.h"
#include "decode/diff/report.h"
#include "decode/recover/program.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"

#include <pm4kit/decode/diff.h>

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

constexpr int DEFAULT_CONTEXT = 2;

struct options {
    struct cli_capture_options common;
    struct cli_capture_options sides[2];
    bool state;
    bool counters;
    bool json;
    bool only_summary;
    bool grouped;
    bool update;
    struct cli_list files[2];
    struct cli_number context;
    struct cli_list ignored;
    struct cli_list registers;
    struct cli_list opcodes;

    struct pm4k_diff_options diff;
    struct pm4k_diff_output output;
    struct pm4k_diff_summary summary;
};

#define AT(member) offsetof(struct options, member)

static const struct cli_option compare_options[] = {
    {"state", CLI_FLAG, AT(state), nullptr,
     "compare matching draws, the state that they use and the commands between them, regardless of "
     "the order and packing of register writes",
     0},
    {"counters", CLI_FLAG, AT(counters), nullptr,
     "compare counter programs by what they measure, regardless of the slots; A and B may also be "
     "SPM descriptors, or output directories of pm4-encode",
     0},
    {"ignore", CLI_LIST, AT(ignored), "addresses,padding,fences,barriers,copies,shaders",
     "ignore any of: consistently relocated addresses; NOPs; the values of fences and their "
     "waits; barrier, fence and wait packets; copy packets; shader code",
     0},
    {"ignore-register", CLI_LIST, AT(registers), "GLOB", "ignore writes to these registers", 0},
    {"ignore-op", CLI_LIST, AT(opcodes), "NAME", "ignore these packets; NAME may be a glob", 0},
    {"sequence", CLI_FLAG, AT(common.sequence), nullptr,
     "run the files of each directory in name order, as one capture", 0},
    {"a-file", CLI_LIST, AT(files[0]), "FILE",
     "instead of A: the next file of a sequence; may be repeated", 0},
    {"b-file", CLI_LIST, AT(files[1]), "FILE",
     "instead of B: the next file of a sequence; may be repeated", 0},
    {"update", CLI_FLAG, AT(update), nullptr,
     "replace each file of A that differs from B's, add those that A lacks, and exit with 0", 0},
    {0}};

static const struct cli_option output_options[] = {
    {"context", CLI_NUMBER, AT(context), "N",
     "show N unchanged packets around a difference (default 2, at most 64)", 'U'},
    {"grouped", CLI_FLAG, AT(grouped), nullptr,
     "list each distinct change once, with the draws that it affects", 0},
    {"summary", CLI_FLAG, AT(only_summary), nullptr, "print only the counts", 0},
    {"json", CLI_FLAG, AT(json), nullptr, "write JSON Lines instead of text", 0},
    {0}};

static const struct cli_tool tool = {
    .name = "pm4-diff",
    .operands = "[OPTION...] A B",
    .summary = "show what changed between two PM4 captures",
    .has_verdict = true,
    .description =
        "Aligns the packets of two captures, following IBs, and shows each change down to\n"
        "the field. A and B may have any format that pm4-dump reads, and different\n"
        "generations. Two directories are compared file by file. Exit code 1 means that\n"
        "the inputs differ, or that one is corrupt.\n"
        "\n"
        "An input option with the prefix a- or b- applies to that side only, as in\n"
        "--a-chip navi21 --b-chip navi31 or --b-memory ADDRESS=FILE.",
    .examples = "# What did my patch change?\n"
                "pm4-diff before.bin after.bin\n"
                "# The same, for two runs whose buffers have different addresses\n"
                "pm4-diff --ignore addresses,padding,fences before.bin after.bin\n"
                "# Does the new driver reach each draw with the old one's state?\n"
                "pm4-diff --state --ignore addresses old.bin new.bin\n"
                "# Do the streams of two builders program the same counters?\n"
                "pm4-diff --counters aqlprofile/begin.bin default/begin.bin\n"
                "# Compare a test suite's results with its golden files\n"
                "pm4-diff --summary golden/ results/\n"
                "# Accept the results\n"
                "pm4-diff --update golden/ results/\n"
                "# Compare a preamble and an IB with a recording\n"
                "pm4-diff --state --a-file preamble.bin --a-file ib.bin run.pm4k",
};

static bool parse_ignored(struct cli *cli, const char *list, struct pm4k_diff_options *diff)
{
    static const char *const names[] = {"addresses", "padding", "fences",
                                        "barriers",  "copies",  "shaders"};
    bool *const flags[] = {&diff->ignore_addresses, &diff->ignore_padding, &diff->ignore_fences,
                           &diff->ignore_barriers,  &diff->ignore_copies,  &diff->ignore_shaders};
    for (const char *cursor = list + strspn(list, ", "); *cursor; cursor += strspn(cursor, ", ")) {
        const size_t length = strcspn(cursor, ", ");
        size_t i = 0;
        while (i < PM4K_COUNT(names) &&
               (strlen(names[i]) != length || strncasecmp(cursor, names[i], length) != 0))
            i++;
        if (i == PM4K_COUNT(names)) {
            cli_fail(cli,
                     "--ignore expects addresses, padding, fences, barriers, copies or shaders, "
                     "not '%.*s'; see also "
                     "--ignore-register and --ignore-op",
                     (int)length, cursor);
            return false;
        }
        *flags[i] = true;
        cursor += length;
    }
    return true;
}

static bool is_sequence(const struct options *options)
{
    return options->common.sequence || options->files[0].count || options->files[1].count;
}

static bool check_operands(struct cli *cli, const struct options *options)
{
    const size_t expected_count = (size_t)!options->files[0].count + !options->files[1].count;
    if (cli->operands.count != expected_count)
        cli_fail(cli,
                 "too %s arguments; each side is one file or directory, or a list of --a-file or "
                 "--b-file (see --help)",
                 cli->operands.count < expected_count ? "few" : "many");
    else if (options->update && (is_sequence(options) || options->counters))
        cli_fail(cli, "--update cannot be combined with a sequence or --counters");
    return cli->exit_code == CLI_EXIT_OK;
}

static bool resolve_options(struct cli *cli, struct options *options)
{
    if (options->context.value > PM4K_DIFF_MAX_CONTEXT) {
        cli_fail(cli, "--context expects at most %d", PM4K_DIFF_MAX_CONTEXT);
        return false;
    }
    if (options->counters && (options->state || options->grouped || options->ignored.count ||
                              options->registers.count || options->opcodes.count)) {
        cli_fail(cli,
                 "--counters cannot be combined with --state, --grouped or the --ignore options");
        return false;
    }
    options->output = (struct pm4k_diff_output){
        cli->output, options->json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT, options->only_summary};
    options->summary.by_state = options->state;
    options->summary.by_counters = options->counters;
    options->diff = (struct pm4k_diff_options){.by_state = options->state,
                                               .ignored_registers = options->registers.items,
                                               .ignored_register_count = options->registers.count,
                                               .ignored_ops = options->opcodes.items,
                                               .ignored_op_count = options->opcodes.count,
                                               .context = options->json || options->only_summary ? 0
                                                          : options->context.is_set
                                                              ? (unsigned)options->context.value
                                                              : DEFAULT_CONTEXT,
                                               .threads = cli->thread_count,
                                               .grouped = options->grouped};
    for (size_t i = 0; i < options->ignored.count; i++)
        if (!parse_ignored(cli, options->ignored.items[i], &options->diff))
            return false;
    return cli_inherit_options(cli, cli_capture_option_table, &options->sides[0],
                               &options->common) &&
           cli_inherit_options(cli, cli_capture_option_table, &options->sides[1], &options->common);
}

static bool prepare_sides(struct cli *cli, const struct options *options,
                          struct pm4k_capture *const captures[2])
{
    struct pm4k_error error;
    const uint64_t limits[] = {cli_get_max_size(&options->sides[0]),
                               cli_get_max_size(&options->sides[1])};
    return cli_check_status(cli, pm4k_diff_prepare(captures, limits, cli->thread_count, &error),
                            nullptr, &error) &&
           cli_finalize_capture(cli, &options->sides[0], captures[0], true) &&
           cli_finalize_capture(cli, &options->sides[1], captures[1], true);
}

static void print_decode_errors(struct cli *cli, const struct pm4k_capture *capture)
{
    struct cli_walk walk;
    if (!cli_walk_begin(&walk, cli, capture, PM4K_WALK_ONCE))
        return;
    const struct pm4k_batch_source source = cli_walk_get_source(&walk);
    for (struct pm4k_batch batch; source.next(source.context, &batch);)
        continue;
    cli_walk_end(&walk);
}

static void write_summary(struct cli *cli, const struct options *options)
{
    const struct pm4k_diff_totals *totals = &options->summary.totals;
    pm4k_diff_write_summary(&options->output, &options->summary);
    if (totals->relocation_count)
        cli_print_message(cli, "%" PRIu64 " %s; --ignore addresses suppresses them",
                          totals->relocation_count,
                          totals->relocation_count == 1 ? "change looks like a relocated address"
                                                        : "changes look like relocated addresses");
    if (totals->fence_count)
        cli_print_message(cli, "fence values differ; --ignore fences suppresses them");
    if (totals->padding_count)
        cli_print_message(cli, "padding differs; --ignore padding suppresses it");
}

static void end_pair(struct cli *cli, struct options *options, uint64_t differences_before)
{
    struct pm4k_diff_summary *summary = &options->summary;
    const bool differs = pm4k_diff_count(&summary->totals) > differences_before;
    if (differs)
        cli_set_exit_findings(cli);
    if (summary->has_files)
        ++*(differs ? &summary->differing_file_count : &summary->same_file_count);
    else
        write_summary(cli, options);
}

static struct cli_counter_diff make_counter_diff(struct cli *cli, struct options *options,
                                                 const char *name)
{
    return (struct cli_counter_diff){cli, &options->output, &options->summary.totals, name, false};
}

static bool compare_counters(struct cli *cli, struct options *options,
                             struct pm4k_capture *const captures[2], const char *name)
{
    const uint64_t before = pm4k_diff_count(&options->summary.totals);
    struct cli_counter_diff diff = make_counter_diff(cli, options, name);
    if (!cli_diff_counters(&diff, captures))
        return false;
    if (!diff.has_setups && !name) {
        cli_fail(cli, "neither capture sets up counters, so --counters has nothing to compare");
        return false;
    }
    end_pair(cli, options, before);
    return true;
}

/* Compares two descriptors, or the programs in the directories that contain `paths`. Returns false
 * if the files are neither. */
static bool compare_counter_files(struct cli *cli, struct options *options,
                                  const char *const paths[2], const char *name)
{
    const enum pm4k_counter_program_role role =
        name && options->counters ? pm4k_counter_program_get_role(paths[0]) : PM4K_PROGRAM_NONE;
    const bool is_program = role && role == pm4k_counter_program_get_role(paths[1]);
    if (!is_program && !pm4k_is_descriptor_file(paths[0]) && !pm4k_is_descriptor_file(paths[1]))
        return false;
    if (is_program && role == PM4K_PROGRAM_OTHER)
        return true;
    const uint64_t before = pm4k_diff_count(&options->summary.totals);
    struct cli_counter_diff diff = make_counter_diff(cli, options, name);
    options->summary.by_counters |= !name;
    if (is_program ? cli_diff_programs(&diff, options->sides, paths)
                   : cli_diff_descriptors(&diff, paths))
        end_pair(cli, options, before);
    else
        options->summary.failed_file_count++;
    return true;
}

static bool compare_captures(struct cli *cli, struct options *options,
                             struct pm4k_capture *const captures[2], const char *name)
{
    struct pm4k_error error;
    struct pm4k_diff *diff;
    struct pm4k_diff_summary *summary = &options->summary;
    const struct pm4k_diff_totals before = summary->totals;
    enum pm4k_status status =
        pm4k_diff_new(captures[0], captures[1], &options->diff, &diff, &error);
    if (status == PM4K_OK)
        status = pm4k_diff_write_differences(&options->output, diff, name, summary, &error);
    const bool is_done = cli_check_status(cli, status, nullptr, &error);
    for (int side = 0; side < 2; side++)
        if (summary->totals.decode_error_counts[side] > before.decode_error_counts[side])
            print_decode_errors(cli, captures[side]);
    if (is_done)
        end_pair(cli, options, pm4k_diff_count(&before));
    pm4k_diff_free(diff);
    return is_done;
}

static void report_unmatched_file(struct cli *cli, struct options *options, const char *name,
                                  int side)
{
    pm4k_diff_write_unmatched_file(&options->output, name, side, &options->summary);
    cli_set_exit_findings(cli);
}

/* Compares and frees the first capture of each list, and advances the lists. */
static void compare_first_captures(struct cli *cli, struct options *options,
                                   struct pm4k_capture *lists[2], const char *name)
{
    struct pm4k_capture *const captures[] = {lists[0], lists[1]};
    for (int side = 0; side < 2; side++) {
        if (captures[side]) {
            lists[side] = captures[side]->next;
            captures[side]->next = nullptr;
        }
    }
    if (!captures[0] || !captures[1])
        report_unmatched_file(cli, options, name, captures[1] != nullptr);
    else if (!prepare_sides(cli, options, captures) ||
             !(options->counters ? compare_counters : compare_captures)(cli, options, captures,
                                                                        name))
        options->summary.failed_file_count++;
    pm4k_capture_free(captures[0]);
    pm4k_capture_free(captures[1]);
}

/* Frees both lists. The captures of a multi-capture file, such as a pack, are paired by index. */
static void compare_capture_lists(struct cli *cli, struct options *options,
                                  struct pm4k_capture *lists[2], const char *name)
{
    if (!lists[1]) {
        pm4k_capture_free(lists[0]);
        options->summary.failed_file_count++;
        return;
    }
    const bool has_several = lists[0]->next || lists[1]->next;
    options->summary.has_files |= has_several;
    for (size_t number = 1; lists[0] || lists[1]; number++) {
        char numbered[PATH_MAX + 24];
        snprintf(numbered, sizeof numbered, "%s#%zu", name ? name : "", number);
        compare_first_captures(cli, options, lists, has_several ? numbered : name);
    }
    if (has_several && !name)
        write_summary(cli, options);
}

static void compare_files(struct cli *cli, struct options *options, const char *const paths[2],
                          const char *name)
{
    struct pm4k_capture *lists[] = {cli_read_capture(cli, &options->sides[0], paths[0]), nullptr};
    lists[1] = lists[0] ? cli_read_capture(cli, &options->sides[1], paths[1]) : nullptr;
    compare_capture_lists(cli, options, lists, name);
}

/* Returns true for the name of a document that may lie among the captures of a directory. */
static bool is_document(const char *path)
{
    static const char patterns[][10] = {"README*", "LICENSE*", "*.md", "*.yaml",
                                        "*.yml",   "*.csv",    "*.tsv"};
    for (size_t i = 0; i < PM4K_COUNT(patterns); i++)
        if (fnmatch(patterns[i], basename(path), FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static void compare_pair(struct cli *cli, const char *const paths[2], const char *name,
                         void *context)
{
    struct options *options = context;
    if (!paths[0] || !paths[1])
        report_unmatched_file(cli, options, name, paths[1] != nullptr);
    else if (compare_counter_files(cli, options, paths, name))
        return;
    else if (name && is_document(paths[0]) && cli_have_equal_contents(paths))
        options->summary.skipped_file_count++;
    else
        compare_files(cli, options, paths, name);
}

/* Prevents an empty file or an error log from becoming a golden file. */
static bool check_new_file(struct cli *cli, const struct options *options, const char *path)
{
    if (is_document(path) || pm4k_is_descriptor_file(path))
        return true;
    struct pm4k_capture *capture = cli_read_capture(cli, &options->sides[1], path);
    const bool has_packets = capture && capture->buffer_count;
    if (capture && !has_packets)
        cli_fail(cli, "%s: the file contains no packets", path);
    pm4k_capture_free(capture);
    return has_packets;
}

static uint64_t count_mismatches(const struct pm4k_diff_summary *summary)
{
    return pm4k_diff_count(&summary->totals) + summary->unmatched_file_counts[0] +
           summary->unmatched_file_counts[1] + summary->failed_file_count;
}

/* Compares a pair, and replaces A's file unless it is equal. Only a failure to do so is an error.
 */
static void update_pair(struct cli *cli, const char *const paths[2], const char *name,
                        void *context)
{
    struct options *options = context;
    if (paths[1] && !check_new_file(cli, options, paths[1])) {
        options->summary.failed_file_count++;
        return;
    }
    const enum cli_exit_code exit_code = cli->exit_code;
    const uint64_t mismatch_count = count_mismatches(&options->summary);
    const uint64_t failed_count = options->summary.failed_file_count;
    compare_pair(cli, paths, name, options);
    cli->exit_code = exit_code;
    if (!paths[1] || count_mismatches(&options->summary) == mismatch_count)
        return;
    /* The comparison of a file with an equal one failed, so replacing it would not help. */
    if (paths[0] && options->summary.failed_file_count > failed_count &&
        cli_have_equal_contents(paths)) {
        cli_fail(cli, "%s was not updated, because it has the same bytes as %s", paths[0],
                 paths[1]);
        return;
    }
    char added_path[2 * PATH_MAX];
    snprintf(added_path, sizeof added_path, "%s/%s", cli->operands.items[0], name ?: "");
    const char *destination = paths[0] ?: added_path;
    if (cli_copy_file(cli, paths[1], destination)) {
        options->summary.updated_file_count++;
        cli_print_message(cli, "%s %s", paths[0] ? "replaced" : "added", destination);
    }
}

static void compare_directories(struct cli *cli, struct options *options,
                                const char *const paths[2])
{
    struct pm4k_diff_summary *summary = &options->summary;
    summary->has_files = true;
    cli_visit_file_pairs(cli, paths, options->update ? update_pair : compare_pair, options);
    if (cli->exit_code != CLI_EXIT_FAILURE && !summary->same_file_count &&
        !count_mismatches(summary))
        cli_fail(cli, "nothing was compared: neither %s nor %s contains a capture", paths[0],
                 paths[1]);
    if (cli->exit_code != CLI_EXIT_FAILURE || summary->failed_file_count)
        write_summary(cli, options);
}

static void compare_operands(struct cli *cli, struct options *options)
{
    const char *paths[] = {cli->operands.items[0], cli->operands.items[1]};
    struct pm4k_error error;
    if (options->update && (strcmp(paths[0], "-") == 0 || strcmp(paths[1], "-") == 0)) {
        cli_fail(cli, "--update expects files or directories, not stdin");
        return;
    }
    if (options->update && pm4k_is_directory(paths[1]) && access(paths[0], F_OK) != 0 &&
        !cli_check_status(cli, pm4k_directory_create(paths[0], &error), nullptr, &error))
        return;
    const bool is_directory[] = {pm4k_is_directory(paths[0]), pm4k_is_directory(paths[1])};
    char joined[2 * PATH_MAX];
    if (is_directory[0] && is_directory[1]) {
        compare_directories(cli, options, paths);
        return;
    }
    /* As in diff(1), a file is compared with the file of the same name in a directory. */
    if (is_directory[0] || is_directory[1]) {
        snprintf(joined, sizeof joined, "%s/%s", paths[is_directory[1]],
                 basename(paths[is_directory[0]]));
        paths[is_directory[1]] = joined;
    }
    if (strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
        cli_fail(cli, "only one side can come from stdin");
    else if (cli_check_input_path(cli, paths[is_directory[1]]))
        (options->update ? update_pair : compare_pair)(cli, paths, nullptr, options);
}

static int compare_versions(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static struct pm4k_capture *read_checked_files(struct cli *cli,
                                               const struct cli_capture_options *options,
                                               const char *const *paths, size_t path_count)
{
    for (size_t i = 0; i < path_count; i++)
        if (!cli_check_input_path(cli, paths[i]))
            return nullptr;
    return cli_read_files(cli, options, paths, path_count);
}

/* Numbers in file names are ordered by value, so that ib2 precedes ib10. */
static struct pm4k_capture *read_directory_sequence(struct cli *cli,
                                                    const struct cli_capture_options *options,
                                                    const char *directory)
{
    struct pm4k_error error;
    struct pm4k_directory_listing listing = {};
    struct cli_list paths = {};
    struct pm4k_capture *capture = nullptr;
    enum pm4k_status status = pm4k_directory_list(directory, false, &listing, &error);
    for (size_t i = 0; i < listing.count && status == PM4K_OK; i++)
        if (!is_document(listing.items[i].path) && !pm4k_vector_push(&paths, listing.items[i].path))
            status = pm4k_fail_memory(&error);
    if (status == PM4K_OK && !paths.count)
        status = pm4k_fail(&error, PM4K_ERR_INVALID, "%s contains no capture", directory);
    if (cli_check_status(cli, status, nullptr, &error) && paths.count) {
        qsort((void *)paths.items, paths.count, sizeof *paths.items, compare_versions);
        capture = read_checked_files(cli, options, paths.items, paths.count);
    }
    free((void *)paths.items);
    pm4k_directory_listing_release(&listing);
    return capture;
}

static void compare_sequences(struct cli *cli, struct options *options)
{
    struct pm4k_capture *captures[2] = {};
    for (size_t side = 0, operand_index = 0; side < 2 && (!side || captures[0]); side++) {
        const struct cli_list *files = &options->files[side];
        const char *const *paths =
            files->count ? files->items : &cli->operands.items[operand_index++];
        captures[side] =
            !files->count && pm4k_is_directory(*paths)
                ? read_directory_sequence(cli, &options->sides[side], *paths)
                : read_checked_files(cli, &options->sides[side], paths, pm4k_max(files->count, 1));
    }
    compare_capture_lists(cli, options, captures, nullptr);
}

static void run_tool(struct cli *cli, void *context)
{
    struct options *options = context;
    if (check_operands(cli, options) && resolve_options(cli, options))
        (is_sequence(options) ? compare_sequences : compare_operands)(cli, options);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {
        {"Comparison", compare_options, &options, nullptr},
        {"Output", output_options, &options, nullptr},
        {"Input", cli_capture_option_table, &options.common, nullptr},
        {"", cli_capture_option_table, &options.sides[0], "a-"},
        {"", cli_capture_option_table, &options.sides[1], "b-"},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}
