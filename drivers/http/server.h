/*
 * HTTP on lwIP. Its callbacks only queue what arrives, so no request acts inside someone else's
 * net_poll(): routes run in http_server_poll() alone.
 */
#pragma once

#include "arch/lib/error.h"
#include "drivers/http/exchange.h"

#define HTTP_MAX_CLIENTS 16

/* On an open network. The service must last until the server is closed. */
MUST_CHECK enum error http_server_open(uint16_t port, struct http_service *service);

/*
 * Polls the network and gives each client a turn. Gives whether anything moved. A long gap between
 * two calls is not held against the clients.
 */
bool http_server_poll(void);

/* Takes no more requests. Replies that are under way go on in later polls. */
void http_server_wind_down(void);

/* Those that are open, or have not yet delivered their last bytes. */
unsigned http_server_connections(void);

/* Adds what the server and lwIP hold at present, as NAME=NUMBER words. */
void http_server_describe(struct message *text);

/* Resets the connections that are left. */
void http_server_close(void);
