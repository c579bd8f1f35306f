/* Inside arch/aarch64: system registers (Arm ARM, "AArch64 System Register Descriptions"). */
#pragma once

#include "arch/cpu.h"

#define HCR_FMO BIT(3)
#define HCR_IMO BIT(4)
#define HCR_AMO BIT(5)
#define HCR_TGE BIT(27)
#define HCR_RW BIT(31)
#define HCR_E2H BIT(34)

#define MMFR1_VHE BITS(11, 8)

#define DAIF_IRQ BIT(7)
#define PSTATE_PAN BIT(22)

#define READ_REGISTER(name)                                        \
    ({                                                             \
        uint64_t register_value;                                   \
        __asm__ volatile("mrs %0, " #name : "=r"(register_value)); \
        register_value;                                            \
    })
#define WRITE_REGISTER(name, value) \
    ({ __asm__ volatile("msr " #name ", %0" : : "r"((uint64_t)(value)) : "memory"); })

/* The register of the exception level that Plumb runs at. */
#define READ_OWN(name) (arm_at_el2() ? READ_REGISTER(name##_el2) : READ_REGISTER(name##_el1))
#define WRITE_OWN(name, value) \
    (arm_at_el2() ? WRITE_REGISTER(name##_el2, value) : WRITE_REGISTER(name##_el1, value))

#define BARRIER(instruction) __asm__ volatile(instruction : : : "memory")

static inline unsigned arm_exception_level(void)
{
    return bit_field(READ_REGISTER(currentel), 3, 2);
}

static inline bool arm_at_el2(void)
{
    return arm_exception_level() == 2;
}

/* What cpu_detect() found on the boot CPU. */
struct arm_features {
    bool e2h; /* Plumb's world is at EL2, with HCR_EL2.E2H set */
    enum psci_conduit psci;
    struct machine_gic gic;
};

extern struct arm_features arm_features;

static inline bool arm_has_el0(void)
{
    return !arm_at_el2() || arm_features.e2h;
}

/* A test for a missing feature: it is missing if (register & mask) == value. */
struct arm_missing {
    uint64_t mask;
    uint64_t value;
};

/* For ID_AA64MMFR0_EL1. */
struct arm_missing arm_granule_missing(const struct paging_format *format);

/* Both are for firmware's world. */
bool arm_firmware_uses_e2h(void);
void arm_save_regime(struct arm_regime *regime);

struct arm_regime arm_world_regime(const struct paging_format *format, paddr_t root);

/* From switch.S and vectors.S. */
void arm_switch_regime(const struct arm_regime *regime);
void arm_adopt_stacks(struct arm_stack_pointers *saved, uintptr_t trap_stack_top);
void arm_restore_stacks(const struct arm_stack_pointers *saved);
uint64_t arm_try_hcr(uint64_t value);
extern const char arm_vectors[];
