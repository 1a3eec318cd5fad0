/* Identifies the engine and the IP version of a stream from its content. */
#ifndef PM4KIT_FORMATS_MODEL_DETECT_ENGINE_H
#define PM4KIT_FORMATS_MODEL_DETECT_ENGINE_H

#include <pm4kit/capture.h>

struct pm4k_engine_match {
    /* PM4K_ENGINE_UNKNOWN for PM4, whose engine depends on the chip, and if no engine matches. */
    enum pm4k_engine engine;
    uint64_t packet_count; /* plausible packets in the examined prefix; 1 for a signature */
    uint64_t invalid_dword_count;
};

/* Identifies the engine of the stream that starts with `bytes`. */
struct pm4k_engine_match pm4k_detect_engine(const void *bytes, size_t size);

/* For a buffer that its source only shows not to be PM4. Inference may then identify its engine. */
static inline void pm4k_buffer_mark_not_pm4(struct pm4k_buffer *buffer)
{
    buffer->engine = PM4K_ENGINE_OTHER;
    buffer->engine_inferred = true;
}

/* Infers the version of `engine`, which must have packet sets, from the buffers that run on it.
 * Also infers the chip if the capture has none. */
void pm4k_detect_ip_version(struct pm4k_capture *capture, enum pm4k_engine engine);

#endif
