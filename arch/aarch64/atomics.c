/* Arm ARM, B2, "Synchronization and semaphores", and FEAT_LSE. This builds on the host too. */
#include "arch/atomics.h"

#include "arch/aarch64/lse.h"

/* The code has the address p, the operand and result v, the expected value e, and spares t, u. */
#define DEFINE(name, code)                                                                 \
    static uint64_t name(void *word, uint64_t operand, uint64_t expected)                  \
    {                                                                                      \
        uint64_t spare, status;                                                            \
        __asm__ volatile(                                                                  \
            ".arch_extension lse;" code                                                    \
            : [v] "+&r"(operand), [e] "+&r"(expected), [t] "=&r"(spare), [u] "=&r"(status) \
            : [p] "r"(word)                                                                \
            : "memory", "x4", "x5", "x6", "x7");                                           \
        return operand;                                                                    \
    }

/* `size` is the instruction's suffix, and `r` the start of a register of that size. */
#define FETCHING(instruction, r) instruction " " r "[v], " r "[v], [%[p]]"
#define DEFINE_WIDTH(bits, size, r)                                                    \
    DEFINE(exclusive_##bits, "1: ldxr" size " " r "[t], [%[p]]; add %[t], %[t], %[v];" \
                             "stxr" size " %w[u], " r "[t], [%[p]]; cbnz %w[u], 1b")   \
    DEFINE(ldadd_##bits, FETCHING("ldadd" size, r))                                    \
    DEFINE(ldset_##bits, FETCHING("ldset" size, r))                                    \
    DEFINE(ldclr_##bits, FETCHING("ldclr" size, r))                                    \
    DEFINE(ldeor_##bits, FETCHING("ldeor" size, r))                                    \
    DEFINE(swp_##bits, FETCHING("swp" size, r))                                        \
    DEFINE(cas_##bits, "cas" size " " r "[e], " r "[v], [%[p]]; mov %[v], %[e]")

DEFINE_WIDTH(8, "b", "%w")
DEFINE_WIDTH(16, "h", "%w")
DEFINE_WIDTH(32, "", "%w")
DEFINE_WIDTH(64, "", "%x")
DEFINE(exclusive_pair, "1: ldxp x4, x5, [%[p]]; add x4, x4, %[v]; add x5, x5, %[v];"
                       "stxp %w[u], x4, x5, [%[p]]; cbnz %w[u], 1b")
DEFINE(casp, "mov x4, %[e]; mov x5, %[e]; mov x6, %[v]; mov x7, %[v];"
             "casp x4, x5, x6, x7, [%[p]]; mov %[v], x4")

/* clang-format off */
#define FORMS_OF_WIDTH(bits)                                                               \
    {"LDXR and STXR", (bits) / 8, ATOMIC_ADDS, .apply = exclusive_##bits},                 \
    {"LDADD", (bits) / 8, ATOMIC_ADDS, ldadd_##bits, NULL, has_lse},                       \
    {"LDSET and LDCLR", (bits) / 8, ATOMIC_SETS, ldset_##bits, ldclr_##bits, has_lse},     \
    {"LDEOR", (bits) / 8, ATOMIC_SETS, ldeor_##bits, ldeor_##bits, has_lse},               \
    {"SWP", (bits) / 8, ATOMIC_SWAPS, swp_##bits, NULL, has_lse},                          \
    {"CAS", (bits) / 8, ATOMIC_COMPARES, cas_##bits, NULL, has_lse}
/* clang-format on */

const struct atomic_form atomic_forms[] = {
    FORMS_OF_WIDTH(64),
    FORMS_OF_WIDTH(32),
    FORMS_OF_WIDTH(16),
    FORMS_OF_WIDTH(8),
    {"LDXP and STXP", 16, ATOMIC_ADDS, .apply = exclusive_pair},
    {"CASP", 16, ATOMIC_COMPARES, casp, NULL, has_lse},
    {0},
};
