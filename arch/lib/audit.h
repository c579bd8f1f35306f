/* The findings of an audit: one for each rule that is broken, however many places break it. */
#pragma once

#include "arch/lib/message.h"

#define AUDIT_MAX_FINDINGS 16 /* more than any one audit has rules */
#define AUDIT_NAMED_PLACES 3

enum audit_grade {
    AUDIT_MUST,      /* fails */
    AUDIT_TOLERATED, /* a must that sound machines are known to break; warns */
    AUDIT_ADVICE,    /* warns */
    AUDIT_UNCHECKED, /* no verdict: the audit had to leave this out */
};

struct audit_rule {
    const char *kind; /* one word */
    enum audit_grade grade;
    const char *breach; /* what is wrong if the rule is broken */
    const char *source; /* NULL for AUDIT_UNCHECKED */
};

struct audit_place {
    struct phys_range range;
    char detail[80];
};

struct audit_finding {
    const struct audit_rule *rule;
    struct audit_place first[AUDIT_NAMED_PLACES];
    size_t place_count;
    uint64_t bytes;
    uint64_t latest_end;
};

/* All zeros is an audit that has not begun. */
struct audit {
    size_t checks;
    struct audit_finding findings[AUDIT_MAX_FINDINGS];
    size_t finding_count;
};

#define AUDIT_NO_RANGE ((struct phys_range){0})

/*
 * Records a breach unless the rule held, and returns whether it held. The detail may be empty. A
 * range that continues the one before it counts as the same place, and keeps the first detail.
 */
bool audit_check(struct audit *audit, const struct audit_rule *rule, bool held,
                 struct phys_range range, const char *format, ...) PRINTF_LIKE(5, 6);

/* One line: the breach, the first places, how many there are in all, and the source. */
struct message audit_describe(const struct audit_finding *finding);
