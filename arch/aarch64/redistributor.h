/* Finding a CPU's redistributor (Arm IHI 0069, "The GIC Redistributor register map"). */
#pragma once

#include "arch/machine.h"

/* The address of its first frame, or 0 if it has none. */
paddr_t gic_find_redistributor(const struct machine_gic *gic, const struct machine_cpu *cpu);
