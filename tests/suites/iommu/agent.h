/* A granted device of any kind, as something that writes a known word where it is told to. */
#pragma once

#include "drivers/edu/edu.h"
#include "drivers/iommu/iommu.h"
#include "drivers/nvme/nvme.h"

#define AGENT_DRIVERS "edu,nvme"

struct agent {
    struct iommu_domain *domain;
    uint64_t word;            /* what it writes at the start of a page; it may write the rest too */
    struct dma_buffer source; /* it reads this page at least before its first write */

    struct device *device;
    bool is_nvme, has_word;
    struct nvme nvme;
    struct edu edu;
};

/* Takes the case's device, or skips and says what is missing. */
struct agent *agent_take(void);

/* An error if the device noticed that it was cut off. It then needs agent_restart(). */
MUST_CHECK enum error agent_write(struct agent *agent, uint64_t bus);

/* Has the next write depend on a new read of the source. */
void agent_forget(struct agent *agent);
void agent_restart(struct agent *agent);
