/* Arm's timers, and the watchdogs that may outlive firmware's own. */
#include "drivers/console/log.h"
#include "drivers/platform/acpi_tables.h"

/* ACPI 6.5, 5.2.25. */
#define GTDT_EL1_IRQ 56
#define GTDT_VIRTUAL_IRQ 64
#define GTDT_EL2_IRQ 72
#define GTDT_TIMER_COUNT 88
#define GTDT_FIRST_TIMER 92
#define TIMER_TYPE 0
#define TIMER_LENGTH 1
#define TIMER_MIN_BYTES 4
#define TYPE_WATCHDOG 1
#define WATCHDOG_REFRESH_FRAME 4
#define WATCHDOG_CONTROL_FRAME 12
#define WATCHDOG_FLAGS 24
#define WATCHDOG_BYTES 28
#define WATCHDOG_SECURE BIT(2)

static bool is_frame(paddr_t address)
{
    return address.value && is_aligned(address.value, SBSA_WATCHDOG_FRAME_BYTES);
}

/* Ignores a secure watchdog: secure firmware refreshes it, and an access from here would abort. */
static void offer_watchdog(struct platform *platform, struct span timer)
{
    struct sbsa_watchdog found = {.refresh = paddr(span_le(timer, WATCHDOG_REFRESH_FRAME, 8)),
                                  .control = paddr(span_le(timer, WATCHDOG_CONTROL_FRAME, 8))};

    if (timer.bytes < WATCHDOG_BYTES || span_le(timer, WATCHDOG_FLAGS, 4) & WATCHDOG_SECURE ||
        !is_frame(found.refresh) || !is_frame(found.control))
        return;
    if (platform->sbsa_watchdog.control.value)
        platform->other_watchdog = "GTDT";
    else
        platform->sbsa_watchdog = found;
}

static void find_watchdogs(struct platform *platform, struct span table)
{
    size_t offset = span_le(table, GTDT_FIRST_TIMER, 4);

    for (uint64_t left = span_le(table, GTDT_TIMER_COUNT, 4); left; left--) {
        struct span timer = span_part(table, offset, span_le(table, offset + TIMER_LENGTH, 2));

        if (timer.bytes < TIMER_MIN_BYTES) {
            log_note("ACPI: GTDT breaks off at offset 0x%x", (unsigned)offset);
            return;
        }
        if (span_le(timer, TIMER_TYPE, 1) == TYPE_WATCHDOG)
            offer_watchdog(platform, timer);
        offset += timer.bytes;
    }
}

enum error acpi_parse_gtdt(struct platform *platform, struct span table)
{
    struct machine_gic *gic = &platform->machine.gic;

    if (gic->el1_timer_irq || gic->virtual_timer_irq || gic->el2_timer_irq)
        return OK;
    gic->el1_timer_irq = (unsigned)span_le(table, GTDT_EL1_IRQ, 4);
    gic->virtual_timer_irq = (unsigned)span_le(table, GTDT_VIRTUAL_IRQ, 4);
    gic->el2_timer_irq = (unsigned)span_le(table, GTDT_EL2_IRQ, 4);
    find_watchdogs(platform, table);
    return OK;
}

enum error acpi_parse_watchdog(struct platform *platform, struct span table)
{
    platform->other_watchdog = span_starts_with(table, "WDAT", 4)   ? "WDAT"
                               : span_starts_with(table, "WDRT", 4) ? "WDRT"
                                                                    : "WDDT";
    return OK;
}
