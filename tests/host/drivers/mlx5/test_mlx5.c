/* The mlx5 driver against the model, with DMA that is not coherent. */
#include "drivers/mlx5/mlx5.h"

#include "tests/host/driver_rig.h"
#include "tests/host/expect.h"
#include "tools/mlx5-model/model.h"

#define INIT_HCA 0x102
#define TEARDOWN_HCA 0x103
#define SET_HCA_CAP 0x109

static struct mlx5 mlx5;
static struct mlx5_model *model;
static struct mlx5_model_config *knobs;
static const struct mlx5_model_totals *totals;
static bool sequences_trap;

/* The input length that each opcode last came with, as the card read it. */
static uint32_t input_bytes[0x1000];

/* What was written since the last fence. The two kinds are not ordered without one. */
static enum {
    NOTHING,
    MEMORY,
    UAR
} unfenced;

static void (*tamper)(uint8_t *answer, size_t bytes);
static struct dma_domain plain_dma;

static void on_sync(struct dma_domain *domain, const volatile void *start, size_t bytes,
                    bool to_device)
{
    plain_dma.sync(domain, start, bytes, to_device);
    if (to_device) {
        assert_int_not_equal(unfenced, UAR);
        unfenced = MEMORY;
    } else if (tamper) {
        tamper((uint8_t *)start, bytes);
    }
}

/* The image's own needs a CPU that can recover from a fault. */
enum error store_probe(const struct store_sequence *sequence, vaddr_t destination,
                       const void *source, struct fault *fault)
{
    *fault = (struct fault){.kind = FAULT_INSTRUCTION};
    if (sequences_trap)
        return ERR_FAULT;
    sequence->store(destination, source);
    return OK;
}

static bool dma_read(void *context, uint64_t address, void *data, size_t bytes)
{
    const uint8_t *memory = rig_memory(address, bytes);

    (void)context;
    if (memory && address == mlx5.command.queue.bus)
        input_bytes[memory[0x10] << 8 | memory[0x11]] = memory[0x06] << 8 | memory[0x07];
    /* The watchdog may end a teardown anywhere. */
    if (input_bytes[TEARDOWN_HCA])
        assert_true(driver_rig.device.out_of_control);
    input_bytes[TEARDOWN_HCA] = 0;
    return memory && memcpy(data, memory, bytes);
}

static bool dma_write(void *context, uint64_t address, const void *data, size_t bytes)
{
    uint8_t *memory = rig_memory(address, bytes);

    (void)context;
    return memory && memcpy(memory, data, bytes);
}

static uint64_t on_read(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    uint64_t offset;
    uint64_t value = 0;

    (void)io;
    assert_true(rig_decode(address, &offset)->type == PAGE_DEVICE && !port);
    host_clock_skew_ns += 1000000;
    mlx5_model_load(model, offset, &value, bytes);
    return value;
}

static void on_write(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                     uint64_t value)
{
    uint64_t offset;
    bool combining = rig_decode(address, &offset)->type == PAGE_WC;

    (void)io;
    assert_false(port);
    if (offset >= MLX5_MODEL_SEGMENT_BYTES) {
        assert_int_not_equal(unfenced, MEMORY);
        unfenced = UAR;
    }
    mlx5_model_store(model, 0, combining ? MLX5_MODEL_WRITE_COMBINING : MLX5_MODEL_UNCACHED, offset,
                     &value, bytes);
}

static void on_fence(struct host_io *io)
{
    (void)io;
    unfenced = NOTHING;
    mlx5_model_fence(model, 0);
}

static void check_is_unused(const struct dma_buffer *buffer)
{
    assert_false(mlx5_model_uses(model, buffer->bus, buffer->bytes));
}

static int start(void **state)
{
    static struct host_io io = {.read = on_read, .write = on_write, .fence = on_fence};
    struct mlx5_model_config config = mlx5_model_defaults();

    (void)state;
    if (model)
        mlx5_model_destroy(model);
    config.init_pages = 70;
    model = mlx5_model_create(&config, &(struct mlx5_model_host){NULL, dma_read, dma_write, NULL});
    knobs = mlx5_model_knobs(model);
    totals = mlx5_model_totals(model);
    host_io = &io;
    sequences_trap = false;
    memset(input_bytes, 0, sizeof(input_bytes));
    rig_start("mlx5");
    driver_rig.on_free = check_is_unused;
    plain_dma = driver_rig.dma;
    driver_rig.dma.sync = on_sync;
    tamper = NULL;
    return 0;
}

static void assert_all_released(void)
{
    mlx5_model_report_leaks(model);
    assert_string_equal(totals->text, "");
    assert_int_equal(rig_buffer_count() + rig_mapping_count(), 0);
    assert_int_equal(stats_read(stats_find("mlx5")).in_flight, 0);
    assert_false(driver_rig.mastering || driver_rig.device.out_of_control);
    assert_int_equal(stats_read(stats_find("mlx5-commands")).in_flight, 0);
}

static void assert_closes_cleanly(void)
{
    assert_int_equal(mlx5_close(&mlx5), OK);
    assert_int_equal(mlx5_close(&mlx5), OK);
    assert_all_released();
}

/* What the card may still use was not freed: check_is_unused() has seen to that. */
static void assert_given_up(void)
{
    assert_true(driver_rig.device.out_of_control && !driver_rig.mastering);
    assert_contains(expect_log(), "stays out of use");
    assert_int_equal(rig_mapping_count(), 0);
    assert_int_equal(stats_read(stats_find("mlx5-commands")).in_flight, 0);
}

static void open_card(void)
{
    assert_int_equal(mlx5_open(&mlx5, &driver_rig.device), OK);
    assert_int_equal(mlx5_map_uar(&mlx5, PAGE_WC), OK);
}

static enum error count(const struct store_sequence *sequence, enum mlx5_pace pace, unsigned *hits)
{
    struct fault fault;

    return mlx5_count_hits(&mlx5, sequence, pace, hits, &fault);
}

static void assert_hits(const struct store_sequence *sequence, unsigned expected)
{
    for (enum mlx5_pace pace = 0; pace < MLX5_PACE_COUNT; pace++) {
        unsigned hits;

        assert_int_equal(count(sequence, pace, &hits), OK);
        assert_int_equal(hits, expected);
    }
}

static void assert_works(void)
{
    open_card();
    assert_int_equal(mlx5_ping(&mlx5), OK);
    assert_hits(store_plain, MLX5_ATTEMPTS);
    assert_closes_cleanly();
}

CASE(only_whole_writes_score)
{
    open_card();
    assert_hits(store_plain, MLX5_ATTEMPTS);
    assert_hits(&store_split, 0);
    knobs->mode = MLX5_MODEL_SPLITTING;
    assert_hits(store_plain, 0);
    knobs->mode = MLX5_MODEL_COMBINING;
    assert_int_equal(mlx5_map_uar(&mlx5, PAGE_DEVICE), OK);
    assert_hits(store_plain, 0);
    assert_closes_cleanly();
}

/* Each count begins with a trial write, which is not an attempt. */
CASE(hits_are_the_models_whole_writes_as_every_counter_wraps)
{
    uint64_t hits = 0;
    uint64_t counts = 0;

    knobs->mode = MLX5_MODEL_FLAKY;
    knobs->probability = 0.3;
    open_card();
    /* As if 2^24 completions had gone before, where the record's counter wraps too. */
    mlx5.consumed = (uint32_t)BIT(24);
    for (; totals->wqes < 2 * BIT(16); counts++) {
        unsigned some;

        assert_int_equal(count(store_plain, counts % MLX5_PACE_COUNT, &some), OK);
        hits += some;
    }
    assert_in_range(totals->whole_writes - hits, 0, counts);
    assert_in_range(100 * hits / (counts * MLX5_ATTEMPTS), 29, 30);
    assert_closes_cleanly();
}

CASE(the_card_can_be_brought_up_again_and_again)
{
    for (unsigned i = 0; i < 3; i++)
        assert_works();
    assert_int_equal(totals->bring_ups, 3);
}

CASE(cards_differ)
{
    knobs->capabilities.sw_owner_id = true;
    knobs->capabilities.sq_ts_format = 1;
    knobs->capabilities.log_uar_page_sz = 4;
    knobs->capabilities.log_bf_reg_size = 8;
    knobs->embedded_cpu = knobs->rejects_issi = knobs->demands_tis = true;
    knobs->function_id = 7;
    knobs->late_pages = 5;
    knobs->pages_per_take = 9;
    assert_works();
    assert_true(totals->got_owner_id);
    assert_int_equal(input_bytes[SET_HCA_CAP], 0x1010);
}

CASE(a_plain_card_gets_nothing_that_it_does_not_need)
{
    assert_works();
    assert_int_equal(input_bytes[INIT_HCA], 0x10);
    assert_int_equal(input_bytes[SET_HCA_CAP], 0);
}

CASE(a_card_without_blueflame_says_so)
{
    knobs->capabilities.bf = false;
    assert_int_equal(mlx5_open(&mlx5, &driver_rig.device), ERR_UNSUPPORTED);
    assert_contains(mlx5.unavailable, "no BlueFlame");
    assert_closes_cleanly();
}

CASE(a_negative_page_count_asks_for_nothing)
{
    knobs->regular_pages = -300;
    open_card();
    assert_int_equal(mlx5.pages_lent, knobs->boot_pages + knobs->init_pages);
    assert_closes_cleanly();
}

CASE(twenty_thousand_pages_are_lent_or_clearly_refused)
{
    knobs->init_pages = 20000;
    driver_rig.largest_bytes = 16 * MIB;
    assert_works();

    driver_rig.memory_bytes = 64 * MIB;
    assert_int_equal(mlx5_open(&mlx5, &driver_rig.device), ERR_NO_MEMORY);
    assert_contains(expect_log(), "cannot lend the 20000 pages that its firmware asks for: out of");
    assert_closes_cleanly();

    knobs->init_pages = INT32_MAX;
    assert_int_equal(mlx5_open(&mlx5, &driver_rig.device), ERR_TOO_LARGE);
    assert_closes_cleanly();
}

CASE(each_allocation_may_fail)
{
    for (unsigned failing = 1;; failing++) {
        driver_rig.failing_allocation = failing;

        enum error error = mlx5_open(&mlx5, &driver_rig.device);
        assert_true(error == OK || error == ERR_NO_MEMORY);
        assert_closes_cleanly();
        if (driver_rig.failing_allocation)
            break;
    }
}

/* Strikes each command of a whole life in turn, and gives how many there are. */
static unsigned strike_each_command(struct mlx5_model_fault fault, const char *message)
{
    for (fault.nth = 1;; fault.nth++) {
        start(NULL);
        knobs->demands_tis = true;
        knobs->capabilities.log_uar_page_sz = 1;
        knobs->fault = fault;

        enum error opened = mlx5_open(&mlx5, &driver_rig.device);
        bool failed_early = totals->faults > 0;
        enum error closed = mlx5_close(&mlx5);

        if (!totals->faults)
            return fault.nth - 1;
        assert_contains(expect_log(), message);
        if (fault.kind <= MLX5_MODEL_FAIL_DELIVERY && failed_early) {
            assert_int_equal(closed, OK);
            assert_all_released();
            continue;
        }
        assert_true((opened != OK) == failed_early && closed != OK);
        if (driver_rig.device.out_of_control)
            assert_given_up();
        else
            assert_int_equal(rig_buffer_count(), 0);
    }
}

CASE(each_command_may_fail)
{
    struct mlx5_model_fault refusal = {MLX5_MODEL_FAIL_COMMAND, .status = 1, .syndrome = 0xabcd};
    struct mlx5_model_fault lost = {MLX5_MODEL_FAIL_DELIVERY, .status = 6};

    assert_in_range(
        strike_each_command(refusal, " failed: status 0x01 (internal fault), syndrome 0x0000abcd"),
        30, 40);
    strike_each_command(lost, " was not delivered: status 0x06 (firmware fault)");
}

CASE(each_command_may_go_unanswered)
{
    strike_each_command((struct mlx5_model_fault){.kind = MLX5_MODEL_NEVER_ANSWER},
                        " did not complete in 60 s");
    strike_each_command((struct mlx5_model_fault){MLX5_MODEL_FALL_SICK, .status = 0x10},
                        "health syndrome 0x10 (overheating)");
    strike_each_command((struct mlx5_model_fault){.kind = MLX5_MODEL_VANISH}, "reads as all ones");
}

static uint64_t longest_wait_us;

static void note_wait(uint64_t limit_us)
{
    longest_wait_us = max_u64(longest_wait_us, limit_us);
}

CASE(a_card_gets_the_time_that_it_states)
{
    knobs->start_timeout = 1500;
    knobs->command_timeout = 2U << 29 | 3;
    driver_rig.device.will_wait = note_wait;
    assert_int_equal(mlx5_open(&mlx5, &driver_rig.device), OK);
    assert_int_equal(longest_wait_us, 180 * US_PER_SECOND);
    assert_closes_cleanly();
}

CASE(a_syndrome_without_its_fatal_bit_is_logged_once_and_stops_nothing)
{
    knobs->mild_syndrome = 0x10;
    assert_int_equal(mlx5_open(&mlx5, &driver_rig.device), OK);
    assert_int_equal(mlx5.mild_syndrome, 0x10);
    assert_contains(expect_log(), "(overheating), extended 0x0042, but asks for no reset");
    assert_null(strstr(strstr(expect_log(), "overheating") + 1, "overheating"));
    assert_closes_cleanly();
}

CASE(a_card_that_is_unwell_from_the_start_is_not_touched)
{
    knobs->health_syndrome = 0x08;
    assert_int_equal(mlx5_open(&mlx5, &driver_rig.device), ERR_DEVICE);
    assert_contains(expect_log(), "during start-up, the device reports health syndrome 0x08");
    assert_closes_cleanly();
    knobs->health_syndrome = 0;
    knobs->interface_revision = 4;
    assert_int_equal(mlx5_open(&mlx5, &driver_rig.device), ERR_DEVICE);
    assert_contains(expect_log(), "has revision 4");
    assert_closes_cleanly();
    assert_int_equal(totals->commands, 0);
}

CASE(pages_that_never_come_back_are_never_freed)
{
    open_card();
    knobs->pages_per_take = 0;
    assert_int_equal(mlx5_close(&mlx5), ERR_TIMEOUT);
    assert_contains(expect_log(), "has given back no page for 5 s");
    assert_given_up();
    assert_true(rig_buffer_count() >= 2);
}

static void assert_queue_fails(enum error expected, const char *message)
{
    unsigned hits;

    open_card();
    assert_int_equal(count(store_plain, MLX5_BURST, &hits), expected);
    assert_contains(expect_log(), message);
    assert_int_equal(count(store_plain, MLX5_BURST, &hits), ERR_BUSY);
    assert_closes_cleanly();
}

CASE(an_error_completion_or_none_ends_the_count)
{
    knobs->failing_wqe = 40;
    knobs->wqe_syndrome = 0x02;
    assert_queue_fails(ERR_DEVICE,
                       "NOP 39 ended in an error completion of kind 0xd: syndrome 0x02");
    knobs->mode = MLX5_MODEL_SILENT;
    assert_queue_fails(ERR_TIMEOUT, "got none in 2 s");
}

CASE(the_last_laps_completions_are_not_taken_for_new_ones)
{
    unsigned hits;

    open_card();
    assert_hits(store_plain, MLX5_ATTEMPTS);
    knobs->mode = MLX5_MODEL_SILENT;
    assert_int_equal(count(store_plain, MLX5_BURST, &hits), ERR_TIMEOUT);
    assert_closes_cleanly();
}

static void change_the_index(uint8_t *answer, size_t bytes)
{
    if (bytes == MLX5_ENTRY_BYTES && answer != mlx5.command.queue.cpu)
        answer[0x3c] = 0x40;
}

static void repeat_a_page(uint8_t *answer, size_t bytes)
{
    if (bytes > MLX5_ENTRY_BYTES)
        memcpy(answer + 8, answer, 8);
}

CASE(a_wrong_completion_or_page_is_not_believed)
{
    tamper = change_the_index;
    assert_queue_fails(ERR_DEVICE, "names NOP 16384, which is not outstanding");
    open_card();
    tamper = repeat_a_page;
    assert_int_equal(mlx5_close(&mlx5), ERR_MALFORMED);
    assert_contains(expect_log(), "which it does not have");
    assert_given_up();
}

CASE(a_sequence_that_traps_leaves_the_queue_in_order)
{
    unsigned hits;

    open_card();
    sequences_trap = true;
    assert_int_equal(count(store_plain, MLX5_BURST, &hits), ERR_FAULT);
    sequences_trap = false;
    assert_hits(store_plain, MLX5_ATTEMPTS);
    assert_closes_cleanly();
}

FIXTURE(.setup = start);
