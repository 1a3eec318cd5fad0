/* Writes the packets of a Perfetto trace, which is a sequence of TracePacket messages. The field
 * numbers are from Perfetto's protos/perfetto/trace/perfetto_trace.proto. A packet is built in a
 * memory output, `scratch`, because its length precedes it. */
#ifndef PM4KIT_DECODE_REPORT_PERFETTO_H
#define PM4KIT_DECODE_REPORT_PERFETTO_H

#include "protobuf.h"

enum trace_field { TRACE_PACKET = 1 };
enum packet_field {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_TRACK = 60
};
enum event_field {
    EVENT_TYPE = 9,
    EVENT_TRACK = 11,
    EVENT_NAME = 23,
    EVENT_COUNT = 30,
    EVENT_DOUBLE = 44
};
enum track_field { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PARENT = 5, TRACK_COUNTER = 8 };
enum counter_field { COUNTER_UNIT = 3, COUNTER_UNIT_NAME = 6 };
enum event_type { SLICE_BEGIN = 1, SLICE_END = 2, INSTANT = 3, COUNTER = 4 };
constexpr unsigned UNIT_COUNT = 2;
constexpr unsigned SEQUENCE_ID = 1;

/* The offsets of a packet and of the message in it, to which the caller adds fields. */
struct open_packet {
    size_t packet;
    size_t message;
};

/* `parent_id` is 0 for a top-level track. */
static inline struct open_packet begin_track_packet(struct pm4k_output *scratch, uint64_t id,
                                                    uint64_t parent_id)
{
    const size_t packet = open_field(scratch, TRACE_PACKET);
    write_number(scratch, PACKET_SEQUENCE, SEQUENCE_ID);
    const size_t descriptor = open_field(scratch, PACKET_TRACK);
    write_number(scratch, TRACK_UUID, id);
    if (parent_id)
        write_number(scratch, TRACK_PARENT, parent_id);
    return (struct open_packet){packet, descriptor};
}

static inline struct open_packet begin_event_packet(struct pm4k_output *scratch,
                                                    enum event_type type, uint64_t track_id,
                                                    uint64_t nanoseconds)
{
    const size_t packet = open_field(scratch, TRACE_PACKET);
    write_number(scratch, PACKET_TIMESTAMP, nanoseconds);
    write_number(scratch, PACKET_SEQUENCE, SEQUENCE_ID);
    const size_t event = open_field(scratch, PACKET_EVENT);
    write_number(scratch, EVENT_TYPE, type);
    write_number(scratch, EVENT_TRACK, track_id);
    return (struct open_packet){packet, event};
}

/* Closes the packet, which is the only content of `scratch`, and moves it to `output`. */
static inline void end_packet(struct pm4k_output *output, struct pm4k_output *scratch,
                              struct open_packet packet)
{
    close_field(scratch, packet.message);
    close_field(scratch, packet.packet);
    if (scratch->error_number)
        pm4k_output_fail(output, scratch->error_number);
    pm4k_output_bytes(output, scratch->begin, (size_t)(scratch->cursor - scratch->begin));
    scratch->cursor = scratch->begin;
}

#endif
