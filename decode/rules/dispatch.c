/* Routes each record to the rules that check it. */
#include "dispatch.h"
#include "formats/base/bits.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Up to this many undecodable dwords are attributed to the preceding decode error. */
constexpr uint32_t MAX_TRAILING_DWORDS = 16;

static inline const struct rule *activate_rule(struct dispatch *dispatch, size_t index)
{
    dispatch->context.state = dispatch->rules[index].state;
    return dispatch->context.rule = dispatch->rules[index].rule;
}

static inline void activate_route(struct rule_context *context, const struct route *route)
{
    context->opcode_info = &route->opcode_info;
    context->fields = &route->fields;
}

static bool applies_to_frame(const struct rule_context *context, const struct rule *rule)
{
    return rule->is_generic || is_pm4_frame(context);
}

static void add_rule_if(struct rule_set *set, bool condition, size_t index)
{
    if (condition)
        set->items[set->count++] = (uint8_t)index;
}

static void release_rule(struct running_rule *running)
{
    if (running->rule->release && running->state)
        running->rule->release(running->state);
    free(running->state);
}

void pm4k_dispatch_begin(struct dispatch *dispatch)
{
    struct rule_context *context = &dispatch->context;
    const struct rule *rule;
    for (size_t i = 0; (rule = pm4k_rule_get(i)) && !context->out_of_memory; i++) {
        size_t index = dispatch->rule_count;
        assert(index < MAX_RULES);
        if (!pm4k_findings_is_rule_enabled(context->findings, &rule->info))
            continue;
        void *state = rule->state_size ? calloc(1, rule->state_size) : nullptr;
        context->out_of_memory = rule->state_size && !state;
        dispatch->rules[index] = (struct running_rule){rule, state};
        activate_rule(dispatch, index);
        if (context->out_of_memory || (rule->begin && !rule->begin(context))) {
            release_rule(&dispatch->rules[index]);
            continue;
        }
        dispatch->rule_count++;
        add_rule_if(&dispatch->on_decode_error, rule->on_decode_error, index);
        add_rule_if(&dispatch->on_action, rule->on_action, index);
        add_rule_if(&dispatch->on_first_write, rule->on_first_write, index);
        if (rule->watches_register && !rule->is_pure)
            dispatch->stateful_watchers |= 2U << dispatch->watchers.count;
        add_rule_if(&dispatch->watchers, rule->watches_register, index);
    }
    assert(dispatch->watchers.count <= MAX_WATCHERS);
}

void pm4k_dispatch_release(struct dispatch *dispatch)
{
    for (size_t i = 0; i < dispatch->rule_count; i++)
        release_rule(&dispatch->rules[i]);
    for (size_t table = 0; table < ROUTE_TABLE_COUNT; table++)
        for (size_t code = 0; code < PM4K_OPCODE_COUNT; code++)
            if (dispatch->tables[table][code])
                free(dispatch->tables[table][code]);
}

void pm4k_dispatch_select_routes(struct dispatch *dispatch, enum pm4k_engine layouts)
{
    const struct frame *frame = dispatch->context.frame;
    size_t table =
        pm4k_engine_uses_pm4(layouts)
            ? ((size_t)layouts * PM4_ENGINE_COUNT + frame->engine) * 2 + frame->engine_certain
            : PM4_ROUTE_TABLE_COUNT + layouts;
    if (dispatch->routes && dispatch->routes != dispatch->tables[table])
        memset(dispatch->accepted_cache, 0, sizeof dispatch->accepted_cache);
    dispatch->routes = dispatch->tables[table];
}

void pm4k_dispatch_phase(struct dispatch *dispatch, enum phase phase)
{
    dispatch->context.packet = nullptr;
    for (size_t i = 0; i < dispatch->rule_count; i++) {
        const struct rule *rule = activate_rule(dispatch, i);
        void (*const hooks[])(struct rule_context *) = {rule->on_trigger, rule->on_enter,
                                                        rule->on_leave, rule->on_end};
        if (hooks[phase] && (phase == PHASE_END || applies_to_frame(&dispatch->context, rule)))
            hooks[phase](&dispatch->context);
    }
}

struct opcode_info pm4k_rule_get_opcode_info(const struct rule_context *context, unsigned code)
{
    struct opcode_info info = {};
    for (size_t i = 0; i < context->candidate_count; i++) {
        for (unsigned engine = PM4K_ENGINE_GFX; engine <= PM4K_ENGINE_COMPUTE; engine++) {
            const struct pm4k_opcode *op =
                &pm4k_opcode_get_table(context->candidate_chips[i], engine)[code];
            if (!opcode_exists(op))
                continue;
            info.exists = true;
            info.on_gfx |= (op->flags & PM4K_OP_ON_GFX) != 0;
            info.on_compute |= (op->flags & PM4K_OP_ON_COMPUTE) != 0;
            if (!context->frame->engine_certain || context->frame->engine == engine)
                info.lengths |= op->length_mask;
        }
    }
    return info;
}

/* A bit is reserved only if no candidate chip or possible engine defines it. */
static void widen_fields(const struct rule_context *context, struct field_index *index,
                         const struct pm4k_opcode *op)
{
    for (size_t i = 0; i < context->candidate_count; i++) {
        for (unsigned engine = PM4K_ENGINE_GFX; engine <= PM4K_ENGINE_COMPUTE; engine++) {
            const struct pm4k_opcode *other =
                &pm4k_opcode_get_table(context->candidate_chips[i], engine)[op->code];
            if (opcode_exists(other) && other->first_field != op->first_field &&
                (!context->frame->engine_certain || context->frame->engine == engine))
                pm4k_field_index_widen(index, other);
        }
    }
}

[[gnu::noinline]] static struct route *build_route(struct dispatch *dispatch,
                                                   const struct pm4k_packet *packet)
{
    struct rule_context *context = &dispatch->context;
    const struct pm4k_opcode *op = packet->op;
    const bool is_pm4 = is_pm4_frame(context);
    struct route *route = malloc(sizeof *route);
    if (!route) {
        context->out_of_memory = true;
        return nullptr;
    }
    route->opcode_info = is_pm4 ? pm4k_rule_get_opcode_info(context, op->code)
                                : (struct opcode_info){.lengths = op->length_mask, .exists = true};
    route->valid_lengths = opcode_exists(op) ? route->opcode_info.lengths & op->length_mask : 0;
    route->rules.count = route->stateful_rules.count = 0;
    pm4k_field_index_build(&route->fields, op);
    if (is_pm4)
        widen_fields(context, &route->fields, op);
    activate_route(context, route);
    for (size_t i = 0; route->valid_lengths && i < dispatch->rule_count; i++) {
        const struct rule *rule = activate_rule(dispatch, i);
        add_rule_if(&route->rules,
                    rule->on_packet &&
                        (is_pm4 ? !rule->opcodes || is_opcode_listed(rule->opcodes, op)
                                : rule->is_generic) &&
                        (!rule->accepts_opcode || rule->accepts_opcode(context, op)),
                    i);
    }
    route->ignores_values = op->write_encoding == PM4K_WRITES_RUN;
    for (unsigned i = 0; i < route->rules.count; i++) {
        const struct rule *rule = dispatch->rules[route->rules.items[i]].rule;
        route->ignores_values &= rule->ignores_values;
        add_rule_if(&route->stateful_rules, !rule->is_pure, route->rules.items[i]);
    }
    return dispatch->routes[op->code] = route;
}

/* Sets `write->reg`, and returns the register's watchers in the encoding of `dispatch->watched`. */
[[gnu::noinline]] static uint32_t find_watchers(struct dispatch *dispatch, struct rule_write *write)
{
    write->reg = pm4k_register_find_by_address(dispatch->context.chip, write->address);
    write->address = write->reg ? write->reg->address : write->address;
    bool is_cached = write->address < CACHED_ADDRESS_COUNT;
    if (is_cached && dispatch->watched[write->address])
        return dispatch->watched[write->address];
    for (unsigned i = 0; i < dispatch->on_first_write.count; i++)
        activate_rule(dispatch, dispatch->on_first_write.items[i])
            ->on_first_write(&dispatch->context, write);
    uint32_t watched = 1;
    for (unsigned i = 0; i < dispatch->watchers.count; i++)
        if (activate_rule(dispatch, dispatch->watchers.items[i])
                ->watches_register(&dispatch->context, write->reg, write->address))
            watched |= 2U << i;
    if (is_cached)
        dispatch->watched[write->address] = watched;
    return watched;
}

/* `value` is null if the packet does not contain it. Returns whether a rule watches the
 * register. */
static inline bool dispatch_write(struct dispatch *dispatch, uint32_t address,
                                  const pm4k_dword *value, bool is_inner)
{
    uint32_t watched = address < CACHED_ADDRESS_COUNT ? dispatch->watched[address] : 0;
    if (watched == 1)
        return false;
    const uint64_t key = (uint64_t)address << 32 | (value ? *value : 0);
    uint64_t *entry = &dispatch->write_cache[pm4k_hash_multiply(key) >> (64 - WRITE_CACHE_BITS)];
    const bool is_pure = watched && value && !(watched & dispatch->stateful_watchers);
    if (is_pure && *entry == key)
        return true;
    const uint64_t report_count = dispatch->context.report_count;
    struct rule_write write = {pm4k_register_index_lookup(&dispatch->context.registers, address),
                               address, value ? *value : 0, value != nullptr, is_inner};
    if (!watched)
        watched = find_watchers(dispatch, &write);
    for (uint32_t remaining = watched >> 1; remaining; remaining &= remaining - 1)
        activate_rule(dispatch, dispatch->watchers.items[pm4k_count_trailing_zeros(remaining)])
            ->on_write(&dispatch->context, &write);
    if (is_pure && dispatch->context.report_count == report_count)
        *entry = key;
    return watched != 1;
}

static bool dispatch_writes(struct dispatch *dispatch, const struct pm4k_packet *packet)
{
    bool is_watched = false;
    struct pm4k_writes writes;
    /* Lists of pairs are the bulk of a stream from gfx11 on, and never reach the cache. */
    const pm4k_dword *end = packet->words + packet->dword_count;
    const uint32_t base = packet->op->register_base;
    if (packet->op->write_encoding == PM4K_WRITES_PAIRS) {
        for (const pm4k_dword *pair = packet->words + 1; pair + 2 <= end; pair += 2)
            dispatch_write(dispatch, base + pm4k_bits(pair[0], 0, 16), &pair[1], false);
        return true;
    }
    if (packet->op->write_encoding == PM4K_WRITES_PACKED) {
        for (const pm4k_dword *group = packet->words + 2; group + 3 <= end; group += 3) {
            dispatch_write(dispatch, base + pm4k_bits(group[0], 0, 16), &group[1], false);
            dispatch_write(dispatch, base + pm4k_bits(group[0], 16, 16), &group[2], false);
        }
        return true;
    }
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        bool has_values = writes.origin == PM4K_FROM_PACKET && writes.mask == UINT32_MAX;
        for (uint32_t i = writes.step ? 0 : writes.count - 1; i < writes.count; i++) {
            bool is_known = has_values && pm4k_packet_is_dword_captured(packet, writes.word + i);
            is_watched |= dispatch_write(dispatch, writes.address + i * writes.step,
                                         is_known ? &packet->words[writes.word + i] : nullptr,
                                         i > 0 && i + 1 < writes.count);
        }
    }
    return is_watched;
}

/* Returns the header and the first body dword: the key of `accepted_cache`. */
static inline uint64_t get_packet_prefix(const struct pm4k_packet *packet)
{
    return (uint64_t)packet->words[1] << 32 | packet->words[0];
}

static inline uint64_t *get_accepted_entry(struct dispatch *dispatch, uint64_t prefix)
{
    return &dispatch->accepted_cache[pm4k_hash_multiply(prefix) >> (64 - ACCEPTED_CACHE_BITS)];
}

/* This reserved header bit marks a cache entry whose offset is accepted but whose registers a rule
 * watches. */
constexpr uint64_t ACCEPTED_BUT_WATCHED = PM4K_HEADER_RESERVED;

/* Drivers repeat their draws, events and prefetches. Returns null if the packet is not cacheable.
 */
static inline struct cached_packet *get_packet_entry(struct dispatch *dispatch,
                                                     const struct route *route,
                                                     const struct pm4k_packet *packet)
{
    const uint32_t count = packet->dword_count;
    if (route->rules.count == route->stateful_rules.count || count < 2 ||
        count > PM4K_COUNT(dispatch->packet_cache->words))
        return nullptr;
    const uint64_t key = get_packet_prefix(packet) + packet->words[count > 2 ? 2 : 1];
    return &dispatch->packet_cache[pm4k_hash_multiply(key) >> (64 - PACKET_CACHE_BITS)];
}

/* The leading dwords determine the length, so equal dwords imply an equal packet. */
static inline bool is_cached_packet(const struct cached_packet *entry, const struct route *route,
                                    const struct pm4k_packet *packet)
{
    uint32_t different_bits = 0;
    for (uint32_t i = 0; i < packet->dword_count; i++)
        different_bits |= entry->words[i] ^ packet->words[i];
    return entry->route == route && !different_bits;
}

static void dispatch_packet(struct dispatch *dispatch, const struct route *route,
                            const struct pm4k_packet *packet)
{
    struct rule_context *context = &dispatch->context;
    const struct pm4k_opcode *op = packet->op;
    const uint64_t report_count = context->report_count;
    struct cached_packet *entry = get_packet_entry(dispatch, route, packet);
    const bool is_cached = entry && is_cached_packet(entry, route, packet);
    const struct rule_set *rules = is_cached ? &route->stateful_rules : &route->rules;
    for (unsigned i = 0; i < rules->count && !context->is_packet_invalid; i++)
        activate_rule(dispatch, rules->items[i])->on_packet(context, packet);
    if (context->is_packet_invalid)
        return;
    if (entry && !is_cached && context->report_count == report_count) {
        entry->route = route;
        memcpy(entry->words, packet->words, 4 * (size_t)packet->dword_count);
    }
    bool is_accepted = route->ignores_values && context->report_count == report_count &&
                       !(packet->header_flags & PM4K_HEADER_RESERVED);
    bool is_watched = false;
    if (op->write_encoding == PM4K_WRITES_LOAD || op->write_encoding == PM4K_WRITES_LOAD_INDEX)
        context->epoch++; /* a load may set thousands of registers from missing memory */
    else if (op->write_encoding != PM4K_WRITES_NONE && is_pm4_frame(context))
        is_watched = dispatch_writes(dispatch, packet);
    if (is_accepted)
        *get_accepted_entry(dispatch, get_packet_prefix(packet)) =
            get_packet_prefix(packet) | (is_watched ? ACCEPTED_BUT_WATCHED : 0);
    if (op->flags & (PM4K_OP_DRAW | PM4K_OP_DISPATCH)) {
        for (unsigned i = 0; i < dispatch->on_action.count; i++)
            activate_rule(dispatch, dispatch->on_action.items[i])->on_action(context, packet);
        context->action_count++;
    }
}

static bool continues_decode_error(const struct dispatch *dispatch,
                                   const struct pm4k_packet *packet)
{
    bool is_headerless = pm4k_rule_is_headerless(&dispatch->context, packet);
    return dispatch->after_decode_error &&
           (is_headerless || pm4k_packet_has_opcode(packet, PM4K_TYPE0)) &&
           (packet->dword_count <= MAX_TRAILING_DWORDS ||
            (is_headerless && dispatch->last_error_kind == PM4K_PACKET_ERROR));
}

static bool report_decode_error(struct dispatch *dispatch, const struct pm4k_packet *packet)
{
    bool is_decode_error = continues_decode_error(dispatch, packet);
    for (unsigned i = 0; i < dispatch->on_decode_error.count && !is_decode_error; i++) {
        const struct rule *rule = activate_rule(dispatch, dispatch->on_decode_error.items[i]);
        is_decode_error = applies_to_frame(&dispatch->context, rule) &&
                          rule->on_decode_error(&dispatch->context, packet);
    }
    dispatch->after_decode_error = is_decode_error;
    dispatch->last_error_kind = packet->kind;
    return is_decode_error;
}

static void skip_incomplete_packet(struct dispatch *dispatch, const struct route *route)
{
    for (unsigned i = 0; i < route->rules.count; i++) {
        activate_rule(dispatch, route->rules.items[i]);
        pm4k_rule_skip(&dispatch->context, "the source omits dwords of some packets",
                       PM4K_HINT_NONE);
    }
}

/* Handles a record that is malformed or precedes a malformed one. `route` may be null. */
[[gnu::noinline]] static void dispatch_irregular_record(struct dispatch *dispatch,
                                                        const struct route *route,
                                                        const struct pm4k_packet *packet)
{
    struct rule_context *context = &dispatch->context;
    bool is_decode_error = report_decode_error(dispatch, packet);
    bool is_readable =
        !is_decode_error && route && is_length_allowed(route->valid_lengths, packet->dword_count);
    context->decode_error_count += is_decode_error;
    context->packet_count -= packet->kind >= PM4K_PACKET_GAP;
    if (is_readable && !packet->has_missing_dwords) {
        dispatch_packet(dispatch, route, packet);
    } else if (is_readable && packet->op->write_encoding == PM4K_WRITES_RUN &&
               pm4k_packet_is_dword_captured(packet, 1)) {
        dispatch_writes(dispatch, packet);
    } else if (!pm4k_packet_is_padding(packet)) {
        if (is_readable)
            skip_incomplete_packet(dispatch, route);
        context->epoch++;
    }
    context->last_op = is_decode_error || packet->kind >= PM4K_PACKET_GAP ? nullptr : packet->op;
}

/* `is_regular` means that neither this record nor the next is a decode error. */
[[gnu::noinline]] static void dispatch_record(struct dispatch *dispatch,
                                              const struct pm4k_packet *packet, bool is_regular)
{
    struct rule_context *context = &dispatch->context;
    const struct route *route = nullptr;
    if (packet->kind == PM4K_PACKET_DATA) {
        context->packet_count--;
        return;
    }
    if (has_opcode_row(packet)) {
        route = dispatch->routes[packet->op->code];
        if (!route && !(route = build_route(dispatch, packet)))
            return;
        activate_route(context, route);
    }
    if (route && is_regular && is_length_allowed(route->valid_lengths, packet->dword_count)) {
        dispatch->after_decode_error = false;
        dispatch_packet(dispatch, route, packet);
        context->last_op = packet->op;
    } else {
        dispatch_irregular_record(dispatch, route, packet);
    }
    context->epoch += context->is_packet_invalid;
    context->is_packet_invalid = false;
}

/* The fast path: skips padding and packets in `accepted_cache`. Returns the first packet before
 * `last` that a rule must check, or else `last`. */
static inline const struct pm4k_packet *skip_accepted_packets(struct dispatch *dispatch,
                                                              const struct pm4k_packet *first,
                                                              const struct pm4k_packet *last)
{
    struct rule_context *context = &dispatch->context;
    const unsigned last_code =
        context->shared_capabilities & PM4K_CAP_TYPE2_PADDING ? PM4K_TYPE2 : PM4K_TYPE2 - 1;
    const uint64_t trigger_position = context->frame->trigger_position;
    uint64_t position = context->frame->position;
    const struct pm4k_packet *packet = first;
    for (; packet < last && position < trigger_position; position += packet++->dword_count) {
        if (packet->op->code > last_code || packet->header_flags & PM4K_HEADER_RESERVED ||
            packet[1].kind == PM4K_PACKET_ERROR || packet->has_missing_dwords)
            break;
        if (packet->dword_count == 1 ? !(packet->op->flags & PM4K_OP_PADDING)
                                     : *get_accepted_entry(dispatch, get_packet_prefix(packet)) !=
                                           get_packet_prefix(packet))
            break;
    }
    if (packet > first) {
        dispatch->after_decode_error = false;
        context->last_op = packet[-1].op;
        context->packet_count += (uint64_t)(packet - first);
        context->frame->position = position;
    }
    return packet;
}

/* The fast path for a run with watched registers whose header and offset are in the cache. */
static inline bool dispatch_watched(struct dispatch *dispatch, const struct pm4k_packet *packet)
{
    if (packet->op->write_encoding != PM4K_WRITES_RUN ||
        *get_accepted_entry(dispatch, get_packet_prefix(packet)) !=
            (get_packet_prefix(packet) | ACCEPTED_BUT_WATCHED))
        return false;
    activate_route(&dispatch->context, dispatch->routes[packet->op->code]);
    const uint32_t address = packet->op->register_base + pm4k_bits(packet->words[1], 0, 16);
    for (uint32_t i = 0, count = packet->dword_count - 2; i < count; i++)
        dispatch_write(dispatch, address + i, &packet->words[2 + i], i > 0 && i + 1 < count);
    dispatch->after_decode_error = false;
    dispatch->context.last_op = packet->op;
    return true;
}

/* A run of type 2 padding is checked once, at its first dword. */
static inline bool continues_type2_run(struct dispatch *dispatch, const struct pm4k_packet *packet)
{
    if (!pm4k_packet_has_opcode(packet, PM4K_TYPE2))
        return false;
    uint64_t index = dispatch->context.packet_count;
    bool continues = dispatch->context.frame->position && dispatch->after_type2 == index;
    dispatch->after_type2 = index + 1;
    return continues;
}

void pm4k_dispatch_records(struct dispatch *dispatch, const struct pm4k_packet *packets,
                           size_t count, const struct pm4k_packet *after)
{
    struct rule_context *context = &dispatch->context;
    struct frame *frame = context->frame;
    for (const struct pm4k_packet *packet = packets; packet < packets + count; packet++) {
        packet = skip_accepted_packets(dispatch, packet, packets + count - 1);
        if (frame->position >= frame->trigger_position) {
            frame->trigger_position = UINT64_MAX;
            pm4k_dispatch_phase(dispatch, PHASE_TRIGGER);
        }
        const struct pm4k_packet *next = packet + 1 < packets + count ? packet + 1 : after;
        bool is_regular = has_opcode_row(packet) && !packet->has_missing_dwords &&
                          !(packet->header_flags & PM4K_HEADER_RESERVED) &&
                          !(next && next->kind == PM4K_PACKET_ERROR);
        context->packet = packet;
        context->next = next;
        if (is_regular ? !dispatch_watched(dispatch, packet)
                       : !continues_type2_run(dispatch, packet))
            dispatch_record(dispatch, packet, is_regular);
        context->packet_count++;
        frame->position += packet->dword_count;
    }
}
