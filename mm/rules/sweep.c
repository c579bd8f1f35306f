#include "mm/rules/sweep.h"

#define CASES_PER_CONTROL_PAIR 32
#define MAX_SAMPLE_FACTORS 4
#define MAX_DRAWS 16

/* A prime above any factor's count, so that multiples of it visit each index of a product once. */
#define SCATTER 1000003

/* Small numbers from one random word, as each costs less than a word of its own. */
struct dice {
    uint64_t left;
};

static unsigned roll(struct dice *dice, unsigned sides)
{
    unsigned __int128 product = (unsigned __int128)dice->left * sides;

    dice->left = (uint64_t)product;
    return (unsigned)(product >> 64);
}

static struct dice new_dice(struct sweep *sweep)
{
    return (struct dice){random_next(&sweep->random)};
}

static unsigned list_values(const struct rules_factor *factor, uint64_t *values, size_t room)
{
    uint64_t mask = factor->mask;
    unsigned count = 1;

    values[0] = 0;
    for (uint64_t value = mask & -mask; value && count < room; count++) {
        values[count] = value;
        if (factor->flags & FACTOR_EACH_BIT) {
            mask &= ~value;
            value = mask & -mask;
        } else {
            value = count == factor->most ? 0 : (value - mask) & mask;
        }
    }
    return count;
}

static void include(struct sweep_set *set, const struct sweep_factor *factor)
{
    set->list[set->count++] = factor;
}

static void classify(struct sweep *sweep, const struct sweep_factor *factor, bool is_own)
{
    if (factor->word == RULES_CONTROLS) {
        include(&sweep->controls, factor);
    } else if (is_own) {
        include(&sweep->own, factor);
    } else {
        include(&sweep->varied, factor);
        if (!(factor->flags & FACTOR_RIGHTS))
            include(&sweep->others, factor);
        else
            include(factor->word == RULES_ACCESS ? &sweep->accesses : &sweep->rights, factor);
        if (factor->flags & FACTOR_BASIC)
            include(&sweep->basic, factor);
    }
}

void sweep_init(struct sweep *sweep)
{
    size_t used = 0;

    sweep->cpu->model->list_factors(sweep->cpu, &sweep->described);
    for (size_t i = 0; i < sweep->described.count && used < SWEEP_MAX_VALUES; i++) {
        const struct rules_factor *each = &sweep->described.list[i];

        if (each->part != RULES_CORE && each->part != sweep->part)
            continue;

        unsigned count = list_values(each, &sweep->values[used], SWEEP_MAX_VALUES - used);
        sweep->factors[i] =
            (struct sweep_factor){&sweep->values[used], count, each->word, each->mask, each->flags};
        used += count;
        classify(sweep, &sweep->factors[i], each->part != RULES_CORE);
    }
}

static void set(struct rules_case *each, const struct sweep_factor *factor, unsigned value)
{
    uint64_t *word = &each->words[factor->word];

    *word = (*word & ~factor->mask) | factor->values[value];
}

static bool emit(struct sweep *sweep, struct rules_case *each)
{
    sweep->cpu->model->focus(sweep->cpu, sweep->part, each);
    return sweep->sink(sweep->context, each);
}

static uint64_t product_of(const struct sweep_set *factors)
{
    uint64_t product = 1;

    for (size_t i = 0; i < factors->count; i++)
        product *= factors->list[i]->count;
    return product;
}

/* Sets the factors to the digits of the index, the last one's lowest. Returns what is left. */
static uint64_t set_digits(struct rules_case *each, const struct sweep_set *factors, uint64_t index)
{
    for (size_t i = factors->count; i--;) {
        set(each, factors->list[i], index % factors->list[i]->count);
        index /= factors->list[i]->count;
    }
    return index;
}

static uint64_t random_access(const struct sweep *sweep, struct dice *dice)
{
    uint64_t access = 0;

    for (size_t i = 0; i < sweep->accesses.count; i++) {
        const struct sweep_factor *factor = sweep->accesses.list[i];

        access |= factor->values[roll(dice, factor->count)];
    }
    return access;
}

/* Controls that bear on no right mostly stay plain, as several of them refuse a whole half. */
static uint64_t random_controls(struct sweep *sweep)
{
    struct dice dice = new_dice(sweep);
    uint64_t controls = 0;

    for (size_t i = 0; i < sweep->controls.count; i++) {
        const struct sweep_factor *factor = sweep->controls.list[i];

        if (!(factor->flags & FACTOR_COSTLY) && (factor->flags & FACTOR_RIGHTS || roll(&dice, 2)))
            controls |= factor->values[roll(&dice, factor->count)];
    }
    return controls;
}

static void set_one_of(struct rules_case *each, const struct sweep_set *factors, struct dice *dice)
{
    const struct sweep_factor *factor = factors->list[roll(dice, factors->count)];

    set(each, factor, 1 + roll(dice, factor->count - 1));
}

static bool emit_sample(struct sweep *sweep, uint64_t controls)
{
    struct dice dice = new_dice(sweep);
    struct rules_case each = {{controls, random_access(sweep, &dice)}};
    unsigned count = roll(&dice, MAX_SAMPLE_FACTORS) + !sweep->own.count;

    if (sweep->own.count)
        set_one_of(&each, &sweep->own, &dice);
    dice = new_dice(sweep);
    while (count--)
        set_one_of(&each, roll(&dice, 3) ? &sweep->rights : &sweep->others, &dice);
    return emit(sweep, &each);
}

static bool emit_samples(struct sweep *sweep, uint64_t controls, unsigned count)
{
    while (count--) {
        if (!emit_sample(sweep, controls))
            return false;
    }
    return true;
}

bool sweep_samples(struct sweep *sweep, unsigned groups, unsigned group_cases)
{
    while (groups--) {
        if (!emit_samples(sweep, random_controls(sweep), group_cases))
            return false;
    }
    return true;
}

/* A table's entry counts only if the page is below it. */
static void reach(struct rules_case *each, const struct sweep_factor *factor)
{
    uint64_t level = (each->words[RULES_ACCESS] & RULES_LEVEL) >> RULES_LEVEL_SHIFT;

    if (factor->word > RULES_LEAF && RULES_LEAF + level >= factor->word)
        each->words[RULES_ACCESS] &= ~RULES_LEVEL;
}

/* Emits the base, and then each value of each factor that has those flags on top of it. */
static bool vary_each(struct sweep *sweep, struct rules_case base, const struct sweep_set *factors,
                      unsigned flags)
{
    struct rules_case each = base;

    if (!emit(sweep, &each))
        return false;
    for (size_t i = 0; i < factors->count; i++) {
        const struct sweep_factor *factor = factors->list[i];

        if (factor->flags & FACTOR_BASIC || (factor->flags & flags) != flags)
            continue;
        for (unsigned value = 1; value < factor->count; value++) {
            each = base;
            set(&each, factor, value);
            if (!emit(sweep, &each))
                return false;
        }
    }
    return true;
}

static bool vary_each_by_every_access(struct sweep *sweep, uint64_t controls,
                                      const struct sweep_set *factors, unsigned flags)
{
    uint64_t accesses = product_of(&sweep->basic);

    for (uint64_t i = 0; i < accesses; i++) {
        struct rules_case base = {{controls}};

        /* The halves alternate, which fills both in each batch. */
        set_digits(&base, &sweep->basic, i);
        if (!vary_each(sweep, base, factors, flags))
            return false;
        /* Reads come first, alone: on a faulty machine, a wrong write or fetch does more harm. */
        if (i + 1 == accesses / sweep->basic.list[0]->count && !sweep->sink(sweep->context, NULL))
            return false;
    }
    return true;
}

bool sweep_singles(struct sweep *sweep)
{
    if (sweep->part != RULES_CORE)
        return vary_each_by_every_access(sweep, 0, &sweep->own, 0);
    if (!vary_each_by_every_access(sweep, 0, &sweep->varied, 0))
        return false;
    for (size_t i = 0; i < sweep->controls.count; i++) {
        const struct sweep_factor *control = sweep->controls.list[i];

        for (unsigned value = 1; value < control->count; value++) {
            uint64_t controls = control->values[value];
            struct rules_case lower = {{controls}};
            struct rules_case upper = {{controls}};

            /* The last of the basic factors is the half, if there are two. */
            set_digits(&upper, &sweep->basic, 1);
            if (!vary_each_by_every_access(sweep, controls, &sweep->varied, FACTOR_RIGHTS) ||
                !vary_each(sweep, lower, &sweep->others, 0) ||
                !vary_each(sweep, upper, &sweep->others, 0))
                return false;
        }
    }
    return true;
}

static bool has(const struct rules_case *each, const struct sweep_factor *factor, unsigned value)
{
    return (each->words[factor->word] & factor->mask) == factor->values[value];
}

static bool emit_pair(struct sweep *sweep, uint64_t controls, const struct sweep_factor *first,
                      unsigned a, const struct sweep_factor *second, unsigned b)
{
    struct rules_case each;

    if (first->word == RULES_CONTROLS)
        return emit_samples(sweep, first->values[a] | second->values[b], CASES_PER_CONTROL_PAIR);
    /* Some accesses would put the pair in another part, and lose one of its values. */
    for (unsigned draw = 0; draw < MAX_DRAWS; draw++) {
        struct dice dice = new_dice(sweep);

        each = (struct rules_case){{controls, random_access(sweep, &dice)}};
        reach(&each, first);
        reach(&each, second);
        set(&each, first, a);
        set(&each, second, b);
        sweep->cpu->model->focus(sweep->cpu, sweep->part, &each);
        if (has(&each, first, a) && has(&each, second, b))
            break;
    }
    return sweep->sink(sweep->context, &each);
}

static bool cross(struct sweep *sweep, uint64_t controls, const struct sweep_factor *first,
                  const struct sweep_factor *second)
{
    for (unsigned a = 1; a < first->count; a++) {
        for (unsigned b = 1; b < second->count; b++) {
            if (!emit_pair(sweep, controls, first, a, second, b))
                return false;
        }
    }
    return true;
}

static bool cross_all(struct sweep *sweep, const struct sweep_set *factors)
{
    const struct rules_factors *described = &sweep->described;

    for (size_t second = 1; second < factors->count; second++) {
        uint64_t controls = random_controls(sweep);

        if (factors->list[second]->word == RULES_LEAF + sweep->cpu->levels - 1)
            controls = (controls & ~described->depth_mask) | described->deep;
        for (size_t first = 0; first < second; first++) {
            if (!cross(sweep, controls, factors->list[first], factors->list[second]))
                return false;
        }
    }
    return true;
}

bool sweep_pairs(struct sweep *sweep)
{
    return cross_all(sweep, &sweep->controls) && cross_all(sweep, &sweep->varied);
}

static struct sweep_set rights_of(const struct sweep_set *factors)
{
    struct sweep_set result = {0};

    for (size_t i = 0; i < factors->count; i++) {
        if (factors->list[i]->flags & FACTOR_RIGHTS)
            include(&result, factors->list[i]);
    }
    return result;
}

uint64_t sweep_product_groups(const struct sweep *sweep)
{
    struct sweep_set controls = rights_of(&sweep->controls);
    struct sweep_set rest = rights_of(&sweep->varied);

    return product_of(&controls) *
           ((product_of(&rest) + SWEEP_GROUP_CASES - 1) / SWEEP_GROUP_CASES);
}

bool sweep_product(struct sweep *sweep, uint64_t group)
{
    struct sweep_set controls = rights_of(&sweep->controls);
    struct sweep_set rest = rights_of(&sweep->varied);
    uint64_t total = product_of(&rest);
    struct rules_case base = {{sweep->described.deep}};
    uint64_t first = set_digits(&base, &controls, group) * SWEEP_GROUP_CASES;

    /* In scattered order, so that a short soak meets every factor. */
    for (uint64_t index = first; index < first + SWEEP_GROUP_CASES; index++) {
        struct rules_case each = base;

        set_digits(&each, &rest, index % total * SCATTER % total);
        if (!emit(sweep, &each))
            return false;
    }
    return true;
}
