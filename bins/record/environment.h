/* Prepares the environment of the recorded program. */
#ifndef PM4KIT_BINS_RECORD_ENVIRONMENT_H
#define PM4KIT_BINS_RECORD_ENVIRONMENT_H

#include "bins/cli/cli.h"

/* Both functions change the environment of this process, and return false after printing an error.
 * Each prepends a library to LD_PRELOAD, and the recorder's must precede the shim. */

/* `shim_path` may be null, to use PM4KIT_SHIM or the system's library. */
bool enable_simulation(struct cli *cli, const char *chip_name, const char *shim_path);
bool enable_recording(struct cli *cli);

#endif
