/* Files of recorded machines, and the text in them. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"
#include "arch/lib/scan.h"

#define INPUT_MAX_BYTES (256 * MIB)
#define INPUT_NAME_BYTES 64

struct input {
    const char *path;
    char *data; /* followed by a NUL */
    size_t bytes;
    size_t position;
    unsigned line_number; /* of the line last taken, or 0 */
    bool cut_short;       /* the file ends in that line */
    /* The machine that a prefix names, as in "node01: ": on that line, and on the claimed ones. */
    char machine[INPUT_NAME_BYTES];
    char claimed_machine[INPUT_NAME_BYTES];
};

/* Says on standard error where and why the input is bad, and returns `error`. */
enum error input_fail(const struct input *input, enum error error, const char *format, ...)
    PRINTF_LIKE(3, 4);

struct platform;
typedef enum error input_parser(struct platform *platform, struct input *input);

/* Reads the whole file, and gives it to the parser. On failure one of them has said why. */
enum error input_parse(struct platform *platform, const char *path, input_parser *parse);

/*
 * The next line as plain ASCII, or NULL. It is without the space around it, a mail's quoting, and a
 * logger's timestamps and machine name.
 */
char *input_next_line(struct input *input);

/* Call for each line that holds data. It refuses a line from a second machine, and says why. */
enum error input_claim_line(struct input *input);

static inline bool take_hex(const char **cursor, uint64_t *value)
{
    return scan_hex(cursor, UINT64_MAX, value) == OK;
}

/* A row of a hex dump, as lspci and acpidump write it: "OFFSET: XX XX ...". */
struct hex_row {
    uint64_t offset;
    uint8_t data[16];
    size_t bytes;
    const char *rest;
};

bool hex_row_parse(const char *line, struct hex_row *row);
