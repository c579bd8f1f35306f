/* Keeps an SBSA watchdog that firmware left running from resetting the machine in mid-run. */
#pragma once

#include "boot/setup.h"

/* Adds it to the run's map. Costs at most a note. */
void board_watchdog_prepare(struct setup *setup);

/* The rest is for Plumb's own tables. This one notes whether it runs, and refreshes it if so. */
void board_watchdog_adopt(void);

/* Gives time for one test, or for one wait for the network. */
void board_watchdog_refresh(void);

/* Before a halt, which is meant to last. */
void board_watchdog_stop(void);
