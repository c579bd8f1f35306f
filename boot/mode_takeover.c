/* --takeover: Plumb leaves boot services, and drives the UART, screen, NIC and IOMMUs itself. */
#include <inttypes.h>
#include <string.h>

#include "arch/alarm.h"
#include "arch/smp.h"
#include "arch/trap.h"
#include "boot/efi/services.h"
#include "boot/memory.h"
#include "boot/mode.h"
#include "boot/output/output.h"
#include "boot/output/saved_log.h"
#include "drivers/device/backends.h"
#include "drivers/efi/console.h"
#include "drivers/efi/screen.h"
#include "drivers/nic/native.h"
#include "drivers/pci/inventory.h"
#include "mm/live.h"

static struct uart uart;
static bool uart_in_use;
static struct framebuffer framebuffer;
static bool screen_mapped;
static bool screen_in_use;
static struct device_claim nic_claim;

static bool is_granted(const struct grants *grants, struct phys_range range)
{
    for (size_t i = 0; i < grants->bar_count; i++) {
        if (phys_range_overlaps(grants->bars[i].range, range))
            return true;
    }
    return false;
}

static void map_screen(const struct survey *survey, bool dry_run, struct mm_layout *layout)
{
    const struct memmap *map = &survey->platform.memory;
    enum error error = efi_screen_find_framebuffer(&framebuffer);

    /* A test would map it with a second memory type, and find text among its pattern. */
    if (error == OK && !dry_run && is_granted(&survey->grants, framebuffer.memory)) {
        log_note("the screen will show nothing: its framebuffer is granted");
        return;
    }
    if (error == OK && memmap_is_ram(map, framebuffer.memory))
        framebuffer.flush = mmu_flush_cache;
    else if (error == OK)
        error = memory_add_device(layout, map, framebuffer.memory);
    screen_mapped = error == OK;
    if (error != OK && error != ERR_NOT_FOUND)
        log_note("the screen will show nothing: its framebuffer is unusable: %s",
                 error_text(error));
}

static enum error map_output(const struct survey *survey, bool dry_run, struct mm_layout *layout,
                             struct message *problem)
{
    struct phys_range registers = uart_registers(&survey->console.uart);
    enum error error =
        registers.bytes ? memory_add_device(layout, &survey->platform.memory, registers) : OK;

    if (error == ERR_RANGE)
        message_add(problem, "the UART at 0x%" PRIx64 " lies in RAM or out of the CPU's reach",
                    registers.base.value);
    if (error == OK)
        map_screen(survey, dry_run, layout);
    return error;
}

/* Firmware's drivers must let go while they still can. They never get the devices back. */
static enum error take_devices(const struct grants *grants)
{
    for (size_t i = 0; i < grants->device_count; i++) {
        struct efi_device device;

        if (!pci_is_direct(grants->devices[i].function) &&
            grants->devices[i].driver != &grant_port_driver)
            TRY(efi_device_take(&device, grants->devices[i].function));
    }
    return OK;
}

/* Tells someone at firmware's console, who will see nothing more. It bypasses the log. */
static void announce(const struct uart_spec *spec)
{
    struct log_sink *screen = efi_console_open();
    struct message line = {0};

    message_add(&line, "# leaving boot services; the log goes to the %s\n",
                uart_describe(spec).text);

    enum error error = screen ? screen->write(screen, line.text, strlen(line.text)) : OK;
    if (error != OK)
        log_note("firmware's console failed: %s", error_text(error));
}

static void note_line(void *context, const char *text)
{
    (void)context;
    log_note("%s", text);
}

/* The log file may be all that anyone gets of this run, so it gets the inventory. */
static void log_inventory(const struct platform *platform)
{
    struct pci_tree tree;
    enum error error = pci_tree_build(&tree, platform->functions, platform->function_count);

    if (error == OK) {
        pci_inventory_print(&tree, &(struct pci_printer){.print = note_line});
        pci_tree_free(&tree);
    } else {
        log_note("no PCI inventory before the takeover: %s", error_text(error));
    }
    log_note("a log that ends here is incomplete: the results come after the takeover");
}

/*
 * The UART gets the log from its first line. Firmware's console is often the same wire, so this
 * mode does not open it unless there is no UART.
 */
static enum error enter(const struct survey *survey)
{
    const struct console_choice *console = &survey->console;
    enum error uart_error = uart_open(&uart, &console->uart);
    struct log_sink *saved_log = saved_log_open();

    if (uart_error == OK)
        uart_error = console_enable(console);
    if (uart_error == OK) {
        announce(&console->uart);
    } else {
        output_use_firmware_console();
        log_note("no UART: %s; %s", error_text(uart_error),
                 screen_mapped ? "the log goes on on the screen"
                               : "nothing more will be shown unless --console names one");
    }
    if (output_log_path())
        log_inventory(&survey->platform);
    log_note("leaving boot services, and with them the log file");
    output_leave_firmware();

    enum error error = efi_exit_boot_services();
    if (efi.boot)
        return error;
    if (saved_log)
        log_add_sink(saved_log);
    uart_in_use = uart_error == OK;
    if (uart_in_use)
        log_add_sink(&uart.sink);
    smp_configure((struct smp_config){.may_keep_cpus = true});
    alarm_configure(true);
    return error;
}

static void touch_uart(void *argument)
{
    (void)argument;
    /* A UART that merely does not answer is dropped by its first write. */
    (void)uart_drain(&uart);
}

static void touch_screen(void *result)
{
    *(enum error *)result = screen_clear(&framebuffer.screen);
}

/* A UART or a screen that faults is dropped, so that the run still reaches its --finish. */
static void start_output(void)
{
    enum error error = ERR_FAULT;
    struct fault fault;

    if (uart_in_use && cpu_probe(touch_uart, NULL, &fault) != OK) {
        log_remove_sink(&uart.sink);
        uart_in_use = false;
        log_note("output to the UART stops here: reading it faults");
    }
    if (!screen_mapped)
        return;
    screen_in_use = cpu_probe(touch_screen, &error, &fault) == OK && error == OK;
    if (screen_in_use)
        log_add_sink(&framebuffer.screen.sink);
    else
        log_note("the screen shows nothing: %s", error_text(error));
}

static int read_key(uint64_t wait_us)
{
    return uart_in_use ? keys_read_uart(&uart, wait_us) : KEY_NONE;
}

static struct log_sink *uart_sink(void)
{
    return uart_in_use ? &uart.sink : NULL;
}

static enum error clear_screen(void)
{
    return screen_in_use ? screen_clear(&framebuffer.screen) : OK;
}

static enum error show_verdict(const struct verdict_panel *panel)
{
    if (!screen_in_use)
        return OK;
    TRY(screen_clear(&framebuffer.screen));
    return verdict_draw(&framebuffer.screen, 0, panel);
}

static bool hide_log(bool hidden)
{
    log_remove_sink(&framebuffer.screen.sink);
    if (screen_in_use && !hidden) {
        log_add_sink(&framebuffer.screen.sink);
        log_skip(&framebuffer.screen.sink);
    }
    return screen_in_use;
}

static enum error show_dashboard(struct dashboard *dashboard)
{
    return dashboard_draw(&framebuffer.screen, dashboard);
}

static void drain_output(void)
{
    log_flush();

    enum error error = uart_in_use ? uart_drain(&uart) : OK;
    uart_in_use = false;
    if (error != OK) {
        log_note("the UART did not drain: %s", error_text(error));
        log_flush();
    }
}

/* Some firmware's runtime services work only at the addresses that an operating system sets. */
static void end_machine(bool power_off)
{
    int status = cpu_end_machine(power_off);

    if (status)
        log_note("PSCI did not %s the machine: status %d", power_off ? "power off" : "reset",
                 status);
}

static bool drives_nic(const struct pci_function *function)
{
    return native_driver_for(function) != NULL;
}

/* The NIC outlasts each test and each paging format, so its registers go in the identity map. */
static enum error map_nic(const struct nic_choice *choice, struct mm_layout *layout)
{
    const struct pci_bar *bars = choice->function->bars;

    for (size_t i = 0; i < PCI_BAR_COUNT; i++) {
        if (bars[i].kind != PCI_BAR_IO && bars[i].cpu.bytes)
            TRY(mm_layout_add(layout, MM_REGION_DEVICE, bars[i].cpu));
    }
    return OK;
}

static enum error find_registers(struct device *device, unsigned bar, uint64_t offset,
                                 uint64_t bytes, enum page_type type, vaddr_t *start)
{
    struct phys_range range;

    TRY(device_locate(device, bar, offset, bytes, &range));
    *start = vaddr(range.base.value);
    return type == PAGE_DEVICE ? OK : ERR_UNSUPPORTED;
}

/* ExitBootServices has stopped firmware's driver: after a PXE boot, edk2 cannot disconnect it. */
static enum error open_nic(const struct nic_choice *choice, const struct platform *platform,
                           struct nic **nic)
{
    const struct pci_driver *driver = native_driver_for(choice->function);
    struct device_grant grant = {
        .function = choice->function, .driver = driver, .bar = driver->bar};

    if (!mm_active())
        return ERR_UNMAPPED;
    TRY(device_take(&nic_claim, &device_backend_native, platform, &grant));
    nic_claim.device.map = find_registers;
    return driver->open_nic(&nic_claim.device, nic);
}

static enum error close_nic(void)
{
    return device_give_back(&nic_claim);
}

const struct mode mode_takeover = {
    .name = "taking over",
    .probes_uart = true,
    .devices = &device_backend_native,
    .nic = {"Plumb", drives_nic, map_nic, close_nic, open_nic},
    .map_output = map_output,
    .take_devices = take_devices,
    .enter = enter,
    .start_output = start_output,
    .read_key = read_key,
    .console = uart_sink,
    .clear_screen = clear_screen,
    .show_verdict = show_verdict,
    .hide_log = hide_log,
    .show_dashboard = show_dashboard,
    .drain_output = drain_output,
    .end_machine = end_machine,
};
