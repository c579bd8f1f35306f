#include "tests/suites/iommu/agent.h"

#include <string.h>

#include "drivers/pcibus/config.h"
#include "tests/harness/devices.h"
#include "tests/harness/test.h"

enum error agent_write(struct agent *agent, uint64_t bus)
{
    uint16_t status; /* a refusal shows in memory, and the driver logs it */

    if (agent->is_nvme)
        return nvme_run(&agent->nvme, nvme_identify(NVME_IDENTIFY_CONTROLLER, 0, bus),
                        NVME_DATA_BYTES, &status);
    if (!agent->has_word)
        TRY(edu_transfer(&agent->edu, STATS_WRITE, agent->source.bus));
    agent->has_word = true;
    return edu_transfer(&agent->edu, STATS_READ, bus);
}

/* An NVMe controller reads its queue for every command anyway. */
void agent_forget(struct agent *agent)
{
    if (agent->is_nvme)
        return;
    agent->word = *(uint64_t *)agent->source.cpu = random_next(test_random()) | 1;
    dma_to_device(agent->device->dma, agent->source.cpu, sizeof(agent->word));
    agent->has_word = false;
}

void agent_restart(struct agent *agent)
{
    if (!agent->is_nvme)
        return;
    REQUIRE_OK(nvme_close(&agent->nvme));

    enum error error = nvme_open(&agent->nvme, agent->device, NVME_IN_HOST_MEMORY);
    if (error == ERR_UNSUPPORTED && agent->nvme.unavailable)
        test_skip("%s", agent->nvme.unavailable);
    REQUIRE(CHECK(error == OK,
                  "the controller cannot run from its new queues, as when the IOMMU keeps an old "
                  "context or translation: %s",
                  error_text(error)));
    agent->source = agent->nvme.admin.submissions;
}

static void close_nvme(void *nvme)
{
    CHECK_OK(nvme_close(nvme));
}

/* The word is the start of the controller's identity: its IDs and serial number. */
static void start_nvme(struct agent *agent)
{
    struct dma_buffer page = test_dma_alloc(agent->device, NVME_DATA_BYTES);

    test_defer(close_nvme, &agent->nvme);
    agent_restart(agent);
    REQUIRE_OK(agent_write(agent, page.bus));
    dma_from_device(agent->device->dma, page.cpu, sizeof(agent->word));
    agent->word = *(uint64_t *)page.cpu;
    REQUIRE(CHECK(agent->word != 0, "the controller's identity did not arrive"));
}

static void start_edu(struct agent *agent)
{
    REQUIRE_OK(edu_open(&agent->edu, agent->device));
    agent->source = test_dma_alloc(agent->device, DMA_PAGE_BYTES);
    agent_forget(agent);
}

struct agent *agent_take(void)
{
    const struct device_grant *grant = test_device_grant();
    struct message missing = test_why_no_iommu();

    if (missing.text[0])
        test_skip("%s", missing.text);

    const struct pci_function *escalator =
        iommu_fault_escalator(test_platform(), pci_config_read32);
    if (escalator)
        test_skip("a DMA fault may hang this machine unless bit 31 is set at offset 0x1ac "
                  "of " PCI_ADDRESS_FORMAT,
                  PCI_ADDRESS_ARGS(escalator->address));

    struct agent *agent = test_alloc(sizeof(*agent), 0);
    agent->device = test_take_device("device");
    agent->domain = agent->device->iommu;
    if (!agent->domain->unit)
        test_skip("%s", agent->domain->unavailable.text);
    agent->is_nvme = strcmp(grant->driver->name, "nvme") == 0;
    (agent->is_nvme ? start_nvme : start_edu)(agent);
    return agent;
}
