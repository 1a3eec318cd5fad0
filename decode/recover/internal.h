/* The state of a recovery, and the functions that its source files share. */
#ifndef PM4KIT_DECODE_RECOVER_INTERNAL_H
#define PM4KIT_DECODE_RECOVER_INTERNAL_H

#include "decode/state/units.h"
#include "formats/base/bits.h"
#include "formats/base/budget.h"
#include "formats/base/vector.h"
#include "formats/model/counters/mux.h"
#include "formats/model/counters/plan.h"
#include "recovery.h"
#include "unit_text.h"

#include <pm4kit/decode/state.h>

constexpr unsigned MAX_DELAY_COUNT = 32; /* instances in one SE */
constexpr size_t MAX_MESSAGE_SIZE = 400;
constexpr size_t MAX_RECORDED_ERRORS = 64;
constexpr size_t MAX_PENDING_PLANS = 64;
constexpr uint32_t INDEXED_ADDRESS_COUNT = 0x10000;
constexpr size_t MAX_WATCHED_REGISTERS = 4096;
constexpr size_t MAX_UNKNOWN_REGISTERS = 8;
constexpr uint8_t FIRST_XCC_MASK = 1;
constexpr unsigned PACKED_SLOT_COUNT = 4; /* in one row */
constexpr unsigned MAX_LANE_COUNT = 64;   /* in all rows of a block */

/* The values of both state fields of CP_PERFMON_CNTL. */
enum { PERFMON_RESET, PERFMON_COUNTING };
constexpr uint32_t PERFMON_SAMPLE_ENABLE = 1 << 10;

enum register_use : uint8_t {
    USE_NONE,
    USE_INDEX,
    USE_SELECT,
    USE_RESULT,
    USE_CONTROL,
    USE_ENABLE,
    USE_LAYOUT,
    USE_DELAY,
    USE_OTHER
};

struct register_info {
    const struct pm4k_block *block;
    uint32_t address; /* without an XCC base */
    enum register_use use;
    uint8_t row;
    enum pm4k_counter_role role;
    struct pm4k_packet_ref index_writer; /* of the GRBM_GFX_INDEX at the last write of a select */
};

/* The writes of one kind since the last setup was closed. */
struct pending_writes {
    uint64_t start_serial;                  /* they have a higher serial */
    uint64_t blocks;                        /* a bit for each block with a written select */
    uint32_t select_masks[PM4K_MAX_BLOCKS]; /* bit 2 * row + role for each written select */
    bool is_open;
    struct pm4k_packet_ref last_writer;
};

/* A PMC select, as it was when its setup was closed. */
struct counter_select {
    const struct pm4k_block *block;
    struct pm4k_register_entry write;
    uint8_t slot;
    bool is_uniform; /* every SE and array has the same value */
    bool is_read;
};

/* The state of the value that a read returns. */
enum latch_state : uint8_t {
    LATCH_NOT_STARTED,
    LATCH_NOT_SAMPLED,
    LATCH_RESET,
    LATCH_BUSY, /* sampled without a wait for the workload */
    LATCH_VALID
};

enum result_half : uint8_t { HALF_LOW, HALF_HIGH, HALF_NONE };

/* One dword that a COPY_DATA reads from a result register. */
struct result_read {
    uint64_t address;
    struct pm4k_packet_ref packet;
    uint32_t grbm_index;
    uint32_t select_index;
    uint32_t sample_index;
    uint32_t order;
    uint8_t xcc_mask;
    enum result_half half;
    enum latch_state latch;
};

enum run_phase : uint8_t {
    RUN_PROGRAMMED,
    RUN_STARTED, /* the workload has not been reached */
    RUN_MEASURED
};

/* The progress of a setup through start, workload, sample and stop. */
struct run_state {
    enum run_phase phase;
    enum latch_state latch;
    bool is_stopped;
    bool is_started_by_sample;
    bool has_no_workload;    /* it was ended in the stream that started it, before any draw */
    bool is_in_later_stream; /* that stream is over */
    bool is_ended_again;     /* a later stream stops or samples it too */
    uint32_t sample_count;
    struct pm4k_packet_ref end;
    uint64_t write_back_begin; /* the addresses written back since the last read */
    uint64_t write_back_end;
};

struct recovered_counter {
    struct pm4k_counter counter;
    struct counter_origin origin;
    uint8_t spm_mode;
};

/* A plan that later packets may still stop or read. The vectors keep their memory for reuse. */
struct pending_plan {
    struct pm4k_plan *plan;
    struct pm4k_execution execution;
    struct run_state run;
    uint64_t condition_address; /* of the COND_EXEC that covers its selects, or 0 */
    uint64_t used_blocks;
    uint64_t broadcast_blocks;  /* their instance counts come from the tables */
    uint32_t noted_error_kinds; /* a bit for each kind that has a note */
    bool is_used;               /* it was started or read */
    bool is_truncated;          /* it exceeded the limit of results */
    bool has_unknown_block;
    size_t own_select_count; /* the selects after these are left from earlier setups */
    PM4K_VECTOR(struct counter_select) selects;
    PM4K_VECTOR(struct result_read) reads;
    PM4K_VECTOR(struct recovered_counter) counters;
    PM4K_VECTOR(struct result_origin) result_origins;
    PM4K_VECTOR(struct deviation) deviations;
};

struct recorded_error {
    struct setup_error setup_error;
    char message[MAX_MESSAGE_SIZE];
};

/* The last SPM setup, if it had the same writes as the one before it. */
struct repeated_setup {
    bool is_valid;
    struct pending_plan setup; /* unused if there is no listener for plans */
    struct pm4k_packet_ref first_writer;
    uint64_t offset_digest;
    size_t error_count; /* passed to the listener; only the first ones are recorded */
    struct recorded_error errors[MAX_RECORDED_ERRORS];
};

struct delay_write {
    struct pm4k_packet_ref writer;
    uint32_t setup_number; /* 0 if never written */
    uint8_t value;
};

/* The last result of a search over the candidate chips, and a hash of its inputs. */
struct chip_memo {
    uint64_t key;
    pm4k_chip_set chips;
};

struct recovery {
    const struct pm4k_capture *capture;
    struct pm4k_state *state; /* of the watched registers only */
    const struct pm4k_chip *chip;
    const struct pm4k_perfmon *perfmon;
    const struct pm4k_block *blocks;
    struct recovery_listener listener;
    enum pm4k_status status;
    struct pm4k_error error;
    struct pm4k_budget budget;

    struct pending_writes spm;
    struct pending_writes pmc;
    uint32_t spm_setup_number; /* of the SPM setup that is being written, from 1 */
    uint64_t pmc_condition_address;
    uint64_t delayed_blocks; /* blocks whose SPM delays this setup wrote */
    uint64_t delay_digest;
    uint64_t routed_blocks; /* blocks that a mux word selects */
    bool resets_filter;     /* a select has RESET_FILTER_CAM, so the engine is gfx */
    bool has_pmc;
    bool was_reset;           /* since the capture began */
    bool is_reset;            /* PMC has not counted since its last reset */
    bool started_after_reset; /* then the selects should be in the capture too */
    bool is_idle;             /* all earlier work has been waited for */
    bool is_window_open;      /* the last such event was PERFCOUNTER_START */
    bool awaits_workload;     /* a pending plan is in RUN_STARTED */
    bool has_se_selects;      /* a select was written to a single SE */
    bool has_xcc_writes;      /* a watched register was written under PRED_EXEC */

    uint32_t grbm_index;
    struct pm4k_packet_ref index_writer;
    struct deviation filtered_write; /* the first of this setup, if `subject` is not 0 */
    size_t unknown_register_count;
    struct deviation unknown_registers[MAX_UNKNOWN_REGISTERS];

    bool is_recording_errors; /* into `repeat` */
    uint64_t digest; /* of the packets that wrote a watched register since SPM last started */
    uint64_t previous_digest;
    uint64_t offset_digest;              /* of their distances from the first */
    struct pm4k_packet_ref first_writer; /* of those packets */
    struct repeated_setup repeat;

    struct {
        const struct pm4k_buffer *buffer;
        uint64_t begin, end;
        uint64_t address;
    } condition;

    size_t pending_plan_count;
    struct pending_plan pending_plans[MAX_PENDING_PLANS];

    pm4k_chip_set candidate_chips; /* of the setup that is being recovered */
    pm4k_chip_set cached_chips;    /* the value of `candidate_chips` for the next four members */
    struct pm4k_topology max_topology;
    uint8_t instance_counts[2][PM4K_MAX_BLOCKS];
    uint64_t searched_blocks;
    int16_t max_events[PM4K_MAX_BLOCKS]; /* of the searched blocks */
    struct chip_memo delay_memo;
    struct chip_memo unit_memo;
    pm4k_chip_set l2_chips;     /* the candidates that `l2_channel_counts` describes */
    uint64_t l2_channel_counts; /* bit n is set if one of them has n channels */

    const struct pm4k_block *mux_blocks[2][32]; /* by RAM and block number; null until looked up */
    uint16_t register_indices[INDEXED_ADDRESS_COUNT]; /* into `registers`; 0 if not classified */
    size_t register_count;
    struct register_info registers[MAX_WATCHED_REGISTERS];
    struct delay_write delays[PM4K_MAX_BLOCKS][PM4K_MAX_SE][MAX_DELAY_COUNT];
    uint64_t routed_slots[PM4K_MAX_BLOCKS]; /* the slots whose `routes` are initialized */
    uint64_t routes[PM4K_MAX_BLOCKS][MAX_LANE_COUNT][PM4K_MAX_UNIT_ENTRIES / 64];
    uint8_t repeat_counts[1 << 16]; /* by mux word; all 0 between segments */
};

static inline struct pm4k_packet_ref get_packet_ref(const struct pm4k_packet *packet)
{
    return (struct pm4k_packet_ref){packet->offset, packet->buffer->index, packet->op->code};
}

/* For hot paths: assigning the result of get_packet_ref() stalls on its narrow stores. */
static inline void set_packet_ref(struct pm4k_packet_ref *ref, const struct pm4k_packet *packet)
{
    ref->offset = packet->offset;
    ref->buffer = packet->buffer->index;
    ref->opcode = packet->op->code;
}

static inline struct pm4k_packet_ref get_entry_writer(const struct pm4k_register_entry *entry)
{
    return (struct pm4k_packet_ref){entry->offset, entry->buffer, entry->opcode};
}

/* `number` is 2 * row + role. */
static inline uint32_t get_select_address(const struct pm4k_block *block, unsigned number)
{
    const struct pm4k_counter_row *row = &pm4k_block_get_rows(block)[number / 2];
    return number % 2 ? row->select1 : row->select;
}

/* Replaces each broadcast level of a GRBM_GFX_INDEX value by unit 0. */
static inline uint32_t get_first_unit_index(uint32_t grbm_index)
{
    return grbm_index & pm4k_index_get_select_mask(grbm_index);
}

/* `grbm_index` must not broadcast to the SEs. */
static inline uint32_t replace_index_se(uint32_t grbm_index, int se)
{
    return (grbm_index & ~(0xFFU << 16)) | (uint32_t)se << 16;
}

static inline enum pm4k_severity get_severity(bool is_certain)
{
    return is_certain ? PM4K_ERROR : PM4K_WARNING;
}

/* context.c */

/* Stores the first failure. These two return whether the recovery's status is still PM4K_OK. */
bool pm4k_recovery_record_status(struct recovery *recovery, enum pm4k_status status);
bool pm4k_recovery_consume_budget(struct recovery *recovery, size_t step_count);

/* Records a failure unless `is_allocated`, which it returns. */
bool pm4k_recovery_check_allocation(struct recovery *recovery, bool is_allocated);

struct register_info *pm4k_recovery_classify_register(struct recovery *recovery, uint32_t address);

static inline struct register_info *get_register_info(struct recovery *recovery, uint32_t address)
{
    unsigned index = address < INDEXED_ADDRESS_COUNT ? recovery->register_indices[address] : 0;
    return index ? &recovery->registers[index] : pm4k_recovery_classify_register(recovery, address);
}

/* Returns the last write to a register, or null if there is none or its value is unknown. */
const struct pm4k_register_entry *pm4k_recovery_get_known_value(const struct recovery *recovery,
                                                                uint32_t address);

/* `pending` may be null. */
void pm4k_recovery_report_error(struct recovery *recovery, struct pending_plan *pending,
                                struct setup_error setup_error, const char *format, ...)
    PM4K_PRINTF(4, 5);

void pm4k_recovery_add_deviation(struct recovery *recovery, struct pending_plan *pending,
                                 struct deviation deviation);

#define ADD_NOTE(recovery, plan, ...) \
    pm4k_recovery_record_status(recovery, pm4k_plan_add_note(plan, &(recovery)->error, __VA_ARGS__))

/* Returns the address that the COND_EXEC around `packet` tests, or 0. */
uint64_t pm4k_recovery_get_condition_address(const struct recovery *recovery,
                                             const struct pm4k_packet *packet);

/* Returns whether the caller expects legacy addressing. */
bool pm4k_recovery_expects_legacy(const struct recovery *recovery);

/* chips.c */

/* Sets the candidates to all chips that match the capture. */
void pm4k_recovery_reset_candidates(struct recovery *recovery);

/* Retains the candidates whose SPM delays are those of the setup, if there are any. */
void pm4k_recovery_filter_by_delays(struct recovery *recovery, uint32_t delay_max);

/* Retains the candidates that have the plan's units, and sets the plan's chip to them. */
void pm4k_recovery_resolve_chip(struct recovery *recovery, struct pending_plan *pending);

/* These return the maximum over all candidates. */
unsigned pm4k_recovery_get_instance_count(struct recovery *recovery, const struct pm4k_block *block,
                                          enum pm4k_kind kind);
struct pm4k_topology pm4k_recovery_get_topology(struct recovery *recovery);

const char *pm4k_recovery_get_chip_name(const struct recovery *recovery);

/* Returns whether all candidates have the generation of the tables in use. */
bool pm4k_recovery_is_generation_certain(const struct recovery *recovery);

/* Reports a select or mux word for an instance that no candidate has. Returns whether it did. */
bool pm4k_recovery_report_absent_instance(struct recovery *recovery, struct pending_plan *pending,
                                          const struct pm4k_block *block, int instance,
                                          const char *action, struct pm4k_packet_ref writer);

void pm4k_recovery_check_event(struct recovery *recovery, const struct pm4k_block *block,
                               unsigned event, const struct pm4k_register_entry *select);

/* segments.c */

/* Sets the line counts and the options of an SPM plan. Returns whether all SEs share one RAM. */
bool pm4k_recover_lines(struct recovery *recovery, struct pending_plan *pending, bool is_started);

/* Returns a dword of the mux RAM of `se`, or of the global RAM for PM4K_ALL; null if unwritten. */
const struct pm4k_register_entry *pm4k_recovery_get_mux_dword(const struct recovery *recovery,
                                                              int se, uint32_t dword);

/* delays.c */
void pm4k_recovery_write_delay(struct recovery *recovery, const struct pm4k_packet *packet,
                               const struct pm4k_block *block, uint32_t value);
void pm4k_recovery_check_delays(struct recovery *recovery, struct pending_plan *pending);

/* routes.c: record each select that a mux word reads, then check for the others. */
void pm4k_recovery_record_route(struct recovery *recovery, const struct pm4k_block *block,
                                unsigned slot, const struct pm4k_register_entry *select);

/* Reports that `select` is not in unit `unit_index` of `level`, which has `copy` or nothing. */
void pm4k_recovery_report_partial_select(struct recovery *recovery, struct pending_plan *pending,
                                         const struct pm4k_block *block,
                                         const struct pm4k_register_entry *select,
                                         const struct pm4k_register_entry *copy, const char *level,
                                         int unit_index);
void pm4k_recovery_check_routes(struct recovery *recovery, struct pending_plan *pending,
                                bool is_started, bool shares_ram);

/* repeats.c */
void pm4k_recovery_update_digest(struct recovery *recovery, const struct pm4k_packet *packet);

/* Returns whether the stored setup applies to the one that is being closed. */
bool pm4k_recovery_matches_repeat(const struct recovery *recovery);
void pm4k_recovery_report_repeated_errors(struct recovery *recovery);
void pm4k_recovery_store_repeat(struct recovery *recovery, const struct pending_plan *pending);
void pm4k_recovery_load_repeat(struct recovery *recovery, struct pending_plan *pending);

/* spm.c */
void pm4k_recover_spm(struct recovery *recovery, struct pending_plan *pending, bool is_started);

/* pmc.c */
void pm4k_recover_pmc_selects(struct recovery *recovery, struct pending_plan *pending);

/* Returns the result register that a COPY_DATA copies to memory, or null. */
const struct register_info *pm4k_recovery_find_copied_register(struct recovery *recovery,
                                                               const struct pm4k_packet *packet);
void pm4k_recover_pmc_read(struct recovery *recovery, const struct pm4k_packet *packet,
                           const struct register_info *source);

/* results.c: derives the counters and results of a PMC plan from its selects and reads. */
void pm4k_recover_pmc_results(struct recovery *recovery, struct pending_plan *pending);

/* controls.c: compares the shared registers with the values that the plan's blocks need. */
void pm4k_recovery_check_controls(struct recovery *recovery, struct pending_plan *pending);

/* sequence.c */

/* Checks the controls of the plans that await their workload. `end` is null if the workload runs
 * now, and otherwise the packet that ends the measurement without one. */
void pm4k_recovery_reach_workload(struct recovery *recovery, const struct pm4k_packet *end);

/* Call the first before a write to CP_PERFMON_CNTL is applied, and the second after it. */
void pm4k_recovery_prepare_control(struct recovery *recovery, const struct pm4k_packet *packet,
                                   uint32_t value);
void pm4k_recovery_apply_control(struct recovery *recovery, const struct pm4k_packet *packet,
                                 uint32_t value);

/* Tracks the events, waits, write-backs and predicates that order a measurement. */
void pm4k_recovery_apply_synchronization(struct recovery *recovery,
                                         const struct pm4k_packet *packet);
void pm4k_recovery_end_stream(struct recovery *recovery);
void pm4k_recovery_finish_sequence(struct recovery *recovery, struct pending_plan *pending);

#endif
