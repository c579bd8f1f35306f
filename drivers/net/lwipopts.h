/* lwIP's configuration: IPv4 with TCP, UDP, DHCP and DNS, polled from one CPU. */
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
#define LWIP_DNS 1
#define DNS_MAX_NAME_LENGTH 128

/* Nothing here sends or expects a datagram larger than a frame. */
#define IP_REASSEMBLY 0
#define IP_FRAG 0
#define LWIP_SINGLE_NETIF 1

/* Only what the pools hold is counted, for the server's /usage. */
#define LINK_STATS 0
#define ETHARP_STATS 0
#define IP_STATS 0
#define ICMP_STATS 0
#define UDP_STATS 0
#define TCP_STATS 0

/* The server's connections, and the segments that each may queue. The pools below allow for all. */
#define SERVER_SLOTS 24
#define SERVER_SEGMENTS 12

/* Probing the offered address would add a second to every boot; servers probe it themselves. */
#define DHCP_DOES_ARP_CHECK 0

/* A random initial sequence number, or a peer would take this boot for the one before. */
#define LWIP_HOOK_TCP_ISN(local_ip, local_port, remote_ip, remote_port) \
    ((void)(local_port), LWIP_RAND())

/* lwIP has its own pools, so that traffic cannot use up the heap that holds the log. */
#define MEM_ALIGNMENT 8
#define MEM_SIZE ((256 + 2 * SERVER_SLOTS * SERVER_SEGMENTS) * 1024)
#define MEMP_NUM_TCP_PCB (16 + SERVER_SLOTS)
#define MEMP_NUM_UDP_PCB 10
#define PBUF_POOL_SIZE 32

/* What an Ethernet frame of 1500 bytes holds after the IPv4 and TCP headers. */
#define TCP_MSS 1460
#define TCP_WND (16 * TCP_MSS)
#define TCP_SND_BUF (16 * TCP_MSS)
/* Enough that receivers which have stopped reading leave segments for the others. */
#define MEMP_NUM_TCP_SEG (6 * TCP_SND_QUEUELEN + SERVER_SLOTS * SERVER_SEGMENTS)
