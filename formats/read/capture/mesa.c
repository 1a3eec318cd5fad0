/* Reads the output of Mesa's IB parser (ac_parse_ib.c), which RADV and radeonsi use. A line that
 * begins with eight hex digits contains the next dword. The decoded text after it differs between
 * versions and is ignored. */
#include "formats/model/detect_engine.h"
#include "formats/tables/engines.h"
#include "readers.h"
#include "text.h"

#include <pm4kit/packet.h>

#include <inttypes.h>

constexpr unsigned MAX_DEPTH = PM4K_MAX_CALL_DEPTH + 1;

/* A top-level section, or a nested IB. */
struct section {
    struct pm4k_buffer_builder builder;
    struct pm4k_buffer prototype; /* attributes of the buffer that the next dword begins */
    uint64_t header;              /* index of the last packet header */
    uint64_t next_header;
};

constexpr size_t MAX_OPEN_BANNERS = 16;

struct mesa {
    struct pm4k_capture_parser *parser;
    struct section sections[MAX_DEPTH];
    size_t depth; /* 0 between sections */
    char title[PM4K_MAX_NAME];
    uint64_t position; /* in dwords, as in radeonsi's banners */
    bool has_banners;
    /* The state at each begin banner that has no end banner yet. */
    struct pm4k_parser_checkpoint open_banners[MAX_OPEN_BANNERS];
    size_t open_banner_count;
    bool follows_end_banner;
    bool is_ddebug;

    bool has_trace_id;
    bool has_trace_result;
    bool is_in_trace_interval; /* between the last trace point reached and the next */

    const char *trace_scope; /* of the last trace point reached */
    uint64_t trace_point;
    char api_calls[PM4K_MAX_NAME];
    char next_call[PM4K_MAX_NAME]; /* the API call that emitted the next packet, if it is new */
};

static struct section *get_current_section(struct mesa *mesa)
{
    return &mesa->sections[mesa->depth - 1];
}

static bool ends_with_call(const struct section *section, struct pm4k_call_target *callee)
{
    const struct pm4k_buffer *buffer = section->builder.buffer;
    return buffer && pm4k_engine_uses_pm4(buffer->engine) &&
           section->header + 4 == buffer->dwords &&
           pm4k_decode_call_packet(buffer->words + section->header, callee);
}

static void push_section(struct mesa *mesa, const struct pm4k_buffer *prototype)
{
    mesa->sections[mesa->depth++] =
        (struct section){.builder.parser = mesa->parser, .prototype = *prototype};
}

static enum pm4k_status begin_buffer(struct mesa *mesa, struct section *section)
{
    const char *name = section > mesa->sections ? "nested IB"
                       : *mesa->title           ? mesa->title
                                                : nullptr;
    PM4K_TRY(pm4k_builder_begin_buffer(&section->builder, section->prototype.kind, name));
    const struct pm4k_capture *capture = mesa->parser->capture;
    struct pm4k_buffer *buffer = capture->buffers[capture->buffer_count - 1];
    section->prototype.index = buffer->index;
    section->prototype.name = buffer->name;
    section->prototype.words = buffer->words;
    *buffer = section->prototype;
    section->header = section->next_header = 0;
    return PM4K_OK;
}

static struct pm4k_buffer make_callee_prototype(const struct section *section)
{
    return (struct pm4k_buffer){.kind = section->prototype.kind,
                                .engine = section->prototype.engine,
                                .is_unpadded = section->prototype.is_unpadded};
}

static enum pm4k_status add_call_marker(struct mesa *mesa, const struct pm4k_buffer *buffer)
{
    const uint64_t position =
        (uint64_t)buffer->index << 32 | (uint32_t)(buffer->first_offset + buffer->dwords);
    PM4K_TRY(pm4k_parser_add_metadata(mesa->parser, PM4K_METADATA_CALL_MARKER, position,
                                      mesa->next_call, nullptr));
    *mesa->next_call = '\0';
    return PM4K_OK;
}

static enum pm4k_status add_dword(struct mesa *mesa, uint32_t word)
{
    struct section *section = get_current_section(mesa);
    struct pm4k_call_target callee;
    bool is_header =
        !section->builder.buffer || section->builder.buffer->dwords == section->next_header;
    /* The target of a chain packet follows it without a banner. radeonsi prints the last chain
     * packet before it writes its size and flags. */
    if (is_header && ends_with_call(section, &callee) &&
        (callee.is_chain || (section->prototype.is_unpadded && callee.dword_count == 0))) {
        pm4k_builder_end_buffer(&section->builder);
        section->prototype = make_callee_prototype(section);
        pm4k_buffer_set_address(&section->prototype, callee.address);
    }
    if (!section->builder.buffer)
        PM4K_TRY(begin_buffer(mesa, section));
    if (mesa->parser->elision_line)
        PM4K_TRY(pm4k_parser_report_elision(mesa->parser));
    if (*mesa->next_call)
        PM4K_TRY(add_call_marker(mesa, section->builder.buffer));
    if (is_header) {
        section->header = section->next_header;
        section->next_header +=
            pm4k_is_plausible_header(word) ? pm4k_header_get_dword_count(word) : 1;
    }
    mesa->position += mesa->depth == 1;
    return pm4k_builder_append_dword(&section->builder, word);
}

static enum pm4k_status begin_nested(struct mesa *mesa)
{
    if (mesa->depth == MAX_DEPTH)
        return pm4k_fail(mesa->parser->error, PM4K_ERR_LIMIT,
                         "the IB nesting depth exceeds the limit of %d", PM4K_MAX_CALL_DEPTH);
    struct pm4k_buffer prototype = make_callee_prototype(get_current_section(mesa));
    struct pm4k_call_target callee;
    if (ends_with_call(get_current_section(mesa), &callee))
        pm4k_buffer_set_address(&prototype, callee.address);
    push_section(mesa, &prototype);
    return PM4K_OK;
}

static enum pm4k_status end_truncated_section(struct mesa *mesa)
{
    if (mesa->depth == 0)
        return PM4K_OK;
    for (; mesa->depth > 0; mesa->depth--) {
        if (get_current_section(mesa)->builder.buffer)
            get_current_section(mesa)->builder.buffer->has_open_end = true;
        pm4k_builder_end_buffer(&get_current_section(mesa)->builder);
    }
    return pm4k_parser_add_diagnostic(mesa->parser, false,
                                      "%s has no end banner, so it may be truncated",
                                      *mesa->title ? mesa->title : "the IB");
}

/* Mesa's IP names, such as SDMA and VCN_ENC, begin like the kernel's ring names. */
static void set_other_engine(struct pm4k_buffer *buffer, struct pm4k_text ip_name)
{
    char name[PM4K_MAX_NAME];
    pm4k_copy_lower_case(name, ip_name);
    buffer->engine = pm4k_engine_find_by_ring_name(name);
    if (pm4k_engine_uses_pm4(buffer->engine))
        pm4k_buffer_mark_not_pm4(buffer);
}

static enum pm4k_status begin_section(struct mesa *mesa, struct pm4k_text title,
                                      struct pm4k_text remaining)
{
    struct pm4k_pattern_match match;
    struct pm4k_buffer prototype = {.kind = PM4K_BUFFER_IB, .is_unpadded = mesa->is_ddebug};
    struct pm4k_text engine = {remaining.at, remaining.at};
    PM4K_TRY(end_truncated_section(mesa));
    mesa->open_banner_count -= mesa->open_banner_count == MAX_OPEN_BANNERS;
    mesa->open_banners[mesa->open_banner_count++] = pm4k_parser_get_checkpoint(mesa->parser);
    mesa->follows_end_banner = false;
    if (pm4k_starts_with_pattern(remaining, "(dw = %u", &match)) {
        prototype.first_offset = (uint32_t)match.numbers[0];
        prototype.is_unpadded = true;
        engine = title;
    } else if (pm4k_starts_with_pattern(remaining, "- %w", &match) && *match.tokens[0].at != '-') {
        engine = match.tokens[0];
    }
    if (pm4k_starts_with_pattern(engine, "gfx", &match))
        prototype.engine = PM4K_ENGINE_GFX;
    else if (pm4k_starts_with_pattern(engine, "compute", &match))
        prototype.engine = PM4K_ENGINE_COMPUTE;
    else if (engine.at < engine.end && !pm4k_starts_with_pattern(engine, "ib", &match))
        set_other_engine(&prototype, engine);
    /* ddebug prints only the range of an IB that one API call emitted. */
    prototype.has_open_start = mesa->is_ddebug;
    pm4k_copy_text(mesa->title, pm4k_engine_uses_pm4(prototype.engine) ? title : engine);
    mesa->position = prototype.first_offset;
    push_section(mesa, &prototype);
    return PM4K_OK;
}

/* A line does not identify its thread, so none of the overlapping IBs can be recovered. */
static enum pm4k_status skip_interleaved_ibs(struct mesa *mesa, struct pm4k_parser_checkpoint start)
{
    pm4k_parser_roll_back(mesa->parser, start);
    return pm4k_parser_add_diagnostic(
        mesa->parser, true,
        "the log is damaged: several threads or processes printed IBs at the same time, so the "
        "interleaved IBs from line %" PRIu64 " on are skipped; log one thread at a time",
        start.line_number);
}

static enum pm4k_status end_section(struct mesa *mesa, struct pm4k_text remaining)
{
    struct pm4k_pattern_match match;
    const bool was_open = mesa->depth > 0;
    for (; mesa->depth > 0; mesa->depth--)
        pm4k_builder_end_buffer(&get_current_section(mesa)->builder);
    /* Two end banners in a row show that two IBs were being printed at the same time. */
    if (mesa->follows_end_banner && mesa->open_banner_count)
        return skip_interleaved_ibs(mesa, mesa->open_banners[--mesa->open_banner_count]);
    mesa->open_banner_count -= mesa->open_banner_count > 0;
    mesa->follows_end_banner = true;
    if (!was_open || !*mesa->title || !pm4k_starts_with_pattern(remaining, "(dw = %u", &match) ||
        match.numbers[0] == mesa->position)
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(mesa->parser, true,
                                      "the end banner gives dword %" PRIu64
                                      ", but the lines end at dword %" PRIu64,
                                      match.numbers[0], mesa->position);
}

static enum pm4k_status parse_banner(struct mesa *mesa, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    while (line.at < line.end && *line.at == '-')
        line.at++;
    if (pm4k_starts_with_pattern(line, "nested begin", &match) && mesa->depth > 0)
        return begin_nested(mesa);
    if (pm4k_starts_with_pattern(line, "nested end", &match)) {
        if (mesa->depth > 0)
            pm4k_builder_end_buffer(&get_current_section(mesa)->builder);
        mesa->depth -= mesa->depth > 1;
        return PM4K_OK;
    }
    struct pm4k_text remaining = line;
    if (pm4k_search_pattern(&remaining, "begin", &match)) {
        mesa->has_banners = true;
        return begin_section(mesa, (struct pm4k_text){line.at, match.start}, remaining);
    }
    return pm4k_search_pattern(&remaining, "end", &match) ? end_section(mesa, remaining) : PM4K_OK;
}

/* One API call can emit several trace points, so its name applies until the next name. */
static enum pm4k_status end_trace_interval(struct mesa *mesa)
{
    const bool is_known = mesa->is_in_trace_interval && *mesa->api_calls;
    mesa->is_in_trace_interval = false;
    return is_known ? pm4k_parser_add_metadata(mesa->parser, PM4K_METADATA_API_CALL, 0,
                                               mesa->api_calls, mesa->trace_scope)
                    : PM4K_OK;
}

static enum pm4k_status parse_trace_line(struct mesa *mesa, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    if (pm4k_starts_with_pattern(line, "trace point id: %u", &match)) {
        mesa->trace_point = match.numbers[0];
        return end_trace_interval(mesa);
    }
    if (pm4k_starts_with_pattern(line, "!!!!! this is the last trace point", &match)) {
        /* Mesa compares a nested IB with the id of the secondary command buffers. */
        mesa->trace_scope =
            mesa->depth > 1 && mesa->has_trace_result ? PM4K_SECONDARY_SCOPE : nullptr;
        mesa->has_trace_result = mesa->is_in_trace_interval = true;
        /* The heading has the full id, whereas a marker has only its low 16 bits. */
        return mesa->has_trace_id && !mesa->trace_scope
                   ? PM4K_OK
                   : pm4k_parser_add_metadata(mesa->parser, PM4K_METADATA_TRACE_REACHED,
                                              mesa->trace_point, nullptr, mesa->trace_scope);
    }
    if (!mesa->has_trace_result && pm4k_starts_with_pattern(line, "!!!!! this", &match) &&
        pm4k_contains_pattern(line, "was not", &match)) {
        mesa->has_trace_result = true;
        return pm4k_parser_add_metadata(mesa->parser, PM4K_METADATA_TRACE_MISSED, mesa->trace_point,
                                        nullptr, nullptr);
    }
    /* "CmdBindPipeline -> CmdDraw:" names the API calls that emitted the following packets. */
    if (line.end[-1] == ':' && pm4k_starts_with_pattern(line, "cmd", &match)) {
        const char *space = memrchr(line.at, ' ', get_text_size(line));
        pm4k_copy_text(mesa->api_calls, (struct pm4k_text){space ? space : line.at, line.end - 1});
        memcpy(mesa->next_call, mesa->api_calls, sizeof mesa->next_call);
    }
    return PM4K_OK;
}

/* Finds the chip name in "Device name: AMD Radeon RX 5700 XT (radeonsi, navi10, ...)". */
static void parse_device_name(struct pm4k_capture *capture, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    while (!capture->gpu.chip && pm4k_search_pattern(&line, "(", &match)) {
        while (!capture->gpu.chip && pm4k_consume_pattern(&line, "%w,", &match))
            pm4k_set_chip_from_name(capture, match.tokens[0]);
    }
}

/* Removes the directory and the arguments, because metadata is stored in shared .pm4k files. */
static const char *get_program_name(char *command)
{
    command[strcspn(command, " ")] = '\0';
    const char *name = command + strlen(command);
    while (name > command && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}

static enum pm4k_status parse_heading(struct mesa *mesa, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    if (pm4k_starts_with_pattern(line, "trace id: %x", &match)) {
        mesa->has_trace_id = true;
        return pm4k_parser_add_metadata(mesa->parser, PM4K_METADATA_TRACE_REACHED,
                                        (uint32_t)match.numbers[0], nullptr, nullptr);
    }
    if (mesa->is_ddebug && pm4k_starts_with_pattern(line, "draw_info:", &match)) {
        strcpy(mesa->next_call, "draw_vbo");
    } else if (mesa->is_ddebug && pm4k_starts_with_pattern(line, "launch_grid:", &match)) {
        strcpy(mesa->next_call, "launch_grid");
    } else if (pm4k_consume_pattern(&line, "device name:", &match)) {
        parse_device_name(mesa->parser->capture, line);
    } else if (pm4k_starts_with_pattern(line, "driver vendor:", &match)) {
        mesa->is_ddebug = true;
    } else if (!mesa->has_banners && pm4k_consume_pattern(&line, "command:", &match)) {
        char command[PM4K_MAX_NAME];
        pm4k_copy_text(command, line);
        return pm4k_parser_add_metadata(mesa->parser, PM4K_METADATA_PROCESS, 0,
                                        get_program_name(command), nullptr);
    }
    return PM4K_OK;
}

/* Begins a section without a banner at the first line that has Mesa's packet or register syntax. */
static enum pm4k_status begin_excerpt(struct mesa *mesa, uint32_t word, struct pm4k_text remaining)
{
    struct pm4k_pattern_match match;
    if (!(pm4k_is_plausible_header(word) && pm4k_starts_with_pattern(remaining, "%w:%$", &match)) &&
        !pm4k_starts_with_pattern(remaining, "%w <- ", &match))
        return mesa->is_ddebug ? PM4K_OK : pm4k_parser_skip_line(mesa->parser);
    *mesa->title = '\0';
    push_section(mesa, &(struct pm4k_buffer){
                           .kind = PM4K_BUFFER_IB, .has_open_start = true, .is_unpadded = true});
    return add_dword(mesa, word);
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct mesa *mesa = context;
    uint32_t word;
    /* Another thread can print a banner in the middle of a line. */
    if (line.end[-1] == '-' && mesa->open_banner_count) {
        const char *banner = memmem(line.at, get_text_size(line), "------------------ ", 19);
        line.at = banner ? banner : line.at;
    }
    while (get_text_size(line) > 8 && memcmp(line.at, "        ", 8) == 0)
        line.at += 8;
    skip_blanks(&line);
    if (consume_dword(&line, &word))
        return mesa->depth > 0 ? add_dword(mesa, word) : begin_excerpt(mesa, word, line);
    if (get_text_size(line) > 8 && memcmp(line.at, "---", 3) == 0)
        return parse_banner(mesa, line);
    if (mesa->depth == 0)
        return parse_heading(mesa, line);
    char first = to_lower_ascii(*line.at);
    if (get_digit_value(first) == PM4K_NOT_ALNUM)
        pm4k_parser_check_elision(mesa->parser, line);
    return first == 't' || first == '!' || first == 'c' ? parse_trace_line(mesa, line) : PM4K_OK;
}

static bool has_error(const struct pm4k_capture *capture)
{
    for (size_t i = 0; i < capture->diagnostics.count; i++)
        if (capture->diagnostics.items[i].severity == PM4K_ERROR)
            return true;
    return false;
}

enum pm4k_status pm4k_read_mesa(struct pm4k_capture_parser *parser)
{
    struct mesa mesa = {.parser = parser};
    PM4K_TRY(pm4k_parser_read_lines(parser, parse_line, &mesa));
    PM4K_TRY(end_truncated_section(&mesa));
    PM4K_TRY(end_trace_interval(&mesa));
    if (mesa.has_banners && !parser->capture->buffer_count && !has_error(parser->capture))
        return pm4k_fail(parser->error, PM4K_ERR_FORMAT,
                         "no dwords between Mesa's banners; old Mesa versions print only names");
    return PM4K_OK;
}
