/* The interface between the validator and its rules. Each rule is a constant in one of the groups
 * of registry.c. */
#ifndef PM4KIT_DECODE_RULES_RULE_H
#define PM4KIT_DECODE_RULES_RULE_H

#include "decode/report/findings.h"
#include "fields.h"

#include <pm4kit/decode/validate.h>

/* The properties of an opcode, combined over all candidate chips. */
struct opcode_info {
    uint32_t lengths; /* a length mask; of both engines unless the engine is certain */
    bool exists;
    bool on_gfx;
    bool on_compute;
};

/* One execution of a buffer. */
struct frame {
    const struct pm4k_buffer *buffer;
    enum pm4k_engine engine; /* unknown unless it is specified or a packet identifies it */
    bool engine_certain;
    const char *packet_set_name; /* for messages: the chip's name, or such as "sdma 5.2" */
    bool is_ring;
    bool is_user;              /* known to be a user-mode IB */
    bool is_submitted;         /* known to be part of a user-mode submission to the kernel */
    bool is_called;            /* `callee` and `caller` describe the calling packet */
    bool has_chain;            /* the buffer contains a chain packet */
    uint32_t depth;            /* the call depth, up to PM4K_MAX_CALL_DEPTH */
    uint32_t level;            /* a lower bound of the IB level: 1 if submitted, 2 in an IB2 */
    uint64_t position;         /* dwords executed in this frame before the packet */
    uint64_t trigger_position; /* see `on_trigger` */
    struct pm4k_call_target callee;
    struct pm4k_location caller;
};

struct rule;

constexpr size_t MAX_CANDIDATES = 32;

struct rule_context {
    const struct pm4k_capture *capture;
    const struct pm4k_validate_options *options; /* never null */
    struct pm4k_findings *findings;
    const struct pm4k_chip *chip;
    const struct pm4k_chip *candidate_chips[MAX_CANDIDATES]; /* one for each register set */
    size_t candidate_count;
    uint64_t shared_capabilities; /* of every candidate chip */
    uint64_t possible_capabilities;
    struct pm4k_register_index registers;

    struct frame *frame;
    const struct pm4k_packet *packet;      /* null in hooks that have no packet */
    const struct pm4k_packet *next;        /* the next record in the buffer, or null */
    const struct opcode_info *opcode_info; /* of its opcode */
    const struct field_index *fields;
    uint64_t packet_count; /* before this one */
    uint64_t action_count; /* draws and dispatches before this one */
    /* Incremented when packets cannot be examined: at a decode error, a gap, a register load or a
     * missing IB. State from an earlier epoch may be stale. */
    uint64_t epoch;
    uint64_t decode_error_count; /* incremented at decode errors only */
    uint64_t report_count;       /* occurrences reported so far */
    /* Set by a rule if the packet's fields are unreliable. No further rule then checks it. */
    bool is_packet_invalid;
    const struct pm4k_opcode *last_op; /* of the previous record; null after an error or a gap */

    const struct rule *rule; /* the active rule */
    void *state;             /* its `state_size` bytes, initially zero */
    bool out_of_memory;      /* set by a rule if an allocation fails */
};

/* One register write of the packet. */
struct rule_write {
    const struct pm4k_register *reg;
    uint32_t address; /* without an XCC base */
    uint32_t value;
    bool is_known; /* all of `value` is in the packet */
    bool is_inner; /* neither the first nor the last of a run */
};

/* Every hook may be null, and padding may be skipped. All hooks except `on_decode_error` receive
 * only well-formed packets other than types 0 and 2, and `on_packet` only those that have a valid
 * length and no missing dwords. */
struct rule {
    struct pm4k_rule info;
    size_t state_size;
    /* Set if the rule also checks packet sets other than PM4, by the roles in their tables. */
    bool is_generic;

    /* Returns false if the rule does not apply to the capture; no other hook is then called. */
    bool (*begin)(struct rule_context *context);

    /* Called for each framing rule in turn if a record, or the next one, is malformed. Returns true
     * if it reported the record as undecodable; no further rule is then called. */
    bool (*on_decode_error)(struct rule_context *context, const struct pm4k_packet *packet);

    /* A list that restricts PM4 packets, and a predicate that is called once for each opcode and
     * engine. Both select the packets for `on_packet`. */
    const uint16_t *opcodes;
    bool (*accepts_opcode)(struct rule_context *context, const struct pm4k_opcode *op);
    void (*on_packet)(struct rule_context *context, const struct pm4k_packet *packet);
    /* Set if `on_packet` is stateless and reads only the header and the offset of a SET_*_REG, so
     * that its result can be cached. */
    bool ignores_values;
    /* Set if `on_packet` depends only on the packet, and `on_write` only on the address and the
     * value, so that neither needs to see again what it accepted. */
    bool is_pure;

    /* Called once for each register, at its first write; `reg` is null if the chip has none at
     * `address`. `on_write` then receives the writes, but only a packet's last one to a data port.
     * LOAD packets begin a new epoch instead. */
    bool (*watches_register)(struct rule_context *context, const struct pm4k_register *reg,
                             uint32_t address);
    void (*on_write)(struct rule_context *context, const struct rule_write *write);

    /* Called for the first write to each register, before `watches_register`. */
    void (*on_first_write)(struct rule_context *context, const struct rule_write *write);

    /* Called at each draw and dispatch. */
    void (*on_action)(struct rule_context *context, const struct pm4k_packet *packet);

    /* Called before the first record at or past `frame->trigger_position`, which is then reset.
     * Rules may lower that position. */
    void (*on_trigger)(struct rule_context *context);

    void (*on_enter)(struct rule_context *context); /* at the start of each frame */
    void (*on_leave)(struct rule_context *context); /* at its end */
    void (*on_end)(struct rule_context *context);   /* at the end of the capture */
    void (*release)(void *state);
};

/* A list of enum pm4k_opcode_code values. */
#define OPCODES(...) ((const uint16_t[]){__VA_ARGS__, PM4K_NO_OPCODE})

static inline bool is_opcode_listed(const uint16_t *list, const struct pm4k_opcode *op)
{
    while (*list != PM4K_NO_OPCODE && *list != op->code)
        list++;
    return *list != PM4K_NO_OPCODE;
}

static inline bool is_pm4_frame(const struct rule_context *context)
{
    return pm4k_engine_uses_pm4(context->frame->engine);
}

/* Returns false for gaps, decode errors, data, and PM4's packet types 0 and 2. */
static inline bool has_opcode_row(const struct pm4k_packet *packet)
{
    return packet->op->code < PM4K_TYPE2 || packet->op->code >= PM4K_FIRST_TABLE_CODE;
}

/* Mesa can print a chain packet before it writes the dword that has the size and the flags. */
static inline bool is_unpatched_chain(const struct pm4k_packet *packet)
{
    return packet->buffer->is_unpadded && packet->dword_count == 4 && packet->words[3] == 0 &&
           packet->words + 4 == packet->buffer->words + packet->buffer->dwords;
}

constexpr size_t MAX_RULES = 96;

/* Returns null past the last rule. */
const struct rule *pm4k_rule_get(size_t index);

/* The counter rules report the errors of a setup's ring under this rule. */
extern const struct rule pm4k_spm_ring_rule;

/* The result remains valid after the packet is gone. */
static inline struct pm4k_location get_packet_location(const struct pm4k_packet *packet)
{
    return (struct pm4k_location){.kind = PM4K_IN_PACKETS,
                                  .file = packet->buffer->file,
                                  .subject = packet->op->name_length ? pm4k_name(packet->op->name)
                                                                     : nullptr,
                                  .unit = packet->buffer->index,
                                  .position = (int64_t)packet->offset};
}

/* Reports a finding of the active rule. Occurrences with the same `key` are merged. The message
 * gives the expected and the actual value, and after a line break the likely cause. */
#define REPORT_WITH_HINT(context, location, severity, key, finding_hint, ...)        \
    do {                                                                             \
        struct pm4k_location location_ = (location);                                 \
        (context)->report_count++;                                                   \
        struct pm4k_finding *finding_ = pm4k_findings_add(                           \
            (context)->findings, &(context)->rule->info, severity, key, &location_); \
        if (finding_) {                                                              \
            finding_->hint = (finding_hint);                                         \
            pm4k_findings_set_message((context)->findings, finding_, __VA_ARGS__);   \
        }                                                                            \
    } while (0)

#define REPORT_AT(context, location, severity, key, ...) \
    REPORT_WITH_HINT(context, location, severity, key, PM4K_HINT_NONE, __VA_ARGS__)

/* Reports at the current packet. Packets with different opcodes are not merged. */
#define REPORT(context, severity, key, ...)                              \
    REPORT_AT(context, get_packet_location((context)->packet), severity, \
              (uint64_t)(key) * PM4K_OPCODE_COUNT + (context)->packet->op->code, __VA_ARGS__)

/* Records that the active rule could not run. Returns false. */
bool pm4k_rule_skip(struct rule_context *context, const char *reason, enum pm4k_hint hint);

/* Skips the active rule because the capture may be an incomplete submission. */
bool pm4k_rule_skip_unknown_origin(struct rule_context *context);

/* Return whether all candidate chips have a capability, or none has it. If only some do, both
 * return false and the rule is recorded as skipped. */
bool pm4k_rule_chip_has(struct rule_context *context, uint64_t capability);
bool pm4k_rule_chip_excludes(struct rule_context *context, uint64_t capability);

/* Return whether the buffer runs on `engine`, or is a user-mode IB. If that is unknown, they return
 * false and the rule is recorded as skipped. */
bool pm4k_rule_is_on_engine(struct rule_context *context, enum pm4k_engine engine);
bool pm4k_rule_is_in_user_ib(struct rule_context *context);

/* An engine-specific violation is only a warning if the engine is inferred. */
static inline enum pm4k_severity get_engine_severity(const struct rule_context *context)
{
    return context->frame->engine_certain ? PM4K_ERROR : PM4K_WARNING;
}

/* Returns 0 if the chip has no register called `name`. */
uint32_t pm4k_rule_find_register_address(const struct rule_context *context, const char *name);

/* Returns the register's name, or "register 0x1234" formatted into `scratch`. */
const char *pm4k_rule_get_register_name(const struct rule_context *context, uint32_t address,
                                        char scratch[24]);

/* Returns whether the chip supports the opcode of this table row. */
static inline bool opcode_exists(const struct pm4k_opcode *op)
{
    return op->name_length && !(op->flags & PM4K_OP_RETIRED);
}

static inline bool is_length_allowed(uint32_t lengths, uint32_t dword_count)
{
    return lengths >> (dword_count < 31 ? dword_count : 31) & 1;
}

/* Returns whether `record` is a decode error that does not begin with a header. That includes the
 * high half of a sign-extended address, which parses as a header with an impossible length. */
bool pm4k_rule_is_headerless(const struct rule_context *context, const struct pm4k_packet *record);

/* Returns null unless the current packet's variant has the field. */
static inline const struct pm4k_packet_field *find_packet_field(const struct rule_context *context,
                                                                enum field_id id)
{
    return find_indexed_field(context->fields, id, context->packet);
}

/* Returns `default_value` unless the current packet's variant has the field. */
static inline uint64_t get_field_value(const struct rule_context *context, enum field_id id,
                                       uint64_t default_value)
{
    const struct pm4k_packet_field *field = find_packet_field(context, id);
    return field ? pm4k_packet_field_get_value(field, context->packet->words) : default_value;
}

/* Returns the quantity of the current packet's field with `role`, or else `default_value`. */
static inline uint64_t get_role_value(const struct rule_context *context, enum pm4k_field_role role,
                                      uint64_t default_value)
{
    const struct pm4k_packet_field *field =
        find_indexed_role(context->fields, role, context->packet);
    return field ? pm4k_packet_field_get_quantity(
                       field, pm4k_packet_field_get_value(field, context->packet->words))
                 : default_value;
}

#endif
