#include "arch/x86_64/tlb_instructions.h"

#include "arch/x86_64/registers.h"

uint64_t x86_read_cr3(void)
{
    return READ_REGISTER(cr3);
}

void x86_write_cr3(uint64_t value)
{
    WRITE_REGISTER(cr3, value);
}

uint64_t x86_read_cr4(void)
{
    return READ_REGISTER(cr4);
}

void x86_write_cr4(uint64_t value)
{
    WRITE_REGISTER(cr4, value);
}

void x86_invlpg(uint64_t address)
{
    __asm__ volatile("invlpg (%0)" : : "r"(address) : "memory");
}

void x86_invpcid(uint64_t type, uint64_t pcid, uint64_t address)
{
    const struct {
        uint64_t pcid, address;
    } descriptor = {pcid, address};

    __asm__ volatile("invpcid %0, %1" : : "m"(descriptor), "r"(type) : "memory");
}

void x86_invlpgb(uint64_t rax, uint32_t ecx, uint32_t edx)
{
    /* The fence orders the stores that changed the entries before the other CPUs' new walks. */
    __asm__ volatile("mfence; invlpgb; tlbsync" : : "a"(rax), "c"(ecx), "d"(edx) : "memory");
}
