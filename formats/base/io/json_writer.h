/* Writes JSON and JSON Lines, and inserts the commas. `key` is the name of an object member; pass
 * null for an array element or a top-level value. Keys and strings are escaped. */
#ifndef PM4KIT_FORMATS_BASE_IO_JSON_WRITER_H
#define PM4KIT_FORMATS_BASE_IO_JSON_WRITER_H

#include <pm4kit/write/output.h>

/* Set `output` and zero the other member. */
struct pm4k_json {
    struct pm4k_output *output;
    bool needs_comma;
};

/* Writes the separator and the key. The caller then writes one value to `json->output`. */
void pm4k_json_begin_value(struct pm4k_json *json, const char *key);

void pm4k_json_begin_object(struct pm4k_json *json, const char *key);
void pm4k_json_end_object(struct pm4k_json *json);
void pm4k_json_begin_array(struct pm4k_json *json, const char *key);
void pm4k_json_end_array(struct pm4k_json *json);

/* Begins a top-level object with the member "type". */
void pm4k_json_begin_record(struct pm4k_json *json, const char *type);

/* Ends a top-level object and its line. */
void pm4k_json_end_record(struct pm4k_json *json);

void pm4k_json_write_null(struct pm4k_json *json, const char *key);
void pm4k_json_write_bool(struct pm4k_json *json, const char *key, bool value);
void pm4k_json_write_uint(struct pm4k_json *json, const char *key, uint64_t value);
void pm4k_json_write_int(struct pm4k_json *json, const char *key, int64_t value);

/* Writes null unless `is_known`. */
void pm4k_json_write_optional_uint(struct pm4k_json *json, const char *key, bool is_known,
                                   uint64_t value);

/* Writes a "0x..." string, because JSON parsers round 64-bit numbers. */
void pm4k_json_write_address(struct pm4k_json *json, const char *key, uint64_t address);

/* Writes null if `text` is null. */
void pm4k_json_write_string(struct pm4k_json *json, const char *key, const char *text);

/* Writes `message`, followed by the output's text for `hint`, as one string. */
void pm4k_json_write_message(struct pm4k_json *json, const char *key, const char *message,
                             enum pm4k_hint hint);

#endif
