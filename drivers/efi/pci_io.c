#include "drivers/efi/pci_io.h"

enum error efi_pci_io(EFI_HANDLE handle, EFI_PCI_IO_PROTOCOL **io)
{
    *io = efi_protocol(handle, EFI_PCI_IO_GUID);
    if (*io)
        return OK;
    efi_failed("HandleProtocol", EFI_UNSUPPORTED);
    return ERR_FIRMWARE;
}

enum error efi_pci_attributes(EFI_PCI_IO_PROTOCOL *io,
                              EFI_PCI_IO_PROTOCOL_ATTRIBUTE_OPERATION operation, UINT64 attributes,
                              UINT64 *result)
{
    return efi_check("PciIo.Attributes", io->Attributes(io, operation, attributes, result));
}
