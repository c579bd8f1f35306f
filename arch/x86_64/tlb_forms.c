/*
 * The x86-64 side of arch/tlb.h (Intel SDM volume 3, "Caching Translation Information"; AMD's APM
 * volume 3, "INVLPGB").
 */
#include <string.h>

#include "arch/formats/x86_64.h"
#include "arch/tlb.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/tlb_instructions.h"

#define LEAF_ADDRESS_SIZES 0x80000008
#define FEATURES_ECX_PCID BIT(17)
#define MORE_EBX_INVPCID BIT(10)
#define SIZES_EBX_INVLPGB BIT(3)

#define PCID_BITS 12
#define CR3_NO_FLUSH BIT(63)
#define LEAF_GLOBAL BIT(8)

/* A code is an instruction, with INVPCID's type or INVLPGB's flags below it. */
#define INVLPG 0x000
#define RELOAD_CR3 0x100
#define TOGGLE_PGE 0x200
#define INVPCID 0x300
#define INVLPGB 0x400
#define CODE_OPERAND 0xffU

#define BY_ADDRESS 0x01
#define BY_PCID 0x02
#define BY_ASID 0x04 /* always given, so that only this host's or guest's entries go */
#define WITH_GLOBALS 0x08
#define FINAL_ONLY 0x10

#define OPCODE_MOVE_TO_EAX 0xb8
#define OPCODE_RETURN 0xc3

static const struct tlb_form all_forms[] = {
    {"INVLPG", "invlpg", TLB_ADDRESS, TLB_CURRENT_TAG, .globals = true, .code = INVLPG},
    {"a reload of CR3", "cr3", TLB_WHOLE, TLB_CURRENT_TAG, .code = RELOAD_CR3},
    {"a toggle of CR4.PGE", "pge", TLB_WHOLE, TLB_EVERY_TAG, .globals = true, .code = TOGGLE_PGE},
    {"INVPCID of an address", "invpcid-address", TLB_ADDRESS, TLB_NAMED_TAG, .code = INVPCID | 0},
    {"INVPCID of a PCID", "invpcid-single", TLB_WHOLE, TLB_NAMED_TAG, .code = INVPCID | 1},
    {"INVPCID of everything", "invpcid-all", TLB_WHOLE, TLB_EVERY_TAG, .globals = true,
     .code = INVPCID | 2},
    {"INVPCID of all but globals", "invpcid-non-global", TLB_WHOLE, TLB_EVERY_TAG,
     .code = INVPCID | 3},
    {"INVLPGB of an address", "invlpgb", TLB_ADDRESS, TLB_EVERY_TAG, .globals = true,
     .code = INVLPGB | BY_ADDRESS | WITH_GLOBALS},
    {"INVLPGB of a PCID's address", "invlpgb", TLB_ADDRESS, TLB_NAMED_TAG,
     .code = INVLPGB | BY_ADDRESS | BY_PCID},
    {"INVLPGB of the last level", "invlpgb", TLB_ADDRESS, TLB_NAMED_TAG, .last_level = true,
     .code = INVLPGB | BY_ADDRESS | BY_PCID | FINAL_ONLY},
    {"INVLPGB of a range", "invlpgb", TLB_RANGE, TLB_NAMED_TAG,
     .code = INVLPGB | BY_ADDRESS | BY_PCID},
    {"INVLPGB of a PCID", "invlpgb", TLB_WHOLE, TLB_NAMED_TAG, .code = INVLPGB | BY_PCID},
    {"INVLPGB of all but globals", "invlpgb", TLB_WHOLE, TLB_EVERY_TAG, .code = INVLPGB},
    {"INVLPGB of everything", "invlpgb", TLB_WHOLE, TLB_EVERY_TAG, .globals = true,
     .code = INVLPGB | WITH_GLOBALS},
};

struct tlb_features tlb_features(void)
{
    bool tags = read_cpuid(LEAF_FEATURES).ecx & FEATURES_ECX_PCID &&
                !erratum_is_present(ERRATUM_INVLPG_GLOBAL);

    return (struct tlb_features){
        .tag_name = "PCID",
        .tag_bits = tags ? PCID_BITS : 0,
        .has_upper_half = true,
        .globals_are_optional = true,
        .global_bits = LEAF_GLOBAL,
        .software_bits = BITS(58, 52) | BITS(11, 9),
        .table_accessed_bit = X86_ACCESSED,
    };
}

size_t tlb_forms(struct tlb_form forms[TLB_MAX_FORMS])
{
    struct cpuid sizes = read_cpuid(LEAF_ADDRESS_SIZES);
    bool has_invpcid = read_cpuid(LEAF_MORE_FEATURES).ebx & MORE_EBX_INVPCID;
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(all_forms); i++) {
        struct tlb_form form = all_forms[i];
        unsigned instruction = form.code & ~CODE_OPERAND;

        form.broadcast = instruction == INVLPGB;
        form.most_pages = bit_field(sizes.edx, 15, 0) + 1;
        if ((instruction == INVPCID && !has_invpcid) ||
            (instruction == INVLPGB && !(sizes.ebx & SIZES_EBX_INVLPGB)) ||
            (form.extent == TLB_RANGE && form.most_pages < 2))
            continue;
        forms[count++] = form;
    }
    return count;
}

void tlb_flush(void)
{
    uint64_t cr4 = x86_read_cr4();

    x86_write_cr4(cr4 ^ CR4_PGE);
    x86_write_cr4(cr4);
}

void tlb_enter(const struct tlb_setup *setup)
{
    cpu_self()->tlb_setup = setup;
    /* PCIDE may be set only while the low bits of CR3 are clear, as they are in Plumb's world. */
    x86_write_cr4(x86_read_cr4() | (setup->ignore_global ? 0 : CR4_PGE) |
                  (setup->tag_bits ? CR4_PCIDE : 0));
}

void tlb_leave(void)
{
    struct cpu *cpu = cpu_self();

    if (!cpu->tlb_setup)
        return;
    /* Clearing either bit empties the TLB. If neither is set, loading CR3 has done so. */
    x86_write_cr3(cpu->tlb_setup->world_root.value);
    x86_write_cr4(x86_read_cr4() & ~(CR4_PGE | CR4_PCIDE));
    cpu->tlb_setup = NULL;
}

void tlb_switch(const struct tlb_space *space)
{
    bool tagged = cpu_self()->tlb_setup->tag_bits;

    x86_write_cr3(space->root.value | (tagged ? space->tag | CR3_NO_FLUSH : 0));
}

static void broadcast(const struct tlb_form *form, const struct tlb_request *request)
{
    unsigned flags = form->code & CODE_OPERAND;

    x86_invlpgb((flags & BY_ADDRESS ? request->address.value : 0) | flags | BY_ASID,
                form->extent == TLB_RANGE ? request->pages - 1 : 0,
                flags & BY_PCID ? request->tag << 16 : 0);
}

/* All but INVLPGB serialise, which orders earlier stores before them. */
void tlb_invalidate(const struct tlb_form *form, const struct tlb_request *request)
{
    switch (form->code & ~CODE_OPERAND) {
    case INVLPG:
        x86_invlpg(request->address.value);
        break;
    case RELOAD_CR3:
        x86_write_cr3(x86_read_cr3());
        break;
    case TOGGLE_PGE:
        tlb_flush();
        break;
    case INVPCID:
        x86_invpcid(form->code & CODE_OPERAND, request->tag, request->address.value);
        break;
    default:
        broadcast(form, request);
    }
}

void tlb_write_function(void *place, uint16_t value)
{
    const uint8_t code[] = {OPCODE_MOVE_TO_EAX, value & 0xff, value >> 8, 0, 0, OPCODE_RETURN};

    memcpy(place, code, sizeof(code));
}
