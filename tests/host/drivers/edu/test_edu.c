/* The edu driver's transfers and its deadline. Offsets are written out apart from the driver's. */
#include "drivers/edu/edu.h"

#include "arch/io.h"
#include "tests/host/driver_rig.h"
#include "tests/host/expect.h"

#define OWN_BUFFER 0x40000

static struct engine {
    uint64_t source, destination, count, command;
    unsigned polls_left; /* until the transfer ends */
    unsigned polls_each;
} engine;

static struct edu edu;

static uint64_t on_read(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    uint64_t offset;

    rig_decode(address, &offset);
    assert_true(io && !port && offset == 0x98 && bytes == 8);
    if (engine.polls_left && --engine.polls_left == 0)
        engine.command &= ~UINT64_C(1);
    return engine.command;
}

static void on_write(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                     uint64_t value)
{
    uint64_t *const registers[] = {&engine.source, &engine.destination, &engine.count,
                                   &engine.command};
    uint64_t offset;

    rig_decode(address, &offset);
    assert_true(io && !port && bytes == 8);
    assert_in_range(offset, 0x80, 0x98);
    /* A busy device would ignore it. */
    assert_false(engine.command & 1);
    *registers[(offset - 0x80) / 8] = value;
    engine.polls_left = engine.polls_each;
}

static int start(void **state)
{
    static struct host_io io = {.read = on_read, .write = on_write};

    (void)state;
    rig_start("edu");
    host_io = &io;
    driver_rig.function.bars[0] =
        (struct pci_bar){PCI_BAR_MEM32, false, RIG_BAR_BUS(0), .cpu = {paddr(TIB), MIB}};
    engine = (struct engine){.polls_each = 3};
    return 0;
}

CASE(a_transfer_goes_the_way_it_is_asked_and_is_waited_for)
{
    assert_int_equal(edu_open(&edu, &driver_rig.device), OK);
    assert_true(driver_rig.mastering && driver_rig.dma.address_bits == 28);
    assert_int_equal(edu_transfer(&edu, STATS_WRITE, 0x5000), OK);
    assert_memory_equal(&engine, ((uint64_t[]){0x5000, OWN_BUFFER, 8, 0}), 32);
    assert_int_equal(edu_transfer(&edu, STATS_READ, 0x6000), OK);
    assert_memory_equal(&engine, ((uint64_t[]){OWN_BUFFER, 0x6000, 8, 2}), 32);
    assert_string_equal(stats_format_io(stats_read(stats_find("edu"))).text, "1 8 1 8 0");
}

CASE(a_transfer_that_never_ends_times_out)
{
    assert_int_equal(edu_open(&edu, &driver_rig.device), OK);
    engine.polls_each = 0;
    assert_int_equal(edu_transfer(&edu, STATS_READ, 0x5000), ERR_TIMEOUT);
    assert_contains(expect_log(), "edu: a transfer does not end: its command reads 0x3");
    assert_int_equal(stats_read(stats_find("edu")).in_flight, 0);
}

CASE(a_device_with_an_old_transfer_gets_no_dma)
{
    engine.command = 1;
    assert_int_equal(edu_open(&edu, &driver_rig.device), ERR_TIMEOUT);
    assert_false(driver_rig.mastering);
}

FIXTURE(.setup = start);
