/* An arm64 guest on the virt board (Arm ARM, "The AArch64 Virtual Memory System Architecture"). */
#include "tools/mlx5-model/qemu/guest.h"
#include "tools/mlx5-model/qemu/stub.h"

#include <string.h>

#define ADDRESS_MASK UINT64_C(0x0000fffffffff000)
#define TTBR_MASK UINT64_C(0x0000fffffffffffe)
#define NORMAL_NON_CACHEABLE 0x44
#define DEVICE_GRE 0x0c

#define DSB_OR_DMB 0xd503309f
#define DSB_OR_DMB_MASK 0xfffff0df
#define DGH 0xd50320df
#define MSR 0xd5180000
#define MSR_MASK 0xfff80000
/* By CRn: SCTLR and HCR, TTBR and TCR, MAIR. */
#define TRANSLATION_GROUPS (1u << 1 | 1u << 2 | 1u << 10)

static enum guest_effect effect_of(const uint8_t *code, size_t bytes)
{
    uint32_t word = 0;

    if (bytes == sizeof(word))
        memcpy(&word, code, sizeof(word));
    if ((word & MSR_MASK) == MSR && TRANSLATION_GROUPS >> (word >> 12 & 15) & 1)
        return GUEST_NEW_REGIME;
    return (word & DSB_OR_DMB_MASK) == DSB_OR_DMB || word == DGH ? GUEST_FENCE : GUEST_NO_EFFECT;
}

static struct guest_regime read_regime(unsigned cpu)
{
    static const unsigned page_shifts[] = {12, 16, 14, 12};

    stub_select(cpu);
    bool at_el2 = (stub_read_register("cpsr") >> 2 & 3) == 2;
    uint64_t tcr = stub_read_register(at_el2 ? "TCR_EL2" : "TCR_EL1");
    uint64_t ttbr = stub_read_register(at_el2 ? "TTBR0_EL2" : "TTBR0_EL1");

    return (struct guest_regime){.root = ttbr & TTBR_MASK,
                                 .types = stub_read_register(at_el2 ? "MAIR_EL2" : "MAIR_EL1"),
                                 .page_shift = page_shifts[tcr >> 14 & 3],
                                 /* T0SZ counts as 16 to 39 when it is outside that range. */
                                 .address_bits = (tcr & 63) < 16   ? 48
                                                 : (tcr & 63) > 39 ? 25
                                                                   : 64 - (tcr & 63)};
}

static enum guest_entry kind_of(uint64_t entry, bool is_last_level)
{
    if ((entry & 3) == 3)
        return is_last_level ? GUEST_LEAF : GUEST_TABLE;
    return entry & 1 && !is_last_level ? GUEST_LEAF : GUEST_HOLE;
}

static bool is_combining(uint64_t leaf, bool is_last_level, uint64_t types)
{
    uint8_t type = types >> 8 * (leaf >> 2 & 7);

    (void)is_last_level;
    return type == NORMAL_NON_CACHEABLE || type == DEVICE_GRE;
}

const struct guest_architecture guest_aarch64 = {
    .target = "aarch64",
    .ram_base = 0x40000000,
    .split_from = UINT64_MAX,
    .address_mask = ADDRESS_MASK,
    .effect_of = effect_of,
    .read_regime = read_regime,
    .kind_of = kind_of,
    .is_combining = is_combining,
};
