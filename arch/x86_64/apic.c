#include "arch/x86_64/apic.h"

#include "arch/clock.h"
#include "arch/io.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/registers.h"

#define MSR_X2APIC(offset) (0x800 + (offset) / 16)
#define X2APIC_LAST_ID 0xfffffffe

#define COMMAND_PENDING 0x1000U
#define COMMAND_ASSERT 0x4000U
#define SEND_LIMIT_US 100000

static vaddr_t register_at(unsigned offset)
{
    return vaddr(x86_features.apic_page.value + offset);
}

uint32_t apic_read(unsigned offset)
{
    return cpu_self()->private.x2apic ? (uint32_t)read_msr(MSR_X2APIC(offset))
                                      : mmio_read32(register_at(offset));
}

void apic_write(unsigned offset, uint32_t value)
{
    if (cpu_self()->private.x2apic)
        write_msr(MSR_X2APIC(offset), value);
    else
        mmio_write32(register_at(offset), value);
}

static enum error wait_until_sent(void)
{
    POLL_SPINNING (deadline_in_us(SEND_LIMIT_US)) {
        if (!(apic_read(APIC_COMMAND) & COMMAND_PENDING))
            return OK;
    }
    return ERR_TIMEOUT;
}

enum error apic_send(uint64_t id, uint32_t command)
{
    bool x2apic = cpu_self()->private.x2apic;

    if (id > (x2apic ? X2APIC_LAST_ID : XAPIC_LAST_ID))
        return ERR_RANGE;
    if (x2apic) {
        /* Orders earlier stores before the interrupt: this MSR write does not serialise. */
        fence_before_msr();
        write_msr(MSR_X2APIC(APIC_COMMAND), id << 32 | COMMAND_ASSERT | command);
        return OK;
    }
    /* The register holds one command, and this may be a handler that interrupted another sender. */
    TRY(wait_until_sent());

    /* Restored afterwards, in case that sender was between its two writes. */
    uint32_t interrupted = apic_read(APIC_COMMAND_HIGH);

    apic_write(APIC_COMMAND_HIGH, (uint32_t)id << 24);
    apic_write(APIC_COMMAND, COMMAND_ASSERT | command);

    enum error error = wait_until_sent();
    apic_write(APIC_COMMAND_HIGH, interrupted);
    return error;
}
