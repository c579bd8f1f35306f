/* Where assembly finds the fields of struct cpu. arch/common/cpus.c checks them. */
#pragma once

#define CPU_OFFSET_SELF 8
#define CPU_OFFSET_ID 16
#define CPU_OFFSET_START_SP 48
#define CPU_OFFSET_NEXT 56
