/* A spin lock with a deadline, for code in Plumb's world. Handlers never take one. */
#pragma once

#include <stdatomic.h>

#include "arch/lib/base.h"
#include "arch/lib/error.h"

/* Zero is unlocked. */
struct lock {
    atomic_uint next_ticket;
    atomic_uint serving;
};

/*
 * Waiters are served in turn. ERR_TIMEOUT means that one holder kept the lock for many seconds,
 * and the lock is then lost for good.
 */
MUST_CHECK enum error lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);
