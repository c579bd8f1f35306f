/*
 * Makes a list of accesses under foreign tables and MMU controls, and records how each one ends.
 *
 * Plumb's world could not run under those controls: with EFER.NXE clear, its own entries are
 * malformed. So the sandbox has its own exception vectors, holds interrupts off, and puts
 * everything back before it returns.
 */
#pragma once

/* The kind of access, in the low bits of a step's `access`. The last three are arm64's alone. */
#define SANDBOX_KIND 7
#define SANDBOX_READ 0
#define SANDBOX_WRITE 1
#define SANDBOX_FETCH 2 /* of the code from sandbox_write_target(), which inverts the value */
#define SANDBOX_SWAP 3
#define SANDBOX_READ_AS_USER 4  /* LDTR */
#define SANDBOX_WRITE_AS_USER 5 /* STTR */
#define SANDBOX_TRANSLATE 6     /* AT for a privileged read; the value is PAR_EL1 */

/* The other bits of `access` that the sandbox reads. The last three lie as in RFLAGS and SPSR. */
#define SANDBOX_USER 0x8
#define SANDBOX_AC 0x40000
#define SANDBOX_PAN 0x400000
#define SANDBOX_UAO 0x800000

/* How a step ended. */
#define SANDBOX_DONE 0
#define SANDBOX_FAULTED 1
#define SANDBOX_ASTRAY 2 /* an exception at some instruction other than the access */

/* Where assembly finds the fields of struct sandbox_step. */
#define SANDBOX_STEP_ADDRESS 0
#define SANDBOX_STEP_VALUE 8
#define SANDBOX_STEP_ACCESS 16
#define SANDBOX_STEP_END 20
#define SANDBOX_STEP_CODE 24
#define SANDBOX_STEP_FAULT_ADDRESS 32
#define SANDBOX_STEP_BYTES 40

#ifndef __ASSEMBLER__
#include "arch/paging.h"

struct sandbox_step {
    uint64_t address;
    uint64_t value; /* to write; afterwards, what was read */
    uint32_t access;
    uint32_t end;
    uint64_t code; /* of an exception: ESR, or the vector << 32 and the error code */
    uint64_t fault_address;
};

_Static_assert(offsetof(struct sandbox_step, end) == SANDBOX_STEP_END &&
                   offsetof(struct sandbox_step, fault_address) == SANDBOX_STEP_FAULT_ADDRESS &&
                   sizeof(struct sandbox_step) == SANDBOX_STEP_BYTES,
               "assembly depends on this layout");

/* Of CR0, CR4, EFER and SCTLR, only the bits that bear on access rights. */
struct sandbox_registers {
    union {
        struct {
            uint64_t cr3, cr0, cr4, efer, pat, pkru, pkrs;
        };
        struct {
            uint64_t ttbr0, ttbr1, sctlr, tcr, mair;
        };
        uint64_t all[7];
    };
};

/* Describes the running CPU under this format, which must be live. See arch/rules/model.h. */
struct rules_cpu;
void sandbox_describe(const struct paging_format *format, struct rules_cpu *cpu);

/* The code of the accesses. It lies within one page of the image's text. */
extern const char sandbox_accesses[];

/* Writes and publishes the code that a fetch must reach. */
void sandbox_write_target(void *place);

/*
 * Runs the steps. The tables must map the image, the steps, this CPU's data and its task stack at
 * their own addresses, and sandbox_accesses at `user_accesses` for unprivileged code. Returns false
 * if an NMI or a machine check cut the list short; its usual handler has then run.
 */
MUST_CHECK bool sandbox_run(const struct sandbox_registers *registers, vaddr_t user_accesses,
                            struct sandbox_step *steps, size_t count);
#endif
