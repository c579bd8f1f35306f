/* Compares the outcome of a trial with the model's verdict. */
#pragma once

#include "mm/rules/rig.h"

enum rig_mismatch {
    RIG_AGREES,
    RIG_MISDESCRIBED, /* the only one that is no failure */
    RIG_ALLOWED,
    RIG_REFUSED,
    RIG_ASTRAY,
    RIG_WRONG_VALUE,
    RIG_WRONG_MEMORY,
    RIG_WRONG_ENTRY,
};

struct rig_result {
    enum rig_mismatch mismatch;
    struct rules_verdict verdict;
    uint64_t wrong_code; /* the wrong bits of a description */
    bool wrong_address;
    unsigned level; /* of the wrong entry */
    uint64_t expected, actual;
};

/* Judges a trial of the batch that ran, once. */
void rig_judge(const struct rig *rig, const struct rig_trial *trial, struct rig_result *result);
