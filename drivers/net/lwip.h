/* lwIP's raw interface. Include it only through here: it and arch/lib/error.h both name
 * ERR_TIMEOUT. */
#pragma once

#include "arch/lib/error.h"

#define ERR_TIMEOUT LWIP_ERR_TIMEOUT
#include <lwip/err.h>
#undef ERR_TIMEOUT

#include <lwip/dhcp.h>
#include <lwip/dns.h>
#include <lwip/etharp.h>
#include <lwip/init.h>
#include <lwip/netif.h>
#include <lwip/priv/tcp_priv.h>
#include <lwip/prot/dhcp.h>
#include <lwip/stats.h>
#include <lwip/sys.h>
#include <lwip/tcp.h>
#include <lwip/timeouts.h>
#include <lwip/udp.h>
#include <netif/ethernet.h>

/* The address itself if it is on the NIC's subnet, else the gateway; NULL if there is none. */
const ip4_addr_t *net_next_hop(const ip4_addr_t *address);
