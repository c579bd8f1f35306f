/* Starting CPUs by PSCI (Arm DEN 0022) or by a spin table. */
#include "arch/aarch64/launch.h"

#include "arch/aarch64/registers.h"
#include "arch/common/smp.h"
#include "arch/mmu.h"

#define PSCI_CPU_ON 0xc4000003
#define PSCI_AFFINITY_INFO 0xc4000004
#define PSCI_SYSTEM_OFF 0x84000008
#define PSCI_SYSTEM_RESET 0x84000009

#define PSCI_SUCCESS 0
#define PSCI_ALREADY_ON (-4)
#define PSCI_ON_PENDING (-5)

/* What AFFINITY_INFO says. */
#define PSCI_IS_ON 0
#define PSCI_IS_OFF 1
#define PSCI_IS_STARTING 2

/* For CPUs that firmware has just used, or that are still on their way off. */
#define BUSY_LIMIT_US 1000000

#define MDCR_EL2_COUNTERS BITS(4, 0)

typedef int32_t conduit(uint64_t function, uint64_t first, uint64_t second, uint64_t third);

/* From entry.S. */
extern const char arm_cpu_entry[];
conduit arm_call_smc, arm_call_hvc;
void arm_store_physical(uint64_t address, uint64_t value);
_Noreturn void arm_spin(uint64_t release_address, volatile uint64_t *status);

/* For entry.S, which reads it with the caches off. */
struct arm_start {
    struct arm_regime regime;
    struct arm_missing missing[3]; /* in the order of the statuses that report them */
    const struct cpu *cpus;
    size_t status_offset;
    conduit *psci; /* may be NULL */
} arm_start;

_Static_assert(offsetof(struct arm_start, missing) == START_MISSING, "");
_Static_assert(offsetof(struct arm_start, cpus) == START_CPUS, "");
_Static_assert(offsetof(struct arm_start, status_offset) == START_STATUS_OFFSET, "");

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

/* These registers are UNKNOWN after a reset, and could trap or single-step unprivileged code. */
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
        arm_spin(cpu->described.release_address.value, cpu->private.start_status);
    /* If this returns, launch_park() finds the CPU still on. */
    psci(PSCI_CPU_OFF, 0, 0);
    cpu_halt();
}

static bool is_on(const struct cpu *cpu)
{
    int32_t state = usable_conduit()(PSCI_AFFINITY_INFO, cpu->described.id, 0, 0);

    return state == PSCI_IS_ON || state == PSCI_IS_STARTING;
}

/* It asks only once, before Plumb has started any. */
static bool firmware_keeps_cpus(void)
{
    static bool asked, keeps;
    struct deadline deadline = deadline_in_us(BUSY_LIMIT_US);

    for (const struct cpu *cpu = cpus[0].next; cpu && !asked && !keeps; cpu = cpu->next) {
        POLL_SPINNING (deadline) {
            keeps = is_on(cpu);
            if (!keeps)
                break;
        }
    }
    asked = true;
    return keeps;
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
    if (!usable_conduit())
        return "firmware offers PSCI by HVC, which EL2 cannot call";
    if (!may_keep_cpus && firmware_keeps_cpus())
        return "firmware keeps other CPUs running; try --takeover";
    return NULL;
}

int cpu_end_machine(bool power_off)
{
    conduit *call = usable_conduit();

    return call ? call(power_off ? PSCI_SYSTEM_OFF : PSCI_SYSTEM_RESET, 0, 0, 0) : 0;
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

static void turn_on(struct cpu *cpu, uint64_t entry, struct deadline deadline)
{
    int32_t status = PSCI_SUCCESS;

    POLL (deadline) {
        status = psci(PSCI_CPU_ON, cpu->described.id, entry);
        if (status != PSCI_ALREADY_ON && status != PSCI_ON_PENDING)
            break;
    }
    if (status == PSCI_ALREADY_ON || status == PSCI_ON_PENDING)
        smp_fail_start(cpu, "PSCI says that something else has started it, with status", status);
    else if (status != PSCI_SUCCESS)
        smp_fail_start(cpu, "PSCI refused CPU_ON, with status", status);
}

static void launch_one(struct cpu *cpu, struct deadline deadline)
{
    uint64_t entry = identity_paddr(arm_cpu_entry).value;

    if (spins(cpu)) {
        arm_store_physical(cpu->described.release_address.value, entry);
    } else if (!arm_start.psci) {
        smp_fail_start(cpu, "firmware gives no way to start it", 0);
    } else {
        turn_on(cpu, entry, deadline);
    }
}

void launch_cpus(const struct world_tables *tables)
{
    arm_start = (struct arm_start){
        .regime = arm_world_regime(tables->format, tables->root),
        .missing = {{BITS(3, 2), (arm_at_el2() ? 1 : 2) << 2},
                    arm_granule_missing(tables->format),
                    {MMFR1_VHE, arm_features.e2h ? 0 : UINT64_MAX}},
        .cpus = cpus,
        .status_offset = offsetof(struct cpu, private.start_status),
        .psci = usable_conduit(),
    };
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        if (smp_is_starting(cpu))
            cpu->private.start_status[0] = STATUS_NONE;
    }
    /* Flushes the data that a CPU uses before its MMU is on. cpu_detect() flushed the code. */
    mmu_flush_cache(vaddr_of(&arm_start), sizeof(arm_start));
    mmu_flush_cache(vaddr_of(cpus), cpu_count * sizeof(*cpus));

    struct deadline deadline = deadline_in_us(BUSY_LIMIT_US);
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        if (smp_is_starting(cpu))
            launch_one(cpu, deadline);
    }
}

static uint64_t read_status(const struct cpu *cpu)
{
    mmu_flush_cache(vaddr((uintptr_t)cpu->private.start_status), sizeof(cpu->private.start_status));
    return cpu->private.start_status[0];
}

static bool is_parked(const struct cpu *cpu)
{
    return spins(cpu) ? read_status(cpu) != STATUS_NONE
                      : psci(PSCI_AFFINITY_INFO, cpu->described.id, 0) == PSCI_IS_OFF;
}

/* The CPU may be started again only once it is off, or spinning with its MMU off. */
enum error launch_park(struct cpu *cpu, struct deadline deadline)
{
    POLL (deadline) {
        if (is_parked(cpu))
            return OK;
    }
    return ERR_TIMEOUT;
}

static void explain_failure(struct cpu *cpu)
{
    static const char *const reasons[] = {
        [STATUS_WRONG_LEVEL] = "firmware started it at another exception level than the boot CPU's",
        [STATUS_NO_GRANULE] = "it lacks this format's granule, in KiB",
        [STATUS_NO_E2H] = "it lacks E2H, which the boot CPU uses at exception level",
    };
    uint64_t status = read_status(cpu);

    if (status < STATUS_FIRST_MISSING || status >= COUNT_OF(reasons))
        return;
    cpu->work.failure = reasons[status];
    cpu->work.failure_code =
        status == STATUS_NO_GRANULE
            ? (int64_t)(paging_page_bytes(world_current_tables()->format) / KIB)
            : arm_exception_level();
}

/* This cannot be sure: PSCI cannot cancel CPU_ON, and a CPU may have read its spin table. */
enum error launch_cancel(struct cpu *cpu)
{
    explain_failure(cpu);
    if (spins(cpu))
        arm_store_physical(cpu->described.release_address.value, 0);
    return is_parked(cpu) ? OK : ERR_BUSY;
}

/* Polls, so that the CPUs can work even where the GIC cannot be used. */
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
