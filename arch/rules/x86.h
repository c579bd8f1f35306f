/* x86-64's rules: Intel SDM volume 3, "Paging", and AMD APM volume 2, "Page Translation". */
#pragma once

#include "arch/rules/model.h"

#define PTE_PRESENT BIT(0)
#define PTE_WRITE BIT(1)
#define PTE_USER BIT(2)
#define PTE_ACCESSED BIT(5)
#define PTE_DIRTY BIT(6)
#define PTE_PAGE_SIZE BIT(7)
#define PTE_KEY_SHIFT 59
#define PTE_NO_EXECUTE BIT(63)

/* In CR0, EFER and CR4. Those of CR4 are also the flags of rules_cpu.features. */
#define X86_RULES_WP BIT(16)
#define X86_RULES_NXE BIT(11)
#define X86_RULES_SMEP BIT(20)
#define X86_RULES_SMAP BIT(21)
#define X86_RULES_PKE BIT(22)
#define X86_RULES_PKS BIT(24)

#define PF_PRESENT BIT(0)
#define PF_WRITE BIT(1)
#define PF_USER BIT(2)
#define PF_RESERVED BIT(3)
#define PF_FETCH BIT(4)
#define PF_KEY BIT(5)
#define X86_RULES_VECTOR BITS(39, 32)
#define X86_RULES_GP (UINT64_C(13) << 32)
#define X86_RULES_PF (UINT64_C(14) << 32)

extern const struct rules_model x86_rules;

void x86_rules_predict(const struct rules_cpu *cpu, const struct sandbox_registers *registers,
                       const struct rules_walk *walk, struct rules_verdict *verdict);
void x86_rules_interpret(const struct rules_verdict *verdict, struct sandbox_step *step);
