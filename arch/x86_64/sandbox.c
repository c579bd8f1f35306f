/* The x86-64 side of arch/sandbox.h. */
#include "arch/sandbox.h"

#include <string.h>

#include "arch/mmu.h"
#include "arch/rules/x86.h"
#include "arch/x86_64/descriptors.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/registers.h"

#define LEAF_ENCRYPTION 0x8000001f
#define ENCRYPTION_EAX_SME_OR_SEV BITS(1, 0)
#define MORE_ECX_PKU BIT(3)
#define MORE_ECX_PKS BIT(31)
#define MSR_PKRS 0x6e1

#define CR4_RIGHTS (X86_RULES_SMEP | X86_RULES_SMAP | X86_RULES_PKE | X86_RULES_PKS)

/* sandbox_steps.S depends on this layout. */
struct regime {
    struct sandbox_registers registers;
    uint64_t keys; /* CR4.PKE and CR4.PKS, if the CPU has them */
    struct x86_table_register idtr;
};

unsigned x86_sandbox_enter(const struct regime *inside, const struct regime *world,
                           struct sandbox_step *first, struct sandbox_step *end, uintptr_t alias);
extern const char x86_sandbox_vectors[];

static uint64_t idt[SANDBOX_VECTOR_EXIT + 1][2];
/* For exceptions from ring 3. It holds their frame, and those of an NMI and a machine check. */
static _Alignas(16) uint64_t entry_stack[32];
static struct regime world;

static void build_idt(void)
{
    for (size_t vector = 0; vector < COUNT_OF(idt); vector++) {
        uint64_t stub = (uintptr_t)x86_sandbox_vectors + vector * VECTOR_STUB_BYTES;

        idt[vector][0] = x86_gate(SELECTOR_CODE, stub);
        idt[vector][1] = stub >> 32;
    }
    idt[SANDBOX_VECTOR_EXIT][0] |= OPEN_TO_USER;
}

static uint32_t read_pkru(void)
{
    uint64_t cr4 = READ_REGISTER(cr4);
    uint32_t pkru;

    WRITE_REGISTER(cr4, cr4 | X86_RULES_PKE);
    __asm__ volatile("rdpkru" : "=a"(pkru) : "c"(0) : "rdx");
    WRITE_REGISTER(cr4, cr4);
    return pkru;
}

/* Bits that choose an encryption key are no address bits, but neither are they reserved. */
static uint64_t reserved_address_bits(void)
{
    struct cpuid encryption = read_cpuid(LEAF_ENCRYPTION);
    uint64_t bits = BITS(51, 0) & -BIT(x86_features.physical_bits + x86_features.encryption_bits);

    if (encryption.eax & ENCRYPTION_EAX_SME_OR_SEV)
        bits &= ~BIT(bit_field(encryption.ebx, 5, 0));
    return bits;
}

void sandbox_describe(const struct paging_format *format, struct rules_cpu *cpu)
{
    uint32_t more = read_cpuid(LEAF_MORE_FEATURES).ecx;

    build_idt();
    world.keys =
        (more & MORE_ECX_PKU ? X86_RULES_PKE : 0) | (more & MORE_ECX_PKS ? X86_RULES_PKS : 0);
    world.registers.pkru = world.keys & X86_RULES_PKE ? read_pkru() : 0;
    world.registers.pkrs = world.keys & X86_RULES_PKS ? read_msr(MSR_PKRS) : 0;
    *cpu = (struct rules_cpu){
        .model = &x86_rules,
        .page_shift = format->page_shift,
        .levels = format->levels,
        .top_leaf_level = x86_features.gigabyte_pages ? 2 : 1,
        .beyond_memory = reserved_address_bits(),
        .features = world.keys | (x86_features.cr4 & CR4_RIGHTS),
    };
}

void sandbox_write_target(void *place)
{
    static const uint8_t code[] = {0x48, 0xf7, 0xd0, 0x41, 0xff, 0xe0}; /* not %rax; jmp *%r8 */

    memcpy(place, code, sizeof(code));
    /* It is fetched through uncached pages too. */
    mmu_flush_cache(vaddr_of(place), sizeof(code));
    mmu_publish_code(vaddr_of(place), sizeof(code));
}

bool sandbox_run(const struct sandbox_registers *registers, vaddr_t user_accesses,
                 struct sandbox_step *steps, size_t count)
{
    uint64_t irq_state = cpu_irq_mask();
    struct regime inside = {*registers, world.keys, {sizeof(idt) - 1, (uintptr_t)idt}};

    world.registers.cr3 = READ_REGISTER(cr3);
    world.registers.cr0 = READ_REGISTER(cr0);
    world.registers.cr4 = READ_REGISTER(cr4);
    world.registers.efer = read_msr(MSR_EFER);
    world.registers.pat = read_msr(MSR_PAT);
    __asm__ volatile("sidt %0" : "=m"(world.idtr));
    inside.registers.cr0 |= world.registers.cr0 & ~CR0_WP;
    inside.registers.cr4 |= world.registers.cr4 & ~CR4_RIGHTS;
    inside.registers.efer |= world.registers.efer & ~EFER_NXE;
    cpu_self()->private.tss.rsp[0] = (uintptr_t)(entry_stack + COUNT_OF(entry_stack));

    unsigned interruptions =
        x86_sandbox_enter(&inside, &world, steps, steps + count, user_accesses.value);
    cpu_irq_restore(irq_state);
    return !interruptions;
}
