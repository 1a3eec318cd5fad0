/* The descriptions of the rules that samples are checked against. */
#include "checks.h"

static const struct pm4k_rule rules[] = {
    [CHECK_CORRUPT_FILE] =
        {"damaged-file", "a file that is truncated or cannot be parsed to its end",
         "The container of the samples is corrupt, for example because compressed data is "
         "truncated. The samples before the corruption are used. Copy the file again.",
         .severity = PM4K_ERROR},
    [CHECK_TRUNCATED_SAMPLE] =
        {"cut-sample", "trailing bytes after the last complete sample",
         "The hardware writes complete samples, so a remainder means that the file was truncated "
         "or extended, or that the layout belongs to another run. The complete samples are used.",
         .severity = PM4K_ERROR},
    [CHECK_SAMPLE_SIZE] =
        {"sample-size", "timestamps that indicate another sample size",
         "Each sample starts with an increasing timestamp. If the timestamps are not at the "
         "offsets that the layout implies, no value is valid. The message names the size that "
         "fits. Use the descriptor, config or setup stream of this run.",
         .severity = PM4K_ERROR},
    [CHECK_ORDER] = {"timestamp-order", "a timestamp that decreases or repeats",
                     "The samples of one XCC are in time order. A decreasing timestamp indicates a "
                     "ring that wrapped, stale data past the valid length, or concatenated files. "
                     "Such samples are still counted, unless a time window excludes them.",
                     .severity = PM4K_ERROR, .hint = PM4K_HINT_TIME_WINDOW},
    [CHECK_DATA_LOSS] =
        {"data-loss", "samples that the driver reports as lost",
         "The driver sets a flag when its ring fills before it is drained. The flag is only a "
         "hint, "
         "so totals may be too low. Use a longer interval, fewer counters or a larger buffer.",
         "The header of KFD's SPM buffer, as aqlprofile reads it.", .severity = PM4K_ERROR},
    [CHECK_GAP] =
        {"timestamp-gap", "a step between samples that jitter cannot explain",
         "A step is a gap if it exceeds the median of the 64 surrounding steps by half, and by "
         "four times their spread. A run of longer steps is attributed to a slower shader clock. "
         "In .rgp files, whose steps vary widely, a gap is 8 times the median.",
         .severity = PM4K_WARNING},
    [CHECK_SATURATED] =
        {"saturated", "all-ones values, which are not counts",
         "A counter that reaches its maximum within an interval stays at all ones. Such values are "
         "excluded, which makes sums lower bounds. Use a shorter interval.",
         "aqlprofile's newest decoder treats all ones as a marker.", .severity = PM4K_WARNING},
    [CHECK_ZERO] = {"always-zero", "a counter that is zero in every sample",
                    "The workload may never cause the event. More often the block's counters were "
                    "clock-gated. Set a profiling power state first: write profile_standard to "
                    "power_dpm_force_performance_level in sysfs.",
                    "The power profiles in the amdgpu driver's manual.", .severity = PM4K_WARNING},
    [CHECK_ZERO_INSTANCE] = {"zero-instance", "instances that are always zero while others count",
                             "Such a unit may be fused off, idle or clock-gated: see always-zero "
                             "for the power profile. It lowers a mean over instances.",
                             .severity = PM4K_WARNING},
    [CHECK_EVENT] = {"unknown-event", "an event number that is not in the chip's table",
                     "The counter is decoded, and named by its block and number. The number may "
                     "belong to another chip, or to an event that AMD has not published. If the "
                     "name depends on a chip that is not known exactly, this is a note.",
                     .severity = PM4K_WARNING, .hint = PM4K_HINT_CHIP},
    [CHECK_EMPTY] = {"no-samples", "an XCC or a time window without samples",
                     "The run ended within one interval, the XCC was never started, or the time "
                     "window contains no sample.",
                     .severity = PM4K_WARNING, .hint = PM4K_HINT_TIME_WINDOW},
    [CHECK_XCC_COUNT] = {"xcc-count", "more or fewer XCCs than the layout has",
                         "With fewer XCCs, this is a note, and totals are flagged partial. With "
                         "more, the files may belong to different runs.",
                         .severity = PM4K_WARNING},
    {"bad-descriptor", "a descriptor that is valid in neither layout",
     "Its version is not 1, it has no lines or counters, or an entry points outside the sample. No "
     "sample can be decoded with it. Use the config or the setup stream instead.",
     .severity = PM4K_ERROR},
    {"layout-mismatch", "a descriptor, config and stream that disagree",
     "They belong to different runs or builders. Positions come from the descriptor, or else from "
     "the stream, and a source that disagrees with them supplies no names.",
     .severity = PM4K_ERROR},
    {"ring-overflow", "a RADV ring that was too small for the run",
     "The size word is not a multiple of the sample size, or exceeds the ring. Mesa drops such a "
     "capture; pm4kit uses the complete samples up to that size. Use a larger ring or a shorter "
     "capture.",
     "ac_spm.c in Mesa.", .severity = PM4K_ERROR},
    {"missed-window", "a sample that covers several intervals",
     "The counts of a missed interval are added to the next sample, so totals are correct but the "
     "values of that sample are too high.",
     "rocprofiler-sdk's SPM manual.", .severity = PM4K_WARNING},
    {"builder-quirk", "a layout affected by a known bug of its builder",
     "aqlprofile's older builder records only the low half of a 32-bit SQ counter, reads the wrong "
     "halves in 16-bit SQ mode, and can assign two counters to one position. The default builder "
     "of pm4-encode avoids these bugs.",
     "Observed by running aqlprofile's builder; not checked on hardware.",
     .severity = PM4K_WARNING},
    {"duplicate-mux-word", "two columns with the same mux word",
     "Mesa 26.1 numbers a block's second counter module like its first, so one segment contains "
     "equal mux words. Both columns may then carry the same event. They are named as Mesa names "
     "them.",
     "Observed in Mesa 26.1.6's streams; the effect on hardware is unknown.",
     .severity = PM4K_WARNING},
    {"wrapped-count", "a derived count that underflowed in the file's writer",
     "Mesa computes hits as requests minus misses in unsigned arithmetic. A sample with more "
     "misses than requests then contains a value near 2^64. The count and its "
     "ratio are recomputed from the requests and misses, or else have no value.",
     "Observed in a file that Mesa 26.1.6 wrote from synthetic samples.", .severity = PM4K_WARNING},
    {"chip-mismatch", "a specified chip that contradicts the input",
     "The file or the setup stream is for another chip than the one that was specified. The "
     "specified chip is used, so events may get the names of other events.",
     .severity = PM4K_WARNING},
    {"pass-mismatch", "passes that differ in length or in a shared counter",
     "A metric that spans passes assumes that each ran the same workload. This finding states how "
     "far the sample counts and the totals of shared counters differ. Up to 5% it is a note.",
     .severity = PM4K_WARNING},
    {"reader-note", "data that the reader skipped or inferred",
     "This is informational: the message says what was not used, or what was inferred.",
     .severity = PM4K_NOTE},
};

const struct pm4k_rule *pm4k_sample_rule_get(size_t index)
{
    return index < PM4K_COUNT(rules) ? &rules[index] : nullptr;
}
