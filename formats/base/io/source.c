#include "source.h"

#include "formats/base/error.h"
#include "formats/base/vector.h"

enum pm4k_status pm4k_source_read_all(const struct pm4k_source *source, uint64_t max_size,
                                      void **data, size_t *size, struct pm4k_error *error)
{
    size_t capacity = *size;
    for (;;) {
        size_t chunk_size = *size / 2 + 0x10000;
        if (*size > max_size)
            return pm4k_fail_max_size(error, max_size);
        if (chunk_size > max_size - *size)
            chunk_size = (size_t)(max_size - *size) + 1;
        if (!pm4k_reserve((void *)data, &capacity, *size + chunk_size + 1, 1))
            return pm4k_fail_memory(error);
        size_t bytes_read = 0;
        enum pm4k_status status =
            source->read(source->context, (char *)*data + *size, chunk_size, &bytes_read, error);
        *size += bytes_read;
        ((char *)*data)[*size] = '\0';
        if (status != PM4K_OK || bytes_read < chunk_size)
            return status;
    }
}
