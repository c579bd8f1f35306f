/* Keeps an SBSA watchdog that firmware left running from resetting the machine in mid-run. */
#pragma once

#include "boot/options/options.h"
#include "mm/layout.h"

/* Adds its registers to the identity map. A failure costs only a note. */
void board_watchdog_prepare(const struct platform *platform, struct mm_layout *layout);

/* The rest needs Plumb's own tables. Notes whether it runs, and if so takes charge of it. */
void board_watchdog_adopt(const struct options *options);

/* From now on, each refresh allows for a test of that length. */
void board_watchdog_allow(uint64_t test_us);

/* Gives time for one test and one wait for the network. */
void board_watchdog_refresh(void);

/* Stops it before a halt, which is meant to last. */
void board_watchdog_stop(void);
