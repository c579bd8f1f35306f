/*
 * To judge a store, the model needs that CPU's translation registers. Only the gdb stub shows them,
 * and only once every CPU has left its hooks and stopped. So an event that needs them is queued,
 * with all that follow it, and a thread stops the machine and works the queue off. Until then each
 * block of instructions waits twice as long as the last, so the guest hardly moves however slow the
 * host is. The registers are kept until an instruction may have changed them.
 */
#include "tools/mlx5-model/qemu/bridge.h"

#include "tools/mlx5-model/model.h"
#include "tools/mlx5-model/qemu/stub.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MAX_EVENTS 4096
#define MAX_ACCESS_BYTES 16
#define MAX_REPORT_LINES 100
#define MAX_FOREIGN_SLOTS 64
#define FIRST_WAIT_NS 200000
#define NS_PER_SECOND INT64_C(1000000000)
#define CLOSE_SECONDS 2
/* Several mailbox blocks of addresses, and yet quick to emulate. */
#define INIT_PAGES 300
/* Not 1, whose first 10,000 draws happen to lie 3.5 standard deviations off at P = 0.3. */
#define SEED 2

enum action {
    LOAD,
    STORE,
    FENCE,
};

struct event {
    enum action action;
    unsigned cpu, bytes;
    uint64_t address, place;
    bool has_data;
    uint8_t data[MAX_ACCESS_BYTES];
};

/* Only its own thread touches this, or the stopping thread while the machine stands. */
struct cpu {
    struct guest_regime regime;
    bool knows_regime, has_stored;
    int64_t wait_ns;
};

static struct bridge_settings settings;
static struct cpu cpus[MLX5_MODEL_MAX_CPUS];
static atomic_bool is_stopping;
/* The `place` of the BAR's first byte, or 0 until the first access has shown it. */
static _Atomic uint64_t bar_place;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all that follows */
static pthread_cond_t has_events = PTHREAD_COND_INITIALIZER;
static struct event events[MAX_EVENTS];
static size_t event_count;
static struct mlx5_model *model;
static uint8_t *bar;
static uint64_t bar_physical; /* 0 until a stop finds the device decoding its BAR */
/* Until then: aligned ranges of the BAR's size that another device answered in, by number. */
static uint64_t foreign_slots[MAX_FOREIGN_SLOTS];
static size_t foreign_count;
static FILE *report_file;
static unsigned report_lines, stops;

static bool dma_read(void *context, uint64_t address, void *data, size_t bytes)
{
    const uint8_t *memory = guest_ram(address, bytes);

    (void)context;
    return memory && memcpy(data, memory, bytes);
}

static bool dma_write(void *context, uint64_t address, const void *data, size_t bytes)
{
    uint8_t *memory = guest_ram(address, bytes);

    (void)context;
    /* Orders earlier writes before this one, which may hold the owner bit that a CPU polls. */
    atomic_thread_fence(memory_order_release);
    return memory && memcpy(memory, data, bytes);
}

static void report(void *context, const char *line)
{
    (void)context;
    if (++report_lines <= MAX_REPORT_LINES)
        fprintf(report_file, "%s\n", line);
}

/* The guest's loads read the file, so it must always hold what the next one should see. */
static void publish(void)
{
    uint8_t segment[MLX5_MODEL_SEGMENT_BYTES] = {0};

    mlx5_model_peek(model, segment);
    memcpy(bar, segment, sizeof(segment));
}

/* Returns 0 while the device's memory decoding is off, which arm64's firmware leaves it. */
static uint64_t find_bar(void)
{
    const char *text = stub_monitor("info pci"), *found = NULL;
    char id[64];

    snprintf(id, sizeof(id), "id \"%s\"", settings.device_id);
    const char *end = strstr(text, id);
    for (const char *at = text; end && (at = strstr(at, "BAR2:")) && at < end; at++)
        found = strstr(at, "0x");
    uint64_t address = found ? strtoull(found, NULL, 16) : 0;
    if (address == UINT64_MAX)
        return 0;
    if (address < guest_ram_end())
        guest_fail("BAR 2 of device %s is not mapped above RAM", settings.device_id);
    return address;
}

static bool needs_regime(const struct event *event)
{
    return event->action != FENCE &&
           (!bar_place ||
            (event->action == STORE && event->place - bar_place >= MLX5_MODEL_SEGMENT_BYTES));
}

static uint64_t slot_of(const struct event *event)
{
    struct guest_mapping mapping = {0};

    guest_translate(&cpus[event->cpu].regime, event->address, &mapping);
    return mapping.physical / MLX5_MODEL_BAR_BYTES;
}

static bool is_foreign(const struct event *event)
{
    uint64_t slot = slot_of(event);

    for (size_t i = 0; i < foreign_count && i < MAX_FOREIGN_SLOTS; i++) {
        if (foreign_slots[i] == slot)
            return true;
    }
    return false;
}

/* While the BAR's address is unknown, any access to a new place may be the first to the model. */
static bool needs_stop(const struct event *event)
{
    return needs_regime(event) &&
           (!cpus[event->cpu].knows_regime || (!bar_physical && !is_foreign(event)));
}

/* False if the access is not to the model after all. */
static bool find_path(const struct event *event, enum mlx5_model_path *path)
{
    struct guest_mapping mapping = {0};
    bool is_mapped = guest_translate(&cpus[event->cpu].regime, event->address, &mapping);
    uint64_t offset = mapping.physical - bar_physical;
    char line[128];

    if (is_mapped && !bar_place) {
        if (!bar_physical || offset >= MLX5_MODEL_BAR_BYTES)
            return false;
        bar_place = event->place - offset;
    }
    *path = mapping.is_combining ? MLX5_MODEL_WRITE_COMBINING : MLX5_MODEL_UNCACHED;
    if (is_mapped && offset == event->place - bar_place)
        return true;
    snprintf(line, sizeof(line),
             "complaint: CPU %u reached a device at %#" PRIx64
             ", which its tables do not map there",
             event->cpu, event->address);
    report(NULL, line);
    return false;
}

static void apply(struct event *event)
{
    enum mlx5_model_path path = MLX5_MODEL_UNCACHED;

    if (event->action == FENCE) {
        mlx5_model_fence(model, event->cpu);
        return;
    }
    if ((needs_regime(event) && !find_path(event, &path)) ||
        event->place - bar_place > MLX5_MODEL_BAR_BYTES - event->bytes)
        return;
    uint64_t offset = event->place - bar_place;
    if (event->action == LOAD)
        mlx5_model_load(model, offset, event->data, event->bytes);
    else
        mlx5_model_store(model, event->cpu, path, offset,
                         event->has_data ? event->data : bar + offset, event->bytes);
}

static void work_off_queue(void)
{
    if (!bar_physical)
        bar_physical = find_bar();
    for (struct event *event = events; event < events + event_count; event++) {
        struct cpu *cpu = &cpus[event->cpu];

        if (needs_regime(event) && !cpu->knows_regime) {
            cpu->regime = settings.guest->read_regime(event->cpu);
            cpu->knows_regime = true;
        }
        if (!bar_physical && needs_stop(event))
            foreign_slots[foreign_count++ % MAX_FOREIGN_SLOTS] = slot_of(event);
        apply(event);
    }
    event_count = 0;
    publish();
}

static void *stop_when_asked(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!event_count)
            pthread_cond_wait(&has_events, &lock);
        pthread_mutex_unlock(&lock);
        stub_stop(settings.socket_path);
        pthread_mutex_lock(&lock);
        is_stopping = false;
        for (size_t i = 0; i < MLX5_MODEL_MAX_CPUS; i++)
            cpus[i].wait_ns = 0;
        work_off_queue();
        stops++;
        stub_resume();
    }
    return unused;
}

static void submit(struct event *event)
{
    pthread_mutex_lock(&lock);
    bool in_segment = event->place - bar_place < MLX5_MODEL_SEGMENT_BYTES;

    /* Plugins are not told the value, but the store has just left it in the file. */
    event->has_data = bar_place && event->place - bar_place <= MLX5_MODEL_BAR_BYTES - event->bytes;
    if (event->has_data)
        memcpy(event->data, bar + (event->place - bar_place), event->bytes);
    if (event_count == MAX_EVENTS)
        guest_fail("the guest made %d accesses while it was being stopped", MAX_EVENTS);
    if (event_count || needs_stop(event)) {
        events[event_count++] = *event;
        is_stopping = true;
        pthread_cond_signal(&has_events);
    } else {
        bool was_located = bar_place;

        apply(event);
        if (bar_place && (in_segment || !was_located))
            publish();
    }
    pthread_mutex_unlock(&lock);
}

void bridge_access(unsigned cpu, bool is_store, uint64_t address, uint64_t place, unsigned bytes)
{
    uint64_t start = bar_place;

    if (start ? place - start >= MLX5_MODEL_BAR_BYTES : place < guest_ram_end())
        return;
    if (bytes > MAX_ACCESS_BYTES)
        guest_fail("an access of %u bytes is wider than QEMU should make", bytes);
    cpus[cpu].has_stored |= is_store;
    submit(&(struct event){.action = is_store ? STORE : LOAD,
                           .cpu = cpu,
                           .bytes = bytes,
                           .address = address,
                           .place = place});
}

void bridge_effect(unsigned cpu, enum guest_effect effect)
{
    if (cpus[cpu].has_stored) {
        cpus[cpu].has_stored = false;
        submit(&(struct event){.action = FENCE, .cpu = cpu});
    }
    if (effect == GUEST_NEW_REGIME)
        cpus[cpu].knows_regime = false;
}

void bridge_pace(unsigned cpu)
{
    if (cpu >= MLX5_MODEL_MAX_CPUS)
        guest_fail("the machine has more than %d CPUs", MLX5_MODEL_MAX_CPUS);
    if (!is_stopping)
        return;
    int64_t wait_ns = cpus[cpu].wait_ns ? 2 * cpus[cpu].wait_ns : FIRST_WAIT_NS;
    struct timespec left = {wait_ns / NS_PER_SECOND, wait_ns % NS_PER_SECOND};

    if (left.tv_sec > STUB_DEADLINE_SECONDS / 2)
        guest_fail("the gdb stub did not stop the machine");
    cpus[cpu].wait_ns = wait_ns;
    while (nanosleep(&left, &left) && errno == EINTR)
        ;
}

void bridge_open(const struct bridge_settings *chosen)
{
    struct mlx5_model_config config = mlx5_model_defaults();
    pthread_t thread;
    uint64_t bar_bytes;

    settings = *chosen;
    if (!mlx5_model_parse_mode(&config, settings.mode))
        guest_fail("there is no mode \"%s\"", settings.mode);
    config.init_pages = INIT_PAGES;
    config.seed = SEED;
    bar = guest_map_file(settings.bar_path, &bar_bytes);
    if (bar_bytes != MLX5_MODEL_BAR_BYTES)
        guest_fail("%s must hold %u bytes", settings.bar_path, MLX5_MODEL_BAR_BYTES);
    report_file = fopen(settings.report_path, "we");
    if (!report_file)
        guest_fail("%s: %s", settings.report_path, strerror(errno));
    setlinebuf(report_file);
    model = mlx5_model_create(
        &config, &(struct mlx5_model_host){.read = dma_read, .write = dma_write, .report = report});
    publish();
    if (pthread_create(&thread, NULL, stop_when_asked, NULL))
        guest_fail("no thread could be started");
}

void bridge_close(void)
{
    struct timespec deadline;

    /* The lock stays taken if QEMU was ended in the middle of a stop. There is then no end. */
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSE_SECONDS;
    if (pthread_mutex_timedlock(&lock, &deadline))
        return;
    const struct mlx5_model_totals *totals = mlx5_model_totals(model);
    mlx5_model_report_leaks(model);
    if (report_lines > MAX_REPORT_LINES)
        fprintf(report_file, "%u more complaints and leaks\n", report_lines - MAX_REPORT_LINES);
    fprintf(report_file,
            "end: bring_ups=%u commands=%u whole_writes=%" PRIu64 " doorbells=%" PRIu64
            " completions=%" PRIu64 " stops=%u\n",
            totals->bring_ups, totals->commands, totals->whole_writes, totals->doorbells,
            totals->completions, stops);
    pthread_mutex_unlock(&lock);
}
