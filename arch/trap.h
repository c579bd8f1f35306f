/* Exceptions, and getting back on one's feet after them. Only inside Plumb's world. */
#pragma once

#include "arch/cpu.h"
#include "arch/fault.h"
#include "arch/unwind/unwind.h"

struct trap {
    struct fault fault;
    const struct unwind_registers *at;
    struct trap_frame *frame;
    bool unprivileged; /* it struck ring 3 or EL0 */
};

/*
 * Called in the handler for each fault that no probe expected, before the code is abandoned. After
 * an NMI the code goes on, unless the reporter throws. A CPU that is between firmware's world and
 * Plumb's goes on after a machine error too.
 */
typedef void trap_reporter(const struct trap *trap);

/* Gives the one before. */
trap_reporter *trap_set_reporter(trap_reporter *new_reporter);

/* Called before that, and also for a fault that a probe expected. It may be NULL. */
void trap_set_observer(trap_reporter *new_observer);

/*
 * Calls the function. Gives OK if it returns, ERR_FAULT after a reported fault, or what it passed
 * to cpu_throw().
 */
MUST_CHECK enum error cpu_try(cpu_function *function, void *argument);
_Noreturn void cpu_throw(enum error error);

/* Whether the cpu_try() that cpu->recovery once stood for is still under way on this CPU. */
bool cpu_is_trying(const struct recovery *recovery);

/* Whether the exception struck code under a cpu_try(), and not another handler. */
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
