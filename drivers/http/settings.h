/* --serve and --token. A parser that refuses a value leaves its result alone. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"

#define HTTP_TOKEN_BYTES 128

struct http_settings {
    uint16_t port;     /* 0 without --serve */
    const char *token; /* or NULL */
};

enum error http_parse_port(const char *text, uint16_t *port);
enum error http_parse_token(const char *text, const char **token);
