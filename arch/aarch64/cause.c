#include "arch/aarch64/cause.h"

#include <inttypes.h>
#include <stdio.h>

#define ESR_CLASS(esr) bit_field(esr, 31, 26)
#define ESR_STATUS(esr) bit_field(esr, 5, 0)
#define ESR_WRITE BIT(6)
#define ESR_FAR_INVALID BIT(10)

/* Each is even when taken from EL0, and the next odd number when taken from the same level. */
#define CLASS_INSTRUCTION_ABORT 0x20
#define CLASS_DATA_ABORT 0x24

struct meaning {
    uint8_t code;
    uint8_t mask; /* for a status, the bits left out hold the level of the walk */
    enum fault_kind kind;
    const char *text;
};

static const struct meaning classes[] = {
    {0x00, 0x3f, FAULT_INSTRUCTION, "undefined instruction"},
    {0x01, 0x3f, FAULT_INSTRUCTION, "trapped WFI or WFE"},
    {0x07, 0x3f, FAULT_INSTRUCTION, "trapped floating point or SIMD"},
    {0x0a, 0x3f, FAULT_INSTRUCTION, "trapped 64-byte load or store"},
    {0x0d, 0x3f, FAULT_INSTRUCTION, "branch target exception"},
    {0x0e, 0x3f, FAULT_INSTRUCTION, "illegal execution state"},
    {0x15, 0x3f, FAULT_INSTRUCTION, "supervisor call"},
    {0x18, 0x3f, FAULT_INSTRUCTION, "trapped system register access"},
    {0x1c, 0x3f, FAULT_INSTRUCTION, "pointer authentication failure"},
    {0x22, 0x3f, FAULT_INSTRUCTION, "misaligned program counter"},
    {0x26, 0x3f, FAULT_INSTRUCTION, "misaligned stack pointer"},
    {0x3c, 0x3f, FAULT_INSTRUCTION, "breakpoint instruction"},
    {0x00, 0x00, FAULT_OTHER, "synchronous exception"},
};

static const struct meaning statuses[] = {
    {0x00, 0x3c, FAULT_OTHER, "address size fault"},
    {0x04, 0x3c, FAULT_UNMAPPED, "not mapped"},
    {0x08, 0x3c, FAULT_UNACCESSED, "access flag clear"},
    {0x0c, 0x3c, FAULT_FORBIDDEN, "not permitted"},
    {0x10, 0x3f, FAULT_BUS_ERROR, "external abort"},
    {0x14, 0x3c, FAULT_BUS_ERROR, "external abort in the walk"},
    {0x18, 0x3f, FAULT_BUS_ERROR, "parity or ECC error"},
    {0x1c, 0x3c, FAULT_BUS_ERROR, "parity or ECC error in the walk"},
    {0x21, 0x3f, FAULT_INSTRUCTION, "misaligned"},
    {0x30, 0x3f, FAULT_OTHER, "TLB conflict"},
    {0x35, 0x3f, FAULT_INSTRUCTION, "atomic or 64-byte access unsupported here"},
    {0x00, 0x00, FAULT_OTHER, "unknown status"},
};

/* The last row of each table matches anything. */
static const struct meaning *meaning_of(const struct meaning *table, uint64_t code)
{
    while ((code & table->mask) != table->code)
        table++;
    return table;
}

static bool is_class(uint64_t esr, unsigned abort_class)
{
    return (ESR_CLASS(esr) & ~UINT64_C(1)) == abort_class;
}

static bool is_abort(uint64_t esr)
{
    return is_class(esr, CLASS_INSTRUCTION_ABORT) || is_class(esr, CLASS_DATA_ABORT);
}

struct fault arm_decode_fault(enum arm_vector vector, uint64_t esr, uint64_t far)
{
    struct fault fault = {.kind = FAULT_OTHER, .vector = vector, .code = esr};

    if (vector == ARM_VECTOR_SERROR) {
        fault.kind = FAULT_MACHINE_ERROR;
    } else if (vector != ARM_VECTOR_SYNCHRONOUS) {
        fault.code = 0; /* an interrupt leaves the register stale */
    } else if (!is_abort(esr)) {
        fault.kind = meaning_of(classes, ESR_CLASS(esr))->kind;
    } else {
        fault.kind = meaning_of(statuses, ESR_STATUS(esr))->kind;
        if (!(esr & ESR_FAR_INVALID)) {
            fault.address = vaddr(far);
            fault.access = is_class(esr, CLASS_INSTRUCTION_ABORT) ? ACCESS_EXECUTE
                           : esr & ESR_WRITE                      ? ACCESS_WRITE
                                                                  : ACCESS_READ;
        }
    }
    return fault;
}

static void describe_abort(const struct fault *fault, char *text, size_t bytes)
{
    const struct meaning *status = meaning_of(statuses, ESR_STATUS(fault->code));
    char place[24] = "an unknown address";
    char level[16] = "";

    if (fault->access != ACCESS_NONE)
        snprintf(place, sizeof(place), "0x%" PRIx64, fault->address.value);
    if (status->mask == 0x3c)
        snprintf(level, sizeof(level), " at level %u", (unsigned)(fault->code & 3));
    snprintf(text, bytes, "%s abort: %s at %s, %s%s, ESR 0x%" PRIx64,
             is_class(fault->code, CLASS_DATA_ABORT) ? "data" : "instruction",
             fault_access_name(fault->access), place, status->text, level, fault->code);
}

void arm_describe_fault(const struct fault *fault, char *text, size_t bytes)
{
    if (fault->vector == ARM_VECTOR_SERROR)
        snprintf(text, bytes, "SError (imprecise: an earlier access caused it), ESR 0x%" PRIx64,
                 fault->code);
    else if (fault->vector != ARM_VECTOR_SYNCHRONOUS)
        snprintf(text, bytes, "unexpected %s", fault->vector == ARM_VECTOR_IRQ ? "IRQ" : "FIQ");
    else if (is_abort(fault->code))
        describe_abort(fault, text, bytes);
    else
        snprintf(text, bytes, "%s, ESR 0x%" PRIx64,
                 meaning_of(classes, ESR_CLASS(fault->code))->text, fault->code);
}
