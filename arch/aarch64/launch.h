/* Inside arch/aarch64: what launch.c and entry.S agree on. */
#pragma once

#define PSCI_CPU_OFF 0x84000002

/* Offsets in struct arm_start. */
#define START_MISSING 48
#define START_CPUS 96
#define START_STATUS_OFFSET 104

/* The status that a CPU with its MMU off leaves for the boot CPU. */
#define STATUS_NONE 0
#define STATUS_PARKED 1 /* it is back in the spin table */
#define STATUS_WRONG_LEVEL 2
#define STATUS_NO_GRANULE 3
#define STATUS_NO_E2H 4
#define STATUS_FIRST_MISSING STATUS_WRONG_LEVEL
