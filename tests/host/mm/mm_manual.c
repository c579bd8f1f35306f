#include "tests/host/mm/mm_manual.h"

#include <inttypes.h>

#include "tests/host/expect.h"

/* clang-format off */
#define GRANULES(regime)                                                                \
    {"4k", regime, 48, 4, 3, {4 * KIB, 2 * MIB, GIB, 512 * GIB}, {16, 16}},             \
    {"16k", regime, 48, 4, 2, {16 * KIB, 32 * MIB, 64 * GIB, 128 * TIB}, {128, 32}},    \
    {"64k", regime, 48, 3, 2, {64 * KIB, 512 * MIB, 4 * TIB}, {32, 32}}
/* clang-format on */

const struct manual_format manual_formats[MANUAL_FORMAT_COUNT] = {
    {"4level", MANUAL_X86, 47, 4, 3, {4 * KIB, 2 * MIB, GIB, 512 * GIB}, {0}},
    {"5level", MANUAL_X86, 56, 5, 3, {4 * KIB, 2 * MIB, GIB, 512 * GIB, 256 * TIB}, {0}},
    GRANULES(MANUAL_ARM_WITH_EL0),
    GRANULES(MANUAL_ARM_EL2_ALONE),
};

static bool bit(uint64_t entry, unsigned position)
{
    return entry >> position & 1;
}

static void require(bool condition, uint64_t entry, const char *rule)
{
    if (!condition)
        fail_msg("entry %016" PRIx64 " breaks the rule: %s", entry, rule);
}

static struct manual_entry decode_x86(unsigned level, uint64_t entry)
{
    struct manual_entry result = {.kind = MANUAL_TABLE, .address = entry & 0x000ffffffffff000};

    if (level > 0 && !bit(entry, 7)) {
        require((entry & 0x800000000000001e) == 6, entry, "a link is cached and forbids nothing");
        return result;
    }
    require(level > 0 || !bit(entry, 7), entry, "the PAT bit is clear");
    require(!(entry & 0x7800000000000100), entry, "no protection key, and not global");
    result.kind = MANUAL_LEAF;
    result.attrs = (entry >> 3 & 3) | (bit(entry, 1) ? PAGE_WRITE : 0) |
                   (bit(entry, 2) ? PAGE_USER : 0) | (bit(entry, 9) ? PAGE_PINNED : 0);
    if (!bit(entry, 63))
        result.attrs |= bit(entry, 2) ? PAGE_USER_EXEC : PAGE_EXEC;
    result.accessed = bit(entry, 5);
    result.dirty = bit(entry, 6);
    return result;
}

static struct manual_entry decode_arm(enum manual_regime regime, unsigned level, uint64_t entry)
{
    struct manual_entry result = {.kind = MANUAL_TABLE, .address = entry & 0x0000fffffffff000};

    if (level > 0 && bit(entry, 1)) {
        require(entry == (result.address | 3), entry, "a link forbids nothing");
        return result;
    }
    require(level > 0 || bit(entry, 1), entry, "a page ends in 0b11");
    require(!(entry & 0xff07000000000830), entry, "RES0, nG, NS and AttrIndx[2] are clear");
    require((entry >> 8 & 3) == 3, entry, "inner shareable");
    result.kind = MANUAL_LEAF;
    result.attrs = (entry >> 2 & 3) | (!bit(entry, 7) || bit(entry, 51) ? PAGE_WRITE : 0) |
                   (bit(entry, 55) ? PAGE_PINNED : 0);
    if (regime == MANUAL_ARM_EL2_ALONE) {
        require(bit(entry, 6) && !bit(entry, 53), entry, "AP[1] is RES1 and PXN is RES0");
        result.attrs |= bit(entry, 54) ? 0 : PAGE_EXEC;
    } else {
        result.attrs |= (bit(entry, 6) ? PAGE_USER : 0) | (bit(entry, 53) ? 0 : PAGE_EXEC) |
                        (bit(entry, 54) ? 0 : PAGE_USER_EXEC);
    }
    result.contiguous = bit(entry, 52);
    result.accessed = bit(entry, 10);
    result.dirty = !bit(entry, 7);
    return result;
}

struct manual_entry manual_decode(const struct manual_format *format, unsigned level,
                                  uint64_t entry)
{
    if (!bit(entry, 0))
        return (struct manual_entry){.kind = MANUAL_INVALID};

    struct manual_entry result = format->regime == MANUAL_X86
                                     ? decode_x86(level, entry)
                                     : decode_arm(format->regime, level, entry);
    bool leaf = result.kind == MANUAL_LEAF;

    require(!leaf || level < format->leaf_levels, entry, "no page at this level");
    require(is_aligned(result.address, format->entry_bytes[leaf ? level : 0]), entry,
            "the address is aligned");
    require(!result.contiguous || format->run_entries[level], entry, "no run at this level");
    result.reach_bytes =
        format->entry_bytes[level] * (result.contiguous ? format->run_entries[level] : 1);
    return result;
}

uint64_t *manual_walk(const struct manual_format *format, uint64_t *root, uint64_t address,
                      struct manual_entry *found)
{
    uint64_t *table = root;

    for (unsigned level = format->levels - 1;; level--) {
        uint64_t *slot = &table[address / format->entry_bytes[level] % manual_table_length(format)];

        *found = manual_decode(format, level, *slot);
        if (found->kind != MANUAL_TABLE) {
            found->address += address % format->entry_bytes[level];
            return slot;
        }
        table = identity_pointer(paddr(found->address));
    }
}

void manual_touch(const struct manual_format *format, uint64_t *leaf, bool write)
{
    if (format->regime == MANUAL_X86)
        *leaf |= write ? 0x60 : 0x20;
    else
        *leaf = (*leaf | 0x400) & ~(write && bit(*leaf, 51) ? UINT64_C(0x80) : 0);
}

uint64_t manual_page_sizes(const struct manual_format *format)
{
    uint64_t sizes = 0;

    for (unsigned level = 0; level < format->leaf_levels; level++) {
        sizes |= format->entry_bytes[level];
        sizes |= format->entry_bytes[level] * format->run_entries[level];
    }
    return sizes;
}
