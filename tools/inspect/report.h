/* The parts of a snapshot, as docs/real-machines.md lists their fields. */
#pragma once

#include "drivers/platform/platform.h"
#include "tools/inspect/output.h"

void report_machine(struct output *output, const struct platform *platform);
void report_address(struct output *output, const struct pci_function *function);
void report_functions(struct output *output, const struct platform *platform);
/* The lines that the image logs. It can fail for lack of memory. */
enum error report_inventory(struct output *output, const struct platform *platform);
void report_memory(struct output *output, const struct platform *platform);
