/* Decoding an arm64 exception from its syndrome (Arm ARM, "ESR_ELx"). Pure. */
#pragma once

#include "arch/fault.h"

/* An entry's place within each group of four in the vector table. */
enum arm_vector {
    ARM_VECTOR_SYNCHRONOUS,
    ARM_VECTOR_IRQ,
    ARM_VECTOR_FIQ,
    ARM_VECTOR_SERROR,
};

struct fault arm_decode_fault(enum arm_vector vector, uint64_t esr, uint64_t far);
void arm_describe_fault(const struct fault *fault, char *text, size_t bytes);
