#include "arch/clock.h"

#include "arch/cpu.h"

#define SHORT_STALL_US 500
#define LONG_STALL_US 5500
#define ATTEMPTS 4

static uint64_t measured_hz;

/* An interrupt or an SMI can only lengthen a stall, so the shortest is the best. */
static uint64_t time_stall(void (*stall_us)(uint64_t), uint64_t microseconds)
{
    uint64_t shortest = UINT64_MAX;

    for (unsigned i = 0; i < ATTEMPTS; i++) {
        uint64_t start = clock_ticks();

        stall_us(microseconds);
        shortest = min_u64(shortest, clock_ticks() - start);
    }
    return shortest;
}

enum error clock_init(void (*stall_us)(uint64_t microseconds))
{
    if (clock_stated_hz())
        return OK;

    /* The difference between two lengths cancels the cost of the call. */
    uint64_t short_ticks = time_stall(stall_us, SHORT_STALL_US);
    uint64_t long_ticks = time_stall(stall_us, LONG_STALL_US);

    if (long_ticks <= short_ticks)
        return ERR_FIRMWARE;
    measured_hz = (long_ticks - short_ticks) * 1000000 / (LONG_STALL_US - SHORT_STALL_US);
    return OK;
}

uint64_t clock_hz(void)
{
    return measured_hz ? measured_hz : clock_stated_hz();
}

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
