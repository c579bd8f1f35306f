#include "tools/inspect/input.h"

#include <ctype.h>
#include <errno.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ESCAPE 0x1b
#define NO_BREAK_SPACE 0xa0

/* None of these can be the start of a PCI address or of a row of a hex dump. */
#define DATE "([0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}[T_ ]|([[:alpha:]]{3} +){1,2}[0-9]{1,2} )"
#define TIME "[0-9]{1,2}:[0-9]{2}:[0-9]{2}([.,][0-9]+)?(Z|[-+][0-9]{2}:?[0-9]{2})?"
#define SECONDS "[0-9]+[.,][0-9]{3,}|1[0-9]{9}"
#define BRACKETS "\\[[^]]*[0-9][.:][0-9][^]]*\\]"
#define STAMP "^(" BRACKETS "|(" DATE "?" TIME "|" SECONDS "):?( |$))[ |]*"
/* "node01: ", "node01 | ", or syslog's "node01 kernel: ". */
#define NAME "^([[:alnum:]][[:alnum:]._-]*)(:| +\\|| kernel:)( +|$)"
#define MAX_PREFIX_BYTES 200

enum error input_fail(const struct input *input, enum error error, const char *format, ...)
{
    va_list arguments;

    fprintf(stderr, "plumb-inspect: %s:", input->path);
    if (input->line_number)
        fprintf(stderr, "%u:", input->line_number);
    fputc(' ', stderr);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, ": %s\n", error_text(error));
    return error;
}

/* Reads to the end, because pipes and sysfs files have no true size. */
static enum error read_all(struct input *input, FILE *file)
{
    for (size_t capacity = 64 * KIB; capacity <= INPUT_MAX_BYTES; capacity *= 2) {
        char *grown = realloc(input->data, capacity);
        if (!grown)
            return input_fail(input, ERR_NO_MEMORY, "cannot hold the file");
        input->data = grown;
        input->bytes += fread(input->data + input->bytes, 1, capacity - input->bytes, file);
        if (ferror(file))
            return input_fail(input, ERR_INVALID, "cannot read it (%s)", strerror(errno));
        if (input->bytes < capacity) {
            input->data[input->bytes] = '\0';
            return OK;
        }
    }
    return input_fail(input, ERR_TOO_LARGE, "%u MiB or more", (unsigned)(INPUT_MAX_BYTES / MIB));
}

enum error input_parse(struct platform *platform, const char *path, input_parser *parse)
{
    struct input input = {.path = path};
    FILE *file = fopen(path, "rb");

    if (!file)
        return input_fail(&input, errno == ENOENT ? ERR_NOT_FOUND : ERR_DENIED,
                          "cannot open it (%s)", strerror(errno));

    enum error error = read_all(&input, file);
    fclose(file);
    if (error == OK)
        error = parse(platform, &input);
    free(input.data);
    return error;
}

/* The index of the last byte of the terminal's control sequence that starts at `at`. */
static size_t skip_control_sequence(const struct input *input, size_t at)
{
    while (at + 1 < input->bytes && input->data[at + 1] != '\n') {
        unsigned char next = (unsigned char)input->data[++at];

        if (isalpha(next))
            break;
    }
    return at;
}

/*
 * All that is read is ASCII, so dropping every other byte undoes UTF-16 of either order, byte-order
 * marks, and what a serial console or a web page adds.
 */
static void reduce_to_ascii(struct input *input)
{
    size_t length = 0;
    bool after_return = false;

    for (size_t i = 0; i < input->bytes; i++) {
        unsigned char byte = (unsigned char)input->data[i];

        if (byte == ESCAPE) {
            i = skip_control_sequence(input, i);
        } else if (byte == '\r' || byte == '\n') {
            if (!after_return)
                input->data[length++] = '\n';
            after_return = byte == '\r';
        } else if (isprint(byte) || byte == '\t' || byte == NO_BREAK_SPACE) {
            input->data[length++] = (char)(isprint(byte) ? byte : ' ');
            after_return = false;
        }
    }
    input->data[length] = '\0';
    input->bytes = length;
}

/* The length of the match at the line's start, or 0. It compiles the pattern at its first use. */
static size_t match_start(regex_t *compiled, const char *pattern, const char *line,
                          regmatch_t groups[2])
{
    char start[MAX_PREFIX_BYTES];

    if (!compiled->re_nsub && regcomp(compiled, pattern, REG_EXTENDED) != 0)
        abort();
    /* A copy, as regexec() takes time for the whole of a line. */
    *stpncpy(start, line, sizeof(start) - 1) = '\0';
    return regexec(compiled, start, 2, groups, 0) == 0 ? (size_t)groups[0].rm_eo : 0;
}

static char *skip_stamps(char *line)
{
    static regex_t stamp;
    regmatch_t groups[2];

    for (size_t length; (length = match_start(&stamp, STAMP, line, groups));)
        line += length;
    return line;
}

/* A row's offset and these words of lspci's end in a colon too. */
static bool is_machine_name(const char *word, size_t length)
{
    const char *rest = word;

    return strspn(word, "0123456789abcdefABCDEF") < length &&
           !scan_literal(&rest, "Capabilities:") && !scan_literal(&rest, "Slot:") &&
           !scan_literal(&rest, "Device:");
}

static char *skip_prefix(struct input *input, char *line)
{
    static regex_t name;
    regmatch_t groups[2];

    line = skip_stamps(line + strspn(line, " >"));
    input->machine[0] = '\0';

    size_t length = strpbrk(line, ":|") ? match_start(&name, NAME, line, groups) : 0;
    if (!length || !is_machine_name(line, (size_t)groups[1].rm_eo))
        return line;
    snprintf(input->machine, sizeof(input->machine), "%.*s", (int)groups[1].rm_eo, line);
    return skip_stamps(line + length);
}

enum error input_claim_line(struct input *input)
{
    if (!input->claimed_machine[0])
        memcpy(input->claimed_machine, input->machine, sizeof(input->machine));
    if (!input->machine[0] || strcmp(input->machine, input->claimed_machine) == 0)
        return OK;
    return input_fail(input, ERR_MALFORMED,
                      "it mixes the lines of %s and %s; pick out those of one machine",
                      input->claimed_machine, input->machine);
}

char *input_next_line(struct input *input)
{
    if (input->position == 0)
        reduce_to_ascii(input);
    if (input->position >= input->bytes) {
        input->line_number = 0;
        return NULL;
    }

    char *line = input->data + input->position;
    char *end = memchr(line, '\n', input->bytes - input->position);
    input->cut_short = !end;
    if (!end)
        end = input->data + input->bytes;
    input->position = (size_t)(end - input->data) + 1;
    input->line_number++;

    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return skip_prefix(input, line);
}

/* acpidump's ASCII column may look like hex too, but two spaces precede it. */
static bool take_byte(const char **cursor, uint8_t *byte)
{
    const char *end = *cursor;
    uint64_t value;

    if (!scan_literal(&end, " ") || !take_hex(&end, &value) || end != *cursor + strlen(" XX"))
        return false;
    *byte = (uint8_t)value;
    *cursor = end;
    return true;
}

bool hex_row_parse(const char *line, struct hex_row *row)
{
    *row = (struct hex_row){0};
    if (!take_hex(&line, &row->offset) || !scan_literal(&line, ":"))
        return false;
    while (row->bytes < sizeof(row->data) && take_byte(&line, &row->data[row->bytes]))
        row->bytes++;
    row->rest = line;
    return row->bytes > 0;
}
