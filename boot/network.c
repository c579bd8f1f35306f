#include "boot/network.h"

#include <string.h>

#include "arch/clock.h"
#include "arch/lib/random.h"
#include "arch/trap.h"
#include "boot/efi/services.h"
#include "boot/efi/snapshot.h"
#include "drivers/console/log.h"
#include "drivers/efi/efi.h"
#include "drivers/gate/setup.h"
#include "drivers/net/net.h"
#include "drivers/net/report.h"

static struct {
    const struct nic_backend *backend;
    const struct options *options; /* NULL without --net */
    const struct platform *platform;
    struct nic_choice choice;
    bool chosen;
    bool refused;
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

static enum error choose(const struct nic_backend *backend, const struct options *options,
                         const struct platform *platform, const struct uart_spec *console,
                         struct message *refusal)
{
    enum error error =
        nic_choose(options, platform, console, backend->drives, &network.choice, refusal);

    network.backend = backend;
    network.options = options;
    network.platform = platform;
    network.chosen = error == OK;
    network.entropy = gather_entropy();
    return error;
}

enum error network_prepare(const struct nic_backend *backend, const struct options *options,
                           const struct survey *survey, struct mm_layout *layout,
                           struct message *problem)
{
    struct message refusal = {0};

    if (!options->net.enabled)
        return OK;
    if (choose(backend, options, &survey->platform, &survey->console.uart, &refusal) ==
        ERR_DENIED) {
        *problem = refusal;
        network.refused = true;
        return ERR_INVALID;
    }
    if (network.chosen && backend->map && !options->tests.dry_run) {
        enum error error = grant_size_bars(&survey->platform, network.choice.function);

        if (error == OK)
            error = backend->map(&network.choice, layout);
        if (error != OK)
            log_note("net: cannot map the NIC's registers: %s", error_text(error));
        network.chosen = error == OK;
    }
    return OK;
}

const char *network_shortfall(void)
{
    static struct message text;

    if (!network.options || network.chosen)
        return NULL;
    message_add(&text, "--net: there is no free NIC that %s has a driver for",
                network.backend->owner);
    return text.text;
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
    network.sink.backlog = report_flush();
}

/* New lines are the cue to poll: the log is never flushed in a timed region. */
static enum error on_new_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    (void)sink;
    (void)text;
    (void)bytes;
    return guard(flush_reports);
}

/* The NIC's statistics stay out of the log, as sending each such line would change them again. */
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
    enum error error = network.backend->open(&network.choice, network.platform, &nic);

    (void)argument;
    if (error != OK) {
        log_note("net: the network stays off: cannot start the NIC: %s", error_text(error));
        return;
    }
    nic->stats = statistics();
    net_open(nic, &network.options->net, network.entropy, network.in_world ? cpu_pause : NULL);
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
    bool dry_run = network.options->tests.dry_run;
    struct message place = {0};

    if (!network.chosen) {
        log_note("net: the network stays off: there is no free NIC that %s has a driver for",
                 network.backend->owner);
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

void network_start(void)
{
    network.in_world = true;
    if (network.options)
        start();
}

void network_start_for_refusal(const struct nic_backend *backend, const struct options *options,
                               const struct survey *survey)
{
    static struct platform own_snapshot;
    const struct net_settings *settings = &options->net;
    const struct platform *platform =
        survey->platform.memory.ram_count ? &survey->platform : &own_snapshot;
    struct message refusal = {0};

    if (!settings->enabled || settings->unsound || network.refused || !settings->report_count ||
        options->list)
        return;

    enum error error = platform == &own_snapshot ? efi_take_snapshot(&own_snapshot) : OK;
    if (error == OK)
        error = clock_init(efi_stall_us);
    if (error == OK &&
        choose(backend, options, platform, &survey->console.uart, &refusal) != ERR_DENIED)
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
    if (network.backend->close)
        error = error_first(error, network.backend->close());
    if (error != OK)
        log_note("net: cannot close the network: %s", error_text(error));
}
