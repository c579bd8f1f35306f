/* Why a run cannot start. ERR_INVALID stands for a usage error, and any other for the machine's. */
#pragma once

#include "arch/lib/error.h"
#include "arch/lib/message.h"

/* Passes on the result of a step that the options have no part in, and names a failed step. */
static inline enum error problem_in(struct message *problem, const char *step, enum error error)
{
    if (error != OK && !problem->text[0])
        message_add(problem, "%s", step);
    /* Such a step gets its arguments from firmware. */
    return error == ERR_INVALID ? ERR_FIRMWARE : error;
}

/* Refuses the option's value, unless there is no reason to. */
static inline enum error problem_with(struct message *problem, const char *option,
                                      const char *value, const char *reason)
{
    if (!reason)
        return OK;
    message_start(problem, option, value);
    message_add(problem, "%s", reason);
    return ERR_INVALID;
}
