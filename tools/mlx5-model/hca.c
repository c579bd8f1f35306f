/* The model's life: configuration, reset and the final account. */
#include "tools/mlx5-model/hca.h"

#include <stdlib.h>
#include <string.h>

struct mlx5_model_config mlx5_model_defaults(void)
{
    return (struct mlx5_model_config){
        .mode = MLX5_MODEL_COMBINING,
        .seed = 1,
        .capabilities = {.bf = true,
                         .log_bf_reg_size = 9,
                         .log_pg_sz = 12,
                         .port_type = 1,
                         .log_max_sq = 23,
                         .log_max_wq_sz = 15,
                         .log_max_cq_sz = 22,
                         .log_max_eq_sz = 22},
        .interface_revision = 5,
        .log_slots = 5,
        .log_stride = 6,
        .initialising_reads = 2,
        .first_uar = 16,
        .boot_pages = 6,
        .init_pages = 4232,
        .pages_per_take = UINT32_MAX,
        .wqe_syndrome = 0x02,
    };
}

bool mlx5_model_parse_mode(struct mlx5_model_config *config, const char *text)
{
    static const char flaky[] = "flaky:";

    if (!strcmp(text, "combining")) {
        config->mode = MLX5_MODEL_COMBINING;
    } else if (!strcmp(text, "splitting")) {
        config->mode = MLX5_MODEL_SPLITTING;
    } else if (!strcmp(text, "silent")) {
        config->mode = MLX5_MODEL_SILENT;
    } else if (!strncmp(text, flaky, strlen(flaky))) {
        const char *number = text + strlen(flaky);
        char *end;
        double probability = strtod(number, &end);

        if (end == number || *end || !(probability >= 0 && probability <= 1))
            return false;
        config->mode = MLX5_MODEL_FLAKY;
        config->probability = probability;
    } else {
        return false;
    }
    return true;
}

struct mlx5_model *mlx5_model_create(const struct mlx5_model_config *config,
                                     const struct mlx5_model_host *host)
{
    struct mlx5_model *model = hca_allocate(sizeof(*model));

    model->config = *config;
    model->host = *host;
    mlx5_model_reset(model);
    return model;
}

void mlx5_model_destroy(struct mlx5_model *model)
{
    mlx5_model_reset(model);
    free(model);
}

void mlx5_model_reset(struct mlx5_model *model)
{
    hca_drop_objects(model);
    free(model->state.pages);
    memset(&model->state, 0, sizeof(model->state));
    model->state.phase = HCA_DISABLED;
    model->state.initialising_reads = model->config.initialising_reads;
}

struct mlx5_model_config *mlx5_model_knobs(struct mlx5_model *model)
{
    return &model->config;
}

const struct mlx5_model_totals *mlx5_model_totals(const struct mlx5_model *model)
{
    return &model->totals;
}

bool mlx5_model_uses(const struct mlx5_model *model, uint64_t address, uint64_t bytes)
{
    return hca_commands_use(model, address, bytes) || hca_pages_use(model, address, bytes) ||
           hca_objects_use(model, address, bytes);
}

unsigned mlx5_model_report_leaks(struct mlx5_model *model)
{
    unsigned before = model->totals.leaks;

    hca_report_objects(model);
    if (model->state.page_count)
        hca_leak(model, "%zu firmware pages were not taken back", model->state.page_count);
    if (model->state.phase != HCA_DISABLED)
        hca_leak(model, "the function is still enabled");
    return model->totals.leaks - before;
}
