/* The first general counter, on cycles: Intel's architectural one, or AMD's. */
#include "arch/common/alarm.h"
#include "arch/x86_64/apic.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/interrupt.h"
#include "arch/x86_64/registers.h"

#define LEAF_MONITORING 0xa

#define MSR_GLOBAL_CONTROL 0x38f
#define MSR_GLOBAL_CLEAR 0x390

/* At every privilege, with an interrupt on overflow, and enabled. */
#define SELECT_FLAGS (BIT(16) | BIT(17) | BIT(20) | BIT(22))

struct counter {
    uint32_t select_msr;
    uint32_t count_msr;
    uint8_t cycles_event;
    uint64_t write_mask; /* Intel's extends the sign of a 32-bit write */
};

static const struct counter intel = {0x186, 0xc1, 0x3c, BITS(31, 0)};
static const struct counter amd = {0xc0010000, 0xc0010004, 0x76, BITS(47, 0)};

static const struct counter *counter;
static bool has_global_control;

const char *pmu_unavailable(void)
{
    struct cpuid monitoring = read_cpuid(LEAF_MONITORING);
    unsigned version = bit_field(monitoring.eax, 7, 0);
    struct fault fault;
    uint64_t select;

    counter = version && bit_field(monitoring.eax, 15, 8) ? &intel : &amd;
    has_global_control = version >= 2;
    if (probe_read_msr(counter->select_msr, &select, &fault) != OK)
        return "this CPU has no performance counters";
    return select & BIT(22) ? "firmware is using the first performance counter" : NULL;
}

void pmu_open(struct cpu *cpu)
{
    struct x86_firmware_state *firmware = &cpu->private.firmware;

    firmware->pmu_lvt = apic_read(APIC_LVT_PMU);
    firmware->pmu_select = read_msr(counter->select_msr);
    pmu_set(INT32_MAX);
    write_msr(counter->select_msr, SELECT_FLAGS | counter->cycles_event);
    if (has_global_control) {
        firmware->pmu_global = read_msr(MSR_GLOBAL_CONTROL);
        write_msr(MSR_GLOBAL_CONTROL, firmware->pmu_global | BIT(0));
    }
}

uint32_t pmu_cycles(void)
{
    return (uint32_t)read_msr(counter->count_msr);
}

void pmu_set(uint32_t cycles)
{
    write_msr(counter->count_msr, -(uint64_t)cycles & counter->write_mask);
    if (has_global_control)
        write_msr(MSR_GLOBAL_CLEAR, BIT(0));
    /* Unmasks the interrupt, which each overflow masks. */
    apic_write(APIC_LVT_PMU, VECTOR_PMU);
}

void pmu_close(struct cpu *cpu)
{
    const struct x86_firmware_state *firmware = &cpu->private.firmware;

    write_msr(counter->select_msr, firmware->pmu_select);
    if (has_global_control) {
        write_msr(MSR_GLOBAL_CLEAR, BIT(0));
        write_msr(MSR_GLOBAL_CONTROL, firmware->pmu_global);
    }
    apic_write(APIC_LVT_PMU, firmware->pmu_lvt);
}
