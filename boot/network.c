#include "boot/network.h"

#include <string.h>

#include "arch/clock.h"
#include "arch/lib/random.h"
#include "arch/trap.h"
#include "boot/efi/services.h"
#include "boot/efi/snapshot.h"
#include "boot/nic_choice.h"
#include "drivers/console/log.h"
#include "drivers/device/device.h"
#include "drivers/efi/efi.h"
#include "drivers/net/net.h"
#include "drivers/net/report.h"
#include "drivers/nic/native.h"
#include "mm/live.h"

static struct {
    const struct setup *setup;
    struct nic_choice choice;
    bool chosen;
    const struct pci_driver *native; /* NULL for firmware's */
    struct device_claim claim;
    bool claimed;
    uint64_t entropy;
    bool in_world;
    struct log_sink sink;
} network;

/* The counter alone can repeat from one boot to the next. */
static uint64_t gather_entropy(void)
{
    EFI_TIME now = {0};
    uint64_t date;

    (void)efi_check("GetTime", efi.system->RuntimeServices->GetTime(&now, NULL));
    memcpy(&date, &now, sizeof(date));
    return random_mix(date) + now.Nanosecond + clock_ticks();
}

static bool has_native_driver(const struct pci_function *function)
{
    return native_driver_for(function) != NULL;
}

static enum error choose(const struct setup *setup, bool native, struct message *refusal)
{
    enum error error = nic_choose(&setup->options, &setup->platform, &setup->console.uart,
                                  native ? has_native_driver : NULL, &network.choice, refusal);

    network.setup = setup;
    network.chosen = error == OK;
    network.native = network.chosen && native ? native_driver_for(network.choice.function) : NULL;
    network.entropy = gather_entropy();
    return error;
}

/*
 * In the identity map, which outlasts each test and each paging format. Firmware's driver is left
 * for ExitBootServices to stop: after a PXE boot, edk2 cannot disconnect it.
 */
static enum error map_registers(struct mm_layout *layout, const struct pci_function *function)
{
    for (size_t i = 0; i < PCI_BAR_COUNT; i++) {
        if (function->bars[i].kind != PCI_BAR_IO && function->bars[i].cpu.bytes)
            TRY(mm_layout_add(layout, MM_REGION_DEVICE, function->bars[i].cpu));
    }
    return OK;
}

enum error network_prepare(struct setup *setup)
{
    struct message refusal = {0};

    if (!setup->options.net.enabled)
        return OK;
    if (choose(setup, setup->options.takeover, &refusal) == ERR_DENIED) {
        setup->problem = refusal;
        setup->usage_error = true;
        setup->options.net.unsound = true;
        return ERR_INVALID;
    }
    if (network.native && !setup->options.tests.dry_run) {
        enum error error = map_registers(&setup->run.layout, network.choice.function);

        if (error != OK)
            log_note("net: cannot map the NIC's registers: %s", error_text(error));
        network.chosen = error == OK;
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

static enum error open_native(struct nic **nic)
{
    static struct device_grant grant;

    if (!mm_active())
        return ERR_UNMAPPED;
    grant = (struct device_grant){
        .function = network.choice.function, .driver = network.native, .bar = network.native->bar};
    network.claimed = true;
    TRY(device_take(&network.claim, &network.setup->platform, &grant));
    network.claim.device.map = find_registers;
    return network.native->open_nic(&network.claim.device, nic);
}

/* A NIC whose registers fault must not take the run with it. */
static enum error guard(cpu_function *function)
{
    struct fault fault;
    char cause[128];

    if (!network.in_world) {
        function(NULL);
        return OK;
    }

    enum error error = cpu_probe(function, NULL, &fault);
    if (error == ERR_FAULT) {
        fault_describe(&fault, cause, sizeof(cause));
        log_note("net: %s", cause);
    }
    return error;
}

static void flush_reports(void *argument)
{
    (void)argument;
    report_flush();
}

/* New lines are the cue to poll: the log is never flushed in a timed region. */
static enum error on_new_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    (void)sink;
    (void)text;
    (void)bytes;
    return guard(flush_reports);
}

/* Unlogged, since each line about the NIC's work would give it more. */
static struct stats_shard *statistics(void)
{
    struct stats_source *source = network.in_world ? stats_source("net") : NULL;

    if (!source)
        return NULL;
    source->unlogged = true;
    return stats_local(source);
}

static void open_network(void *argument)
{
    struct nic *nic;
    enum error error =
        network.native ? open_native(&nic) : efi_snp_open(&network.choice.port, &nic);

    (void)argument;
    if (error != OK) {
        log_note("net: the network stays off: cannot start the NIC: %s", error_text(error));
        return;
    }
    nic->stats = statistics();
    net_open(nic, &network.setup->options.net, network.entropy,
             network.in_world ? cpu_pause : NULL);
    /* Someone at the console should see what the wait is for. */
    log_flush();
    net_wait_until_up();
    report_open();
    network.sink = (struct log_sink){.name = "the network", .write = on_new_lines};
    log_add_sink(&network.sink);
}

static void start(void)
{
    const struct pci_function *function = network.choice.function;
    bool dry_run = network.setup->options.tests.dry_run;
    struct message place = {0};

    if (!network.chosen) {
        log_note("net: the network stays off: there is no free NIC that %s has a driver for",
                 efi.boot ? "firmware" : "Plumb");
        return;
    }
    if (function)
        message_add(&place, PCI_ADDRESS_FORMAT, PCI_ADDRESS_ARGS(function->address));
    else
        message_add(&place, MAC_FORMAT, MAC_ARGS(network.choice.port.mac));
    log_note("net: %s the NIC at %s", dry_run ? "would take" : "taking", place.text);
    log_flush();

    enum error error = dry_run ? OK : guard(open_network);
    if (error != OK)
        log_note("net: the network stays off: %s", error_text(error));
}

void network_start(struct setup *setup)
{
    network.in_world = true;
    if (setup->options.net.enabled)
        start();
}

void network_start_for_refusal(struct setup *setup)
{
    const struct net_settings *settings = &setup->options.net;
    struct message refusal = {0};

    if (!settings->enabled || settings->unsound || !settings->report_count || setup->options.list)
        return;

    enum error error = setup->platform.memory.ram_count ? OK : efi_take_snapshot(&setup->platform);
    if (error == OK)
        error = clock_init(efi_stall_us);
    /* Firmware is still there, whatever was asked for. */
    if (error == OK && choose(setup, false, &refusal) != ERR_DENIED)
        start();
    else
        log_note("net: the network stays off: %s", error == OK ? refusal.text : error_text(error));
}

static void deliver_reports(void *argument)
{
    (void)argument;
    report_deliver();
}

void network_deliver(void)
{
    log_flush();

    enum error error = guard(deliver_reports);
    if (error != OK)
        log_note("net: cannot deliver the log: %s", error_text(error));
}

static void close_network(void *argument)
{
    (void)argument;
    report_deliver();
    report_close();
    net_close();
}

void network_stop(void)
{
    if (!network.chosen)
        return;
    log_remove_sink(&network.sink);
    /* The verdict reaches the console and the file first, however long delivery takes. */
    log_flush();

    enum error error = guard(close_network);
    if (network.claimed)
        error = error_first(error, device_give_back(&network.claim));
    if (error != OK)
        log_note("net: cannot close the network: %s", error_text(error));
}
