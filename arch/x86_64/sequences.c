/* The x86-64 side of arch/store.h and load.h (Intel SDM volume 1, "Managing State Using XSAVE"). */
#include "arch/x86_64/sequences.h"

#include "arch/load.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/registers.h"

#define LEAF_STATE 0xd

#define FEATURES_ECX_SSE4_1 BIT(19)
#define FEATURES_ECX_XSAVE BIT(26)
#define FEATURES_ECX_AVX BIT(28)
#define MORE_EBX_AVX2 BIT(5)
#define MORE_EBX_AVX512F BIT(16)
#define MORE_ECX_MOVDIR64B BIT(28)

#define CR4_OSXSAVE BIT(18)

/* Each with all the state that it builds on. */
#define XCR0_AVX BITS(2, 0)
#define XCR0_AVX512 (XCR0_AVX | BITS(7, 5))

#define HAS_AVX 1U
#define HAS_AVX512 2U
#define HAS_MOVDIR64B 4U
#define HAS_SSE4_1 8U
#define HAS_AVX2 16U
#define IS_DETECTED 32U

store_function store_loop, store_mov, store_mov_split, store_rep_movsq, store_sse2,
    store_non_temporal, store_avx, store_avx512, store_movdir64b;

const struct store_sequence store_sequences[] = {
    {"loop", store_loop, .is_baseline = true, .is_emulable = true},
    {"mov", store_mov, .is_emulable = true},
    {"rep-movsq", store_rep_movsq, .is_emulable = true},
    {"sse2", store_sse2, .needs = 0},
    {"non-temporal", store_non_temporal, .is_non_temporal = true},
    {"avx", store_avx, .needs = HAS_AVX},
    {"avx512", store_avx512, .needs = HAS_AVX512},
    {"movdir64b", store_movdir64b, .is_single_write = true, .needs = HAS_MOVDIR64B},
};
const size_t store_sequence_count = COUNT_OF(store_sequences);
_Static_assert(COUNT_OF(store_sequences) <= STORE_MAX_SEQUENCES, "");

const struct store_sequence *const store_plain = &store_sequences[1];
const struct store_sequence store_split = {"split", store_mov_split, .is_emulable = true};

load_function load_mov, load_rep_movsb, load_rep_movsq, load_sse2, load_avx, load_avx512,
    load_stream16, load_stream32, load_stream64;
void load_begin_stream(vaddr_t source);

const struct load_sequence load_sequences[] = {
    {"mov", load_mov, &store_sequences[1], NULL, 0},
    {"rep-movsb", load_rep_movsb, &store_sequences[2], NULL, 0},
    {"rep-movsq", load_rep_movsq, &store_sequences[2], NULL, 0},
    {"sse2", load_sse2, &store_sequences[3], NULL, 0},
    {"avx", load_avx, &store_sequences[5], NULL, HAS_AVX},
    {"avx512", load_avx512, &store_sequences[6], NULL, HAS_AVX512},
    {"stream16", load_stream16, &store_sequences[4], load_begin_stream, HAS_SSE4_1},
    {"stream32", load_stream32, &store_sequences[5], load_begin_stream, HAS_SSE4_1 | HAS_AVX2},
    {"stream64", load_stream64, &store_sequences[6], load_begin_stream, HAS_SSE4_1 | HAS_AVX512},
};
const size_t load_sequence_count = COUNT_OF(load_sequences);

/* store_block() reads this. The boot CPU may set it, and any CPU that lacks MOVDIR64B clears it. */
atomic_bool x86_block_is_direct;

static unsigned detect_features(void)
{
    struct cpuid features = read_cpuid(LEAF_FEATURES);
    struct cpuid more = read_cpuid(LEAF_MORE_FEATURES);
    uint64_t state = features.ecx & FEATURES_ECX_XSAVE ? read_cpuid(LEAF_STATE).eax : 0;
    unsigned found = IS_DETECTED;

    if (features.ecx & FEATURES_ECX_AVX && (state & XCR0_AVX) == XCR0_AVX)
        found |= HAS_AVX;
    if (found & HAS_AVX && more.ebx & MORE_EBX_AVX512F && (state & XCR0_AVX512) == XCR0_AVX512)
        found |= HAS_AVX512;
    if (features.ecx & FEATURES_ECX_SSE4_1)
        found |= HAS_SSE4_1;
    if (found & HAS_AVX && more.ebx & MORE_EBX_AVX2)
        found |= HAS_AVX2;
    if (more.ecx & MORE_ECX_MOVDIR64B)
        found |= HAS_MOVDIR64B;
    return found;
}

static uint64_t read_xcr0(void)
{
    uint32_t low;
    uint32_t high;

    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (uint64_t)high << 32 | low;
}

static void write_xcr0(uint64_t value)
{
    __asm__ volatile("xsetbv"
                     :
                     : "c"(0), "a"((uint32_t)value), "d"((uint32_t)(value >> 32))
                     : "memory");
}

void x86_sequences_open(struct cpu *cpu)
{
    struct cpu_private *own = &cpu->private;

    if (!own->store_features) {
        own->store_features = detect_features();
        if (!(own->store_features & HAS_MOVDIR64B))
            x86_block_is_direct = false;
        else if (cpu->index == 0)
            x86_block_is_direct = !x86_features.hypervisor;
    }
    if (!(own->store_features & HAS_AVX))
        return;
    WRITE_REGISTER(cr4, READ_REGISTER(cr4) | CR4_OSXSAVE);
    own->firmware.xcr0 = read_xcr0();
    write_xcr0(own->firmware.xcr0 | (own->store_features & HAS_AVX512 ? XCR0_AVX512 : XCR0_AVX));
}

void x86_sequences_close(struct cpu *cpu)
{
    struct x86_firmware_state *firmware = &cpu->private.firmware;

    /* XCR0 itself is never zero. */
    if (!firmware->xcr0)
        return;
    write_xcr0(firmware->xcr0);
    firmware->xcr0 = 0;
    WRITE_REGISTER(cr4, (READ_REGISTER(cr4) & ~CR4_OSXSAVE) | (firmware->cr4 & CR4_OSXSAVE));
}

bool store_is_available(const struct store_sequence *sequence)
{
    return !(sequence->needs & ~cpu_self()->private.store_features);
}

bool load_is_available(const struct load_sequence *sequence)
{
    return !(sequence->needs & ~cpu_self()->private.store_features);
}

const struct store_sequence *store_block_sequence(void)
{
    return x86_block_is_direct ? &store_sequences[store_sequence_count - 1] : store_plain;
}
