/* Which x86-64 CPUs have which errata. Pure. */
#pragma once

#include "arch/cpu.h"

struct x86_model {
    enum cpu_vendor vendor;
    uint32_t signature;    /* EAX of CPUID leaf 1 */
    uint32_t microcode;    /* Intel's only */
    uint64_t capabilities; /* IA32_ARCH_CAPABILITIES, or 0 */
};

/* It leaves the kind of core to the caller. */
struct cpu_model x86_decode_model(enum cpu_vendor vendor, uint32_t signature);

erratum_set x86_errata_of(const struct x86_model *cpu);
