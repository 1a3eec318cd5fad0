/* Runs the recorded program. */
#ifndef PM4KIT_BINS_RECORD_SUPERVISOR_H
#define PM4KIT_BINS_RECORD_SUPERVISOR_H

#include "recorder.h"

/* Starts the program `cli->operands`, and passes events to `recorder` until it and all processes
 * that use a device have exited. Sets exit code 1 if the program fails. */
void supervise_program(struct cli *cli, struct recorder *recorder);

#endif
