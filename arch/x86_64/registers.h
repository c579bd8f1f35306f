/* Inside arch/x86_64: control registers, MSRs and CPUID (Intel SDM volumes 3 and 4). */
#pragma once

#include "arch/machine.h"

#define CR0_MP BIT(1)
#define CR0_EM BIT(2)
#define CR0_TS BIT(3)
#define CR0_WP BIT(16)
#define CR0_CACHES_OFF BITS(30, 29)

#define CR4_PAE BIT(5)
#define CR4_MCE BIT(6)
#define CR4_PGE BIT(7)
#define CR4_OSFXSR BIT(9)
#define CR4_OSXMMEXCPT BIT(10)
#define CR4_LA57 BIT(12)
#define CR4_PCIDE BIT(17)
#define CR4_SMEP BIT(20)
#define CR4_SMAP BIT(21)

#define MSR_PAT 0x277
#define MSR_EFER 0xc0000080
#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101

#define EFER_NXE BIT(11)

/* Reads or writes a control or segment register, named as the assembler does. */
#define READ_REGISTER(name)                                             \
    ({                                                                  \
        uint64_t register_value;                                        \
        __asm__ volatile("mov %%" #name ", %0" : "=r"(register_value)); \
        register_value;                                                 \
    })
#define WRITE_REGISTER(name, value) \
    __asm__ volatile("mov %0, %%" #name : : "r"((uint64_t)(value)) : "memory")

#ifdef PLUMB_HOST
#include "arch/host/msr.h"
#else
#include <cpuid.h>

static inline uint64_t read_msr(uint32_t msr)
{
    uint32_t low;
    uint32_t high;

    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(msr));
    return (uint64_t)high << 32 | low;
}

static inline void write_msr(uint32_t msr, uint64_t value)
{
    __asm__ volatile("wrmsr"
                     :
                     : "c"(msr), "a"((uint32_t)value), "d"((uint32_t)(value >> 32))
                     : "memory");
}

/* Orders earlier stores before a write to one of the APIC's MSRs, which do not serialise. */
static inline void fence_before_msr(void)
{
    __asm__ volatile("mfence; lfence" : : : "memory");
}

struct cpuid {
    uint32_t eax, ebx, ecx, edx;
};

/* All zeros for a leaf that the CPU lacks, where the instruction itself would give junk. */
static inline struct cpuid read_cpuid(uint32_t leaf)
{
    struct cpuid result = {0};

    __get_cpuid_count(leaf, 0, &result.eax, &result.ebx, &result.ecx, &result.edx);
    return result;
}
#endif

/* What cpu_detect() found on the boot CPU. */
struct x86_features {
    bool five_levels;
    bool firmware_five_levels;
    bool gigabyte_pages;
    bool hypervisor;
    unsigned physical_bits;
    unsigned cache_line_bytes;
    uint64_t cr4;      /* the optional bits that Plumb's world turns on */
    paddr_t apic_page; /* 0 without a local APIC */
    struct machine_pit_route pit;
};

extern struct x86_features x86_features;
