#include "mm/rules/rig.h"

#include "arch/lib/random.h"
#include "arch/mmu.h"

/*
 * The frames, in pages. Those in use are even, so a PAT bit that leaks into bit 12 misses them.
 * An emulator is slow to write a page that it has executed, so code has a page of its own.
 */
#define CACHED_PAGE 0
#define ALIAS_PAGE 1 /* only its address is used, for the unprivileged code */
#define CODE_PAGE 2
#define UNCACHED_PAGE 4
#define FRAME_PAGES 8

#define CELL_BYTES (RIG_SLOTS * sizeof(uint64_t))
#define TABLE_ADDRESS BITS(47, 12)
#define STEP_BITS (SANDBOX_KIND | SANDBOX_USER | SANDBOX_AC | SANDBOX_PAN | SANDBOX_UAO)

enum warm {
    COLD,
    WARM_BY_READ,
    WARM_BY_USER_READ,
    WARM_BY_WRITE,
};

static char *frame(const struct rig *rig, unsigned page)
{
    return rig->frames + ((size_t)page << rig->cpu.page_shift);
}

static uint64_t *table_below(uint64_t entry)
{
    return identity_pointer(paddr(entry & TABLE_ADDRESS));
}

static void note_use(struct rig *rig, uint64_t end)
{
    rig->cpu.used_bits = max_u64(rig->cpu.used_bits, bits_to_hold(end - 1));
}

static void *allocate_pages(struct rig *rig, const struct rig_host *host, uint64_t count)
{
    uint64_t bytes = count << rig->cpu.page_shift;
    void *pages = host->allocate(bytes, bytes);

    note_use(rig, (uintptr_t)pages + bytes);
    return pages;
}

static void map_page(struct rig *rig, const struct rig_host *host, uint64_t address, uint64_t leaf)
{
    uint64_t index_mask = BIT(rig->cpu.page_shift - 3) - 1;
    uint64_t *table = rig->own_root;

    for (unsigned level = rig->cpu.levels - 1; level; level--) {
        uint64_t *entry = &table[address >> rig->shifts[level] & index_mask];

        if (!*entry)
            *entry = (uintptr_t)allocate_pages(rig, host, 1) | rig->regime.table;
        table = table_below(*entry);
    }
    table[address >> rig->shifts[0] & index_mask] = leaf;
}

static void map_identity(struct rig *rig, const struct rig_host *host, struct phys_range range,
                         uint64_t leaf)
{
    uint64_t bytes = BIT(rig->cpu.page_shift);

    note_use(rig, phys_range_end(range));
    for (uint64_t at = align_down(range.base.value, bytes); at < phys_range_end(range); at += bytes)
        map_page(rig, host, at, at | leaf);
}

static void map_sandbox(struct rig *rig, const struct rig_host *host)
{
    const struct rules_regime *regime = &rig->regime;
    uint64_t accesses = (uintptr_t)sandbox_accesses;
    uint64_t page = align_down(accesses, BIT(rig->cpu.page_shift));
    uint64_t alias = (uintptr_t)frame(rig, ALIAS_PAGE);

    map_identity(rig, host, host->code, regime->code_leaf);
    for (size_t i = 0; i < COUNT_OF(host->data); i++)
        map_identity(rig, host, host->data[i], regime->data_leaf);
    map_identity(rig, host, (struct phys_range){identity_paddr(rig->steps), sizeof(rig->steps)},
                 regime->data_leaf);
    map_page(rig, host, alias, page | regime->user_code_leaf);
    rig->user_accesses = vaddr(alias + (accesses - page));
}

static void use_controls(struct rig *rig, uint64_t controls)
{
    struct rules_regime *regime = &rig->regime;

    rig->controls = controls;
    rig->cpu.model->configure(&rig->cpu, controls, regime);

    uint64_t count = BIT(regime->address_bits - rig->shifts[regime->root_level]);
    /* A walk with fewer levels starts further down in the sandbox's own tables. */
    rig->roots[0] = rig->own_root;
    for (unsigned level = rig->cpu.levels - 1; level > regime->root_level; level--)
        rig->roots[0] = table_below(rig->roots[0][0]);
    rig->roots[1] = regime->one_root ? rig->roots[0] + count : rig->upper_root;
    rig->root_count = min_u64(count, RIG_SLOTS_PER_HALF);
    regime->registers.all[0] |= (uintptr_t)rig->roots[0];
    if (!regime->one_root)
        regime->registers.all[1] |= (uintptr_t)rig->roots[1];
}

struct rig *rig_create(const struct rules_cpu *cpu, const struct rig_host *host)
{
    struct rig *rig = host->allocate(sizeof(*rig), 0);

    rig->cpu = *cpu;
    cpu->model->configure(cpu, 0, &rig->regime);
    rig->frames = allocate_pages(rig, host, FRAME_PAGES);
    rig->own_root = allocate_pages(rig, host, 1);
    rig->upper_root = allocate_pages(rig, host, 1);
    for (unsigned level = 0; level < cpu->levels; level++) {
        rig->shifts[level] = cpu->page_shift + level * (cpu->page_shift - 3);
        rig->tables[level] = allocate_pages(rig, host, 1);

        uint64_t bytes = BIT(rig->shifts[level]);
        if (host->is_plain_ram(
                (struct phys_range){paddr(align_down((uintptr_t)rig->frames, bytes)), bytes}))
            rig->ram_levels |= 1U << level;
    }
    map_sandbox(rig, host);
    sandbox_write_target(frame(rig, CODE_PAGE));
    use_controls(rig, 0);
    rig_clear(rig);
    return rig;
}

static unsigned choose_leaf_level(const struct rig *rig, uint64_t access)
{
    unsigned above = (access & RULES_OVERSIZE) >> RULES_OVERSIZE_SHIFT;
    unsigned level =
        above ? rig->cpu.top_leaf_level + above : (access & RULES_LEVEL) >> RULES_LEVEL_SHIFT;

    return min_u64(level, rig->regime.root_level);
}

/* Returns the leaf without its address, and turns the access into one that can be made on it. */
static uint64_t choose_leaf(const struct rig *rig, struct rig_trial *trial, bool *uncached)
{
    const struct rules_regime *regime = &rig->regime;
    unsigned level = trial->leaf_level;
    uint32_t access = trial->factors.words[RULES_ACCESS] & STEP_BITS;
    unsigned kind = access & SANDBOX_KIND;
    uint64_t leaf =
        regime->leaves[level] ^ (trial->factors.words[RULES_LEAF] & regime->leaf_masks[level]);

    if (kind == SANDBOX_TRANSLATE)
        access &= ~SANDBOX_USER;
    if (access & SANDBOX_USER || kind == SANDBOX_READ_AS_USER || kind == SANDBOX_WRITE_AS_USER)
        leaf ^= regime->user_leaf;
    /* Cacheable pages are read speculatively, and reading a hole may reset the machine. */
    if (!(rig->ram_levels >> level & 1))
        leaf |= regime->uncached_type;
    *uncached = (leaf & regime->uncached_type) == regime->uncached_type;
    /* An atomic access to uncached memory may trap. */
    if (kind == SANDBOX_SWAP && (*uncached || !regime->can_swap || leaf & regime->no_swap_type))
        access = (access & ~SANDBOX_KIND) | SANDBOX_WRITE;
    trial->walk.access = access;
    return *uncached ? leaf | regime->uncached_leaf : leaf;
}

static void build_walk(struct rig *rig, struct rig_trial *trial)
{
    const struct rules_regime *regime = &rig->regime;
    const uint64_t *words = trial->factors.words;
    struct rules_walk *walk = &trial->walk;
    unsigned slot = trial->slot;
    unsigned level = regime->root_level;
    bool uncached;
    uint64_t leaf = choose_leaf(rig, trial, &uncached);
    uint64_t address = (slot >= RIG_SLOTS_PER_HALF ? -BIT(regime->address_bits) : 0) |
                       (uint64_t)(slot % RIG_SLOTS_PER_HALF) << rig->shifts[level];
    uint64_t *entry = rig_entry(rig, slot, level);

    while (level > trial->leaf_level) {
        *entry = walk->entries[level] = (regime->table | (uintptr_t)rig->tables[level - 1]) ^
                                        (words[RULES_LEAF + level] & regime->table_mask);
        level--;
        address |= rig_index(slot, level) << rig->shifts[level];
        entry = &rig->tables[level][rig_index(slot, level)];
    }
    trial->cell = (uint64_t *)frame(rig, uncached ? UNCACHED_PAGE : CACHED_PAGE) + slot;
    *trial->cell = trial->old_value = rig->pattern * (2 * slot + 1);

    bool fetch = (walk->access & SANDBOX_KIND) == SANDBOX_FETCH;
    uint64_t target = fetch ? (uintptr_t)frame(rig, CODE_PAGE) : (uintptr_t)trial->cell;
    uint64_t offset = target & (BIT(rig->shifts[level]) - 1);

    *entry = walk->entries[level] = leaf | (target - offset);
    /* CPUs differ in how they report a branch to a malformed address. */
    walk->address = (address | offset) ^ (fetch ? 0 : words[RULES_ACCESS] & RULES_STRAY);
}

static struct sandbox_step *add_step(struct rig *rig, uint64_t address, uint32_t access,
                                     uint64_t value)
{
    struct sandbox_step *step = &rig->steps[rig->step_count++];

    step->address = address;
    step->value = value;
    step->access = access;
    return step;
}

static void build_trial(struct rig *rig, struct rig_trial *trial)
{
    enum warm warm = (trial->factors.words[RULES_ACCESS] & RULES_WARM) >> RULES_WARM_SHIFT;

    trial->leaf_level = choose_leaf_level(rig, trial->factors.words[RULES_ACCESS]);
    trial->warm_write = NULL;
    build_walk(rig, trial);

    uint64_t address = trial->walk.address;
    bool fetch = (trial->walk.access & SANDBOX_KIND) == SANDBOX_FETCH;
    bool has_user_mode = rig->regime.one_root || rig->regime.user_leaf;

    if (warm == WARM_BY_WRITE && !fetch)
        trial->warm_write =
            add_step(rig, address, SANDBOX_WRITE | rig->regime.lenient, trial->old_value);
    else if (warm == WARM_BY_USER_READ && has_user_mode)
        add_step(rig, address, SANDBOX_READ | SANDBOX_USER, 0);
    else if (warm != COLD)
        add_step(rig, address, SANDBOX_READ | rig->regime.lenient, 0);
    trial->step = add_step(rig, address, trial->walk.access, ~trial->old_value);
}

bool rig_add(struct rig *rig, const struct rules_case *factors)
{
    unsigned half = !!(factors->words[RULES_ACCESS] & RULES_UPPER_HALF);
    unsigned *next = &rig->next_root[half];

    if (factors->words[RULES_CONTROLS] != rig->controls) {
        if (rig->trial_count)
            return false;
        use_controls(rig, factors->words[RULES_CONTROLS]);
    }
    while (*next < rig->root_count && rig->roots[half][*next])
        ++*next;
    if (*next >= rig->root_count)
        return false;

    struct rig_trial *trial = &rig->trials[rig->trial_count++];
    trial->factors = *factors;
    trial->slot = half * RIG_SLOTS_PER_HALF + (*next)++;
    build_trial(rig, trial);
    return true;
}

static bool try_to_run(struct rig *rig)
{
    vaddr_t uncached = vaddr_of(frame(rig, UNCACHED_PAGE));

    /* These cells have a cacheable alias, whose lines must be gone before and after their use. */
    mmu_flush_cache(uncached, CELL_BYTES);

    bool whole =
        sandbox_run(&rig->regime.registers, rig->user_accesses, rig->steps, rig->step_count);
    mmu_flush_cache(uncached, CELL_BYTES);
    return whole;
}

void rig_run(struct rig *rig)
{
    /* Each interruption runs the test's watchdog, which bounds this loop. */
    while (!try_to_run(rig)) {
        rig->step_count = 0;
        for (size_t i = 0; i < rig->trial_count; i++)
            build_trial(rig, &rig->trials[i]);
    }
}

void rig_clear(struct rig *rig)
{
    /* Under other controls, a leftover entry could map something that is not RAM. */
    for (size_t i = 0; i < rig->trial_count; i++) {
        const struct rig_trial *trial = &rig->trials[i];

        for (unsigned level = trial->leaf_level; level <= rig->regime.root_level; level++)
            *rig_entry(rig, trial->slot, level) = 0;
    }
    rig->trial_count = rig->step_count = 0;
    rig->next_root[0] = rig->next_root[1] = 0;
    rig->pattern = random_mix(rig->pattern + 1) | 1;
}

bool rig_run_alone(struct rig *rig, const struct rules_case *factors, unsigned slot)
{
    rig_clear(rig);
    rig->next_root[0] = rig->next_root[1] = slot % RIG_SLOTS_PER_HALF;
    if (!rig_add(rig, factors)) {
        /* The root may have fewer entries under these controls. */
        rig->next_root[0] = rig->next_root[1] = 0;
        if (!rig_add(rig, factors))
            return false;
    }
    rig_run(rig);
    return true;
}
