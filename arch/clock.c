#include "arch/clock.h"

#include "arch/cpu.h"

/* Whole seconds first, so that nothing overflows for counters of up to 18 GHz. */
static uint64_t rescale(uint64_t value, uint64_t from_hz, uint64_t to_hz)
{
    return value / from_hz * to_hz + value % from_hz * to_hz / from_hz;
}

uint64_t clock_ticks_to_ns(uint64_t ticks)
{
    return rescale(ticks, clock_hz(), 1000000000);
}

struct deadline deadline_in_us(uint64_t microseconds)
{
    return (struct deadline){clock_ticks() + rescale(microseconds, 1000000, clock_hz())};
}

bool deadline_passed(struct deadline deadline)
{
    return (int64_t)(clock_ticks() - deadline.ticks) >= 0;
}

void clock_delay_us(uint64_t microseconds)
{
    struct deadline deadline = deadline_in_us(microseconds);

    while (!deadline_passed(deadline))
        cpu_relax();
}
