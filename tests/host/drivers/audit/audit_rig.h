/* A machine whose firmware breaks no rule, for a test to plant one breach in. */
#pragma once

#include "arch/aarch64/handover_rules.h"
#include "arch/x86_64/handover_rules.h"
#include "drivers/audit/rules.h"
#include "tests/host/expect.h"

#define PAGE MEMMAP_PAGE_BYTES
#define RAM GIB /* where RAM starts, and its size. Its first entry is free. */
#define RUNTIME_CODE (2 * GIB - 4 * MIB)
#define RUNTIME_DATA (2 * GIB - 3 * MIB)
#define ACPI_RECLAIM (2 * GIB - 2 * MIB)
#define ACPI_NVS (2 * GIB - MIB)
#define DEVICES (3 * GIB) /* a GiB, with a BAR of 16 MiB at its start */
#define ECAM (DEVICES + 256 * MIB)
#define MMIO (DEVICES + 512 * MIB)
#define ANY_CACHE MEMMAP_CACHE_TYPES

/* The indexes of arm64's MAIR. */
enum {
    ARM_DEVICE,
    ARM_NON_CACHEABLE,
    ARM_WRITE_THROUGH,
    ARM_WRITE_BACK
};

struct audit_rig {
    struct x86_handover x86;
    struct arm_handover arm;
    struct handover handover;
    struct platform platform;
    struct pci_function function;
    struct memmap_descriptor map[600];
    size_t map_count;
    uint64_t ram_bits, device_bits; /* of the large pages that map each */
    struct mm_guard guard;          /* it allows only the rig's own pages */
    size_t guard_calls;
};

extern struct audit_rig audited;

void audited_start_x86(unsigned levels);
void audited_start_arm(unsigned address_bits, bool el2_alone);

void audited_add_memory(uint32_t type, uint64_t start, uint64_t bytes, uint64_t attributes);
void audited_add_mtrr(uint64_t start, uint64_t bytes, enum x86_type type);

/* A zeroed page that the guard allows. */
uint64_t *audited_new_page(void);

/* The entry for the address at that level. Large pages above it are split, and tables are made. */
uint64_t *audited_entry(uint64_t address, unsigned level);

/* Takes the handover anew, as the image does. */
void audited_capture(void);

/* Each finding as a line "GRADE KIND: TEXT". The first two capture, then audit. */
const char *findings_of(audit_function *function);
const char *findings_at_entry(void);
const char *findings_in(const struct audit *audit);

#define assert_clean(findings) assert_string_equal(findings, "")

/* There is one finding, and it has these words. */
#define assert_only(findings, part)                     \
    do {                                                \
        const char *lines = (findings);                 \
        assert_contains(lines, part);                   \
        assert_string_equal(strchr(lines, '\n'), "\n"); \
    } while (0)
