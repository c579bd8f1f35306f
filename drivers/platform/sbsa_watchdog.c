#include "drivers/platform/sbsa_watchdog.h"

#include "arch/io.h"

/* Arm DEN 0094, "Generic Watchdog". Every access has 32 bits. */
#define REFRESH 0x00
#define STATUS 0x00
#define STATUS_ENABLED 1U
#define COMPARE_LOW 0x10
#define COMPARE_HIGH 0x14

static vaddr_t in_frame(paddr_t frame, unsigned offset)
{
    return vaddr(frame.value + offset);
}

bool sbsa_watchdog_is_running(const struct sbsa_watchdog *watchdog)
{
    uint32_t status = mmio_read32(in_frame(watchdog->control, STATUS));

    return status != UINT32_MAX && status & STATUS_ENABLED;
}

/* Firmware's period can be as short as 4 s, which a single test outlasts. */
void sbsa_watchdog_refresh(const struct sbsa_watchdog *watchdog, uint64_t extra_ticks)
{
    vaddr_t low = in_frame(watchdog->control, COMPARE_LOW);
    vaddr_t high = in_frame(watchdog->control, COMPARE_HIGH);

    if (!sbsa_watchdog_is_running(watchdog))
        return;
    mmio_write32(in_frame(watchdog->refresh, REFRESH), 0);
    /* The frames are two peripherals: this completes the refresh before its result is read. */
    store_fence();

    uint64_t due = ((uint64_t)mmio_read32(high) << 32 | mmio_read32(low)) + extra_ticks;

    /* The upper half first, so that the value never lies in the past. */
    mmio_write32(high, (uint32_t)(due >> 32));
    mmio_write32(low, (uint32_t)due);
}

void sbsa_watchdog_stop(const struct sbsa_watchdog *watchdog)
{
    if (sbsa_watchdog_is_running(watchdog))
        mmio_write32(in_frame(watchdog->control, STATUS), 0);
}
