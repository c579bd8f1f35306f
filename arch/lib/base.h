/* Address types and arithmetic that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define TIB (UINT64_C(1) << 40)

#define US_PER_SECOND UINT64_C(1000000)

#define BIT(n) (UINT64_C(1) << (n))
#define BITS(high, low) ((~UINT64_C(0) >> (63 - (high))) & (~UINT64_C(0) << (low)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

/* Distinct types, so that mixing a physical and a virtual address fails to compile. */
typedef struct {
    uint64_t value;
} paddr_t;

typedef struct {
    uint64_t value;
} vaddr_t;

static inline paddr_t paddr(uint64_t value)
{
    return (paddr_t){value};
}

static inline vaddr_t vaddr(uint64_t value)
{
    return (vaddr_t){value};
}

static inline paddr_t paddr_add(paddr_t base, uint64_t bytes)
{
    return paddr(base.value + bytes);
}

static inline vaddr_t vaddr_add(vaddr_t base, uint64_t bytes)
{
    return vaddr(base.value + bytes);
}

static inline vaddr_t vaddr_of(const volatile void *pointer)
{
    return vaddr((uintptr_t)pointer);
}

static inline void *vaddr_pointer(vaddr_t address)
{
    return (void *)(uintptr_t)address.value;
}

/* RAM and device registers are identity-mapped, in firmware's tables and in Plumb's. */
static inline paddr_t identity_paddr(const volatile void *pointer)
{
    return paddr((uintptr_t)pointer);
}

static inline void *identity_pointer(paddr_t address)
{
    return (void *)(uintptr_t)address.value;
}

struct phys_range {
    paddr_t base;
    uint64_t bytes;
};

static inline uint64_t phys_range_end(struct phys_range range)
{
    return range.base.value + range.bytes;
}

static inline bool phys_range_overlaps(struct phys_range a, struct phys_range b)
{
    return a.bytes && b.bytes && a.base.value < phys_range_end(b) &&
           b.base.value < phys_range_end(a);
}

/* Alignments are powers of two. */
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}

static inline bool is_aligned(uint64_t value, uint64_t alignment)
{
    return (value & (alignment - 1)) == 0;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline unsigned bits_to_hold(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static inline uint64_t bit_field(uint64_t value, unsigned high, unsigned low)
{
    return (value & BITS(high, low)) >> low;
}
