#include "mm/check/race.h"

#include <inttypes.h>

#include "arch/mmu.h"

#define RACE_OVER UINT64_MAX
#define BEATS_PER_CLOCK 256
#define LONGEST_DELAY_BITS 9

static bool find_form(struct race *race)
{
    struct tlb_form forms[TLB_MAX_FORMS];

    for (size_t i = 0, count = tlb_forms(forms); i < count; i++) {
        race->form = forms[i];
        if (forms[i].extent == TLB_ADDRESS && !forms[i].last_level && !forms[i].hinted &&
            !forms[i].broadcast)
            return true;
    }
    return false;
}

bool race_prepare(struct race *race)
{
    struct sandbox *sandbox = race->sandbox;
    const struct paging_format *format = sandbox->machine.format;
    const struct spread *spread = sandbox->machine.spread;
    uint64_t table_bit = sandbox->features.table_accessed_bit;
    paddr_t frame = spread->frames[sandbox_random(sandbox, spread->count)];
    bool upper = sandbox->features.has_upper_half && sandbox_random(sandbox, 2);

    race->is_table = table_bit && race->usage == PAGE_WAS_ACCESSED && sandbox_random(sandbox, 2);
    race->level = race->is_table ? 1 + sandbox_random(sandbox, format->levels - 1)
                                 : sandbox_random(sandbox, sandbox_top_leaf_level(sandbox) + 1);

    unsigned leaf_level = race->is_table ? 0 : race->level;
    uint64_t bytes = BIT(paging_shift(format, leaf_level));
    vaddr_t page = sandbox_random_address(sandbox, upper, bytes);
    page_attrs attrs = sandbox_type(sandbox, frame, bytes) | PAGE_TRACK |
                       (race->usage == PAGE_WAS_WRITTEN ? PAGE_WRITE : 0);

    sandbox_clear(sandbox);
    race->fresh = sandbox_leaf(sandbox, frame, leaf_level, attrs, false);
    if (race->is_table)
        race->fresh = sandbox_chain(sandbox, page, race->level, race->fresh) & ~table_bit;
    race->entry = (_Atomic uint64_t *)sandbox_entries(sandbox, page, race->level, 1);
    race->probe = vaddr_add(page, frame.value % bytes);
    race->round = race->done = 0;
    return race->entry && find_form(race);
}

void race_walk(void *argument)
{
    struct race *race = argument;
    enum tlb_use use = race->usage == PAGE_WAS_WRITTEN ? TLB_WRITE : TLB_READ;
    struct tlb_request request = {.address = race->probe};

    sandbox_enter(race->sandbox);
    /* The swapper keeps the deadline, and the harness stops a walker that it has left behind. */
    for (uint64_t round; (round = race->round) != RACE_OVER;) {
        if (round == race->done) {
            cpu_relax();
            continue;
        }

        uint64_t beats = race->beats;
        uint64_t value = round;

        tlb_invalidate(&race->form, &request);
        race->succeeded = tlb_access(use, race->probe, &value, &race->fault) == OK;
        mmu_await_usage();
        race->overlapped = race->beats != beats;
        /* Releases those three; pairs with the load in run_round(). */
        race->done = round;
    }
    tlb_leave();
}

static unsigned usage_in(const struct race *race, uint64_t entry)
{
    if (race->is_table)
        return entry & race->sandbox->features.table_accessed_bit ? PAGE_WAS_ACCESSED : 0;
    return race->sandbox->machine.format->usage(entry);
}

static struct message describe_entry(const struct race *race)
{
    const struct paging_format *format = race->sandbox->machine.format;
    struct message text = {0};

    message_add(&text, "the %s bit of %s that spans %s",
                race->usage == PAGE_WAS_WRITTEN ? "dirty" : "accessed",
                race->is_table ? "a table entry" : "a page's entry",
                size_text(BIT(paging_shift(format, race->level))).text);
    return text;
}

struct swapper {
    uint64_t written;
    bool invalid;
    unsigned usage; /* of the entries that were swapped out in this round */
};

/* Each entry differs from the last in bits that hardware ignores, so that an undone swap shows. */
static void swap(struct race *race, struct swapper *swapper, bool invalid)
{
    uint64_t software = race->sandbox->features.software_bits;
    uint64_t noise = (random_next(race->sandbox->machine.random) | (software & -software));
    uint64_t mark = (swapper->written ^ noise) & software;
    uint64_t next = invalid ? mark : (race->fresh & ~software) | mark;
    uint64_t old = atomic_exchange(race->entry, next);

    if ((old ^ swapper->written) & (swapper->invalid ? UINT64_MAX : software))
        finding_set(&race->finding, FOUND_CAUSE, NULL,
                    "the walker does not set %s atomically: it overwrote another CPU's change "
                    "(written 0x%" PRIx64 ", found 0x%" PRIx64 ")",
                    describe_entry(race).text, swapper->written, old);
    else if (!swapper->invalid)
        swapper->usage |= usage_in(race, old);
    swapper->written = next;
    swapper->invalid = invalid;
}

/* From no time to longer than a walk, so that swaps fall into each part of one. */
static void delay(struct race *race)
{
    uint64_t bits = sandbox_random(race->sandbox, LONGEST_DELAY_BITS + 1);

    for (volatile uint64_t left = sandbox_random(race->sandbox, BIT(bits)); left; left--)
        continue;
    atomic_store_explicit(&race->beats, race->beats + 1, memory_order_relaxed);
}

/* False if the walker had not finished by the deadline. */
static bool run_round(struct race *race, struct swapper *swapper, struct deadline deadline)
{
    bool clearing = !erratum_is_present(ERRATUM_STRAY_USAGE) && !sandbox_random(race->sandbox, 4);
    uint64_t round = race->round + 1;

    swapper->usage = 0;
    mmu_publish();
    race->round = round;
    for (uint64_t beat = 1; race->done != round; beat++) {
        if (beat % BEATS_PER_CLOCK == 0 && deadline_passed(deadline))
            return false;
        delay(race);
        if (!clearing || (!swapper->invalid && !sandbox_random(race->sandbox, 2)))
            swap(race, swapper, clearing);
    }
    swap(race, swapper, false);

    if (!race->succeeded && !clearing)
        finding_set(&race->finding, FOUND_SYMPTOM, &race->fault,
                    "the CPU faulted where it should have set %s", describe_entry(race).text);
    else if (race->succeeded && !(swapper->usage & race->usage))
        finding_set(&race->finding, FOUND_CAUSE, NULL,
                    "%s was lost, or else %s left a stale translation: an access succeeded while "
                    "another CPU %s the entry, and no version of it has the bit",
                    describe_entry(race).text, race->form.name, clearing ? "cleared" : "swapped");
    race->raced += race->overlapped;
    return true;
}

void race_swap(struct race *race, uint64_t goal, struct deadline deadline)
{
    struct swapper swapper = {.invalid = true};

    swap(race, &swapper, false);
    while (race->raced < goal && !race->finding.grade && run_round(race, &swapper, deadline) &&
           !deadline_passed(deadline))
        continue;
    race->round = RACE_OVER;
}
