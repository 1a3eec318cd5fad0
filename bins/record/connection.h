/* The preload library's connection to pm4-record. The caller serializes all calls. */
#ifndef PM4KIT_BINS_RECORD_CONNECTION_H
#define PM4KIT_BINS_RECORD_CONNECTION_H

#include <stddef.h>

/* Connects on first use. After a failure, prints one message and returns false from then on. */
bool connection_send(const void *bytes, size_t size);
bool connection_receive(void *bytes, size_t size);

/* Closes the socket that a child process has inherited, so that the child opens its own. */
void connection_reset(void);

#endif
