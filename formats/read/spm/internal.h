/* Internal interfaces of the readers for samples in the hardware's layout. */
#ifndef PM4KIT_FORMATS_READ_SPM_INTERNAL_H
#define PM4KIT_FORMATS_READ_SPM_INTERNAL_H

#include "descriptor.h"
#include "directory.h"
#include "formats/base/error.h"
#include "formats/model/counters/recording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The size of the header that KFD and RADV write before the samples. */
constexpr int BUFFER_HEADER_SIZE = 32;

static inline bool is_all_zero(const uint8_t *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* The layouts from the descriptor, the setup stream and the config. Each may be null. */
struct layout_sources {
    struct pm4k_layout *descriptor[2]; /* remaining candidates, by enum pm4k_descriptor_layout */
    bool had_two_candidates;
    struct pm4k_layout *stream;
    struct pm4k_layout *config;
    const struct pm4k_plan *stream_plan;
    const struct pm4k_plan *config_plan;
};

/* Parses a descriptor in the layout that `options` select, or else in each plausible layout. */
enum pm4k_status pm4k_descriptor_parse_candidates(const uint8_t *bytes, size_t size,
                                                  const struct pm4k_recording_options *options,
                                                  struct layout_sources *sources,
                                                  struct pm4k_error *error);

/* Returns true if two columns start at the same word. */
bool pm4k_layout_has_overlap(const struct pm4k_layout *layout);

/* Adds the layouts of the stream and the config, and discards the descriptor candidate that
 * contradicts them. Call it after parsing the descriptor. */
enum pm4k_status pm4k_layout_sources_add_plans(struct layout_sources *sources,
                                               const struct pm4k_recording_options *options,
                                               struct pm4k_error *error);

/* Returns the layout that defines the positions, or null. All candidates have one sample size. */
const struct pm4k_layout *pm4k_layout_sources_get_primary(const struct layout_sources *sources);

/* Adds the counters to the recording. The data has `xcc_count` XCCs, or at least that many if
 * `is_lower_bound`. */
enum pm4k_status pm4k_layout_sources_apply(struct layout_sources *sources, uint32_t xcc_count,
                                           bool is_lower_bound, struct pm4k_recording *recording,
                                           struct pm4k_error *error);
void pm4k_layout_sources_release(struct layout_sources *sources);

/* `plan` is the source of the events in `layout`, or null if the layout has no events. */
enum pm4k_status pm4k_add_layout_counters(struct pm4k_recording *recording,
                                          const struct pm4k_layout *layout,
                                          const struct pm4k_plan *plan, struct pm4k_error *error);
enum pm4k_status pm4k_diagnose_builder_bugs(struct pm4k_recording *recording,
                                            const struct pm4k_layout *layout,
                                            const struct pm4k_plan *plan, struct pm4k_error *error);

/* A random-access input: a regular file, or else a copy of the input in memory. */
struct seekable_input {
    struct pm4k_input *input;
    uint8_t *bytes;
    uint64_t size;
    size_t reference_count;
};

/* Takes ownership of `input`. Reports corrupt compressed data as a diagnostic of `recording`. */
enum pm4k_status pm4k_seekable_input_new(struct pm4k_input *input, uint64_t max_size,
                                         struct pm4k_recording *recording,
                                         struct seekable_input **seekable,
                                         struct pm4k_error *error);
enum pm4k_status pm4k_seekable_input_read(const struct seekable_input *seekable, uint64_t offset,
                                          void *buffer, size_t size, struct pm4k_error *error);
void pm4k_seekable_input_release(struct seekable_input *seekable);

/* Inserts a byte range into a track that consists of such ranges, sorted by first timestamp. */
enum pm4k_status pm4k_track_add_range(struct pm4k_track *track, struct seekable_input *seekable,
                                      uint64_t start, uint64_t size, struct pm4k_error *error);

/* Returns `size` without the trailing all-zero samples, which a saved buffer has if it is not full.
 */
size_t pm4k_count_written_bytes(const uint8_t *head, size_t size, uint32_t sample_size);

/* Return true if `head` is the driver's header, followed by samples of the expected size. */
bool pm4k_is_driver_buffer(const uint8_t *head, size_t size, uint32_t sample_size);
bool pm4k_is_radv_ring(const uint8_t *head, size_t size, const struct pm4k_recording *recording);

/* These add tracks to a recording whose sample size is set. `*xcc_count` is the layout's XCC count
 * or 0 on entry, and the file's on return. */
enum pm4k_status pm4k_read_driver_buffer(struct seekable_input *input, bool is_allocation,
                                         uint32_t *xcc_count, struct pm4k_recording *recording,
                                         struct pm4k_error *error);
enum pm4k_status pm4k_read_radv_ring(struct seekable_input *input, struct pm4k_track *track,
                                     struct pm4k_recording *recording, struct pm4k_error *error);

bool pm4k_is_text_dump(const uint8_t *head, size_t size);

/* Takes ownership of `input`. */
enum pm4k_status pm4k_read_text_dump(struct pm4k_input *input, struct pm4k_track *track,
                                     struct pm4k_error *error);

/* Fills an empty recording from `directory->layout_path` and the sample files. */
enum pm4k_status pm4k_read_extracted(const struct sample_directory *directory,
                                     const struct pm4k_recording_options *options,
                                     struct pm4k_recording *recording, struct pm4k_error *error);

#endif
