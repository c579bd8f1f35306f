/* Capability lists, from a function's copy: PCI Express Base Specification 5.0, 7.5-7.7. */
#include "drivers/pci/express.h"

#define STATUS 0x06
#define STATUS_HAS_CAPABILITIES BIT(4)
#define CAPABILITY_POINTER 0x34
#define CARDBUS_CAPABILITY_POINTER 0x14
#define STANDARD_START 0x40
#define EXTENDED_START 0x100

#define EXPRESS_CAPABILITIES 0x02
#define EXPRESS_LINK_CAPABILITIES 0x0c
#define EXPRESS_LINK_STATUS 0x12
#define EXPRESS_BYTES_WITH_LINK 0x14

#define MSIX_CONTROL 0x02
#define MSIX_TABLE 0x04
#define MSIX_PBA 0x08
#define MSIX_BYTES 0x0c
#define MSIX_ENTRY_BYTES 16

static bool first_visit(struct pci_capability_walk *walk, unsigned offset)
{
    uint64_t *word = &walk->visited[offset / 4 / 64];
    uint64_t bit = BIT(offset / 4 % 64);
    bool first = !(*word & bit);

    *word |= bit;
    return first;
}

static unsigned standard_pointer(const struct pci_capability_walk *walk)
{
    const struct pci_function *function = walk->function;

    if (walk->offset)
        return pci_config_u8(function, walk->offset + 1);
    if (!(pci_config_u16(function, STATUS) & STATUS_HAS_CAPABILITIES))
        return 0;
    if (function->header_type == PCI_HEADER_CARDBUS)
        return pci_config_u8(function, CARDBUS_CAPABILITY_POINTER);
    return pci_config_u8(function, CAPABILITY_POINTER);
}

unsigned pci_capability_pointer(const struct pci_capability_walk *walk)
{
    if (walk->extended)
        return pci_config_u32(walk->function, walk->offset) >> 20 & BITS(11, 2);
    return standard_pointer(walk) & BITS(7, 2);
}

static bool next_standard(struct pci_capability_walk *walk)
{
    unsigned offset = pci_capability_pointer(walk);
    uint8_t id = pci_config_u8(walk->function, offset);

    if (offset == 0 || !first_visit(walk, offset))
        return false;
    if (offset < STANDARD_START || id == UINT8_MAX) {
        walk->incomplete = true;
        return false;
    }
    walk->offset = (uint16_t)offset;
    walk->id = id;
    walk->has_extended_space |= id == PCI_CAPABILITY_EXPRESS || id == PCI_CAPABILITY_PCIX;
    return true;
}

static bool enter_extended(struct pci_capability_walk *walk, unsigned offset)
{
    uint32_t header = pci_config_u32(walk->function, offset);

    if (offset < EXTENDED_START || header == 0 || header == UINT32_MAX ||
        !first_visit(walk, offset))
        return false;
    walk->offset = (uint16_t)offset;
    walk->id = (uint16_t)header;
    walk->extended = true;
    return true;
}

/* Hardware that ignores the upper address bits shows its header again every 256 bytes. */
static bool extended_space_is_mirror(const struct pci_function *function)
{
    return pci_config_u32(function, EXTENDED_START) == pci_config_u32(function, 0);
}

bool pci_capability_next(struct pci_capability_walk *walk)
{
    const struct pci_function *function = walk->function;

    if (walk->extended)
        return enter_extended(walk, pci_capability_pointer(walk));
    if (next_standard(walk))
        return true;
    return walk->has_extended_space && !extended_space_is_mirror(function) &&
           enter_extended(walk, EXTENDED_START);
}

static uint16_t find(struct pci_capability_walk *walk, bool extended, uint16_t id)
{
    while (pci_capability_next(walk)) {
        if (walk->extended == extended && walk->id == id)
            return walk->offset;
    }
    return 0;
}

uint16_t pci_capability_find(const struct pci_function *function, uint8_t id)
{
    return find(&(struct pci_capability_walk){.function = function}, false, id);
}

uint16_t pci_extended_capability_find(const struct pci_function *function, uint16_t id)
{
    return find(&(struct pci_capability_walk){.function = function}, true, id);
}

bool pci_capability_fits(const struct pci_function *function, size_t offset, size_t bytes)
{
    size_t end = offset < EXTENDED_START ? EXTENDED_START : PCI_CONFIG_BYTES;

    return offset + bytes <= min_u64(function->config_bytes, end);
}

unsigned pci_link_speed_mts(uint32_t link_register)
{
    static const unsigned speeds[16] = {0, 2500, 5000, 8000, 16000, 32000, 64000, 128000};

    return speeds[bit_field(link_register, 3, 0)];
}

enum error pci_link_read(const struct pci_function *function, struct pci_link *link)
{
    size_t express = pci_capability_find(function, PCI_CAPABILITY_EXPRESS);
    if (!express)
        return ERR_NOT_FOUND;

    uint64_t type = bit_field(pci_config_u16(function, express + EXPRESS_CAPABILITIES), 7, 4);
    if (type == PCI_PORT_INTEGRATED || type == PCI_PORT_EVENT_COLLECTOR)
        return ERR_NOT_FOUND;
    if (!pci_capability_fits(function, express, EXPRESS_BYTES_WITH_LINK))
        return ERR_MALFORMED;

    uint32_t capabilities = pci_config_u32(function, express + EXPRESS_LINK_CAPABILITIES);
    uint16_t status = pci_config_u16(function, express + EXPRESS_LINK_STATUS);
    *link = (struct pci_link){
        .speed_mts = pci_link_speed_mts(status),
        .width = (unsigned)bit_field(status, 9, 4),
        .max_speed_mts = pci_link_speed_mts(capabilities),
        .max_width = (unsigned)bit_field(capabilities, 9, 4),
    };
    return OK;
}

static struct pci_bar_area msix_area(uint32_t location, uint64_t bytes)
{
    return (struct pci_bar_area){
        .bar = (unsigned)bit_field(location, 2, 0),
        .offset = location & BITS(31, 3),
        .bytes = bytes,
    };
}

enum error pci_msix_areas(const struct pci_function *function, struct pci_msix_areas *areas)
{
    struct pci_capability_walk walk = {.function = function};
    size_t msix = find(&walk, false, PCI_CAPABILITY_MSIX);

    if (!msix)
        return walk.incomplete ? ERR_MALFORMED : ERR_NOT_FOUND;
    if (!pci_capability_fits(function, msix, MSIX_BYTES))
        return ERR_MALFORMED;

    uint64_t vectors = bit_field(pci_config_u16(function, msix + MSIX_CONTROL), 10, 0) + 1;
    *areas = (struct pci_msix_areas){
        .table = msix_area(pci_config_u32(function, msix + MSIX_TABLE), vectors * MSIX_ENTRY_BYTES),
        /* One bit a vector, in whole 64-bit words. */
        .pba = msix_area(pci_config_u32(function, msix + MSIX_PBA), align_up(vectors, 64) / 8),
    };
    return areas->table.bar < PCI_BAR_COUNT && areas->pba.bar < PCI_BAR_COUNT ? OK : ERR_MALFORMED;
}
