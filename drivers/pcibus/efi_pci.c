#include "drivers/pcibus/efi_pci.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/efi/log_file.h"
#include "drivers/efi/pci_io.h"
#include "drivers/pci/denylist.h"
#include "drivers/pci/tree.h"

#define RETRY_US (1000000 / PCI_RETRIES)

/* What GetBarAttributes returns (UEFI 2.10, 14.4.18). */
struct __attribute__((packed)) qword_descriptor {
    uint8_t tag;
    uint16_t length;
    uint8_t space;
    uint8_t general_flags;
    uint8_t specific_flags;
    uint64_t granularity;
    uint64_t minimum;
    uint64_t maximum;
    uint64_t translation;
    uint64_t bytes;
};

#define MESSAGING_NVME 23 /* UEFI 2.10, 10.3.4.21 */

#define QWORD_TAG 0x8a
#define SPACE_MEMORY 0
#define SPACE_IO 1

struct enabled_function {
    EFI_PCI_IO_PROTOCOL *io;
    struct enabled_function *next;
};

static struct enabled_function *enabled_functions;

/* Dwords, because some root complexes take no other width. */
static EFI_STATUS read_config(EFI_PCI_IO_PROTOCOL *io, size_t offset, size_t bytes, void *copy)
{
    return io->Pci.Read(io, EfiPciIoWidthUint32, (UINT32)offset, bytes / sizeof(uint32_t), copy);
}

static enum error read_for_copy(void *io, size_t offset, uint32_t *value)
{
    return efi_check("Pci.Read", read_config(io, offset, sizeof(*value), value));
}

/* All functions share the retries, since they all had the same time to get ready. */
static enum error copy_when_ready(struct pci_function *function, struct pci_reader reader,
                                  unsigned *retries)
{
    for (;; --*retries) {
        function->vendor_id = 0;

        enum error error = pci_copy_standard(function, reader);
        if (function->vendor_id != PCI_VENDOR_RETRY)
            return error;
        if (*retries == 0)
            return ERR_TIMEOUT;
        TRY(efi_check("Stall", efi.boot->Stall(RETRY_US)));
    }
}

enum error efi_pci_copy(struct pci_function *function, struct pci_reader reader, unsigned *retries)
{
    TRY(copy_when_ready(function, reader, retries));

    /* Firmware that has no ECAM reaches only the first part, which is enough to go on with. */
    enum error error = pci_copy_extended(function, reader);
    if (error == ERR_NO_MEMORY)
        return error;
    if (error != OK)
        log_note(PCI_ADDRESS_FORMAT ": no extended configuration space: %s",
                 PCI_ADDRESS_ARGS(function->address), error_text(error));
    return OK;
}

/*
 * Where the CPU reaches the BAR, or 0 if the descriptor is not of this BAR. Since UEFI 2.7 the
 * minimum is the CPU's address, and adding the translation gives the bus address. Earlier firmware
 * gave the translation the other sign, as ACPI does, or put the bus address in the minimum.
 */
static uint64_t cpu_address(const struct qword_descriptor *window, const struct pci_bar *bar)
{
    uint64_t bus = bar->bus_address;

    /* A BAR is aligned to its size, so a length that says otherwise could take in a neighbour. */
    if (window->space != (bar->kind == PCI_BAR_IO ? SPACE_IO : SPACE_MEMORY) ||
        window->bytes == 0 || window->bytes > (bus & -bus))
        return 0;
    if (window->minimum + window->translation == bus ||
        window->minimum - window->translation == bus)
        return window->minimum;
    return window->minimum == bus ? bus + window->translation : 0;
}

/* Returns how many it read. Firmware refuses an index that has no BAR. */
static size_t read_windows(EFI_PCI_IO_PROTOCOL *io, struct qword_descriptor *windows)
{
    size_t count = 0;

    for (uint8_t i = 0; i < PCI_BAR_COUNT; i++) {
        void *resources = NULL;
        UINT64 supports;
        EFI_STATUS status = io->GetBarAttributes(io, i, &supports, &resources);

        if (EFI_ERROR(status) && status != EFI_UNSUPPORTED)
            efi_failed("GetBarAttributes", status);
        if (EFI_ERROR(status) || !resources)
            continue;
        if (*(const uint8_t *)resources == QWORD_TAG)
            memcpy(&windows[count++], resources, sizeof(*windows));
        efi_check("FreePool", efi.boot->FreePool(resources));
    }
    return count;
}

/*
 * Some firmware counts a 64-bit BAR as one index and some as two, so a descriptor is matched to
 * its register by address, never by index.
 */
static void locate_bars(EFI_PCI_IO_PROTOCOL *io, struct pci_function *function)
{
    struct qword_descriptor windows[PCI_BAR_COUNT];
    size_t count = read_windows(io, windows);

    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        struct pci_bar *bar = &function->bars[i];

        if (bar->kind == PCI_BAR_NONE || bar->bus_address == 0)
            continue;
        for (size_t j = 0; j < count && !bar->cpu.bytes; j++) {
            uint64_t base = cpu_address(&windows[j], bar);

            if (base && windows[j].bytes <= UINT64_MAX - base)
                bar->cpu = (struct phys_range){paddr(base), windows[j].bytes};
        }
        if (!bar->cpu.bytes)
            log_note(PCI_ADDRESS_FORMAT ": BAR %u holds 0x%" PRIx64 ", which firmware does not "
                                        "confirm; it counts as unassigned",
                     PCI_ADDRESS_ARGS(function->address), i, bar->bus_address);
    }
}

static enum error read_function(EFI_HANDLE handle, struct pci_function *function, unsigned *retries)
{
    EFI_PCI_IO_PROTOCOL *io;
    UINTN segment, bus, device, number;

    TRY(efi_pci_io(handle, &io));
    TRY(efi_check("GetLocation", io->GetLocation(io, &segment, &bus, &device, &number)));
    /* Firmware also lends the protocol to SoC devices that are not on PCI, at made-up places. */
    if (segment > UINT16_MAX || bus > UINT8_MAX || device > 31 || number > 7)
        return ERR_RANGE;
    function->address =
        (struct pci_address){(uint16_t)segment, (uint8_t)bus, (uint8_t)device, (uint8_t)number};
    function->firmware_handle = handle;
    TRY(efi_pci_copy(function, (struct pci_reader){read_for_copy, io}, retries));
    locate_bars(io, function);
    return OK;
}

static const EFI_DEVICE_PATH *path_of(EFI_HANDLE handle)
{
    return efi_protocol(handle, (EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID);
}

/* The function that firmware reaches this handle through, or NULL. */
static EFI_HANDLE function_of(EFI_HANDLE handle)
{
    const EFI_DEVICE_PATH *path = path_of(handle);

    return efi_nearest_handle(&path, EFI_PCI_IO_GUID);
}

static enum error read_functions(struct platform *platform, const EFI_HANDLE *handles, size_t count)
{
    const EFI_LOADED_IMAGE *image = efi_loaded_image();
    EFI_HANDLE boot = function_of(image ? image->DeviceHandle : NULL);
    EFI_HANDLE log = function_of(efi_log_file_volume());
    unsigned retries = PCI_RETRIES;

    platform->functions = calloc(count, sizeof(*platform->functions));
    if (!platform->functions)
        return count ? ERR_NO_MEMORY : OK;
    for (size_t i = 0; i < count; i++) {
        struct pci_function function = {.holds_boot_volume = handles[i] == boot,
                                        .holds_log_file = handles[i] == log};
        enum error error = read_function(handles[i], &function, &retries);

        if (error == OK) {
            platform->functions[platform->function_count++] = function;
            continue;
        }
        free(function.config);
        if (error == ERR_NO_MEMORY)
            return error;
        platform->unreadable_function_count++;
        if (function.firmware_handle)
            log_note(PCI_ADDRESS_FORMAT " is left out: %s", PCI_ADDRESS_ARGS(function.address),
                     error_text(error));
        else
            log_note("a PCI function with no valid address is left out: %s", error_text(error));
    }
    pci_functions_sort(platform->functions, platform->function_count);
    pci_functions_link(platform->functions, platform->function_count);
    return OK;
}

size_t efi_pci_count(void)
{
    UINTN bytes = 0;
    EFI_STATUS status = efi.boot->LocateHandle(ByProtocol, &EFI_PCI_IO_GUID, NULL, &bytes, NULL);

    return status == EFI_BUFFER_TOO_SMALL ? bytes / sizeof(EFI_HANDLE) : 0;
}

enum error efi_pci_enumerate(struct platform *platform)
{
    EFI_HANDLE *handles;
    UINTN count;
    EFI_STATUS status =
        efi.boot->LocateHandleBuffer(ByProtocol, &EFI_PCI_IO_GUID, NULL, &count, &handles);

    if (status == EFI_NOT_FOUND)
        return OK;
    TRY(efi_check("LocateHandleBuffer", status));

    enum error error = read_functions(platform, handles, count);
    efi_check("FreePool", efi.boot->FreePool(handles));
    return error;
}

bool efi_pci_is_offered(const struct platform *platform)
{
    EFI_GUID root_bridge = EFI_PCI_ROOT_BRIDGE_IO_PROTOCOL_GUID;
    UINTN bytes = 0;

    return platform->function_count || platform->unreadable_function_count ||
           efi.boot->LocateHandle(ByProtocol, &root_bridge, NULL, &bytes, NULL) ==
               EFI_BUFFER_TOO_SMALL;
}

static bool has_messaging_node(const EFI_DEVICE_PATH *node, uint8_t subtype)
{
    for (; !IsDevicePathEnd(node) && DevicePathNodeLength(node) >= (int)sizeof(*node);
         node = NextDevicePathNode(node)) {
        if (node->Type == MESSAGING_DEVICE_PATH && node->SubType == subtype)
            return true;
    }
    return false;
}

/* U-Boot's paths have no PCI node, but that of an NVMe namespace or a NIC says what it is. */
static bool may_lead_to(const struct pci_function *function, EFI_HANDLE volume)
{
    if (!volume || function_of(volume))
        return false;

    const EFI_DEVICE_PATH *path = path_of(volume);
    if (function->class_code == PCI_CLASS_NVME)
        return !path || has_messaging_node(path, MESSAGING_NVME);
    if (pci_is_network(function))
        return !path || has_messaging_node(path, MSG_MAC_ADDR_DP);
    return pci_leads_to_disks(function);
}

void efi_pci_suspect_volumes(struct platform *platform)
{
    const EFI_LOADED_IMAGE *image = efi_loaded_image();

    for (size_t i = 0; i < platform->function_count; i++) {
        struct pci_function *function = &platform->functions[i];

        if (pci_is_direct(function) &&
            pci_config_u16(function, PCI_COMMAND) & (PCI_COMMAND_IO | PCI_COMMAND_MEMORY))
            function->may_hold_volume = may_lead_to(function, image ? image->DeviceHandle : NULL) ||
                                        may_lead_to(function, efi_log_file_volume());
    }
}

static enum error decodes_memory(EFI_PCI_IO_PROTOCOL *io, bool *decodes)
{
    uint32_t command;

    TRY(efi_check("Pci.Read", read_config(io, PCI_COMMAND, sizeof(command), &command)));
    *decodes = command & PCI_COMMAND_MEMORY;
    return command == UINT32_MAX ? ERR_DEVICE : OK;
}

static EFI_PCI_IO_PROTOCOL *protocol_of(const struct pci_function *function)
{
    return efi_pci_serves(function) ? efi_protocol(function->firmware_handle, EFI_PCI_IO_GUID)
                                    : NULL;
}

struct access {
    const struct pci_function *function;
    size_t offset;
    unsigned bytes;
    bool writes;
    void *value;
};

static enum error read_register(void *argument)
{
    const struct access *access = argument;
    const struct pci_function *function = access->function;
    EFI_PCI_IO_PROTOCOL *io = protocol_of(function);

    if (!io)
        return ERR_NOT_FOUND;
    for (; function; function = function->parent) {
        EFI_PCI_IO_PROTOCOL *on_path = protocol_of(function);
        bool decodes = false;

        if (on_path)
            TRY(decodes_memory(on_path, &decodes));
        if (!decodes)
            return ERR_NOT_FOUND;
    }
    return efi_check("Mem.Read",
                     io->Mem.Read(io, EfiPciIoWidthUint32, 0, access->offset, 1, access->value));
}

enum error efi_pci_read_register(const struct pci_function *function, size_t offset,
                                 uint32_t *value)
{
    return efi_pci_serves(function)
               ? efi_call(read_register, &(struct access){function, offset, .value = value})
               : ERR_NOT_FOUND;
}

static enum error enable_decoding(const struct pci_function *function)
{
    EFI_PCI_IO_PROTOCOL *io = protocol_of(function);
    bool decodes;

    if (!io)
        return ERR_UNSUPPORTED;
    TRY(decodes_memory(io, &decodes));
    if (decodes)
        return OK;

    /* Recorded first, since a call that fails may still have changed the register. */
    struct enabled_function *record = malloc(sizeof(*record));
    if (!record)
        return ERR_NO_MEMORY;
    *record = (struct enabled_function){.io = io, .next = enabled_functions};
    enabled_functions = record;

    TRY(efi_pci_attributes(io, EfiPciIoAttributeOperationEnable, EFI_PCI_IO_ATTRIBUTE_MEMORY,
                           NULL));
    TRY(decodes_memory(io, &decodes));
    return decodes ? OK : ERR_DEVICE;
}

enum error efi_pci_enable_memory(const struct pci_function *function)
{
    /* Firmware opens the bridges above only for a function that it turns on itself. */
    for (; function; function = function->parent)
        TRY(enable_decoding(function));
    return OK;
}

static enum error disable_decoding(void *io)
{
    return efi_pci_attributes(io, EfiPciIoAttributeOperationDisable, EFI_PCI_IO_ATTRIBUTE_MEMORY,
                              NULL);
}

enum error efi_pci_restore(void)
{
    enum error first = OK;

    while (enabled_functions) {
        struct enabled_function *record = enabled_functions;

        first = error_first(first, efi_call(disable_decoding, record->io));
        enabled_functions = record->next;
        free(record);
    }
    return first;
}

bool efi_pci_serves(const struct pci_function *function)
{
    return efi.boot && function->firmware_handle;
}

static enum error transfer(void *argument)
{
    const struct access *access = argument;
    EFI_PCI_IO_PROTOCOL_WIDTH width = EfiPciIoWidthUint8 + __builtin_ctz(access->bytes);
    EFI_PCI_IO_PROTOCOL *io;

    TRY(efi_pci_io(access->function->firmware_handle, &io));
    return efi_check(access->writes ? "Pci.Write" : "Pci.Read",
                     (access->writes ? io->Pci.Write : io->Pci.Read)(
                         io, width, (UINT32)access->offset, 1, access->value));
}

enum error efi_pci_transfer(const struct pci_function *function, size_t offset, unsigned bytes,
                            bool writes, uint32_t *value)
{
    return efi_call(transfer, &(struct access){function, offset, bytes, writes, value});
}
