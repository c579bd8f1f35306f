#include "drivers/pci/selector.h"

#include "arch/lib/scan.h"

#define ID_DIGITS 4

static enum error scan_id(const char **cursor, uint16_t *id)
{
    const char *start = *cursor;
    uint64_t value;

    TRY(scan_hex(cursor, UINT16_MAX, &value));
    *id = (uint16_t)value;
    /* Otherwise 00:03, an address that lost its function, would pass for an ID. */
    return *cursor - start == ID_DIGITS ? OK : ERR_MALFORMED;
}

static bool scan_ids(const char **cursor, struct pci_selector *selector)
{
    return scan_id(cursor, &selector->vendor_id) == OK && scan_literal(cursor, ":") &&
           scan_id(cursor, &selector->device_id) == OK && **cursor != ':' && **cursor != '.';
}

static enum error scan_address(const char **cursor, struct pci_address *address)
{
    uint64_t segment = 0;
    uint64_t bus, device, function;

    TRY(scan_hex(cursor, UINT16_MAX, &bus));
    if (!scan_literal(cursor, ":"))
        return ERR_MALFORMED;
    TRY(scan_hex(cursor, UINT16_MAX, &device));
    if (scan_literal(cursor, ":")) {
        segment = bus;
        bus = device;
        TRY(scan_hex(cursor, UINT16_MAX, &device));
    }
    if (!scan_literal(cursor, "."))
        return ERR_MALFORMED;
    TRY(scan_hex(cursor, 7, &function));
    if (bus > UINT8_MAX || device > 31)
        return ERR_RANGE;
    *address =
        (struct pci_address){(uint16_t)segment, (uint8_t)bus, (uint8_t)device, (uint8_t)function};
    return OK;
}

enum error pci_selector_scan(const char **cursor, struct pci_selector *selector)
{
    const char *next = *cursor;

    *selector = (struct pci_selector){.by_id = true};
    if (!scan_ids(&next, selector)) {
        next = *cursor;
        *selector = (struct pci_selector){0};
        TRY(scan_address(&next, &selector->address));
    }
    *cursor = next;
    return OK;
}

bool pci_selects(const struct pci_selector *selector, const struct pci_function *function)
{
    if (selector->by_id)
        return function->vendor_id == selector->vendor_id &&
               function->device_id == selector->device_id;
    return pci_address_compare(function->address, selector->address) == 0;
}
