/* Converts the events of the recorded processes to a .pm4k file with one capture. */
#ifndef PM4KIT_BINS_RECORD_RECORDER_H
#define PM4KIT_BINS_RECORD_RECORDER_H

#include "bins/cli/cli.h"

struct recorder_options {
    bool stores_all_memory;
    bool is_simulated;
};

struct recorder;

/* Writes to `cli->output`. Returns null after printing an error. */
struct recorder *recorder_new(struct cli *cli, struct recorder_options options);
void recorder_free(struct recorder *recorder);

/* Receives and handles one event. Returns false if the process has disconnected. */
bool recorder_handle_event(struct recorder *recorder, int socket);

/* Releases the address spaces of a process. */
void recorder_remove_process(struct recorder *recorder, int socket);

/* Reports a part that the recording lacks: prints the message, stores it in the file, and sets exit
 * code 1. Only the first message with each `format` is reported. */
void recorder_report_missing(struct recorder *recorder, const char *format, ...) PM4K_PRINTF(2, 3);

/* Ends the file and prints a summary, or fails if there was no submission. */
void recorder_finish(struct recorder *recorder);

#endif
