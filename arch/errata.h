/* Known faults of CPUs that bear on Plumb's own work or on a test. Each CPU is matched alone. */
#pragma once

#include "arch/lib/base.h"

enum erratum {
    ERRATUM_LATE_STORE,
    ERRATUM_LATE_ACCESS,
    ERRATUM_DEVICE_LOAD_PASSES,
    ERRATUM_DEVICE_LOAD_DEADLOCK,
    ERRATUM_PAR_DEADLOCK,
    ERRATUM_DIRTY_UPDATE,
    ERRATUM_EXECUTE_SYNDROME,
    ERRATUM_ASID_SWITCH,
    ERRATUM_INVLPG_GLOBAL,
    ERRATUM_PAGE_RESIZE,
    ERRATUM_STRAY_USAGE,
    ERRATUM_COUNT,
};

/* Bit n stands for erratum n. */
typedef uint32_t erratum_set;

struct erratum_text {
    const char *name; /* one word, as the kind of a warning */
    const char *fault;
    const char *workaround;
};

struct erratum_text erratum_text(enum erratum erratum);

/* Whether any CPU that has run Plumb so far has it. Start the other CPUs before asking. */
bool erratum_is_present(enum erratum erratum);

/* Inside arch/: each architecture matches the running CPU, and turns on its workarounds. */
erratum_set errata_detect(void);
void errata_record(erratum_set errata);
