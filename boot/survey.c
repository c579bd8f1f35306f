#include "boot/survey.h"

#include <stdlib.h>
#include <string.h>

#include "arch/cpu.h"
#include "boot/efi/snapshot.h"
#include "boot/memory.h"
#include "boot/problem.h"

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

static enum error resolve_grants(struct survey *survey, const struct options *options,
                                 struct message *problem)
{
    struct grants *grants = &survey->grants;
    const struct uart_spec *uart = &survey->console.uart;
    struct driver_list drivers = {__start_plumb_drivers,
                                  (size_t)(__stop_plumb_drivers - __start_plumb_drivers)};

    *grants = (struct grants){
        .bars = calloc(options->bar_count + 1, sizeof(*grants->bars)),
        .bar_count = options->bar_count,
        .devices = calloc(options->device_count + 1, sizeof(*grants->devices)),
        .device_count = options->device_count,
    };
    if (!grants->bars || !grants->devices)
        return problem_in(problem, "cannot record the grants", ERR_NO_MEMORY);
    if (grant_resolve(&survey->platform, uart, options->bars, grants->bar_count, grants->bars,
                      problem) != OK ||
        grant_resolve_devices(&survey->platform, uart, drivers, options->devices,
                              grants->device_count, grants->devices, problem) != OK)
        return ERR_INVALID;
    return OK;
}

enum error survey_take(struct survey *survey, const struct options *options, bool probe_uart,
                       struct message *problem)
{
    struct platform *platform = &survey->platform;

    TRY(problem_in(problem, "cannot read the memory map", efi_take_snapshot(platform)));
    TRY(detect_cpu(&platform->machine, problem));
    TRY(exclude_ram(&platform->memory, options, problem));
    memory_drop_unmappable(platform);
    if (console_choose(&options->console, platform, probe_uart, &survey->console, problem) != OK)
        return ERR_INVALID;
    if (options->e2h_given)
        TRY(problem_with(problem, "--e2h=", options->e2h ? "on" : "off",
                         cpu_choose_e2h(options->e2h)));
    TRY(choose_formats(survey, options->paging, problem));
    return resolve_grants(survey, options, problem);
}
