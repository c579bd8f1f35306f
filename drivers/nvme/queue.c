/* Submitting a command and waiting for its completion. */
#include <inttypes.h>
#include <string.h>

#include "arch/clock.h"
#include "arch/io.h"
#include "arch/store.h"
#include "drivers/console/log.h"
#include "drivers/nvme/nvme.h"

#define COMMAND_LIMIT_US 5000000
#define POLLS_PER_HEALTH_CHECK 4096

#define PHASE 1U
#define STATUS_CODE_AND_TYPE 0x7ff

_Static_assert(sizeof(struct nvme_command) == STORE_BLOCK_BYTES, "one block store writes it");

const char *nvme_command_name(uint8_t opcode)
{
    static const char *const names[] = {
        [NVME_CREATE_SUBMISSIONS] = "Create I/O Submission Queue",
        [NVME_READ] = "Read",
        [NVME_CREATE_COMPLETIONS] = "Create I/O Completion Queue",
        [NVME_IDENTIFY] = "Identify",
        [NVME_SET_FEATURES] = "Set Features",
    };

    return opcode < COUNT_OF(names) ? names[opcode] : NULL;
}

struct nvme_command nvme_identify(enum nvme_identity what, uint32_t namespace, uint64_t data)
{
    return (struct nvme_command){
        .opcode = NVME_IDENTIFY, .namespace = namespace, .data = {data}, .dwords = {what}};
}

struct nvme_command nvme_read_block(uint32_t namespace, uint64_t block, uint64_t data)
{
    return (struct nvme_command){.opcode = NVME_READ,
                                 .namespace = namespace,
                                 .data = {data},
                                 .dwords = {(uint32_t)block, (uint32_t)(block >> 32)}};
}

/*
 * If a doorbell overtakes its command, the controller runs what the slot held before, which may be
 * a Write that an operating system left there. So each slot starts as opcode 0 with no namespace or
 * queue, which both queues refuse. Its data pointer is harmless if only half of a new command
 * arrives.
 */
static uint32_t blank_word(const struct nvme_queue *queue, size_t offset)
{
    struct nvme_command blank = {.id = offset / sizeof(blank), .data = {queue->submissions.bus}};
    uint32_t word;

    memcpy(&word, (char *)&blank + offset % sizeof(blank), sizeof(word));
    return word;
}

enum error nvme_blank_window(struct nvme *nvme, const struct nvme_queue *queue)
{
    size_t bytes = nvme->entries * sizeof(struct nvme_command);

    for (size_t offset = 0; offset < bytes; offset += sizeof(uint32_t))
        mmio_write32(vaddr_add(queue->window, offset), blank_word(queue, offset));
    /* Orders the writes before the reads, which would otherwise find them in a combining buffer. */
    store_fence();
    load_fence();
    stats_record(nvme->window_writes, STATS_WRITE, bytes / sizeof(uint32_t), bytes);

    for (size_t offset = 0; offset < bytes; offset += sizeof(uint32_t)) {
        uint32_t word = mmio_read32(vaddr_add(queue->window, offset));

        stats_record(nvme->window_writes, STATS_READ, 1, sizeof(word));
        if (word != blank_word(queue, offset)) {
            log_note("%s: queue %u in its memory buffer, byte 0x%zx: expected 0x%" PRIx32
                     ", actual 0x%" PRIx32 "; no command is sent from there",
                     nvme->device->name, queue->number, offset, blank_word(queue, offset), word);
            return ERR_DEVICE;
        }
    }
    return OK;
}

static void submit(struct nvme *nvme, struct nvme_queue *queue, const struct nvme_command *command)
{
    if (queue->window.value) {
        stats_begin(nvme->window_writes, STATS_WRITE, sizeof(*command));
        store_block(vaddr_add(queue->window, queue->position * sizeof(*command)), command);
        /* Orders the command, which may sit in a combining buffer, before its doorbell. */
        store_fence();
        stats_end(nvme->window_writes);
    } else {
        struct nvme_command *slot = (struct nvme_command *)queue->submissions.cpu + queue->position;

        *slot = *command;
        dma_to_device(nvme->device->dma, slot, sizeof(*slot));
    }
    queue->position = (queue->position + 1) % nvme->entries;
    nvme_ring(nvme, queue, false);
}

static enum error await(struct nvme *nvme, const struct nvme_queue *queue,
                        const volatile struct nvme_completion *slot, const char *name)
{
    uint64_t limit_us = max_u64(COMMAND_LIMIT_US, nvme->limit_us);

    POLL (device_deadline(nvme->device, limit_us)) {
        stats_poll(nvme->commands);
        dma_from_device(nvme->device->dma, slot, sizeof(*slot));
        if ((slot->status & PHASE) != queue->phase)
            return OK;
        if (poll.last || (poll.rounds + 1) % POLLS_PER_HEALTH_CHECK == 0)
            TRY(nvme_check_health(nvme, name));
    }
    log_note("%s: %s did not complete in %" PRIu64 " s; the command %s", nvme->device->name, name,
             limit_us / US_PER_SECOND,
             queue->window.value ? "was written to the controller's memory buffer"
                                 : "lay in host memory, so DMA may be blocked");
    return ERR_TIMEOUT;
}

enum error nvme_run(struct nvme *nvme, struct nvme_command command, uint64_t bytes,
                    uint16_t *status)
{
    struct nvme_queue *queue = command.opcode == NVME_READ ? &nvme->io : &nvme->admin;
    const char *name = nvme_command_name(command.opcode);

    /* After a command that never completed, the rings' state is unknown. */
    if (!name || !queue->completions.cpu || nvme->waiting)
        return name ? ERR_BUSY : ERR_DENIED;

    const struct nvme_completion *slot =
        (struct nvme_completion *)queue->completions.cpu + queue->position;

    command.id = nvme->next_id++ % UINT16_MAX;
    stats_begin(nvme->commands, bytes ? STATS_READ : STATS_WRITE, bytes);
    nvme->waiting = true;
    submit(nvme, queue, &command);
    TRY(await(nvme, queue, slot, name));

    /* Orders the phase before the rest of the entry, and before the command's data. */
    dma_from_device(nvme->device->dma, slot, sizeof(*slot));
    if (slot->id != command.id || slot->queue != queue->number ||
        slot->submission_head != queue->position) {
        log_note("%s: the completion of %s has ID %u, queue %u and head %u; expected %u, %u and %u",
                 nvme->device->name, name, slot->id, slot->queue, slot->submission_head, command.id,
                 queue->number, queue->position);
        return ERR_DEVICE;
    }
    *status = slot->status >> 1 & STATUS_CODE_AND_TYPE;
    nvme->waiting = false;
    stats_end(nvme->commands);
    queue->phase ^= queue->position == 0;
    nvme_ring(nvme, queue, true);
    if (*status)
        log_note("%s: %s ended with status type %u, code 0x%02x", nvme->device->name, name,
                 *status >> 8, *status & 0xff);
    return OK;
}
