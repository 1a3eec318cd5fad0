/* Renders a hang report as one line of JSON. */
#include "decode/report/coverage.h"
#include "formats/base/io/json_writer.h"
#include "writer.h"

#include <inttypes.h>
#include <stdio.h>

/* Begins an object if `is_known`, and otherwise writes null. Returns `is_known`. */
static bool begin_optional_object(struct pm4k_json *json, const char *key, bool is_known)
{
    if (is_known)
        pm4k_json_begin_object(json, key);
    else
        pm4k_json_write_null(json, key);
    return is_known;
}

static void write_optional_address(struct pm4k_json *json, const char *key, bool is_known,
                                   uint64_t address)
{
    if (is_known)
        pm4k_json_write_address(json, key, address);
    else
        pm4k_json_write_null(json, key);
}

/* Begins an object with the packet's name and location. Writes null and returns false for none. */
static bool begin_packet(struct pm4k_json *json, const char *key, const struct pm4k_packet *packet)
{
    char scratch[8];
    if (!begin_optional_object(json, key, packet->words))
        return false;
    pm4k_json_write_string(json, "op", pm4k_packet_get_name(packet, scratch));
    pm4k_json_write_uint(json, "offset", packet->offset);
    pm4k_json_write_uint(json, "buffer", packet->buffer->index);
    return true;
}

static void write_packet(struct pm4k_json *json, const char *key, const struct pm4k_packet *packet)
{
    if (begin_packet(json, key, packet))
        pm4k_json_end_object(json);
}

static void write_ib(struct pm4k_json *json, const char *key, const struct pm4k_hang_ib *ib)
{
    static const char contents[][12] = {[PM4K_IB_ABSENT] = "absent",
                                        [PM4K_IB_COMPLETE] = "whole",
                                        [PM4K_IB_TRUNCATED] = "cut-short",
                                        [PM4K_IB_ZEROS] = "zeros",
                                        [PM4K_IB_INVALID] = "garbage"};
    if (!begin_optional_object(json, key, ib->is_known))
        return;
    pm4k_json_write_address(json, "address", ib->address);
    pm4k_json_write_uint(json, "dwords", ib->dword_count);
    pm4k_json_write_bool(json, "estimated", ib->is_estimate);
    pm4k_json_write_string(json, "contents", contents[ib->contents]);
    if (ib->contents == PM4K_IB_ABSENT)
        pm4k_json_write_null(json, "credible");
    else
        pm4k_json_write_bool(json, "credible", ib->contents < PM4K_IB_ZEROS);
    pm4k_json_write_optional_uint(json, "fetched_estimate", ib->has_progress, ib->fetched_count);
    write_packet(json, "call", &ib->call);
    write_packet(json, "fetched_to", &ib->fetch_packet);
    pm4k_json_end_object(json);
}

static void write_fence(struct pm4k_json *json, const char *key, const struct pm4k_hang *hang,
                        const struct pm4k_hang_fence *fence)
{
    if (!begin_optional_object(json, key, fence->is_known))
        return;
    pm4k_json_write_uint(json, "value", fence->value);
    pm4k_json_write_bool(json, "estimated", !fence->is_logged || is_log_doubtful(hang));
    pm4k_json_write_optional_uint(json, "offset", fence->packet.words, fence->packet.offset);
    pm4k_json_end_object(json);
}

static void write_draw(struct pm4k_json *json, const struct pm4k_hang_draw *draw)
{
    begin_packet(json, nullptr, &draw->packet);
    pm4k_json_write_optional_uint(json, "number", pm4k_packet_has_draw_index(&draw->packet),
                                  draw->packet.draw_index);
    pm4k_json_begin_array(json, "shaders");
    for (size_t i = 0; i < draw->shader_count; i++) {
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_string(json, "stage", draw->shaders[i].stage);
        pm4k_json_write_address(json, "address", draw->shaders[i].address);
        pm4k_json_write_uint(json, "bits", draw->shaders[i].has_high_bits ? 48 : 40);
        pm4k_json_write_string(json, "api_stage", draw->shaders[i].api_stage);
        pm4k_json_write_optional_uint(json, "bytes", draw->shaders[i].size != 0,
                                      draw->shaders[i].size);
        char hash[24];
        snprintf(hash, sizeof hash, "%016" PRIx64, draw->shaders[i].hash);
        pm4k_json_write_string(json, "hash", draw->shaders[i].size ? hash : nullptr);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
    pm4k_json_end_object(json);
}

static void write_wait(struct pm4k_json *json, const struct pm4k_hang *hang)
{
    const struct pm4k_wait *wait = &hang->wait;
    if (!begin_packet(json, "wait", &wait->packet))
        return;
    const struct pm4k_register *reg =
        wait->polls_memory
            ? nullptr
            : pm4k_register_find_by_address(hang->capture->gpu.chip, (uint32_t)wait->address);
    write_optional_address(json, "address", wait->polls_memory, wait->address);
    pm4k_json_write_string(json, "register", reg ? pm4k_name(reg->name) : nullptr);
    pm4k_json_write_optional_uint(json, "register_address", !wait->polls_memory, wait->address);
    pm4k_json_write_string(json, "relation", wait->relation);
    pm4k_json_write_uint(json, "reference", wait->reference);
    pm4k_json_write_uint(json, "mask", wait->mask);
    pm4k_json_write_optional_uint(json, "request_register_address", wait->writes_request,
                                  wait->request_register);
    pm4k_json_write_optional_uint(json, "request", wait->writes_request, wait->request);
    write_packet(json, "writer", &wait->writer);
    pm4k_json_end_object(json);
}

static void write_resource(struct pm4k_json *json, const char *key,
                           const struct pm4k_hang_resource *resource)
{
    if (!begin_optional_object(json, key, resource->is_known))
        return;
    pm4k_json_write_string(json, "name", resource->name);
    pm4k_json_write_address(json, "address", resource->address);
    pm4k_json_write_uint(json, "bytes", resource->size);
    pm4k_json_write_bool(json, "bytes_is_minimum", resource->is_size_minimum);
    pm4k_json_write_bool(json, "released", resource->is_released);
    pm4k_json_write_bool(json, "overlaps", resource->overlaps);
    pm4k_json_write_uint(json, "distance", resource->distance);
    write_packet(json, "draw", &resource->draw);
    pm4k_json_end_object(json);
}

static void write_fault(struct pm4k_json *json, const struct pm4k_page_fault *fault)
{
    static const char sources[][12] = {[PM4K_FAULT_BY_DUMP] = "dump",
                                       [PM4K_FAULT_BY_LOG] = "log",
                                       [PM4K_FAULT_BY_REGISTER] = "register"};
    write_optional_address(json, "fault_address", fault->has_address, fault->address);
    if (!begin_optional_object(json, "fault", fault->is_known))
        return;
    const char *access = fault->is_write ? "write" : "read";
    pm4k_json_write_string(json, "source", sources[fault->source]);
    pm4k_json_write_optional_uint(json, "count", fault->count != 0, fault->count);
    pm4k_json_write_bool(json, "other_vmid", fault->is_unrelated);
    pm4k_json_write_optional_uint(json, "status", fault->has_status, fault->status);
    pm4k_json_write_string(json, "hub", fault->hub);
    pm4k_json_write_bool(json, "hub_estimated", fault->is_hub_estimate);
    pm4k_json_write_string(json, "access", fault->is_decoded ? access : nullptr);
    pm4k_json_write_optional_uint(json, "vmid", fault->has_vmid, fault->vmid);
    pm4k_json_write_optional_uint(json, "client_id", fault->is_decoded, fault->client);
    pm4k_json_write_string(json, "client", fault->client_name);
    pm4k_json_write_string(json, "causes", fault->is_decoded ? fault->causes : nullptr);
    write_resource(json, "resource", &fault->resource);
    write_resource(json, "allocation", &fault->allocation);
    pm4k_json_begin_array(json, "near");
    for (size_t i = 0; i < fault->use_count; i++) {
        const struct pm4k_address_use *use = &fault->uses[i];
        begin_packet(json, nullptr, &use->packet);
        pm4k_json_write_string(json, "field", use->name);
        pm4k_json_write_address(json, "address", use->address);
        pm4k_json_write_int(json, "distance", use->distance);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
    pm4k_json_end_object(json);
}

static void write_headers(struct pm4k_json *json, const struct pm4k_hang *hang)
{
    pm4k_json_begin_object(json, "last_headers");
    for (const struct pm4k_header_log *log = hang->headers;
         log < hang->headers + PM4K_COUNT(hang->headers); log++) {
        if (log->op_count == 0)
            continue;
        pm4k_json_begin_array(json, log->processor);
        for (size_t i = 0; i < log->op_count; i++)
            pm4k_json_write_string(json, nullptr, pm4k_name(log->ops[i]->name));
        pm4k_json_end_array(json);
    }
    pm4k_json_end_object(json);
}

static void write_log_members(struct pm4k_json *json, const struct pm4k_hang_log *log)
{
    pm4k_json_write_string(json, "file", log->file);
    pm4k_json_write_optional_uint(json, "line", log->line != 0, log->line);
    pm4k_json_write_string(json, "time", log->time);
    pm4k_json_write_string(json, "device", log->device);
    pm4k_json_write_string(json, "ring", log->ring_name);
    pm4k_json_write_optional_uint(json, "signaled", log->has_fences, log->signaled);
    pm4k_json_write_optional_uint(json, "emitted", log->has_fences, log->emitted);
    pm4k_json_write_string(json, "error", log->error);
    pm4k_json_write_string(json, "recovery", log->recovery);
}

static void write_logs(struct pm4k_json *json, const struct pm4k_hang *hang)
{
    if (begin_optional_object(json, "log", hang->log)) {
        write_log_members(json, hang->log);
        pm4k_json_write_bool(json, "estimated", hang->is_log_estimate);
        pm4k_json_end_object(json);
    }
    pm4k_json_begin_array(json, "mismatched_logs");
    for (size_t i = 0; i < hang->other_log_count; i++) {
        pm4k_json_begin_object(json, nullptr);
        write_log_members(json, &hang->other_logs[i]);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_waves(struct pm4k_json *json, const struct pm4k_hang *hang)
{
    pm4k_json_write_uint(json, "wave_count", hang->wave_count);
    pm4k_json_begin_array(json, "waves");
    for (size_t i = 0; i < hang->wave_group_count; i++) {
        const struct pm4k_wave_group *group = &hang->wave_groups[i];
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_address(json, "pc", group->pc);
        pm4k_json_write_uint(json, "count", group->count);
        write_optional_address(json, "shader", group->has_shader, group->shader_address);
        pm4k_json_write_string(json, "instruction", group->instruction);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_queues(struct pm4k_json *json, const struct pm4k_hang *hang)
{
    pm4k_json_begin_array(json, "queues");
    for (size_t i = 0; i < hang->queue_count; i++) {
        const struct pm4k_hang_queue *queue = &hang->queues[i];
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_string(json, "name", queue->name);
        pm4k_json_write_string(json, "engine", pm4k_engine_get_name(queue->engine));
        pm4k_json_write_address(json, "address", queue->address);
        pm4k_json_write_uint(json, "rptr", queue->read_pointer);
        pm4k_json_write_uint(json, "wptr", queue->write_pointer);
        pm4k_json_write_uint(json, "unread_dwords", queue->pending_count);
        pm4k_json_write_optional_uint(json, "unread_packets", queue->engine == PM4K_ENGINE_AQL,
                                      queue->pending_count / AQL_PACKET_DWORDS);
        write_packet(json, "packet", &queue->packet);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

void pm4k_write_hang_json(struct pm4k_output *output, const struct pm4k_hang *hang)
{
    static const char sources[][16] = {[PM4K_HANG_BY_TRACE] = "trace",
                                       [PM4K_HANG_BY_REGISTER] = "register",
                                       [PM4K_HANG_BY_RING_POINTER] = "rptr",
                                       [PM4K_HANG_BY_LISTING] = "listing",
                                       [PM4K_HANG_BY_LAST_REQUEST] = "last-request"};
    const struct pm4k_gpu *gpu = &hang->capture->gpu;
    const uint64_t pid = hang->process ? hang->process->value : 0;
    struct pm4k_json json = {.output = output};
    pm4k_json_begin_object(&json, nullptr);
    pm4k_json_write_string(&json, "file", hang->capture->name);
    pm4k_json_write_string(&json, "conclusion", hang->conclusion);
    pm4k_json_write_string(&json, "chip", get_known_chip_name(hang));
    pm4k_json_write_bool(&json, "chip_inferred", gpu->chip_inferred);
    pm4k_json_write_string(&json, "unknown_gc_version", hang->unknown_version);
    pm4k_json_write_string(&json, "ring", hang->ring_name);
    write_packet(&json, "packet", &hang->packet);
    pm4k_json_write_string(&json, "located_by",
                           hang->source == PM4K_HANG_NOT_LOCATED ? nullptr : sources[hang->source]);
    write_ib(&json, "ib", &hang->ib);
    write_ib(&json, "inner_ib", &hang->inner_ib);
    write_fault(&json, &hang->fault);
    pm4k_json_write_string(&json, "process", hang->process ? hang->process->text : nullptr);
    pm4k_json_write_optional_uint(&json, "pid", pid != 0, pid);
    pm4k_json_write_string(&json, "kernel", hang->kernel);
    pm4k_json_write_bool(&json, "vram_lost", hang->is_vram_lost);
    write_fence(&json, "last_fence", hang, &hang->last_fence);
    write_fence(&json, "missing_fence", hang, &hang->missing_fence);
    pm4k_json_write_optional_uint(&json, "last_trace_point", hang->has_last_point,
                                  hang->last_point);
    pm4k_json_write_optional_uint(&json, "next_trace_point", hang->has_next_point,
                                  hang->next_point);
    pm4k_json_write_bool(&json, "secondary", hang->is_secondary);
    pm4k_json_write_string(&json, "api_call", hang->api_call);
    pm4k_json_write_uint(&json, "work_count", hang->draw_count);
    pm4k_json_begin_array(&json, "work");
    for (size_t i = 0; i < get_stored_draw_count(hang); i++)
        write_draw(&json, &hang->draws[i]);
    pm4k_json_end_array(&json);
    write_wait(&json, hang);
    write_headers(&json, hang);
    write_logs(&json, hang);
    write_waves(&json, hang);
    write_queues(&json, hang);
    pm4k_json_begin_array(&json, "lacks");
    for (unsigned kind = 0; kind < PM4K_MISSING_DATA_COUNT; kind++)
        if (hang->missing_data >> kind & 1)
            pm4k_json_write_string(&json, nullptr, pm4k_missing_data_texts[kind].key);
    pm4k_json_end_array(&json);
    pm4k_json_write_string(&json, "next_step", hang->next_step);
    pm4k_json_write_string(&json, "likeness", hang->signature);
    pm4k_json_write_coverage(&json, "coverage", &hang->coverage);
    pm4k_json_end_record(&json);
}
