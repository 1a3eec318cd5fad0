/* The JSON key, description and remedy for each kind of missing data. */
#include "writer.h"

const struct missing_data_text pm4k_missing_data_texts[PM4K_MISSING_DATA_COUNT] = {
    [PM4K_MISSING_LOCATION] =
        {"place", "a ring or trace points, which locate the hang",
         "save /sys/class/devcoredump/devcd*/data, or run with RADV_DEBUG=hang", PM4K_HINT_NONE},
    [PM4K_MISSING_RING] =
        {"ring", "the ring's packets at the read pointer",
         "save the complete devcoredump, or /sys/kernel/debug/dri/*/amdgpu_ring_*", PM4K_HINT_NONE},
    [PM4K_MISSING_PM4] = {"pm4", "decoded packets: the hung ring is a video or VPE ring",
                          "umr decodes those rings", PM4K_HINT_NONE},
    [PM4K_MISSING_REGISTERS] =
        {"registers", "the hardware read pointer; the driver's copy can lag by one job",
         "save the devcoredump of a recent kernel, which contains the registers", PM4K_HINT_NONE},
    [PM4K_MISSING_CURRENT_RING] =
        {"fresh-ring", "the ring at the time of the hang: it was dumped after the reset",
         "boot with amdgpu.gpu_recovery=0, and save the ring from debugfs", PM4K_HINT_NONE},
    [PM4K_MISSING_IB] = {"ib", "some or all packets of the IB",
                         "run with RADV_DEBUG=hang or GALLIUM_DDEBUG=1000 to record the IB",
                         PM4K_HINT_MEMORY},
    [PM4K_MISSING_VALID_IB] =
        {"credible-ib", "the executed IB: its memory may have been freed or reused",
         "run with RADV_DEBUG=hang or GALLIUM_DDEBUG=1000 for the driver's copy", PM4K_HINT_NONE},
    [PM4K_MISSING_FENCE_LOG] = {"fence-log", "the kernel's record of the last signaled fence",
                                "pass the output of dmesg together with the devcoredump",
                                PM4K_HINT_NONE},
    [PM4K_MISSING_TRACE_POINT] =
        {"trace-point", "the last trace point reached; the hang may be in other commands",
         "pass the complete log, or with GALLIUM_DDEBUG the file of an earlier call",
         PM4K_HINT_NONE},
    [PM4K_MISSING_DEVCOREDUMP] =
        {"devcoredump", "the ring and the registers, which identify the packet",
         "save /sys/class/devcoredump/devcd*/data within five minutes of the next reset",
         PM4K_HINT_NONE},
};
