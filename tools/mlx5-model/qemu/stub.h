/* A client of QEMU's gdb stub, for one thread that is not a CPU's. A failure ends QEMU. */
#pragma once

#include <stdint.h>

#define STUB_DEADLINE_SECONDS 60

/* Connects on the first call. Everything else needs a stopped machine. */
void stub_stop(const char *socket_path);
void stub_resume(void);

/* Chooses the CPU whose registers and address space the calls below use. */
void stub_select(unsigned cpu);
uint64_t stub_read_register(const char *name);
void stub_write_register(const char *name, uint64_t value);

/* Exchanges bytes, given in hexadecimal, with those at a virtual address. */
void stub_swap_memory(uint64_t address, char *hex);

/* Runs one instruction on that CPU alone, which stays selected. */
void stub_step(unsigned cpu);

/* The output of a monitor command, until the next call. */
const char *stub_monitor(const char *command);
