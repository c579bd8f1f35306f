/* The NVMe driver against a small controller, for the faults that QEMU's never has. */
#include "drivers/nvme/nvme.h"

#include "arch/cpu.h"
#include "arch/io.h"
#include "tests/host/driver_rig.h"
#include "tests/host/expect.h"

#define BUFFER_BAR 2
#define BUFFER_BYTES (16 * KIB)

struct ring {
    uint64_t submissions, completions;
    unsigned entries, head, laps, consumed;
};

static struct controller {
    uint32_t registers[0x70 / 4];
    uint8_t buffer[BUFFER_BYTES];
    uint8_t combining[BUFFER_BYTES]; /* reaches the buffer at a fence */
    struct ring rings[2];
    unsigned commands;
    unsigned shutdown;       /* the kind that it was last told of */
    unsigned reads_to_start; /* of registers, until it is ready */

    /* Faults. */
    bool gone, never_ready, never_resets, wrong_id, wrong_head;
    bool drops_writes;
    uint64_t reset_us; /* for that long after a reset, a read hangs it */
    struct deadline reset_end;
    unsigned silent_from, fatal_from, refused;
} controller;

static struct nvme nvme;
static struct dma_buffer page;

#define REGISTER(offset) (controller.registers[(offset) / 4])
#define REGISTER64(offset) ((uint64_t)REGISTER((offset) + 4) << 32 | REGISTER(offset))

static uint8_t *reach(uint64_t bus, uint64_t bytes)
{
    uint64_t offset = bus - align_down(REGISTER64(0x50), 4 * KIB);

    if (REGISTER(0x50) & 2 && offset < BUFFER_BYTES)
        return controller.buffer + offset;

    uint8_t *memory = rig_memory(bus, bytes);
    assert_non_null(memory);
    return memory;
}

static void execute(unsigned queue, const uint32_t *words)
{
    uint64_t data = (uint64_t)words[7] << 32 | words[6];
    uint8_t opcode = words[0];

    if (opcode == 0) {
        assert_true(words[1] == 0 && words[10] == 0 && reach(data, 4096));
    } else if (queue == 1) {
        assert_int_equal(opcode, 0x02);
        memset(reach(data, 512), (int)words[10], 512);
    } else if (opcode == 0x05) {
        controller.rings[1] = (struct ring){.completions = data, .entries = (words[10] >> 16) + 1};
    } else if (opcode == 0x01) {
        assert_int_equal(words[11], 0x10001);
        controller.rings[1].submissions = data;
    } else {
        assert_true(opcode == 0x06 || opcode == 0x09);
    }
}

static void ring_doorbell(unsigned queue, unsigned tail)
{
    struct ring *ring = &controller.rings[queue];
    unsigned number = ++controller.commands;
    unsigned slot = ring->head;
    uint32_t words[16];

    assert_int_equal(tail, (slot + 1) % ring->entries);
    assert_int_equal(ring->consumed, slot);
    if (number == controller.fatal_from)
        REGISTER(0x1c) |= 2;
    if (number == controller.silent_from || number == controller.fatal_from)
        return;
    memcpy(words, reach(ring->submissions + 64 * slot, 64), 64);
    execute(queue, words);

    uint32_t status = (number == controller.refused ? 0x4102U << 1 : 0) | !(ring->laps % 2);
    uint32_t completion[4] = {0, 0, queue << 16 | (tail + controller.wrong_head),
                              status << 16 | ((words[0] >> 16) + controller.wrong_id)};

    memcpy(reach(ring->completions + 16 * slot, 16), completion, 16);
    ring->head = tail;
    ring->laps += tail == 0;
}

static void configure(uint32_t value)
{
    /* The settings may not change while it is enabled, nor may a start-up be cut short. */
    assert_true(!((value | REGISTER(0x14)) & 1) || ((value ^ REGISTER(0x14)) & ~0xc001U) == 0);
    assert_int_equal(controller.reads_to_start, 0);
    REGISTER(0x14) = value;
    if (value >> 14 & 3) {
        controller.shutdown = value >> 14 & 3;
        REGISTER(0x1c) |= 8;
    } else if (value & 1) {
        assert_int_equal(REGISTER(0x1c), 0);
        assert_int_equal(REGISTER(0x0c), UINT32_MAX);
        controller.rings[0] = (struct ring){
            REGISTER64(0x28), REGISTER64(0x30), (REGISTER(0x24) & 0xfff) + 1, 0, 0, 0};
        REGISTER(0x1c) = !controller.never_ready;
    } else if (!controller.never_resets) {
        /* Firmware's queues, which have no entries here, must get no chance to run. */
        assert_false(REGISTER(0x1c) && !controller.rings[0].entries && driver_rig.mastering);
        REGISTER(0x0c) = REGISTER(0x1c) ? 0 : REGISTER(0x0c);
        controller.reset_end = deadline_in_us(REGISTER(0x1c) ? controller.reset_us : 0);
        REGISTER(0x1c) = 0;
    }
}

static uint64_t on_read(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    uint64_t offset;
    const struct rig_mapping *mapping = rig_decode(address, &offset);
    uint32_t word;

    (void)io;
    assert_true(!port && bytes == 4);
    if (mapping->bar == BUFFER_BAR) {
        memcpy(&word, controller.buffer + offset, sizeof(word));
        return word;
    }
    assert_int_equal(mapping->type, PAGE_DEVICE);
    host_clock_skew_ns += 1000000;
    assert_true(deadline_passed(controller.reset_end));
    if (controller.reads_to_start && --controller.reads_to_start == 0)
        REGISTER(0x1c) = 1;
    return controller.gone ? UINT32_MAX : REGISTER(offset);
}

static void on_write(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                     uint64_t value)
{
    uint64_t offset;
    const struct rig_mapping *mapping = rig_decode(address, &offset);

    (void)io;
    assert_false(port);
    if (mapping->bar == BUFFER_BAR) {
        assert_int_equal(mapping->type, PAGE_WC);
        memcpy(controller.combining + offset, &value, bytes);
    } else if (offset == 0x14) {
        configure(value);
    } else if (offset < 0x1000) {
        REGISTER(offset) = value;
    } else if (offset % 16 == 0) {
        ring_doorbell((offset - 0x1000) / 16, value);
    } else {
        controller.rings[(offset - 0x1000) / 16].consumed = value;
    }
}

static void on_fence(struct host_io *io)
{
    (void)io;
    if (!controller.drops_writes)
        memcpy(controller.buffer, controller.combining, BUFFER_BYTES);
}

static void check_is_stopped(const struct dma_buffer *buffer)
{
    (void)buffer;
    assert_false(REGISTER(0x1c) & 1);
}

/* As firmware's driver leaves it: enabled. Doorbells are 8 bytes apart; queues hold 4. */
static int start(void **state)
{
    static struct host_io io = {.read = on_read, .write = on_write, .fence = on_fence};

    (void)state;
    host_io = &io;
    rig_start("nvme");
    driver_rig.on_free = check_is_stopped;
    controller = (struct controller){0};
    REGISTER(0x00) = 1 << 24 | 3;
    REGISTER(0x04) = 1 << 25 | 1 << 5 | 1;
    REGISTER(0x14) = 0x460001;
    REGISTER(0x1c) = 1;
    REGISTER(0x38) = BUFFER_BAR;
    REGISTER(0x3c) = BUFFER_BYTES | 1;
    /* Every slot of the buffer holds a Write. */
    memset(controller.buffer, 0x01, BUFFER_BYTES);
    memset(controller.combining, 0x01, BUFFER_BYTES);
    assert_int_equal(dma_alloc(&driver_rig.dma, NVME_DATA_BYTES, 0, &page), OK);
    stats_reset_all();
    return 0;
}

static void assert_closes_cleanly(void)
{
    assert_int_equal(nvme_close(&nvme), OK);
    assert_int_equal(nvme_close(&nvme), OK);
    assert_int_equal(rig_buffer_count(), 1);
    assert_int_equal(rig_mapping_count(), 0);
    assert_false(driver_rig.mastering || driver_rig.device.out_of_control);
    assert_int_equal(REGISTER64(0x50), 0);
    assert_int_equal(stats_read(stats_find("nvme")).in_flight, 0);
}

static void assert_open_fails(enum error expected, const char *message)
{
    assert_int_equal(nvme_open(&nvme, &driver_rig.device, NVME_IN_CONTROLLER), expected);
    assert_contains(expected == ERR_UNSUPPORTED ? nvme.unavailable : expect_log(), message);
    assert_closes_cleanly();
}

CASE(commands_run_from_either_place_as_the_rings_wrap)
{
    for (enum nvme_placement place = 0; place <= NVME_IN_CONTROLLER; place++) {
        assert_int_equal(nvme_open(&nvme, &driver_rig.device, place), OK);
        for (uint8_t block = 0; block < 10; block++) {
            uint16_t status = 1;

            assert_int_equal(nvme_run(&nvme, nvme_read_block(1, block, page.bus), 512, &status),
                             OK);
            assert_int_equal(status, 0);
            dma_from_device(&driver_rig.dma, page.cpu, 512);
            assert_int_equal(((uint8_t *)page.cpu)[511], block);
        }
        assert_closes_cleanly();
        assert_int_equal(controller.shutdown, 1);
    }
    assert_string_equal(stats_format_io(stats_read(stats_find("nvme"))).text, "20 10240 6 0 0");
    assert_string_equal(stats_format_io(stats_read(stats_find("nvme-cmb"))).text,
                        "128 512 141 1344 0");
}

CASE(only_known_commands_are_sent)
{
    uint16_t status;

    assert_int_equal(nvme_open(&nvme, &driver_rig.device, NVME_IN_HOST_MEMORY), OK);
    assert_int_equal(nvme_run(&nvme, (struct nvme_command){.opcode = 0x80}, 0, &status),
                     ERR_DENIED);
    assert_int_equal(nvme_run(&nvme, (struct nvme_command){.opcode = 0x04}, 0, &status),
                     ERR_DENIED);
    assert_int_equal(controller.commands, 3);
}

CASE(a_controller_that_reads_all_ones_is_left_alone)
{
    controller.gone = true;
    assert_open_fails(ERR_DEVICE, "reads as all ones");
    assert_int_equal(REGISTER(0x1c), 1);
}

CASE(one_that_never_gets_ready_times_out)
{
    controller.never_ready = true;
    assert_open_fails(ERR_TIMEOUT, "start-up did not end in 1000 ms: CSTS 0x0");
}

CASE(a_slow_controller_gets_the_time_that_it_states)
{
    REGISTER(0x00) = 15 << 24 | 3;
    controller.silent_from = 1;
    assert_open_fails(ERR_TIMEOUT, "did not complete in 8 s");
    start(NULL);
    REGISTER(0x04) |= 1 << 27;
    REGISTER(0x68) = 19;
    controller.never_ready = true;
    assert_open_fails(ERR_TIMEOUT, "start-up did not end in 10000 ms");
}

static void let_time_pass(void)
{
    host_clock_skew_ns += 100000000;
}

CASE(a_listed_controller_is_left_in_peace_after_a_reset)
{
    driver_rig.function.vendor_id = 0x144d;
    driver_rig.function.device_id = 0xa822;
    controller.reset_us = 2300000;
    host_paused = let_time_pass;
    assert_int_equal(nvme_open(&nvme, &driver_rig.device, NVME_IN_HOST_MEMORY), OK);
    assert_closes_cleanly();
    host_paused = NULL;
}

CASE(each_command_may_be_refused_lost_or_fatal)
{
    for (unsigned number = 1; number <= 3; number++) {
        start(NULL);
        controller.refused = number;
        assert_open_fails(ERR_DEVICE, "ended with status type 1, code 0x02");
        start(NULL);
        controller.silent_from = number;
        assert_open_fails(ERR_TIMEOUT, "did not complete in 5 s");
        assert_int_equal(controller.shutdown, 2);
        start(NULL);
        controller.fatal_from = number;
        assert_open_fails(ERR_DEVICE, "reports a fatal error: CSTS 0x3");
    }
}

CASE(a_completion_for_another_command_is_an_error)
{
    controller.wrong_id = true;
    assert_open_fails(ERR_DEVICE, "the completion of Set Features has ID 1");
    start(NULL);
    controller.wrong_head = true;
    assert_open_fails(ERR_DEVICE, "and head 2; expected 0, 0 and 1");
}

CASE(an_unusable_buffer_gives_its_reason)
{
    REGISTER(0x3c) = BUFFER_BYTES;
    assert_open_fails(ERR_UNSUPPORTED, "no memory buffer for submission queues");
    REGISTER(0x3c) = BUFFER_BYTES | 1;
    driver_rig.device.page_bytes = 64 * KIB;
    assert_open_fails(ERR_UNSUPPORTED, "too few whole pages");
    driver_rig.device.page_bytes = 4 * KIB;
    REGISTER(0x38) = 0;
    assert_open_fails(ERR_UNSUPPORTED, "shares a page with registers");
    REGISTER(0x38) = 7;
    assert_open_fails(ERR_RANGE, "cannot map the buffer that CMBLOC 0x7");
    REGISTER(0x38) = BUFFER_BAR;
    REGISTER(0x58) = 1;
    assert_open_fails(ERR_DEVICE, "refuses 0x78000000 as its buffer's address");
}

CASE(each_allocation_may_fail)
{
    for (unsigned failing = 1; failing <= 4; failing++) {
        driver_rig.failing_allocation = failing;
        assert_int_equal(nvme_open(&nvme, &driver_rig.device, NVME_IN_HOST_MEMORY), ERR_NO_MEMORY);
        assert_closes_cleanly();
    }
}

/* The watchdog may end the driver in any round of a wait. */
static void check_is_out_of_control(void)
{
    assert_true(driver_rig.device.out_of_control);
}

CASE(one_that_will_not_stop_keeps_its_memory)
{
    assert_int_equal(nvme_open(&nvme, &driver_rig.device, NVME_IN_HOST_MEMORY), OK);
    controller.never_resets = true;
    host_paused = check_is_out_of_control;
    assert_int_equal(nvme_close(&nvme), ERR_TIMEOUT);
    host_paused = NULL;
    assert_contains(expect_log(), "reset did not end");
    assert_int_equal(rig_buffer_count(), 5);
    assert_true(driver_rig.device.out_of_control && !driver_rig.mastering);
}

CASE(what_the_buffer_held_before_is_never_run)
{
    uint16_t status;

    controller.drops_writes = true;
    assert_open_fails(ERR_DEVICE, "byte 0x0: expected 0x0, actual 0x1010101");
    assert_int_equal(controller.commands, 0);

    controller.drops_writes = false;
    assert_int_equal(nvme_open(&nvme, &driver_rig.device, NVME_IN_CONTROLLER), OK);
    controller.drops_writes = true;
    assert_int_equal(nvme_run(&nvme, nvme_read_block(1, 0, page.bus), 512, &status), ERR_DEVICE);
    assert_int_equal(nvme_run(&nvme, nvme_read_block(1, 0, page.bus), 512, &status), ERR_BUSY);
    assert_closes_cleanly();
}

CASE(an_earlier_start_up_gets_to_end)
{
    REGISTER(0x1c) = 0;
    controller.reads_to_start = 50;
    assert_int_equal(nvme_open(&nvme, &driver_rig.device, NVME_IN_HOST_MEMORY), OK);
    assert_closes_cleanly();
}

CASE(a_past_subsystem_reset_does_not_cancel_the_shutdown)
{
    assert_int_equal(nvme_open(&nvme, &driver_rig.device, NVME_IN_HOST_MEMORY), OK);
    REGISTER(0x1c) |= 0x10;
    assert_closes_cleanly();
    assert_int_equal(controller.shutdown, 1);
}

FIXTURE(.setup = start);
