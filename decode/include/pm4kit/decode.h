/* All of pm4kit-decode: packets, state, recovered plans, samples, diffs, rules, hangs. */
#ifndef PM4KIT_DECODE_H
#define PM4KIT_DECODE_H

#include <pm4kit/decode/capture.h>
#include <pm4kit/decode/diff.h>
#include <pm4kit/decode/draws.h>
#include <pm4kit/decode/dump.h>
#include <pm4kit/decode/events.h>
#include <pm4kit/decode/hang.h>
#include <pm4kit/decode/plan_diff.h>
#include <pm4kit/decode/recover.h>
#include <pm4kit/decode/replay.h>
#include <pm4kit/decode/sample_diff.h>
#include <pm4kit/decode/samples.h>
#include <pm4kit/decode/scan.h>
#include <pm4kit/decode/state.h>
#include <pm4kit/decode/trace.h>
#include <pm4kit/decode/validate.h>
#include <pm4kit/decode/walker.h>

#endif
