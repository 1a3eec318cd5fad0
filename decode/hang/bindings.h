/* Transfers the results of the draw inspector to a hang. */
#ifndef PM4KIT_DECODE_HANG_BINDINGS_H
#define PM4KIT_DECODE_HANG_BINDINGS_H

#include "decode/draws/draws.h"

#include <pm4kit/decode/hang.h>

void pm4k_hang_copy_shaders(struct pm4k_hang_draw *result, const struct draw *draw,
                            const struct pm4k_state *state, const struct pm4k_chip *chip);

/* Offers the targets, indices, code and descriptors of `draw` as the fault's resource. */
void pm4k_hang_offer_bindings(struct pm4k_hang *hang, const struct draw *draw,
                              const struct pm4k_packet *packet);

#endif
