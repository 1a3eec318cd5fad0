/* A thread trace (SQTT, ATT): one token stream per shader engine, and the code that they ran. */
#ifndef PM4KIT_TRACE_H
#define PM4KIT_TRACE_H

#include <pm4kit/chips.h>
#include <pm4kit/diagnostic.h>

PM4K_BEGIN_API

/* The generations that share one token format. */
enum pm4k_trace_family {
    PM4K_TRACE_GFX9,
    PM4K_TRACE_GFX10,
    PM4K_TRACE_GFX11,
    PM4K_TRACE_GFX12,
    PM4K_TRACE_FAMILY_COUNT
};

enum pm4k_token_kind {
    PM4K_TOKEN_INVALID, /* no token has this bit pattern */
    PM4K_TOKEN_ALU_EXEC,
    PM4K_TOKEN_EVENT,
    PM4K_TOKEN_EVENT_CS,
    PM4K_TOKEN_EVENT_GFX1,
    PM4K_TOKEN_EVENT_SYNC,
    PM4K_TOKEN_HEADER,
    PM4K_TOKEN_IMMED,
    PM4K_TOKEN_IMMED_MASK,
    PM4K_TOKEN_INST,
    PM4K_TOKEN_INST_PC,
    PM4K_TOKEN_ISSUE,
    PM4K_TOKEN_MISC,
    PM4K_TOKEN_NEW_PC,
    PM4K_TOKEN_NOP,
    PM4K_TOKEN_PERF,
    PM4K_TOKEN_POPCOUNT1,
    PM4K_TOKEN_POPCOUNT3,
    PM4K_TOKEN_READY,
    PM4K_TOKEN_REG,
    PM4K_TOKEN_REG_CS,
    PM4K_TOKEN_REG_CS_PRIV,
    PM4K_TOKEN_REG_INIT,
    PM4K_TOKEN_SHADER_DATA,
    PM4K_TOKEN_SHADER_DATA_SHORT,
    PM4K_TOKEN_TIME,
    PM4K_TOKEN_TIMESTAMP,
    PM4K_TOKEN_UTIL,
    PM4K_TOKEN_VALU,
    PM4K_TOKEN_VMEM_EXEC,
    PM4K_TOKEN_WAVE_ALLOC,
    PM4K_TOKEN_WAVE_END,
    PM4K_TOKEN_WAVE_START,
    PM4K_TOKEN_WAVE_START_EXT,
    PM4K_TOKEN_KIND_COUNT
};

/* The kind of work that the hardware reports for an instruction. */
enum pm4k_trace_category {
    PM4K_CATEGORY_SMEM,
    PM4K_CATEGORY_SALU,
    PM4K_CATEGORY_VMEM,
    PM4K_CATEGORY_FLAT,
    PM4K_CATEGORY_LDS,
    PM4K_CATEGORY_VALU,
    PM4K_CATEGORY_JUMP,  /* a branch that was taken */
    PM4K_CATEGORY_NEXT,  /* a branch that was not taken */
    PM4K_CATEGORY_IMMED, /* needs no execution unit: waits, s_nop */
    PM4K_CATEGORY_MESSAGE,
    PM4K_CATEGORY_CONTEXT, /* a trap or a context switch */
    PM4K_CATEGORY_BVH,
    PM4K_CATEGORY_COUNT
};

/* The first 8 bytes of a stream. It names the traced unit, the only one that has instruction
 * tokens: a CU on gfx9, and one SIMD of a WGP from gfx10. */
struct pm4k_trace_header {
    enum pm4k_trace_family family;
    enum pm4k_generation generation;
    uint8_t sa;
    uint8_t cu;              /* the WGP from gfx10 */
    uint8_t simd_mask;       /* the traced SIMDs */
    bool omits_barrier_wait; /* an s_barrier_wait that blocks has no token */
    uint32_t double_cycles;  /* the issue cost of a double-precision operation */
    uint32_t derated_cycles; /* the same, for an operation at the reduced rate */
};

struct pm4k_trace_data; /* the location of a stream or a code file, which is read on demand */

#define PM4K_ANY_PROCESS UINT32_MAX

struct pm4k_trace_stream {
    char *name; /* the path of its file */
    uint32_t se;
    uint32_t run;      /* equal for streams that were recorded together; counts from 0 */
    uint32_t process;  /* equal for streams that use the same code object IDs */
    bool has_dispatch; /* rocprofv3 records one run for each agent and dispatch */
    uint64_t agent;
    uint64_t dispatch;
    struct pm4k_trace_data *data;
};

/* An ELF code object, or bare instructions. */
struct pm4k_trace_code {
    char *name;
    uint32_t process; /* or PM4K_ANY_PROCESS */
    bool is_supplied; /* added by pm4k_trace_add_code */
    bool has_id;      /* the load markers in the streams refer to `id` */
    bool has_address; /* ELF address 0, or the first bare instruction, is at `address` */
    bool has_hash;    /* a pm4k_trace_load refers to `hash` */
    uint64_t id;
    uint64_t address;
    uint64_t hash[2];
    struct pm4k_trace_data *data;
};

/* A loader event of an .rgp file: the code object with this hash is at `address`. */
struct pm4k_trace_load {
    uint64_t address;
    uint64_t hash[2];
    char name[72]; /* the application's name for the pipeline; may be empty */
};

struct pm4k_recording;

/* The trace owns everything that it points to, except `chip`. */
struct pm4k_trace {
    char *name;
    const struct pm4k_chip *chip;      /* for code that does not name its target; may be NULL */
    uint64_t max_size;                 /* the limit on data that is loaded into memory, in bytes */
    struct pm4k_trace_stream *streams; /* sorted by run, then by engine */
    size_t stream_count;
    size_t stream_capacity;
    struct pm4k_trace_code *codes;
    size_t code_count;
    size_t code_capacity;
    struct pm4k_trace_load *loads; /* in load order */
    size_t load_count;
    size_t load_capacity;
    struct pm4k_recording *recording; /* SPM samples of the same file, if requested; or NULL */
    struct pm4k_diagnostics diagnostics;

    /* Private to the readers. */
    struct pm4k_trace_data *container; /* the file that contains the streams */
    bool is_grouped;                   /* the file states the runs and processes */
};

void pm4k_trace_free(struct pm4k_trace *trace);

PM4K_END_API

#endif
