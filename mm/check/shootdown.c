#include "mm/check/shootdown.h"

#include <inttypes.h>

#include "arch/mmu.h"

#define LOCAL_TARGETS 8
/* A visit to the partner is slow, so it checks many rounds at once. */
#define TARGETS_PER_WHOLE 16

#define FOR_EACH_SITE(site, run)                                                           \
    for (struct target *target = (run)->batch; target < (run)->batch + (run)->batch_count; \
         target++)                                                                         \
        for (struct site *site = target->sites; site < target->sites + target->site_count; site++)

static struct message describe_site(const struct stage *stage, const struct target *target,
                                    const struct site *site)
{
    const struct tlb_request *request = &target->request;
    uint64_t named_bytes = request->pages * paging_page_bytes(stage->sandbox->machine.format);
    struct message text = {0};

    if (target->site_count == 2)
        message_add(&text, "the %s page of a range of %" PRIu64 " pages: ",
                    site == target->sites ? "first" : "last", request->pages);
    else if (stage->form->extent != TLB_WHOLE &&
             site->probe.value - request->address.value >= named_bytes)
        message_add(&text, "another part of ");
    else if (stage->entry_level != stage->leaf_level)
        message_add(&text,
                    "a page whose table entry changed, %u up from the leaf: ", stage->entry_level);
    message_add(&text, "a %s%s page in the %s half", site->global ? "global " : "",
                size_text(stage->page_bytes).text, half_name(site->page));
    return text;
}

static struct message describe_round(const struct shootdown *run, const struct target *target,
                                     const struct site *site)
{
    const struct sandbox *sandbox = run->sandbox;
    struct message text = {0};

    message_add(&text, "CPU %u, round %" PRIu64 ", used 0x%" PRIx64, cpu_self()->index,
                run->rounds + 1, site->probe.value);
    if (run->stage.form->extent != TLB_WHOLE)
        message_add(&text, ", named 0x%" PRIx64, target->request.address.value);
    if (sandbox->setup.tag_bits)
        message_add(&text, ", %s 0x%x", sandbox->features.tag_name, sandbox->space.tag);
    return text;
}

static void report_stale(struct shootdown *run, const struct target *target,
                         const struct site *site)
{
    static const char *const outcomes[] = {
        [CHANGE_MOVE] = "still reached the old frame",
        [CHANGE_UNMAP] = "succeeded after the page was unmapped",
        [CHANGE_FORBID] = "succeeded after that right was taken away",
    };

    finding_set(&run->finding, FOUND_CAUSE, NULL, "%s left a stale translation of %s; %s %s (%s)",
                run->stage.form->name, describe_site(&run->stage, target, site).text,
                use_name(site->use), outcomes[site->change],
                describe_round(run, target, site).text);
}

/* The site is mapped. If it has just moved, its other frame is what a stale entry reaches. */
static void expect_mapped(struct shootdown *run, const struct target *target,
                          const struct site *site, bool moved)
{
    const struct stage *stage = &run->stage;
    uint64_t expected = cell_value(stage->frames[site->side]);
    uint64_t value = expected;
    struct fault fault;
    enum error error = tlb_access(site->use, site->probe, &value, &fault);

    if (error == OK && value == expected)
        return;
    if (error == OK && moved && value == cell_value(stage->frames[!site->side]))
        report_stale(run, target, site);
    else
        finding_set(&run->finding, FOUND_SYMPTOM, error == OK ? NULL : &fault,
                    "%s %s, in a %s page in the %s half, %s %s (%s)", use_name(site->use),
                    error == OK ? "reached the wrong frame" : "faulted",
                    size_text(stage->page_bytes).text, half_name(site->page),
                    moved ? "after" : "before", stage->form->name,
                    describe_round(run, target, site).text);
}

static bool can_use(const struct site *site)
{
    uint64_t value = 0;
    struct fault fault;

    return tlb_access(site->use, site->probe, &value, &fault) == OK;
}

static void warm(struct shootdown *run)
{
    /* On the partner too, where it discards walks that began before the entries were valid. */
    mmu_publish();
    FOR_EACH_SITE(site, run)
    expect_mapped(run, target, site, false);
}

static void plan_and_warm(struct shootdown *run)
{
    struct stage *stage = &run->stage;

    run->batch = &stage->targets[run->partner ? 0 : run->rounds % stage->target_count];
    run->batch_count = run->partner ? stage->target_count : 1;
    for (size_t i = 0; i < run->batch_count; i++)
        stage_plan(stage, &run->batch[i]);
    warm(run);
}

static void enter(const struct stage *stage)
{
    uint64_t bytes = paging_page_bytes(stage->sandbox->machine.format);

    sandbox_enter(stage->sandbox);
    for (uint64_t i = 0; i < stage->crowd_pages; i++)
        can_use(&(struct site){.probe = vaddr_add(stage->crowd, i * bytes), .use = TLB_READ});
}

static void begin(void *argument)
{
    struct shootdown *run = argument;

    enter(&run->stage);
    plan_and_warm(run);
}

static void control(void *argument)
{
    struct shootdown *run = argument;

    run->controls++;
    run->stale_controls += can_use(run->batch->sites);
}

static size_t invalidations_in_batch(const struct shootdown *run)
{
    return run->stage.form->extent == TLB_WHOLE ? 1 : run->batch_count;
}

static void invalidate(const struct shootdown *run)
{
    for (size_t i = 0; i < invalidations_in_batch(run); i++)
        tlb_invalidate(run->stage.form, &run->batch[i].request);
}

static void verify(struct shootdown *run)
{
    mmu_publish();
    FOR_EACH_SITE(site, run)
    {
        if (site->change == CHANGE_MOVE)
            expect_mapped(run, target, site, true);
        else if (can_use(site))
            report_stale(run, target, site);
    }
}

static void break_entries(struct shootdown *run)
{
    FOR_EACH_SITE(site, run)
    {
        if (site->change == CHANGE_FORBID)
            site->rights = 0;
        site->mapped = site->change != CHANGE_UNMAP;
        *site->entry = site->change == CHANGE_FORBID ? stage_entry(&run->stage, site) : 0;
    }
}

static void make_entries(struct shootdown *run)
{
    FOR_EACH_SITE(site, run)
    {
        if (site->change == CHANGE_MOVE) {
            site->side = !site->side;
            *site->entry = stage_entry(&run->stage, site);
        }
    }
}

/* The other space has none of the pages, so nothing can be cached anew under its tag. */
static void invalidate_from_afar(struct shootdown *run)
{
    const struct sandbox *sandbox = run->sandbox;
    struct tlb_space other = {sandbox->setup.world_root, sandbox->setup.empty_root, .tag = 0};

    if (sandbox->setup.tag_bits)
        other.tag = sandbox->space.tag ^ BIT(sandbox_random(sandbox, sandbox->setup.tag_bits));
    if (run->scene == SCENE_GLOBAL)
        run->batch->request.tag = other.tag;
    tlb_switch(&other);
    invalidate(run);
    tlb_switch(&sandbox->space);
}

static void invalidate_and_make(struct shootdown *run)
{
    if (run->scene == SCENE_GLOBAL || run->scene == SCENE_OTHER_TAG)
        invalidate_from_afar(run);
    else
        invalidate(run);
    make_entries(run);
}

/* Whether this CPU invalidates for both, and so has to use the sandbox as well as the partner. */
static bool is_broadcasting(const struct shootdown *run)
{
    return run->partner && run->stage.form->broadcast;
}

/* All that the pages' user does between two changes, so that a batch takes one visit. */
static void conclude_and_go_on(void *argument)
{
    struct shootdown *run = argument;

    if (!is_broadcasting(run))
        invalidate_and_make(run);
    verify(run);
    run->rounds += run->batch_count;
    run->invalidations += invalidations_in_batch(run);
    if (run->rounds < run->goal && !run->finding.grade) {
        plan_and_warm(run);
    } else {
        run->batch = NULL;
        tlb_leave();
    }
}

static void on_user(struct shootdown *run, cpu_function *function)
{
    if (run->partner)
        run->visit(run->partner, function, run);
    else
        function(run);
}

static void run_batch(struct shootdown *run, bool with_control)
{
    if (is_broadcasting(run))
        warm(run);
    if (with_control)
        run->batch->sites->change = CHANGE_UNMAP;
    break_entries(run);
    if (with_control)
        on_user(run, control);
    if (is_broadcasting(run)) {
        invalidate_and_make(run);
        verify(run);
    }
    on_user(run, conclude_and_go_on);
}

void shootdown_run(struct shootdown *run, const struct tlb_form *form, uint64_t rounds)
{
    struct stage *stage = &run->stage;
    size_t shared = form->extent == TLB_WHOLE ? TARGETS_PER_WHOLE : STAGE_MAX_TARGETS;

    run->goal = run->rounds + rounds;
    stage_build(stage, run->sandbox, run->scene, form, run->partner ? shared : LOCAL_TARGETS);
    if (stage->target_count) {
        if (is_broadcasting(run))
            enter(stage);
        on_user(run, begin);
        run_batch(run, true);
        /* The user stays in the sandbox until it has concluded a batch, even after a finding. */
        while (run->batch)
            run_batch(run, false);
        tlb_leave();
    }
    sandbox_clear(run->sandbox);
}
