/* GPU memory of a umr test log: ranges by physical address, and the page tables of gfx9 and later
 * (amdgpu_vm.h, gmc_v9_0.c). */
#ifndef PM4KIT_FORMATS_READ_UMR_PAGE_TABLES_H
#define PM4KIT_FORMATS_READ_UMR_PAGE_TABLES_H

#include <pm4kit/api.h>

constexpr size_t PM4K_VMID_COUNT = 16;

/* Set in a system memory address. Other addresses are offsets into VRAM. */
#define PM4K_IN_SYSTEM (UINT64_C(1) << 63)

struct pm4k_memory_range {
    uint64_t address;
    size_t data_offset; /* in `bytes` */
    size_t size;
};

struct pm4k_address_space {
    uint64_t root; /* the root page directory entry */
    uint64_t first_page;
    uint32_t control; /* VM_CONTEXTn_CNTL */
};

struct pm4k_gpu_memory {
    uint8_t *bytes;
    struct pm4k_memory_range *ranges;
    size_t range_count;
    struct pm4k_address_space spaces[PM4K_VMID_COUNT];
    uint64_t vram_offset; /* the base that page table entries add to a VRAM offset */
    uint64_t vram_first;  /* start of VMID 0's direct VRAM aperture */
    uint64_t vram_end;
    bool is_gfx12; /* gfx12 or later, whose entries and control register differ */
};

/* Must be called before the first lookup. */
void pm4k_gpu_memory_sort(struct pm4k_gpu_memory *memory);

/* Sets `*bytes` to the recorded data at a virtual address. Returns its size up to the end of the
 * page or range, or 0 if it was not recorded. */
size_t pm4k_gpu_memory_find(const struct pm4k_gpu_memory *memory, unsigned vmid, uint64_t address,
                            const uint8_t **bytes);

#endif
