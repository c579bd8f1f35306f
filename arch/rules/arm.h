/* arm64's rules for stage 1 with 48-bit addresses: Arm ARM, "The AArch64 VMSA". */
#pragma once

#include "arch/rules/model.h"

/* The flags of rules_cpu.features. */
#define ARM_HAS_EL0 BIT(0) /* and two halves: EL1, or EL2 with E2H */
#define ARM_HAS_PAN BIT(1)
#define ARM_HAS_EPAN BIT(2)
#define ARM_HAS_UAO BIT(3)
#define ARM_HAS_HPD BIT(4)
#define ARM_HAS_HA BIT(5)
#define ARM_HAS_HD BIT(6)
#define ARM_HAS_E0PD BIT(7)
#define ARM_HAS_LSE BIT(8)
#define ARM_HAS_LPA BIT(9)

#define DESC_VALID BIT(0)
#define DESC_NOT_BLOCK BIT(1)
#define DESC_INDEX BITS(4, 2)
#define DESC_EL0 BIT(6)       /* AP[1] */
#define DESC_READ_ONLY BIT(7) /* AP[2] */
#define DESC_AF BIT(10)
#define DESC_DBM BIT(51)
#define DESC_PXN BIT(53)
#define DESC_UXN BIT(54) /* XN without EL0 */
#define DESC_TABLE_PXN BIT(59)
#define DESC_TABLE_UXN BIT(60)
#define DESC_TABLE_NO_EL0 BIT(61)
#define DESC_TABLE_READ_ONLY BIT(62)

#define ARM_RULES_WXN BIT(19)
#define ARM_RULES_EPAN BIT(57)

/* Where TCR keeps each control, by half. A mask is 0 where there is no such control. */
struct arm_tcr_layout {
    uint64_t ha, hd;
    uint64_t hpd[2], tbi[2], epd[2], e0pd[2];
    unsigned output_shift;
};

#define TCR_T1SZ_SHIFT 16

#define ESR_CLASS BITS(31, 26)
#define ESR_INSTRUCTION_ABORT (UINT64_C(0x20) << 26)
#define ESR_DATA_ABORT (UINT64_C(0x24) << 26)
#define ESR_SAME_LEVEL BIT(26)
#define ESR_LENGTH BIT(25)
#define ESR_FLAGS BITS(10, 7) /* FnV, EA, CM and S1PTW */
#define ESR_WRITE BIT(6)
#define ESR_TYPE BITS(5, 2)
#define ESR_LEVEL BITS(1, 0)
#define ESR_ADDRESS_SIZE 0x00
#define ESR_TRANSLATION 0x04
#define ESR_ACCESS_FLAG 0x08
#define ESR_PERMISSION 0x0c

#define PAR_ATTRIBUTE BITS(63, 56)

/*
 * Indices 3 and 7 are Device-nGnRnE. The rest are write-back, like every other mapping of the same
 * RAM. They differ in their allocation hints, which is no mismatch but lets AT tell them apart.
 */
#define ARM_RULES_MAIR UINT64_C(0x00edecde00cecdff)

extern const struct rules_model arm_rules;

const struct arm_tcr_layout *arm_tcr_layout(const struct rules_cpu *cpu);

/* For a value of TCR.PS or TCR.IPS, up to 48 bits. */
unsigned arm_output_bits(unsigned code);

void arm_rules_predict(const struct rules_cpu *cpu, const struct sandbox_registers *registers,
                       const struct rules_walk *walk, struct rules_verdict *verdict);
void arm_rules_interpret(const struct rules_verdict *verdict, struct sandbox_step *step);
