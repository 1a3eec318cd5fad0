/* The memory writes of the PM4 packets whose selector fields the role table cannot express. */
#ifndef PM4KIT_FORMATS_MODEL_TRANSFERS_PM4_H
#define PM4KIT_FORMATS_MODEL_TRANSFERS_PM4_H

#include <pm4kit/packet.h>

/* Returns false if the roles of the fields describe the packet. Otherwise fills `transfer`, whose
 * size is 0 if the packet writes no memory. */
bool pm4k_pm4_decode_transfer(const struct pm4k_packet *packet, struct pm4k_transfer *transfer);

#endif
