#include "arch/cpu.h"

#include <time.h>

#include "arch/clock.h"
#include "arch/common/trap.h"

#define NS_PER_SECOND 1000000000

static struct cpu host_cpus[HOST_CPU_COUNT];

struct cpu *cpus = host_cpus;
unsigned cpu_count = HOST_CPU_COUNT;

_Thread_local struct cpu *host_cpu = host_cpus;
_Thread_local void (*host_entry_loaded)(const uint64_t *entry);
_Thread_local void (*host_paused)(void);
_Atomic uint64_t host_clock_skew_ns;

struct cpu *cpu_find_self(void)
{
    return cpu_self();
}

void cpu_call_firmware(cpu_function *function, void *argument)
{
    function(argument);
}

void trap_await_errors(void)
{
    /* A model answers each access at once. */
}

void cpu_pause(unsigned *rounds)
{
    ++*rounds;
    if (host_paused)
        host_paused();
    cpu_relax();
}

void cpu_sleep_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1}, NULL);
}

uint64_t clock_ticks(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec + host_clock_skew_ns;
}

uint64_t clock_stated_hz(void)
{
    return NS_PER_SECOND;
}

uint64_t clock_hz_by_acpi_timer(void)
{
    return 0;
}

uint64_t clock_hz_by_pit(void)
{
    return 0;
}
