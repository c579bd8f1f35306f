#include "arch/common/unaligned.h"

#include "arch/aarch64/registers.h"

#define DCZID_PROHIBITED BIT(4)

/* Never LDAR, which some cores' registers need: it takes an alignment fault on any memory. */
uint64_t unaligned_load(vaddr_t source, size_t bytes)
{
    uint64_t value;

    if (bytes == 2)
        __asm__ volatile("ldrh %w0, [%1]" : "=r"(value) : "r"(source.value) : "memory");
    else if (bytes == 4)
        __asm__ volatile("ldr %w0, [%1]" : "=r"(value) : "r"(source.value) : "memory");
    else
        __asm__ volatile("ldr %x0, [%1]" : "=r"(value) : "r"(source.value) : "memory");
    return value;
}

static void copy(uintptr_t destination, uintptr_t source, size_t bytes)
{
    if (bytes == 16)
        __asm__ volatile("ldp x9, x10, [%1]; stp x9, x10, [%0]"
                         :
                         : "r"(destination), "r"(source)
                         : "x9", "x10", "memory");
    else
        __asm__ volatile("ldp q0, q1, [%1]; stp q0, q1, [%0]"
                         :
                         : "r"(destination), "r"(source)
                         : "v0", "v1", "memory");
}

static void write_pair(vaddr_t destination, const void *source, size_t bytes)
{
    copy(destination.value, (uintptr_t)source, bytes);
}

static void read_pair(void *destination, vaddr_t source, size_t bytes)
{
    copy((uintptr_t)destination, source.value, bytes);
}

static void zero_block(vaddr_t destination, const void *source, size_t bytes)
{
    (void)source;
    (void)bytes;
    __asm__ volatile("dc zva, %0" : : "r"(destination.value) : "memory");
}

/* On Device memory an unaligned access and DC ZVA take an alignment fault. */
bool unaligned_is_allowed(enum page_type type)
{
    return type == PAGE_RAM || type == PAGE_WC;
}

size_t unaligned_own_forms(struct unaligned_form *forms)
{
    uint64_t zeroing = READ_REGISTER(dczid_el0);

    forms[0] = (struct unaligned_form){
        "pairs of X registers", 16, UNALIGNED_COPIES, false, write_pair, read_pair};
    forms[1] = (struct unaligned_form){
        "pairs of Q registers", 32, UNALIGNED_COPIES, false, write_pair, read_pair};
    forms[2] = (struct unaligned_form){
        "DC ZVA", 4U << bit_field(zeroing, 3, 0), UNALIGNED_ZEROES, false, zero_block, NULL};
    return zeroing & DCZID_PROHIBITED ? 2 : 3;
}
