/*
 * Inside arch/: the way to ring 3 or EL0, and back.
 *
 * user_enter() drops privilege and jumps to `start`, the alias of user_start, which calls the
 * function. The function returns to user_exit, whose exception calls user_finish().
 */
#pragma once

#include "arch/user.h"

_Noreturn void user_enter(void *argument, uintptr_t function, uintptr_t sp, uintptr_t start);
extern const char user_start[], user_exit[];
void user_finish(const struct trap *trap, uint64_t result);

/* Reads a word of an unprivileged page despite SMAP or PAN. It may fault. */
uint64_t user_load(vaddr_t address);
