/* What is made of firmware's displays: none, one that can only be blitted to, or a linear one. */
#include "drivers/efi/screen.h"

#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/expect.h"

#define WIDTH 640
#define HEIGHT 480
#define STRIDE 700

const uint8_t font_glyphs[FONT_GLYPHS][FONT_HEIGHT];

static struct display {
    EFI_GRAPHICS_OUTPUT_PROTOCOL protocol;
    EFI_GRAPHICS_OUTPUT_PROTOCOL_MODE mode;
    EFI_GRAPHICS_OUTPUT_MODE_INFORMATION info;
} displays[3];

static struct framebuffer framebuffer;
static size_t pixels_drawn;

static EFI_STATUS EFIAPI blit(EFI_GRAPHICS_OUTPUT_PROTOCOL *protocol,
                              EFI_GRAPHICS_OUTPUT_BLT_PIXEL *pixels,
                              EFI_GRAPHICS_OUTPUT_BLT_OPERATION operation, UINTN from_x,
                              UINTN from_y, UINTN x, UINTN y, UINTN width, UINTN height,
                              UINTN delta)
{
    assert_true(protocol && pixels && operation == EfiBltBufferToVideo);
    assert_true(!from_x && !from_y && !delta && x + width <= WIDTH && y + height <= HEIGHT);
    pixels_drawn += width * height;
    return EFI_SUCCESS;
}

static void add_display(struct display *display, EFI_GRAPHICS_PIXEL_FORMAT format, uint64_t base)
{
    *display = (struct display){
        .protocol = {.Blt = blit, .Mode = &display->mode},
        .mode = {.Info = &display->info,
                 .FrameBufferBase = base,
                 .FrameBufferSize = sizeof(uint32_t) * STRIDE * HEIGHT},
        .info = {.HorizontalResolution = WIDTH,
                 .VerticalResolution = HEIGHT,
                 .PixelFormat = format,
                 .PixelsPerScanLine = STRIDE},
    };
    fake_firmware_install(display, (EFI_GUID)EFI_GRAPHICS_OUTPUT_PROTOCOL_GUID, &display->protocol);
}

CASE(no_display_is_no_failure)
{
    assert_null(efi_screen_open());
    assert_int_equal(efi_screen_find_framebuffer(&framebuffer), ERR_NOT_FOUND);
    assert_string_equal(expect_log(), "");
}

CASE(a_blit_only_display_is_drawn_on_through_firmware_alone)
{
    add_display(&displays[0], PixelBltOnly, GIB);
    assert_int_equal(efi_screen_find_framebuffer(&framebuffer), ERR_NOT_FOUND);
    assert_int_equal(screen_clear(efi_screen_open()), OK);
    assert_int_equal(pixels_drawn, WIDTH * HEIGHT);
}

CASE(the_first_framebuffer_that_has_an_address_is_taken)
{
    add_display(&displays[0], PixelBltOnly, 0);
    add_display(&displays[1], PixelBlueGreenRedReserved8BitPerColor, 0);
    add_display(&displays[2], PixelRedGreenBlueReserved8BitPerColor, TIB);
    assert_int_equal(efi_screen_find_framebuffer(&framebuffer), OK);
    assert_int_equal(framebuffer.memory.base.value, TIB);
    assert_int_equal(framebuffer.stride_pixels, STRIDE);
    assert_int_equal(framebuffer.masks[0], 0xff);
    assert_int_equal(firmware.pool_blocks, 0);
}

FIXTURE(.setup = fake_firmware_reset);
