#include "mm/rules/judge.h"

static bool is_write(unsigned kind)
{
    return kind == SANDBOX_WRITE || kind == SANDBOX_SWAP || kind == SANDBOX_WRITE_AS_USER;
}

static enum rig_mismatch compare(struct rig_result *result, enum rig_mismatch mismatch,
                                 uint64_t expected, uint64_t actual)
{
    if (expected == actual)
        return RIG_AGREES;
    result->expected = expected;
    result->actual = actual;
    return mismatch;
}

static enum rig_mismatch judge_data(const struct rig_trial *trial, struct rig_result *result)
{
    unsigned kind = trial->walk.access & SANDBOX_KIND;
    bool done = !result->verdict.refusal;
    uint64_t old = trial->old_value;
    /* The code that a fetch reaches inverts the new value, and so gives the old one too. */
    uint64_t value = kind == SANDBOX_TRANSLATE ? (uintptr_t)trial->cell : old;

    if (done && kind != SANDBOX_WRITE && kind != SANDBOX_WRITE_AS_USER &&
        compare(result, RIG_WRONG_VALUE, value, trial->step->value))
        return RIG_WRONG_VALUE;
    return compare(result, RIG_WRONG_MEMORY, done && is_write(kind) ? ~old : old, *trial->cell);
}

static enum rig_mismatch judge_entries(const struct rig *rig, const struct rig_trial *trial,
                                       struct rig_result *result)
{
    const struct rules_verdict *verdict = &result->verdict;

    for (unsigned level = trial->leaf_level; level <= rig->regime.root_level; level++) {
        bool is_leaf = level == trial->leaf_level;
        uint64_t before = trial->walk.entries[level];
        uint64_t expected = is_leaf ? before ^ verdict->leaf_flips : before | verdict->tables_set;
        uint64_t actual = *rig_entry(rig, trial->slot, level);

        if (LIKELY(actual == expected))
            continue;
        /* Bit 0 marks a valid entry on every architecture. */
        if (before & 1)
            expected |= actual & (is_leaf ? verdict->leaf_may_set : verdict->tables_may_set);
        if (is_leaf && trial->warm_write && trial->warm_write->end == SANDBOX_DONE)
            expected ^= (before ^ actual) & (expected ^ actual) & rig->cpu.model->dirty_bit;
        result->level = level;
        if (compare(result, RIG_WRONG_ENTRY, expected, actual))
            return RIG_WRONG_ENTRY;
    }
    return RIG_AGREES;
}

static enum rig_mismatch judge(const struct rig *rig, const struct rig_trial *trial,
                               struct rig_result *result)
{
    const struct rules_verdict *verdict = &result->verdict;
    const struct sandbox_step *step = trial->step;

    if (step->end == SANDBOX_ASTRAY)
        return RIG_ASTRAY;
    if ((step->end == SANDBOX_DONE) != !verdict->refusal)
        return verdict->refusal ? RIG_ALLOWED : RIG_REFUSED;

    enum rig_mismatch mismatch = judge_data(trial, result);
    if (mismatch == RIG_AGREES)
        mismatch = judge_entries(rig, trial, result);
    if (mismatch != RIG_AGREES)
        return mismatch;
    result->wrong_code = (step->code ^ verdict->code) & verdict->code_mask;
    result->wrong_address =
        verdict->refusal && (step->fault_address ^ step->address) & verdict->address_mask;
    return result->wrong_code || result->wrong_address ? RIG_MISDESCRIBED : RIG_AGREES;
}

void rig_judge(const struct rig *rig, const struct rig_trial *trial, struct rig_result *result)
{
    const struct rules_model *model = rig->cpu.model;

    model->predict(&rig->cpu, &rig->regime.registers, &trial->walk, &result->verdict);
    if (trial->step->end != SANDBOX_DONE || result->verdict.code_mask)
        model->interpret(&result->verdict, trial->step);
    result->mismatch = judge(rig, trial, result);
}
