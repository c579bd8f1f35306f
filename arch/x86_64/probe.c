/* Accesses that may fault: MSRs, and unprivileged memory. */
#include "arch/common/user.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/registers.h"

struct msr_access {
    uint32_t number;
    uint64_t value;
};

static void read_one(void *argument)
{
    struct msr_access *access = argument;

    access->value = read_msr(access->number);
}

static void write_one(void *argument)
{
    const struct msr_access *access = argument;

    write_msr(access->number, access->value);
}

enum error probe_read_msr(uint32_t number, uint64_t *value, struct fault *fault)
{
    struct msr_access access = {.number = number};

    TRY(cpu_probe(read_one, &access, fault));
    *value = access.value;
    return OK;
}

enum error probe_write_msr(uint32_t number, uint64_t value, struct fault *fault)
{
    return cpu_probe(write_one, &(struct msr_access){number, value}, fault);
}

const char *user_unavailable(void)
{
    return NULL;
}

bool user_execution_is_prevented(void)
{
    return x86_features.cr4 & CR4_SMEP;
}

bool user_access_is_prevented(void)
{
    return x86_features.cr4 & CR4_SMAP;
}

/* If the load faults, trap_redirect() clears RFLAGS.AC in place of the CLAC. */
uint64_t user_load(vaddr_t address)
{
    uint64_t value;

    if (!user_access_is_prevented())
        return *(const volatile uint64_t *)vaddr_pointer(address);
    __asm__ volatile("stac; mov (%1), %0; clac" : "=r"(value) : "r"(address.value) : "memory");
    return value;
}
