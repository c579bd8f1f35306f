/* The arm64 side of arch/memory_type.h. */
#include "arch/memory_type.h"

#include "arch/aarch64/registers.h"

struct attribute {
    uint8_t code;
    enum memory_effect effect;
    const char *name;
};

static struct attribute find_attribute(uint8_t code)
{
    static const struct attribute known[] = {
        {0x00, MEMORY_UNCACHED, "Device-nGnRnE"},         {0x04, MEMORY_UNCACHED, "Device-nGnRE"},
        {0x08, MEMORY_UNCACHED, "Device-nGRE"},           {0x0c, MEMORY_COMBINING, "Device-GRE"},
        {0x44, MEMORY_COMBINING, "Normal non-cacheable"},
    };

    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].code == code)
            return known[i];
    }
    return (struct attribute){code, MEMORY_OTHER, "cacheable or reserved"};
}

enum memory_effect memory_type_explain(enum page_type type, paddr_t address, struct message *why)
{
    struct attribute attribute = find_attribute(bit_field(READ_OWN(mair), 8 * type + 7, 8 * type));

    (void)address;
    message_add(why, "%s, from MAIR attribute %u (0x%02x); %s", attribute.name, type,
                attribute.code,
                cpu_may_be_guest() ? "at EL1 a hypervisor may be above, and may make it Device"
                                   : "EL2 has no second stage of its own");
    return attribute.effect;
}

void memory_type_suspect(paddr_t address, struct message *cause)
{
    (void)address;
    message_add(cause, "%s",
                cpu_may_be_guest()
                    ? "a hypervisor's second stage that makes the BAR Device, as KVM's did before "
                      "Linux 6.9"
                    : "cores or an interconnect that do not gather stores");
}

/* Device-nGnRE allows an early acknowledgement. */
const bool memory_uncached_stores_overlap = true;

bool cpu_may_be_guest(void)
{
    return !arm_at_el2();
}
