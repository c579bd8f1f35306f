/*
 * The gate's part in doing what firmware has not, for functions that Plumb found by itself. It runs
 * in firmware's world. What writes must not be called in a dry run, and logs its failures.
 */
#pragma once

#include "drivers/gate/grant.h"

/*
 * --assign-pci, which moves the snapshot's functions. It sizes and places the BARs of a function
 * that is turned off, has an unassigned BAR or is named in a grant, unless it may hold a volume.
 */
MUST_CHECK enum error grant_assign_pci(struct platform *platform, struct other_grants named);

/*
 * For a run beside firmware. Firmware cannot be asked to let go of a function that it has no
 * protocol for, so a driver gets none of a kind that firmware may drive. ERR_DENIED, with the
 * reason.
 */
MUST_CHECK enum error grant_check_beside_firmware(const struct grants *grants,
                                                  struct message *refusal);

/* Sizes the BARs of one of the snapshot's functions that the gate has accepted, once. */
MUST_CHECK enum error grant_size_bars(const struct platform *platform,
                                      const struct pci_function *function);
