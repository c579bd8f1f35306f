/* Transmission through a driver that, like iPXE, hands each buffer back before its frame leaves. */
#include "drivers/nic/efi_snp.h"

#include "arch/io.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/expect.h"

#define DEVICE_RING_FRAMES 128
#define RETURN_RING_BUFFERS 32
#define FRAME_COUNT 1000

enum counting {
    COUNTS_TRULY,
    COUNTS_NOTHING,
    LACKS_THAT_COUNTER,
    LACKS_STATISTICS,
};

static struct model {
    enum counting counting;
    enum {
        RETURNS_EACH,
        LOSES_ONE,
        RETURNS_COPIES
    } recycling;
    unsigned taken, sent, returned;
    void *buffers[RETURN_RING_BUFFERS];
} model;

static EFI_SIMPLE_NETWORK_MODE mode;
static EFI_STATUS filter_status;
static UINT32 filters_asked;

static int start(void **state)
{
    (void)state;
    mode = (EFI_SIMPLE_NETWORK_MODE){
        .State = EfiSimpleNetworkInitialized, .HwAddressSize = 6, .MediaHeaderSize = 14};
    filter_status = EFI_UNSUPPORTED;
    expect_fresh_log();
    return 0;
}

FIXTURE(.setup = start);

static EFI_STATUS EFIAPI transmit(EFI_SIMPLE_NETWORK *self, UINTN header_bytes, UINTN bytes,
                                  void *buffer, EFI_MAC_ADDRESS *from, EFI_MAC_ADDRESS *to,
                                  UINT16 *type)
{
    assert_true(self && !header_bytes && bytes && !from && !to);
    assert_null(type);
    assert_true(model.taken - model.sent < DEVICE_RING_FRAMES);
    assert_true(model.taken - model.returned < RETURN_RING_BUFFERS);
    model.buffers[model.taken++ % RETURN_RING_BUFFERS] = buffer;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI get_status(EFI_SIMPLE_NETWORK *self, UINT32 *interrupts, void **buffer)
{
    (void)self;
    *interrupts = 0;
    if (!buffer)
        return EFI_SUCCESS;
    if (model.returned != model.taken)
        *buffer = model.buffers[model.returned++ % RETURN_RING_BUFFERS];
    if (model.recycling == RETURNS_COPIES && *buffer)
        *buffer = &model;
    if (model.recycling == LOSES_ONE && model.returned == 100)
        *buffer = NULL;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI statistics(EFI_SIMPLE_NETWORK *self, BOOLEAN reset, UINTN *bytes,
                                    EFI_NETWORK_STATISTICS *table)
{
    assert_true(self && !reset);
    *bytes = sizeof(*table);
    /* Firmware has used the port before. */
    table->TxTotalFrames = model.counting == COUNTS_TRULY         ? 500 + model.sent
                           : model.counting == LACKS_THAT_COUNTER ? UINT64_MAX
                                                                  : 0;
    return model.counting == LACKS_STATISTICS ? EFI_UNSUPPORTED : EFI_SUCCESS;
}

static EFI_STATUS EFIAPI receive(EFI_SIMPLE_NETWORK *self, UINTN *header_bytes, UINTN *bytes,
                                 void *buffer, EFI_MAC_ADDRESS *from, EFI_MAC_ADDRESS *to,
                                 UINT16 *type)
{
    assert_true(self && buffer && !from && !to);
    assert_null(header_bytes);
    assert_null(type);
    *bytes = 0;
    return EFI_NOT_READY;
}

static EFI_STATUS EFIAPI set_filters(EFI_SIMPLE_NETWORK *self, UINT32 on, UINT32 off, BOOLEAN reset,
                                     UINTN count, EFI_MAC_ADDRESS *list)
{
    assert_true(self && !off && !reset && !count && !list);
    filters_asked = on;
    return filter_status;
}

static EFI_STATUS EFIAPI open_protocol(EFI_HANDLE handle, EFI_GUID *guid, void **protocol,
                                       EFI_HANDLE agent, EFI_HANDLE controller, UINT32 how)
{
    assert_true(guid && agent && !controller && how == EFI_OPEN_PROTOCOL_EXCLUSIVE);
    *protocol = handle;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI list_no_users(EFI_HANDLE handle, EFI_GUID *guid,
                                       EFI_OPEN_PROTOCOL_INFORMATION_ENTRY **users, UINTN *count)
{
    assert_true(handle && guid);
    *users = NULL;
    *count = 0;
    return EFI_SUCCESS;
}

static struct nic *open_port(enum counting counting)
{
    static struct host_io io;
    static EFI_SIMPLE_NETWORK protocol = {.Transmit = transmit,
                                          .GetStatus = get_status,
                                          .Statistics = statistics,
                                          .Receive = receive,
                                          .ReceiveFilters = set_filters,
                                          .Mode = &mode};
    struct nic *nic;

    host_io = &io;
    fake_firmware_reset(NULL);
    firmware.boot.OpenProtocol = open_protocol;
    firmware.boot.OpenProtocolInformation = list_no_users;
    model = (struct model){.counting = counting};
    assert_int_equal(efi_snp_open(&(struct snp_port){.handle = &protocol}, &nic), OK);
    return nic;
}

static bool has_link(struct nic *nic)
{
    bool up;

    assert_int_equal(nic->read_link(nic, &up), OK);
    return up;
}

/* Gives how many polls it took. The device wakes up after each so many, and 10 ms pass in one. */
static unsigned flood_port(struct nic *nic, unsigned polls_per_wake)
{
    unsigned polls = 0;

    assert_true(has_link(nic));
    while (model.taken < FRAME_COUNT) {
        while (nic_reserve(nic))
            nic_post(nic, 60);
        assert_int_equal(nic_exchange(nic), OK);
        host_clock_skew_ns += 10000000;
        if (++polls % polls_per_wake == 0)
            model.sent = model.taken;
        assert_true(polls < 10000);
    }
    assert_int_equal(nic_free(nic), OK);
    return polls;
}

static unsigned flood(enum counting counting, unsigned polls_per_wake)
{
    return flood_port(open_port(counting), polls_per_wake);
}

CASE(a_buffer_that_never_comes_back_stalls_nothing)
{
    for (unsigned recycling = RETURNS_EACH; recycling <= RETURNS_COPIES; recycling++) {
        struct nic *nic = open_port(LACKS_STATISTICS);

        model.recycling = recycling;
        assert_in_range(flood_port(nic, 1), 1, 500);
        assert_int_equal(nic->unconfirmed > 0, recycling != RETURNS_EACH);
    }
}

CASE(refused_filters_are_widened_and_then_done_without)
{
    mode.ReceiveFilterMask = 0x1f;
    filter_status = EFI_INVALID_PARAMETER;
    flood(COUNTS_TRULY, 1);
    assert_true(filters_asked & EFI_SIMPLE_NETWORK_RECEIVE_PROMISCUOUS);
    assert_contains(expect_log(), "EFI_INVALID_PARAMETER");
}

CASE(a_link_that_is_never_reported_is_tried_until_one_is)
{
    mode.MediaPresentSupported = TRUE;

    struct nic *nic = open_port(COUNTS_TRULY);
    assert_false(has_link(nic));
    host_clock_skew_ns += 6000000000;
    assert_true(has_link(nic));
    mode.MediaPresent = TRUE;
    assert_true(has_link(nic));
    mode.MediaPresent = FALSE;
    assert_false(has_link(nic));
    assert_int_equal(nic_free(nic), OK);
}

CASE(a_device_that_lags_is_not_overrun)
{
    assert_in_range(flood(COUNTS_TRULY, 50), 50 * FRAME_COUNT / DEVICE_RING_FRAMES, 1000);
}

CASE(only_a_wrong_count_costs_a_wait_and_only_one)
{
    unsigned polls = flood(COUNTS_TRULY, 1);

    assert_int_equal(flood(LACKS_STATISTICS, 1), polls);
    assert_int_equal(flood(LACKS_THAT_COUNTER, 1), polls);
    assert_in_range(flood(COUNTS_NOTHING, 1), polls + 1, polls + 202);
}
