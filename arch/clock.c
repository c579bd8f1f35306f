#include "arch/clock.h"

#include "arch/cpu.h"

/* Many and short, so that on a busy host some attempt is left undisturbed. */
#define SHORT_STALL_US 100
#define LONG_STALL_US 1100
#define ATTEMPTS 16

static uint64_t measured_hz;

/* An interrupt or an SMI can only lengthen a stall, so the shortest is the best. */
static enum error time_stall(enum error (*stall_us)(uint64_t), uint64_t microseconds,
                             uint64_t *shortest)
{
    *shortest = UINT64_MAX;
    for (unsigned i = 0; i < ATTEMPTS; i++) {
        uint64_t start = clock_ticks();

        TRY(stall_us(microseconds));
        *shortest = min_u64(*shortest, clock_ticks() - start);
    }
    return OK;
}

enum error clock_init(enum error (*stall_us)(uint64_t microseconds))
{
    uint64_t short_ticks;
    uint64_t long_ticks;

    if (clock_stated_hz())
        return OK;

    /* The difference between two lengths cancels the cost of the call. */
    TRY(time_stall(stall_us, SHORT_STALL_US, &short_ticks));
    TRY(time_stall(stall_us, LONG_STALL_US, &long_ticks));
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
