/* The console, from Microsoft's Serial Port Console Redirection table and Debug Port Table 2. */
#include "drivers/console/log.h"
#include "drivers/platform/acpi_tables.h"

/* Generic Address Structure: ACPI 6.5, 5.2.3.2. */
#define GAS_SPACE 0
#define GAS_BIT_WIDTH 1
#define GAS_ACCESS_SIZE 3
#define GAS_ADDRESS 4
#define GAS_BYTES 12
#define SPACE_MEMORY 0
#define SPACE_IO 1

#define SPCR_TYPE 36
#define SPCR_REGISTERS 40

#define DBG2_FIRST_DEVICE 36
#define DBG2_DEVICE_COUNT 40
#define DEVICE_LENGTH 1
#define DEVICE_REGISTER_COUNT 3
#define DEVICE_PORT_TYPE 12
#define DEVICE_PORT_SUBTYPE 14
#define DEVICE_REGISTERS 18
#define DEVICE_MIN_BYTES 22
#define PORT_TYPE_SERIAL 0x8000

/* DBG2's serial subtypes, which the SPCR shares. */
enum serial_type {
    SERIAL_16550 = 0x00,
    SERIAL_16550_SUBSET = 0x01,
    SERIAL_PL011 = 0x03,
    SERIAL_NVIDIA_16550 = 0x05,
    SERIAL_SBSA_32BIT = 0x0d,
    SERIAL_SBSA = 0x0e,
    SERIAL_16550_BY_GAS = 0x12,
};

static const char spcr_source[] = "SPCR";

static enum uart_kind kind_of(uint64_t type)
{
    switch (type) {
    case SERIAL_16550:
    case SERIAL_16550_SUBSET:
    case SERIAL_NVIDIA_16550:
    case SERIAL_16550_BY_GAS:
        return UART_16550;
    case SERIAL_PL011:
    case SERIAL_SBSA_32BIT:
    case SERIAL_SBSA:
        return UART_PL011;
    default:
        return UART_NONE;
    }
}

/* AMD's chipset UARTs have 32-bit registers, which their firmware declares as bytes. */
static bool is_amd_chipset_uart(uint64_t address)
{
    return address == 0xfedc9000 || address == 0xfedca000 || address == 0xfedce000 ||
           address == 0xfedcf000;
}

/*
 * The register width gives the stride. If either it or the access size is invalid, the other is
 * used for both.
 */
static void set_16550_widths(struct uart_spec *uart, uint64_t type, struct span gas)
{
    unsigned bits = (unsigned)span_le(gas, GAS_BIT_WIDTH, 1);
    unsigned size = (unsigned)span_le(gas, GAS_ACCESS_SIZE, 1);
    unsigned stride = bits == 16 || bits == 32 ? bits / 8 : 1;

    if (type == SERIAL_NVIDIA_16550)
        stride = 4;
    uart->access_bytes = size >= 1 && size <= 3 ? 1u << (size - 1) : stride;
    uart->stride_bytes = (unsigned)max_u64(stride, uart->access_bytes);
}

static void offer(struct platform *platform, const char *source, uint64_t type, struct span gas)
{
    uint64_t space = span_le(gas, GAS_SPACE, 1);
    struct uart_spec uart = {
        .kind = space == SPACE_MEMORY || space == SPACE_IO ? kind_of(type) : UART_NONE,
        .port_io = space == SPACE_IO,
        .address = span_le(gas, GAS_ADDRESS, 8),
        .source = source,
    };

    if (uart.port_io)
        uart.stride_bytes = uart.access_bytes = 1;
    else if (uart.kind == UART_PL011 || is_amd_chipset_uart(uart.address))
        uart.stride_bytes = uart.access_bytes = 4;
    else
        set_16550_widths(&uart, type, gas);
    platform_offer_console(platform, uart);
}

enum error acpi_parse_spcr(struct platform *platform, struct span table)
{
    struct span gas = span_part(table, SPCR_REGISTERS, GAS_BYTES);

    if (!gas.data)
        return ERR_MALFORMED;
    if (platform->console.source != spcr_source)
        offer(platform, spcr_source, span_le(table, SPCR_TYPE, 1), gas);
    return OK;
}

enum error acpi_parse_dbg2(struct platform *platform, struct span table)
{
    size_t offset = span_le(table, DBG2_FIRST_DEVICE, 4);
    uint64_t count = span_le(table, DBG2_DEVICE_COUNT, 4);

    for (uint64_t i = 0; i < count && platform->console.kind == UART_NONE; i++) {
        struct span device = span_part(table, offset, span_le(table, offset + DEVICE_LENGTH, 2));
        struct span gas = span_part(device, span_le(device, DEVICE_REGISTERS, 2), GAS_BYTES);

        if (device.bytes < DEVICE_MIN_BYTES) {
            log_note("ACPI: DBG2 breaks off at offset 0x%x", (unsigned)offset);
            break;
        }
        if (span_le(device, DEVICE_PORT_TYPE, 2) == PORT_TYPE_SERIAL &&
            span_le(device, DEVICE_REGISTER_COUNT, 1) && gas.data)
            offer(platform, "DBG2", span_le(device, DEVICE_PORT_SUBTYPE, 2), gas);
        offset += device.bytes;
    }
    return OK;
}
