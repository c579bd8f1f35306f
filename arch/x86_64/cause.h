/* Decoding an x86-64 exception (Intel SDM volume 3, "Exception and Interrupt Reference"). Pure. */
#pragma once

#include "arch/fault.h"

#define VECTOR_NMI 2
#define VECTOR_DOUBLE_FAULT 8
#define VECTOR_PAGE_FAULT 14
#define VECTOR_MACHINE_CHECK 18

struct fault x86_decode_fault(unsigned vector, uint64_t error_code, uint64_t cr2);
void x86_describe_fault(const struct fault *fault, char *text, size_t bytes);
