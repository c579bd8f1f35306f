/* The commands that create event, completion and send queues, and move a send queue's state. */
#include "tools/mlx5-model/hca.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ADDRESSES 0x110
#define SQ_CONTEXT 0x20
#define CYCLIC_RING 1
#define LOG_WQE_BYTES 6
#define WIDE_ENTRIES 2
#define REAL_TIME_STAMPS 2

/* Everything about a ring but its pages. */
struct shape {
    unsigned log_entries, max_log_entries, log_pages, entry_bytes;
    uint8_t mark, mark_mask; /* what the last byte of each entry must start as */
};

uint64_t hca_entry_address(const struct hca_ring *ring, uint32_t counter)
{
    uint64_t offset = (uint64_t)(counter % ring->entries) * ring->entry_bytes;

    return ring->pages[offset / ring->page_bytes] + offset % ring->page_bytes;
}

static enum hca_status check_ring(struct hca_command *command, const struct hca_ring *ring,
                                  const struct shape *shape)
{
    for (size_t i = 0; i < ring->page_count; i++) {
        uint64_t page = ring->pages[i];
        bool taken = mlx5_model_uses(command->model, page, ring->page_bytes);

        for (size_t j = 0; j < i; j++)
            taken |= ring->pages[j] == page;
        if (!page || page % ring->page_bytes || taken)
            return hca_refuse(command, HCA_BAD_PARAMETER, "ring page %#" PRIx64 " is %s", page,
                              taken ? "given twice" : "null or misaligned");
    }
    for (uint32_t i = 0; i < ring->entries; i++) {
        uint64_t address = hca_entry_address(ring, i) + ring->entry_bytes - 1;
        uint8_t last;

        if (!hca_read(command->model, "a new ring", address, &last, 1))
            return HCA_INTERNAL_FAULT;
        if ((last & shape->mark_mask) != shape->mark)
            return hca_refuse(command, HCA_BAD_PARAMETER, "entry %u ends in %#x, not %#x", i, last,
                              shape->mark);
    }
    return HCA_OK;
}

static enum hca_status add_queue(struct hca_command *command, struct hca_object *queue,
                                 const struct shape *shape)
{
    struct hca_ring *ring = &queue->ring;

    if (shape->log_entries > shape->max_log_entries)
        return hca_refuse(command, HCA_OVER_LIMIT, "2^%u entries are more than 2^%u",
                          shape->log_entries, shape->max_log_entries);
    ring->entries = 1u << shape->log_entries;
    ring->entry_bytes = shape->entry_bytes;
    ring->page_bytes = (uint64_t)HCA_PAGE_BYTES << shape->log_pages;
    ring->page_count = ((uint64_t)ring->entries * ring->entry_bytes - 1) / ring->page_bytes + 1;
    if (command->in_bytes != ADDRESSES + 8 * ring->page_count)
        return hca_refuse(command, HCA_BAD_INPUT_LENGTH, "%#x bytes do not list %zu pages",
                          command->in_bytes, ring->page_count);

    ring->pages = hca_allocate(ring->page_count * sizeof(uint64_t));
    for (size_t i = 0; i < ring->page_count; i++)
        ring->pages[i] = hca_get64(command->in, ADDRESSES + 8 * i);
    enum hca_status status = check_ring(command, ring, shape);
    if (!status)
        return hca_add_object(command, queue);
    free(ring->pages);
    return status;
}

/* `counter` is the offset, in the record, of the word that must start at zero. */
static enum hca_status take_record(struct hca_command *command, struct hca_object *queue,
                                   size_t offset, size_t counter)
{
    uint8_t record[8];

    queue->record = hca_get64(command->in, offset);
    if (!queue->record || queue->record % sizeof(record) ||
        mlx5_model_uses(command->model, queue->record, sizeof(record)))
        return hca_refuse(command, HCA_BAD_PARAMETER,
                          "doorbell record %#" PRIx64 " is null, misaligned or in use",
                          queue->record);
    if (!hca_read(command->model, "a doorbell record", queue->record, record, sizeof(record)))
        return HCA_INTERNAL_FAULT;
    if (hca_get(record, counter, 31, 0))
        return hca_refuse(command, HCA_BAD_PARAMETER, "the doorbell record does not start at 0");
    return HCA_OK;
}

/* Event and completion queues give their size in the same places. */
static struct shape reporting_shape(const uint8_t *in, unsigned max_log_entries, uint8_t mark)
{
    return (struct shape){.log_entries = hca_get(in, 0x1c, 28, 24),
                          .max_log_entries = max_log_entries,
                          .log_pages = hca_get(in, 0x28, 28, 24),
                          .entry_bytes = HCA_BLOCK_BYTES,
                          .mark = mark,
                          .mark_mask = mark};
}

enum hca_status hca_create_eq(struct hca_command *command)
{
    struct hca_object eq = {0};
    struct shape shape =
        reporting_shape(command->in, command->model->config.capabilities.log_max_eq_sz, 0x01);

    if (!hca_link(command, &eq, HCA_UAR, 0x1c))
        return HCA_NO_SUCH_OBJECT;
    return add_queue(command, &eq, &shape);
}

enum hca_status hca_create_cq(struct hca_command *command)
{
    const struct mlx5_model_capabilities *has = &command->model->config.capabilities;
    struct hca_object cq = {0};
    struct shape shape = reporting_shape(command->in, has->log_max_cq_sz, 0xf1);
    unsigned entry_size = hca_get(command->in, 0x10, 23, 21);

    if (entry_size == WIDE_ENTRIES && has->cqe_128_always)
        shape.entry_bytes *= 2;
    else if (entry_size)
        return hca_refuse(command, HCA_BAD_PARAMETER, "there is no entry size %u", entry_size);
    if (!hca_link(command, &cq, HCA_UAR, 0x1c) || !hca_link(command, &cq, HCA_EQ, 0x24))
        return HCA_NO_SUCH_OBJECT;
    if (hca_lacks_late_pages(command->model))
        return HCA_NO_RESOURCES;
    enum hca_status status = take_record(command, &cq, 0x48, 0);
    return status ? status : add_queue(command, &cq, &shape);
}

enum hca_status hca_create_sq(struct hca_command *command)
{
    const struct mlx5_model_config *config = &command->model->config;
    const uint8_t *in = command->in;
    unsigned tis_count = hca_get(in, 0x40, 31, 16);
    unsigned stamps = config->capabilities.sq_ts_format ? REAL_TIME_STAMPS : 0;
    struct hca_object sq = {0};
    struct shape shape = {.log_entries = hca_get(in, 0x70, 4, 0),
                          .max_log_entries = config->capabilities.log_max_wq_sz,
                          .log_pages = hca_get(in, 0x70, 12, 8),
                          .entry_bytes = HCA_BLOCK_BYTES};

    if (!config->capabilities.log_max_sq)
        return hca_refuse(command, HCA_BAD_OPCODE, "this card has no send queue objects");
    if (hca_get(in, 0x20, 5, 4) != stamps)
        return hca_refuse(command, HCA_BAD_PARAMETER, "the timestamp format is not %u", stamps);
    if (hca_get(in, 0x50, 31, 28) != CYCLIC_RING || hca_get(in, 0x70, 19, 16) != LOG_WQE_BYTES)
        return hca_refuse(command, HCA_BAD_PARAMETER, "the ring is not cyclic with 64-byte slots");
    if (tis_count > 1 || (!tis_count && hca_get(in, 0x4c, 23, 0)))
        return hca_refuse(command, HCA_BAD_PARAMETER, "the number of TIS is wrong");
    if (!hca_link(command, &sq, HCA_CQ, 0x28) || !hca_link(command, &sq, HCA_PD, 0x58) ||
        !hca_link(command, &sq, HCA_UAR, 0x5c) ||
        (tis_count && !hca_link(command, &sq, HCA_TIS, 0x4c)))
        return HCA_NO_SUCH_OBJECT;
    /* Refused without a complaint, because a driver cannot learn in advance that it needs a TIS. */
    if (config->demands_tis && !tis_count)
        return HCA_BAD_PARAMETER;

    memcpy(sq.context, in + SQ_CONTEXT, sizeof(sq.context));
    memset(sq.needs[HCA_UAR]->last_half, 0, HCA_BLUEFLAME_REGISTERS);
    enum hca_status status = take_record(command, &sq, 0x60, 4);
    return status ? status : add_queue(command, &sq, &shape);
}

static struct hca_object *named_sq(struct hca_command *command)
{
    struct hca_object request;

    return hca_link(command, &request, HCA_SQ, 0x08) ? request.needs[HCA_SQ] : NULL;
}

enum hca_status hca_modify_sq(struct hca_command *command)
{
    struct hca_object *sq = named_sq(command);
    unsigned from = hca_get(command->in, 0x08, 31, 28), to = hca_get(command->in, 0x20, 23, 20);

    if (!sq)
        return HCA_NO_SUCH_OBJECT;
    if (from != sq->state)
        return hca_refuse(command, HCA_BAD_QUEUE_STATE, "the state is %u, not %u", sq->state, from);
    if (to != HCA_SQ_RESET && to != (from == HCA_SQ_RESET ? HCA_SQ_READY : HCA_SQ_ERROR))
        return hca_refuse(command, HCA_BAD_PARAMETER, "state %u does not lead to %u", from, to);
    sq->state = to;
    if (to == HCA_SQ_RESET)
        sq->posted = sq->executed = sq->completed = 0;
    return HCA_OK;
}

enum hca_status hca_query_sq(struct hca_command *command)
{
    const struct hca_object *sq = named_sq(command);

    if (!sq)
        return HCA_NO_SUCH_OBJECT;
    memcpy(command->out + SQ_CONTEXT, sq->context, sizeof(sq->context));
    hca_set(command->out, 0x20, 23, 20, sq->state);
    hca_set(command->out, 0x68, 31, 0, sq->executed);
    hca_set(command->out, 0x6c, 31, 0, sq->posted);
    return HCA_OK;
}
