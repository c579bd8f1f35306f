/* Finding plumb.cfg's server and folder in the DHCP answers of a PXE boot. */
#include "drivers/efi/tftp.h"

#include "arch/lib/message.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/drivers/platform/parser_support.h"
#include "tests/host/expect.h"

static EFI_PXE_BASE_CODE_MODE mode;
static struct message request;
static EFI_STATUS answer;

static EFI_STATUS EFIAPI transfer(EFI_PXE_BASE_CODE_PROTOCOL *pxe,
                                  EFI_PXE_BASE_CODE_TFTP_OPCODE operation, void *buffer,
                                  BOOLEAN overwrite, UINT64 *bytes, UINTN *block_bytes,
                                  EFI_IP_ADDRESS *server, UINT8 *name,
                                  EFI_PXE_BASE_CODE_MTFTP_INFO *info, BOOLEAN discard)
{
    assert_true(pxe && operation == EFI_PXE_BASE_CODE_TFTP_READ_FILE && buffer);
    assert_false(overwrite || block_bytes || info || discard);
    request = (struct message){0};
    message_add(&request, "%u.%u %s", server->v4.Addr[0], server->v4.Addr[3], name);
    /* The file's size, even if that is more than the buffer holds. */
    *bytes = 100;
    return answer;
}

static int start(void **state)
{
    static EFI_PXE_BASE_CODE_PROTOCOL pxe = {.Mtftp = transfer, .Mode = &mode};

    fake_firmware_reset(state);
    firmware.image.DeviceHandle = &pxe;
    fake_firmware_install(&pxe, (EFI_GUID)EFI_PXE_BASE_CODE_PROTOCOL_GUID, &pxe);
    mode = (EFI_PXE_BASE_CODE_MODE){
        .Started = TRUE,
        .DhcpAckReceived = TRUE,
        .DhcpAck.Dhcpv4 = {.BootpSiAddr = {10, 0, 0, 1}, .BootpBootFile = "lab/x64/plumb.efi"},
    };
    answer = EFI_SUCCESS;
    return 0;
}

static EFI_STATUS fetch(const char *name)
{
    struct efi_path path;
    char data[16];
    size_t bytes = sizeof(data);
    EFI_STATUS status = efi_tftp_read(name, &path, data, &bytes);

    assert_int_equal(bytes, sizeof(data));
    return status;
}

static void expect_request(const char *name, const char *expected)
{
    assert_int_equal(fetch(name), EFI_SUCCESS);
    assert_string_equal(request.text, expected);
}

static void put_options(EFI_PXE_BASE_CODE_PACKET *packet)
{
    static const char options[] = "\0\x35\x01\x05\x36\x04\x0b\0\0\x02\x43\x05"
                                  "a\\b.c\xff\0\x43\x02z/";

    memcpy(packet->Dhcpv4.DhcpOptions, options, sizeof(options));
}

CASE(the_last_server_to_speak_has_the_file_beside_the_image)
{
    expect_request("plumb.cfg", "10.1 lab/x64/plumb.cfg");
    expect_request("/top.cfg", "10.1 /top.cfg");

    put_options(&mode.ProxyOffer);
    mode.ProxyOfferReceived = TRUE;
    expect_request("x", "11.2 a\\x");

    mode.PxeReply.Dhcpv4.BootpSiAddr[0] = 12;
    mode.PxeReplyReceived = TRUE;
    expect_request("x", "12.0 x");
}

CASE(a_refusal_or_another_kind_of_boot_means_no_file)
{
    answer = EFI_TFTP_ERROR;
    assert_int_equal(fetch("x"), EFI_NOT_FOUND);
    answer = EFI_TIMEOUT;
    assert_int_equal(fetch("x"), EFI_TIMEOUT);
    mode.UsingIpv6 = TRUE;
    assert_int_equal(fetch("x"), EFI_NOT_FOUND);
}

/* The sanitizer sees no border between two packets, so the start of the next one is marked. */
static void check_damaged(const uint8_t *input, size_t bytes)
{
    memcpy(mode.DhcpAck.Raw + sizeof(mode.DhcpAck.Raw) - bytes, input, bytes);
    assert_int_equal(fetch("x"), EFI_SUCCESS);
    assert_null(strstr(request.text, "beyond"));
}

CASE(an_option_that_runs_off_the_packet_is_not_read)
{
    static const uint8_t tail[] = {0x43, 6, 'a', '/', 'b', '/', 'c', '/'};

    memcpy(mode.ProxyOffer.Raw, "beyond/", strlen("beyond/"));
    for_seeded_mutations(tail, sizeof(tail), check_damaged);
}

FIXTURE(.setup = start);
