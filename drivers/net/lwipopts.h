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

/* Its assertions cost 13 KiB of the image. The host tests run with them. */
#ifndef PLUMB_HOST
#define LWIP_NOASSERT
#endif

/* Probing the offered address would add a second to every boot; servers probe it themselves. */
#define DHCP_DOES_ARP_CHECK 0

/* Otherwise each boot would start from the same number, and be taken for the one before. */
#define LWIP_HOOK_TCP_ISN(local_ip, local_port, remote_ip, remote_port) \
    ((void)(local_port), LWIP_RAND())

/* Pools of its own, so that traffic cannot use up the heap that the log lives in. */
#define MEM_ALIGNMENT 8
#define MEM_SIZE ((256 + 2 * SERVER_SLOTS * SERVER_SEGMENTS) * 1024)
#define MEMP_NUM_TCP_PCB (16 + SERVER_SLOTS)
#define MEMP_NUM_UDP_PCB 10
#define PBUF_POOL_SIZE 32

/* What an Ethernet frame of 1500 bytes holds after the IPv4 and TCP headers. */
#define TCP_MSS 1460
#define TCP_WND (16 * TCP_MSS)
#define TCP_SND_BUF (16 * TCP_MSS)
/* So that receivers that have stopped reading leave some for the others. */
#define MEMP_NUM_TCP_SEG (6 * TCP_SND_QUEUELEN + SERVER_SLOTS * SERVER_SEGMENTS)
