/* The event types that rules refer to. They are the same from gfx6 to gfx12. */
#ifndef PM4KIT_DECODE_RULES_EVENTS_H
#define PM4KIT_DECODE_RULES_EVENTS_H

#include <pm4kit/packet.h>

enum event_type {
    EVENT_CS_PARTIAL_FLUSH = 7,
    EVENT_VS_PARTIAL_FLUSH = 15,
    EVENT_PS_PARTIAL_FLUSH = 16,
    EVENT_ZPASS_DONE = 21, /* up to gfx10.3 */
    EVENT_PERFCOUNTER_STOP = 24,
    EVENT_PERFCOUNTER_SAMPLE = 27,
    EVENT_SAMPLE_PIPELINESTAT = 30,
    EVENT_CS_DONE = 47,
    EVENT_PS_DONE = 48,
    EVENT_PIXEL_PIPE_STAT_CONTROL = 56,
    EVENT_PIXEL_PIPE_STAT_DUMP = 57
};

#define EVENT_BIT(type) (UINT64_C(1) << (type))
#define PARTIAL_FLUSH_EVENTS                                                 \
    (EVENT_BIT(EVENT_CS_PARTIAL_FLUSH) | EVENT_BIT(EVENT_VS_PARTIAL_FLUSH) | \
     EVENT_BIT(EVENT_PS_PARTIAL_FLUSH))
#define SHADER_DONE_EVENTS (EVENT_BIT(EVENT_CS_DONE) | EVENT_BIT(EVENT_PS_DONE))

/* The events with _TS in their name, and the four SAMPLE_STREAMOUTSTATS events. */
#define TIMESTAMP_EVENTS \
    (EVENT_BIT(4) | EVENT_BIT(20) | EVENT_BIT(40) | EVENT_BIT(41) | EVENT_BIT(43) | EVENT_BIT(45))
#define STREAMOUT_SAMPLE_EVENTS (EVENT_BIT(1) | EVENT_BIT(2) | EVENT_BIT(3) | EVENT_BIT(32))

/* The packets that have an event in dword 1. */
#define EVENT_OPCODES PM4K_EVENT_WRITE, PM4K_EVENT_WRITE_EOP, PM4K_EVENT_WRITE_EOS, PM4K_RELEASE_MEM

static inline uint32_t get_event_type(const struct pm4k_packet *packet)
{
    return pm4k_bits(packet->words[1], 0, 6);
}

static inline uint32_t get_event_index(const struct pm4k_packet *packet)
{
    return pm4k_bits(packet->words[1], 8, 4);
}

static inline bool is_event_in(const struct pm4k_packet *packet, uint64_t events)
{
    return events >> get_event_type(packet) & 1;
}

static inline const char *get_event_name(const struct pm4k_packet *packet)
{
    const struct pm4k_packet_field *field =
        pm4k_packet_field_find(packet->op, "EVENT_TYPE", packet->words, packet->dword_count);
    const char *name =
        field ? pm4k_field_get_value_name(&field->field, get_event_type(packet), nullptr) : nullptr;
    return name ? name : "the event";
}

#endif
