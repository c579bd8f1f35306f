/* Polled output and input through a 16550 or PL011, with the line settings that firmware left. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"
#include "arch/lib/message.h"
#include "drivers/console/log.h"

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

struct uart {
    struct log_sink sink; /* ready for log_add_sink() after uart_open() */
    struct uart_spec spec;
    bool has_lost_input; /* by an overrun, or in a damaged byte; the reader clears it */
    int held_key;        /* for keys_read_uart() */
};

/*
 * Parses the value of --console: none, io:PORT, mmio:ADDRESS[,stride=N][,width=N] or
 * pl011:ADDRESS. ERR_MALFORMED, ERR_RANGE or ERR_ALIGNMENT for a bad one; ERR_UNSUPPORTED for a
 * port on a CPU that has none.
 */
enum error uart_parse(const char *text, struct uart_spec *spec);

/* Parses [,stride=N][,width=N], and makes the spec a 16550 with that layout. */
enum error uart_parse_layout(const char *text, struct uart_spec *spec);

/* Whether a UART can be accessed as described. Errors are those of uart_parse(). */
enum error uart_check(const struct uart_spec *spec);

/* The size of the UART's block of registers. */
uint64_t uart_bytes(const struct uart_spec *spec);

/* One line, such as "16550 at port 0x3f8, from SPCR". */
struct message uart_describe(const struct uart_spec *spec);

/* The registers that must be mapped as device memory. No bytes for a port or for UART_NONE. */
struct phys_range uart_registers(const struct uart_spec *spec);

/* Looks for a 16550 at the PC's four legacy ports. ERR_NOT_FOUND also if the CPU has no ports. */
enum error uart_probe_legacy(struct uart_spec *spec);

/*
 * Prepares the sink, and touches no register. ERR_NOT_FOUND for UART_NONE; otherwise, errors are
 * those of uart_parse().
 */
enum error uart_open(struct uart *uart, const struct uart_spec *spec);

/* Takes a byte that has arrived intact, if there is one. It never waits. */
bool uart_receive(struct uart *uart, char *byte);

/* Waits until the last byte has left the wire, which a reset would cut short. */
enum error uart_drain(struct uart *uart);
