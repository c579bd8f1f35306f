#include "drivers/pcibus/direct.h"

#include <stdlib.h>
#include <string.h>

#include "arch/cpu.h"
#include "arch/io.h"

#define BAR_ADDRESS (~UINT64_C(0xf))
#define WINDOW_CLOSED 0x0000fff0

static struct enabled_function {
    const struct pci_function *function;
    uint16_t bits;
    struct enabled_function *next;
} * enabled_functions;

static uint32_t read_live(const struct pci_function *function, size_t offset)
{
    return mmio_read32(vaddr_add(function->ecam, offset));
}

/* As 16 bits, since a dword would clear the error bits beside them. Returns what it then holds. */
static uint16_t write_command(const struct pci_function *function, uint16_t value)
{
    if ((uint16_t)read_live(function, PCI_COMMAND) != value)
        mmio_write16(vaddr_add(function->ecam, PCI_COMMAND), value);
    return (uint16_t)read_live(function, PCI_COMMAND);
}

uint32_t pci_direct_write(struct pci_function *function, size_t offset, uint32_t value)
{
    mmio_write32(vaddr_add(function->ecam, offset), value);
    value = read_live(function, offset);
    memcpy(function->config + offset, &value, sizeof(value));
    return value;
}

static uint64_t write_bar(struct pci_function *function, unsigned index, uint64_t value)
{
    size_t offset = PCI_FIRST_BAR + 4 * index;
    uint64_t held = pci_direct_write(function, offset, (uint32_t)value);

    if (function->bars[index].kind == PCI_BAR_MEM64)
        held |= (uint64_t)pci_direct_write(function, offset + 4, (uint32_t)(value >> 32)) << 32;
    return held & BAR_ADDRESS;
}

struct pause {
    uint64_t irq_state;
    uint16_t command;
};

/* Nothing may use the function until resume(): not the log, nor a timer event of firmware's. */
static enum error pause_decoding(const struct pci_function *function, struct pause *pause)
{
    pause->irq_state = cpu_irq_mask();
    pause->command = (uint16_t)read_live(function, PCI_COMMAND);
    if (pause->command == UINT16_MAX ||
        write_command(function, pause->command & ~PCI_COMMAND_MEMORY) & PCI_COMMAND_MEMORY)
        return ERR_DEVICE;
    return OK;
}

static enum error resume(const struct pci_function *function, struct pause pause)
{
    bool restored = write_command(function, pause.command) == pause.command;

    cpu_irq_restore(pause.irq_state);
    return restored ? OK : ERR_DEVICE;
}

/* PCI Express Base Specification 5.0, 7.5.1.2.1: the bits below the size stay 0. */
static enum error size_bar(struct pci_function *function, unsigned index)
{
    struct pci_bar *bar = &function->bars[index];
    bool is_upper_half = index > 0 && bar[-1].kind == PCI_BAR_MEM64;
    bool may_be_unset = !is_upper_half && pci_config_u32(function, PCI_FIRST_BAR + 4 * index) == 0;

    if (!pci_bar_is_memory(bar) && !may_be_unset)
        return OK;

    uint64_t mask = write_bar(function, index, UINT64_MAX);
    if (write_bar(function, index, bar->bus_address) != bar->bus_address)
        return ERR_DEVICE;
    bar->sized_bytes = mask & -mask;
    if (!mask)
        *bar = (struct pci_bar){0};
    else if (bar->kind == PCI_BAR_NONE)
        bar->kind = PCI_BAR_MEM32;
    return OK;
}

enum error pci_direct_size(struct pci_function *function)
{
    struct pause pause;
    enum error error = pause_decoding(function, &pause);

    for (unsigned i = 0; i < pci_bar_registers(function) && error == OK; i++)
        error = size_bar(function, i);
    return error_first(error, resume(function, pause));
}

enum error pci_direct_move(struct pci_function *function, unsigned index, uint64_t address)
{
    struct pci_bar *bar = &function->bars[index];
    struct pause pause;
    enum error error = pause_decoding(function, &pause);

    if (error == OK)
        bar->bus_address = write_bar(function, index, address);
    TRY(error_first(error, resume(function, pause)));
    return bar->bus_address == address ? OK : ERR_DEVICE;
}

/* Each write leaves the base above the limit, or the window smaller than it was. */
void pci_direct_close_window(struct pci_function *bridge, enum pci_window_kind kind)
{
    if (kind == PCI_WINDOW_MEMORY) {
        pci_direct_write(bridge, PCI_MEMORY_WINDOW, WINDOW_CLOSED);
        return;
    }
    pci_direct_write(bridge, PCI_PREFETCHABLE_LIMIT_UPPER, 0);
    pci_direct_write(bridge, PCI_PREFETCHABLE_WINDOW, WINDOW_CLOSED);
}

/* The limit's upper half goes last, so that the window never holds more than the span. */
enum error pci_direct_open_window(struct pci_function *bridge, enum pci_window_kind kind,
                                  struct pci_span span)
{
    uint32_t bounds =
        (uint32_t)(bit_field(span.last, 31, 20) << 20 | bit_field(span.first, 31, 20) << 4);
    struct pci_span held;

    if (kind == PCI_WINDOW_MEMORY) {
        pci_direct_write(bridge, PCI_MEMORY_WINDOW, bounds);
    } else {
        pci_direct_write(bridge, PCI_PREFETCHABLE_BASE_UPPER, (uint32_t)(span.first >> 32));
        pci_direct_write(bridge, PCI_PREFETCHABLE_WINDOW, bounds);
        pci_direct_write(bridge, PCI_PREFETCHABLE_LIMIT_UPPER, (uint32_t)(span.last >> 32));
    }
    if (!pci_window_read(bridge, kind, &held) || held.first != span.first || held.last != span.last)
        return ERR_DEVICE;
    return OK;
}

static enum error enable_one(const struct pci_function *function, uint16_t bits)
{
    uint16_t command = (uint16_t)read_live(function, PCI_COMMAND);

    if (command == UINT16_MAX)
        return ERR_DEVICE;
    if ((command & bits) == bits)
        return OK;

    struct enabled_function *record = malloc(sizeof(*record));
    if (!record)
        return ERR_NO_MEMORY;
    *record = (struct enabled_function){function, bits & ~command, enabled_functions};
    enabled_functions = record;
    return (write_command(function, command | bits) & bits) == bits ? OK : ERR_DEVICE;
}

enum error pci_direct_enable(const struct pci_function *function, uint16_t bits)
{
    for (; function; function = function->parent)
        TRY(enable_one(function, bits));
    return OK;
}

void pci_direct_restore(void)
{
    while (enabled_functions) {
        struct enabled_function *record = enabled_functions;
        uint16_t command = (uint16_t)read_live(record->function, PCI_COMMAND);

        if (command != UINT16_MAX)
            write_command(record->function, command & ~record->bits);
        enabled_functions = record->next;
        free(record);
    }
}
