#pragma once

#include "arch/lib/base.h"

/* Whether this CPU has the atomic instructions of FEAT_LSE. */
static inline bool has_lse(void)
{
    uint64_t features;

    __asm__ volatile("mrs %0, id_aa64isar0_el1" : "=r"(features));
    return bit_field(features, 23, 20) >= 2;
}
