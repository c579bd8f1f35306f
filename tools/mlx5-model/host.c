/* What the model asks of its host: memory, DMA and a place for reports. */
#include "tools/mlx5-model/hca.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *hca_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);

    if (!memory) {
        perror("mlx5 model");
        abort();
    }
    return memory;
}

static void report(struct mlx5_model *model, const char *topic, const char *format, va_list list)
{
    char line[256];
    char *text = model->totals.text;
    size_t used = strlen(text);
    int start = snprintf(line, sizeof(line), "%s: ", topic);

    vsnprintf(line + start, sizeof(line) - start, format, list);
    if (used + strlen(line) + 1 < sizeof(model->totals.text))
        sprintf(text + used, "%s\n", line);
    if (model->host.report)
        model->host.report(model->host.context, line);
}

void hca_complain(struct mlx5_model *model, const char *format, ...)
{
    va_list list;

    model->totals.complaints++;
    va_start(list, format);
    report(model, "complaint", format, list);
    va_end(list);
}

void hca_leak(struct mlx5_model *model, const char *format, ...)
{
    va_list list;

    model->totals.leaks++;
    va_start(list, format);
    report(model, "leak", format, list);
    va_end(list);
}

enum hca_status hca_refuse(struct hca_command *command, enum hca_status status, const char *format,
                           ...)
{
    char reason[192];
    va_list list;

    va_start(list, format);
    vsnprintf(reason, sizeof(reason), format, list);
    va_end(list);
    hca_complain(command->model, "%s: %s (status 0x%02x)", command->name, reason, status);
    return status;
}

bool hca_read(struct mlx5_model *model, const char *what, uint64_t address, void *data,
              size_t bytes)
{
    if (model->host.read(model->host.context, address, data, bytes))
        return true;
    hca_complain(model, "DMA read of %s at %#" PRIx64 ": the memory is gone", what, address);
    return false;
}

bool hca_write(struct mlx5_model *model, const char *what, uint64_t address, const void *data,
               size_t bytes)
{
    if (model->host.write(model->host.context, address, data, bytes))
        return true;
    hca_complain(model, "DMA write to %s at %#" PRIx64 ": the memory is gone", what, address);
    return false;
}
