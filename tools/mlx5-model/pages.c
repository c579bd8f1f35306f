/* The pages that firmware borrows. Each is stamped, which shows one that was freed or reused. */
#include "tools/mlx5-model/hca.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ADDRESSES 0x10

static const char *const stage_names[] = {"", "boot", "init", "regular"};

static uint64_t stamp_of(uint64_t page)
{
    return page ^ UINT64_C(0x6d6c78352d667721);
}

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

bool hca_pages_use(const struct mlx5_model *model, uint64_t address, uint64_t bytes)
{
    const struct hca_state *state = &model->state;
    size_t low = 0, high = state->page_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (hca_overlap(state->pages[middle], HCA_PAGE_BYTES, address, bytes))
            return true;
        if (state->pages[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

enum hca_status hca_require_pages(struct hca_command *command, enum hca_stage stage)
{
    const struct hca_state *state = &command->model->state;

    if (state->stage < stage || (state->stage == stage && state->pages_owed > 0))
        return hca_refuse(command, HCA_BAD_FUNCTION_STATE, "the %s pages have not been given",
                          stage_names[stage]);
    return HCA_OK;
}

static void enter_stage(struct mlx5_model *model, enum hca_stage stage)
{
    const struct mlx5_model_config *config = &model->config;
    const int32_t wanted[] = {0, config->boot_pages, config->init_pages, config->regular_pages};

    if (stage > model->state.stage) {
        model->state.stage = stage;
        model->state.pages_owed = wanted[stage];
    }
}

bool hca_lacks_late_pages(struct mlx5_model *model)
{
    struct hca_state *state = &model->state;

    enter_stage(model, HCA_REGULAR_STAGE);
    if (!state->asked_late && model->config.late_pages > 0) {
        if (state->pages_owed < 0)
            state->pages_owed = 0;
        state->pages_owed += model->config.late_pages;
        state->asked_late = true;
    }
    return state->pages_owed > 0;
}

enum hca_status hca_query_pages(struct hca_command *command)
{
    struct mlx5_model *model = command->model;
    enum hca_stage stage = hca_get(command->in, 0x04, 15, 0);
    enum hca_status status = hca_check_function(command, 0);

    if (!status)
        status = hca_require_pages(command, stage == HCA_BOOT_STAGE ? HCA_NO_STAGE : stage - 1);
    if (status)
        return status;
    if (stage < model->state.stage ||
        (stage == HCA_REGULAR_STAGE) != (model->state.phase == HCA_RUNNING))
        return hca_refuse(command, HCA_BAD_FUNCTION_STATE, "this is not the time for %s pages",
                          stage_names[stage]);
    enter_stage(model, stage);
    hca_set(command->out, 0x08, 15, 0, model->config.function_id);
    hca_set(command->out, 0x0c, 31, 0, model->state.pages_owed);
    return HCA_OK;
}

enum hca_status hca_decline_pages(struct hca_command *command)
{
    return hca_check_function(command, command->model->config.function_id);
}

/* Sorts the new pages, and stamps them. */
static enum hca_status accept(struct hca_command *command, uint64_t *pages, size_t count)
{
    qsort(pages, count, sizeof(*pages), compare);
    for (size_t i = 0; i < count; i++) {
        if (!pages[i] || pages[i] % HCA_PAGE_BYTES)
            return hca_refuse(command, HCA_BAD_PARAMETER, "%#" PRIx64 " is not a page's address",
                              pages[i]);
        if ((i && pages[i] == pages[i - 1]) ||
            mlx5_model_uses(command->model, pages[i], HCA_PAGE_BYTES))
            return hca_refuse(command, HCA_BAD_PARAMETER, "page %#" PRIx64 " was given twice",
                              pages[i]);
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t stamp = stamp_of(pages[i]);

        if (!hca_write(command->model, "a firmware page", pages[i], &stamp, sizeof(stamp)))
            return HCA_INTERNAL_FAULT;
    }
    return HCA_OK;
}

enum hca_status hca_give_pages(struct hca_command *command)
{
    struct hca_state *state = &command->model->state;
    size_t count = hca_get(command->in, 0x0c, 31, 0);
    enum hca_status status = hca_check_function(command, command->model->config.function_id);

    if (status)
        return status;
    if (command->in_bytes != ADDRESSES + 8 * count)
        return hca_refuse(command, HCA_BAD_INPUT_LENGTH, "%#x bytes do not hold %zu addresses",
                          command->in_bytes, count);
    if (!count || (int64_t)count > state->pages_owed)
        return hca_refuse(command, HCA_BAD_PARAMETER, "%zu pages came, but %" PRId64 " are wanted",
                          count, state->pages_owed);

    uint64_t *all = hca_allocate((count + state->page_count) * sizeof(*all));
    for (size_t i = 0; i < count; i++)
        all[i] = hca_get64(command->in, ADDRESSES + 8 * i);
    status = accept(command, all, count);
    if (status) {
        free(all);
        return status;
    }
    if (state->page_count)
        memcpy(all + count, state->pages, state->page_count * sizeof(*all));
    free(state->pages);
    state->pages = all;
    state->page_count += count;
    state->pages_owed -= count;
    qsort(all, state->page_count, sizeof(*all), compare);
    return HCA_OK;
}

static void check_stamp(struct mlx5_model *model, uint64_t page)
{
    uint64_t stamp;

    if (hca_read(model, "a firmware page", page, &stamp, sizeof(stamp)) && stamp != stamp_of(page))
        hca_complain(model, "firmware page %#" PRIx64 " was written while the card held it", page);
}

enum hca_status hca_take_pages(struct hca_command *command)
{
    struct mlx5_model *model = command->model;
    struct hca_state *state = &model->state;
    size_t count = hca_get(command->in, 0x0c, 31, 0);
    enum hca_status status = hca_check_function(command, model->config.function_id);

    if (status)
        return status;
    if (command->out_bytes != ADDRESSES + 8 * count)
        return hca_refuse(command, HCA_BAD_OUTPUT_LENGTH, "%#x bytes do not hold %zu addresses",
                          command->out_bytes, count);
    if (state->phase == HCA_RUNNING && (int64_t)count > -state->pages_owed)
        return hca_refuse(command, HCA_BAD_FUNCTION_STATE, "pages are in use until TEARDOWN_HCA");
    if (count > state->page_count)
        count = state->page_count;
    if (count > model->config.pages_per_take)
        count = model->config.pages_per_take;
    hca_set(command->out, 0x08, 31, 0, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t page = state->pages[--state->page_count];

        check_stamp(model, page);
        hca_set64(command->out, ADDRESSES + 8 * i, page);
    }
    state->pages_owed += count;
    return HCA_OK;
}
