#include "mm/rules/explain.h"

#include <inttypes.h>

static int level_name(const struct rig *rig, unsigned level)
{
    return rig->cpu.model->level_names[level];
}

static void add_access(struct message *text, uint32_t access)
{
    static const char *const kinds[SANDBOX_KIND + 1] = {
        [SANDBOX_READ] = "read",
        [SANDBOX_WRITE] = "write",
        [SANDBOX_FETCH] = "instruction fetch",
        [SANDBOX_SWAP] = "atomic swap",
        [SANDBOX_READ_AS_USER] = "LDTR",
        [SANDBOX_WRITE_AS_USER] = "STTR",
        [SANDBOX_TRANSLATE] = "AT instruction",
    };

    message_add(text, "a %s %s", access & SANDBOX_USER ? "user" : "privileged",
                kinds[access & SANDBOX_KIND]);
}

static void add_reason(struct message *text, const struct rig *rig,
                       const struct rules_verdict *verdict)
{
    if (!verdict->refusal)
        message_add(text, "the entries and controls allow it");
    else if (verdict->level == RULES_NO_LEVEL)
        message_add(text, "%s", verdict->refusal);
    else
        message_add(text, "the level %d entry %s", level_name(rig, verdict->level),
                    verdict->refusal);
}

static void add_values(struct message *text, uint64_t expected, uint64_t actual)
{
    message_add(text, ": expected 0x%" PRIx64 ", actual 0x%" PRIx64, expected, actual);
}

static void add_wrong_entry(struct message *text, const struct rig *rig,
                            const struct rig_trial *trial, const struct rig_result *result)
{
    const struct rules_model *model = rig->cpu.model;
    uint64_t wrong = result->expected ^ result->actual;
    bool changed = (trial->walk.entries[result->level] ^ result->actual) & wrong;

    message_add(text, "%s %s %s of the level %d entry",
                result->verdict.refusal ? " faulted, and" : "",
                changed ? "wrongly changed" : "did not update",
                wrong == model->accessed_bit ? "the accessed bit"
                : wrong == model->dirty_bit  ? "the dirty state"
                                             : "some bits",
                level_name(rig, result->level));
    add_values(text, result->expected, result->actual);
}

static void add_misdescription(struct message *text, const struct rig *rig,
                               const struct sandbox_step *step, const struct rules_verdict *verdict,
                               const struct rules_field *field)
{
    if (verdict->refusal) {
        message_add(text, " rightly faulted, as ");
        add_reason(text, rig, verdict);
        message_add(text, ", but");
    }
    message_add(text, " reported the wrong %s", field->name);
    if (field->mask) {
        message_add(text, " in its %s", verdict->refusal ? rig->cpu.model->code_name : "result");
        add_values(text, (step->code & ~verdict->code_mask) | (verdict->code & verdict->code_mask),
                   step->code);
    } else {
        add_values(text, step->address, step->fault_address);
    }
}

static void add_outcome(struct message *text, const struct rig *rig, const struct rig_trial *trial,
                        const struct rig_result *result, const struct rules_field *field)
{
    const char *code_name = rig->cpu.model->code_name;

    switch (result->mismatch) {
    case RIG_AGREES:
        break;
    case RIG_MISDESCRIBED:
        add_misdescription(text, rig, trial->step, &result->verdict, field);
        break;
    case RIG_ALLOWED:
        message_add(text, " succeeded although ");
        add_reason(text, rig, &result->verdict);
        break;
    case RIG_REFUSED:
    case RIG_ASTRAY:
        message_add(text, " %s (%s 0x%" PRIx64 ") although ",
                    result->mismatch == RIG_REFUSED ? "faulted" : "led to another exception",
                    code_name, trial->step->code);
        add_reason(text, rig, &result->verdict);
        break;
    case RIG_WRONG_VALUE:
        message_add(text, " did not reach its frame");
        add_values(text, result->expected, result->actual);
        break;
    case RIG_WRONG_MEMORY:
        message_add(text, result->verdict.refusal ? " faulted, yet its frame changed"
                                                  : " left the wrong data in its frame");
        add_values(text, result->expected, result->actual);
        break;
    case RIG_WRONG_ENTRY:
        add_wrong_entry(text, rig, trial, result);
        break;
    }
}

static void add_factor(struct message *text, const struct rig *rig, const struct rig_trial *trial,
                       const struct rules_factor *factor)
{
    uint64_t value = trial->factors.words[factor->word] & factor->mask;
    uint64_t lowest = factor->mask & -factor->mask;

    if (!value || !factor->name)
        return;
    message_add(text, ", %s", factor->name);
    if (factor->flags & FACTOR_EACH_BIT)
        message_add(text, " %u", bits_to_hold(value) - 1);
    else if ((factor->mask + lowest) & factor->mask)
        message_add(text, " 0x%" PRIx64, value);
    else if (factor->mask != lowest)
        message_add(text, " %" PRIu64, value / lowest);
    if (factor->word >= RULES_LEAF)
        message_add(text, " at level %d",
                    level_name(rig, factor->word == RULES_LEAF ? trial->leaf_level
                                                               : factor->word - RULES_LEAF));
}

static void add_factors(struct message *text, const struct rig *rig,
                        const struct rules_factors *factors, const struct rig_trial *trial)
{
    message_add(text, " (%s page", size_text(BIT(rig->shifts[trial->leaf_level])).text);
    if (trial->factors.words[RULES_ACCESS] & RULES_WARM) {
        message_add(text, ", after ");
        add_access(text, trial->step[-1].access);
    }
    for (size_t i = 0; i < factors->count; i++)
        add_factor(text, rig, trial, &factors->list[i]);
    message_add(text, ")");
}

static void add_state(struct message *text, const struct rig *rig, const struct rig_trial *trial)
{
    const char *const *names = rig->cpu.model->register_names;

    message_add(text, "address 0x%" PRIx64 "; entries from the root", trial->walk.address);
    for (unsigned level = rig->regime.root_level + 1; level-- > trial->leaf_level;)
        message_add(text, " 0x%" PRIx64, trial->walk.entries[level]);
    for (size_t i = 0; i < COUNT_OF(rig->regime.registers.all) && names[i]; i++)
        message_add(text, "%s %s 0x%" PRIx64, i ? "," : ";", names[i],
                    rig->regime.registers.all[i]);
}

void explain(const struct rig *rig, const struct rules_factors *factors,
             const struct rig_trial *trial, const struct rig_result *result,
             const struct rules_field *field, struct explanation *text)
{
    *text = (struct explanation){0};
    add_access(&text->cause, trial->walk.access);
    add_outcome(&text->cause, rig, trial, result, field);
    add_factors(&text->cause, rig, factors, trial);
    add_state(&text->values, rig, trial);
}
