/* The options that a request may give. Pure. `answer` explains any status but HTTP_OK. */
#pragma once

#include "boot/options/later.h"
#include "drivers/http/request.h"

/* For POST /run, as later_parse(). */
enum http_status remote_parse_run(const struct options *boot, char *body, struct options *options,
                                  struct message *answer);

/* For POST /finish: sets *finish if the body has a --finish. */
enum http_status remote_parse_finish(bool can_return, char *body, enum finish *finish,
                                     struct message *answer);
