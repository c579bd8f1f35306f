/* The machine's and its firmware's names, from SMBIOS (DMTF DSP0134). Pure. */
#pragma once

#include "arch/lib/message.h"
#include "drivers/platform/identity.h"

#define SMBIOS_ENTRY_BYTES 0x1c
#define SMBIOS_MAX_TABLE_BYTES (16 * MIB)

/* Where a 32-bit or 64-bit entry point says that the table lies. No bytes if it is neither. */
struct phys_range smbios_find_table(struct span entry);

/* Appends the maker and the product; and the firmware's maker, version and date. */
void smbios_read_names(struct span table, struct message *machine, struct message *firmware);

/* Sets the system's serial number and UUID, where the table has them. */
void smbios_read_identity(struct span entry, struct span table, struct identity *identity);
