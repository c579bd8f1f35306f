/* The time-stamp counter. */
#include "arch/clock.h"

uint64_t clock_ticks(void)
{
    uint32_t low;
    uint32_t high;

    /* The fences keep the read from moving past the instructions on either side. */
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

/* CPUID has a leaf for the rate, but many CPUs and hypervisors leave it empty or nominal. */
uint64_t clock_stated_hz(void)
{
    return 0;
}
