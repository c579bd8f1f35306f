/* The runner and devices: taking one for a test, and the PCI errors that come meanwhile. */
#include "arch/io.h"
#include "mm/dma_direct.h"
#include "tests/harness/devices.h"
#include "tests/host/harness/harness_run.h"

#define AER_UNCORRECTABLE (BOARD_AER + 0x04)
#define COMPLETION_TIMEOUT BIT(14)

static const struct pci_driver driver = {.name = "widget"};
static struct device_grant grant;
static enum error take_error, fence_error;
static uint32_t ecam[2 * MIB / sizeof(uint32_t)];

/* These stand in for drivers/device/device.c, which test_device.c covers. */
enum error device_take(struct device_claim *claim, const struct device_backend *backend,
                       const struct platform *platform, const struct device_grant *granted)
{
    assert_true(backend == run.device_backend && platform == &board && granted == &grant);
    *claim = (struct device_claim){.device.dma = &claim->direct, .direct = dma_direct_domain()};
    EVENT("take");
    return take_error;
}

enum error device_stop_dma(struct device_claim *claim)
{
    assert_non_null(claim->device.dma);
    EVENT("fence");
    return fence_error;
}

struct message device_why_no_iommu(const struct device_backend *backend,
                                   const struct platform *platform,
                                   const struct device_grant *granted)
{
    assert_true(backend == run.device_backend && platform == &board && granted == &grant);
    return (struct message){0};
}

static uint64_t free_bytes;

enum error device_give_back(struct device_claim *claim)
{
    EVENT("give back lost=%d kept=%d", claim->device.out_of_control,
          frames_free_bytes() < free_bytes);
    return OK;
}

static uint64_t read_ecam(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    assert_true(io && !port && bytes == 4);
    return *(const uint32_t *)vaddr_pointer(vaddr(address));
}

static uint32_t *live(size_t function, size_t offset)
{
    struct pci_address address = board.functions[function].address;

    return &ecam[(address.bus << 20 | address.device << 15 | offset) / sizeof(uint32_t)];
}

/* A root port, a bystander, the granted function behind the port, and one that nothing reaches. */
static int start(void **state)
{
    static struct host_io io = {.read = read_ecam};

    run_reset(state);
    host_io = &io;
    take_error = fence_error = OK;
    board.ecam = malloc(sizeof(*board.ecam));
    *board.ecam = (struct ecam_window){.last_bus = 1, .base = identity_paddr(ecam)};
    board.ecam_count = 1;
    board_express(board_add_bridge(0, 1, 1, 1), PCI_PORT_ROOT);
    board_express(board_add(0, 2, 0), PCI_PORT_INTEGRATED);
    board_express(board_add(1, 0, 0), PCI_PORT_ENDPOINT);
    for (size_t i = 0; i < board.function_count; i++)
        memcpy(live(i, 0), board.functions[i].config, PCI_CONFIG_BYTES);
    board_add(0x100, 0, 0);
    board_tree();

    grant = (struct device_grant){.function = &board.functions[2], .driver = &driver};
    run.grants.devices = &grant;
    run.grants.device_count = 1;
    cases[0].device = &grant;
    return 0;
}

static void uses_the_device(void)
{
    free_bytes = frames_free_bytes();

    struct device *device = test_take_device("widget");
    test_defer(say, "teardown");
    CHECK_EQ(test_dma_alloc(device, 1).bytes, DMA_PAGE_BYTES);
}

CASE(dma_stops_before_its_memory_is_freed)
{
    RUN(uses_the_device, uses_the_device);
    EXPECT("taking 0000:01:00.0 for the widget driver",
           "@take\n@teardown\n@fence\n@give back lost=0 kept=0\nok 1 a",
           "ok 2 b # SKIP no widget was named with --device");
}

CASE(a_device_that_cannot_be_stopped_keeps_its_memory)
{
    fence_error = ERR_DEVICE;
    RUN(uses_the_device);
    EXPECT("@fence\n@give back lost=1 kept=1");
}

CASE(a_device_that_cannot_be_taken_is_still_given_back)
{
    take_error = ERR_BUSY;
    RUN(uses_the_device);
    EXPECT("ERR_BUSY", "@give back", "not ok 1 a");
    EXPECT_NO("teardown");

    take_error = ERR_UNSUPPORTED;
    RUN(uses_the_device);
    EXPECT("@give back", "# FAIL no test could use 0000:01:00.0", "firmware left an IOMMU on",
           "not ok 1 a");
}

CASE(a_dry_run_takes_nothing)
{
    options.dry_run = true;
    RUN(uses_the_device);
    EXPECT("would take 0000:01:00.0", "ok 1 a # SKIP this is a dry run");
    EXPECT_NO("@take");
}

static void brings_the_machine_down(void)
{
    uses_the_device();
    machine_fault(FAULT_MACHINE_ERROR, ACCESS_NONE, 0);
}

CASE(dma_stops_even_when_nothing_can_be_cleaned_up)
{
    RUN(brings_the_machine_down);
    EXPECT("@fence\n", "the run ends here");
    EXPECT_NO("teardown");
    EXPECT_NO("give back");
}

static void upsets_the_port(void)
{
    *live(0, AER_UNCORRECTABLE) |= COMPLETION_TIMEOUT;
    passes();
}

static void upsets_a_bystander(void)
{
    *live(1, AER_UNCORRECTABLE) |= COMPLETION_TIMEOUT;
    passes();
}

static void provokes_the_device(void)
{
    test_provoke_pci_errors();
    *live(2, AER_UNCORRECTABLE) |= COMPLETION_TIMEOUT;
    passes();
}

CASE(an_error_on_the_path_fails_a_test_unless_it_was_provoked)
{
    RUN(upsets_a_bystander, provokes_the_device, upsets_the_port, passes);
    EXPECT("watching 0000:01:00.0 for errors through ECAM, with AER", "\nok 1 a",
           "WARN 0000:01:00.0 errors: with requests refused on purpose", "\nok 2 b",
           "FAIL during this test, 0000:00:01.0", "not ok 3 c", "\nok 4 d");
    EXPECT_NO("0000:00:02.0");
}

CASE(an_error_from_before_a_test_only_warns)
{
    *live(2, AER_UNCORRECTABLE) |= COMPLETION_TIMEOUT;
    RUN(passes);
    EXPECT("WARN 0000:01:00.0 errors: before this test", "\nok 1 a");
}

CASE(windows_and_expectations_are_watched_too)
{
    run.grants.device_count = 0;
    run.grants.bars = &(struct grant){.function = &board.functions[1]};
    run.grants.bar_count = 1;
    options.expectations = &(struct pci_expectation){.device.address.segment = 1};
    options.expectation_count = 1;
    RUN(upsets_a_bystander);
    EXPECT("WARN 0001:00:00.0 unwatched", "FAIL during this test, 0000:00:02.0");
    EXPECT_NO("0000:01:00.0");
}

FIXTURE(.setup = start);
