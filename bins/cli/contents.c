/* Lists the contents of SPM inputs. */
#include "contents.h"

#include "capture_options.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/input.h"
#include "formats/base/io/output.h"
#include "formats/pack/list.h"
#include "formats/read/recording_formats.h"
#include "formats/read/rgp/chunks.h"

#include <stdio.h>
#include <string.h>

struct pm4k_input *cli_open_input(struct cli *cli, const char *path, const char **format)
{
    struct pm4k_error error;
    struct pm4k_input *input;
    if (pm4k_input_open(path, &input, &error) == PM4K_OK &&
        pm4k_recording_detect_format(input, format, &error) == PM4K_OK)
        return input;
    cli_fail(cli, "%s: %s", cli_get_input_name(path), error.message);
    pm4k_input_free(input);
    return nullptr;
}

void cli_print_recording_diagnostics(struct cli *cli, const struct pm4k_recording *recording)
{
    for (size_t i = 0; i < recording->diagnostics.count; i++) {
        const struct pm4k_diagnostic *diagnostic = &recording->diagnostics.items[i];
        char first_line[1024];
        snprintf(first_line, sizeof first_line, "%.*s", (int)strcspn(diagnostic->message, "\n"),
                 diagnostic->message);
        cli_print_with_hint(cli, recording->name, first_line, diagnostic->hint);
        if (diagnostic->severity == PM4K_ERROR)
            cli_set_exit_findings(cli);
    }
}

static void list_tracks(struct cli *cli, const struct pm4k_recording *recording, void *options)
{
    struct pm4k_error error;
    cli_print_recording_diagnostics(cli, recording);
    cli_check_status(cli,
                     pm4k_write_contents(cli->output, nullptr, recording, nullptr, options, &error),
                     recording->name, &error);
}

static void list_chunks(struct cli *cli, struct pm4k_input *input, uint64_t max_size, bool json)
{
    struct pm4k_error error;
    cli_check_status(cli, pm4k_write_chunks(cli->output, input, max_size, json, &error),
                     pm4k_input_get_name(input), &error);
    pm4k_input_free(input);
}

static void list_file(struct cli *cli, const struct cli_recording_options *options,
                      const char *path, struct pm4k_contents_options *list_options)
{
    struct pm4k_recording *recording = nullptr;
    struct pm4k_input *input;
    const char *format;
    if (pm4k_is_directory(path)) {
        recording = cli_read_recording(cli, options, &path, 1);
    } else if ((input = cli_open_input(cli, path, &format))) {
        if (format && strcmp(format, "rgp") == 0)
            list_chunks(cli, input, options->max_size.value, list_options->json);
        else
            recording = cli_read_open_recording(cli, options, input);
    }
    if (recording)
        list_tracks(cli, recording, list_options);
    pm4k_recording_free(recording);
}

void cli_list_recordings(struct cli *cli, const struct cli_recording_options *options, bool json)
{
    struct pm4k_contents_options list_options = {.json = json};
    if (cli_has_layout(options)) {
        cli_for_each_recording(cli, options, list_tracks, &list_options);
        return;
    }
    for (size_t i = 0; i < cli->operands.count; i++) {
        if (cli->operands.count > 1 && !json) {
            pm4k_output_string(cli->output, i ? "\n" : "");
            pm4k_output_text(cli->output, cli->operands.items[i]);
            pm4k_output_string(cli->output, ":\n");
        }
        list_file(cli, options, cli->operands.items[i], &list_options);
    }
}
