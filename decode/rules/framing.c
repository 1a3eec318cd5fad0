/* Rules for packet boundaries. A wrong count corrupts the decoding of what follows, so these rules
 * also examine the next record and report the packet that caused the error. */
#include "events.h"
#include "formats/model/capture.h"
#include "formats/model/framer.h"
#include "rule.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Longer runs of undecodable dwords are not attributed to the preceding count. */
constexpr uint32_t MAX_TRAILING_DWORDS = 8;
constexpr uint32_t MAX_TRAILING_ZEROS = 2;

static const char *get_plural_suffix(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Returns the number of undecodable dwords after the current packet. */
static uint32_t count_trailing_dwords(const struct rule_context *context)
{
    return context->next && pm4k_rule_is_headerless(context, context->next)
               ? context->next->dword_count
               : 0;
}

/* Returns a truncated record with the opcode and the length that its header declares. */
static struct pm4k_packet make_declared_packet(const struct pm4k_packet *truncated)
{
    struct pm4k_packet packet = *truncated;
    packet.dword_count = pm4k_packet_measure(truncated, &packet.op);
    return packet;
}

static bool check_overrun(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (packet->cause == PM4K_DECODE_UNALIGNED_BYTES) {
        REPORT(context, PM4K_ERROR, 0,
               "%u trailing byte%s; expected a multiple of 4 bytes\n"
               "the file is truncated, or was copied in text mode",
               packet->trailing_byte_count, get_plural_suffix(packet->trailing_byte_count));
        return true;
    }
    if (packet->cause != PM4K_DECODE_TRUNCATED || context->next ||
        pm4k_rule_is_headerless(context, packet))
        return false;
    if (pm4k_packet_has_opcode(packet, PM4K_DWORD)) {
        REPORT(context, PM4K_ERROR, 1,
               "the buffer ends inside the payload of a packet\nits count is too large, or the "
               "buffer's size is too small");
        return true;
    }
    const struct pm4k_packet declared = make_declared_packet(packet);
    REPORT_AT(context, get_packet_location(&declared), PM4K_ERROR, packet->words[0],
              "header 0x%08x declares %u dwords, but the buffer ends after %u\n"
              "its count is too large, a dword is missing, or the buffer's size is too small",
              packet->words[0], declared.dword_count, packet->dword_count);
    return true;
}

static const struct rule packet_overrun = {
    .info = {"packet-overrun", "a packet runs past the end of its buffer",
             "The count in a header covers more dwords than the buffer has left, or the buffer "
             "ends inside a dword. The kernel does not parse a user's packets, so the command "
             "processor (CP) waits for the remaining dwords or reads them from the next buffer. A "
             "buffer that the source marks as an excerpt may end anywhere.",
             "Mesa's ac_parse_ib.c makes the same check; the kernel's amdgpu_cs.c makes none.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .is_generic = true,
    .on_decode_error = check_overrun};

static bool report_count_too_large(struct rule_context *context, const struct pm4k_packet *packet)
{
    const struct pm4k_packet declared = make_declared_packet(packet);
    const uint32_t dword_count = declared.dword_count;
    const char *cause = "its count is too large, or dwords of its body were not written";
    if (!pm4k_opcode_accepts_length(declared.op, packet->dword_count))
        cause = "part of its body was not written";
    else if (!pm4k_opcode_accepts_length(declared.op, dword_count))
        cause = "its count is too large; the count is the length minus 2";
    REPORT_AT(context, get_packet_location(&declared), PM4K_ERROR, packet->words[0],
              "header 0x%08x declares %u dwords, but the next packet begins after %u\n%s",
              packet->words[0], dword_count, packet->dword_count, cause);
    return true;
}

static bool check_count_too_small(struct rule_context *context, const struct pm4k_packet *packet)
{
    uint32_t extra_count = count_trailing_dwords(context);
    if (!extra_count || packet->dword_count == 1 ||
        !is_length_allowed(context->opcode_info->lengths, packet->dword_count + extra_count) ||
        extra_count >
            (context->next->cause == PM4K_DECODE_ZEROS ? MAX_TRAILING_ZEROS : MAX_TRAILING_DWORDS))
        return false;
    REPORT(context, PM4K_ERROR, (uint64_t)extra_count << 32 | packet->words[0],
           "header 0x%08x declares %u dwords, but %u precede the next packet; the CP would read "
           "0x%08x at offset %" PRIu64 " as a header\n"
           "its count is too small by %u, or what follows it was written by mistake",
           packet->words[0], packet->dword_count, packet->dword_count + extra_count,
           context->next->words[0], context->next->offset, extra_count);
    return true;
}

static bool check_header_count(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (packet->cause == PM4K_DECODE_TRUNCATED)
        return context->next && !pm4k_rule_is_headerless(context, packet) &&
               report_count_too_large(context, packet);
    return has_opcode_row(packet) && check_count_too_small(context, packet);
}

static const struct rule wrong_count = {
    .info = {"wrong-count", "a header's count disagrees with the dwords that follow",
             "The next packet does not begin at the declared end of this one. The CP then reads "
             "data as headers, which is a common cause of GPU hangs. The finding is reported at "
             "the packet with the wrong count; the undecodable dwords after it are not reported "
             "again, and checking resumes at the next valid packet. In PM4, the count in bits "
             "29:16 is the "
             "packet's length, header included, minus 2.",
             "The packet format.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .is_generic = true,
    .on_decode_error = check_header_count};

static bool check_old_packet_type(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (!pm4k_rule_chip_excludes(context, PM4K_CAP_TYPE2_PADDING))
        return false;
    if (pm4k_packet_has_opcode(packet, PM4K_TYPE2)) {
        REPORT(context, PM4K_WARNING, 2,
               "type 2 padding (0x%08x); %s expects the type 3 NOP, 0xffff1000\n"
               "padding for gfx6, or a value that the preceding count omits",
               packet->words[0], context->chip->name);
        return false;
    }
    REPORT(context, context->frame->is_ring ? PM4K_WARNING : PM4K_ERROR, 0,
           "0x%08x is a type 0 header; %s expects type 3\n"
           "the count of the packet before is too small, or this was written for gfx6",
           packet->words[0], context->chip->name);
    return true;
}

static const char *get_previous_packet_name(const struct rule_context *context)
{
    return context->last_op && context->last_op->name_length ? pm4k_name(context->last_op->name)
                                                             : "packet";
}

/* The kernel copies the IBs of a hung job afterwards, and reads zeros if they were unmapped. */
static bool is_blank_copy(const struct rule_context *context, const struct pm4k_packet *zeros)
{
    return zeros->buffer->kind == PM4K_BUFFER_IB && zeros->offset == 0 &&
           (zeros->dword_count == zeros->buffer->dwords ||
            zeros->dword_count == PM4K_MAX_PACKET_DWORDS) &&
           pm4k_capture_find_metadata(context->capture, PM4K_METADATA_KERNEL);
}

static void report_zeros(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (is_blank_copy(context, packet))
        REPORT(context, PM4K_WARNING, 1,
               "the copy of this IB contains only zeros, expected packets\n"
               "the kernel could not read it after the hang, or it was never written");
    else if (packet->dword_count == 1)
        REPORT(context, PM4K_ERROR, 1,
               "expected a header, found 0\n"
               "the %s before has a dword too many, or a header was never written",
               get_previous_packet_name(context));
    else
        REPORT(context, PM4K_ERROR, 5,
               "%u dwords of zeros where a packet should begin\n"
               "memory that was reserved but never written, or a buffer size that is too large",
               packet->dword_count);
}

static bool check_header(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (pm4k_packet_has_opcode(packet, PM4K_TYPE0) || pm4k_packet_has_opcode(packet, PM4K_TYPE2))
        return check_old_packet_type(context, packet);
    bool is_headerless = pm4k_rule_is_headerless(context, packet);
    if (packet->cause == PM4K_DECODE_ZEROS)
        report_zeros(context, packet);
    else if (is_headerless)
        REPORT(context, PM4K_ERROR, (uint64_t)packet->words[0] << 2 | 3,
               "expected a header, found 0x%08x; %u dword%s cannot be read as packets\n"
               "the %s before has too many dwords, a header is missing, or memory was overwritten",
               packet->words[0], packet->dword_count, get_plural_suffix(packet->dword_count),
               get_previous_packet_name(context));
    /* An extra dword may be anywhere in the preceding packet, so its fields are unreliable. */
    else if (count_trailing_dwords(context) == 1 && has_opcode_row(packet) &&
             is_length_allowed(context->opcode_info->lengths, packet->dword_count))
        context->is_packet_invalid = true;
    return is_headerless;
}

static const struct rule bad_header = {
    .info = {"bad-header", "zeros, invalid data or an old packet type in place of a header",
             "From gfx7 on, streams consist of type 3 packets. Type 1 does not exist on any chip, "
             "and type 0 is an error outside gfx6. Type 2 padding is a warning there, since only "
             "gfx6 drivers use it. A run of it is reported once, and so is a run of zeros, as "
             "memory that was never written. An IB that is all zeros in a devcoredump is a "
             "warning, since the kernel "
             "copies it only after the hang.",
             "The kernel's gfx_v*.c pad with type 2 on gfx6 only; Mesa 25.2.3 fixed a NOP of the "
             "wrong kind.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .is_generic = true,
    .on_decode_error = check_header};

static bool check_opcode(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (!has_opcode_row(packet) || context->opcode_info->exists)
        return false;
    unsigned code = packet->op->code;
    for (unsigned generation = PM4K_GENERATION_COUNT; generation-- > 0;) {
        const struct pm4k_chip *other = pm4k_chip_get_generation(generation);
        const struct pm4k_opcode *op = &pm4k_opcode_get_table(other, PM4K_ENGINE_UNKNOWN)[code];
        if (!opcode_exists(op))
            continue;
        REPORT(context, context->frame->is_ring ? PM4K_WARNING : PM4K_ERROR, code,
               "%s has no opcode 0x%02x; on %s it is %s\n"
               "the packet was built for another generation, or the specified chip is wrong",
               context->chip->name, code, other->name, pm4k_name(op->name));
        return false;
    }
    REPORT(context, PM4K_WARNING, code,
           "opcode 0x%02x is not known on any chip\n"
           "a corrupt header, or a packet of newer firmware",
           code);
    return false;
}

static const struct rule unknown_opcode = {
    .info = {"unknown-opcode", "the chip has no such packet",
             "The CP raises an illegal-opcode interrupt, and the kernel resets the queue. An "
             "opcode that belongs to another generation is an error. One that no table has is a "
             "warning, as is either kind in a kernel ring, since firmware has packets that no "
             "public header lists.",
             "Mesa's sid.h; the kernel's gfx_v11_0.c; Mesa 23.1.0 fixed such a packet on gfx9.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .on_decode_error = check_opcode};

static bool has_wrong_length(const struct rule_context *context, const struct pm4k_packet *packet)
{
    return has_opcode_row(packet) && context->opcode_info->exists &&
           !is_length_allowed(context->opcode_info->lengths, packet->dword_count);
}

static bool sets_registers(const struct pm4k_opcode *op)
{
    return op->write_encoding == PM4K_WRITES_RUN || op->write_encoding == PM4K_WRITES_PAIRS;
}

static bool check_missing_value(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (!has_wrong_length(context, packet) || !sets_registers(packet->op))
        return false;
    if (packet->op->write_encoding == PM4K_WRITES_RUN)
        REPORT(context, PM4K_ERROR, 0,
               "has an offset but no value: 2 dwords, expected at least 3\n%s",
               count_trailing_dwords(context)
                   ? "its count is too small; the count is the number of values"
                   : "the packet was emitted for an empty range of registers");
    else
        REPORT(context, PM4K_ERROR, 0,
               "its body has %u dword%s, expected whole pairs of offset and value\n"
               "its count is off by one, or it was emitted with no register to write",
               packet->dword_count - 1, get_plural_suffix(packet->dword_count - 1));
    return true;
}

static const struct rule missing_value = {
    .info = {"missing-value", "a SET packet has an offset without a value",
             "SET_*_REG needs at least one value after its offset, and the pair forms need a value "
             "after each offset. A driver that writes the header before it knows whether any "
             "register changed must remove the header if none did.",
             "Mesa's sid.h; Mesa 24.2.0 fixed a gfx12 hang from an invalid packet.", PM4K_ERROR,
             false, PM4K_HINT_NONE},
    .on_decode_error = check_missing_value};

static bool check_packed_length(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (!has_wrong_length(context, packet) || packet->op->write_encoding != PM4K_WRITES_PACKED)
        return false;
    REPORT(context, PM4K_ERROR, 0,
           "has %u dwords, expected 2 plus 3 for each two registers\n"
           "its count is wrong, or an odd number of registers was not padded",
           packet->dword_count);
    return true;
}

static bool is_packed(struct rule_context *, const struct pm4k_opcode *op)
{
    return op->write_encoding == PM4K_WRITES_PACKED;
}

static void check_packed_count(struct rule_context *context, const struct pm4k_packet *packet)
{
    enum { MAX_PACKED_N_REGISTERS = 14 };
    uint32_t declared_count = pm4k_bits(packet->words[1], 0, 16);
    uint32_t actual_count = (packet->dword_count - 2) / 3 * 2;
    if (declared_count != actual_count)
        REPORT(context, PM4K_ERROR, 1, "declares %u registers, but its %u dwords contain %u\n%s",
               declared_count, packet->dword_count, actual_count,
               declared_count % 2
                   ? "the number must be even: write the first register again at the end"
                   : "the number and the header were computed from different totals");
    else if (packet->op->code == PM4K_SET_SH_REG_PAIRS_PACKED_N &&
             actual_count > MAX_PACKED_N_REGISTERS)
        REPORT(context, PM4K_ERROR, 2,
               "writes %u registers, expected at most %d\n"
               "longer lists need SET_SH_REG_PAIRS_PACKED",
               actual_count, MAX_PACKED_N_REGISTERS);
}

static const struct rule packed_count = {
    .info = {"packed-count", "packed pairs disagree with their number of registers",
             "A *_PAIRS_PACKED packet declares an even number of registers and has three dwords "
             "for each pair. The _N variant accepts at most 14. Firmware older than PFP 1463 "
             "accepts only 8, which a capture does not show, so that limit is not checked.",
             "Mesa's sid.h; PAL's gfx9CmdUtil.cpp.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .on_decode_error = check_packed_length,
    .accepts_opcode = is_packed,
    .on_packet = check_packed_count};

/* Formats a length mask as "4 or 14" or "5, 7, 9, ...". */
static const char *format_lengths(uint32_t lengths, char text[48])
{
    bool is_open = lengths >> 31;
    text[0] = '\0';
    for (int printed_count = 0; lengths && printed_count < 3;
         printed_count++, lengths &= lengths - 1) {
        bool is_last = !(lengths & (lengths - 1));
        size_t length = strlen(text);
        snprintf(text + length, 48 - length, "%s%d%s",
                 !printed_count ? ""
                 : is_last      ? " or "
                                : ", ",
                 __builtin_ctz(lengths), is_open && printed_count == 2 ? ", ..." : "");
    }
    return text;
}

static const char *get_length_cause(const struct rule_context *context,
                                    const struct pm4k_packet *packet, char text[96])
{
    if (count_trailing_dwords(context) &&
        is_length_allowed(context->opcode_info->lengths,
                          packet->dword_count + count_trailing_dwords(context)))
        return "its body is complete, but its count is too small; the count is the length minus 2";
    if (is_length_allowed(
            pm4k_opcode_get_table(context->chip, PM4K_ENGINE_UNKNOWN)[packet->op->code].length_mask,
            packet->dword_count))
        return "that is the length on the other engine";
    for (unsigned generation = PM4K_GENERATION_COUNT; generation-- > 0;) {
        const struct pm4k_chip *other = pm4k_chip_get_generation(generation);
        const struct pm4k_opcode *op =
            &pm4k_opcode_get_table(other, PM4K_ENGINE_UNKNOWN)[packet->op->code];
        if (opcode_exists(op) && op->name == packet->op->name &&
            is_length_allowed(op->length_mask, packet->dword_count)) {
            snprintf(text, 96, "that is its length on %s", other->name);
            return text;
        }
    }
    return "its count is wrong, or the packet was built to a wrong layout";
}

static bool check_packet_length(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (!has_wrong_length(context, packet) || sets_registers(packet->op) ||
        packet->op->write_encoding == PM4K_WRITES_PACKED)
        return false;
    char lengths[48];
    char cause[96];
    REPORT(context, PM4K_ERROR, packet->dword_count, "has %u dwords, expected %s on %s\n%s",
           packet->dword_count, format_lengths(context->opcode_info->lengths, lengths),
           context->chip->name, get_length_cause(context, packet, cause));
    return true;
}

static void check_event_length(struct rule_context *context, const struct pm4k_packet *packet)
{
    const uint64_t samples = STREAMOUT_SAMPLE_EVENTS | EVENT_BIT(EVENT_SAMPLE_PIPELINESTAT) |
                             EVENT_BIT(EVENT_PIXEL_PIPE_STAT_DUMP);
    const uint64_t events_without_address =
        EVENT_BIT(EVENT_CS_PARTIAL_FLUSH) | EVENT_BIT(EVENT_PS_PARTIAL_FLUSH);
    bool is_sample = is_event_in(packet, samples) ||
                     (get_event_type(packet) == EVENT_ZPASS_DONE && get_event_index(packet) == 1);
    if (packet->dword_count == 2 ? is_sample : is_event_in(packet, events_without_address))
        REPORT(context, PM4K_ERROR, 0x10000 + get_event_type(packet),
               "has %u dwords, expected %d for %s\n%s", packet->dword_count, is_sample ? 4 : 2,
               get_event_name(packet),
               is_sample ? "the address for the sample is missing" : "this event has no address");
}

static const struct rule packet_length = {
    .info = {"packet-length", "the length is wrong for the opcode, chip and engine",
             "Most packets have one fixed length, and some changed it between generations or "
             "differ between engines: ACQUIRE_MEM grew with gfx10, RELEASE_MEM with gfx9, and "
             "DISPATCH_INDIRECT is longer on a compute queue. EVENT_WRITE has an address only for "
             "events that sample. A packet of the wrong length is not checked further.",
             "AMD's packet tables in Mesa; PAL's gfx9CmdUtil.cpp; Mesa 20.1.0 fixed ACQUIRE_MEM "
             "on gfx10 compute queues.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .on_decode_error = check_packet_length,
    .opcodes = OPCODES(PM4K_EVENT_WRITE),
    .on_packet = check_event_length,
    .is_pure = true};

/* The rules that know the opcode's length precede wrong-count, which is less specific. */
const struct rule *const pm4k_framing_rules[] = {&packet_overrun, &packet_length, &missing_value,
                                                 &packed_count,   &wrong_count,   &bad_header,
                                                 &unknown_opcode, nullptr};
