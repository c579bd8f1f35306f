/* The arm64 registers that firmware hands over, and their rules. Pure. */
#pragma once

#include "arch/handover.h"

#define ISR_SERROR BIT(8)

/* start.S fills this in before it changes anything, and depends on the order. */
struct arm_entry {
    uint64_t daif;
    uint64_t isr;
    uint64_t sp;
};

struct arm_handover {
    struct cpu_handover common;
    struct arm_entry entry;
    bool at_el2;
    bool has_el0;                     /* at EL1, or at EL2 with E2H */
    uint64_t sctlr, tcr, ttbr0, mair; /* of firmware's own exception level */
    uint64_t fp_control;              /* CPACR_EL1 or CPTR_EL2 */
    uint64_t fpcr;
    uint64_t cntfrq;
    uint64_t cnthctl; /* at EL2 only */
    uint64_t mmfr0;
};

extern const struct handover_rules arm_handover_rules;

void arm_compare_frequency(uint64_t boot_hz, uint64_t own_hz, unsigned cpu_index,
                           struct audit *audit);
