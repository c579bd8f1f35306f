#include "drivers/net/net.h"

#include <inttypes.h>
#include <stdio.h>

#include "arch/clock.h"
#include "arch/lib/random.h"
#include "drivers/console/log.h"
#include "drivers/net/lwip.h"

#define ETHERNET_MTU 1500
#define LINK_CHECK_US 100000
#define STALL_US 2000000
#define LAST_FRAMES_US 200000
/* lwIP backs off to a minute, and so would miss a switch port that opens after 30 s. */
#define REDISCOVER_US 5000000

static struct network {
    struct nic *nic;
    const struct net_settings *settings;
    void (*pause)(unsigned *rounds);
    struct netif netif;
    struct net_task *tasks;
    struct random random;
    enum error failure;
    bool polling;
    bool was_up;

    struct deadline link_check;
    struct deadline rediscovery;
    struct deadline stall;
    uint32_t sent_before;
    bool stalled;

    char machine_name[3 * NIC_MAC_BYTES];
    char run_name[17];
} net;

u32_t sys_now(void)
{
    return (u32_t)(clock_ticks_to_ns(clock_ticks()) / 1000000);
}

unsigned net_random(void)
{
    return (unsigned)random_next(&net.random);
}

static bool succeeded(enum error error)
{
    if (error != OK && net.failure == OK) {
        net.failure = error;
        log_note("net: the network stops here: %s", error_text(error));
    }
    return error == OK;
}

bool net_is_open(void)
{
    return net.nic && net.failure == OK;
}

static bool exchange(void)
{
    return net_is_open() && succeeded(nic_exchange(net.nic));
}

static err_t send_frame(struct netif *netif, struct pbuf *frame)
{
    (void)netif;
    if (!net_is_open() || frame->tot_len > NIC_FRAME_BYTES)
        return ERR_IF;

    void *room = nic_reserve(net.nic);
    if (!room && exchange())
        room = nic_reserve(net.nic);
    if (!room)
        return ERR_MEM;
    nic_post(net.nic, pbuf_copy_partial(frame, room, frame->tot_len, 0));
    return ERR_OK;
}

/* A frame that lwIP has no room for is lost, as it might be on the wire. */
static bool receive_frames(void)
{
    unsigned count = 0;
    const void *data;
    size_t bytes;

    for (; count < NIC_SLOTS && (data = nic_peek(net.nic, &bytes)); count++) {
        struct pbuf *frame = pbuf_alloc(PBUF_RAW, (u16_t)bytes, PBUF_POOL);
        bool copied = frame && pbuf_take(frame, data, (u16_t)bytes) == ERR_OK;

        nic_release(net.nic);
        if (frame && (!copied || ethernet_input(frame, &net.netif) != ERR_OK))
            pbuf_free(frame);
    }
    return count > 0;
}

static void watch_link(void)
{
    bool up;

    if (!deadline_passed(net.link_check) || !succeeded(net.nic->read_link(net.nic, &up)))
        return;
    net.link_check = deadline_in_us(LINK_CHECK_US);
    if (up && !netif_is_link_up(&net.netif)) {
        net.rediscovery = deadline_in_us(REDISCOVER_US);
        netif_set_link_up(&net.netif);
    } else if (!up) {
        netif_set_link_down(&net.netif);
    }
}

/* A stall is no failure: some NICs hold frames while the link is down or the switch pauses them. */
static void watch_transmitter(void)
{
    if (!nic_unsent(net.nic) || net.nic->tx.retired != net.sent_before) {
        net.sent_before = net.nic->tx.retired;
        net.stall = deadline_in_us(STALL_US);
        net.stalled = false;
    } else if (!net.stalled && deadline_passed(net.stall)) {
        net.stalled = true;
    }
}

static void hurry_dhcp(void)
{
    const struct dhcp *dhcp = netif_dhcp_data(&net.netif);

    if (dhcp && dhcp->state == DHCP_STATE_SELECTING && deadline_passed(net.rediscovery)) {
        net.rediscovery = deadline_in_us(REDISCOVER_US);
        dhcp_network_changed(&net.netif);
    }
}

const char *net_unavailable(void)
{
    if (!net.nic)
        return "the network is off";
    if (net.failure != OK)
        return "the NIC has failed";
    if (!netif_is_link_up(&net.netif))
        return "the NIC has no link";
    if (net.stalled)
        return "the NIC does not send the frames that it is given";
    return ip4_addr_isany(netif_ip4_addr(&net.netif)) ? "no DHCP server has answered" : NULL;
}

static void note_changes(void)
{
    const char *reason = net_unavailable();
    char gateway[IP4ADDR_STRLEN_MAX] = "none";

    if (net.was_up == !reason)
        return;
    net.was_up = !reason;
    if (reason) {
        log_note("net: down: %s", reason);
        return;
    }
    if (!ip4_addr_isany(netif_ip4_gw(&net.netif)))
        ip4addr_ntoa_r(netif_ip4_gw(&net.netif), gateway, sizeof(gateway));
    log_note("net: up: address %s/%d%s, gateway %s", ip4addr_ntoa(netif_ip4_addr(&net.netif)),
             __builtin_popcount(netif_ip4_netmask(&net.netif)->addr),
             net.settings->addressing.dhcp ? " by DHCP" : "", gateway);
}

static bool poll_once(void)
{
    watch_link();
    if (!exchange())
        return false;
    watch_transmitter();

    /* Frames come before timers: after a long test, a timer's answer may already be in the ring. */
    bool arrived = receive_frames();

    sys_check_timeouts();
    hurry_dhcp();
    note_changes();
    for (struct net_task *task = net.tasks; task; task = task->next)
        task->run(task);
    if (net.nic->tx.announced != net.nic->tx.posted)
        exchange();
    return arrived;
}

bool net_poll(void)
{
    /* A fault or the watchdog cut the last poll short, and left lwIP in an unknown state. */
    if (net.polling)
        succeeded(ERR_ABORTED);
    if (!net_is_open())
        return false;
    net.polling = true;
    bool arrived = poll_once();
    net.polling = false;
    return arrived;
}

bool net_wait(bool (*condition)(void *argument), void *argument, uint64_t limit_us)
{
    POLL_PAUSING (deadline_in_us(limit_us), net.pause ? net.pause(&poll.rounds) : (void)0) {
        /* While frames arrive, the pause only spins. */
        if (net_poll())
            poll.rounds = 0;
        if (condition(argument))
            return true;
        if (!net_is_open())
            break;
    }
    return false;
}

static err_t describe_interface(struct netif *netif)
{
    netif->output = etharp_output;
    netif->linkoutput = send_frame;
    netif->mtu = ETHERNET_MTU;
    netif->flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_ETHARP | NETIF_FLAG_ETHERNET;
    netif->hwaddr_len = NIC_MAC_BYTES;
    for (size_t i = 0; i < NIC_MAC_BYTES; i++)
        netif->hwaddr[i] = net.nic->mac[i];
    return ERR_OK;
}

static enum error add_interface(const struct net_addressing *addressing)
{
    static bool initialized;
    ip4_addr_t address = {lwip_htonl(addressing->address)};
    ip4_addr_t mask = {lwip_htonl(addressing->mask)};
    ip4_addr_t gateway = {lwip_htonl(addressing->gateway)};

    if (!initialized)
        lwip_init();
    initialized = true;
    if (!netif_add(&net.netif, &address, &mask, &gateway, NULL, describe_interface, ethernet_input))
        return ERR_INVALID;
    netif_set_default(&net.netif);
    netif_set_up(&net.netif);
    return !addressing->dhcp || dhcp_start(&net.netif) == ERR_OK ? OK : ERR_NO_MEMORY;
}

void net_open(struct nic *nic, const struct net_settings *settings, uint64_t entropy,
              void (*pause)(unsigned *rounds))
{
    for (size_t i = 0; i < NIC_MAC_BYTES; i++)
        entropy = random_mix(entropy + nic->mac[i]);
    net = (struct network){.nic = nic,
                           .settings = settings,
                           .pause = pause,
                           .random = {entropy},
                           .link_check = deadline_in_us(0),
                           .stall = deadline_in_us(STALL_US)};
    snprintf(net.machine_name, sizeof(net.machine_name), "%02x-%02x-%02x-%02x-%02x-%02x",
             MAC_ARGS(nic->mac));
    snprintf(net.run_name, sizeof(net.run_name), "%016" PRIx64, random_next(&net.random));
    log_note("net: driver %s, MAC " MAC_FORMAT ", run %s", nic->driver, MAC_ARGS(nic->mac),
             net.run_name);
    succeeded(add_interface(&settings->addressing));
}

static bool is_up(void *argument)
{
    (void)argument;
    return !net_unavailable();
}

void net_wait_until_up(void)
{
    if (!net_wait(is_up, NULL, net.settings->wait_us) && net_is_open())
        log_note("net: down after %" PRIu64 " ms: %s; the run goes on",
                 net.settings->wait_us / 1000, net_unavailable());
}

static bool has_sent_all(void *argument)
{
    (void)argument;
    return !nic_unsent(net.nic);
}

void net_close(void)
{
    struct nic *nic = net.nic;

    if (!nic)
        return;
    net.tasks = NULL;
    net_wait(has_sent_all, NULL, LAST_FRAMES_US);
    /* Cleared first, so that no DHCP release is sent: firmware may hold the same lease. */
    net.nic = NULL;
    if (!net.polling) {
        dhcp_release_and_stop(&net.netif);
        dhcp_cleanup(&net.netif);
        netif_remove(&net.netif);
    }

    enum error error = nic->stop(nic);
    if (error != OK)
        log_note("net: the NIC did not stop: %s", error_text(error));
}

const ip4_addr_t *net_next_hop(const ip4_addr_t *address)
{
    const ip4_addr_t *gateway = netif_ip4_gw(&net.netif);

    if (ip4_addr_netcmp(address, netif_ip4_addr(&net.netif), netif_ip4_netmask(&net.netif)))
        return address;
    return ip4_addr_isany(gateway) ? NULL : gateway;
}

void net_add_task(struct net_task *task)
{
    task->next = net.tasks;
    net.tasks = task;
}

struct nic *net_nic(void)
{
    return net.nic;
}

const struct net_settings *net_settings(void)
{
    return net.settings;
}

const char *net_machine_name(void)
{
    return net.machine_name;
}

const char *net_run_name(void)
{
    return net.run_name;
}
