#include "drivers/counters/core.h"
#include "drivers/counters/designware.h"
#include "drivers/counters/iio.h"
#include "drivers/counters/register.h"
#include "tests/host/drivers/counters/counter_model.h"

#define MOST_EVIDENCE 210

/* The host's store sequences, as sets. */
#define LOOP 1U
#define PLAIN 2U
#define SINGLE 4U

#define SKYLAKE_EVENT UINT64_C(0x000070f0004001c1)
#define ICE_LAKE_EVENT UINT64_C(0x00070ff0004001c1)
#define SAPPHIRE_EVENT UINT64_C(0x00070ff0000001c1)

/* Up to CORE_FIRST they see the writes on their way; from there, only the core's buffers. */
enum source {
    OWN_WRITES,
    OWN_WHOLE,
    PORT,
    SKYLAKE,
    ICE_LAKE,
    SAPPHIRE,
    CORE_FIRST,
    INTEL_OLD = CORE_FIRST,
    INTEL_NEW,
    INTEL_EFFICIENT,
    ZEN_2,
    ZEN_5,
    SOURCE_COUNT,
};

#define FOR_SOURCES(first, end) for (enum source each = (first); each < (end) && use(each); each++)

static enum source source;
static struct cpu_model cpu;
static unsigned register_bytes;
static struct window window;
static union {
    struct counter counter;
    struct register_counter own;
    struct designware_counter port;
    struct msr_counter msrs;
} opened;
static struct counting counting;
static struct message evidence;

static void add_stacks(void)
{
    static const uint32_t ice_lake[] = {0, 0x20, 0x40, 0x90, 0xb0, 0xd0};

    for (uint32_t i = 0; i < 6 && source == SKYLAKE; i++)
        path_add_stack(0xa48 + 0x20 * i, 0xa41 + 0x20 * i, SKYLAKE_EVENT, i == 2);
    for (uint32_t i = 0; i < 6 && source == ICE_LAKE; i++)
        path_add_stack(0xa58 + ice_lake[i], 0xa51 + ice_lake[i], ICE_LAKE_EVENT, i == 5);
    /* This chip lacks its first stack. */
    for (uint32_t i = 1; i < 12 && source == SAPPHIRE; i++)
        path_add_stack(0x3002 + 0x10 * i, 0x3008 + 0x10 * i, SAPPHIRE_EVENT, i == 11);
}

/* A machine that combines, with that source. */
static bool use(enum source wanted)
{
    static const struct cpu_model models[SOURCE_COUNT] = {
        [SKYLAKE] = {CPU_INTEL, 6, 0x55, false},   [ICE_LAKE] = {CPU_INTEL, 6, 0x6a, false},
        [SAPPHIRE] = {CPU_INTEL, 6, 0x8f, false},  [INTEL_OLD] = {CPU_INTEL, 6, 0x7e, false},
        [INTEL_NEW] = {CPU_INTEL, 6, 0x97, false}, [INTEL_EFFICIENT] = {CPU_INTEL, 6, 0x97, true},
        [ZEN_2] = {CPU_AMD, 0x17, 0x31, false},    [ZEN_5] = {CPU_AMD, 0x1a, 0x02, false},
    };

    source = wanted;
    cpu = models[source];
    register_bytes = 4;
    path_reset(source >= CORE_FIRST  ? COUNTER_BUFFERS
               : source == OWN_WHOLE ? COUNTER_WHOLE
                                     : COUNTER_WRITES);
    path_model.wide = SINGLE;
    add_stacks();
    if (source >= ZEN_2)
        path_add_amd_core(source == ZEN_5);
    else if (source >= CORE_FIRST)
        path_add_intel_core(source == INTEL_NEW ? 0x42012a : 0x4201b7);
    assert_int_equal(
        window_fit(&window, &(struct grant){.range = {paddr(GIB), MIB}}, 4 * KIB, COUNTING_BYTES),
        OK);
    window.start = vaddr(MODEL_WINDOW);
    counting = (struct counting){.counter = &opened.counter,
                                 .window = &window,
                                 .sequences = LOOP | PLAIN | SINGLE,
                                 .non_temporal = path_non_temporal};
    return true;
}

static enum error open_source(void)
{
    struct counter_grant own = {.place.range.bytes = register_bytes,
                                .counts_whole = source == OWN_WHOLE};

    if (source >= CORE_FIRST)
        return core_counter_open(&opened.msrs, cpu, &counting.doubt);
    if (source > PORT)
        return iio_counter_open(&opened.msrs, cpu, &counting.doubt);
    if (source == PORT)
        return designware_counter_open(&opened.port, &board, board.functions, &counting.doubt);
    register_counter_open(&opened.own, &own, vaddr(MODEL_REGISTER));
    return OK;
}

static void run(void)
{
    for (int half = 0; half < 2 && !counting.doubt.text[0]; half++) {
        enum error error = open_source();

        assert_int_not_equal(error, ERR_NOT_FOUND);
        path_model.is_combining = half;
        if (error == OK)
            (half ? counting_run_combining : counting_run_uncached)(&counting);
        assert_int_equal(counter_close(&opened.counter), OK);
        path_expect_restored();
    }
}

static void assert_judged(uint64_t least_rate, enum combining expected, const char *words)
{
    evidence = (struct message){0};

    enum combining verdict = counting_judge(&counting, least_rate, &evidence);
    if (verdict != expected)
        fail_msg("source %d, defect %d: expected %s, actual %s: %s", source, path_model.defect,
                 combining_name(expected), combining_name(verdict), evidence.text);
    assert_contains(evidence.text, words);
    assert_in_range(strlen(evidence.text), 1, MOST_EVIDENCE);
}

static void assert_answer(enum combining expected, const char *words)
{
    run();
    assert_judged(0, expected, words);
}

static void assert_absent(void)
{
    assert_int_equal(open_source(), ERR_NOT_FOUND);
    assert_int_equal(counter_close(&opened.counter), OK);
    path_expect_restored();
}

CASE(a_machine_that_combines_gets_a_yes)
{
    FOR_SOURCES (0, CORE_FIRST) {
        assert_answer(COMBINING_YES, "100.0% of its blocks did");
        assert_int_equal(counting.row.scores[1][COUNTING_BURST].hits, COUNTING_BLOCKS);
        assert_int_equal(counting.row.scores[1][COUNTING_PACED].hits, COUNTING_BLOCKS);
    }
}

CASE(a_core_never_gives_a_yes)
{
    FOR_SOURCES (CORE_FIRST, SOURCE_COUNT)
        assert_answer(COMBINING_UNKNOWN, "leave the core whole");
    FOR_SOURCES (CORE_FIRST, SOURCE_COUNT) {
        path_model.link_bytes = 16;
        assert_answer(COMBINING_UNKNOWN, "may be split later");
    }
}

CASE(a_core_that_drains_early_gets_a_no)
{
    for (unsigned bytes = 8; bytes <= 32; bytes *= 4) {
        FOR_SOURCES (0, SOURCE_COUNT) {
            path_model.buffer_bytes = bytes;
            assert_answer(COMBINING_NO, "likely causes: ");
        }
    }
}

CASE(a_mapping_that_is_silently_uncached_gets_a_no_despite_single_stores)
{
    FOR_SOURCES (0, CORE_FIRST) {
        path_model.ignores_mapping = true;
        assert_answer(COMBINING_NO, "single writes do arrive whole");
    }
    /* A core's event then stands still, as it would if it ignored MMIO. */
    FOR_SOURCES (CORE_FIRST, SOURCE_COUNT) {
        path_model.ignores_mapping = true;
        assert_answer(COMBINING_UNKNOWN, "is stuck, or misses this window");
    }
}

CASE(a_sequence_that_is_whole_even_uncached_says_nothing_of_the_mapping)
{
    FOR_SOURCES (0, CORE_FIRST) {
        path_model.ignores_mapping = true;
        path_model.wide = LOOP;
        assert_answer(COMBINING_NO, "single writes do arrive whole");
    }
    use(OWN_WRITES);
    counting.sequences = SINGLE;
    assert_answer(COMBINING_UNKNOWN, "one store, nothing to combine");
}

CASE(a_fabric_that_splits_everything_gets_a_no_unless_the_counter_never_moves)
{
    FOR_SOURCES (0, CORE_FIRST) {
        path_model.link_bytes = 8;
        if (source == OWN_WHOLE)
            assert_answer(COMBINING_UNKNOWN, "it is stuck, or no write is whole");
        else
            assert_answer(COMBINING_NO, "root complex or switch that splits writes");
    }
}

/* It equals a true count of writes on a machine that splits them, so no calibration can tell. */
static bool is_count_of_beats(enum defect defect)
{
    return path_model.kind == COUNTER_WRITES &&
           (defect == DEFECT_COUNTS_STORES || defect == DEFECT_COUNTS_HALF_LINES);
}

CASE(a_defective_counter_gives_no_answer_on_any_machine)
{
    for (enum defect defect = DEFECT_STUCK; defect < DEFECT_COUNT; defect++) {
        for (unsigned bytes = 8; bytes <= STORE_BLOCK_BYTES; bytes *= 8) {
            FOR_SOURCES (0, SOURCE_COUNT) {
                if (is_count_of_beats(defect))
                    continue;
                path_model.defect = defect;
                path_model.buffer_bytes = bytes;
                assert_answer(COMBINING_UNKNOWN, "");
                assert_null(strstr(evidence.text, "leave the core whole"));
            }
        }
    }
}

CASE(each_doubt_has_its_reason)
{
    static const struct {
        enum source source;
        enum defect defect;
        const char *reason;
    } examples[] = {
        {OWN_WRITES, DEFECT_STUCK, "is stuck, or misses this window: it counted 0 for 256 "},
        {OWN_WRITES, DEFECT_NOISY, "is noisy: it counted 12"},
        {OWN_WRITES, DEFECT_NOISY_LATER, "while nothing was written"},
        {OWN_WRITES, DEFECT_COUNTS_DWORDS, "4096 for 256 uncached blocks of 8 stores, not 2048"},
        {OWN_WRITES, DEFECT_COUNTS_WORDS, "2048 for 256 uncached blocks of 16 stores, not 4096"},
        {OWN_WHOLE, DEFECT_DOUBLE, "miscounts loop: it counted 512 for 256 blocks"},
        {SKYLAKE, DEFECT_STUCK, "counted the uncached control on 0 of its 6 units"},
        {ZEN_2, DEFECT_DOUBLE, "512 for 256 lone stores, not 256"},
        {ZEN_2, DEFECT_COUNTS_LINES, "256 for 256 blocks split by a fence, not 512 to 2048"},
        {ZEN_2, DEFECT_COUNTS_HALF_LINES, "512 for 256 non-temporal blocks in RAM, not 256"},
    };

    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        use(examples[i].source);
        path_model.defect = examples[i].defect;
        assert_answer(COMBINING_UNKNOWN, examples[i].reason);
        assert_int_equal(counting.missed_the_writes, source == SKYLAKE);
    }
}

CASE(a_register_of_the_other_kind_is_not_believed)
{
    use(OWN_WHOLE);
    path_model.kind = COUNTER_WRITES;
    assert_answer(COMBINING_UNKNOWN, "2048 for 256 uncached blocks of 8 stores, not 0");
    use(OWN_WRITES);
    path_model.kind = COUNTER_WHOLE;
    assert_answer(COMBINING_UNKNOWN, "0 for 256 uncached blocks of 8 stores, not 2048");
}

CASE(a_sequence_that_is_miscounted_forbids_a_no_but_not_a_yes)
{
    use(OWN_WRITES);
    path_model.uncounted = LOOP;
    assert_answer(COMBINING_YES, "");
    assert_int_equal(counting.row.scores[0][COUNTING_PACED].attempts, 0);
    use(OWN_WRITES);
    path_model.uncounted = LOOP;
    path_model.broken = PLAIN;
    assert_answer(COMBINING_UNKNOWN, "miscounts loop: it counted 0 for");
}

CASE(a_few_stray_writes_change_no_answer)
{
    FOR_SOURCES (0, CORE_FIRST) {
        path_model.stray_one_in = 100;
        assert_answer(COMBINING_YES, "");
    }
    FOR_SOURCES (0, CORE_FIRST) {
        path_model.stray_one_in = 100;
        path_model.ignores_mapping = true;
        assert_answer(COMBINING_NO, "");
    }
}

CASE(stray_writes_do_not_fail_a_high_least_rate)
{
    unsigned doubted = 0;

    for (unsigned one_in = 65; one_in < 130; one_in++) {
        use(OWN_WRITES);
        counting.sequences = PLAIN;
        path_model.stray_one_in = one_in;
        run();
        evidence = (struct message){0};
        assert_int_not_equal(counting_judge(&counting, SCORE_CERTAIN, &evidence), COMBINING_NO);
        doubted += strstr(evidence.text, "stray writes") != NULL;
    }
    assert_int_not_equal(doubted, 0);

    /* With none, so small a shortfall is the machine's. */
    use(OWN_WRITES);
    path_model.split_percent = 2;
    run();
    assert_judged(SCORE_CERTAIN, COMBINING_NO, "no sequence reach 100.0%");
}

CASE(the_rate_is_exact_and_is_held_to_the_least_rate)
{
    FOR_SOURCES (0, CORE_FIRST) {
        path_model.split_percent = 30;
        assert_answer(COMBINING_YES, "");
        for (size_t way = 0; way < SCORE_WAYS; way++)
            assert_in_range(score_rate(counting.row.scores[1][way]).rate, 68000, 72000);
        assert_judged(65000, COMBINING_YES, "");
        assert_judged(SCORE_RELIABLE, COMBINING_NO, "no sequence reach 90.0%");
    }
}

CASE(a_yes_names_the_fastest_sequence_that_arrived_whole)
{
    use(OWN_WRITES);
    path_model.broken = LOOP;
    memcpy(path_model.block_ns, (uint64_t[]){MIB, 16 * MIB, 256 * MIB}, 3 * sizeof(uint64_t));
    assert_answer(COMBINING_YES, "arrived whole is plain, at ");
    assert_int_equal(counting.speeds[1], 64 * UINT64_C(1000000) / (16 * MIB));
    counting.speeds[2] = 9876543;
    assert_judged(0, COMBINING_YES, "arrived whole is single, at 9876 MB/s");
}

CASE(a_count_may_wrap)
{
    for (unsigned bytes = 4; bytes <= 8; bytes *= 2) {
        use(OWN_WRITES);
        register_bytes = bytes;
        /* In the first control's burst, where no miscount is tolerated. */
        path_model.own_count = BITS(8 * bytes - 1, 0) - 3000;
        assert_answer(COMBINING_YES, "");
    }
    use(PORT);
    path_model.port.count = UINT32_MAX - 3000;
    assert_answer(COMBINING_YES, "");
}

CASE(a_write_only_window_is_never_read)
{
    FOR_SOURCES (0, CORE_FIRST) {
        window.is_write_only = true;
        assert_answer(COMBINING_YES, "");
        assert_int_equal(path_model.window_reads, 0);
    }
}

CASE(the_control_must_pick_exactly_one_stack)
{
    use(ICE_LAKE);
    path_model.every_stack_counts = true;
    assert_answer(COMBINING_UNKNOWN, "on 6 of its 6 units");
}

CASE(absent_msrs_are_no_source)
{
    FOR_SOURCES (SKYLAKE, SOURCE_COUNT) {
        path_model.msr_count = 0;
        assert_absent();
    }
    FOR_SOURCES (SKYLAKE, SOURCE_COUNT) {
        path_model.ignores_msr_writes = true;
        assert_absent();
    }
}

CASE(another_cpus_msrs_are_not_touched)
{
    FOR_SOURCES (SKYLAKE, SOURCE_COUNT) {
        cpu.vendor = CPU_OTHER_VENDOR;
        assert_absent();
        cpu = (struct cpu_model){CPU_INTEL, 6, 0x4f, false};
        assert_absent();
        for (size_t i = 0; i < path_model.msr_count; i++)
            assert_false(path_model.msrs[i].was_written);
    }
}

static void assert_untouched(uint32_t control, uint32_t count)
{
    assert_false(path_msr(control)->was_written);
    assert_false(path_msr(count)->was_written);
}

CASE(an_iio_counter_in_use_is_left_alone)
{
    use(SKYLAKE);
    path_preset(0xa88, 0x400183);
    assert_answer(COMBINING_YES, "");
    assert_untouched(0xa88, 0xa81);

    use(SAPPHIRE);
    path_preset(0x30b2, 0x0183);
    assert_answer(COMBINING_YES, "");
    assert_untouched(0x30b2, 0x30b8);

    use(SAPPHIRE);
    for (size_t i = 0; i < path_model.msr_count; i++)
        path_preset(path_model.msrs[i].number, 0x0183);
    assert_answer(COMBINING_UNKNOWN, "all in use");
}

CASE(a_cores_counter_in_use_is_left_alone_and_so_is_the_profilers)
{
    use(ZEN_5);
    path_preset(0xc001020a, 0x430076);
    assert_answer(COMBINING_UNKNOWN, "leave the core whole");
    assert_untouched(0xc001020a, 0xc001020b);

    use(INTEL_OLD);
    for (uint32_t select = 0x187; select <= 0x189; select++)
        path_preset(select, 0x43003c);
    assert_answer(COMBINING_UNKNOWN, "in use");
    assert_untouched(0x186, 0x4c1);

    /* The filter belongs to whoever counts this event. */
    use(INTEL_NEW);
    path_preset(0x187, 0x43012a);
    assert_answer(COMBINING_UNKNOWN, "in use");
    assert_false(path_msr(0x1a6)->was_written);
}

CASE(closing_keeps_what_the_profiler_has_changed_meanwhile)
{
    use(INTEL_OLD);
    path_preset(0x38f, 1);
    assert_int_equal(open_source(), OK);
    assert_int_equal(path_msr(0x38f)->value, 9);
    path_msr(0x38f)->value = 8;
    assert_int_equal(counter_close(&opened.counter), OK);
    assert_int_equal(path_msr(0x38f)->value, 0);
}

CASE(the_ports_selection_is_restored_and_its_counter_stopped)
{
    use(PORT);
    path_model.port.selection = 0x06010300;
    assert_answer(COMBINING_YES, "the root port's counter");
    assert_int_equal(path_model.port.selection, 0x06010300);
    assert_false(path_model.port.counts_writes || path_model.port.counts_another);
}

CASE(a_ports_counter_in_use_is_left_alone)
{
    use(PORT);
    path_model.port.counts_another = true;
    assert_answer(COMBINING_UNKNOWN, "in use");
    assert_int_equal(path_model.port.writes, 0);

    use(PORT);
    path_model.port.counts_writes = true;
    assert_answer(COMBINING_YES, "");
    assert_true(path_model.port.counts_writes);
}

CASE(a_port_without_the_counter_gives_no_answer)
{
    use(PORT);
    path_model.port.is_absent = true;
    assert_answer(COMBINING_UNKNOWN, "cannot be started: not supported");

    use(PORT);
    board_put(board.functions, MODEL_PORT_CAPABILITY + 4, 0x10030002);
    assert_absent();
    use(PORT);
    board_put(board.functions, PCI_IDS, 0x80008086);
    assert_absent();
    assert_int_equal(path_model.port.writes, 0);
}

FIXTURE(.group_teardown = board_clear);
