/* Resetting the controller, placing its queues, and shutting it down. */
#include <inttypes.h>

#include "arch/clock.h"
#include "arch/io.h"
#include "drivers/console/log.h"
#include "drivers/nvme/nvme.h"

#define CAPABILITIES 0x00
#define CAPABILITY_NVM_COMMANDS BIT(37)
#define CAPABILITY_BUFFER_CONTROL BIT(57)
#define CAPABILITY_READY_TIMEOUTS BIT(59)
#define INTERRUPT_MASK_SET 0x0c
#define CONFIGURATION 0x14
#define CONFIGURATION_ENABLE 1U
#define CONFIGURATION_SHUT_DOWN (1U << 14)
#define CONFIGURATION_SHUT_DOWN_ABRUPTLY (2U << 14)
#define CONFIGURATION_ENTRY_SIZES (4U << 20 | 6U << 16)
#define STATUS 0x1c
#define STATUS_READY 1U
#define STATUS_FATAL 2U
#define STATUS_SHUTTING_DOWN 4U
#define STATUS_SHUT_DOWN 8U
#define ADMIN_SIZES 0x24
#define ADMIN_SUBMISSIONS 0x28
#define ADMIN_COMPLETIONS 0x30
#define BUFFER_LOCATION 0x38
#define BUFFER_SIZE 0x3c
#define BUFFER_TAKES_SUBMISSIONS 1U
#define BUFFER_CONTROL 0x50
#define BUFFER_REGISTERS_ON 1U
#define BUFFER_SPACE_ON 2U
#define BUFFER_STATUS 0x58
#define BUFFER_ADDRESS_INVALID 1U
#define READY_TIMEOUTS 0x68
#define DOORBELLS 0x1000

#define FEATURE_QUEUE_COUNT 7
#define QUEUE_CONTIGUOUS 1U
#define RING_BYTES (4 * KIB)

#define TIMEOUT_UNIT_US 500000
#define SHUTDOWN_LIMIT_US 10000000
#define SLOW_RESET_US 2300000

static bool drives(const struct pci_function *function)
{
    return function->class_code == PCI_CLASS_NVME;
}

PCI_DRIVER(nvme_driver, "nvme", drives, 0);

static uint32_t read32(const struct nvme *nvme, unsigned offset)
{
    return mmio_read32(vaddr_add(nvme->registers, offset));
}

static void write32(const struct nvme *nvme, unsigned offset, uint32_t value)
{
    mmio_write32(vaddr_add(nvme->registers, offset), value);
}

/* In halves, as some root complexes lose 64-bit accesses. */
static uint64_t read64(const struct nvme *nvme, unsigned offset)
{
    uint32_t low = read32(nvme, offset);

    return (uint64_t)read32(nvme, offset + 4) << 32 | low;
}

static void write64(const struct nvme *nvme, unsigned offset, uint64_t value)
{
    write32(nvme, offset, (uint32_t)value);
    write32(nvme, offset + 4, (uint32_t)(value >> 32));
}

static unsigned doorbell_offset(const struct nvme *nvme, unsigned index)
{
    return DOORBELLS + (index * 4 << bit_field(nvme->capabilities, 35, 32));
}

void nvme_ring(const struct nvme *nvme, const struct nvme_queue *queue, bool completions)
{
    write32(nvme, doorbell_offset(nvme, 2 * queue->number + completions), queue->position);
}

static enum error check_status(const struct nvme *nvme, uint32_t status, uint32_t fatal,
                               const char *step)
{
    if (status != UINT32_MAX && !(status & fatal))
        return OK;
    log_note("%s: during %s, the controller %s: CSTS 0x%" PRIx32, nvme->device->name, step,
             status == UINT32_MAX ? "reads as all ones" : "reports a fatal error", status);
    return ERR_DEVICE;
}

enum error nvme_check_health(const struct nvme *nvme, const char *step)
{
    return check_status(nvme, read32(nvme, STATUS), STATUS_FATAL, step);
}

/* A wait for a bit to clear ignores CSTS.CFS, since a reset is the cure for a fatal error. */
static enum error wait_for_status(const struct nvme *nvme, uint32_t bit, bool set,
                                  uint64_t limit_us, const char *step)
{
    uint32_t status = 0;

    POLL (device_deadline(nvme->device, limit_us)) {
        status = read32(nvme, STATUS);
        TRY(check_status(nvme, status, set ? STATUS_FATAL : 0, step));
        if (!!(status & bit) == set)
            return OK;
    }
    log_note("%s: %s did not end in %" PRIu64 " ms: CSTS 0x%" PRIx32, nvme->device->name, step,
             limit_us / 1000, status);
    return ERR_TIMEOUT;
}

static enum error wait_for_ready(const struct nvme *nvme, bool ready, const char *step)
{
    return wait_for_status(nvme, STATUS_READY, ready, nvme->limit_us, step);
}

/* CC's other fields may change only while CC.EN is clear, so they get a write of their own. */
static enum error enable(const struct nvme *nvme)
{
    write32(nvme, CONFIGURATION, CONFIGURATION_ENTRY_SIZES);
    write32(nvme, CONFIGURATION, CONFIGURATION_ENTRY_SIZES | CONFIGURATION_ENABLE);
    return wait_for_ready(nvme, true, "start-up");
}

/* These controllers may hang if CSTS is read soon after CC.EN is cleared. */
static bool resets_slowly(const struct pci_function *function)
{
    static const uint32_t ids[] = {0x1bb10100, 0x1c580003, 0x1c580023,
                                   0x1c5f0540, 0x144da821, 0x144da822};

    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        if (ids[i] == ((uint32_t)function->vendor_id << 16 | function->device_id))
            return true;
    }
    return false;
}

static enum error reset(const struct nvme *nvme)
{
    write32(nvme, CONFIGURATION,
            read32(nvme, CONFIGURATION) & ~(CONFIGURATION_ENABLE | CONFIGURATION_SHUT_DOWN |
                                            CONFIGURATION_SHUT_DOWN_ABRUPTLY));
    if (resets_slowly(nvme->device->function)) {
        POLL (device_deadline(nvme->device, SLOW_RESET_US))
            continue;
    }
    return wait_for_ready(nvme, false, "reset");
}

static enum error unsupported(struct nvme *nvme, const char *reason)
{
    nvme->unavailable = reason;
    return ERR_UNSUPPORTED;
}

/* Since NVMe 2.0, CRTO may state more than CAP.TO can hold. */
static uint64_t stated_limit_us(const struct nvme *nvme)
{
    uint64_t units = bit_field(nvme->capabilities, 31, 24);

    if (nvme->capabilities & CAPABILITY_READY_TIMEOUTS)
        units = max_u64(units, bit_field(read32(nvme, READY_TIMEOUTS), 15, 0));
    return (units + 1) * TIMEOUT_UNIT_US;
}

static enum error map_registers(struct nvme *nvme)
{
    struct device *device = nvme->device;
    vaddr_t first_look;

    TRY(device->map(device, device->bar, 0, DOORBELLS, PAGE_DEVICE, &first_look));
    nvme->registers = first_look;
    nvme->capabilities = read64(nvme, CAPABILITIES);
    nvme->limit_us = stated_limit_us(nvme);

    enum error error = check_status(nvme, read32(nvme, STATUS), 0, "the first look");
    nvme->registers = vaddr(0);
    TRY(device->unmap(device, first_look));
    TRY(error);
    if (bit_field(nvme->capabilities, 15, 0) == 0) {
        log_note("%s: CAP 0x%" PRIx64 " allows no queue", device->name, nvme->capabilities);
        return ERR_DEVICE;
    }
    if (bit_field(nvme->capabilities, 51, 48) != 0)
        return unsupported(nvme, "the controller has no 4 KiB pages");
    if (!(nvme->capabilities & CAPABILITY_NVM_COMMANDS))
        return unsupported(nvme, "the controller lacks the NVM command set");
    nvme->entries = min_u64(NVME_QUEUE_ENTRIES, bit_field(nvme->capabilities, 15, 0) + 1);
    return device->map(device, device->bar, 0, doorbell_offset(nvme, 3) + sizeof(uint32_t),
                       PAGE_DEVICE, &nvme->registers);
}

/* Since NVMe 1.4 the host says at which address the controller finds its own buffer. */
static enum error enable_buffer_space(const struct nvme *nvme, uint64_t bus)
{
    write64(nvme, BUFFER_CONTROL, bus | BUFFER_REGISTERS_ON);
    write64(nvme, BUFFER_CONTROL, bus | BUFFER_REGISTERS_ON | BUFFER_SPACE_ON);
    if (!(read32(nvme, BUFFER_STATUS) & BUFFER_ADDRESS_INVALID))
        return OK;
    log_note("%s: the controller refuses 0x%" PRIx64 " as its buffer's address", nvme->device->name,
             bus);
    return ERR_DEVICE;
}

static enum error place_in_controller(struct nvme *nvme)
{
    struct device *device = nvme->device;
    uint64_t wanted = align_up(2 * RING_BYTES, device->page_bytes);

    if (nvme->capabilities & CAPABILITY_BUFFER_CONTROL) {
        nvme->saved_buffer_control = read64(nvme, BUFFER_CONTROL);
        nvme->has_saved_buffer_control = true;
        write64(nvme, BUFFER_CONTROL, BUFFER_REGISTERS_ON);
    }

    uint32_t size = read32(nvme, BUFFER_SIZE);
    uint32_t location = read32(nvme, BUFFER_LOCATION);
    uint64_t unit = 4 * KIB << 4 * min_u64(bit_field(size, 11, 8), 6);
    uint64_t offset = bit_field(location, 31, 12) * unit;
    uint64_t skipped = align_up(offset, device->page_bytes) - offset;
    unsigned bar = bit_field(location, 2, 0);

    if (!(size & BUFFER_TAKES_SUBMISSIONS))
        return unsupported(nvme, "the controller has no memory buffer for submission queues");
    if (skipped + wanted > bit_field(size, 31, 12) * unit)
        return unsupported(nvme, "the controller's memory buffer holds too few whole pages");

    enum error error = device->map(device, bar, offset + skipped, wanted, PAGE_WC, &nvme->window);
    if (error == ERR_BUSY || error == ERR_ALIGNMENT || error == ERR_DENIED)
        return unsupported(nvme, "the controller's memory buffer shares a page with registers");
    if (error != OK) {
        log_note("%s: cannot map the buffer that CMBLOC 0x%" PRIx32 " and CMBSZ 0x%" PRIx32
                 " describe: %s",
                 device->name, location, size, error_text(error));
        return error;
    }

    uint64_t bus = device->function->bars[bar].bus_address + offset;
    nvme->admin.window = nvme->window;
    nvme->admin.submissions_bus = bus + skipped;
    nvme->io.window = vaddr_add(nvme->window, RING_BYTES);
    nvme->io.submissions_bus = bus + skipped + RING_BYTES;
    return nvme->has_saved_buffer_control ? enable_buffer_space(nvme, bus) : OK;
}

static enum error allocate_rings(struct nvme *nvme, struct nvme_queue *queue)
{
    TRY(dma_alloc(nvme->device->dma, RING_BYTES, 0, &queue->completions));
    TRY(dma_alloc(nvme->device->dma, RING_BYTES, 0, &queue->submissions));
    if (!queue->window.value)
        queue->submissions_bus = queue->submissions.bus;
    return OK;
}

static enum error create_io_queue(struct nvme *nvme)
{
    uint32_t size_and_number = (uint32_t)(nvme->entries - 1) << 16 | nvme->io.number;
    const struct nvme_command steps[] = {
        {NVME_SET_FEATURES, .dwords = {FEATURE_QUEUE_COUNT, 0}},
        {NVME_CREATE_COMPLETIONS, .data = {nvme->io.completions.bus},
         .dwords = {size_and_number, QUEUE_CONTIGUOUS}},
        {NVME_CREATE_SUBMISSIONS, .data = {nvme->io.submissions_bus},
         .dwords = {size_and_number, (uint32_t)nvme->io.number << 16 | QUEUE_CONTIGUOUS}},
    };

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        uint16_t status;

        TRY(nvme_run(nvme, steps[i], 0, &status));
        if (status)
            return ERR_DEVICE;
    }
    return OK;
}

static enum error find_statistics(struct nvme *nvme)
{
    struct message window_name = {0};

    message_add(&window_name, "%s-cmb", nvme->device->name);

    struct stats_source *commands = stats_source(nvme->device->name);
    struct stats_source *window_writes = stats_source(window_name.text);
    if (!commands || !window_writes)
        return ERR_NO_MEMORY;
    nvme->commands = stats_local(commands);
    nvme->window_writes = stats_local(window_writes);
    return OK;
}

enum error nvme_open(struct nvme *nvme, struct device *device, enum nvme_placement submissions)
{
    *nvme = (struct nvme){.device = device, .io.number = 1};
    TRY(find_statistics(nvme));
    TRY(map_registers(nvme));

    nvme->started = true;
    /* A reset in the middle of a start-up has undefined results, so it is the last resort. */
    if (read32(nvme, CONFIGURATION) & CONFIGURATION_ENABLE &&
        wait_for_ready(nvme, true, "an earlier start-up") != OK)
        log_note("%s: resetting it all the same", device->name);
    TRY(reset(nvme));
    if (submissions == NVME_IN_CONTROLLER)
        TRY(place_in_controller(nvme));
    TRY(allocate_rings(nvme, &nvme->admin));
    TRY(allocate_rings(nvme, &nvme->io));
    TRY(device->allow_dma(device, true));

    write32(nvme, INTERRUPT_MASK_SET, UINT32_MAX);
    write32(nvme, ADMIN_SIZES, (nvme->entries - 1) * 0x10001U);
    write64(nvme, ADMIN_SUBMISSIONS, nvme->admin.submissions_bus);
    write64(nvme, ADMIN_COMPLETIONS, nvme->admin.completions.bus);
    TRY(enable(nvme));
    if (submissions == NVME_IN_CONTROLLER) {
        TRY(nvme_blank_window(nvme, &nvme->admin));
        TRY(nvme_blank_window(nvme, &nvme->io));
    }
    return create_io_queue(nvme);
}

/* Shuts down before the reset, or the drive would count a later power-off as unsafe. */
static enum error stop(struct nvme *nvme)
{
    uint32_t state = read32(nvme, STATUS) &
                     (STATUS_READY | STATUS_FATAL | STATUS_SHUTTING_DOWN | STATUS_SHUT_DOWN);

    if (state == STATUS_READY) {
        /* An abrupt shutdown does not wait for a command that never completed. */
        write32(nvme, CONFIGURATION,
                read32(nvme, CONFIGURATION) |
                    (nvme->waiting ? CONFIGURATION_SHUT_DOWN_ABRUPTLY : CONFIGURATION_SHUT_DOWN));
        if (wait_for_status(nvme, STATUS_SHUT_DOWN, true,
                            max_u64(SHUTDOWN_LIMIT_US, nvme->limit_us), "shutdown") != OK)
            log_note("%s: resetting it all the same", nvme->device->name);
    }
    TRY(reset(nvme));
    if (nvme->has_saved_buffer_control)
        write64(nvme, BUFFER_CONTROL, nvme->saved_buffer_control);
    return OK;
}

static enum error release(struct nvme *nvme)
{
    struct device *device = nvme->device;
    struct dma_buffer *rings[] = {&nvme->admin.completions, &nvme->admin.submissions,
                                  &nvme->io.completions, &nvme->io.submissions};

    for (size_t i = 0; i < COUNT_OF(rings); i++)
        TRY(dma_free(device->dma, rings[i]));
    if (nvme->window.value)
        TRY(device->unmap(device, nvme->window));
    return device->unmap(device, nvme->registers);
}

enum error nvme_close(struct nvme *nvme)
{
    struct device *device = nvme->device;

    if (!nvme->started)
        return OK;
    nvme->started = false;
    /* Set in advance, because the watchdog may abandon the waits below. */
    device->out_of_control = true;

    enum error stopped = stop(nvme);
    enum error dma_off = device->allow_dma(device, false);

    if (nvme->waiting)
        stats_drop(nvme->commands);
    device->out_of_control = stopped != OK || dma_off != OK;
    if (!device->out_of_control)
        return release(nvme);
    log_note("%s: its queues' memory stays out of use", device->name);
    return error_first(stopped, dma_off);
}
