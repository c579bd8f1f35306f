/* Switching between two address spaces whose tags differ in one bit. */
#pragma once

#include "mm/check/sandbox.h"

/*
 * Tries each bit of each width of tag, in each register that can hold it; or plain switches, on a
 * CPU without tags. Call cells_write() first. Returns how many switches it checked.
 */
uint64_t spaces_check(struct sandbox sandboxes[2], struct finding *finding);
