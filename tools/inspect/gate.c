#include "tools/inspect/gate.h"

#include <stdlib.h>

#include "drivers/edu/edu.h"
#include "drivers/mlx5/mlx5.h"
#include "drivers/nvme/nvme.h"
#include "drivers/pci/tree.h"
#include "tools/inspect/report.h"

#define LEAST_BAR_BYTES (4 * KIB)

/* Makes the linker take these drivers from the archive, so that they register. */
static void (*const linked_drivers[])(void) __attribute__((used)) = {
    (void (*)(void))edu_open, (void (*)(void))mlx5_open, (void (*)(void))nvme_open};

static const struct uart_spec no_console;

static struct driver_list drivers(void)
{
    return (struct driver_list){__start_plumb_drivers,
                                (size_t)(__stop_plumb_drivers - __start_plumb_drivers)};
}

static uint64_t end_in(unsigned bar, struct pci_bar_area area)
{
    return area.bar == bar ? area.offset + area.bytes : 0;
}

/*
 * A size for a BAR: the least that holds its MSI-X structures and the requests, as far as its
 * alignment allows.
 */
static uint64_t assume_size(const struct gate *gate, const struct pci_function *function,
                            unsigned bar)
{
    uint64_t address = function->bars[bar].bus_address, needed = LEAST_BAR_BYTES;
    struct pci_msix_areas msix;

    if (pci_msix_areas(function, &msix) == OK)
        needed = max_u64(needed, max_u64(end_in(bar, msix.table), end_in(bar, msix.pba)));
    for (size_t i = 0; i < gate->requests.bar_count; i++) {
        const struct grant_request *request = &gate->requests.bars[i];

        if (request->bar == bar && pci_selects(&request->device, function))
            needed = max_u64(needed, request->offset + request->bytes);
    }

    uint64_t most = address & -address;
    return needed >= most ? most : BIT(bits_to_hold(needed - 1));
}

static void assume_sizes(const struct gate *gate, struct pci_function *function)
{
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        struct pci_bar *bar = &function->bars[i];

        if (bar->kind != PCI_BAR_IO && bar->bus_address && !bar->cpu.bytes)
            bar->cpu = (struct phys_range){paddr(bar->bus_address), assume_size(gate, function, i)};
    }
}

enum error gate_open(struct gate *gate, const struct platform *platform,
                     struct gate_requests requests, struct message *refusal)
{
    size_t count = platform->function_count;
    struct pci_function *functions = calloc(count + 1, sizeof(*functions));

    *gate = (struct gate){platform,
                          {.functions = functions, .function_count = count},
                          requests,
                          calloc(requests.bar_count + 1, sizeof(*gate->grants)),
                          calloc(requests.device_count + 1, sizeof(*gate->devices))};
    if (!functions || !gate->grants || !gate->devices)
        return ERR_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        functions[i] = platform->functions[i];
        assume_sizes(gate, &functions[i]);
    }
    pci_functions_link(functions, count);
    TRY(grant_resolve(&gate->assumed, &no_console, requests.bars, requests.bar_count, gate->grants,
                      refusal));
    return grant_resolve_devices(&gate->assumed, &no_console, drivers(), requests.devices,
                                 requests.device_count, gate->devices, refusal);
}

void gate_close(struct gate *gate)
{
    free(gate->assumed.functions);
    free(gate->grants);
    free(gate->devices);
}

/* Opens an object. */
static void report_bar(const struct gate *gate, struct output *output,
                       const struct pci_function *function, unsigned bar)
{
    uint64_t bytes =
        gate->recorded->functions[function - gate->assumed.functions].bars[bar].cpu.bytes;

    output_open_object(output, NULL);
    report_address(output, function);
    output_decimal(output, "bar", bar);
    if (bytes)
        output_hex(output, "bar_bytes", bytes);
    else
        output_null(output, "bar_bytes");
}

/* Closes it. */
static void report_verdict(struct output *output, enum error error, const struct message *refusal)
{
    output_bool(output, "allowed", error == OK);
    if (error != OK)
        output_string(output, "reason", refusal->text);
    output_close(output);
}

static void judge_bars(const struct gate *gate, struct output *output,
                       const struct pci_function *function)
{
    for (unsigned bar = 0; bar < PCI_BAR_COUNT; bar++) {
        const struct grant_request request = {.bar = bar, .whole_bar = true};
        struct grant grant = {.function = function};
        struct message refusal = {0};

        if (function->bars[bar].kind == PCI_BAR_NONE)
            continue;
        report_bar(gate, output, function, bar);
        report_verdict(output, grant_judge(&gate->assumed, &no_console, &request, &grant, &refusal),
                       &refusal);
    }
}

static void judge_device(const struct gate *gate, struct output *output,
                         const struct pci_function *function)
{
    struct device_grant grant = {.function = function};
    struct message refusal = {0};
    enum error error = grant_judge_device(&gate->assumed, &no_console, drivers(),
                                          &(struct device_request){0}, &grant, &refusal);

    if (!grant.driver)
        return;
    report_bar(gate, output, function, grant.bar);
    output_string(output, "driver", grant.driver->name);
    report_verdict(output, error, &refusal);
}

static void report_grants(const struct gate *gate, struct output *output)
{
    output_open_list(output, "grants");
    for (size_t i = 0; i < gate->requests.bar_count; i++) {
        const struct grant *grant = &gate->grants[i];
        const struct grant_request *request = &gate->requests.bars[i];

        report_bar(gate, output, grant->function, grant->bar);
        if (!request->whole_bar) {
            output_hex(output, "offset", grant->offset);
            output_hex(output, "bytes", grant->range.bytes);
        }
        output_close(output);
    }
    for (size_t i = 0; i < gate->requests.device_count; i++) {
        report_bar(gate, output, gate->devices[i].function, gate->devices[i].bar);
        output_string(output, "driver", gate->devices[i].driver->name);
        output_close(output);
    }
    output_close(output);
}

void gate_report(const struct gate *gate, struct output *output)
{
    output_open_list(output, "gate");
    for (size_t i = 0; i < gate->assumed.function_count; i++)
        judge_bars(gate, output, &gate->assumed.functions[i]);
    output_close(output);

    output_open_list(output, "drivers");
    for (size_t i = 0; i < gate->assumed.function_count; i++)
        judge_device(gate, output, &gate->assumed.functions[i]);
    output_close(output);

    if (gate->requests.bar_count || gate->requests.device_count)
        report_grants(gate, output);
}
