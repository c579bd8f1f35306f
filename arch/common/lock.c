#include "arch/lock.h"

#include "arch/clock.h"
#include "arch/cpu.h"

/* Longer than any wait that a holder may make while it holds the lock. */
#define HOLD_LIMIT_US 20000000

static enum error wait_for_turn(struct lock *lock, unsigned ticket)
{
    unsigned seen = atomic_load(&lock->serving);

    if (seen == ticket)
        return OK;
    POLL (deadline_in_us(HOLD_LIMIT_US)) {
        unsigned serving = atomic_load(&lock->serving);

        if (serving == ticket)
            return OK;
        /* The limit applies to each holder, so it starts again when the lock changes hands. */
        if (serving != seen)
            poll = (struct poll){.deadline = deadline_in_us(HOLD_LIMIT_US)};
        seen = serving;
    }
    return ERR_TIMEOUT;
}

enum error lock_acquire(struct lock *lock)
{
    /* Counted from before the ticket is drawn: abandoning a waiter loses the lock too. */
    cpu_self()->locks_held++;
    return wait_for_turn(lock, atomic_fetch_add(&lock->next_ticket, 1));
}

void lock_release(struct lock *lock)
{
    struct cpu *cpu = cpu_self();

    atomic_fetch_add(&lock->serving, 1);
    if (--cpu->locks_held == 0 && UNLIKELY(cpu->after_unlock)) {
        void (*call)(void) = cpu->after_unlock;

        cpu->after_unlock = NULL;
        call();
    }
}
