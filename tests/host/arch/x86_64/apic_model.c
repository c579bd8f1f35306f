#include "tests/host/arch/x86_64/apic_model.h"

#include "arch/io.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/registers.h"
#include "tests/host/expect.h"

/* From the manual, and not from the driver's header. */
#define BASE_MSR 0x1b
#define BASE_XAPIC (APIC_MODEL_PAGE | BIT(11))
#define BASE_X2APIC (BASE_XAPIC | BIT(10))
#define COMMAND_MSR 0x830
#define COMMAND_LOW (APIC_MODEL_PAGE + 0x300)
#define COMMAND_HIGH (APIC_MODEL_PAGE + 0x310)
#define SEND_PENDING BIT(12)
#define LEVEL_ASSERT BIT(14)

#define POLLS_PER_SEND 3
#define STUCK_POLL_NS 10000000

struct apic_model apic_model;
struct x86_features x86_features;

static struct registers {
    uint32_t low, high;
    unsigned polls_left;
    bool fenced;
} registers;

static void deliver_command(uint32_t destination, uint32_t command)
{
    /* Physical, edge-triggered, asserted, without a shorthand, and with no reserved bit. */
    assert_int_equal(command & ~BITS(10, 0), LEVEL_ASSERT);
    apic_model.deliver(
        (struct apic_message){destination, bit_field(command, 10, 8), bit_field(command, 7, 0)});
}

static void check_xapic_access(bool port, uint64_t address, unsigned bytes)
{
    assert_int_equal(apic_model.base[cpu_self()->index], BASE_XAPIC);
    assert_true(!port && bytes == 4);
    assert_true(address == COMMAND_LOW || address == COMMAND_HIGH);
}

/* A command leaves only after some polls, for the destination that the register holds then. */
static uint64_t read_page(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io;
    check_xapic_access(port, address, bytes);
    if (address == COMMAND_HIGH)
        return registers.high;
    if (apic_model.stuck) {
        host_clock_skew_ns += STUCK_POLL_NS;
    } else if (registers.polls_left && --registers.polls_left == 0) {
        assert_int_not_equal(registers.high >> 24, 0xff);
        deliver_command(registers.high >> 24, registers.low);
    }
    return registers.low | (registers.polls_left ? SEND_PENDING : 0);
}

static void write_page(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                       uint64_t value)
{
    (void)io;
    check_xapic_access(port, address, bytes);
    if (address == COMMAND_HIGH) {
        assert_true(!registers.polls_left || apic_model.stuck);
        registers.high = value;
    } else {
        assert_int_equal(registers.polls_left, 0);
        registers.low = value;
        registers.polls_left = POLLS_PER_SEND;
    }
    if (apic_model.writes_until_handler && --apic_model.writes_until_handler == 0)
        apic_model.handler();
}

static void fence(struct host_io *io)
{
    (void)io;
    registers.fenced = true;
}

static uint64_t read_model_msr(struct host_io *io, uint32_t msr)
{
    (void)io;
    assert_int_equal(msr, BASE_MSR);
    return apic_model.base[cpu_self()->index];
}

static void write_model_msr(struct host_io *io, uint32_t msr, uint64_t value)
{
    (void)io;
    if (msr == BASE_MSR) {
        assert_int_equal(value, BASE_X2APIC);
        apic_model.base[cpu_self()->index] = value;
        return;
    }
    assert_int_equal(apic_model.base[cpu_self()->index], BASE_X2APIC);
    assert_int_equal(msr, COMMAND_MSR);
    assert_int_not_equal(value >> 32, UINT32_MAX);
    assert_true(registers.fenced);
    registers.fenced = false;
    deliver_command(value >> 32, (uint32_t)value);
}

void apic_model_start(bool x2apic, void (*deliver)(struct apic_message message))
{
    static struct host_io io = {read_page, write_page, fence, read_model_msr, write_model_msr};

    host_io = &io;
    registers = (struct registers){0};
    apic_model = (struct apic_model){.deliver = deliver};
    for (size_t i = 0; i < COUNT_OF(apic_model.base); i++)
        apic_model.base[i] = i == 0 && x2apic ? BASE_X2APIC : BASE_XAPIC;
    x86_features.apic_page = paddr(APIC_MODEL_PAGE);
    cpus[0].private.x2apic = x2apic;
}
