/* Requests, through to the routes and the options of /run. site_try() holds the properties. */
#include <stdlib.h>

#include "tests/host/boot/serve/http_rig.h"
#include "tests/host/fuzz/fuzz.h"

#define GET(path) "GET " path " HTTP/1.1\r\n\r\n"
#define POST(path) "POST " path " HTTP/1.1\r\n"

static void prepare(struct fuzz_corpus *corpus)
{
    static const char *const seeds[] = {
        GET("/log?run=1"),
        GET("http://host/stats") GET("/stats/window/completions"),
        ("HEAD /results.json HTTP/1.0\r\nConnection: a, close\r\n\r\n"),
        POST("/stats/window/io") "Content-Length: 1\r\n\r\n1",
        POST("/stats/reset_all") "Content-Length: 1\r\n\r\n1",
        POST("/window/read?offset=65000&length=700") "\r\n",
        POST("/window/write?offset=65779") "Content-Length: 13\r\n\r\nhello, window",
        POST("/run") "Expect: 100-continue\r\nContent-Length: 20\r\n\r\n--run=a,b --seed=0x1",
        POST("/finish") "Content-Length: 13\r\n\r\n--finish=halt",
    };
    static const char *const words[] = {
        (AUTHORIZED), "Content-Length: 130\r\n", "Transfer-Encoding: chunked\r\n", "\r\n",
        "&length=3K",
    };

    fuzz_add_texts(&corpus->seeds, seeds, COUNT_OF(seeds));
    fuzz_add_texts(&corpus->words, words, COUNT_OF(words));
    fuzz_add_option_words(corpus);
    site_start();
}

/* A comparison in constant time gives the fuzzer no hint, so by itself it rarely gets past. */
static bool try_with_token(const char *data, size_t bytes)
{
    const char *newline = memchr(data, '\n', bytes);
    size_t line = newline ? (size_t)(newline + 1 - data) : 0;
    size_t added = sizeof(AUTHORIZED) - 1;
    char *request = malloc(bytes + added);

    assert_non_null(request);
    memcpy(request, data, line);
    memcpy(request + line, AUTHORIZED, added);
    memcpy(request + line + added, data + line, bytes - line);

    bool served = site_try(request, bytes + added);
    free(request);
    return served;
}

static bool run(struct span input)
{
    site_try((const char *)input.data, input.bytes);
    return try_with_token((const char *)input.data, input.bytes);
}

const struct fuzz_target fuzz_http = {prepare, run};
