/* All of pm4kit-encode: configs to plans, plans to streams, the assembler, event encoding. */
#ifndef PM4KIT_ENCODE_H
#define PM4KIT_ENCODE_H

#include <pm4kit/encode/assembler.h>
#include <pm4kit/encode/events.h>
#include <pm4kit/encode/packet_builder.h>
#include <pm4kit/encode/planner.h>

#endif
