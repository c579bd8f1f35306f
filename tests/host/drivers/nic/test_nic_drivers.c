#include "tests/host/drivers/nic/nic_model.h"
#include "tests/host/expect.h"

/* Enough for virtio's 16-bit indexes to wrap. */
#define FRAME_COUNT 70000U

static const struct nic_model_kind *kind;
static struct nic *nic;
static uint8_t frame[NIC_SLOT_BYTES];

static const struct nic_model_kind *next_kind(void)
{
    return kind == &virtio_model ? &e1000e_model : NULL;
}

static enum error open_plugged(void)
{
    assert_ptr_equal(native_driver_for(&nic_model.function)->open_nic, kind->open);
    return kind->open(&nic_model.device, &nic);
}

static void plug_and_open(void)
{
    nic_model_plug(kind);
    assert_int_equal(open_plugged(), OK);
    assert_int_equal(nic_exchange(nic), OK);
}

static bool has_link(void)
{
    bool up;

    assert_int_equal(nic->read_link(nic, &up), OK);
    return up;
}

static size_t make_frame(uint32_t number, uint8_t *place)
{
    size_t bytes = 60 + number * 37 % (NIC_FRAME_BYTES - 59);

    memcpy(memset(place, (int)number, bytes), &number, sizeof(number));
    return bytes;
}

static void expect_frame(uint32_t number, const void *data, size_t bytes)
{
    uint8_t expected[NIC_FRAME_BYTES];

    assert_int_equal(bytes, make_frame(number, expected));
    assert_int_equal(memcmp(data, expected, bytes), 0);
}

/* Each side works in bursts of random length, so the rings are seen empty, full and between. */
static void carry_frames(void)
{
    uint32_t posted = 0, sent = 0, arrived = 0, taken = 0;
    uint64_t seed = 1;
    const void *data;
    size_t bytes;

    for (unsigned round = 0; sent < FRAME_COUNT || taken < FRAME_COUNT; round++) {
        assert_in_range(round, 0, FRAME_COUNT);
        for (uint64_t n = expect_random(&seed) % 80; n && nic_reserve(nic); n--)
            nic_post(nic, make_frame(posted++, nic_reserve(nic)));
        for (uint64_t n = expect_random(&seed) % 80; n && (bytes = kind->transmit(frame)); n--)
            expect_frame(sent++, frame, bytes);
        for (uint64_t n = expect_random(&seed) % 80; n; n--)
            arrived += kind->receive(frame, make_frame(arrived, frame), 0);
        assert_int_equal(nic_exchange(nic), OK);
        for (uint64_t n = expect_random(&seed) % 80; n && (data = nic_peek(nic, &bytes)); n--) {
            expect_frame(taken++, data, bytes);
            nic_release(nic);
        }
    }
}

CASE(frames_cross_whole_and_in_order_without_coherent_caches)
{
    for (kind = &virtio_model; kind; kind = next_kind()) {
        plug_and_open();
        assert_memory_equal(nic->mac, ((uint8_t[]){NIC_MODEL_MAC}), NIC_MAC_BYTES);
        carry_frames();
        assert_int_equal(nic->stop(nic), OK);
        assert_int_equal(nic_model.buffers, 0);
        assert_string_equal(expect_log(), "");
    }
}

CASE(a_short_frame_is_padded_with_zeros)
{
    static const uint8_t zeros[60 - 14];

    for (kind = &virtio_model; kind; kind = next_kind()) {
        plug_and_open();
        memset(nic_reserve(nic), 0xff, 100);
        nic_post(nic, 14);
        assert_int_equal(nic_exchange(nic), OK);
        assert_int_equal(kind->transmit(frame), 60);
        assert_memory_equal(frame + 14, zeros, sizeof(zeros));
    }
}

CASE(a_ring_that_never_drains_refuses_frames_until_it_does)
{
    for (kind = &virtio_model; kind; kind = next_kind()) {
        uint32_t posted = 0;

        plug_and_open();
        for (unsigned i = 0; i < 3 * NIC_SLOTS; i++) {
            if (nic_reserve(nic))
                nic_post(nic, make_frame(posted++, nic_reserve(nic)));
            assert_int_equal(nic_exchange(nic), OK);
        }
        assert_int_equal(posted, NIC_SLOTS);
        for (uint32_t i = 0; i < posted; i++)
            expect_frame(i, frame, kind->transmit(frame));
        assert_int_equal(nic_exchange(nic), OK);
        assert_int_equal(nic_unsent(nic), 0);
    }
}

CASE(a_device_of_all_ones_is_not_opened)
{
    for (kind = &virtio_model; kind; kind = next_kind()) {
        nic_model_plug(kind);
        nic_model.gone = true;
        assert_int_equal(open_plugged(), ERR_DEVICE);
        assert_contains(expect_log(), "read as all ones");
        assert_false(nic_model.mastering || nic_model.buffers);
    }
}

CASE(a_device_that_vanishes_is_noticed_and_keeps_its_memory)
{
    bool up;

    for (kind = &virtio_model; kind; kind = next_kind()) {
        plug_and_open();
        assert_true(has_link());
        nic_model.link_down = true;
        assert_false(has_link());
        nic_model.gone = true;
        assert_int_equal(nic->read_link(nic, &up), ERR_DEVICE);
        assert_int_equal(nic->stop(nic), ERR_DEVICE);
        assert_true(nic_model.device.out_of_control && !nic_model.mastering);
        assert_int_equal(nic_model.buffers, 3);
    }
}

CASE(a_reset_that_never_ends_times_out)
{
    for (kind = &virtio_model; kind; kind = next_kind()) {
        nic_model_plug(kind);
        nic_model.stuck_in_reset = true;
        assert_int_equal(open_plugged(), ERR_TIMEOUT);
        assert_contains(expect_log(), "it did not reset in 1000 ms");
        assert_false(nic_model.mastering);
    }
}

CASE(running_out_of_memory_leaves_nothing_behind)
{
    for (kind = &virtio_model; kind; kind = next_kind()) {
        for (int allowed = 0; allowed < 3; allowed++) {
            nic_model_plug(kind);
            nic_model.allocations_left = allowed;
            assert_int_equal(open_plugged(), ERR_NO_MEMORY);
            assert_int_equal(nic_model.buffers, 0);
        }
    }
}

CASE(a_length_beyond_the_buffer_is_a_device_error)
{
    for (kind = &virtio_model; kind; kind = next_kind()) {
        plug_and_open();
        assert_true(kind->receive(frame, 60, NIC_SLOT_BYTES + 1));
        assert_int_equal(nic_exchange(nic), ERR_DEVICE);
        assert_contains(expect_log(), "more than fit");
    }
}

CASE(runts_and_damaged_frames_are_passed_over)
{
    size_t bytes;

    for (kind = &virtio_model; kind; kind = next_kind()) {
        plug_and_open();
        assert_true(kind->receive(frame, 13, 0));
        nic_model.frame_errors = 1;
        assert_true(kind != &e1000e_model || kind->receive(frame, 100, 0));
        nic_model.frame_errors = 0;
        assert_true(kind->receive(frame, make_frame(7, frame), 0));
        assert_int_equal(nic_exchange(nic), OK);

        const void *data = nic_peek(nic, &bytes);
        expect_frame(7, data, bytes);
    }
}

CASE(no_piece_of_a_frame_that_spans_buffers_is_delivered)
{
    size_t bytes;

    kind = &e1000e_model;
    plug_and_open();
    nic_model.frame_goes_on = true;
    assert_true(kind->receive(frame, 200, 0));
    nic_model.frame_goes_on = false;
    assert_true(kind->receive(frame, 100, 0));
    assert_true(kind->receive(frame, make_frame(7, frame), 0));
    assert_int_equal(nic_exchange(nic), OK);

    const void *data = nic_peek(nic, &bytes);
    expect_frame(7, data, bytes);
}

CASE(virtio_may_return_only_slots_that_it_holds)
{
    static const uint32_t errors[] = {1, NIC_SLOTS, UINT32_MAX};

    kind = &virtio_model;
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        plug_and_open();
        nic_post(nic, make_frame(0, nic_reserve(nic)));
        assert_int_equal(nic_exchange(nic), OK);
        nic_model.slot_error = errors[i];
        assert_true(kind->transmit(frame));
        assert_int_equal(nic_exchange(nic), ERR_DEVICE);
        assert_contains(expect_log(), "did not hold it");
    }
}

CASE(slots_that_finish_out_of_order_retire_in_order)
{
    kind = &virtio_model;
    plug_and_open();
    for (uint32_t i = 0; i < 2; i++)
        nic_post(nic, make_frame(i, nic_reserve(nic)));
    for (uint32_t i = 0; i < 2; i++) {
        assert_int_equal(nic_exchange(nic), OK);
        assert_int_equal(nic_unsent(nic), 2);
        nic_model.slot_error = 1 - 2 * i;
        assert_true(kind->transmit(frame));
    }
    assert_int_equal(nic_exchange(nic), OK);
    assert_int_equal(nic_unsent(nic), 0);
}

CASE(a_legacy_virtio_device_is_refused)
{
    kind = &virtio_model;
    nic_model_plug(kind);
    nic_model.withheld_features = BIT(32);
    assert_int_equal(open_plugged(), ERR_UNSUPPORTED);
    assert_false(nic_model.mastering || nic_model.buffers);

    nic_model_plug(kind);
    nic_model.config[0x34] = 0;
    assert_int_equal(open_plugged(), ERR_UNSUPPORTED);
    assert_contains(expect_log(), "a legacy device has none");
}

CASE(a_phy_that_the_cards_firmware_keeps_is_left_alone)
{
    kind = &e1000e_model;
    nic_model_plug(kind);
    nic_model.firmware_keeps_phy = true;
    assert_int_equal(open_plugged(), OK);
    assert_contains(expect_log(), "its firmware keeps the PHY");
    assert_true(has_link());
}

CASE(a_phy_is_woken_only_if_it_sleeps)
{
    kind = &e1000e_model;
    plug_and_open();
    assert_int_equal(nic_model.phy_control, 0);

    nic_model_plug(kind);
    nic_model.phy_control = BIT(11);
    assert_int_equal(open_plugged(), OK);
    assert_true(has_link());
}
