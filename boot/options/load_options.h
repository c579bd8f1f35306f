/* The text in an image's LoadOptions, in whichever form firmware or a loader passed it. Pure. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"

#define LOAD_OPTIONS_MAX_CHARACTERS 65536

/*
 * Takes UCS-2 or UTF-8, of any alignment and with or without a terminator, or a whole boot entry
 * that has such optional data. Sets *text to UTF-8 from malloc.
 *
 *   ERR_MALFORMED  binary data, which some firmware passes to every image
 *   ERR_INVALID    data that holds options, but not as text that can be read whole
 *   ERR_TOO_LARGE  more than the limit; no more is read than it takes to see that
 */
MUST_CHECK enum error load_options_text(const void *data, size_t bytes, char **text);
