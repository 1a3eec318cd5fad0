/* Detects the self-describing SPM formats. */
#include "recording_formats.h"
#include "formats/base/bits.h"
#include "formats/base/io/input.h"
#include "formats/model/counters/timestamp_stats.h"
#include "formats/read/spm/descriptor.h"

static const struct container_format container_formats[] = {
    {PM4K_RECORDING_PACK, pm4k_is_pack, pm4k_read_packed_recording},
    {PM4K_RECORDING_RGP, pm4k_is_rgp, pm4k_read_rgp},
    {PM4K_RECORDING_ROCPROF, pm4k_is_rocprof, pm4k_read_rocprof},
};

const struct container_format *pm4k_detect_container_format(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < PM4K_COUNT(container_formats); i++)
        if (container_formats[i].matches_header(head, size))
            return &container_formats[i];
    return nullptr;
}

const struct container_format *pm4k_find_container_format(enum pm4k_recording_format format)
{
    for (size_t i = 0; i < PM4K_COUNT(container_formats); i++)
        if (container_formats[i].format == format)
            return &container_formats[i];
    return nullptr;
}

static bool has_sample_timestamps(const uint8_t *head, size_t size)
{
    return pm4k_detect_sample_size(head, size, true) != 0;
}

enum pm4k_status pm4k_recording_peek_head(struct pm4k_input *input, const uint8_t **head,
                                          size_t *size, struct pm4k_error *error)
{
    /* The low half of the first timestamp can equal a zstd or gzip magic number. */
    pm4k_input_reject_compression_if(input, has_sample_timestamps);
    return pm4k_input_peek(input, RECORDING_HEAD_SIZE, head, size, error);
}

enum pm4k_status pm4k_recording_detect_format(struct pm4k_input *input, const char **name,
                                              struct pm4k_error *error)
{
    const uint8_t *head;
    size_t size;
    PM4K_TRY(pm4k_recording_peek_head(input, &head, &size, error));
    const struct container_format *container = pm4k_detect_container_format(head, size);
    *name = nullptr;
    if (container || pm4k_is_descriptor(head, size))
        *name = pm4k_recording_get_format_name(container ? container->format
                                                         : PM4K_RECORDING_ALLOCATION);
    return PM4K_OK;
}
