/* Bringing the function up, and tearing it down. */
#include <inttypes.h>

#include "drivers/console/log.h"
#include "drivers/mlx5/command.h"

#define VENDOR 0x15b3

#define CAPABILITIES_BYTES 0x1010
#define CAPABILITIES_CURRENT 1
#define SETTABLE_WORDS 64

/* Of the general capabilities: the word's offset in the message, and the field's bits. */
#define LOG_MAX_CQ_ENTRIES 0x28, 23, 16
#define LOG_MAX_EQ_ENTRIES 0x2c, 31, 24
#define LONG_CACHE_LINES 0x3c, 27, 27
#define COMMAND_CHECKSUMS 0x50, 15, 14
#define UARS_4K_APART 0x58, 31, 31
#define LOG_SMALLEST_PAGE 0x58, 7, 0
#define HAS_BLUEFLAME 0x5c, 31, 31
#define LOG_BLUEFLAME_BYTES 0x5c, 20, 16
#define LOG_MAX_SEND_QUEUES 0x7c, 20, 16
#define LOG_MAX_RING_ENTRIES 0x88, 4, 0
#define TIMESTAMP_FORMATS 0x98, 31, 30
#define LOG_UAR_PAGES 0xa0, 15, 0
#define TAKES_OWNER_ID 0xd0, 1, 1

/* One register lies at 0x800 in the UAR page, and each of its halves must hold a block. */
#define LOG_BLUEFLAME_LEAST 7
#define LOG_BLUEFLAME_MOST 11

/* "Plumb wc selftest", cut to 16 bytes. */
#define OWNER_ID_HIGH UINT64_C(0x506c756d62207763)
#define OWNER_ID_LOW UINT64_C(0x2073656c66746573)

static bool drives(const struct pci_function *function)
{
    uint16_t id = function->device_id;

    /* ConnectX-4 to -6 Dx and their VFs; -6 Lx to -8; BlueField and its VF, -2 and -3. */
    return function->vendor_id == VENDOR &&
           ((id >= 0x1013 && id <= 0x101e) || id == 0x101f || id == 0x1021 || id == 0x1023 ||
            id == 0xa2d2 || id == 0xa2d3 || id == 0xa2d6 || id == 0xa2dc);
}

PCI_DRIVER(mlx5_driver, "mlx5", drives, 0);

static enum error choose_interface_step(struct mlx5 *mlx5)
{
    enum error error = mlx5_run(mlx5, (struct mlx5_command){"QUERY_ISSI", 0x10a, 0, 0x10, 0x70}, 0);

    /* Old firmware refuses the query, and has only interface step (ISSI) 0. */
    if (error != OK)
        return mlx5->command.status ? OK : error;
    if (!(mlx5_get(mlx5, 0x6c) & BIT(1)))
        return OK;
    return mlx5_run(mlx5, (struct mlx5_command){"SET_ISSI", 0x10b, 0, 0x10, 0x10}, 1);
}

static enum error query_capabilities(struct mlx5 *mlx5)
{
    return mlx5_run(mlx5,
                    (struct mlx5_command){"QUERY_HCA_CAP", 0x100, CAPABILITIES_CURRENT, 0x10,
                                          CAPABILITIES_BYTES},
                    0);
}

static uint32_t capability(const struct mlx5 *mlx5, size_t offset, unsigned high, unsigned low)
{
    return bit_field(mlx5_get(mlx5, offset), high, low);
}

static void clear(uint32_t *words, size_t offset, unsigned high, unsigned low)
{
    words[(offset - MLX5_HEADER_BYTES) / 4] &= ~BITS(high, low);
}

/* Selects 64-byte completions and 4 KiB UARs, if the card does not start with them. */
static enum error set_capabilities(struct mlx5 *mlx5)
{
    uint32_t words[SETTABLE_WORDS];

    TRY(query_capabilities(mlx5));
    mlx5->has_owner_id = capability(mlx5, TAKES_OWNER_ID);
    if (!capability(mlx5, LONG_CACHE_LINES) && !capability(mlx5, LOG_UAR_PAGES))
        return OK;
    for (size_t i = 0; i < SETTABLE_WORDS; i++)
        words[i] = mlx5_get(mlx5, MLX5_HEADER_BYTES + 4 * i);
    clear(words, LONG_CACHE_LINES);
    clear(words, COMMAND_CHECKSUMS);
    clear(words, LOG_UAR_PAGES);

    TRY(mlx5_begin(mlx5, (struct mlx5_command){"SET_HCA_CAP", 0x109, 0, CAPABILITIES_BYTES, 0x10}));
    for (size_t i = 0; i < SETTABLE_WORDS; i++)
        mlx5_put(mlx5, MLX5_HEADER_BYTES + 4 * i, words[i]);
    return mlx5_execute(mlx5);
}

static enum error initialise(struct mlx5 *mlx5)
{
    /* Firmware from before the owner ID knows only the short form. */
    uint32_t input_bytes = mlx5->has_owner_id ? 0x20 : 0x10;

    TRY(mlx5_begin(mlx5, (struct mlx5_command){"INIT_HCA", 0x102, 0, input_bytes, 0x10}));
    if (mlx5->has_owner_id) {
        mlx5_put64(mlx5, 0x10, OWNER_ID_HIGH);
        mlx5_put64(mlx5, 0x18, OWNER_ID_LOW);
    }
    TRY(mlx5_execute(mlx5));
    mlx5->initialised = true;
    return OK;
}

static const char *why_unavailable(const struct mlx5 *mlx5)
{
    uint32_t log_blueflame = capability(mlx5, LOG_BLUEFLAME_BYTES);

    if (!capability(mlx5, HAS_BLUEFLAME))
        return "this function has no BlueFlame";
    if (log_blueflame < LOG_BLUEFLAME_LEAST || log_blueflame > LOG_BLUEFLAME_MOST)
        return "this function's BlueFlame registers have an unusable size";
    if (!capability(mlx5, LOG_MAX_SEND_QUEUES))
        return "this function has no send queue objects";
    if (capability(mlx5, LOG_MAX_CQ_ENTRIES) < MLX5_LOG_RING_ENTRIES ||
        capability(mlx5, LOG_MAX_EQ_ENTRIES) < MLX5_LOG_RING_ENTRIES ||
        capability(mlx5, LOG_MAX_RING_ENTRIES) < MLX5_LOG_RING_ENTRIES)
        return "this function's queues are too short";
    return capability(mlx5, LOG_SMALLEST_PAGE) > 12 ? "this function has no 4 KiB pages" : NULL;
}

static enum error read_capabilities(struct mlx5 *mlx5)
{
    TRY(query_capabilities(mlx5));
    mlx5->unavailable = why_unavailable(mlx5);
    if (mlx5->unavailable)
        return ERR_UNSUPPORTED;

    uint32_t log_pages = capability(mlx5, UARS_4K_APART) ? 0 : capability(mlx5, LOG_UAR_PAGES);
    mlx5->uar_bytes = MLX5_PAGE_BYTES << min_u64(log_pages, 20);
    mlx5->blueflame_half_bytes = BIT(capability(mlx5, LOG_BLUEFLAME_BYTES) - 1);
    mlx5->real_time_stamps = capability(mlx5, TIMESTAMP_FORMATS) != 0;
    return OK;
}

static enum error find_statistics(struct mlx5 *mlx5)
{
    struct message name = {0};

    message_add(&name, "%s-commands", mlx5->device->name);
    mlx5->statistics = stats_source(mlx5->device->name);
    mlx5->command.statistics = stats_source(name.text);
    return mlx5->statistics && mlx5->command.statistics ? OK : ERR_NO_MEMORY;
}

enum error mlx5_open(struct mlx5 *mlx5, struct device *device)
{
    *mlx5 = (struct mlx5){.device = device};
    TRY(find_statistics(mlx5));
    TRY(device->map(device, device->bar, 0, MLX5_SEGMENT_BYTES, PAGE_DEVICE, &mlx5->registers));
    TRY(mlx5_start_commands(mlx5));

    TRY(mlx5_run(mlx5, (struct mlx5_command){"ENABLE_HCA", 0x104, 0, 0x10, 0x0c}, mlx5->embedded));
    mlx5->enabled = true;
    TRY(choose_interface_step(mlx5));
    TRY(mlx5_lend_pages(mlx5, MLX5_BOOT_PAGES));
    TRY(set_capabilities(mlx5));
    TRY(mlx5_lend_pages(mlx5, MLX5_INIT_PAGES));
    TRY(initialise(mlx5));
    TRY(mlx5_lend_pages(mlx5, MLX5_REGULAR_PAGES));
    TRY(read_capabilities(mlx5));
    return mlx5_create_objects(mlx5);
}

enum error mlx5_ping(struct mlx5 *mlx5)
{
    return mlx5_run(mlx5, (struct mlx5_command){"NOP", 0x80d, 0, 0x10, 0x10}, 0);
}

static enum error unmap(struct mlx5 *mlx5, vaddr_t *start)
{
    vaddr_t old = *start;

    *start = vaddr(0);
    return old.value ? mlx5->device->unmap(mlx5->device, old) : OK;
}

enum error mlx5_map_uar(struct mlx5 *mlx5, enum page_type type)
{
    struct device *device = mlx5->device;
    uint32_t index = mlx5->objects[MLX5_SEND_UAR].number;

    TRY(unmap(mlx5, &mlx5->uar));

    enum error error = device->map(device, device->bar, index * mlx5->uar_bytes, MLX5_PAGE_BYTES,
                                   type, &mlx5->uar);
    if (error != OK) {
        mlx5->uar = vaddr(0);
        log_note("%s: cannot map UAR %" PRIu32 ": %s", device->name, index, error_text(error));
    }
    return error;
}

/* Every step runs even if an earlier one failed, since each can only release more. */
static enum error tear_down(struct mlx5 *mlx5)
{
    enum error first = mlx5_destroy_objects(mlx5);

    if (mlx5->initialised) {
        enum error error =
            mlx5_run(mlx5, (struct mlx5_command){"TEARDOWN_HCA", 0x103, 0, 0x10, 0x10}, 0);

        mlx5->initialised = error != OK;
        first = error_first(first, error);
    }
    first = error_first(first, mlx5_reclaim_pages(mlx5));
    if (mlx5->enabled) {
        enum error error = mlx5_run(
            mlx5, (struct mlx5_command){"DISABLE_HCA", 0x105, 0, 0x10, 0x0c}, mlx5->embedded);

        mlx5->enabled = error != OK;
        first = error_first(first, error);
    }
    return first;
}

/* Frees only what the device has given up: its DMA would resume with bus mastering. */
static enum error free_what_is_safe(struct mlx5 *mlx5)
{
    struct dma_domain *dma = mlx5->device->dma;
    enum error first = mlx5_free_pages(mlx5);

    if (!mlx5->initialised)
        first = error_first(first, dma_free(dma, &mlx5->rings));
    if (!mlx5->command.pending && !mlx5->enabled) {
        first = error_first(first, dma_free(dma, &mlx5->command.mailboxes));
        first = error_first(first, dma_free(dma, &mlx5->command.queue));
    }
    return first;
}

enum error mlx5_close(struct mlx5 *mlx5)
{
    struct device *device = mlx5->device;

    if (!mlx5->registers.value)
        return OK;

    /* Set in advance, because the watchdog may abandon the teardown. */
    device->out_of_control = true;

    enum error first = unmap(mlx5, &mlx5->uar);
    first = error_first(first, mlx5->command.pending ? ERR_BUSY : tear_down(mlx5));
    if (mlx5->command.pending)
        stats_drop(stats_local(mlx5->command.statistics));

    enum error dma_off = device->allow_dma(device, false);
    device->out_of_control =
        dma_off != OK || mlx5->enabled || mlx5->command.pending || mlx5->pages_lent;
    if (device->out_of_control) {
        log_note("%s: it was not torn down; what it may still use, %" PRIu32
                 " pages of firmware's among it, stays out of use",
                 device->name, mlx5->pages_lent);
    }
    first = error_first(first, dma_off == OK ? free_what_is_safe(mlx5) : dma_off);
    return error_first(first, unmap(mlx5, &mlx5->registers));
}
