/* Rules for pipeline events. */
#include "events.h"
#include "rule.h"

enum { INDEX_PARTIAL_FLUSH = 4, INDEX_END_OF_PIPE, INDEX_SHADER_DONE, INDEX_STREAMOUT = 8 };

static void check_event_index(struct rule_context *context, const struct pm4k_packet *packet)
{
    bool is_event_write = pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE);
    uint32_t index = get_event_index(packet);
    uint32_t expected = index;
    if (is_event_in(packet, PARTIAL_FLUSH_EVENTS))
        expected = INDEX_PARTIAL_FLUSH;
    else if (is_event_in(packet, TIMESTAMP_EVENTS))
        expected = INDEX_END_OF_PIPE;
    else if (is_event_in(packet, SHADER_DONE_EVENTS))
        expected = INDEX_SHADER_DONE;
    const uint64_t fence_events = pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE_EOS)
                                      ? SHADER_DONE_EVENTS
                                      : SHADER_DONE_EVENTS | TIMESTAMP_EVENTS;
    /* gfx11 samples its stream-out counts with this flush. */
    bool is_sample = get_event_type(packet) == EVENT_VS_PARTIAL_FLUSH && packet->dword_count == 4 &&
                     index >= INDEX_STREAMOUT;
    if (is_event_write && is_event_in(packet, TIMESTAMP_EVENTS))
        REPORT(context, PM4K_ERROR, get_event_type(packet),
               "%s is a timestamp event, expected in RELEASE_MEM or EVENT_WRITE_EOP\n"
               "it was sent like the event of the same name without _TS",
               get_event_name(packet));
    else if (!is_event_write && !is_event_in(packet, fence_events))
        REPORT(context, get_event_type(packet) ? PM4K_ERROR : PM4K_WARNING, get_event_type(packet),
               "EVENT_TYPE is %s, expected %sCS_DONE or PS_DONE\n%s", get_event_name(packet),
               fence_events == SHADER_DONE_EVENTS ? "" : "a timestamp event, ",
               get_event_type(packet) ? "the event belongs in another packet"
                                      : "the event type was left 0");
    else if (is_event_write && is_event_in(packet, SHADER_DONE_EVENTS))
        REPORT(context, PM4K_WARNING, get_event_type(packet),
               "%s signals a fence, expected in RELEASE_MEM or EVENT_WRITE_EOS\n"
               "it was sent in place of a partial flush",
               get_event_name(packet));
    else if (index != expected && !is_sample)
        REPORT(context, PM4K_ERROR, get_event_type(packet),
               "EVENT_INDEX is %u, expected %u for %s\n"
               "the event was changed, but not its index",
               index, expected, get_event_name(packet));
}

static const struct rule event_index_rule = {
    .info =
        {"event-index", "an event has the wrong index, or is in the wrong packet",
         "EVENT_INDEX tells the CP how to handle the event: 4 for partial flushes, 5 for timestamp "
         "events at the end of the pipe, 6 for CS_DONE and PS_DONE. With another index it does not "
         "wait, or waits indefinitely. A timestamp event in EVENT_WRITE can hang the GPU. "
         "RELEASE_MEM and EVENT_WRITE_EOP carry only timestamp events, CS_DONE and PS_DONE, and "
         "EVENT_WRITE_EOS only the last two; with another event their fence is never written.",
         "PAL's gfx9CmdUtil.cpp; Mesa's ac_cmdbuf.h and ac_cmdbuf_cp.c.", PM4K_ERROR, false,
         PM4K_HINT_NONE},
    .opcodes = OPCODES(EVENT_OPCODES),
    .on_packet = check_event_index,
    .is_pure = true};

static void check_done_cache_actions(struct rule_context *context, const struct pm4k_packet *packet)
{
    /* Bits 21:12 are cache actions on every chip, and gfx11 adds 24 and 30. */
    uint32_t actions = packet->words[1] & 0x413FF000;
    if (actions && is_event_in(packet, SHADER_DONE_EVENTS) &&
        pm4k_rule_chip_excludes(context, PM4K_CAP_DONE_FLUSHES))
        REPORT(context, PM4K_ERROR, get_event_type(packet),
               "%s requests cache actions 0x%x, expected none before gfx12\n"
               "it needs a timestamp event, or an ACQUIRE_MEM after it",
               get_event_name(packet), actions);
}

static const struct rule event_caches = {
    .info = {"event-caches", "CS_DONE or PS_DONE carries cache actions before gfx12",
             "Before gfx12, RELEASE_MEM flushes and invalidates caches only with a timestamp "
             "event. With CS_DONE or PS_DONE the fence is written while the data is still in the "
             "cache.",
             "Mesa's ac_cmdbuf_cp.c and PAL's gfx9CmdUtil.cpp assert it.", PM4K_ERROR, false,
             PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_RELEASE_MEM),
    .on_packet = check_done_cache_actions,
    .is_pure = true};

static bool has_timestamp_bug(struct rule_context *context, const struct pm4k_opcode *)
{
    return pm4k_rule_is_on_engine(context, PM4K_ENGINE_GFX) &&
           pm4k_rule_chip_has(context, PM4K_CAP_BUG_TIMESTAMP);
}

static void check_timestamp_order(struct rule_context *context, const struct pm4k_packet *packet)
{
    uint64_t *after_zpass = context->state; /* the index of the packet after the last ZPASS_DONE */
    if (is_event_in(packet, EVENT_BIT(EVENT_ZPASS_DONE) | EVENT_BIT(EVENT_PIXEL_PIPE_STAT_DUMP)))
        *after_zpass = context->packet_count + 1;
    else if (pm4k_packet_has_opcode(packet, PM4K_RELEASE_MEM) &&
             is_event_in(packet, TIMESTAMP_EVENTS) &&
             (*after_zpass != context->packet_count || !context->packet_count))
        REPORT(context, PM4K_WARNING, 0,
               "%s does not directly follow ZPASS_DONE, as gfx9 needs\n"
               "the workaround for this chip is missing",
               get_event_name(packet));
}

static const struct rule timestamp_zpass = {
    .info = {"timestamp-zpass", "a gfx9 timestamp event does not follow ZPASS_DONE",
             "On gfx9 graphics queues, Mesa puts ZPASS_DONE directly before each timestamp event "
             "to prevent a hang; the ZPASS_DONE of an occlusion query also qualifies. The rule is "
             "off by default, because other drivers and some Mesa paths omit the workaround.",
             "Mesa's ac_cmdbuf_cp.c.", PM4K_WARNING, true, PM4K_HINT_NONE},
    .state_size = sizeof(uint64_t),
    .opcodes = OPCODES(PM4K_EVENT_WRITE, PM4K_RELEASE_MEM),
    .accepts_opcode = has_timestamp_bug,
    .on_packet = check_timestamp_order};

const struct rule *const pm4k_event_rules[] = {&event_index_rule, &event_caches, &timestamp_zpass,
                                               nullptr};
