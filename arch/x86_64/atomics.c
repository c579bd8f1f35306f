/* Intel SDM volume 3, "Locked Atomic Operations". This builds on the host too. */
#include "arch/atomics.h"

#include <cpuid.h>

/* The code has the word w, the operand and result v, and the expected value e. */
#define DEFINE(name, type, code)                                                          \
    static uint64_t name(void *word, uint64_t operand, uint64_t expected)                 \
    {                                                                                     \
        type value = (type)operand, compared = (type)expected;                            \
        __asm__ volatile(code                                                             \
                         : [w] "+m"(*(type *)word), [v] "+&q"(value), [e] "+&a"(compared) \
                         :                                                                \
                         : "memory", "cc");                                               \
        return value;                                                                     \
    }

#define DEFINE_WIDTH(bits)                                              \
    DEFINE(add_##bits, uint##bits##_t, "lock add %[v], %[w]")           \
    DEFINE(sub_##bits, uint##bits##_t, "neg %[v]; lock sub %[v], %[w]") \
    DEFINE(xadd_##bits, uint##bits##_t, "lock xadd %[v], %[w]")         \
    DEFINE(or_##bits, uint##bits##_t, "lock or %[v], %[w]")             \
    DEFINE(and_##bits, uint##bits##_t, "not %[v]; lock and %[v], %[w]") \
    DEFINE(xor_##bits, uint##bits##_t, "lock xor %[v], %[w]")           \
    DEFINE(xchg_##bits, uint##bits##_t, "xchg %[v], %[w]")              \
    DEFINE(cmpxchg_##bits, uint##bits##_t, "lock cmpxchg %[v], %[w]; mov %[e], %[v]")

DEFINE_WIDTH(8)
DEFINE_WIDTH(16)
DEFINE_WIDTH(32)
DEFINE_WIDTH(64)
DEFINE(bts, uint64_t, "bsf %[v], %[v]; lock bts %[v], %[w]")
DEFINE(btr, uint64_t, "bsf %[v], %[v]; lock btr %[v], %[w]")
DEFINE(btc, uint64_t, "bsf %[v], %[v]; lock btc %[v], %[w]")
DEFINE(inc, uint64_t, "1: lock incq %[w]; dec %[v]; jnz 1b")
DEFINE(dec, uint64_t, "inc %[v]; lock add %[v], %[w]; lock decq %[w]")

static uint64_t cmpxchg16b(void *word, uint64_t operand, uint64_t expected)
{
    uint64_t low = expected, high = expected;

    __asm__ volatile("lock cmpxchg16b (%[word])"
                     : "+a"(low), "+d"(high)
                     : [word] "r"(word), "b"(operand), "c"(operand)
                     : "memory", "cc");
    return low;
}

static bool has_cmpxchg16b(void)
{
    unsigned eax, ebx, ecx, edx;

    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_CMPXCHG16B);
}

/* clang-format off */
#define FORMS_OF_WIDTH(bits)                                                   \
    {"LOCK ADD", (bits) / 8, ATOMIC_ADDS, .apply = add_##bits},                \
    {"LOCK SUB", (bits) / 8, ATOMIC_ADDS, .apply = sub_##bits},                \
    {"LOCK XADD", (bits) / 8, ATOMIC_ADDS, .apply = xadd_##bits},              \
    {"LOCK OR and AND", (bits) / 8, ATOMIC_SETS, or_##bits, .clear = and_##bits}, \
    {"LOCK XOR", (bits) / 8, ATOMIC_SETS, xor_##bits, .clear = xor_##bits},    \
    {"XCHG", (bits) / 8, ATOMIC_SWAPS, .apply = xchg_##bits},                  \
    {"LOCK CMPXCHG", (bits) / 8, ATOMIC_COMPARES, .apply = cmpxchg_##bits}
/* clang-format on */

const struct atomic_form atomic_forms[] = {
    FORMS_OF_WIDTH(64),
    FORMS_OF_WIDTH(32),
    FORMS_OF_WIDTH(16),
    FORMS_OF_WIDTH(8),
    {"LOCK INC", 8, ATOMIC_ADDS, .apply = inc},
    {"LOCK DEC", 8, ATOMIC_ADDS, .apply = dec},
    {"LOCK BTS and BTR", 8, ATOMIC_SETS, bts, .clear = btr},
    {"LOCK BTC", 8, ATOMIC_SETS, btc, .clear = btc},
    {"LOCK CMPXCHG16B", 16, ATOMIC_COMPARES, cmpxchg16b, .is_available = has_cmpxchg16b},
    {0},
};
