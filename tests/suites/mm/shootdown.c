/* Every form of invalidation, and address spaces. docs/internals/tlb-tests.md has the design. */
#include "mm/check/shootdown.h"

#include <inttypes.h>
#include <string.h>

#include "arch/clock.h"
#include "mm/check/spaces.h"
#include "tests/harness/cpus.h"
#include "tests/suites/mm/sandbox.h"

#define ROUNDS 10000
/* For rounds that add one factor to forms which have their ROUNDS elsewhere. */
#define FEWER_ROUNDS 2000
#define STAGES 80
#define SHARED_STAGES 40
#define TIME_LIMIT_US 3000000
#define SWITCH_TRIALS 4

struct choice {
    const char *group; /* NULL for every form that is not broadcast */
    enum scene scene;
    uint64_t rounds;
    bool by_message;
};

/* Forms that are only broadcast serve where the scene has no other. */
static size_t choose_forms(const struct sandbox *sandbox, const struct choice *choice,
                           struct tlb_form forms[TLB_MAX_FORMS])
{
    for (unsigned broadcast = 0; broadcast < 2; broadcast++) {
        size_t count = 0;

        for (size_t i = 0, all = tlb_forms(forms); i < all; i++) {
            if (scene_suits(sandbox, choice->scene, &forms[i]) && forms[i].broadcast == broadcast &&
                (!choice->group || strcmp(forms[i].group, choice->group) == 0))
                forms[count++] = forms[i];
        }
        if (count)
            return count;
    }
    test_skip("this CPU has no such form of invalidation");
}

struct trial {
    struct shootdown run;
    struct tlb_form forms[TLB_MAX_FORMS];
    size_t form_count;
};

/* Returns why the rounds are too few, or an empty message. */
static struct message run_stages(struct trial *trial, uint64_t rounds, bool shared)
{
    struct shootdown *run = &trial->run;
    struct deadline deadline = deadline_in_us(TIME_LIMIT_US);
    struct message shortfall = {0};

    run->rounds = run->invalidations = run->controls = run->stale_controls = 0;
    for (size_t i = test_round(); run->rounds < rounds && !deadline_passed(deadline); i++) {
        if (shared) {
            run->partner = next_partner(run->partner);
            /* Another CPU's erratum may have ruled tags out. */
            run->sandbox->features = tlb_features();
        }
        shootdown_run(run, &trial->forms[i % trial->form_count],
                      rounds / (shared ? SHARED_STAGES : STAGES));
        require_no_finding(&run->finding);
        if (!run->rounds && i == test_round() + STAGES)
            test_skip("this machine's RAM leaves no room for such pages");
        test_progress(run->rounds, rounds);
    }
    (run->stale_controls ? test_detail : log_note)(
        "%s: %" PRIu64 " rounds, %" PRIu64 " invalidations; the control saw a stale entry "
        "%" PRIu64 " of %" PRIu64 " times%s",
        shared ? "other CPUs" : "this CPU", run->rounds, run->invalidations, run->stale_controls,
        run->controls, run->stale_controls ? "" : ", so these rounds may prove nothing");
    if (run->rounds < rounds)
        message_add(&shortfall, "only %" PRIu64 " of %" PRIu64 " rounds fitted into %d s",
                    run->rounds, rounds, TIME_LIMIT_US / 1000000);
    return shortfall;
}

static bool drops_whole_tlb(const struct trial *trial)
{
    for (size_t i = 0; i < trial->form_count; i++) {
        if (trial->forms[i].extent == TLB_WHOLE)
            return true;
    }
    return false;
}

static void run_rounds(struct choice choice)
{
    struct trial *trial = test_alloc(sizeof(*trial), 0);
    struct message shortfall = {0};

    trial->run.sandbox = test_sandboxes(1);
    trial->run.scene = choice.scene;
    trial->run.visit = test_on_cpu;
    trial->form_count = choose_forms(trial->run.sandbox, &choice, trial->forms);
    if (erratum_is_present(ERRATUM_EXECUTE_SYNDROME))
        test_warn_of_erratum(ERRATUM_EXECUTE_SYNDROME, "that change is not tested");
    cells_write(test_spread());

    bool broadcast = choice.group && trial->forms->broadcast;

    /* Other CPUs see fewer invalidations of the whole TLB, so this one first sees more. */
    if (!choice.by_message && (!broadcast || drops_whole_tlb(trial)))
        shortfall = run_stages(trial, broadcast ? FEWER_ROUNDS : choice.rounds, false);
    if (!shortfall.text[0] && (choice.by_message || broadcast))
        shortfall = run_stages(trial, choice.rounds, true);
    if (shortfall.text[0])
        test_skip("%s", shortfall.text);
}

#define GROUP_TEST(identifier, name)                                      \
    TEST(mm_shootdown_##identifier, "mm.shootdown." name)                 \
    {                                                                     \
        run_rounds((struct choice){name, SCENE_MIXED, .rounds = ROUNDS}); \
    }

TLB_GROUPS(GROUP_TEST)

TEST(mm_shootdown_large, "mm.shootdown.large")
{
    run_rounds((struct choice){.scene = SCENE_LARGE, .rounds = ROUNDS});
}

TEST(mm_shootdown_large_code, "mm.shootdown.large-code")
{
    run_rounds((struct choice){.scene = SCENE_LARGE_CODE, .rounds = ROUNDS});
}

TEST(mm_shootdown_range_block, "mm.shootdown.range-block")
{
    run_rounds((struct choice){.scene = SCENE_RANGE_BLOCK, .rounds = ROUNDS});
}

TEST(mm_shootdown_range_long, "mm.shootdown.range-long")
{
    run_rounds((struct choice){.scene = SCENE_RANGE_LONG, .rounds = ROUNDS});
}

TEST(mm_shootdown_message, "mm.shootdown.message")
{
    run_rounds((struct choice){.scene = SCENE_MIXED, .rounds = ROUNDS, .by_message = true});
}

TEST(mm_shootdown_formats, "mm.shootdown.formats", TEST_PER_FORMAT)
{
    run_rounds((struct choice){.scene = SCENE_MIXED, .rounds = FEWER_ROUNDS});
}

TEST(mm_spaces_global, "mm.spaces.global")
{
    if (tlb_features().global_bits == tlb_features().local_bits)
        test_skip("every page is global in this regime");
    run_rounds((struct choice){.scene = SCENE_GLOBAL, .rounds = FEWER_ROUNDS});
}

TEST(mm_spaces_other, "mm.spaces.other")
{
    warn_of_tag_errata();
    if (!tlb_features().tag_bits)
        test_skip("there are no %ss to use here", tlb_features().tag_name);
    run_rounds((struct choice){.scene = SCENE_OTHER_TAG, .rounds = FEWER_ROUNDS});
}

TEST(mm_spaces_switch, "mm.spaces.switch")
{
    struct sandbox *sandboxes = test_sandboxes(2);
    struct finding finding = {0};
    uint64_t switches = 0;

    warn_of_tag_errata();
    cells_write(test_spread());
    for (unsigned i = 0; i < SWITCH_TRIALS; i++) {
        switches += spaces_check(sandboxes, &finding);
        require_no_finding(&finding);
    }
    if (!switches)
        test_skip("Plumb's own map leaves no room in this format");
    test_detail("%" PRIu64 " switches, with %u bits of %s", switches, sandboxes->features.tag_bits,
                sandboxes->features.tag_name);
}
