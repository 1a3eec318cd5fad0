/* The supported chips. All rows are constant and valid for the lifetime of the program. */
#ifndef PM4KIT_CHIPS_H
#define PM4KIT_CHIPS_H

#include <pm4kit/api.h>

PM4K_BEGIN_API

enum pm4k_generation {
    PM4K_GFX6,
    PM4K_GFX7,
    PM4K_GFX8,
    PM4K_GFX9,
    PM4K_GFX10,
    PM4K_GFX10_3,
    PM4K_GFX11,
    PM4K_GFX11_5,
    PM4K_GFX12,
    PM4K_GENERATION_COUNT
};

/* The hardware block that executes a buffer. */
enum pm4k_engine {
    PM4K_ENGINE_UNKNOWN, /* graphics or compute, or not determined yet */
    PM4K_ENGINE_GFX,
    PM4K_ENGINE_COMPUTE,
    PM4K_ENGINE_SDMA, /* includes the DMA engine of gfx6, as version 1.0 */
    /* The streams of the following engines are identified, but not decoded. */
    PM4K_ENGINE_MES,
    PM4K_ENGINE_AQL,
    PM4K_ENGINE_VIDEO, /* UVD, VCE, VCN and JPEG */
    PM4K_ENGINE_VPE,
    PM4K_ENGINE_OTHER, /* any other data that is not PM4, such as a queue descriptor */
    PM4K_ENGINE_COUNT
};

#define PM4K_IP_VERSION(major, minor) ((uint16_t)((major) << 8 | (minor)))

/* Bit i represents pm4k_chip_get(i). */
typedef uint64_t pm4k_chip_set;

/* Unit counts of the full chip. They are upper bounds, because products may fuse off units. */
struct pm4k_topology {
    uint16_t xcc_count;
    uint16_t se_per_xcc;
    uint16_t sa_per_se;
    uint16_t cu_count; /* total for the device */
};

enum pm4k_capability {
    PM4K_CAP_GRAPHICS = 1 << 0,      /* has a graphics engine */
    PM4K_CAP_MULTI_XCC = 1 << 1,     /* register addresses carry an XCC base above bit 15 */
    PM4K_CAP_TYPE2_PADDING = 1 << 2, /* drivers use type 0 and type 2 packets */
    PM4K_CAP_ONE_FRONT_END = 1 << 3, /* the graphics CP also runs the compute queues */
    PM4K_CAP_OPEN_CONFIG = 1 << 4,   /* a user IB may write config registers */
    PM4K_CAP_FILTER_CAM = 1 << 5,    /* the graphics CP drops writes that repeat a value */
    PM4K_CAP_WIDE_OPERANDS = 1 << 6, /* a register operand may exceed 18 bits */
    PM4K_CAP_DONE_FLUSHES = 1 << 7,  /* CS_DONE and PS_DONE can carry cache actions */
    PM4K_CAP_NO_CP_DMA = 1 << 8,
    PM4K_CAP_BUG_IB2_CHAIN = 1 << 9,       /* a second-level IB cannot chain */
    PM4K_CAP_BUG_NULL_INDEX = 1 << 10,     /* index clamping fails at address 0 */
    PM4K_CAP_BUG_EMPTY_INDEX = 1 << 11,    /* hangs on an index buffer of size 0 */
    PM4K_CAP_BUG_INDIRECT_ALIGN = 1 << 12, /* compute queues need 32-byte-aligned arguments */
    PM4K_CAP_BUG_TIMESTAMP = 1 << 13,      /* a timestamp event must follow ZPASS_DONE */
    PM4K_CAP_BUG_SQ_STOP = 1 << 14,        /* SQ counters must not be stopped */
    PM4K_CAP_BUG_STOP_EVENT = 1 << 15      /* PERFCOUNTER_STOP must not be sent */
};

/* A single chip or a group: a generation, or a compiler target that several chips share. */
struct pm4k_chip {
    char name[16];                 /* the canonical name: "gfx942", "gfx10.3" */
    char code_name[16];            /* "navi21"; empty for a group */
    pm4k_chip_set members;         /* one bit for a single chip */
    uint64_t capabilities;         /* enum pm4k_capability bits that every member has */
    struct pm4k_topology topology; /* for a group, the maximum of each count */
    uint32_t grbm_gfx_index;       /* the address of GRBM_GFX_INDEX */
    uint8_t generation;            /* enum pm4k_generation */
    uint8_t register_set;          /* equal for chips with the same registers and packets */
};

/* The hardware that a stream targets, and whether it was stated or inferred. */
struct pm4k_gpu {
    const struct pm4k_chip *chip;  /* selects the decode tables; NULL until known */
    pm4k_chip_set candidate_chips; /* every possible chip; may exceed `chip` if inferred */
    enum pm4k_engine engine;
    bool chip_inferred;
    bool engine_inferred;
    bool ip_version_inferred;
    /* By engine: a PM4K_IP_VERSION that selects its packet set, or 0 for the version of `chip`. */
    uint16_t ip_versions[PM4K_ENGINE_COUNT];
};

/* Enumerates the single chips, oldest first. pm4k_chip_get returns NULL if `index` is too large. */
size_t pm4k_chip_get_count(void);
const struct pm4k_chip *pm4k_chip_get(size_t index);

const struct pm4k_chip *pm4k_chip_get_generation(enum pm4k_generation generation);

/* Returns the smallest chip or group that contains `chips`, or NULL if they span generations. */
const struct pm4k_chip *pm4k_chip_find_group(pm4k_chip_set chips);

/* Finds a generation, compiler target, code name or product, ignoring case. NULL if unknown. */
const struct pm4k_chip *pm4k_chip_find(const char *name);

/* These find a chip by the kernel's identifiers. They return a group if the identifier matches
 * several chips, and NULL if it is unknown. */
const struct pm4k_chip *pm4k_chip_find_by_gc_version(unsigned major, unsigned minor,
                                                     unsigned revision);
const struct pm4k_chip *pm4k_chip_find_by_family(unsigned family, unsigned external_revision);
const struct pm4k_chip *pm4k_chip_find_by_pci_id(unsigned device_id);

/* Returns a lower-case name, such as "gfx" or "sdma". */
const char *pm4k_engine_get_name(enum pm4k_engine engine);

static inline bool pm4k_engine_uses_pm4(enum pm4k_engine engine)
{
    return engine <= PM4K_ENGINE_COMPUTE;
}

static inline bool pm4k_chip_has_capability(const struct pm4k_chip *chip, uint64_t capabilities)
{
    return (chip->capabilities & capabilities) == capabilities;
}

PM4K_END_API

#endif
