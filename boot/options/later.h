/* The options of a later run in the same boot, from an HTTP request or from the monitor. Pure. */
#pragma once

#include "boot/options/options.h"

/* ERR_DENIED if a word is an option without that property. `problem` then lists those with it. */
MUST_CHECK enum error later_check_words(const struct arguments *words,
                                        enum option_property permitted, struct message *problem);

/*
 * Those of the boot that such a run may set, replaced by the given ones. ERR_DENIED as above, and
 * ERR_INVALID for a usage error. Call later_free() afterwards, whatever the result.
 */
MUST_CHECK enum error later_parse(const struct options *boot, const struct arguments *given,
                                  struct options *options, struct message *problem);
void later_free(struct options *options);
