/* An 82574 with legacy descriptors. */
#include "tests/host/drivers/nic/nic_model.h"
#include "tests/host/expect.h"

#define REGISTER(offset) registers[(offset) / 4]
#define CTRL REGISTER(0x0000)
#define MDIC REGISTER(0x0020)
#define RCTL REGISTER(0x0100)
#define TCTL REGISTER(0x0400)
#define EXTCNF_CTRL REGISTER(0x0f00)
#define OWNS_MDIO 0x20U
#define RECEIVE_QUEUE 0x2800
#define TRANSMIT_QUEUE 0x3800
#define ENABLED 2

static uint32_t registers[0x6000 / 4];

static void power_on(void)
{
    static const uint8_t address[] = {NIC_MODEL_MAC, 0, 0x80};

    memset(registers, 0, sizeof(registers));
    memcpy(&REGISTER(0x5400), address, sizeof(address));
    REGISTER(0x0010) = BIT(9);
}

static void describe(struct pci_function *function)
{
    function->vendor_id = 0x8086;
    function->device_id = 0x10d3;
    power_on();
    RCTL = ENABLED;
}

static uint64_t read_register(uint64_t offset, unsigned bytes)
{
    bool link = !nic_model.link_down && CTRL & BIT(6) && !(nic_model.phy_control & BIT(11));

    assert_int_equal(bytes, 4);
    return offset == 0x0008 ? (link ? BIT(1) : 0) | (CTRL & BIT(2) ? 0 : BIT(19))
                            : REGISTER(offset);
}

static void write_register(uint64_t offset, unsigned bytes, uint64_t value)
{
    assert_int_equal(bytes, 4);
    if (offset == 0 && value & BIT(26))
        assert_true(CTRL & BIT(2) && (EXTCNF_CTRL & OWNS_MDIO || nic_model.firmware_keeps_phy));
    REGISTER(offset) = (uint32_t)value;
    if (nic_model.firmware_keeps_phy)
        EXTCNF_CTRL &= ~OWNS_MDIO;
    if (offset == 0x0100 && value & ENABLED)
        assert_false(EXTCNF_CTRL & OWNS_MDIO);
    if (CTRL & BIT(26) && !nic_model.stuck_in_reset)
        power_on();
    if (offset == 0x0020) {
        assert_true(EXTCNF_CTRL & OWNS_MDIO);
        assert_int_equal(bit_field(value, 25, 16), 1 << 5);
        if (value & BIT(26))
            nic_model.phy_control = (uint16_t)value;
        MDIC = BIT(28) | nic_model.phy_control;
    }
    nic_model.running = (RCTL | TCTL) & ENABLED;
}

/* The descriptor at the head, which moves on; NULL if that has reached the tail. */
static uint64_t *next_descriptor(uint64_t queue)
{
    uint64_t base = REGISTER(queue) | (uint64_t)REGISTER(queue + 4) << 32;
    uint32_t head = REGISTER(queue + 0x10);
    uint32_t count = REGISTER(queue + 8) / 16;

    assert_true(!(CTRL & BIT(2)) && REGISTER(queue + 0x18) < count);
    if (head == REGISTER(queue + 0x18))
        return NULL;
    REGISTER(queue + 0x10) = (head + 1) % count;
    return nic_model_memory(base + 16 * head, 16);
}

static size_t transmit(uint8_t *frame)
{
    uint64_t *descriptor = TCTL & ENABLED ? next_descriptor(TRANSMIT_QUEUE) : NULL;

    if (!descriptor)
        return 0;

    size_t bytes = (uint16_t)descriptor[1];
    assert_int_equal(descriptor[1] >> 16, 0x0b00);
    memcpy(frame, nic_model_memory(descriptor[0], bytes), bytes);
    descriptor[1] |= BIT(32);
    return bytes;
}

static bool receive(const uint8_t *frame, size_t bytes, size_t claimed_bytes)
{
    uint64_t *descriptor = RCTL & ENABLED ? next_descriptor(RECEIVE_QUEUE) : NULL;

    if (!descriptor)
        return false;
    assert_true(descriptor[1] == 0 && RCTL & BIT(26));
    memcpy(nic_model_memory(descriptor[0], 2048), frame, bytes);
    descriptor[1] = (claimed_bytes ? claimed_bytes : bytes) | BIT(32) |
                    (nic_model.frame_goes_on ? 0 : BIT(33)) |
                    (uint64_t)nic_model.frame_errors << 40;
    return true;
}

const struct nic_model_kind e1000e_model = {e1000e_open,    describe, read_register,
                                            write_register, transmit, receive};
