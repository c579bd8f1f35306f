/* Other CPUs through firmware's MP Services protocol (PI 1.8, volume 2, 13.4). */
#pragma once

#include "arch/smp.h"

/* NULL if firmware has no such protocol. */
smp_launcher *efi_mp_launcher(void);

/* Waits until firmware has its CPUs back. On failure the image must not be unloaded. */
MUST_CHECK enum error efi_mp_close(void);
