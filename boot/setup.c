#include "boot/setup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arch/clock.h"
#include "arch/cpu.h"
#include "arch/image.h"
#include "arch/lib/random.h"
#include "arch/mmu.h"
#include "boot/board_watchdog.h"
#include "boot/efi/services.h"
#include "boot/efi/snapshot.h"
#include "boot/memory.h"
#include "boot/options/sources.h"
#include "boot/output/display.h"
#include "boot/output/output.h"
#include "boot/output/saved_log.h"
#include "drivers/device/efi_device.h"
#include "drivers/pcibus/efi_pci.h"
#include "tests/harness/pci_errors.h"

static enum error explain(struct setup *setup, enum error error, const char *step)
{
    if (error != OK && !setup->problem.text[0])
        message_add(&setup->problem, "%s", step);
    return error;
}

static enum error refuse(struct setup *setup)
{
    setup->usage_error = true;
    return ERR_INVALID;
}

/* Narrows the list to the format that --paging names. */
static enum error choose_formats(struct setup *setup, const struct paging_format **formats,
                                 size_t *count)
{
    const char *wanted = setup->options.paging;

    *count = mmu_formats(formats);
    if (!wanted)
        return OK;
    for (size_t i = 0; i < *count; i++) {
        if (strcmp(formats[i]->name, wanted) == 0) {
            formats[0] = formats[i];
            *count = 1;
            return OK;
        }
    }
    message_start(&setup->problem, "--paging=", wanted);
    message_add(&setup->problem, "this CPU has ");
    for (size_t i = 0; i < *count; i++)
        message_add(&setup->problem, "%s%s", i ? ", " : "only ", formats[i]->name);
    return refuse(setup);
}

static enum error refuse_if(struct setup *setup, const char *option, const char *value,
                            const char *reason)
{
    if (!reason)
        return OK;
    message_start(&setup->problem, option, value);
    message_add(&setup->problem, "%s", reason);
    return refuse(setup);
}

static enum error choose_e2h(struct setup *setup)
{
    const char *wanted = setup->options.e2h;

    return wanted ? refuse_if(setup, "--e2h=", wanted, cpu_choose_e2h(strcmp(wanted, "on") == 0))
                  : OK;
}

static enum error exclude_ram(struct setup *setup)
{
    enum error error = memory_exclude(&setup->platform.memory, setup->options.excluded,
                                      setup->options.excluded_count, &setup->problem);

    return error == ERR_DENIED ? refuse(setup) : explain(setup, error, "cannot exclude RAM");
}

static enum error choose_console(struct setup *setup)
{
    const struct options *options = &setup->options;
    enum error error = console_choose(&options->console, &setup->platform, options->takeover,
                                      &setup->console, &setup->problem);

    return error == OK ? OK : refuse(setup);
}

static enum error check_cpu(const struct options *options, struct message *problem)
{
    if (options->tests.cpu < cpu_count)
        return OK;
    message_add(problem, "--cpu=%" PRIu64 ": this machine's CPUs are 0 to %u", options->tests.cpu,
                cpu_count - 1);
    return ERR_INVALID;
}

static void choose_seed(struct options *options)
{
    if (!options->seed_given)
        options->tests.seed = (uint32_t)random_mix(clock_ticks());
}

/* These depend on what memory firmware could give. */
static enum error check_choices(struct setup *setup)
{
    const struct paging_format *format = setup->run.format;

    if (check_cpu(&setup->options, &setup->problem) != OK)
        return refuse(setup);
    return refuse_if(setup, "--paging=", format->name, mmu_format_unavailable(format));
}

static enum error resolve_grants(struct setup *setup)
{
    struct run *run = &setup->run;

    run->grant_count = setup->options.bar_count;
    run->grants = calloc(run->grant_count + 1, sizeof(*run->grants));
    if (!run->grants)
        return explain(setup, ERR_NO_MEMORY, "cannot record the grants");
    if (grant_resolve(&setup->platform, &setup->console.uart, setup->options.bars, run->grant_count,
                      run->grants, &setup->problem) != OK)
        return refuse(setup);
    return OK;
}

static enum error resolve_devices(struct setup *setup)
{
    struct driver_list drivers = {__start_plumb_drivers,
                                  (size_t)(__stop_plumb_drivers - __start_plumb_drivers)};
    struct run *run = &setup->run;

    run->device_count = setup->options.device_count;
    run->devices = calloc(run->device_count + 1, sizeof(*run->devices));
    if (!run->devices)
        return explain(setup, ERR_NO_MEMORY, "cannot record the grants");
    if (grant_resolve_devices(&setup->platform, &setup->console.uart, drivers,
                              setup->options.devices, run->device_count, run->devices,
                              &setup->problem) != OK)
        return refuse(setup);
    return OK;
}

/* Firmware's drivers must let go while they still can, and get nothing back. */
static enum error take_devices_for_good(const struct run *run)
{
    for (size_t i = 0; i < run->device_count; i++) {
        struct efi_device device;

        TRY(efi_device_take(&device, run->devices[i].function));
    }
    return OK;
}

enum error setup_plan(struct setup *setup)
{
    const struct paging_format **formats = setup->formats;
    struct plan_request request = {
        .tests = __start_plumb_tests,
        .test_count = (size_t)(__stop_plumb_tests - __start_plumb_tests),
        .formats = formats,
        .grant_count = setup->options.bar_count,
        .options = &setup->options.tests,
        .for_listing = setup->options.list,
    };
    const char *why;

    TRY(explain(setup, efi_take_snapshot(&setup->platform), "cannot read the memory map"));

    enum error error = cpu_detect(&setup->platform.machine, &why);
    if (error != OK) {
        message_add(&setup->problem, "Plumb cannot run on this CPU: %s", why);
        return error;
    }
    TRY(exclude_ram(setup));
    TRY(choose_console(setup));
    TRY(choose_e2h(setup));
    TRY(choose_formats(setup, formats, &request.format_count));
    TRY(resolve_grants(setup));
    TRY(resolve_devices(setup));
    request.devices = setup->run.devices;
    request.device_count = setup->run.device_count;
    setup->run.options = &setup->options.tests;
    setup->run.platform = &setup->platform;
    setup->run.format = formats[0];
    setup->request = request;

    error = plan_build(&setup->run.plan, &request, &setup->problem);
    return error == ERR_INVALID ? refuse(setup) : error;
}

enum error setup_machine(struct setup *setup)
{
    struct run *run = &setup->run;
    struct phys_range console = {0};

    TRY(explain(setup, clock_init(efi_stall_us), "cannot time firmware's delay"));
    keepsake_collect(&setup->platform.memory, output_log_path());
    choose_seed(&setup->options);
    if (setup->options.takeover)
        console = uart_registers(&setup->console.uart);
    TRY(explain(setup, memory_prepare(&setup->platform, console, run, &setup->problem),
                "cannot describe the memory to map"));
    TRY(check_choices(setup));
    board_watchdog_prepare(setup);
    if (setup->options.takeover)
        display_prepare(setup);
    TRY(explain(setup, pci_errors_prepare(run), "cannot list the functions to watch"));
    for (size_t i = 0; i < run->grant_count && !run->options->dry_run; i++)
        TRY(explain(setup, efi_pci_enable_memory(&run->grants[i]), "cannot enable a granted BAR"));
    if (setup->options.takeover && !run->options->dry_run)
        TRY(explain(setup, take_devices_for_good(run), "firmware does not let go of a device"));
    return OK;
}

enum error setup_replan(struct setup *setup, struct options *options, struct message *problem)
{
    TRY(check_cpu(options, problem));
    choose_seed(options);
    setup->run.options = setup->request.options = &options->tests;
    TRY(plan_build(&setup->run.plan, &setup->request, problem));
    return pci_errors_prepare(&setup->run);
}

struct message setup_identity(void)
{
    struct message text = {0};

    message_add(&text, "Plumb " PLUMB_VERSION " " CPU_NAME " build-id=");
    for (size_t i = 0; i < IMAGE_BUILD_ID_BYTES; i++)
        message_add(&text, "%02x", image_build_id[i]);
    return text;
}

void setup_announce(void)
{
    log_note("%s base=0x%" PRIxPTR, setup_identity().text, (uintptr_t)image_start);
}

void setup_describe(const struct setup *setup, const struct arguments *arguments)
{
    const struct run *run = &setup->run;
    char cpu[128];

    request_describe(arguments);
    log_note("machine: %s", setup->platform.name.text[0] ? setup->platform.name.text : "not named");
    log_note("firmware: %s", setup->platform.firmware.text);
    cpu_describe(cpu, sizeof(cpu));
    log_note("CPU: %s; counter at %" PRIu64 " kHz", cpu, clock_hz() / 1000);
    log_note("clock: %s", clock_source().text);
    platform_describe(&setup->platform);
    log_note("run: %s, paging=%s seed=%" PRIu64,
             setup->options.takeover ? "taking over" : "beside firmware", run->format->name,
             run->options->seed);
    for (size_t i = 0; i < run->grant_count; i++) {
        const struct grant *grant = &run->grants[i];

        log_note("grant %zu: " PCI_ADDRESS_FORMAT " BAR %u, 0x%" PRIx64 "+0x%" PRIx64
                 ", at 0x%" PRIx64,
                 i + 1, PCI_ADDRESS_ARGS(grant->function->address), grant->bar, grant->offset,
                 grant->range.bytes, grant->range.base.value);
    }
    for (size_t i = 0; i < run->device_count; i++)
        log_note("device: " PCI_ADDRESS_FORMAT " for the %s driver, with registers in BAR %u",
                 PCI_ADDRESS_ARGS(run->devices[i].function->address), run->devices[i].driver->name,
                 run->devices[i].bar);
}
