#include "drivers/nic/native.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/io.h"
#include "drivers/console/log.h"

#define AWAIT_US 1000000

const struct pci_driver *native_driver_for(const struct pci_function *function)
{
    for (const struct pci_driver **each = __start_plumb_drivers; each < __stop_plumb_drivers;
         each++) {
        if ((*each)->open_nic && (*each)->drives(function))
            return *each;
    }
    return NULL;
}

enum error native_gone(const struct native_nic *native)
{
    log_note("%s: its registers read as all ones", native->nic.driver);
    return ERR_DEVICE;
}

enum error native_await(const struct native_nic *native, vaddr_t address, unsigned bytes,
                        uint32_t mask, uint32_t value, const char *step)
{
    uint32_t found = 0;

    POLL (deadline_in_us(AWAIT_US)) {
        found = bytes == 1 ? mmio_read8(address) : mmio_read32(address);
        if (found == BITS(8 * bytes - 1, 0))
            return native_gone(native);
        if ((found & mask) == value)
            return OK;
    }
    log_note("%s: it did not %s in %d ms; the register holds 0x%" PRIx32, native->nic.driver, step,
             AWAIT_US / 1000, found);
    return ERR_TIMEOUT;
}

static enum error stop(struct nic *nic)
{
    struct native_nic *native = (struct native_nic *)nic;
    struct device *device = native->device;
    enum error reset = native->reset();
    enum error dma_off = device->allow_dma(device, false);

    /* If the device did not stop, its memory stays allocated, so that late DMA does no harm. */
    if (reset != OK || dma_off != OK) {
        device->out_of_control = true;
        return error_first(reset, dma_off);
    }
    TRY(dma_free(nic->dma, &native->descriptors));
    return nic_free(nic);
}

static enum error equip(struct native_nic *native, uint64_t descriptor_bytes)
{
    TRY(nic_allocate(&native->nic));
    TRY(dma_alloc(native->nic.dma, descriptor_bytes, 0, &native->descriptors));
    return native->device->allow_dma(native->device, true);
}

enum error native_start(struct native_nic *native, uint64_t descriptor_bytes,
                        enum error (*start)(void))
{
    native->nic.stop = stop;
    TRY(native->reset());

    enum error error = equip(native, descriptor_bytes);
    if (error == OK)
        error = start();
    if (error != OK)
        TRY(stop(&native->nic));
    return error;
}
