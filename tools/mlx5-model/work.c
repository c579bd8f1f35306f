/* Writes to a UAR page: doorbells and BlueFlame, the work that they start, and its completions. */
#include "tools/mlx5-model/hca.h"

#include <inttypes.h>
#include <string.h>

#define ARM_CQ 0x20
#define ARM_EQ 0x40
#define UPDATE_EQ 0x48
#define BLUEFLAME 0x800

#define DOORBELL_BYTES 8
#define CONTROL_BYTES 16
#define FLAGS_BYTE 11
#define ALWAYS_COMPLETE 0x08
#define FENCE_AND_SOLICITED 0xe2

#define SEND_COMPLETED 0x0
#define SEND_FAILED 0xd
#define QUEUE_OPERATION_ERROR 0x02
#define FLUSHED 0x05
#define VENDOR_SYNDROME 0x6d

#define CQ_COUNTER_MASK 0xffffffu

static bool has_room(struct mlx5_model *model, const struct hca_object *cq)
{
    uint8_t record[4];

    if (!hca_read(model, "a CQ's doorbell record", cq->record, record, sizeof(record)))
        return false;
    uint32_t consumed = hca_get(record, 0, 31, 0);
    if (consumed <= CQ_COUNTER_MASK &&
        ((cq->produced - consumed) & CQ_COUNTER_MASK) < cq->ring.entries)
        return true;
    hca_complain(model, "CQ %#x overran: %u entries were written, and its record says %u were read",
                 cq->number, cq->produced, consumed);
    return false;
}

static void complete(struct mlx5_model *model, struct hca_object *sq, uint8_t syndrome)
{
    struct hca_object *cq = sq->needs[HCA_CQ];
    uint8_t entry[HCA_BLOCK_BYTES] = {0};
    uint64_t address =
        hca_entry_address(&cq->ring, cq->produced) + cq->ring.entry_bytes - sizeof(entry);

    if (!has_room(model, cq))
        return;
    hca_set64(entry, 0x30, syndrome ? VENDOR_SYNDROME << 8 | syndrome : ++model->ticks);
    hca_set(entry, 0x38, 23, 0, sq->number);
    hca_set(entry, 0x3c, 31, 16, sq->executed);
    hca_set(entry, 0x3c, 7, 4, syndrome ? SEND_FAILED : SEND_COMPLETED);
    hca_set(entry, 0x3c, 0, 0, cq->produced / cq->ring.entries);
    /* The owner bit goes last, as the driver may be polling it. */
    if (hca_write(model, "a completion", address, entry, 0x3f) &&
        hca_write(model, "a completion", address + 0x3f, entry + 0x3f, 1)) {
        cq->produced++;
        sq->completed = sq->executed + 1;
        model->totals.completions++;
    }
}

static bool is_next_nop(const struct hca_object *sq, const uint8_t *wqe)
{
    uint8_t expected[CONTROL_BYTES] = {0};

    hca_set(expected, 0, 23, 8, sq->executed);
    hca_set(expected, 4, 31, 8, sq->number);
    hca_set(expected, 4, 5, 0, 1);
    expected[FLAGS_BYTE] = wqe[FLAGS_BYTE] & (ALWAYS_COMPLETE | FENCE_AND_SOLICITED);
    return !memcmp(wqe, expected, CONTROL_BYTES);
}

/* `offered` is the BlueFlame copy, if one came whole. The WQE in the ring must be valid too. */
static void execute_next(struct mlx5_model *model, struct hca_object *sq, const uint8_t *offered)
{
    uint8_t stored[CONTROL_BYTES], syndrome = 0;
    const uint8_t *wqe = offered ? offered : stored;

    model->totals.wqes++;
    if (sq->state == HCA_SQ_ERROR) {
        syndrome = FLUSHED;
    } else if (!hca_read(model, "a WQE", hca_entry_address(&sq->ring, sq->executed), stored,
                         sizeof(stored))) {
        syndrome = QUEUE_OPERATION_ERROR;
    } else if (!is_next_nop(sq, stored) || !is_next_nop(sq, wqe)) {
        const uint8_t *bad = is_next_nop(sq, stored) ? wqe : stored;

        hca_complain(model,
                     "SQ %#x: the %s copy of WQE %u is not its NOP: %016" PRIx64 " %016" PRIx64,
                     sq->number, bad == stored ? "ring's" : "BlueFlame", sq->executed,
                     hca_get64(bad, 0), hca_get64(bad, 8));
        syndrome = QUEUE_OPERATION_ERROR;
    } else if (model->totals.wqes == model->config.failing_wqe) {
        syndrome = model->config.wqe_syndrome;
    }
    if (syndrome)
        sq->state = HCA_SQ_ERROR;
    if (syndrome || wqe[FLAGS_BYTE] & ALWAYS_COMPLETE)
        complete(model, sq, syndrome);
    sq->executed++;
}

static bool read_posted(struct mlx5_model *model, struct hca_object *sq, uint16_t index)
{
    uint8_t record[8];

    if (!hca_read(model, "an SQ's doorbell record", sq->record, record, sizeof(record)))
        return false;
    uint64_t posted = hca_get64(record, 0);
    if (posted != (uint16_t)(index + 1) || posted == sq->posted) {
        hca_complain(model, "SQ %#x: WQE %u was rung with the record at %" PRIu64 ", after %u",
                     sq->number, index, posted, sq->posted);
        return false;
    }
    if ((uint16_t)(posted - sq->completed) > sq->ring.entries) {
        hca_complain(model, "SQ %#x overran: %u WQEs are outstanding in %u slots", sq->number,
                     (uint16_t)(posted - sq->completed), sq->ring.entries);
        return false;
    }
    sq->posted = posted;
    return true;
}

static void ring(struct mlx5_model *model, const struct hca_object *uar, const uint8_t *data,
                 bool whole)
{
    uint16_t index = hca_get(data, 0, 23, 8);
    uint32_t number = hca_get(data, 4, 31, 8);
    struct hca_object *sq = hca_find(model, HCA_SQ, number);

    model->totals.whole_writes += whole;
    model->totals.doorbells += !whole;
    if (!sq || sq->needs[HCA_UAR] != uar || sq->state == HCA_SQ_RESET) {
        hca_complain(model, "UAR %#x has no SQ %#x that is ready", uar->number, number);
        return;
    }
    if (!read_posted(model, sq, index) || model->config.mode == MLX5_MODEL_SILENT)
        return;
    while (sq->executed != sq->posted)
        execute_next(model, sq, whole && sq->executed == index ? data : NULL);
}

static void write_blueflame(struct mlx5_model *model, struct hca_object *uar, unsigned offset,
                            const uint8_t *data, size_t bytes)
{
    const struct mlx5_model_capabilities *has = &model->config.capabilities;
    unsigned half_bytes = has->bf ? (1u << has->log_bf_reg_size) / 2 : 0x100;

    if (half_bytes < HCA_BLOCK_BYTES || offset / half_bytes >= 2 * HCA_BLUEFLAME_REGISTERS ||
        offset % half_bytes >= (has->bf ? HCA_BLOCK_BYTES : DOORBELL_BYTES)) {
        hca_complain(model, "UAR %#x has no BlueFlame block at %#x", uar->number,
                     BLUEFLAME + offset);
        return;
    }
    /* The rest of a block that was split. */
    if (offset % half_bytes)
        return;
    if (bytes < DOORBELL_BYTES) {
        hca_complain(model, "a doorbell came in a write of %zu bytes, not 8", bytes);
        return;
    }

    uint8_t *last = &uar->last_half[offset / half_bytes / 2];
    uint8_t half = 1 + offset / half_bytes % 2;
    if (*last == half)
        hca_complain(model, "the BlueFlame half at %#x was written twice in a row",
                     BLUEFLAME + offset);
    *last = half;
    ring(model, uar, data, has->bf && bytes == HCA_BLOCK_BYTES);
}

void hca_write_uar(struct mlx5_model *model, uint64_t offset, const uint8_t *data, size_t bytes)
{
    struct hca_object *uar = hca_uar_at(model, offset);
    unsigned within = offset % HCA_PAGE_BYTES;

    if (model->config.all_ones || model->config.health_syndrome)
        return;
    if (!uar)
        hca_complain(model, "a store at %#" PRIx64 " is in no allocated UAR", offset);
    else if (within >= BLUEFLAME)
        write_blueflame(model, uar, within - BLUEFLAME, data, bytes);
    else if (within != ARM_CQ && within != ARM_EQ && within != UPDATE_EQ)
        hca_complain(model, "UAR %#x has no register at %#x", uar->number, within);
}
