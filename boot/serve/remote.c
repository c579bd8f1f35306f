#include "boot/serve/remote.h"

#include <string.h>

static enum http_status status_of(enum error error, struct message *answer)
{
    if (error == OK)
        return HTTP_OK;
    if (error == ERR_INVALID)
        return HTTP_BAD_REQUEST;
    if (error == ERR_DENIED)
        return HTTP_FORBIDDEN;
    *answer = (struct message){0};
    message_add(answer, "cannot read the options: %s", error_text(error));
    return HTTP_INTERNAL_ERROR;
}

enum http_status remote_parse_run(const struct options *boot, char *body, struct options *options,
                                  struct message *answer)
{
    struct arguments given;
    enum error error = arguments_from_text(&given, body);

    *options = (struct options){0};
    if (error == OK)
        error = later_parse(boot, &given, options, answer);
    arguments_free(&given);
    return status_of(error, answer);
}

enum http_status remote_parse_finish(bool can_return, char *body, enum finish *finish,
                                     struct message *answer)
{
    struct options options = {0};
    struct arguments given;
    enum error error = arguments_from_text(&given, body);

    if (error == OK)
        error = later_check_words(&given, OPTION_FOR_FINISH, answer);
    /* So that the parser refuses a return to firmware that is gone. */
    if (error == OK && !can_return)
        error = arguments_add(&given, strdup("--takeover"));
    if (error == OK)
        error = options_parse(&options, &given, answer);
    if (error == OK && options.finish_given)
        *finish = options.finish;
    options_free(&options);
    arguments_free(&given);
    return status_of(error, answer);
}
