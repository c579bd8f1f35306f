#include "mm/check/sandbox.h"

#include <string.h>

#include "arch/mmu.h"

#define ADDRESS_TRIES 64

enum {
    LOWER_ROOT,
    UPPER_ROOT,
    EMPTY_ROOT,
    ROOT_COUNT
};

static uint64_t *table_at(const struct sandbox *sandbox, size_t index)
{
    return sandbox->tables + (index << paging_index_bits(sandbox->machine.format));
}

void sandbox_init(struct sandbox *sandbox, const struct sandbox_machine *machine, void *tables)
{
    const struct paging_format *format = machine->format;
    uint64_t slots = BIT(format->address_bits - paging_shift(format, format->levels - 1));

    *sandbox =
        (struct sandbox){*machine, tlb_features(), .tables = tables, .tables_used = ROOT_COUNT};
    sandbox->setup =
        (struct tlb_setup){format, identity_paddr(machine->world_root),
                           .empty_root = identity_paddr(table_at(sandbox, EMPTY_ROOT))};
    sandbox->space.root = identity_paddr(table_at(sandbox, LOWER_ROOT));
    sandbox->space.upper_root = identity_paddr(table_at(sandbox, UPPER_ROOT));
    memcpy(table_at(sandbox, LOWER_ROOT), machine->world_root, slots * sizeof(uint64_t));
}

void sandbox_clear(struct sandbox *sandbox)
{
    for (size_t i = 0; i < sandbox->write_count; i++) {
        /* Whole entries, as a walker may be reading them. */
        volatile uint64_t *entries = sandbox->writes[i].first;

        for (size_t j = 0; j < sandbox->writes[i].count; j++)
            entries[j] = 0;
    }
    sandbox->write_count = 0;
    sandbox->tables_used = ROOT_COUNT;
}

void sandbox_enter(void *sandbox)
{
    tlb_enter(&((struct sandbox *)sandbox)->setup);
    tlb_switch(&((struct sandbox *)sandbox)->space);
}

void sandbox_leave(void *sandbox)
{
    (void)sandbox;
    tlb_leave();
}

static uint64_t half_mask(const struct sandbox *sandbox)
{
    return BIT(sandbox->machine.format->address_bits) - 1;
}

vaddr_t sandbox_address(const struct sandbox *sandbox, bool upper, uint64_t bits)
{
    return vaddr(upper ? bits | ~half_mask(sandbox) : bits & half_mask(sandbox));
}

bool sandbox_is_free(const struct sandbox *sandbox, vaddr_t address)
{
    const struct paging_format *format = sandbox->machine.format;

    if (address.value > half_mask(sandbox))
        return sandbox->features.has_upper_half && ~address.value <= half_mask(sandbox);
    return !sandbox->machine.world_root[paging_index(format, format->levels - 1, address.value)];
}

vaddr_t sandbox_random_address(const struct sandbox *sandbox, bool upper, uint64_t alignment)
{
    vaddr_t address = {0};

    for (unsigned i = 0; i < ADDRESS_TRIES && (!i || !sandbox_is_free(sandbox, address)); i++)
        address = sandbox_address(sandbox, upper,
                                  align_down(random_next(sandbox->machine.random), alignment));
    return address;
}

static bool will_write(struct sandbox *sandbox, uint64_t *first, size_t count)
{
    if (sandbox->write_count == SANDBOX_MAX_WRITES)
        return false;
    sandbox->writes[sandbox->write_count].first = first;
    sandbox->writes[sandbox->write_count++].count = count;
    return true;
}

static uint64_t *take_table(struct sandbox *sandbox)
{
    return sandbox->tables_used < SANDBOX_TABLES ? table_at(sandbox, sandbox->tables_used++) : NULL;
}

/* The table below an entry, which is made if the entry is empty. NULL if it is a leaf. */
static uint64_t *descend(struct sandbox *sandbox, uint64_t *entry)
{
    const struct paging_format *format = sandbox->machine.format;

    if (!*entry) {
        uint64_t *table = take_table(sandbox);

        if (!table || !will_write(sandbox, entry, 1))
            return NULL;
        *(volatile uint64_t *)entry = format->table_entry(identity_paddr(table));
    }
    return format->is_table(*entry) ? identity_pointer(paddr(*entry & format->address_mask)) : NULL;
}

uint64_t *sandbox_entries(struct sandbox *sandbox, vaddr_t address, unsigned level, size_t count)
{
    const struct paging_format *format = sandbox->machine.format;
    bool own_root = address.value >> 63 && sandbox->features.has_upper_root;
    uint64_t bits = own_root ? address.value & half_mask(sandbox) : address.value;
    uint64_t *table = table_at(sandbox, own_root ? UPPER_ROOT : LOWER_ROOT);

    if (!sandbox_is_free(sandbox, address))
        return NULL;
    for (unsigned at = format->levels - 1; at > level && table; at--)
        table = descend(sandbox, &table[paging_index(format, at, bits)]);
    if (!table)
        return NULL;

    uint64_t *first = &table[paging_index(format, level, bits)];
    for (size_t i = 0; i < count; i++) {
        if (first[i])
            return NULL;
    }
    return will_write(sandbox, first, count) ? first : NULL;
}

uint64_t sandbox_chain(struct sandbox *sandbox, vaddr_t address, unsigned level, uint64_t leaf)
{
    const struct paging_format *format = sandbox->machine.format;
    uint64_t entry = leaf;

    for (unsigned at = 0; at < level; at++) {
        uint64_t *table = take_table(sandbox);
        size_t index = paging_index(format, at, address.value);

        if (!table || !will_write(sandbox, &table[index], 1))
            return 0;
        table[index] = entry;
        entry = format->table_entry(identity_paddr(table));
    }
    return entry;
}

enum page_type sandbox_type(const struct sandbox *sandbox, paddr_t frame, uint64_t bytes)
{
    struct phys_range page = {paddr(align_down(frame.value, bytes)), bytes};

    return bytes <= SPREAD_FRAME_BYTES || sandbox->machine.may_be_cached(page) ? PAGE_RAM
                                                                               : PAGE_STRICT;
}

uint64_t sandbox_leaf(const struct sandbox *sandbox, paddr_t frame, unsigned level,
                      page_attrs attrs, bool global)
{
    const struct paging_format *format = sandbox->machine.format;

    return align_down(frame.value, BIT(paging_shift(format, level))) |
           format->leaf_bits(attrs, level) |
           (global ? sandbox->features.global_bits : sandbox->features.local_bits);
}

unsigned sandbox_top_leaf_level(const struct sandbox *sandbox)
{
    unsigned level = sandbox->machine.format->top_leaf_level;

    while (BIT(paging_shift(sandbox->machine.format, level)) > mmu_largest_page_bytes())
        level--;
    return level;
}

const char *use_name(enum tlb_use use)
{
    static const char *const names[] = {
        [TLB_READ] = "a read",
        [TLB_WRITE] = "a write",
        [TLB_FETCH] = "an instruction fetch",
        [TLB_USER_READ] = "a read of a user page",
    };

    return names[use];
}

void finding_set(struct finding *finding, enum finding_grade grade, const struct fault *fault,
                 const char *format, ...)
{
    va_list arguments;

    if (grade <= finding->grade)
        return;
    *finding = (struct finding){.grade = grade, .has_fault = fault != NULL};
    if (fault)
        finding->fault = *fault;
    va_start(arguments, format);
    message_vadd(&finding->text, format, arguments);
    va_end(arguments);
}
