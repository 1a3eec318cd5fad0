/* Reads a directory that was extracted from a .pm4k file: a layout, and one file per XCC. */
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/read/recording_formats.h"
#include "internal.h"

static enum pm4k_status attach_sample_file(struct pm4k_recording *recording, uint32_t xcc,
                                           const char *path, struct pm4k_error *error)
{
    size_t index = 0;
    while (index < recording->track_count && recording->tracks[index].xcc != xcc)
        index++;
    if (index == recording->track_count)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "the layout file has no XCC %u, so it belongs to another run; extract "
                         "to an empty directory",
                         xcc);
    struct pm4k_track *track = &recording->tracks[index];
    struct pm4k_input *input;
    PM4K_TRY(pm4k_input_open(path, &input, error));
    track->source.close(track->source.context);
    track->source = pm4k_input_get_source(input);
    track->size = pm4k_input_get_size(input);
    free(track->name);
    track->name = strdup(path);
    return track->name ? PM4K_OK : pm4k_fail_memory(error);
}

enum pm4k_status pm4k_read_extracted(const struct sample_directory *directory,
                                     const struct pm4k_recording_options *options,
                                     struct pm4k_recording *recording, struct pm4k_error *error)
{
    const char *path = directory->layout_path;
    struct pm4k_input *input;
    enum pm4k_status status = pm4k_input_open(path, &input, error);
    if (status == PM4K_OK)
        status = pm4k_read_packed_recording(&input, options, recording, error);
    for (uint32_t xcc = 0; xcc < PM4K_MAX_XCC && status == PM4K_OK; xcc++) {
        path = directory->paths[xcc];
        if (path)
            status = attach_sample_file(recording, xcc, path, error);
    }
    if (status != PM4K_OK)
        pm4k_error_prefix(error, "%s", path);
    return status;
}
