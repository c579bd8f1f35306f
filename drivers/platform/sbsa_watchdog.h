/* The generic watchdog of Arm's Base System Architecture. It counts what clock_ticks() does. */
#pragma once

#include "arch/lib/base.h"

#define SBSA_WATCHDOG_FRAME_BYTES (4 * KIB)

struct sbsa_watchdog {
    paddr_t control; /* 0 if there is none */
    paddr_t refresh;
};

/* These need both frames identity-mapped. None starts a watchdog, or writes to a stopped one. */
bool sbsa_watchdog_is_running(const struct sbsa_watchdog *watchdog);

/* Starts its period afresh and lengthens it, until the next refresh, by that many ticks. */
void sbsa_watchdog_refresh(const struct sbsa_watchdog *watchdog, uint64_t extra_ticks);

void sbsa_watchdog_stop(const struct sbsa_watchdog *watchdog);
