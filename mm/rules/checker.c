#include "mm/rules/checker.h"

/* A mismatch to shrink: a failure of that kind, or a description in which that field is wrong. */
struct suspect {
    struct rig_trial trial;
    enum rig_mismatch mismatch;
    const struct rules_field *field;
    struct explanation *text;
};

static const struct rules_field address_field = {"fault-address", "fault address", 0, 0};

/* Gives the next wrong field after `field`, or the first if that is NULL. NULL after the last. */
static const struct rules_field *next_wrong_field(const struct rules_model *model,
                                                  const struct rig_result *result,
                                                  const struct rules_field *after)
{
    uint64_t wrong = result->wrong_code;

    if (after == &address_field)
        return NULL;
    for (const struct rules_field *field = model->fields; field->kind && wrong; field++) {
        if (!(wrong & field->mask) || (result->verdict.code & field->only_with) != field->only_with)
            continue;
        if (!after || field > after)
            return field;
        wrong &= ~field->mask;
    }
    return result->wrong_address ? &address_field : NULL;
}

static bool shows(struct rig *rig, const struct suspect *suspect, const struct rules_case *factors,
                  struct rig_result *result)
{
    const struct rules_field *field = NULL;

    if (!rig_run_alone(rig, factors, suspect->trial.slot))
        return false;
    rig_judge(rig, &rig->trials[0], result);
    if (result->mismatch != suspect->mismatch)
        return false;
    if (!suspect->field)
        return true;
    do
        field = next_wrong_field(rig->cpu.model, result, field);
    while (field && field != suspect->field);
    return field != NULL;
}

/* Makes one factor after another plain while the mismatch stays, and explains what is left. */
static void shrink(struct checker *checker, const struct suspect *suspect)
{
    const struct rules_factors *factors = &checker->sweep.described;
    struct rig *rig = checker->rig;
    struct rules_case least = suspect->trial.factors;
    struct rig_result result;

    if (!shows(rig, suspect, &least, &result)) {
        message_add(&suspect->text->cause, "; it did not happen again when tried alone");
        return;
    }
    for (bool shrank = true; shrank;) {
        shrank = false;
        for (size_t i = factors->count; i--;) {
            const struct rules_factor *factor = &factors->list[i];
            struct rules_case fewer = least;

            fewer.words[factor->word] &= ~factor->mask;
            if (least.words[factor->word] & factor->mask && shows(rig, suspect, &fewer, &result)) {
                least = fewer;
                shrank = true;
            }
        }
    }
    if (shows(rig, suspect, &least, &result))
        explain(rig, factors, &rig->trials[0], &result, suspect->field, suspect->text);
}

static bool has_warning(const struct checker *checker, const struct rules_field *field)
{
    for (size_t i = 0; i < checker->warning_count; i++) {
        if (checker->warnings[i].field == field)
            return true;
    }
    return false;
}

/* Records what is new in a mismatch, as it was seen. Returns how many suspects it added. */
static size_t record(struct checker *checker, const struct rig_trial *trial,
                     const struct rig_result *result, struct suspect *suspects)
{
    const struct rules_field *field = NULL;
    size_t count = 0;

    if (result->mismatch != RIG_MISDESCRIBED) {
        checker->failed = true;
        suspects[count++] = (struct suspect){*trial, result->mismatch, NULL, &checker->failure};
    }
    while (!checker->failed && (field = next_wrong_field(checker->rig->cpu.model, result, field))) {
        if (has_warning(checker, field) || checker->warning_count == CHECKER_MAX_WARNINGS)
            continue;

        struct checker_warning *warning = &checker->warnings[checker->warning_count++];
        warning->field = field;
        suspects[count++] = (struct suspect){*trial, RIG_MISDESCRIBED, field, &warning->text};
    }
    for (size_t i = 0; i < count; i++)
        explain(checker->rig, &checker->sweep.described, trial, result, suspects[i].field,
                suspects[i].text);
    return count;
}

bool checker_flush(struct checker *checker)
{
    struct rig *rig = checker->rig;
    struct suspect suspects[CHECKER_MAX_WARNINGS + 1];
    size_t count = 0;

    if (checker->failed || !rig->trial_count)
        return !checker->failed;
    rig_run(rig);
    for (size_t i = 0; i < rig->trial_count && !checker->failed; i++) {
        struct rig_result result;

        rig_judge(rig, &rig->trials[i], &result);
        checker->cases++;
        checker->refused += result.verdict.refusal != NULL;
        if (result.mismatch != RIG_AGREES)
            count += record(checker, &rig->trials[i], &result, &suspects[count]);
    }
    /* Only now, as shrinking reuses the batch's entries. */
    for (size_t i = 0; i < count; i++)
        shrink(checker, &suspects[i]);
    rig_clear(rig);
    if (checker->after_batch)
        checker->after_batch(checker);
    return !checker->failed;
}

static bool take(void *context, const struct rules_case *each)
{
    struct checker *checker = context;

    if (each && rig_add(checker->rig, each))
        return !checker->failed;
    if (!checker_flush(checker))
        return false;
    if (each && !rig_add(checker->rig, each)) {
        checker->failed = true;
        message_add(&checker->failure.cause, "Plumb's own memory leaves no root entry for a case");
    }
    return !checker->failed;
}

static void check_premises(struct checker *checker)
{
    const struct rules_cpu *cpu = &checker->rig->cpu;
    const struct rules_case *cases = NULL;
    size_t count = cpu->model->list_premises ? cpu->model->list_premises(cpu, &cases) : 0;

    for (size_t i = 0; i < count && take(checker, &cases[i]); i++)
        continue;
    checker_flush(checker);
}

struct checker *checker_create(const struct rules_cpu *cpu, const struct rig_host *host,
                               enum rules_part part, uint64_t seed)
{
    struct checker *checker = host->allocate(sizeof(*checker), 0);

    checker->rig = rig_create(cpu, host);
    checker->sweep.cpu = &checker->rig->cpu;
    checker->sweep.part = part;
    checker->sweep.random = (struct random){seed};
    checker->sweep.sink = take;
    checker->sweep.context = checker;
    sweep_init(&checker->sweep);
    check_premises(checker);
    return checker;
}
