#include "mm/check/addresses.h"

#include <inttypes.h>

#include "arch/io.h"
#include "arch/mmu.h"

#define WORD_BYTES sizeof(uint64_t)
#define LAST_WORD (SPREAD_FRAME_BYTES - WORD_BYTES)
#define MAX_WORDS 32

/* The bits that all of a set of addresses have set, and that any has. */
struct common_bits {
    uint64_t all;
    uint64_t any;
};

struct walk {
    struct sandbox *sandbox;
    struct finding *finding;
    uint64_t bytes;
    struct short_text size;
    bool upper;
    unsigned level;
    uint64_t key;
    uint64_t tried;

    /* The one page that is mapped. */
    vaddr_t page;
    paddr_t target;
    enum page_type type;

    struct common_bits right, wrong; /* physical addresses, by how their reads came back */
};

/* What a word holds. Its address can be had back from that. */
static uint64_t tag_of(const struct walk *walk, paddr_t word)
{
    return random_mix(word.value ^ walk->key);
}

static unsigned lowest_bit(uint64_t bits)
{
    return (unsigned)__builtin_ctzll(bits);
}

/* Both ends of a frame, and in the first frame a walking one and a walking zero. */
static size_t list_words(const struct spread *spread, size_t index, paddr_t words[MAX_WORDS])
{
    paddr_t frame = spread->frames[index];
    size_t count = 0;

    words[count++] = frame;
    words[count++] = paddr_add(frame, LAST_WORD);
    for (uint64_t bit = WORD_BYTES; index == 0 && bit < SPREAD_FRAME_BYTES; bit *= 2) {
        words[count++] = paddr_add(frame, bit);
        words[count++] = paddr_add(frame, LAST_WORD ^ bit);
    }
    return count;
}

/* The flush lets an uncached page see the word, and keeps no line that could hide its writes. */
static void write_tag(const struct walk *walk, paddr_t word)
{
    *(volatile uint64_t *)identity_pointer(word) = tag_of(walk, word);
    mmu_flush_cache(vaddr(word.value), WORD_BYTES);
}

static void write_tags(const struct walk *walk)
{
    const struct spread *spread = walk->sandbox->machine.spread;
    paddr_t words[MAX_WORDS];

    for (size_t i = 0; i < spread->count; i++) {
        for (size_t j = list_words(spread, i, words); j--;)
            write_tag(walk, words[j]);
    }
}

/* Makes this the only page of the sandbox. False if the address is not free. */
static bool map_as(struct walk *walk, vaddr_t page, paddr_t inside, enum page_type type)
{
    struct sandbox *sandbox = walk->sandbox;
    const struct paging_format *format = sandbox->machine.format;
    uint64_t step = BIT(paging_shift(format, walk->level));
    uint64_t count = walk->bytes / step;

    sandbox_clear(sandbox);
    tlb_flush();

    volatile uint64_t *entries = sandbox_entries(sandbox, page, walk->level, count);
    if (!entries)
        return false;
    walk->page = page;
    walk->target = paddr(align_down(inside.value, walk->bytes));
    walk->type = type;

    uint64_t first = sandbox_leaf(sandbox, walk->target, walk->level, type | PAGE_WRITE, true) |
                     (count > 1 ? format->run_bit : 0);
    for (uint64_t i = 0; i < count; i++)
        entries[i] = first + i * step;
    mmu_publish();
    return true;
}

static bool map(struct walk *walk, vaddr_t page, paddr_t inside)
{
    return map_as(walk, page, inside, sandbox_type(walk->sandbox, inside, walk->bytes));
}

static vaddr_t alias_of(const struct walk *walk, paddr_t word)
{
    return vaddr_add(walk->page, word.value - walk->target.value);
}

static void blame_physical_bit(struct walk *walk, unsigned bit, const char *how)
{
    finding_set(walk->finding, FOUND_CAUSE, NULL, "%s bit %u %s in %s pages, in the %s half",
                BIT(bit) < walk->bytes ? "offset" : "frame address", bit, how, walk->size.text,
                half_name(walk->page));
}

static bool check_read(struct walk *walk, paddr_t word)
{
    vaddr_t alias = alias_of(walk, word);
    struct fault fault;
    uint64_t value = 0;
    enum error error = tlb_access(TLB_READ, alias, &value, &fault);
    uint64_t slip = random_unmix(value) ^ walk->key ^ word.value;

    walk->tried++;
    if (error != OK)
        finding_set(walk->finding, FOUND_SYMPTOM, &fault,
                    "a %s page at 0x%" PRIx64 ", in the %s half, cannot be read", walk->size.text,
                    walk->page.value, half_name(alias));
    else if (slip && !(slip & (slip - 1)))
        blame_physical_bit(walk, lowest_bit(slip),
                           word.value & slip ? "is ignored" : "is stuck at 1");
    else if (slip)
        finding_set(walk->finding, FOUND_SYMPTOM, NULL,
                    "a read at 0x%" PRIx64 ", in a %s page, missed 0x%" PRIx64
                    ": expected 0x%" PRIx64 ", actual 0x%" PRIx64,
                    alias.value, walk->size.text, word.value, tag_of(walk, word), value);
    return error == OK && !slip;
}

static void check_write(struct walk *walk, paddr_t word)
{
    uint64_t value = ~tag_of(walk, word);
    struct fault fault;
    enum error error = tlb_access(TLB_WRITE, alias_of(walk, word), &value, &fault);

    store_fence();
    mmu_flush_cache(vaddr(word.value), WORD_BYTES);
    if (error != OK || *(volatile uint64_t *)identity_pointer(word) != value)
        finding_set(walk->finding, FOUND_SYMPTOM, error == OK ? NULL : &fault,
                    "a write at 0x%" PRIx64 ", in a %s page, missed 0x%" PRIx64
                    ", which a read there reaches",
                    alias_of(walk, word).value, walk->size.text, word.value);
    write_tag(walk, word);
}

static bool check_word(struct walk *walk, paddr_t word)
{
    if (!check_read(walk, word))
        return false;
    if (!walk->finding->grade)
        check_write(walk, word);
    return true;
}

static void check_unmapped(struct walk *walk, paddr_t word, unsigned bit)
{
    vaddr_t address = vaddr(alias_of(walk, word).value ^ BIT(bit));
    bool in_gap = bit >= walk->sandbox->machine.format->address_bits;
    struct fault fault;
    uint64_t value;

    if (!in_gap && !sandbox_is_free(walk->sandbox, address))
        return;
    walk->tried++;
    if (tlb_access(TLB_READ, address, &value, &fault) != OK)
        return;
    if (value == tag_of(walk, word))
        finding_set(walk->finding, FOUND_CAUSE, NULL,
                    "virtual address bit %u is ignored in the %s half: %s0x%" PRIx64
                    " reaches the %s page at 0x%" PRIx64,
                    bit, half_name(walk->page), in_gap ? "the non-canonical " : "", address.value,
                    walk->size.text, walk->page.value);
    else
        finding_set(walk->finding, FOUND_SYMPTOM, NULL,
                    "a read at 0x%" PRIx64 " succeeded although nothing is mapped there",
                    address.value);
}

/* With one page mapped, each address one bit away must fault. Then each of those is the page. */
static void walk_virtual(struct walk *walk, uint64_t background)
{
    const struct sandbox *sandbox = walk->sandbox;
    vaddr_t centre = sandbox_address(sandbox, walk->upper, align_down(background, walk->bytes));
    paddr_t word = sandbox->machine.spread->frames[0];

    if (!map(walk, centre, word) || !check_word(walk, word))
        return;
    for (unsigned bit = lowest_bit(walk->bytes); bit < 64; bit++)
        check_unmapped(walk, word, bit);
    for (unsigned bit = lowest_bit(walk->bytes); bit < sandbox->machine.format->address_bits;
         bit++) {
        if (map(walk, vaddr(centre.value ^ BIT(bit)), word))
            check_word(walk, word);
    }
}

static void tally(struct common_bits *bits, paddr_t word)
{
    bits->all &= word.value;
    bits->any |= word.value;
}

/* For reads that went to RAM that is not ours: one bit may part the wrong ones from the rest. */
static void infer_physical_bit(struct walk *walk)
{
    uint64_t ones = walk->wrong.all & ~walk->right.any;
    uint64_t zeros = ~walk->wrong.any & walk->right.all;

    if (walk->wrong.any && walk->right.any && __builtin_popcountll(ones | zeros) == 1)
        blame_physical_bit(walk, lowest_bit(ones | zeros),
                           ones ? "leads astray when set" : "leads astray when clear");
}

static void walk_physical(struct walk *walk, vaddr_t page)
{
    const struct spread *spread = walk->sandbox->machine.spread;
    paddr_t words[MAX_WORDS];
    bool mapped = false;

    for (size_t i = 0; i < spread->count; i++) {
        for (size_t j = list_words(spread, i, words); j--;) {
            if (!mapped || align_down(words[j].value, walk->bytes) != walk->target.value)
                mapped = map(walk, page, words[j]);
            if (mapped)
                tally(check_word(walk, words[j]) ? &walk->right : &walk->wrong, words[j]);
        }
    }
    infer_physical_bit(walk);
}

/* Nothing is accessed, and the page is uncached, so it may lie where there is no RAM. */
static bool check_translation(struct walk *walk, vaddr_t page, paddr_t word)
{
    enum page_type type;
    paddr_t result = {0};

    if (!map_as(walk, page, word, PAGE_STRICT))
        return false;

    enum error error = mmu_translate(alias_of(walk, word), &result, &type);
    uint64_t slip = result.value ^ word.value;

    if (error == ERR_UNSUPPORTED)
        return false;
    walk->tried++;
    if (error == ERR_UNMAPPED)
        finding_set(walk->finding, FOUND_SYMPTOM, NULL,
                    "the CPU does not translate a %s page whose frame is 0x%" PRIx64,
                    walk->size.text, walk->target.value);
    else if (slip)
        blame_physical_bit(walk, lowest_bit(slip),
                           word.value & slip & -slip ? "is ignored" : "is stuck at 1");
    return true;
}

/* Where the CPU can be asked for a translation, that reaches the bits that RAM does not. */
static void walk_translations(struct walk *walk, vaddr_t page)
{
    uint64_t top = BIT(mmu_physical_bits());

    for (uint64_t bit = 4 * KIB; bit < top; bit *= 2) {
        if (!check_translation(walk, page, paddr(bit)) ||
            !check_translation(walk, page, paddr((top - WORD_BYTES) ^ bit)))
            return;
    }
}

uint64_t addresses_check(struct sandbox *sandbox, uint64_t page_bytes, bool upper,
                         struct finding *finding)
{
    const struct paging_format *format = sandbox->machine.format;
    uint64_t top_bit = BIT(format->address_bits - 1);
    vaddr_t page = sandbox_random_address(sandbox, upper, page_bytes);
    struct walk walk = {
        .sandbox = sandbox,
        .finding = finding,
        .bytes = page_bytes,
        .size = size_text(page_bytes),
        .upper = upper,
        .level = (lowest_bit(page_bytes) - format->page_shift) / paging_index_bits(format),
        .key = random_next(sandbox->machine.random),
        .right.all = UINT64_MAX,
        .wrong.all = UINT64_MAX,
    };

    write_tags(&walk);
    sandbox_enter(sandbox);
    /* Plumb itself lives at the bottom of the lower half, so there one high bit is always set. */
    walk_virtual(&walk, upper ? 0 : top_bit);
    if (!upper)
        walk_virtual(&walk, top_bit / 2);
    walk_virtual(&walk, UINT64_MAX);
    walk_physical(&walk, page);
    if (!finding->grade)
        walk_translations(&walk, page);
    sandbox_clear(sandbox);
    tlb_leave();
    return walk.tried;
}
