#include "tests/harness/pci_errors.h"

#include "drivers/gate/counters.h"
#include "drivers/pcibus/config.h"
#include "drivers/pcibus/watch.h"
#include "tests/harness/test.h"

static struct pci_watch watch;
static bool provoked;

static bool is_named(const struct run *run, const struct pci_function *function)
{
    for (size_t i = 0; i < run->grants.bar_count; i++) {
        if (run->grants.bars[i].function == function)
            return true;
    }
    for (size_t i = 0; i < run->grants.device_count; i++) {
        if (run->grants.devices[i].function == function)
            return true;
    }
    for (size_t i = 0; i < run->grants.counter_count; i++) {
        if (run->grants.counters[i].place.function == function)
            return true;
    }
    for (size_t i = 0; i < run->options->expectation_count; i++) {
        if (pci_selects(&run->options->expectations[i].device, function))
            return true;
    }
    return false;
}

enum error pci_errors_prepare(const struct run *run)
{
    const struct platform *platform = run->platform;

    pci_watch_free(&watch);
    watch = (struct pci_watch){.platform = platform};
    for (size_t i = 0; i < platform->function_count; i++) {
        if (is_named(run, &platform->functions[i]))
            TRY(pci_watch_add_path(&watch, &platform->functions[i]));
    }
    return OK;
}

static struct message address_of(const struct pci_function *function)
{
    struct message text = {0};

    message_add(&text, PCI_ADDRESS_FORMAT, PCI_ADDRESS_ARGS(function->address));
    return text;
}

void pci_errors_announce(void)
{
    for (size_t i = 0; i < watch.count; i++) {
        const struct pci_function *function = watch.watched[i].function;
        const char *route = pci_config_route(watch.platform, function);
        size_t aer = watch.watched[i].layout.offsets[PCI_ERRORS_CORRECTABLE];

        if (!route)
            test_warn(address_of(function).text, "unwatched", "nothing reaches its error status");
        else
            log_note("watching " PCI_ADDRESS_FORMAT " for errors through %s, %s AER",
                     PCI_ADDRESS_ARGS(function->address), route,
                     aer && pci_config_reaches(watch.platform, function, aer) ? "with" : "without");
    }
}

static void warn(const struct pci_function *function, const char *news, bool is_benign)
{
    (void)is_benign;
    test_warn(address_of(function).text, "errors", "before this test, it %s", news);
}

static void judge(const struct pci_function *function, const char *news, bool is_benign)
{
    struct message address = address_of(function);

    if (provoked)
        test_warn(address.text, "errors", "with requests refused on purpose, it %s", news);
    else if (is_benign)
        test_warn(address.text, "errors",
                  "during this test, it %s; that was corrected or is masked", news);
    else
        test_fail("during this test, %s %s", address.text, news);
}

void test_provoke_pci_errors(void)
{
    provoked = true;
}

void pci_errors_before_test(void *unused)
{
    (void)unused;
    provoked = false;
    pci_watch_poll(&watch, warn);
}

void pci_errors_after_test(void *unused)
{
    (void)unused;
    pci_watch_poll(&watch, judge);
}
