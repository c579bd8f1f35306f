/* The operand of a TLBI instruction (Arm ARM, "TLBI VAE1" and "TLBI RVAE1"). Pure. */
#pragma once

#include "arch/tlb.h"

#define ARM_ASID_SHIFT 48

static inline uint64_t arm_tlbi_operand(const struct tlb_form *form,
                                        const struct tlb_request *request, unsigned page_shift)
{
    uint64_t asid = form->reach == TLB_NAMED_TAG ? (uint64_t)request->tag << ARM_ASID_SHIFT : 0;
    uint64_t granule = (page_shift - 10) / 2; /* 1, 2 and 3 for 4, 16 and 64 KiB */
    uint64_t level = form->hinted ? 3 - request->level : 0;

    if (form->extent == TLB_WHOLE)
        return asid;
    if (form->extent == TLB_ADDRESS)
        return asid | (form->hinted ? granule << 2 | level : 0) << 44 |
               bit_field(request->address.value, 55, 12);

    uint64_t scale = 0;
    while (request->pages >> (5 * scale + 1) > 32)
        scale++;
    return asid | granule << 46 | scale << 44 | ((request->pages >> (5 * scale + 1)) - 1) << 39 |
           level << 37 | bit_field(request->address.value, page_shift + 36, page_shift);
}
