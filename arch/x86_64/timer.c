/* The local APIC's timer. It is taken only when needed, as that restarts firmware's tick. */
#include "arch/common/alarm.h"
#include "arch/x86_64/apic.h"
#include "arch/x86_64/clock.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/interrupt.h"
#include "arch/x86_64/registers.h"

#define DIVIDE_BY_16 3
#define LVT_VECTOR 0xffU
#define LVT_PERIODIC 0x20000U
#define LVT_TSC_DEADLINE 0x40000U
#define MSR_TSC_DEADLINE 0x6e0

#define RATE_SHIFT 24

/* Timer counts to a clock tick, as a fixed-point number. The same on every CPU. */
static _Atomic uint64_t rate;

static uint32_t read_elapsed(void)
{
    return ~apic_read(APIC_TIMER_CURRENT);
}

static void calibrate(void)
{
    apic_write(APIC_TIMER_INITIAL, UINT32_MAX);

    struct clock_lap lap = x86_time_counter(read_elapsed);
    rate = max_u64(((uint64_t)lap.counts << RATE_SHIFT) / lap.ticks, 1);
}

static void borrow(struct cpu *cpu)
{
    struct x86_firmware_state *firmware = &cpu->private.firmware;

    firmware->timer_lvt = apic_read(APIC_LVT_TIMER);
    firmware->timer_divide = apic_read(APIC_TIMER_DIVIDE);
    firmware->timer_initial = apic_read(APIC_TIMER_INITIAL);
    if (firmware->timer_lvt & LVT_TSC_DEADLINE)
        firmware->timer_deadline = read_msr(MSR_TSC_DEADLINE);
    cpu->private.timer_borrowed = true;
    cpu->private.borrowed_at_ticks = clock_ticks();

    apic_write(APIC_LVT_TIMER, VECTOR_TIMER | APIC_MASKED);
    apic_write(APIC_TIMER_DIVIDE, DIVIDE_BY_16);
    if (!rate)
        calibrate();
    apic_write(APIC_TIMER_INITIAL, 0);
    apic_write(APIC_LVT_TIMER, VECTOR_TIMER);
}

void timer_set(uint64_t ticks)
{
    struct cpu *cpu = cpu_self();
    uint64_t irq_state = cpu_irq_mask();

    if (ticks && !cpu->private.timer_borrowed)
        borrow(cpu);
    if (ticks) {
        uint64_t now = clock_ticks();
        /* A wait that the counter cannot hold ends early, and is set again. */
        uint64_t wait = min_u64(ticks > now ? ticks - now : 0, BIT(36));

        apic_write(APIC_TIMER_INITIAL, min_u64((wait * rate >> RATE_SHIFT) + 1, UINT32_MAX));
    } else if (cpu->private.timer_borrowed) {
        apic_write(APIC_TIMER_INITIAL, 0);
    }
    cpu_irq_restore(irq_state);
}

void timer_sleep(uint64_t ticks)
{
    if (!x86_features.timer_wakes || !cpu_irq_mask())
        return;
    timer_set(ticks);
    x86_halt();
}

static uint64_t firmware_period_ticks(const struct x86_firmware_state *firmware)
{
    unsigned code = (firmware->timer_divide & 3) | (firmware->timer_divide & 8) >> 1;
    uint64_t counts = ((uint64_t)firmware->timer_initial << ((code + 1) % 8)) / 16;

    return (counts << RATE_SHIFT) / rate;
}

/*
 * Firmware polls its keyboards from its tick. Each hand-back restarts the period, so between short
 * tests that tick would never come.
 */
static void repay_tick(struct cpu *cpu)
{
    struct cpu_private *own = &cpu->private;
    uint32_t lvt = own->firmware.timer_lvt;

    if ((lvt & (APIC_MASKED | LVT_PERIODIC)) != LVT_PERIODIC || !own->firmware.timer_initial)
        return;
    own->withheld_ticks += clock_ticks() - own->borrowed_at_ticks;
    if (own->withheld_ticks >= firmware_period_ticks(&own->firmware) &&
        apic_send(cpu->described.id, lvt & LVT_VECTOR) == OK)
        own->withheld_ticks = 0;
}

void x86_timer_release(struct cpu *cpu)
{
    const struct x86_firmware_state *firmware = &cpu->private.firmware;

    if (!cpu->private.timer_borrowed)
        return;
    apic_write(APIC_LVT_TIMER, VECTOR_TIMER | APIC_MASKED);
    /* Takes a timer interrupt that is still pending, as firmware has no handler for it. */
    for (unsigned i = 0; i < 1000 && apic_is_requested(VECTOR_TIMER); i++)
        __asm__ volatile("sti; nop; cli" : : : "memory");

    cpu->private.timer_borrowed = false;
    apic_write(APIC_TIMER_DIVIDE, firmware->timer_divide);
    apic_write(APIC_LVT_TIMER, firmware->timer_lvt);
    if (firmware->timer_lvt & LVT_TSC_DEADLINE) {
        /* Orders the change of mode before the deadline, which the old mode would ignore. */
        fence_before_msr();
        write_msr(MSR_TSC_DEADLINE, firmware->timer_deadline);
    } else {
        apic_write(APIC_TIMER_INITIAL, firmware->timer_initial);
        repay_tick(cpu);
    }
}
