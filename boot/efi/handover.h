/* Takes what the firmware.* tests judge. */
#pragma once

#include "drivers/audit/handover.h"

/*
 * Takes the registers, the memory map, the Memory Attributes Table and the page tables together.
 * Call it in firmware's world, after cpus_init(). It reads only what `usable` calls RAM. The result
 * holds any error.
 */
const struct handover *efi_take_handover(const struct memmap *usable);
