/* A site on the window's model, and clients on streams in memory. */
#pragma once

#include "boot/serve/remote.h"
#include "boot/serve/routes.h"
#include "drivers/http/connection.h"
#include "tests/host/drivers/wc/window_model.h"
#include "tests/host/harness/records.h"

#define TOKEN "Zq9-secret"
#define AUTHORIZED "Authorization: Bearer " TOKEN "\r\n"
/* The grant starts this far before its first whole page. */
#define WINDOW_OFFSET 0x100

extern struct site_rig {
    struct http_site site;
    struct http_run runs[2];
    struct results results[2];
    enum finish finish;
    struct options boot;
    unsigned commands; /* that reached /run or /finish */
    bool starts_runs;  /* otherwise a run that is accepted is over at once */
    bool faults;       /* every access to the window does */
} rig_site;

struct client {
    struct http_stream stream;
    struct http_connection connection;
    const char *unsent;
    size_t unsent_bytes;
    size_t pace;                    /* the most that one read or write moves */
    bool stalled;                   /* it takes no reply */
    char received[2 * MODEL_BYTES]; /* with a terminator */
    size_t received_bytes;
};

/* A new site, whose log has one run. */
void site_start(void);

void client_open(struct client *client);

/* Lets the server do all that it can with these bytes, which must last until it has read them. */
void client_send(struct client *client, const char *data, size_t bytes);

/*
 * Sends anything at all and ends the stream, then checks what must hold whatever it was. Gives
 * whether some request succeeded.
 */
bool site_try(const char *data, size_t bytes);
