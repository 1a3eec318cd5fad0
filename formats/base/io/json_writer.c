#include "json_writer.h"

#include "output.h"
#include "put.h"

static void write_character(struct pm4k_json *json, char character)
{
    char *cursor = output_reserve(json->output, 1);
    *cursor = character;
    output_commit(json->output, cursor + 1);
}

void pm4k_json_begin_value(struct pm4k_json *json, const char *key)
{
    if (json->needs_comma)
        write_character(json, ',');
    json->needs_comma = true;
    if (key) {
        pm4k_output_json_string(json->output, key);
        write_character(json, ':');
    }
}

static void begin_container(struct pm4k_json *json, const char *key, char bracket)
{
    pm4k_json_begin_value(json, key);
    write_character(json, bracket);
    json->needs_comma = false;
}

static void end_container(struct pm4k_json *json, char bracket)
{
    write_character(json, bracket);
    json->needs_comma = true;
}

void pm4k_json_begin_object(struct pm4k_json *json, const char *key)
{
    begin_container(json, key, '{');
}

void pm4k_json_end_object(struct pm4k_json *json)
{
    end_container(json, '}');
}

void pm4k_json_begin_array(struct pm4k_json *json, const char *key)
{
    begin_container(json, key, '[');
}

void pm4k_json_end_array(struct pm4k_json *json)
{
    end_container(json, ']');
}

void pm4k_json_begin_record(struct pm4k_json *json, const char *type)
{
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "type", type);
}

void pm4k_json_end_record(struct pm4k_json *json)
{
    pm4k_json_end_object(json);
    write_character(json, '\n');
    json->needs_comma = false;
}

void pm4k_json_write_null(struct pm4k_json *json, const char *key)
{
    pm4k_json_write_string(json, key, nullptr);
}

void pm4k_json_write_bool(struct pm4k_json *json, const char *key, bool value)
{
    pm4k_json_begin_value(json, key);
    pm4k_output_string(json->output, value ? "true" : "false");
}

void pm4k_json_write_uint(struct pm4k_json *json, const char *key, uint64_t value)
{
    pm4k_json_begin_value(json, key);
    output_commit(json->output, put_decimal(output_reserve(json->output, 20), value));
}

void pm4k_json_write_int(struct pm4k_json *json, const char *key, int64_t value)
{
    pm4k_json_begin_value(json, key);
    if (value < 0)
        write_character(json, '-');
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    output_commit(json->output, put_decimal(output_reserve(json->output, 20), magnitude));
}

void pm4k_json_write_optional_uint(struct pm4k_json *json, const char *key, bool is_known,
                                   uint64_t value)
{
    if (is_known)
        pm4k_json_write_uint(json, key, value);
    else
        pm4k_json_write_null(json, key);
}

void pm4k_json_write_address(struct pm4k_json *json, const char *key, uint64_t address)
{
    pm4k_json_begin_value(json, key);
    char *cursor = PUT(output_reserve(json->output, 20), "\"0x");
    output_commit(json->output, PUT(put_hex(cursor, address, 1), "\""));
}

void pm4k_json_write_string(struct pm4k_json *json, const char *key, const char *text)
{
    pm4k_json_begin_value(json, key);
    pm4k_output_json_string(json->output, text);
}

void pm4k_json_write_message(struct pm4k_json *json, const char *key, const char *message,
                             enum pm4k_hint hint)
{
    const char *hint_text = pm4k_output_get_hint_text(json->output, hint);
    if (!message || !hint_text) {
        pm4k_json_write_string(json, key, message);
        return;
    }
    pm4k_json_begin_value(json, key);
    write_character(json, '"');
    pm4k_output_json_text(json->output, message);
    pm4k_output_string(json->output, "; ");
    pm4k_output_json_text(json->output, hint_text);
    write_character(json, '"');
}
