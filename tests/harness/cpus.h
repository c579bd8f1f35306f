/*
 * Tests on several CPUs. For the boot CPU to call. What another CPU uses must come from
 * test_alloc() or be static, because it may run on for a moment after the test's stack is gone.
 */
#pragma once

#include "arch/smp.h"

/* Starts the other CPUs for the rest of the test. Gives how many are online, this one included. */
unsigned test_start_cpus(void);

/* The same, but skips the test unless there are two or more. */
unsigned test_require_cpus(void);

#define FOR_EACH_OTHER_CPU(cpu)                                \
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) \
        if (smp_is_online(cpu))

/* These start a function on another CPU, and wait for it. If it ends early, so does the test. */
void test_post(struct cpu *cpu, cpu_function *function, void *argument);
void test_join(struct cpu *cpu);

/* These wait for the function. If it ends early anywhere, so does the test. */
void test_on_cpu(struct cpu *cpu, cpu_function *function, void *argument);
void test_on_all_cpus(cpu_function *function, void *argument);

/* On the CPU that --cpu names, and by default on this one. */
void test_on_chosen_cpu(cpu_function *function, void *argument);

/* Warns, once in a run, that a test has met the erratum. `effect` says what that means for it. */
void test_warn_of_erratum(enum erratum erratum, const char *effect);

/* For the harness, as a run begins: names the errata of the CPUs that have run Plumb so far. */
void cpus_announce_errata(void);

/* For the harness: stops and releases the other CPUs. Returns a reason to end the run, or NULL. */
const char *cpus_release(bool timed_out);
