/* The identity map of a recorded machine's RAM, built by the image's own page-table engine. */
#pragma once

#include "mm/layout.h"
#include "tools/inspect/output.h"

#define MAPPINGS_MAX_TABLE_BYTES (256 * MIB)

struct mappings {
    struct mm_backend backend; /* first, so that its callbacks can find the rest */
    struct mm_space space;
    uint64_t table_bytes;
};

/* On failure *culprit is the range that did not fit, and there is nothing to free. */
enum error mappings_build(struct mappings *mappings, const struct mm_layout *layout,
                          const struct paging_format *format, struct phys_range *culprit);
enum error mappings_report(struct mappings *mappings, struct output *output);
enum error mappings_free(struct mappings *mappings);
