/* One form of unaligned access at many offsets, lengths and overlaps, against a copy in RAM. */
#pragma once

#include "arch/lib/message.h"
#include "arch/unaligned.h"
#include "drivers/wc/window.h"

#define UNALIGNED_AREA_BYTES (4 * KIB)

/*
 * Works around the middle of the window, which is at least that large. Each write is contiguous and
 * fenced, so the link sees no gaps. Returns what went wrong, or an empty message.
 */
struct message unaligned_check(const struct window *window, const struct unaligned_form *form,
                               uint64_t key);
