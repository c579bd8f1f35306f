/* Takes the platform snapshot from firmware. */
#pragma once

#include "drivers/platform/platform.h"

/*
 * Reads the memory map, ACPI or else the device tree, and the PCI functions. It writes to no
 * device. Tables or functions that cannot be read cost a note; an error means no memory map, or
 * no memory, and leaves nothing to free.
 */
enum error efi_take_snapshot(struct platform *platform);
