/* What the machine has, and what the options may use of it. Only --assign-pci makes it write. */
#pragma once

#include "arch/mmu.h"
#include "boot/options/options.h"

struct survey {
    struct platform platform;
    struct console_choice console;
    const struct paging_format *formats[MMU_MAX_FORMATS]; /* the first is the run's own */
    size_t format_count;
    struct grants grants;
};

/*
 * Takes the snapshot, chooses the console and the paging formats, and asks the write gate. With
 * `probe_uart`, it looks for a legacy UART if firmware names none. `problem` describes any error,
 * and ERR_INVALID is a usage error.
 */
MUST_CHECK enum error survey_take(struct survey *survey, const struct options *options,
                                  bool probe_uart, struct message *problem);

/* Judges the options' grants afresh, after one was added. An error leaves the old ones in force. */
MUST_CHECK enum error survey_regrant(struct survey *survey, const struct options *options,
                                     struct message *problem);

/*
 * Sizes the granted functions that firmware has not, which writes to them. The gate has so far
 * taken each of their BARs to fill its room, and now judges the grants again.
 */
MUST_CHECK enum error survey_size_grants(struct survey *survey, const struct options *options,
                                         struct message *problem);
