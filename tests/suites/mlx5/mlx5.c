/* A ConnectX card as the witness of whether 64-byte writes arrive whole. */
#include <inttypes.h>

#include "drivers/mlx5/mlx5.h"
#include "tests/harness/cpus.h"
#include "tests/harness/devices.h"
#include "tests/harness/test.h"
#include "tests/suites/scores.h"

#define KIND "mlx5 card"

_Static_assert(MLX5_PACE_COUNT == SCORE_WAYS, "each pace has a score");

struct trial {
    struct mlx5 mlx5;
    struct score_table table;
    bool judges; /* the test prints a verdict, even if it ends early */
    enum combining verdict;
    struct message evidence;
};

static void close_card(void *argument)
{
    struct trial *trial = argument;

    if (trial->judges)
        test_answer("combining", combining_name(trial->verdict), "%s",
                    trial->evidence.text[0] ? trial->evidence.text : "the test ended early");
    CHECK_OK(mlx5_close(&trial->mlx5));
    if (trial->mlx5.mild_syndrome)
        test_warn(trial->mlx5.device->name, "health", "the card reports health syndrome 0x%02x",
                  trial->mlx5.mild_syndrome);
}

static void require(struct trial *trial, enum error error, const char *step)
{
    if (error == OK)
        return;
    message_add(&trial->evidence, "%s: %s", step, error_text(error));
    test_fail("%s", trial->evidence.text);
    test_abandon();
}

static struct trial *open_card(bool judges)
{
    struct trial *trial = test_alloc(sizeof(*trial), 0);
    struct device *device = test_take_device(KIND);

    trial->judges = judges;
    test_defer(close_card, trial);

    enum error error = mlx5_open(&trial->mlx5, device);
    if (error == ERR_UNSUPPORTED && trial->mlx5.unavailable) {
        trial->judges = false;
        test_skip("%s", trial->mlx5.unavailable);
    }
    require(trial, error, "the card did not come up");
    return trial;
}

TEST(mlx5_commands, "mlx5.commands", TEST_PER_DEVICE, "mlx5")
{
    struct mlx5 *mlx5 = &open_card(false)->mlx5;

    log_note("its firmware took %" PRIu32 " pages", mlx5->pages_lent);
    CHECK_OK(mlx5_ping(mlx5));
}

static void measure(struct trial *trial, const struct store_sequence *sequence, size_t column)
{
    struct score_row *row = &trial->table.rows[cpu_self()->index];
    struct fault fault;
    char cause[160];

    row->took_part = true;
    for (enum mlx5_pace pace = 0; pace < MLX5_PACE_COUNT; pace++) {
        unsigned hits;
        enum error error = mlx5_count_hits(&trial->mlx5, sequence, pace, &hits, &fault);

        if (error == ERR_FAULT) {
            fault_describe(&fault, cause, sizeof(cause));
            log_note("CPU %u: %s traps, and is left out: %s", cpu_self()->index, sequence->name,
                     cause);
            if (test_options()->wc_sequences)
                test_fail("--wc-sequences names %s, but it traps", sequence->name);
            else if (!test_has_warned(sequence->name, "traps"))
                test_warn(sequence->name, "traps", "this store sequence is not tested: %s", cause);
            return;
        }
        require(trial, error,
                error == ERR_TIMEOUT ? "no completion came" : "the send queue failed");
        row->scores[column][pace] = (struct score){hits, MLX5_ATTEMPTS};
    }
}

static void measure_combining(void *trial)
{
    unsigned chosen = test_options()->wc_sequences;

    for (size_t i = 0; i < store_sequence_count; i++) {
        if (chosen && !(chosen & BIT(i)))
            continue;
        if (store_is_available(&store_sequences[i]))
            measure(trial, &store_sequences[i], i);
        else if (chosen)
            test_fail("--wc-sequences names %s, but this CPU lacks it", store_sequences[i].name);
    }
    measure(trial, &store_split, SCORE_CONTROL(SCORE_FENCED));
}

/* Only a sequence that has scored needs to show that it cannot do so without combining. */
static void measure_uncached(void *argument)
{
    struct trial *trial = argument;
    struct score_row *row = &trial->table.rows[cpu_self()->index];

    measure(trial, store_plain, SCORE_CONTROL(SCORE_UNCACHED));
    for (size_t i = 0; i < store_sequence_count; i++) {
        const struct store_sequence *sequence = &store_sequences[i];
        struct fault fault;
        unsigned hits;

        if (sequence == store_plain || sequence->is_single_write ||
            !(row->scores[i][MLX5_BURST].hits + row->scores[i][MLX5_PACED].hits))
            continue;
        require(trial, mlx5_count_hits(&trial->mlx5, sequence, MLX5_PACED, &hits, &fault),
                "a write through the uncached mapping failed");
        row->whole_uncached |= hits ? BIT(i) : 0;
    }
}

static void measure_on_cpus(struct trial *trial, enum page_type type, cpu_function *function)
{
    require(trial, mlx5_map_uar(&trial->mlx5, type), "the UAR cannot be mapped");
    if (test_options()->cpu_given) {
        test_on_chosen_cpu(function, trial);
        return;
    }
    test_start_cpus();
    function(trial);
    FOR_EACH_OTHER_CPU (cpu) {
        test_progress(cpu->index, cpu_count);
        test_on_cpu(cpu, function, trial);
    }
}

static void report_metrics(const struct trial *trial, size_t column, enum mlx5_pace pace)
{
    struct message id = {0};

    message_add(&id, "%s.%s.%s", trial->mlx5.device->name, score_column_name(&trial->table, column),
                pace == MLX5_BURST ? "burst" : "paced");
    report_score(id.text, score_total(&trial->table, column, pace));
}

static void report(const struct trial *trial)
{
    const struct score_table *table = &trial->table;

    for (size_t column = 0; column < SCORE_COLUMNS; column++) {
        for (enum mlx5_pace pace = 0; pace < MLX5_PACE_COUNT; pace++)
            report_metrics(trial, column, pace);
    }
    log_note("hits in %u attempts, as burst/paced:", MLX5_ATTEMPTS);
    for (size_t i = 0; i < table->row_count; i++) {
        struct message line = {0};

        for (size_t column = 0; column < SCORE_COLUMNS; column++) {
            const struct score *scores = table->rows[i].scores[column];

            if (scores[MLX5_BURST].attempts)
                message_add(&line, " %s=%" PRIu64 "/%" PRIu64, score_column_name(table, column),
                            scores[MLX5_BURST].hits, scores[MLX5_PACED].hits);
        }
        if (table->rows[i].took_part)
            log_note("  CPU %zu:%s", i, line.text);
    }
}

/* Without a card, wc.counters answers for the rate if there is a window. */
static bool has_least_rate(const struct test_request *request)
{
    return request->options->least_rate_given &&
           (test_request_has_driver(request, "mlx5") || !request->grant_count);
}

/* One whole write is a yes, but a driver that counts on combining needs nearly all of them. */
static void warn_of_low_rate(const struct trial *trial)
{
    struct message shortfall = {0};

    if (score_judge(&trial->table, SCORE_RELIABLE, &shortfall) == COMBINING_NO)
        test_warn(trial->mlx5.device->name, "combining-rate", "%s", shortfall.text);
}

TEST(mlx5_combining, "mlx5.combining", TEST_PER_DEVICE, "mlx5", .is_needed = has_least_rate)
{
    if (test_device_grant() && test_page_bytes() > MLX5_PAGE_BYTES)
        test_skip("a page of %s would make more than the UAR write-combining; try --paging=4k",
                  size_text(test_page_bytes()).text);

    struct trial *trial = open_card(true);

    trial->table =
        (struct score_table){store_sequences, store_sequence_count,
                             test_alloc(cpu_count * sizeof(struct score_row), 0), cpu_count};
    measure_on_cpus(trial, PAGE_WC, measure_combining);
    measure_on_cpus(trial, PAGE_DEVICE, measure_uncached);
    report(trial);
    if (score_fence_was_crossed(&trial->table))
        test_warn(trial->mlx5.device->name, "fenced-control",
                  "a write with a fence in its middle scored, so the card may join halves");
    trial->verdict = score_judge(&trial->table, test_options()->least_rate, &trial->evidence);
    if (CHECK(trial->verdict == COMBINING_YES, "%s", trial->evidence.text))
        warn_of_low_rate(trial);
}
