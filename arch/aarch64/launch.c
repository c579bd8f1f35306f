/* Starting CPUs by PSCI (Arm DEN 0022) or by a spin table. */
#include "arch/aarch64/registers.h"
#include "arch/mmu.h"
#include "arch/world.h"

#define PSCI_CPU_OFF 0x84000002
#define PSCI_CPU_ON 0xc4000003
#define PSCI_AFFINITY_INFO 0xc4000004
#define PSCI_SUCCESS 0
#define PSCI_IS_OFF 1

/* From entry.S. */
extern const char arm_cpu_entry[];
int32_t arm_call_smc(uint64_t function, uint64_t first, uint64_t second, uint64_t third);
int32_t arm_call_hvc(uint64_t function, uint64_t first, uint64_t second, uint64_t third);
void arm_store_physical(uint64_t address, uint64_t value);
_Noreturn void arm_spin(uint64_t release_address, volatile uint64_t *parked);

/* For entry.S, which reads it with the caches off. */
struct arm_regime arm_start_regime;
_Noreturn void arm_cpu_started(struct cpu *cpu);

static int32_t psci(uint64_t function, uint64_t first, uint64_t second)
{
    return (arm_features.psci == PSCI_SMC ? arm_call_smc : arm_call_hvc)(function, first, second,
                                                                         0);
}

static bool spins(const struct cpu *cpu)
{
    return cpu->described.release_address.value != 0;
}

void arm_cpu_started(struct cpu *cpu)
{
    smp_enter(cpu);
    if (spins(cpu))
        arm_spin(cpu->described.release_address.value, cpu->private.parked);
    /* If this returns, launch_retire() finds the CPU still on. */
    psci(PSCI_CPU_OFF, 0, 0);
    cpu_halt();
}

const char *launch_obstacle(bool taken_over)
{
    bool any_spins = false;

    for (const struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next)
        any_spins |= spins(cpu);
    if (any_spins)
        return taken_over ? NULL : "a CPU cannot go back to firmware's spin table; try --takeover";
    return arm_features.psci == PSCI_ABSENT ? "firmware offers neither PSCI nor a spin table"
                                            : NULL;
}

const char *launch_method(void)
{
    if (cpus[0].next && spins(cpus[0].next))
        return "a spin table";
    return arm_features.psci == PSCI_SMC ? "PSCI, by SMC" : "PSCI, by HVC";
}

bool launch_needs_interrupts(void)
{
    return false;
}

static void launch_one(struct cpu *cpu)
{
    uint64_t entry = identity_paddr(arm_cpu_entry).value;

    if (spins(cpu)) {
        arm_store_physical(cpu->described.release_address.value, entry);
    } else if (arm_features.psci == PSCI_ABSENT) {
        smp_lose(cpu, "firmware gives no way to start it", 0);
    } else {
        int32_t status = psci(PSCI_CPU_ON, cpu->described.id, entry);

        if (status != PSCI_SUCCESS)
            smp_lose(cpu, "PSCI refused CPU_ON, with status", status);
    }
}

void launch_cpus(const struct world_tables *tables)
{
    arm_start_regime = arm_world_regime(tables->format, tables->root);
    mmu_flush_cache(vaddr_of(&arm_start_regime), sizeof(arm_start_regime));
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        if (spins(cpu))
            arm_store_physical((uintptr_t)cpu->private.parked, 0);
    }
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        if (smp_is_starting(cpu))
            launch_one(cpu);
    }
}

static bool is_away(const struct cpu *cpu)
{
    if (!spins(cpu))
        return psci(PSCI_AFFINITY_INFO, cpu->described.id, 0) == PSCI_IS_OFF;
    mmu_flush_cache(vaddr((uintptr_t)cpu->private.parked), sizeof(cpu->private.parked));
    return cpu->private.parked[0];
}

/* Until it is off, or has left the tables behind, it must not be started again. */
enum error launch_retire(struct cpu *cpu, struct deadline deadline)
{
    unsigned rounds = 0;

    while (!is_away(cpu)) {
        if (deadline_passed(deadline))
            return ERR_TIMEOUT;
        cpu_pause(&rounds);
    }
    return OK;
}

/* PSCI has no call for it, and a CPU may have read its spin table already. */
enum error launch_cancel(struct cpu *cpu)
{
    if (spins(cpu))
        arm_store_physical(cpu->described.release_address.value, 0);
    return is_away(cpu) ? OK : ERR_BUSY;
}

/* It polls, so that the CPUs can work even where the GIC cannot be used. */
void launch_idle(const atomic_uint *word, unsigned value)
{
    for (unsigned rounds = 0; *word == value;)
        cpu_pause(&rounds);
}

enum error launch_wake(struct cpu *cpu)
{
    (void)cpu;
    return OK;
}
