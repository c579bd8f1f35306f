/* Separate from store.c, which must also link into programs that have no exception vectors. */
#include "arch/store.h"
#include "arch/trap.h"

struct attempt {
    store_function *store;
    vaddr_t destination;
    const void *source;
};

static void attempt_store(void *argument)
{
    const struct attempt *attempt = argument;

    attempt->store(attempt->destination, attempt->source);
    /* Completes the block before the probe ends, so that a refusal is charged to it. */
    store_fence();
}

enum error store_probe(const struct store_sequence *sequence, vaddr_t destination,
                       const void *source, struct fault *fault)
{
    return cpu_probe(attempt_store, &(struct attempt){sequence->store, destination, source}, fault);
}
