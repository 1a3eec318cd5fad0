/* Include this first in a file with a loop over tokens or events. GCC otherwise reads adjacent
 * members with one vector load, which stalls when separate stores have just written them. */
#ifndef PM4KIT_DECODE_TRACE_NO_VECTORIZE_H
#define PM4KIT_DECODE_TRACE_NO_VECTORIZE_H

#ifndef __clang__
#pragma GCC optimize("no-tree-slp-vectorize")
#endif

#endif
