/* The cause of an exception, in terms that both architectures share. */
#pragma once

#include "arch/lib/base.h"

enum fault_kind {
    FAULT_UNMAPPED,
    FAULT_FORBIDDEN,     /* by the page's permissions */
    FAULT_UNACCESSED,    /* a tracked page, on a CPU that leaves the accessed bit to software */
    FAULT_INSTRUCTION,   /* undefined, privileged, misaligned, or refused for its operands */
    FAULT_BUS_ERROR,     /* this very access was refused outside the CPU */
    FAULT_MACHINE_ERROR, /* machine check or SError: imprecise, and nothing can be trusted */
    FAULT_NMI,
    FAULT_OTHER,
};

enum fault_access {
    ACCESS_NONE, /* and the fault has no address */
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_EXECUTE,
};

struct fault {
    enum fault_kind kind;
    enum fault_access access;
    vaddr_t address;
    unsigned vector;
    uint64_t code; /* the error code, or the syndrome */
};

static inline const char *fault_access_name(enum fault_access access)
{
    static const char *const names[] = {"access", "read", "write", "instruction fetch"};

    return names[access];
}
