#include "boot/options/console_choice.h"

#include "arch/cpu.h"
#include "arch/lib/scan.h"
#include "drivers/efi/pci_io.h"
#include "drivers/pcibus/direct.h"

#define CLASS_COMMUNICATION 0x07

static enum error parse_location(const char *text, struct console_request *request)
{
    uint64_t bar = 0;

    TRY(pci_selector_scan(&text, &request->device));
    if (scan_literal(&text, "/"))
        TRY(scan_hex(&text, PCI_BAR_COUNT - 1, &bar));
    if (scan_literal(&text, "@"))
        TRY(scan_size(&text, &request->offset));
    request->bar = (unsigned)bar;
    return uart_parse_layout(text, &request->uart);
}

enum error console_parse(const char *text, struct console_request *request)
{
    struct console_request parsed = {.text = text};

    parsed.on_pci = scan_literal(&text, "pci:");
    TRY(parsed.on_pci ? parse_location(text, &parsed) : uart_parse(text, &parsed.uart));
    *request = parsed;
    return OK;
}

/* Gives why the UART cannot be there, or NULL. */
static const char *place(const struct console_request *request, struct console_choice *choice)
{
    const struct pci_bar *bar = &choice->function->bars[request->bar];
    uint64_t bytes = pci_bar_extent(bar).bytes;
    struct uart_spec *uart = &choice->uart;

    /* A slip of the finger must not send text into a disk controller's registers. */
    if (choice->function->class_code >> 16 != CLASS_COMMUNICATION)
        return "its class is not a serial port's; to use it anyway, give the UART's address";
    if (!bytes)
        return "that BAR is absent or unassigned";
    if (request->offset > bytes || uart_bytes(uart) > bytes - request->offset)
        return "the UART's registers would end outside that BAR";
    uart->port_io = bar->kind == PCI_BAR_IO;
    uart->address = bar->cpu.base.value + request->offset;
    if (uart->port_io && !CPU_HAS_PORTS)
        return "that BAR is in I/O space, which Plumb reaches only on x86-64";

    enum error error = uart_check(uart);
    return error == OK ? NULL : error_text(error);
}

enum error console_choose(const struct console_request *request, const struct platform *platform,
                          bool probe, struct console_choice *choice, struct message *refusal)
{
    *choice = (struct console_choice){.uart = request->text ? request->uart : platform->console};
    /* A probe that finds nothing changes nothing. */
    if (!request->text && choice->uart.kind == UART_NONE && probe)
        (void)uart_probe_legacy(&choice->uart);
    if (!request->on_pci)
        return OK;

    message_start(refusal, "--console=", request->text);
    TRY(grant_find(platform, &request->device, &choice->function, refusal));

    const char *reason = place(request, choice);
    if (reason) {
        message_add(refusal, "%s", reason);
        return ERR_DENIED;
    }
    *refusal = (struct message){0};
    return OK;
}

enum error console_enable(const struct console_choice *choice)
{
    if (!choice->function)
        return OK;
    if (pci_is_direct(choice->function))
        return pci_direct_enable(choice->function,
                                 choice->uart.port_io ? PCI_COMMAND_IO : PCI_COMMAND_MEMORY);

    UINT64 space = choice->uart.port_io ? EFI_PCI_IO_ATTRIBUTE_IO : EFI_PCI_IO_ATTRIBUTE_MEMORY;
    EFI_PCI_IO_PROTOCOL *io;

    TRY(efi_pci_io(choice->function->firmware_handle, &io));
    return efi_pci_attributes(io, EfiPciIoAttributeOperationEnable, space, NULL);
}
