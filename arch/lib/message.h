/* One line for the operator, built in pieces by code that does not print. */
#pragma once

#include <stdarg.h>

#include "arch/lib/base.h"

/* With a short prefix, it still fits a line of the log. */
#define MESSAGE_BYTES 448

/* All zeros is the empty message. */
struct message {
    char text[MESSAGE_BYTES];
};

/* Appends to the text. What does not fit is left out. */
void message_add(struct message *message, const char *format, ...) PRINTF_LIKE(2, 3);
void message_vadd(struct message *message, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Starts the message afresh with an argument and ": ". A long argument is cut, to leave room. */
void message_start(struct message *message, const char *prefix, const char *argument);
