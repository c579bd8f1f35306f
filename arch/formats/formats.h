/* This build's paging formats as constants, for code that is compiled once for each of them. */
#pragma once

#if defined(PLUMB_HOST)
#include "arch/formats/aarch64.h"
#include "arch/formats/x86_64.h"
#define PAGING_FORMATS(X) X86_FORMATS(X) ARM_FORMATS(X)
#elif defined(__x86_64__)
#include "arch/formats/x86_64.h"
#define PAGING_FORMATS(X) X86_FORMATS(X)
#else
#include "arch/formats/aarch64.h"
#define PAGING_FORMATS(X) ARM_FORMATS(X)
#endif
