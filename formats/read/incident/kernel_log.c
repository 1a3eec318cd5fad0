/* Parses the kernel's messages about timeouts, page faults and resets (amdgpu_job.c, gmc_v*.c,
 * mes_v*.c, kfd_device_queue_manager.c, radeon_fence.c). */
#include "kernel_log.h"
#include "formats/base/bits.h"

#include <stdio.h>

constexpr unsigned PAGE_SHIFT = 12;
constexpr ptrdiff_t MAX_PROCESS_NAME = 17; /* TASK_COMM_LEN, and a blank */

enum action : uint8_t {
    TIMEOUT,
    SOFT_RECOVERY,
    RADEON_LOCKUP,
    ERROR, /* `text` is followed by the pattern's token, if it has one */
    RECOVERY_STEP,
    RECOVERY_END,
    VRAM_LOST,
    PROCESS,
    HUB,
    FAULT,
    FAULT_VMID,
    FAULT_ADDRESS,
    FAULT_PAGE,
    FAULT_STATUS, /* `text` is the register */
    FAULT_CLIENT,
    FAULT_ACCESS, /* `text` is "read" or "write" */
    KERNEL,
    DEVICE,
    QUOTED_PRINTABLE
};

/* A pattern begins with four literal characters. At one position the first match applies. */
static const struct message {
    char pattern[72];
    enum action action;
    char text[56];
} messages[] = {
    {"ring %w timeout, signaled seq=%u, emitted seq=%u", TIMEOUT, ""},
    {"ring %w timeout, last signaled seq=%u, last emitted seq=%u", TIMEOUT, ""},
    {"ring %w timeout, but soft recovered", SOFT_RECOVERY, "soft recovery succeeded"},
    {"lockup (current fence id %x last fence id %x on ring %u", RADEON_LOCKUP, ""},
    {"signaled seq=3d", QUOTED_PRINTABLE, ""},

    {"illegal opcode in command stream", ERROR, "an illegal opcode in a command stream"},
    {"illegal instruction in command stream", ERROR, "an illegal opcode in a command stream"},
    {"illegal register access in command stream", ERROR,
     "an illegal register access in a command stream"},
    {"failed to respond to msg=%w", ERROR, "no response from MES to "},
    {"failed to response msg=%w", ERROR, "no response from MES to "},
    {"qcm fence wait loop timeout expired", ERROR, "a timeout of KFD's queue preemption"},
    {"queue preemption failed", ERROR, "a timeout of KFD's queue preemption"},
    {"ring %w test failed", ERROR, "a failed ring test on ring "},
    {"test failed on %w (-", ERROR, "a failed IB test on ring "},

    {"starting %w ring reset", RECOVERY_STEP, "a ring reset began"},
    {"ring %w reset fail", RECOVERY_STEP, "the ring reset failed"},
    {"ring %w reset succeeded", RECOVERY_END, "the ring reset succeeded"},
    {"gpu reset begin", RECOVERY_STEP, "a GPU reset began"},
    {"gpu softreset:", RECOVERY_STEP, "a GPU reset began"},
    {"gpu reset succeeded", RECOVERY_STEP, "the GPU reset succeeded"},
    {"gpu reset(%u) succeeded", RECOVERY_END, "the GPU reset succeeded"},
    {"gpu reset(%u) failed", RECOVERY_END, "the GPU reset failed"},
    {"gpu recovery disabled", RECOVERY_END, "GPU recovery is disabled"},
    {"vram is lost", VRAM_LOST, ""},

    {"process", PROCESS, ""},
    {"gfxhub", HUB, ""},
    {"mmhub", HUB, ""},
    {"page fault (src_id:", FAULT, ""},
    {"fault detected: %u 0x", FAULT, ""},
    {"vmid:%u pasid", FAULT_VMID, ""},
    {"vm_id:%u pas", FAULT_VMID, ""},
    {"vmid %u, pasid %u) at page %u", FAULT_PAGE, ""},
    {"vmid %u) at page %u", FAULT_PAGE, ""},
    {"page starting at address 0x%x", FAULT_ADDRESS, ""},
    {"page 0x%x from %u", FAULT_ADDRESS, ""},
    {"at address 0x%x from %u", FAULT_ADDRESS, ""},
    {"vm_context1_protection_fault_addr 0x%x", FAULT_PAGE, ""},
    {"vm_context1_protection_fault_status 0x%x", FAULT_STATUS,
     "VM_CONTEXT1_PROTECTION_FAULT_STATUS"},
    {"gcvm_l2_protection_fault_status: 0x%x", FAULT_STATUS, "GCVM_L2_PROTECTION_FAULT_STATUS"},
    {"gcvm_l2_protection_fault_status_lo32: 0x%x", FAULT_STATUS, "GCVM_L2_PROTECTION_FAULT_STATUS"},
    {"mmvm_l2_protection_fault_status: 0x%x", FAULT_STATUS, "MMVM_L2_PROTECTION_FAULT_STATUS"},
    {"mmvm_l2_protection_fault_status_lo32: 0x%x", FAULT_STATUS, "MMVM_L2_PROTECTION_FAULT_STATUS"},
    {"vm_l2_protection_fault_status: 0x%x", FAULT_STATUS, "VM_L2_PROTECTION_FAULT_STATUS"},
    {"utcl2 client id:", FAULT_CLIENT, ""},
    {"read from", FAULT_ACCESS, "read"},
    {"write from", FAULT_ACCESS, "write"},

    {"linux version %w (", KERNEL, ""},
    {"modesetting (", DEVICE, ""},
};

/* The names of radeon's debugfs rings, by ring index. */
static const char radeon_rings[][5] = {"gfx", "cp1", "cp2", "dma1", "dma2", "uvd", "vce1", "vce2"};

static uint32_t load_keyword(const char *text)
{
    return pm4k_load_le32(text) | 0x20202020;
}

static size_t hash_keyword(uint32_t keyword)
{
    return keyword * 0x9E3779B1U >> 20;
}

void pm4k_kernel_log_init(struct pm4k_kernel_log *log, struct pm4k_capture_parser *parser)
{
    *log = (struct pm4k_kernel_log){.parser = parser};
    for (size_t i = 0; i < PM4K_COUNT(messages); i++)
        log->keyword_filter[hash_keyword(load_keyword(messages[i].pattern))] = true;
}

/* Finds dmesg's "[ 812.100200]", a time of day, and a PCI address. */
static void parse_prefix(struct pm4k_text line, struct pm4k_log_record *record)
{
    struct pm4k_pattern_match match;
    const uint64_t *numbers = match.numbers;
    for (const char *at = line.at; at < line.end; at++) {
        struct pm4k_text remainder_text = {at, line.end};
        if (!is_digit(*at) || (at > line.at && (is_digit(at[-1]) || at[-1] == ':')))
            continue;
        if (pm4k_consume_pattern(&remainder_text, "%u:%x:%x.%u:", &match) && at[4] == ':') {
            pm4k_copy_lower_case(record->device, (struct pm4k_text){at, remainder_text.at - 1});
            return;
        }
        remainder_text.at = at;
        if (*record->time)
            continue;
        if (pm4k_consume_pattern(&remainder_text, "%u:%u:%u", &match) &&
            remainder_text.at - at == 8) {
            record->seconds = (numbers[0] * 60 + numbers[1]) * 60 + numbers[2];
            pm4k_copy_text(record->time, (struct pm4k_text){at, remainder_text.at});
        } else if (remainder_text.at == at &&
                   pm4k_consume_pattern(&remainder_text, "%u.%u]", &match)) {
            record->seconds = numbers[0];
            pm4k_copy_text(record->time, (struct pm4k_text){at, remainder_text.at - 1});
        }
    }
}

/* Without PCI addresses, the device is known only if all devices have the same id. */
static uint32_t find_pci_id(const struct pm4k_kernel_log *log, const char *address)
{
    uint32_t pci_id = log->device_count ? log->devices[0].pci_id : 0;
    for (const struct pm4k_log_device *device = log->devices;
         device < log->devices + log->device_count; device++) {
        if (*address && strcmp(device->address, address) == 0)
            return device->pci_id;
        if (device->pci_id != pci_id || (*address && *device->address))
            pci_id = 0;
    }
    return pci_id;
}

static enum pm4k_status begin_record(struct pm4k_kernel_log *log)
{
    struct pm4k_log_record *record = &log->record;
    PM4K_TRY(pm4k_log_merge_record(log->parser, &log->incident, record));
    *record = (struct pm4k_log_record){.line_number = log->line_number};
    parse_prefix(log->line, record);
    record->pci_id = find_pci_id(log, record->device);
    memcpy(record->kernel, log->kernel, sizeof record->kernel);
    return PM4K_OK;
}

enum pm4k_status pm4k_kernel_log_flush(struct pm4k_kernel_log *log)
{
    PM4K_TRY(pm4k_log_merge_record(log->parser, &log->incident, &log->record));
    PM4K_TRY(pm4k_log_store_incident(log->parser, &log->incident));
    log->incident = log->record = (struct pm4k_log_record){};
    return PM4K_OK;
}

/* A match, and the text that follows it. */
struct message_match {
    const struct message *message;
    struct pm4k_pattern_match values;
    struct pm4k_text remainder_text;
    struct pm4k_text name; /* of a process or a client, which may contain blanks */
};

/* Consumes a name of up to `max_size` characters, and `pattern` after it. */
static bool consume_name(struct message_match *match, const char *pattern, ptrdiff_t max_size)
{
    match->name.at = match->remainder_text.at;
    for (const char *at = match->remainder_text.at;
         at < match->remainder_text.end && at - match->name.at <= max_size; at++) {
        struct pm4k_text remainder_text = {at, match->remainder_text.end};
        if (is_blank(*at) && pm4k_consume_pattern(&remainder_text, pattern, &match->values)) {
            match->name.end = at;
            match->remainder_text = remainder_text;
            return true;
        }
    }
    return false;
}

static bool match_message(const struct message *message, struct pm4k_text text,
                          struct message_match *match)
{
    *match = (struct message_match){.message = message, .remainder_text = text};
    if (!pm4k_consume_pattern(&match->remainder_text, message->pattern, &match->values))
        return false;
    switch (message->action) {
    case PROCESS:
        return consume_name(match, "pid %u thread", MAX_PROCESS_NAME);
    case FAULT_CLIENT:
        return consume_name(match, "(0x%x)", 32);
    case FAULT_ACCESS: /* "'TC6' (0x54433600) (136)", or on gfx6 "TC (136)" */
        return consume_name(match, "(0x%w) (%u)", 8) || consume_name(match, "(%u)", 16);
    case DEVICE:
        return consume_name(match, "0x1002:0x%x", 32);
    default:
        return true;
    }
}

static enum pm4k_status parse_timeout(struct pm4k_kernel_log *log,
                                      const struct message_match *match)
{
    struct pm4k_log_record *record = &log->record;
    const uint64_t *numbers = match->values.numbers;
    PM4K_TRY(begin_record(log));
    if (match->message->action == RADEON_LOCKUP)
        snprintf(record->ring, sizeof record->ring, "%s",
                 numbers[2] < PM4K_COUNT(radeon_rings) ? radeon_rings[numbers[2]] : "unknown");
    else
        pm4k_copy_lower_case(record->ring, match->values.tokens[0]);
    record->has_fences = match->message->action != SOFT_RECOVERY;
    record->is_recovered = !record->has_fences;
    record->recovery = record->is_recovered ? match->message->text : nullptr;
    record->signaled = numbers[0];
    record->emitted = numbers[1];
    return PM4K_OK;
}

static enum pm4k_status begin_fault(struct pm4k_kernel_log *log)
{
    PM4K_TRY(begin_record(log));
    log->record.fault_count = 1;
    memcpy(log->record.fault.hub, log->hub, sizeof log->hub);
    return PM4K_OK;
}

/* An excerpt may omit the first line of a fault, so a repeated field also begins one. */
static enum pm4k_status parse_fault_field(struct pm4k_kernel_log *log, struct message_match *match)
{
    struct pm4k_log_fault *fault = &log->record.fault;
    const uint64_t *numbers = match->values.numbers;
    const enum action action = match->message->action;
    const bool is_address = action == FAULT_ADDRESS || action == FAULT_PAGE;
    const bool has_vmid = action == FAULT_PAGE && match->message->pattern[2] == 'i';
    if (is_address || action == FAULT_STATUS) {
        if (!log->record.fault_count || log->record.recovery ||
            (is_address ? fault->has_address && (!has_vmid || fault->has_vmid)
                        : fault->status_register != nullptr))
            PM4K_TRY(begin_fault(log));
    } else if (!log->record.fault_count) {
        return PM4K_OK;
    }
    if (has_vmid || action == FAULT_VMID) {
        fault->has_vmid = true;
        fault->vmid = (uint8_t)numbers[0];
    }
    if (is_address) {
        const size_t index = !has_vmid ? 0 : strchr(match->message->pattern, ',') ? 2 : 1;
        fault->has_address = true;
        fault->address = numbers[index] << (action == FAULT_PAGE ? PAGE_SHIFT : 0);
    } else if (action == FAULT_STATUS) {
        fault->status_register = match->message->text;
        fault->status = (uint32_t)numbers[0];
    } else if (action != FAULT_VMID && (fault->status || !fault->status_register)) {
        struct pm4k_text name = match->name;
        skip_blanks(&name);
        if (get_text_size(name) > 1 && *name.at == '\'')
            name = (struct pm4k_text){name.at + 1, name.end - 1};
        pm4k_copy_text(fault->client_name, name);
        fault->has_client = true;
        fault->client = (uint32_t)numbers[0];
        fault->has_access = action == FAULT_ACCESS;
        fault->is_write = *match->message->text == 'w';
    }
    return PM4K_OK;
}

static enum pm4k_status parse_recovery(struct pm4k_kernel_log *log, const struct message *message)
{
    PM4K_TRY(begin_record(log));
    log->record.recovery = message->text;
    log->record.is_recovered = message->action == RECOVERY_END;
    return PM4K_OK;
}

static void add_device(struct pm4k_kernel_log *log, uint32_t pci_id)
{
    struct pm4k_log_record prefix = {};
    if (log->device_count == PM4K_COUNT(log->devices))
        return;
    parse_prefix(log->line, &prefix);
    struct pm4k_log_device *device = &log->devices[log->device_count++];
    device->pci_id = pci_id;
    memcpy(device->address, prefix.device, sizeof device->address);
}

static enum pm4k_status apply_message(struct pm4k_kernel_log *log, struct message_match *match)
{
    struct pm4k_log_record *record = &log->record;
    const struct pm4k_text token = match->values.tokens[0];
    switch (match->message->action) {
    case TIMEOUT:
    case SOFT_RECOVERY:
    case RADEON_LOCKUP:
        return parse_timeout(log, match);
    case ERROR:
        PM4K_TRY(begin_record(log));
        snprintf(record->error, sizeof record->error, "%s%.*s", match->message->text,
                 token.at ? (int)get_text_size(token) : 0, token.at ? token.at : "");
        return PM4K_OK;
    case RECOVERY_STEP:
    case RECOVERY_END:
        return parse_recovery(log, match->message);
    case VRAM_LOST:
        record->is_vram_lost = true;
        return PM4K_OK;
    case PROCESS:
        if (!record->pid && (*record->ring || record->fault_count)) {
            pm4k_copy_text(record->process, match->name);
            record->pid = match->values.numbers[0];
        }
        return PM4K_OK;
    case HUB:
        while (match->remainder_text.at < match->remainder_text.end &&
               is_digit(*match->remainder_text.at))
            match->remainder_text.at++;
        if (match->remainder_text.at < match->remainder_text.end &&
            *match->remainder_text.at == ']')
            pm4k_copy_lower_case(log->hub,
                                 (struct pm4k_text){match->values.start, match->remainder_text.at});
        return PM4K_OK;
    case FAULT:
        PM4K_TRY(begin_fault(log));
        *log->hub = '\0';
        return PM4K_OK;
    case KERNEL:
        pm4k_copy_text(log->kernel, token);
        log->device_count = 0;
        return pm4k_kernel_log_flush(log);
    case DEVICE:
        add_device(log, (uint32_t)match->values.numbers[0]);
        return PM4K_OK;
    case QUOTED_PRINTABLE:
        return pm4k_parser_add_diagnostic(
            log->parser, true, "a timeout message is quoted-printable; decode the mail first");
    default:
        return parse_fault_field(log, match);
    }
}

/* Applies the messages that begin in the first `start_limit` characters of `*text`. Advances
 * `text->at` past the last one, and sets `*keyword` to the first keyword after that, or to null. */
static enum pm4k_status scan_text(struct pm4k_kernel_log *log, struct pm4k_text *text,
                                  size_t start_limit, const char **keyword)
{
    *keyword = nullptr;
    if (get_text_size(*text) < 4)
        return PM4K_OK;
    const char *end = text->at + pm4k_min(start_limit, get_text_size(*text) - 3);
    for (const char *at = text->at; at < end; at++) {
        const uint32_t key = load_keyword(at);
        if (!log->keyword_filter[hash_keyword(key)])
            continue;
        for (const struct message *row = messages; row < messages + PM4K_COUNT(messages); row++) {
            struct message_match match;
            if (load_keyword(row->pattern) != key)
                continue;
            if (!*keyword && text->end - at <= (ptrdiff_t)PM4K_MAX_LOG_TAIL)
                *keyword = at;
            if (!match_message(row, (struct pm4k_text){at, text->end}, &match))
                continue;
            PM4K_TRY(apply_message(log, &match));
            *keyword = nullptr;
            text->at = match.remainder_text.at;
            at = text->at - 1;
            break;
        }
    }
    return PM4K_OK;
}

/* Matches the previous line's tail with the start of `*line`, and consumes what a message used. */
static enum pm4k_status scan_wrapped_text(struct pm4k_kernel_log *log, struct pm4k_text *line)
{
    char joined[2 * PM4K_MAX_LOG_TAIL + 1];
    const char *keyword;
    while (line->at < line->end && (is_blank(*line->at) || *line->at == '>'))
        line->at++;
    const size_t size = pm4k_min(get_text_size(*line), PM4K_MAX_LOG_TAIL);
    char *continuation = joined + log->tail_size + 1;
    memcpy(joined, log->tail, log->tail_size);
    continuation[-1] = ' ';
    memcpy(continuation, line->at, size);
    struct pm4k_text text = {joined, continuation + size};
    PM4K_TRY(scan_text(log, &text, log->tail_size, &keyword));
    line->at += text.at > continuation ? text.at - continuation : 0;
    return PM4K_OK;
}

enum pm4k_status pm4k_kernel_log_parse_line(struct pm4k_kernel_log *log, struct pm4k_text line,
                                            uint64_t line_number)
{
    const char *keyword;
    log->line = line;
    /* A line that begins with a timestamp in brackets continues nothing. */
    if (log->tail_size && line_number == log->line_number + 1 && *line.at != '[')
        PM4K_TRY(scan_wrapped_text(log, &line));
    log->line_number = line_number;
    PM4K_TRY(scan_text(log, &line, SIZE_MAX, &keyword));
    log->tail_size = keyword ? (size_t)(line.end - keyword) : 0;
    if (keyword)
        memcpy(log->tail, keyword, log->tail_size);
    return PM4K_OK;
}
