/*
 * Runs the function that -DSEQUENCE names, from the image's own store.S, on the host's CPU. It
 * exits with 0 if each block was copied exactly, and dies of SIGILL if this CPU lacks an
 * instruction.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define BLOCK_BYTES 64

void SEQUENCE(void *destination, const void *source);

/* What store_block() goes by on x86-64. */
bool x86_block_is_direct = DIRECT;

int main(void)
{
    static _Alignas(BLOCK_BYTES) uint8_t source[2 * BLOCK_BYTES];
    static _Alignas(BLOCK_BYTES) uint8_t actual[3 * BLOCK_BYTES];
    uint8_t expected[sizeof(actual)] = {0};

    for (size_t i = 0; i < sizeof(source); i++)
        source[i] = (uint8_t)(i + 1);
    for (size_t skew = 0; skew < BLOCK_BYTES; skew += sizeof(uint64_t)) {
        memcpy(expected + BLOCK_BYTES, source + skew, BLOCK_BYTES);
        SEQUENCE(actual + BLOCK_BYTES, source + skew);
        if (memcmp(actual, expected, sizeof(actual)) != 0) {
            printf("wrong from a source at offset %zu\n", skew);
            return 1;
        }
    }
    return 0;
}
