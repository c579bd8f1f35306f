#include "drivers/efi/screen.h"

#include "drivers/efi/efi.h"

#define GRAPHICS_GUID ((EFI_GUID)EFI_GRAPHICS_OUTPUT_PROTOCOL_GUID)
#define CELL_WIDTH 8
#define CELL_HEIGHT 19

static EFI_GRAPHICS_OUTPUT_PROTOCOL *graphics;
static unsigned left, top; /* of the part that is drawn on */

static bool has_mode(const EFI_GRAPHICS_OUTPUT_PROTOCOL *protocol)
{
    return protocol && protocol->Mode && protocol->Mode->Info;
}

/* That is the layout of a pixel for Blt. */
static uint32_t pixel_of(const struct screen *screen, enum colour colour)
{
    (void)screen;
    return colour;
}

static enum error put_row(struct screen *screen, unsigned y, const uint32_t *pixels, unsigned count)
{
    (void)screen;
    return efi_check("Blt", graphics->Blt(graphics, (EFI_GRAPHICS_OUTPUT_BLT_PIXEL *)pixels,
                                          EfiBltBufferToVideo, 0, 0, left, top + y, count, 1, 0));
}

/* The console's own instance draws on every display that the console does. */
struct screen *efi_screen_open(void)
{
    static struct screen screen;

    graphics = efi_protocol(efi.system->ConsoleOutHandle, GRAPHICS_GUID);
    if (!has_mode(graphics) &&
        EFI_ERROR(efi.boot->LocateProtocol(&GRAPHICS_GUID, NULL, (void **)&graphics)))
        return NULL;
    if (!has_mode(graphics))
        return NULL;
    left = top = 0;
    screen = (struct screen){.width = graphics->Mode->Info->HorizontalResolution,
                             .height = graphics->Mode->Info->VerticalResolution,
                             .pixel = pixel_of,
                             .put_row = put_row};
    return screen_start(&screen) == OK ? &screen : NULL;
}

/* edk2 centres its text, in cells of the size that UEFI gives a narrow glyph. */
void efi_screen_narrow_to_text(struct screen *screen)
{
    SIMPLE_TEXT_OUTPUT_INTERFACE *output = efi.system->ConOut;
    struct screen text = *screen;
    UINTN columns, rows;

    if (!output || !output->Mode ||
        EFI_ERROR(output->QueryMode(output, (UINTN)output->Mode->Mode, &columns, &rows)) ||
        columns > screen->width / CELL_WIDTH || rows > screen->height / CELL_HEIGHT)
        return;
    text.width = (unsigned)columns * CELL_WIDTH;
    text.height = (unsigned)rows * CELL_HEIGHT;
    if (screen_start(&text) != OK)
        return;
    left = (screen->width - text.width) / 2;
    top = (screen->height - text.height) / 2;
    *screen = text;
}

static enum error describe(const EFI_GRAPHICS_OUTPUT_PROTOCOL_MODE *mode,
                           struct framebuffer *framebuffer)
{
    const EFI_GRAPHICS_OUTPUT_MODE_INFORMATION *info = mode->Info;
    EFI_PIXEL_BITMASK masks = {0xff0000, 0xff00, 0xff, 0xff000000};

    if (info->PixelFormat >= PixelBltOnly || !mode->FrameBufferBase)
        return ERR_NOT_FOUND;
    if (info->PixelFormat == PixelRedGreenBlueReserved8BitPerColor)
        masks = (EFI_PIXEL_BITMASK){0xff, 0xff00, 0xff0000, 0xff000000};
    if (info->PixelFormat == PixelBitMask)
        masks = info->PixelInformation;
    *framebuffer = (struct framebuffer){
        .screen = {.width = info->HorizontalResolution, .height = info->VerticalResolution},
        .memory = {paddr(mode->FrameBufferBase), mode->FrameBufferSize},
        .stride_pixels = info->PixelsPerScanLine,
        .masks = {masks.RedMask, masks.GreenMask, masks.BlueMask, masks.ReservedMask},
    };
    return framebuffer_start(framebuffer);
}

enum error efi_screen_find_framebuffer(struct framebuffer *framebuffer)
{
    enum error error = ERR_NOT_FOUND;
    EFI_HANDLE *handles;
    UINTN count;

    if (EFI_ERROR(efi.boot->LocateHandleBuffer(ByProtocol, &GRAPHICS_GUID, NULL, &count, &handles)))
        return ERR_NOT_FOUND;
    for (size_t i = 0; i < count && error != OK; i++) {
        const EFI_GRAPHICS_OUTPUT_PROTOCOL *protocol = efi_protocol(handles[i], GRAPHICS_GUID);

        if (has_mode(protocol))
            error = describe(protocol->Mode, framebuffer);
    }
    TRY(efi_check("FreePool", efi.boot->FreePool(handles)));
    return error;
}
