/* This build's paging formats as constants, for code that is compiled once for each of them. */
#pragma once

#if defined(PLUMB_HOST)
#include "arch/aarch64/entries.h"
#include "arch/x86_64/entries.h"
#define PAGING_FORMATS(X) X86_FORMATS(X) ARM_FORMATS(X)
#elif defined(__x86_64__)
#include "arch/x86_64/entries.h"
#define PAGING_FORMATS(X) X86_FORMATS(X)
#else
#include "arch/aarch64/entries.h"
#define PAGING_FORMATS(X) ARM_FORMATS(X)
#endif
