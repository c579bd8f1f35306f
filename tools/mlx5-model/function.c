/* Commands about the function as a whole: its phases, interface version and capabilities. */
#include "tools/mlx5-model/hca.h"

#include <string.h>

#define PAYLOAD 0x10
#define CAPABILITY_MESSAGE_BYTES 0x1010u
#define OWNER_ID_BYTES 16
#define BYTE_ORDER_REGISTER 0x7004
#define LAST_TEARDOWN_PROFILE 2
#define MAX_LOG_UAR_PAGES 4

/* The capabilities that a driver may change: offset, high bit, low bit. */
#define LOG_MAX_QP 0x10, 4, 0
#define CACHE_LINE_128BYTE 0x2c, 27, 27
#define CMDIF_CHECKSUM 0x40, 15, 14
#define UAR_4K 0x48, 31, 31
#define LOG_UAR_PAGE_SZ 0x90, 15, 0

static void describe_card(const struct mlx5_model_capabilities *has, uint8_t *block)
{
    memset(block, 0, HCA_CAPABILITY_BYTES);
    hca_set(block, LOG_MAX_QP, 17);
    hca_set(block, 0x18, 23, 16, has->log_max_cq_sz);
    hca_set(block, 0x1c, 31, 24, has->log_max_eq_sz);
    hca_set(block, 0x34, 9, 8, has->port_type);
    hca_set(block, CMDIF_CHECKSUM, 1);
    hca_set(block, UAR_4K, has->uar_4k);
    hca_set(block, 0x48, 7, 0, has->log_pg_sz);
    hca_set(block, 0x4c, 31, 31, has->bf);
    hca_set(block, 0x4c, 20, 16, has->log_bf_reg_size);
    hca_set(block, 0x6c, 20, 16, has->log_max_sq);
    hca_set(block, 0x78, 4, 0, has->log_max_wq_sz);
    hca_set(block, 0x88, 31, 30, has->sq_ts_format);
    hca_set(block, LOG_UAR_PAGE_SZ, has->log_uar_page_sz);
    hca_set(block, 0xb4, 2, 2, has->cqe_128_always);
    hca_set(block, 0xc0, 1, 1, has->sw_owner_id);
}

unsigned hca_log_uar_pages(const struct mlx5_model *model)
{
    return hca_get(model->state.current, LOG_UAR_PAGE_SZ);
}

bool hca_has_4k_uars(const struct mlx5_model *model)
{
    return hca_get(model->state.current, UAR_4K);
}

enum hca_status hca_check_function(struct hca_command *command, uint16_t function_id)
{
    if (hca_get(command->in, 0x08, 31, 31) != command->model->config.embedded_cpu)
        return hca_refuse(command, HCA_BAD_PARAMETER, "the embedded-CPU bit is not echoed");
    if (hca_get(command->in, 0x08, 15, 0) != function_id)
        return hca_refuse(command, HCA_BAD_PARAMETER, "the function id is not %u", function_id);
    return HCA_OK;
}

enum hca_status hca_enable(struct hca_command *command)
{
    struct hca_state *state = &command->model->state;
    enum hca_status status = hca_check_function(command, 0);

    if (status)
        return status;
    describe_card(&command->model->config.capabilities, state->maximum);
    memcpy(state->current, state->maximum, HCA_CAPABILITY_BYTES);
    state->phase = HCA_ENABLED;
    state->issi = 0;
    state->stage = HCA_NO_STAGE;
    state->pages_owed = 0;
    state->asked_late = false;
    return HCA_OK;
}

enum hca_status hca_disable(struct hca_command *command)
{
    struct hca_state *state = &command->model->state;
    enum hca_status status = hca_check_function(command, 0);

    if (status)
        return status;
    if (state->page_count)
        return hca_refuse(command, HCA_BAD_FUNCTION_STATE, "the card still holds %zu pages",
                          state->page_count);
    state->phase = HCA_DISABLED;
    return HCA_OK;
}

enum hca_status hca_query_issi(struct hca_command *command)
{
    if (command->model->config.rejects_issi)
        return HCA_BAD_OPCODE;
    hca_set(command->out, 0x08, 15, 0, command->model->state.issi);
    hca_set(command->out, 0x6c, 1, 0, 3);
    return HCA_OK;
}

enum hca_status hca_set_issi(struct hca_command *command)
{
    unsigned version = hca_get(command->in, 0x08, 15, 0);

    if (command->model->config.rejects_issi)
        return hca_refuse(command, HCA_BAD_OPCODE, "this firmware has only version 0");
    if (version > 1)
        return hca_refuse(command, HCA_BAD_PARAMETER, "version %u is not supported", version);
    if (command->model->state.stage != HCA_NO_STAGE)
        return hca_refuse(command, HCA_BAD_FUNCTION_STATE, "it may not come after QUERY_PAGES");
    command->model->state.issi = version;
    return HCA_OK;
}

enum hca_status hca_access_register(struct hca_command *command)
{
    unsigned number = hca_get(command->in, 0x08, 15, 0);

    if (number != BYTE_ORDER_REGISTER)
        return hca_refuse(command, HCA_BAD_PARAMETER, "there is no register %#x", number);
    return hca_require_pages(command, HCA_BOOT_STAGE);
}

enum hca_status hca_query_capabilities(struct hca_command *command)
{
    const struct hca_state *state = &command->model->state;
    enum hca_status status = hca_require_pages(command, HCA_BOOT_STAGE);

    if (!status)
        memcpy(command->out + PAYLOAD,
               hca_get(command->in, 0x04, 15, 0) ? state->current : state->maximum,
               HCA_CAPABILITY_BYTES);
    return status;
}

enum hca_status hca_set_capabilities(struct hca_command *command)
{
    struct hca_state *state = &command->model->state;
    const uint8_t *wanted = command->in + PAYLOAD;
    uint8_t allowed[CAPABILITY_MESSAGE_BYTES - PAYLOAD] = {0};

    if (command->in_bytes != CAPABILITY_MESSAGE_BYTES)
        return hca_refuse(command, HCA_BAD_INPUT_LENGTH, "the input length is %#x, not %#x",
                          command->in_bytes, CAPABILITY_MESSAGE_BYTES);
    if (state->stage > HCA_BOOT_STAGE)
        return hca_refuse(command, HCA_BAD_FUNCTION_STATE, "the init pages are already counted");
    if (hca_get(wanted, LOG_MAX_QP) > hca_get(state->maximum, LOG_MAX_QP) ||
        hca_get(wanted, UAR_4K) > hca_get(state->maximum, UAR_4K) ||
        hca_get(wanted, LOG_UAR_PAGE_SZ) > MAX_LOG_UAR_PAGES ||
        hca_get(wanted, CMDIF_CHECKSUM) == 2)
        return hca_refuse(command, HCA_BAD_PARAMETER, "a capability is out of range");

    memcpy(allowed, state->current, HCA_CAPABILITY_BYTES);
    hca_set(allowed, LOG_MAX_QP, hca_get(wanted, LOG_MAX_QP));
    hca_set(allowed, CACHE_LINE_128BYTE, hca_get(wanted, CACHE_LINE_128BYTE));
    hca_set(allowed, CMDIF_CHECKSUM, hca_get(wanted, CMDIF_CHECKSUM));
    hca_set(allowed, UAR_4K, hca_get(wanted, UAR_4K));
    hca_set(allowed, LOG_UAR_PAGE_SZ, hca_get(wanted, LOG_UAR_PAGE_SZ));
    for (size_t i = 0; i < sizeof(allowed); i++) {
        if (wanted[i] != allowed[i])
            return hca_refuse(command, HCA_BAD_PARAMETER, "byte %#zx of the block is read-only", i);
    }
    enum hca_status status = hca_require_pages(command, HCA_BOOT_STAGE);
    if (!status)
        memcpy(state->current, allowed, HCA_CAPABILITY_BYTES);
    return status;
}

enum hca_status hca_initialise(struct hca_command *command)
{
    struct mlx5_model *model = command->model;
    bool has_room = command->in_bytes == PAYLOAD + OWNER_ID_BYTES;

    if (!has_room && command->in_bytes != PAYLOAD)
        return hca_refuse(command, HCA_BAD_INPUT_LENGTH, "the input length is %#x, not 0x20",
                          command->in_bytes);
    bool has_owner =
        has_room && (hca_get64(command->in, PAYLOAD) || hca_get64(command->in, PAYLOAD + 8));
    if (has_owner && !model->config.capabilities.sw_owner_id)
        return hca_refuse(command, HCA_BAD_PARAMETER, "this firmware takes no owner id");
    enum hca_status status = hca_require_pages(command, HCA_INIT_STAGE);
    if (status)
        return status;
    model->state.phase = HCA_RUNNING;
    model->totals.bring_ups++;
    model->totals.got_owner_id = has_owner;
    return HCA_OK;
}

enum hca_status hca_tear_down(struct hca_command *command)
{
    if (hca_get(command->in, 0x08, 15, 0) > LAST_TEARDOWN_PROFILE)
        return hca_refuse(command, HCA_BAD_PARAMETER, "there is no such profile");
    hca_report_objects(command->model);
    hca_drop_objects(command->model);
    command->model->state.phase = HCA_TORN_DOWN;
    return HCA_OK;
}
