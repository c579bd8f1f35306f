#include "boot/board_watchdog.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/trap.h"
#include "boot/memory.h"

/* For cleaning up after a test, a slow console, and the verdict's stay on the screen. */
#define SPARE_SECONDS 300

static struct {
    const struct setup *setup; /* NULL unless its frames are in the map */
    bool adopted;
} state;

static void give_up(const char *reason)
{
    log_note("watchdog: the SBSA one is left alone: %s", reason);
}

static enum error map_frame(struct setup *setup, paddr_t frame)
{
    return memory_add_device(&setup->run.layout, &setup->platform.memory,
                             (struct phys_range){frame, SBSA_WATCHDOG_FRAME_BYTES});
}

void board_watchdog_prepare(struct setup *setup)
{
    const struct sbsa_watchdog *watchdog = &setup->platform.sbsa_watchdog;

    if (!watchdog->control.value)
        return;

    enum error error = map_frame(setup, watchdog->control);
    if (error == OK)
        error = map_frame(setup, watchdog->refresh);
    if (error == OK)
        state.setup = setup;
    else
        give_up(error_text(error));
}

static void refresh(void)
{
    const struct setup *setup = state.setup;
    uint64_t wait_us = setup->run.options->timeout_us + setup->options.net.wait_us;

    sbsa_watchdog_refresh(&setup->platform.sbsa_watchdog,
                          (wait_us / US_PER_SECOND + SPARE_SECONDS) * clock_hz());
}

static void look(void *argument)
{
    bool running = sbsa_watchdog_is_running(&state.setup->platform.sbsa_watchdog);
    bool wanted = running && !state.setup->options.tests.dry_run;

    (void)argument;
    if (wanted)
        refresh();
    state.adopted = wanted;
    log_note("watchdog: the SBSA one is %s", wanted    ? "running, and Plumb refreshes it"
                                             : running ? "running, and a dry run leaves it alone"
                                                       : "off");
}

void board_watchdog_adopt(void)
{
    struct fault fault;

    if (!state.setup)
        return;
    log_note("watchdog: reading the SBSA one at 0x%" PRIx64,
             state.setup->platform.sbsa_watchdog.control.value);
    log_flush();

    enum error error = cpu_probe(look, NULL, &fault);
    if (error != OK)
        give_up(error_text(error));
}

void board_watchdog_refresh(void)
{
    if (state.adopted)
        refresh();
}

void board_watchdog_stop(void)
{
    if (state.adopted)
        sbsa_watchdog_stop(&state.setup->platform.sbsa_watchdog);
}
