/* Lists the contents of SPM inputs, for spm-dump and pm4-pack. */
#ifndef PM4KIT_BINS_CLI_CONTENTS_H
#define PM4KIT_BINS_CLI_CONTENTS_H

#include "recording_options.h"

/* Opens `path`, and sets `*format` with pm4k_recording_detect_format(). On failure, prints a
 * message and returns null. */
struct pm4k_input *cli_open_input(struct cli *cli, const char *path, const char **format);

/* Prints the reader's diagnostics, for a tool that does not scan. An error sets exit code 1. */
void cli_print_recording_diagnostics(struct cli *cli, const struct pm4k_recording *recording);

/* Lists the chunks of each .rgp operand, and the tracks of each other operand. */
void cli_list_recordings(struct cli *cli, const struct cli_recording_options *options, bool json);

#endif
