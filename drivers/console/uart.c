#include "drivers/console/uart.h"

#include <inttypes.h>
#include <string.h>

#include "arch/clock.h"
#include "arch/cpu.h"
#include "arch/io.h"
#include "arch/lib/scan.h"

/* PC16550D data sheet, "Summary of Registers". These are indexes, to multiply by the stride. */
#define NS16550_THR 0
#define NS16550_RBR 0
#define NS16550_LCR 3
#define NS16550_LSR 5
#define NS16550_SCR 7
#define NS16550_REGISTERS 8
#define NS16550_LCR_DLAB BIT(7)
#define NS16550_LSR_DR BIT(0)
#define NS16550_LSR_OE BIT(1)
#define NS16550_LSR_BAD_BYTE BITS(4, 2) /* parity, framing or a break */
#define NS16550_LSR_THRE BIT(5)
#define NS16550_LSR_TEMT BIT(6)

/* PL011 Technical Reference Manual (DDI 0183), 3.2. These are byte offsets. */
#define PL011_DR 0x00
#define PL011_FR 0x18
#define PL011_BYTES 0x1000
#define PL011_FR_BUSY BIT(3)
#define PL011_FR_RXFE BIT(4)
#define PL011_DR_BAD_BYTE BITS(10, 8)
#define PL011_DR_OE BIT(11)
#define PL011_FR_TXFF BIT(5)

#define MAX_STRIDE_BYTES 256
#define MAX_ACCESS_BYTES 8

/* Long enough to empty a 256-byte FIFO at 9600 baud three times over. */
#define DRAIN_US 1000000
/* A BMC or a hypervisor can stall the port while its own reader lags. */
#define SEND_US 8000000

static const char option_source[] = "--console";

static bool is_power_of_two(uint64_t value)
{
    return value && is_aligned(value, value);
}

uint64_t uart_bytes(const struct uart_spec *spec)
{
    return spec->kind == UART_PL011 ? PL011_BYTES
                                    : (uint64_t)NS16550_REGISTERS * spec->stride_bytes;
}

enum error uart_check(const struct uart_spec *spec)
{
    unsigned access_bytes = spec->kind == UART_PL011 ? sizeof(uint32_t) : spec->access_bytes;
    uint64_t last_address = spec->port_io ? UINT16_MAX : UINT64_MAX - 1;

    if (spec->port_io && (!CPU_HAS_PORTS || spec->kind != UART_16550))
        return ERR_UNSUPPORTED;
    if (spec->port_io && access_bytes != 1)
        return ERR_RANGE;
    if (spec->kind == UART_16550 &&
        (!is_power_of_two(spec->stride_bytes) || spec->stride_bytes > MAX_STRIDE_BYTES ||
         !is_power_of_two(access_bytes) || access_bytes > MAX_ACCESS_BYTES ||
         access_bytes > spec->stride_bytes))
        return ERR_RANGE;
    if (spec->address == 0 || spec->address > last_address - (uart_bytes(spec) - 1))
        return ERR_RANGE;
    return is_aligned(spec->address, access_bytes) ? OK : ERR_ALIGNMENT;
}

enum error uart_parse_layout(const char *text, struct uart_spec *spec)
{
    uint64_t stride = 0;
    uint64_t width = 0;

    while (scan_literal(&text, ",")) {
        uint64_t *field = scan_literal(&text, "stride=")  ? &stride
                          : scan_literal(&text, "width=") ? &width
                                                          : NULL;
        if (!field)
            return ERR_MALFORMED;
        TRY(scan_number(&text, field));
        if (*field == 0 || *field > MAX_STRIDE_BYTES)
            return ERR_RANGE;
    }
    spec->kind = UART_16550;
    spec->source = option_source;
    spec->stride_bytes = (unsigned)(stride ? stride : max_u64(width, 1));
    spec->access_bytes = (unsigned)(width ? width : min_u64(spec->stride_bytes, sizeof(uint32_t)));
    return *text ? ERR_MALFORMED : OK;
}

enum error uart_parse(const char *text, struct uart_spec *spec)
{
    struct uart_spec parsed = {
        .kind = UART_16550, .stride_bytes = 1, .access_bytes = 1, .source = option_source};

    if (strcmp(text, "none") == 0) {
        *spec = (struct uart_spec){.kind = UART_NONE, .source = option_source};
        return OK;
    }
    if (scan_literal(&text, "io:")) {
        parsed.port_io = true;
    } else if (scan_literal(&text, "pl011:")) {
        parsed.kind = UART_PL011;
        parsed.stride_bytes = parsed.access_bytes = sizeof(uint32_t);
    } else if (!scan_literal(&text, "mmio:")) {
        return ERR_MALFORMED;
    }
    TRY(scan_number(&text, &parsed.address));
    if (parsed.kind == UART_16550 && !parsed.port_io)
        TRY(uart_parse_layout(text, &parsed));
    else if (*text)
        return ERR_MALFORMED;
    TRY(uart_check(&parsed));
    *spec = parsed;
    return OK;
}

struct message uart_describe(const struct uart_spec *spec)
{
    struct message line = {0};

    if (spec->kind == UART_NONE)
        message_add(&line, "none");
    else if (spec->kind == UART_PL011)
        message_add(&line, "PL011 at 0x%" PRIx64, spec->address);
    else if (spec->port_io)
        message_add(&line, "16550 at port 0x%" PRIx64, spec->address);
    else
        message_add(&line, "16550 at 0x%" PRIx64 " (stride %u, width %u)", spec->address,
                    spec->stride_bytes, spec->access_bytes);
    if (spec->source)
        message_add(&line, ", from %s", spec->source);
    return line;
}

struct phys_range uart_registers(const struct uart_spec *spec)
{
    if (spec->kind == UART_NONE || spec->port_io)
        return (struct phys_range){0};
    return (struct phys_range){paddr(spec->address), uart_bytes(spec)};
}

static uint8_t ns16550_read(const struct uart_spec *spec, unsigned index)
{
    uint64_t address = spec->address + (uint64_t)index * spec->stride_bytes;

    if (CPU_HAS_PORTS && spec->port_io)
        return port_read8((uint16_t)address);
    switch (spec->access_bytes) {
    case 1:
        return mmio_read8(vaddr(address));
    case 2:
        return (uint8_t)mmio_read16(vaddr(address));
    case 4:
        return (uint8_t)mmio_read32(vaddr(address));
    default:
        return (uint8_t)mmio_read64(vaddr(address));
    }
}

static void ns16550_write(const struct uart_spec *spec, unsigned index, uint8_t value)
{
    uint64_t address = spec->address + (uint64_t)index * spec->stride_bytes;

    if (CPU_HAS_PORTS && spec->port_io)
        port_write8((uint16_t)address, value);
    else if (spec->access_bytes == 1)
        mmio_write8(vaddr(address), value);
    else if (spec->access_bytes == 2)
        mmio_write16(vaddr(address), value);
    else if (spec->access_bytes == 4)
        mmio_write32(vaddr(address), value);
    else
        mmio_write64(vaddr(address), value);
}

/* An empty port reads as all ones; a 16550 remembers what its scratch register was given. */
static bool ns16550_is_present(const struct uart_spec *spec)
{
    if (ns16550_read(spec, NS16550_LSR) == UINT8_MAX)
        return false;

    uint8_t saved = ns16550_read(spec, NS16550_SCR);
    uint8_t inverse = (uint8_t)~saved;

    ns16550_write(spec, NS16550_SCR, inverse);
    bool remembers = ns16550_read(spec, NS16550_SCR) == inverse;
    ns16550_write(spec, NS16550_SCR, saved);
    return remembers;
}

enum error uart_probe_legacy(struct uart_spec *spec)
{
    static const uint16_t ports[] = {0x3f8, 0x2f8, 0x3e8, 0x2e8};

    if (!CPU_HAS_PORTS)
        return ERR_NOT_FOUND;
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        struct uart_spec candidate = {.kind = UART_16550,
                                      .port_io = true,
                                      .address = ports[i],
                                      .stride_bytes = 1,
                                      .access_bytes = 1,
                                      .source = "a probe"};

        if (ns16550_is_present(&candidate)) {
            *spec = candidate;
            return OK;
        }
    }
    return ERR_NOT_FOUND;
}

/* Each read clears the receiver's errors, even a read that is made for the transmitter. */
static uint8_t ns16550_status(struct uart *uart)
{
    uint8_t status = ns16550_read(&uart->spec, NS16550_LSR);

    if (status & (NS16550_LSR_OE | NS16550_LSR_BAD_BYTE))
        uart->has_lost_input = true;
    return status;
}

static bool has_room(struct uart *uart)
{
    const struct uart_spec *spec = &uart->spec;

    if (spec->kind == UART_PL011)
        return !(mmio_read32(vaddr(spec->address + PL011_FR)) & PL011_FR_TXFF);
    return ns16550_status(uart) & NS16550_LSR_THRE;
}

static bool is_idle(struct uart *uart)
{
    const struct uart_spec *spec = &uart->spec;

    if (spec->kind == UART_PL011)
        return !(mmio_read32(vaddr(spec->address + PL011_FR)) & PL011_FR_BUSY);
    return ns16550_status(uart) & NS16550_LSR_TEMT;
}

static enum error wait_until(bool (*ready)(struct uart *), struct uart *uart, uint64_t limit_us)
{
    POLL_SPINNING (deadline_in_us(limit_us)) {
        if (ready(uart))
            return OK;
    }
    return ERR_TIMEOUT;
}

static enum error send(struct uart *uart, char byte)
{
    const struct uart_spec *spec = &uart->spec;

    TRY(wait_until(has_room, uart, SEND_US));
    if (spec->kind == UART_PL011)
        mmio_write32(vaddr(spec->address + PL011_DR), (uint8_t)byte);
    else
        ns16550_write(spec, NS16550_THR, (uint8_t)byte);
    return OK;
}

static enum error write_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    struct uart *uart = (struct uart *)((char *)sink - offsetof(struct uart, sink));
    const struct uart_spec *spec = &uart->spec;

    /* With DLAB set, the text would land in the divisor. An absent UART also reads like this. */
    if (spec->kind == UART_16550 && ns16550_read(spec, NS16550_LCR) & NS16550_LCR_DLAB)
        return ERR_DEVICE;
    for (size_t i = 0; i < bytes; i++) {
        if (text[i] == '\n')
            TRY(send(uart, '\r'));
        TRY(send(uart, text[i]));
    }
    return OK;
}

enum error uart_open(struct uart *uart, const struct uart_spec *spec)
{
    if (spec->kind == UART_NONE)
        return ERR_NOT_FOUND;
    TRY(uart_check(spec));
    *uart = (struct uart){.sink = {.name = "the UART", .write = write_lines}, .spec = *spec};
    return OK;
}

bool uart_receive(struct uart *uart, char *byte)
{
    const struct uart_spec *spec = &uart->spec;

    if (spec->kind == UART_PL011) {
        if (mmio_read32(vaddr(spec->address + PL011_FR)) & PL011_FR_RXFE)
            return false;

        uint32_t data = mmio_read32(vaddr(spec->address + PL011_DR));
        *byte = (char)data;
        if (data & (PL011_DR_OE | PL011_DR_BAD_BYTE))
            uart->has_lost_input = true;
        return !(data & PL011_DR_BAD_BYTE);
    }

    uint8_t status = ns16550_status(uart);
    if (!(status & NS16550_LSR_DR))
        return false;
    *byte = (char)ns16550_read(spec, NS16550_RBR);
    return !(status & NS16550_LSR_BAD_BYTE);
}

enum error uart_drain(struct uart *uart)
{
    return uart->spec.kind == UART_NONE ? OK : wait_until(is_idle, uart, DRAIN_US);
}
