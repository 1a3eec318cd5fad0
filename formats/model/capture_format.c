/* Looks up capture formats by name. */
#include "capture_format.h"

#include <strings.h>

const char *const pm4k_capture_format_names[PM4K_CAPTURE_FORMAT_COUNT] = {
    [PM4K_CAPTURE_PACK] = "pm4k",
    [PM4K_CAPTURE_PAL] = "pal",
    [PM4K_CAPTURE_RING] = "ring",
    [PM4K_CAPTURE_RAW] = "raw",
    [PM4K_CAPTURE_HEX] = "hex",
    [PM4K_CAPTURE_JSON] = "json",
    [PM4K_CAPTURE_DEVCOREDUMP] = "devcoredump",
    [PM4K_CAPTURE_MESA] = "mesa",
    [PM4K_CAPTURE_UMR] = "umr",
    [PM4K_CAPTURE_UMR_OLD] = "umr-old",
    [PM4K_CAPTURE_UMR_TEST_LOG] = "umr-recording",
    [PM4K_CAPTURE_PAL_TEXT] = "pal-text",
    [PM4K_CAPTURE_AQLPROFILE] = "aqlprofile",
    [PM4K_CAPTURE_KFD] = "kfd",
    [PM4K_CAPTURE_KERNEL_LOG] = "kernel-log",
    [PM4K_CAPTURE_RADEON_RING] = "radeon-ring",
    [PM4K_CAPTURE_RADV_INFO] = "radv-info",
    [PM4K_CAPTURE_UMR_WAVES] = "umr-waves",
    [PM4K_CAPTURE_ASSEMBLER] = "asm",
};

enum pm4k_capture_format pm4k_find_capture_format(const char *name)
{
    enum pm4k_capture_format format = 0;
    while (format < PM4K_CAPTURE_FORMAT_COUNT &&
           strcasecmp(name, pm4k_capture_format_names[format]) != 0)
        format++;
    return format;
}
