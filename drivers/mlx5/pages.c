/* The host memory that the device's firmware asks for, lent a request at a time. */
#include <inttypes.h>
#include <stdlib.h>

#include "arch/clock.h"
#include "drivers/console/log.h"
#include "drivers/mlx5/command.h"

#define QUERY_PAGES 0x107
#define MANAGE_PAGES 0x108

enum action {
    CANNOT_GIVE,
    GIVE,
    TAKE_BACK
};

/* Over ten times what any card is known to ask for. */
#define MAX_REQUEST_PAGES 262144

/* Fits the smallest mailboxes. */
#define RECLAIM_PAGES 768
#define RECLAIM_IDLE_LIMIT_US 5000000
#define RECLAIM_PAUSE_US 1000
#define RECLAIM_REFUSALS 3

static uint32_t list_bytes(uint32_t pages)
{
    return MLX5_HEADER_BYTES + pages * sizeof(uint64_t);
}

static uint32_t pages_in(const struct mlx5_chunk *chunk)
{
    return (uint32_t)(chunk->memory.bytes / MLX5_PAGE_BYTES);
}

static enum error begin_managing(struct mlx5 *mlx5, enum action action, uint32_t pages)
{
    static const char *const names[] = {"MANAGE_PAGES (cannot give)", "MANAGE_PAGES (give)",
                                        "MANAGE_PAGES (take back)"};

    TRY(mlx5_begin(mlx5, (struct mlx5_command){names[action], MANAGE_PAGES, action,
                                               list_bytes(action == GIVE ? pages : 0),
                                               list_bytes(action == TAKE_BACK ? pages : 0)}));
    mlx5_put(mlx5, 0x08, mlx5->embedded | mlx5->page_owner);
    mlx5_put(mlx5, 0x0c, pages);
    return OK;
}

/* Allocates the pages in as few chunks as memory allows. */
static enum error add_chunks(struct mlx5 *mlx5, uint32_t pages)
{
    for (uint32_t size = pages; pages > 0;) {
        struct mlx5_chunk *chunk = &mlx5->chunks[mlx5->chunk_count];

        if (mlx5->chunk_count == MLX5_MAX_CHUNKS || size == 0)
            return ERR_NO_MEMORY;
        size = min_u64(size, pages);

        enum error error = dma_alloc(mlx5->device->dma, size * MLX5_PAGE_BYTES, 0, &chunk->memory);
        if (error == ERR_NO_MEMORY) {
            size /= 2;
            continue;
        }
        TRY(error);
        mlx5->chunk_count++;
        chunk->lent = calloc(size, 1);
        if (!chunk->lent)
            return ERR_NO_MEMORY;
        pages -= size;
    }
    return OK;
}

static void mark_lent(struct mlx5 *mlx5, size_t first_chunk, bool lent)
{
    for (size_t i = first_chunk; i < mlx5->chunk_count; i++) {
        for (uint32_t page = 0; page < pages_in(&mlx5->chunks[i]); page++) {
            mlx5->chunks[i].lent[page] = lent;
            mlx5->pages_lent += lent ? 1 : -1;
        }
    }
}

/* All in one command, so that firmware has either all of a request or none. */
static enum error give(struct mlx5 *mlx5, size_t first_chunk)
{
    size_t offset = MLX5_HEADER_BYTES;

    for (size_t i = first_chunk; i < mlx5->chunk_count; i++) {
        const struct dma_buffer *memory = &mlx5->chunks[i].memory;

        for (uint64_t at = 0; at < memory->bytes; at += MLX5_PAGE_BYTES, offset += sizeof(uint64_t))
            mlx5_put64(mlx5, offset, memory->bus + at);
    }
    /* The pages count as lent unless the device answers with a refusal. */
    mark_lent(mlx5, first_chunk, true);

    enum error error = mlx5_execute(mlx5);
    if (error != OK && !mlx5->command.pending)
        mark_lent(mlx5, first_chunk, false);
    return error;
}

enum error mlx5_lend_pages(struct mlx5 *mlx5, enum mlx5_page_need need)
{
    size_t first_chunk = mlx5->chunk_count;

    TRY(mlx5_run(mlx5, (struct mlx5_command){"QUERY_PAGES", QUERY_PAGES, need, 0x10, 0x10},
                 mlx5->embedded));

    /* A negative count offers pages back. Those can wait for the teardown. */
    int32_t wanted = (int32_t)mlx5_get(mlx5, 0x0c);
    if (wanted <= 0)
        return OK;
    mlx5->page_owner = (uint16_t)mlx5_get(mlx5, 0x08);

    enum error error = wanted > MAX_REQUEST_PAGES ? ERR_TOO_LARGE : add_chunks(mlx5, wanted);
    if (error == OK)
        error = begin_managing(mlx5, GIVE, wanted);
    if (error == OK)
        return give(mlx5, first_chunk);

    log_note("%s: cannot lend the %" PRId32 " pages that its firmware asks for: %s",
             mlx5->device->name, wanted, error_text(error));
    TRY(begin_managing(mlx5, CANNOT_GIVE, 0));
    return error_first(error, mlx5_execute(mlx5));
}

static enum error accept_page(struct mlx5 *mlx5, uint64_t bus)
{
    for (size_t i = 0; i < mlx5->chunk_count; i++) {
        struct mlx5_chunk *chunk = &mlx5->chunks[i];
        uint64_t offset = bus - chunk->memory.bus;

        if (offset < chunk->memory.bytes && is_aligned(offset, MLX5_PAGE_BYTES) && chunk->lent &&
            chunk->lent[offset / MLX5_PAGE_BYTES]) {
            chunk->lent[offset / MLX5_PAGE_BYTES] = false;
            mlx5->pages_lent--;
            return OK;
        }
    }
    log_note("%s: it gives back page 0x%" PRIx64 ", which it does not have", mlx5->device->name,
             bus);
    return ERR_MALFORMED;
}

static enum error reclaim_some(struct mlx5 *mlx5)
{
    uint32_t wanted = min_u64(mlx5->pages_lent, RECLAIM_PAGES);

    TRY(begin_managing(mlx5, TAKE_BACK, wanted));
    TRY(mlx5_execute(mlx5));

    uint32_t returned = mlx5_get(mlx5, 0x08);
    if (returned > wanted) {
        log_note("%s: it gives back %" PRIu32 " pages, when %" PRIu32 " were asked for",
                 mlx5->device->name, returned, wanted);
        return ERR_MALFORMED;
    }
    for (uint32_t i = 0; i < returned; i++)
        TRY(accept_page(mlx5, (uint64_t)mlx5_get(mlx5, list_bytes(i)) << 32 |
                                  mlx5_get(mlx5, list_bytes(i) + 4)));
    return OK;
}

/* A refusal may be temporary, so the command is repeated. The first error is still returned. */
enum error mlx5_reclaim_pages(struct mlx5 *mlx5)
{
    enum error first = OK;
    unsigned refusals = 0;

    POLL_PAUSING (deadline_in_us(RECLAIM_IDLE_LIMIT_US), clock_delay_us(RECLAIM_PAUSE_US)) {
        uint32_t before = mlx5->pages_lent;
        enum error error = before ? reclaim_some(mlx5) : OK;

        first = error_first(first, error);
        if (!mlx5->pages_lent ||
            (error != OK && (!mlx5->command.status || ++refusals == RECLAIM_REFUSALS)))
            return first;
        if (mlx5->pages_lent < before)
            poll_extend(&poll, deadline_in_us(RECLAIM_IDLE_LIMIT_US));
    }
    log_note("%s: it has given back no page for %" PRIu64 " s", mlx5->device->name,
             RECLAIM_IDLE_LIMIT_US / US_PER_SECOND);
    return ERR_TIMEOUT;
}

static bool is_lent(const struct mlx5_chunk *chunk)
{
    for (uint32_t page = 0; chunk->lent && page < pages_in(chunk); page++) {
        if (chunk->lent[page])
            return true;
    }
    return false;
}

enum error mlx5_free_pages(struct mlx5 *mlx5)
{
    enum error first = mlx5->pages_lent ? ERR_BUSY : OK;

    while (mlx5->chunk_count) {
        struct mlx5_chunk *chunk = &mlx5->chunks[--mlx5->chunk_count];

        if (!is_lent(chunk))
            first = error_first(first, dma_free(mlx5->device->dma, &chunk->memory));
        free(chunk->lent);
    }
    return first;
}
