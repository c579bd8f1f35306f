#include "arch/lib/error.h"

#define ERROR_CASE(name, text) \
    case name:                 \
        return text " (" #name ")";

const char *error_text(enum error error)
{
    switch (error) {
    case OK:
        return "success (OK)";
        ERROR_LIST(ERROR_CASE)
    }
    return "unknown error";
}
