/*
 * Runs mm/check and arch/x86_64/tlb_forms.c on a model of two CPUs with PCIDs, INVPCID and INVLPGB,
 * which QEMU lacks. The model keeps each entry for as long as the manuals allow, and refuses what
 * they refuse. With a flaw switched on, the checks must name it.
 */
#include <stdlib.h>

#include "arch/io.h"
#include "arch/mmu.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/tlb_instructions.h"
#include "mm/check/addresses.h"
#include "mm/check/shootdown.h"
#include "mm/check/spaces.h"
#include "tests/host/expect.h"

#define PGE BIT(7)
#define PCIDE BIT(17)
#define ADDRESS BITS(51, 12)
#define ANY_PCID (-1)
#define CAPACITY 1024
#define RAM_BYTES (4 * MIB)

struct cached {
    uint64_t address;
    unsigned shift;
    int pcid;
    bool global;
    bool table;
    uint64_t entry;
};

static struct core {
    uint64_t cr3, cr4;
    struct cached cache[CAPACITY];
    size_t count;
} cores[2];

static struct flaws {
    unsigned lost_pcid_bits;
    uint64_t lost_virtual_bits;
    uint64_t lost_large_offset_bits;
    bool invlpg_keeps_globals;
    bool invlpg_keeps_tables;
    bool invpcid_takes_current_pcid;
    bool range_is_short;
    bool broadcast_stays_local;
} flaws;

static struct core *self(void)
{
    return &cores[host_cpu - cpus];
}

static int current_pcid(void)
{
    return self()->cr4 & PCIDE ? (int)(self()->cr3 & 0xfff & ~flaws.lost_pcid_bits) : 0;
}

/* Drops what is used for an address from `first` to `last`. */
static void drop(struct core *core, uint64_t first, uint64_t last, int pcid, bool globals,
                 bool tables)
{
    for (size_t i = core->count; i--;) {
        struct cached *each = &core->cache[i];

        if (each->address <= last && each->address + (BIT(each->shift) - 1) >= first &&
            (each->global ? globals : pcid == ANY_PCID || pcid == each->pcid) &&
            (tables || !each->table))
            *each = core->cache[--core->count];
    }
}

uint64_t x86_read_cr3(void)
{
    return self()->cr3;
}

void x86_write_cr3(uint64_t value)
{
    assert_true(self()->cr4 & PCIDE || !(value & ~ADDRESS));
    self()->cr3 = value & ~BIT(63);
    if (!(value & BIT(63)))
        drop(self(), 0, UINT64_MAX, current_pcid(), false, true);
}

uint64_t x86_read_cr4(void)
{
    return self()->cr4;
}

void x86_write_cr4(uint64_t value)
{
    uint64_t changed = value ^ self()->cr4;

    assert_false(changed & value & PCIDE && self()->cr3 & 0xfff);
    if (changed & PGE || changed & ~value & PCIDE)
        self()->count = 0;
    self()->cr4 = value;
}

void x86_invlpg(uint64_t address)
{
    drop(self(), address, address, current_pcid(), !flaws.invlpg_keeps_globals,
         !flaws.invlpg_keeps_tables);
}

void x86_invpcid(uint64_t type, uint64_t pcid, uint64_t address)
{
    int named = flaws.invpcid_takes_current_pcid ? current_pcid() : (int)pcid;

    assert_true(type <= 3 && pcid <= (self()->cr4 & PCIDE ? 0xfff : 0));
    drop(self(), type ? 0 : address, type ? UINT64_MAX : address, type < 2 ? named : ANY_PCID,
         type == 2, true);
}

void x86_invlpgb(uint64_t rax, uint32_t ecx, uint32_t edx)
{
    uint64_t first = rax & 1 ? align_down(rax, 4 * KIB) : 0;
    uint64_t last = rax & 1 ? first + (ecx - (ecx && flaws.range_is_short)) * 4 * KIB : UINT64_MAX;

    assert_true(ecx <= 7 && !(rax & BITS(11, 5)) && !(edx & ~BITS(27, 16)));
    for (struct core *core = cores; core < cores + COUNT_OF(cores); core++) {
        if (core == self() || !flaws.broadcast_stays_local)
            drop(core, first, last, rax & 2 ? (int)(edx >> 16) : ANY_PCID, rax & 8, !(rax & 16));
    }
}

struct cpuid x86_cpuid(uint32_t leaf)
{
    if (leaf == 0x80000008)
        return (struct cpuid){.ebx = BIT(3), .edx = 7};
    return (struct cpuid){.eax = leaf | 0xff, .ebx = BIT(10), .ecx = BIT(17)};
}

/* The leaf if it is cached, or else the lowest table entry that is, or else CR3. */
static struct cached look_up(uint64_t address)
{
    struct cached best = {.shift = 48, .table = true, .entry = self()->cr3};

    for (const struct cached *each = self()->cache; each < self()->cache + self()->count; each++) {
        if (align_down(address, BIT(each->shift)) == each->address &&
            (each->global || each->pcid == current_pcid()) && best.table &&
            (!each->table || each->shift < best.shift))
            best = *each;
    }
    return best;
}

static bool translate(uint64_t address, struct cached *found)
{
    *found = look_up(address);
    while (found->table) {
        unsigned shift = found->shift - 9;
        uint64_t entry = ((uint64_t *)(found->entry & ADDRESS))[address >> shift & 511];
        bool table = shift > 12 && !(entry & BIT(7));

        if (!(entry & 1))
            return false;
        *found = (struct cached){align_down(address, BIT(shift)),
                                 shift,
                                 current_pcid(),
                                 !table && entry & BIT(8) && self()->cr4 & PGE,
                                 table,
                                 entry};
        assert_true(self()->count < CAPACITY);
        self()->cache[self()->count++] = *found;
    }
    return true;
}

enum error tlb_access(enum tlb_use use, vaddr_t address, uint64_t *value, struct fault *fault)
{
    struct cached leaf;

    *fault = (struct fault){.address = address};
    if ((int64_t)(address.value << 16) >> 16 != (int64_t)address.value ||
        !translate(address.value & ~flaws.lost_virtual_bits, &leaf) ||
        (use == TLB_WRITE && !(leaf.entry & 2)) || (use == TLB_FETCH && leaf.entry >> 63))
        return ERR_FAULT;

    uint64_t offset = address.value & (BIT(leaf.shift) - 1);
    uint8_t *place = (uint8_t *)(leaf.entry & ADDRESS) +
                     (leaf.shift > 12 ? offset & ~flaws.lost_large_offset_bits : offset);

    if (use == TLB_WRITE)
        memcpy(place, value, sizeof(*value));
    else if (use == TLB_FETCH)
        *value = place[0] == 0xb8 && place[5] == 0xc3 ? place[1] | place[2] << 8 : 0;
    else
        memcpy(value, place, sizeof(*value));
    return OK;
}

void mmu_publish(void)
{
}

void mmu_publish_code(vaddr_t start, uint64_t bytes)
{
    (void)start;
    (void)bytes;
}

uint64_t mmu_largest_page_bytes(void)
{
    return GIB;
}

unsigned mmu_physical_bits(void)
{
    return 52;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the contract's signature. */
enum error mmu_translate(vaddr_t address, paddr_t *result, enum page_type *type)
{
    (void)address;
    (void)result;
    (void)type;
    return ERR_UNSUPPORTED;
}

static _Alignas(4096) uint64_t world_root[512], world_table[512];
static _Alignas(4096) uint64_t tables[2][SANDBOX_TABLES * 512];
static struct sandbox sandboxes[2];
static struct spread spread;
static struct random generator;
static void *ram;

static bool is_ram(struct phys_range range)
{
    (void)range;
    return true;
}

static bool claim(paddr_t frame)
{
    for (size_t i = 0; i < spread.count; i++) {
        if (spread.frames[i].value == frame.value)
            return false;
    }
    return true;
}

static int start(void **state)
{
    struct sandbox_machine machine = {paging_format_named("4level"), world_root, &spread, is_ram,
                                      &generator};

    static struct host_io no_devices;

    (void)state;
    host_io = &no_devices;
    world_root[0] = (uintptr_t)world_table | 1;
    ram = memset(aligned_alloc(RAM_BYTES, RAM_BYTES), 0, RAM_BYTES);
    spread_claim(&spread, &(struct phys_range){identity_paddr(ram), RAM_BYTES}, 1, claim);
    cells_write(&spread);
    flaws = (struct flaws){0};
    for (size_t i = 0; i < 2; i++) {
        cores[i] = (struct core){.cr3 = (uintptr_t)world_root};
        sandbox_init(&sandboxes[i], &machine, tables[i]);
    }
    return 0;
}

/* However a check ends, it leaves each CPU as it found it. */
static int finish(void **state)
{
    (void)state;
    free(ram);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(cores[i].cr3, (uintptr_t)world_root);
        assert_int_equal(cores[i].cr4, 0);
        assert_int_equal(cores[i].count, 0);
    }
    return 0;
}

FIXTURE(.setup = start, .teardown = finish);

static void visit(struct cpu *cpu, cpu_function *function, void *argument)
{
    host_cpu = cpu;
    function(argument);
    host_cpu = cpus;
}

/* What the forms of a group, or all of them, are found to do wrong. */
static const char *shoot(const char *group, enum scene scene, struct cpu *partner)
{
    static struct shootdown run;
    struct tlb_form forms[TLB_MAX_FORMS];

    run = (struct shootdown){.sandbox = sandboxes, scene, partner, visit};
    for (size_t i = 0, count = tlb_forms(forms); i < 24 * count && !run.finding.grade; i++) {
        const struct tlb_form *form = &forms[i % count];

        if (scene_suits(sandboxes, scene, form) && (!group || strcmp(form->group, group) == 0))
            shootdown_run(&run, form, 40);
    }
    assert_true(run.controls > 0);
    assert_int_equal(run.stale_controls, run.controls);
    return run.finding.text.text;
}

static const char *switch_spaces(void)
{
    static struct finding finding;

    finding = (struct finding){0};
    assert_true(spaces_check(sandboxes, &finding) > 0);
    return finding.text.text;
}

static const char *walk(uint64_t page_bytes, bool upper)
{
    static struct finding finding;

    finding = (struct finding){0};
    assert_true(addresses_check(sandboxes, page_bytes, upper, &finding) > 0);
    return finding.text.text;
}

CASE(a_sound_tlb_passes_every_form_in_every_scene)
{
    for (enum scene scene = SCENE_MIXED; scene <= SCENE_OTHER_TAG; scene++) {
        if (scene != SCENE_RANGE_LONG)
            assert_string_equal(shoot(NULL, scene, NULL), "");
    }
    assert_string_equal(shoot(NULL, SCENE_MIXED, &cpus[1]), "");
    assert_string_equal(switch_spaces(), "");
}

CASE(each_lost_bit_of_a_pcid_is_named)
{
    for (unsigned bit = 0; bit < 12; bit++) {
        struct message cause = {0};

        flaws.lost_pcid_bits = BIT(bit);
        message_add(&cause, "PCID bit %u is ignored", bit);
        assert_contains(switch_spaces(), cause.text);
    }
    flaws.lost_pcid_bits = 0xfff;
    assert_contains(switch_spaces(), "PCIDs are ignored");
}

CASE(an_invlpg_that_spares_globals_or_table_entries_is_named)
{
    flaws.invlpg_keeps_globals = true;
    assert_contains(shoot("invlpg", SCENE_MIXED, NULL), "a global 4 KiB page");
    assert_contains(shoot("invlpg", SCENE_GLOBAL, NULL), "INVLPG left a stale translation");
    flaws = (struct flaws){.invlpg_keeps_tables = true};
    assert_contains(shoot("invlpg", SCENE_MIXED, NULL), "whose table entry changed");
}

CASE(an_invpcid_that_ignores_its_pcid_shows_from_another_space)
{
    flaws.invpcid_takes_current_pcid = true;
    assert_contains(shoot("invpcid-address", SCENE_OTHER_TAG, NULL), "INVPCID of an address left");
    assert_contains(shoot("invpcid-single", SCENE_OTHER_TAG, NULL), "INVPCID of a PCID left");
}

CASE(a_broadcast_that_falls_short_is_named)
{
    flaws.range_is_short = true;
    assert_contains(shoot("invlpgb", SCENE_MIXED, NULL), "the last page of a range");
    flaws = (struct flaws){.broadcast_stays_local = true};
    assert_string_equal(shoot("invlpgb", SCENE_MIXED, NULL), "");
    assert_contains(shoot("invlpgb", SCENE_MIXED, &cpus[1]), "INVLPGB of an address left a stale");
}

CASE(each_lost_bit_of_an_address_is_named)
{
    for (unsigned bit = 3; bit < 47; bit++) {
        struct message index = {0};
        struct message offset = {0};

        message_add(&index, "virtual address bit %u is ignored", bit);
        message_add(&offset, "offset bit %u is ignored in 2 MiB pages", bit);
        flaws = (struct flaws){.lost_virtual_bits = BIT(bit)};
        for (unsigned upper = 0; upper < 2 && bit >= 12; upper++)
            assert_contains(walk(4 * KIB, upper), index.text);
        flaws = (struct flaws){.lost_large_offset_bits = BIT(bit)};
        assert_string_equal(walk(4 * KIB, false), "");
        if (bit < 21)
            assert_contains(walk(2 * MIB, true), offset.text);
    }
}

/* Last, as an erratum is never forgotten. */
CASE(an_erratum_keeps_pcids_off)
{
    assert_int_equal(tlb_features().tag_bits, 12);
    errata_record(BIT(ERRATUM_INVLPG_GLOBAL));
    assert_int_equal(tlb_features().tag_bits, 0);
}
