/* Inside arch/aarch64: what launch.c and entry.S agree on. */
#pragma once

#define PSCI_CPU_OFF 0x84000002

/* Offsets in struct arm_start. */
#define START_LACKS 48
#define START_CPUS 96
#define START_NOTICE_OFFSET 104

/* What a CPU with its MMU off tells the boot CPU. */
#define NOTICE_NONE 0
#define NOTICE_PARKED 1 /* it is back in the spin table */
#define NOTICE_WRONG_LEVEL 2
#define NOTICE_NO_GRANULE 3
#define NOTICE_NO_E2H 4
#define NOTICE_FIRST_LACK NOTICE_WRONG_LEVEL
