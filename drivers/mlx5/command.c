#include "drivers/mlx5/command.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "drivers/console/log.h"

#define SEGMENT_VERSION 0x000
#define SEGMENT_REVISION 0x004
#define SEGMENT_QUEUE_HIGH 0x010
#define SEGMENT_QUEUE_LOW 0x014
#define SEGMENT_DOORBELL 0x018
#define SEGMENT_STATE 0x1fc
#define STATE_INITIALISING BIT(31)
#define STATE_EMBEDDED BIT(23)
#define SEGMENT_SEVERITY 0x238
#define SEVERITY_NEEDS_RESET BIT(31)
#define SEGMENT_SYNDROME 0x23c
#define SEGMENT_COMMAND_TIMEOUT 0xff8
#define SEGMENT_START_TIMEOUT 0xffc /* 0 on a card that states neither */

#define INTERFACE_REVISION 5
#define TRANSPORT_PCIE 7
#define OWNED_BY_DEVICE 1

#define PAYLOAD_BYTES 512
#define SIGNED_CONTROL_BYTES 0x3e

#define START_LIMIT_US (120 * US_PER_SECOND)
#define COMMAND_LIMIT_US (60 * US_PER_SECOND)
#define LONGEST_LIMIT_US (600 * US_PER_SECOND)
#define POLLS_PER_HEALTH_CHECK 1024

struct entry {
    uint8_t transport;
    uint8_t reserved0[3];
    uint32_t input_bytes;
    uint64_t input_mailbox;
    uint32_t input[MLX5_HEADER_BYTES / 4];
    uint32_t output[MLX5_HEADER_BYTES / 4];
    uint64_t output_mailbox;
    uint32_t output_bytes;
    uint8_t token;
    uint8_t signature;
    uint8_t reserved1;
    volatile uint8_t status_and_owner;
};

struct block {
    uint32_t payload[PAYLOAD_BYTES / 4];
    uint8_t reserved0[0x30];
    uint64_t next;
    uint32_t position;
    uint8_t reserved1;
    uint8_t token;
    uint8_t control_signature;
    uint8_t signature;
} __attribute__((aligned(1024)));

_Static_assert(sizeof(struct entry) == 64 && offsetof(struct block, signature) == 0x23f, "");

struct meaning {
    uint8_t code;
    const char *text;
};

/* Each table ends with what to say of any other code. */
static const struct meaning deliveries[] = {
    {0x01, "wrong signature"},
    {0x02, "wrong token"},
    {0x03, "wrong block position"},
    {0x04, "output mailbox misaligned"},
    {0x05, "input mailbox misaligned"},
    {0x06, "firmware fault"},
    {0x07, "input too short"},
    {0x08, "output too short"},
    {0x09, "reserved bits set"},
    {0x10, "wrong transport type"},
    {0, "unknown"},
};

static const struct meaning statuses[] = {
    {0x01, "internal fault"},
    {0x02, "unknown opcode or modifier"},
    {0x03, "bad parameter"},
    {0x04, "function in the wrong state"},
    {0x05, "no such object"},
    {0x06, "object busy"},
    {0x07, "not ready"},
    {0x08, "over a limit"},
    {0x09, "object in the wrong state"},
    {0x0a, "index out of range"},
    {MLX5_STATUS_NO_RESOURCES, "out of resources"},
    {0x10, "queue in another state"},
    {0x40, "queue too small"},
    {0x50, "bad input length"},
    {0x51, "bad output length"},
    {0, "unknown"},
};

static const struct meaning health_syndromes[] = {
    {0x01, "internal error"},
    {0x07, "dead embedded processor"},
    {0x08, "fatal hardware error"},
    {0x09, "firmware CRC error"},
    {0x0a, "PCI error in a fetch from host memory"},
    {0x0b, "context page error"},
    {0x0c, "event queue overrun"},
    {0x0d, "event queue in error"},
    {0x0e, "invalid event queue"},
    {0x10, "overheating"},
    {0x12, "poisoned PCI data"},
    {0, "unknown"},
};

static const char *meaning_of(const struct meaning *table, uint8_t code)
{
    while (table->code && table->code != code)
        table++;
    return table->text;
}

static uint32_t read_segment(const struct mlx5 *mlx5, unsigned offset)
{
    return mlx5_swap(mmio_read32(vaddr_add(mlx5->registers, offset)));
}

static void write_segment(const struct mlx5 *mlx5, unsigned offset, uint32_t value)
{
    mmio_write32(vaddr_add(mlx5->registers, offset), mlx5_swap(value));
}

static enum error check_is_present(const struct mlx5 *mlx5, uint32_t word, const char *step)
{
    if (word != UINT32_MAX)
        return OK;
    log_note("%s: during %s, the device reads as all ones", mlx5->device->name, step);
    return ERR_DEVICE;
}

enum error mlx5_check_health(struct mlx5 *mlx5, const char *step)
{
    uint32_t word = read_segment(mlx5, SEGMENT_SYNDROME);
    uint8_t syndrome = bit_field(word, 23, 16);

    TRY(check_is_present(mlx5, word, step));
    if (!syndrome)
        return OK;

    bool is_fatal = read_segment(mlx5, SEGMENT_SEVERITY) & SEVERITY_NEEDS_RESET;
    if (is_fatal || syndrome != mlx5->mild_syndrome)
        log_note("%s: during %s, the device reports health syndrome 0x%02x (%s), extended 0x%04x%s",
                 mlx5->device->name, step, syndrome, meaning_of(health_syndromes, syndrome),
                 (uint16_t)word, is_fatal ? "" : ", but asks for no reset");
    if (is_fatal)
        return ERR_DEVICE;
    mlx5->mild_syndrome = syndrome;
    return OK;
}

static enum error wait_for_firmware(struct mlx5 *mlx5, uint64_t limit_us)
{
    POLL (device_deadline(mlx5->device, limit_us)) {
        uint32_t state = read_segment(mlx5, SEGMENT_STATE);

        TRY(check_is_present(mlx5, state, "start-up"));
        if (!(state & STATE_INITIALISING))
            return mlx5_check_health(mlx5, "start-up");
    }
    log_note("%s: its firmware is still initialising after %" PRIu64 " s", mlx5->device->name,
             limit_us / US_PER_SECOND);
    TRY(mlx5_check_health(mlx5, "start-up"));
    return ERR_TIMEOUT;
}

/* A timeout register holds a count, and a unit from a millisecond to an hour. */
static uint64_t stated_limit_us(const struct mlx5 *mlx5, unsigned offset, uint64_t default_us)
{
    static const uint64_t units_ms[] = {1, 1000, 60000, 3600000};
    uint32_t word = read_segment(mlx5, SEGMENT_START_TIMEOUT) ? read_segment(mlx5, offset) : 0;
    uint64_t limit_us = bit_field(word, 19, 0) * units_ms[bit_field(word, 30, 29)] * 1000;

    return limit_us ? min_u64(limit_us, LONGEST_LIMIT_US) : default_us;
}

enum error mlx5_start_commands(struct mlx5 *mlx5)
{
    struct device *device = mlx5->device;

    TRY(wait_for_firmware(mlx5, START_LIMIT_US));
    mlx5->command.limit_us = stated_limit_us(mlx5, SEGMENT_COMMAND_TIMEOUT, COMMAND_LIMIT_US);

    uint32_t version = read_segment(mlx5, SEGMENT_VERSION);
    uint32_t revision = read_segment(mlx5, SEGMENT_REVISION);
    uint32_t geometry = read_segment(mlx5, SEGMENT_QUEUE_LOW);

    log_note("%s: firmware %u.%u.%u", device->name, (uint16_t)version, (uint16_t)(version >> 16),
             (uint16_t)revision);
    if (revision >> 16 != INTERFACE_REVISION ||
        bit_field(geometry, 7, 4) + bit_field(geometry, 3, 0) > 12) {
        log_note("%s: its command interface has revision %u and geometry 0x%02x; expected revision "
                 "%d, and a queue of one page",
                 device->name, (uint16_t)(revision >> 16), (uint8_t)geometry, INTERFACE_REVISION);
        return ERR_DEVICE;
    }
    mlx5->embedded = read_segment(mlx5, SEGMENT_STATE) & STATE_EMBEDDED ? BIT(31) : 0;

    TRY(dma_alloc(device->dma, MLX5_PAGE_BYTES, 0, &mlx5->command.queue));
    TRY(device->allow_dma(device, true));
    write_segment(mlx5, SEGMENT_QUEUE_HIGH, (uint32_t)(mlx5->command.queue.bus >> 32));
    write_segment(mlx5, SEGMENT_QUEUE_LOW, (uint32_t)mlx5->command.queue.bus);
    return wait_for_firmware(mlx5, stated_limit_us(mlx5, SEGMENT_START_TIMEOUT, START_LIMIT_US));
}

static struct entry *the_entry(const struct mlx5 *mlx5)
{
    return mlx5->command.queue.cpu;
}

/* The input's blocks come first, and the output's follow. */
static struct block *the_blocks(const struct mlx5 *mlx5)
{
    return mlx5->command.mailboxes.cpu;
}

static size_t blocks_for(uint32_t bytes)
{
    return bytes > MLX5_HEADER_BYTES ? (bytes - MLX5_HEADER_BYTES - 1) / PAYLOAD_BYTES + 1 : 0;
}

static size_t mailbox_bytes(const struct mlx5 *mlx5)
{
    return (mlx5->command.input_blocks + mlx5->command.output_blocks) * sizeof(struct block);
}

/* Gives the first block's address as an entry holds it. */
static uint64_t link_blocks(const struct mlx5 *mlx5, size_t first, size_t count)
{
    uint64_t bus = mlx5->command.mailboxes.bus + first * sizeof(struct block);

    for (size_t i = 0; i < count; i++) {
        the_blocks(mlx5)[first + i] = (struct block){
            .next = i + 1 < count ? __builtin_bswap64(bus + (i + 1) * sizeof(struct block)) : 0,
            .position = mlx5_swap((uint32_t)i),
            .token = mlx5->command.token,
        };
    }
    return count ? __builtin_bswap64(bus) : 0;
}

static enum error make_room(struct mlx5 *mlx5)
{
    struct dma_buffer *mailboxes = &mlx5->command.mailboxes;
    struct dma_buffer larger;

    if (mailbox_bytes(mlx5) <= mailboxes->bytes)
        return OK;

    /* Allocates before it frees, so that a failure still leaves mailboxes for the teardown. */
    enum error error =
        dma_alloc(mlx5->device->dma, max_u64(mailbox_bytes(mlx5), 16 * KIB), 0, &larger);
    if (error != OK) {
        log_note("%s: no mailboxes for %s: %s", mlx5->device->name, mlx5->command.name,
                 error_text(error));
        return error;
    }
    error = dma_free(mlx5->device->dma, mailboxes);
    *mailboxes = larger;
    return error;
}

enum error mlx5_begin(struct mlx5 *mlx5, struct mlx5_command command)
{
    mlx5->command.status = 0;
    if (mlx5->command.pending)
        return ERR_BUSY;
    mlx5->command.name = command.name;
    mlx5->command.token = mlx5->command.token % UINT8_MAX + 1;
    mlx5->command.input_blocks = blocks_for(command.input_bytes);
    mlx5->command.output_blocks = blocks_for(command.output_bytes);
    TRY(make_room(mlx5));

    *the_entry(mlx5) = (struct entry){
        .transport = TRANSPORT_PCIE,
        .input_bytes = mlx5_swap(command.input_bytes),
        .input_mailbox = link_blocks(mlx5, 0, mlx5->command.input_blocks),
        .input = {mlx5_swap((uint32_t)command.opcode << 16), mlx5_swap(command.modifier)},
        .output_mailbox =
            link_blocks(mlx5, mlx5->command.input_blocks, mlx5->command.output_blocks),
        .output_bytes = mlx5_swap(command.output_bytes),
        .token = mlx5->command.token,
    };
    return OK;
}

static uint32_t *word_at(uint32_t *header, struct block *blocks, size_t offset)
{
    if (offset < MLX5_HEADER_BYTES)
        return &header[offset / 4];
    offset -= MLX5_HEADER_BYTES;
    return &blocks[offset / PAYLOAD_BYTES].payload[offset % PAYLOAD_BYTES / 4];
}

void mlx5_put(struct mlx5 *mlx5, size_t offset, uint32_t value)
{
    *word_at(the_entry(mlx5)->input, the_blocks(mlx5), offset) = mlx5_swap(value);
}

void mlx5_put64(struct mlx5 *mlx5, size_t offset, uint64_t value)
{
    mlx5_put(mlx5, offset, (uint32_t)(value >> 32));
    mlx5_put(mlx5, offset + 4, (uint32_t)value);
}

uint32_t mlx5_get(const struct mlx5 *mlx5, size_t offset)
{
    struct block *blocks =
        offset < MLX5_HEADER_BYTES ? NULL : the_blocks(mlx5) + mlx5->command.input_blocks;

    return mlx5_swap(*word_at(the_entry(mlx5)->output, blocks, offset));
}

static uint8_t signature_of(const void *start, size_t bytes)
{
    uint8_t signature = UINT8_MAX;

    for (size_t i = 0; i < bytes; i++)
        signature ^= ((const uint8_t *)start)[i];
    return signature;
}

static void hand_over(struct mlx5 *mlx5)
{
    struct entry *entry = the_entry(mlx5);

    for (size_t i = 0; i < mlx5->command.input_blocks + mlx5->command.output_blocks; i++) {
        struct block *block = &the_blocks(mlx5)[i];

        block->control_signature =
            signature_of((char *)block + PAYLOAD_BYTES, SIGNED_CONTROL_BYTES);
        block->signature = signature_of(block, offsetof(struct block, signature));
    }
    entry->status_and_owner = OWNED_BY_DEVICE;
    entry->signature = signature_of(entry, sizeof(*entry));
    /* Orders the message before the doorbell: memset() may have used non-temporal stores. */
    store_fence();
    dma_to_device(mlx5->device->dma, the_blocks(mlx5), mailbox_bytes(mlx5));
    dma_to_device(mlx5->device->dma, entry, sizeof(*entry));
    mlx5->command.pending = true;
    write_segment(mlx5, SEGMENT_DOORBELL, 1);
}

static enum error await_entry(struct mlx5 *mlx5, struct stats_shard *shard)
{
    const struct entry *entry = the_entry(mlx5);

    POLL (device_deadline(mlx5->device, mlx5->command.limit_us)) {
        stats_poll(shard);
        dma_from_device(mlx5->device->dma, entry, sizeof(*entry));
        if (!(entry->status_and_owner & OWNED_BY_DEVICE))
            return OK;
        if (poll.last || (poll.rounds + 1) % POLLS_PER_HEALTH_CHECK == 0)
            TRY(mlx5_check_health(mlx5, mlx5->command.name));
    }
    log_note("%s: %s did not complete in %" PRIu64 " s", mlx5->device->name, mlx5->command.name,
             mlx5->command.limit_us / US_PER_SECOND);
    return ERR_TIMEOUT;
}

enum error mlx5_execute(struct mlx5 *mlx5)
{
    struct stats_shard *shard = stats_local(mlx5->command.statistics);
    const struct entry *entry = the_entry(mlx5);

    stats_begin(shard, STATS_WRITE, mlx5_swap(entry->input_bytes));
    hand_over(mlx5);
    TRY(await_entry(mlx5, shard));
    mlx5->command.pending = false;
    stats_end(shard);
    /* Orders the owner bit before the rest of the answer. */
    dma_from_device(mlx5->device->dma, entry, sizeof(*entry));
    dma_from_device(mlx5->device->dma, the_blocks(mlx5), mailbox_bytes(mlx5));

    uint8_t delivery = entry->status_and_owner >> 1;
    if (delivery) {
        log_note("%s: %s was not delivered: status 0x%02x (%s)", mlx5->device->name,
                 mlx5->command.name, delivery, meaning_of(deliveries, delivery));
        return ERR_DEVICE;
    }
    mlx5->command.status = mlx5_get(mlx5, 0) >> 24;
    if (!mlx5->command.status)
        return OK;
    log_note("%s: %s failed: status 0x%02x (%s), syndrome 0x%08" PRIx32, mlx5->device->name,
             mlx5->command.name, mlx5->command.status, meaning_of(statuses, mlx5->command.status),
             mlx5_get(mlx5, 4));
    return ERR_DEVICE;
}

enum error mlx5_run(struct mlx5 *mlx5, struct mlx5_command command, uint32_t argument)
{
    TRY(mlx5_begin(mlx5, command));
    mlx5_put(mlx5, 0x08, argument);
    return mlx5_execute(mlx5);
}
