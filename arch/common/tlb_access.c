#include "arch/common/user.h"
#include "arch/tlb.h"

struct access {
    vaddr_t address;
    uint64_t *value;
};

/* Plain accesses: these pages are RAM, and need none of a register's workarounds. */
static void read_word(void *argument)
{
    const struct access *access = argument;

    *access->value = *(const volatile uint64_t *)vaddr_pointer(access->address);
}

static void write_word(void *argument)
{
    const struct access *access = argument;

    *(volatile uint64_t *)vaddr_pointer(access->address) = *access->value;
}

static void fetch(void *argument)
{
    const struct access *access = argument;

    *access->value = ((uint32_t(*)(void))(uintptr_t)access->address.value)();
}

static void read_user_word(void *argument)
{
    const struct access *access = argument;

    *access->value = user_load(access->address);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through the struct. */
enum error tlb_access(enum tlb_use use, vaddr_t address, uint64_t *value, struct fault *fault)
{
    static cpu_function *const functions[] = {
        [TLB_READ] = read_word,
        [TLB_WRITE] = write_word,
        [TLB_FETCH] = fetch,
        [TLB_USER_READ] = read_user_word,
    };

    return cpu_probe(functions[use], &(struct access){address, value}, fault);
}
