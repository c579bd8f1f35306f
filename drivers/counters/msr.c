#include "drivers/counters/msr.h"

#include "arch/trap.h"

enum error msr_read(uint32_t number, uint64_t *value)
{
    struct fault fault;

    return probe_read_msr(number, value, &fault);
}

static enum error write_bits(uint32_t number, uint64_t mask, uint64_t value)
{
    struct fault fault;
    uint64_t present;

    TRY(msr_read(number, &present));

    uint64_t wanted = (present & ~mask) | (value & mask);
    return wanted == present ? OK : probe_write_msr(number, wanted, &fault);
}

enum error msr_change(struct msr_counter *source, uint32_t number, uint64_t mask, uint64_t value)
{
    uint64_t old_value;

    if (source->change_count == COUNT_OF(source->changes))
        return ERR_TOO_LARGE;
    TRY(msr_read(number, &old_value));
    /* Recorded first, as the test may be abandoned at any instruction. */
    source->changes[source->change_count++] = (struct msr_change){number, mask, old_value};
    return write_bits(number, mask, value);
}

static enum error undo_changes(struct counter *counter)
{
    struct msr_counter *source = (struct msr_counter *)counter;
    enum error error = OK;

    for (; source->change_count; source->change_count--) {
        const struct msr_change *change = &source->changes[source->change_count - 1];

        error = error_first(error, write_bits(change->number, change->mask, change->old_value));
    }
    return error;
}

static enum error read_count(const struct counter *counter, unsigned unit, uint64_t *count)
{
    return msr_read(((const struct msr_counter *)counter)->count_msrs[unit], count);
}

void msr_counter_init(struct msr_counter *source, const char *name, enum counter_kind kind)
{
    *source = (struct msr_counter){.counter = {.name = name,
                                               .kind = kind,
                                               .bits = MSR_COUNTER_BITS,
                                               .read = read_count,
                                               .close = undo_changes}};
}

enum error msr_counter_start(struct msr_counter *source, unsigned unit, uint32_t control_msr,
                             uint32_t count_msr, uint64_t control)
{
    uint64_t kept;

    /* The count comes first, so that it is put back once the counter has stopped. */
    TRY(msr_change(source, count_msr, BITS(MSR_COUNTER_BITS - 1, 0), 0));
    TRY(msr_change(source, control_msr, UINT64_MAX, control));
    TRY(msr_read(control_msr, &kept));
    if ((kept ^ control) & MSR_COUNTER_EVENT)
        return ERR_DEVICE;
    source->count_msrs[unit] = count_msr;
    source->counter.units |= BIT(unit);
    return OK;
}
