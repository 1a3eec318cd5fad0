/* The records of .pm4k files, as structs and field tables. They are independent of the model's
 * structs, so a change of the model cannot change the format. Stored files depend on every key
 * and name: add, but never change or remove. */
#ifndef PM4KIT_FORMATS_PACK_RECORDS_H
#define PM4KIT_FORMATS_PACK_RECORDS_H

#include "format.h"
#include "formats/model/capture.h"
#include "formats/model/counters/recording.h"

#include <pm4kit/capture.h>

/* Text members are malloc'd in a decoded record, and borrowed in a record to encode. Enum members
 * contain model values, which the tables map to and from the stored names. */
struct capture_record {
    char *name;
    char format[32];
    const struct pm4k_chip *chip;
    pm4k_chip_set candidate_chips; /* 0 for the members of `chip` */
    bool chip_inferred;
    enum pm4k_engine engine;
    bool engine_inferred;
};

struct note_record {
    char *message;
    bool is_error;
};

/* One item of a "facts" record. `kind` is text, because a reader skips unknown kinds. */
struct metadata_item {
    const char *kind;
    uint64_t value;
    const char *text;
    const char *scope;
};

/* The stored kind with which release 0.1 marks a buffer that is not PM4. */
constexpr unsigned PACK_KIND_FOREIGN = PM4K_BUFFER_MEMORY + 1;

struct buffer_record {
    enum pm4k_buffer_kind kind;
    char *name;
    bool name_is_path;
    char *file;
    enum pm4k_engine engine;
    bool engine_inferred;
    char ip_version[8]; /* empty unless it was stated */
    bool has_address;
    uint64_t address;
    bool has_vmid;
    uint8_t vmid;
    uint64_t first_offset;
    bool has_open_start;
    bool has_open_end;
    bool is_unpadded;
    uint32_t ring_size;
    bool has_pointers;
    uint32_t rptr;
    uint32_t wptr;
    uint32_t driver_wptr;
    bool has_dword_count;
    uint64_t dword_count; /* including the streamed section */
    bool has_section;
    bool is_local; /* memory that belongs to its submission, not to the whole capture */
    bool is_paged;
    uint64_t paged_size; /* in bytes; the record's data is then a page list */
};

struct queue_record {
    char *name;
    enum pm4k_engine engine;
};

struct submission_record {
    bool has_queue;
    uint32_t queue;
    bool has_vmid;
    uint8_t vmid;
};

struct mapping_record {
    enum pm4k_mapping_kind kind;
    uint32_t submission;
    uint64_t address;
    uint64_t size;
    bool has_vmid;
    uint8_t vmid;
};

struct recording_record {
    char *name;
    char format[32];
    const struct pm4k_chip *chip;
    pm4k_chip_set candidate_chips;
    bool chip_inferred;
    uint32_t interval;
    bool interval_in_refclk;
    uint64_t timestamp_hz;
    uint32_t xcc_count;
    uint32_t sample_size;
    bool is_raw;
    bool has_irregular_steps;
};

struct counter_item {
    char *name;
    char *block;
    int32_t event;
    int32_t instance;
    uint32_t chip_unit_count;
    char *unit;
    char *description;
    bool is_ratio;
    char *formula;
    uint32_t series_count;
};

struct series_item {
    int32_t offset_step; /* from the previous series; steps repeat, so they compress well */
    enum pm4k_storage storage;
    int16_t se;
    int16_t sa;
    int16_t wgp;
};

/* A "remark" record. */
struct diagnostic_record {
    char rule[32];
    char *message;
    char hint[32];
};

struct agent_record {
    bool has_handle;
    uint64_t handle;
    const struct pm4k_chip *chip;
    char product[sizeof(struct pm4k_agent){}.product];
};

/* Belongs to the preceding agent record. */
struct property_record {
    char name[40];
    uint64_t value;
};

struct track_record {
    bool has_process;
    uint64_t process;
    char *file;
    uint32_t xcc;
    bool has_dispatch;
    uint64_t dispatch;
    char *kernel;
    bool has_agent;
    uint64_t agent;
    bool lost_data;
    bool has_section;
};

struct data_record {
    enum pack_arrangement arrangement;
    uint32_t row_size;
};

struct end_record {
    char *source_error; /* the read error that ended the original input */
    struct note_record note;
};

extern const struct pack_field pm4k_capture_record_fields[];
extern const struct pack_field pm4k_note_record_fields[];
extern const struct pack_field pm4k_metadata_item_fields[];
extern const struct pack_field pm4k_buffer_record_fields[];
extern const struct pack_field pm4k_queue_record_fields[];
extern const struct pack_field pm4k_submission_record_fields[];
extern const struct pack_field pm4k_mapping_record_fields[];
extern const struct pack_field pm4k_recording_record_fields[];
extern const struct pack_field pm4k_counter_item_fields[];
extern const struct pack_field pm4k_series_item_fields[];
extern const struct pack_field pm4k_diagnostic_record_fields[];
extern const struct pack_field pm4k_agent_record_fields[];
extern const struct pack_field pm4k_property_record_fields[];
extern const struct pack_field pm4k_track_record_fields[];
extern const struct pack_field pm4k_data_record_fields[];
extern const struct pack_field pm4k_end_record_fields[];

/* The stored names of model values. */
extern const char *const pm4k_pack_buffer_kind_names[];
extern const char *const pm4k_pack_mapping_kind_names[];
extern const char *const pm4k_pack_metadata_kind_names[PM4K_METADATA_KIND_COUNT];
extern const char *const pm4k_pack_storage_names[];
extern const char *const pm4k_pack_hint_names[PM4K_HINT_COUNT]; /* null if a hint is not stored */

#endif
