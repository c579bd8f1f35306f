/*
 * A VT-d unit or an SMMUv3, with what QEMU's lack: caches that never let go unasked, walks that see
 * only what was flushed, and firmware's leavings. A step that the specification forbids fails the
 * test, and so does a moment at which a watched device is cut off.
 */
#pragma once

#include "drivers/platform/platform.h"

#define MODEL_BASE 0xfed80000U
#define MODEL_BLOCKED UINT64_MAX

struct model_options {
    enum iommu_kind kind;
    bool coherent;
    bool left_on;  /* with a queue that has stopped at an error */
    bool guarded;  /* off, with protected ranges or with a bypass that aborts */
    bool modest;   /* VT-d: three levels, caching mode, no ranges. SMMU: linear, tiny queues */
    bool unusable; /* no queue, or no stage 1 */
};

struct iommu_model {
    struct model_options options;
    bool frozen;          /* it takes no more commands */
    uint32_t watched[4];  /* streams, or 0 */
    uint32_t busy_stream; /* if set, its translation is fetched again after every command */
    uint64_t busy_page;
    unsigned writes; /* to its registers */
    bool on, queue_on, guarded;
};

extern struct iommu_model iommu_model;

/* Also starts a new arena of frames. */
void model_reset(struct model_options options);

/* The physical address that a request reaches. */
uint64_t model_dma(uint32_t stream, uint64_t address, bool write);
