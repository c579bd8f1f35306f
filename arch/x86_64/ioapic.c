#include "arch/x86_64/ioapic.h"

#include "arch/io.h"
#include "arch/x86_64/apic.h"
#include "arch/x86_64/features.h"

#define IOAPIC_WINDOW 0x10
#define IOAPIC_VERSION 0x01
#define IOAPIC_ROUTES 0x10
#define IOAPIC_MAX_PINS 120 /* a register's number has eight bits */

#define PIC_MASTER 0x20
#define PIC_SLAVE 0xa0
#define PIC_SELECT_REQUESTS 0x0a
#define PIC_SELECT_IN_SERVICE 0x0b
#define PIC_END_OF_INTERRUPT 0x20
#define PIC_CASCADE BIT(2)

static struct {
    bool searched;
    int pin;
    uint32_t route;
} extint = {.pin = -1};

static vaddr_t select_register(unsigned number)
{
    vaddr_t ioapic = vaddr(x86_features.pit.ioapic.value);

    mmio_write32(ioapic, number);
    return vaddr_add(ioapic, IOAPIC_WINDOW);
}

unsigned ioapic_pin_count(void)
{
    if (!x86_features.pit.ioapic.value)
        return 0;

    uint32_t version = mmio_read32(select_register(IOAPIC_VERSION));
    return version == UINT32_MAX ? 0 : min_u64(bit_field(version, 23, 16) + 1, IOAPIC_MAX_PINS);
}

uint32_t ioapic_read_route(unsigned pin, unsigned half)
{
    return mmio_read32(select_register(IOAPIC_ROUTES + 2 * pin + half));
}

void ioapic_write_route(unsigned pin, unsigned half, uint32_t value)
{
    mmio_write32(select_register(IOAPIC_ROUTES + 2 * pin + half), value);
}

static int find_extint_pin(void)
{
    for (unsigned pin = 0, count = ioapic_pin_count(); pin < count; pin++) {
        if ((ioapic_read_route(pin, 0) & (APIC_MASKED | APIC_DELIVERY)) == APIC_DELIVER_EXTINT)
            return (int)pin;
    }
    return -1;
}

void ioapic_mask_extint(void)
{
    /* Only once: the worlds change at every line of the log, and a guest traps on each access. */
    if (!extint.searched)
        extint.pin = find_extint_pin();
    extint.searched = true;
    if (extint.pin < 0)
        return;
    extint.route = ioapic_read_route(extint.pin, 0);
    ioapic_write_route(extint.pin, 0, extint.route | APIC_MASKED);
}

void ioapic_restore_extint(void)
{
    if (extint.pin >= 0)
        ioapic_write_route(extint.pin, 0, extint.route);
}

int ioapic_extint_pin(void)
{
    return extint.pin;
}

bool ioapic_absorb_extint(void)
{
    if (extint.pin < 0)
        return false;
    port_write8(PIC_MASTER, PIC_SELECT_IN_SERVICE);

    uint8_t in_service = port_read8(PIC_MASTER);
    port_write8(PIC_MASTER, PIC_SELECT_REQUESTS);
    if (in_service & PIC_CASCADE)
        port_write8(PIC_SLAVE, PIC_END_OF_INTERRUPT);
    if (in_service)
        port_write8(PIC_MASTER, PIC_END_OF_INTERRUPT);
    return in_service;
}
