#include "drivers/http/request.h"

#include <string.h>
#include <strings.h>

#include "arch/lib/scan.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

struct parser {
    struct http_request *request;
    const char **why;
    bool is_current; /* HTTP/1.1, not 1.0 */
    bool has_length;
    bool has_authorization;
};

static enum http_status refuse(struct parser *parser, enum http_status status, const char *why)
{
    *parser->why = why;
    return status;
}

size_t http_head_bytes(const char *data, size_t bytes)
{
    for (size_t i = 1; i < bytes; i++) {
        if (data[i] == '\n' &&
            (data[i - 1] == '\n' || (i > 1 && data[i - 1] == '\r' && data[i - 2] == '\n')))
            return i + 1;
    }
    return 0;
}

static bool has_control_characters(const char *head, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        bool ends_line = head[i] == '\n' || (head[i] == '\r' && head[i + 1] == '\n');

        if ((uint8_t)head[i] < ' ' && head[i] != '\t' && !ends_line)
            return true;
    }
    return false;
}

/* Ends the text at the separator and gives what follows, or NULL if there is none. */
static char *split(char *text, char separator)
{
    char *rest = strchr(text, separator);

    if (rest)
        *rest++ = '\0';
    return rest;
}

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length && strchr(BLANKS "\r", text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, BLANKS);
}

static void parse_target(struct http_request *request, char *target)
{
    static const char scheme[] = "http://";
    const char *query = split(target, '?');

    request->query = query ? query : "";
    if (strncasecmp(target, scheme, strlen(scheme)) == 0)
        target = strchr(target + strlen(scheme), '/');
    request->path = target ? target : "/";
}

static enum http_status parse_request_line(struct parser *parser, char *line)
{
    static const char *const methods[] = {
        [HTTP_GET] = "GET", [HTTP_HEAD] = "HEAD", [HTTP_POST] = "POST"};
    struct http_request *request = parser->request;
    char *target = split(line, ' ');
    const char *version = target ? split(target, ' ') : NULL;

    if (!version || !*target || !scan_literal(&version, "HTTP/"))
        return refuse(parser, HTTP_BAD_REQUEST, "expected METHOD TARGET HTTP/1.1");
    parser->is_current = strcmp(version, "1.1") == 0;
    if (!parser->is_current && strcmp(version, "1.0") != 0)
        return refuse(parser, HTTP_WRONG_VERSION, "expected HTTP/1.1 or HTTP/1.0");
    for (enum http_method method = HTTP_GET; method <= HTTP_POST; method++) {
        if (strcmp(line, methods[method]) == 0)
            request->method = method;
    }
    request->keep_alive = parser->is_current;
    parse_target(request, target);
    return HTTP_OK;
}

static enum http_status parse_length(struct parser *parser, const char *value)
{
    if (parser->has_length || !*value || value[strspn(value, DIGITS)])
        return refuse(parser, HTTP_BAD_REQUEST, "expected one decimal Content-Length");
    parser->has_length = true;
    if (scan_number(&value, &parser->request->body_bytes) != OK)
        return refuse(parser, HTTP_BODY_TOO_LARGE, "Content-Length is beyond 64 bits");
    return HTTP_OK;
}

static enum http_status parse_authorization(struct parser *parser, char *value)
{
    char *credentials = split(value, ' ');

    if (parser->has_authorization)
        return refuse(parser, HTTP_BAD_REQUEST, "expected one Authorization");
    parser->has_authorization = true;
    if (credentials && strcasecmp(value, "Bearer") == 0)
        parser->request->bearer = trim(credentials);
    return HTTP_OK;
}

static bool lists(char *list, const char *word)
{
    for (char *rest; list; list = rest) {
        rest = split(list, ',');
        if (strcasecmp(trim(list), word) == 0)
            return true;
    }
    return false;
}

static enum http_status parse_field(struct parser *parser, char *name)
{
    char *value = split(name, ':');

    /* Blanks here, folded lines among them, are how two readers come to disagree on a length. */
    if (!value || !*name || strpbrk(name, BLANKS))
        return refuse(parser, HTTP_BAD_REQUEST, "expected NAME: VALUE on each header line");
    value = trim(value);
    if (strcasecmp(name, "Content-Length") == 0)
        return parse_length(parser, value);
    if (strcasecmp(name, "Authorization") == 0)
        return parse_authorization(parser, value);
    if (strcasecmp(name, "Transfer-Encoding") == 0)
        return refuse(parser, HTTP_LENGTH_REQUIRED, "send Content-Length, not Transfer-Encoding");
    /* A body is used as it comes. curl calls any body a form, so that type has to pass. */
    if ((strcasecmp(name, "Content-Type") == 0 && strncasecmp(value, "multipart/", 10) == 0) ||
        (strcasecmp(name, "Content-Encoding") == 0 && *value && strcasecmp(value, "identity") != 0))
        return refuse(parser, HTTP_WRONG_MEDIA_TYPE,
                      "send the bare bytes, as curl --data-binary does: not multipart or encoded");
    if (strcasecmp(name, "Connection") == 0 && lists(value, "close"))
        parser->request->keep_alive = false;
    if (strcasecmp(name, "Expect") == 0 && lists(value, "100-continue"))
        parser->request->expects_continue = parser->is_current;
    return HTTP_OK;
}

static char *next_line(char **cursor)
{
    char *line = *cursor;
    char *rest = split(line, '\n');

    *cursor = rest ? rest : line + strlen(line);
    line[strcspn(line, "\r")] = '\0';
    return line;
}

enum http_status http_parse(char *head, size_t bytes, struct http_request *request,
                            const char **why)
{
    struct parser parser = {.request = request, .why = why};

    *request = (struct http_request){0};
    if (has_control_characters(head, bytes))
        return refuse(&parser, HTTP_BAD_REQUEST, "the head has a control character");
    /* What is left after the last newline is then the blank line. */
    head[bytes - 1] = '\0';

    enum http_status status = parse_request_line(&parser, next_line(&head));
    while (status == HTTP_OK && strchr(head, '\n'))
        status = parse_field(&parser, next_line(&head));
    return status;
}

static struct http_parameter *scan_name(const char **cursor, struct http_parameter *parameters,
                                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *rest = *cursor;

        if (scan_literal(&rest, parameters[i].name) && scan_literal(&rest, "=")) {
            *cursor = rest;
            return &parameters[i];
        }
    }
    return NULL;
}

enum http_status http_parse_query(const char *query, struct http_parameter *parameters,
                                  size_t count)
{
    while (*query) {
        struct http_parameter *parameter = scan_name(&query, parameters, count);

        if (!parameter || parameter->given)
            return HTTP_BAD_REQUEST;

        enum error error = scan_size(&query, &parameter->value);
        if (error == ERR_RANGE)
            return HTTP_OUT_OF_RANGE;
        if (error != OK || (*query && !scan_literal(&query, "&")))
            return HTTP_BAD_REQUEST;
        parameter->given = true;
    }
    return HTTP_OK;
}
