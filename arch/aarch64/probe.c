/* Accesses that may fault: unprivileged memory. */
#include "arch/aarch64/registers.h"
#include "arch/common/user.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): the contract's signature. */
enum error probe_read_msr(uint32_t number, uint64_t *value, struct fault *fault)
{
    (void)value;
    return probe_write_msr(number, 0, fault);
}

enum error probe_write_msr(uint32_t number, uint64_t value, struct fault *fault)
{
    (void)number;
    (void)value;
    (void)fault;
    return ERR_UNSUPPORTED;
}

const char *user_unavailable(void)
{
    return arm_has_el0() ? NULL : "EL2 has no EL0 of its own without E2H; try --e2h=on";
}

bool user_execution_is_prevented(void)
{
    return arm_has_el0();
}

bool user_access_is_prevented(void)
{
    return arm_has_el0() && bit_field(READ_REGISTER(id_aa64mmfr1_el1), 23, 20);
}

/* With EL0's own permissions. */
uint64_t user_load(vaddr_t address)
{
    uint64_t value;

    __asm__ volatile("ldtr %0, [%1]" : "=r"(value) : "r"(address.value) : "memory");
    return value;
}
