/*
 * The network: lwIP on one NIC. It makes progress only inside net_poll(), on the boot CPU. A poll
 * may call firmware, so never poll in a timed region or a handler. The raw interface of
 * drivers/net/lwip.h may be used between polls and in lwIP's callbacks.
 */
#pragma once

#include "drivers/net/settings.h"

/*
 * Starts the stack on an open NIC, without waiting. The settings must last. `entropy` differs from
 * boot to boot. `pause` is the body of a wait, as cpu_pause(), or NULL to spin.
 */
void net_open(struct nic *nic, const struct net_settings *settings, uint64_t entropy,
              void (*pause)(unsigned *rounds));

/* Polls until there is a link and an address, for up to --net-wait, and notes what is missing. */
void net_wait_until_up(void);

/* Gives the last frames a moment to leave, and stops the NIC. Does nothing if it is not open. */
void net_close(void);

/* From net_open() until net_close(), or until the NIC fails. */
bool net_is_open(void);

/* Why nothing can be sent now, in words; NULL with a link and an address. */
const char *net_unavailable(void);

/* Moves frames both ways, and runs timers and tasks. Gives whether a frame arrived. */
bool net_poll(void);

/* Polls until the condition holds, the time is up or the NIC fails. Gives whether it holds. */
bool net_wait(bool (*condition)(void *argument), void *argument, uint64_t limit_us);

/* Work to be done in every poll, until net_close(). */
struct net_task {
    void (*run)(struct net_task *task);
    struct net_task *next;
};

void net_add_task(struct net_task *task);

/* The rest is valid while the network is open. */
struct nic *net_nic(void);
const struct net_settings *net_settings(void);

/* The machine's name, which is its MAC address with dashes, and this boot's 16 hex digits. */
const char *net_machine_name(void);
const char *net_run_name(void);
