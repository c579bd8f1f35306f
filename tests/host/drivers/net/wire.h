/* A NIC that hears itself, so that both ends of a connection run on the same lwIP. */
#pragma once

#include "drivers/net/net.h"

extern struct wire {
    struct nic nic;
    uint8_t memory[2][NIC_SLOTS * NIC_SLOT_BYTES];
    bool down;
    bool stalled;
    enum error error;
    unsigned frames;
    unsigned lose_every;
    unsigned waited_ms;
    unsigned stops;
} wire;

/* Opens the network on a new one. The settings must last. */
void wire_open(const struct net_settings *settings);
