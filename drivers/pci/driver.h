/* Plumb's drivers, and their view of a granted device. */
#pragma once

#include "arch/lib/poll.h"
#include "arch/paging.h"
#include "drivers/pci/pci.h"
#include "mm/dma.h"

struct device;
struct nic;

struct pci_driver {
    const char *name; /* as --bind spells it */
    bool (*drives)(const struct pci_function *function);
    unsigned bar; /* the BAR with the registers, unless --bind names another */

    /*
     * Set only by a NIC's driver, which gets its device from --net, never from --device or --bind.
     * The device's mappings must last until the NIC's stop(). A failure is logged.
     */
    enum error (*open_nic)(struct device *device, struct nic **nic);
};

/* Registers a driver. The arguments after `variable` are its fields; `open_nic` may be left out. */
/* clang-format off */
#define PCI_DRIVER(variable, ...)                                      \
    _Pragma("GCC diagnostic push")                                     \
    _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"") \
    static const struct pci_driver variable = {__VA_ARGS__};           \
    _Pragma("GCC diagnostic pop")                                      \
    static const struct pci_driver *variable##_entry                   \
        __attribute__((used, section("plumb_drivers"))) = &variable
/* clang-format on */

extern const struct pci_driver *__start_plumb_drivers[], *__stop_plumb_drivers[];

/* A host test fills one in with a model's functions. */
struct device {
    const struct pci_function *function;
    unsigned bar;
    struct dma_domain *dma;
    struct iommu_domain *iommu; /* for tests of the IOMMU itself; drivers need only `dma` */
    char name[16]; /* for statistics: the driver's name, numbered from the second device on */

    /*
     * Maps part of a BAR until the test ends. ERR_RANGE if the part is not all in the BAR. A
     * write-combining mapping is never rounded out: ERR_ALIGNMENT if the part is not whole pages,
     * ERR_DENIED if it holds MSI-X structures, and ERR_BUSY if it is mapped with another type.
     */
    enum error (*map)(struct device *device, unsigned bar, uint64_t offset, uint64_t bytes,
                      enum page_type type, vaddr_t *start);
    /* A driver unmaps a page before it maps it with another type. */
    enum error (*unmap)(struct device *device, vaddr_t start);
    uint64_t page_bytes;

    /* Turns bus mastering on or off. It starts off: reset the device's old queues first. */
    enum error (*allow_dma)(struct device *device, bool allowed);

    /* Told of a wait that the device is entitled to, so that no timeout cuts it short. Optional. */
    void (*will_wait)(uint64_t limit_us);

    /* A driver sets this if it cannot stop the device. Firmware then does not get it back. */
    bool out_of_control;
};

/* The deadline of such a wait. For the boot CPU. */
static inline struct deadline device_deadline(const struct device *device, uint64_t limit_us)
{
    if (device->will_wait)
        device->will_wait(limit_us);
    return deadline_in_us(limit_us);
}
