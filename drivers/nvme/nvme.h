/*
 * A polled NVMe driver with one I/O queue (NVM Express Base Specification 2.0). It has no command
 * that writes to the medium. Failures are logged with the command and its status.
 */
#pragma once

#include "drivers/pci/driver.h"
#include "drivers/perf/stats.h"

#define NVME_DATA_BYTES 4096
#define NVME_QUEUE_ENTRIES 16

/* Little-endian, like both CPUs. */
struct nvme_command {
    uint8_t opcode;
    uint8_t flags;
    uint16_t id;
    uint32_t namespace;
    uint64_t reserved;
    uint64_t metadata;
    uint64_t data[2];
    uint32_t dwords[6]; /* from command dword 10 */
};

struct nvme_completion {
    uint32_t result;
    uint32_t reserved;
    uint16_t submission_head;
    uint16_t queue;
    uint16_t id;
    uint16_t status; /* above the phase bit */
};

struct nvme_queue {
    uint16_t number;
    struct dma_buffer completions;
    struct dma_buffer submissions; /* with a window, only a target for stray DMA */
    vaddr_t window;                /* the ring, if it is in the controller's memory */
    uint64_t submissions_bus;
    uint16_t position; /* in both rings, as one command runs at a time */
    bool phase;
};

struct nvme {
    struct device *device;
    vaddr_t registers;
    uint64_t capabilities;
    uint64_t limit_us; /* the longest that it says it takes to get ready */
    uint16_t entries;  /* of each ring */
    uint16_t next_id;
    struct nvme_queue admin, io;
    vaddr_t window;
    bool started; /* the controller has been touched */
    bool waiting; /* for a completion */
    bool has_saved_buffer_control;
    uint64_t saved_buffer_control;
    struct stats_shard *commands, *window_writes;
    const char *unavailable; /* the reason for ERR_UNSUPPORTED */
};

enum nvme_placement {
    NVME_IN_HOST_MEMORY,
    NVME_IN_CONTROLLER, /* its memory buffer, mapped write-combining */
};

/* Resets the controller and makes both queues. Whatever this returns, nvme_close() must follow. */
MUST_CHECK enum error nvme_open(struct nvme *nvme, struct device *device,
                                enum nvme_placement submissions);

/*
 * Shuts the controller down and resets it. After an error its DMA is off but it may not have
 * stopped, so the caller must not free buffers that it gave to a command. A second call is
 * harmless.
 */
MUST_CHECK enum error nvme_close(struct nvme *nvme);

enum nvme_identity {
    NVME_IDENTIFY_NAMESPACE,
    NVME_IDENTIFY_CONTROLLER,
    NVME_IDENTIFY_NAMESPACE_LIST,
};

/* `data` is the bus address of a page. */
struct nvme_command nvme_identify(enum nvme_identity what, uint32_t namespace, uint64_t data);
struct nvme_command nvme_read_block(uint32_t namespace, uint64_t block, uint64_t data);

/*
 * Runs a command that brings `bytes` from the device, and gives its status. OK means that it
 * completed, even with a status other than 0. The caller syncs the data.
 */
MUST_CHECK enum error nvme_run(struct nvme *nvme, struct nvme_command command, uint64_t bytes,
                               uint16_t *status);

/* Inside the driver. */
enum nvme_opcode {
    NVME_CREATE_SUBMISSIONS = 0x01,
    NVME_READ = 0x02, /* the one for the I/O queue */
    NVME_CREATE_COMPLETIONS = 0x05,
    NVME_IDENTIFY = 0x06,
    NVME_SET_FEATURES = 0x09,
};

void nvme_ring(const struct nvme *nvme, const struct nvme_queue *queue, bool completions);

/*
 * Fills the ring in the controller's memory with commands that do nothing. Call it before the first
 * doorbell. ERR_DEVICE, logged, if they do not read back.
 */
MUST_CHECK enum error nvme_blank_window(struct nvme *nvme, const struct nvme_queue *queue);

/* ERR_DEVICE, logged, if the controller is gone or has reported a fatal error. */
MUST_CHECK enum error nvme_check_health(const struct nvme *nvme, const char *step);
const char *nvme_command_name(uint8_t opcode);
