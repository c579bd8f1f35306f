#include "arch/x86_64/bridge.h"

#include <string.h>

#include "arch/x86_64/descriptors.h"
#include "arch/x86_64/entries.h"
#include "arch/x86_64/registers.h"

/* The trampoline, the two roots, and three lower tables for each of the two pages. */
#define PAGE_COUNT 9
#define FIVE_LEVEL_ROOT 1
#define FOUR_LEVEL_ROOT 2

struct far_pointer {
    uint32_t offset;
    uint32_t selector;
};

struct bridge_data {
    uint64_t gdt[4];
    uint16_t padding[3];
    struct x86_table_register gdtr;
    struct far_pointer to_start32, to_start64, to_flip32, to_flip64;
    const char *to_started, *to_flipped;
    uint64_t start_root;
    uint32_t start_low_root;
    uint32_t start_cr4;
};

_Static_assert(BRIDGE_DATA + offsetof(struct bridge_data, gdtr) == BRIDGE_GDTR, "");
_Static_assert(BRIDGE_DATA + offsetof(struct bridge_data, start_cr4) == BRIDGE_START_CR4, "");

/* From trampoline.S. */
extern const char x86_trampoline[], x86_trampoline_end[];
extern const char x86_start32[], x86_start64[], x86_flip32[], x86_flip64[];
extern const char x86_started[], x86_flipped[];
void x86_flip(uint64_t root, uint64_t page, uint64_t old_low_root, uint64_t new_low_root);

static uint64_t (*pages)[512];
static size_t pages_used;

static struct bridge_data *data(void)
{
    return (struct bridge_data *)((char *)pages + BRIDGE_DATA);
}

/* Read-only and executable. */
static void map_page(const void *page)
{
    uint64_t address = identity_paddr(page).value;
    uint64_t *table = pages[FOUR_LEVEL_ROOT];

    for (unsigned level = 3; level > 0; level--) {
        uint64_t *entry = &table[paging_index(&x86_4level, level, address)];

        if (!*entry)
            *entry = x86_table_entry(identity_paddr(pages[pages_used++]));
        table = identity_pointer(paddr(*entry & X86_ADDRESS));
    }
    table[paging_index(&x86_4level, 0, address)] =
        (address & X86_ADDRESS) | x86_leaf_bits(PAGE_RAM | PAGE_EXEC, 0);
}

static struct far_pointer far_pointer(const char *label, uint32_t selector)
{
    return (struct far_pointer){identity_paddr(pages).value + (label - x86_trampoline), selector};
}

uint64_t cpu_low_memory_bytes(void)
{
    return PAGE_COUNT * sizeof(*pages);
}

void cpu_use_low_memory(paddr_t base)
{
    pages = memset(identity_pointer(base), 0, cpu_low_memory_bytes());
    memcpy(pages, x86_trampoline, (size_t)(x86_trampoline_end - x86_trampoline));
    *data() = (struct bridge_data){
        .gdt = {[SELECTOR_CODE / 8] = DESCRIPTOR_CODE,
                [SELECTOR_DATA / 8] = DESCRIPTOR_DATA,
                [SELECTOR_CODE32 / 8] = DESCRIPTOR_CODE32},
        .gdtr = {sizeof(data()->gdt) - 1, (uintptr_t)data()->gdt},
        .to_start32 = far_pointer(x86_start32, SELECTOR_CODE32),
        .to_start64 = far_pointer(x86_start64, SELECTOR_CODE),
        .to_flip32 = far_pointer(x86_flip32, SELECTOR_CODE32),
        .to_flip64 = far_pointer(x86_flip64, SELECTOR_CODE),
        .to_started = x86_started,
        .to_flipped = x86_flipped,
    };
    pages[FIVE_LEVEL_ROOT][0] = x86_table_entry(identity_paddr(pages[FOUR_LEVEL_ROOT]));
    pages_used = FOUR_LEVEL_ROOT + 1;
    map_page(pages);
    map_page(x86_flipped);
}

paddr_t bridge_page(void)
{
    return identity_paddr(pages);
}

static uint64_t low_root(bool five_levels)
{
    return identity_paddr(pages[five_levels ? FIVE_LEVEL_ROOT : FOUR_LEVEL_ROOT]).value;
}

void bridge_flip_depth(uint64_t root)
{
    bool five_levels = READ_REGISTER(cr4) & CR4_LA57;

    x86_flip(root, bridge_page().value, low_root(five_levels), low_root(!five_levels));
}

void bridge_prepare_start(paddr_t root)
{
    uint64_t depth = READ_REGISTER(cr4) & CR4_LA57;

    data()->start_root = root.value;
    data()->start_low_root = low_root(depth);
    data()->start_cr4 = CR4_PAE | CR4_OSFXSR | CR4_OSXMMEXCPT | depth;
}
