/* Which UART carries the log after a takeover. */
#pragma once

#include "drivers/gate/grant.h"

/* The value of --console. */
struct console_request {
    const char *text;      /* NULL if it was not given */
    struct uart_spec uart; /* of kind UART_NONE for "none"; on PCI, without its address */

    bool on_pci;
    struct pci_selector device;
    unsigned bar;
    uint64_t offset;
};

/*
 * Takes what uart_parse() does, with its errors, and pci:DEVICE[/N][@OFFSET][,stride=N][,width=N].
 * The request goes on pointing to the text.
 */
enum error console_parse(const char *text, struct console_request *request);

struct console_choice {
    struct uart_spec uart;               /* of kind UART_NONE if there is none */
    const struct pci_function *function; /* only if it was asked for by one */
};

/*
 * The request, else what firmware's tables name, else with `probe` a legacy port that answers.
 * ERR_DENIED, with the reason, if the request names no UART.
 */
MUST_CHECK enum error console_choose(const struct console_request *request,
                                     const struct platform *platform, bool probe,
                                     struct console_choice *choice, struct message *refusal);

/* Has firmware turn on decoding for a UART on PCI, and in the bridges above it, for good. */
MUST_CHECK enum error console_enable(const struct console_choice *choice);
