/* Compares the shader code, descriptors, indirect commands and indices of two matched draws. */
#include "comparison.h"
#include "decode/draws/listing.h"
#include "decode/shader/instruction.h"
#include "decode/stream/walker.h"
#include "formats/base/bits.h"
#include "formats/base/budget.h"
#include "formats/base/hash_map.h"
#include "formats/base/vector.h"

#include <stdarg.h>
#include <stdio.h>

constexpr size_t MAX_INSTRUCTION_CHANGES = 16;
constexpr size_t MAX_DISASSEMBLED_PAIRS = 256; /* each takes a child process */
constexpr uint64_t MAX_COMPARED_INDEX_BYTES = UINT64_C(4) << 30;

struct content_comparison {
    struct draw_inspector *inspectors[2]; /* null if a side has no memory */
    bool has_any_memory;
    struct pm4k_hash_map reported;
    size_t disassembled_count;
    struct pm4k_budget index_budget; /* in bytes */
};

void pm4k_content_comparison_free(struct content_comparison *contents)
{
    if (!contents)
        return;
    pm4k_inspector_free(contents->inspectors[A]);
    pm4k_inspector_free(contents->inspectors[B]);
    free(contents->reported.entries);
    free(contents);
}

static bool has_memory(const struct pm4k_capture *capture)
{
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (capture->buffers[i]->kind == PM4K_BUFFER_MEMORY)
            return true;
    return capture->mapping_count || capture->memory_reader.read;
}

static enum pm4k_status create_comparison(struct pm4k_diff *diff)
{
    diff->contents = calloc(1, sizeof *diff->contents);
    if (!diff->contents)
        return pm4k_fail_memory(&diff->error);
    pm4k_budget_add(&diff->contents->index_budget, MAX_COMPARED_INDEX_BYTES);
    for (int side = A; side <= B; side++)
        diff->contents->has_any_memory |= has_memory(diff->sides[side].capture);
    for (int side = A; side <= B && diff->contents->has_any_memory; side++)
        PM4K_TRY(pm4k_inspector_new(diff->sides[side].capture, &diff->contents->inspectors[side],
                                    &diff->error));
    return PM4K_OK;
}

/* Returns true at the first call with this key. */
static bool mark_reported(struct pm4k_diff *diff, uint64_t key_a, uint64_t key_b)
{
    uint32_t *value = pm4k_hash_map_insert(&diff->contents->reported, key_a, key_b);
    if (!value)
        (void)pm4k_fail_memory(&diff->error);
    const bool is_new = value && *value == PM4K_HASH_MAP_UNSET;
    if (is_new)
        *value = 0;
    return is_new;
}

/* Removes the changes from `first` on that an earlier draw has reported. */
static void remove_lasting_changes(struct pm4k_diff *diff, size_t first)
{
    size_t count = first;
    for (size_t i = first; i < diff->changes.count; i++) {
        const struct pm4k_change *change = &diff->changes.items[i];
        uint64_t hash = pm4k_hash_mix(change->sides[A].value);
        for (const char *letter = change->label; *letter; letter++)
            hash = pm4k_hash_mix(hash + (uint8_t)*letter);
        if (mark_reported(diff, hash, change->sides[B].value) || change->sides[A].text ||
            change->sides[B].text)
            diff->changes.items[count++] = *change;
    }
    diff->changes.count = count;
}

PM4K_PRINTF(4, 5)
static void compare_values(struct pm4k_diff *diff, uint64_t a, uint64_t b, const char *format, ...)
{
    if (a == b)
        return;
    char label[sizeof diff->changes.items->label];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(label, sizeof label, format, arguments);
    va_end(arguments);
    pm4k_add_property_change(diff, label, a, b);
}

/* An inserted instruction changes the offsets of the branches across it. */
static bool are_instructions_equal(const struct shader_code *const codes[2], size_t a, size_t b)
{
    const struct code_instruction *x = &codes[A]->instructions.items[a];
    const struct code_instruction *y = &codes[B]->instructions.items[b];
    if (x->kind == INSTRUCTION_BRANCH && codes[A]->size != codes[B]->size)
        return x->operation == y->operation;
    return x->size == y->size &&
           memcmp(codes[A]->bytes + x->offset, codes[B]->bytes + y->offset, x->size) == 0;
}

static struct pm4k_operand make_instruction_operand(struct pm4k_diff *diff,
                                                    const struct disassembly_item *item)
{
    char *text = strdup(pm4k_instruction_get_text(item, (char[80]){}));
    if (!text || !pm4k_vector_push(&diff->texts, text)) {
        free(text);
        (void)pm4k_fail_memory(&diff->error);
        return (struct pm4k_operand){};
    }
    return (struct pm4k_operand){.value = pm4k_load_le(item->bytes, pm4k_min(item->size, 8)),
                                 .known_mask = UINT32_MAX,
                                 .is_present = true,
                                 .text = text};
}

/* Pairs the instructions between the common prefix and the common suffix in order. */
static void report_instructions(struct pm4k_diff *diff, const struct draw_shader *const shaders[2])
{
    [[gnu::cleanup(pm4k_listing_release)]] struct listing listing = {};
    const struct shader_code *const codes[2] = {shaders[A]->code, shaders[B]->code};
    size_t ends[2] = {codes[A]->instructions.count, codes[B]->instructions.count};
    size_t first = 0;
    while (first < pm4k_min(ends[A], ends[B]) && are_instructions_equal(codes, first, first))
        first++;
    for (; first < pm4k_min(ends[A], ends[B]) &&
           are_instructions_equal(codes, ends[A] - 1, ends[B] - 1);
         ends[B]--)
        ends[A]--;
    for (int side = A; side <= B; side++)
        if (!pm4k_listing_add(&listing, &diff->sides[side].capture->gpu, shaders[side])) {
            (void)pm4k_fail_memory(&diff->error);
            return;
        }
    /* Without LLVM, the instructions are shown as dwords. */
    if (diff->contents->disassembled_count++ < MAX_DISASSEMBLED_PAIRS)
        (void)pm4k_listing_disassemble(&listing, nullptr, nullptr);
    for (size_t i = first, count = 0;
         i < pm4k_max(ends[A], ends[B]) && count < MAX_INSTRUCTION_CHANGES; i++) {
        if (i < pm4k_min(ends[A], ends[B]) && are_instructions_equal(codes, i, i))
            continue;
        struct pm4k_change change = {
            .kind = PM4K_CHANGE_PROPERTY, .grbm_index = PM4K_INDEX_ALL, .xcc_mask = PM4K_ALL_XCC};
        snprintf(change.label, sizeof change.label, "%s instruction %04x",
                 get_shader_label(shaders[A]),
                 codes[i < ends[A] ? A : B]->instructions.items[i].offset);
        for (int side = A; side <= B; side++)
            if (i < ends[side])
                change.sides[side] =
                    make_instruction_operand(diff, pm4k_listing_find(&listing, shaders[side]) + i);
        pm4k_add_change(diff, &change);
        count++;
    }
}

/* Returns true if the code is equal. */
static bool compare_code(struct pm4k_diff *diff, const struct draw_shader *const shaders[2])
{
    const struct shader_code *a = shaders[A]->code;
    const struct shader_code *b = shaders[B]->code;
    const bool has_equal_prefix =
        a && b && memcmp(a->bytes, b->bytes, pm4k_min(a->scanned_size, b->scanned_size)) == 0;
    if (has_equal_prefix && a->status == CODE_COMPLETE && b->status == CODE_COMPLETE)
        return true;
    if (!a || !b || has_equal_prefix) {
        diff->totals.unknown_count +=
            shaders[A]->address != UNKNOWN_VALUE || shaders[B]->address != UNKNOWN_VALUE;
    } else if (diff->options.ignore_shaders) {
        diff->totals.ignored_counts[PM4K_IGNORED_SHADERS] += mark_reported(diff, a->hash, b->hash);
    } else {
        compare_values(diff, a->hash, b->hash, "%s code hash", get_shader_label(shaders[A]));
        if (mark_reported(diff, a->hash, b->hash))
            report_instructions(diff, shaders);
    }
    return false;
}

static const struct descriptor_layout *get_layout(const struct pm4k_diff *diff, int side,
                                                  enum descriptor_kind kind)
{
    return pm4k_inspector_get_layouts(diff->contents->inspectors[side])->kinds +
           kind % DESCRIPTOR_KIND_COUNT;
}

static void compare_descriptors(struct pm4k_diff *diff, const struct draw_resource *a,
                                const struct draw_resource *b, size_t index)
{
    if (a->resolution != RESOLVED || b->resolution != RESOLVED) {
        diff->totals.unknown_count++;
        return;
    }
    const size_t size = 4 * (size_t)get_descriptor_dword_count(a->kind);
    /* User data is compared as registers too, and the options may ignore those. */
    if ((a->user_data_index != UNKNOWN_VALUE && diff->sides[A].ignored_registers) ||
        (!diff->relocations && memcmp(a->words, b->words, size) == 0))
        return;
    char name[32];
    char label[48];
    snprintf(name, sizeof name, "%s %s %u", get_shader_label(a->shader),
             get_descriptor_kind_name(a->kind), (uint16_t)index);
    snprintf(label, sizeof label, "%s address", name);
    if (a->kind != DESCRIPTOR_SAMPLER && !(a->descriptor.is_null && b->descriptor.is_null))
        pm4k_diff_compare_addresses(diff, label, (uint64_t)a->descriptor.address,
                                    (uint64_t)b->descriptor.address);
    if (memcmp(a->words, b->words, size) == 0)
        return;
    const struct descriptor_layout *layout = get_layout(diff, A, a->kind);
    const bool has_same_layout = diff->sides[A].chip->generation == diff->sides[B].chip->generation;
    uint32_t named_masks[MAX_DESCRIPTOR_DWORDS] = {};
    for (const struct descriptor_field *field = layout->fields;
         field < layout->fields + layout->field_count; field++) {
        named_masks[field->word] |= pm4k_bits(UINT32_MAX, 0, field->width) << field->lsb;
        if (!strstr(field->name, diff->relocations ? "_ADDRESS" : "BASE_ADDRESS"))
            compare_values(
                diff, get_descriptor_field(field, a->words),
                pm4k_descriptor_read_field(get_layout(diff, B, a->kind), b->words, field->name),
                "%s %s", name, field->name);
    }
    for (size_t word = 0; has_same_layout && word < size / 4; word++)
        compare_values(diff, a->words[word] & ~named_masks[word],
                       b->words[word] & ~named_masks[word], "%s dword %zu", name, word);
}

static bool differ_only_in_address(const struct pm4k_diff *diff, const struct draw_resource *a,
                                   const struct draw_resource *b)
{
    for (unsigned word = 0; word < get_descriptor_dword_count(a->kind); word++)
        if (a->words[word] != b->words[word] &&
            (a->words[word] ^ b->words[word]) &
                ~pm4k_descriptor_get_address_mask(get_layout(diff, A, a->kind), word))
            return false;
    return a->resolution == b->resolution;
}

constexpr size_t MAX_PAIRED_RESOURCES = 1024;

struct resource_list {
    size_t count;
    const struct draw_resource *items[MAX_PAIRED_RESOURCES];
};

/* Other code may use the same resources in another order. Moves the counterpart of each resource
 * of A to the same index, preferring equal descriptors to relocated ones. */
static void align_resources(const struct pm4k_diff *diff, struct resource_list lists[2])
{
    const size_t count = pm4k_min(lists[A].count, lists[B].count);
    bool is_paired[MAX_PAIRED_RESOURCES] = {};
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++) {
            const struct draw_resource *a = lists[A].items[i];
            for (size_t step = 0; step < lists[B].count && !is_paired[i]; step++) {
                const size_t j = (i + step) % lists[B].count;
                const struct draw_resource *b = lists[B].items[j];
                if (is_paired[j] || (!round && a->descriptor.address != b->descriptor.address) ||
                    !differ_only_in_address(diff, a, b))
                    continue;
                lists[B].items[j] = lists[B].items[i];
                lists[B].items[i] = b;
                is_paired[i] = true;
            }
        }
    }
}

static void compare_shaders(struct pm4k_diff *diff, const struct draw *const draws[2],
                            const struct draw_shader *const shaders[2])
{
    const bool has_equal_code = compare_code(diff, shaders);
    for (int side = A; side <= B; side++)
        if (!shaders[side]->code || shaders[side]->code->status != CODE_COMPLETE)
            return;
    for (enum descriptor_kind kind = 0; kind < DESCRIPTOR_KIND_COUNT; kind++) {
        struct resource_list lists[2];
        for (int side = A; side <= B; side++) {
            lists[side].count = 0;
            for (size_t i = 0; i < draws[side]->resources.count; i++) {
                const struct draw_resource *resource = &draws[side]->resources.items[i];
                if (resource->shader == shaders[side] && resource->kind == kind &&
                    lists[side].count < MAX_PAIRED_RESOURCES)
                    lists[side].items[lists[side].count++] = resource;
            }
        }
        compare_values(diff, lists[A].count, lists[B].count, "%s %s count",
                       get_shader_label(shaders[A]), get_descriptor_kind_name(kind));
        if (!has_equal_code || lists[A].count != lists[B].count)
            align_resources(diff, lists);
        for (size_t i = 0; i < pm4k_min(lists[A].count, lists[B].count); i++)
            compare_descriptors(diff, lists[A].items[i], lists[B].items[i], i);
    }
}

/* Reports the first index that differs. Another count or index type is reported as an argument. */
static void compare_indices(struct pm4k_diff *diff, const struct draw *const draws[2],
                            const struct draw_site sites[2], const int64_t *const commands[2])
{
    const struct index_range ranges[2] = {
        pm4k_draw_get_index_range(&draws[A]->arguments, commands[A]),
        pm4k_draw_get_index_range(&draws[B]->arguments, commands[B])};
    const size_t index_size = (size_t)draws[A]->arguments.index_size;
    if (ranges[A].size != ranges[B].size ||
        draws[A]->arguments.index_size != draws[B]->arguments.index_size)
        return;
    uint8_t chunks[2][4096];
    for (uint64_t offset = 0; offset < ranges[A].size; offset += sizeof chunks[A]) {
        const size_t size = pm4k_min(ranges[A].size - offset, sizeof chunks[A]);
        size_t known_size = pm4k_budget_consume(&diff->contents->index_budget, size) ? size : 0;
        for (int side = A; side <= B && known_size; side++)
            known_size = pm4k_memory_read(sites[side].memory.memory, &sites[side].memory.context,
                                          pm4k_address_truncate(ranges[side].address + offset),
                                          chunks[side], known_size);
        const bool differs = memcmp(chunks[A], chunks[B], known_size) != 0;
        for (size_t i = 0; differs && i + index_size <= known_size; i += index_size) {
            if (memcmp(chunks[A] + i, chunks[B] + i, index_size) == 0)
                continue;
            compare_values(diff, pm4k_load_le(chunks[A] + i, index_size),
                           pm4k_load_le(chunks[B] + i, index_size), "index %u",
                           (unsigned)((offset + i) / index_size));
            return;
        }
        if (known_size < size) {
            diff->totals.unknown_count++;
            return;
        }
    }
}

static enum pm4k_status compare_commands(struct pm4k_diff *diff, const struct draw *const draws[2],
                                         const struct draw_site sites[2])
{
    const struct draw_arguments *a = &draws[A]->arguments;
    const struct draw_arguments *b = &draws[B]->arguments;
    if (!a->command_dword_count && !b->command_dword_count)
        compare_indices(diff, draws, sites, (const int64_t *const[2]){});
    if (!a->command_dword_count || a->command_dword_count != b->command_dword_count)
        return PM4K_OK;
    if (a->command_count == UNKNOWN_VALUE || b->command_count == UNKNOWN_VALUE)
        diff->totals.unknown_count++;
    else if (a->command_count_address != UNKNOWN_VALUE)
        compare_values(diff, (uint64_t)a->command_count, (uint64_t)b->command_count,
                       "indirect command count");
    for (int64_t i = 0; i < pm4k_min(a->command_count, b->command_count); i++) {
        int64_t values[2][MAX_INDIRECT_DWORDS];
        if (!pm4k_budget_consume(&diff->budget, 1))
            return pm4k_fail(&diff->error, PM4K_ERR_LIMIT,
                             "the comparison exceeded its work limit: too many indirect commands");
        pm4k_draw_read_command(a, &sites[A].memory, (uint64_t)i, values[A]);
        pm4k_draw_read_command(b, &sites[B].memory, (uint64_t)i, values[B]);
        for (size_t j = 0; j < a->command_dword_count; j++) {
            if (values[A][j] == UNKNOWN_VALUE || values[B][j] == UNKNOWN_VALUE) {
                diff->totals.unknown_count++;
                return PM4K_OK;
            }
            compare_values(diff, (uint32_t)values[A][j], (uint32_t)values[B][j],
                           "indirect command %u %s", (unsigned)i,
                           pm4k_draw_get_command_field(a, j));
        }
        compare_indices(diff, draws, sites, (const int64_t *const[]){values[A], values[B]});
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_compare_contents(struct pm4k_diff *diff, const struct pm4k_packet packets[2])
{
    if (!diff->contents)
        PM4K_TRY(create_comparison(diff));
    if (!diff->contents->has_any_memory)
        return PM4K_OK;
    struct draw_site sites[2];
    const struct draw *draws[2];
    for (int side = A; side <= B; side++) {
        const struct pm4k_step step = pm4k_side_get_step(&diff->sides[side], &packets[side]);
        sites[side] = (struct draw_site){&packets[side], step.state,
                                         pm4k_walker_get_memory(diff->sides[side].cursor.walker)};
        PM4K_TRY(pm4k_inspect_draw(diff->contents->inspectors[side], &sites[side], true,
                                   &draws[side], &diff->error));
    }
    PM4K_TRY(compare_commands(diff, draws, sites));
    const size_t first_change = diff->changes.count;
    for (size_t i = 0; i < draws[A]->shader_count; i++) {
        for (size_t j = 0; j < draws[B]->shader_count; j++) {
            const struct draw_shader *const shaders[2] = {&draws[A]->shaders[i],
                                                          &draws[B]->shaders[j]};
            if (shaders[A]->part == shaders[B]->part &&
                strcmp(get_shader_label(shaders[A]), get_shader_label(shaders[B])) == 0)
                compare_shaders(diff, draws, shaders);
        }
    }
    /* A group lists every draw that its change affects. */
    if (!diff->options.grouped)
        remove_lasting_changes(diff, first_change);
    return PM4K_OK;
}
