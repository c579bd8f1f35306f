/* Intel's 82574, with one queue each way, legacy descriptors and no offloads. */
#include <inttypes.h>

#include "arch/clock.h"
#include "arch/io.h"
#include "drivers/console/log.h"
#include "drivers/nic/native.h"

#define VENDOR_INTEL 0x8086
#define DEVICE_82574L 0x10d3
#define DEVICE_82574LA 0x10f6

/* The names are the datasheet's. */
#define CTRL 0x0000
#define CTRL_GIO_MASTER_DISABLE BIT(2)
#define CTRL_SLU BIT(6)
#define CTRL_FRCSPD BIT(11)
#define CTRL_FRCDPLX BIT(12)
#define CTRL_RST BIT(26)
#define STATUS 0x0008
#define STATUS_LU BIT(1)
#define STATUS_GIO_MASTER_ENABLE BIT(19)
#define EEC 0x0010
#define EEC_AUTO_RD BIT(9)
#define MDIC 0x0020
#define MDIC_PHY_CONTROL BIT(21) /* register 0 of PHY 1 */
#define MDIC_WRITE BIT(26)
#define MDIC_READ BIT(27)
#define MDIC_READY BIT(28)
#define MDIC_ERROR BIT(30)
#define IMC 0x00d8
#define RCTL 0x0100
#define RCTL_EN BIT(1)
#define RCTL_BAM BIT(15)
#define RCTL_SECRC BIT(26)
#define TCTL 0x0400
#define TCTL_EN BIT(1)
#define TCTL_PSP BIT(3)
#define TCTL_COLLISIONS (0x0f << 4 | 0x3f << 12)
#define TIPG 0x0410
#define TIPG_COPPER (8 | 2 << 10 | 10 << 20)
#define EXTCNF_CTRL 0x0f00
#define EXTCNF_MDIO_SW_OWNERSHIP BIT(5)
#define TXDCTL 0x3828
#define TXDCTL_WRITE_BACK_EACH (BIT(24) | BIT(22) | BIT(16))
#define MTA 0x5200
#define MTA_WORDS 128
#define RAL 0x5400
#define RAH 0x5404
#define RAH_AV BIT(31)
#define GCR 0x5b00
#define GCR_MUST_BE_SET BIT(22)
#define REGISTER_BYTES 0x6000

/* Each queue has the same registers, at its own base. */
#define RECEIVE_QUEUE 0x2800
#define TRANSMIT_QUEUE 0x3800
#define QUEUE_BAL 0x00
#define QUEUE_BAH 0x04
#define QUEUE_LEN 0x08
#define QUEUE_HEAD 0x10
#define QUEUE_TAIL 0x18

/* IEEE 802.3, 22.2.4.1 */
#define PHY_RESTART_NEGOTIATION BIT(9)
#define PHY_POWER_DOWN BIT(11)
#define PHY_NEGOTIATE BIT(12)

/* The second word of a descriptor. */
#define DESCRIPTOR_LENGTH BITS(15, 0)
#define DESCRIPTOR_DD BIT(32)
#define TX_EOP BIT(24)
#define TX_IFCS BIT(25)
#define TX_RS BIT(27)
#define RX_EOP BIT(33)
#define RX_FRAME_ERRORS (UINT64_C(0x97) << 40)

#define RESET_US 10000
#define MDIO_LIMIT_US 200000

/* Twice the slots, so that the tail never meets the head of a full ring. */
#define DESCRIPTORS (2 * NIC_SLOTS)
/* One cache line of descriptors. Refilling fewer could undo the device's write to the others. */
#define REFILL_BATCH 8

struct descriptor {
    uint64_t address;
    uint64_t control;
};

static struct e1000e {
    struct native_nic native;
    vaddr_t registers;
    volatile struct descriptor *rx;
    volatile struct descriptor *tx;
    uint32_t rx_collected;
    uint32_t tx_collected;
    bool mid_frame;
} e1000e;

static uint32_t get(uint64_t offset)
{
    return mmio_read32(vaddr_add(e1000e.registers, offset));
}

static void put(uint64_t offset, uint64_t value)
{
    mmio_write32(vaddr_add(e1000e.registers, offset), (uint32_t)value);
}

static enum error await(uint64_t offset, uint64_t bit, bool set, const char *step)
{
    return native_await(&e1000e.native, vaddr_add(e1000e.registers, offset), sizeof(uint32_t),
                        (uint32_t)bit, set ? (uint32_t)bit : 0, step);
}

static void release_mdio(void)
{
    put(EXTCNF_CTRL, get(EXTCNF_CTRL) & ~EXTCNF_MDIO_SW_OWNERSHIP);
}

/* The card's own firmware uses the PHY too. The bit reads as set once it is our turn. */
static bool acquire_mdio(void)
{
    POLL (deadline_in_us(MDIO_LIMIT_US)) {
        put(EXTCNF_CTRL, get(EXTCNF_CTRL) | EXTCNF_MDIO_SW_OWNERSHIP);
        if (get(EXTCNF_CTRL) & EXTCNF_MDIO_SW_OWNERSHIP)
            return true;
    }
    log_note("e1000e: its firmware keeps the PHY: EXTCNF_CTRL holds 0x%" PRIx32, get(EXTCNF_CTRL));
    release_mdio();
    return false;
}

static enum error reset(void)
{
    uint32_t control = get(CTRL);

    if (control == UINT32_MAX)
        return native_gone(&e1000e.native);
    put(IMC, UINT32_MAX);
    put(RCTL, 0);
    put(TCTL, 0);
    /* A reset with requests outstanding can hang the PCIe link. */
    put(CTRL, control | CTRL_GIO_MASTER_DISABLE);
    TRY(await(STATUS, STATUS_GIO_MASTER_ENABLE, false, "finish its DMA"));
    /* Keeps the reset out of another's access to the PHY. It must stop the DMA either way. */
    bool owns_mdio = acquire_mdio();
    put(CTRL, control | CTRL_RST);
    /* The device does not answer just after a reset. */
    clock_delay_us(RESET_US);
    TRY(await(CTRL, CTRL_RST, false, "reset"));
    TRY(await(EEC, EEC_AUTO_RD, true, "load its NVM"));
    if (owns_mdio)
        release_mdio();
    put(IMC, UINT32_MAX);
    return OK;
}

static enum error access_phy(uint64_t command)
{
    put(MDIC, MDIC_PHY_CONTROL | command);
    TRY(await(MDIC, MDIC_READY, true, "reach its PHY"));

    uint32_t result = get(MDIC);
    if (!(result & MDIC_ERROR))
        return OK;
    log_note("e1000e: its PHY does not answer: MDIC holds 0x%" PRIx32, result);
    return ERR_DEVICE;
}

/* A link that is up is left alone: a switch may take half a minute to forward on a new one. */
static enum error wake_phy(void)
{
    TRY(access_phy(MDIC_READ));

    uint16_t control = (uint16_t)get(MDIC);
    if (!(control & PHY_POWER_DOWN))
        return OK;
    return access_phy(MDIC_WRITE | (control & ~PHY_POWER_DOWN) | PHY_NEGOTIATE |
                      PHY_RESTART_NEGOTIATION);
}

/* Firmware that keeps the PHY has it awake. */
static enum error wake_link(void)
{
    put(CTRL, (get(CTRL) | CTRL_SLU) & ~(CTRL_FRCSPD | CTRL_FRCDPLX | CTRL_GIO_MASTER_DISABLE));
    if (!acquire_mdio())
        return OK;

    enum error error = wake_phy();
    release_mdio();
    return error;
}

static enum error read_mac(uint8_t *mac)
{
    uint32_t high = get(RAH);
    uint64_t address = (uint64_t)high << 32 | get(RAL);

    for (size_t i = 0; i < NIC_MAC_BYTES; i++)
        mac[i] = (uint8_t)(address >> 8 * i);
    if (high & RAH_AV && !(mac[0] & 1))
        return OK;
    log_note("e1000e: its NVM gives no MAC address: RAH and RAL hold 0x%" PRIx64, address);
    return ERR_DEVICE;
}

static volatile struct descriptor *create_queue(uint64_t queue, size_t first)
{
    const struct dma_buffer *pages = &e1000e.native.descriptors;
    uint64_t bus = pages->bus + first * sizeof(struct descriptor);

    put(queue + QUEUE_BAL, bus);
    put(queue + QUEUE_BAH, bus >> 32);
    put(queue + QUEUE_LEN, DESCRIPTORS * sizeof(struct descriptor));
    put(queue + QUEUE_HEAD, 0);
    put(queue + QUEUE_TAIL, 0);
    return (struct descriptor *)pages->cpu + first;
}

static enum error start(void)
{
    TRY(read_mac(e1000e.native.nic.mac));
    TRY(wake_link());
    put(GCR, get(GCR) | GCR_MUST_BE_SET);
    for (uint64_t i = 0; i < MTA_WORDS; i++)
        put(MTA + 4 * i, 0);
    e1000e.rx = create_queue(RECEIVE_QUEUE, 0);
    e1000e.tx = create_queue(TRANSMIT_QUEUE, DESCRIPTORS);
    put(TXDCTL, TXDCTL_WRITE_BACK_EACH);
    put(TIPG, TIPG_COPPER);
    put(TCTL, TCTL_EN | TCTL_PSP | TCTL_COLLISIONS);
    _Static_assert(NIC_SLOT_BYTES == 2048, "RCTL's default buffer size");
    put(RCTL, RCTL_EN | RCTL_BAM | RCTL_SECRC);
    return OK;
}

static void announce(struct nic *nic, struct nic_ring *ring, uint32_t end)
{
    bool sending = ring == &nic->tx;

    if (ring->announced == end)
        return;
    /* Orders the reads of received frames before the tail that lets the device overwrite them. */
    dma_read_barrier();
    for (; ring->announced != end; ring->announced++) {
        volatile struct descriptor *descriptor =
            &(sending ? e1000e.tx : e1000e.rx)[ring->announced % DESCRIPTORS];

        descriptor->address = nic_slot_bus(ring, ring->announced);
        descriptor->control =
            sending ? ring->bytes[ring->announced % NIC_SLOTS] | TX_EOP | TX_IFCS | TX_RS : 0;
        /* Orders the descriptor before the tail that reveals it. */
        dma_to_device(nic->dma, descriptor, sizeof(*descriptor));
    }
    put((sending ? TRANSMIT_QUEUE : RECEIVE_QUEUE) + QUEUE_TAIL, end % DESCRIPTORS);
}

static uint64_t read_control(struct nic *nic, volatile struct descriptor *queue, uint32_t counter)
{
    volatile struct descriptor *descriptor = &queue[counter % DESCRIPTORS];

    dma_from_device(nic->dma, descriptor, sizeof(*descriptor));
    return descriptor->control;
}

/*
 * Searches from the newest descriptor back. They finish in order, and posting one may wipe its
 * neighbour's DD bit.
 */
static enum error collect_sent(struct nic *nic)
{
    uint32_t end = nic->tx.announced;

    while (end != e1000e.tx_collected && !(read_control(nic, e1000e.tx, end - 1) & DESCRIPTOR_DD))
        end--;
    while (e1000e.tx_collected != end)
        TRY(nic_finish(nic, &nic->tx, e1000e.tx_collected++ % NIC_SLOTS, 0));
    return OK;
}

static enum error collect_received(struct nic *nic)
{
    while (e1000e.rx_collected != nic->rx.announced) {
        uint64_t control = read_control(nic, e1000e.rx, e1000e.rx_collected);
        bool good = control & RX_EOP && !(control & RX_FRAME_ERRORS) && !e1000e.mid_frame;

        if (!(control & DESCRIPTOR_DD))
            break;
        e1000e.mid_frame = !(control & RX_EOP);
        TRY(nic_finish(nic, &nic->rx, e1000e.rx_collected++ % NIC_SLOTS,
                       good ? control & DESCRIPTOR_LENGTH : 0));
    }
    return OK;
}

static enum error exchange(struct nic *nic)
{
    announce(nic, &nic->rx, (uint32_t)align_down(nic->rx.posted, REFILL_BATCH));
    announce(nic, &nic->tx, nic->tx.posted);
    TRY(collect_sent(nic));
    return collect_received(nic);
}

static enum error read_link(struct nic *nic, bool *up)
{
    uint32_t status = get(STATUS);

    (void)nic;
    *up = status & STATUS_LU;
    return status == UINT32_MAX ? native_gone(&e1000e.native) : OK;
}

static bool drives(const struct pci_function *function)
{
    return function->vendor_id == VENDOR_INTEL &&
           (function->device_id == DEVICE_82574L || function->device_id == DEVICE_82574LA);
}

PCI_DRIVER(e1000e_driver, "e1000e", drives, 0, .open_nic = e1000e_open);

enum error e1000e_open(struct device *device, struct nic **nic)
{
    e1000e = (struct e1000e){.native = {.nic = {.driver = e1000e_driver.name,
                                                .dma = device->dma,
                                                .exchange = exchange,
                                                .read_link = read_link},
                                        .device = device,
                                        .reset = reset}};
    *nic = &e1000e.native.nic;
    TRY(device->map(device, device->bar, 0, REGISTER_BYTES, PAGE_DEVICE, &e1000e.registers));
    return native_start(&e1000e.native, 2 * DESCRIPTORS * sizeof(struct descriptor), start);
}
