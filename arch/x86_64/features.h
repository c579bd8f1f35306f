/* What CPUID and the MSRs say about this CPU. */
#pragma once

#include "arch/machine.h"

#define LEAF_FEATURES 1
#define LEAF_MORE_FEATURES 7
#define LEAF_TOPOLOGY 0xb

struct cpuid {
    uint32_t eax, ebx, ecx, edx;
};

/* The instruction, for subleaf 0 or for any. On the host a test defines them. */
struct cpuid x86_cpuid(uint32_t leaf);
struct cpuid x86_cpuid_subleaf(uint32_t leaf, uint32_t subleaf);

/* All zeros for a leaf that the CPU lacks, where the instruction itself would give junk. */
struct cpuid read_cpuid(uint32_t leaf);

struct x86_features {
    bool five_levels;
    bool firmware_five_levels;
    bool gigabyte_pages;
    bool hypervisor;
    bool mtrrs;
    bool scalable_banks; /* AMD's machine-check MSRs, for more than 32 banks */
    bool timer_wakes;    /* the APIC timer runs while the CPU is halted */
    unsigned physical_bits;
    unsigned encryption_bits; /* above the physical bits, and never set by Plumb */
    unsigned cache_line_bytes;
    uint64_t cr4;      /* the optional bits that Plumb's world turns on */
    paddr_t apic_page; /* 0 without a local APIC */
    struct machine_pit_route pit;
    uint16_t acpi_timer_port;
};

/* What cpu_detect() found on the boot CPU. */
extern struct x86_features x86_features;

/* Given firmware's control registers. Gives the reason why Plumb cannot run here, or NULL. */
const char *x86_read_features(struct x86_features *result, uint64_t cr3, uint64_t cr4);

/* The time-stamp counter's rate, or 0 if the CPU does not state it. */
uint64_t x86_counter_hz(void);
