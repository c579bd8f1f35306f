/*
 * The arm64 side of arch/store.h and load.h. ST64B has no enable for Plumb to set: SCTLR_ELx.EnALS
 * and HCRX_EL2.EnALS govern only lower levels. If a hypervisor has left it off, store_probe() finds
 * out.
 */
#include "arch/aarch64/registers.h"
#include "arch/load.h"

#define HAS_LS64 1U

store_function store_loop, store_str, store_str_split, store_stp, store_st1, store_st64b;

const struct store_sequence store_sequences[] = {
    {"loop", store_loop, .is_baseline = true, .is_emulable = true},
    {"str", store_str, .is_emulable = true},
    {"stp", store_stp, .needs = 0},
    {"st1", store_st1, .needs = 0},
    {"st64b", store_st64b, .is_single_write = true, .needs = HAS_LS64},
};
const size_t store_sequence_count = COUNT_OF(store_sequences);
_Static_assert(COUNT_OF(store_sequences) <= STORE_MAX_SEQUENCES, "");

const struct store_sequence *const store_plain = &store_sequences[1];
const struct store_sequence store_split = {"split", store_str_split, .is_emulable = true};

load_function load_ldr, load_ldp, load_ld1, load_ldnp;
void load_begin_stream(vaddr_t source);

const struct load_sequence load_sequences[] = {
    {"ldr", load_ldr, &store_sequences[1], NULL, 0},
    {"ldp", load_ldp, &store_sequences[2], NULL, 0},
    {"ld1", load_ld1, &store_sequences[3], NULL, 0},
    {"ldnp", load_ldnp, &store_sequences[2], load_begin_stream, 0},
};
const size_t load_sequence_count = COUNT_OF(load_sequences);

bool load_is_available(const struct load_sequence *sequence)
{
    return !sequence->needs;
}

bool store_is_available(const struct store_sequence *sequence)
{
    return !(sequence->needs & HAS_LS64) || bit_field(READ_REGISTER(id_aa64isar1_el1), 63, 60);
}

const struct store_sequence *store_block_sequence(void)
{
    return arm_at_el2() ? &store_sequences[3] : store_plain;
}
