/* The write gate: the one place that decides which device memory Plumb may write. */
#pragma once

#include "arch/message.h"
#include "drivers/pci/pci.h"
#include "drivers/platform/platform.h"

/* DEVICE as lspci writes it: [SSSS:]BB:DD.F or VVVV:DDDD. */
struct pci_selector {
    bool by_id;
    struct pci_address address;
    uint16_t vendor_id;
    uint16_t device_id;
};

/* One --bar=DEVICE/N[@OFFSET+LENGTH], as typed. */
struct grant_request {
    const char *text;
    struct pci_selector device;
    unsigned bar;
    bool whole_bar;
    uint64_t offset;
    uint64_t bytes;
};

/* Part of a BAR that the operator gave up as scratch, and that the gate accepted. */
struct grant {
    const struct pci_function *function;
    unsigned bar;
    uint64_t offset;
    struct phys_range range;
};

/* Reads a DEVICE and moves the cursor past it. ERR_MALFORMED or ERR_RANGE if there is none. */
enum error pci_selector_scan(const char **cursor, struct pci_selector *selector);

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
