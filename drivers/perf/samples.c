#include "drivers/perf/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/lib/message.h"
#include "arch/lib/sort.h"
#include "arch/paging.h"
#include "drivers/console/log.h"

#define TOP_FUNCTIONS 10

/* A serial line takes a few seconds for this many. The rarest are summed up instead. */
#define MAX_FOLDED_STACKS 200
#define MAX_FOLDED_BYTES (MESSAGE_BYTES - 32)
#define MAX_NAME_BYTES 96

struct set {
    const struct sample *samples;
    size_t count;
    sample_namer *namer;
};

static const char *name_of(const struct set *set, uint32_t frame)
{
    uint32_t start;
    const char *name = set->namer(frame & ~SAMPLE_UNPRIVILEGED, &start);

    return name ? name : "[unknown]";
}

static const char *suffix_of(uint32_t frame)
{
    return frame & SAMPLE_UNPRIVILEGED ? "_[u]" : "";
}

static void round_to_functions(struct sample *sample, sample_namer *namer)
{
    for (size_t i = 0; i < sample->depth; i++) {
        uint32_t start;

        if (!namer(sample->frames[i] & ~SAMPLE_UNPRIVILEGED, &start))
            start = SAMPLE_NOWHERE;
        sample->frames[i] = start | (sample->frames[i] & SAMPLE_UNPRIVILEGED);
    }
}

/* Ticks before faults, then by the innermost function; equal chains end up side by side. */
static int compare_samples(const void *left, const void *right)
{
    const struct sample *a = left;
    const struct sample *b = right;

    if (a->is_fault != b->is_fault)
        return a->is_fault - b->is_fault;
    for (size_t i = 0; i < a->depth && i < b->depth; i++) {
        if (a->frames[i] != b->frames[i])
            return a->frames[i] < b->frames[i] ? -1 : 1;
    }
    return a->depth != b->depth ? a->depth - b->depth : a->is_whole - b->is_whole;
}

static size_t count_same_leaf(const struct set *set, size_t first)
{
    size_t end = first;

    while (end < set->count && set->samples[end].frames[0] == set->samples[first].frames[0])
        end++;
    return end - first;
}

static size_t count_same_chain(const struct set *set, size_t first)
{
    size_t end = first;

    while (end < set->count && compare_samples(&set->samples[end], &set->samples[first]) == 0)
        end++;
    return end - first;
}

static size_t count_passing_through(const struct set *set, uint32_t function)
{
    size_t count = 0;

    for (const struct sample *sample = set->samples; sample < set->samples + set->count; sample++) {
        size_t i = 0;

        while (i < sample->depth && sample->frames[i] != function)
            i++;
        count += i < sample->depth;
    }
    return count;
}

static struct short_text percent(size_t part, size_t whole)
{
    struct short_text result;
    unsigned tenths = (part * 1000 + whole / 2) / whole;

    snprintf(result.text, sizeof(result.text), "%3u.%u%%", tenths / 10, tenths % 10);
    return result;
}

static void report_top(const struct set *set)
{
    struct {
        uint32_t function;
        size_t count;
    } top[TOP_FUNCTIONS + 1] = {0};

    for (size_t first = 0, count; first < set->count; first += count) {
        size_t place = TOP_FUNCTIONS;

        count = count_same_leaf(set, first);
        for (; place > 0 && top[place - 1].count < count; place--)
            top[place] = top[place - 1];
        top[place].function = set->samples[first].frames[0];
        top[place].count = count;
    }
    if (set->count)
        log_note("    self   total  function");
    for (size_t i = 0; i < TOP_FUNCTIONS && top[i].count; i++)
        log_note("  %s  %s  %s%s", percent(top[i].count, set->count).text,
                 percent(count_passing_through(set, top[i].function), set->count).text,
                 name_of(set, top[i].function), suffix_of(top[i].function));
}

static void report_pages(const struct set *set, const char *title, bool of_data)
{
    size_t counts[64] = {0};
    struct message line = {0};

    for (const struct sample *sample = set->samples; sample < set->samples + set->count; sample++)
        counts[(of_data ? sample->data_page_shift : sample->code_page_shift) % COUNT_OF(counts)]++;
    for (size_t shift = 0; shift < COUNT_OF(counts); shift++) {
        if (counts[shift])
            message_add(&line, "%s %zu in %s", line.text[0] ? "," : "", counts[shift],
                        shift ? size_text(BIT(shift)).text : "no page");
    }
    if (set->count)
        log_note("%s:%s", title, line.text);
}

/* Logs the outermost function first. A line that is too long loses its outermost ones. */
static void report_chain(const struct set *set, const struct sample *sample, size_t count)
{
    struct message line = {0};
    size_t shown = 0;

    for (size_t bytes = 0; shown < sample->depth; shown++) {
        uint32_t frame = sample->frames[shown];

        bytes += strnlen(name_of(set, frame), MAX_NAME_BYTES) + strlen(suffix_of(frame)) + 1;
        if (bytes > MAX_FOLDED_BYTES)
            break;
    }
    if (shown < sample->depth || !sample->is_whole)
        message_add(&line, "[cut];");
    while (shown-- > 0)
        message_add(&line, "%.*s%s%s", MAX_NAME_BYTES, name_of(set, sample->frames[shown]),
                    suffix_of(sample->frames[shown]), shown ? ";" : "");
    log_note("%s %s %zu", sample->is_fault ? "FAULTED" : "FOLDED", line.text, count);
}

static size_t count_chains(const struct set *set, size_t least_samples)
{
    size_t chains = 0;

    for (size_t first = 0, count; first < set->count; first += count) {
        count = count_same_chain(set, first);
        chains += count >= least_samples;
    }
    return chains;
}

static void report_chains(const struct set *set)
{
    size_t least = 1;
    size_t rare = 0;

    while (count_chains(set, least) > MAX_FOLDED_STACKS)
        least += least / 4 + 1;
    for (size_t first = 0, count; first < set->count; first += count) {
        count = count_same_chain(set, first);
        if (count >= least)
            report_chain(set, &set->samples[first], count);
        else
            rare += count;
    }
    if (rare)
        log_note("%s [rare] %zu", set->samples->is_fault ? "FAULTED" : "FOLDED", rare);
}

void samples_report(struct sample *samples, size_t count, sample_namer *namer)
{
    size_t complete = 0;
    size_t tick_count = 0;

    for (size_t i = 0; i < count; i++) {
        if (!samples[i].depth)
            continue;
        round_to_functions(&samples[i], namer);
        tick_count += !samples[i].is_fault;
        samples[complete++] = samples[i];
    }
    sort(samples, complete, sizeof(*samples), compare_samples);

    struct set ticks = {samples, tick_count, namer};
    struct set faults = {samples + tick_count, complete - tick_count, namer};

    report_top(&ticks);
    report_pages(&ticks, "samples by the code's page size", false);
    report_pages(&faults, "faults by the code's page size", false);
    report_pages(&faults, "faults by the data's page size", true);
    report_chains(&ticks);
    report_chains(&faults);
}
