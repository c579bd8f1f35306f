/* The machine-check banks (Intel SDM volume 3, "Machine-Check Architecture"). */
#pragma once

#include "arch/trap.h"

/* As trap_register(): the number, status and address of each bank that holds an error. */
bool machine_check_register(size_t index, struct trap_register *result);

/* Clears MCIP. While that is set, a second machine check shuts the CPU down. */
void machine_check_end(void);
