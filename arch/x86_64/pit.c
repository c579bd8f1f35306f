/*
 * The 8254 timer, routed through the I/O APIC as an NMI: the one clock that reaches a lone CPU
 * whose interrupts are masked. It runs one 55 ms shot at a time, because its output then stays high
 * until the next and so tells its NMIs from others.
 *
 * Two NMIs can merge, and a hypervisor may raise the output long before it sends the NMI, so one
 * from outside could still pass for a tick. While the timer ticks, the CPU's NMI pin is therefore
 * given an ordinary vector, which the APIC latches. If that is masked, the next tick finds it.
 */
#include "arch/common/alarm.h"
#include "arch/io.h"
#include "arch/x86_64/apic.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/interrupt.h"

#define PIT_COUNTER_0 0x40
#define PIT_CONTROL 0x43
#define PIT_ONE_SHOT 0x30
#define PIT_READ_STATUS 0xe2
#define PIT_STATUS_MODE 0x3f
#define PIT_STATUS_OUTPUT 0x80

#define PIC_MASK 0x21

#define IOAPIC_WINDOW 0x10
#define IOAPIC_VERSION 0x01
#define IOAPIC_ROUTES 0x10
#define ACTIVE_LOW 0x2000U /* in a route, and in the local APIC's table */

#define SETTLE_US 20
#define SHOT_US 50000 /* a little less than it takes */
#define MAX_SHOTS 4

static volatile enum {
    PIT_UNUSED,
    PIT_RUNNING,
    PIT_CHANGING, /* an NMI may come, but must not touch the timer */
} state;

static volatile bool has_ticked;
static uint32_t saved_route[2];
static uint32_t saved_pin;

static vaddr_t select_register(unsigned number)
{
    vaddr_t ioapic = vaddr(x86_features.pit.ioapic.value);

    mmio_write32(ioapic, number);
    return vaddr_add(ioapic, IOAPIC_WINDOW);
}

static vaddr_t select_route(unsigned half)
{
    return select_register(IOAPIC_ROUTES + 2 * x86_features.pit.pin + half);
}

/* For a pin that the I/O APIC lacks, the register number could wrap around to any other. */
static bool has_pin(void)
{
    uint32_t version = mmio_read32(select_register(IOAPIC_VERSION));

    return version != UINT32_MAX && x86_features.pit.pin <= bit_field(version, 23, 16);
}

static uint8_t read_status(void)
{
    port_write8(PIT_CONTROL, PIT_READ_STATUS);
    return port_read8(PIT_COUNTER_0);
}

static void start_shot(void)
{
    port_write8(PIT_CONTROL, PIT_ONE_SHOT);
    port_write8(PIT_COUNTER_0, 0);
    port_write8(PIT_COUNTER_0, 0);
}

/* The 8254's period cannot be read back, so it cannot be borrowed while firmware uses it. */
static bool is_free(bool may_keep)
{
    const struct cpu *cpu = cpu_self();

    if (!x86_features.pit.ioapic.value || cpu->described.id > XAPIC_LAST_ID || !has_pin())
        return false;
    saved_route[0] = mmio_read32(select_route(0));
    saved_route[1] = mmio_read32(select_route(1));
    return may_keep || (saved_route[0] & APIC_MASKED &&
                        (port_read8(PIC_MASK) & 1 || cpu->private.firmware.lint0 & APIC_MASKED));
}

static void route(void)
{
    mmio_write32(select_route(1), (uint32_t)cpu_self()->described.id << 24);
    mmio_write32(select_route(0),
                 APIC_DELIVER_NMI | (x86_features.pit.active_low ? ACTIVE_LOW : 0));
}

/* Gives the NMI pin a vector. That waits for the first tick, as only ticks see it while masked. */
static void divert_pin(void)
{
    if (has_ticked && (saved_pin & (APIC_MASKED | APIC_DELIVERY)) == APIC_DELIVER_NMI)
        apic_write(APIC_LVT_LINT1, (saved_pin & ACTIVE_LOW) | VECTOR_NMI_PIN);
}

static void start(void)
{
    start_shot();
    /* A gated or absent timer reads as anything but the mode that was just set. */
    if ((read_status() & PIT_STATUS_MODE) != PIT_ONE_SHOT)
        return;
    saved_pin = apic_read(APIC_LVT_LINT1);
    state = PIT_CHANGING;
    divert_pin();
    route();
    /* The CPU may be held up for all of a shot, whose edge then starts no other. */
    for (unsigned shots = 0; shots < MAX_SHOTS; shots++) {
        struct deadline end = deadline_in_us(SHOT_US);

        state = PIT_CHANGING;
        start_shot();
        /* Waits for the last shot's NMI. With the output low again, it would look like another's.
         */
        clock_delay_us(SETTLE_US);
        state = PIT_RUNNING;
        if (!deadline_passed(end))
            return;
    }
}

static void stop(void)
{
    state = PIT_CHANGING;
    mmio_write32(select_route(0), saved_route[0] | APIC_MASKED);
    mmio_write32(select_route(1), saved_route[1]);
    /* Waits for an NMI that is still on its way, which firmware would treat as fatal. */
    mmio_read32(select_route(0));
    clock_delay_us(SETTLE_US);
    apic_write(APIC_LVT_LINT1, saved_pin);
    state = PIT_UNUSED;
}

/* Both mask interrupts, because the APIC timer's handler starts the 8254 too. */
enum nmi_timer_state nmi_timer_start(bool may_keep)
{
    uint64_t irq_state = cpu_irq_mask();

    if (state == PIT_UNUSED && is_free(may_keep))
        start();
    cpu_irq_restore(irq_state);
    if (state != PIT_RUNNING)
        return NMI_TIMER_OFF;
    return has_ticked ? NMI_TIMER_TICKING : NMI_TIMER_STARTED;
}

void nmi_timer_stop(void)
{
    uint64_t irq_state = cpu_irq_mask();

    /* PIT_CHANGING counts too: a timeout may have abandoned start() or stop() halfway. */
    if (state != PIT_UNUSED)
        stop();
    cpu_irq_restore(irq_state);
}

bool x86_pit_acknowledge(void)
{
    if (state != PIT_RUNNING)
        return state == PIT_CHANGING;
    if (!(read_status() & PIT_STATUS_OUTPUT))
        return false;
    if (!has_ticked) {
        has_ticked = true;
        divert_pin();
    }
    start_shot();
    return true;
}
