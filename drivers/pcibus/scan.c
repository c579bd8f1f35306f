/* Section numbers are those of the PCI Express Base Specification 5.0. */
#include "drivers/pcibus/scan.h"

#include <stdlib.h>

#include "arch/cpu.h"
#include "arch/io.h"
#include "drivers/console/log.h"
#include "drivers/pci/express.h"
#include "drivers/pci/tree.h"
#include "drivers/pcibus/config.h"
#include "drivers/pcibus/ecam.h"
#include "drivers/pcibus/efi_pci.h"
#include "drivers/pcibus/locate.h"

#define DEVICES 32
#define FUNCTIONS 8
#define HEADER_DWORD 0x0c
#define MULTI_FUNCTION BIT(23)

/* 7.5.3.2 and 7.5.3.16 */
#define EXPRESS_CAPABILITIES 0x02
#define DEVICE_CONTROL_2 0x28
#define ARI_FORWARDING BIT(5)

/* Which function numbers of a bus may be read. */
enum numbering {
    EVERY_DEVICE,
    ONE_DEVICE,   /* on a link, where some hosts show it under every number (7.3.1) */
    ARI_FUNCTIONS /* its function numbers take up the device numbers too (6.13) */
};

struct scan {
    struct platform *platform;
    unsigned retries;
    size_t found;
};

/* Broken hosts answer with zeros for an absent function, in either half or both. */
static bool is_present(uint32_t ids)
{
    return (uint16_t)ids != UINT16_MAX && (uint16_t)ids != 0;
}

static enum error read_for_copy(void *function, size_t offset, uint32_t *value)
{
    *value = mmio_read32(vaddr_add(((struct pci_function *)function)->ecam, offset));
    return OK;
}

static enum error append(struct platform *platform, const struct pci_function *function)
{
    struct pci_function *grown =
        realloc(platform->functions, (platform->function_count + 1) * sizeof(*grown));

    if (!grown)
        return ERR_NO_MEMORY;
    platform->functions = grown;
    platform->functions[platform->function_count++] = *function;
    return OK;
}

static enum error add_function(struct scan *scan, struct pci_address address, vaddr_t space)
{
    struct pci_function function = {.address = address, .ecam = space};
    struct pci_reader reader = {read_for_copy, &function};

    if (scan->found++ >= PCI_MAX_SCANNED) {
        scan->platform->unreadable_function_count++;
        return OK;
    }

    enum error error = efi_pci_copy(&function, reader, &scan->retries);
    if (error == OK)
        error = append(scan->platform, &function);
    if (error == OK)
        return OK;
    free(function.config);
    if (error == ERR_NO_MEMORY)
        return error;
    scan->platform->unreadable_function_count++;
    log_note(PCI_ADDRESS_FORMAT " is left out: %s", PCI_ADDRESS_ARGS(address), error_text(error));
    return OK;
}

static enum error scan_device(struct scan *scan, struct pci_address address, bool is_ari)
{
    for (; address.function < FUNCTIONS; address.function++) {
        bool says_how_many = address.function == 0 && !is_ari;
        vaddr_t space;

        if (ecam_locate(scan->platform, address, &space) != OK)
            return OK;

        bool present = is_present(mmio_read32(space));
        if (present)
            TRY(add_function(scan, address, space));
        if (says_how_many &&
            !(present && mmio_read32(vaddr_add(space, HEADER_DWORD)) & MULTI_FUNCTION))
            return OK;
    }
    return OK;
}

static enum error scan_bus(struct scan *scan, uint16_t segment, uint8_t bus,
                           enum numbering numbering)
{
    uint8_t devices = numbering == ONE_DEVICE ? 1 : DEVICES;

    for (uint8_t device = 0; device < devices; device++)
        TRY(scan_device(scan, (struct pci_address){segment, bus, device, 0},
                        numbering == ARI_FUNCTIONS));
    return OK;
}

static enum numbering numbering_behind(const struct pci_function *bridge)
{
    struct pci_express express;

    if (pci_express_read(bridge, &express) != OK || !pci_port_faces_down(express.type))
        return EVERY_DEVICE;
    if (bit_field(pci_config_u16(bridge, express.offset + EXPRESS_CAPABILITIES), 3, 0) >= 2 &&
        pci_capability_fits(bridge, express.offset, DEVICE_CONTROL_2 + 4) &&
        mmio_read32(vaddr_add(bridge->ecam, express.offset + DEVICE_CONTROL_2)) & ARI_FORWARDING)
        return ARI_FUNCTIONS;
    return ONE_DEVICE;
}

static bool has_function(const struct platform *platform, uint16_t segment, unsigned bus)
{
    for (size_t i = 0; i < platform->function_count; i++) {
        struct pci_address address = platform->functions[i].address;

        if (address.segment == segment && address.bus == bus)
            return true;
    }
    return false;
}

/* Scans behind each bridge from that index on, and so behind those that this finds. */
static enum error descend(struct scan *scan, size_t next)
{
    for (; next < scan->platform->function_count; next++) {
        const struct pci_function *bridge = &scan->platform->functions[next];
        uint16_t segment = bridge->address.segment;
        struct pci_bridge_buses buses;

        if (pci_bridge_buses(bridge, &buses) == OK && buses.secondary > bridge->address.bus &&
            buses.subordinate >= buses.secondary &&
            !has_function(scan->platform, segment, buses.secondary))
            TRY(scan_bus(scan, segment, buses.secondary, numbering_behind(bridge)));
    }
    return OK;
}

static enum error scan_tree(struct scan *scan, uint16_t segment, uint8_t bus,
                            enum numbering numbering)
{
    size_t first = scan->platform->function_count;

    TRY(scan_bus(scan, segment, bus, numbering));
    return descend(scan, first);
}

static enum error finish(const struct scan *scan, enum error error)
{
    struct platform *platform = scan->platform;

    if (scan->found > PCI_MAX_SCANNED)
        log_note("PCI: ECAM shows more than %d functions; the rest are left out", PCI_MAX_SCANNED);
    if (scan->found) {
        pci_functions_sort(platform->functions, platform->function_count);
        pci_functions_link(platform->functions, platform->function_count);
        pci_locate_bars(platform);
    }
    return error;
}

bool pci_bus_is_known(const struct platform *platform, uint16_t segment, unsigned bus)
{
    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *function = &platform->functions[i];
        struct pci_bridge_buses buses;

        if (function->address.segment == segment && pci_bridge_buses(function, &buses) == OK &&
            buses.secondary > function->address.bus && bus >= buses.secondary &&
            bus <= buses.subordinate)
            return true;
    }
    return has_function(platform, segment, bus);
}

static bool answers_on_ports(uint8_t bus)
{
    for (uint8_t device = 0; device < DEVICES; device++) {
        if (is_present(pci_ports_read32((struct pci_address){0, bus, device, 0}, PCI_IDS)))
            return true;
    }
    return false;
}

static enum error search_window(struct scan *scan, const struct ecam_window *window,
                                bool firmware_has_protocol)
{
    bool has_ports = CPU_HAS_PORTS && window->segment == 0;

    if (firmware_has_protocol && !has_ports)
        return OK;
    for (unsigned bus = window->first_bus; bus <= window->last_bus; bus++) {
        bool is_stated_root = bus == window->first_bus && !firmware_has_protocol;

        if (pci_bus_is_known(scan->platform, window->segment, bus))
            continue;
        /* A PC's MCFG may claim more buses than the chipset decodes, with other registers there. */
        if (!has_ports || is_stated_root || answers_on_ports((uint8_t)bus))
            TRY(scan_tree(scan, window->segment, (uint8_t)bus, EVERY_DEVICE));
    }
    return OK;
}

enum error pci_scan(struct platform *platform, bool firmware_has_protocol)
{
    struct scan scan = {platform, PCI_RETRIES, 0};
    enum error error = OK;

    if (platform->ecam_quirk || !platform->ecam_count)
        return OK;
    if (!firmware_has_protocol) {
        /* Said first, in case firmware has not mapped the window or powered the host. */
        log_note("firmware has no PCI protocol, so Plumb reads ECAM by itself");
        log_flush();
    }
    for (size_t i = 0; i < platform->ecam_count && error == OK; i++)
        error = search_window(&scan, &platform->ecam[i], firmware_has_protocol);
    if (firmware_has_protocol && scan.found)
        log_note("PCI: ECAM shows %zu functions that firmware leaves out", scan.found);
    return finish(&scan, error);
}

static enum error scan_named(struct scan *scan, struct pci_address address)
{
    const struct platform *platform = scan->platform;
    const struct ecam_window *window = ecam_window_of(platform, address);

    if (!window || pci_bus_is_known(platform, address.segment, address.bus))
        return OK;
    log_note("firmware does not list the bus of " PCI_ADDRESS_FORMAT ", so Plumb reads ECAM",
             PCI_ADDRESS_ARGS(address));
    log_flush();
    /* Upwards, so that a root is found before the buses that it leads to. */
    for (unsigned bus = window->first_bus; bus <= address.bus; bus++) {
        if (!pci_bus_is_known(platform, address.segment, bus))
            TRY(scan_tree(scan, address.segment, (uint8_t)bus, EVERY_DEVICE));
    }
    return OK;
}

enum error pci_scan_for(struct platform *platform, struct pci_address address)
{
    struct scan scan = {platform, PCI_RETRIES, 0};

    /* pci_scan() has searched there. */
    if (CPU_HAS_PORTS && address.segment == 0)
        return OK;
    return finish(&scan, scan_named(&scan, address));
}

enum error pci_scan_behind(struct platform *platform, const struct pci_function *bridge)
{
    struct scan scan = {platform, PCI_RETRIES, 0};
    struct pci_bridge_buses buses;

    TRY(pci_bridge_buses(bridge, &buses));
    return finish(&scan, scan_tree(&scan, bridge->address.segment, buses.secondary,
                                   numbering_behind(bridge)));
}
