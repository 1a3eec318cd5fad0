/* Constants and field descriptors of the .pm4k container. docs/reference/pm4k.md is the
 * specification. Stored files depend on these values: add, but never change or remove. */
#ifndef PM4KIT_FORMATS_PACK_FORMAT_H
#define PM4KIT_FORMATS_PACK_FORMAT_H

#include "formats/base/bits.h"

#include <pm4kit/api.h>

#define PACK_MAGIC "\x89PM4K\r\n\x1a"

/* The file next to extracted samples that contains their recording with empty tracks. */
#define PACK_LAYOUT_FILE "layout.pm4k"

constexpr size_t PACK_MAGIC_SIZE = 8;
constexpr unsigned PACK_VERSION = 2; /* a superset of version 1 */
constexpr size_t PACK_MAX_BLOCK_SIZE = 1 << 20;
constexpr size_t PACK_MAX_RECORD_SIZE =
    16 << 20; /* also the maximum size of an arranged data record */
constexpr size_t PACK_MAX_READAHEAD =
    32 << 20; /* compressed bytes of one channel that a reader must buffer */
constexpr unsigned PACK_MAX_WINDOW_LOG = 23;

/* Memory is stored in pages, which are numbered from 1. */
constexpr size_t PACK_PAGE_SIZE = 4096;
constexpr uint32_t PACK_ZERO_PAGE = 0;

/* A block contains data of one of two zstd streams, or marks the end. Records and data are separate
 * streams, because interleaved records would break zstd's matches in the data. */
enum pack_channel { PACK_RECORDS, PACK_DATA, PACK_END };

/* A block header is a dword with the channel in the top byte and the payload size below it. */
constexpr unsigned PACK_CHANNEL_SHIFT = 24;

/* The byte order of a data record. All but PACK_PLAIN treat the data as rows of u16. */
enum pack_arrangement { PACK_PLAIN, PACK_PLANES, PACK_DELTAS, PACK_ARRANGEMENT_COUNT };

enum pack_type {
    PACK_UNSIGNED,
    PACK_SIGNED,
    PACK_BOOL,
    PACK_TEXT,    /* a malloc'd string, or null */
    PACK_CHARS,   /* a string in a char array */
    PACK_ENUM,    /* an enum, stored as one of `enum_names` */
    PACK_CHIP,    /* by name */
    PACK_CHIP_SET /* as a list of names */
};

/* Maps a struct member to a record key. A member that is zero is omitted. */
struct pack_field {
    const char *key; /* null ends a table */
    enum pack_type type;
    size_t offset;
    size_t size;
    size_t presence_offset; /* 1 + the offset of a bool that is true if the member is set; or 0 */
    const char *const *enum_names;
    size_t enum_name_count;
};

#define PACK_MEMBER(owner, member, name, kind)                               \
    .key = (name), .type = (kind), .offset = offsetof(struct owner, member), \
    .size = sizeof(typeof(((struct owner *)0)->member))
#define PACK_IF(owner, member) .presence_offset = 1 + offsetof(struct owner, member)
#define PACK_ENUM_NAMES(list) .enum_names = (list), .enum_name_count = PM4K_COUNT(list)

#endif
