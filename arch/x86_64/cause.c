#include "arch/x86_64/cause.h"

#include <inttypes.h>
#include <stdio.h>

#define PAGE_FAULT_PRESENT BIT(0)
#define PAGE_FAULT_WRITE BIT(1)
#define PAGE_FAULT_RESERVED BIT(3)
#define PAGE_FAULT_FETCH BIT(4)

static const struct {
    const char *name;
    enum fault_kind kind;
} exceptions[] = {
    [0] = {"divide error (#DE)", FAULT_INSTRUCTION},
    [1] = {"debug exception (#DB)", FAULT_OTHER},
    [VECTOR_NMI] = {"non-maskable interrupt (NMI)", FAULT_NMI},
    [3] = {"breakpoint (#BP)", FAULT_INSTRUCTION},
    [6] = {"invalid opcode (#UD)", FAULT_INSTRUCTION},
    [7] = {"floating point unavailable (#NM)", FAULT_INSTRUCTION},
    [VECTOR_DOUBLE_FAULT] = {"double fault (#DF)", FAULT_OTHER},
    [10] = {"invalid TSS (#TS)", FAULT_OTHER},
    [11] = {"segment not present (#NP)", FAULT_OTHER},
    [12] = {"stack fault (#SS)", FAULT_INSTRUCTION},
    [13] = {"general protection fault (#GP)", FAULT_INSTRUCTION},
    [16] = {"x87 error (#MF)", FAULT_INSTRUCTION},
    [17] = {"alignment check (#AC)", FAULT_INSTRUCTION},
    [VECTOR_MACHINE_CHECK] = {"machine check (#MC)", FAULT_MACHINE_ERROR},
    [19] = {"SIMD error (#XM)", FAULT_INSTRUCTION},
    [20] = {"virtualisation exception (#VE)", FAULT_OTHER},
    [21] = {"control protection fault (#CP)", FAULT_INSTRUCTION},
    [29] = {"hypervisor communication (#VC)", FAULT_OTHER},
};

static bool is_known(unsigned vector)
{
    return vector < COUNT_OF(exceptions) && exceptions[vector].name;
}

struct fault x86_decode_fault(unsigned vector, uint64_t error_code, uint64_t cr2)
{
    struct fault fault = {
        .kind = is_known(vector) ? exceptions[vector].kind : FAULT_OTHER,
        .vector = vector,
        .code = error_code,
    };

    if (vector != VECTOR_PAGE_FAULT)
        return fault;
    fault.address = vaddr(cr2);
    if (!(error_code & PAGE_FAULT_RESERVED))
        fault.kind = error_code & PAGE_FAULT_PRESENT ? FAULT_FORBIDDEN : FAULT_UNMAPPED;
    if (error_code & PAGE_FAULT_FETCH)
        fault.access = ACCESS_EXECUTE;
    else
        fault.access = error_code & PAGE_FAULT_WRITE ? ACCESS_WRITE : ACCESS_READ;
    return fault;
}

void x86_describe_fault(const struct fault *fault, char *text, size_t bytes)
{
    if (fault->vector == VECTOR_PAGE_FAULT) {
        const char *reason = fault->kind == FAULT_UNMAPPED    ? "not mapped"
                             : fault->kind == FAULT_FORBIDDEN ? "not permitted"
                                                              : "reserved bit set in an entry";

        snprintf(text, bytes, "page fault (#PF): %s at 0x%" PRIx64 ", %s, error code 0x%" PRIx64,
                 fault_access_name(fault->access), fault->address.value, reason, fault->code);
    } else {
        snprintf(text, bytes, "%s, vector %u, error code 0x%" PRIx64,
                 is_known(fault->vector) ? exceptions[fault->vector].name : "unexpected interrupt",
                 fault->vector, fault->code);
    }
}
