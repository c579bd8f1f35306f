/*
 * The other CPUs. They are in Plumb's world only from smp_start() to smp_stop(), and the tables'
 * format does not change in between. Only the boot CPU calls these.
 */
#pragma once

#include "arch/clock.h"
#include "arch/interrupt.h"

/* Firmware's way to have every other CPU call smp_enter_from_firmware(), without waiting for it. */
typedef enum error smp_launcher(void);

struct smp_config {
    /* Used where Plumb cannot start the CPUs by itself. NULL if firmware offers none. */
    smp_launcher *firmware_launcher;
    /* Firmware does not need the CPUs back, so Plumb may reset them or empty a spin table. */
    bool may_keep_cpus;
};

void smp_configure(struct smp_config new_config);
void smp_enter_from_firmware(void);

/* Why no other CPU can be started, or NULL; and if they can, by what means. */
const char *smp_unavailable(void);
const char *smp_method(void);

/*
 * Starts the other CPUs, and returns how many are online, this one included. A CPU that fails to
 * start is never tried again, and cpu->work.failure says why.
 */
unsigned smp_start(void);

bool smp_is_online(const struct cpu *cpu);
bool smp_is_busy(const struct cpu *cpu);

/* Has an idle CPU call the function under cpu_try(). ERR_BUSY unless it is online and idle. */
MUST_CHECK enum error smp_post(struct cpu *cpu, cpu_function *function, void *argument);

/* Gives what cpu_try() gave there, or ERR_BUSY if the CPU is still at work by the deadline. */
MUST_CHECK enum error smp_wait(struct cpu *cpu, struct deadline deadline);

/* Takes the CPUs out of Plumb's world. ERR_TIMEOUT if one is busy or does not leave. */
MUST_CHECK enum error smp_stop(void);

/* Whether a CPU did not leave, or may yet arrive. The image must then never be unloaded. */
bool smp_has_stuck_cpus(void);
