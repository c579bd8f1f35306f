/*
 * The CPU contract: per-CPU data, and the border between firmware's world and Plumb's.
 *
 * Plumb's world is its own page tables, stacks, exception vectors and memory types, with
 * firmware's interrupts held off. x86_64/ and aarch64/ meet this contract in the image, and host/
 * meets the part that portable code needs under test.
 */
#pragma once

#include <stdatomic.h>

#include "arch/errata.h"
#include "arch/lib/base.h"
#include "arch/lib/error.h"
#include "arch/machine.h"
#include "arch/paging.h"

/*
 * Each of these gives CPU_NAME, CPU_HAS_PORTS, CPU_TIMER_IS_URGENT, CPU_DMA_IS_COHERENT,
 * CPU_ALL_RAM_IS_SAFE, CPU_STACK_COUNT, CPU_GRANULE_BYTES (the largest that a smallest page can
 * be), CPU_CODE_ADDRESS_MASK, struct cpu_private, and:
 *
 *   TLB_GROUPS(X)                          X(identifier, name) for each group of arch/tlb.h's forms
 *   struct cpu *cpu_self(void)             only inside Plumb's world
 *   void cpu_relax(void)                   the body of a spin loop
 *   uint64_t cpu_irq_mask(void)            masks all but urgent interrupts; gives the state before
 *   void cpu_irq_restore(uint64_t)
 *   uint64_t cpu_irq_state(void)
 *   uint64_t cpu_load_entry(const uint64_t *)  one load, ordered before loads through its result
 *   void cpu_store_then_load(_Atomic uint64_t *, uint64_t)  a store, ordered before later loads
 */
#if defined(PLUMB_HOST)
#include "arch/inline/host/cpu.h"
#elif defined(__x86_64__)
#include "arch/inline/x86_64/cpu.h"
#else
#include "arch/inline/aarch64/cpu.h"
#endif

/* Tests run on the first stack. The others belong to exceptions. */
#define CPU_TASK_STACK 0

struct stack {
    uintptr_t low;
    uintptr_t high;
};

typedef void cpu_function(void *argument);

enum cpu_signal {
    CPU_SIGNAL_ORDINARY,
    CPU_SIGNAL_URGENT, /* not held off by cpu_irq_mask(): an NMI, or the highest priority */
    CPU_SIGNAL_COUNT,
};

struct trap;

/* See arch/alarm.h. */
struct cpu_alarm {
    volatile bool running;
    volatile bool has_expired;
    volatile bool has_pmu;
    volatile uint64_t due_ticks; /* of the next sample by timer, or 0 */
    uint64_t jitter;
};

/* See arch/smp.h. */
struct cpu_work {
    atomic_uint state;
    cpu_function *function;
    void *argument;
    enum error result;
    volatile bool begun;
    bool recalled;       /* by the latest smp_stop() */
    const char *failure; /* why the CPU cannot be used, or NULL; printed before failure_code */
    int64_t failure_code;
};

struct cpu {
    /* Nonzero during a page-table lookup: see mm/grace.h. First, so that it needs no offset. */
    _Atomic uint64_t read_epoch;
    struct cpu *self;
    struct machine_cpu described;
    uintptr_t start_sp; /* a small stack for a CPU that Plumb starts, until it is in the world */
    struct cpu *next;
    unsigned index; /* 0 is the boot CPU */
    struct stack stacks[CPU_STACK_COUNT];
    uintptr_t firmware_sp;
    volatile bool switching_worlds; /* a fault must not abandon the switch halfway */
    struct recovery *volatile recovery;
    bool errata_matched; /* from its first entry into Plumb's world on */
    erratum_set errata;
    unsigned trap_depth;
    volatile unsigned locks_held;
    void (*volatile after_unlock)(void); /* called once, when the last lock is dropped */

    /* See arch/tlb.h. */
    const struct tlb_setup *tlb_setup;
    uint64_t tlb_saved[2];

    /* Of the latest user_call(). */
    const struct unwind_user *user;
    uintptr_t user_call_fp;
    uint64_t user_result;

    atomic_uint signal_state;
    enum error (*_Atomic signal_handlers[CPU_SIGNAL_COUNT])(const struct trap *trap);
    const char *why_no_interrupts;
    struct cpu_alarm alarm;
    struct cpu_work work;
    struct cpu_private private;
} __attribute__((aligned(128)));

extern struct cpu *cpus;
extern unsigned cpu_count;

/* Start-up, in firmware's world. On refusal, *why names what this CPU lacks. */
enum error cpu_detect(const struct machine *machine, const char **why);

/* Chooses HCR_EL2.E2H for Plumb's world, in place of firmware's. Returns why it cannot, or NULL. */
const char *cpu_choose_e2h(bool on);

/* One line on the CPU model and the mode that firmware left it in. */
void cpu_describe(char *text, size_t bytes);

enum cpu_vendor {
    CPU_OTHER_VENDOR,
    CPU_INTEL,
    CPU_AMD,
};

/* As CPUID gives it. All zeros on arm64. */
struct cpu_model {
    enum cpu_vendor vendor;
    unsigned family;
    unsigned number;
    bool is_efficiency_core;
};

/* The running CPU's, for drivers of model-specific registers. */
struct cpu_model cpu_model(void);

/* The running CPU's APIC ID or MPIDR affinity. */
uint64_t cpu_hardware_id(void);

/* An ID shifted right by this is its socket's number. Negative where IDs do not tell. */
int cpu_socket_shift(void);

/* What cpu_count will be after cpus_init(). */
unsigned cpus_count(const struct machine *machine);

/* The memory that cpus_init() needs, at an address aligned to CPU_GRANULE_BYTES. */
uint64_t cpus_memory_bytes(const struct machine *machine);

/* Lays out per-CPU data and stacks. Each stack has CPU_GRANULE_BYTES below it as a guard page. */
void cpus_init(const struct machine *machine, void *memory);

/*
 * Memory for a step through 32-bit mode, where the CPU needs one: below 1 MiB it serves for
 * starting other CPUs too, and below 4 GiB only for changing the paging format.
 */
uint64_t cpu_low_memory_bytes(void);
void cpu_use_low_memory(paddr_t base);

/* Enters Plumb's world, calls the function on the CPU's task stack, and leaves again. */
void cpu_run_in_world(struct cpu *cpu, cpu_function *function, void *argument);

/* As cpu_self(), but slower, and safe anywhere: NULL on any stack but one of Plumb's own. */
struct cpu *cpu_find_self(void);

/* Calls the function so that backtraces end there, then waits for machine errors that it caused. */
void cpu_call_as_root(cpu_function *function, void *argument);

/*
 * Steps out to firmware's world for one call, or just calls when already there. For the boot CPU,
 * outside exception handlers and timed regions.
 */
void cpu_call_firmware(cpu_function *function, void *argument);

/*
 * The body of a wait that may be long, inside Plumb's world; `rounds` starts at 0. It spins at
 * first and then sleeps, so that a virtual CPU gives its host's core to the one that it waits for.
 */
void cpu_pause(unsigned *rounds);

/* One such sleep, of well under a millisecond. It returns at once if no timer could end it. */
void cpu_sleep_briefly(void);

/*
 * Powers the machine off or resets it without UEFI, which arm64 does through PSCI. If it returns,
 * it gives PSCI's status, or 0 if there is no such way.
 */
int cpu_end_machine(bool power_off);

/* Stops this CPU for good. */
_Noreturn void cpu_halt(void);
