/* Inside arch/x86_64: control registers and MSRs (Intel SDM volumes 3 and 4). */
#pragma once

#include "arch/lib/base.h"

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

#define MSR_APIC_BASE 0x1b
#define MSR_PAT 0x277
#define MSR_EFER 0xc0000080
#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101
#define MSR_SYSTEM_CONFIGURATION 0xc0010010 /* AMD's */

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
#endif
