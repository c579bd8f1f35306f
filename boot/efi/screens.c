#include "boot/efi/screens.h"

#include "drivers/efi/efi.h"

void efi_find_screens(struct platform *platform)
{
    EFI_GUID guid = EFI_GRAPHICS_OUTPUT_PROTOCOL_GUID;
    EFI_HANDLE *handles;
    UINTN count;

    if (EFI_ERROR(efi.boot->LocateHandleBuffer(ByProtocol, &guid, NULL, &count, &handles)))
        return;
    for (size_t i = 0; i < count && platform->screen_count < PLATFORM_MAX_SCREENS; i++) {
        const EFI_GRAPHICS_OUTPUT_PROTOCOL *screen = efi_protocol(handles[i], guid);
        const EFI_GRAPHICS_OUTPUT_PROTOCOL_MODE *mode = screen ? screen->Mode : NULL;

        if (mode && mode->FrameBufferBase)
            platform->screens[platform->screen_count++] =
                (struct phys_range){paddr(mode->FrameBufferBase), mode->FrameBufferSize};
    }
    efi_check("FreePool", efi.boot->FreePool(handles));
}
