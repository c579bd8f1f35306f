#include "drivers/iommu/iommu.h"
#include "tests/host/expect.h"

static uint32_t mask;
static enum error read_result;

static enum error read_mask(const struct platform *platform, const struct pci_function *function,
                            size_t offset, uint32_t *value)
{
    assert_true(function == platform->functions && offset == 0x1ac);
    *value = mask;
    return read_result;
}

CASE(a_hub_that_escalates_faults_is_found_unless_they_are_known_to_be_masked)
{
    struct pci_function hub = {.vendor_id = 0x8086, .device_id = 0x3c28};
    const struct platform platform = {.functions = &hub, .function_count = 1};

    assert_ptr_equal(iommu_fault_escalator(&platform, read_mask), &hub);
    mask = BIT(31);
    assert_null(iommu_fault_escalator(&platform, read_mask));
    read_result = ERR_NOT_FOUND;
    hub.device_id = 0x342e;
    assert_ptr_equal(iommu_fault_escalator(&platform, read_mask), &hub);
    hub.device_id = 0x3c29;
    assert_null(iommu_fault_escalator(&platform, read_mask));
}
