/* Dispatches packets and register writes to the rules, through tables that are filled at the first
 * occurrence of each opcode and register. */
#ifndef PM4KIT_DECODE_RULES_DISPATCH_H
#define PM4KIT_DECODE_RULES_DISPATCH_H

#include "rule.h"

struct running_rule {
    const struct rule *rule;
    void *state;
};

/* Indices into the active rules. */
struct rule_set {
    uint8_t count;
    uint8_t items[MAX_RULES];
};

/* The rules and the decoding data for one opcode. */
struct route {
    uint32_t valid_lengths; /* lengths that the framing rules need not check */
    bool ignores_values;    /* a SET_*_REG whose `rules` all ignore values */
    struct opcode_info opcode_info;
    struct rule_set rules;
    struct rule_set stateful_rules; /* those of `rules` that are not pure */
    struct field_index fields;
};

constexpr size_t PM4_ENGINE_COUNT = PM4K_ENGINE_COMPUTE + 1;
/* PM4 has one table for each combination of the walker's engine, the frame's engine and its
 * certainty. Every other engine has one table. */
constexpr size_t PM4_ROUTE_TABLE_COUNT = PM4_ENGINE_COUNT * PM4_ENGINE_COUNT * 2;
constexpr size_t ROUTE_TABLE_COUNT = PM4_ROUTE_TABLE_COUNT + PM4K_ENGINE_COUNT;
constexpr uint32_t CACHED_ADDRESS_COUNT = 0x10000;
constexpr unsigned MAX_WATCHERS = 31;
constexpr unsigned ACCEPTED_CACHE_BITS = 12;

constexpr unsigned WRITE_CACHE_BITS = 10;
constexpr unsigned PACKET_CACHE_BITS = 8;

/* A short packet that the pure rules of its route accepted. */
struct cached_packet {
    const struct route *route;
    uint32_t words[8];
};

struct dispatch {
    struct rule_context context;
    struct running_rule rules[MAX_RULES];
    size_t rule_count;
    struct rule_set on_decode_error;
    struct rule_set on_action;
    struct rule_set on_first_write;
    struct rule_set watchers;
    enum pm4k_packet_kind last_error_kind; /* valid if `after_decode_error` */
    bool after_decode_error;
    uint64_t after_type2;  /* the index of the packet after the last type 2 padding */
    struct route **routes; /* the table for the frame's engine */
    struct route *tables[ROUTE_TABLE_COUNT][PM4K_OPCODE_COUNT];
    /* By address: 0 until the first write; then bit 0, and bit n + 1 for watcher n. */
    uint32_t watched[CACHED_ADDRESS_COUNT];
    /* A direct-mapped cache of the header and offset of SET_*_REG packets that all rules
     * accepted. */
    uint64_t accepted_cache[1 << ACCEPTED_CACHE_BITS];
    /* The same for the address and value of writes that only pure rules watch. */
    uint64_t write_cache[1 << WRITE_CACHE_BITS];
    uint32_t stateful_watchers;                                /* in the encoding of `watched` */
    struct cached_packet packet_cache[1 << PACKET_CACHE_BITS]; /* direct-mapped */
};

/* Starts the enabled rules. `dispatch->context` must be initialized. */
void pm4k_dispatch_begin(struct dispatch *dispatch);
void pm4k_dispatch_release(struct dispatch *dispatch);

/* Call this whenever the frame or its engine changes. */
void pm4k_dispatch_select_routes(struct dispatch *dispatch, enum pm4k_engine layouts);

/* Runs the rules over consecutive records. `after` is the one that follows them, or null. */
void pm4k_dispatch_records(struct dispatch *dispatch, const struct pm4k_packet *packets,
                           size_t count, const struct pm4k_packet *after);

enum phase { PHASE_TRIGGER, PHASE_ENTER, PHASE_LEAVE, PHASE_END };

void pm4k_dispatch_phase(struct dispatch *dispatch, enum phase phase);

struct opcode_info pm4k_rule_get_opcode_info(const struct rule_context *context, unsigned code);

#endif
