/* A granted BAR as each NUMA node or socket sees it. Only the data decides the result. */
#include <inttypes.h>

#include "drivers/wc/timing.h"
#include "tests/harness/cpus.h"
#include "tests/suites/wc/trial.h"

/* One burst. It is long enough for a link's full rate, and short enough for many nodes. */
#define WINDOW_BYTES (16 * KIB)

struct matrix {
    struct grouping grouping;
    void *image;
    struct message row; /* as in "node1" */
    uint64_t groups[];  /* of each CPU */
};

static void report(const struct wc_trial *trial, const char *measure, uint64_t thousandths,
                   const char *unit)
{
    const struct matrix *matrix = trial->context;
    struct message id = {0};

    message_add(&id, "wc.matrix.%s.%s.%s", matrix->row.text, wc_mapping_name(trial), measure);
    test_metric(id.text, thousandths, unit);
}

static void measure_here(void *argument)
{
    const struct wc_trial *trial = argument;
    const struct window *window = &trial->window;
    const struct matrix *matrix = trial->context;
    struct message detail = {0};

    message_add(&detail, "%s on CPU %u", store_plain->name, cpu_self()->index);
    wc_check_type(trial);
    /* Without this, a CPU whose writes are lost would find the pattern of the one before. */
    window_fill(window, store_plain->store, ~trial->key, WINDOW_ASCENDING);
    if (!wc_check(trial, detail.text, mismatch_find(window, ~trial->key)))
        return;

    uint64_t rate =
        timing_throughput(window, store_plain->store, matrix->image, window->range.bytes);
    if (!wc_check(trial, detail.text, mismatch_find(window, trial->key)))
        return;

    struct latency latency = timing_latency(window, trial->key);
    if (!wc_check(trial, detail.text, latency.mismatch))
        return;
    report(trial, "write", rate, "MB/s");
    report(trial, "latency", latency.median, "ns");
}

/* The lowest group from that number on, or TOPOLOGY_NOWHERE. */
static uint64_t next_group(const struct matrix *matrix, uint64_t from)
{
    uint64_t lowest = TOPOLOGY_NOWHERE;

    for (unsigned i = 0; i < cpu_count; i++) {
        if (matrix->groups[i] >= from)
            lowest = min_u64(lowest, matrix->groups[i]);
    }
    return lowest;
}

static unsigned count_members(const struct matrix *matrix, uint64_t group)
{
    unsigned count = 0;

    for (unsigned i = 0; i < cpu_count; i++)
        count += matrix->groups[i] == group;
    return count;
}

/* The first that runs, or NULL. The other CPUs are started only if one is needed. */
static struct cpu *choose_cpu(const struct matrix *matrix, uint64_t group)
{
    if (matrix->groups[0] == group)
        return cpu_self();
    test_start_cpus();
    FOR_EACH_OTHER_CPU (cpu) {
        if (matrix->groups[cpu->index] == group)
            return cpu;
    }
    return NULL;
}

/* False if none of the group's CPUs runs. */
static bool measure_group(struct wc_trial *trial, uint64_t group)
{
    struct matrix *matrix = trial->context;
    struct cpu *cpu = choose_cpu(matrix, group);

    matrix->row = (struct message){"all"};
    if (matrix->grouping.kind) {
        matrix->row.text[0] = '\0';
        message_add(&matrix->row, "%s%" PRIu64, matrix->grouping.kind, group);
    }
    if (!cpu)
        return false;
    test_detail("%s has %u of %u CPUs, and is measured on CPU %u (ID 0x%" PRIx64 ")",
                matrix->row.text, count_members(matrix, group), cpu_count, cpu->index,
                cpu->described.id);
    wc_map(trial, PAGE_DEVICE);
    test_on_cpu(cpu, measure_here, trial);
    wc_map(trial, PAGE_WC);
    test_on_cpu(cpu, measure_here, trial);
    return true;
}

static struct matrix *group_cpus(void)
{
    const struct platform *platform = test_platform();
    struct matrix *matrix = test_alloc(sizeof(*matrix) + cpu_count * sizeof(uint64_t), 0);

    matrix->grouping = topology_choose(&platform->topology, &platform->machine, cpu_socket_shift());
    for (unsigned i = 0; i < cpu_count; i++)
        matrix->groups[i] = topology_group_of(&matrix->grouping, &cpus[i].described);
    if (matrix->grouping.kind)
        log_note("CPUs are grouped by %s, from %s", matrix->grouping.kind, matrix->grouping.source);
    else
        log_note("CPUs are grouped as one, since firmware names no nodes or sockets");

    unsigned strays = count_members(matrix, TOPOLOGY_NOWHERE);
    if (strays)
        test_unchecked("wc.matrix from some CPUs", "%s gives no %s for %u of %u",
                       matrix->grouping.source, matrix->grouping.kind, strays, cpu_count);
    return matrix;
}

TEST(wc_matrix, "wc.matrix", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open(WINDOW_BYTES);
    struct deadline deadline = deadline_in_us(test_options()->timeout_us / 2);
    struct matrix *matrix = group_cpus();
    struct message absent = {0};

    trial->context = matrix;
    matrix->image = test_alloc(trial->window.range.bytes, test_page_bytes());
    window_draw(&trial->window, trial->key, 0, matrix->image, trial->window.range.bytes);
    wc_require_response(trial, PAGE_DEVICE);
    for (uint64_t group = 0; (group = next_group(matrix, group)) != TOPOLOGY_NOWHERE; group++) {
        if (matrix->row.text[0] && deadline_passed(deadline)) {
            test_unchecked("the rest of wc.matrix",
                           "it had no time after %s; a longer --timeout covers more",
                           matrix->row.text);
            break;
        }
        if (!measure_group(trial, group))
            message_add(&absent, " %s", matrix->row.text);
    }
    if (absent.text[0])
        test_unchecked("some rows of wc.matrix", "no CPU could be started in%s", absent.text);
}
