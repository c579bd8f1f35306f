/* The options that a request may give. Pure. `answer` explains any status but HTTP_OK. */
#pragma once

#include "boot/options/options.h"
#include "drivers/http/request.h"

/*
 * Makes the options for POST /run: those of the boot that a request may set, replaced by the body's
 * own. Call remote_free() afterwards, whatever the status.
 */
enum http_status remote_parse_run(const struct options *boot, char *body, struct options *options,
                                  struct message *answer);
void remote_free(struct options *options);

/* For POST /finish: sets *finish if the body has a --finish. */
enum http_status remote_parse_finish(bool can_return, char *body, enum finish *finish,
                                     struct message *answer);
