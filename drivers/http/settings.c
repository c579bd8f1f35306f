#include "drivers/http/settings.h"

#include "arch/lib/scan.h"

enum error http_parse_port(const char *text, uint16_t *port)
{
    uint64_t number;

    TRY(scan_number(&text, &number));
    if (*text || number == 0 || number > UINT16_MAX)
        return ERR_MALFORMED;
    *port = (uint16_t)number;
    return OK;
}

enum error http_parse_token(const char *text, const char **token)
{
    for (size_t i = 0; text[i]; i++) {
        if (i == HTTP_TOKEN_BYTES || text[i] <= ' ' || text[i] > '~')
            return ERR_MALFORMED;
    }
    *token = text;
    return OK;
}
