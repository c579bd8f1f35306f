#include "boot/serve/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct piece {
    char *text;
    size_t bytes;
};

static PRINTF_LIKE(2, 3) void add(struct piece *piece, const char *format, ...)
{
    char *end = piece->text + piece->bytes;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(end, JSON_PIECE_BYTES - piece->bytes, format, arguments);
    va_end(arguments);
    piece->bytes += strlen(end);
}

/* A record's text is printable ASCII, so only these two characters need an escape. */
static void add_string(struct piece *piece, const char *before, const char *text)
{
    add(piece, "%s\"", before);
    for (size_t i = 0; text[i]; i++) {
        if (text[i] == '"' || text[i] == '\\')
            piece->text[piece->bytes++] = '\\';
        piece->text[piece->bytes++] = text[i];
    }
    add(piece, "\"");
}

struct json json_start(const struct results *results, size_t run, bool running)
{
    bool ended = results->verdict != VERDICT_RUNNING;

    return (struct json){.results = *results,
                         .run = run,
                         .verdict =
                             ended || running ? verdict_name(results->verdict) : "incomplete"};
}

static void add_summary(const struct json *json, struct piece *piece)
{
    const struct results *results = &json->results;

    add(piece,
        "{\"format\": %d, \"run\": %zu, \"verdict\": \"%s\", \"planned\": %" PRIu64
        ", \"pass\": %" PRIu64 ", \"fail\": %" PRIu64 ", \"skip\": %" PRIu64,
        JSON_FORMAT, json->run, json->verdict, results->planned, results->counts[OUTCOME_PASS],
        results->counts[OUTCOME_FAIL], results->counts[OUTCOME_SKIP]);
    if (results->has_known)
        add(piece, ", \"known\": %" PRIu64, results->counts[OUTCOME_KNOWN]);
    if (results->omitted)
        add(piece, ", \"omitted\": %" PRIu64, (uint64_t)results->omitted);
}

static void add_test(struct piece *piece, const struct record *test)
{
    static const char *const words[] = {[OUTCOME_PASS] = "pass",
                                        [OUTCOME_FAIL] = "fail",
                                        [OUTCOME_SKIP] = "skip",
                                        [OUTCOME_KNOWN] = "known"};

    add(piece, "\"number\": %" PRIu64, test->number);
    add_string(piece, ", \"name\": ", test->name);
    add(piece, ", \"result\": \"%s\"", words[test->outcome]);
    add(piece, ", \"seconds\": %" PRIu64 ".%06" PRIu64, test->value / 1000000000,
        test->value / 1000 % 1000000);
    if (test->outcome != OUTCOME_PASS)
        add_string(piece, ", \"reason\": ", test->text);
}

static void add_metric(struct piece *piece, const struct record *metric)
{
    add_string(piece, "\"id\": ", metric->name);
    add(piece, ", \"value\": %" PRIu64 ".%03" PRIu64, metric->value / 1000, metric->value % 1000);
    add_string(piece, ", \"unit\": ", metric->text);
}

static void add_finding(struct piece *piece, const struct record *finding)
{
    add_string(piece, "\"what\": ", finding->name);
    add_string(piece, ", \"why\": ", finding->text);
}

static void add_bar_answer(struct piece *piece, const struct record *answer)
{
    add_string(piece, "\"bar\": ", answer->name);
    add_string(piece, ", \"question\": ", bar_question_names[BAR_QUESTION_OF(answer)]);
    add_string(piece, ", \"answer\": ", bar_answer_names[BAR_ANSWER_OF(answer)]);
    add_string(piece, ", \"evidence\": ", answer->text);
}

/* The arrays that follow the summary. */
static const struct {
    const char *name;
    enum record_kind kind;
    void (*add)(struct piece *piece, const struct record *record);
} arrays[] = {
    {"tests", RECORD_TEST, add_test},
    {"metrics", RECORD_METRIC, add_metric},
    {"warnings", RECORD_WARNING, add_finding},
    {"bars", RECORD_BAR_ANSWER, add_bar_answer},
    {"not_checked", RECORD_UNCHECKED, add_finding},
};

size_t json_next(struct json *json, char text[JSON_PIECE_BYTES])
{
    struct piece piece = {text, 0};

    if (json->section > COUNT_OF(arrays))
        return 0;
    if (json->section == 0) {
        add_summary(json, &piece);
    } else {
        const struct record *record =
            results_next(&json->results, arrays[json->section - 1].kind, &json->cursor);

        if (record) {
            add(&piece, "%s\n  {", json->items++ ? "," : "");
            arrays[json->section - 1].add(&piece, record);
            add(&piece, "}");
            return piece.bytes;
        }
        add(&piece, "]");
    }
    if (json->section < COUNT_OF(arrays))
        add(&piece, ",\n\"%s\": [", arrays[json->section].name);
    else
        add(&piece, "}\n");
    json->section++;
    json->cursor = json->items = 0;
    return piece.bytes;
}
