/* Reads a descriptor as a recording without samples. */
#include "descriptors.h"

#include "decode/recover/descriptor.h"
#include "decode/recover/program.h"
#include "formats/base/io/input.h"

const char *cli_find_descriptor_operand(const struct cli *cli,
                                        const struct cli_recording_options *options)
{
    if (cli->operands.count == 0)
        return options->descriptor;
    const char *path = cli->operands.items[0];
    const bool is_descriptor = cli->operands.count == 1 && !options->descriptor &&
                               !options->input_format && pm4k_is_descriptor_file(path);
    return is_descriptor ? path : nullptr;
}

struct pm4k_recording *
cli_read_descriptor(struct cli *cli, const struct cli_recording_options *options, const char *path)
{
    struct cli_recording_options descriptor_options = *options;
    descriptor_options.descriptor = path;
    struct pm4k_input *samples;
    struct pm4k_error error;
    if (!cli_check_status_strict(cli, pm4k_input_open_memory("", 0, path, &samples, &error), path,
                                 &error))
        return nullptr;
    return cli_read_open_recording(cli, &descriptor_options, samples);
}

void cli_dump_descriptor(struct cli *cli, const struct cli_recording_options *options,
                         const char *path, enum pm4k_format format)
{
    struct pm4k_recording *recording = cli_read_descriptor(cli, options, path);
    if (!recording)
        return;
    pm4k_write_sample_layout(cli->output, recording, format);
    cli_print_diagnostics(cli, path, &recording->diagnostics);
    pm4k_recording_free(recording);
}
