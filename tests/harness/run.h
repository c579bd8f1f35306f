/* One run, as the harness sees it. Nothing in it changes while the tests run. */
#pragma once

#include "drivers/device/device.h"
#include "mm/layout.h"
#include "tests/harness/status.h"

/* Neither it nor what it points to may lie on firmware's stack, which Plumb need not map. */
struct run {
    const struct run_options *options;
    uint64_t seed;
    struct plan plan;

    const struct platform *platform;
    struct grants grants;
    const struct device_backend *device_backend;
    const struct mm_layout *layout;
    struct phys_range unmapped_ram;
    const struct spread *spread;
    const struct paging_format *format; /* for the tests that do not visit each one */

    bool network_wanted; /* by --net */

    /* These may be NULL. The second returns the name of a key that asks to stop, or NULL. */
    void (*between_tests)(void);
    const char *(*stop_key)(void);
    void (*show_status)(const struct status *status); /* may be NULL */
};
