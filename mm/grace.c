#include "mm/grace.h"

#include "arch/clock.h"

/* A lookup takes nanoseconds, but a virtual CPU can be off its host for a long while. */
#define READER_LIMIT_US 5000000

_Atomic uint64_t grace_epoch = 1;

uint64_t grace_end_epoch(void)
{
    /*
     * Releases the unlinking stores, and with the sequentially consistent loads below orders them
     * before the reads of the slots; pairs with grace_enter().
     */
    return atomic_fetch_add(&grace_epoch, 1);
}

uint64_t grace_oldest_epoch(void)
{
    uint64_t oldest = UINT64_MAX;

    for (unsigned i = 0; i < cpu_count; i++) {
        uint64_t epoch = atomic_load(&cpus[i].read_epoch);
        if (epoch)
            oldest = min_u64(oldest, epoch);
    }
    return oldest;
}

enum error grace_wait(uint64_t epoch)
{
    POLL_SPINNING (deadline_in_us(READER_LIMIT_US)) {
        if (grace_oldest_epoch() > epoch)
            return OK;
    }
    return ERR_TIMEOUT;
}
