/* The head of an HTTP/1.1 request (RFC 9112). Pure, and strict wherever framing is at stake. */
#pragma once

#include "arch/lib/base.h"

#define HTTP_HEAD_BYTES 4096

#define HTTP_STATUS_LIST(X)                                        \
    X(HTTP_OK, 200, "OK")                                          \
    X(HTTP_BAD_REQUEST, 400, "Bad Request")                        \
    X(HTTP_UNAUTHORIZED, 401, "Unauthorized")                      \
    X(HTTP_FORBIDDEN, 403, "Forbidden")                            \
    X(HTTP_NOT_FOUND, 404, "Not Found")                            \
    X(HTTP_WRONG_METHOD, 405, "Method Not Allowed")                \
    X(HTTP_TIMEOUT, 408, "Request Timeout")                        \
    X(HTTP_CONFLICT, 409, "Conflict")                              \
    X(HTTP_LENGTH_REQUIRED, 411, "Length Required")                \
    X(HTTP_BODY_TOO_LARGE, 413, "Content Too Large")               \
    X(HTTP_WRONG_MEDIA_TYPE, 415, "Unsupported Media Type")        \
    X(HTTP_OUT_OF_RANGE, 416, "Range Not Satisfiable")             \
    X(HTTP_HEAD_TOO_LARGE, 431, "Request Header Fields Too Large") \
    X(HTTP_INTERNAL_ERROR, 500, "Internal Server Error")           \
    X(HTTP_DEVICE_FAILED, 502, "Bad Gateway")                      \
    X(HTTP_UNAVAILABLE, 503, "Service Unavailable")                \
    X(HTTP_WRONG_VERSION, 505, "HTTP Version Not Supported")       \
    X(HTTP_NO_ROOM, 507, "Insufficient Storage")

#define HTTP_STATUS_ENUMERATOR(name, code, text) name = code,

enum http_status {
    HTTP_STATUS_LIST(HTTP_STATUS_ENUMERATOR)
};

enum http_method {
    HTTP_OTHER,
    HTTP_GET,
    HTTP_HEAD,
    HTTP_POST,
};

/* Strings point into the head. */
struct http_request {
    enum http_method method;
    const char *path;
    const char *query;  /* empty if there is none */
    const char *bearer; /* NULL without such credentials */
    uint64_t body_bytes;
    bool keep_alive;
    bool expects_continue;
};

/*
 * The length of the head that the data starts with, blank line included; 0 if it is not all there.
 */
size_t http_head_bytes(const char *data, size_t bytes);

/* Splits a head of that length in place. With any status but HTTP_OK, *why explains it. */
enum http_status http_parse(char *head, size_t bytes, struct http_request *request,
                            const char **why);

struct http_parameter {
    const char *name;
    bool given;
    uint64_t value;
};

/*
 * Reads a query of NAME=NUMBER pairs, with numbers as in the image's options. HTTP_OUT_OF_RANGE
 * for one beyond 64 bits; HTTP_BAD_REQUEST for anything else, such as a name that is not listed.
 */
enum http_status http_parse_query(const char *query, struct http_parameter *parameters,
                                  size_t count);
