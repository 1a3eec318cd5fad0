/* Writes the list of draws, or one draw in full. */
#include "writer.h"

#include "formats/base/io/output.h"

#include <pm4kit/decode/draws.h>

#include <inttypes.h>

static const struct pm4k_draw_options default_options;

enum pm4k_status pm4k_write_draw_list(struct pm4k_output *output, struct pm4k_walker *walker,
                                      const struct pm4k_draw_options *options,
                                      struct pm4k_error *error)
{
    [[gnu::cleanup(pm4k_draw_cursor_release)]] struct draw_cursor cursor = {};
    options = options ? options : &default_options;
    const bool is_json = options->format == PM4K_FORMAT_JSON;
    PM4K_TRY(pm4k_draw_cursor_init(&cursor, walker, error));
    if (!is_json)
        pm4k_write_draw_heading(output, cursor.capture);
    while (!pm4k_output_has_failed(output)) {
        PM4K_TRY(pm4k_draw_cursor_next(&cursor, error));
        if (!cursor.draw)
            break;
        if (is_json)
            pm4k_write_draw_json(output, &cursor, nullptr, options->file);
        else
            pm4k_write_draw_row(output, &cursor);
    }
    if (!is_json && !cursor.pass_count)
        pm4k_output_string(output, "no draws or dispatches\n");
    return PM4K_OK;
}

static enum pm4k_status seek_draw(struct draw_cursor *cursor, uint64_t draw_index,
                                  struct pm4k_error *error)
{
    for (uint64_t count = 0;; count++) {
        PM4K_TRY(pm4k_draw_cursor_next(cursor, error));
        if (!cursor->draw && !count)
            return pm4k_fail(error, PM4K_ERR_INVALID, "the capture has no draw or dispatch");
        if (!cursor->draw)
            return pm4k_fail(error, PM4K_ERR_INVALID,
                             "draw index %" PRIu64
                             " is out of range; draws and dispatches are numbered 0 to %" PRIu64,
                             draw_index, count - 1);
        if (count == draw_index)
            return pm4k_inspect_draw(cursor->inspector, &cursor->site, true, &cursor->draw, error);
    }
}

enum pm4k_status pm4k_write_draw(struct pm4k_output *output, struct pm4k_walker *walker,
                                 uint64_t draw_index, const struct pm4k_draw_options *options,
                                 struct pm4k_error *error)
{
    [[gnu::cleanup(pm4k_draw_cursor_release)]] struct draw_cursor cursor = {};
    [[gnu::cleanup(pm4k_listing_release)]] struct listing listing = {};
    options = options ? options : &default_options;
    PM4K_TRY(pm4k_draw_cursor_init(&cursor, walker, error));
    PM4K_TRY(seek_draw(&cursor, draw_index, error));
    for (size_t i = 0; i < cursor.draw->shader_count; i++)
        if (!pm4k_listing_add(&listing, &cursor.step.batch->gpu, &cursor.draw->shaders[i]))
            return pm4k_fail_memory(error);
    if (pm4k_listing_disassemble(&listing, options->llvm_library, options->disassembly_error) ==
        PM4K_ERR_MEMORY)
        return pm4k_fail_memory(error);
    if (options->format == PM4K_FORMAT_JSON)
        pm4k_write_draw_json(output, &cursor, &listing, options->file);
    else
        pm4k_write_draw_text(output, &cursor, &listing);
    return PM4K_OK;
}
