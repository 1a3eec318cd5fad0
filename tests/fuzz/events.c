/* Fuzzes event string encoding and event value decoding. */
#include "decode/events/decode.h"
#include "formats/model/counters/event_code.h"
#include "fuzz.h"

#include <pm4kit/decode/events.h>
#include <pm4kit/encode/events.h>

#include <string.h>

static void check_encoded(const char *line, struct pm4k_error *error)
{
    struct pm4k_event_code code;
    struct pm4k_event_code reencoded;
    struct pm4k_decoded_event decoded;
    char perf_string[PM4K_PERF_STRING_SIZE];
    if (pm4k_event_encode(line, nullptr, &code, error) != PM4K_OK)
        return;
    FUZZ_CHECK(pm4k_event_encode(code.name, nullptr, &reencoded, error) == PM4K_OK);
    FUZZ_CHECK(reencoded.value == code.value && strcmp(reencoded.name, code.name) == 0);
    const char *block = code.gpu_event ? pm4k_event_get_text(code.gpu_event->block) : nullptr;
    FUZZ_CHECK(pm4k_event_decode(code.pmu, block, code.value, &decoded, error) == PM4K_OK);
    /* A numeric mask may be perf's code of a named mask, which decodes to the table's code. */
    FUZZ_CHECK((decoded.code.value == code.value || code.numeric_mask) && !decoded.unmatched_bits);
    if (pm4k_event_code_format_for_perf(&code, perf_string, error) != PM4K_OK)
        return;
    uint64_t expected = decoded.code.value;
    FUZZ_CHECK(pm4k_event_decode_text(code.pmu, nullptr, perf_string, &decoded, error) == PM4K_OK);
    FUZZ_CHECK(decoded.code.value == expected);
}

static void check_decoded(const char *line, struct pm4k_error *error)
{
    struct pm4k_pmu pmu;
    struct pm4k_decoded_event decoded;
    struct pm4k_event_code code;
    if (pm4k_pmu_parse_prefix(line, nullptr, &pmu, &line, nullptr) != PM4K_OK ||
        pm4k_event_decode_text(pmu, nullptr, line, &decoded, error) != PM4K_OK)
        return;
    FUZZ_CHECK(pm4k_event_encode(decoded.code.name, nullptr, &code, error) == PM4K_OK);
    FUZZ_CHECK(code.value == decoded.code.value);
}

/* Parses each line as an event string, and as PMU::VALUE. */
FUZZ_TARGET(events, "events/*.txt")
{
    char *text = strndup((const char *)data, size);
    char *remaining = text;
    /* Computing a name suggestion is slow, so most inputs request no error message. */
    struct pm4k_error message;
    struct pm4k_error *error = size % 16 ? nullptr : &message;
    for (const char *line; (line = strsep(&remaining, "\n"));) {
        check_encoded(line, error);
        check_decoded(line, error);
    }
    free(text);
}
