/* virtio-net over PCI, with split queues and no offloads. Sections are those of Virtio 1.2. */
#include <inttypes.h>

#include "arch/io.h"
#include "drivers/console/log.h"
#include "drivers/nic/native.h"
#include "mm/dma_direct.h"

#define VENDOR_VIRTIO 0x1af4
#define DEVICE_TRANSITIONAL_NET 0x1000
#define DEVICE_NET 0x1041

/* 4.1.4: the capabilities that locate the registers. */
#define CAPABILITY_VENDOR 0x09
#define CAPABILITY_TYPE 3
#define CAPABILITY_BAR 4
#define CAPABILITY_OFFSET 8
#define CAPABILITY_LENGTH 12
#define CAPABILITY_NOTIFY_MULTIPLIER 16
#define TYPE_COMMON 1
#define TYPE_NOTIFY 2
#define TYPE_DEVICE 4

/* 4.1.4.3 */
#define DEVICE_FEATURE_SELECT 0x00
#define DEVICE_FEATURE 0x04
#define DRIVER_FEATURE_SELECT 0x08
#define DRIVER_FEATURE 0x0c
#define DEVICE_STATUS 0x14
#define QUEUE_SELECT 0x16
#define QUEUE_SIZE 0x18
#define QUEUE_ENABLE 0x1c
#define QUEUE_NOTIFY_OFF 0x1e
#define QUEUE_DESC 0x20
#define QUEUE_DRIVER 0x28
#define QUEUE_DEVICE 0x30
#define COMMON_BYTES 0x38

/* 2.1 */
#define STATUS_ACKNOWLEDGE 0x01
#define STATUS_DRIVER 0x02
#define STATUS_DRIVER_OK 0x04
#define STATUS_FEATURES_OK 0x08
#define STATUS_NEEDS_RESET 0x40

/* 5.1.3 and 6 */
#define FEATURE_MAC BIT(5)
#define FEATURE_STATUS BIT(16)
#define FEATURE_VERSION_1 BIT(32)
#define FEATURE_ACCESS_PLATFORM BIT(33)
#define FEATURE_ORDER_PLATFORM BIT(36)
#define FEATURES_NEEDED (FEATURE_MAC | FEATURE_VERSION_1)
#define FEATURES_WANTED \
    (FEATURES_NEEDED | FEATURE_STATUS | FEATURE_ACCESS_PLATFORM | FEATURE_ORDER_PLATFORM)

/* 5.1.4 and 5.1.6 */
#define CONFIG_STATUS 6
#define CONFIG_LINK_UP 1
#define HEADER_BYTES 12

#define DESCRIPTOR_DEVICE_WRITES 2
#define AVAILABLE_NO_INTERRUPT 1
#define USED_NO_NOTIFY 1

/* 2.7. Descriptor N always stands for slot N. What the device writes has cache lines of its own. */
struct queue_memory {
    struct {
        uint64_t address;
        uint32_t bytes;
        uint16_t flags;
        uint16_t next;
    } descriptors[NIC_SLOTS];
    struct {
        uint16_t flags;
        uint16_t index;
        uint16_t slots[NIC_SLOTS];
        uint16_t event;
    } available;
    _Alignas(2 * KIB) struct {
        uint16_t flags;
        uint16_t index;
        struct {
            uint32_t slot;
            uint32_t bytes;
        } entries[NIC_SLOTS];
    } used;
};

enum {
    RECEIVE_QUEUE,
    TRANSMIT_QUEUE,
    QUEUE_COUNT
};

struct queue {
    volatile struct queue_memory *memory;
    struct nic_ring *ring;
    vaddr_t doorbell;
    uint16_t collected;
};

struct area {
    vaddr_t start;
    uint32_t bytes;
    uint16_t capability;
};

static struct virtio {
    struct native_nic native;
    struct area common;
    struct area notify;
    struct area config;
    struct dma_domain physical;
    uint64_t features;
    struct queue queues[QUEUE_COUNT];
} virtio;

static vaddr_t common(uint64_t offset)
{
    return vaddr_add(virtio.common.start, offset);
}

/* Maps the first area of that type that can be mapped: one in I/O space may come before it. */
static enum error map_area(struct device *device, uint8_t type, uint32_t least_bytes,
                           struct area *area)
{
    const struct pci_function *function = device->function;
    struct pci_capability_walk walk = {.function = function};

    while (pci_capability_next(&walk) && !walk.extended) {
        uint8_t bar = pci_config_u8(function, walk.offset + CAPABILITY_BAR);
        uint32_t offset = pci_config_u32(function, walk.offset + CAPABILITY_OFFSET);

        area->bytes = pci_config_u32(function, walk.offset + CAPABILITY_LENGTH);
        area->capability = walk.offset;
        if (walk.id == CAPABILITY_VENDOR &&
            pci_config_u8(function, walk.offset + CAPABILITY_TYPE) == type &&
            area->bytes >= least_bytes && is_aligned(offset, type == TYPE_NOTIFY ? 2 : 4) &&
            device->map(device, bar, offset, area->bytes, PAGE_DEVICE, &area->start) == OK)
            return OK;
    }
    log_note("virtio-net: no memory BAR has its registers of type %u; a legacy device has none",
             type);
    return ERR_UNSUPPORTED;
}

static enum error reset(void)
{
    mmio_write8(common(DEVICE_STATUS), 0);
    return native_await(&virtio.native, common(DEVICE_STATUS), 1, UINT8_MAX, 0, "reset");
}

static void add_status(uint8_t bit)
{
    mmio_write8(common(DEVICE_STATUS), mmio_read8(common(DEVICE_STATUS)) | bit);
}

static uint64_t offered_features(void)
{
    uint64_t offered = 0;

    for (uint32_t half = 0; half < 2; half++) {
        mmio_write32(common(DEVICE_FEATURE_SELECT), half);
        offered |= (uint64_t)mmio_read32(common(DEVICE_FEATURE)) << 32 * half;
    }
    return offered;
}

static enum error agree_on_features(void)
{
    uint64_t offered = offered_features();

    virtio.features = offered & FEATURES_WANTED;
    if (virtio.config.bytes < CONFIG_STATUS + sizeof(uint16_t))
        virtio.features &= ~FEATURE_STATUS;
    for (uint32_t half = 0; half < 2; half++) {
        mmio_write32(common(DRIVER_FEATURE_SELECT), half);
        mmio_write32(common(DRIVER_FEATURE), (uint32_t)(virtio.features >> 32 * half));
    }
    add_status(STATUS_FEATURES_OK);
    if ((offered & FEATURES_NEEDED) == FEATURES_NEEDED &&
        mmio_read8(common(DEVICE_STATUS)) & STATUS_FEATURES_OK)
        return OK;
    log_note("virtio-net: it offers features 0x%" PRIx64 ", and does not agree to 0x%" PRIx64,
             offered, virtio.features | FEATURES_NEEDED);
    return ERR_UNSUPPORTED;
}

/* In halves, as 4.1.3.1 asks. */
static void write_address(uint64_t offset, uint64_t bus)
{
    mmio_write32(common(offset), (uint32_t)bus);
    mmio_write32(common(offset + 4), (uint32_t)(bus >> 32));
}

static enum error create_queue(uint16_t number, struct nic_ring *ring)
{
    const struct dma_buffer *pages = &virtio.native.descriptors;
    struct queue_memory *memory = (struct queue_memory *)pages->cpu + number;
    uint64_t bus = pages->bus + number * sizeof(*memory);
    uint64_t multiplier = pci_config_u32(virtio.native.device->function,
                                         virtio.notify.capability + CAPABILITY_NOTIFY_MULTIPLIER);

    mmio_write16(common(QUEUE_SELECT), number);

    uint16_t size = mmio_read16(common(QUEUE_SIZE));
    uint64_t doorbell = mmio_read16(common(QUEUE_NOTIFY_OFF)) * multiplier;
    if (size < NIC_SLOTS || doorbell > virtio.notify.bytes - sizeof(uint16_t) || doorbell % 2) {
        log_note(
            "virtio-net: queue %u has %u entries of %u needed, and its doorbell is at 0x%" PRIx64
            " of 0x%" PRIx32,
            number, size, NIC_SLOTS, doorbell, virtio.notify.bytes);
        return ERR_UNSUPPORTED;
    }
    for (uint16_t slot = 0; slot < NIC_SLOTS; slot++) {
        memory->descriptors[slot].address = nic_slot_bus(ring, slot);
        memory->descriptors[slot].bytes = NIC_SLOT_BYTES;
        memory->descriptors[slot].flags = number == RECEIVE_QUEUE ? DESCRIPTOR_DEVICE_WRITES : 0;
        memory->available.slots[slot] = slot;
    }
    memory->available.flags = AVAILABLE_NO_INTERRUPT;
    dma_to_device(virtio.native.nic.dma, memory, sizeof(*memory));

    mmio_write16(common(QUEUE_SIZE), NIC_SLOTS);
    write_address(QUEUE_DESC, bus);
    write_address(QUEUE_DRIVER, bus + offsetof(struct queue_memory, available));
    write_address(QUEUE_DEVICE, bus + offsetof(struct queue_memory, used));
    mmio_write16(common(QUEUE_ENABLE), 1);
    virtio.queues[number] =
        (struct queue){memory, ring, vaddr_add(virtio.notify.start, doorbell), 0};
    return OK;
}

/* 3.1.1 */
static enum error start(void)
{
    struct nic *nic = &virtio.native.nic;

    add_status(STATUS_ACKNOWLEDGE);
    add_status(STATUS_DRIVER);
    TRY(agree_on_features());
    for (size_t i = 0; i < NIC_MAC_BYTES; i++)
        nic->mac[i] = mmio_read8(vaddr_add(virtio.config.start, i));
    TRY(create_queue(RECEIVE_QUEUE, &nic->rx));
    TRY(create_queue(TRANSMIT_QUEUE, &nic->tx));
    add_status(STATUS_DRIVER_OK);
    return OK;
}

static void announce(struct nic *nic, uint16_t number)
{
    struct queue *queue = &virtio.queues[number];
    volatile struct queue_memory *memory = queue->memory;
    struct nic_ring *ring = queue->ring;

    if (ring->announced == ring->posted)
        return;
    for (; number == TRANSMIT_QUEUE && ring->announced != ring->posted; ring->announced++) {
        uint32_t slot = ring->announced % NIC_SLOTS;

        memory->descriptors[slot].bytes = ring->bytes[slot];
        /* Orders the descriptor before the index that reveals it. */
        dma_to_device(nic->dma, &memory->descriptors[slot], sizeof(memory->descriptors[slot]));
    }
    ring->announced = ring->posted;
    /* Orders the reads of received frames before the index that lets the device overwrite them. */
    dma_read_barrier();
    memory->available.index = (uint16_t)ring->announced;
    dma_to_device(nic->dma, &memory->available.index, sizeof(uint16_t));
    /* Orders that store before this load, or both sides could wait for the other (2.7.13.4). */
    store_fence();
    dma_from_device(nic->dma, &memory->used.flags, sizeof(uint16_t));
    if (!(memory->used.flags & USED_NO_NOTIFY))
        mmio_write16(queue->doorbell, number);
}

/* If the used index is wrong, this stops at the first slot that the device did not hold. */
static enum error collect(struct nic *nic, uint16_t number)
{
    struct queue *queue = &virtio.queues[number];
    volatile struct queue_memory *memory = queue->memory;

    dma_from_device(nic->dma, &memory->used.index, sizeof(uint16_t));

    uint16_t index = memory->used.index;
    if (index == queue->collected)
        return OK;
    /* Orders the index before the entries that it covers. */
    dma_from_device(nic->dma, &memory->used, sizeof(memory->used));
    for (; queue->collected != index; queue->collected++) {
        uint32_t entry = queue->collected % NIC_SLOTS;

        TRY(nic_finish(nic, queue->ring, memory->used.entries[entry].slot,
                       number == RECEIVE_QUEUE ? memory->used.entries[entry].bytes : 0));
    }
    return OK;
}

static enum error exchange(struct nic *nic)
{
    announce(nic, RECEIVE_QUEUE);
    announce(nic, TRANSMIT_QUEUE);
    TRY(collect(nic, TRANSMIT_QUEUE));
    return collect(nic, RECEIVE_QUEUE);
}

static enum error read_link(struct nic *nic, bool *up)
{
    uint8_t status = mmio_read8(common(DEVICE_STATUS));

    if (status == UINT8_MAX)
        return native_gone(&virtio.native);
    if ((status & (STATUS_NEEDS_RESET | STATUS_DRIVER_OK)) != STATUS_DRIVER_OK) {
        log_note("%s: it has stopped, with status 0x%02x", nic->driver, status);
        return ERR_DEVICE;
    }
    *up = !(virtio.features & FEATURE_STATUS) ||
          mmio_read16(vaddr_add(virtio.config.start, CONFIG_STATUS)) & CONFIG_LINK_UP;
    return OK;
}

static bool drives(const struct pci_function *function)
{
    return function->vendor_id == VENDOR_VIRTIO &&
           (function->device_id == DEVICE_TRANSITIONAL_NET || function->device_id == DEVICE_NET);
}

PCI_DRIVER(virtio_net_driver, "virtio-net", drives, 0, .open_nic = virtio_net_open);

enum error virtio_net_open(struct device *device, struct nic **nic)
{
    virtio = (struct virtio){.native = {.nic = {.driver = virtio_net_driver.name,
                                                .header_bytes = HEADER_BYTES,
                                                .exchange = exchange,
                                                .read_link = read_link},
                                        .device = device,
                                        .reset = reset}};
    *nic = &virtio.native.nic;
    TRY(map_area(device, TYPE_COMMON, COMMON_BYTES, &virtio.common));
    TRY(map_area(device, TYPE_NOTIFY, sizeof(uint16_t), &virtio.notify));
    TRY(map_area(device, TYPE_DEVICE, NIC_MAC_BYTES, &virtio.config));
    /* Without that feature it takes physical addresses, even behind an IOMMU (6.1). */
    virtio.physical = dma_direct_domain();
    (*nic)->dma = offered_features() & FEATURE_ACCESS_PLATFORM ? device->dma : &virtio.physical;
    return native_start(&virtio.native, QUEUE_COUNT * sizeof(struct queue_memory), start);
}
