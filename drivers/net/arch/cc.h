/* What lwIP needs to know about the compiler and libc. */
#pragma once

#include <limits.h>
#include <stdlib.h>
#include <sys/types.h>

/* newlib has ssize_t but not its limit, without which lwIP would define the type again. */
#ifndef SSIZE_MAX
#define SSIZE_MAX LONG_MAX
#endif

unsigned net_random(void);
#define LWIP_RAND() net_random()

/* Not from log.h, which brings arch/lib/error.h: that and lwIP both define ERR_TIMEOUT. */
void log_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The argument arrives in its own parentheses. */
#define LWIP_PLATFORM_DIAG(arguments) log_note arguments

/* The trap is reported like any other fault, with a backtrace. */
#define LWIP_PLATFORM_ASSERT(message)                    \
    do {                                                 \
        log_note("lwIP: assertion failed: %s", message); \
        __builtin_trap();                                \
    } while (0)
