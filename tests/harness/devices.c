#include "tests/harness/devices.h"

#include "tests/harness/context.h"
#include "tests/harness/test.h"
#include "tests/harness/watchdog.h"

#define MAX_BUFFERS 16

static struct device_claim claim;
static bool claimed;
static struct dma_buffer buffers[MAX_BUFFERS];
static size_t buffer_count;

static void give_back(void *argument)
{
    struct device *device = &claim.device;

    (void)argument;
    if (device_stop_dma(&claim) != OK)
        device->out_of_control = true;
    while (buffer_count && !device->out_of_control)
        CHECK_OK(dma_free(device->dma, &buffers[--buffer_count]));
    CHECK_OK(device_give_back(&claim));
    claimed = false;
}

struct device *test_take_device(const char *kind)
{
    const struct device_grant *grant = test_device_grant();

    if (!grant)
        test_skip("no %s was named with --device", kind);
    log_note("%s " PCI_ADDRESS_FORMAT " for the %s driver, which resets it and lets it do DMA",
             test_options()->dry_run ? "would take" : "taking",
             PCI_ADDRESS_ARGS(grant->function->address), grant->driver->name);
    if (test_options()->dry_run)
        test_end_dry_run();
    log_flush();

    buffer_count = 0;
    claimed = true;
    test_defer(give_back, NULL);

    enum error error = device_take(&claim, context_run()->device_backend, test_platform(), grant);
    if (error == ERR_UNSUPPORTED)
        test_skip("firmware left an IOMMU on that Plumb cannot take over");
    REQUIRE_OK(error);
    if (!test_options()->timeout_given)
        claim.device.will_wait = watchdog_postpone;
    return &claim.device;
}

struct message test_why_no_iommu(void)
{
    return device_why_no_iommu(context_run()->device_backend, test_platform(), test_device_grant());
}

struct dma_buffer test_dma_alloc(struct device *device, uint64_t bytes)
{
    REQUIRE(CHECK(buffer_count < MAX_BUFFERS, "the test has over %d DMA buffers", MAX_BUFFERS));
    REQUIRE_OK(dma_alloc(device->dma, bytes, 0, &buffers[buffer_count]));
    return buffers[buffer_count++];
}

void devices_stop_dma(void)
{
    if (claimed)
        CHECK_OK(device_stop_dma(&claim));
    claimed = false;
}
