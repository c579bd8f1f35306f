/*
 * The gate's part in the monitor. A typed access is consent for its own bytes, and for turning on
 * the decoding that it needs. All of this is for the boot CPU, inside Plumb's world.
 */
#pragma once

#include "drivers/gate/grant.h"
#include "mm/layout.h"

struct typed_context {
    const struct platform *platform;
    const struct uart_spec *console;
    const struct mm_layout *layout;
    bool dry_run; /* it then writes no configuration register */
};

/*
 * Judges an access to a BAR, and fills the grant. A write meets every refusal of --bar but that of
 * a BAR which is not prefetchable. ERR_DENIED, with the reason.
 */
MUST_CHECK enum error typed_judge_bar(const struct typed_context *context,
                                      const struct grant_request *request, bool writes,
                                      struct grant *grant, struct message *refusal);

/* The same for configuration space, where the request's offset and bytes then lie. */
MUST_CHECK enum error typed_judge_config(const struct typed_context *context,
                                         const struct grant_request *request, bool writes,
                                         const struct pci_function **function,
                                         struct message *refusal);

/* ERR_DENIED if the range holds MSI-X structures, or if Plumb has it mapped for its own use. */
MUST_CHECK enum error typed_check_combining(const struct typed_context *context,
                                            const struct grant *grant, struct message *refusal);

/*
 * Turns on memory decoding in the function and the bridges above it, with a note for each change.
 * With `writes`, ERR_DENIED if the device then shows that the BAR may be persistent memory.
 */
MUST_CHECK enum error typed_enable(const struct typed_context *context, const struct grant *grant,
                                   bool writes, struct message *refusal);

/* Undoes every typed_enable(). */
MUST_CHECK enum error typed_restore(const struct platform *platform);
