#include "tests/harness/limits.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "arch/lib/glob.h"

struct tally {
    atomic_bool measured;
    _Atomic uint64_t breaches;
    struct message first_breach;
};

static const struct metric_limit *limits;
static struct tally *tallies;
static size_t count;

enum error limits_begin(const struct run_options *options)
{
    limits_end();
    limits = options->limits;
    tallies = calloc(options->limit_count + 1, sizeof(*tallies));
    count = tallies ? options->limit_count : 0;
    return tallies ? OK : ERR_NO_MEMORY;
}

void limits_end(void)
{
    count = 0;
    free(tallies);
    tallies = NULL;
}

/* A limit has six decimals and a metric three, so the limit is rounded inward. */
static bool holds(const struct metric_limit *limit, uint64_t thousandths)
{
    return limit->is_maximum ? thousandths <= limit->millionths / 1000
                             : thousandths >= (limit->millionths + 999) / 1000;
}

void limits_note(const char *id, uint64_t thousandths, const char *unit)
{
    for (size_t i = 0; i < count; i++) {
        if (!glob_matches(limits[i].pattern, id))
            continue;
        tallies[i].measured = true;
        if (!holds(&limits[i], thousandths) && tallies[i].breaches++ == 0)
            message_add(&tallies[i].first_breach, "%s is %" PRIu64 ".%03" PRIu64 " %s", id,
                        thousandths / 1000, thousandths % 1000, unit);
    }
}

struct message limits_take_breach(size_t index)
{
    struct tally *tally = &tallies[index];
    uint64_t breaches = atomic_exchange(&tally->breaches, 0);
    struct message text = {0};

    if (tally->measured && !breaches)
        return text;
    message_start(&text, limits[index].is_maximum ? "--max=" : "--min=", limits[index].text);
    message_add(&text, "%s", breaches ? tally->first_breach.text : "no such metric was measured");
    if (breaches > 1)
        message_add(&text, "; %" PRIu64 " more are outside the limit", breaches - 1);
    tally->first_breach.text[0] = '\0';
    return text;
}
