/* Inside arch/aarch64: the GIC, versions 2 to 4 (Arm IHI 0048 and IHI 0069). */
#pragma once

#include "arch/cpu.h"

/* Offsets in the distributor and, for a CPU's own interrupts, in a redistributor's second frame. */
#define GIC_CONTROL 0x000
#define GIC_GROUP 0x080
#define GIC_SET_ENABLE 0x100
#define GIC_CLEAR_ENABLE 0x180
#define GIC_SET_PENDING 0x200
#define GIC_PRIORITY 0x400

#define GIC_PRIVATE_COUNT 32
#define GIC_FIRST_SPECIAL 1020

/* What differs between version 2 and the later ones. */
struct gic_driver {
    /* Turns on the CPU's interface and finds its private registers. Returns why not, or NULL. */
    const char *(*open)(struct cpu *cpu);
    void (*close)(struct cpu *cpu);
    void (*set_priority_mask)(uint32_t mask);
    /* Returns a token for end(). Its bits in `id_mask` are the interrupt's ID. */
    uint32_t (*acknowledge)(void);
    void (*end)(uint32_t token);
    uint32_t id_mask;
    enum error (*send)(const struct cpu *cpu, unsigned id);
};

extern const struct gic_driver gic_v2, gic_v3;

/* The bits of the running CPU's private interrupts that Plumb uses. */
uint32_t gic_own_interrupts(void);

struct trap;
void arm_handle_interrupt(const struct trap *trap);

/* From timer.c. */
unsigned arm_timer_interrupt(void);
void arm_timer_borrow(struct cpu *cpu);
void arm_timer_release(struct cpu *cpu);

/* From pmu.c. */
unsigned arm_pmu_interrupt(void);
