/* The network, and the machine that --net-peer names, for tests. */
#pragma once

#include "drivers/net/net.h"
#include "drivers/net/stream.h"

#define PEER_ECHO_PORT 7
#define PEER_DISCARD_PORT 9
#define PEER_CHARGEN_PORT 19
#define PEER_WAIT_US 10000000

/* Skips the test unless the network is up. */
void peer_need_network(void);

/* An open connection, which is closed after the test. Skips the test if no peer was named. */
struct stream *peer_connect(uint16_t port,
                            void (*receive)(struct stream *stream, const char *data, size_t bytes));

/*
 * Sends that many more bytes, from copies of the block, until they are acknowledged and that many
 * more have come in. It ends the test if the connection breaks or stalls.
 */
void peer_transfer(struct stream *stream, const uint8_t *block, size_t block_bytes,
                   uint64_t send_bytes, uint64_t receive_bytes);
