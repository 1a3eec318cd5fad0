/* The names of the capture formats. They are below the readers, so that the .pm4k reader can
 * restore a stored name without calling a format registry. */
#ifndef PM4KIT_FORMATS_MODEL_FORMAT_NAMES_H
#define PM4KIT_FORMATS_MODEL_FORMAT_NAMES_H

enum pm4k_capture_format {
    PM4K_CAPTURE_PACK,
    PM4K_CAPTURE_PAL,
    PM4K_CAPTURE_RING,
    PM4K_CAPTURE_RAW,
    PM4K_CAPTURE_HEX,
    PM4K_CAPTURE_JSON,
    PM4K_CAPTURE_DEVCOREDUMP,
    PM4K_CAPTURE_MESA,
    PM4K_CAPTURE_UMR,
    PM4K_CAPTURE_UMR_OLD,
    PM4K_CAPTURE_UMR_TEST_LOG,
    PM4K_CAPTURE_PAL_TEXT,
    PM4K_CAPTURE_AQLPROFILE,
    PM4K_CAPTURE_KFD,
    PM4K_CAPTURE_KERNEL_LOG,
    PM4K_CAPTURE_RADEON_RING,
    PM4K_CAPTURE_RADV_INFO,
    PM4K_CAPTURE_UMR_WAVES,
    PM4K_CAPTURE_ASSEMBLER,
    PM4K_CAPTURE_FORMAT_COUNT
};

extern const char *const pm4k_capture_format_names[PM4K_CAPTURE_FORMAT_COUNT];

/* Ignores case. Returns PM4K_CAPTURE_FORMAT_COUNT for an unknown name. */
enum pm4k_capture_format pm4k_find_capture_format(const char *name);

#endif
