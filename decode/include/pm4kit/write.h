/* Model to files: every writer in pm4kit-formats. */
#ifndef PM4KIT_WRITE_H
#define PM4KIT_WRITE_H

#include <pm4kit/decode/diff.h>
#include <pm4kit/decode/dump.h>
#include <pm4kit/decode/findings.h>
#include <pm4kit/decode/hang.h>
#include <pm4kit/decode/plan_diff.h>
#include <pm4kit/decode/state.h>
#include <pm4kit/decode/trace.h>
#include <pm4kit/write/output.h>
#include <pm4kit/write/pack.h>
#include <pm4kit/write/plan.h>
#include <pm4kit/write/samples.h>

#endif
