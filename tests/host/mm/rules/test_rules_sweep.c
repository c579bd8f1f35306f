/* What the sweeps cover, for each model. */
#include <stdlib.h>

#include "arch/rules/arm.h"
#include "arch/rules/x86.h"
#include "mm/rules/sweep.h"
#include "tests/host/expect.h"

static const struct rules_cpu x86 = {&x86_rules, 12, 5, 2, 32, BITS(51, 36), BITS(24, 20)};
static const struct rules_cpu arm = {&arm_rules, 14, 4, 1, 32, BITS(63, 48), BITS(9, 0)};

static struct sweep sweep;
static bool met[SWEEP_MAX_VALUES][SWEEP_MAX_VALUES];

static void start(const struct rules_cpu *cpu, sweep_sink *sink, void *context)
{
    sweep = (struct sweep){cpu, RULES_CORE, {1}, sink, .context = context};
    sweep_init(&sweep);
}

/* A value's place in sweep.values. */
static size_t place_of(const struct sweep_factor *factor, unsigned value)
{
    return (size_t)(factor->values - sweep.values) + value;
}

static bool note_pairs(void *context, const struct rules_case *each)
{
    size_t places[RULES_MAX_FACTORS];
    size_t count = 0;

    (void)context;
    for (size_t i = 0; each && i < sweep.described.count; i++) {
        const struct sweep_factor *factor = &sweep.factors[i];
        uint64_t bits = each->words[factor->word] & factor->mask;

        for (unsigned value = 1; bits && value < factor->count; value++) {
            if (bits == factor->values[value])
                places[count++] = place_of(factor, value);
        }
    }
    for (size_t a = 0; a < count; a++) {
        for (size_t b = a + 1; b < count; b++)
            met[places[a]][places[b]] = true;
    }
    return true;
}

static unsigned count_missing(const struct sweep_factor *first, const struct sweep_factor *second)
{
    unsigned missing = 0;

    for (unsigned a = 1; a < first->count; a++) {
        for (unsigned b = 1; b < second->count; b++)
            missing += !met[place_of(first, a)][place_of(second, b)];
    }
    return missing;
}

static unsigned count_missing_pairs(const struct rules_cpu *cpu)
{
    unsigned missing = 0;

    memset(met, 0, sizeof(met));
    start(cpu, note_pairs, NULL);
    assert_in_range(sweep.described.count, 30, RULES_MAX_FACTORS - 1);
    assert_true(sweep_singles(&sweep) && sweep_pairs(&sweep));
    for (size_t a = 0; a < sweep.described.count; a++) {
        for (size_t b = a + 1; b < sweep.described.count; b++)
            missing += count_missing(&sweep.factors[a], &sweep.factors[b]);
    }

    const struct sweep_factor *last = sweep.varied.list[sweep.varied.count - 1];
    assert_true(place_of(last, last->count) < SWEEP_MAX_VALUES - 32);
    return missing;
}

CASE(singles_and_pairs_meet_every_pair_of_values)
{
    assert_int_equal(count_missing_pairs(&x86), 0);
    /* A fetch with DBM and AP[2] belongs to another part. */
    assert_int_equal(count_missing_pairs(&arm), 1);
}

static void list_few_factors(const struct rules_cpu *cpu, struct rules_factors *factors)
{
    (void)cpu;
    *factors = (struct rules_factors){
        {{"", RULES_CONTROLS, 3, FACTOR_RIGHTS, .most = 2},
         {"", RULES_ACCESS, 7, FACTOR_RIGHTS, .most = 6},
         {"", RULES_LEAF, 0xff, .flags = FACTOR_RIGHTS}},
        .count = 3,
    };
}

static bool count_case(void *context, const struct rules_case *each)
{
    uint8_t(*seen)[7][256] = context;

    seen[each->words[RULES_CONTROLS]][each->words[RULES_ACCESS]][each->words[RULES_LEAF]]++;
    return true;
}

CASE(the_groups_of_the_product_hold_each_case_once)
{
    static uint8_t seen[3][7][256];
    struct rules_model model = {.list_factors = list_few_factors, .focus = x86_rules.focus};
    struct rules_cpu cpu = {.model = &model};

    start(&cpu, count_case, seen);
    for (uint64_t group = 0; group < sweep_product_groups(&sweep); group++)
        assert_true(sweep_product(&sweep, group));
    for (size_t i = 0; i < sizeof(seen); i++)
        assert_int_equal(((uint8_t *)seen)[i], 1);
}
