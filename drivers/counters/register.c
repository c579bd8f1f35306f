#include "drivers/counters/register.h"

#include "arch/io.h"

static enum error read_register(const struct counter *counter, unsigned unit, uint64_t *count)
{
    vaddr_t address = ((const struct register_counter *)counter)->address;

    (void)unit;
    *count = counter->bits == 64 ? mmio_read64(address) : mmio_read32(address);
    return OK;
}

void register_counter_open(struct register_counter *source, const struct counter_grant *grant,
                           vaddr_t address)
{
    *source = (struct register_counter){
        .counter = {.name = "the --wc-counter register",
                    .kind = grant->counts_whole ? COUNTER_WHOLE : COUNTER_WRITES,
                    .bits = (unsigned)grant->place.range.bytes * 8,
                    .units = 1,
                    .read = read_register},
        .address = address,
    };
}
