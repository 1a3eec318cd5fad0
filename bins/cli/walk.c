/* Progress and decode error reporting for a walk. */
#include "walk.h"
#include "decode/stream/walker.h"
#include "formats/base/bits.h"

#include <inttypes.h>
#include <stdio.h>

static void record_errors(struct cli_walk *walk, const struct pm4k_batch *batch)
{
    for (size_t i = 0; i < batch->count && walk->message_count < PM4K_COUNT(walk->messages); i++) {
        const struct pm4k_packet *packet = &batch->packets[i];
        if (!pm4k_packet_is_error(packet))
            continue;
        char *text = walk->messages[walk->message_count++];
        size_t capacity = sizeof walk->messages[0];
        int length = walk->capture->buffer_count > 1
                         ? snprintf(text, capacity, "buffer %u, ", packet->buffer->index)
                         : 0;
        length += snprintf(text + length, capacity - (size_t)length, "dword %" PRIu64 ": ",
                           packet->offset);
        pm4k_packet_format_diagnostic(packet, text + length, capacity - (size_t)length);
    }
}

static void observe_batch(void *context, const struct pm4k_batch *batch)
{
    struct cli_walk *walk = context;
    if (walk->error_count != pm4k_walker_get_error_count(walk->walker))
        record_errors(walk, batch);
    walk->error_count = pm4k_walker_get_error_count(walk->walker);
    if (batch->count && batch->buffer->stream.read && !walk->is_concurrent)
        cli_update_progress(walk->cli, 4 * batch->packets->offset, walk->total_bytes);
}

bool cli_walk_begin(struct cli_walk *walk, struct cli *cli, const struct pm4k_capture *capture,
                    enum pm4k_walk_mode mode)
{
    struct pm4k_error error;
    *walk = (struct cli_walk){.cli = cli, .capture = capture};
    if (capture->buffer_count == 1 &&
        capture->buffers[0]->stream_dword_count != PM4K_UNKNOWN_LENGTH)
        walk->total_bytes = 4 * capture->buffers[0]->stream_dword_count;
    if (!cli_check_status(cli, pm4k_walker_new(capture, mode, &walk->walker, &error), capture->name,
                          &error))
        return false;
    pm4k_walker_set_observer(walk->walker, (struct pm4k_walk_observer){observe_batch, walk});
    return true;
}

struct pm4k_batch_source cli_walk_get_source(struct cli_walk *walk)
{
    return pm4k_walker_get_source(walk->walker);
}

void cli_walk_end(struct cli_walk *walk)
{
    struct pm4k_error error;
    const char *name = walk->capture->name;
    for (size_t i = 0; i < walk->message_count; i++)
        cli_print_message(walk->cli, "%s: %s", name, walk->messages[i]);
    if (walk->error_count > walk->message_count)
        cli_print_message(walk->cli, "%s: and %" PRIu64 " more decode errors", name,
                          walk->error_count - walk->message_count);
    if (walk->error_count)
        cli_set_exit_findings(walk->cli);
    cli_check_status(walk->cli, pm4k_walker_get_status(walk->walker, &error), name, &error);
    pm4k_walker_free(walk->walker);
}
