#include "support.h"
#include "formats/base/io/input.h"
#include "formats/tables/chip_names.h"

#include <pm4kit/read/input.h>

void *read_file(const char *path, size_t *size)
{
    struct pm4k_error error;
    struct pm4k_input *input;
    void *data;
    size_t length;
    cr_assert_eq(pm4k_input_open(path, &input, &error), PM4K_OK, "%s: %s", path, error.message);
    assert_ok(pm4k_input_read_all(input, PM4K_DEFAULT_MAX_SIZE, &data, &length, &error));
    pm4k_input_free(input);
    if (size)
        *size = length;
    return data;
}

struct pm4k_capture *create_capture_from_dwords(const char *chip, enum pm4k_engine engine,
                                                const uint32_t *words, size_t dword_count)
{
    struct pm4k_error error;
    const struct pm4k_chip *chip_info = nullptr;
    struct pm4k_capture *capture;
    if (chip)
        assert_ok(pm4k_parse_chip_name(chip, &chip_info, &error));
    assert_ok(pm4k_capture_of_bytes(words, 4 * dword_count, chip_info, engine, &capture, &error));
    return capture;
}

uint64_t next_random(uint64_t *seed)
{
    uint64_t mixed = *seed += UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94D049BB133111EB);
    return mixed ^ mixed >> 31;
}

uint32_t next_random_below(uint64_t *seed, uint32_t bound)
{
    return (uint32_t)(next_random(seed) % bound);
}

void skip_without_dependency(const char *name)
{
    cr_assert_null(getenv("PM4KIT_REQUIRE_DEPENDENCIES"), "%s is not installed", name);
    cr_skip_test("%s is not installed", name);
}
