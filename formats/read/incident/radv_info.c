/* Reads the files of RADV's hang directory that contain no packets: gpu_info.log, vm_fault.log,
 * addr_binding_report.log and bo_history.log (radv_debug.c). */
#include "formats/read/capture/text.h"
#include "readers.h"

#include <inttypes.h>
#include <stdio.h>

/* `remainder_text` follows the address range. */
static enum pm4k_status parse_allocation(struct pm4k_capture_parser *parser, uint64_t start,
                                         uint64_t end, struct pm4k_text remainder_text)
{
    struct pm4k_pattern_match match;
    char name[2 * PM4K_MAX_NAME] = "buffer object";
    bool is_freed;
    if (pm4k_starts_with_pattern(remainder_text,
                                 "binding_type=%w, object_type=vk_object_type_%w, object_handle=%x",
                                 &match)) {
        char type[PM4K_MAX_NAME];
        pm4k_copy_lower_case(type, match.tokens[1]);
        for (char *at = type; (at = strchr(at, '_'));)
            *at = ' ';
        snprintf(name, sizeof name, "Vulkan %s 0x%" PRIx64, type, match.numbers[0]);
        is_freed = to_lower_ascii(*match.tokens[0].at) == 'u';
    } else if (pm4k_starts_with_pattern(remainder_text, "destroyed=%u", &match)) {
        is_freed = match.numbers[0];
    } else {
        return pm4k_parser_skip_line(parser);
    }
    PM4K_TRY(pm4k_parser_add_metadata(
        parser, is_freed ? PM4K_METADATA_RELEASE : PM4K_METADATA_ALLOCATION, start, name, nullptr));
    return pm4k_parser_add_metadata(parser, PM4K_METADATA_RANGE_END, end, nullptr, nullptr);
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct pm4k_capture_parser *parser = context;
    struct pm4k_capture *capture = parser->capture;
    struct pm4k_pattern_match match;
    const uint64_t *numbers = match.numbers;
    if (pm4k_consume_pattern(&line, "timestamp=%u, va=%x-%x,", &match))
        return parse_allocation(parser, numbers[1], numbers[2], line);
    if (pm4k_starts_with_pattern(line, "failing vm page: %x", &match))
        return pm4k_parser_add_metadata(parser, PM4K_METADATA_FAULT_ADDRESS, numbers[0], "gfxhub",
                                        nullptr);
    if (pm4k_starts_with_pattern(line, "%w: %x%$", &match) &&
        pm4k_contains_pattern(line, "protection_fault_status: %x",
                              &(struct pm4k_pattern_match){})) {
        char name[PM4K_MAX_NAME];
        pm4k_copy_text(name, match.tokens[0]);
        PM4K_TRY(
            pm4k_parser_add_metadata(parser, PM4K_METADATA_REGISTER, numbers[0], name, nullptr));
        return pm4k_parser_add_metadata(parser, PM4K_METADATA_FAULT_STATUS, numbers[0], "gfxhub",
                                        nullptr);
    }
    if (pm4k_starts_with_pattern(line, "name = %w%$", &match))
        pm4k_set_chip_from_name(capture, match.tokens[0]);
    else if (!capture->gpu.chip && pm4k_starts_with_pattern(line, "pci_id = %x", &match) &&
             pm4k_chip_find_by_pci_id((unsigned)numbers[0]))
        pm4k_capture_set_chip(capture, pm4k_chip_find_by_pci_id((unsigned)numbers[0]));
    else if (pm4k_contains_pattern(line, "(drm %u.%u.%u / %w)", &match)) {
        char release[PM4K_MAX_NAME];
        pm4k_copy_text(release, match.tokens[0]);
        return pm4k_parser_add_metadata(parser, PM4K_METADATA_KERNEL, 0, release, nullptr);
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_read_radv_info(struct pm4k_capture_parser *parser)
{
    PM4K_TRY(pm4k_parser_read_lines(parser, parse_line, parser));
    if (parser->capture->metadata_count || !parser->capture->gpu.chip)
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(parser, false, "RADV's device information names the chip %s",
                                      parser->capture->gpu.chip->name);
}
