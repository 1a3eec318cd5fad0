/* Parses trace file names from their end, because the prefix is chosen by the user:
 *
 *     PID_AGENT_shader_engine_SE_DISPATCH.att    rocprofv3
 *     PID_gfxNNN_code_object_id_ID.out           rocprofv3
 *     KERNEL_vN_seSE.att, seSE.att               rocprofv2 and others
 */
#include "file_names.h"

#include "formats/base/bits.h"

#include <ctype.h>
#include <strings.h>

/* The part of a path that is not parsed yet. */
struct prefix {
    const char *text;
    size_t length;
};

static bool consume_suffix(struct prefix *prefix, const char *suffix)
{
    size_t length = strlen(suffix);
    if (length > prefix->length ||
        strncasecmp(prefix->text + prefix->length - length, suffix, length) != 0)
        return false;
    prefix->length -= length;
    return true;
}

static bool consume_number(struct prefix *prefix, uint64_t *number)
{
    constexpr size_t MAX_DIGIT_COUNT = 19;
    const size_t end = prefix->length;
    *number = 0;
    for (uint64_t weight = 1; prefix->length && end - prefix->length < MAX_DIGIT_COUNT &&
                              isdigit((unsigned char)prefix->text[prefix->length - 1]);
         weight *= 10)
        *number += weight * (uint64_t)(prefix->text[--prefix->length] - '0');
    return prefix->length < end;
}

static bool parse_rocprofv3_stream(struct prefix prefix, struct trace_file_name *name)
{
    uint64_t dispatch, se, agent;
    if (!consume_number(&prefix, &dispatch) || !consume_suffix(&prefix, "_") ||
        !consume_number(&prefix, &se) || !consume_suffix(&prefix, "_shader_engine_") ||
        !consume_number(&prefix, &agent) || se > UINT16_MAX)
        return false;
    name->has_se = name->has_dispatch = true;
    name->se = (uint32_t)se;
    name->agent = agent;
    name->dispatch = dispatch;
    name->process_length = prefix.length;
    return true;
}

static bool parse_code_object(struct prefix prefix, struct trace_file_name *name)
{
    if (!consume_number(&prefix, &name->code_id) || !consume_suffix(&prefix, "code_object_id_"))
        return false;
    name->has_code_id = true;
    consume_suffix(&prefix, "_");
    while (prefix.length && isalnum((unsigned char)prefix.text[prefix.length - 1]))
        prefix.length--; /* the target, such as gfx950 */
    name->process_length = prefix.length;
    return true;
}

static void parse_numbered_stream(struct prefix prefix, struct trace_file_name *name)
{
    uint64_t se;
    if (!consume_number(&prefix, &se) || se > UINT16_MAX)
        return;
    consume_suffix(&prefix, "_");
    if (!consume_suffix(&prefix, "se") && !consume_suffix(&prefix, "engine"))
        return;
    if (prefix.length && isalpha((unsigned char)prefix.text[prefix.length - 1]))
        return; /* the end of another word, such as "case1" */
    name->has_se = true;
    name->se = (uint32_t)se;
    name->process_length = prefix.length;
}

struct trace_file_name pm4k_parse_trace_file_name(const char *path)
{
    static const char code_extensions[][8] = {".out", ".elf", ".co", ".hsaco"};
    const char *slash = strrchr(path, '/');
    struct trace_file_name name = {.process_length = slash ? (size_t)(slash - path) + 1 : 0};
    struct prefix prefix = {path, strlen(path)};
    if (!consume_suffix(&prefix, ".zst"))
        consume_suffix(&prefix, ".gz");
    name.has_stream_extension = consume_suffix(&prefix, ".att");
    for (size_t i = 0; i < PM4K_COUNT(code_extensions) && !name.has_code_extension; i++)
        name.has_code_extension = consume_suffix(&prefix, code_extensions[i]);
    if (!name.has_stream_extension && !consume_suffix(&prefix, ".bin"))
        consume_suffix(&prefix, ".raw");
    if (!parse_rocprofv3_stream(prefix, &name) && !parse_code_object(prefix, &name))
        parse_numbered_stream(prefix, &name);
    return name;
}
