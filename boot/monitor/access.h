/* The monitor's commands that take a PLACE. */
#pragma once

#include "boot/monitor/command.h"
#include "drivers/gate/typed.h"

/* `problem` explains an error that needs more than its name. A fault is the caller's to catch. */
MUST_CHECK enum error access_perform(const struct typed_context *gate,
                                     const struct command *command, struct message *problem);
