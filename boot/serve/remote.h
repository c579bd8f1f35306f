/* The options that a request may give. Pure. `answer` explains any status but HTTP_OK. */
#pragma once

#include "boot/options/options.h"
#include "drivers/http/request.h"

/*
 * For POST /run: the boot's options that choose and shape tests, with those of the body in their
 * place. Only `tests` and `seed_given` mean anything. Whatever the status, remote_free() follows.
 */
enum http_status remote_parse_run(const struct options *boot, char *body, struct options *options,
                                  struct message *answer);
void remote_free(struct options *options);

/* For POST /finish: changes what the boot's --finish says, if the body has one. */
enum http_status remote_parse_finish(struct options *boot, char *body, struct message *answer);
