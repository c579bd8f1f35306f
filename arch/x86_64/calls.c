/* Recognises a near CALL from its end (Intel SDM volume 2, chapter 2 and "CALL"). */
#include "arch/unwind/calls.h"

#include <string.h>

#define OPCODE_DIRECT 0xe8
#define DIRECT_BYTES 5

/* Prefixes come before the opcode, so they do not matter here. */
#define OPCODE_GROUP_5 0xff
#define GROUP_5_CALL 2
#define INDIRECT_MIN_BYTES 2
#define INDIRECT_MAX_BYTES 7

#define MOD_REGISTER 3
#define RM_SIB 4
#define BASE_NONE 5 /* with mod 0: a 32-bit displacement instead */

static bool is_indirect(const uint8_t *start, size_t length)
{
    static const uint8_t displacement_bytes[] = {0, 1, 4, 0};
    unsigned mod = bit_field(start[1], 7, 6);
    unsigned base = bit_field(start[1], 2, 0);
    size_t needed = INDIRECT_MIN_BYTES;

    if (start[0] != OPCODE_GROUP_5 || bit_field(start[1], 5, 3) != GROUP_5_CALL)
        return false;
    if (mod != MOD_REGISTER && base == RM_SIB) {
        if (length < ++needed)
            return false;
        base = bit_field(start[2], 2, 0);
    }
    return length == needed + (mod == 0 && base == BASE_NONE ? 4 : displacement_bytes[mod]);
}

static enum unwind_call call_before(const uint8_t *code, size_t bytes, size_t offset)
{
    if (offset >= DIRECT_BYTES && code[offset - DIRECT_BYTES] == OPCODE_DIRECT) {
        int32_t distance;

        memcpy(&distance, &code[offset - sizeof(distance)], sizeof(distance));
        if (offset + distance < bytes)
            return UNWIND_DIRECT_CALL;
    }
    for (size_t length = INDIRECT_MIN_BYTES; length <= min_u64(offset, INDIRECT_MAX_BYTES);
         length++) {
        if (is_indirect(&code[offset - length], length))
            return UNWIND_INDIRECT_CALL;
    }
    return UNWIND_NO_CALL;
}

const struct unwind_calls x86_calls = {.before = call_before, .uses_link = false};
