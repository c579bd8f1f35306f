/* lwIP's configuration: IPv4 with TCP, UDP and DHCP, polled from one CPU. */
#pragma once

#define NO_SYS 1
#define SYS_LIGHTWEIGHT_PROT 0
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0

#define LWIP_IPV4 1
#define LWIP_IPV6 0
#define LWIP_TCP 1
#define LWIP_UDP 1
#define LWIP_DHCP 1

/* Pools of its own, so that traffic cannot use up the heap that the log lives in. */
#define MEM_ALIGNMENT 8
#define MEM_SIZE (128 * 1024)
#define PBUF_POOL_SIZE 32

/* What an Ethernet frame of 1500 bytes holds after the IPv4 and TCP headers. */
#define TCP_MSS 1460
#define TCP_WND (16 * TCP_MSS)
#define TCP_SND_BUF (16 * TCP_MSS)
#define MEMP_NUM_TCP_SEG TCP_SND_QUEUELEN
