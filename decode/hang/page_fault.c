/* Selects the page fault of an incident, and decodes its status. */
#include "analysis.h"
#include "formats/base/bits.h"
#include "formats/model/capture.h"
#include "formats/tables/engines.h"
#include "logs.h"

#include <stdio.h>
#include <string.h>

/* The gfxhub's client names, indexed by client id (gmc_v9_0.c, gfxhub_v2_0.c to gfxhub_v12_0.c). */
static const struct {
    enum pm4k_generation since;
    char names[21][11];
} clients[] = {
    {PM4K_GFX12, {"CB",    "DB",  "GE1",        "GE2",        "CPF",       "CPC", "CPG",
                  "RLC",   "TCP", "SQC (inst)", "SQC (data)", "SQG/PC/SC", "",    "SDMA0",
                  "SDMA1", "GCR", "",           "",           "WGS",       "DSM", "PA"}},
    {PM4K_GFX10,
     {"CB/DB", "", "GE1", "GE2", "CPF", "CPC", "CPG", "RLC", "TCP", "SQC (inst)", "SQC (data)",
      "SQG", "", "SDMA0", "SDMA1", "GCR", "SDMA2", "SDMA3"}},
    {PM4K_GFX9,
     {"CB", "DB", "IA", "WD", "CPF", "CPC", "CPG", "RLC", "TCP", "SQC (inst)", "SQC (data)", "SQG",
      "PA"}},
};

static void add_cause(struct pm4k_page_fault *fault, bool applies, const char *cause)
{
    size_t length = strlen(fault->causes);
    if (applies)
        snprintf(fault->causes + length, sizeof fault->causes - length, "%s%s", length ? ", " : "",
                 cause);
}

/* The lowest bit of each field of a status register. */
struct status_layout {
    uint8_t permissions;
    uint8_t client;
    uint8_t access;
    uint8_t vmid;
};

/* VM_CONTEXT1_PROTECTION_FAULT_STATUS up to gfx8 (gmc_7_1_sh_mask.h), VM_L2_PROTECTION_FAULT_STATUS
 * of both hubs from gfx9 on, and the latter on GC 12.1. */
static const struct status_layout gfx6_layout = {0, 12, 24, 25};
static const struct status_layout gfx9_layout = {4, 9, 18, 20};
static const struct status_layout gfx12_1_layout = {5, 11, 20, 22};

static void decode_causes(struct pm4k_page_fault *fault, const struct status_layout *layout)
{
    static const char permissions[][16] = {"not valid", "not readable", "not writable",
                                           "not executable"};
    const uint32_t status = fault->status;
    if (layout == &gfx6_layout) {
        snprintf(fault->causes, sizeof fault->causes, "protections 0x%02x",
                 pm4k_bits(status, 0, 8));
        return;
    }
    for (unsigned i = 0; i < PM4K_COUNT(permissions); i++)
        add_cause(fault, pm4k_bits(status, layout->permissions + i, 1), permissions[i]);
    add_cause(fault, layout == &gfx9_layout && pm4k_bits(status, 8, 1), "not mapped");
    add_cause(fault, pm4k_bits(status, 1, 3), "walker error");
    add_cause(fault, pm4k_bits(status, 0, 1), "more faults");
}

/* `generation` selects the client names. */
static void decode_status(struct pm4k_page_fault *fault, const struct status_layout *layout,
                          unsigned generation)
{
    if (!fault->status)
        return;
    fault->is_decoded = fault->has_vmid = true;
    fault->client = (uint16_t)pm4k_bits(fault->status, layout->client, 9);
    fault->is_write = pm4k_bits(fault->status, layout->access, 1);
    fault->vmid = (uint8_t)pm4k_bits(fault->status, layout->vmid, 4);
    decode_causes(fault, layout);
    if (!fault->hub || strncmp(fault->hub, "gfxhub", 6) != 0)
        return;
    for (size_t row = 0; row < PM4K_COUNT(clients); row++) {
        if (clients[row].since > generation)
            continue;
        if (fault->client < PM4K_COUNT(clients[row].names) && *clients[row].names[fault->client])
            fault->client_name = clients[row].names[fault->client];
        return;
    }
}

static void decode_by_chip(struct pm4k_page_fault *fault, const struct pm4k_hang *hang)
{
    const struct pm4k_gpu *gpu = &hang->capture->gpu;
    const unsigned generation = gpu->chip->generation;
    const char *version = hang->unknown_version;
    if (version && strncmp(version, "12.1.", 5) == 0)
        decode_status(fault, &gfx12_1_layout, generation);
    /* Any later version may move the fields again. */
    else if ((!version || generation < PM4K_GFX12 || strncmp(version, "12.0.", 5) == 0) &&
             (!gpu->chip_inferred || pm4k_chip_find_group(gpu->candidate_chips)))
        decode_status(fault, generation >= PM4K_GFX9 ? &gfx9_layout : &gfx6_layout, generation);
}

/* A log seldom names the chip, but the register's name and the logged VMID identify the layout. */
static void decode_by_register(struct pm4k_page_fault *fault, const struct pm4k_hang *hang,
                               const char *name, const struct pm4k_metadata *vmid)
{
    const struct pm4k_gpu *gpu = &hang->capture->gpu;
    if (strstr(name, "CONTEXT1")) {
        decode_status(fault, &gfx6_layout, PM4K_GFX6);
        return;
    }
    const bool is_gfx12_1 = vmid && vmid->value != pm4k_bits(fault->status, gfx9_layout.vmid, 4) &&
                            vmid->value == pm4k_bits(fault->status, gfx12_1_layout.vmid, 4);
    if (!fault->hub && *name != 'V')
        fault->hub = *name == 'G' ? "gfxhub" : "mmhub";
    decode_status(fault, is_gfx12_1 ? &gfx12_1_layout : &gfx9_layout,
                  !gpu->chip_inferred ? gpu->chip->generation
                  : *name == 'V'      ? PM4K_GFX9
                                      : PM4K_GFX10);
}

static struct pm4k_page_fault read_dump_fault(const struct pm4k_hang *hang)
{
    const struct pm4k_capture *capture = hang->capture;
    const struct pm4k_metadata *address =
        pm4k_capture_find_metadata(capture, PM4K_METADATA_FAULT_ADDRESS);
    const struct pm4k_metadata *status =
        pm4k_capture_find_metadata(capture, PM4K_METADATA_FAULT_STATUS);
    /* Without a fault the kernel prints zeros. A null pointer fault has a nonzero status. */
    if (!address || (!address->value && !(status && status->value)))
        return (struct pm4k_page_fault){.is_ruled_out = address && status};
    struct pm4k_page_fault fault = {.is_known = true,
                                    .has_address = true,
                                    .address = address->value,
                                    .hub = address->text,
                                    .has_status = status != nullptr,
                                    .status = status ? (uint32_t)status->value : 0};
    /* The kernel prints "mmhub" for every hub but the first, so also for the gfxhubs of other XCCs
     * (amdgpu_dev_coredump.c). The PM4 engines use only a gfxhub. */
    fault.is_hub_estimate =
        fault.hub && strcmp(fault.hub, "mmhub") == 0 &&
        pm4k_chip_has_capability(capture->gpu.chip, PM4K_CAP_MULTI_XCC) &&
        (!hang->ring_name || pm4k_engine_uses_pm4(pm4k_engine_find_by_ring_name(hang->ring_name)));
    fault.hub = fault.is_hub_estimate ? "gfxhub" : fault.hub;
    decode_by_chip(&fault, hang);
    /* RADV's report names the register before its value. */
    if (!fault.is_decoded && !hang->unknown_version && status && status > capture->metadata &&
        status[-1].kind == PM4K_METADATA_REGISTER && status[-1].text &&
        status[-1].value == status->value)
        decode_by_register(&fault, hang, status[-1].text, nullptr);
    return fault;
}

static struct pm4k_page_fault read_log_fault(const struct pm4k_hang *hang,
                                             const struct log_incident *log)
{
    const struct pm4k_metadata *count = pm4k_log_find_item(log, PM4K_METADATA_FAULT_COUNT);
    if (!count)
        return (struct pm4k_page_fault){};
    const struct pm4k_metadata *address = pm4k_log_find_item(log, PM4K_METADATA_FAULT_ADDRESS);
    const struct pm4k_metadata *status = pm4k_log_find_item(log, PM4K_METADATA_REGISTER);
    const struct pm4k_metadata *vmid = pm4k_log_find_item(log, PM4K_METADATA_VMID);
    const struct pm4k_metadata *client = pm4k_log_find_item(log, PM4K_METADATA_FAULT_CLIENT);
    const struct pm4k_metadata *access = pm4k_log_find_item(log, PM4K_METADATA_FAULT_ACCESS);
    struct pm4k_page_fault fault = {.is_known = true,
                                    .source = PM4K_FAULT_BY_LOG,
                                    .count = count->value,
                                    .has_address = address != nullptr,
                                    .address = address ? address->value : 0,
                                    .hub = count->text,
                                    .has_status = status != nullptr,
                                    .status = status ? (uint32_t)status->value : 0};
    if (status && status->text)
        decode_by_register(&fault, hang, status->text, vmid);
    /* The kernel knows the chip, so its decoding takes precedence. */
    if (vmid) {
        fault.has_vmid = true;
        fault.vmid = (uint8_t)vmid->value;
    }
    if (client && (access || fault.is_decoded)) {
        fault.is_decoded = true;
        fault.is_write = access ? access->value : fault.is_write;
        fault.client = (uint16_t)client->value;
        fault.client_name = client->text;
    }
    return fault;
}

/* The status register may be left over from any job, and some dumps show the reset value of the
 * control register in its place. */
static struct pm4k_page_fault read_register_fault(const struct pm4k_hang *hang, uint8_t job_vmid)
{
    constexpr uint32_t CONTROL_RESET_VALUE = 0x3FFFFFFC;
    const struct pm4k_capture *capture = hang->capture;
    for (size_t i = 0; job_vmid && i < capture->metadata_count; i++) {
        const struct pm4k_metadata *item = &capture->metadata[i];
        if (item->kind != PM4K_METADATA_REGISTER || !item->text ||
            pm4k_metadata_has_scope(item, PM4K_LOG_SCOPE) ||
            !strstr(item->text, "VM_L2_PROTECTION_FAULT_STATUS") || strstr(item->text, "HI32") ||
            (item->value & CONTROL_RESET_VALUE) == CONTROL_RESET_VALUE)
            continue;
        struct pm4k_page_fault fault = {.is_known = true,
                                        .source = PM4K_FAULT_BY_REGISTER,
                                        .hub = *item->text == 'M' ? "mmhub" : "gfxhub",
                                        .has_status = true,
                                        .status = (uint32_t)item->value};
        decode_by_chip(&fault, hang);
        if (fault.is_decoded && fault.vmid == job_vmid)
            return fault;
    }
    return (struct pm4k_page_fault){};
}

void pm4k_hang_read_fault(struct pm4k_hang *hang, const struct log_incident *log, uint8_t job_vmid)
{
    struct pm4k_page_fault *fault = &hang->fault;
    *fault = read_dump_fault(hang);
    fault->is_unrelated = fault->has_vmid && job_vmid && fault->vmid != job_vmid;
    struct pm4k_page_fault other = log ? read_log_fault(hang, log) : (struct pm4k_page_fault){};
    const bool is_same_page =
        other.has_address && pm4k_address_truncate(other.address ^ fault->address) == 0;
    if (other.is_known && (!fault->is_known || fault->is_unrelated ||
                           (other.is_decoded && (is_same_page || !fault->is_decoded)))) {
        *fault = other;
        fault->is_unrelated = fault->has_vmid && job_vmid && fault->vmid != job_vmid;
    }
    if (!fault->is_known && (other = read_register_fault(hang, job_vmid)).is_known)
        *fault = other;
}
