/* Firmware's PCI I/O protocol (UEFI 2.10, 14.4). Call these outside Plumb's world. */
#pragma once

#include "drivers/efi/efi.h"

#define EFI_PCI_IO_GUID ((EFI_GUID)EFI_PCI_IO_PROTOCOL_GUID)

/* Finds the handle's instance of the protocol, or logs that it has none. */
MUST_CHECK enum error efi_pci_io(EFI_HANDLE handle, EFI_PCI_IO_PROTOCOL **io);

/* Calls Attributes(), and logs a failure. `result` is for the operations that read. */
MUST_CHECK enum error efi_pci_attributes(EFI_PCI_IO_PROTOCOL *io,
                                         EFI_PCI_IO_PROTOCOL_ATTRIBUTE_OPERATION operation,
                                         UINT64 attributes, UINT64 *result);
