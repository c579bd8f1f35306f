/* The x86-64 side of arch/interrupt.h. */
#include "arch/x86_64/interrupt.h"

#include "arch/common/alarm.h"
#include "arch/common/interrupt.h"
#include "arch/common/trap.h"
#include "arch/x86_64/apic.h"
#include "arch/x86_64/cause.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/ioapic.h"
#include "arch/x86_64/registers.h"

#define FIRST_INTERRUPT_VECTOR 32
#define SPURIOUS_ENABLED 0x100U
#define SPURIOUS_VECTOR 0xffU

/* The sender may be a virtual CPU that is off its host. */
#define LATE_NMI_LIMIT_US 5000000

bool interrupt_registers(size_t index, struct phys_range *range)
{
    const paddr_t pages[] = {x86_features.apic_page, x86_features.pit.ioapic};

    if (index >= COUNT_OF(pages))
        return false;
    *range = (struct phys_range){pages[index], pages[index].value ? 4 * KIB : 0};
    return true;
}

const char *controller_open(struct cpu *cpu)
{
    struct x86_firmware_state *firmware = &cpu->private.firmware;
    uint64_t base = x86_features.apic_page.value ? read_msr(MSR_APIC_BASE) : 0;

    if (!(base & APIC_BASE_ENABLED))
        return "the local APIC is absent or turned off";
    cpu->private.x2apic = base & APIC_BASE_X2APIC;
    firmware->task_priority = apic_read(APIC_TASK_PRIORITY);
    firmware->spurious = apic_read(APIC_SPURIOUS);
    firmware->lint0 = apic_read(APIC_LVT_LINT0);

    apic_write(APIC_TASK_PRIORITY, APIC_PRIORITY_FLOOR);
    /* The 8259's interrupts come through here, and ignore the priority. */
    apic_write(APIC_LVT_LINT0, firmware->lint0 | APIC_MASKED);
    if (cpu->index == 0)
        ioapic_mask_extint();
    apic_write(APIC_SPURIOUS, firmware->spurious | SPURIOUS_ENABLED | SPURIOUS_VECTOR);
    return NULL;
}

void controller_unmask(struct cpu *cpu)
{
    /* No shootdown was sent here while this CPU was closed. */
    x86_catch_up_tlb(cpu);
    cpu_irq_restore(X86_RFLAGS_IF);
}

void controller_close(struct cpu *cpu)
{
    const struct x86_firmware_state *firmware = &cpu->private.firmware;

    cpu_irq_mask();
    x86_timer_release(cpu);
    if (cpu->index == 0)
        ioapic_restore_extint();
    apic_write(APIC_LVT_LINT0, firmware->lint0);
    apic_write(APIC_SPURIOUS, firmware->spurious);
    apic_write(APIC_TASK_PRIORITY, firmware->task_priority);
}

enum error controller_send(struct cpu *cpu, enum cpu_signal signal)
{
    return apic_send(cpu->described.id,
                     signal == CPU_SIGNAL_URGENT ? APIC_DELIVER_NMI : VECTOR_SIGNAL);
}

/*
 * Whether Plumb caused this NMI. The NMI of a timer tick also serves a raised signal. The signal's
 * own NMI has then either merged with the tick's, or will come later and find no work.
 */
static bool is_explained(struct cpu_private *own, bool ticked, bool signalled)
{
    if (own->late_nmis && deadline_passed((struct deadline){own->late_nmi_ticks}))
        own->late_nmis = 0;
    if (ticked && signalled) {
        own->late_nmis++;
        own->late_nmi_ticks = deadline_in_us(LATE_NMI_LIMIT_US).ticks;
    } else if (!ticked && !signalled) {
        if (!own->late_nmis)
            return false;
        own->late_nmis--;
    }
    return true;
}

static void report_nmi(const struct trap *trap)
{
    struct trap nmi = *trap;

    nmi.fault = x86_decode_fault(VECTOR_NMI, 0, 0);
    trap_dispatch(&nmi);
}

/* An NMI does not say where it came from, so each source is asked. */
static void handle_nmi(struct cpu *cpu, const struct trap *trap)
{
    /* Preserves CR2 for a page fault's handler that has not read it yet. */
    uint64_t fault_address = READ_REGISTER(cr2);
    bool ticked = cpu->index == 0 && x86_pit_acknowledge();
    bool signalled = interrupt_receive(CPU_SIGNAL_URGENT, trap);

    if (!is_explained(&cpu->private, ticked, signalled)) {
        report_nmi(trap);
    } else if (ticked && !cpu->private.nmi_pin_reported && apic_is_requested(VECTOR_NMI_PIN)) {
        cpu->private.nmi_pin_reported = true;
        report_nmi(trap);
    } else if (ticked) {
        interrupt_run(alarm_check_deadline, trap);
    }
    WRITE_REGISTER(cr2, fault_address);
}

bool x86_handle_interrupt(const struct trap *trap)
{
    struct cpu *cpu = cpu_self();

    switch (trap->fault.vector) {
    case VECTOR_NMI:
        handle_nmi(cpu, trap);
        return true;
    case VECTOR_NMI_PIN:
        apic_write(APIC_END_OF_INTERRUPT, 0);
        if (!cpu->private.nmi_pin_reported)
            report_nmi(trap);
        cpu->private.nmi_pin_reported = false;
        return true;
    case VECTOR_SIGNAL:
        apic_write(APIC_END_OF_INTERRUPT, 0);
        interrupt_receive(CPU_SIGNAL_ORDINARY, trap);
        x86_serve_shootdown(cpu);
        return true;
    case VECTOR_TIMER:
        apic_write(APIC_END_OF_INTERRUPT, 0);
        alarm_expired(trap);
        return true;
    case VECTOR_PMU:
        apic_write(APIC_END_OF_INTERRUPT, 0);
        if (cpu->alarm.has_pmu)
            alarm_overflowed(trap);
        return true;
    default:
        return trap->fault.vector == SPURIOUS_VECTOR ||
               (trap->fault.vector >= FIRST_INTERRUPT_VECTOR && ioapic_absorb_extint());
    }
}
