#include "arch/x86_64/apic.h"

#include "tests/host/arch/x86_64/apic_model.h"
#include "tests/host/expect.h"

static struct apic_message sent[4];
static size_t sent_count;

static void record(struct apic_message message)
{
    assert_true(sent_count < COUNT_OF(sent));
    sent[sent_count++] = message;
}

static void start(bool x2apic)
{
    sent_count = 0;
    apic_model_start(x2apic, record);
}

static void assert_sent(size_t index, uint32_t destination, unsigned mode, unsigned vector)
{
    assert_true(index < sent_count);
    assert_int_equal(sent[index].destination, destination);
    assert_int_equal(sent[index].mode, mode);
    assert_int_equal(sent[index].vector, vector);
}

CASE(each_mode_reaches_every_id_below_its_broadcast_and_no_other)
{
    static const uint64_t ids[] = {0, 0xfe, 0xff, 0x100, 0x10203, 0xfffffffe, 0xffffffff, BIT(32)};

    for (unsigned x2apic = 0; x2apic < 2; x2apic++) {
        for (size_t i = 0; i < COUNT_OF(ids); i++) {
            bool fits = ids[i] < (x2apic ? UINT32_MAX : UINT8_MAX);

            start(x2apic);
            assert_int_equal(apic_send(ids[i], VECTOR_SIGNAL), fits ? OK : ERR_RANGE);
            assert_int_equal(sent_count, fits);
            if (fits)
                assert_sent(0, ids[i], DELIVERY_FIXED, VECTOR_SIGNAL);
        }
    }
}

static void send_nmi(void)
{
    assert_int_equal(apic_send(9, APIC_DELIVER_NMI), OK);
}

CASE(a_handler_may_send_after_any_write_of_another_sender)
{
    for (unsigned writes = 1; writes <= 3; writes++) {
        bool handler_first = writes == 1;

        start(false);
        apic_model.writes_until_handler = writes;
        apic_model.handler = send_nmi;
        assert_int_equal(apic_send(5, VECTOR_SIGNAL), OK);
        assert_int_equal(sent_count, 2);
        assert_sent(handler_first, 5, DELIVERY_FIXED, VECTOR_SIGNAL);
        assert_sent(!handler_first, 9, DELIVERY_NMI, 0);
    }
}

CASE(a_command_that_never_leaves_times_out_and_is_not_overwritten)
{
    start(false);
    apic_model.stuck = true;
    assert_int_equal(apic_send(1, VECTOR_SIGNAL), ERR_TIMEOUT);
    assert_int_equal(apic_send(2, VECTOR_SIGNAL), ERR_TIMEOUT);
}
