#include "drivers/http/results.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/lib/scan.h"

#define DIGITS "0123456789"

enum section {
    SECTION_SUMMARY,
    SECTION_TESTS,
    SECTION_METRICS,
    SECTION_DONE,
};

struct piece {
    char *text;
    size_t bytes;
};

static PRINTF_LIKE(2, 3) void add(struct piece *piece, const char *format, ...)
{
    char *end = piece->text + piece->bytes;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(end, RESULTS_PIECE_BYTES - piece->bytes, format, arguments);
    va_end(arguments);
    piece->bytes += strlen(end);
}

/* The log is printable ASCII, so only these two characters need an escape. */
static void add_string(struct piece *piece, const char *before, const char *text, size_t length)
{
    add(piece, "%s\"", before);
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"' || text[i] == '\\')
            piece->text[piece->bytes++] = '\\';
        piece->text[piece->bytes++] = text[i];
    }
    add(piece, "\"");
}

static bool next_line(struct results *results, char line[LOG_LINE_BYTES])
{
    if (results->position == results->log_bytes)
        return false;

    const char *start = results->log + results->position;
    const char *end = memchr(start, '\n', results->log_bytes - results->position);
    size_t length = (size_t)(end - start);

    memcpy(line, start, length);
    line[length] = '\0';
    results->position += length + 1;
    return true;
}

enum outcome {
    PASS,
    FAIL,
    SKIP,
};

struct result {
    enum outcome outcome;
    uint64_t number;
    const char *name; /* up to a space */
    const char *reason;
};

static bool parse_result(const char *line, struct result *result)
{
    *result = (struct result){.outcome = scan_literal(&line, "not ") ? FAIL : PASS};
    if (!scan_literal(&line, "ok ") || scan_number(&line, &result->number) != OK ||
        !scan_literal(&line, " "))
        return false;
    result->name = line;
    line += strcspn(line, " ");
    if (result->outcome == PASS && scan_literal(&line, " # SKIP ")) {
        result->outcome = SKIP;
        result->reason = line;
    }
    return true;
}

static void add_summary(struct results results, struct piece *piece)
{
    const char *verdict = results.running ? "running" : "incomplete";
    uint64_t counts[SKIP + 1] = {0};
    uint64_t planned = 0;
    char line[LOG_LINE_BYTES];
    struct result result;

    while (next_line(&results, line)) {
        const char *cursor = line;

        if (parse_result(line, &result))
            counts[result.outcome]++;
        else if (scan_literal(&cursor, "1..") && scan_number(&cursor, &planned) != OK)
            planned = 0;
        else if (scan_literal(&cursor, "# PLUMB END verdict="))
            verdict = scan_literal(&cursor, "pass ") ? "pass" : "fail";
    }
    add(piece,
        "{\"format\": %d, \"run\": %zu, \"verdict\": \"%s\", \"planned\": %" PRIu64
        ", \"pass\": %" PRIu64 ", \"fail\": %" PRIu64 ", \"skip\": %" PRIu64 ",\n\"tests\": [",
        RESULTS_FORMAT, results.run, verdict, planned, counts[PASS], counts[FAIL], counts[SKIP]);
}

static void start_item(struct results *results, struct piece *piece)
{
    add(piece, "%s\n  {", results->items++ ? "," : "");
}

static bool add_test(struct results *results, struct piece *piece)
{
    static const char *const words[] = {[PASS] = "pass", [FAIL] = "fail", [SKIP] = "skip"};
    char failure[LOG_LINE_BYTES] = "";
    char line[LOG_LINE_BYTES];
    struct result result;

    for (;;) {
        const char *cursor = line;

        if (!next_line(results, line))
            return false;
        if (parse_result(line, &result))
            break;
        if (!failure[0] && scan_literal(&cursor, "# FAIL "))
            memcpy(failure, cursor, strlen(cursor) + 1);
    }
    if (result.outcome == FAIL)
        result.reason = failure;
    start_item(results, piece);
    add(piece, "\"number\": %" PRIu64, result.number);
    add_string(piece, ", \"name\": ", result.name, strcspn(result.name, " "));
    add(piece, ", \"result\": \"%s\"", words[result.outcome]);
    if (result.reason)
        add_string(piece, ", \"reason\": ", result.reason, strlen(result.reason));
    add(piece, "}");
    return true;
}

/* Digits, a point and digits, which JSON takes as they are unless a zero leads them. */
static size_t decimal_length(const char *text)
{
    size_t whole = strspn(text, DIGITS);

    if (!whole || (whole > 1 && text[0] == '0') || text[whole] != '.')
        return 0;

    size_t fraction = strspn(text + whole + 1, DIGITS);
    return fraction ? whole + 1 + fraction : 0;
}

static bool add_metric(struct results *results, struct piece *piece)
{
    char line[LOG_LINE_BYTES];

    while (next_line(results, line)) {
        const char *id = line;

        if (!scan_literal(&id, "# METRIC id="))
            continue;

        const char *value = id + strcspn(id, " ");
        size_t value_length = scan_literal(&value, " value=") ? decimal_length(value) : 0;
        const char *unit = value + value_length;

        if (!value_length || !scan_literal(&unit, " unit="))
            continue;
        start_item(results, piece);
        add_string(piece, "\"id\": ", id, strcspn(id, " "));
        add(piece, ", \"value\": %.*s", (int)value_length, value);
        add_string(piece, ", \"unit\": ", unit, strcspn(unit, " "));
        add(piece, "}");
        return true;
    }
    return false;
}

size_t results_next(struct results *results, char text[RESULTS_PIECE_BYTES])
{
    struct piece piece = {text, 0};

    switch (results->section) {
    case SECTION_SUMMARY:
        add_summary(*results, &piece);
        break;
    case SECTION_TESTS:
        if (add_test(results, &piece))
            return piece.bytes;
        add(&piece, "],\n\"metrics\": [");
        break;
    case SECTION_METRICS:
        if (add_metric(results, &piece))
            return piece.bytes;
        add(&piece, "]}\n");
        break;
    default:
        return 0;
    }
    results->section++;
    results->position = results->items = 0;
    return piece.bytes;
}
