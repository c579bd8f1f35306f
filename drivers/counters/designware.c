#include "drivers/counters/designware.h"

#include "arch/cpu.h"
#include "drivers/pcibus/config.h"

/* Each event has a counter of its own. These two registers show the one that is selected. */
#define EVENT_CONTROL 0x08
#define EVENT_COUNT 0x0c

#define CONTROL_EVENT BITS(27, 16)
#define CONTROL_LANE BITS(11, 8)
#define CONTROL_IS_RUNNING BIT(7)
/* Commands for the selected counter. With 0 in their field, a write only selects. */
#define CONTROL_STOP (1U << 2)
#define CONTROL_START (3U << 2)

#define WRITES_SENT (0x700U << 16)

static enum error read_register(const struct designware_counter *source, size_t offset,
                                uint32_t *value)
{
    return pci_config_read32(source->platform, source->port, source->capability + offset, value);
}

static enum error write_control(const struct designware_counter *source, uint32_t value)
{
    return pci_config_write32(source->platform, source->port, source->capability + EVENT_CONTROL,
                              value);
}

static enum error read_count(const struct counter *counter, unsigned unit, uint64_t *count)
{
    uint32_t value;

    (void)unit;
    TRY(read_register((const struct designware_counter *)counter, EVENT_COUNT, &value));
    *count = value;
    return OK;
}

/* The count itself stays, as it can only be cleared. */
static enum error restore(struct counter *counter)
{
    struct designware_counter *source = (struct designware_counter *)counter;
    enum error error = OK;

    if (source->was_started)
        error = write_control(source, WRITES_SENT | CONTROL_STOP);
    source->was_started = false;
    if (source->was_selected)
        error = error_first(error, write_control(source, source->old_selection));
    source->was_selected = false;
    return error;
}

/* A counter that already runs is only read. */
static enum error start(struct designware_counter *source)
{
    uint32_t control;

    TRY(read_register(source, EVENT_CONTROL, &control));
    if (control == UINT32_MAX)
        return ERR_DEVICE;
    /* Whoever started another event would read our count in place of theirs. */
    if (control & CONTROL_IS_RUNNING)
        return (control & CONTROL_EVENT) == WRITES_SENT ? OK : ERR_BUSY;
    source->old_selection = control & (CONTROL_EVENT | CONTROL_LANE);
    source->was_selected = true;
    TRY(write_control(source, WRITES_SENT));
    TRY(read_register(source, EVENT_CONTROL, &control));
    if ((control & CONTROL_EVENT) != WRITES_SENT)
        return ERR_UNSUPPORTED;
    if (control & CONTROL_IS_RUNNING)
        return OK;
    source->was_started = true;
    return write_control(source, WRITES_SENT | CONTROL_START);
}

enum error designware_counter_open(struct designware_counter *source,
                                   const struct platform *platform, const struct pci_function *port,
                                   struct message *why)
{
    *source = (struct designware_counter){
        .counter = {.name = "the root port's counter",
                    .kind = COUNTER_WRITES,
                    .bits = 32,
                    .units = 1,
                    .read = read_count,
                    .close = restore},
        .platform = platform,
        .port = port,
        .capability = pci_designware_counters(port),
    };
    if (!source->capability)
        return ERR_NOT_FOUND;
    if (cpu_self()->index != 0 && !pci_config_has_ecam(platform, port)) {
        message_add(why, "only firmware reaches %s, so --cpu must be 0", source->counter.name);
        return ERR_UNSUPPORTED;
    }

    enum error error = start(source);
    if (error != OK)
        message_add(why, "%s cannot be started: %s", source->counter.name, error_text(error));
    return error == ERR_NOT_FOUND ? ERR_UNSUPPORTED : error;
}
