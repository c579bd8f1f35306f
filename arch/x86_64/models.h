/* Which x86-64 CPUs have which errata. Pure. */
#pragma once

#include "arch/errata.h"

enum x86_vendor {
    X86_OTHER_VENDOR,
    X86_INTEL,
    X86_AMD,
};

struct x86_model {
    enum x86_vendor vendor;
    uint32_t signature;    /* EAX of CPUID leaf 1 */
    uint32_t microcode;    /* Intel's only */
    uint64_t capabilities; /* IA32_ARCH_CAPABILITIES, or 0 */
};

erratum_set x86_errata_of(const struct x86_model *cpu);
