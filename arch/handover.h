/*
 * The CPU as firmware hands it over, for the audit. Each architecture has a thin capture of its
 * registers, and pure functions that decode and judge them, which also build on the host.
 */
#pragma once

#include "arch/lib/audit.h"
#include "arch/lib/error.h"
#include "arch/paging.h"

enum cache_type {
    CACHE_UNKNOWN,
    CACHE_UNCACHED,  /* UC; Device */
    CACHE_COMBINING, /* WC; Normal non-cacheable */
    CACHE_WRITE_PROTECT,
    CACHE_WRITE_THROUGH,
    CACHE_WRITE_BACK,
};

enum handover_state {
    HANDOVER_UNMAPPED,
    HANDOVER_UNREAD, /* behind a table that was not safe to read, or beyond the end of the walk */
    HANDOVER_LOCKED, /* mapped, but every access faults */
    HANDOVER_MAPPED,
};

/* What firmware's tables and controls together make of a range of addresses. */
struct handover_mapping {
    uint64_t start;
    uint64_t bytes;
    paddr_t target;
    enum handover_state state;
    enum cache_type type;
    bool writable;
    bool executable;
};

struct cpu_handover;

struct handover_rules {
    uint64_t runtime_page_bytes; /* the largest pages in which an OS may map runtime memory */
    bool maps_only_ram;          /* UEFI asks for all RAM to be mapped, and for nothing else */
    bool fetches_from_devices;   /* speculatively, unless the page forbids execution */

    void (*audit_entry)(const struct cpu_handover *cpu, struct audit *audit);
    /* Judges the registers that give memory its types, and sums them up. */
    void (*audit_types)(const struct cpu_handover *cpu, struct audit *audit,
                        struct message *summary);
    /* Gives a format that only lookups can use, and the root. ERR_UNSUPPORTED if there is none. */
    enum error (*find_tables)(const struct cpu_handover *cpu, struct paging_format *format,
                              paddr_t *root);
    /*
     * Completes a mapping, given the entries of its walk from the root down and the last one's
     * level. It shortens the mapping where the type changes within it.
     */
    void (*decode)(const struct cpu_handover *cpu, const uint64_t *entries, unsigned count,
                   unsigned level, struct handover_mapping *mapping);
};

/* The first member of an architecture's own record. */
struct cpu_handover {
    const struct handover_rules *rules;
    bool types_are_virtual; /* a hypervisor keeps devices uncached, whatever the MTRRs say */
};

/* On the boot CPU, in firmware's world, after cpu_detect(). It adds what the entry point saved. */
const struct cpu_handover *handover_capture(void);

/*
 * Compares what firmware left on the running CPU with the boot CPU's. Call it in Plumb's world, on
 * the boot CPU first and then on one other CPU at a time.
 */
void handover_compare_cpu(struct audit *audit);

/* What that compares, and what it cannot. */
extern const char handover_comparison[];
