/* The named errors that every layer returns. */
#pragma once

#define ERROR_LIST(X)                                                \
    X(ERR_INVALID, "invalid argument")                               \
    X(ERR_ALIGNMENT, "misaligned")                                   \
    X(ERR_RANGE, "out of range")                                     \
    X(ERR_NO_MEMORY, "out of memory")                                \
    X(ERR_EXISTS, "already present")                                 \
    X(ERR_NOT_FOUND, "not found")                                    \
    X(ERR_UNMAPPED, "not mapped")                                    \
    X(ERR_BUSY, "in use")                                            \
    X(ERR_DENIED, "not permitted")                                   \
    X(ERR_UNSUPPORTED, "not supported")                              \
    X(ERR_MALFORMED, "malformed input")                              \
    X(ERR_TOO_LARGE, "above a stated limit")                         \
    X(ERR_TIMEOUT, "timed out")                                      \
    X(ERR_FAULT, "the CPU took a fault")                             \
    X(ERR_ABORTED, "abandoned")                                      \
    X(ERR_DEVICE, "the device reported an error or does not answer") \
    X(ERR_FIRMWARE, "a firmware call failed")

#define ERROR_ENUMERATOR(name, text) name,

enum error {
    OK = 0,
    ERROR_LIST(ERROR_ENUMERATOR)
};

/* The cause and its code, such as "out of memory (ERR_NO_MEMORY)". Never NULL. */
const char *error_text(enum error error);

/* For steps that must all run, whichever fail. */
static inline enum error error_first(enum error earlier, enum error later)
{
    return earlier != OK ? earlier : later;
}

/* Returns from the calling function unless the expression gives OK. */
#define TRY(expression)                      \
    do {                                     \
        enum error try_error = (expression); \
        if (try_error != OK)                 \
            return try_error;                \
    } while (0)
