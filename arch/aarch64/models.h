/* Which arm64 cores have which errata. Pure. */
#pragma once

#include "arch/errata.h"

erratum_set arm_errata_of(uint64_t midr);
