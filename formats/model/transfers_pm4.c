/* Decodes the memory writes of the frequent PM4 packets. The layouts are those of packets.txt. */
#include "transfers_pm4.h"

/* SRC_SEL and DST_SEL of WRITE_DATA and COPY_DATA. */
enum { SELECT_MEMORY_SYNC = 1, SELECT_L2 = 2, SELECT_MEMORY = 5, SELECT_IMMEDIATE = 5 };

/* SRC_SEL and DST_SEL of DMA_DATA and CP_DMA. */
enum { DMA_ADDRESS = 0, DMA_FILL = 2, DMA_ADDRESS_L2 = 3 };

/* DATA_SEL of RELEASE_MEM and EVENT_WRITE_EOP. */
enum { FENCE_NONE = 0, FENCE_32_BITS = 1, FENCE_64_BITS = 2, FENCE_GDS = 5, FENCE_ADD = 7 };

/* `high_width` is the number of address bits in the dword after `word`. */
static uint64_t read_address(const pm4k_dword *words, unsigned word, unsigned high_width)
{
    return (uint64_t)pm4k_bits(words[word + 1], 0, high_width) << 32 | words[word];
}

static uint64_t read_aligned_address(const pm4k_dword *words, unsigned word, unsigned high_width)
{
    return read_address(words, word, high_width) & ~UINT64_C(3);
}

static bool has_memory_destination(uint32_t control)
{
    const uint32_t select = pm4k_bits(control, 8, 4);
    return select == SELECT_MEMORY_SYNC || select == SELECT_L2 || select == SELECT_MEMORY;
}

static struct pm4k_transfer decode_write_data(const struct pm4k_packet *packet)
{
    constexpr uint32_t FIRST_DATA_WORD = 4;
    if (!has_memory_destination(packet->words[1]))
        return (struct pm4k_transfer){};
    const bool has_one_address = pm4k_bits(packet->words[1], 16, 1);
    const uint32_t word = has_one_address ? packet->dword_count - 1 : FIRST_DATA_WORD;
    return (struct pm4k_transfer){.destination = read_aligned_address(packet->words, 2, 32),
                                  .size = 4 * (uint64_t)(packet->dword_count - word),
                                  .word = word,
                                  .kind = PM4K_TRANSFER_DATA};
}

static struct pm4k_transfer decode_copy_data(const struct pm4k_packet *packet)
{
    const pm4k_dword *words = packet->words;
    const uint32_t source = pm4k_bits(words[1], 0, 4);
    if (!has_memory_destination(words[1]))
        return (struct pm4k_transfer){};
    struct pm4k_transfer transfer = {.destination = read_aligned_address(words, 4, 32),
                                     .source = read_aligned_address(words, 2, 32),
                                     .size = 4U << pm4k_bits(words[1], 16, 1),
                                     .word = 2};
    if (source == SELECT_IMMEDIATE)
        transfer.kind = PM4K_TRANSFER_DATA;
    else if (source == SELECT_MEMORY_SYNC || source == SELECT_L2)
        transfer.kind = PM4K_TRANSFER_COPY;
    return transfer;
}

static bool is_dma_address(uint32_t select)
{
    return select == DMA_ADDRESS || select == DMA_ADDRESS_L2;
}

/* CP_DMA lacks the first dword of DMA_DATA, and has the selectors above its source address. */
static struct pm4k_transfer decode_dma(const struct pm4k_packet *packet)
{
    enum { SAS = 1 << 26, DAS = 1 << 27, SAIC = 1 << 28, DAIC = 1 << 29 };
    enum { SRC_INDIRECT = 1 << 1, DST_INDIRECT = 1 << 2 };
    const pm4k_dword *words = packet->words;
    const bool is_cp_dma = pm4k_packet_has_opcode(packet, PM4K_CP_DMA);
    const unsigned source_word = is_cp_dma ? 1 : 2;
    const unsigned high_width = is_cp_dma ? 16 : 32;
    const uint32_t control = is_cp_dma ? words[2] & 0xFFFF0000 : words[1];
    const uint32_t command = words[source_word + 4];
    struct pm4k_transfer transfer = {.destination =
                                         read_address(words, source_word + 2, high_width),
                                     .source = read_address(words, source_word, high_width),
                                     .word = source_word};
    if (!is_dma_address(pm4k_bits(control, 20, 2)) || command & DAS)
        return transfer;
    if (control & DST_INDIRECT || !pm4k_packet_read_role(packet, PM4K_ROLE_SIZE, &transfer.size))
        return (struct pm4k_transfer){.size = PM4K_UNKNOWN_EXTENT};
    const uint32_t source = pm4k_bits(control, 29, 2);
    if (source == DMA_FILL && !(command & DAIC))
        transfer.kind = PM4K_TRANSFER_FILL;
    else if (is_dma_address(source) && !(command & (SAS | SAIC | DAIC)) &&
             !(control & SRC_INDIRECT))
        transfer.kind = PM4K_TRANSFER_COPY;
    return transfer;
}

static struct pm4k_transfer decode_fence(const struct pm4k_packet *packet)
{
    constexpr uint32_t FIRST_QUEUE_DESTINATION = 2; /* of DST_SEL */
    constexpr uint32_t FIRST_COMPARISON = 5;        /* of INT_SEL */
    const pm4k_dword *words = packet->words;
    const bool is_release = pm4k_packet_has_opcode(packet, PM4K_RELEASE_MEM);
    const uint32_t control = words[is_release ? 2 : 3];
    const uint32_t select = pm4k_bits(control, 29, 3);
    if (select == FENCE_NONE || pm4k_bits(control, 16, 2) >= FIRST_QUEUE_DESTINATION)
        return (struct pm4k_transfer){};
    struct pm4k_transfer transfer = {.destination = is_release ? read_aligned_address(words, 3, 32)
                                                               : read_aligned_address(words, 2, 16),
                                     .size = select == FENCE_32_BITS || select == FENCE_ADD ? 4 : 8,
                                     .word = is_release ? 5 : 4};
    if (select == FENCE_GDS)
        transfer.size = 4 * (uint64_t)pm4k_bits(words[transfer.word], 16, 16);
    else if (select <= FENCE_64_BITS && pm4k_bits(control, 24, 3) < FIRST_COMPARISON)
        transfer.kind = PM4K_TRANSFER_DATA;
    return transfer;
}

static struct pm4k_transfer decode_end_of_shader(const struct pm4k_packet *packet)
{
    enum { COMMAND_GDS = 1, COMMAND_VALUE = 2 };
    const uint32_t command = pm4k_bits(packet->words[3], 29, 3);
    return (struct pm4k_transfer){
        .destination = read_aligned_address(packet->words, 2, 16),
        .size = command == COMMAND_GDS ? 4 * (uint64_t)pm4k_bits(packet->words[4], 16, 16) : 4,
        .word = 4,
        .kind = command == COMMAND_VALUE ? PM4K_TRANSFER_DATA : PM4K_TRANSFER_UNKNOWN};
}

static struct pm4k_transfer decode_query(const struct pm4k_packet *packet)
{
    enum { INDEX_OCCLUSION = 1, INDEX_PIPELINE_STATISTICS = 2 };
    constexpr uint32_t PIXEL_PIPE_STAT_CONTROL = 56;
    constexpr uint64_t MAX_RENDER_BACKENDS = 32;
    constexpr uint64_t MAX_PIPELINE_COUNTERS = 14;
    const uint32_t index = pm4k_bits(packet->words[1], 8, 4);
    if (pm4k_bits(packet->words[1], 0, 6) == PIXEL_PIPE_STAT_CONTROL)
        return (struct pm4k_transfer){};
    return (struct pm4k_transfer){.destination = read_aligned_address(packet->words, 2, 32),
                                  .size = index == INDEX_OCCLUSION ? 16 * MAX_RENDER_BACKENDS
                                          : index == INDEX_PIPELINE_STATISTICS
                                              ? 8 * MAX_PIPELINE_COUNTERS
                                              : 16};
}

static struct pm4k_transfer decode_atomic(const struct pm4k_packet *packet)
{
    return (struct pm4k_transfer){.destination = read_address(packet->words, 2, 32),
                                  .size = 4U << pm4k_bits(packet->words[1], 5, 1)};
}

static const struct {
    struct pm4k_transfer (*decode)(const struct pm4k_packet *packet);
    uint32_t min_dword_count;
} decoders[] = {
    [PM4K_ATOMIC_MEM] = {decode_atomic, 4},
    [PM4K_WRITE_DATA] = {decode_write_data, 5},
    [PM4K_COPY_DATA] = {decode_copy_data, 6},
    [PM4K_CP_DMA] = {decode_dma, 6},
    [PM4K_EVENT_WRITE] = {decode_query, 4},
    [PM4K_EVENT_WRITE_EOP] = {decode_fence, 6},
    [PM4K_EVENT_WRITE_EOS] = {decode_end_of_shader, 5},
    [PM4K_RELEASE_MEM] = {decode_fence, 7},
    [PM4K_DMA_DATA] = {decode_dma, 7},
};

bool pm4k_pm4_decode_transfer(const struct pm4k_packet *packet, struct pm4k_transfer *transfer)
{
    const unsigned code = packet->op->code;
    if (code >= sizeof decoders / sizeof *decoders || !decoders[code].decode)
        return false;
    if (packet->dword_count < decoders[code].min_dword_count)
        *transfer = (struct pm4k_transfer){};
    else if (packet->has_missing_dwords)
        *transfer = (struct pm4k_transfer){.size = PM4K_UNKNOWN_EXTENT};
    else
        *transfer = decoders[code].decode(packet);
    return true;
}
