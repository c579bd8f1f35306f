#include "arch/lib/message.h"

#include <stdio.h>
#include <string.h>

#define QUOTED_BYTES 100

void message_vadd(struct message *message, const char *format, va_list arguments)
{
    size_t length = strlen(message->text);

    vsnprintf(message->text + length, sizeof(message->text) - length, format, arguments);
}

void message_add(struct message *message, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    message_vadd(message, format, arguments);
    va_end(arguments);
}

void message_start(struct message *message, const char *prefix, const char *argument)
{
    message->text[0] = '\0';
    message_add(message, "%s%.*s%s: ", prefix, QUOTED_BYTES, argument,
                strlen(argument) > QUOTED_BYTES ? "..." : "");
}
