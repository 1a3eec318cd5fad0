/* Reads AMDGPU code objects with libelf. Source: LLVM's AMDGPUUsage.rst. */
#include "code_object.h"

#include "formats/base/bits.h"

#include <errno.h>
#include <gelf.h>

/* EF_AMDGPU_MACH. A generic target maps to a chip or a group that runs it. */
static const char target_names[][8] = {
    [0x2C] = "gfx900",  [0x2D] = "gfx902",  [0x2E] = "gfx904",  [0x2F] = "gfx906",
    [0x30] = "gfx908",  [0x31] = "gfx909",  [0x32] = "gfx90c",  [0x33] = "gfx1010",
    [0x34] = "gfx1011", [0x35] = "gfx1012", [0x36] = "gfx1030", [0x37] = "gfx1031",
    [0x38] = "gfx1032", [0x39] = "gfx1033", [0x3D] = "gfx1035", [0x3E] = "gfx1034",
    [0x3F] = "gfx90a",  [0x40] = "gfx942",  [0x41] = "gfx1100", [0x42] = "gfx1013",
    [0x43] = "gfx1150", [0x44] = "gfx1103", [0x45] = "gfx1036", [0x46] = "gfx1101",
    [0x47] = "gfx1102", [0x48] = "gfx1200", [0x4A] = "gfx1151", [0x4B] = "gfx942",
    [0x4C] = "gfx942",  [0x4E] = "gfx1201", [0x4F] = "gfx950",  [0x51] = "gfx900",
    [0x52] = "gfx10",   [0x53] = "gfx10.3", [0x54] = "gfx11",   [0x55] = "gfx1152",
    [0x58] = "gfx1153", [0x59] = "gfx12",   [0x5F] = "gfx942"};

struct kernel_descriptor {
    uint8_t segment_sizes[16];
    uint64_t entry_offset; /* signed, from the descriptor */
    uint8_t reserved[24];
    uint32_t rsrc1, rsrc2;
    uint16_t properties;
    uint16_t preload; /* bits 0-6: the number of preloaded argument dwords */
    uint32_t padding;
};
static_assert(sizeof(struct kernel_descriptor) == 64);

/* libelf's error numbers are private, so errno identifies a failed allocation. */
static enum pm4k_status fail_elf(struct pm4k_error *error)
{
    if (errno == ENOMEM)
        return pm4k_fail_memory(error);
    return pm4k_fail(error, PM4K_ERR_FORMAT, "invalid ELF file: %s", elf_errmsg(-1));
}

/* Parses an unsigned MessagePack integer. Returns false for any other value. */
static bool parse_packed_integer(const uint8_t **cursor, const uint8_t *end, uint64_t *value)
{
    constexpr uint8_t UINT8_TAG = 0xCC;
    constexpr uint8_t UINT64_TAG = 0xCF;
    if (*cursor == end)
        return false;
    const uint8_t tag = *(*cursor)++;
    *value = tag < 0x80 ? tag : 0;
    if (tag < UINT8_TAG || tag > UINT64_TAG)
        return tag < 0x80;
    for (unsigned size = 1U << (tag - UINT8_TAG); size; size--) {
        if (*cursor == end)
            return false;
        *value = *value << 8 | *(*cursor)++;
    }
    return true;
}

/* PAL's MessagePack metadata has the hash as a string key followed by an array of two integers. */
static void find_pipeline_hash(struct code_object *object, const Elf_Data *notes)
{
    static const char key[] = ".internal_pipeline_hash\x92";
    const uint8_t *cursor = memmem(notes->d_buf, notes->d_size, key, sizeof key - 1);
    if (!cursor)
        return;
    const uint8_t *end = (const uint8_t *)notes->d_buf + notes->d_size;
    cursor += sizeof key - 1;
    object->has_pipeline_hash = parse_packed_integer(&cursor, end, &object->pipeline_hash[0]) &&
                                parse_packed_integer(&cursor, end, &object->pipeline_hash[1]);
}

struct code_symbol *pm4k_code_object_find_symbol(const struct code_object *object, uint64_t address)
{
    size_t low = 0, high = object->symbols.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (object->symbols.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &object->symbols.items[low - 1] : nullptr;
}

static void read_descriptor(struct code_object *object, const GElf_Sym *symbol)
{
    struct kernel_descriptor descriptor;
    GElf_Shdr header;
    Elf_Scn *section = elf_getscn(object->elf, symbol->st_shndx);
    const Elf_Data *data = gelf_getshdr(section, &header) ? elf_rawdata(section, nullptr) : nullptr;
    if (!data || !data->d_buf || data->d_size < sizeof descriptor ||
        symbol->st_value - header.sh_addr > data->d_size - sizeof descriptor)
        return;
    memcpy(&descriptor, (const uint8_t *)data->d_buf + (symbol->st_value - header.sh_addr),
           sizeof descriptor);
    const uint64_t entry = symbol->st_value + descriptor.entry_offset;
    struct code_symbol *kernel = pm4k_code_object_find_symbol(object, entry);
    if (kernel && kernel->address == entry && descriptor.entry_offset)
        *kernel = (struct code_symbol){
            kernel->name,     entry,           true, (descriptor.preload & 0x7F) != 0,
            descriptor.rsrc1, descriptor.rsrc2};
}

static int compare_symbols(const void *left, const void *right)
{
    const struct code_symbol *a = left, *b = right;
    return a->address != b->address ? pm4k_compare(a->address, b->address)
                                    : pm4k_compare(a->name, b->name);
}

static enum pm4k_status read_symbols(struct code_object *object, Elf_Scn *table, size_t text_index,
                                     struct pm4k_error *error)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *data = gelf_getshdr(table, &header) ? elf_getdata(table, nullptr) : nullptr;
    if (!data)
        return fail_elf(error);
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(object->elf, header.sh_link, symbol.st_name);
        /* Assembly kernels may have no type. Their local symbols are branch labels. */
        const bool is_function = GELF_ST_TYPE(symbol.st_info) == STT_FUNC ||
                                 symbol.st_info == GELF_ST_INFO(STB_GLOBAL, STT_NOTYPE);
        if (is_function && symbol.st_shndx == text_index && name && *name &&
            !pm4k_vector_push(&object->symbols,
                              (struct code_symbol){.name = name, .address = symbol.st_value}))
            return pm4k_fail_memory(error);
    }
    if (object->symbols.count)
        qsort(object->symbols.items, object->symbols.count, sizeof(struct code_symbol),
              compare_symbols);
    for (int i = 0; gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT &&
            symbol.st_size == sizeof(struct kernel_descriptor))
            read_descriptor(object, &symbol);
    return PM4K_OK;
}

static enum pm4k_status read_sections(struct code_object *object, struct pm4k_error *error)
{
    Elf_Scn *symbol_table = nullptr;
    size_t text_index = 0;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(object->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            return fail_elf(error);
        if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && !symbol_table))
            symbol_table = section;
        const bool is_text = header.sh_type == SHT_PROGBITS && (header.sh_flags & SHF_EXECINSTR) &&
                             header.sh_size > object->text_size;
        if (!is_text && (header.sh_type != SHT_NOTE || header.sh_size == 0))
            continue;
        const Elf_Data *data = elf_rawdata(section, nullptr);
        if (!data || !data->d_buf)
            return fail_elf(error);
        if (is_text) {
            object->text = data->d_buf;
            object->text_address = header.sh_addr;
            object->text_size = data->d_size;
            text_index = elf_ndxscn(section);
        } else if (!object->has_pipeline_hash) {
            find_pipeline_hash(object, data);
        }
    }
    if (!object->text)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "the ELF file has no executable section, or is truncated");
    return symbol_table ? read_symbols(object, symbol_table, text_index, error) : PM4K_OK;
}

static enum pm4k_status read_elf(struct code_object *object, size_t size, struct pm4k_error *error)
{
    GElf_Ehdr header;
    elf_version(EV_CURRENT);
    errno = 0;
    object->elf = elf_memory(object->bytes, size);
    if (!object->elf || !gelf_getehdr(object->elf, &header))
        return fail_elf(error);
    if (header.e_machine != EM_AMDGPU)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "the ELF machine is %u, not AMDGPU (%u); extract the GPU code object "
                         "with llvm-objdump or roc-obj",
                         header.e_machine, EM_AMDGPU);
    const size_t target = header.e_flags & 0xFF;
    object->chip = target < PM4K_COUNT(target_names) && *target_names[target]
                       ? pm4k_chip_find(target_names[target])
                       : nullptr;
    if (header.e_type == ET_DYN)
        object->load_alignment = 4096;
    return read_sections(object, error);
}

enum pm4k_status pm4k_code_object_parse(void *bytes, size_t size, struct code_object **result,
                                        struct pm4k_error *error)
{
    *result = nullptr;
    PM4K_CLEANUP(pm4k_code_object_free) struct code_object *object = calloc(1, sizeof *object);
    if (!object) {
        free(bytes);
        return pm4k_fail_memory(error);
    }
    object->bytes = bytes;
    object->load_alignment = 256; /* the granularity of the program address registers */
    if (size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0) {
        PM4K_TRY(read_elf(object, size, error));
    } else if (size < sizeof(uint32_t)) {
        return pm4k_fail(error, PM4K_ERR_FORMAT, "the code has only %zu bytes", size);
    } else {
        object->text = bytes;
        object->text_size = size;
    }
    *result = pm4k_steal_pointer(&object);
    return PM4K_OK;
}

void pm4k_code_object_free(struct code_object *object)
{
    if (!object)
        return;
    elf_end(object->elf);
    free(object->symbols.items);
    free(object->bytes);
    free(object);
}
