/* Firmware's Graphics Output Protocol, as a screen. Both are for firmware's world. */
#pragma once

#include "drivers/console/framebuffer.h"

/* Draws through firmware, so it needs no linear framebuffer. NULL if there is no display. */
struct screen *efi_screen_open(void);

/* Until the next open, it draws only on the part that firmware's text takes. */
void efi_screen_narrow_to_text(struct screen *screen);

/* Describes and starts the first linear one. ERR_NOT_FOUND if there is none. */
MUST_CHECK enum error efi_screen_find_framebuffer(struct framebuffer *framebuffer);
