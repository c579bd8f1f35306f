/* An x86-64 guest on the q35 board (Intel SDM volume 3, "Paging" and "Memory Cache Control"). */
#include "tools/mlx5-model/qemu/guest.h"
#include "tools/mlx5-model/qemu/stub.h"

#define ADDRESS_MASK UINT64_C(0x000ffffffffff000)
#define CR4_LA57 (1u << 12)
#define PAT_MSR 0x277
#define PAT_WRITE_COMBINING 1
#define RDMSR "0f32"

#define LOCK_PREFIX 0xf0
#define IRET 0xcf
#define ESCAPE 0x0f
#define MOV_TO_CR 0x22
#define WRMSR 0x30
#define CPUID 0xa2
#define FENCE_GROUP 0xae
#define FIRST_MFENCE 0xf0 /* SFENCE follows it. LFENCE, before it, drains nothing. */

static enum guest_effect effect_of(const uint8_t *code, size_t bytes)
{
    if (bytes > 1 && (code[0] & 0xf0) == 0x40) { /* REX */
        code++;
        bytes--;
    }
    if (code[0] == LOCK_PREFIX || code[0] == IRET)
        return GUEST_FENCE;
    if (bytes < 2 || code[0] != ESCAPE)
        return GUEST_NO_EFFECT;
    if (code[1] == MOV_TO_CR || code[1] == WRMSR)
        return GUEST_NEW_REGIME;
    if (code[1] == CPUID || (code[1] == FENCE_GROUP && bytes > 2 && code[2] >= FIRST_MFENCE))
        return GUEST_FENCE;
    return GUEST_NO_EFFECT;
}

/* The stub does not show the PAT, so the CPU steps over an RDMSR and is then put back. */
static uint64_t read_pat(unsigned cpu)
{
    static const char *const clobbered[] = {"rip", "rax", "rcx", "rdx"};
    uint64_t saved[sizeof(clobbered) / sizeof(*clobbered)];
    char code[] = RDMSR;

    for (size_t i = 0; i < sizeof(saved) / sizeof(*saved); i++)
        saved[i] = stub_read_register(clobbered[i]);
    stub_swap_memory(saved[0], code);
    stub_write_register("rcx", PAT_MSR);
    stub_step(cpu);
    if (stub_read_register("rip") != saved[0] + 2)
        guest_fail("CPU %u did not step over RDMSR", cpu);
    uint64_t pat = stub_read_register("rdx") << 32 | stub_read_register("rax");
    stub_swap_memory(saved[0], code);
    for (size_t i = 0; i < sizeof(saved) / sizeof(*saved); i++)
        stub_write_register(clobbered[i], saved[i]);
    return pat;
}

static struct guest_regime read_regime(unsigned cpu)
{
    struct guest_regime regime = {.page_shift = 12};

    stub_select(cpu);
    regime.root = stub_read_register("cr3") & ADDRESS_MASK;
    regime.address_bits = stub_read_register("cr4") & CR4_LA57 ? 57 : 48;
    regime.types = read_pat(cpu);
    return regime;
}

static enum guest_entry kind_of(uint64_t entry, bool is_last_level)
{
    if (!(entry & 1))
        return GUEST_HOLE;
    return is_last_level || entry >> 7 & 1 ? GUEST_LEAF : GUEST_TABLE;
}

/* Write-combining in the PAT overrides any MTRR. */
static bool is_combining(uint64_t leaf, bool is_last_level, uint64_t types)
{
    unsigned index = (leaf >> (is_last_level ? 7 : 12) & 1) << 2 | (leaf >> 3 & 3);

    return (types >> 8 * index & 7) == PAT_WRITE_COMBINING;
}

const struct guest_architecture guest_x86_64 = {
    .target = "x86_64",
    .split_from = 0xb0000000,
    .low_bytes = 0x80000000,
    .address_mask = ADDRESS_MASK,
    .effect_of = effect_of,
    .read_regime = read_regime,
    .kind_of = kind_of,
    .is_combining = is_combining,
};
