/* Notices the errors that functions log as a run goes on. It only reads, so it clears none. */
#pragma once

#include "drivers/pci/errors.h"
#include "drivers/platform/platform.h"

struct pci_watched {
    const struct pci_function *function;
    struct pci_error_layout layout;
    struct pci_errors seen; /* at the last poll, or in the snapshot */
    bool silent;
};

/* Start with only `platform` set. */
struct pci_watch {
    const struct platform *platform;
    struct pci_watched *watched; /* each function once, and before the bridge that it is behind */
    size_t count;

    /* The watch's own, with a place for each of the snapshot's functions. */
    struct pci_watched *room;
    bool *is_watched;
};

/* Adds one of the snapshot's functions, and every bridge between it and its root bus. */
MUST_CHECK enum error pci_watch_add_path(struct pci_watch *watch,
                                         const struct pci_function *function);
void pci_watch_free(struct pci_watch *watch);

/* `news` continues a sentence about the function. `is_benign` is as pci_errors_are_benign(). */
typedef void pci_watch_reporter(const struct pci_function *function, const char *news,
                                bool is_benign);

/*
 * Reports each function that has logged a new error or stopped answering since
 * the last poll. It has the constraints of pci_config_read32(), and passes over the registers that
 * this cannot reach.
 */
void pci_watch_poll(struct pci_watch *watch, pci_watch_reporter *report);
