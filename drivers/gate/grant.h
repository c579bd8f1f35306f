/* The write gate: the one place that decides which devices Plumb may write to. */
#pragma once

#include "arch/lib/message.h"
#include "drivers/pci/driver.h"
#include "drivers/pci/selector.h"
#include "drivers/platform/platform.h"

/* One --bar=DEVICE/N[@OFFSET+LENGTH][:memory|:force][:write-only], as typed. */
struct grant_request {
    const char *text;
    struct pci_selector device;
    unsigned bar;
    bool whole_bar;
    uint64_t offset;
    uint64_t bytes;
    bool forced;    /* past pci_denylisted() and the prefetchable bit, and past nothing else */
    bool is_memory; /* past the prefetchable bit alone */
    bool is_write_only;
};

/* Part of a BAR that the operator gave up as scratch, and that the gate accepted. */
struct grant {
    const struct pci_function *function;
    unsigned bar;
    uint64_t offset;
    struct phys_range range;
    bool forced;
    bool is_write_only; /* tests must not read it */

    /* See drivers/gate/counters.h. What counts its writes may be NULL. */
    const struct counter_grant *counter;
    const struct pci_function *port;
    uint64_t spared_bytes; /* were cut off the range, to keep it clear of a counter */
};

/* Parses the value of --bar, which must outlive the request. ERR_MALFORMED or ERR_RANGE. */
enum error grant_parse(const char *text, struct grant_request *request);

/*
 * The gate. Fills grants[0..count), or returns ERR_DENIED with the reason for the first refusal,
 * and then none of them may be used. `console` is the UART in use, which may be of kind UART_NONE.
 * Offsets and lengths need no alignment: the mapper skips what does not fit its pages.
 */
enum error grant_resolve(const struct platform *platform, const struct uart_spec *console,
                         const struct grant_request *requests, size_t count, struct grant *grants,
                         struct message *refusal);

/* Judges one request by itself, for the function that `grant` already names. */
enum error grant_judge(const struct platform *platform, const struct uart_spec *console,
                       const struct grant_request *request, struct grant *grant,
                       struct message *refusal);

/* The same for a register that is only read, which no denylist or MSI-X table forbids. */
enum error grant_judge_register(const struct platform *platform, const struct uart_spec *console,
                                const struct grant_request *request, struct grant *grant,
                                struct message *refusal);

/* As in "0000:03:00.0 BAR 2, 0x0+0x10000, at 0x8000000000". */
struct message grant_describe(const struct grant *grant);

/*
 * Turns on memory decoding for the granted function, which writes its configuration space and needs
 * boot services. Returns ERR_DENIED, with a note, if the device then shows that the BAR is an NVMe
 * drive's persistent memory.
 */
MUST_CHECK enum error grant_enable(const struct grant *grant);

/* The gate's check of MSI-X structures alone, for a window that a driver vouches for. */
enum error grant_check_msix(const struct grant *grant, struct message *refusal);

/* One --device=DEVICE or --bind=DEVICE/N:DRIVER, as typed. */
struct device_request {
    const char *text;
    struct pci_selector device;
    unsigned bar;
    const char *driver; /* NULL for --device */
};

/* A function that the operator gave to one of Plumb's drivers, and that the gate accepted. */
struct device_grant {
    const struct pci_function *function;
    const struct pci_driver *driver;
    unsigned bar;     /* with the registers */
    unsigned ordinal; /* among that driver's devices, from 0 */
};

/* Stands for the driver of a root port that is granted for its counters. Firmware keeps the port.
 */
extern const struct pci_driver grant_port_driver;

/* All that the gate accepted for one boot. */
struct grants {
    struct grant *bars;
    size_t bar_count;
    struct device_grant *devices;
    size_t device_count;
    struct counter_grant *counters;
    size_t counter_count;
};

struct driver_list {
    const struct pci_driver *const *drivers;
    size_t count;
};

/* As grant_parse(), grant_resolve() and grant_judge(). */
enum error grant_parse_device(const char *text, bool binding, struct device_request *request);
enum error grant_resolve_devices(const struct platform *platform, const struct uart_spec *console,
                                 struct driver_list drivers, const struct device_request *requests,
                                 size_t count, struct device_grant *grants,
                                 struct message *refusal);
enum error grant_judge_device(const struct platform *platform, const struct uart_spec *console,
                              struct driver_list drivers, const struct device_request *request,
                              struct device_grant *grant, struct message *refusal);

/* The one function that the selector matches, or ERR_DENIED with the reason added. */
enum error grant_find(const struct platform *platform, const struct pci_selector *selector,
                      const struct pci_function **found, struct message *refusal);

struct other_grants {
    const struct grant_request *bars;
    size_t bar_count;
    const struct device_request *devices;
    size_t device_count;
};

/* Judges the NIC for --net. It may be the one that booted the machine, but no test may have it. */
enum error grant_check_nic(const struct platform *platform, const struct uart_spec *console,
                           const struct pci_function *function, struct other_grants others,
                           struct message *refusal);
