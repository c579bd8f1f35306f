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

static ALWAYS_INLINE bool is_refused(const struct mm_guard *guard, const uint64_t *table)
{
    return guard && !guard->may_read(guard, identity_paddr(table));
}

static ALWAYS_INLINE struct mm_translation walk(const struct paging_format *format,
                                                const struct mm_space *space, uint64_t address,
                                                struct mm_trace *trace,
                                                const struct mm_guard *guard)
{
    if (address >> format->address_bits || is_refused(guard, space->root))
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
        if (is_refused(guard, table)) {
            grace_leave(reader);
            return (struct mm_translation){0};
        }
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
    return walk(space->format, space, address.value, trace, NULL);
}

/* How many entries from this one on are empty, or differ only by leading to the next page. */
static size_t count_alike(const struct paging_format *format, const uint64_t *table, unsigned level,
                          size_t index)
{
    unsigned shift = paging_shift(format, level);
    size_t end = BIT(min_u64(paging_index_bits(format), format->address_bits - shift));
    uint64_t first = table[index], step = first ? BIT(shift) : 0;
    size_t count = 1;

    while (index + count < end && table[index + count] == first + count * step &&
           !((table[index + count] ^ first) & ~format->address_mask))
        count++;
    return count;
}

struct mm_extent mm_lookup_foreign(const struct mm_space *space, vaddr_t address,
                                   const struct mm_guard *guard, struct mm_trace *trace)
{
    const struct paging_format *format = space->format;

    trace->count = 0;
    struct mm_extent result = {.target = walk(format, space, address.value, trace, guard).address};
    if (trace->count == 0)
        return (struct mm_extent){.bytes = BIT(format->address_bits) - address.value,
                                  .refused = true};

    const uint64_t *last = &trace->entries[trace->count - 1];
    unsigned level = format->levels - trace->count;
    uint64_t entry_bytes = BIT(paging_shift(format, level));
    const uint64_t *table =
        trace->count > 1 ? identity_pointer(paddr(last[-1] & format->address_mask)) : space->root;
    size_t index = paging_index(format, level, address.value);

    result.refused = level > 0 && format->is_table(*last);
    result.bytes = (result.refused ? 1 : count_alike(format, table, level, index)) * entry_bytes -
                   address.value % entry_bytes;
    return result;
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
        return walk(&(format), space, address.value, NULL, NULL);          \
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
