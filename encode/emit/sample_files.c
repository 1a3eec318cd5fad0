/* Recognizes the files of a directory that contain recorded counter data. */
#include "sample_files.h"
#include "formats/base/bits.h"
#include "formats/base/io/input.h"
#include "formats/base/text.h"

#include <pm4kit/packet.h>

#include <sys/stat.h>

constexpr size_t PROBE_SIZE = 4096;

static bool matches_any(const char *name, const char *const *globs, size_t glob_count)
{
    for (size_t i = 0; i < glob_count; i++)
        if (pm4k_glob_matches(globs[i], name))
            return true;
    return false;
}

/* Returns true if `bytes` is a sequence of type-3 packets. Only the last packet of a full probe may
 * be incomplete. */
static bool is_packet_stream(const uint8_t *bytes, size_t size)
{
    size_t offset = 0;
    size_t packet_count = 0;
    for (; offset + sizeof(uint32_t) <= size; packet_count++) {
        uint32_t header = pm4k_load_le32(bytes + offset);
        if ((header & (0xC0000000U | PM4K_HEADER_RESERVED)) != 0xC0000000U)
            return false;
        offset += sizeof(uint32_t) * pm4k_header_get_dword_count(header);
    }
    return offset == size || (size == PROBE_SIZE && packet_count > 1);
}

enum pm4k_status pm4k_file_contains_samples(const char *path, const char *name, bool *is_samples,
                                            struct pm4k_error *error)
{
    static const char *const sample_globs[] = {"spm_buffer_*", "spm_dump_*"};
    static const char *const binary_globs[] = {"*.bin",   "*.bin.*", "*.raw",
                                               "*.raw.*", "*.dat",   "*.dat.*"};
    *is_samples = matches_any(name, sample_globs, PM4K_COUNT(sample_globs));
    struct stat file_status;
    if (*is_samples || !matches_any(name, binary_globs, PM4K_COUNT(binary_globs)) ||
        stat(path, &file_status) != 0 || !S_ISREG(file_status.st_mode))
        return PM4K_OK;

    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = nullptr;
    const uint8_t *bytes = nullptr;
    size_t size = 0;
    enum pm4k_status status = pm4k_input_open(path, &input, error);
    if (status == PM4K_OK)
        status = pm4k_input_peek(input, PROBE_SIZE, &bytes, &size, error);
    /* An unreadable file may contain samples too. */
    *is_samples = status != PM4K_OK || !is_packet_stream(bytes, pm4k_min(size, PROBE_SIZE));
    return status == PM4K_ERR_MEMORY ? status : PM4K_OK;
}
