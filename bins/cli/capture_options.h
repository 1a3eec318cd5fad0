/* The input options of the PM4 tools, and the messages about the captures that they open. */
#ifndef PM4KIT_BINS_CLI_CAPTURE_OPTIONS_H
#define PM4KIT_BINS_CLI_CAPTURE_OPTIONS_H

#include "cli.h"

#include <pm4kit/read/capture.h>

struct cli_capture_options {
    const char *chip;
    const char *engine;
    const char *ip_version;
    const char *format;
    struct cli_list memory;
    struct cli_number skip;
    struct cli_number length;
    struct cli_number max_size;
    bool sequence;
    bool omits_format_hint; /* --input-format applies to another file */
    bool is_for_hang;       /* accept a file without packets, and do not print what is inferred */
};

/* Both fill a struct cli_capture_options. The second has only --sequence. */
extern const struct cli_option cli_capture_option_table[];
extern const struct cli_option cli_sequence_option_table[];

uint64_t cli_get_max_size(const struct cli_capture_options *options);
struct pm4k_read_options cli_get_read_options(const struct cli_capture_options *options);

/* Reads a file and applies --chip, --engine and --memory, without inference. Returns null after
 * printing an error. */
struct pm4k_capture *cli_read_capture(struct cli *cli, const struct cli_capture_options *options,
                                      const char *path);

/* The same for all operands, joined into one capture. */
struct pm4k_capture *cli_read_sequence(struct cli *cli, const struct cli_capture_options *options);

/* The same for `paths`. */
struct pm4k_capture *cli_read_files(struct cli *cli, const struct cli_capture_options *options,
                                    const char *const *paths, size_t path_count);

/* The two steps of cli_read_capture for a file that is already open. cli_read_input takes ownership
 * of `input`. */
struct pm4k_capture *cli_read_input(struct cli *cli, const struct cli_capture_options *options,
                                    const char *path, struct pm4k_input *input);
bool cli_apply_capture_options(struct cli *cli, const struct cli_capture_options *options,
                               struct pm4k_capture *captures);

/* Returns the name of a file in messages: "stdin" for "-". */
const char *cli_get_input_name(const char *path);

/* Loads streamed buffers if `load_streams`, infers the chip and the engine, and prints the result
 * with the reader's diagnostics. Returns false after printing an error. */
bool cli_finalize_capture(struct cli *cli, const struct cli_capture_options *options,
                          struct pm4k_capture *capture, bool load_streams);

/* Prints the diagnostics of streamed buffers. Call it after they have been read. */
void cli_print_stream_diagnostics(struct cli *cli, const struct pm4k_capture *capture);

/* Reads and finalizes the captures of each operand, or one joined capture with --sequence, and
 * calls `visit` for each. */
void cli_for_each_capture(
    struct cli *cli, const struct cli_capture_options *options, bool load_streams,
    void (*visit)(struct cli *cli, struct pm4k_capture *capture, void *context), void *context);

#endif
