/* Polled output through a 16550 or PL011, with the line settings that firmware left. */
#pragma once

#include "arch/base.h"
#include "arch/error.h"

enum uart_kind {
    UART_NONE,
    UART_16550,
    UART_PL011, /* and its SBSA subset */
};

struct uart_spec {
    enum uart_kind kind;
    bool port_io;          /* the address is an x86 I/O port */
    uint64_t address;      /* a port or a physical address */
    unsigned stride_bytes; /* from one 16550 register to the next */
    unsigned access_bytes; /* the width of one access */
    const char *source;    /* a static string: "SPCR", "DBG2", "device tree", "--console" */
};
