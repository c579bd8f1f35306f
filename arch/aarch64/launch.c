/* Starting CPUs by PSCI (Arm DEN 0022) or by a spin table. */
#include "arch/aarch64/launch.h"

#include "arch/aarch64/registers.h"
#include "arch/common/world.h"
#include "arch/mmu.h"

#define PSCI_CPU_ON 0xc4000003
#define PSCI_AFFINITY_INFO 0xc4000004
#define PSCI_SUCCESS 0
#define PSCI_IS_OFF 1

#define MDCR_EL2_COUNTERS BITS(4, 0)

typedef int32_t conduit(uint64_t function, uint64_t first, uint64_t second, uint64_t third);

/* From entry.S. */
extern const char arm_cpu_entry[];
conduit arm_call_smc, arm_call_hvc;
void arm_store_physical(uint64_t address, uint64_t value);
_Noreturn void arm_spin(uint64_t release_address, volatile uint64_t *notice);

/* For entry.S, which reads it with the caches off. */
struct arm_start {
    struct arm_regime regime;
    struct arm_lack lacks[3]; /* in the order of the notices */
    const struct cpu *cpus;
    size_t notice_offset;
    conduit *psci; /* may be NULL */
} arm_start;

_Static_assert(offsetof(struct arm_start, lacks) == START_LACKS, "");
_Static_assert(offsetof(struct arm_start, cpus) == START_CPUS, "");
_Static_assert(offsetof(struct arm_start, notice_offset) == START_NOTICE_OFFSET, "");

_Noreturn void arm_cpu_started(struct cpu *cpu);

/* At EL2 an HVC would come straight back, as an exception. */
static conduit *usable_conduit(void)
{
    if (arm_features.psci == PSCI_SMC)
        return arm_call_smc;
    return arm_features.psci == PSCI_HVC && !arm_at_el2() ? arm_call_hvc : NULL;
}

/* Only for a CPU that has no spin table, and so was started through PSCI. */
static int32_t psci(uint64_t function, uint64_t first, uint64_t second)
{
    return arm_start.psci(function, first, second, 0);
}

static bool spins(const struct cpu *cpu)
{
    return cpu->described.release_address.value != 0;
}

/* These are unknown after a reset, and could trap or single-step unprivileged code. */
static void clear_controls(void)
{
    WRITE_REGISTER(mdscr_el1, 0);
    if (arm_at_el2()) {
        WRITE_REGISTER(mdcr_el2, READ_REGISTER(mdcr_el2) & MDCR_EL2_COUNTERS);
        WRITE_REGISTER(cnthctl_el2, 0);
    } else {
        WRITE_REGISTER(cntkctl_el1, 0);
    }
}

void arm_cpu_started(struct cpu *cpu)
{
    clear_controls();
    smp_enter(cpu);
    if (spins(cpu))
        arm_spin(cpu->described.release_address.value, cpu->private.notice);
    /* If this returns, launch_park() finds the CPU still on. */
    psci(PSCI_CPU_OFF, 0, 0);
    cpu_halt();
}

const char *launch_unavailable(bool may_keep_cpus)
{
    bool any_spins = false;

    for (const struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next)
        any_spins |= spins(cpu);
    if (any_spins)
        return may_keep_cpus ? NULL
                             : "a CPU cannot go back to firmware's spin table; try --takeover";
    if (arm_features.psci == PSCI_ABSENT)
        return "firmware offers neither PSCI nor a spin table";
    return usable_conduit() ? NULL : "firmware offers PSCI by HVC, which EL2 cannot call";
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
    } else if (!arm_start.psci) {
        smp_fail_start(cpu, "firmware gives no way to start it", 0);
    } else {
        int32_t status = psci(PSCI_CPU_ON, cpu->described.id, entry);

        if (status != PSCI_SUCCESS)
            smp_fail_start(cpu, "PSCI refused CPU_ON, with status", status);
    }
}

void launch_cpus(const struct world_tables *tables)
{
    arm_start = (struct arm_start){
        .regime = arm_world_regime(tables->format, tables->root),
        .lacks = {{BITS(3, 2), (arm_at_el2() ? 1 : 2) << 2},
                  arm_granule_lack(tables->format),
                  {MMFR1_VHE, arm_features.e2h ? 0 : UINT64_MAX}},
        .cpus = cpus,
        .notice_offset = offsetof(struct cpu, private.notice),
        .psci = usable_conduit(),
    };
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        if (smp_is_starting(cpu))
            cpu->private.notice[0] = NOTICE_NONE;
    }
    /* All that a CPU reads or writes before its MMU is on. cpu_detect() did so for the code. */
    mmu_flush_cache(vaddr_of(&arm_start), sizeof(arm_start));
    mmu_flush_cache(vaddr_of(cpus), cpu_count * sizeof(*cpus));
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        if (smp_is_starting(cpu))
            launch_one(cpu);
    }
}

static uint64_t read_notice(const struct cpu *cpu)
{
    mmu_flush_cache(vaddr((uintptr_t)cpu->private.notice), sizeof(cpu->private.notice));
    return cpu->private.notice[0];
}

static bool is_away(const struct cpu *cpu)
{
    return spins(cpu) ? read_notice(cpu) != NOTICE_NONE
                      : psci(PSCI_AFFINITY_INFO, cpu->described.id, 0) == PSCI_IS_OFF;
}

/* Until it is off, or has left the tables behind, it must not be started again. */
enum error launch_park(struct cpu *cpu, struct deadline deadline)
{
    unsigned rounds = 0;

    while (!is_away(cpu)) {
        if (deadline_passed(deadline))
            return ERR_TIMEOUT;
        cpu_pause(&rounds);
    }
    return OK;
}

static void explain_absence(struct cpu *cpu)
{
    static const char *const reasons[] = {
        [NOTICE_WRONG_LEVEL] = "firmware started it at another exception level than the boot CPU's",
        [NOTICE_NO_GRANULE] = "it lacks this format's granule, in KiB",
        [NOTICE_NO_E2H] = "it lacks E2H, which the boot CPU uses at exception level",
    };
    uint64_t notice = read_notice(cpu);

    if (notice < NOTICE_FIRST_LACK || notice >= COUNT_OF(reasons))
        return;
    cpu->work.failure = reasons[notice];
    cpu->work.failure_code =
        notice == NOTICE_NO_GRANULE
            ? (int64_t)(paging_page_bytes(world_current_tables()->format) / KIB)
            : arm_exception_level();
}

/* PSCI has no call for it, and a CPU may have read its spin table already. */
enum error launch_cancel(struct cpu *cpu)
{
    explain_absence(cpu);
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
