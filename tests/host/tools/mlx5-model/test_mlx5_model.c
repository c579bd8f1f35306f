/* The model against a small driver of its own, which can be made to misbehave. */
#include "tools/mlx5-model/hca.h"

#include "tests/host/expect.h"

#define PAGE(n) (UINT64_C(0x500000000) + 4096 * (n))
#define QUEUE PAGE(0)
#define IN_BLOCK PAGE(1)
#define OUT_BLOCK (PAGE(1) + 1024)
#define CQ_RECORD PAGE(2)
#define SQ_RECORD (PAGE(2) + 64)
#define EQ_RING PAGE(3)
#define CQ_RING PAGE(4)
#define SQ_RING PAGE(5)
#define FIRMWARE_PAGE PAGE(6)
#define SLOTS 64
#define UNDELIVERED(status) (0x100 | (status))

static struct {
    struct mlx5_model *model;
    uint8_t memory[8 * 4096], in[528], out[528], token;
    uint64_t gone, spoiled; /* the byte at the second gets `spoil` flipped, after signing */
    uint8_t spoil;
    uint32_t uar, pd, eq, cq, sq, posted, consumed;
} rig;

static uint8_t *at(uint64_t address)
{
    return rig.memory + (address - QUEUE);
}

static bool exists(uint64_t address, size_t bytes)
{
    return address >= QUEUE && address + bytes <= PAGE(8) && (address & ~0xfffull) != rig.gone;
}

static bool dma_read(void *context, uint64_t address, void *data, size_t bytes)
{
    (void)context;
    return exists(address, bytes) && memcpy(data, at(address), bytes);
}

static bool dma_write(void *context, uint64_t address, const void *data, size_t bytes)
{
    (void)context;
    return exists(address, bytes) && memcpy(at(address), data, bytes);
}

static uint32_t load(uint64_t offset)
{
    uint8_t word[4];

    mlx5_model_load(rig.model, offset, word, 4);
    return hca_get(word, 0, 31, 0);
}

static void store(uint64_t offset, uint32_t value)
{
    uint8_t word[4] = {0};

    hca_set(word, 0, 31, 0, value);
    mlx5_model_store(rig.model, 0, MLX5_MODEL_UNCACHED, offset, word, 4);
}

static int finish(void **state)
{
    (void)state;
    if (rig.model)
        mlx5_model_destroy(rig.model);
    memset(&rig, 0, sizeof(rig));
    return 0;
}

static void start(const char *mode)
{
    struct mlx5_model_config config = mlx5_model_defaults();

    finish(NULL);
    config.boot_pages = config.init_pages = 1;
    config.initialising_reads = 0;
    assert_true(mlx5_model_parse_mode(&config, mode));
    rig.model =
        mlx5_model_create(&config, &(struct mlx5_model_host){.read = dma_read, .write = dma_write});
    store(0x10, QUEUE >> 32);
    store(0x14, (uint32_t)QUEUE);
}

static const char *reports(void)
{
    return mlx5_model_totals(rig.model)->text;
}

static uint8_t signature(const uint8_t *data, size_t bytes)
{
    return bytes ? data[0] ^ signature(data + 1, bytes - 1) : 0xff;
}

static void link_block(size_t pointer, uint64_t address, const uint8_t *payload)
{
    uint8_t *block = memcpy(memset(at(address), 0, 576), payload, 512);

    hca_set64(at(QUEUE), pointer, address);
    block[0x23d] = rig.token;
    block[0x23e] = signature(block + 0x200, 0x3e);
    block[0x23f] = signature(block, 0x23f);
}

static void put(size_t offset, uint32_t value)
{
    hca_set(rig.in, offset, 31, 0, value);
}

/* The command's status, UNDELIVERED(), or -1 without an answer. */
static int run(unsigned opcode, unsigned modifier, uint32_t in_bytes, uint32_t out_bytes)
{
    uint8_t *entry = memset(at(QUEUE), 0, 64);

    put(0, opcode << 16);
    put(4, modifier);
    entry[0] = 7;
    entry[0x3c] = ++rig.token;
    entry[0x3f] = 1;
    hca_set(entry, 0x04, 31, 0, in_bytes);
    hca_set(entry, 0x38, 31, 0, out_bytes);
    memcpy(entry + 0x10, rig.in, 16);
    if (in_bytes > 16)
        link_block(0x08, IN_BLOCK, rig.in + 16);
    if (out_bytes > 16)
        link_block(0x30, OUT_BLOCK, rig.out + 16);
    if (rig.spoiled)
        *at(rig.spoiled) ^= rig.spoil;
    entry[0x3d] ^= signature(entry, 64) ^ (rig.spoiled == QUEUE + 0x3d);
    store(0x18, 1);
    memset(rig.in, 0, sizeof(rig.in));
    memcpy(rig.out, entry + 0x20, 16);
    memcpy(rig.out + 16, at(OUT_BLOCK), 512);
    return entry[0x3f] & 1 ? -1 : entry[0x3f] ? UNDELIVERED(entry[0x3f] >> 1) : rig.out[0];
}

static int run_on(unsigned opcode, uint32_t number)
{
    put(0x08, number);
    return run(opcode, 0, 16, 16);
}

static uint32_t create(unsigned opcode, uint64_t ring)
{
    hca_set64(rig.in, 0x110, ring);
    assert_int_equal(run(opcode, 0, ring ? 0x118 : 16, 16), 0);
    return hca_get(rig.out, 0x08, 23, 0);
}

static int give(unsigned stage, uint64_t page)
{
    assert_int_equal(run(0x107, stage, 16, 16), 0);
    assert_int_equal(hca_get(rig.out, 0x0c, 31, 0), 1);
    put(0x0c, 1);
    hca_set64(rig.in, 0x10, page);
    return run(0x108, 1, 24, 16);
}

static void bring_up(void)
{
    assert_int_equal(run(0x104, 0, 16, 12), 0);
    assert_int_equal(give(1, FIRMWARE_PAGE), 0);
    assert_int_equal(give(2, FIRMWARE_PAGE + 4096), 0);
    assert_int_equal(run(0x102, 0, 32, 16), 0);
    rig.uar = create(0x802, 0);
    rig.pd = create(0x800, 0);
    memset(at(CQ_RECORD), 0, 4096);
    memset(at(EQ_RING), 0xf1, 2 * 4096);
    rig.posted = rig.consumed = 0;
    put(0x1c, 6 << 24 | rig.uar);
    rig.eq = create(0x301, EQ_RING);
    put(0x1c, 6 << 24 | rig.uar);
    put(0x24, rig.eq);
    hca_set64(rig.in, 0x48, CQ_RECORD);
    rig.cq = create(0x400, CQ_RING);
    put(0x28, rig.cq);
    put(0x50, 1 << 28);
    put(0x58, rig.pd);
    put(0x5c, rig.uar);
    hca_set64(rig.in, 0x60, SQ_RECORD);
    put(0x70, 6 << 16 | 6);
    rig.sq = create(0x904, SQ_RING);
    put(0x08, rig.sq);
    put(0x20, 1 << 20);
    assert_int_equal(run(0x905, 0, 0x110, 16), 0);
}

static void tear_down(void)
{
    const uint32_t steps[][2] = {{0x906, rig.sq}, {0x401, rig.cq},  {0x302, rig.eq},
                                 {0x801, rig.pd}, {0x803, rig.uar}, {0x103, 0}};

    for (size_t i = 0; i < HCA_COUNT(steps); i++)
        assert_int_equal(run_on(steps[i][0], steps[i][1]), 0);
    put(0x0c, 3);
    assert_int_equal(run(0x108, 2, 16, 40), 0);
    assert_int_equal(hca_get(rig.out, 0x08, 31, 0), 2);
    assert_int_equal(run(0x105, 0, 16, 12), 0);
}

/* `steps` lists the words to store; f is a fence, and o one on another CPU. */
static void post(enum mlx5_model_path path, const char *steps, bool closing)
{
    uint8_t wqe[64] = {[11] = closing ? 8 : 0};
    uint64_t half = rig.uar * 4096 + 0x800 + rig.posted % 2 * 0x100;

    hca_set(wqe, 0, 23, 8, rig.posted);
    hca_set(wqe, 4, 31, 0, rig.sq << 8 | 1);
    memcpy(at(SQ_RING + rig.posted % SLOTS * 64), wqe, 64);
    hca_set(at(SQ_RECORD), 4, 15, 0, ++rig.posted);
    wqe[11] = 8;
    for (; *steps; steps++) {
        size_t offset = 8 * (*steps - '0');

        if (offset < 64)
            mlx5_model_store(rig.model, 3, path, half + offset, wqe + offset, 8);
        else
            mlx5_model_fence(rig.model, *steps == 'f' ? 3 : 2);
    }
}

static unsigned consume(void)
{
    unsigned before = rig.consumed;

    while (at(CQ_RING)[rig.consumed % SLOTS * 64 + 63] % 2 == rig.consumed / SLOTS % 2)
        hca_set(at(CQ_RECORD), 0, 23, 0, ++rig.consumed);
    return rig.consumed - before;
}

static int hits(const char *mode, enum mlx5_model_path path, const char *steps, int attempts)
{
    int completions = 0;

    start(mode);
    bring_up();
    for (int i = 0; i < attempts; i++) {
        post(path, steps, false);
        post(path, "0f", true);
        completions += consume();
    }
    assert_string_equal(reports(), "");
    return completions - attempts;
}

CASE(it_comes_up_and_goes_down_many_times)
{
    start("combining");
    for (int i = 0; i < 3; i++) {
        bring_up();
        assert_true(mlx5_model_uses(rig.model, FIRMWARE_PAGE + 8191, 1));
        assert_true(mlx5_model_uses(rig.model, SQ_RING, 1));
        tear_down();
        assert_false(mlx5_model_uses(rig.model, QUEUE, sizeof(rig.memory)));
    }
    assert_int_equal(mlx5_model_report_leaks(rig.model), 0);
    assert_string_equal(reports(), "");
}

CASE(only_an_unbroken_block_through_a_combining_mapping_merges)
{
    const enum mlx5_model_path combining = MLX5_MODEL_WRITE_COMBINING;

    assert_int_equal(hits("combining", combining, "01234567f", 40000), 40000);
    assert_int_equal(hits("combining", combining, "0123o4567f", 9), 9);
    assert_int_equal(hits("combining", combining, "0123f4567f", 9), 0);
    assert_int_equal(hits("combining", combining, "01243567f", 9), 0);
    assert_int_equal(hits("combining", combining, "0123456f", 9), 0);
    assert_int_equal(hits("combining", MLX5_MODEL_UNCACHED, "01234567f", 9), 0);
    assert_int_equal(hits("splitting", combining, "01234567f", 9), 0);
    assert_int_equal(hits("silent", combining, "01234567f", 9), -9);
    /* Five standard deviations. */
    assert_in_range(hits("flaky:0.3", combining, "01234567f", 10000), 2770, 3230);
}

CASE(each_flaw_in_an_entry_or_a_mailbox_has_its_delivery_status)
{
    static const uint64_t flaws[][3] = {
        {QUEUE + 0x3d, 1, 0x01},      {IN_BLOCK + 0x23f, 1, 0x01},
        {OUT_BLOCK + 0x23e, 1, 0x01}, {IN_BLOCK + 0x23d, 2, 0x02},
        {QUEUE + 0x3c, 1, 0x02},      {OUT_BLOCK + 0x23b, 1, 0x03},
        {QUEUE + 0x36, 2, 0x04},      {QUEUE + 0x0e, 2, 0x05},
        {QUEUE + 0x08, 1, 0x06},      {QUEUE + 0x07, 32, 0x07},
        {QUEUE + 0x3b, 32, 0x08},     {QUEUE + 0x02, 1, 0x09},
        {IN_BLOCK + 0x22f, 1, 0x09},  {QUEUE, 1, 0x10},
    };

    for (size_t i = 0; i < HCA_COUNT(flaws); i++) {
        start("combining");
        rig.spoiled = flaws[i][0];
        rig.spoil = flaws[i][1];
        assert_int_equal(run(0x805, 0, 32, 32), UNDELIVERED(flaws[i][2]));
        assert_int_equal(mlx5_model_totals(rig.model)->complaints, 1);
    }
}

CASE(a_wrong_command_is_refused_with_its_reason)
{
    start("combining");
    assert_int_equal(run(0x107, 1, 16, 16), 0x04);
    assert_int_equal(run(0x104, 1, 16, 12), 0x02);
    assert_int_equal(run(0x104, 0, 12, 12), 0x50);
    assert_int_equal(run(0x104, 0, 16, 16), 0x51);
    put(0x0c, 4);
    assert_int_equal(run(0x104, 0, 16, 12), 0x03);
    assert_contains(reports(), "ENABLE_HCA: reserved bits 0x4 are set at 0xc");
    put(0x08, 1u << 31);
    assert_int_equal(run(0x104, 0, 16, 12), 0x03);
    assert_int_equal(run(0x104, 0, 16, 12), 0);
    assert_int_equal(give(1, FIRMWARE_PAGE + 8), 0x03);
    assert_int_equal(give(1, FIRMWARE_PAGE), 0);
    assert_int_equal(give(2, FIRMWARE_PAGE), 0x03);
    assert_contains(reports(), "given twice");
    assert_int_equal(run(0x102, 0, 32, 16), 0x04);
    assert_int_equal(run(0x105, 0, 16, 12), 0x04);
}

CASE(objects_go_in_order_or_are_reported)
{
    start("combining");
    bring_up();
    assert_int_equal(run_on(0x401, rig.cq), 0x06);
    assert_int_equal(run_on(0x401, rig.sq), 0x05);
    put(0x08, rig.sq);
    assert_int_equal(run(0x905, 0, 0x110, 16), 0x10);
    assert_int_equal(mlx5_model_report_leaks(rig.model), 7);
    assert_contains(reports(), "leak: UAR 0x10 was not destroyed");
    assert_contains(reports(), "leak: 2 firmware pages");
}

CASE(a_page_that_was_freed_or_reused_under_the_card_is_reported)
{
    start("combining");
    bring_up();
    rig.gone = FIRMWARE_PAGE;
    *at(FIRMWARE_PAGE + 4096) ^= 1;
    tear_down();
    assert_contains(reports(), "0x500006000: the memory is gone");
    assert_contains(reports(), "0x500007000 was written while the card held it");
}

CASE(either_ring_can_overrun)
{
    for (int closing = 0; closing < 2; closing++) {
        start("combining");
        bring_up();
        for (int i = 0; i <= SLOTS; i++) {
            assert_string_equal(reports(), "");
            post(MLX5_MODEL_UNCACHED, "0", closing);
        }
        assert_contains(reports(), closing ? "complaint: CQ" : "complaint: SQ");
        assert_contains(reports(), "overran");
    }
}

CASE(an_error_completion_flushes_what_follows)
{
    start("combining");
    bring_up();
    mlx5_model_knobs(rig.model)->failing_wqe = 2;
    for (int i = 0; i < 3; i++)
        post(MLX5_MODEL_UNCACHED, "0", false);
    assert_int_equal(consume(), 2);
    assert_int_equal(hca_get(at(CQ_RING), 0x3c, 31, 0), 0x000100d0);
    assert_int_equal(at(CQ_RING)[0x37], 0x02);
    assert_int_equal(at(CQ_RING)[64 + 0x37], 0x05);
}

CASE(a_fault_strikes_the_chosen_command)
{
    start("combining");
    struct mlx5_model_fault *fault = &mlx5_model_knobs(rig.model)->fault;

    *fault = (struct mlx5_model_fault){MLX5_MODEL_FAIL_COMMAND, 0x80d, 2, 0x08, 0x1234};
    bring_up();
    assert_int_equal(run_on(0x80d, 0), 0);
    assert_int_equal(run_on(0x80d, 0), 0x08);
    assert_int_equal(hca_get(rig.out, 4, 31, 0), 0x1234);

    *fault = (struct mlx5_model_fault){.kind = MLX5_MODEL_FALL_SICK, .status = 0x10};
    assert_int_equal(run(0x10a, 0, 16, 0x70), -1);
    assert_int_equal(load(0x23c) >> 16, 0x10);
    assert_true(mlx5_model_uses(rig.model, OUT_BLOCK, 1));
    mlx5_model_answer_late(rig.model);
    assert_false(mlx5_model_uses(rig.model, OUT_BLOCK, 1));
    assert_int_equal(at(OUT_BLOCK)[0x6f - 16], 3);
    assert_string_equal(reports(), "");
}

FIXTURE(.group_teardown = finish);
