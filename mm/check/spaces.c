#include "mm/check/spaces.h"

#include <inttypes.h>

#include "mm/check/stage.h"

#define SWITCHES 4
#define MAX_PAGES 8

/* Both spaces map it: a global page to the first frame, and any other to the space's own. */
struct page {
    vaddr_t probe;
    enum tlb_use use;
    bool global;
};

struct trial {
    struct sandbox *sandboxes;
    struct finding *finding;
    size_t frames[2];
    struct page pages[MAX_PAGES];
    size_t page_count;
    uint64_t switches;
    struct message confusion; /* the first */
};

static void add_page(struct trial *trial, vaddr_t address, enum tlb_use use, bool global)
{
    page_attrs attrs =
        PAGE_RAM | (use == TLB_FETCH ? PAGE_EXEC : 0) | (use == TLB_USER_READ ? PAGE_USER : 0);

    for (unsigned side = 0; side < 2; side++) {
        struct sandbox *sandbox = &trial->sandboxes[side];
        paddr_t frame = sandbox->machine.spread->frames[trial->frames[global ? 0 : side]];
        uint64_t *entry = sandbox_entries(sandbox, address, 0, 1);

        if (!entry)
            return;
        *entry = sandbox_leaf(sandbox, frame, 0, attrs, global);
    }
    trial->pages[trial->page_count++] =
        (struct page){vaddr_add(address, use == TLB_FETCH ? CELL_FUNCTION : 0), use, global};
}

static void add_pages(struct trial *trial, bool upper)
{
    const struct sandbox *first = trial->sandboxes;
    uint64_t bytes = paging_page_bytes(first->machine.format);
    vaddr_t base = sandbox_random_address(first, upper, 4 * bytes);

    /* Without EL0 every page is global, and a switch has to drop them all. */
    add_page(trial, base, TLB_READ, false);
    add_page(trial, vaddr_add(base, bytes), TLB_FETCH, false);
    add_page(trial, vaddr_add(base, 2 * bytes), TLB_READ, true);
    if (first->machine.format->supported & PAGE_USER)
        add_page(trial, vaddr_add(base, 3 * bytes), TLB_USER_READ, false);
}

/* Returns whether the page showed the other space's frame. */
static bool is_confused(struct trial *trial, const struct page *page, unsigned side)
{
    uint64_t value = 0;
    struct fault fault;
    enum error error = tlb_access(page->use, page->probe, &value, &fault);

    if (error == OK && value == cell_value(trial->frames[page->global ? 0 : side]))
        return false;
    if (error != OK || page->global || value != cell_value(trial->frames[!side])) {
        finding_set(trial->finding, FOUND_SYMPTOM, error == OK ? NULL : &fault,
                    "after a switch of address space, %s at 0x%" PRIx64 "%s %s",
                    use_name(page->use), page->probe.value,
                    page->global ? ", which is global," : "",
                    error == OK ? "reached the wrong frame" : "faulted");
        return false;
    }
    if (!trial->confusion.text[0])
        message_add(&trial->confusion, "%s in the %s half reached the other address space's frame",
                    use_name(page->use), half_name(page->probe));
    return true;
}

static bool are_confused(struct trial *trial, unsigned tag, unsigned other_tag)
{
    bool confused = false;

    trial->sandboxes[0].space.tag = tag;
    trial->sandboxes[1].space.tag = other_tag;
    tlb_enter(&trial->sandboxes->setup);
    for (unsigned i = 0; i < SWITCHES; i++, trial->switches++) {
        tlb_switch(&trial->sandboxes[i % 2].space);
        for (size_t j = 0; j < trial->page_count; j++)
            confused |= is_confused(trial, &trial->pages[j], i % 2);
    }
    tlb_leave();
    return confused;
}

static void blame_bits(const struct trial *trial, uint64_t ignored)
{
    const struct sandbox *first = trial->sandboxes;
    const char *name = first->features.tag_name;
    unsigned bits = first->setup.tag_bits;
    struct message cause = {0};

    if (!bits)
        message_add(&cause, "a switch of address space keeps pages that are not global");
    else if (ignored == BIT(bits) - 1)
        message_add(&cause, "%ss are ignored", name);
    else if (ignored & (ignored - 1))
        message_add(&cause, "%s bits 0x%" PRIx64 " are ignored", name, ignored);
    else
        message_add(&cause, "%s bit %u is ignored", name, bits_to_hold(ignored) - 1);
    if (bits && first->features.has_upper_root)
        message_add(&cause, " (%u bits, in the %s half's register)", bits,
                    first->setup.tag_in_upper ? "upper" : "lower");
    finding_set(trial->finding, FOUND_CAUSE, NULL, "%s: %s", cause.text, trial->confusion.text);
}

static void walk_tags(struct trial *trial, unsigned bits, bool in_upper)
{
    struct sandbox *first = trial->sandboxes;
    unsigned mask = BIT(bits) - 1;
    const unsigned backgrounds[] = {0, mask, sandbox_random(first, BIT(bits))};
    uint64_t ignored = 0;

    first->setup.tag_bits = bits;
    first->setup.tag_in_upper = in_upper;
    for (unsigned bit = 0; bit < max_u64(bits, 1); bit++) {
        for (size_t i = 0; i < COUNT_OF(backgrounds); i++) {
            if (are_confused(trial, backgrounds[i], (backgrounds[i] ^ BIT(bit)) & mask))
                ignored |= BIT(bit);
        }
    }
    if (ignored)
        blame_bits(trial, ignored);
}

uint64_t spaces_check(struct sandbox sandboxes[2], struct finding *finding)
{
    const struct tlb_features *features = &sandboxes->features;
    size_t frame_count = sandboxes->machine.spread->count;
    struct trial trial = {.sandboxes = sandboxes, .finding = finding};

    trial.frames[0] = sandbox_random(sandboxes, frame_count);
    trial.frames[1] = (trial.frames[0] + 1) % frame_count;
    add_pages(&trial, false);
    if (features->has_upper_half)
        add_pages(&trial, true);
    for (unsigned in_upper = 0; in_upper <= features->has_upper_root && trial.page_count;
         in_upper++) {
        walk_tags(&trial, features->tag_bits, in_upper);
        if (features->tag_bits)
            walk_tags(&trial, features->narrow_tag_bits, in_upper);
    }
    sandbox_clear(&sandboxes[0]);
    sandbox_clear(&sandboxes[1]);
    return trial.switches;
}
