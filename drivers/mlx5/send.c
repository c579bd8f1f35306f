/*
 * Asking the device whether a write arrived whole.
 *
 * Each NOP exists twice. The copy in the ring asks for no completion, and the copy written to
 * BlueFlame asks for one. The device runs the second only if it gets all 64 bytes at once, and
 * takes anything less for a doorbell. A closing NOP that always completes shows where a round ends.
 */
#include <inttypes.h>
#include <string.h>

#include "arch/clock.h"
#include "drivers/console/log.h"
#include "drivers/mlx5/command.h"

#define BLUEFLAME 0x800
#define NOP_SEGMENTS 1
#define NOP_COMPLETE_ALWAYS 0x08

#define COMPLETION_SYNDROMES 0x34
#define COMPLETION_INDEX 0x3c
#define KIND_SENT 0x0
#define KIND_UNWRITTEN 0xf

#define COMPLETION_LIMIT_US 2000000

union nop {
    uint32_t words[MLX5_ENTRY_BYTES / 4];
    uint64_t doorbell;
} __attribute__((aligned(MLX5_ENTRY_BYTES)));

struct round {
    struct mlx5 *mlx5;
    struct stats_shard *shard;
    uint16_t first; /* the index of its first NOP */
    unsigned hits;
};

/* Puts a NOP in the ring, and gives the copy for BlueFlame and where that goes. */
static vaddr_t post(struct mlx5 *mlx5, bool closing, union nop *copy)
{
    struct mlx5_rings *rings = mlx5->rings.cpu;
    uint8_t *slot = rings->send[mlx5->posted % MLX5_RING_ENTRIES];

    *copy = (union nop){{mlx5_swap((uint32_t)mlx5->posted << 8),
                         mlx5_swap(mlx5->objects[MLX5_SEND_QUEUE].number << 8 | NOP_SEGMENTS),
                         closing ? mlx5_swap(NOP_COMPLETE_ALWAYS) : 0}};
    memcpy(slot, copy, sizeof(*copy));
    copy->words[2] = mlx5_swap(NOP_COMPLETE_ALWAYS);
    /* Orders the NOP before the record that counts it, and that before the write to the UAR. */
    dma_to_device(mlx5->device->dma, slot, sizeof(*copy));
    *(volatile uint32_t *)&rings->send_record[1] = mlx5_swap(++mlx5->posted);
    dma_to_device(mlx5->device->dma, rings->send_record, sizeof(uint64_t));
    store_barrier_before();

    mlx5->second_half = !mlx5->second_half;
    return vaddr_add(mlx5->uar, BLUEFLAME + (mlx5->second_half ? 0 : mlx5->blueflame_half_bytes));
}

static void post_attempt(struct mlx5 *mlx5, const struct store_sequence *sequence)
{
    union nop copy;
    vaddr_t place = post(mlx5, false, &copy);

    sequence->store(place, &copy);
    /* Orders the block before the next, which would otherwise merge into the same buffer. */
    store_barrier_after();
}

static uint32_t word_of(const volatile uint8_t *entry, size_t offset)
{
    return mlx5_swap(*(const volatile uint32_t *)(entry + offset));
}

/* NULL if there is none yet. */
static const volatile uint8_t *next_completion(const struct mlx5 *mlx5)
{
    const struct mlx5_rings *rings = mlx5->rings.cpu;
    const volatile uint8_t *entry = rings->completions[mlx5->consumed % MLX5_RING_ENTRIES];

    dma_from_device(mlx5->device->dma, entry, MLX5_ENTRY_BYTES);

    uint8_t last = entry[MLX5_ENTRY_BYTES - 1];
    if (last >> 4 == KIND_UNWRITTEN || (last ^ mlx5->consumed / MLX5_RING_ENTRIES) & 1)
        return NULL;
    /* Orders the owner bit before the rest of the entry. */
    dma_from_device(mlx5->device->dma, entry, MLX5_ENTRY_BYTES);
    return entry;
}

static enum error await_completion(const struct round *round, const volatile uint8_t **entry)
{
    POLL_SPINNING (deadline_in_us(COMPLETION_LIMIT_US)) {
        stats_poll(round->shard);
        *entry = next_completion(round->mlx5);
        if (*entry)
            return OK;
    }
    TRY(mlx5_check_health(round->mlx5, "a NOP"));
    log_note("%s: NOP %u, which asks for a completion either way, got none in %" PRIu64 " s",
             round->mlx5->device->name, (uint16_t)(round->mlx5->posted - 1),
             COMPLETION_LIMIT_US / US_PER_SECOND);
    return ERR_TIMEOUT;
}

/* Completions come in order, each for a NOP of this round that has had none. */
static enum error consume(struct round *round, const volatile uint8_t *entry)
{
    struct mlx5 *mlx5 = round->mlx5;
    struct mlx5_rings *rings = mlx5->rings.cpu;
    uint32_t tail = word_of(entry, COMPLETION_INDEX);
    uint16_t index = tail >> 16;
    unsigned kind = bit_field(tail, 7, 4);

    if (kind != KIND_SENT) {
        uint32_t syndromes = word_of(entry, COMPLETION_SYNDROMES);

        log_note("%s: NOP %u ended in an error completion of kind 0x%x: syndrome 0x%02x, vendor "
                 "syndrome 0x%02x",
                 mlx5->device->name, index, kind, (uint8_t)syndromes, (uint8_t)(syndromes >> 8));
        return ERR_DEVICE;
    }
    if ((uint16_t)(index - round->first) >= (uint16_t)(mlx5->posted - round->first)) {
        log_note("%s: a completion names NOP %u, which is not outstanding", mlx5->device->name,
                 index);
        return ERR_DEVICE;
    }
    round->first = index + 1;
    round->hits += round->first != mlx5->posted;

    /* Orders the reads of the entry before the record that frees it. */
    dma_read_barrier();
    *(volatile uint32_t *)rings->completion_record = mlx5_swap(++mlx5->consumed & 0xffffff);
    dma_to_device(mlx5->device->dma, rings->completion_record, sizeof(uint64_t));
    return OK;
}

static enum error read_completions(struct round *round)
{
    const volatile uint8_t *entry;

    while (round->first != round->mlx5->posted) {
        TRY(await_completion(round, &entry));
        TRY(consume(round, entry));
    }
    return OK;
}

/* Posts the closing NOP with an 8-byte doorbell, and reads every completion up to its own. */
static enum error close_round(struct round *round)
{
    struct mlx5 *mlx5 = round->mlx5;
    uint16_t attempts = mlx5->posted - round->first;
    union nop copy;
    vaddr_t place = post(mlx5, true, &copy);

    mmio_write64(place, copy.doorbell);
    /* Pushes the doorbell out of its combining buffer. */
    store_barrier_after();
    for (unsigned i = 0; i <= attempts; i++)
        stats_begin(round->shard, STATS_WRITE, i < attempts ? sizeof(copy) : sizeof(copy.doorbell));

    /* NOPs run in order, so the closing one's completion stands for them all. */
    enum error error = read_completions(round);
    for (unsigned i = 0; i <= attempts; i++)
        (error == OK ? stats_end : stats_drop)(round->shard);
    return error;
}

static enum error run_round(struct round *round, const struct store_sequence *sequence,
                            unsigned attempts)
{
    /* An interrupt between two stores would split a block. */
    uint64_t irq_state = cpu_irq_mask();

    for (unsigned i = 0; i < attempts; i++)
        post_attempt(round->mlx5, sequence);
    cpu_irq_restore(irq_state);
    return close_round(round);
}

/* One NOP that does not count, to learn whether the sequence traps here. */
static enum error try_sequence(struct round round, const struct store_sequence *sequence,
                               struct fault *fault)
{
    union nop copy;
    vaddr_t place = post(round.mlx5, false, &copy);
    enum error error = store_probe(sequence, place, &copy, fault);

    /* As in post_attempt(). */
    store_barrier_after();
    TRY(close_round(&round));
    return error;
}

enum error mlx5_count_hits(struct mlx5 *mlx5, const struct store_sequence *sequence,
                           enum mlx5_pace pace, unsigned *hits, struct fault *fault)
{
    struct round round = {mlx5, stats_local(mlx5->statistics), mlx5->posted, 0};
    unsigned per_round = pace == MLX5_BURST ? MLX5_ATTEMPTS : 1;

    if (mlx5->stalled || !mlx5->uar.value)
        return ERR_BUSY;
    mlx5->stalled = true;

    enum error error = try_sequence(round, sequence, fault);
    round.first = mlx5->posted;
    for (unsigned done = 0; error == OK && done < MLX5_ATTEMPTS; done += per_round)
        error = run_round(&round, sequence, per_round);
    mlx5->stalled = error != OK && error != ERR_FAULT;
    *hits = round.hits;
    return error;
}
