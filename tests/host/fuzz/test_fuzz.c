/* Every fuzz target on mutations of its seeds, without clang. PLUMB_SEED gives other mutations. */
#include <inttypes.h>
#include <stdlib.h>

#include "arch/lib/random.h"
#include "tests/host/fuzz/fuzz.h"

#define DEFAULT_SEED 1
#define ROUNDS 3000
#define MAX_EDITS 4

struct input {
    uint8_t data[FUZZ_MAX_BYTES];
    size_t bytes;
};

static uint64_t seed = DEFAULT_SEED;
static struct fuzz_corpus corpus;

static struct span choose(struct random *random, const struct fuzz_samples *samples)
{
    return samples->items[random_below(random, samples->count)];
}

static void replace(struct input *input, size_t place, size_t old_bytes, struct span with)
{
    old_bytes = min_u64(old_bytes, input->bytes - place);
    if (input->bytes - old_bytes + with.bytes > sizeof(input->data))
        return;
    memmove(input->data + place + with.bytes, input->data + place + old_bytes,
            input->bytes - place - old_bytes);
    memcpy(input->data + place, with.data, with.bytes);
    input->bytes += with.bytes - old_bytes;
}

/* Most edits keep the length, since moving the rest of a binary format spoils all of it. */
static void edit(struct random *random, struct input *input)
{
    static const uint8_t edges[] = {0x00, 0x01, 0x02, 0x04, 0x7f, 0x80, 0xff};
    size_t place = random_below(random, input->bytes + 1);
    size_t width = BIT(random_below(random, 4));
    uint64_t noise = random_next(random);
    struct span value = {(const uint8_t *)&noise, width};
    struct span word = choose(random, &corpus.words);
    struct span other = choose(random, &corpus.seeds);

    switch (random_below(random, 10)) {
    case 0:
        input->bytes = place;
        break;
    case 1:
        replace(input, place, width, span_part(value, 0, 0));
        break;
    case 2:
        replace(input, place, 0, word);
        break;
    case 3:
        replace(input, place, word.bytes, word);
        break;
    case 4:
        replace(input, input->bytes, 0, span_from(other, noise % 2 ? 0 : noise % other.bytes));
        break;
    case 5:
    case 6:
        memset(&noise, edges[noise % COUNT_OF(edges)], sizeof(noise));
        replace(input, place, width, value);
        break;
    default:
        replace(input, place, 1, span_part(value, 0, 1));
    }
}

static bool run_copy(const struct fuzz_target *target, struct span input)
{
    uint8_t *copy = fuzz_copy(input);
    bool accepted = target->run((struct span){copy, input.bytes});

    free(copy);
    return accepted;
}

static void properties_hold(const struct fuzz_target *target)
{
    struct random random = {seed};
    static struct input input;
    unsigned accepted = 0;

    fuzz_corpus_free(&corpus);
    target->prepare(&corpus);
    for (size_t i = 0; i < corpus.seeds.count; i++) {
        if (!run_copy(target, corpus.seeds.items[i]))
            fail_msg("seed %zu was refused: %s", i, expect_log());
    }
    for (unsigned round = 0; round < ROUNDS; round++) {
        input.bytes = 0;
        replace(&input, 0, 0, choose(&random, &corpus.seeds));
        for (unsigned i = 0; i <= round % MAX_EDITS; i++)
            edit(&random, &input);
        accepted += run_copy(target, (struct span){input.data, input.bytes});
    }
    /* Otherwise the properties of one of the two outcomes went all but untried. */
    assert_in_range(accepted, ROUNDS / 50, ROUNDS - ROUNDS / 50);
}

#define TARGET_CASE(target)              \
    CASE(target)                         \
    {                                    \
        properties_hold(&fuzz_##target); \
    }
FUZZ_TARGETS(TARGET_CASE)

static int choose_seed(void **state)
{
    const char *chosen = getenv("PLUMB_SEED");

    (void)state;
    if (chosen)
        seed = strtoull(chosen, NULL, 0);
    print_message("# PLUMB_SEED=%" PRIu64 "\n", seed);
    return 0;
}

FIXTURE(.group_setup = choose_seed);
