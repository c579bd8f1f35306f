#include "boot/soak_screen.h"

#include <string.h>

#include "arch/clock.h"

/* Drawing takes time from the tests, but a test that hangs must be named. */
#define PROGRESS_PERIOD_US 500000
/* Firmware, or a test of a granted framebuffer, may have drawn over it. */
#define REPAINT_PERIOD_US 10000000

static struct soak_screen {
    const struct mode *mode; /* NULL unless it is open */
    struct message machine, parts;
    struct dashboard dashboard;
    struct deadline next_progress, next_repaint;
} screen;

bool soak_screen_open(const struct mode *mode, const struct platform *platform)
{
    log_flush();
    if (!mode->hide_log(true)) {
        mode->hide_log(false);
        return false;
    }
    screen = (struct soak_screen){.mode = mode,
                                  .dashboard.machine = {screen.machine.text, screen.parts.text}};
    message_add(&screen.machine, "%s; %s",
                platform->name.text[0] ? platform->name.text : "a machine with no name",
                platform->firmware.text);
    message_add(&screen.parts, "%u CPUs, %u MiB of RAM, %zu PCI functions; %s", cpu_count,
                (unsigned)(memmap_ram_bytes(&platform->memory) / MIB), platform->function_count,
                mode->name);
    return true;
}

void soak_screen_update(const struct status *status)
{
    if (!screen.mode || log_screen_is_paused() ||
        (status->percent >= 0 && !deadline_passed(screen.next_progress)))
        return;
    if (deadline_passed(screen.next_repaint)) {
        memset(screen.dashboard.shown, 0, sizeof(screen.dashboard.shown));
        screen.next_repaint = deadline_in_us(REPAINT_PERIOD_US);
    }
    screen.dashboard.status = status;

    enum error error = screen.mode->show_dashboard(&screen.dashboard);
    screen.next_progress = deadline_in_us(PROGRESS_PERIOD_US);
    if (error != OK) {
        soak_screen_close();
        log_note("the soak's screen ends here: %s", error_text(error));
    }
}

void soak_screen_close(void)
{
    log_flush();
    if (screen.mode)
        screen.mode->hide_log(false);
    screen.mode = NULL;
}
