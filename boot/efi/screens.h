/* The framebuffers of firmware's Graphics Output Protocol. */
#pragma once

#include "drivers/platform/platform.h"

/* Fills in platform->screens. A screen without a linear framebuffer is left out. */
void efi_find_screens(struct platform *platform);
