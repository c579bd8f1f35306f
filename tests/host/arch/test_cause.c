/* Error codes and syndromes worked out from the manuals. */
#include "arch/aarch64/cause.h"
#include "arch/x86_64/cause.h"
#include "tests/host/expect.h"

#define ADDRESS 0xdead000

struct example {
    unsigned vector;
    uint64_t code;
    enum fault_kind kind;
    enum fault_access access;
    const char *text;
};

static const struct example x86_examples[] = {
    {14, 0x00, FAULT_UNMAPPED, ACCESS_READ,
     "page fault (#PF): read at 0xdead000, not mapped, error code 0x0"},
    {14, 0x03, FAULT_FORBIDDEN, ACCESS_WRITE, "write at 0xdead000, not permitted"},
    {14, 0x11, FAULT_FORBIDDEN, ACCESS_EXECUTE, "instruction fetch at 0xdead000, not permitted"},
    {14, 0x09, FAULT_OTHER, ACCESS_READ, "reserved bit set in an entry"},
    {0, 0, FAULT_INSTRUCTION, ACCESS_NONE, "(#DE)"},
    {2, 0, FAULT_NMI, ACCESS_NONE, "(NMI)"},
    {6, 0, FAULT_INSTRUCTION, ACCESS_NONE, "(#UD)"},
    {8, 0, FAULT_OTHER, ACCESS_NONE, "(#DF)"},
    {13, 0x18, FAULT_INSTRUCTION, ACCESS_NONE, "(#GP), vector 13, error code 0x18"},
    {18, 0, FAULT_MACHINE_ERROR, ACCESS_NONE, "(#MC)"},
    {15, 0, FAULT_OTHER, ACCESS_NONE, "unexpected interrupt, vector 15"},
    {255, 0, FAULT_OTHER, ACCESS_NONE, "unexpected interrupt, vector 255"},
};

static const struct example arm_examples[] = {
    {0, 0x96000007, FAULT_UNMAPPED, ACCESS_READ,
     "data abort: read at 0xdead000, not mapped at level 3, ESR 0x96000007"},
    {0, 0x9600004e, FAULT_FORBIDDEN, ACCESS_WRITE, "write at 0xdead000, not permitted at level 2"},
    {0, 0x9200004b, FAULT_UNACCESSED, ACCESS_WRITE, "access flag clear at level 3"},
    {0, 0x8600000f, FAULT_FORBIDDEN, ACCESS_EXECUTE, "instruction abort: instruction fetch at"},
    {0, 0x82000004, FAULT_UNMAPPED, ACCESS_EXECUTE, "not mapped at level 0"},
    {0, 0x96000001, FAULT_OTHER, ACCESS_READ, "address size fault at level 1"},
    {0, 0x96000050, FAULT_BUS_ERROR, ACCESS_WRITE, "external abort, ESR"},
    {0, 0x96000410, FAULT_BUS_ERROR, ACCESS_NONE, "access at an unknown address, external abort"},
    {0, 0x96000015, FAULT_BUS_ERROR, ACCESS_READ, "external abort in the walk at level 1"},
    {0, 0x96000061, FAULT_INSTRUCTION, ACCESS_WRITE, "misaligned, ESR"},
    {0, 0x96000030, FAULT_OTHER, ACCESS_READ, "TLB conflict"},
    {0, 0x9600003f, FAULT_OTHER, ACCESS_READ, "unknown status"},
    {0, 0x02000000, FAULT_INSTRUCTION, ACCESS_NONE, "undefined instruction, ESR 0x2000000"},
    {0, 0x8a000000, FAULT_INSTRUCTION, ACCESS_NONE, "misaligned program counter"},
    {0, 0x9a000000, FAULT_INSTRUCTION, ACCESS_NONE, "misaligned stack pointer"},
    {0, 0xf2000001, FAULT_INSTRUCTION, ACCESS_NONE, "breakpoint instruction"},
    {0, 0xd6000022, FAULT_OTHER, ACCESS_NONE, "synchronous exception"},
    {1, 0x96000007, FAULT_OTHER, ACCESS_NONE, "unexpected IRQ"},
    {2, 0x96000007, FAULT_OTHER, ACCESS_NONE, "unexpected FIQ"},
    {3, 0xbe000011, FAULT_MACHINE_ERROR, ACCESS_NONE, "SError"},
};

static void expect_meaning(const struct example *example, struct fault fault,
                           void (*describe)(const struct fault *, char *, size_t))
{
    char text[160];
    char cut[8];

    describe(&fault, text, sizeof(text));
    assert_contains(text, example->text);
    assert_int_equal(fault.kind, example->kind);
    assert_int_equal(fault.access, example->access);
    assert_int_equal(fault.address.value, example->access == ACCESS_NONE ? 0 : ADDRESS);
    describe(&fault, cut, sizeof(cut));
    assert_int_equal(strlen(cut), sizeof(cut) - 1);
}

CASE(x86_exceptions_get_their_kind_access_and_text)
{
    for (const struct example *e = x86_examples; e < x86_examples + COUNT_OF(x86_examples); e++)
        expect_meaning(e, x86_decode_fault(e->vector, e->code, ADDRESS), x86_describe_fault);
}

CASE(arm_exceptions_get_their_kind_access_and_text)
{
    for (const struct example *e = arm_examples; e < arm_examples + COUNT_OF(arm_examples); e++)
        expect_meaning(e, arm_decode_fault(e->vector, e->code, ADDRESS), arm_describe_fault);
}

CASE(an_arm_interrupt_does_not_report_a_stale_syndrome)
{
    assert_int_equal(arm_decode_fault(ARM_VECTOR_IRQ, 0x96000007, ADDRESS).code, 0);
}

CASE(every_arm_class_and_status_is_described_with_its_syndrome)
{
    for (uint64_t i = 0; i < 64 * 64; i++) {
        struct fault fault = arm_decode_fault(ARM_VECTOR_SYNCHRONOUS, i / 64 << 26 | i % 64, 0);
        char text[160];

        arm_describe_fault(&fault, text, sizeof(text));
        assert_contains(text, ", ESR 0x");
    }
}
