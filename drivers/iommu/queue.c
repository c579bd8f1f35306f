/* Waiting for a unit: for a register, and for its ring of 16-byte commands. */
#include <inttypes.h>

#include "arch/clock.h"
#include "drivers/console/log.h"
#include "drivers/iommu/unit.h"

enum error unit_await(const struct iommu_unit *unit, unsigned offset, uint32_t mask,
                      uint32_t wanted, const char *step)
{
    uint32_t value = 0;

    POLL (deadline_in_us(IOMMU_LIMIT_US)) {
        value = unit_read(unit, offset);
        if (value != UINT32_MAX && (value & mask) == wanted)
            return OK;
    }
    log_note("%s: %s timed out: register 0x%x holds 0x%" PRIx32, unit->name, step, offset, value);
    return ERR_TIMEOUT;
}

static struct iommu_command *slot_at(const struct iommu_unit *unit, uint32_t position)
{
    return (struct iommu_command *)unit->commands.cpu + position % BIT(unit->queue_shift);
}

static void put_command(struct iommu_unit *unit, uint32_t position, struct iommu_command command)
{
    *slot_at(unit, position) = command;
    /* Orders the command, and the table stores that it is about, before the tail register. */
    dma_to_device(&unit->memory, slot_at(unit, position), sizeof(command));
}

/* A rejected command stops the queue. This replaces it with a fence, and resumes. */
static void recover(struct iommu_unit *unit, struct iommu_progress progress)
{
    const uint64_t *words = slot_at(unit, progress.head)->words;

    log_note("%s: it rejected the command 0x%" PRIx64 " 0x%" PRIx64 " with code 0x%" PRIx32,
             unit->name, words[0], words[1], progress.code);
    unit->last_rejection = progress.code;
    put_command(unit, progress.head, unit->driver->fence(unit, unit->tail - 1));
    unit->driver->ring(unit, true);
}

static enum error drain(struct iommu_unit *unit)
{
    struct iommu_progress progress = {0};
    enum error result = OK;

    POLL (deadline_in_us(IOMMU_LIMIT_US)) {
        progress = unit->driver->progress(unit);
        stats_poll(unit->stats);
        if (progress.done)
            return result;
        if (progress.rejected && result == OK) {
            recover(unit, progress);
            result = ERR_DEVICE;
            poll_extend(&poll, deadline_in_us(IOMMU_LIMIT_US));
        }
    }
    log_note("%s: its queue does not drain: head 0x%" PRIx32 ", code 0x%" PRIx32
             "; no more commands go to it",
             unit->name, progress.head, progress.code);
    unit->stuck = true;
    return ERR_TIMEOUT;
}

enum error unit_submit(struct iommu_unit *unit, struct iommu_command command)
{
    if (unit->stuck)
        return ERR_TIMEOUT;
    stats_begin(unit->stats, STATS_WRITE, sizeof(command));
    put_command(unit, unit->tail, command);
    put_command(unit, unit->tail + 1, unit->driver->fence(unit, unit->tail + 2));
    unit->tail += 2;
    unit->driver->ring(unit, false);

    enum error error = drain(unit);
    /* Orders the completion before the caller's reuse of memory that the unit no longer maps. */
    dma_read_barrier();
    (unit->stuck ? stats_drop : stats_end)(unit->stats);
    return error;
}
