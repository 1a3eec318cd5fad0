/* Pairs the files of two directories. */
#ifndef PM4KIT_BINS_CLI_DIRECTORIES_H
#define PM4KIT_BINS_CLI_DIRECTORIES_H

#include "cli.h"

/* A path is null if that directory lacks the file. `name` is relative to both directories. */
typedef void cli_pair_visitor(struct cli *cli, const char *const paths[2], const char *name,
                              void *context);

/* Visits the files of both directory trees in name order, and skips hidden entries. */
void cli_visit_file_pairs(struct cli *cli, const char *const directories[2],
                          cli_pair_visitor *visit, void *context);

/* Also returns false if a file cannot be read. */
bool cli_have_equal_contents(const char *const paths[2]);

/* Replaces `destination` atomically, and creates its directory. Returns false after an error. */
bool cli_copy_file(struct cli *cli, const char *source, const char *destination);

#endif
