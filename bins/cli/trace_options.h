/* The input options of the thread-trace tools, and the calls that open and report a trace. */
#ifndef PM4KIT_BINS_CLI_TRACE_OPTIONS_H
#define PM4KIT_BINS_CLI_TRACE_OPTIONS_H

#include "cli.h"
#include "decode/trace/summary.h"
#include "formats/model/trace/trace.h"

struct cli_trace_options {
    struct cli_list code;
    const char *chip;
    struct cli_number agent;
    struct cli_list dispatches;
    struct cli_number max_size;
    bool reads_samples; /* set by the tool */
};

extern const struct cli_option cli_trace_option_table[];

/* The options of the tools that show instructions. */
struct cli_listing_options {
    const char *kernel;
    const char *llvm;
    struct cli_number top;
};

extern const struct cli_option cli_listing_option_table[];

/* Opens `paths` as one trace and adds the code. On failure, prints a message and returns null. */
struct pm4k_trace *cli_open_trace(struct cli *cli, const struct cli_trace_options *options,
                                  const char *const *paths, size_t count);

/* Returns options that report progress. Without `listing`, they omit the instruction text. */
struct pm4k_trace_summary_options
cli_get_summary_options(struct cli *cli, const struct cli_listing_options *listing);

/* Prints the errors and warnings of a trace to stderr. An error sets exit code 1. */
void cli_print_trace_findings(struct cli *cli, const struct pm4k_trace_summary *summary);

#endif
