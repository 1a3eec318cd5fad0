/* Wraps a walker with progress output, and reports its decode errors on stderr. */
#ifndef PM4KIT_BINS_CLI_WALK_H
#define PM4KIT_BINS_CLI_WALK_H

#include "cli.h"

#include <pm4kit/decode/walker.h>

struct cli_walk {
    struct cli *cli;
    const struct pm4k_capture *capture;
    struct pm4k_walker *walker;
    bool is_concurrent; /* another thread uses `cli`, so the walk prints no progress */
    uint64_t total_bytes;
    uint64_t error_count;
    size_t message_count;
    char messages[5][192];
};

/* Returns false on failure. Otherwise, read cli_walk_get_source and then call cli_walk_end. */
bool cli_walk_begin(struct cli_walk *walk, struct cli *cli, const struct pm4k_capture *capture,
                    enum pm4k_walk_mode mode);
struct pm4k_batch_source cli_walk_get_source(struct cli_walk *walk);

/* Prints the first decode errors and the walker's status, and sets the exit code. */
void cli_walk_end(struct cli_walk *walk);

#endif
