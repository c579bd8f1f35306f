#include "drivers/efi/console.h"

#include "drivers/efi/efi.h"

/*
 * The pauses double, and add up to 8 s. edk2's serial driver keeps the characters that it failed
 * on, 16 at most, and sends them once it can.
 */
#define FIRST_PAUSE_US 2000U
#define MAX_PAUSES 12
#define MAX_SCREENS 16

struct console_write {
    const char *text;
    size_t bytes;
};

static struct console {
    bool on_fresh_line;
    bool has_stalled;
    unsigned pauses; /* since the last character that went out at once */
} console;

/*
 * One character a call, and none twice. A longer string would fail at an unknown place, and any
 * other device behind the same console, such as the screen, has shown it already.
 */
static enum error put(char character)
{
    SIMPLE_TEXT_OUTPUT_INTERFACE *output = efi.system->ConOut;
    EFI_STATUS status = output->OutputString(output, (CHAR16[]){(uint8_t)character, 0});

    if (!EFI_ERROR(status)) {
        console.pauses = 0;
        return OK;
    }
    if ((status != EFI_DEVICE_ERROR && status != EFI_TIMEOUT) || console.pauses == MAX_PAUSES)
        return efi_failed("OutputString", status);
    if (!console.has_stalled)
        log_note("firmware's console stalled with %s, and may have lost characters",
                 efi_status_name(status));
    console.has_stalled = true;
    return efi_check("Stall", efi.boot->Stall(FIRST_PAUSE_US << console.pauses++));
}

static enum error put_lines(const char *text, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        if (text[i] == '\n')
            TRY(put('\r'));
        TRY(put(text[i]));
    }
    return OK;
}

static enum error write_in_firmware(void *argument)
{
    const struct console_write *write = argument;

    /* The cursor's column does not tell: escape codes may precede it on a serial line. */
    if (!console.on_fresh_line)
        TRY(put_lines("\n", 1));
    console.on_fresh_line = true;
    TRY(put_lines(write->text, write->bytes));
    /* Only another write sends what the driver has kept, and this one may be the last. */
    for (unsigned i = 0; i < MAX_PAUSES && console.pauses; i++)
        TRY(put_lines("\n", 1));
    return OK;
}

static enum error write_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    (void)sink;
    return efi_call(write_in_firmware, &(struct console_write){text, bytes});
}

struct log_sink *efi_console_open(void)
{
    static struct log_sink sink = {
        .name = "firmware's console", .write = write_lines, .draws_on_screen = true};

    console = (struct console){0};
    return efi.system->ConOut ? &sink : NULL;
}

enum error efi_console_go_to_last_row(void)
{
    SIMPLE_TEXT_OUTPUT_INTERFACE *output = efi.system->ConOut;
    UINTN columns, rows;

    if (!output || !output->Mode ||
        EFI_ERROR(output->QueryMode(output, (UINTN)output->Mode->Mode, &columns, &rows)))
        return OK;
    /* Moving the cursor would put escape codes into a serial log. */
    for (UINTN i = 0; i < rows && (UINTN)output->Mode->CursorRow + 1 < rows; i++)
        TRY(put_lines("\n", 1));
    return OK;
}

static struct hidden {
    SIMPLE_TEXT_OUTPUT_INTERFACE *output;
    EFI_TEXT_OUTPUT_STRING original;
} hidden_outputs[MAX_SCREENS];
static size_t hidden_count;

/* NOLINTNEXTLINE(readability-non-const-parameter): the protocol's signature. */
static EFI_STATUS EFIAPI drop_text(SIMPLE_TEXT_OUTPUT_INTERFACE *output, CHAR16 *text)
{
    (void)output;
    (void)text;
    return EFI_SUCCESS;
}

/*
 * UEFI has no call for this, so each screen's own text protocol gets another OutputString. The
 * handle of the console that joins them all has no device path.
 */
static enum error hide_on_screens(void *unused)
{
    EFI_GUID graphics = EFI_GRAPHICS_OUTPUT_PROTOCOL_GUID;
    EFI_HANDLE *handles;
    UINTN count;

    (void)unused;
    if (EFI_ERROR(efi.boot->LocateHandleBuffer(ByProtocol, &graphics, NULL, &count, &handles)))
        return OK;

    enum error error = efi_console_go_to_last_row();
    for (size_t i = 0; i < count && hidden_count < MAX_SCREENS && error == OK; i++) {
        SIMPLE_TEXT_OUTPUT_INTERFACE *output =
            efi_protocol(handles[i], (EFI_GUID)EFI_SIMPLE_TEXT_OUTPUT_PROTOCOL_GUID);

        if (!output || output == efi.system->ConOut ||
            !efi_protocol(handles[i], (EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID))
            continue;
        hidden_outputs[hidden_count++] = (struct hidden){output, output->OutputString};
        output->OutputString = drop_text;
    }
    return error_first(error, efi_check("FreePool", efi.boot->FreePool(handles)));
}

static enum error show_on_screens(void *unused)
{
    (void)unused;
    while (hidden_count) {
        struct hidden *hidden = &hidden_outputs[--hidden_count];

        hidden->output->OutputString = hidden->original;
    }
    return OK;
}

bool efi_console_hide(bool hidden)
{
    enum error error = efi_call(hidden ? hide_on_screens : show_on_screens, NULL);

    return error == OK && hidden_count > 0;
}
