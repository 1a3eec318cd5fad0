/* The readers of the attachments to a hang report that other formats do not cover. */
#ifndef PM4KIT_FORMATS_READ_INCIDENT_READERS_H
#define PM4KIT_FORMATS_READ_INCIDENT_READERS_H

#include "formats/read/capture/readers.h"

pm4k_capture_reader pm4k_read_kernel_log, pm4k_read_radeon_ring, pm4k_read_radv_info,
    pm4k_read_umr_waves;

/* Returns one of these formats, or PM4K_CAPTURE_FORMAT_COUNT. */
enum pm4k_capture_format pm4k_detect_incident_format(const struct pm4k_capture_parser *parser);

/* Reads a text input with `read`. If its head has a kernel message, also stores the incidents in
 * its lines. A text in which the listing reader finds only those becomes a kernel log. */
enum pm4k_status pm4k_read_with_kernel_log(struct pm4k_capture_parser *parser,
                                           pm4k_capture_reader *read);

#endif
