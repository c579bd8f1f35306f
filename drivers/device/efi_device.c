#include "drivers/device/efi_device.h"

#include <stdlib.h>

#include "drivers/console/log.h"
#include "drivers/efi/pci_io.h"
#include "mm/dma_direct.h"
#include "mm/live.h"

/* What firmware needs to take a buffer back. */
struct record {
    void *block;
    UINTN pages;
    void *mapping;
    bool mapped;
};

struct call {
    enum error (*function)(struct call *call, EFI_PCI_IO_PROTOCOL *io);
    struct efi_device *device;
    struct record *record;
    EFI_PHYSICAL_ADDRESS bus;
};

static enum error call_with_protocol(void *argument)
{
    struct call *call = argument;
    EFI_PCI_IO_PROTOCOL *io;

    TRY(efi_pci_io(call->device->function->firmware_handle, &io));
    return call->function(call, io);
}

static enum error step_out(struct call *call)
{
    return efi_call(call_with_protocol, call);
}

static enum error find_driver(EFI_HANDLE handle, bool *found)
{
    EFI_OPEN_PROTOCOL_INFORMATION_ENTRY *users;
    UINTN count;

    TRY(efi_check("OpenProtocolInformation",
                  efi.boot->OpenProtocolInformation(handle, &EFI_PCI_IO_GUID, &users, &count)));
    for (UINTN i = 0; i < count; i++)
        *found |= (users[i].Attributes & EFI_OPEN_PROTOCOL_BY_DRIVER) != 0;
    return users ? efi_check("FreePool", efi.boot->FreePool(users)) : OK;
}

/* The call succeeds if any one of several drivers stops. */
static enum error disconnect(EFI_HANDLE handle)
{
    bool remains = false;

    TRY(efi_check("DisconnectController", efi.boot->DisconnectController(handle, NULL, NULL)));
    TRY(find_driver(handle, &remains));
    if (remains)
        log_note("firmware: a driver still holds the function after DisconnectController");
    return remains ? ERR_BUSY : OK;
}

static enum error reconnect(const struct efi_device *device)
{
    if (!device->had_driver)
        return OK;
    return efi_check("ConnectController", efi.boot->ConnectController(
                                              device->function->firmware_handle, NULL, NULL, TRUE));
}

static enum error try_to_take(struct efi_device *device, EFI_PCI_IO_PROTOCOL *io)
{
    UINT64 attributes;

    TRY(find_driver(device->function->firmware_handle, &device->had_driver));
    if (device->had_driver)
        TRY(disconnect(device->function->firmware_handle));
    TRY(efi_pci_attributes(io, EfiPciIoAttributeOperationGet, 0, &attributes));
    device->attributes = attributes;
    return efi_pci_attributes(io, EfiPciIoAttributeOperationEnable, EFI_PCI_IO_ATTRIBUTE_MEMORY,
                              NULL);
}

static enum error take(struct call *call, EFI_PCI_IO_PROTOCOL *io)
{
    enum error error = try_to_take(call->device, io);

    /* Some of its drivers may have stopped. A failure to start them has been logged. */
    if (error != OK)
        reconnect(call->device);
    return error;
}

static enum error allow_dma(struct call *call, EFI_PCI_IO_PROTOCOL *io)
{
    (void)call;
    return efi_pci_attributes(io, EfiPciIoAttributeOperationEnable, EFI_PCI_IO_ATTRIBUTE_BUS_MASTER,
                              NULL);
}

static enum error give_back(struct call *call, EFI_PCI_IO_PROTOCOL *io)
{
    struct efi_device *device = call->device;
    /* Off, so that firmware's record agrees with the register and its driver turns it on again. */
    UINT64 attributes = device->attributes & ~(UINT64)EFI_PCI_IO_ATTRIBUTE_BUS_MASTER;

    TRY(efi_pci_attributes(io, EfiPciIoAttributeOperationSet, attributes, NULL));
    return reconnect(device);
}

static enum error release_record(struct call *call, EFI_PCI_IO_PROTOCOL *io)
{
    const struct record *record = call->record;

    if (record->mapped)
        TRY(efi_check("PciIo.Unmap", io->Unmap(io, record->mapping)));
    return efi_check("PciIo.FreeBuffer", io->FreeBuffer(io, record->pages, record->block));
}

/* Without that attribute firmware keeps buffers below 4 GiB, where a machine may have no RAM. */
static enum error widen_addresses(const struct efi_device *device, EFI_PCI_IO_PROTOCOL *io)
{
    UINT64 supported;

    TRY(efi_pci_attributes(io, EfiPciIoAttributeOperationSupported, 0, &supported));
    if (!(supported & EFI_PCI_IO_ATTRIBUTE_DUAL_ADDRESS_CYCLE))
        return OK;
    return efi_pci_attributes(io,
                              device->dma.address_bits == 64 ? EfiPciIoAttributeOperationEnable
                                                             : EfiPciIoAttributeOperationDisable,
                              EFI_PCI_IO_ATTRIBUTE_DUAL_ADDRESS_CYCLE, NULL);
}

static enum error fill_record(struct call *call, EFI_PCI_IO_PROTOCOL *io)
{
    struct record *record = call->record;
    UINTN bytes = record->pages * DMA_PAGE_BYTES;

    TRY(widen_addresses(call->device, io));

    EFI_STATUS status = io->AllocateBuffer(io, AllocateAnyPages, EfiBootServicesData, record->pages,
                                           &record->block, 0);
    if (status == EFI_OUT_OF_RESOURCES)
        return ERR_NO_MEMORY;
    TRY(efi_check("PciIo.AllocateBuffer", status));

    enum error error =
        efi_check("PciIo.Map", io->Map(io, EfiPciIoOperationBusMasterCommonBuffer, record->block,
                                       &bytes, &call->bus, &record->mapping));
    record->mapped = error == OK;
    if (error == OK && bytes == record->pages * DMA_PAGE_BYTES)
        return OK;
    TRY(release_record(call, io));
    return error == OK ? ERR_NO_MEMORY : error;
}

static enum error free_buffer(struct dma_domain *domain, const struct dma_buffer *buffer)
{
    enum error error = step_out(&(struct call){.function = release_record,
                                               .device = (struct efi_device *)domain,
                                               .record = buffer->record});

    free(buffer->record);
    return error;
}

static bool is_mapped(const char *address)
{
    return mm_is_mapped(mm_lookup(mm_active(), vaddr_of(address)));
}

static enum error alloc_buffer(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                               struct dma_buffer *buffer)
{
    struct record *record = calloc(1, sizeof(*record));
    struct call call = {.function = fill_record, (struct efi_device *)domain, record};

    if (!record)
        return ERR_NO_MEMORY;
    record->pages = (bytes + alignment) / DMA_PAGE_BYTES - 1;

    enum error error = step_out(&call);
    if (error != OK) {
        free(record);
        return error;
    }

    uint64_t bus = align_up(call.bus, alignment);
    char *cpu = (char *)record->block + (bus - call.bus);

    *buffer = (struct dma_buffer){cpu, bus, bytes, record};
    if (is_mapped(cpu) && is_mapped(cpu + bytes - 1))
        return OK;
    log_note("firmware's DMA buffer at %p is not in whole pages of described RAM", cpu);
    TRY(free_buffer(domain, buffer));
    return ERR_RANGE;
}

enum error efi_device_take(struct efi_device *device, const struct pci_function *function)
{
    /* Plumb's tables cache the buffers even where firmware's do not, so the syncs are the same. */
    *device = (struct efi_device){.dma = dma_direct_domain(), .function = function};
    device->dma.alloc = alloc_buffer;
    device->dma.free = free_buffer;
    return step_out(&(struct call){.function = take, .device = device});
}

enum error efi_device_allow_dma(struct efi_device *device)
{
    return step_out(&(struct call){.function = allow_dma, .device = device});
}

enum error efi_device_give_back(struct efi_device *device)
{
    return step_out(&(struct call){.function = give_back, .device = device});
}
