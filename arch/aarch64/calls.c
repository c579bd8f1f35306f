/* Recognises a branch with link (Arm ARM, C6.2: BL, BLR and BLRAA). */
#include "arch/unwind/calls.h"

#include <string.h>

#define BL_MASK 0xfc000000
#define BL 0x94000000
#define BLR_MASK 0xfffffc1f
#define BLR 0xd63f0000
#define BLRA_MASK 0xfefff800 /* either key, with or without a modifier */
#define BLRA 0xd63f0800

static enum unwind_call call_before(const uint8_t *code, size_t bytes, size_t offset)
{
    uint32_t instruction;

    if (offset < sizeof(instruction) || !is_aligned(offset, sizeof(instruction)))
        return UNWIND_NO_CALL;
    offset -= sizeof(instruction);
    memcpy(&instruction, &code[offset], sizeof(instruction));

    if ((instruction & BL_MASK) == BL) {
        /* 26 signed bits, which count instructions. */
        int32_t distance = (int32_t)(instruction << 6) / 16;

        return offset + distance < bytes ? UNWIND_DIRECT_CALL : UNWIND_NO_CALL;
    }
    if ((instruction & BLR_MASK) == BLR || (instruction & BLRA_MASK) == BLRA)
        return UNWIND_INDIRECT_CALL;
    return UNWIND_NO_CALL;
}

const struct unwind_calls arm_calls = {.before = call_before, .uses_link = true};
