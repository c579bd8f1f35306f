/* The machine-check banks (Intel SDM volume 3, "Machine-Check Architecture"). */
#pragma once

#include "arch/trap.h"

/* As trap_register(): the number, status and address of each bank that holds an error. */
bool machine_check_register(size_t index, struct trap_register *result);

/* While the CPU thinks that one is in progress, a second machine check shuts it down. */
void machine_check_end(void);
