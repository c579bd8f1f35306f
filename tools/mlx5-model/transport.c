/* The command queue: entries, mailbox chains, and the faults that a test asks for. */
#include "tools/mlx5-model/hca.h"

#include <stdlib.h>
#include <string.h>

#define ENTRY_BYTES 64
#define ENTRY_TYPE 0x00
#define ENTRY_IN_LENGTH 0x04
#define ENTRY_IN_MAILBOX 0x08
#define ENTRY_IN 0x10
#define ENTRY_OUT 0x20
#define ENTRY_OUT_MAILBOX 0x30
#define ENTRY_OUT_LENGTH 0x38
#define ENTRY_TOKEN 0x3c
#define ENTRY_RESERVED 0x3e
#define ENTRY_STATUS 0x3f
#define TRANSPORT_TYPE 0x07
#define OWNED_BY_CARD 0x01

#define MAILBOX_BYTES 576
#define MAILBOX_ALIGNMENT 1024
#define MAILBOX_PAYLOAD 512
#define MAILBOX_NEXT 0x230
#define MAILBOX_POSITION 0x238
#define MAILBOX_RESERVED 0x23c
#define MAILBOX_TOKEN 0x23d
#define MAILBOX_SIGNATURE 0x23f

#define INLINE_BYTES 16u
#define MIN_MESSAGE_BYTES 8u
#define MAX_MESSAGE_BYTES (16u << 20)

/* Syndromes are opaque, so a refusal's only has to be recognisable. The opcode goes below it. */
#define REFUSAL_SYNDROME 0x6d6f0000u

enum delivery {
    DELIVERED = 0x00,
    BAD_SIGNATURE = 0x01,
    BAD_TOKEN = 0x02,
    BAD_POSITION = 0x03,
    OUTPUT_MISALIGNED = 0x04,
    INPUT_MISALIGNED = 0x05,
    FIRMWARE_FAULT = 0x06,
    BAD_INPUT_LENGTH = 0x07,
    BAD_OUTPUT_LENGTH = 0x08,
    RESERVED_BITS = 0x09,
    BAD_TRANSPORT = 0x10,
};

struct message {
    const char *name;
    enum delivery misaligned;
    uint32_t bytes;
    uint8_t *data;
    uint64_t *blocks;
};

struct exchange {
    struct mlx5_model *model;
    uint8_t entry[ENTRY_BYTES];
    struct message in, out;
};

static uint64_t slot_address(const struct mlx5_model *model, unsigned slot)
{
    return model->state.queue + ((uint64_t)slot << model->config.log_stride);
}

static uint16_t opcode_of(const uint8_t *entry)
{
    return hca_get(entry, ENTRY_IN, 31, 16);
}

static size_t block_count(uint32_t bytes)
{
    return ((size_t)bytes + MAILBOX_PAYLOAD - 1 - INLINE_BYTES) / MAILBOX_PAYLOAD;
}

static bool is_signed(const uint8_t *data, size_t bytes)
{
    uint8_t sum = 0;

    while (bytes--)
        sum ^= data[bytes];
    return sum == 0xff;
}

static bool is_zero(const uint8_t *data, size_t bytes)
{
    return !data[0] && !memcmp(data, data + 1, bytes - 1);
}

static enum delivery reject(struct exchange *exchange, enum delivery status, const char *part,
                            const char *reason)
{
    hca_complain(exchange->model, "opcode %#x: %s %s (delivery status 0x%02x)",
                 opcode_of(exchange->entry), part, reason, status);
    return status;
}

static enum delivery check_entry(struct exchange *exchange)
{
    const uint8_t *entry = exchange->entry;
    uint8_t last_token = exchange->model->state.last_token;

    exchange->model->state.last_token = entry[ENTRY_TOKEN];
    if (entry[ENTRY_TYPE] != TRANSPORT_TYPE)
        return reject(exchange, BAD_TRANSPORT, "the entry", "has the wrong transport type");
    if (!is_signed(entry, ENTRY_BYTES))
        return reject(exchange, BAD_SIGNATURE, "the entry", "has the wrong signature");
    if (hca_get(entry, ENTRY_TYPE, 23, 0) || entry[ENTRY_RESERVED] ||
        entry[ENTRY_STATUS] != OWNED_BY_CARD)
        return reject(exchange, RESERVED_BITS, "the entry", "has reserved bits set");
    if (!entry[ENTRY_TOKEN] || entry[ENTRY_TOKEN] == last_token)
        return reject(exchange, BAD_TOKEN, "the entry", "has no fresh token");
    if (exchange->in.bytes < MIN_MESSAGE_BYTES || exchange->in.bytes > MAX_MESSAGE_BYTES)
        return reject(exchange, BAD_INPUT_LENGTH, "the input", "has an impossible length");
    if (exchange->out.bytes < MIN_MESSAGE_BYTES || exchange->out.bytes > MAX_MESSAGE_BYTES)
        return reject(exchange, BAD_OUTPUT_LENGTH, "the output", "has an impossible length");
    return DELIVERED;
}

static enum delivery check_block(struct exchange *exchange, const char *name, const uint8_t *block,
                                 size_t position)
{
    if (block[MAILBOX_TOKEN] != exchange->entry[ENTRY_TOKEN])
        return reject(exchange, BAD_TOKEN, name, "has another token than the entry");
    if (hca_get(block, MAILBOX_POSITION, 31, 0) != position)
        return reject(exchange, BAD_POSITION, name, "has the wrong position");
    if (!is_zero(block + MAILBOX_PAYLOAD, MAILBOX_NEXT - MAILBOX_PAYLOAD) ||
        block[MAILBOX_RESERVED])
        return reject(exchange, RESERVED_BITS, name, "has reserved bits set");
    if (!is_signed(block + MAILBOX_PAYLOAD, MAILBOX_SIGNATURE - MAILBOX_PAYLOAD))
        return reject(exchange, BAD_SIGNATURE, name, "has the wrong control signature");
    if (!is_signed(block, MAILBOX_BYTES))
        return reject(exchange, BAD_SIGNATURE, name, "has the wrong block signature");
    return DELIVERED;
}

static enum delivery read_chain(struct exchange *exchange, struct message *message,
                                size_t pointer_offset)
{
    uint64_t address = hca_get64(exchange->entry, pointer_offset);
    size_t count = block_count(message->bytes);

    message->data = hca_allocate(INLINE_BYTES + count * MAILBOX_PAYLOAD);
    message->blocks = hca_allocate(count * sizeof(uint64_t));
    for (size_t i = 0; i < count; i++) {
        uint8_t block[MAILBOX_BYTES];

        if (!address)
            return reject(exchange, BAD_POSITION, message->name, "is missing from the chain");
        if (address % MAILBOX_ALIGNMENT)
            return reject(exchange, message->misaligned, message->name, "is misaligned");
        if (!hca_read(exchange->model, message->name, address, block, sizeof(block)))
            return FIRMWARE_FAULT;
        enum delivery status = check_block(exchange, message->name, block, i);
        if (status)
            return status;
        memcpy(message->data + INLINE_BYTES + i * MAILBOX_PAYLOAD, block, MAILBOX_PAYLOAD);
        message->blocks[i] = address;
        address = hca_get64(block, MAILBOX_NEXT);
    }
    if (address)
        return reject(exchange, BAD_POSITION, message->name, "is linked past the message's end");
    return DELIVERED;
}

/* Signatures are left stale: a driver must not judge a reply by them. */
static enum delivery write_output(struct exchange *exchange)
{
    const struct message *out = &exchange->out;

    memcpy(exchange->entry + ENTRY_OUT, out->data, INLINE_BYTES);
    for (size_t i = 0; i < block_count(out->bytes); i++) {
        if (!hca_write(exchange->model, out->name, out->blocks[i],
                       out->data + INLINE_BYTES + i * MAILBOX_PAYLOAD, MAILBOX_PAYLOAD))
            return FIRMWARE_FAULT;
    }
    return DELIVERED;
}

static enum delivery deliver(struct exchange *exchange, const struct mlx5_model_fault *fault)
{
    struct message *in = &exchange->in, *out = &exchange->out;
    enum delivery status = check_entry(exchange);

    if (!status)
        status = read_chain(exchange, in, ENTRY_IN_MAILBOX);
    if (!status)
        status = read_chain(exchange, out, ENTRY_OUT_MAILBOX);
    if (status)
        return status;
    if (fault && fault->kind == MLX5_MODEL_FAIL_DELIVERY)
        return fault->status;

    struct hca_command command = {.model = exchange->model,
                                  .in = in->data,
                                  .in_bytes = in->bytes,
                                  .out = out->data,
                                  .out_bytes = out->bytes};
    memcpy(in->data, exchange->entry + ENTRY_IN, INLINE_BYTES);
    memset(out->data, 0, out->bytes);
    out->data[0] = fault ? fault->status : hca_execute(&command);
    if (out->data[0])
        hca_set(out->data, 4, 31, 0,
                fault ? fault->syndrome : REFUSAL_SYNDROME | opcode_of(exchange->entry));
    return write_output(exchange);
}

static void answer(struct mlx5_model *model, unsigned slot, const uint8_t *entry,
                   const struct mlx5_model_fault *fault)
{
    uint64_t address = slot_address(model, slot);
    struct exchange exchange = {
        .model = model,
        .in = {.name = "an input mailbox",
               .misaligned = INPUT_MISALIGNED,
               .bytes = hca_get(entry, ENTRY_IN_LENGTH, 31, 0)},
        .out = {.name = "an output mailbox",
                .misaligned = OUTPUT_MISALIGNED,
                .bytes = hca_get(entry, ENTRY_OUT_LENGTH, 31, 0)},
    };

    memcpy(exchange.entry, entry, ENTRY_BYTES);
    uint8_t status = deliver(&exchange, fault) << 1;
    /* The owner bit goes last, as the driver may be polling it. */
    if (hca_write(model, "a command entry", address + ENTRY_OUT, exchange.entry + ENTRY_OUT,
                  INLINE_BYTES))
        hca_write(model, "a command entry", address + ENTRY_STATUS, &status, 1);
    free(exchange.in.data);
    free(exchange.in.blocks);
    free(exchange.out.data);
    free(exchange.out.blocks);
}

static const struct mlx5_model_fault *match_fault(struct mlx5_model *model, uint16_t opcode)
{
    struct mlx5_model_config *config = &model->config;
    const struct mlx5_model_fault *fault = &config->fault;

    if (!fault->kind || (fault->opcode && fault->opcode != opcode))
        return NULL;
    if (++model->fault_matches != fault->nth && fault->nth)
        return NULL;
    model->totals.faults++;
    if (fault->kind == MLX5_MODEL_FALL_SICK)
        config->health_syndrome = fault->status;
    if (fault->kind == MLX5_MODEL_VANISH)
        config->all_ones = true;
    return fault;
}

static bool fetch(struct mlx5_model *model, unsigned slot, uint8_t *entry)
{
    if (!hca_read(model, "a command entry", slot_address(model, slot), entry, ENTRY_BYTES))
        return false;
    if (!(entry[ENTRY_STATUS] & OWNED_BY_CARD))
        hca_complain(model, "command slot %u does not belong to the card", slot);
    return entry[ENTRY_STATUS] & OWNED_BY_CARD;
}

static void start(struct mlx5_model *model, unsigned slot)
{
    uint8_t entry[ENTRY_BYTES];

    if (!model->state.queue || slot >> model->config.log_slots) {
        hca_complain(model, "command slot %u was rung, but there is no such slot", slot);
    } else if (model->state.stuck_slots >> slot & 1) {
        hca_complain(model, "command slot %u was reused while the card owned it", slot);
    } else if (fetch(model, slot, entry)) {
        const struct mlx5_model_fault *fault = match_fault(model, opcode_of(entry));

        model->totals.commands++;
        if (model->config.health_syndrome || (fault && fault->kind >= MLX5_MODEL_NEVER_ANSWER))
            model->state.stuck_slots |= 1u << slot;
        else
            answer(model, slot, entry, fault);
    }
}

void hca_ring_commands(struct mlx5_model *model, uint32_t slots)
{
    for (unsigned slot = 0; slot < HCA_MAX_SLOTS; slot++) {
        if (slots >> slot & 1)
            start(model, slot);
    }
}

void mlx5_model_answer_late(struct mlx5_model *model)
{
    for (unsigned slot = 0; slot < HCA_MAX_SLOTS; slot++) {
        uint8_t entry[ENTRY_BYTES];

        if (model->state.stuck_slots >> slot & 1 && fetch(model, slot, entry))
            answer(model, slot, entry, NULL);
    }
    model->state.stuck_slots = 0;
}

static bool chain_uses(const struct mlx5_model *model, uint64_t pointer, uint64_t address,
                       uint64_t bytes)
{
    for (size_t left = block_count(MAX_MESSAGE_BYTES); left; left--) {
        uint8_t link[8];

        if (!model->host.read(model->host.context, pointer, link, sizeof(link)))
            break;
        uint64_t block = hca_get64(link, 0);
        if (!block)
            break;
        if (hca_overlap(block, MAILBOX_BYTES, address, bytes))
            return true;
        pointer = block + MAILBOX_NEXT;
    }
    return false;
}

bool hca_commands_use(const struct mlx5_model *model, uint64_t address, uint64_t bytes)
{
    const struct hca_state *state = &model->state;

    for (unsigned slot = 0; slot < HCA_MAX_SLOTS; slot++) {
        uint64_t entry = slot_address(model, slot);

        if (state->stuck_slots >> slot & 1 &&
            (chain_uses(model, entry + ENTRY_IN_MAILBOX, address, bytes) ||
             chain_uses(model, entry + ENTRY_OUT_MAILBOX, address, bytes)))
            return true;
    }
    return (state->stuck_slots || state->phase != HCA_DISABLED) &&
           hca_overlap(state->queue, HCA_PAGE_BYTES, address, bytes);
}
