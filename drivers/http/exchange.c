#include "drivers/http/exchange.h"

#include <string.h>

void http_reply(struct http_exchange *exchange, enum http_status status, const char *format, ...)
{
    va_list arguments;

    exchange->text.text[0] = '\0';
    va_start(arguments, format);
    message_vadd(&exchange->text, format, arguments);
    va_end(arguments);

    size_t length = strlen(exchange->buffer);
    exchange->buffer[length++] = '\n';
    exchange->status = status;
    exchange->type = "text/plain";
    exchange->piece = exchange->buffer;
    exchange->length = exchange->piece_bytes = length;
    exchange->respond = exchange->refill = NULL;
}

bool http_read_query(struct http_exchange *exchange, const struct http_request *request,
                     struct http_parameter *parameters, size_t count, const char *form)
{
    enum http_status status = http_parse_query(request->query, parameters, count);

    if (status == HTTP_OUT_OF_RANGE)
        http_reply(exchange, status, "a number is beyond 64 bits");
    else if (status != HTTP_OK)
        http_reply(exchange, status, "expected %s", form);
    return status == HTTP_OK;
}

void http_collect_body(struct http_exchange *exchange, const struct http_request *request,
                       http_step *respond)
{
    if (request->body_bytes > HTTP_BODY_BYTES)
        http_reply(exchange, HTTP_BODY_TOO_LARGE, "the body may have %d bytes", HTTP_BODY_BYTES);
    else
        exchange->respond = respond;
}
