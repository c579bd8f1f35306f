#include "arch/common/unaligned.h"

#include "arch/io.h"

uint64_t unaligned_load(vaddr_t source, size_t bytes)
{
    return bytes == 2   ? mmio_read16(source)
           : bytes == 4 ? mmio_read32(source)
                        : mmio_read64(source);
}

static void copy_vector(uintptr_t destination, uintptr_t source)
{
    __asm__ volatile("movdqu (%1), %%xmm0; movdqu %%xmm0, (%0)"
                     :
                     : "r"(destination), "r"(source)
                     : "xmm0", "memory");
}

static void write_vector(vaddr_t destination, const void *source, size_t bytes)
{
    (void)bytes;
    copy_vector(destination.value, (uintptr_t)source);
}

static void read_vector(void *destination, vaddr_t source, size_t bytes)
{
    (void)bytes;
    copy_vector((uintptr_t)destination, source.value);
}

static void write_string(vaddr_t destination, const void *source, size_t bytes)
{
    __asm__ volatile("rep movsb" : "+D"(destination.value), "+S"(source), "+c"(bytes) : : "memory");
}

static void read_string(void *destination, vaddr_t source, size_t bytes)
{
    __asm__ volatile("rep movsb" : "+D"(destination), "+S"(source.value), "+c"(bytes) : : "memory");
}

static void fill_string(vaddr_t destination, const void *source, size_t bytes)
{
    __asm__ volatile("rep stosb"
                     : "+D"(destination.value), "+c"(bytes)
                     : "a"(*(const uint8_t *)source)
                     : "memory");
}

bool unaligned_is_allowed(enum page_type type)
{
    (void)type;
    return true;
}

size_t unaligned_own_forms(struct unaligned_form *forms)
{
    forms[0] =
        (struct unaligned_form){"MOVDQU", 16, UNALIGNED_COPIES, false, write_vector, read_vector};
    forms[1] =
        (struct unaligned_form){"REP MOVSB", 0, UNALIGNED_COPIES, true, write_string, read_string};
    forms[2] = (struct unaligned_form){"REP STOSB", 0, UNALIGNED_FILLS, true, fill_string, NULL};
    return 3;
}
