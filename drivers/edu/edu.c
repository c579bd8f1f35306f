#include "drivers/edu/edu.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/io.h"
#include "drivers/console/log.h"

#define SOURCE 0x80
#define DESTINATION 0x88
#define COUNT 0x90
#define COMMAND 0x98
#define COMMAND_RUNS 1U
#define COMMAND_TO_MEMORY 2U
#define REGISTER_BYTES 0xa0
#define BUFFER 0x40000

/* By default the device ignores higher address bits, and no register gives its width. */
#define ADDRESS_BITS 28
#define TRANSFER_LIMIT_US 10000000

static bool drives(const struct pci_function *function)
{
    return function->vendor_id == 0x1234 && function->device_id == 0x11e8;
}

PCI_DRIVER(edu_driver, "edu", drives, 0);

static enum error await_idle(const struct edu *edu)
{
    uint64_t command = 0;

    POLL (deadline_in_us(TRANSFER_LIMIT_US)) {
        stats_poll(edu->stats);
        command = mmio_read64(vaddr_add(edu->registers, COMMAND));
        if (!(command & COMMAND_RUNS))
            return OK;
    }
    log_note("%s: a transfer does not end: its command reads 0x%" PRIx64, edu->device->name,
             command);
    return ERR_TIMEOUT;
}

enum error edu_open(struct edu *edu, struct device *device)
{
    struct stats_source *stats = stats_source(device->name);

    if (!stats)
        return ERR_NO_MEMORY;
    *edu = (struct edu){device, .stats = stats_local(stats)};
    device->dma->address_bits = ADDRESS_BITS;
    TRY(device->map(device, device->bar, 0, REGISTER_BYTES, PAGE_DEVICE, &edu->registers));
    TRY(await_idle(edu));
    return device->allow_dma(device, true);
}

enum error edu_transfer(struct edu *edu, enum stats_direction direction, uint64_t bus)
{
    bool to_memory = direction == STATS_READ;

    stats_begin(edu->stats, direction, sizeof(uint64_t));
    mmio_write64(vaddr_add(edu->registers, SOURCE), to_memory ? BUFFER : bus);
    mmio_write64(vaddr_add(edu->registers, DESTINATION), to_memory ? bus : BUFFER);
    mmio_write64(vaddr_add(edu->registers, COUNT), sizeof(uint64_t));
    mmio_write64(vaddr_add(edu->registers, COMMAND),
                 COMMAND_RUNS | (to_memory ? COMMAND_TO_MEMORY : 0));

    enum error error = await_idle(edu);
    (error == OK ? stats_end : stats_drop)(edu->stats);
    return error;
}
