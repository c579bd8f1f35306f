/* The lockless lookup: one walk, compiled once for each format. */
#include "arch/formats/formats.h"
#include "mm/grace.h"
#include "mm/space.h"

static ALWAYS_INLINE uint64_t read_entry(const struct paging_format *format, const uint64_t *table,
                                         unsigned level, uint64_t address, struct mm_trace *trace)
{
    uint64_t entry = cpu_load_entry(&table[paging_index(format, level, address)]);

    if (trace)
        trace->entries[trace->count++] = entry;
    return entry;
}

static ALWAYS_INLINE struct mm_translation
translate(const struct paging_format *format, unsigned level, uint64_t leaf, uint64_t address)
{
    uint64_t offset_mask = BIT(paging_shift(format, level)) - 1;

    if (!leaf)
        return (struct mm_translation){0};
    return (struct mm_translation){
        .address = paddr((leaf & format->address_mask & ~offset_mask) | (address & offset_mask)),
        .attrs = format->attrs(leaf),
        .page_shift = paging_leaf_shift(format, level, leaf),
    };
}

static ALWAYS_INLINE struct mm_translation walk(const struct paging_format *format,
                                                const struct mm_space *space, uint64_t address,
                                                struct mm_trace *trace)
{
    if (address >> format->address_bits)
        return (struct mm_translation){0};

    struct grace_reader reader = grace_enter();
    const uint64_t *table = space->root;

#pragma GCC unroll 4
    for (unsigned level = format->levels - 1; level > 0; level--) {
        uint64_t entry = read_entry(format, table, level, address, trace);

        if (!format->is_table(entry)) {
            grace_leave(reader);
            return translate(format, level, entry, address);
        }
        table = identity_pointer(paddr(entry & format->address_mask));
    }

    uint64_t leaf = read_entry(format, table, 0, address, trace);
    grace_leave(reader);
    return translate(format, 0, leaf, address);
}

struct mm_translation mm_lookup_traced(const struct mm_space *space, vaddr_t address,
                                       struct mm_trace *trace)
{
    if (trace)
        trace->count = 0;
    return walk(space->format, space, address.value, trace);
}

static struct mm_translation lookup_any(const struct mm_space *space, vaddr_t address)
{
    return mm_lookup_traced(space, address, NULL);
}

/* With the format a constant, the same walk compiles to straight-line code. */
#define DEFINE_LOOKUP(format)                                              \
    static __attribute__((flatten)) struct mm_translation lookup_##format( \
        const struct mm_space *space, vaddr_t address)                     \
    {                                                                      \
        return walk(&(format), space, address.value, NULL);                \
    }
#define LOOKUP_POINTER(format) lookup_##format,

PAGING_FORMATS(DEFINE_LOOKUP)

mm_lookup_function *mm_lookup_for(const struct paging_format *format)
{
    /* In the order of paging_formats[], which the same list builds. */
    static mm_lookup_function *const lookups[] = {PAGING_FORMATS(LOOKUP_POINTER)};

    for (size_t i = 0; i < COUNT_OF(lookups); i++) {
        if (paging_formats[i] == format)
            return lookups[i];
    }
    return lookup_any;
}
