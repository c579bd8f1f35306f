/* The instructions behind arch/tlb.h. On the host a model of the TLB defines them. */
#pragma once

#include "arch/lib/base.h"

uint64_t x86_read_cr3(void);
void x86_write_cr3(uint64_t value);
uint64_t x86_read_cr4(void);
void x86_write_cr4(uint64_t value);
void x86_invlpg(uint64_t address);
void x86_invpcid(uint64_t type, uint64_t pcid, uint64_t address);

/* INVLPGB with these registers, then TLBSYNC, which waits for it. */
void x86_invlpgb(uint64_t rax, uint32_t ecx, uint32_t edx);
