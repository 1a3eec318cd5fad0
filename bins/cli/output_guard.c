/* Keeps the output from replacing an input that the command line does not name, and messages from
 * reaching an output file. */
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/io/input_observer.h"
#include "formats/base/text.h"
#include "options.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat output_status;
static atomic_bool is_output_read;

bool cli_reserve_standard_descriptors(void)
{
    /* The opposite access mode makes each use fail, as it would on the closed descriptor. */
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && errno == EBADF &&
            open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY) != descriptor)
            return false;
    return true;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

void pm4k_observe_input(int descriptor)
{
    struct stat input_status;
    if (S_ISREG(output_status.st_mode) && fstat(descriptor, &input_status) == 0 &&
        is_same_file(&input_status, &output_status))
        is_output_read = true;
}

/* A directory needs these files even in a run whose options replace them. */
static bool is_directory_member(const struct cli *cli)
{
    static const char patterns[][16] = {"layout.*",   "descriptor.bin*", "begin.bin*", "end.bin*",
                                        "start.bin*", "read.bin*",       "stop.bin*",  "plan.yaml",
                                        "config.*",   "spm_buffer_*"};
    PM4K_AUTO_FREE char *path = realpath(cli->output_path, nullptr);
    char *name = path ? strrchr(path, '/') : nullptr;
    bool has_member_name = false;
    for (size_t i = 0; name && i < PM4K_COUNT(patterns); i++)
        has_member_name |= pm4k_glob_matches(patterns[i], name + 1);
    struct stat parent_status;
    struct stat operand_status;
    if (!has_member_name)
        return false;
    name[1] = '\0';
    for (size_t i = 0; i < cli->operands.count; i++)
        if (stat(path, &parent_status) == 0 && stat(cli->operands.items[i], &operand_status) == 0 &&
            is_same_file(&parent_status, &operand_status))
            return true;
    return false;
}

bool cli_begin_output_guard(struct cli *cli)
{
    if (!cli->output_path || stat(cli->output_path, &output_status) != 0 ||
        !S_ISREG(output_status.st_mode))
        return true;
    is_output_read = is_directory_member(cli);
    return !is_output_read;
}

void cli_end_output_guard(struct cli *cli)
{
    if (is_output_read)
        cli_fail(cli, "%s is both an input and the output; write to another file",
                 cli->output_path);
}
