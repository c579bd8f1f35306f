#include "mm/lookup.h"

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

/* Left to itself, gcc takes three instructions to put the two halves into one register. */
static ALWAYS_INLINE struct mm_translation answer(uint64_t address, unsigned page_shift,
                                                  page_attrs attrs)
{
    union {
        uint64_t words[2];
        struct mm_translation translation;
    } result = {{address, (uint64_t)page_shift << 32 | attrs}};

    _Static_assert(offsetof(struct mm_translation, page_shift) == 12, "the upper half");
    return result.translation;
}

static ALWAYS_INLINE struct mm_translation
translate(const struct paging_format *format, unsigned level, uint64_t leaf, uint64_t address)
{
    uint64_t offset_mask = BIT(paging_shift(format, level)) - 1;
    uint64_t target = (leaf & format->address_mask & ~offset_mask) | (address & offset_mask);

    if (UNLIKELY(!leaf))
        return answer(0, 0, 0);
    /* A branch, on which the size is a constant, is shorter than gcc's conditional select. */
    if (__builtin_expect_with_probability((leaf & format->run_bit) != 0, false, 0.99))
        return answer(target, paging_leaf_shift(format, level, leaf), format->attrs(leaf));
    return answer(target, paging_shift(format, level), format->attrs(leaf));
}

static ALWAYS_INLINE struct mm_translation walk(const struct paging_format *format,
                                                const struct mm_space *space, uint64_t address,
                                                struct mm_trace *trace)
{
    if (UNLIKELY(address >> format->address_bits))
        return answer(0, 0, 0);

    struct grace_reader reader = grace_enter();
    const uint64_t *table = space->root;

#pragma GCC unroll 4
    for (unsigned level = format->levels - 1; level > 0; level--) {
        uint64_t entry = read_entry(format, table, level, address, trace);

        if (UNLIKELY(!format->is_table(entry))) {
            grace_leave(reader);
            return translate(format, level, entry, address);
        }
        table = identity_pointer(paddr(entry & format->address_mask));
    }
    /* Outside the loop, the longest walk gets an ending of its own with every mask a constant. */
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
