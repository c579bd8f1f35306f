/* Inside the gate: the checks that its parts share. Each gives ERR_DENIED, and adds its reason. */
#pragma once

#include "drivers/platform/platform.h"

struct grant;
struct grant_request;

enum error gate_refuse(struct message *refusal, const char *format, ...) PRINTF_LIKE(2, 3);

/* A bridge, or a function that the boot volume or the log file is behind. */
enum error gate_check_function(const struct pci_function *function, struct message *refusal);

/* A BAR of the function that overlaps RAM or the console. */
enum error gate_check_every_bar(const struct platform *platform, const struct uart_spec *console,
                                const struct pci_function *function, struct message *refusal);

/* A BAR on the denylist. `driver` is as for pci_denylisted(). */
enum error gate_check_hazard(const struct pci_function *function, unsigned bar, const char *driver,
                             struct message *refusal);

/* A range that the grant's function would not answer. Otherwise it puts the range in the grant. */
enum error gate_check_reachable(const struct grant_request *request, struct grant *grant,
                                struct message *refusal);

/* An NVMe drive's persistent memory. It asks through firmware, if the drive decodes memory. */
enum error gate_check_persistence(const struct grant *grant, struct message *refusal);
