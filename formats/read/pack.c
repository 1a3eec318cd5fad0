/* Adapts the .pm4k reader to the capture and recording format registries. */
#include "formats/base/cleanup.h"
#include "formats/pack/open.h"
#include "formats/read/capture/readers.h"
#include "recording_formats.h"

bool pm4k_probe_pack(const struct pm4k_input_head *head)
{
    return pm4k_is_pack(head->bytes, head->size);
}

enum pm4k_status pm4k_read_packed_captures(struct pm4k_capture_parser *parser)
{
    return pm4k_pack_read_captures(pm4k_steal_pointer(&parser->input), parser->max_size,
                                   parser->capture, parser->error);
}

enum pm4k_status pm4k_read_packed_recording(struct pm4k_input **input,
                                            const struct pm4k_recording_options *options,
                                            struct pm4k_recording *recording,
                                            struct pm4k_error *error)
{
    return pm4k_pack_read_recording(pm4k_steal_pointer(input), options, recording, error);
}
