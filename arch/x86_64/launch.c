/* Starting CPUs by INIT and SIPI (Intel SDM volume 3, "Multiple-Processor Initialization"). */
#include "arch/common/smp.h"
#include "arch/x86_64/apic.h"
#include "arch/x86_64/bridge.h"
#include "arch/x86_64/registers.h"

#define INIT_DELAY_US 10000
#define STARTUP_DELAY_US 200

void x86_cpu_started(struct cpu *cpu);

void x86_cpu_started(struct cpu *cpu)
{
    if (cpus[0].private.x2apic)
        write_msr(MSR_APIC_BASE, read_msr(MSR_APIC_BASE) | APIC_BASE_X2APIC);
    smp_enter(cpu);
    bridge_park(cpu);
}

const char *launch_unavailable(bool may_keep_cpus)
{
    if (!may_keep_cpus)
        return "firmware has no MP Services; try --takeover";
    if (!bridge_page().value || bridge_page().value >= MIB)
        return "firmware had no memory below 1 MiB for the other CPUs to start in";
    return NULL;
}

int cpu_end_machine(bool power_off)
{
    (void)power_off;
    return 0;
}

const char *launch_method(void)
{
    return cpus[0].private.x2apic ? "INIT and SIPI, by x2APIC" : "INIT and SIPI, by xAPIC";
}

bool launch_needs_interrupts(void)
{
    return true;
}

/* One by one: a broadcast would also wake CPUs that firmware disabled. */
static void send_to_starting(uint32_t command, uint64_t delay_us)
{
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        enum error error = smp_is_starting(cpu) ? apic_send(cpu->described.id, command) : OK;

        if (error == ERR_RANGE)
            smp_fail_start(cpu, "the APIC's mode cannot address its ID",
                           (int64_t)cpu->described.id);
        else if (error != OK)
            smp_fail_start(cpu, "the APIC did not send the command", command);
    }
    clock_delay_us(delay_us);
}

void launch_cpus(const struct world_tables *tables)
{
    uint32_t startup = APIC_DELIVER_STARTUP | bridge_page().value >> 12;

    bridge_prepare_start(tables->root);
    send_to_starting(APIC_DELIVER_INIT, INIT_DELAY_US);
    /* A CPU that took the first ignores the second. */
    send_to_starting(startup, STARTUP_DELAY_US);
    send_to_starting(startup, 0);
}

/*
 * Not by INIT: a CPU that waits for a SIPI takes no SMI, and firmware that awaits every CPU in SMM
 * then hangs, as it may when it powers the machine off.
 */
enum error launch_park(struct cpu *cpu, struct deadline deadline)
{
    POLL (deadline) {
        if (bridge_take_parked(cpu))
            return OK;
    }
    return ERR_TIMEOUT;
}

enum error launch_cancel(struct cpu *cpu)
{
    TRY(apic_send(cpu->described.id, APIC_DELIVER_INIT));
    /* The CPU may have opened its interrupts already, and every shootdown would wait for it. */
    cpu->signal_state = 0;
    return OK;
}
