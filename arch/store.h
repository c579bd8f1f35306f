/*
 * Ways to write one 64-byte block to a device. Whether the block leaves the CPU as one write
 * depends on the instructions, so each way is in assembly and has a name.
 *
 * The destination is aligned to 64 bytes and the source, in RAM, to 8. None of them orders
 * anything. A driver writes:
 *
 *     store_barrier_before();
 *     store_block(destination, source);
 *     store_barrier_after();
 *
 * Both barriers come from arch/io.h.
 */
#pragma once

#include "arch/fault.h"
#include "arch/io.h"

#define STORE_BLOCK_BYTES 64
#define STORE_BLOCK_WORDS (STORE_BLOCK_BYTES / sizeof(uint64_t))
#define STORE_MAX_SEQUENCES 8

typedef void store_function(vaddr_t destination, const void *source);

struct store_sequence {
    const char *name;
    store_function *store;
    bool is_baseline;     /* loads and stores alternate, as in a compiled loop */
    bool is_single_write; /* by definition, so it shows nothing about the memory type */
    bool is_non_temporal; /* it uses a combining buffer even for RAM */
    bool is_emulable;     /* by every hypervisor, should the destination trap */
    unsigned needs;       /* CPU features, in the architecture's own bits */
};

/* All of this architecture's, the baseline first and the emulable ones before the rest. */
extern const struct store_sequence store_sequences[];
extern const size_t store_sequence_count;

/* Whether the running CPU has it, in Plumb's world. Another CPU may differ. */
bool store_is_available(const struct store_sequence *sequence);

/* From "NAME,...": bit n stands for store_sequences[n]. ERR_MALFORMED leaves the set as it was. */
MUST_CHECK enum error store_parse_names(const char *text, unsigned *set);

/* The one of store_sequences[] that loads everything and then makes eight 8-byte stores. */
extern const struct store_sequence *const store_plain;

/* A negative control: the same with a fence after the fourth store, so it never makes one write. */
extern const struct store_sequence store_split;

/*
 * The copy for drivers: the best sequence that cannot trap, on any CPU that is in Plumb's world.
 * Handlers may use it too. They may use no other, as exception entry saves no wide vector state.
 */
void store_block(vaddr_t destination, const void *source);

/* The sequence whose instructions store_block() runs at present. */
const struct store_sequence *store_block_sequence(void);

/* Writes one block. ERR_FAULT, with the cause, if the CPU, a hypervisor or the target refuses. */
MUST_CHECK enum error store_probe(const struct store_sequence *sequence, vaddr_t destination,
                                  const void *source, struct fault *fault);
