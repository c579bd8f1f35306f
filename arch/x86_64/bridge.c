#include "arch/x86_64/bridge.h"

#include <string.h>

#include "arch/clock.h"
#include "arch/formats/x86_64.h"
#include "arch/x86_64/cause.h"
#include "arch/x86_64/descriptors.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/registers.h"

/* The trampoline, the IDT, two roots, up to five tables to map them, and three for the image. */
#define PAGE_COUNT 12
#define IDT_PAGE 1
#define FIVE_LEVEL_ROOT 2
#define FOUR_LEVEL_ROOT 3

#define TURN_LIMIT_US 1000000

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
    struct x86_table_register idtr;
    struct x86_table_register parked_idtr;
    _Alignas(16) uint64_t parked_idt[VECTOR_MACHINE_CHECK + 1][2];
};

_Static_assert(BRIDGE_DATA + offsetof(struct bridge_data, gdtr) == BRIDGE_GDTR, "");
_Static_assert(BRIDGE_DATA + offsetof(struct bridge_data, start_cr4) == BRIDGE_START_CR4, "");
_Static_assert(BRIDGE_DATA + offsetof(struct bridge_data, idtr) == BRIDGE_IDTR, "");
_Static_assert(BRIDGE_DATA + offsetof(struct bridge_data, parked_idtr) == BRIDGE_PARKED_IDTR, "");

/* From trampoline.S. */
extern const char x86_trampoline[], x86_trampoline_end[];
extern const char x86_start32[], x86_start64[], x86_flip32[], x86_flip64[];
extern const char x86_started[], x86_flipped[];
extern const char x86_note_nmi32[], x86_note_nmi64[], x86_note_check32[], x86_note_check64[];
extern const char x86_parked[], x86_parked_check[];
_Noreturn void x86_park(uint64_t low_root, uint64_t page, uint64_t more_cr4);
void x86_flip(uint64_t root, uint64_t page, uint64_t old_low_root, uint64_t new_low_root);

static uint64_t (*pages)[512];
static size_t pages_used;

static struct bridge_data *data(void)
{
    return (struct bridge_data *)((char *)pages + BRIDGE_DATA);
}

static void map_page(const void *page, page_attrs permission)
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
        (address & X86_ADDRESS) | x86_leaf_bits(PAGE_RAM | permission, 0);
}

static struct far_pointer far_pointer(const char *label, uint32_t selector)
{
    return (struct far_pointer){identity_paddr(pages).value + (label - x86_trampoline), selector};
}

/* Gates are 8 bytes with paging off and 16 with it on, so one IDT can hold both kinds. */
static void add_gates(size_t vector, const char *handler32, const char *handler64)
{
    uint64_t *idt = pages[IDT_PAGE];
    struct far_pointer low = far_pointer(handler32, SELECTOR_CODE32);

    idt[vector] = x86_gate(low.selector, low.offset);
    idt[2 * vector] = x86_gate(SELECTOR_CODE, (uintptr_t)handler64);
    idt[2 * vector + 1] = (uintptr_t)handler64 >> 32;
}

static void add_parked_gate(size_t vector, const char *handler)
{
    data()->parked_idt[vector][0] = x86_gate(SELECTOR_CODE, (uintptr_t)handler);
    data()->parked_idt[vector][1] = (uintptr_t)handler >> 32;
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
        .idtr = {16 * (VECTOR_MACHINE_CHECK + 1) - 1, (uintptr_t)pages[IDT_PAGE]},
        .parked_idtr = {sizeof(data()->parked_idt) - 1, (uintptr_t)data()->parked_idt},
    };
    add_parked_gate(VECTOR_NMI, x86_parked);
    add_parked_gate(VECTOR_MACHINE_CHECK, x86_parked_check);
    add_gates(VECTOR_NMI, x86_note_nmi32, x86_note_nmi64);
    add_gates(VECTOR_MACHINE_CHECK, x86_note_check32, x86_note_check64);
    pages[FIVE_LEVEL_ROOT][0] = x86_table_entry(identity_paddr(pages[FOUR_LEVEL_ROOT]));
    pages_used = FOUR_LEVEL_ROOT + 1;
    map_page(pages, PAGE_EXEC);
    map_page(pages[IDT_PAGE], PAGE_WRITE);
    map_page(x86_flipped, PAGE_EXEC);
}

paddr_t bridge_page(void)
{
    return identity_paddr(pages);
}

static uint64_t low_root(bool five_levels)
{
    return identity_paddr(pages[five_levels ? FIVE_LEVEL_ROOT : FOUR_LEVEL_ROOT]).value;
}

void bridge_flip_depth(struct cpu *cpu, uint64_t root)
{
    static atomic_bool taken;
    bool five_levels = READ_REGISTER(cr4) & CR4_LA57;
    volatile uint8_t *saw = (volatile uint8_t *)pages[IDT_PAGE];

    /* CPUs take turns with the stack and flags. Only an NMI uses those, so a timeout is ignored. */
    POLL_SPINNING (deadline_in_us(TURN_LIMIT_US)) {
        if (!atomic_exchange(&taken, true))
            break;
    }
    saw[BRIDGE_SAW_NMI] = saw[BRIDGE_SAW_MACHINE_CHECK] = false;
    x86_flip(root, bridge_page().value, low_root(five_levels), low_root(!five_levels));
    /* Reloads every descriptor table: 32-bit mode may lose the upper halves of their addresses. */
    x86_load_descriptors(cpu);

    bool nmi = saw[BRIDGE_SAW_NMI];
    bool machine_check = saw[BRIDGE_SAW_MACHINE_CHECK];
    taken = false;
    if (machine_check)
        __asm__ volatile("int %0" : : "i"(VECTOR_MACHINE_CHECK) : "memory");
    if (nmi)
        __asm__ volatile("int %0" : : "i"(VECTOR_NMI) : "memory");
}

void bridge_prepare_start(paddr_t root)
{
    uint64_t depth = READ_REGISTER(cr4) & CR4_LA57;

    data()->start_root = root.value;
    data()->start_low_root = low_root(depth);
    data()->start_cr4 = CR4_PAE | CR4_OSFXSR | CR4_OSXMMEXCPT | depth;
}

static atomic_uint *parking_count(void)
{
    return (atomic_uint *)((char *)pages + BRIDGE_PARKING);
}

void bridge_park(struct cpu *cpu)
{
    /* x86_park() takes this back once it has left the old tables, and cannot reach `cpu` then. */
    ++*parking_count();
    cpu->private.is_parking = true;
    x86_park(low_root(READ_REGISTER(cr4) & CR4_LA57), bridge_page().value,
             x86_features.cr4 & CR4_MCE);
}

bool bridge_take_parked(struct cpu *cpu)
{
    if (!cpu->private.is_parking || *parking_count())
        return false;
    cpu->private.is_parking = false;
    return true;
}
