#include <stdlib.h>

#include "tests/host/fuzz.h"
#include "tests/host/http_rig.h"

/* Comparing in constant time gives the fuzzer no hint, so by itself it rarely gets past the token.
 */
static void try_with_token(const char *data, size_t bytes)
{
    const char *newline = memchr(data, '\n', bytes);
    size_t line = newline ? (size_t)(newline + 1 - data) : 0;
    size_t added = sizeof(AUTHORIZED) - 1;
    char *request = malloc(bytes + added);

    assert_non_null(request);
    memcpy(request, data, line);
    memcpy(request + line, AUTHORIZED, added);
    memcpy(request + line + added, data + line, bytes - line);
    site_try(request, bytes + added);
    free(request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static bool started;

    if (!started)
        site_start();
    started = true;
    site_try((const char *)data, bytes);
    try_with_token((const char *)data, bytes);
    return 0;
}
