/* Exceptions, and recovery from them. Only inside Plumb's world. */
#pragma once

#include "arch/cpu.h"
#include "arch/fault.h"

/* The registers of interrupted code that a backtrace starts from. */
struct unwind_registers {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    uintptr_t link; /* where the architecture has such a register */
};

struct trap {
    struct fault fault;
    const struct unwind_registers *at;
    struct trap_frame *frame;
    bool unprivileged; /* taken from ring 3 or EL0 */
};

/*
 * Called in the handler for each fault that no probe expected. The faulting code is then abandoned,
 * with two exceptions: it resumes after an NMI unless the reporter throws, and after a machine
 * error that came while the CPU was switching between firmware's world and Plumb's.
 */
typedef void trap_reporter(const struct trap *trap);

/* Returns the previous reporter. */
trap_reporter *trap_set_reporter(trap_reporter *new_reporter);

/* The observer runs before the reporter, and also sees faults that probes expect. May be NULL. */
void trap_set_observer(trap_reporter *new_observer);

/*
 * Calls the function. Gives OK if it returns, ERR_FAULT after a reported fault, or what it passed
 * to cpu_throw().
 */
MUST_CHECK enum error cpu_try(cpu_function *function, void *argument);
_Noreturn void cpu_throw(enum error error);

/* Given an earlier value of cpu->recovery: whether that cpu_try() is still running on this CPU. */
bool cpu_is_trying(const struct recovery *recovery);

/* Whether the exception interrupted code under a cpu_try(), and not another handler. */
bool trap_can_abandon(const struct trap *trap);

/* As cpu_try(), for a fault that is expected: it is stored in *fault instead of being reported. */
MUST_CHECK enum error cpu_probe(cpu_function *function, void *argument, struct fault *fault);

MUST_CHECK enum error probe_read32(vaddr_t address, uint32_t *value, struct fault *fault);
MUST_CHECK enum error probe_read64(vaddr_t address, uint64_t *value, struct fault *fault);
MUST_CHECK enum error probe_write64(vaddr_t address, uint64_t value, struct fault *fault);
MUST_CHECK enum error probe_execute(vaddr_t address, struct fault *fault);

/* ERR_UNSUPPORTED on a CPU without MSRs: there, put the access in a function for cpu_probe(). */
MUST_CHECK enum error probe_read_msr(uint32_t number, uint64_t *value, struct fault *fault);
MUST_CHECK enum error probe_write_msr(uint32_t number, uint64_t value, struct fault *fault);

/* The cause in words, with the raw code. */
void fault_describe(const struct fault *fault, char *text, size_t bytes);

struct trap_register {
    const char *name;
    uint64_t value;
};

/* The interrupted registers, one by one. False past the last. */
bool trap_register(const struct trap *trap, size_t index, struct trap_register *result);
