#include "boot/survey.h"

#include <stdlib.h>
#include <string.h>

#include "arch/cpu.h"
#include "boot/efi/snapshot.h"
#include "boot/memory.h"
#include "boot/problem.h"
#include "drivers/console/log.h"
#include "drivers/gate/setup.h"
#include "drivers/pcibus/efi_pci.h"
#include "drivers/pcibus/scan.h"

static enum error detect_cpu(const struct machine *machine, struct message *problem)
{
    struct message step = {0};
    const char *why = "";
    enum error error = cpu_detect(machine, &why);

    message_add(&step, "Plumb cannot run on this CPU: %s", error == OK ? "" : why);
    return problem_in(problem, step.text, error);
}

static enum error exclude_ram(struct memmap *map, const struct options *options,
                              struct message *problem)
{
    enum error error = memory_exclude(map, options->excluded, options->excluded_count, problem);

    if (!options->all_ram)
        memory_stay_low(map);
    return error == ERR_DENIED ? ERR_INVALID : problem_in(problem, "cannot exclude RAM", error);
}

/* Narrows the CPU's formats to the one that --paging names. */
static enum error choose_formats(struct survey *survey, const char *wanted, struct message *problem)
{
    const struct paging_format **formats = survey->formats;

    survey->format_count = mmu_formats(formats);
    if (!wanted)
        return OK;
    for (size_t i = 0; i < survey->format_count; i++) {
        if (strcmp(formats[i]->name, wanted) == 0) {
            formats[0] = formats[i];
            survey->format_count = 1;
            return OK;
        }
    }
    message_start(problem, "--paging=", wanted);
    message_add(problem, "this CPU has ");
    for (size_t i = 0; i < survey->format_count; i++)
        message_add(problem, "%s%s", i ? ", " : "only ", formats[i]->name);
    return ERR_INVALID;
}

static enum error scan_for(struct platform *platform, const struct pci_selector *selector)
{
    return selector->by_id ? OK : pci_scan_for(platform, selector->address);
}

static enum error scan_ecam(struct platform *platform, const struct options *options)
{
    TRY(pci_scan(platform, efi_pci_is_offered(platform)));
    for (size_t i = 0; i < options->bar_count; i++)
        TRY(scan_for(platform, &options->bars[i].device));
    for (size_t i = 0; i < options->device_count; i++)
        TRY(scan_for(platform, &options->devices[i].device));
    for (size_t i = 0; i < options->counter_count; i++)
        TRY(scan_for(platform, &options->counters[i].place.device));
    for (size_t i = 0; i < options->tests.expectation_count; i++)
        TRY(scan_for(platform, &options->tests.expectations[i].device));
    efi_pci_suspect_volumes(platform);
    return OK;
}

static enum error assign_pci(struct platform *platform, const struct options *options)
{
    if (options->tests.dry_run || options->list) {
        log_note("--assign-pci: nothing is numbered or placed, since this run must not write");
        return OK;
    }
    return grant_assign_pci(platform,
                            (struct other_grants){options->bars, options->bar_count,
                                                  options->devices, options->device_count});
}

static enum error judge_grants(struct survey *survey, const struct options *options,
                               struct message *problem)
{
    struct grants *grants = &survey->grants;
    const struct uart_spec *uart = &survey->console.uart;
    struct driver_list drivers = {__start_plumb_drivers,
                                  (size_t)(__stop_plumb_drivers - __start_plumb_drivers)};

    if (grant_resolve(&survey->platform, uart, options->bars, grants->bar_count, grants->bars,
                      problem) != OK ||
        grant_resolve_devices(&survey->platform, uart, drivers, options->devices,
                              grants->device_count, grants->devices, problem) != OK ||
        grant_resolve_counters(&survey->platform, uart, options->counters, grants, problem) != OK)
        return ERR_INVALID;
    return OK;
}

static enum error resolve_grants(struct survey *survey, const struct options *options,
                                 struct message *problem)
{
    struct grants *grants = &survey->grants;

    *grants = (struct grants){
        .bars = calloc(options->bar_count + 1, sizeof(*grants->bars)),
        .bar_count = options->bar_count,
        .devices = calloc(options->device_count + 1, sizeof(*grants->devices)),
        .device_count = options->device_count,
        .counters = calloc(options->counter_count + 1, sizeof(*grants->counters)),
        .counter_count = options->counter_count,
    };
    if (!grants->bars || !grants->devices || !grants->counters)
        return problem_in(problem, "cannot record the grants", ERR_NO_MEMORY);
    return judge_grants(survey, options, problem);
}

enum error survey_take(struct survey *survey, const struct options *options, bool probe_uart,
                       struct message *problem)
{
    struct platform *platform = &survey->platform;

    TRY(problem_in(problem, "cannot read the memory map", efi_take_snapshot(platform)));
    TRY(detect_cpu(&platform->machine, problem));
    TRY(exclude_ram(&platform->memory, options, problem));
    memory_drop_unmappable(platform);
    if (options->e2h_given)
        TRY(problem_with(problem, "--e2h=", options->e2h ? "on" : "off",
                         cpu_choose_e2h(options->e2h)));
    TRY(choose_formats(survey, options->paging, problem));
    TRY(problem_in(problem, "cannot list the PCI functions", scan_ecam(platform, options)));
    if (options->assign_pci)
        TRY(problem_in(problem, "--assign-pci cannot finish", assign_pci(platform, options)));
    if (console_choose(&options->console, platform, probe_uart, &survey->console, problem) != OK)
        return ERR_INVALID;
    return resolve_grants(survey, options, problem);
}

enum error survey_size_grants(struct survey *survey, const struct options *options,
                              struct message *problem)
{
    const struct grants *grants = &survey->grants;
    enum error error = OK;

    for (size_t i = 0; i < grants->bar_count && error == OK; i++)
        error = grant_size_bars(&survey->platform, grants->bars[i].function);
    for (size_t i = 0; i < grants->device_count && error == OK; i++) {
        if (grants->devices[i].driver != &grant_port_driver)
            error = grant_size_bars(&survey->platform, grants->devices[i].function);
    }
    for (size_t i = 0; i < grants->counter_count && error == OK; i++)
        error = grant_size_bars(&survey->platform, grants->counters[i].place.function);
    TRY(problem_in(problem, "cannot size a granted function", error));
    return judge_grants(survey, options, problem);
}

enum error survey_regrant(struct survey *survey, const struct options *options,
                          struct message *problem)
{
    struct grants old = survey->grants;
    enum error error = resolve_grants(survey, options, problem);

    if (error == OK && !options->tests.dry_run)
        error = survey_size_grants(survey, options, problem);

    struct grants unused = error == OK ? old : survey->grants;
    if (error != OK)
        survey->grants = old;
    free(unused.bars);
    free(unused.devices);
    free(unused.counters);
    return error;
}
