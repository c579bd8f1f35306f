#include "tools/inspect/output.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

static bool in_top_list(const struct output *output)
{
    return output->depth == 1 && output->levels[1].is_list;
}

/* In text, lines and indentation stand in for the outer brackets. */
static bool needs_brackets(const struct output *output)
{
    return output->json || output->depth > 1 || (output->depth == 1 && !in_top_list(output));
}

static void start_json_member(const struct output *output, const char *key, bool first)
{
    if (!first)
        putchar(',');
    if (output->depth == 0 || in_top_list(output))
        printf("\n%*s", 2 * ((int)output->depth + 1), "");
    else if (!first)
        putchar(' ');
    if (key)
        printf("\"%s\": ", key);
}

static void start_text_member(const struct output *output, const char *key, bool first)
{
    if (output->depth == 0)
        printf("%s%s:", first ? "" : "\n", key);
    else if (in_top_list(output))
        printf("\n  ");
    else
        printf("%s%s%s", first && output->depth > 1 ? "" : " ", key ? key : "", key ? "=" : "");
}

static void start_member(struct output *output, const char *key)
{
    bool first = !output->levels[output->depth].has_members;

    output->levels[output->depth].has_members = true;
    if (output->json)
        start_json_member(output, key, first);
    else
        start_text_member(output, key, first);
}

static void start_scalar(struct output *output, const char *key)
{
    start_member(output, key);
    if (!output->json && output->depth == 0)
        putchar(' ');
}

static void open_level(struct output *output, const char *key, bool is_list)
{
    assert(output->depth + 1 < OUTPUT_MAX_DEPTH);
    start_member(output, key);
    if (needs_brackets(output))
        putchar(is_list ? '[' : '{');
    output->levels[++output->depth] = (struct output_level){.is_list = is_list};
}

void output_begin(struct output *output, bool json)
{
    *output = (struct output){.json = json};
    if (json)
        putchar('{');
}

void output_end(struct output *output)
{
    puts(output->json ? "\n}" : "");
}

void output_open_object(struct output *output, const char *key)
{
    open_level(output, key, false);
}

void output_open_list(struct output *output, const char *key)
{
    open_level(output, key, true);
}

void output_close(struct output *output)
{
    struct output_level level = output->levels[output->depth--];

    if (needs_brackets(output))
        putchar(level.is_list ? ']' : '}');
    else if (!level.has_members)
        printf(" none");
}

void output_decimal(struct output *output, const char *key, uint64_t value)
{
    start_scalar(output, key);
    printf("%" PRIu64, value);
}

void output_hex(struct output *output, const char *key, uint64_t value)
{
    start_scalar(output, key);
    printf(output->json ? "%" PRIu64 : "0x%" PRIx64, value);
}

void output_thousandths(struct output *output, const char *key, unsigned value)
{
    start_scalar(output, key);
    printf("%g", value / 1000.0);
}

void output_bool(struct output *output, const char *key, bool value)
{
    start_scalar(output, key);
    fputs(value ? "true" : "false", stdout);
}

void output_string(struct output *output, const char *key, const char *value)
{
    start_scalar(output, key);
    printf(output->json ? "\"%s\"" : "%s", value);
}

void output_null(struct output *output, const char *key)
{
    start_scalar(output, key);
    fputs(output->json ? "null" : "none", stdout);
}
