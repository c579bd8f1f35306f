#include "tests/host/drivers/net/wire.h"

#include <string.h>

#include "arch/io.h"

#define NS_PER_MS 1000000

struct wire wire;

static enum error reflect(struct nic *nic)
{
    for (; !wire.stalled && nic->tx.announced != nic->tx.posted; wire.frames++) {
        uint32_t from = nic->tx.announced++ % NIC_SLOTS;
        bool lost = wire.lose_every && wire.frames % wire.lose_every == 0;

        if (!lost && nic->rx.announced != nic->rx.posted) {
            uint32_t to = nic->rx.announced++ % NIC_SLOTS;

            memcpy(nic_slot_data(&nic->rx, to), nic_slot_data(&nic->tx, from), nic->tx.bytes[from]);
            TRY(nic_finish(nic, &nic->rx, to, nic->tx.bytes[from]));
        }
        TRY(nic_finish(nic, &nic->tx, from, 0));
    }
    return wire.error;
}

static enum error read_link(struct nic *nic, bool *up)
{
    *up = nic && !wire.down;
    return OK;
}

static enum error stop(struct nic *nic)
{
    wire.stops += nic == &wire.nic;
    return OK;
}

/* Only this counts as waiting, so a busy host cannot lengthen a wait. */
static void pause_ms(unsigned *rounds)
{
    /* Not while frames flow. */
    if (++*rounds > 2) {
        wire.waited_ms++;
        host_clock_skew_ns += NS_PER_MS;
    }
}

void wire_open(const struct net_settings *settings)
{
    static struct host_io io;
    static struct dma_domain coherent;

    host_io = &io;
    wire = (struct wire){.nic = {.driver = "mirror",
                                 .mac = {2, 0, 0, 0, 0, 1},
                                 .dma = &coherent,
                                 .exchange = reflect,
                                 .read_link = read_link,
                                 .stop = stop,
                                 .rx = {.memory.cpu = wire.memory[0], .posted = NIC_SLOTS},
                                 .tx = {.memory.cpu = wire.memory[1]}}};
    net_open(&wire.nic, settings, host_clock_skew_ns, pause_ms);
}
