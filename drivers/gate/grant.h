/* The write gate: the one place that decides which devices Plumb may write to. */
#pragma once

#include "arch/lib/message.h"
#include "drivers/pci/driver.h"
#include "drivers/platform/platform.h"

/* DEVICE as lspci writes it: [SSSS:]BB:DD.F or VVVV:DDDD. */
struct pci_selector {
    bool by_id;
    struct pci_address address;
    uint16_t vendor_id;
    uint16_t device_id;
};

/* One --bar=DEVICE/N[@OFFSET+LENGTH][:force], as typed. */
struct grant_request {
    const char *text;
    struct pci_selector device;
    unsigned bar;
    bool whole_bar;
    uint64_t offset;
    uint64_t bytes;
    bool forced; /* past pci_denylisted(), and past nothing else */
};

/* Part of a BAR that the operator gave up as scratch, and that the gate accepted. */
struct grant {
    const struct pci_function *function;
    unsigned bar;
    uint64_t offset;
    struct phys_range range;
    bool forced;
};

/* Reads a DEVICE and moves the cursor past it. ERR_MALFORMED or ERR_RANGE if there is none. */
enum error pci_selector_scan(const char **cursor, struct pci_selector *selector);

bool pci_selects(const struct pci_selector *selector, const struct pci_function *function);

/* Parses the value of --bar, which the request goes on pointing to. Errors are as above. */
enum error grant_parse(const char *text, struct grant_request *request);

/*
 * The gate. Fills grants[0..count), or returns ERR_DENIED with the reason for the first refusal,
 * and then none of them may be used. `console` is the UART in use, which may be of kind UART_NONE.
 * Offsets and lengths need no alignment: the mapper skips what does not fit its pages.
 */
enum error grant_resolve(const struct platform *platform, const struct uart_spec *console,
                         const struct grant_request *requests, size_t count, struct grant *grants,
                         struct message *refusal);

/* Its verdict on one request by itself, for the function that `grant` already names. */
enum error grant_judge(const struct platform *platform, const struct uart_spec *console,
                       const struct grant_request *request, struct grant *grant,
                       struct message *refusal);

/*
 * The gate's check for an NVMe drive's persistent memory. It passes a drive that does not decode
 * its registers, so whoever turns decoding on asks again.
 */
enum error grant_check_persistence(const struct grant *grant, struct message *refusal);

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

/* The gate for --net, which may have the NIC that booted the machine, but shares with no test. */
enum error grant_check_nic(const struct platform *platform, const struct uart_spec *console,
                           const struct pci_function *function, struct other_grants others,
                           struct message *refusal);
