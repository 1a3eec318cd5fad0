/* Stream features (opcodes, lengths and registers) from which the chip and engine are inferred. */
#ifndef PM4KIT_DECODE_STREAM_FEATURES_H
#define PM4KIT_DECODE_STREAM_FEATURES_H

#include <pm4kit/packet.h>

constexpr unsigned MAX_SCANNED_DWORDS = 1 << 20; /* by the inference */

struct stream_features;

/* Returns null if allocation fails. The caller releases the result with free(). */
struct stream_features *pm4k_features_new(void);

void pm4k_features_add_packets(struct stream_features *features, const struct pm4k_packet *packets,
                               size_t count);

/* A faster variant that skips packets with the same header and register offset as an earlier
 * one. */
void pm4k_features_add_unique_packets(struct stream_features *features,
                                      const struct pm4k_packet *packets, size_t count);

/* Sets the best-matching chip and the candidate chips of `gpu`. */
void pm4k_features_detect_chip(const struct stream_features *features, struct pm4k_gpu *gpu);

/* Returns the only engine that accepts `code` with a length in `length_mask`, or
 * PM4K_ENGINE_UNKNOWN if both or neither do. */
enum pm4k_engine pm4k_get_required_engine(const struct pm4k_chip *chip, unsigned code,
                                          uint32_t length_mask);

/* Sets `error` if `features` contradicts the inferred chip or engine of `gpu`. */
void pm4k_features_check_inference(const struct stream_features *features,
                                   const struct pm4k_gpu *gpu, struct pm4k_error *error);

static inline uint32_t get_length_bit(uint32_t dword_count)
{
    return 1U << (dword_count < 31 ? dword_count : 31);
}

#endif
