/* Puts a mismatch into words. */
#pragma once

#include "arch/lib/message.h"
#include "mm/rules/judge.h"

struct explanation {
    struct message cause;  /* what happened, and the factors that are not plain */
    struct message values; /* the address, the entries and the registers */
};

/* For a trial of the rig's current batch. `field` is the wrong one, for RIG_MISDESCRIBED. */
void explain(const struct rig *rig, const struct rules_factors *factors,
             const struct rig_trial *trial, const struct rig_result *result,
             const struct rules_field *field, struct explanation *text);
