/* A virtio-net function that takes buffers only when notified. Offsets are Virtio 1.2's. */
#include "tests/host/drivers/nic/nic_model.h"
#include "tests/host/expect.h"

#define CONFIG 0x1000
#define NOTIFY 0x2000
#define NOTIFY_MULTIPLIER 8
#define HEADER_BYTES 12
#define FEATURES (BIT(0) | BIT(5) | BIT(15) | BIT(16) | BIT(29) | BIT(32) | BIT(33))
#define FEATURES_THAT_CHANGE_FORMATS (BIT(0) | BIT(15) | BIT(29))

struct queue {
    uint16_t size;
    bool enabled;
    uint32_t addresses[6];
    uint16_t notified;
    uint16_t taken;
};

static struct state {
    uint32_t select;
    uint32_t driver_select;
    uint64_t accepted;
    uint8_t status;
    uint16_t queue;
    struct queue queues[2];
} state;

static void describe(struct pci_function *function)
{
    /* Type, BAR, offset. The first is in a BAR that cannot be mapped. */
    static const uint32_t areas[][3] = {{1, 2, 0}, {1, 0, 0}, {4, 0, CONFIG}, {2, 0, NOTIFY}};

    state = (struct state){.status = 0x0f};
    function->vendor_id = 0x1af4;
    function->device_id = 0x1041;
    function->config[0x06] = 0x10;
    function->config[0x34] = 0x40;
    for (uint32_t i = 0; i < COUNT_OF(areas); i++) {
        uint32_t next = i + 1 < COUNT_OF(areas) ? 0x60 + 0x20 * i : 0;
        uint32_t words[] = {0x09 | next << 8 | 20 << 16 | areas[i][0] << 24, areas[i][1],
                            areas[i][2], 0x100, NOTIFY_MULTIPLIER};

        memcpy(function->config + 0x40 + 0x20 * i, words, sizeof(words));
    }
}

static uint64_t read_register(uint64_t offset, unsigned bytes)
{
    static const uint8_t mac[] = {NIC_MODEL_MAC};

    if (offset - CONFIG < sizeof(mac) && bytes == 1)
        return mac[offset - CONFIG];
    switch (offset) {
    case 0x04:
        return (FEATURES & ~nic_model.withheld_features) >> 32 * state.select;
    case 0x14:
        return state.status;
    case 0x18:
        return 256;
    case 0x1e:
        return state.queue + 1;
    case CONFIG + 6:
        return !nic_model.link_down;
    }
    fail_msg("a read at 0x%x", (unsigned)offset);
    return 0;
}

static void *part_of(const struct queue *queue, size_t part, size_t bytes)
{
    return nic_model_memory(
        queue->addresses[2 * part] | (uint64_t)queue->addresses[2 * part + 1] << 32, bytes);
}

static uint16_t *available(const struct queue *queue)
{
    return part_of(queue, 1, 4 + 2 * queue->size);
}

static void write_status(uint8_t status)
{
    if (status == 0 && !nic_model.stuck_in_reset)
        state = (struct state){0};
    if (status) {
        assert_int_equal(status & state.status, state.status);
        assert_false(state.accepted & (FEATURES_THAT_CHANGE_FORMATS | ~FEATURES));
        state.status = status;
    }
    nic_model.running = state.status & 4;
}

static void write_register(uint64_t offset, unsigned bytes, uint64_t value)
{
    struct queue *queue = &state.queues[state.queue];

    if (offset == 0x00) {
        state.select = (uint32_t)value;
    } else if (offset == 0x08) {
        state.driver_select = (uint32_t)value;
    } else if (offset == 0x0c) {
        state.accepted |= value << 32 * state.driver_select;
    } else if (offset == 0x14) {
        write_status((uint8_t)value);
    } else if (offset == 0x16) {
        state.queue = (uint16_t)value;
    } else if (offset == 0x18) {
        queue->size = (uint16_t)value;
    } else if (offset == 0x1c) {
        queue->enabled = value;
    } else if (offset >= 0x20 && offset < 0x38) {
        assert_true(bytes == 4 && !queue->enabled);
        queue->addresses[(offset - 0x20) / 4] = (uint32_t)value;
    } else {
        assert_true(nic_model.running && value < 2 && state.queues[value].enabled);
        assert_int_equal(offset, NOTIFY + (value + 1) * NOTIFY_MULTIPLIER);
        state.queues[value].notified = available(&state.queues[value])[1];
    }
}

/* The next buffer, which it marks as used at once; NULL if there is none. */
static uint8_t *use_buffer(struct queue *queue, uint32_t written_bytes, size_t *bytes)
{
    if (queue->taken == queue->notified)
        return NULL;

    uint16_t place = queue->taken++ % queue->size;
    uint16_t slot = available(queue)[2 + place];
    const uint64_t *descriptor = (uint64_t *)part_of(queue, 0, 16 * queue->size) + 2 * slot;
    uint32_t *used = part_of(queue, 2, 4 + 8 * queue->size);

    assert_int_equal(descriptor[1] >> 32, written_bytes ? 2 : 0);
    *bytes = (uint32_t)descriptor[1];
    used[1 + 2 * place] = slot + nic_model.slot_error;
    used[2 + 2 * place] = written_bytes;
    used[0] = (uint32_t)queue->taken << 16;
    return nic_model_memory(descriptor[0], *bytes);
}

static size_t transmit(uint8_t *frame)
{
    static const uint8_t zeros[HEADER_BYTES];
    size_t bytes;
    const uint8_t *buffer = use_buffer(&state.queues[1], 0, &bytes);

    if (!buffer)
        return 0;
    assert_memory_equal(buffer, zeros, HEADER_BYTES);
    memcpy(frame, buffer + HEADER_BYTES, bytes - HEADER_BYTES);
    return bytes - HEADER_BYTES;
}

static bool receive(const uint8_t *frame, size_t bytes, size_t claimed_bytes)
{
    size_t room;
    uint8_t *buffer =
        use_buffer(&state.queues[0],
                   (uint32_t)(HEADER_BYTES + (claimed_bytes ? claimed_bytes : bytes)), &room);

    if (buffer) {
        assert_true(HEADER_BYTES + bytes <= room);
        memcpy(buffer + HEADER_BYTES, frame, bytes);
    }
    return buffer;
}

const struct nic_model_kind virtio_model = {virtio_net_open, describe, read_register,
                                            write_register,  transmit, receive};
