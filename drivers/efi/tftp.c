#include "drivers/efi/tftp.h"

#include <stdio.h>
#include <string.h>

/* RFC 2132. */
#define OPTION_PAD 0
#define OPTION_SERVER 54
#define OPTION_BOOT_FILE 67
#define OPTION_END 255
#define IPV4_BYTES 4

struct field {
    const uint8_t *data;
    size_t bytes;
};

static struct field option_or(const EFI_PXE_BASE_CODE_PACKET *packet, uint8_t code,
                              struct field otherwise)
{
    const uint8_t *raw = packet->Raw;
    size_t at = offsetof(EFI_PXE_BASE_CODE_DHCPV4_PACKET, DhcpOptions);

    while (at + 2 <= sizeof(packet->Raw) && raw[at] != OPTION_END) {
        size_t next = raw[at] == OPTION_PAD ? at + 1 : at + 2 + raw[at + 1];

        if (raw[at] == code && next <= sizeof(packet->Raw))
            return (struct field){&raw[at + 2], raw[at + 1]};
        at = next;
    }
    return otherwise;
}

/* The last server to speak is the one that named the boot file. */
static const EFI_PXE_BASE_CODE_PACKET *boot_answer(const EFI_PXE_BASE_CODE_MODE *mode)
{
    if (!mode || !mode->Started || mode->UsingIpv6 || !mode->DhcpAckReceived)
        return NULL;
    if (mode->PxeReplyReceived)
        return &mode->PxeReply;
    return mode->ProxyOfferReceived ? &mode->ProxyOffer : &mode->DhcpAck;
}

static EFI_IP_ADDRESS server_of(const EFI_PXE_BASE_CODE_PACKET *answer)
{
    struct field server = {answer->Dhcpv4.BootpSiAddr, IPV4_BYTES};
    EFI_IP_ADDRESS address = {0};

    if (!server.data[0])
        server = option_or(answer, OPTION_SERVER, server);
    memcpy(&address, server.data, min_u64(server.bytes, IPV4_BYTES));
    return address;
}

static bool name_beside(const EFI_PXE_BASE_CODE_PACKET *answer, const char *name,
                        struct efi_path *path)
{
    struct field image = option_or(
        answer, OPTION_BOOT_FILE,
        (struct field){answer->Dhcpv4.BootpBootFile, sizeof(answer->Dhcpv4.BootpBootFile)});
    size_t folder = 0;

    for (size_t i = 0; name[0] != '/' && i < image.bytes && image.data[i]; i++) {
        if (image.data[i] == '/' || image.data[i] == '\\')
            folder = i + 1;
    }
    *path = (struct efi_path){0};
    return (size_t)snprintf(path->text, sizeof(path->text), "%.*s%s", (int)folder,
                            (const char *)image.data, name) < sizeof(path->text);
}

EFI_STATUS efi_tftp_read(const char *name, struct efi_path *path, void *data, size_t *bytes)
{
    const EFI_LOADED_IMAGE *image = efi_loaded_image();
    EFI_PXE_BASE_CODE_PROTOCOL *pxe =
        efi_protocol(image ? image->DeviceHandle : NULL, (EFI_GUID)EFI_PXE_BASE_CODE_PROTOCOL_GUID);
    const EFI_PXE_BASE_CODE_PACKET *answer = pxe ? boot_answer(pxe->Mode) : NULL;

    if (!answer || !name_beside(answer, name, path))
        return EFI_NOT_FOUND;

    EFI_IP_ADDRESS server = server_of(answer);
    UINT64 size = *bytes;
    EFI_STATUS status = pxe->Mtftp(pxe, EFI_PXE_BASE_CODE_TFTP_READ_FILE, data, FALSE, &size, NULL,
                                   &server, (UINT8 *)path->text, NULL, FALSE);

    *bytes = min_u64(size, *bytes);
    return status == EFI_TFTP_ERROR ? EFI_NOT_FOUND : status;
}
