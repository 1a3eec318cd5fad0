/* Names and diagnostics of packet records. */
#include "framer.h"

#include <stdio.h>
#include <string.h>

const char *pm4k_packet_get_name(const struct pm4k_packet *packet, char scratch[8])
{
    if (packet->op->name_length)
        return pm4k_name(packet->op->name);
    if (packet->kind >= PM4K_PACKET_GAP)
        return packet->kind == PM4K_PACKET_GAP ? "GAP" : "FAULT";
    snprintf(scratch, 8, "0x%02x", packet->op->code);
    return scratch;
}

static const char *get_plural_suffix(uint32_t count)
{
    return count == 1 ? "" : "s";
}

static void format_truncation(const struct pm4k_packet *packet, char *text, size_t size)
{
    const struct pm4k_opcode *op;
    if (packet->op->code == PM4K_DWORD) {
        snprintf(text, size, "truncated packet: the buffer ends inside the payload");
        return;
    }
    snprintf(text, size,
             "truncated packet: header 0x%08x declares %u dwords, but only %u %s present",
             packet->words[0], pm4k_packet_measure(packet, &op), packet->dword_count,
             packet->dword_count == 1 ? "is" : "are");
}

void pm4k_packet_format_diagnostic(const struct pm4k_packet *packet, char *text, size_t size)
{
    static const char *const cause_texts[] = {
        [PM4K_CAUSE_NONE] = "of a packet",
        [PM4K_GAP_OVERWRITTEN] = "remaining of an overwritten packet",
        [PM4K_GAP_NOT_CAPTURED] = "of incompletely captured packets",
        [PM4K_GAP_UNUSED] = "never written",
        [PM4K_DECODE_INVALID_HEADER] = "of invalid data: no valid packet header",
        [PM4K_DECODE_ZEROS] = "of zeros where a packet should begin"};
    static const char *const call_texts[] = {
        [PM4K_CALL_MISSING] = "the target is not in the capture",
        [PM4K_CALL_VISITED] = "the target is printed above",
        [PM4K_CALL_LOOP] = "call loop: the target is already executing",
        [PM4K_CALL_TOO_DEEP] = "not followed: the call depth exceeds the limit of 8"};
    uint32_t trailing_byte_count = packet->trailing_byte_count;
    int length = 0;
    if (packet->call > PM4K_CALL_FOLLOWED)
        length = snprintf(text, size, "%s", call_texts[packet->call]);
    else if (packet->cause == PM4K_DECODE_TRUNCATED) {
        format_truncation(packet, text, size);
        length = (int)strlen(text);
    } else if (packet->cause != PM4K_DECODE_UNALIGNED_BYTES) {
        length = snprintf(text, size, "%u dword%s %s", packet->dword_count,
                          get_plural_suffix(packet->dword_count), cause_texts[packet->cause]);
    }
    if (trailing_byte_count && (size_t)length < size)
        snprintf(text + length, size - (size_t)length, "%s%u unaligned byte%s",
                 length ? "; then " : "", trailing_byte_count,
                 get_plural_suffix(trailing_byte_count));
}
