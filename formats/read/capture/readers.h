/* The probe and read functions of the capture formats, which capture_formats.c registers. */
#ifndef PM4KIT_FORMATS_READ_CAPTURE_READERS_H
#define PM4KIT_FORMATS_READ_CAPTURE_READERS_H

#include "parser.h"

/* Reads `parser->input` into `parser->capture`. */
typedef enum pm4k_status pm4k_capture_reader(struct pm4k_capture_parser *parser);

bool pm4k_probe_pack(const struct pm4k_input_head *head);
bool pm4k_probe_ring(const struct pm4k_input_head *head);
bool pm4k_probe_pal(const struct pm4k_input_head *head);
bool pm4k_probe_assembler_source(const struct pm4k_input_head *head);
enum pm4k_status pm4k_probe_json(const struct pm4k_capture_parser *parser, bool *is_json);

pm4k_capture_reader pm4k_read_aqlprofile, pm4k_read_assembler_source, pm4k_read_devcoredump,
    pm4k_read_json, pm4k_read_kfd, pm4k_read_hexdump, pm4k_read_mesa, pm4k_read_packed_captures,
    pm4k_read_pal, pm4k_read_pal_text, pm4k_read_raw, pm4k_read_ring, pm4k_read_umr,
    pm4k_read_umr_old, pm4k_read_umr_test_log;

#endif
