/* The table of objects: their numbers, what each depends on, and the memory that each holds. */
#include "tools/mlx5-model/hca.h"

#include <stdlib.h>

#define RECORD_BYTES 8

static const char *const kind_names[] = {
    [HCA_UAR] = "UAR", [HCA_PD] = "PD", [HCA_DOMAIN] = "transport domain",
    [HCA_TIS] = "TIS", [HCA_EQ] = "EQ", [HCA_CQ] = "CQ",
    [HCA_SQ] = "SQ",
};

struct hca_object *hca_find(struct mlx5_model *model, enum hca_kind kind, uint32_t number)
{
    for (size_t slot = 0; slot < HCA_MAX_OBJECTS; slot++) {
        struct hca_object *object = &model->state.objects[slot];

        if (object->kind == kind && object->number == number)
            return object;
    }
    return NULL;
}

static uint64_t uar_step(const struct mlx5_model *model)
{
    return (uint64_t)HCA_PAGE_BYTES << (hca_has_4k_uars(model) ? 0 : hca_log_uar_pages(model));
}

struct hca_object *hca_uar_at(struct mlx5_model *model, uint64_t offset)
{
    uint64_t step = uar_step(model);

    if (offset >= MLX5_MODEL_BAR_BYTES || offset % step >= HCA_PAGE_BYTES)
        return NULL;
    return hca_find(model, HCA_UAR, offset / step);
}

bool hca_link(struct hca_command *command, struct hca_object *user, enum hca_kind kind,
              size_t offset)
{
    uint32_t number = hca_get(command->in, offset, 23, 0);

    user->needs[kind] = hca_find(command->model, kind, number);
    if (!user->needs[kind])
        hca_refuse(command, HCA_NO_SUCH_OBJECT, "there is no %s %#x", kind_names[kind], number);
    return user->needs[kind];
}

/* Numbers fill their field and differ between kinds, so that a mix-up or a short mask shows. */
static uint32_t fresh_number(struct mlx5_model *model, enum hca_kind kind)
{
    uint32_t number;

    do {
        uint32_t serial = ++model->objects_made;

        number = kind == HCA_EQ ? 0x80 | (serial & 0x7f) : kind << 21 | 0x100 | (serial & 0xffff);
    } while (hca_find(model, kind, number));
    return number;
}

enum hca_status hca_add_object(struct hca_command *command, const struct hca_object *draft)
{
    struct hca_object *object = hca_find(command->model, HCA_FREE, 0);

    if (!object) {
        free(draft->ring.pages);
        return hca_refuse(command, HCA_OVER_LIMIT, "%d objects exist already", HCA_MAX_OBJECTS);
    }
    *object = *draft;
    if (command->kind != HCA_UAR)
        object->number = fresh_number(command->model, command->kind);
    object->kind = command->kind;
    hca_set(command->out, 0x08, 23, 0, object->number);
    return HCA_OK;
}

enum hca_status hca_create_plain(struct hca_command *command)
{
    return hca_add_object(command, &(struct hca_object){0});
}

enum hca_status hca_create_uar(struct hca_command *command)
{
    struct mlx5_model *model = command->model;
    struct hca_object uar = {.number = model->config.first_uar};

    /* Each starts a host page of its own. */
    while (hca_find(model, HCA_UAR, uar.number))
        uar.number += hca_has_4k_uars(model) ? 1u << hca_log_uar_pages(model) : 1;
    return hca_add_object(command, &uar);
}

enum hca_status hca_create_tis(struct hca_command *command)
{
    struct hca_object tis = {0};

    if (!hca_link(command, &tis, HCA_DOMAIN, 0x44))
        return HCA_NO_SUCH_OBJECT;
    return hca_add_object(command, &tis);
}

static void drop(struct hca_object *object)
{
    free(object->ring.pages);
    *object = (struct hca_object){0};
}

enum hca_status hca_destroy_object(struct hca_command *command)
{
    struct hca_object request;

    if (!hca_link(command, &request, command->kind, 0x08))
        return HCA_NO_SUCH_OBJECT;
    for (size_t slot = 0; slot < HCA_MAX_OBJECTS; slot++) {
        const struct hca_object *user = &command->model->state.objects[slot];

        if (user->needs[command->kind] == request.needs[command->kind])
            return hca_refuse(command, HCA_BUSY, "%s %#x still uses it", kind_names[user->kind],
                              user->number);
    }
    drop(request.needs[command->kind]);
    return HCA_OK;
}

void hca_report_objects(struct mlx5_model *model)
{
    for (size_t slot = 0; slot < HCA_MAX_OBJECTS; slot++) {
        const struct hca_object *object = &model->state.objects[slot];

        if (object->kind != HCA_FREE)
            hca_leak(model, "%s %#x was not destroyed", kind_names[object->kind], object->number);
    }
}

void hca_drop_objects(struct mlx5_model *model)
{
    for (size_t i = 0; i < HCA_MAX_OBJECTS; i++)
        drop(&model->state.objects[i]);
}

bool hca_objects_use(const struct mlx5_model *model, uint64_t address, uint64_t bytes)
{
    for (size_t slot = 0; slot < HCA_MAX_OBJECTS; slot++) {
        const struct hca_object *object = &model->state.objects[slot];

        if (object->record && hca_overlap(object->record, RECORD_BYTES, address, bytes))
            return true;
        for (size_t i = 0; i < object->ring.page_count; i++) {
            if (hca_overlap(object->ring.pages[i], object->ring.page_bytes, address, bytes))
                return true;
        }
    }
    return false;
}
