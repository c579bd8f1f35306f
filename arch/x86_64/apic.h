/* The local APIC, in whichever mode firmware left it (Intel SDM volume 3, chapter 11). */
#pragma once

#include "arch/cpu.h"

/* Offsets in the xAPIC's page. */
#define APIC_TASK_PRIORITY 0x80
#define APIC_END_OF_INTERRUPT 0xb0
#define APIC_SPURIOUS 0xf0
#define APIC_REQUESTS 0x200
#define APIC_COMMAND 0x300
#define APIC_COMMAND_HIGH 0x310
#define APIC_LVT_TIMER 0x320
#define APIC_LVT_PMU 0x340
#define APIC_LVT_LINT0 0x350
#define APIC_LVT_LINT1 0x360
#define APIC_TIMER_INITIAL 0x380
#define APIC_TIMER_CURRENT 0x390
#define APIC_TIMER_DIVIDE 0x3e0

#define APIC_MASKED 0x10000U
#define APIC_DELIVERY 0x700U
#define APIC_DELIVER_NMI 0x400U
#define APIC_DELIVER_INIT 0x500U
#define APIC_DELIVER_STARTUP 0x600U
#define APIC_DELIVER_EXTINT 0x700U

/* In MSR_APIC_BASE. */
#define APIC_BASE_X2APIC BIT(10)
#define APIC_BASE_ENABLED BIT(11)

/* In the highest priority class, so that the task priority can hold off all of firmware's. */
#define VECTOR_TIMER 0xf0
#define VECTOR_SIGNAL 0xf1
#define VECTOR_PMU 0xf2
#define VECTOR_NMI_PIN 0xf3 /* see pit.c */
#define APIC_PRIORITY_FLOOR 0xe0

#define XAPIC_LAST_ID 0xfe /* the next one is a broadcast */

/* For the running CPU, once its interrupts are open. */
uint32_t apic_read(unsigned offset);
void apic_write(unsigned offset, uint32_t value);

/* Whether that interrupt waits to be taken. */
static inline bool apic_is_requested(unsigned vector)
{
    return apic_read(APIC_REQUESTS + vector / 32 * 16) & BIT(vector % 32);
}

/* Sends to one CPU, after all earlier stores. ERR_RANGE if this mode cannot address it. */
MUST_CHECK enum error apic_send(uint64_t id, uint32_t command);
