/* The default mode: firmware stays, and lends its console, CPUs, NIC driver and DMA. */
#include "boot/efi/mp.h"
#include "boot/efi/services.h"
#include "boot/mode.h"
#include "boot/output/output.h"
#include "drivers/device/backends.h"
#include "drivers/efi/console.h"
#include "drivers/efi/screen.h"
#include "drivers/gate/setup.h"
#include "drivers/pcibus/direct.h"
#include "drivers/pcibus/efi_pci.h"

/* The shell's prompt will scroll the picture up. */
#define SCROLL_MARGIN_ROWS 3

static enum error open_nic(const struct nic_choice *choice, const struct platform *platform,
                           struct nic **nic)
{
    (void)platform;
    return efi_snp_open(&choice->port, nic);
}

static enum error enter(const struct survey *survey)
{
    (void)survey;
    smp_configure((struct smp_config){.firmware_launcher = efi_mp_launcher()});
    return OK;
}

/*
 * Firmware's text console is often a serial line too, so the colours go to the screen alone. If
 * text is to follow, it starts on the console's last row, and the panel lies where it scrolls as a
 * whole.
 */
static enum error draw_verdict(void *argument)
{
    const struct verdict_panel *panel = argument;
    struct screen *screen = efi_screen_open();

    if (!screen)
        return OK;
    if (panel->text_follows)
        TRY(efi_console_go_to_last_row());
    TRY(screen_clear(screen));
    if (panel->text_follows)
        efi_screen_narrow_to_text(screen);
    return verdict_draw(screen, panel->text_follows ? SCROLL_MARGIN_ROWS : 0, panel);
}

static enum error draw_dashboard(void *dashboard)
{
    struct screen *screen = efi_screen_open();

    return screen ? dashboard_draw(screen, dashboard) : OK;
}

static enum error show_dashboard(struct dashboard *dashboard)
{
    return efi_call(draw_dashboard, dashboard);
}

static enum error show_verdict(const struct verdict_panel *panel)
{
    return efi_call(draw_verdict, (void *)panel);
}

static enum error blank(void *unused)
{
    struct screen *screen = efi_screen_open();

    (void)unused;
    return screen ? screen_clear(screen) : OK;
}

static enum error clear_screen(void)
{
    return efi_call(blank, NULL);
}

static void restore_devices(void)
{
    /* It logs its own failures, and none is a reason to stop. */
    (void)efi_pci_restore();
    pci_direct_restore();
}

static bool release_cpus(void)
{
    return !smp_has_stuck_cpus() && efi_mp_close() == OK;
}

const struct mode mode_firmware = {
    .name = "beside firmware",
    .can_return = true,
    .devices = &device_backend_firmware,
    .nic = {.owner = "firmware", .open = open_nic},
    .open_console = output_use_firmware_console,
    .check_grants = grant_check_beside_firmware,
    .enter = enter,
    .read_key = efi_read_key,
    .console = output_console,
    .clear_screen = clear_screen,
    .show_verdict = show_verdict,
    .hide_log = efi_console_hide,
    .show_dashboard = show_dashboard,
    .restore_devices = restore_devices,
    .release_cpus = release_cpus,
    .wait_for_key = efi_wait_for_key,
};
