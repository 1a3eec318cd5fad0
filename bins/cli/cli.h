/* The framework of every tool: option tables, messages, the output and the exit code. */
#ifndef PM4KIT_BINS_CLI_CLI_H
#define PM4KIT_BINS_CLI_CLI_H

#include <pm4kit/diagnostic.h>
#include <pm4kit/write/output.h>

enum cli_exit_code { CLI_EXIT_OK, CLI_EXIT_FINDINGS, CLI_EXIT_FAILURE };

struct cli_list {
    const char **items;
    size_t count;
    size_t capacity;
};

enum cli_option_type {
    CLI_FLAG,   /* bool */
    CLI_TEXT,   /* const char *, null if not given */
    CLI_LIST,   /* struct cli_list: the option may be repeated */
    CLI_NUMBER, /* struct cli_number: decimal, or hex after 0x */
    CLI_SIZE    /* struct cli_number, which may end in K, M or G */
};

struct cli_number {
    bool is_set;
    uint64_t value;
};

/* These rows define parsing, --help, the man pages and shell completion. */
struct cli_option {
    const char *name; /* without dashes; null ends a table */
    enum cli_option_type type;
    size_t offset;        /* of its value in the group's struct */
    const char *argument; /* "FILE", or "a|b|c" for a list of keywords; null for a flag */
    const char *help;
    char short_name; /* 0 if it has no short form */
};

struct cli_option_group {
    const char *title; /* null ends a list; "" keeps the group out of the help */
    const struct cli_option *options;
    void *values;
    const char *prefix; /* such as "a-"; may be null */
};

struct cli_tool {
    const char *name;
    const char *operands;    /* "FILE..."; one line per usage */
    const char *summary;     /* one line, in lower case */
    const char *description; /* paragraphs, wrapped at 80 columns */
    const char *examples;    /* lines of "# what it does" and commands */
    size_t min_operand_count;
    size_t max_operand_count; /* 0 for no limit */
    bool output_is_directory; /* the tool writes to the path of -o itself */
    bool output_is_binary;    /* writing to a terminal is an error */
    bool has_verdict;         /* a validate or diff tool, which accepts --junit */
    const char *output_help;  /* replaces the default help of -o; may be null */
};

struct cli {
    const struct cli_tool *tool;
    struct cli_list operands;
    const char *output_path;    /* of -o, or null */
    struct pm4k_output *output; /* stdout or that file, with colour and threads set */
    unsigned thread_count;
    enum cli_exit_code exit_code;

    /* Private to bins/cli. */
    struct pm4k_output *message_output;
    struct cli_test_report *test_report; /* null without --junit */
    enum cli_exit_code case_exit_code;   /* raised since the last test case began or ended */
    struct pm4k_baseline *baseline;      /* of --baseline, or null */
    struct pm4k_output *baseline_output; /* of --write-baseline, or null */
    bool is_progress_enabled;
    bool is_progress_visible;
    int64_t next_progress_ms;
};

/* Parses the command line, handles --help and --version, opens the output and calls `run`.
 * An output file is committed unless the run failed. Returns the exit code. */
int cli_main(const struct cli_tool *tool, const struct cli_option_group *groups, int argc,
             char **argv, void (*run)(struct cli *cli, void *context), void *context);

/* For the diff tools: copies each option that `side_values` does not set from `shared_values`,
 * and appends the shared items to each list. Returns false after printing an error. */
bool cli_inherit_options(struct cli *cli, const struct cli_option *options, void *side_values,
                         const void *shared_values);

/* Print an escaped message to stderr, after the tool's name. cli_fail also sets exit code 2. */
void cli_print_message(struct cli *cli, const char *format, ...) PM4K_PRINTF(2, 3);
void cli_fail(struct cli *cli, const char *format, ...) PM4K_PRINTF(2, 3);

/* Prints "prefix: message; hint" without changing the exit code. `prefix` may be null. */
void cli_print_with_hint(struct cli *cli, const char *prefix, const char *message,
                         enum pm4k_hint hint);

/* Prints each diagnostic. One of severity PM4K_ERROR also sets exit code 1. */
void cli_print_diagnostics(struct cli *cli, const char *prefix,
                           const struct pm4k_diagnostics *diagnostics);

/* The text that names the option for each hint; null for PM4K_HINT_NONE. */
extern const char *const cli_hint_texts[PM4K_HINT_COUNT];

/* Enclose the check of one input or pair, which --junit reports as a test case that is named by
 * `names`. A run that makes no such calls is reported as one test case. */
void cli_begin_test_case(struct cli *cli, const char *const *names, size_t name_count);
void cli_end_test_case(struct cli *cli);

/* Sets exit code 1, unless it is 2. */
void cli_set_exit_findings(struct cli *cli);

/* Returns true for PM4K_OK. Otherwise prints the error as cli_print_with_hint does, and sets exit
 * code 1 for PM4K_ERR_CORRUPT and 2 for any other status. */
bool cli_check_status(struct cli *cli, enum pm4k_status status, const char *prefix,
                      const struct pm4k_error *error);

/* Like cli_check_status, for an input that is only usable if complete: any failure gives 2. */
bool cli_check_status_strict(struct cli *cli, enum pm4k_status status, const char *prefix,
                             const struct pm4k_error *error);

/* Prints an error and returns false if `path` is the file that the output would replace. cli_main
 * checks the paths on the command line; call this for files found in a directory. */
bool cli_check_input_path(struct cli *cli, const char *path);

/* Updates the progress line, if stderr is a terminal. `total_bytes` is 0 if it is unknown.
 * The call is cheap enough for every chunk of input. */
void cli_update_progress(struct cli *cli, uint64_t done_bytes, uint64_t total_bytes);

#endif
