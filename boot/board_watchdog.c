#include "boot/board_watchdog.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/trap.h"
#include "boot/memory.h"
#include "drivers/console/log.h"

/* For cleaning up after a test, a slow console, and the verdict's stay on the screen. */
#define SPARE_SECONDS 300

static struct {
    const struct sbsa_watchdog *watchdog; /* NULL unless its frames are in the map */
    uint64_t test_us, network_us;
    bool adopted;
} state;

static void give_up(const char *reason)
{
    log_note("watchdog: the SBSA one is left alone: %s", reason);
}

static enum error map_frame(const struct platform *platform, struct mm_layout *layout,
                            paddr_t frame)
{
    return memory_add_device(layout, &platform->memory,
                             (struct phys_range){frame, SBSA_WATCHDOG_FRAME_BYTES});
}

void board_watchdog_prepare(const struct platform *platform, struct mm_layout *layout)
{
    const struct sbsa_watchdog *watchdog = &platform->sbsa_watchdog;

    if (!watchdog->control.value)
        return;

    enum error error = map_frame(platform, layout, watchdog->control);
    if (error == OK)
        error = map_frame(platform, layout, watchdog->refresh);
    if (error == OK)
        state.watchdog = watchdog;
    else
        give_up(error_text(error));
}

static void refresh(void)
{
    uint64_t wait_us = state.test_us + state.network_us;

    sbsa_watchdog_refresh(state.watchdog, (wait_us / US_PER_SECOND + SPARE_SECONDS) * clock_hz());
}

static void look(void *argument)
{
    const struct options *options = argument;
    bool running = sbsa_watchdog_is_running(state.watchdog);
    bool wanted = running && !options->tests.dry_run;

    if (wanted)
        refresh();
    state.adopted = wanted;
    log_note("watchdog: the SBSA one is %s", wanted    ? "running, and Plumb refreshes it"
                                             : running ? "running, and a dry run leaves it alone"
                                                       : "off");
}

void board_watchdog_adopt(const struct options *options)
{
    struct fault fault;

    if (!state.watchdog)
        return;
    state.test_us = options->tests.timeout_us;
    state.network_us = options->net.wait_us;
    log_note("watchdog: reading the SBSA one at 0x%" PRIx64, state.watchdog->control.value);
    log_flush();

    enum error error = cpu_probe(look, (void *)options, &fault);
    if (error != OK)
        give_up(error_text(error));
}

void board_watchdog_allow(uint64_t test_us)
{
    state.test_us = test_us;
}

void board_watchdog_refresh(void)
{
    if (state.adopted)
        refresh();
}

void board_watchdog_stop(void)
{
    if (state.adopted)
        sbsa_watchdog_stop(state.watchdog);
}
