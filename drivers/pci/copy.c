/* Section numbers are those of the PCI Express Base Specification 5.0. */
#include "drivers/pci/copy.h"

#include <stdlib.h>
#include <string.h>

#include "drivers/pci/express.h"

#define STANDARD_BYTES 256
#define SUBSYSTEM_VENDOR 0x2c

#define VENDOR_IBM 0x1014
#define VENDOR_NETRONOME 0x19ee
#define VENDOR_VIRTIO 0x1af4
#define CITRINE 0x028c

#define CAPABILITY_VENDOR 0x09
#define VIRTIO_TYPE_NOTIFY 2

struct copier {
    struct pci_function *function;
    struct pci_reader reader;
    uint64_t copied[PCI_CONFIG_BYTES / 4 / 64]; /* a bit for each dword */
};

size_t pci_config_limit(const struct pci_function *function)
{
    uint16_t vendor =
        pci_is_virtual(function) ? pci_config_u16(function, SUBSYSTEM_VENDOR) : function->vendor_id;

    /* An access from here on can lock up the bus of an NFP4000, 5000 or 6000. */
    if (vendor == VENDOR_NETRONOME)
        return 0x600;
    /* A read of 0xa0 while it does DMA causes parity errors. */
    if (vendor == VENDOR_IBM && function->device_id == CITRINE)
        return 0xa0;
    return PCI_CONFIG_BYTES;
}

static bool is_copied(const struct copier *copier, size_t offset)
{
    return copier->copied[offset / 4 / 64] & BIT(offset / 4 % 64);
}

/* Reads each dword once, and none beyond the copy's end. */
static enum error fetch(struct copier *copier, size_t offset, size_t bytes)
{
    size_t end = min_u64(offset + bytes, copier->function->config_bytes);

    for (; offset < end; offset += 4) {
        uint32_t value;

        if (is_copied(copier, offset))
            continue;
        TRY(copier->reader.read32(copier->reader.context, offset, &value));
        memcpy(copier->function->config + offset, &value, sizeof(value));
        copier->copied[offset / 4 / 64] |= BIT(offset / 4 % 64);
    }
    return OK;
}

/* 7.5.3: Link Control 2 came with version 2. */
static enum error fetch_express(struct copier *copier, size_t offset)
{
    uint16_t capabilities = pci_config_u16(copier->function, offset + 2);
    enum pci_port_type type = (enum pci_port_type)bit_field(capabilities, 7, 4);
    bool has_link = type != PCI_PORT_INTEGRATED && type != PCI_PORT_EVENT_COLLECTOR;

    TRY(fetch(copier, offset, has_link ? 0x14 : 0x0c));
    if (bit_field(capabilities, 3, 0) >= 2 && pci_port_faces_down(type))
        return fetch(copier, offset + 0x30, 4);
    return OK;
}

/* 7.8.5: each entry's first dword says how many follow. */
static enum error fetch_fixed_ranges(struct copier *copier, size_t offset)
{
    const struct pci_function *function = copier->function;
    size_t left = bit_field(pci_config_u8(function, offset + 2), 5, 0);

    for (offset += function->header_type == PCI_HEADER_BRIDGE ? 8 : 4; left; left--) {
        TRY(fetch(copier, offset, 4));

        size_t bytes = 4 + 4 * bit_field(pci_config_u32(function, offset), 2, 0);
        TRY(fetch(copier, offset, bytes));
        offset += bytes;
    }
    return OK;
}

static enum error fetch_standard_body(struct copier *copier, size_t offset, uint16_t id)
{
    const struct pci_function *function = copier->function;

    switch (id) {
    case PCI_CAPABILITY_POWER:
        return fetch(copier, offset, 8);
    case PCI_CAPABILITY_MSIX:
        return fetch(copier, offset, 12);
    case PCI_CAPABILITY_EXPRESS:
        return fetch_express(copier, offset);
    case PCI_CAPABILITY_ENHANCED_ALLOCATION:
        return fetch_fixed_ranges(copier, offset);
    case CAPABILITY_VENDOR:
        if (function->vendor_id != VENDOR_VIRTIO)
            return OK;
        /* In another type the fifth dword is a window on the BARs (virtio 1.2, 4.1.4.9). */
        return fetch(copier, offset,
                     pci_config_u8(function, offset + 3) == VIRTIO_TYPE_NOTIFY ? 20 : 16);
    default:
        return OK;
    }
}

/* 7.8.4: only a root port or an event collector has the root's registers. */
static enum error fetch_aer(struct copier *copier, size_t offset)
{
    struct pci_express express;

    TRY(fetch(copier, offset, 0x2c));
    if (pci_express_read(copier->function, &express) == OK &&
        (express.type == PCI_PORT_ROOT || express.type == PCI_PORT_EVENT_COLLECTOR))
        return fetch(copier, offset + 0x30, 4);
    return OK;
}

static enum error fetch_extended_body(struct copier *copier, size_t offset, uint16_t id)
{
    switch (id) {
    case PCI_EXTENDED_AER:
        return fetch_aer(copier, offset);
    case PCI_EXTENDED_VENDOR:
        return pci_may_be_designware(copier->function) ? fetch(copier, offset, 8) : OK;
    case PCI_EXTENDED_SRIOV:
        return fetch(copier, offset, 0x40);
    case PCI_EXTENDED_RESIZABLE_BAR:
    case PCI_EXTENDED_VF_RESIZABLE_BAR:
        /* 7.8.6: the first entry has the number of entries. */
        TRY(fetch(copier, offset, 12));
        return fetch(copier, offset,
                     4 + 8 * bit_field(pci_config_u32(copier->function, offset + 8), 7, 5));
    default:
        return OK;
    }
}

/* Keeps one dword ahead of the walk, which reads the copy. */
static enum error fetch_capabilities(struct copier *copier, bool extended)
{
    struct pci_capability_walk walk = {.function = copier->function};

    for (;;) {
        size_t next = pci_capability_pointer(&walk);

        if (walk.extended == extended && next >= (extended ? STANDARD_BYTES : PCI_HEADER_BYTES))
            TRY(fetch(copier, next, 4));
        if (!pci_capability_next(&walk))
            return OK;
        if (walk.extended)
            TRY(fetch_extended_body(copier, walk.offset, walk.id));
        else if (!extended)
            TRY(fetch_standard_body(copier, walk.offset, walk.id));
    }
}

enum error pci_copy_standard(struct pci_function *function, struct pci_reader reader)
{
    struct copier copier = {.function = function, .reader = reader};

    free(function->config);
    function->config = calloc(1, STANDARD_BYTES);
    function->config_bytes = function->config ? PCI_HEADER_BYTES : 0;
    if (!function->config)
        return ERR_NO_MEMORY;
    TRY(fetch(&copier, 0, PCI_HEADER_BYTES));
    TRY(pci_function_decode(function));
    function->config_bytes = min_u64(STANDARD_BYTES, pci_config_limit(function));
    return fetch_capabilities(&copier, false);
}

enum error pci_copy_extended(struct pci_function *function, struct pci_reader reader)
{
    struct copier copier = {.function = function, .reader = reader};
    size_t limit = pci_config_limit(function);

    if (limit <= STANDARD_BYTES || !pci_capability_find(function, PCI_CAPABILITY_EXPRESS))
        return OK;

    uint8_t *whole = realloc(function->config, limit);
    if (!whole)
        return ERR_NO_MEMORY;
    memset(whole + STANDARD_BYTES, 0, limit - STANDARD_BYTES);
    function->config = whole;
    function->config_bytes = limit;

    enum error error = fetch(&copier, STANDARD_BYTES, 4);
    if (error == OK)
        error = fetch_capabilities(&copier, true);
    if (error != OK)
        function->config_bytes = STANDARD_BYTES;
    return error;
}
