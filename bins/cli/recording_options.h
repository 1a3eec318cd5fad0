/* The options with which the SPM tools read recordings and select values. */
#ifndef PM4KIT_BINS_CLI_RECORDING_OPTIONS_H
#define PM4KIT_BINS_CLI_RECORDING_OPTIONS_H

#include "cli.h"

#include <pm4kit/decode/scan.h>
#include <pm4kit/read/input.h>

struct cli_recording_options {
    const char *descriptor;
    const char *descriptor_layout;
    const char *pm4;
    const char *config;
    const char *builder;
    struct cli_number agent;
    struct cli_number process;
    struct cli_list dispatches;
    struct cli_number timestamp_hz;

    const char *chip;
    const char *input_format;
    struct cli_number max_size;

    struct cli_list passes;

    bool tolerates_bad_descriptor; /* set by the tool; see pm4k_recording_options */
};

/* Both tables fill a struct cli_recording_options. The second has the options that also apply to
 * captures: --chip, --input-format and --max-size. */
extern const struct cli_option cli_layout_option_table[];
extern const struct cli_option cli_recording_option_table[];

/* --pass, for the same struct. */
extern const struct cli_option cli_pass_option_table[];

/* Returns true if --descriptor, --pm4 or --config is set. */
bool cli_has_layout(const struct cli_recording_options *options);

/* Reads one recording from a file, a directory, or one file per XCC, and merges the other passes
 * into it. On failure, prints a message and returns null. */
struct pm4k_recording *cli_read_recording(struct cli *cli,
                                          const struct cli_recording_options *options,
                                          const char *const *paths, size_t count);

/* The same for an open input, of which it takes ownership. */
struct pm4k_recording *cli_read_open_recording(struct cli *cli,
                                               const struct cli_recording_options *options,
                                               struct pm4k_input *input);

/* Reads the operands. Files with a layout form one recording; otherwise each is a recording. */
void cli_for_each_recording(struct cli *cli, const struct cli_recording_options *options,
                            void (*visit)(struct cli *cli, const struct pm4k_recording *recording,
                                          void *context),
                            void *context);

/* Returns the number of recordings that cli_for_each_recording() reads. */
size_t cli_count_recordings(const struct cli *cli, const struct cli_recording_options *options);

/* The values and the time window that spm-dump and spm-diff select. */
struct cli_view_options {
    struct cli_list counters;
    struct cli_list metrics;
    const char *from;
    const char *to;
    const char *bin; /* only spm-dump has this option */
};

extern const struct cli_option cli_view_option_table[];

/* Starts a scan with `view`, the options (which may be null) and progress reporting. On failure,
 * prints a message and returns null. */
struct pm4k_scan *cli_start_scan(struct cli *cli, const struct pm4k_recording *recording,
                                 const struct cli_view_options *options, struct pm4k_view view);

/* Prints the findings of a summary, and the reason for each requested metric that has no value.
 * An error finding sets exit code 1. */
void cli_print_findings(struct cli *cli, const struct pm4k_summary *summary);

/* Parses the values of --dispatch. On failure, prints a message and returns false. */
bool cli_parse_dispatches(struct cli *cli, const struct cli_list *texts, uint64_t *dispatches);

#endif
