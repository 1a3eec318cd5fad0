/* Fuzzes each capture reader. Every accepted input is walked, dumped and analysed for a hang. */
#include "fuzz.h"

#include <pm4kit/decode/dump.h>
#include <pm4kit/decode/hang.h>
#include <pm4kit/decode/walker.h>
#include <pm4kit/read/capture.h>

enum { MAX_SIZE = 1 << 20 };

static void exercise_capture(struct pm4k_capture *capture, struct pm4k_output *output)
{
    struct pm4k_walker *walker;
    struct pm4k_hang *hang;
    FUZZ_CHECK(pm4k_capture_infer(capture, nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_walker_new(capture, PM4K_WALK_ONCE, &walker, nullptr) == PM4K_OK);
    pm4k_write_dump(output, capture, pm4k_walker_get_source(walker),
                    &(struct pm4k_dump_options){.format = PM4K_DUMP_BRIEF});
    pm4k_walker_free(walker);
    if (pm4k_hang_analyze(capture, &hang, nullptr) != PM4K_OK)
        return;
    pm4k_write_hang(output, hang, PM4K_FORMAT_TEXT);
    pm4k_write_hang(output, hang, PM4K_FORMAT_JSON);
    pm4k_hang_free(hang);
}

static void read_as_format(const char *format, const uint8_t *data, size_t size)
{
    const struct pm4k_read_options options = {.format = format, .max_size = MAX_SIZE};
    struct pm4k_input *input;
    struct pm4k_capture *captures;
    struct pm4k_output *output;
    struct pm4k_error error = {};
    if (pm4k_input_open_memory(data, size, "fuzz", &input, &error) != PM4K_OK ||
        pm4k_capture_read(input, &options, &captures, &error) != PM4K_OK) {
        FUZZ_CHECK(*error.message);
        return;
    }
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    for (struct pm4k_capture *capture = captures; capture; capture = capture->next)
        if (pm4k_capture_load_all(capture, MAX_SIZE, nullptr) == PM4K_OK)
            exercise_capture(capture, output);
    pm4k_output_free(output);
    pm4k_capture_free(captures);
}

#define READER_TARGET(name, form, seeds)  \
    FUZZ_TARGET(name, seeds)              \
    {                                     \
        read_as_format(form, data, size); \
    }

READER_TARGET(any_capture, nullptr, "captures/* hang/* incidents/*.*")
READER_TARGET(ring, "ring", "captures/ring.*")
READER_TARGET(listing, "hex",
              "captures/xxd.txt captures/gdb.txt captures/c-array.txt captures/kernel-log.txt "
              "captures/ring.od.txt")
READER_TARGET(json_words, "json", "captures/words.json")
READER_TARGET(devcoredump, "devcoredump", "hang/* incidents/compute-*.txt")
READER_TARGET(mesa_log, "mesa", "captures/mesa-trace.txt mesa/text/*.txt")
READER_TARGET(umr, "umr", "captures/umr.txt")
READER_TARGET(umr_old, "umr-old", "captures/umr-old.txt")
READER_TARGET(umr_recording, "umr-recording", "captures/umr-recording.txt")
READER_TARGET(pal, "pal", "captures/pal.pm4")
READER_TARGET(pal_text, "pal-text", "captures/pal-text.txt")
READER_TARGET(aqlprofile_log, "aqlprofile", "captures/aqlprofile.txt")
READER_TARGET(kfd, "kfd", "captures/kfd.txt incidents/hqds-*")
READER_TARGET(kernel_log, "kernel-log", "incidents/*kernel-log* incidents/wrapped-*")
READER_TARGET(radeon_ring, "radeon-ring", "incidents/radeon_*")
READER_TARGET(radv_info, "radv-info", "incidents/radv/*")
READER_TARGET(umr_waves, "umr-waves", "incidents/umr-waves.txt")
