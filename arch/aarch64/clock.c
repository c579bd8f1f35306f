/* The generic timer's counter. */
#include "arch/clock.h"

#include "arch/aarch64/registers.h"

uint64_t clock_ticks(void)
{
    /* The barriers keep the read from moving past the instructions on either side. */
    BARRIER("isb");
    /* A guest may be denied the physical count. At EL2 the virtual one jumps when E2H changes. */
    uint64_t ticks = arm_at_el2() ? READ_REGISTER(cntpct_el0) : READ_REGISTER(cntvct_el0);
    BARRIER("isb");
    return ticks;
}

uint64_t clock_stated_hz(void)
{
    return READ_REGISTER(cntfrq_el0);
}

uint64_t clock_hz_by_acpi_timer(void)
{
    return 0;
}

uint64_t clock_hz_by_pit(void)
{
    return 0;
}
