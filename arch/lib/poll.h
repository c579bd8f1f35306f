/* Deadlines, and the one loop that waits for something until a deadline. */
#pragma once

#include "arch/lib/base.h"

struct deadline {
    uint64_t ticks;
};

/* The clock of arch/clock.h defines these two. */
struct deadline deadline_in_us(uint64_t microseconds);
bool deadline_passed(struct deadline deadline);

struct poll {
    struct deadline deadline;
    unsigned rounds; /* the pauses so far, under POLL() */
    bool last;       /* the deadline had passed before this round began */
};

/*
 * Repeats the statement that follows until it leaves the loop, or else until the deadline:
 *
 *     POLL (deadline_in_us(RESET_LIMIT_US)) {
 *         if (!(mmio_read32(status) & BUSY))
 *             return OK;
 *     }
 *     return ERR_TIMEOUT;
 *
 * The last round begins after the deadline, so a CPU that an SMI or a hypervisor held up does not
 * report a false timeout. The body sees the loop's state as `poll`.
 *
 * The pauses come from arch/cpu.h. POLL() may sleep between rounds, and works only inside Plumb's
 * world. POLL_SPINNING() never sleeps, so it also suits handlers, timed code and firmware's world.
 */
#define POLL(deadline) POLL_PAUSING (deadline, cpu_pause(&poll.rounds))
#define POLL_SPINNING(deadline) POLL_PAUSING (deadline, cpu_relax())

/* The same loop, with any expression of type void as the pause. */
#define POLL_PAUSING(until, pause)                                          \
    for (struct poll poll = {.deadline = (until)}; poll_begin_round(&poll); \
         poll.last ? (void)0 : (pause))

/* For the body of a loop that has seen progress: goes on until a new deadline. */
static inline void poll_extend(struct poll *poll, struct deadline deadline)
{
    poll->deadline = deadline;
    poll->last = false;
}

static inline bool poll_begin_round(struct poll *poll)
{
    if (poll->last)
        return false;
    poll->last = deadline_passed(poll->deadline);
    return true;
}
