/* The readers of the self-describing SPM formats, and the table that detects them. */
#ifndef PM4KIT_FORMATS_READ_RECORDING_FORMATS_H
#define PM4KIT_FORMATS_READ_RECORDING_FORMATS_H

#include "formats/model/counters/recording.h"
#include "formats/pack/open.h"

/* The number of leading bytes from which the format is detected. */
constexpr size_t RECORDING_HEAD_SIZE = 64 << 10;

/* Fills an empty recording. `options->max_size` is not 0. A reader that streams from `*input`
 * takes ownership of it and sets it to null. Errors do not name the file. */
typedef enum pm4k_status recording_reader(struct pm4k_input **input,
                                          const struct pm4k_recording_options *options,
                                          struct pm4k_recording *recording,
                                          struct pm4k_error *error);

struct container_format {
    enum pm4k_recording_format format;
    bool (*matches_header)(const uint8_t *head, size_t size);
    recording_reader *read;
};

/* Both return null if no self-describing format matches. */
const struct container_format *pm4k_detect_container_format(const uint8_t *head, size_t size);
const struct container_format *pm4k_find_container_format(enum pm4k_recording_format format);

/* Returns the first RECORDING_HEAD_SIZE bytes of an unread input, without consuming them. */
enum pm4k_status pm4k_recording_peek_head(struct pm4k_input *input, const uint8_t **head,
                                          size_t *size, struct pm4k_error *error);

/* Sets `*name` to the format of an input that needs no separate layout ("pm4k", "rgp", "rocprofv3"
 * or "allocation"), or else to null. Consumes no input. */
enum pm4k_status pm4k_recording_detect_format(struct pm4k_input *input, const char **name,
                                              struct pm4k_error *error);

bool pm4k_is_rgp(const uint8_t *head, size_t size);
bool pm4k_is_rocprof(const uint8_t *head, size_t size);
recording_reader pm4k_read_packed_recording;
recording_reader pm4k_read_rgp;
recording_reader pm4k_read_rocprof;

#endif
