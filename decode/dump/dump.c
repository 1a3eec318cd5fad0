/* Splits a walk into jobs that own their dwords, so that several threads can format them. */
#include "dump.h"
#include "formats/base/io/output.h"
#include "formats/base/io/pipeline.h"

constexpr unsigned JOB_ENTRIES = 1024;
constexpr unsigned JOB_DWORDS = 8192;
constexpr unsigned MAX_ENTRIES_PER_STEP = 3;

struct job {
    size_t count;
    size_t dword_count;
    struct entry entries[JOB_ENTRIES + MAX_ENTRIES_PER_STEP];
    uint32_t words[JOB_DWORDS + DWORDS_PER_LINE + PM4K_MAX_PACKET_DWORDS + 1];
    struct text_cache cache;
};

struct dump {
    const struct pm4k_capture *capture;
    const struct pm4k_dump_options *options;
    struct pm4k_batch_source source;
    struct pm4k_batch batch; /* the unconsumed records of the current batch */
    bool is_finished;
    bool folds_padding;
    struct entry fold; /* the open run of padding or data, if it has packets */
    uint32_t data_words[DWORDS_PER_LINE];
    const struct pm4k_buffer *last_buffer;
    bool was_pending;
};

static void close_fold(struct dump *dump, struct job *job)
{
    struct entry *fold = &dump->fold;
    if (!fold->fold_packet_count)
        return;
    if (fold->kind == ENTRY_DATA) {
        fold->packet.words =
            memcpy(job->words + job->dword_count, dump->data_words, sizeof dump->data_words);
        fold->packet.dword_count = fold->fold_packet_count;
        job->dword_count += DWORDS_PER_LINE;
    }
    job->entries[job->count++] = *fold;
    fold->fold_packet_count = 0;
}

static void add_heading(struct dump *dump, struct job *job, enum entry_kind kind)
{
    const struct pm4k_batch *batch = &dump->batch;
    close_fold(dump, job);
    job->entries[job->count++] = (struct entry){.packet.buffer = batch->buffer,
                                                .kind = kind,
                                                .depth = (uint8_t)batch->depth,
                                                .engine = (uint8_t)batch->gpu.engine,
                                                .engine_inferred = batch->gpu.engine_inferred,
                                                .is_called = batch->is_called,
                                                .is_first = !dump->last_buffer};
    dump->last_buffer = batch->buffer;
}

/* Drivers also embed data in NOPs, which PM4K_DUMP_ALL_FIELDS prints. */
static bool has_payload(const struct pm4k_packet *packet)
{
    for (uint32_t i = 1; i < packet->dword_count; i++)
        if (packet->words[i] && packet->words[i] != PM4K_ONE_DWORD_NOP)
            return true;
    return false;
}

static bool is_folded_padding(const struct dump *dump, const struct pm4k_packet *packet)
{
    return packet->op->flags & PM4K_OP_PADDING && dump->folds_padding &&
           pm4k_packet_is_padding(packet) &&
           !(dump->options->format == PM4K_DUMP_ALL_FIELDS && has_payload(packet));
}

static void extend_fold(struct dump *dump, struct job *job, const struct pm4k_packet *packet,
                        enum entry_kind kind)
{
    struct entry *fold = &dump->fold;
    if (fold->kind != kind || fold->packet.offset + fold->fold_dword_count != packet->offset ||
        fold->fold_packet_count == (kind == ENTRY_DATA ? DWORDS_PER_LINE : UINT32_MAX))
        close_fold(dump, job);
    if (!fold->fold_packet_count)
        *fold =
            (struct entry){.packet = *packet, .kind = kind, .depth = (uint8_t)dump->batch.depth};
    if (kind == ENTRY_DATA)
        dump->data_words[fold->fold_packet_count] = packet->words[0];
    fold->packet.has_missing_dwords |= packet->has_missing_dwords;
    fold->fold_packet_count++;
    fold->fold_dword_count += packet->dword_count;
}

static void add_packet(struct dump *dump, struct job *job, const struct pm4k_packet *packet)
{
    if (packet->buffer != dump->last_buffer)
        add_heading(dump, job, ENTRY_RESUME);
    if (packet->is_pending && !dump->was_pending)
        add_heading(dump, job, ENTRY_PENDING);
    if (packet->buffer->kind == PM4K_BUFFER_RING)
        dump->was_pending = packet->is_pending;
    if (packet->kind == PM4K_PACKET_DATA || is_folded_padding(dump, packet)) {
        extend_fold(dump, job, packet, packet->kind == PM4K_PACKET_DATA ? ENTRY_DATA : ENTRY_FOLD);
        return;
    }
    close_fold(dump, job);
    struct entry *entry = &job->entries[job->count++];
    entry->packet = *packet;
    entry->kind = ENTRY_PACKET;
    entry->depth = (uint8_t)dump->batch.depth;
    if (packet->buffer->stream.read) {
        memcpy(job->words + job->dword_count, packet->words,
               4 * (size_t)packet->dword_count + packet->trailing_byte_count);
        entry->packet.words = job->words + job->dword_count;
    }
    job->dword_count += packet->dword_count + (packet->trailing_byte_count > 0);
}

static bool fill_job(void *context, void *job_storage)
{
    struct dump *dump = context;
    struct job *job = job_storage;
    struct pm4k_batch *batch = &dump->batch;
    job->count = job->dword_count = 0;
    while (!dump->is_finished && job->count < JOB_ENTRIES && job->dword_count < JOB_DWORDS) {
        if (batch->count > 0) {
            add_packet(dump, job, batch->packets++);
            batch->count--;
        } else if (!dump->source.next(dump->source.context, batch)) {
            dump->is_finished = true;
            close_fold(dump, job);
        } else if (batch->is_first) {
            add_heading(dump, job, ENTRY_TITLE);
            dump->was_pending &= batch->is_called;
        }
    }
    return job->count > 0;
}

static void format_job(const void *context, void *job_storage, struct pm4k_output *output)
{
    const struct dump *dump = context;
    struct job *job = job_storage;
    const struct renderer renderer = {
        .output = output,
        .cache = &job->cache,
        .capture = dump->capture,
        .options = dump->options,
        .registers = pm4k_chip_get_registers(dump->capture->gpu.chip),
        .style = {.gpu = &dump->capture->gpu,
                  .color = output->color,
                  .all_fields = dump->options->format == PM4K_DUMP_ALL_FIELDS,
                  .chip_hint = pm4k_output_get_hint_text(output, PM4K_HINT_CHIP)}};
    if (dump->options->format == PM4K_DUMP_JSON)
        pm4k_render_json(&renderer, job->entries, job->count);
    else if (dump->options->format == PM4K_DUMP_ASM)
        pm4k_render_asm(&renderer, job->entries, job->count);
    else
        pm4k_render_text(&renderer, job->entries, job->count);
}

uint64_t pm4k_write_dump(struct pm4k_output *output, const struct pm4k_capture *capture,
                         struct pm4k_batch_source source, const struct pm4k_dump_options *options)
{
    static const struct pm4k_dump_options defaults;
    struct pm4k_filtered_source storage;
    options = options ? options : &defaults;
    source = pm4k_filter_apply(options->filter, source, &storage);
    if (options->format == PM4K_DUMP_RAW)
        return pm4k_render_raw(output, source);
    struct dump dump = {.capture = capture,
                        .options = options,
                        .source = source,
                        .folds_padding = options->format <= PM4K_DUMP_ALL_FIELDS};
    pm4k_output_run_pipeline(output, &(struct output_pipeline){&dump, sizeof(struct job), fill_job,
                                                               format_job, nullptr});
    return 0;
}
