/* The 8254 as an NMI timer, against a model of it, the I/O APIC and the 8259, in made-up time. */
#include "arch/common/alarm.h"
#include "arch/io.h"
#include "arch/x86_64/apic.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/interrupt.h"
#include "arch/x86_64/ioapic.h"
#include "tests/host/expect.h"

#define IOAPIC 0xfec00000
#define PINS 24
#define TIMER_PIN 2
#define MASKED 0x10000
#define NMI 0x400
#define EXTINT 0x700

#define NMI_LATENCY_US 10
#define HOLD_US 60000

struct x86_features x86_features;

static struct machine_model {
    uint64_t now_us;
    unsigned steps_until_hold; /* after that many, the CPU stands still for more than a shot */
    bool cut_off;              /* the output leads nowhere */
    uint32_t selected, registers[0x10 + 2 * PINS];
    unsigned count_bytes, count;
    uint64_t end_us; /* of the shot, or 0 */
    bool output;
    uint64_t nmi_us; /* when the next one arrives, or 0 */
    bool in_nmi;
    unsigned ticks, strays;
    uint8_t pic_mask, in_service[2];
    bool reads_in_service;
} model;

static uint32_t *route(unsigned pin)
{
    return &model.registers[0x10 + 2 * pin];
}

/* Every access and every look at the clock takes a microsecond. */
static void step(void)
{
    model.now_us += model.steps_until_hold && --model.steps_until_hold == 0 ? HOLD_US : 1;
    if (model.end_us && model.now_us >= model.end_us) {
        model.end_us = 0;
        model.output = true;
        if (!model.cut_off && (*route(TIMER_PIN) & (MASKED | EXTINT)) == NMI)
            model.nmi_us = model.now_us + NMI_LATENCY_US;
    }
    if (model.nmi_us && model.now_us >= model.nmi_us && !model.in_nmi) {
        model.nmi_us = 0;
        model.in_nmi = true;
        ++*(x86_pit_acknowledge() ? &model.ticks : &model.strays);
        model.in_nmi = false;
    }
}

struct deadline deadline_in_us(uint64_t microseconds)
{
    step();
    return (struct deadline){model.now_us + microseconds};
}

bool deadline_passed(struct deadline deadline)
{
    step();
    return model.now_us >= deadline.ticks;
}

void clock_delay_us(uint64_t microseconds)
{
    for (struct deadline end = deadline_in_us(microseconds); !deadline_passed(end);)
        continue;
}

uint32_t apic_read(unsigned offset)
{
    assert_int_equal(offset, APIC_LVT_LINT1);
    return NMI;
}

void apic_write(unsigned offset, uint32_t value)
{
    (void)value;
    assert_int_equal(offset, APIC_LVT_LINT1);
}

static uint64_t read_model(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io;
    (void)bytes;
    step();
    if (!port)
        return model.registers[model.selected];
    if (address == 0x20)
        return model.reads_in_service ? model.in_service[0] : 0xff;
    return address == 0x21 ? model.pic_mask : 0x30U | model.output << 7;
}

static void write_port(uint64_t port, uint8_t value)
{
    if (port == 0x43 && value == 0x30) {
        model.output = false;
        model.end_us = model.count = model.count_bytes = 0;
    } else if (port == 0x40) {
        model.count |= value << 8 * model.count_bytes;
        if (++model.count_bytes == 2)
            model.end_us = model.now_us + (model.count ? model.count : 0x10000) * 1000 / 1193;
    } else if (port != 0x43 && value == 0x20) {
        model.in_service[port == 0xa0] = 0;
    } else if (port == 0x20) {
        model.reads_in_service = value & 1;
    }
}

static void write_model(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                        uint64_t value)
{
    (void)io;
    (void)bytes;
    step();
    if (port) {
        write_port(address, value);
    } else if (address == IOAPIC) {
        assert_true(value < COUNT_OF(model.registers));
        model.selected = value;
    } else {
        model.registers[model.selected] = value;
    }
}

static int build_machine(void **state)
{
    static struct host_io io = {.read = read_model, .write = write_model};

    (void)state;
    host_io = &io;
    model = (struct machine_model){.registers[1] = (PINS - 1) << 16, .pic_mask = 0xff};
    for (unsigned pin = 0; pin < PINS; pin++)
        *route(pin) = MASKED;
    x86_features.pit = (struct machine_pit_route){.ioapic = paddr(IOAPIC), .pin = TIMER_PIN};
    cpus[0].private.firmware.lint0 = MASKED;
    return 0;
}

FIXTURE(.setup = build_machine);

static bool prove(void)
{
    return nmi_timer_prove(false, deadline_in_us(4 * HOLD_US));
}

CASE(a_timer_whose_nmi_never_comes_claims_no_other)
{
    model.cut_off = true;
    assert_false(prove());
    nmi_timer_start(false);
    clock_delay_us(HOLD_US);
    assert_false(x86_pit_acknowledge());
    assert_int_equal(*route(TIMER_PIN), MASKED);
}

CASE(wherever_a_start_is_held_up_the_ticks_go_on_and_none_looks_foreign)
{
    for (unsigned steps = 1; steps < 60; steps++) {
        model.steps_until_hold = steps;
        assert_true(prove());
        model.steps_until_hold = steps;
        nmi_timer_start(false);
        model.steps_until_hold = model.ticks = 0;
        clock_delay_us(2 * HOLD_US);
        assert_in_range(model.ticks, 2, 3);
        model.steps_until_hold = steps % 8;
        nmi_timer_stop();
        clock_delay_us(2 * NMI_LATENCY_US);
        assert_int_equal(model.strays, 0);
    }
}

/* Last, because the pin is looked for only once. */
CASE(firmware_may_hear_the_8259_through_the_io_apic)
{
    assert_false(ioapic_absorb_extint());
    *route(0) = EXTINT;
    ioapic_mask_extint();
    assert_int_equal(*route(0), EXTINT | MASKED);

    assert_true(prove());
    model.pic_mask = 0xfe;
    assert_false(prove());

    assert_false(ioapic_absorb_extint());
    model.in_service[0] = model.in_service[1] = 4;
    assert_true(ioapic_absorb_extint());
    assert_false(model.in_service[0] || model.in_service[1] || model.reads_in_service);

    ioapic_restore_extint();
    assert_int_equal(*route(0), EXTINT);
}
