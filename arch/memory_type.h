/* What a page's type comes to on the running CPU, by the registers that it has loaded. */
#pragma once

#include "arch/lib/message.h"
#include "arch/paging.h"

enum memory_effect {
    MEMORY_UNCACHED,  /* each store goes out by itself */
    MEMORY_COMBINING, /* stores may be merged */
    MEMORY_OTHER,
};

/* Appends the effective type and its reasons to the message. */
enum memory_effect memory_type_explain(enum page_type type, paddr_t address, struct message *why);

/* Appends what would most likely keep a write-combining page at that address from combining. */
void memory_type_suspect(paddr_t address, struct message *cause);

/* Whether an uncached store may leave before the one ahead of it is done. */
extern const bool memory_uncached_stores_overlap;

/* Whether a hypervisor may be above, which can trap an access or override a memory type unseen. */
bool cpu_may_be_guest(void);
