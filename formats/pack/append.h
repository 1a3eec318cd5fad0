/* Extends the last capture of a packer record by record, so that it need not fit in memory.
 * pm4k_packer_finish returns any failure of these calls. */
#ifndef PM4KIT_FORMATS_PACK_APPEND_H
#define PM4KIT_FORMATS_PACK_APPEND_H

#include <pm4kit/write/pack.h>

void pm4k_packer_append_queue(struct pm4k_packer *packer, const struct pm4k_queue *queue);
void pm4k_packer_append_submission(struct pm4k_packer *packer,
                                   const struct pm4k_submission *submission);
void pm4k_packer_append_mapping(struct pm4k_packer *packer, const struct pm4k_mapping *mapping);

/* The buffer belongs to the last submission. `gpu` is that of its capture. */
void pm4k_packer_append_buffer(struct pm4k_packer *packer, struct pm4k_gpu gpu,
                               const struct pm4k_buffer *buffer);
void pm4k_packer_append_note(struct pm4k_packer *packer, const struct pm4k_diagnostic *note);

#endif
