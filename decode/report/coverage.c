/* The coverage record as JSON and text. */
#include "coverage.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"

#include <inttypes.h>
#include <string.h>

#define MEMBER(name) offsetof(struct pm4k_coverage, name)

static const struct counter {
    size_t offset;
    char group[12];
    char key[20];
    char singular[40]; /* empty if the text omits the counter */
    char plural[40];
} counters[] = {
    {MEMBER(packet_count), "examined", "packets", "", ""},
    {MEMBER(dword_count), "examined", "dwords", "", ""},
    {MEMBER(unexecuted_packet_count), "skipped", "unexecuted_packets",
     "packet that does not execute", "packets that do not execute"},
    {MEMBER(undecoded_dword_count), "skipped", "undecoded_dwords", "undecoded dword",
     "undecoded dwords"},
    {MEMBER(unknown_dword_count), "unknown", "dwords", "uncaptured dword", "uncaptured dwords"},
    {MEMBER(unknown_call_count), "unknown", "calls", "call not followed", "calls not followed"},
    {MEMBER(unknown_condition_count), "unknown", "conditions", "condition on unknown memory",
     "conditions on unknown memory"},
    {MEMBER(unknown_write_count), "unknown", "writes", "write to an unknown address",
     "writes to unknown addresses"},
    {MEMBER(unused_memory_count), "unused", "memory_files", "unused memory file",
     "unused memory files"},
};

static uint64_t get_count(const struct pm4k_coverage *coverage, const struct counter *counter)
{
    uint64_t count;
    memcpy(&count, (const char *)coverage + counter->offset, sizeof count);
    return count;
}

void pm4k_coverage_add(struct pm4k_coverage *sum, const struct pm4k_coverage *addend)
{
    if (!sum->unused_memory_count)
        sum->unused_memory_address = addend->unused_memory_address;
    for (const struct counter *counter = counters; counter < counters + PM4K_COUNT(counters);
         counter++) {
        const uint64_t count = get_count(sum, counter) + get_count(addend, counter);
        memcpy((char *)sum + counter->offset, &count, sizeof count);
    }
}

void pm4k_json_write_coverage(struct pm4k_json *json, const char *key,
                              const struct pm4k_coverage *coverage)
{
    pm4k_json_begin_object(json, key);
    for (size_t i = 0; i < PM4K_COUNT(counters);) {
        const char *group = counters[i].group;
        pm4k_json_begin_object(json, group);
        for (; i < PM4K_COUNT(counters) && strcmp(counters[i].group, group) == 0; i++)
            pm4k_json_write_uint(json, counters[i].key, get_count(coverage, &counters[i]));
        pm4k_json_end_object(json);
    }
    pm4k_json_end_object(json);
}

void pm4k_write_coverage_line(struct pm4k_output *output, const char *prefix,
                              const struct pm4k_coverage *coverage)
{
    bool has_item = false;
    for (const struct counter *counter = counters; counter < counters + PM4K_COUNT(counters);
         counter++) {
        const uint64_t count = get_count(coverage, counter);
        if (!count || !*counter->singular)
            continue;
        pm4k_output_printf(output, "%s%" PRIu64 " %s", has_item ? ", " : prefix, count,
                           count == 1 ? counter->singular : counter->plural);
        has_item = true;
    }
    if (coverage->unused_memory_count)
        pm4k_output_printf(output, " (%sat 0x%" PRIx64 ")",
                           coverage->unused_memory_count == 1 ? "" : "the first ",
                           coverage->unused_memory_address);
    if (has_item)
        pm4k_output_string(output, "\n");
}
