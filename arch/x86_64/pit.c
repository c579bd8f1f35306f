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
#include "arch/x86_64/ioapic.h"

#define PIT_COUNTER_0 0x40
#define PIT_CONTROL 0x43
#define PIT_ONE_SHOT 0x30
#define PIT_READ_STATUS 0xe2
#define PIT_STATUS_MODE 0x3f
#define PIT_STATUS_OUTPUT 0x80

#define PIC_MASK 0x21

#define ACTIVE_LOW 0x2000U /* in a route, and in the local APIC's table */

/* Each shot's counts, at 1.19 MHz, and a little less than the time that they take. */
#define LONGEST_SHOT 0
#define LONGEST_SHOT_US 50000
#define PROOF_SHOT 6000
#define PROOF_SHOT_US 4500

#define SETTLE_US 20
#define MAX_SHOTS 16

static volatile enum {
    PIT_UNUSED,
    PIT_RUNNING,
    PIT_CHANGING, /* an NMI may come, but must not touch the timer */
} state;

static volatile bool has_ticked;
static bool is_proven;
static uint32_t saved_route[2];
static uint32_t saved_pin;

static uint8_t read_status(void)
{
    port_write8(PIT_CONTROL, PIT_READ_STATUS);
    return port_read8(PIT_COUNTER_0);
}

static void start_shot(void)
{
    uint16_t counts = is_proven ? LONGEST_SHOT : PROOF_SHOT;

    port_write8(PIT_CONTROL, PIT_ONE_SHOT);
    port_write8(PIT_COUNTER_0, (uint8_t)counts);
    port_write8(PIT_COUNTER_0, counts >> 8);
}

static bool firmware_listens(const struct cpu *cpu)
{
    bool hears_8259 = !(cpu->private.firmware.lint0 & APIC_MASKED) || ioapic_extint_pin() >= 0;

    return !(saved_route[0] & APIC_MASKED) || (hears_8259 && !(port_read8(PIC_MASK) & 1));
}

/* The 8254's period cannot be read back, so it cannot be borrowed while firmware uses it. */
static bool is_free(bool may_keep)
{
    const struct cpu *cpu = cpu_self();
    unsigned pin = x86_features.pit.pin;

    if (cpu->described.id > XAPIC_LAST_ID || pin >= ioapic_pin_count() ||
        (int)pin == ioapic_extint_pin())
        return false;
    saved_route[0] = ioapic_read_route(pin, 0);
    saved_route[1] = ioapic_read_route(pin, 1);
    return may_keep || !firmware_listens(cpu);
}

static void route(void)
{
    const struct machine_pit_route *pit = &x86_features.pit;

    ioapic_write_route(pit->pin, 1, (uint32_t)cpu_self()->described.id << 24);
    ioapic_write_route(pit->pin, 0, APIC_DELIVER_NMI | (pit->active_low ? ACTIVE_LOW : 0));
}

static void divert_pin(void)
{
    if ((saved_pin & (APIC_MASKED | APIC_DELIVERY)) == APIC_DELIVER_NMI)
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
        struct deadline end = deadline_in_us(is_proven ? LONGEST_SHOT_US : PROOF_SHOT_US);

        state = PIT_CHANGING;
        start_shot();
        /* Waits for the last shot's NMI, which looks like another's once the output is low. */
        clock_delay_us(SETTLE_US);
        state = PIT_RUNNING;
        if (!deadline_passed(end))
            return;
    }
}

static void stop(void)
{
    unsigned pin = x86_features.pit.pin;

    state = PIT_CHANGING;
    ioapic_write_route(pin, 0, saved_route[0] | APIC_MASKED);
    ioapic_write_route(pin, 1, saved_route[1]);
    /* Waits for an NMI that is still on its way, which firmware would treat as fatal. */
    ioapic_read_route(pin, 0);
    clock_delay_us(SETTLE_US);
    apic_write(APIC_LVT_LINT1, saved_pin);
    state = PIT_UNUSED;
}

/* These mask interrupts, so that no timeout leaves the timer half set up. */
static void start_if_free(bool may_keep)
{
    uint64_t irq_state = cpu_irq_mask();

    if (state == PIT_UNUSED && is_free(may_keep))
        start();
    cpu_irq_restore(irq_state);
}

void nmi_timer_stop(void)
{
    uint64_t irq_state = cpu_irq_mask();

    /* PIT_CHANGING counts too: an NMI may have abandoned start() or stop() halfway. */
    if (state != PIT_UNUSED)
        stop();
    cpu_irq_restore(irq_state);
}

/*
 * The timer may count while its output leads nowhere, as when an HPET has taken over its route.
 * The output then stays high, and any NMI at all would pass for a tick.
 */
bool nmi_timer_prove(bool may_keep, struct deadline deadline)
{
    is_proven = has_ticked = false;
    start_if_free(may_keep);
    POLL_SPINNING (deadline) {
        if (state != PIT_RUNNING || has_ticked)
            break;
    }
    nmi_timer_stop();
    is_proven = has_ticked;
    return is_proven;
}

void nmi_timer_start(bool may_keep)
{
    if (is_proven)
        start_if_free(may_keep);
}

bool x86_pit_acknowledge(void)
{
    if (state != PIT_RUNNING)
        return state == PIT_CHANGING;
    if (!(read_status() & PIT_STATUS_OUTPUT))
        return false;
    has_ticked = true;
    start_shot();
    return true;
}
