/* The x86-64 registers that firmware hands over, and their rules. Pure. */
#pragma once

#include "arch/handover.h"
#include "arch/x86_64/mtrr.h"

/* start.S fills this in before it changes anything, and depends on the order. */
struct x86_entry {
    uint64_t rflags;
    uint64_t cr0;
    uint64_t rsp;
    uint32_t mxcsr;
    uint16_t fp_control;
};

/* INIT leaves all of these as they are. */
struct x86_types {
    bool has_mtrrs;
    struct mtrr_state mtrrs;
    uint64_t pat;
};

struct x86_handover {
    struct cpu_handover common;
    struct x86_entry entry;
    struct x86_types types;
    uint64_t cr3, cr4, efer;
    unsigned physical_bits;
};

extern const struct handover_rules x86_handover_rules;

struct x86_comparison {
    struct x86_types boot;
    unsigned physical_bits;
    bool is_guest;
};

void x86_compare_types(const struct x86_comparison *with, const struct x86_types *own,
                       unsigned cpu_index, struct audit *audit);
