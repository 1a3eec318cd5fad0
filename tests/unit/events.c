/* Event table lookups, encode/decode round trips, and CPU pass scheduling. */
#include "encode/events/cpu.h"
#include "formats/base/bits.h"
#include "formats/model/counters/event_code.h"
#include "formats/tables/cpu_events.h"
#include "formats/tables/event_tables.h"
#include "support.h"

#include <pm4kit/blocks.h>
#include <pm4kit/decode/events.h>
#include <pm4kit/encode/events.h>

#include <stdio.h>
#include <string.h>

static pm4k_chip_set get_chips(const char *name)
{
    return pm4k_chip_find(name)->members;
}

Test(events, every_gpu_event_round_trips_or_is_an_alias)
{
    struct pm4k_error error;
    size_t count = 0;
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        struct pm4k_pmu pmu = {.gpu = pm4k_chip_get(i)};
        for (const struct pm4k_event *row = nullptr;
             (row = pm4k_event_next(pmu.gpu->members, row));) {
            const char *name = pm4k_event_get_text(row->name);
            struct pm4k_event_code code;
            struct pm4k_decoded_event decoded;
            if (pm4k_event_encode(name, &pmu, &code, &error) != PM4K_OK ||
                pm4k_event_decode(pmu, pm4k_event_get_text(row->block), code.value, &decoded,
                                  &error) != PM4K_OK)
                cr_assert_fail("%s", error.message);
            const struct pm4k_event *decoded_row = decoded.code.gpu_event;
            bool is_alias = !(row->preferred & pmu.gpu->members);
            if (decoded_row->block != row->block || decoded_row->number != row->number ||
                (decoded_row != row) != is_alias)
                cr_assert_fail("%s decodes as %s", code.name, decoded.code.name);
            count++;
        }
    }
    cr_assert_gt(count, 100000);
}

Test(events, every_gpu_event_fits_the_select_field_of_its_block)
{
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        const struct pm4k_chip *chip = pm4k_chip_get(i);
        for (const struct pm4k_event *row = nullptr; (row = pm4k_event_next(chip->members, row));) {
            const struct pm4k_block *block = pm4k_block_find(chip, pm4k_event_get_text(row->block));
            if (block && row->number >> block->event_bits)
                cr_expect_fail("%s::%s", chip->name, pm4k_event_get_text(row->name));
        }
    }
}

Test(events, lookup_requires_agreement_of_all_chips)
{
    cr_assert_eq(pm4k_event_find(get_chips("gfx9") | get_chips("gfx12"), "sq_waves")->number, 4);
    cr_assert_eq(pm4k_event_find(get_chips("gfx11"), "SQ_PERF_SEL_INSTS_VALU")->number, 0x3E);
    cr_assert_null(pm4k_event_find(get_chips("gfx11") | get_chips("gfx12"), "SQ_INSTS_VALU"));
    cr_assert_null(pm4k_event_find(0, "SQ_WAVES"));
    cr_assert_null(pm4k_event_find_by_number(get_chips("gfx9"), "TCC", 17));
    cr_assert(pm4k_event_find_chips_by_number("tcc", 17) & get_chips("gfx942"));
    cr_assert_eq(pm4k_event_find_chips_by_number("NO_BLOCK", 0), 0);
    cr_assert_null(pm4k_event_get_variant("SQ_WAVES", SIZE_MAX));
}

Test(events, exact_metric_name_takes_precedence)
{
    static const char *const names[] = {"LDSBankConflict", "LdsBankConflict"};
    for (size_t i = 0; i < PM4K_COUNT(names); i++)
        cr_assert_str_eq(pm4k_event_get_text(pm4k_metric_find(get_chips("gfx90a"), names[i])->name),
                         names[i]);
    cr_assert_not_null(pm4k_metric_find(get_chips("gfx942"), "l2cachehit"));
    cr_assert_null(pm4k_metric_find(get_chips("gfx942") | get_chips("gfx1100"), "L2CacheHit"));
}

Test(events, cpu_value_equals_name_plus_unmatched_bits)
{
    struct pm4k_error error;
    uint64_t seed = 9;
    for (size_t i = 0; i < pm4k_cpu_tables.pmu_count; i++) {
        struct pm4k_pmu pmu = {.cpu = &pm4k_cpu_tables.pmus[i]};
        uint64_t constant_bits = strstr(pm4k_pmu_get_name(pmu), "zen2") ? 0x500000 : 0;
        for (unsigned iteration = 0; iteration < 3000; iteration++) {
            const struct pm4k_cpu_event *event =
                &pm4k_cpu_tables.events[pmu.cpu->first_event + iteration % pmu.cpu->event_count];
            uint64_t value = (next_random(&seed) & ~UINT64_C(0xF000000FF)) | (event->code & 0xFF) |
                             (uint64_t)(event->code >> 8) << 32;
            struct pm4k_decoded_event decoded;
            struct pm4k_event_code code;
            assert_ok(pm4k_event_decode(pmu, nullptr, value, &decoded, &error));
            assert_ok(pm4k_event_encode(decoded.code.name, nullptr, &code, &error));
            /* perf's code for this mask, 0x80, is decoded too, and encodes as libpfm4's 0x08. */
            if (strstr(code.name, "UNC_M2P_INGRESS_CYCLES_NE:ALL") && (value & 0xFF00) == 0x8000)
                value ^= 0x8800;
            cr_assert(code.cpu_event == event &&
                          (code.value ^ decoded.unmatched_bits) == (value | constant_bits),
                      "%s", code.name);
        }
    }
}

Test(events, cpu_passes_are_minimal_and_respect_counter_constraints)
{
    struct pm4k_error error;
    uint64_t seed = 4;
    for (unsigned iteration = 0; iteration < 200; iteration++) {
        struct pm4k_event_code codes[16];
        struct pm4k_cpu_pass passes[16];
        size_t count = 1 + next_random_below(&seed, 16);
        size_t restricted_count = 0;
        for (size_t i = 0; i < count; i++) {
            char text[80];
            uint32_t is_restricted = next_random_below(&seed, 2);
            restricted_count += is_restricted;
            snprintf(text, sizeof text, "knl_unc_m2pcie::UNC_M2P_EGRESS_%s:0x%zx",
                     is_restricted ? "CYCLES_NE" : "INSERTS", i);
            assert_ok(pm4k_event_encode(text, nullptr, &codes[i], &error));
        }
        size_t pass_count;
        size_t assigned_count = 0;
        assert_ok(pm4k_cpu_schedule_passes(codes, count, passes, &pass_count, &error));
        cr_assert_eq(pass_count,
                     (restricted_count * 2 > count ? restricted_count * 2 + 3 : count + 3) / 4);
        for (size_t i = 0; i < pass_count * 4; i++) {
            const struct pm4k_event_code *code = passes[i / 4].counters[i % 4];
            assigned_count += code != nullptr;
            cr_assert(!code || i % 4 < 2 || (code->value & 0xFF) != 0x23);
        }
        cr_assert_eq(assigned_count, count);
    }
}

Test(events, cpu_passes_reject_two_pmus)
{
    struct pm4k_error error;
    struct pm4k_event_code codes[2];
    struct pm4k_cpu_pass passes[2];
    size_t count;
    assert_ok(pm4k_event_encode("xscale1::IC_MISS", nullptr, &codes[0], &error));
    assert_ok(pm4k_event_encode("p6::L2_LD", nullptr, &codes[1], &error));
    cr_assert_eq(pm4k_cpu_schedule_passes(codes, 2, passes, &count, &error), PM4K_ERR_INVALID);
}
