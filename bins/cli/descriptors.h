/* Lets the SPM tools read a descriptor without samples. */
#ifndef PM4KIT_BINS_CLI_DESCRIPTORS_H
#define PM4KIT_BINS_CLI_DESCRIPTORS_H

#include "recording_options.h"

/* Returns the path of a descriptor that is the only operand, or of --descriptor if there is no
 * operand. Otherwise returns null. */
const char *cli_find_descriptor_operand(const struct cli *cli,
                                        const struct cli_recording_options *options);

/* Returns a recording with the descriptor's layout and no samples, or null after printing an error.
 * --config and --pm4 provide the names, and are compared with it. */
struct pm4k_recording *
cli_read_descriptor(struct cli *cli, const struct cli_recording_options *options, const char *path);

void cli_dump_descriptor(struct cli *cli, const struct cli_recording_options *options,
                         const char *path, enum pm4k_format format);

#endif
