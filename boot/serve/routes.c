#include "boot/serve/routes.h"

#include <string.h>

struct route {
    const char *path; /* with a slash at the end, the start of one */
    http_route *get;
    http_route *post;
    bool takes_query;
};

static void route_usage(struct http_exchange *exchange, const struct http_request *request)
{
    struct message usage = {0};

    (void)request;
    site_of(exchange)->describe_usage(&usage);
    http_reply(exchange, HTTP_OK, "%s", usage.text);
}

static const struct route routes[] = {
    {"/log", .get = route_log, .takes_query = true},
    {"/results.json", .get = route_results, .takes_query = true},
    {"/usage", .get = route_usage},
    {"/stats", .get = route_stats_list},
    {"/stats/", .get = route_stats, .post = route_stats},
    {"/window/read", .post = route_window_read, .takes_query = true},
    {"/window/write", .post = route_window_write, .takes_query = true},
    {"/run", .post = route_run},
    {"/finish", .post = route_finish},
};

static const struct route *find_route(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        size_t length = strlen(routes[i].path);

        if (strncmp(path, routes[i].path, length) == 0 &&
            (!path[length] || path[length - 1] == '/'))
            return &routes[i];
    }
    return NULL;
}

/* The time taken depends on what was offered, and not on the token or on its length. */
static bool is_token(const struct http_site *site, const char *offered)
{
    size_t length = strlen(offered);
    /* Volatile, so that the compiler cannot leave the loop at the first difference. */
    volatile unsigned difference = 0;

    for (size_t i = 0; i < sizeof(site->token); i++)
        difference |= (uint8_t)site->token[i] ^ (uint8_t)(i < length ? offered[i] : 0);
    return difference == 0;
}

static bool admit(struct http_exchange *exchange, const struct http_request *request)
{
    if (!site_of(exchange)->token[0]) {
        http_reply(exchange, HTTP_FORBIDDEN, "POST is off: the image was started without --token");
        return false;
    }
    if (request->bearer && is_token(site_of(exchange), request->bearer))
        return true;
    exchange->header = "WWW-Authenticate: Bearer";
    http_reply(exchange, HTTP_UNAUTHORIZED,
               "POST needs Authorization: Bearer with the right token");
    return false;
}

static void refuse_method(struct http_exchange *exchange, const struct route *route)
{
    if (route->get && route->post)
        exchange->header = "Allow: GET, HEAD, POST";
    else
        exchange->header = route->get ? "Allow: GET, HEAD" : "Allow: POST";
    http_reply(exchange, HTTP_WRONG_METHOD, "%s", exchange->header);
}

/* Nothing of a request is ever quoted here: a token may have strayed into any part of it. */
void http_dispatch(struct http_exchange *exchange, const struct http_request *request)
{
    const struct route *route = find_route(request->path);
    bool posts = request->method == HTTP_POST;

    if (posts && !admit(exchange, request))
        return;
    if (!route) {
        struct message known = {0};

        for (size_t i = 0; i < COUNT_OF(routes); i++)
            message_add(&known, " %s", routes[i].path);
        http_reply(exchange, HTTP_NOT_FOUND, "no such path; there are%s", known.text);
        return;
    }

    http_route *handler = posts ? route->post : route->get;
    if (!handler || request->method == HTTP_OTHER)
        refuse_method(exchange, route);
    else if (route->takes_query || http_read_query(exchange, request, NULL, 0, "no query"))
        handler(exchange, request);
}
