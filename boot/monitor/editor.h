/* Reads a line, with editing and history. It moves the cursor by backspaces alone. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"

#define EDITOR_LINE_BYTES 200
#define EDITOR_HISTORY 32

/* All zeros has no history. */
struct editor {
    char line[EDITOR_LINE_BYTES];
    bool ended_by_cr; /* as by a terminal's Enter key, where a program sends LF */

    /* The editor's own. */
    size_t length, cursor;
    bool has_overflowed;
    char history[EDITOR_HISTORY][EDITOR_LINE_BYTES];
    size_t remembered, recalled;
};

/*
 * ERR_TOO_LARGE if the line did not fit, and ERR_MALFORMED if the console lost keys: it must then
 * not be obeyed. ERR_ABORTED for Ctrl-D on an empty line, or once the console is lost.
 */
MUST_CHECK enum error editor_read(struct editor *editor, const char *prompt);
